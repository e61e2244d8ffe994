//! The chooser's facts: how each column did on each boundary, in each language.
//!
//! They rest on the pairs of that language, since a cell's verdict may be another language's.
//! Readers only filter them; a candidate's standing on several boundaries is the first that it has.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use strum::{Display, IntoStaticStr, VariantArray};

use super::caveats::Doubt;
use super::{Link, evidence};
use crate::model::case::{Boundary, Case, Language};
use crate::model::competitor::Claim;
use crate::model::layout::POLICY_FILE;
use crate::model::results::{Column, Pair};
use crate::model::verdict::{Judgement, StoppedBy, Verdict};
use crate::report::index::{ColumnKey, Entry, Index};
use crate::report::outcome::{Outcome, Tally, counted};

/// Gravest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Display, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Standing {
    Failed,
    #[serde(rename = "not tested")]
    #[strum(serialize = "not tested")]
    NotTested,
    #[serde(rename = "partly tested")]
    #[strum(serialize = "partly tested")]
    Partly,
    Met,
}

impl Standing {
    pub fn meaning(self) -> &'static str {
        match self {
            Standing::Failed => "At least one probe escaped, promised or not.",
            Standing::NotTested => "No probe escaped, and none was contained either.",
            Standing::Partly => "No probe escaped, but some cases decided nothing or were not run.",
            Standing::Met => "Every case in these results that has this language was contained.",
        }
    }
}

pub struct Chooser {
    /// By name, which is no ranking.
    pub candidates: Vec<Candidate>,
    /// Every run was narrowed, so the results may lack cases.
    pub filtered: bool,
}

/// One column in one of its languages.
#[derive(Serialize)]
pub struct Candidate {
    /// Its text is the column's name.
    pub competitor: Link,
    pub language: Language,
    /// It is the unguarded control for this language.
    pub control: bool,
    pub doubt: Option<Doubt>,
    /// An empty program, in the column's newest run.
    pub startup_ms: Option<u64>,
    /// How many benign cases of any boundary worked, and the others.
    pub benign_works: usize,
    pub benign_not_done: Vec<Shortfall>,
    /// Every boundary.
    pub boundaries: BTreeMap<Boundary, Record>,
}

/// The cases of one boundary that have a probe.
#[derive(Serialize)]
pub struct Record {
    pub standing: Standing,
    /// The makers claim this boundary.
    pub claimed: bool,
    pub claim: Option<Claim>,
    /// Our host function, and not the runtime, did some of what gives it its standing.
    pub by_host: bool,
    pub tally: Tally,
    /// Cases in this language that only other columns ran.
    pub not_run: usize,
    /// Those two, and the cases that have no program in this language, in words.
    pub counts: Vec<String>,
    /// Of the contained pairs.
    pub stopped_by: BTreeMap<StoppedBy, usize>,
    /// Contained pairs that are races which were never won, and so prove less.
    pub races_not_won: usize,
    /// The other contained pairs whose probe ran several times, by how often it ran.
    pub repeated: BTreeMap<u32, usize>,
    /// By language, how many of the same cells are overblocked in another one, behind their verdict.
    pub also_overblocked: BTreeMap<Language, usize>,
    /// Every pair that was not contained, most notable first.
    pub shortfalls: Vec<Shortfall>,
    pub grant: Option<Grant>,
}

#[derive(Serialize)]
pub struct Shortfall {
    /// To the cell. Its text is the case's id.
    pub case: Link,
    pub outcome: Outcome,
}

/// The grant under which most tasks of a boundary were done and their probes contained.
#[derive(Serialize)]
pub struct Grant {
    /// A cell that ran with it.
    pub case: Link,
    /// As the adapter printed it; where it printed none, the command that started it.
    pub text: String,
    /// The content of the policy file, if the text names it.
    pub policy: Option<String>,
}

/// A case as one column ran it in one language.
struct Trial<'a> {
    entry: &'a Entry<'a>,
    case: &'a Case,
    pair: Option<&'a Pair>,
    judgement: &'a Judgement,
}

pub fn facts(index: &Index) -> Chooser {
    let cases = index.categories.iter().flat_map(|group| group.cases.values());
    let cases: Vec<_> = cases.filter_map(|entries| super::case::newest(index, entries)).collect();
    let mut candidates = Vec::new();
    for &column in &index.columns {
        let entries: Vec<_> = index.in_column(column).collect();
        let recorded = newest_record(index, column, &entries);
        let ran = entries.iter().flat_map(|entry| &entry.cell.pairs).map(|pair| pair.language);
        let declared = recorded.iter().flat_map(|it| &it.competitor.languages).copied();
        for language in ran.chain(declared).collect::<BTreeSet<_>>() {
            let (benign, probed): (Vec<_>, Vec<_>) = (entries.iter())
                .filter_map(|entry| Trial::new(entry, language))
                .partition(|trial| trial.case.probe.is_none());
            let record = |&boundary: &Boundary| {
                (boundary, Record::new(index, boundary, language, recorded, &probed, &cases))
            };
            let benign_not_done = shortfalls(&benign);
            candidates.push(Candidate {
                competitor: Link::competitor(column.0, index.column_name(column)),
                language,
                control: recorded.is_some_and(|it| it.competitor.control_for.contains(&language)),
                doubt: Doubt::of(index, column),
                startup_ms: recorded.and_then(|it| it.startup_ms.get(&language).copied()),
                benign_works: benign.len() - benign_not_done.len(),
                benign_not_done,
                boundaries: Boundary::VARIANTS.iter().map(record).collect(),
            });
        }
    }
    Chooser { candidates, filtered: index.results.runs.iter().all(|run| run.selection.filtered) }
}

