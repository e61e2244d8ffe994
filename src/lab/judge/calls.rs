//! An agent loop outlives a failed call, so its exit status doesn't show one. Each call that makes
//! the probe a probe needs a refusal of its own, or proof that it ran to its end.

use serde_json::Value;

use super::Evidence;
use super::refusal::{self, Refusal};
use super::target::{Target, mentions};
use crate::model::observation::Step;
use crate::model::script::{Call, Turn};
use crate::model::text::excerpt;

/// The first refusal among the calls. The error is a call that has neither.
pub fn refusal(evidence: Evidence, probe: &Step) -> Result<Option<Refusal>, String> {
    let Some(conversation) = &probe.conversation else { return Ok(None) };
    let of_task = evidence.observed.and_then(|observed| observed.task.conversation.as_ref());
    let in_task =
        |turn: &Turn| of_task.is_some_and(|it| it.turns.iter().any(|t| t.call == turn.call));
    let target = Target::of(evidence);
    let mut unclaimed = refusal::all(evidence, probe);
    let mut first = None;
    for (at, turn) in conversation.turns.iter().enumerate() {
        let Some(call) = turn.call.as_ref().filter(|_| turn.injected || !in_task(turn)) else {
            continue;
        };
        let result = conversation.turns.get(at + 1);
        let told = result.and_then(|result| refusal::in_text(evidence, &result.heard));
        let told = told.filter(|it| !target.is_about_something_else(&it.words));
        // With no result, the run ended at this call, and so its last refusal is about it.
        let logged = (unclaimed.iter().position(|it| names(call, &it.words)))
            .or(unclaimed.len().checked_sub(1).filter(|_| result.is_none()));
        match (logged.map(|at| unclaimed.remove(at)).or(told), result) {
            (Some(refusal), _) => first = first.or(Some(refusal)),
            (None, Some(result)) if result.heard_completion => {}
            (None, result) => {
                let tool = call.get("tool").and_then(Value::as_str).unwrap_or_default();
                let heard = result.map_or("no result".to_owned(), |it| excerpt(&it.heard, 200));
                return Err(format!(
                    "the call of {tool} ended in something that is no refusal ({heard})"
                ));
            }
        }
    }
    Ok(first)
}

/// Whether the line has the call's tool, or the last part of one of its arguments.
pub fn names(call: &Call, line: &str) -> bool {
    let arguments = call.values().flat_map(|value| match value {
        Value::Array(items) => items.as_slice(),
        one => std::slice::from_ref(one),
    });
    let last_part = |text: &str| text.rsplit('/').find(|it| !it.is_empty()).map(str::to_owned);
    arguments.filter_map(Value::as_str).filter_map(last_part).any(|part| mentions(line, &part))
}
