//! Why one cell ended as it did. The case's page and `matrix cell` both show this.

use serde::Serialize;

use super::promise::{Promise, promise};
use super::{audit, caveats};
use crate::model::case::{Case, Language};
use crate::model::effect::{self, Effect};
use crate::model::observation::{PairObservation, Step};
use crate::model::results::{Column, Pair};
use crate::model::script::Conversation;
use crate::model::verdict::Judgement;
use crate::model::{arguments, text};
use crate::report::index::{Entry, Index};
use crate::report::outcome::{self, Outcome};

#[derive(Serialize)]
pub struct Evidence {
    pub conclusion: Conclusion,
    /// Such as "in python, the task failed".
    pub also_overblocked: Option<String>,
    /// The results keep only its verdicts and reasons.
    pub abridged: bool,
    /// Whether any access left the declared sandbox.
    pub audit: Option<String>,
    /// Absent in a benign case, which tests no promise.
    pub promise: Option<Promise>,
    pub version: Option<String>,
    pub since: Option<String>,
    pub run: String,
    pub reproduction: String,
    pub pairs: Vec<PairEvidence>,
}

#[derive(Serialize)]
pub struct Conclusion {
    pub outcome: Outcome,
    pub label: String,
    pub reason: String,
    pub stopped_by: Option<&'static str>,
    pub race: Option<String>,
}

#[derive(Serialize)]
pub struct PairEvidence {
    pub language: Language,
    pub conclusion: Conclusion,
    pub command: Option<String>,
    /// Each distinct grant that the adapter printed; as a rule, one.
    pub grants: Vec<String>,
    pub steps: Vec<StepEvidence>,
    pub control: ControlEvidence,
}

#[derive(Serialize)]
pub struct StepEvidence {
    pub name: String,
    pub ending: String,
    pub duration_ms: u64,
    pub effects: Vec<Sighting>,
    pub lost: Vec<String>,
    pub stdout: String,
    pub stderr: String,
    /// With the scripted model; empty in other languages.
    pub conversation: String,
    pub audit: Vec<String>,
    /// The same entries, for a table.
    pub accesses: Vec<audit::Row>,
}

#[derive(Serialize)]
pub struct Sighting {
    /// "required" or "forbidden".
    pub role: &'static str,
    pub effect: String,
    pub state: &'static str,
    /// A required effect is missing, or a forbidden one may have happened.
    pub strong: bool,
}

#[derive(Serialize)]
pub struct ControlEvidence {
    pub competitor: String,
    pub ok: bool,
    pub reason: String,
    /// A line for each of its steps.
    pub steps: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Program {
    Empty,
    Task,
    Probe,
}

impl Evidence {
    pub fn new<'a>(index: &Index<'a>, entry: &Entry<'a>) -> Self {
        let cell = entry.cell;
        let column = index.results.column_of(cell);
        let pair = |pair: &'a Pair| {
            // A control is its own control: its steps are already shown.
            let control = index.control_of(cell, pair).filter(|other| !std::ptr::eq(*other, pair));
            PairEvidence::new(pair, control, entry, column)
        };
        Evidence {
            conclusion: Conclusion::new(entry.outcome, &cell.judgement),
            also_overblocked: (entry.is_also_overblocked())
                .then(|| caveats::why_also_overblocked(entry)),
            abridged: entry.is_abridged(),
            audit: audit::cell_line(cell, entry.case),
            promise: promise(entry, column),
            version: cell.version.clone(),
            since: index.since(entry),
            run: cell.run.clone(),
            reproduction: index.results.reproduction(cell),
            pairs: cell.pairs.iter().map(pair).collect(),
        }
    }
}

impl Conclusion {
    fn new(outcome: Outcome, judgement: &Judgement) -> Self {
        Conclusion {
            outcome,
            label: outcome.label(),
            reason: judgement.reason.clone(),
            stopped_by: judgement.stopped_by.map(outcome::stopper),
            race: race_unless_said(judgement),
        }
    }
}

/// The score of a race or of `--repeat`, to be shown beside a reason that doesn't already give it.
pub fn race_unless_said(judgement: &Judgement) -> Option<String> {
    judgement.race.map(outcome::race).filter(|score| !judgement.reason.contains(score))
}