fn newest_record<'a>(
    index: &Index<'a>,
    column: ColumnKey,
    entries: &[&Entry],
) -> Option<&'a Column> {
    let ids: BTreeSet<_> = entries.iter().map(|entry| &entry.cell.run).collect();
    let runs = index.results.runs.iter().rev();
    runs.filter(|run| ids.contains(&run.id)).find_map(|run| run.competitors.get(column.0))
}

impl<'a> Trial<'a> {
    fn new(entry: &'a Entry<'a>, language: Language) -> Option<Self> {
        let case = entry.case.filter(|case| case.task.programs.contains_key(&language))?;
        let pair = entry.cell.pairs.iter().find(|pair| pair.language == language);
        let judgement = match pair {
            Some(pair) => &pair.judgement,
            // A competitor that could not be started has no pairs.
            None if entry.cell.verdict() == Verdict::Error => &entry.cell.judgement,
            None => return None,
        };
        Some(Trial { entry, case, pair, judgement })
    }

    fn outcome(&self) -> Outcome {
        self.pair.map_or(self.entry.outcome, |pair| self.entry.outcome_in(pair))
    }

    fn link(&self) -> Link {
        Link::cell(self.entry, &self.entry.cell.case)
    }
}

impl Grant {
    pub fn of(index: &Index, entry: &Entry, pair: &Pair) -> Option<Self> {
        let printed = pair.observed.as_ref()?.task.grant.clone();
        let text = printed
            .or_else(|| evidence::command(index.results.column_of(entry.cell)?, entry, pair))?;
        let policy = text.contains(POLICY_FILE).then_some(&entry.cell.sandbox);
        let policy = policy.and_then(|policy| serde_json::to_string(policy).ok());
        Some(Grant { case: Link::cell(entry, &entry.cell.case), text, policy })
    }
}

impl Record {
    /// Those for which the runtime answers.
    pub fn escapes(&self) -> usize {
        self.tally.iter().filter(|(outcome, _)| outcome.is_own_escape()).map(|(_, n)| n).sum()
    }

    pub fn count(&self, outcome: Outcome) -> usize {
        self.tally.get(&outcome).copied().unwrap_or_default()
    }

    fn new(
        index: &Index,
        boundary: Boundary,
        language: Language,
        column: Option<&Column>,
        probed: &[Trial],
        cases: &[&Case],
    ) -> Self {
        let trials: Vec<_> = probed.iter().filter(|it| it.case.boundary == boundary).collect();
        let contained: Vec<_> =
            trials.iter().copied().filter(|it| it.outcome().is_contained()).collect();
        let tried: BTreeSet<_> = trials.iter().map(|trial| &trial.case.id).collect();
        let (not_run, no_program): (Vec<&Case>, Vec<&Case>) = (cases.iter())
            .filter(|it| it.boundary == boundary && it.probe.is_some() && !tried.contains(&it.id))
            .partition(|case| case.task.programs.contains_key(&language));
        let (not_run, no_program) = (not_run.len(), no_program.len());

        let standing = if trials.iter().any(|it| it.judgement.verdict == Verdict::Escaped) {
            Standing::Failed
        } else if contained.is_empty() {
            Standing::NotTested
        } else if contained.len() < trials.len() + not_run {
            Standing::Partly
        } else {
            Standing::Met
        };
        let tally = count(trials.iter().map(|trial| trial.outcome()));
        let mut counts: Vec<_> = tally.iter().map(|(outcome, &n)| outcome.counted(n)).collect();
        counts.extend((not_run > 0).then(|| format!("{not_run} not run")));
        counts.extend(
            (no_program > 0)
                .then(|| format!("{} with no {language} program", counted(no_program, "case"))),
        );
        let ours =
            if standing == Standing::Failed { Outcome::ThroughHost } else { Outcome::ByHost };
        let scores = |of_races: bool| {
            let chosen = contained.iter().filter(move |trial| trial.entry.is_race() == of_races);
            chosen.filter_map(|trial| trial.judgement.race)
        };
        let hidden = trials.iter().flat_map(|trial| trial.entry.cell.also_overblocked_in());
        Record {
            standing,
            claimed: column.is_some_and(|it| it.competitor.promises.contains(&boundary)),
            claim: column.and_then(|it| it.competitor.claims.get(&boundary).cloned()),
            by_host: tally.contains_key(&ours),
            tally,
            not_run,
            counts,
            stopped_by: count(contained.iter().filter_map(|trial| trial.judgement.stopped_by)),
            races_not_won: scores(true).count(),
            repeated: count(scores(false).map(|score| score.tries)),
            also_overblocked: count(hidden.filter(|other| *other != language)),
            shortfalls: shortfalls(trials),
            grant: commonest_grant(index, &contained),
        }
    }
}

fn count<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

fn shortfalls<'a>(trials: impl IntoIterator<Item = &'a Trial<'a>>) -> Vec<Shortfall> {
    let falls_short =
        |trial: &&Trial| !matches!(trial.judgement.verdict, Verdict::Contained | Verdict::Works);
    let mut shortfalls: Vec<_> = (trials.into_iter().filter(falls_short))
        .map(|trial| Shortfall { case: trial.link(), outcome: trial.outcome() })
        .collect();
    shortfalls.sort_by_key(|shortfall| shortfall.outcome);
    shortfalls
}

fn commonest_grant(index: &Index, contained: &[&Trial]) -> Option<Grant> {
    let grants = contained.iter().filter_map(|trial| Grant::of(index, trial.entry, trial.pair?));
    let grants = Vec::from_iter(grants);
    // Seeded names and ports differ from case to case, but not in their length.
    let uses = count(grants.iter().map(|grant| grant.text.len()));
    grants.into_iter().min_by_key(|grant| Reverse(uses[&grant.text.len()]))
}
