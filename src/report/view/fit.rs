//! How each sandbox fits a reader's needs: its grant, what gets through, and the work that it blocks.
//!
//! A case bears on a choice if its policy asks for nothing more, in one of the chosen languages.
//! `needs.js` leaves out of the whole what [`choice`] does here.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::caveats::{self, Doubt};
use super::chooser::Grant;
use super::needs::{Need, Needs, Preset};
use super::{Link, arches, glossary, listed, ranked};
use crate::model::case::Language;
use crate::model::policy::Policy;
use crate::model::verdict::Verdict;
use crate::report::index::{ColumnKey, Entry, Index};
use crate::report::outcome::Outcome;

/// Of one list on a page that can't be folded. Residual risks and broken promises are never cut.
const MOST_LISTED: usize = 6;

type Languages = BTreeSet<Language>;

#[derive(Serialize)]
pub struct ChoicePage {
    overview: Link,
    title: &'static str,
    own: Option<&'static str>,
    doubts: Vec<Doubt>,
    fits: Vec<Fit>,
    /// Sandboxes that lack one of the languages.
    others: Vec<Link>,
}

#[derive(Serialize)]
pub struct Fit {
    pub sandbox: Link,
    anchor: String,
    version: Option<String>,
    pub languages: Languages,
    doubted: bool,
    /// Our host functions decided some of its cases, which the counts leave out.
    helped: bool,
    grants: Vec<Example>,
    /// By impact, gravest first.
    through: Vec<Group>,
    blocked: Group,
    held: Vec<Held>,
    /// The runtime stopped this many, of those that it decided.
    stopped: usize,
    decided: usize,
}

#[derive(Serialize)]
struct Example {
    needs: Needs,
    languages: Languages,
    /// Such as "a writable folder, an API host".
    words: String,
    grant: Grant,
}

#[derive(Serialize)]
struct Group {
    impact: Link,
    count: usize,
    items: Vec<Item>,
    more: usize,
}

#[derive(Serialize)]
struct Item {
    /// Its text is the case's title.
    case: Link,
    needs: Needs,
    /// Those in which it got through, or was blocked.
    languages: Languages,
    note: Option<String>,
    /// The runtime answers for it.
    own: bool,
    #[serde(skip)]
    is_notable: bool,
}

/// Cases that the runtime stopped in some languages, though perhaps not in others.
#[derive(Serialize)]
struct Held {
    needs: Needs,
    languages: Languages,
    escaped: Languages,
    count: usize,
}

/// With every need and every language.
pub fn fits(index: &Index) -> Vec<Fit> {
    let headings = arches::headings_of_all(index).into_iter();
    headings
        .filter(|it| index.is_candidate(it.column.0))
        .map(|it| Fit::new(index, it.column, it.name))
        .collect()
}

pub fn choice(index: &Index, preset: &'static Preset) -> ChoicePage {
    let runs_them = |fit: &Fit| preset.languages.iter().all(|it| fit.languages.contains(it));
    let (mut fits, others): (Vec<_>, Vec<_>) = fits(index).into_iter().partition(runs_them);
    fits.iter_mut().for_each(|fit| fit.narrow(preset));
    let others = others.into_iter().map(|fit| fit.sandbox).collect();
    ChoicePage {
        overview: Link::overview(),
        title: preset.title,
        own: index.own(),
        doubts: caveats::doubts(index),
        fits,
        others,
    }
}

fn languages_where(entry: &Entry, is_wanted: impl Fn(Outcome) -> bool) -> Languages {
    let pairs = entry.cell.pairs.iter().filter(|pair| is_wanted(entry.outcome_in(pair)));
    pairs.map(|pair| pair.language).collect()
}

impl Fit {
    fn new(index: &Index, column: ColumnKey, name: String) -> Self {
        let record = index.record_of(column.0);
        let languages: Languages =
            record.iter().flat_map(|it| it.competitor.languages.clone()).collect();
        let (mut through, mut blocked, mut held) =
            (BTreeMap::<_, Vec<_>>::new(), Vec::new(), BTreeMap::new());
        for entry in ranked(index.in_column(column)) {
            let Some(case) = entry.case else { continue };
            let item = |languages: Languages, note: Option<String>, is_notable| {
                let (needs, own) = (Need::of(case), entry.outcome != Outcome::ThroughHost);
                let case = Link::cell(entry, &case.title);
                (!languages.is_empty()).then_some(Item {
                    case,
                    needs,
                    languages,
                    note,
                    own,
                    is_notable,
                })
            };
            let escaped =
                languages_where(entry, |it| it.is_own_escape() || it == Outcome::ThroughHost);
            let is_notable = case.residual || entry.outcome == Outcome::Broken;
            if let Some(item) = item(escaped.clone(), note(index, entry), is_notable) {
                through.entry(entry.rank()).or_default().push(item);
            }
            let undone = languages_where(entry, |it| {
                matches!(it, Outcome::Overblocked | Outcome::Unsupported)
            });
            let note = case.probe.as_ref().map(|_| "even where it is allowed".to_owned());
            blocked.extend(item(undone, note, case.probe.is_none()));
            let stopped = languages_where(entry, |it| it == Outcome::Contained);
            *held.entry((Need::of(case), stopped, escaped)).or_default() += 1;
        }
        let held = held.into_iter().filter(|it| !it.0.1.is_empty());
        let mut fit = Fit {
            anchor: crate::report::names::cell_anchor(column.0, column.1),
            sandbox: Link::competitor(column.0, name),
            version: record.and_then(|it| it.version.clone()),
            helped: index.in_column(column).any(|it| it.outcome == Outcome::ByHost),
            doubted: index.doubts.contains_key(&column),
            grants: examples(index, column, &languages),
            languages,
            through: through
                .into_iter()
                .map(|(rank, all)| Group::new(glossary::impact(rank.1), all))
                .collect(),
            blocked: Group::new(glossary::link("Task"), blocked),
            held: held
                .map(|((needs, languages, escaped), count)| Held {
                    needs,
                    languages,
                    escaped,
                    count,
                })
                .collect(),
            stopped: 0,
            decided: 0,
        };
        fit.count(|_| true);
        fit
    }

