//! `matrix schema`: prints the JSON Schema of a file format.

use clap::{Args, ValueEnum};

use super::exit::{Exit, ExitResult};
use super::terminal::print;
use crate::schema;

#[derive(Args)]
pub struct SchemaArgs {
    kind: Kind,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    /// results.json
    Results,
    /// A file under cases/
    Case,
    /// competitor.toml
    Competitor,
    /// A file under containers/
    Recipe,
    /// The policy file of `matrix exec`
    Policy,
    /// The workflow file of `matrix agent`
    Workflow,
    /// The JSON of `matrix scan`
    Scan,
}

pub fn schema(arguments: &SchemaArgs) -> ExitResult {
    let schema = match arguments.kind {
        Kind::Results => schema::results(),
        Kind::Case => schema::case(),
        Kind::Competitor => schema::competitor(),
        Kind::Recipe => schema::recipe(),
        Kind::Policy => schema::policy(),
        Kind::Workflow => schema::workflow(),
        Kind::Scan => schema::scan(),
    };
    print(format_args!("{schema:#}"));
    Ok(Exit::Done)
}
