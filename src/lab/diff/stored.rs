//! The gate's outcome as results keep it, so that their reports show it with no baseline at hand.

use std::collections::HashMap;

use super::wanted::Wanted;
use crate::model::comparison::{Cause, Change, Comparison, Diff, Scope};
use crate::model::results::{Results, Run, in_stored_order, last_to_select};

/// The gates of the runs as one, less what a later run has replaced. `None` if the last run had no
/// baseline, and no earlier failure still stands.
pub fn stored_gate(results: &Results) -> Option<Comparison> {
    results.runs.iter().find(|run| run.gate.is_some())?;
    let (runs, last) = (in_stored_order(&results.runs), last_to_select(&results.runs));
    let wanted: Vec<_> = runs.iter().map(|run| Wanted::by(run)).collect();
    let (mut old_runs, mut changes) = (Vec::new(), Vec::<Change>::new());
    let (mut compared, mut nothing_in_common) = (0, false);
    for (position, run) in runs.iter().enumerate() {
        let Some(gate) = &run.gate else { continue };
        let is_own = |key: (&str, &str, &str)| last.get(&key).is_some_and(|it| it.id == run.id);
        let own = results.cells.iter().filter(|cell| is_own(cell.key())).count();
        let later = &wanted[position + 1..];
        let stands = |change: &&Change| match (change.new, change.cause) {
            (Some(_), Cause::ControlFailed) => own > 0,
            (Some(_), _) => is_own(change.key()),
            (None, _) => !later.iter().any(|it| it.run.arch == run.arch && it.decides(change)),
        };
        let standing: Vec<_> = gate.diff.changes.iter().filter(stands).cloned().collect();
        let added = standing.iter().filter(|it| it.old.is_none() && is_own(it.key())).count();
        compared += gate.diff.compared.min(own.saturating_sub(added));
        nothing_in_common |= gate.diff.nothing_in_common && own > 0;
        changes.extend(standing);
        old_runs.extend(gate.old_runs.iter().cloned());
    }
    let cells: HashMap<_, _> = results.every_cell().map(|cell| (cell.key(), cell)).collect();
    for change in changes.iter_mut().filter(|change| change.new.is_some()) {
        let reproduction = cells.get(&change.key()).map(|cell| results.reproduction(cell));
        change.reproduction = reproduction.unwrap_or_default();
    }
    changes.sort_by_key(|change| (change.kind, change.cause));
    old_runs.sort();
    old_runs.dedup();
    let diff = Diff { scope: Scope::CellsOfNew, compared, nothing_in_common, changes };
    (runs.last()?.gate.is_some() || diff.fails()).then_some(Comparison { old_runs, diff })
}

/// Whether `failed` holds a run that failed its gate against just these results.
pub fn failed_against(failed: &Results, baseline: &Results) -> bool {
    let gate = in_stored_order(&failed.runs).last().and_then(|run| run.gate.as_ref());
    gate.is_some_and(|gate| gate.diff.fails() && gate.old_runs == run_lines(baseline))
}

pub fn run_lines<C, K>(results: &Results<C, K>) -> Vec<String> {
    let line = |run: &Run| format!("{} ({}, {}, seed {})", run.id, run.arch, run.engine, run.seed);
    results.runs.iter().map(line).collect()
}
