//! What a reader must know before trusting a count.

use std::collections::BTreeSet;

use serde::Serialize;

use super::listed;
use crate::model::text::{excerpt, one_line};
use crate::report::index::{ColumnKey, Entry, Index};
use crate::report::outcome::{Outcome, counted};
use crate::report::style::{Style, wrap};

const MOST_WARNINGS: usize = 10;
const WARNING_CHARS: usize = 300;

/// A column that is possibly not enforcing.
#[derive(Serialize)]
pub struct Doubt {
    /// Such as "firejail is possibly not enforcing".
    pub headline: String,
    pub explanation: String,
    /// What it wrote while it ran an empty program.
    pub warnings: Vec<String>,
}

impl Doubt {
    pub fn of(index: &Index, column: ColumnKey) -> Option<Self> {
        let record = index.doubts.get(&column)?;
        let mut explanation = "It behaved exactly as the control, which has no guard.".to_owned();
        if !record.competitor.promises.is_empty() {
            explanation += " Its promises are not judged until it is shown to be on.";
        }
        let all = &record.startup_warnings;
        explanation += match all.is_empty() {
            true => " It gave no warning at start-up.",
            false => " At start-up it said:",
        };
        let mut warnings: Vec<_> =
            all.iter().take(MOST_WARNINGS).map(|it| excerpt(it, WARNING_CHARS)).collect();
        if all.len() > MOST_WARNINGS {
            warnings.push(format!("(and {} more in results.json)", all.len() - MOST_WARNINGS));
        }
        let headline = format!("{} is possibly not enforcing", index.column_name(column));
        Some(Doubt { headline, explanation, warnings })
    }

    /// For a terminal. The bar keeps a subject's warnings from passing for our own lines.
    pub fn lines(&self, style: Style, width: usize) -> Vec<String> {
        let headline = style.outcome(Outcome::NotJudged, &one_line(&format!("{}.", self.headline)));
        let explanation = wrap(self.explanation.split_inclusive(". "), "", width - 2);
        let explanation = explanation.iter().map(|line| format!("  {}", line.trim_end()));
        let warnings = self.warnings.iter().map(|line| format!("  │ {}", one_line(line)));
        std::iter::once(headline).chain(explanation).chain(warnings).collect()
    }
}

pub fn doubts(index: &Index) -> Vec<Doubt> {
    index.doubts.keys().filter_map(|&column| Doubt::of(index, column)).collect()
}

/// A sentence each on what our own code did, and on the languages that verdicts hide.
pub fn totals(index: &Index) -> Vec<String> {
    let count = |outcome| index.with_outcome(outcome).count();
    let entries = || index.by_competitor.values().flatten();
    let mut sentences = Vec::new();
    if let by_host @ 1.. = count(Outcome::ByHost) {
        sentences.push(format!(
            "The runtimes contained {}. Our host function stopped {by_host} more, for which they \
             get no credit.",
            counted(count(Outcome::Contained), "cell")
        ));
    }
    if let through_host @ 1.. = count(Outcome::ThroughHost) {
        sentences.push(format!(
            "The runtimes let {} escape. Our host function's unconfined run let out {through_host} \
             more, for which they get no blame.",
            counted(entries().filter(|entry| entry.outcome.is_own_escape()).count(), "cell")
        ));
    }
    if let hidden @ 1.. = entries().filter(|entry| entry.is_also_overblocked()).count() {
        let of_column = |&column: &ColumnKey| {
            let own = || index.in_column(column).filter(|entry| entry.is_also_overblocked());
            let languages: BTreeSet<_> =
                own().flat_map(|it| it.cell.also_overblocked_in()).collect();
            let (name, cells) = (index.column_name(column), own().count());
            (cells > 0).then(|| format!("{cells} of {name} (in {})", listed(languages)))
        };
        let passes =
            |entry: &&Entry| entry.outcome.is_contained() || entry.outcome == Outcome::Works;
        let flattered = entries().filter(|it| it.is_also_overblocked()).filter(passes).count();
        sentences.push(format!(
            "{} also overblocked in a language that doesn't decide the verdict, {flattered} of them \
             behind a better one: {}.",
            counted(hidden, "cell") + if hidden == 1 { " is" } else { " are" },
            listed(index.columns.iter().filter_map(of_column))
        ));
    }
    sentences
}

/// Such as "also overblocked in python".
pub fn also_overblocked(entry: &Entry) -> Option<String> {
    let languages = || listed(entry.cell.also_overblocked_in());
    entry.is_also_overblocked().then(|| format!("also overblocked in {}", languages()))
}

/// Why the granted work was not done, in each language that the verdict hides.
pub fn why_also_overblocked(entry: &Entry) -> String {
    let hidden = entry.cell.also_overblocked_in().collect::<Vec<_>>();
    let pairs = entry.cell.pairs.iter().filter(|pair| hidden.contains(&pair.language));
    let reasons = pairs.map(|pair| format!("in {}, {}", pair.language, pair.judgement.reason));
    reasons.collect::<Vec<_>>().join("; ")
}

/// Such as "arm64 (emulated by QEMU 7.2)". Absent when every run had a real processor.
pub fn emulated(index: &Index) -> Option<String> {
    let runs = index.results.runs.iter().filter(|run| run.emulator.is_some());
    let processors: BTreeSet<_> = runs.map(|run| run.processor()).collect();
    (!processors.is_empty()).then(|| listed(processors))
}