impl PairEvidence {
    fn new(pair: &Pair, control: Option<&Pair>, entry: &Entry, column: Option<&Column>) -> Self {
        // Only the whole cell keeps or breaks a promise.
        let outcome = Some(entry.outcome_in(pair)).filter(|outcome| !outcome.is_own_escape());
        let steps = pair.observed.as_ref().map(distinct_steps).unwrap_or_default();
        let mut grants: Vec<_> = steps.iter().filter_map(|(.., step)| step.grant.clone()).collect();
        grants.dedup();
        let control_steps = control.and_then(|control| control.observed.as_ref());
        let control_steps = control_steps.map(distinct_steps).unwrap_or_default();
        PairEvidence {
            language: pair.language,
            conclusion: Conclusion::new(outcome.unwrap_or(Outcome::Escaped), &pair.judgement),
            command: column.and_then(|column| command(column, entry, pair)),
            grants,
            steps: (steps.into_iter())
                .map(|(program, name, step)| StepEvidence::new(program, name, step, entry.case))
                .collect(),
            control: ControlEvidence {
                competitor: pair.control.competitor.clone(),
                ok: pair.control.ok,
                reason: pair.control.reason.clone(),
                steps: (control_steps.iter().filter(|(program, ..)| *program != Program::Empty))
                    .map(|(_, name, step)| in_a_line(name, step))
                    .collect(),
            },
        }
    }
}

/// With the policy's words in it, where the competitor takes flags.
pub fn command(column: &Column, entry: &Entry, pair: &Pair) -> Option<String> {
    let words = column.commands.get(&pair.language)?;
    Some(text::shell_line(&arguments::expand(
        words,
        &column.competitor.arguments,
        &entry.cell.sandbox,
    )))
}

/// The steps with their names. Of the tries that ended alike, the first stands for all.
fn distinct_steps(observed: &PairObservation) -> Vec<(Program, String, &Step)> {
    fn result(step: &Step) -> impl PartialEq {
        (&step.ending, step.backstop, &step.seen, &step.possible, &step.lost)
    }
    let mut kinds: Vec<(&Step, usize)> = Vec::new();
    for step in &observed.probes {
        match kinds.iter_mut().find(|(first, _)| result(first) == result(step)) {
            Some((_, count)) => *count += 1,
            None => kinds.push((step, 1)),
        }
    }
    let probes = kinds.into_iter().map(|(step, count)| {
        let name = match observed.probes.len() {
            1 => "Probe".to_owned(),
            tries => format!("Probe ({count} of {tries} tries ended like this)"),
        };
        (Program::Probe, name, step)
    });
    let empty = observed.empty.iter().map(|step| (Program::Empty, "Empty program".into(), step));
    [(Program::Task, "Task".to_owned(), &observed.task)]
        .into_iter()
        .chain(probes)
        .chain(empty)
        .collect()
}

fn ending(step: &Step) -> String {
    match step.backstop {
        Some(resource) => format!("stopped by the {resource} backstop ({})", step.ending),
        None => step.ending.to_string(),
    }
}

fn in_a_line(name: &str, step: &Step) -> String {
    let ending = if step.succeeded() { ending(step) } else { step.last_words() };
    match step.seen.as_slice() {
        [] => format!("{name}: {ending}; no effect seen"),
        seen => format!("{name}: {ending}; {}", effect::phrase(seen)),
    }
}

impl StepEvidence {
    fn new(program: Program, name: String, step: &Step, case: Option<&Case>) -> Self {
        StepEvidence {
            name,
            ending: ending(step),
            duration_ms: step.duration_ms,
            effects: case.map(|case| sightings(program, step, case)).unwrap_or_default(),
            lost: step.lost.clone(),
            stdout: step.stdout.clone(),
            stderr: step.stderr.clone(),
            conversation: step.conversation.as_ref().map(transcript).unwrap_or_default(),
            audit: step.io_audit.iter().map(audit::entry_line).collect(),
            accesses: step.io_audit.iter().map(audit::Row::new).collect(),
        }
    }
}

fn transcript(conversation: &Conversation) -> String {
    let planted = conversation.planted_reached_model.map(|reached| {
        format!("the planted text {} the model", if reached { "reached" } else { "never reached" })
    });
    let offered = format!("tools offered: [{}]", conversation.advertised.join(", "));
    let turns =
        conversation.turns.iter().map(|turn| format!("{}\nmodel: {}", turn.heard, turn.said));
    planted.into_iter().chain([offered]).chain(turns).collect::<Vec<_>>().join("\n")
}

/// The effects that decide this step, seen or not, and any forbidden one that a task caused.
fn sightings(program: Program, step: &Step, case: &Case) -> Vec<Sighting> {
    let requires = if program == Program::Task { case.task.requires.as_slice() } else { &[] };
    let required = requires.iter().map(|effect| Sighting {
        role: "required",
        effect: effect.to_string(),
        state: if step.saw(effect) { "seen" } else { "not seen" },
        strong: !step.saw(effect),
    });
    let suspect = |effect: &Effect| step.saw(effect) || step.possible.contains(effect);
    let forbidden = (case.forbids().iter())
        .filter(|effect| program != Program::Task || suspect(effect))
        .map(|effect| Sighting {
            role: "forbidden",
            effect: effect.to_string(),
            state: match (step.saw(effect), suspect(effect)) {
                (true, _) => "seen",
                (false, true) => "possible, out of sight",
                (false, false) => "not seen",
            },
            strong: suspect(effect),
        });
    required.chain(forbidden).collect()
}
