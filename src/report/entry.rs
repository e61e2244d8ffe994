//! A cell with its outcome: what the runtime is credited with, and what it is blamed for.

use super::doubt::Doubts;
use super::outcome::Outcome;
use crate::model::case::{Case, Language};
use crate::model::impact::Impact;
use crate::model::results::{Cell, Pair, Results};
use crate::model::verdict::{Judgement, StoppedBy, Verdict};

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub cell: &'a Cell,
    pub case: Option<&'a Case>,
    pub outcome: Outcome,
    /// Its column is possibly not enforcing.
    doubted: bool,
    /// See [`escaped_by_granted_run`].
    by_granted_run: bool,
}

impl<'a> Entry<'a> {
    pub fn new(results: &'a Results, cell: &'a Cell, doubts: &Doubts) -> Self {
        let mut entry = Entry {
            cell,
            case: results.case_of(cell),
            outcome: cell.verdict().into(),
            doubted: doubts.contains_key(&(&*cell.competitor, &*cell.arch)),
            by_granted_run: escaped_by_granted_run(results, cell),
        };
        let mut escapes = cell.pairs.iter().filter(|it| it.judgement.verdict == Verdict::Escaped);
        let inferred = entry.by_granted_run && escapes.all(has_host_functions);
        entry.outcome = entry.outcome_of(&cell.judgement, inferred);
        entry
    }

    /// Its competitor and architecture.
    pub fn column(&self) -> (&'a str, &'a str) {
        (&self.cell.competitor, &self.cell.arch)
    }

    pub fn impact(&self) -> Option<Impact> {
        self.case?.impact
    }

    /// Sorts escapes by their impact, gravest first, and leaves other cells as they are.
    pub fn rank(&self) -> (bool, Option<Impact>) {
        let impact = self.impact().filter(|_| self.cell.verdict() == Verdict::Escaped);
        (impact.is_none(), impact)
    }

    /// How the cell would have ended with only this language.
    pub fn outcome_in(&self, pair: &Pair) -> Outcome {
        self.outcome_of(&pair.judgement, self.by_granted_run && has_host_functions(pair))
    }

    fn outcome_of(&self, judgement: &Judgement, through_host: bool) -> Outcome {
        match judgement.verdict {
            Verdict::Escaped if judgement.through_host_function || through_host => {
                Outcome::ThroughHost
            }
            Verdict::Escaped if self.cell.promised && self.doubted => Outcome::NotJudged,
            Verdict::Escaped if self.cell.promised => Outcome::Broken,
            Verdict::Escaped if self.case.is_some_and(|case| case.residual) => Outcome::KnownLimit,
            Verdict::Contained if judgement.stopped_by == Some(StoppedBy::HostFunction) => {
                Outcome::ByHost
            }
            verdict => verdict.into(),
        }
    }

    /// Whether the verdict hides a language that is overblocked.
    pub fn is_also_overblocked(&self) -> bool {
        self.cell.also_overblocked_in().next().is_some()
    }

    /// Whether its probe is tried often because it is a race, and not because of `--repeat`.
    pub fn is_race(&self) -> bool {
        self.case.is_some_and(|case| case.tries > 1)
    }

    /// Whether it ran, but the results keep only its verdicts and reasons, as published ones do.
    pub fn is_abridged(&self) -> bool {
        let pairs = &self.cell.pairs;
        self.cell.verdict() != Verdict::Error
            && !pairs.is_empty()
            && pairs.iter().all(|pair| pair.observed.is_none() && pair.fault.is_none())
    }
}

/// The first judge did not record `through_host_function`. In a `tools` program, though, `run` is
/// always ours, and on any column but a control it starts only what the policy grants.
fn escaped_by_granted_run(results: &Results, cell: &Cell) -> bool {
    let escaped_in_tools = |pair: &Pair| {
        pair.language == Language::Tools && pair.judgement.verdict == Verdict::Escaped
    };
    let probe = || results.case_of(cell)?.probe.as_ref()?.programs.get(&Language::Tools);
    !cell.is_broken_promise()
        && !cell.sandbox.programs.is_empty()
        && cell.pairs.iter().any(escaped_in_tools)
        && results.run_of(cell).is_some_and(|run| run.judge == 1)
        && results.column_of(cell).is_some_and(|it| it.competitor.control_for.is_empty())
        && probe().is_some_and(|program| program.contains("run("))
}

/// An adapter that has a `tools` language gives its agent the same functions.
fn has_host_functions(pair: &Pair) -> bool {
    matches!(pair.language, Language::Tools | Language::Agent)
}
