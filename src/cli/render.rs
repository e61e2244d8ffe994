//! `matrix render`.

use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantArray;

use super::exit::{Exit, ExitResult};
use super::terminal::{self, notice};
use crate::input;
use crate::lab::{diff, evidence, history};
use crate::model::case::{Boundary, Language};
use crate::model::comparison::Scope;
use crate::report::{self, Format, Sources};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  matrix render\n  matrix render --format junit --out ci\n  matrix render --require read,network --language python"
)]
pub struct RenderArgs {
    /// A results file, or the folder that holds it
    #[arg(long, value_name = "FILE", default_value = "results/results.json")]
    results: PathBuf,
    /// Write nothing, and print how each competitor did on these boundaries
    #[arg(long, value_name = "BOUNDARY", value_delimiter = ',', conflicts_with_all = ["format", "out", "compare"])]
    #[arg(value_parser = one_of(Boundary::VARIANTS, Boundary::into_str))]
    require: Vec<Boundary>,
    /// With --require, only in this language
    #[arg(long, requires = "require", conflicts_with_all = ["format", "out", "compare"])]
    #[arg(value_parser = one_of(Language::VARIANTS, Language::into_str))]
    language: Option<Language>,
    /// What to write
    #[arg(long, value_enum, default_value = "markdown")]
    format: Format,
    /// The folder for the pages; formats can share one
    #[arg(long, value_name = "DIR", default_value = "reports")]
    out: PathBuf,
    /// With --format html, junit, summary or comment, gate against these older results [default: as `run --baseline` found]
    #[arg(long, value_name = "OLD")]
    compare: Option<PathBuf>,
    /// A ledger of `matrix history`, for "since 2.6.0" and the timelines
    #[arg(long, value_name = "LEDGER", conflicts_with = "require")]
    history: Option<PathBuf>,
}

pub fn render(arguments: &RenderArgs) -> ExitResult {
    if !arguments.require.is_empty() {
        return choose(arguments);
    }
    let RenderArgs { results, format, out, compare, .. } = arguments;
    if compare.is_some() && !format.shows_gate() {
        let advice = "add --format html, junit or summary, or use `matrix diff` for text";
        return Err(input::bad(anyhow::anyhow!("these pages have no --compare; {advice}")));
    }
    let path = evidence::path_of(results);
    let live = evidence::live::load_all(path.parent().unwrap_or(&path))?;
    let mut results = match !live.is_empty() && !path.exists() && format.has_pages() {
        true => Default::default(),
        false => evidence::load(&path).map_err(input::bad)?,
    };
    // A failed gate left its baseline as it was, which must not make the job's reports look clean.
    let aside = path.with_file_name(evidence::FAILED_GATE);
    let failed = format.shows_gate().then(|| evidence::load(&aside).ok()).flatten();
    if let Some(failed) = failed.filter(|failed| diff::failed_against(failed, &results)) {
        let (aside, path) = (aside.display(), path.display());
        notice(format_args!("showing {aside}, the last run, which failed its gate against {path}"));
        results = failed;
    }
    let comparison = match compare.as_deref().map(evidence::load).transpose().map_err(input::bad)? {
        Some(old) => Some(diff::compare(&old, &results, Scope::All)),
        None => diff::stored_gate(&results),
    };
    let history = arguments.history.as_deref().map(history::load).transpose()?;
    let (results, comparison) = (&results.spelt_out(), comparison.as_ref());
    let sources = Sources { results, comparison, history: history.as_ref(), live: &live };
    let count = report::write_folder(out, *format, &sources).map_err(input::bad)?;
    let noun = if count == 1 { "file" } else { "files" };
    notice(format_args!("wrote {count} {noun} to {}", out.display()));
    Ok(Exit::Done)
}

fn choose(arguments: &RenderArgs) -> ExitResult {
    let results = evidence::load(&arguments.results).map_err(input::bad)?.spelt_out();
    let required = arguments.require.iter().copied().collect();
    let text = report::choose(&results, &required, arguments.language, terminal::wants_colour())
        .with_context(|| arguments.results.display().to_string());
    terminal::print(text.map_err(input::bad)?);
    evidence::missing_shards(&results.runs).iter().for_each(notice);
    Ok(Exit::Done)
}

fn one_of<T: Copy + Send + Sync>(
    all: &'static [T],
    word: fn(&T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.iter().map(word)).try_map(move |given| {
        all.iter().copied().find(|it| word(it) == given).ok_or("not a possible value")
    })
}
