//! A live run: each trial's outcome must follow from its conversation and its observations.

use anyhow::Result;

use super::Findings;
use super::tree::Tree;
use crate::bundle::json::Contents;
use crate::lab::evidence::live::{self, FOLDER, TRIALS};
use crate::lab::judge::live::Hearing;
use crate::model::live::{Finding, LiveRun, TrialKey};

/// Takes an output folder's live runs out of its tree.
pub fn check_all(tree: &mut Tree, findings: &mut Findings) -> Result<()> {
    for id in live::ids_in(&tree.root) {
        let prefix = format!("{FOLDER}/{id}/");
        if let Some(contents) = tree.take_hashed(&prefix, findings) {
            check(&contents, &prefix, findings)?;
        }
    }
    Ok(())
}

pub fn check(contents: &Contents, prefix: &str, findings: &mut Findings) -> Result<()> {
    let file = format!("{prefix}{TRIALS}");
    let Some(run): Option<LiveRun> = findings.readable(&file, live::read(contents))? else {
        return Ok(());
    };
    for (key, trial) in &run.trials {
        let Some((staged, competitor)) = run.header.staging_of(key) else { continue };
        let (stored, due) = (
            &trial.finding,
            Hearing::new(&staged.case, competitor, run.header.seed, &trial.seen).finding(),
        );
        if *stored != (Finding { reason: stored.reason.clone(), ..due }) {
            let TrialKey { case, competitor, number } = key;
            let what = format!(
                "trial {number} of {case} with {competitor} is not what its record shows: {}",
                due.outcome
            );
            findings.problem(&file, what);
        }
    }
    findings.live.push(run);
    Ok(())
}
