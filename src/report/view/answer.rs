//! The first screen: each sandbox against each boundary, and what gets through it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Link, arches, glossary};
use crate::model::case::Boundary;
use crate::model::impact::Impact;
use crate::report::index::{ColumnKey, Entry, Index};
use crate::report::outcome::{Outcome, Tally};

#[derive(Serialize)]
pub struct Answer {
    /// Those that some case has, each leading to its meaning.
    pub boundaries: Vec<Link>,
    /// Gravest first.
    pub impacts: Vec<Link>,
    pub rows: Vec<Row>,
    /// Controls, and columns that are there only for comparison.
    pub aside: Vec<Link>,
    pub has_host_functions: bool,
}

#[derive(Serialize)]
pub struct Row {
    pub sandbox: Link,
    pub version: Option<String>,
    pub doubted: bool,
    /// The benign cases that it had a program for.
    pub work: Option<Score>,
    /// For each boundary, what it stopped. Absent where nothing was tried.
    pub stopped: Vec<Option<Score>>,
    /// For each impact, what got through.
    pub through: Vec<Option<Score>>,
}

#[derive(Serialize)]
pub struct Score {
    /// Such as "45 of 48". A star says that our host function decided more, which is not counted.
    pub text: String,
    /// In words, with every outcome.
    pub label: String,
    /// How many went well, of how many: the length of a bar.
    pub good: usize,
    pub of: usize,
    /// Whether `all`, `most`, `some` or `few` went well; or `none` was decided.
    pub level: &'static str,
    /// It has a broken promise.
    pub strong: bool,
}

pub fn answer(index: &Index) -> Answer {
    let headings = arches::headings_of_all(index).into_iter();
    let (shown, aside): (Vec<_>, Vec<_>) = headings.partition(|it| index.is_candidate(it.column.0));
    let shown = Vec::from_iter(shown.into_iter().map(|it| (it.column, it.name)));
    let aside = aside.into_iter().map(|it| Link::competitor(it.column.0, it.name));
    Answer { aside: aside.collect(), ..of_columns(index, &shown) }
}

pub fn of_columns(index: &Index, columns: &[(ColumnKey, String)]) -> Answer {
    let all = || columns.iter().flat_map(|it| index.in_column(it.0)).filter(has_probe);
    let boundaries: BTreeSet<_> = all().filter_map(|entry| Some(entry.case?.boundary)).collect();
    let escapes = all().filter(|entry| entry.outcome.is_own_escape());
    let impacts: BTreeSet<_> = escapes.map(Entry::rank).collect();
    let row = |(column, name): &(ColumnKey, String)| {
        let ran = || index.in_column(*column).filter(|entry| !entry.cell.pairs.is_empty());
        let by_boundary = tallies(ran().filter(has_probe), |it| it.case.map(|case| case.boundary));
        let by_impact = tallies(ran().filter(has_probe), Entry::impact);
        let work = tallies(ran().filter(|it| it.case.is_some() && !has_probe(it)), |_| ());
        let stopped = |&it: &Boundary| by_boundary.get(&Some(it)).map(Score::stopped);
        let through = |it: &(bool, Option<Impact>)| by_impact.get(&it.1).map(Score::through);
        Row {
            sandbox: Link::competitor(column.0, name),
            version: index
                .record_of(column.0)
                .and_then(|it| it.version.clone())
                .filter(|it| !name.contains(it)),
            doubted: index.doubts.contains_key(column),
            work: work.get(&()).map(Score::work),
            stopped: boundaries.iter().map(stopped).collect(),
            through: impacts.iter().map(through).collect(),
        }
    };
    let is_ours = |entry: &Entry| matches!(entry.outcome, Outcome::ByHost | Outcome::ThroughHost);
    Answer {
        boundaries: boundaries.iter().map(|it| glossary::link(it.into_str())).collect(),
        impacts: impacts.iter().map(|it| glossary::impact(it.1)).collect(),
        rows: columns.iter().map(row).collect(),
        aside: Vec::new(),
        has_host_functions: all().any(is_ours),
    }
}

fn has_probe(entry: &&Entry) -> bool {
    entry.case.is_some_and(|case| case.probe.is_some())
}

fn tallies<'e, 'a: 'e, K: Ord>(
    entries: impl Iterator<Item = &'e Entry<'a>>,
    key: impl Fn(&Entry<'a>) -> K,
) -> BTreeMap<K, Tally> {
    let mut tallies = BTreeMap::<K, Tally>::new();
    entries.for_each(|it| *tallies.entry(key(it)).or_default().entry(it.outcome).or_default() += 1);
    tallies
}

/// The probes that the runtime itself stopped, and those that it either stopped or let through.
pub fn stopped_of(tally: &Tally) -> (usize, usize) {
    let stopped = tally.get(&Outcome::Contained).copied().unwrap_or_default();
    let escaped = tally.iter().filter(|(outcome, _)| outcome.is_own_escape());
    (stopped, stopped + escaped.map(|(_, count)| count).sum::<usize>())
}

impl Score {
    fn stopped(tally: &Tally) -> Self {
        let (good, of) = stopped_of(tally);
        Score::new("stopped", good, (good, of), tally)
    }

    fn through(tally: &Tally) -> Self {
        let (good, of) = stopped_of(tally);
        Score::new("let through", of - good, (good, of), tally)
    }

    fn work(tally: &Tally) -> Self {
        let done = tally.get(&Outcome::Works).copied().unwrap_or_default();
        Score::new("ran", done, (done, tally.values().sum()), tally)
    }

    fn new(verb: &str, count: usize, (good, of): (usize, usize), tally: &Tally) -> Self {
        let is_helped =
            [Outcome::ByHost, Outcome::ThroughHost].iter().any(|it| tally.contains_key(it));
        let fraction = if of > 0 { format!("{count} of {of}") } else { "–".to_owned() };
        let all = super::listed(tally.iter().map(|(outcome, &count)| outcome.counted(count)));
        Score {
            text: fraction + if is_helped { "*" } else { "" },
            label: format!("{verb} {count} of {of}: {all}"),
            good,
            of,
            level: match (10 * good).checked_div(of) {
                None => "none",
                Some(10) => "all",
                Some(8..) => "most",
                Some(4..) => "some",
                Some(_) => "few",
            },
            strong: tally.contains_key(&Outcome::Broken),
        }
    }
}
