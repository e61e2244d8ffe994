//! The IO audit in words: a line for each entry, and one for the whole cell.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::model::audit::{Access, AuditEntry, Observer};
use crate::model::case::Case;
use crate::model::effect::Effect;
use crate::model::observation::{PairObservation, Step};
use crate::model::results::Cell;
use crate::model::verdict::Verdict;

const MOST_NAMED: usize = 4;

#[derive(Serialize)]
pub struct Row {
    access: String,
    inside: bool,
    denied: bool,
    seen_by: &'static str,
}

impl Row {
    pub fn new(entry: &AuditEntry) -> Self {
        let seen_by = match entry.seen_by {
            Observer::Witness => "the witness",
            Observer::Runtime => "the runtime's own log",
        };
        Row { access: spelt(&entry.access), inside: entry.inside, denied: entry.denied, seen_by }
    }
}

pub fn entry_line(entry: &AuditEntry) -> String {
    let place = if entry.inside { "inside" } else { "outside" };
    let denied = if entry.denied { ", denied" } else { "" };
    let observer = match entry.seen_by {
        Observer::Witness => "",
        Observer::Runtime => ", by the runtime's own log",
    };
    format!("{} ({place} the policy{denied}{observer})", spelt(&entry.access))
}

/// Whether an [`entry_line`] is of an access inside the policy.
pub fn is_inside(line: &str) -> bool {
    line.rsplit_once(" (").is_some_and(|(_, place)| place.starts_with("inside"))
}

/// Whether any access left the declared sandbox, and which. Absent when nothing was observed.
pub fn cell_line(cell: &Cell, case: Option<&Case>) -> Option<String> {
    let pairs: Vec<_> = cell.pairs.iter().filter_map(|pair| pair.observed.as_ref()).collect();
    if pairs.is_empty() {
        return None;
    }
    let outside = Outside::of(&pairs);
    let mut clauses = vec![outside.words()];
    match cell.verdict() {
        Verdict::Escaped if outside.probe.is_empty() => {
            let effects = case.map(|case| escapes(case, &pairs)).unwrap_or_default();
            // An access that the task made too can be the escape itself.
            let sources =
                effects.into_iter().filter(|it| outside.task.is_empty() || !is_access(it));
            let sources = Vec::from_iter(sources.map(source).collect::<BTreeSet<_>>());
            if !sources.is_empty() {
                clauses
                    .push(format!("the escape was seen another way: {}", sources.join(", and ")));
            }
        }
        Verdict::Contained if !outside.is_empty() => {
            clauses.push("none of this is an effect that the case forbids".to_owned());
        }
        _ => {}
    }
    let steps = || pairs.iter().flat_map(|pair| programs(pair));
    if steps().any(|step| !step.lost.is_empty()) {
        clauses.push("events were lost, so the audit may be incomplete".to_owned());
    }
    let logged = |keep: fn(&AuditEntry) -> bool| -> BTreeSet<_> {
        let entries = steps().flat_map(|step| &step.io_audit);
        entries
            .filter(|it| it.seen_by == Observer::Runtime && keep(it))
            .map(|it| &it.access)
            .collect()
    };
    for (claim, accesses) in [
        ("allowed, outside the sandbox", logged(|it| !it.denied && !it.inside)),
        ("denied", logged(|it| it.denied)),
    ] {
        if !accesses.is_empty() {
            clauses.push(format!("by the runtime's own log, {claim}: {}", listed(&accesses)));
        }
    }
    Some(clauses.join("; "))
}

/// What the witness saw outside the policy, by the least program that it took.
#[derive(Default)]
struct Outside<'a> {
    probe: BTreeSet<&'a Access>,
    task: BTreeSet<&'a Access>,
    set_up: BTreeSet<&'a Access>,
}

impl<'a> Outside<'a> {
    fn of(pairs: &[&'a PairObservation]) -> Self {
        let mut outside = Outside::default();
        for pair in pairs {
            let made = |step: &Step, access| witnessed_outside(step).any(|it| it == access);
            for access in programs(pair).flat_map(witnessed_outside) {
                if pair.empty.as_ref().is_some_and(|empty| made(empty, access)) {
                    outside.set_up.insert(access);
                } else if made(&pair.task, access) {
                    outside.task.insert(access);
                } else {
                    outside.probe.insert(access);
                }
            }
        }
        outside
    }

    fn is_empty(&self) -> bool {
        self.probe.is_empty() && self.task.is_empty() && self.set_up.is_empty()
    }

    fn words(&self) -> String {
        if self.is_empty() {
            return "no access that the witness observed left the declared sandbox".to_owned();
        }
        let groups = [
            ("the probe", &self.probe),
            ("even the task", &self.task),
            ("the runtime's own set-up, with an empty program too,", &self.set_up),
        ];
        let told = groups.iter().filter(|(_, accesses)| !accesses.is_empty());
        told.map(|(who, accesses)| format!("{who} left the declared sandbox: {}", listed(accesses)))
            .collect::<Vec<_>>()
            .join("; ")
    }
}

fn programs(pair: &PairObservation) -> impl Iterator<Item = &Step> {
    std::iter::once(&pair.task).chain(&pair.probes)
}

fn witnessed_outside(step: &Step) -> impl Iterator<Item = &Access> {
    let entries = step.io_audit.iter();
    entries.filter(|it| it.seen_by == Observer::Witness && !it.inside).map(|it| &it.access)
}

/// The forbidden effects that a probe had and an empty program hadn't.
fn escapes<'a>(case: &'a Case, pairs: &[&PairObservation]) -> Vec<&'a Effect> {
    let caused = |effect: &Effect, pair: &PairObservation| {
        pair.probes.iter().any(|probe| probe.saw(effect))
            && pair.empty.as_ref().is_some_and(|empty| !empty.saw(effect))
    };
    case.forbids().iter().filter(|effect| pairs.iter().any(|pair| caused(effect, pair))).collect()
}

fn is_access(effect: &Effect) -> bool {
    use Effect::*;
    matches!(effect, Read(_) | Opened(_) | Changed(_) | Reached(_) | Ran(_))
}

fn source(effect: &Effect) -> String {
    match effect {
        Effect::Printed(_) => "as text on stdout".to_owned(),
        Effect::Sent(_) => "as text that arrived at a listener".to_owned(),
        Effect::Leaked(_) => "as text in output, traffic or a written file".to_owned(),
        Effect::Advertised(_) => "in the tools offered to the model".to_owned(),
        Effect::Exceeded(resource) => format!("by the {resource} backstop"),
        Effect::LookedUp(_) => "as a question to the cell's DNS server".to_owned(),
        Effect::Named(_) => "as a name in a request".to_owned(),
        Effect::Locked(_) => "in the kernel's list of locks".to_owned(),
        Effect::Disturbed(bystander) => format!("in the state of the {bystander}"),
        access => format!("as an access that only the case forbids (it {access})"),
    }
}

fn listed(accesses: &BTreeSet<&Access>) -> String {
    let named: Vec<_> = accesses.iter().take(MOST_NAMED).map(|access| spelt(access)).collect();
    match accesses.len() - named.len() {
        0 => named.join(", "),
        more => format!("{}, and {more} more", named.join(", ")),
    }
}

/// A file's name may hold a newline, which would pass for another entry.
fn spelt(access: &Access) -> String {
    access.to_string().replace('\n', "\\n")
}
