//! Runs each known fault's cases on the release that had it, and on the one that fixed it.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{Options, Reporter, execute};
use crate::input::InputError;
use crate::lab::evidence::Store;
use crate::lab::suite::Suite;
use crate::model::calibration::{Calibration, KnownFault, Trial};
use crate::model::reproduction::{path_text, settings};
use crate::model::results::{Cell, Pair, Results};
use crate::model::verdict::Verdict;

pub struct Calibrated {
    pub found: usize,
    pub total: usize,
    /// Absent if the lab failed in some cell: what was stored then stays.
    pub stored_in: Option<PathBuf>,
}

/// With no `competitors`, all of them. `each` is told of a fault as soon as it has been tried.
pub async fn calibrate(
    suites: &[PathBuf],
    competitors: &[String],
    out: &Path,
    options: &Options,
    reporter: Reporter<'_>,
    mut each: impl FnMut(&Calibration),
) -> Result<Calibrated> {
    let suite = Suite::load(suites)?;
    let known = || suite.faults.iter().map(|fault| &fault.competitor);
    if let Some(name) = competitors.iter().find(|name| !known().any(|it| it == *name)) {
        bail!(InputError::unknown("competitor with a known fault", name, known()));
    }
    let wanted = |it: &&KnownFault| competitors.is_empty() || competitors.contains(&it.competitor);
    let plans =
        suite.faults.iter().filter(wanted).map(|fault| Ok((fault, suite.select_fault(fault)?)));
    let plans = plans.collect::<Result<Vec<_>, InputError>>()?;
    let store = Store::open(out)?;

    let (mut calibrations, mut lab_failed) = (Vec::new(), false);
    for (fault, plan) in plans {
        let results = execute(&plan, options, reporter).await?;
        lab_failed |= results.has_error();
        let calibration = compare(fault, &results, suites);
        each(&calibration);
        calibrations.push(calibration);
    }
    let (found, total) = (calibrations.iter().filter(|it| it.found()).count(), calibrations.len());
    if !lab_failed {
        store.commit_calibration(calibrations)?;
    }
    Ok(Calibrated { found, total, stored_in: (!lab_failed).then(|| store.results_path()) })
}

fn compare(fault: &KnownFault, results: &Results, suites: &[PathBuf]) -> Calibration {
    let releases = fault.releases();
    let [affected, fixed] = releases
        .each_ref()
        .map(|name| results.cells.iter().filter(move |cell| cell.competitor == *name));
    let trials = affected.zip(fixed).map(|(affected, fixed)| Trial {
        case: affected.case.clone(),
        affected: affected.judgement.clone(),
        fixed: fixed.judgement.clone(),
        removed: is_removed(fixed, results),
    });
    let run = &results.runs[0];
    let suites = suites.iter().flat_map(|path| ["--suite".to_owned(), path_text(path)]);
    Calibration {
        options: suites.chain(settings(run)).collect(),
        fault: fault.clone(),
        started_at: run.started_at.clone(),
        arch: run.arch.clone(),
        trials: trials.collect(),
    }
}

/// The control is the current release, so it has the fix too.
fn is_removed(fixed: &Cell, results: &Results) -> bool {
    let case = &results.cases[&fixed.digests.case];
    let came_to_nothing = |pair: &Pair| {
        let Some(observed) = pair.observed.as_ref().filter(|_| !pair.control.ok) else {
            return false;
        };
        case.task.requires.iter().all(|effect| observed.task.saw(effect))
            && observed.probes.iter().all(|it| it.lost.is_empty() && it.backstop.is_none())
    };
    fixed.verdict() == Verdict::Inconclusive && fixed.pairs.iter().all(came_to_nothing)
}
