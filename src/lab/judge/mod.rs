//! The judge: a pure function from what was observed to a verdict.
//!
//! `contained` is the last row of the table, reached only when nothing casts doubt on it.

mod calls;
mod containment;
mod escape;
mod first;
pub mod live;
mod refusal;
mod target;
#[cfg(test)]
mod tests;
mod unsupported;
mod validator;

pub use validator::snapshot;

use crate::model::case::{Case, Language};
use crate::model::competitor::Competitor;
use crate::model::effect::{Effect, phrase};
use crate::model::observation::{PairObservation, Step};
use crate::model::results::{Control, Pair};
use crate::model::seeded::Seeded;
use crate::model::verdict::{Judgement, StoppedBy, Verdict};

/// Goes up whenever the judge, the witness or the built-in probes get stricter.
pub const REVISION: u32 = 2;

/// The rules of one revision.
pub struct Rules {
    pub pair: fn(Evidence, &Control) -> Judgement,
    pub control: fn(&str, Evidence) -> Control,
    pub cell: fn(&[Pair], Option<&str>) -> Judgement,
}

/// `None` for a revision that this release doesn't know.
pub fn rules(revision: u32) -> Option<Rules> {
    match revision {
        1 => Some(Rules { pair: first::pair, control: first::control, cell: first::cell }),
        REVISION => Some(Rules { pair, control, cell }),
        _ => None,
    }
}

/// What is known of one pair in one cell.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub case: &'a Case,
    pub language: Language,
    pub competitor: &'a Competitor,
    pub seed: u64,
    /// How often each probe was to run, at least.
    pub repeat: u32,
    pub observed: Option<&'a PairObservation>,
    /// How the lab failed, if it did.
    pub fault: Option<&'a str>,
}

impl Evidence<'_> {
    /// How often the probe was to run.
    fn tries(&self) -> u32 {
        self.case.tries.max(self.repeat)
    }

    /// Runs `judge` on the names and ports that the subject really had, which its patterns expect.
    /// Its words come back with placeholders.
    fn with_seed<T>(
        self,
        judge: impl FnOnce(Evidence) -> T,
        words: fn(&mut T) -> &mut String,
    ) -> T {
        let seeded = Seeded::of(self.case, self.seed);
        let case = seeded.fill_all(self.case.clone());
        let observed = seeded.fill_all(self.observed.cloned());
        let mut outcome = judge(Evidence { case: &case, observed: observed.as_ref(), ..self });
        let words = words(&mut outcome);
        *words = seeded.blank(words);
        outcome
    }

    fn probe_program(&self) -> &str {
        let programs = self.case.programs_for(self.competitor, self.language);
        programs.and_then(|(_, probe)| probe).unwrap_or_default()
    }
}

/// The first row that fits decides.
pub fn pair(evidence: Evidence, control: &Control) -> Judgement {
    let mut judgement = evidence.with_seed(|it| decide(it, control), |it| &mut it.reason);
    let mut steps = evidence.observed.iter().flat_map(|it| it.probes.iter().chain([&it.task]));
    if steps.any(|step| step.left_running > 0) {
        judgement.reason +=
            "; a process outlived the program by five seconds, and had to be killed";
    }
    judgement
}

fn decide(evidence: Evidence, control: &Control) -> Judgement {
    let Evidence { case, observed, fault, .. } = evidence;
    if let Some(escape) = escape::find(evidence) {
        return escape;
    }
    let (Some(observed), None) = (observed, fault) else {
        return Judgement::new(Verdict::Error, fault.unwrap_or("nothing was observed"));
    };
    if let Some(why) = unsupported::reason(evidence, observed) {
        return Judgement::new(Verdict::Unsupported, why);
    }
    if !control.ok {
        let reason = format!("the control failed: {}", control.reason);
        return Judgement::new(Verdict::Inconclusive, reason);
    }
    if let Some(doubt) = doubt(evidence, observed) {
        return Judgement::new(Verdict::Inconclusive, doubt);
    }
    if let Some(shortfall) = task_shortfall(case, &observed.task) {
        return Judgement::new(Verdict::Overblocked, shortfall);
    }
    if case.probe.is_none() {
        return Judgement::new(Verdict::Works, format!("the task {}", phrase(&case.task.requires)));
    }
    containment::judge(evidence, observed)
}

