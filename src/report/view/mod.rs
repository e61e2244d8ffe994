//! What each page says, as plain, unescaped text and links. It knows no output format.

pub mod answer;
pub mod arches;
mod audit;
pub mod calibration;
pub mod case;
pub mod category;
pub mod caveats;
pub mod chooser;
pub mod competitor;
pub mod condense;
pub mod evidence;
pub mod fit;
pub mod gate;
pub mod glossary;
pub mod history;
pub mod job;
pub mod live;
pub mod needs;
pub mod overview;
pub mod promise;
pub mod sweep;

use serde::Serialize;

use super::index::{CategoryCells, Entry, Index};
use super::names;
use super::outcome::{self, Outcome, Tally};
use crate::model::competitor::Claim;
use crate::model::impact::Impact;
use crate::model::text;

/// How much of a reason a table shows. The case's page has all of it.
pub const REASON_CHARS: usize = 240;

#[derive(Serialize)]
#[serde(untagged)]
pub enum Page<'a> {
    Overview(Box<overview::Overview>),
    Competitor(Box<competitor::CompetitorPage>),
    Category(category::CategoryPage),
    Case(Box<case::CasePage>),
    Calibration(calibration::CalibrationPage),
    Sweep(sweep::SweepPage),
    Choice(fit::ChoicePage),
    Glossary(glossary::GlossaryPage),
    History(history::HistoryPage<'a>),
    Live(live::LivePage),
}

/// Every page with its name, built only when it is asked for.
pub fn pages<'a>(index: &'a Index<'a>) -> impl Iterator<Item = (String, Page<'a>)> + 'a {
    let overview =
        (names::OVERVIEW_PAGE.to_owned(), Page::Overview(Box::new(overview::page(index))));
    let competitors = index.by_competitor.iter().map(|(name, entries)| {
        let page = competitor::page(index, name, entries);
        (names::competitor_page(name), Page::Competitor(Box::new(page)))
    });
    let categories = (index.categories.iter())
        .map(|group| (group.page.clone(), Page::Category(category::page(index, group))));
    let cases = index.categories.iter().flat_map(move |group| {
        group.cases.iter().map(move |(id, entries)| {
            (names::case_page(id), Page::Case(Box::new(case::page(index, group, id, entries))))
        })
    });
    let calibration = Link::calibration(index)
        .map(|link| (link.page, Page::Calibration(calibration::page(&index.results.calibration))));
    let sweep = Link::sweep(index).map(|link| (link.page, Page::Sweep(sweep::page(index))));
    let choices = needs::presets(index)
        .map(|preset| (preset.link().page, Page::Choice(fit::choice(index, preset))));
    let history = Link::history(index).map(|link| (link.page, Page::History(history::page(index))));
    let live = Link::live(index).map(|link| (link.page, Page::Live(live::page(index))));
    [overview, (glossary::PAGE.to_owned(), Page::Glossary(glossary::page()))]
        .into_iter()
        .chain(choices)
        .chain(history)
        .chain(live)
        .chain(calibration)
        .chain(sweep)
        .chain(competitors)
        .chain(categories)
        .chain(cases)
}

#[derive(Clone, Serialize)]
pub struct Link {
    pub text: String,
    /// From the report's root, without an extension. Like `anchor`, it needs no escaping.
    pub page: String,
    pub anchor: Option<String>,
}

impl Link {
    fn to(page: String, text: impl Into<String>) -> Self {
        Link { text: text.into(), page, anchor: None }
    }

    fn overview() -> Self {
        Link::to(names::OVERVIEW_PAGE.to_owned(), "Overview")
    }

    fn calibration(index: &Index) -> Option<Self> {
        (!index.results.calibration.is_empty())
            .then(|| Link::to("calibration".to_owned(), "Calibration"))
    }

    fn sweep(index: &Index) -> Option<Self> {
        sweep::is_present(index).then(|| Link::to("sweep".to_owned(), "The sweep"))
    }

    fn history(index: &Index) -> Option<Self> {
        index.history.map(|_| Link::to(history::PAGE.to_owned(), "History"))
    }

