//! `results.json` must hold what its runs selected, as they last left it, and nothing else.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;

use super::Findings;
use crate::lab::evidence::Index;
use crate::lab::evidence::results_file::NAME as RESULTS;
use crate::model::place::{Categorised, Place, Placed};
use crate::model::results::{Results, Run, last_to_select};

pub fn check_digests(part: &Results, findings: &mut Findings) {
    for (_, case) in part.cases.iter().filter(|(key, case)| case.digest() != **key) {
        findings.problem(RESULTS, format!("in `cases`, {} is not under its own digest", case.id));
    }
}

pub fn check(results: &Index, findings: &mut Findings) -> Result<()> {
    check_cells(results, findings);
    let used: HashSet<_> = results.every_cell().map(|cell| cell.place().case_digest).collect();
    for (_, case) in results.cases.iter().filter(|(key, _)| !used.contains(key.as_str())) {
        findings.problem(RESULTS, format!("in `cases`, no cell uses {}", case.load()?.id));
    }
    for what in unused_categories(results) {
        findings.problem(RESULTS, what);
    }
    for run in &results.runs {
        check_run(results, run, findings);
    }
    Ok(())
}

fn check_cells(results: &Index, findings: &mut Findings) {
    let last = last_to_select(&results.runs);
    let selections = results.runs.iter().map(|it| it.selection.cells().map(|cell| (&*it.id, cell)));
    let selected: HashSet<_> = selections.flatten().collect();
    let (mut present, mut unordered) = (HashSet::new(), 0);
    for cell in &results.cells {
        let place @ Place { case, competitor, run, .. } = cell.place();
        let mut problem =
            |what| findings.problem(RESULTS, format!("{case} with {competitor} {what}"));
        if !present.insert(place.key()) {
            problem("is there twice".to_owned());
        }
        if !selected.contains(&(run, (case, competitor))) {
            problem(format!("is of run {run}, which did not select it"));
        }
        match last.get(&place.key()).filter(|later| later.id != run && !later.has_reused(cell)) {
            Some(later) if later.stored_at.is_some() => {
                problem(format!("is of run {run}, but the later run {} replaced it", later.id));
            }
            Some(_) => unordered += 1,
            None => {}
        }
    }
    if unordered > 0 {
        findings.notes.push(format!(
            "{unordered} of the cells are older than a run that selected them, and revision 1 does not record whether that run reused them"
        ));
    }
    let missing: BTreeMap<_, _> = last.iter().filter(|(key, _)| !present.contains(*key)).collect();
    for ((case, competitor, _), Run { id, .. }) in &missing {
        findings
            .problem(RESULTS, format!("{case} with {competitor} is missing: run {id} selected it"));
    }
    findings.coverage = (last.len() - missing.len(), last.len());
    if present.is_empty() && results.runs.iter().all(|run| run.selection.shard.is_none()) {
        findings.problem(RESULTS, "it has no cell");
    }
}

fn unused_categories(results: &Index) -> impl Iterator<Item = String> {
    let mut used: BTreeSet<_> = results.cases.values().map(|case| case.category()).collect();
    let listed = results.categories.iter().map(|category| category.number);
    let extra: Vec<_> = listed.filter(|number| !used.remove(number)).collect();
    let extra = extra.into_iter().map(|it| format!("category {it} has no case, or is there twice"));
    extra.chain(used.into_iter().map(|number| format!("category {number} is missing")))
}

fn check_run(results: &Index, run: &Run, findings: &mut Findings) {
    let Run { id, selection, .. } = run;
    let may_have_none = !run.reused.is_empty() || selection.shard.is_some() || !selection.filtered;
    if !may_have_none && results.every_cell().all(|cell| cell.place().run != id) {
        findings.problem(RESULTS, format!("run {id} has no cell"));
    }
    for (name, column) in &run.competitors {
        if !selection.competitors.contains(name) && column.competitor.control_for.is_empty() {
            findings.problem(RESULTS, format!("run {id} lists {name}, which it did not select"));
        }
    }
    if run.judge > 1 && run.stored_at.is_none() {
        findings.problem(RESULTS, format!("run {id} does not say when it was stored"));
    }
}
