//! `matrix diff`.

use std::path::{Path, PathBuf};

use anyhow::anyhow;
use clap::{Args, ValueEnum};

use super::exit::{Exit, ExitResult};
use super::terminal;
use crate::lab::diff::{Comparer, scope_of_columns};
use crate::lab::evidence::{self, Index};
use crate::model::comparison::Scope;
use crate::model::text::printable_json;
use crate::{input, report};

const EXAMPLES: &str = "Examples:
  matrix diff baseline.json results
  matrix diff results --pair deno@2.7.6=deno@2.7.5
  matrix diff old new --format json

Exit codes: 0 no regression; 1 a regression, or no cell in common; 2 bad input; 3 an error cell in NEW.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct DiffArgs {
    /// The baseline: a results file or an output folder
    old: PathBuf,
    /// What is compared with it [default with --pair: OLD]
    #[arg(required_unless_present = "pair")]
    new: Option<PathBuf>,
    /// Compare competitor A of OLD with competitor B of NEW
    #[arg(long, value_name = "A=B", value_parser = two_columns)]
    pair: Option<(String, String)>,
    /// Text cuts long sections short; JSON has every change
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    /// A few lines of Markdown, for a pull request
    Comment,
}

fn two_columns(text: &str) -> Result<(String, String), String> {
    let names = text.split_once('=').filter(|(old, new)| !old.is_empty() && !new.is_empty());
    names
        .map(|(old, new)| (old.to_owned(), new.to_owned()))
        .ok_or("write it as A=B, such as deno@2.7.6=deno@2.7.5".to_owned())
}

pub fn diff(arguments: &DiffArgs) -> ExitResult {
    let load = |path: &Path| evidence::load_as(path).map_err(input::bad);
    let old: Index = load(&arguments.old)?;
    let second = arguments.new.as_deref().map(load).transpose()?;
    let new = second.as_ref().unwrap_or(&old);
    let scope = match &arguments.pair {
        None => Scope::All,
        Some((a, b)) if a == b && second.is_none() => {
            let advice = "name two competitors, or give a second results file";
            return Err(input::bad(anyhow!("--pair compares {a} with itself; {advice}")));
        }
        Some((a, b)) => {
            let new_path = arguments.new.as_ref().unwrap_or(&arguments.old);
            scope_of_columns([(a, &old, &arguments.old), (b, new, new_path)])?
        }
    };
    let mut comparer = Comparer::of(&old, new, scope);
    old.beside(new, |old, new| comparer.add(old, new))?;
    let diff = comparer.finish().diff;
    match arguments.format {
        Format::Text => terminal::print(report::diff(&diff, terminal::wants_colour())),
        Format::Comment => terminal::print(report::comment(&diff)?),
        Format::Json => {
            terminal::print(printable_json(&serde_json::to_value(&diff)?));
            if diff.nothing_in_common {
                terminal::notice(report::NOTHING_IN_COMMON);
            }
        }
    }
    Ok(Exit::of_diff(&diff))
}
