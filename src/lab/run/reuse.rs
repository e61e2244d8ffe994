//! Finds the stored cells that a run would only repeat.

use std::collections::{HashMap, HashSet};

use futures_util::future;

use super::assignment::Assignment;
use super::column::{self, Readiness};
use super::shared::Shared;
use crate::model::results::{Cell, Results, Run};
use crate::model::verdict::Verdict;

/// Whether two runs had the same witness, host, seed, backstop and repeats.
pub fn same_conditions(a: &Run, b: &Run) -> bool {
    let conditions = |run: &'_ Run| (run.seed, run.timeout_ms, run.repeat, run.engine);
    conditions(a) == conditions(b)
        && a.engine_version == b.engine_version
        && (&a.witness, &a.arch, &a.kernel) == (&b.witness, &b.arch, &b.kernel)
}

/// Whether the lab worked, and the case and the competitor are still what they were.
pub fn still_holds(cell: &Cell, case_digest: &str, readiness: &Readiness) -> bool {
    let digests = &cell.digests;
    cell.verdict() != Verdict::Error
        && cell.pairs.iter().all(|pair| pair.fault.is_none())
        && digests.case == case_digest
        && (&digests.adapter, &digests.image, &digests.supplied, &digests.matrix)
            == (&readiness.adapter, &readiness.image, &readiness.supplied, &readiness.matrix)
}

/// Leaves each assignment the cases that must run, and returns the stored cells of the rest.
pub async fn take_unchanged(
    shared: &Shared<'_>,
    run: &Run,
    assignments: &mut Vec<Assignment<'_>>,
    mut stored: Results,
) -> Results {
    let readiness_by_name = future::join_all(
        assignments.iter().map(|assignment| column::readiness_of(shared, assignment.planned)),
    )
    .await;
    let readiness_by_name: HashMap<_, _> = assignments
        .iter()
        .map(|assignment| &assignment.planned.name)
        .zip(readiness_by_name)
        .collect();
    let mut reusable = reusable(shared, run, &readiness_by_name, &stored);
    let key =
        |assignment: &Assignment, case: &str| (case.to_owned(), assignment.planned.name.clone());

    // A verdict needs its control from the same run, so what must run takes its controls along.
    let mut needed = HashSet::new();
    let mut pending: Vec<_> = (assignments.iter().filter(|assignment| assignment.selected))
        .flat_map(|assignment| assignment.cases.iter().map(move |case| (assignment, *case)))
        .filter(|(assignment, case)| !reusable.contains(&key(assignment, &case.id)))
        .collect();
    while let Some((assignment, case)) = pending.pop() {
        if needed.insert(key(assignment, &case.id)) {
            let assignments = assignment.controls_of(shared.plan, case).filter_map(|it| {
                assignments.iter().find(|assignment| assignment.planned.name == it.name)
            });
            pending.extend(assignments.map(|assignment| (assignment, case)));
        }
    }
    reusable.retain(|key| !needed.contains(key));
    for assignment in assignments.iter_mut() {
        let name = &assignment.planned.name;
        assignment.cases.retain(|case| needed.contains(&(case.id.clone(), name.clone())));
    }
    assignments.retain(|assignment| !assignment.cases.is_empty());

    let is_reused = |cell: &Cell| {
        cell.arch == run.arch && reusable.contains(&(cell.case.clone(), cell.competitor.clone()))
    };
    let others = stored.cells.extract_if(.., |cell| !is_reused(cell));
    stored.controls.extend(others);
    stored.cells.iter_mut().for_each(|cell| cell.reused = true);
    stored
}

/// By case and competitor: the selected cells that still hold, as do their controls.
fn reusable(
    shared: &Shared,
    run: &Run,
    readiness_by_name: &HashMap<&String, Readiness>,
    stored: &Results,
) -> HashSet<(String, String)> {
    let plan = shared.plan;
    let cases: HashMap<_, _> = plan.cases.iter().map(|case| (&case.id, case.digest())).collect();
    let holds = |cell: &&Cell| {
        // A run that was killed just after it stored its cells finds its own here.
        stored.run_of(cell).is_some_and(|then| then.id != run.id && same_conditions(then, run))
            && (cases.get(&cell.case).zip(readiness_by_name.get(&cell.competitor)))
                .is_some_and(|(case, readiness)| still_holds(cell, case, readiness))
    };
    let holding: HashSet<_> =
        stored.every_cell().filter(holds).map(|it| (&it.run, &it.case, &it.competitor)).collect();
    let is_reusable = |cell: &&Cell| {
        let holds_for = |competitor| holding.contains(&(&cell.run, &cell.case, competitor));
        let Some(planned) = plan.columns.iter().find(|it| it.name == cell.competitor) else {
            return false;
        };
        holds_for(&cell.competitor)
            && cell.pairs.iter().all(|pair| {
                let control =
                    plan.control_of(&planned.competitor, pair.language).map(|it| &it.name);
                control == Some(&pair.control.competitor) && holds_for(&pair.control.competitor)
            })
    };
    stored
        .cells
        .iter()
        .filter(is_reusable)
        .map(|it| (it.case.clone(), it.competitor.clone()))
        .collect()
}
