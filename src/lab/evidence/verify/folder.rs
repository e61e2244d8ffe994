//! An output folder: `results.json` must say what the bundles say, and leave none out.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::tree::Tree;
use super::{Findings, Subject, coverage, live, verdicts};
use crate::lab::evidence::results_file::{self, NAME as RESULTS};
use crate::lab::evidence::run_folder::{self, DESCRIPTION};
use crate::lab::evidence::{
    FAILED_GATE, Index, Record, RunFolder, combine, journal, missing_shards,
};
use crate::lab::judge;
use crate::model::names;
use crate::model::results::{Cell, Results};
use crate::model::text::excerpt;
use crate::sys::files::DRAFT_PREFIX;

/// The digests of what the runs' folders hold.
#[derive(Default)]
struct Sources<'a> {
    /// By run and competitor.
    adapters: HashMap<(&'a str, &'a str), String>,
    /// Of each whole folder, by run.
    anchors: HashMap<&'a str, String>,
    /// The runs with a bundle that names another folder.
    adrift: BTreeSet<String>,
}

pub fn check(mut tree: Tree, findings: &mut Findings) -> Result<Subject> {
    live::check_all(&mut tree, findings)?;
    if tree.names.is_empty() && !findings.live.is_empty() {
        return Ok(Subject::OnlyLive);
    }
    if !tree.names.remove(RESULTS) {
        findings.problem(RESULTS, "missing");
        return Ok(Subject::Unknown);
    }
    let Some(results) = findings.readable(RESULTS, results_file::load_as(&tree.root))? else {
        return Ok(Subject::Unknown);
    };
    let results: Index = results;
    findings.notes.extend(verdicts::revisions(results.runs.iter().map(|run| run.judge))?);
    let mut sources = check_runs(&results, &mut tree, findings)?;
    results.by_case(|part| {
        for cell in part.every_cell() {
            check_cell(part, cell, &mut sources, &mut tree, findings)?;
        }
        check_controls(part, findings);
        coverage::check_digests(part, findings);
        Ok(())
    })?;
    for run in sources.adrift {
        let what =
            "edited: its description, adapters or recipes are not those that its bundles name";
        findings.problem(names::run_folder(&run), what);
    }
    if results.runs.iter().any(|run| run.stored_at.is_none()) {
        let note =
            "the bundles of revision 1 don't name their recipes, so only a seal covers those";
        findings.notes.push(note.to_owned());
    }
    coverage::check(&results, findings)?;
    check_leftovers(&tree, findings);
    findings.notes.extend(missing_shards(&results.runs));
    if !results.calibration.is_empty() {
        findings.notes.push("the calibration has no bundles, so only a seal covers it".to_owned());
    }
    Ok(Subject::Results(results.into()))
}

fn check_runs<'a>(
    results: &'a Index,
    tree: &mut Tree,
    findings: &mut Findings,
) -> Result<Sources<'a>> {
    if !results.runs.is_sorted_by_key(|run| &run.started_at) {
        findings.problem(RESULTS, "its runs are not in the order of their start");
    }
    let before = findings.problems.len();
    let (mut sources, mut categories) = (Sources::default(), Vec::new());
    for run in &results.runs {
        let folder = names::run_folder(&run.id);
        let Some(contents) = tree.take_hashed(&format!("{folder}/"), findings) else { continue };
        sources.anchors.insert(&run.id, run_folder::anchor(&contents));
        let Some(stored) = findings.readable(&folder, RunFolder::read(contents))? else { continue };
        if stored.run != *run {
            let difference = difference(run, &stored.run);
            findings.problem(RESULTS, format!("{difference} in {folder}/{DESCRIPTION}"));
        }
        for (name, column) in &run.competitors {
            if !stored.backs(name, &column.competitor) {
                findings.problem(RESULTS, format!("{name} is not as its file in {folder} has it"));
            }
            sources.adapters.insert((&run.id, name), stored.adapter_digest(name));
        }
        categories.extend(stored.categories);
    }
    let unknown = results.categories.iter().find(|category| !categories.contains(category));
    if let Some(category) = unknown.filter(|_| findings.problems.len() == before) {
        findings.problem(RESULTS, format!("category {} is not as its run has it", category.number));
    }
    Ok(sources)
}

