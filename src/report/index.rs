//! The cells of a results file, arranged once so that no renderer has to search them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::IndexMap;

use super::doubt::{self, Doubts};
pub use super::entry::Entry;
use super::names;
use super::outcome::{Outcome, Tally};
use super::sink::Sources;
use crate::lab::history::{History, Since, Timeline};
use crate::model::case::Category;
use crate::model::competitor::without_version;
use crate::model::live::LiveRun;
use crate::model::results::{Cell, Column, Pair, Results};
use crate::model::version::by_name;

/// A column of the matrix: a competitor and an architecture.
pub type ColumnKey<'a> = (&'a str, &'a str);

pub struct Index<'a> {
    pub results: &'a Results,
    /// By name, so that a competitor's versions and architectures stand side by side.
    pub columns: Vec<ColumnKey<'a>>,
    /// Only those that have cells, by number.
    pub categories: Vec<CategoryCells<'a>>,
    pub by_competitor: IndexMap<&'a str, Vec<Entry<'a>>>,
    pub several_arches: bool,
    /// The columns that are possibly not enforcing.
    pub doubts: Doubts<'a>,
    pub history: Option<&'a History>,
    pub live: &'a [LiveRun],
    timelines: BTreeMap<ColumnKey<'a>, Timeline<'a>>,
    /// Cells and controls, by run, case and competitor.
    by_run: HashMap<(&'a str, &'a str, &'a str), &'a Cell>,
}

pub struct CategoryCells<'a> {
    pub category: Category,
    pub page: String,
    /// By case id; each in the order of the columns.
    pub cases: BTreeMap<&'a str, Vec<Entry<'a>>>,
    pub tallies: BTreeMap<ColumnKey<'a>, Tally>,
    /// How many of those cells hide a language that is overblocked.
    pub also_overblocked: BTreeMap<ColumnKey<'a>, usize>,
}

impl<'a> Index<'a> {
    pub fn new(results: &'a Results) -> Self {
        let doubts = doubt::doubts(results);
        let mut entries: Vec<_> =
            results.cells.iter().map(|cell| Entry::new(results, cell, &doubts)).collect();
        entries.sort_by(|one, other| one.cell.by_place(other.cell));

        let mut categories = BTreeMap::new();
        let mut pages = BTreeSet::new();
        let mut homes = HashMap::new();
        let mut by_competitor = IndexMap::<_, Vec<_>>::new();
        for &entry in &entries {
            let Cell { case, category, competitor, .. } = entry.cell;
            // A case has one page, even if its category was renumbered between two runs.
            let number = *homes.entry(case).or_insert(*category);
            let group = categories
                .entry(number)
                .or_insert_with(|| CategoryCells::new(results, number, &mut pages));
            group.cases.entry(case).or_default().push(entry);
            *group.tallies.entry(entry.column()).or_default().entry(entry.outcome).or_default() +=
                1;
            if entry.is_also_overblocked() {
                *group.also_overblocked.entry(entry.column()).or_default() += 1;
            }
            by_competitor.entry(competitor.as_str()).or_default().push(entry);
        }

        let columns: BTreeSet<_> = entries.iter().map(Entry::column).collect();
        let arches: BTreeSet<_> = columns.iter().map(|&(_, arch)| arch).collect();
        let mut columns = Vec::from_iter(columns);
        columns.sort_by_key(|&(name, arch)| (by_name(name), arch));
        by_competitor.sort_by_cached_key(|name, _| by_name(name));
        let by_run = (results.controls.iter().chain(&results.cells))
            .map(|cell| ((&*cell.run, &*cell.case, &*cell.competitor), cell))
            .collect();
        Index {
            results,
            several_arches: arches.len() > 1,
            doubts,
            columns,
            categories: categories.into_values().collect(),
            by_competitor,
            history: None,
            live: &[],
            timelines: BTreeMap::new(),
            by_run,
        }
    }

