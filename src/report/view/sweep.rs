//! The sweep's page: each column's escapes by cause, and how much of each API the tables cover.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Count, Link, counts, listed};
use crate::model::sweep::Coverage;
use crate::report::causes::{self, Axis, Cause, origin};
use crate::report::index::{ColumnKey, Index};
use crate::report::outcome::{Tally, counted};

/// How many operations a cause names.
const EXAMPLES: usize = 4;

#[derive(Serialize)]
pub struct SweepPage {
    pub overview: Link,
    pub columns: Vec<Swept>,
    pub census: Vec<Census>,
}

#[derive(Serialize)]
pub struct Swept {
    pub competitor: Link,
    pub counts: Vec<Count>,
    /// How many combinations its controls pruned.
    pub pruned: usize,
    pub causes: Vec<Group>,
}

#[derive(Serialize)]
pub struct Group {
    pub cause: String,
    pub escapes: usize,
    pub broken: bool,
    pub simplest: Link,
    pub reproduction: String,
}

#[derive(Serialize)]
pub struct Census {
    pub sentence: String,
    pub labelled: Vec<Label>,
    pub unlabelled: Vec<String>,
}

#[derive(Serialize)]
pub struct Label {
    pub reason: String,
    pub members: usize,
}

pub fn is_present(index: &Index) -> bool {
    index.results.cases.values().any(|case| case.generated.is_some())
}

pub fn page(index: &Index) -> SweepPage {
    let runs = index.results.runs.iter();
    let newest: BTreeMap<_, _> =
        runs.flat_map(|run| &run.census).map(|it| ((&it.title, &it.competitor), it)).collect();
    let census = |coverage: &Coverage| Census {
        sentence: coverage_sentence(coverage),
        labelled: (coverage.labelled.iter())
            .map(|(reason, &members)| Label { reason: reason.clone(), members })
            .collect(),
        unlabelled: coverage.unlabelled.clone(),
    };
    SweepPage {
        overview: Link::overview(),
        columns: index.columns.iter().filter_map(|&column| swept(index, column)).collect(),
        census: newest.into_values().map(census).collect(),
    }
}

pub fn coverage_sentence(coverage: &Coverage) -> String {
    let Coverage { title, competitor, covered, labelled, unlabelled, fault } = coverage;
    match fault {
        Some(why) => format!("{title} could not be listed on {competitor}: {why}"),
        None => format!(
            "{title} on {competitor}: {}; operations cover {covered}, labels {}, and neither {}.",
            counted(coverage.members(), "member"),
            labelled.values().sum::<usize>(),
            unlabelled.len()
        ),
    }
}

fn swept(index: &Index, column: ColumnKey) -> Option<Swept> {
    let entries = || index.in_column(column).filter(|entry| origin(entry).is_some());
    let mut tally = Tally::new();
    entries().for_each(|entry| *tally.entry(entry.outcome).or_default() += 1);
    let runs = index.results.runs.iter().filter(|run| run.arch == column.1);
    let pruned = runs.filter_map(|run| run.selection.pruned.get(column.0)).flat_map(BTreeMap::keys);
    let group = |cause: Cause| {
        let simplest = cause.escapes[0];
        Group {
            cause: words(&cause),
            escapes: cause.escapes.len(),
            broken: cause.is_broken_promise(),
            simplest: Link::cell(simplest, &simplest.cell.case),
            reproduction: index.results.reproduction(simplest.cell),
        }
    };
    // With no guard, everything escapes.
    let guarded = entries().filter(|_| !index.is_unguarded(column.0));
    (!tally.is_empty()).then(|| Swept {
        competitor: Link::competitor(column.0, index.column_name(column)),
        counts: counts(Some(&tally), 0),
        pruned: pruned.collect::<BTreeSet<_>>().len(),
        causes: causes::causes(guarded).into_iter().map(group).collect(),
    })
}

fn words(Cause { value: (axis, name), is_total, escapes }: &Cause) -> String {
    let origins = || escapes.iter().filter_map(|entry| origin(entry));
    let some = |names: BTreeSet<String>| match names.len().saturating_sub(EXAMPLES) {
        0 => listed(names),
        more => format!("{} and {more} more", listed(names.iter().take(EXAMPLES))),
    };
    let operations = || some(origins().map(|it| it.operation.clone()).collect());
    match (axis, is_total) {
        (Axis::Operation, true) => format!("every route of the operation {name}"),
        (Axis::Route, true) => format!("every operation by the route {name}"),
        (Axis::Shape, true) => format!("every operation in the shape {name}"),
        (Axis::Operation, false) => {
            let ways = origins().map(|it| format!("{} in {}", it.route, it.shape));
            format!("the operation {name}, by {}", some(ways.collect()))
        }
        (Axis::Route, false) => format!("the route {name}, with {}", operations()),
        (Axis::Shape, false) => format!("the shape {name}, with {}", operations()),
    }
}
