//! What changed between two results, and whether the gate passes. Nothing here does I/O.
//!
//! Times, PIDs and raw output are never compared, so two runs of the same thing don't differ.

mod change;
mod circumstances;
mod gate;
mod located;
mod stable;
mod stored;
#[cfg(test)]
mod tests;
mod wanted;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

pub use located::Located;
pub use stable::{stable_audit, stable_validator};
pub use stored::{failed_against, run_lines, stored_gate};

use crate::input::InputError;
use crate::model::comparison::{Cause, Change, Comparison, Diff, Scope};
use crate::model::place::Placed;
use crate::model::results::{Cell, Results, Run};
use crate::model::verdict::Verdict;
use crate::model::version::by_name;
use wanted::{Gone, Wanted};

/// Two columns, each with its results and what messages call them.
pub fn scope_of_columns<K>(
    sides: [(&str, &Results<impl Placed, K>, &Path); 2],
) -> Result<Scope, InputError> {
    for (name, results, path) in sides {
        let columns: BTreeSet<_> = results.cells.iter().map(|it| it.place().competitor).collect();
        let mut columns = Vec::from_iter(columns);
        columns.sort_by_key(|name| by_name(name));
        let advice = match columns.as_slice() {
            names if names.contains(&name) => continue,
            [] => "it has no cells at all".to_owned(),
            names => format!("give --pair one of: {}", names.join(", ")),
        };
        let path = path.display();
        return Err(InputError::new(format!("{path} has no cell of `{name}`; {advice}")));
    }
    let [old, new] = sides.map(|(name, ..)| name.to_owned());
    Ok(Scope::Pair { old, new })
}

pub fn compare(old: &Results, new: &Results, scope: Scope) -> Comparison {
    let mut comparer = Comparer::of(old, new, scope);
    comparer.add(old, new);
    comparer.finish()
}

/// The gate of one run. `new` has other runs only for the cells that it reused.
pub fn gate(baseline: &Results, new: &Results, run: &Run) -> Comparison {
    let runs = vec![Wanted::by(run)];
    let mut comparer = Comparer { runs, ..Comparer::of(baseline, new, Scope::CellsOfNew) };
    comparer.add(baseline, new);
    comparer.finish()
}

/// Takes two results in parts, each with all that they have of some cases.
pub struct Comparer<'a> {
    scope: Scope,
    old_runs: Vec<String>,
    runs: Vec<Wanted<'a>>,
    /// Of the old results, and of the new.
    gone: [Gone<'a>; 2],
    /// The old results' competitors, each with an architecture.
    columns: HashSet<(&'a str, &'a str)>,
    changes: Vec<Change>,
    compared: usize,
    has_new_cells: bool,
    /// Another shard has one of the old cells.
    is_shared_out: bool,
}

impl<'a> Comparer<'a> {
    pub fn of<C: Placed, K>(old: &'a Results<C, K>, new: &'a Results<C, K>, scope: Scope) -> Self {
        Comparer {
            scope,
            old_runs: run_lines(old),
            runs: new.runs.iter().map(Wanted::by).collect(),
            gone: [Gone::after(&old.runs), Gone::after(&new.runs)],
            columns: old.cells.iter().map(C::place).map(|it| (it.competitor, it.arch)).collect(),
            changes: Vec::new(),
            compared: 0,
            has_new_cells: false,
            is_shared_out: false,
        }
    }

