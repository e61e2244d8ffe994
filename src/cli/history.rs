//! `matrix history`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;
use globset::{Glob, GlobMatcher};

use super::exit::{Exit, ExitResult};
use super::options::TextOrJson;
use super::terminal::{notice, print};
use crate::input::{self, InputError};
use crate::lab::evidence;
use crate::lab::history::{self, Held, History, Ledger};
use crate::lab::suite::case_glob;
use crate::model::text::{one_line, printable_json};
use crate::report;

const EXAMPLES: &str = "Examples:
  matrix history --add results
  matrix history --case write/handle-mode
  matrix history --competitor deno --format json

With --add, exit 1 means that a column is held back: it has a new escape in someone else's release.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct HistoryArgs {
    /// The ledger
    #[arg(long, value_name = "FILE", default_value = "history.jsonl")]
    ledger: PathBuf,
    /// Add a results file, an output folder, or another ledger (.jsonl)
    #[arg(long, value_name = "RESULTS", num_args = 1.., conflicts_with_all = ["case", "competitor", "format"])]
    add: Vec<PathBuf>,
    /// These escapes may be made public; '*' is all of them
    #[arg(long, value_name = "COMPETITOR:CASE", value_delimiter = ',', requires = "add", value_parser = glob)]
    reviewed: Vec<GlobMatcher>,
    /// Name the cases that hold a column back; not for a public log
    #[arg(long, requires = "add")]
    show_held: bool,
    /// Also write the added results here, without the columns that are held back
    #[arg(long, value_name = "FILE", requires = "add")]
    public: Option<PathBuf>,
    /// Answer only for the cases whose id matches
    #[arg(long, value_name = "GLOB")]
    case: Option<String>,
    /// Answer only for this competitor, or for one release of it
    #[arg(long, value_name = "NAME[@VERSION]")]
    competitor: Option<String>,
    /// Text cuts long lists short
    #[arg(long, value_enum, default_value = "text")]
    format: TextOrJson,
}

fn glob(text: &str) -> Result<GlobMatcher, String> {
    if text != "*" && !text.contains(':') {
        return Err("write it as COMPETITOR:CASE, such as deno:write/handle-mode".to_owned());
    }
    Glob::new(text.trim()).map(|it| it.compile_matcher()).map_err(|why| why.to_string())
}

pub fn history(arguments: &HistoryArgs) -> ExitResult {
    if arguments.add.is_empty() { answer(arguments) } else { add(arguments) }
}

fn add(arguments: &HistoryArgs) -> ExitResult {
    let is_ledger = |path: &Path| path.extension().is_some_and(|it| it == "jsonl");
    if arguments.public.is_some() && arguments.add.iter().filter(|it| !is_ledger(it)).count() != 1 {
        bail!(
            InputError::new("--public is a copy of one results file").hint("--add one at a time")
        );
    }
    let (added, held) = Ledger::update(&arguments.ledger, |ledger| {
        let (mut added, mut all_held) = (0, Held::new());
        for path in &arguments.add {
            if is_ledger(path) {
                added += ledger.add(&history::load(path)?);
                continue;
            }
            let results = evidence::load(path).map_err(input::bad)?;
            let is_reviewed = |key: &str| arguments.reviewed.iter().any(|it| it.is_match(key));
            let held = ledger.history.to_hold(&results, is_reviewed);
            let public = history::without_columns(results, &held);
            added += ledger.add(&History::of(&public));
            arguments
                .public
                .iter()
                .try_for_each(|copy| evidence::save_copy(copy, path, &public))?;
            all_held.extend(held);
        }
        Ok((added, all_held))
    })?;
    notice(format_args!("added {added} columns to {}", arguments.ledger.display()));
    for (column, cases) in &held {
        let which = match arguments.show_held {
            true => cases.join(", "),
            false => "--show-held names them".to_owned(),
        };
        notice(one_line(&format!(
            "{column} is held back until its new escapes are --reviewed: {which}"
        )));
    }
    Ok(Exit::of(false, !held.is_empty()))
}

fn answer(HistoryArgs { ledger, case, competitor, format, .. }: &HistoryArgs) -> ExitResult {
    let history = history::load(ledger)?;
    let glob = case.as_deref().map(case_glob).transpose()?;
    let is_wanted = |id: &str| glob.as_ref().is_none_or(|it| it.is_match(id));
    let runtimes = report::runtimes(&history, competitor.as_deref(), is_wanted);
    if runtimes.is_empty() && (case.is_some() || competitor.is_some()) {
        let error = InputError::new(format!("{} has no such verdict", ledger.display()));
        bail!(error.hint("leave out --case or --competitor to see what it has"));
    }
    print(match format {
        TextOrJson::Text => report::history(&runtimes),
        TextOrJson::Json => {
            printable_json(&serde_json::json!({ "format": 1, "runtimes": runtimes }))
        }
    });
    Ok(Exit::Done)
}