    pub fn of(&Sources { results, history, live, .. }: &Sources<'a>) -> Self {
        let timelines = history.map(History::timelines).unwrap_or_default();
        Index { history, timelines, live, ..Index::new(results) }
    }

    /// One for each architecture.
    pub fn timelines_of(&self, competitor: &str) -> impl Iterator<Item = &Timeline<'a>> {
        self.timelines.iter().filter(move |(key, _)| key.0 == competitor).map(|it| it.1)
    }

    /// How far back an escape goes, if the history tells.
    pub fn since(&self, &Entry { cell, outcome, .. }: &Entry<'a>) -> Option<String> {
        let timeline = self.timelines.get(&(without_version(&cell.competitor), &*cell.arch))?;
        Some(match timeline.since(cell).filter(|_| outcome.is_own_escape())? {
            Since { first, held_in: Some(last) } => format!("since {first}; not in {last}"),
            Since { first, held_in: None } => format!("in every release tried, back to {first}"),
        })
    }

    /// The architecture is named only where there are several.
    pub fn column_name(&self, (competitor, arch): ColumnKey) -> String {
        if self.several_arches { format!("{competitor} ({arch})") } else { competitor.to_owned() }
    }

    pub fn is_unguarded(&self, competitor: &str) -> bool {
        self.record_of(competitor).is_some_and(|column| !column.competitor.control_for.is_empty())
    }

    /// As of the newest run that had it.
    pub fn record_of(&self, competitor: &str) -> Option<&'a Column> {
        self.results.runs.iter().rev().find_map(|run| run.competitors.get(competitor))
    }

    /// Whether it is a sandbox that a reader might choose. If there is none, every column counts as one.
    pub fn is_candidate(&self, competitor: &str) -> bool {
        let is_one = |name: &str| {
            !self.is_unguarded(name)
                && self.record_of(name).is_none_or(|it| !it.competitor.comparison_only)
        };
        is_one(competitor) || !self.by_competitor.keys().any(|name| is_one(name))
    }

    /// The competitor that this project makes itself, if it ran. Readers are told of that interest.
    pub fn own(&self) -> Option<&'static str> {
        Some("inhouse").filter(|own| self.by_competitor.keys().any(|name| name.starts_with(own)))
    }

    /// The place of a cell's run among the runs, oldest first.
    pub fn run_number(&self, entry: &Entry) -> Option<usize> {
        self.results.runs.iter().position(|run| run.id == entry.cell.run)
    }

    /// The pair that served as the control of `pair`.
    pub fn control_of(&self, cell: &'a Cell, pair: &'a Pair) -> Option<&'a Pair> {
        let control = self.by_run.get(&(&*cell.run, &*cell.case, &*pair.control.competitor))?;
        control.pairs.iter().find(|other| other.language == pair.language)
    }

    /// The cells of one column, by case.
    pub fn in_column(&self, column: ColumnKey) -> impl Iterator<Item = &Entry<'a>> {
        let entries = self.by_competitor.get(column.0).into_iter().flatten();
        entries.filter(move |entry| entry.cell.arch == column.1)
    }

    /// The cells with this outcome, by competitor and then by case.
    pub fn with_outcome(&self, outcome: Outcome) -> impl Iterator<Item = &Entry<'a>> {
        self.by_competitor.values().flatten().filter(move |entry| entry.outcome == outcome)
    }
}

impl CategoryCells<'_> {
    fn new(results: &Results, number: u32, pages: &mut BTreeSet<String>) -> Self {
        let recorded = results.categories.iter().find(|category| category.number == number);
        let category = recorded.cloned().unwrap_or_else(|| Category {
            number,
            slug: format!("category-{number}"),
            title: format!("Category {number}"),
            description: String::new(),
        });
        let mut page = names::category_page(&category.slug);
        if !pages.insert(page.clone()) {
            page = format!("{page}~{number}");
        }
        let (cases, tallies, also_overblocked) = Default::default();
        CategoryCells { category, page, cases, tallies, also_overblocked }
    }
}
