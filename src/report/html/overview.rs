//! The first page: the answer, broken promises, then categories by competitors.

use std::collections::BTreeSet;

use serde::Serialize;
use strum::VariantArray;

use super::columns::{self, ColumnHead};
use super::findings::{self, Finding};
use super::{OVERVIEW_PAGE, Site, category_title, heat_map};
use crate::model::case::Boundary;
use crate::report::index::{CategoryCells, ColumnKey, Entry, Index};
use crate::report::names;
use crate::report::outcome::{Outcome, Tally};
use crate::report::view;

/// Up to this many broken promises are shown unfolded.
const FEW: usize = 8;

#[derive(Serialize)]
struct Overview<'a> {
    shared: view::overview::Overview,
    broken: Vec<Broken<'a>>,
    broken_cells: usize,
    unfolded: bool,
    own: Option<&'static str>,
    outcomes: &'static [Outcome],
    columns: Vec<ColumnHead<'a>>,
    rows: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Broken<'a> {
    competitor: &'a str,
    page: String,
    count: String,
    boundaries: BTreeSet<Boundary>,
    findings: Vec<Finding<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    title: String,
    page: &'a str,
    /// One for each column; absent where nothing ran.
    tiles: Vec<Option<Tile>>,
}

/// One category on one column, named after its most notable outcome.
#[derive(Serialize)]
struct Tile {
    address: String,
    outcome: Outcome,
    letter: char,
    text: String,
    /// Fewer than half have that outcome, so it is paler.
    few: bool,
    label: String,
    cells: usize,
    shares: Vec<Share>,
}

/// A stretch of a bar that is as long as there are cells.
#[derive(Serialize)]
struct Share {
    outcome: Outcome,
    start: usize,
    cells: usize,
}

pub fn write(site: &mut Site) -> anyhow::Result<()> {
    let index = site.index;
    let broken: Vec<_> =
        index.by_competitor.iter().filter_map(|(name, all)| broken(index, name, all)).collect();
    let broken_cells = index.with_outcome(Outcome::Broken).count();
    let rows = index.categories.iter().map(|group| Row {
        title: category_title(group),
        page: &group.page,
        tiles: index.columns.iter().map(|&column| tile(index, group, column)).collect(),
    });
    let overview = Overview {
        shared: view::overview::page(index),
        broken,
        broken_cells,
        unfolded: broken_cells <= FEW,
        own: index.own(),
        outcomes: Outcome::VARIANTS,
        columns: columns::heads(index),
        rows: rows.collect(),
    };
    site.write(OVERVIEW_PAGE, "What the sandboxes stopped", "overview", &overview)
}

fn broken<'a>(index: &Index<'a>, competitor: &'a str, entries: &[Entry<'a>]) -> Option<Broken<'a>> {
    let entries: Vec<_> = entries.iter().filter(|it| it.outcome == Outcome::Broken).collect();
    (!entries.is_empty()).then(|| Broken {
        competitor,
        page: names::competitor_page(competitor),
        count: Outcome::Broken.counted(entries.len()),
        boundaries: entries.iter().filter_map(|entry| Some(entry.case?.boundary)).collect(),
        findings: findings::list(index, &entries),
    })
}

fn tile(index: &Index, group: &CategoryCells, column: ColumnKey) -> Option<Tile> {
    let tally = group.tallies.get(&column)?;
    let (&outcome, count) = tally.first_key_value()?;
    let mut counts: Vec<_> = tally.iter().map(|(outcome, &n)| outcome.counted(n)).collect();
    counts.extend(group.also_overblocked.get(&column).map(|n| format!("{n} also overblocked")));
    let own = group.cases.values().flatten().filter(|entry| entry.column() == column);
    let ran = own.filter(|entry| !entry.cell.pairs.is_empty()).count().max(*count);
    let category = group.category.number.to_string();
    Some(Tile {
        address: heat_map::filtered(&[("category", &category), ("competitor", column.0)]),
        outcome,
        letter: outcome.letter(),
        text: format!("{count}/{ran}"),
        few: 2 * count < ran,
        label: format!("{}: {}", index.column_name(column), counts.join(", ")),
        cells: tally.values().sum(),
        shares: shares(tally),
    })
}

fn shares(tally: &Tally) -> Vec<Share> {
    let mut end = 0;
    let share = |(&outcome, &cells): (&Outcome, &usize)| {
        end += cells;
        Share { outcome, start: end - cells, cells }
    };
    tally.iter().map(share).collect()
}
