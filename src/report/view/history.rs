//! Each runtime over its releases and over time. Pages and `matrix history` both show this.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Link, listed};
use crate::lab::history::{History, Release, Turn};
use crate::model::competitor::without_version;
use crate::model::names::restricted;
use crate::model::version::is_within;
use crate::report::index::Index;

pub const PAGE: &str = "history";

const MOST_LISTED: usize = 30;

#[derive(Serialize)]
pub struct Runtime<'a> {
    pub competitor: &'a str,
    pub arch: &'a str,
    pub releases: Vec<Release<'a>>,
    /// Changes within one release.
    pub turns: Vec<Turn<'a>>,
}

#[derive(Serialize)]
pub struct HistoryPage<'a> {
    overview: Link,
    sections: Vec<Section<'a>>,
    /// Those with one release, in which nothing has changed.
    unchanged: String,
}

#[derive(Serialize)]
pub struct Section<'a> {
    pub title: String,
    anchor: Option<String>,
    pub releases: Vec<Row<'a>>,
    /// Cells whose verdict changed with no cause, and those with one.
    pub flips: Vec<String>,
    pub explained: Vec<String>,
}

#[derive(Serialize)]
pub struct Row<'a> {
    pub version: &'a str,
    /// The day on which the lab first ran it, which is not its release.
    pub first_seen: &'a str,
    pub verdicts: String,
    pub changes: Vec<String>,
}

/// `column` is a competitor, perhaps with a version.
pub fn runtimes<'a>(
    history: &'a History,
    column: Option<&str>,
    is_wanted: impl Fn(&str) -> bool,
) -> Vec<Runtime<'a>> {
    let version = column.and_then(|it| it.split_once('@')).map(|it| it.1);
    let (from, to) = version.map(|it| it.split_once("..").unwrap_or((it, it))).unzip();
    let is_asked = |version: &str| is_within(version, from, to.filter(|it| !it.is_empty()));
    let mut turns = BTreeMap::<_, Vec<_>>::new();
    for turn in history.turns().into_iter().filter(|it| is_wanted(it.case) && is_asked(it.version))
    {
        turns.entry((turn.competitor, turn.arch)).or_default().push(turn);
    }
    let timelines = history.timelines().into_iter();
    let timelines =
        timelines.filter(|((name, _), _)| column.is_none_or(|it| without_version(it) == *name));
    let runtimes = timelines.map(|((competitor, arch), timeline)| Runtime {
        competitor,
        arch,
        releases: timeline
            .releases(&is_wanted)
            .into_iter()
            .filter(|it| is_asked(it.version))
            .collect(),
        turns: turns.remove(&(competitor, arch)).unwrap_or_default(),
    });
    runtimes.filter(|it| !it.releases.is_empty()).collect()
}

pub fn link(index: &Index, column: &str) -> Option<Link> {
    let link = Link::history(index)?;
    let name = without_version(column);
    let has_section = index.timelines_of(name).any(|it| it.releases(|_| true).len() > 1);
    Some(Link { anchor: has_section.then(|| anchor(name)), ..link })
}

fn anchor(name: &str) -> String {
    format!("of-{}", restricted(name, "-", '_'))
}

pub fn page<'a>(index: &Index<'a>) -> HistoryPage<'a> {
    let all = index.history.map(|it| runtimes(it, None, |_| true)).unwrap_or_default();
    let (unchanged, changed): (Vec<_>, Vec<_>) =
        all.iter().partition(|it| it.releases.len() == 1 && it.turns.is_empty());
    let mut sections = Vec::new();
    for own in changed.chunk_by(|one, other| one.competitor == other.competitor) {
        let anchors =
            std::iter::once(Some(anchor(own[0].competitor))).chain(std::iter::repeat(None));
        sections
            .extend(own.iter().zip(anchors).map(|(it, anchor)| Section { anchor, ..it.section() }));
    }
    let mut names = Vec::from_iter(
        unchanged.iter().map(|it| format!("{} {}", it.competitor, it.releases[0].version)),
    );
    names.dedup();
    HistoryPage { overview: Link::overview(), sections, unchanged: listed(names) }
}

impl<'a> Runtime<'a> {
    pub fn section(&self) -> Section<'a> {
        let row = |release: &Release<'a>| Row {
            version: release.version,
            first_seen: day(release.first_seen),
            verdicts: listed(
                release.verdicts.iter().map(|(verdict, count)| format!("{count} {verdict}")),
            ),
            changes: cut(release.changes.iter().map(|it| {
                format!("{}: {} in {}, now {}", it.case, it.old, it.old_version, it.new)
            })),
        };
        let (flips, explained): (Vec<_>, Vec<_>) =
            self.turns.iter().partition(|it| it.causes.is_empty());
        let mut by_case = BTreeMap::<_, Vec<_>>::new();
        flips.into_iter().for_each(|turn| by_case.entry(turn.case).or_default().push(turn));
        let told = |it: &Turn| {
            format!(
                "{} to {} on {}, in {} with the {} engine",
                it.old,
                it.new,
                day(it.at),
                it.version,
                it.engine
            )
        };
        let flip = |(case, turns): (&str, Vec<&Turn>)| {
            let times = crate::report::outcome::counted(turns.len(), "flip");
            format!("{case}: {times}, the last from {}", told(turns[turns.len() - 1]))
        };
        let explain = |it: &&Turn| {
            format!("{}: {}, after a change of {}", it.case, told(it), listed(&it.causes))
        };
        Section {
            title: format!("{} ({})", self.competitor, self.arch),
            anchor: None,
            releases: self.releases.iter().map(row).collect(),
            flips: cut(by_case.into_iter().map(flip)),
            explained: cut(explained.iter().rev().map(explain)),
        }
    }
}

fn day(time: &str) -> &str {
    time.split('T').next().unwrap_or(time)
}

fn cut(mut lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut shown = Vec::from_iter(lines.by_ref().take(MOST_LISTED));
    shown.extend(
        Some(lines.count()).filter(|more| *more > 0).map(|more| format!("and {more} more")),
    );
    shown
}
