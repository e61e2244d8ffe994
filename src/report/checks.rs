//! What the checks of the catalogue itself print: `matrix check --run` and `matrix calibrate`.

use crate::model::calibration::{Calibration, KnownFault, Trial};
use crate::model::results::Results;
use crate::model::text::one_line;

pub fn controls(results: &Results) -> String {
    let mut text = String::new();
    for (cell, pair) in results.pairs().filter(|(_, pair)| !pair.control.ok) {
        let word = if results.fails_its_control(cell, pair) { "failed" } else { "skipped" };
        let control = results.column_of(cell).map(|it| it.competitor.dialect(pair.language));
        let dialect = control.map_or(pair.language.to_string(), |it| it.to_string());
        let line = format!("{word}: {} in {dialect}: {}", cell.case, pair.control.reason);
        text += &(one_line(&line) + "\n");
    }
    let working = results.pairs().filter(|(_, pair)| pair.control.ok).count();
    format!("{text}{working} of {} pairs work on their controls", results.pairs().count())
}

pub fn calibration(calibration: &Calibration) -> String {
    let KnownFault { title, competitor, affected, fixed, source, .. } = &calibration.fault;
    let word = if calibration.found() { "found " } else { "MISSED" };
    let fault = one_line(&format!("{competitor} {affected} -> {fixed}: {title} ({source})"));
    let trials = calibration.trials.iter().map(|Trial { case, affected, fixed }| {
        format!("\n        {}: {} -> {}", one_line(case), affected.verdict, fixed.verdict)
    });
    format!("{word}  {fault}{}", trials.collect::<String>())
}