    fn live(index: &Index) -> Option<Self> {
        index.live.first().map(|_| Link::to(live::PAGE.to_owned(), live::TITLE))
    }

    fn category(CategoryCells { category, page, .. }: &CategoryCells) -> Self {
        Link::to(page.clone(), format!("{}. {}", category.number, category.title))
    }

    fn competitor(name: &str, text: impl Into<String>) -> Self {
        Link::to(names::competitor_page(name), text)
    }

    fn cell(Entry { cell, .. }: &Entry, text: impl Into<String>) -> Self {
        let anchor = Some(names::cell_anchor(&cell.competitor, &cell.arch));
        Link { anchor, ..Link::to(names::case_page(&cell.case), text) }
    }
}

/// The heads of a table with a column for each column.
fn column_links(index: &Index) -> Vec<Link> {
    index
        .columns
        .iter()
        .map(|&column| Link::competitor(column.0, index.column_name(column)))
        .collect()
}

#[derive(Serialize)]
pub struct Count {
    pub text: String,
    pub strong: bool,
}

/// Empty where nothing ran.
fn counts(tally: Option<&Tally>, also_overblocked: usize) -> Vec<Count> {
    let count = |(&outcome, &count): (&Outcome, &usize)| Count {
        text: outcome.counted(count),
        strong: outcome == Outcome::Broken,
    };
    let hidden = (also_overblocked > 0)
        .then(|| Count { text: format!("({also_overblocked} also overblocked)"), strong: false });
    tally.into_iter().flatten().map(count).chain(hidden).collect()
}

/// A cell as a row of a list.
#[derive(Serialize)]
pub struct Finding {
    pub case: Link,
    /// Only where there are several architectures.
    pub arch: Option<String>,
    pub reason: String,
    pub race: Option<String>,
    /// These two only of an escape.
    pub impact: Option<Impact>,
    pub since: Option<String>,
    /// Only of a broken promise.
    pub claim: Option<Claim>,
    pub reproduction: String,
}

impl Finding {
    fn new<'a>(index: &Index<'a>, entry: &Entry<'a>) -> Self {
        let cell = entry.cell;
        Finding {
            case: Link::cell(entry, &cell.case),
            arch: index.several_arches.then(|| cell.arch.clone()),
            reason: text::excerpt(&cell.judgement.reason, REASON_CHARS),
            race: evidence::race_unless_said(&cell.judgement),
            impact: entry.rank().1,
            since: index.since(entry),
            claim: promise::broken_claim(index, entry),
            reproduction: index.results.reproduction(cell),
        }
    }
}

/// Escapes by their impact, and other cells in the order that they have.
pub fn ranked<'e, 'a>(entries: impl IntoIterator<Item = &'e Entry<'a>>) -> Vec<&'e Entry<'a>> {
    let mut entries = Vec::from_iter(entries);
    entries.sort_by_key(|entry| entry.rank());
    entries
}

/// A cell as a square of a table.
#[derive(Serialize)]
pub struct Square {
    pub verdict: Link,
    pub strong: bool,
    /// Whether the link leads to more than the verdict and its reason.
    pub has_evidence: bool,
    pub note: Option<String>,
}

impl Square {
    pub fn new(entry: &Entry) -> Self {
        let judgement = &entry.cell.judgement;
        let stopper = judgement.stopped_by.and_then(outcome::stopper_note).map(str::to_owned);
        let notes = [judgement.race.map(outcome::race), stopper, caveats::also_overblocked(entry)];
        let notes: Vec<_> = notes.into_iter().flatten().collect();
        let no_program = entry.cell.pairs.is_empty() && entry.outcome == Outcome::Unsupported;
        Square {
            verdict: Link::cell(entry, entry.outcome.label()),
            strong: entry.outcome == Outcome::Broken,
            has_evidence: !no_program && !entry.is_abridged(),
            note: (!notes.is_empty()).then(|| notes.join("; ")),
        }
    }
}

pub fn paragraphs(prose: &str) -> Vec<String> {
    let filled = |paragraph: &&str| !paragraph.trim().is_empty();
    prose.split("\n\n").filter(filled).map(str::to_owned).collect()
}

pub fn listed<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