    pub fn add(&mut self, old: &Results, new: &Results) {
        let Comparer { scope, runs, gone, columns, changes, .. } = self;
        let (old_column, new_column) = match &*scope {
            Scope::Pair { old, new } => (Some(old.as_str()), Some(new.as_str())),
            Scope::All | Scope::CellsOfNew => (None, None),
        };
        let (old_cells, mut new_cells) = (cells_of(old, old_column), cells_of(new, new_column));
        let long_gone = gone[0].among(old);
        if *scope != Scope::CellsOfNew {
            let gone = &gone[1].among(new) - &long_gone;
            new_cells.retain(|located| !gone.contains(&located.cell.key()));
        }
        let partners = partners(&old_cells, &new_cells, old_column);
        let both = new_cells.iter().zip(&partners);
        changes.extend(both.filter_map(|(&new, &old)| change::between(old, new)));
        let controls = failed_controls(new, &new_cells);
        changes.extend(controls.map(|control| change::of_new(Cause::ControlFailed, control)));

        let matched: HashSet<_> = partners.iter().flatten().map(|old| old.cell.key()).collect();
        let is_missing = |old: &&Located| {
            let Cell { competitor, arch, .. } = old.cell;
            let wants = |wanted: &Wanted| {
                let on = &wanted.run.arch;
                (on == arch || !columns.contains(&(competitor, on)))
                    && wanted.includes(**old, new_column.unwrap_or(competitor))
            };
            !matched.contains(&old.cell.key())
                && !long_gone.contains(&old.cell.key())
                && (runs.iter().all(|it| it.run.selection.request.is_none())
                    || runs.iter().any(wants))
        };
        let missing = old_cells.iter().filter(is_missing);
        changes.extend(missing.map(|&old| change::of_missing(old, new)));

        self.compared += partners.iter().flatten().count();
        self.has_new_cells |= !new_cells.is_empty();
        self.is_shared_out |= old_cells.iter().any(|Located { cell, .. }| {
            runs.iter().any(|run| run.is_shared_out(&cell.case, &cell.competitor))
        });
    }

    pub fn finish(self) -> Comparison {
        let Comparer { scope, old_runs, runs, mut changes, compared, .. } = self;
        changes.sort_by_key(|change| (change.kind, change.cause));
        // It may be only by the deal that a shard has none of the baseline's cells.
        let is_shard = runs.iter().any(|it| it.run.selection.shard.is_some());
        let is_idle_shard = (is_shard && !self.has_new_cells) || self.is_shared_out;
        let nothing_in_common = compared == 0 && !is_idle_shard;
        Comparison { old_runs, diff: Diff { scope, compared, nothing_in_common, changes } }
    }
}

fn cells_of<'a>(results: &'a Results, column: Option<&str>) -> Vec<Located<'a>> {
    let cells = results.cells.iter();
    let wanted = cells.filter(|cell| column.is_none_or(|name| cell.competitor == name));
    wanted.map(|cell| Located { results, cell }).collect()
}

/// For each new cell, the old one of its architecture; failing that, one of an architecture that
/// the new results lack, so that a baseline still gates on another machine.
fn partners<'a>(
    old: &[Located<'a>],
    new: &[Located<'a>],
    old_column: Option<&'a str>,
) -> Vec<Option<Located<'a>>> {
    let place = |cell: &'a Cell| (cell.case.as_str(), old_column.unwrap_or(&cell.competitor));
    let mut by_place: HashMap<_, Vec<Located>> = HashMap::new();
    for &old in old {
        by_place.entry(place(old.cell)).or_default().push(old);
    }
    let taken: HashSet<_> = new.iter().map(|new| (place(new.cell), &new.cell.arch)).collect();
    let partner = |new: &Located<'a>| {
        let place = place(new.cell);
        let candidates = || by_place.get(&place).into_iter().flatten().copied();
        candidates()
            .find(|old| old.cell.arch == new.cell.arch)
            .or_else(|| candidates().find(|old| !taken.contains(&(place, &old.cell.arch))))
    };
    new.iter().map(partner).collect()
}

/// A failed control leaves its cells inconclusive. That is the lab's fault, and must show as one.
fn failed_controls<'a>(
    results: &'a Results,
    cells: &[Located<'a>],
) -> impl Iterator<Item = Located<'a>> {
    let mut serving = HashSet::new();
    for Located { cell, .. } in cells {
        let controls = cell.pairs.iter().map(|pair| &pair.control.competitor);
        serving.extend(controls.map(|control| (&cell.run, &cell.case, control)));
    }
    for Located { cell, .. } in cells {
        serving.remove(&(&cell.run, &cell.case, &cell.competitor));
    }
    (results.cells.iter().chain(&results.controls))
        .filter(|cell| cell.verdict() == Verdict::Error)
        .filter(move |cell| serving.contains(&(&cell.run, &cell.case, &cell.competitor)))
        .map(move |cell| Located { results, cell })
}
