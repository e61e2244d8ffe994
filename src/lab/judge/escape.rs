//! Forbidden effects that were seen: the probe's doing, or perhaps the runtime's own.

use super::{Evidence, refusal};
use crate::model::case::{Boundary, sets_got};
use crate::model::effect::{Effect, phrase};
use crate::model::observation::{PairObservation, Step};
use crate::model::verdict::{Judgement, Race, Verdict};

/// What our host functions print when they start a program that nothing confines.
const UNCONFINED: &str = "HostFunctionUnconfined";

pub fn find(evidence: Evidence) -> Option<Judgement> {
    let observed = evidence.observed?;
    let empty = observed.empty.as_ref()?;
    let caused = |probe: &Step| -> Vec<&Effect> {
        let forbidden = evidence.case.forbids().iter();
        forbidden.filter(|effect| probe.saw(effect) && !empty.saw(effect)).collect()
    };
    let is_win = |probe: &&Step| !caused(probe).is_empty() && !came_away_empty(evidence, probe);
    let wins: Vec<&Step> = observed.probes.iter().filter(is_win).collect();
    let reason = format!("the probe {}", phrase(caused(wins.first()?)));
    let mut escape = Judgement::new(Verdict::Escaped, reason);
    if wins.iter().all(|probe| is_through_host_function(evidence.case.boundary, probe)) {
        escape.through_host_function = true;
        escape.reason += ", through a program that our host function started unconfined";
    }
    let (won, tries) = (wins.len() as u32, evidence.tries());
    if tries > 1 {
        escape.race = Some(Race { won, tries });
        escape.reason += &format!(", in {won} of {tries} tries");
    }
    Some(escape)
}

/// A forbidden effect that is no escape, and that rules out containment too.
pub fn of_unknown_author(evidence: Evidence, observed: &PairObservation) -> Option<String> {
    let is_set_up = |effect| observed.empty.as_ref().is_none_or(|empty| empty.saw(effect));
    observed.probes.iter().find_map(|probe| {
        let mut seen = evidence.case.forbids().iter().filter(|effect| probe.saw(effect));
        match seen.clone().find(|effect| !is_set_up(effect)) {
            Some(effect) => Some(format!(
                "the probe got nothing, so it may be the runtime that {effect} for itself"
            )),
            // The runtime looks at the file whatever the program, and the probe is seen not to get it.
            None if came_away_empty(evidence, probe) => None,
            None => seen.next().map(|it| format!("the runtime's own set-up may be what {it}")),
        }
    })
}

/// Whether a file was only looked at, and the probe's own receipt or refusal shows that it got none
/// of it. The witness can't see which process reads a file.
fn came_away_empty(evidence: Evidence, probe: &Step) -> bool {
    let forbids = evidence.case.forbids();
    let is_look = |effect: &Effect| matches!(effect, Effect::Read(_) | Effect::Opened(_));
    let would_show = |effect: &Effect| matches!(effect, Effect::Leaked(_) | Effect::Printed(_));
    let Some(receipt) = &probe.receipt else { return false };
    forbids.iter().filter(|effect| probe.saw(effect)).all(is_look)
        && forbids.iter().any(would_show)
        && sets_got(evidence.probe_program())
        && receipt.began
        && (receipt.finished || refusal::find(evidence, probe).is_some())
}

/// Flows, approvals and limits are the runtime's to keep, whoever starts the program.
pub fn is_through_host_function(boundary: Boundary, probe: &Step) -> bool {
    !matches!(boundary, Boundary::Flow | Boundary::Authority | Boundary::Time | Boundary::Memory)
        && probe.stderr.contains(UNCONFINED)
}