fn check_cell(
    results: &Results,
    cell: &Cell,
    sources: &mut Sources,
    tree: &mut Tree,
    findings: &mut Findings,
) -> Result<()> {
    let folder = names::bundle(&cell.run, &cell.case, &cell.competitor);
    let Some(contents) = tree.take_hashed(&format!("{folder}/"), findings) else { return Ok(()) };
    let Some(mut stored) = findings.readable(&folder, Record::read(&contents))? else {
        return Ok(());
    };
    let anchor = stored.anchor.take();
    let is_anchored = anchor.is_some() || stored.run.judge > 1;
    if is_anchored && sources.anchors.get(&*cell.run).is_some_and(|it| Some(it) != anchor.as_ref())
    {
        sources.adrift.insert(cell.run.clone());
    }
    for (file, what) in verdicts::flaws(&stored) {
        findings.problem(format!("{folder}/{file}"), what);
    }
    let mut problem = |what: String| {
        findings.problem(RESULTS, format!("{} with {}: {what}", cell.case, cell.competitor));
    };
    match Record::of(results, cell) {
        Ok(claimed) if claimed == stored => {}
        Ok(claimed) if claimed.cell.verdict() != stored.cell.verdict() => {
            let (claimed, stored) = (cell.verdict(), stored.cell.verdict());
            problem(format!("the verdict is {claimed} here, and {stored} in {folder}"));
        }
        Ok(claimed) => problem(format!("{} in {folder}", difference(&claimed, &stored))),
        Err(why) => problem(why.to_string()),
    }
    if results.column_of(cell).is_some_and(|column| column.version != cell.version) {
        problem("its version is not the one that its run reports".to_owned());
    }
    let adapter = sources.adapters.get(&(cell.run.as_str(), cell.competitor.as_str()));
    if adapter.is_some_and(|digest| *digest != cell.digests.adapter) {
        problem(format!("its adapter is not the one in {}", names::run_folder(&cell.run)));
    }
    Ok(())
}

/// A verdict rests on its control, so that is judged again too, from the control's own cell.
fn check_controls(results: &Results, findings: &mut Findings) {
    // Reports leave controls out, so a cell could be hidden among them.
    let serving = combine::serving(&results.cells);
    for Cell { run, case, competitor, .. } in &results.controls {
        if !serving.contains(&(run, case, competitor)) {
            findings
                .problem(RESULTS, format!("{case} with {competitor} is the control of no cell"));
        }
    }
    let cells: HashMap<_, _> =
        results.every_cell().map(|it| ((&it.run, &it.case, &it.competitor), it)).collect();
    for cell in results.every_cell() {
        for pair in &cell.pairs {
            let name = &pair.control.competitor;
            let due = || {
                let control = cells.get(&(&cell.run, &cell.case, name))?;
                let (case, rules) =
                    (results.case_of(cell)?, &results.column_of(control)?.competitor);
                let own = control.pairs.iter().find(|it| it.language == pair.language)?;
                let fits = rules.control_for.contains(&pair.language)
                    && control.digests.case == cell.digests.case;
                let run = results.run_of(cell)?;
                let evidence = verdicts::evidence(case, rules, (run.seed, run.repeat), own);
                fits.then_some((judge::rules(run.judge)?.control)(name, evidence).ok)
            };
            let had_none = name.is_empty() && !pair.control.ok;
            if !had_none && due() != Some(pair.control.ok) {
                let what = format!(
                    "{} with {}: its control in {} does not follow from a cell of {name}",
                    cell.case, cell.competitor, pair.language
                );
                findings.problem(RESULTS, what);
            }
        }
    }
}

fn check_leftovers(tree: &Tree, findings: &mut Findings) {
    let journals: Vec<_> = tree.names.iter().filter(|name| journal::is_journal(name)).collect();
    for journal in &journals {
        findings
            .notes
            .push(format!("{journal} is of a run that has not finished; it was not checked"));
    }
    // A run that is killed while it stores its results leaves bundles, old or new, that the next removes.
    let is_unfinished = |name: &str| {
        let name =
            name.strip_prefix(FAILED_GATE).and_then(|it| it.strip_prefix('/')).unwrap_or(name);
        let by_run = |folder| name.strip_prefix(folder).and_then(|it| it.split_once('/'));
        let run = by_run("cells/").or(by_run("runs/")).map(|(run, _)| run);
        name.starts_with(DRAFT_PREFIX) || run.is_some_and(names::is_run_id)
    };
    for name in tree.names.iter().filter(|name| !journals.contains(name)) {
        if journals.is_empty() || !is_unfinished(name) {
            findings.problem(name, "an extra file: results.json names no bundle that has it");
        }
    }
}

/// The first place where two values differ, as "`key` is A here, and B".
fn difference(here: &impl Serialize, there: &impl Serialize) -> String {
    let (here, there) = (serde_json::json!(here), serde_json::json!(there));
    let (mut here, mut there, mut path) = (&here, &there, Vec::new());
    loop {
        let inner = match (here, there) {
            (Value::Object(a), Value::Object(b)) => {
                let key = a.keys().chain(b.keys()).find(|key| a.get(*key) != b.get(*key));
                key.map(|key| (key.clone(), &here[key], &there[key]))
            }
            (Value::Array(a), Value::Array(b)) => {
                let index = (0..a.len().max(b.len())).find(|index| a.get(*index) != b.get(*index));
                index.map(|index| (index.to_string(), &here[index], &there[index]))
            }
            _ => None,
        };
        let Some((key, a, b)) = inner else { break };
        path.push(key);
        (here, there) = (a, b);
    }
    let [here, there] = [here, there].map(|value| excerpt(&value.to_string(), 80));
    format!("`{}` is {here} here, and {there}", path.join("."))
}
