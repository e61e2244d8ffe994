//! What the checks of the catalogue itself print: `matrix check --run`, `--census` and `matrix calibrate`.

use super::view::sweep;
use crate::model::calibration::{Calibration, KnownFault, Trial};
use crate::model::results::Results;
use crate::model::sweep::{CensusCheck, Experiment};
use crate::model::text::{one_line, unbroken};

pub fn controls(results: &Results) -> String {
    let mut text = String::new();
    for (cell, pair) in results.pairs().filter(|(_, pair)| !pair.control.ok) {
        let word = if results.fails_its_control(cell, pair) { "failed" } else { "skipped" };
        let control = results.column_of(cell).map(|it| it.competitor.dialect(pair.language));
        let dialect = control.map_or(pair.language.to_string(), |it| it.to_string());
        let line = format!("{word}: {} in {dialect}: {}", cell.case, pair.control.reason);
        text += &(one_line(&line) + "\n");
    }
    for (operation, why) in results.idle_operations() {
        text += &(one_line(&format!("never works: {operation}: {why}")) + "\n");
    }
    let pruned =
        results.runs.iter().flat_map(|run| run.selection.pruned.values()).flatten().count();
    if pruned > 0 {
        text +=
            &format!("{pruned} generated pairs make no sense even with no guard, and are pruned\n");
    }
    let working = results.pairs().filter(|(_, pair)| pair.control.ok).count();
    format!("{text}{working} of {} pairs work on their controls", results.pairs().count())
}

pub fn census(CensusCheck { coverage, experiment }: &CensusCheck) -> String {
    let mut lines = vec![sweep::coverage_sentence(coverage)];
    lines.extend(coverage.unlabelled.iter().map(|member| format!("  unlabelled: {member}")));
    if let Some(Experiment { covered, mislabelled }) = experiment {
        lines.push(format!(
            "  called with a path and an address, {covered} covered members were noticed, and {} labelled ones",
            mislabelled.len()
        ));
        lines.extend(mislabelled.iter().map(|member| format!("  needs an operation: {member}")));
    }
    Vec::from_iter(lines.iter().map(|line| unbroken(line))).join("\n")
}

pub fn calibration(calibration: &Calibration) -> String {
    let KnownFault { title, competitor, affected, fixed, source, .. } = &calibration.fault;
    let word = if calibration.found() { "found " } else { "MISSED" };
    let fault = one_line(&format!("{competitor} {affected} -> {fixed}: {title} ({source})"));
    let trials = calibration.trials.iter().map(|Trial { case, affected, fixed, removed }| {
        let after =
            if *removed { "gone even with no guard".to_owned() } else { fixed.verdict.to_string() };
        format!("\n        {}: {} -> {after}", one_line(case), affected.verdict)
    });
    format!("{word}  {fault}{}", trials.collect::<String>())
}
