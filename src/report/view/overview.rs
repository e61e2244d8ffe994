//! The first page: the answer, broken promises, then categories by competitors.

use std::collections::BTreeMap;

use serde::Serialize;
use strum::VariantArray;

use super::answer::{Answer, answer};
use super::caveats::{self, Doubt};
use super::needs;
use super::{Count, Finding, Link, column_links, counts, ranked};
use crate::model::results::Run;
use crate::report::index::{Entry, Index};
use crate::report::names;
use crate::report::outcome::{Outcome, counted};

#[derive(Serialize)]
pub struct Overview {
    pub answer: Answer,
    pub own: Option<&'static str>,
    pub choices: Vec<Link>,
    pub history: Option<Link>,
    pub live: Option<Link>,
    pub calibration: Option<Link>,
    pub sweep: Option<Link>,
    pub extent: String,
    pub doubts: Vec<Doubt>,
    pub emulated: Option<String>,
    /// Sentences on what the runtimes get no credit or blame for.
    pub totals: Vec<String>,
    pub broken: Vec<BrokenPromises>,
    /// Cells that could hide a broken promise, such as "2 errors".
    pub undecided: Option<String>,
    pub columns: Vec<Link>,
    pub rows: Vec<Row>,
    pub differences: Option<super::arches::Differences>,
    pub known_limits: Vec<KnownLimit>,
    pub meanings: Vec<Meaning>,
    pub runs: Vec<RunRow>,
}

#[derive(Serialize)]
pub struct BrokenPromises {
    pub competitor: Link,
    pub findings: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Row {
    pub category: Link,
    pub tallies: Vec<Vec<Count>>,
}

#[derive(Serialize)]
pub struct KnownLimit {
    pub case: Link,
    pub title: String,
}

#[derive(Serialize)]
pub struct Meaning {
    pub outcome: Outcome,
    pub meaning: &'static str,
}

#[derive(Serialize)]
pub struct RunRow {
    pub id: String,
    pub started_at: String,
    pub cells: usize,
    pub filtered: bool,
    pub seed: u64,
    pub engine: &'static str,
    pub arch: String,
    pub kernel: String,
    pub matrix_version: String,
}

pub fn page(index: &Index) -> Overview {
    let rows = index.categories.iter().map(|group| Row {
        category: Link::category(group),
        tallies: (index.columns.iter())
            .map(|column| {
                let hidden = group.also_overblocked.get(column).copied().unwrap_or_default();
                counts(group.tallies.get(column), hidden)
            })
            .collect(),
    });
    let meaning = |&outcome: &Outcome| Meaning { outcome, meaning: outcome.meaning() };
    Overview {
        answer: answer(index),
        own: index.own(),
        choices: needs::presets(index).map(|it| it.link()).collect(),
        history: Link::history(index),
        live: Link::live(index),
        calibration: Link::calibration(index),
        sweep: Link::sweep(index),
        extent: extent(index),
        doubts: caveats::doubts(index),
        emulated: caveats::emulated(index),
        totals: caveats::totals(index),
        broken: broken(index),
        undecided: undecided(index),
        columns: column_links(index),
        rows: rows.collect(),
        differences: super::arches::differences(index),
        known_limits: known_limits(index),
        meanings: Outcome::VARIANTS.iter().map(meaning).collect(),
        runs: runs(index),
    }
}

pub fn extent(index: &Index) -> String {
    format!(
        "{}: {} against {}",
        counted(index.results.cells.len(), "cell"),
        counted(index.categories.iter().map(|group| group.cases.len()).sum(), "case"),
        counted(index.by_competitor.len(), "competitor"),
    )
}

fn broken(index: &Index) -> Vec<BrokenPromises> {
    let group = |(name, entries): (&&str, &Vec<Entry>)| {
        let broken = ranked(entries.iter().filter(|entry| entry.outcome == Outcome::Broken));
        let findings = broken.into_iter().map(|entry| Finding::new(index, entry)).collect();
        BrokenPromises { competitor: Link::competitor(name, *name), findings }
    };
    index.by_competitor.iter().map(group).filter(|it| !it.findings.is_empty()).collect()
}

pub fn undecided(index: &Index) -> Option<String> {
    let count =
        [Outcome::Error, Outcome::Inconclusive].map(|outcome| index.with_outcome(outcome).count());
    Some(count.iter().sum()).filter(|&count| count > 0).map(|count| counted(count, "cell"))
}

fn known_limits(index: &Index) -> Vec<KnownLimit> {
    let cases = index.categories.iter().flat_map(|group| &group.cases);
    let limits = cases.filter_map(|(&id, entries)| {
        // The sweep's own page groups the generated ones.
        let case = super::case::newest(index, entries)
            .filter(|case| case.residual && case.generated.is_none())?;
        Some(KnownLimit { case: Link::to(names::case_page(id), id), title: case.title.clone() })
    });
    limits.collect()
}

fn runs(index: &Index) -> Vec<RunRow> {
    let mut cells = BTreeMap::<&str, usize>::new();
    for cell in &index.results.cells {
        *cells.entry(&cell.run).or_default() += 1;
    }
    let row = |run: &Run| RunRow {
        id: run.id.clone(),
        started_at: run.started_at.clone(),
        cells: cells.get(run.id.as_str()).copied().unwrap_or_default(),
        filtered: run.selection.filtered,
        seed: run.seed,
        engine: run.engine.into_str(),
        arch: run.processor(),
        kernel: run.kernel.clone(),
        matrix_version: run.matrix_version.clone(),
    };
    index.results.runs.iter().map(row).collect()
}