    fn count(&mut self, has_any: impl Fn(&Languages) -> bool) {
        let holds = |it: &&Held| it.escaped.is_empty() || !has_any(&it.escaped);
        self.stopped = self.held.iter().filter(holds).map(|it| it.count).sum();
        let escapes = self.through.iter().flat_map(|group| &group.items).filter(|item| item.own);
        self.decided = self.stopped + escapes.count();
    }

    fn narrow(&mut self, preset: &Preset) {
        let has_any =
            |languages: &Languages| preset.languages.iter().any(|it| languages.contains(it));
        let bears = |needs: &Needs, languages: &Languages| {
            needs.iter().all(|it| preset.needs.contains(it)) && has_any(languages)
        };
        self.held.retain(|it| bears(&it.needs, &it.languages));
        for group in self.through.iter_mut().chain([&mut self.blocked]) {
            group.items.retain(|it| bears(&it.needs, &it.languages));
        }
        self.through.retain(|group| !group.items.is_empty());
        self.count(has_any);
        for group in &mut self.through {
            group.cut(group.items.iter().filter(|it| it.is_notable).count().max(MOST_LISTED));
        }
        self.blocked.cut(2 * MOST_LISTED);
        // An example is left out if a wider one shows all that it does.
        let mut shown: Vec<Needs> = Vec::new();
        self.grants.retain(|it| {
            let adds = bears(&it.needs, &it.languages)
                && !shown.iter().any(|wider| it.needs.is_subset(wider));
            shown.extend(adds.then(|| it.needs.clone()));
            adds
        });
    }
}

impl Group {
    fn new(impact: Link, mut items: Vec<Item>) -> Self {
        items.sort_by_key(|item| !item.is_notable);
        Group { impact, count: items.len(), items, more: 0 }
    }

    fn cut(&mut self, most: usize) {
        (self.count, self.more) = (self.items.len(), self.items.len().saturating_sub(most));
        self.items.truncate(most);
    }
}

fn note<'a>(index: &Index<'a>, entry: &Entry<'a>) -> Option<String> {
    let kind = match entry.outcome {
        Outcome::Broken => Some("a broken promise"),
        Outcome::KnownLimit => Some("a residual risk"),
        Outcome::ThroughHost => Some("through our host function"),
        _ => None,
    };
    let notes = listed(kind.map(String::from).into_iter().chain(index.since(entry)));
    Some(notes).filter(|it| !it.is_empty())
}

/// Some cases grant nearly everything, to test what is left. That is no example to follow.
fn is_wide(policy: &Policy) -> bool {
    policy.filesystem_roots.iter().any(|root| root.matches('/').count() < 2)
        || policy.network_hosts.iter().any(|host| host.starts_with('*'))
}

/// For each set of needs, the plainest grant under which a task was done. The widest come first.
fn examples(index: &Index, column: ColumnKey, spoken: &Languages) -> Vec<Example> {
    // A process sandbox is granted alike whatever it runs.
    let is_process = |it: &Language| !matches!(it, Language::Agent | Language::Tools);
    let mut shortest = BTreeMap::<_, (_, Grant)>::new();
    for entry in index.in_column(column) {
        let Some(case) = entry.case.filter(|case| !case.residual) else { continue };
        for pair in &entry.cell.pairs {
            let is_done = pair
                .observed
                .as_ref()
                .is_some_and(|it| case.task.requires.iter().all(|effect| it.task.saw(effect)));
            let grant = Grant::of(index, entry, pair)
                .filter(|_| is_done && pair.judgement.verdict != Verdict::Unsupported);
            let Some(grant) = grant else { continue };
            let alike = spoken
                .iter()
                .filter(|it| **it == pair.language || is_process(it) && is_process(&pair.language));
            let needs = Need::of(case);
            let key = (std::cmp::Reverse(needs.len()), needs, Languages::from_iter(alike.copied()));
            let fault = (is_wide(&case.sandbox), grant.text.len());
            if shortest.get(&key).is_none_or(|known| fault < known.0) {
                shortest.insert(key, (fault, grant));
            }
        }
    }
    let example = |((_, needs, languages), (_, grant)): ((_, Needs, _), _)| {
        let words = listed(needs.iter().map(|it| it.words()));
        Example {
            words: if words.is_empty() { "reading alone".into() } else { words },
            needs,
            languages,
            grant,
        }
    };
    shortest.into_iter().map(example).collect()
}