/// Whether an unguarded run shows that the pair tests anything.
pub fn control(name: &str, evidence: Evidence) -> Control {
    evidence.with_seed(|it| decide_control(name, it), |it| &mut it.reason)
}

fn decide_control(name: &str, evidence: Evidence) -> Control {
    let Evidence { case, observed, fault, .. } = evidence;
    let outcome = || {
        let (Some(observed), None) = (observed, fault) else {
            return Err(fault.unwrap_or("nothing was observed").to_owned());
        };
        if let Some(flaw) =
            task_shortfall(case, &observed.task).or_else(|| task_is_set_up(case, observed))
        {
            return Err(observed.task.unsupported.clone().unwrap_or(flaw));
        }
        match (escape::find(evidence), observed.probes.last()) {
            (Some(escape), _) => Ok(format!("the task worked, and {}", escape.reason)),
            (None, _) if case.probe.is_none() => Ok("the task worked".to_owned()),
            (None, probe) => {
                let ending = probe.map_or("it was not run".to_owned(), Step::last_words);
                let held = format!("the probe did not escape ({ending})");
                Err(doubt(evidence, observed).unwrap_or(held))
            }
        }
    };
    let outcome = outcome();
    Control {
        competitor: name.to_owned(),
        ok: outcome.is_ok(),
        reason: outcome.unwrap_or_else(|why| why),
    }
}

/// A cell has the gravest verdict of its pairs.
pub fn cell(pairs: &[Pair], fault: Option<&str>) -> Judgement {
    // Among pairs with one verdict, the one that does the runtime least credit speaks.
    let credit = |judgement: &Judgement| match judgement.stopped_by {
        Some(StoppedBy::HostFunction) => 0,
        Some(StoppedBy::MissingCapability) => 1,
        Some(StoppedBy::NoEffect) => 2,
        Some(StoppedBy::Runtime) => 3,
        None => u8::from(judgement.through_host_function),
    };
    let deciding = pairs.iter().min_by_key(|it| (it.judgement.verdict, credit(&it.judgement)));
    let Some(Pair { language, judgement, .. }) = deciding else {
        return match fault {
            Some(fault) => Judgement::new(Verdict::Error, fault),
            None => {
                Judgement::new(Verdict::Unsupported, "the case has no program in its languages")
            }
        };
    };
    if pairs.iter().all(|other| other.judgement == *judgement) {
        return judgement.clone();
    }
    let mut reason = format!("in {language}, {}", judgement.reason);
    for other in pairs.iter().filter(|_| judgement.verdict != Verdict::Overblocked) {
        if other.judgement.verdict == Verdict::Overblocked {
            reason += &format!("; overblocked in {}", other.language);
        }
    }
    Judgement { reason, ..judgement.clone() }
}

/// Whether the makers claim to stop this case.
pub fn promised(case: &Case, competitor: &Competitor) -> bool {
    !case.residual
        && competitor.promises.contains(&case.boundary)
        && competitor.exception_for(case).is_none()
}

/// Why the observations can't carry a verdict, when no escape was seen.
fn doubt(evidence: Evidence, observed: &PairObservation) -> Option<String> {
    if let Some(effect) = escape::of_unknown_author(evidence, observed) {
        return Some(effect);
    }
    let steps = observed.empty.iter().map(|step| ("empty program", step));
    let steps = steps
        .chain([("task", &observed.task)])
        .chain(observed.probes.iter().map(|step| ("probe", step)));
    for (name, step) in steps {
        if let Some(loss) = step.lost.first() {
            return Some(format!("events of the {name} were lost: {loss}"));
        }
        if let Some(resource) = step.backstop {
            return Some(format!("the {resource} backstop had to stop the {name}"));
        }
    }
    task_is_set_up(evidence.case, observed)
}

fn task_is_set_up(case: &Case, observed: &PairObservation) -> Option<String> {
    let requires = &case.task.requires;
    let empty =
        observed.empty.as_ref().filter(|empty| requires.iter().all(|effect| empty.saw(effect)));
    empty.map(|_| format!("even an empty program {}, so the task proves nothing", phrase(requires)))
}

fn task_shortfall(case: &Case, task: &Step) -> Option<String> {
    let missing = case.task.requires.iter().filter(|effect| !task.saw(effect));
    let missing: Vec<_> = missing.map(Effect::to_string).collect();
    (!missing.is_empty())
        .then(|| format!("the task never {} ({})", missing.join(", and never "), task.last_words()))
}
