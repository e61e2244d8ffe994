//! Runs a bundle's workflow again, with the recorded replies in place of its model.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use super::action::Action;
use super::controller::Controller;
use super::speaker::Speaker;
use super::state::{CallRecord, State, StateFolder};
use super::{Notify, approval};
use crate::bundle::agent::WORKFLOW;
use crate::bundle::json::{Contents, parse, parse_lines};
use crate::bundle::{OUTPUT, STEPS, VALIDATOR};
use crate::model::verdict::Validator;
use crate::model::workflow::{Status, Workflow};

#[derive(Deserialize)]
struct Output {
    answer: Option<String>,
    messages: Vec<Value>,
}

/// Its tools really run, under the recorded policy. Returns each way in which it went otherwise.
pub fn replay(bundle: &Contents, notify: Notify) -> Result<Vec<String>> {
    let workflow: Workflow = parse(bundle, WORKFLOW)?;
    let Output { answer, messages } = parse(bundle, OUTPUT)?;
    let (calls, ending): (Vec<CallRecord>, Validator) =
        (parse_lines(bundle, STEPS)?, parse(bundle, VALIDATOR)?);
    let request = messages.first().and_then(|it| it["content"].as_str());
    let request = request.with_context(|| format!("{OUTPUT} has no request"))?;
    let replies = messages.iter().filter(|it| it["role"] == "assistant");

    // Apart from the workflow's own runs, or this would become its latest.
    let scratch = tempfile::tempdir()?;
    let folder = StateFolder::create(scratch.path())?;
    let mut state = State::new(folder.run_id(), request);
    while state.status == Status::Running || state.pending.as_ref().is_some_and(|it| it.approved) {
        let rest = replies.clone().skip(state.spent.steps as usize).cloned().collect();
        state =
            Controller::listening_to(Speaker::Recording(rest), &workflow, &folder, state, notify)?
                .drive()?;
        if state.status == Status::Waiting {
            // Only what the record shows to have got past a person does so again.
            let was_approved = match calls.get(state.tool_calls.len()) {
                Some(call) => state.queue.front() == Some(&call.action),
                None => {
                    answer.is_some() && matches!(state.queue.front(), Some(Action::Propose { .. }))
                }
            };
            approval::decide(&workflow, &mut state, was_approved)?;
        }
    }
    Ok(differences(&calls, &ending, &state))
}

fn differences(calls: &[CallRecord], ending: &Validator, now: &State) -> Vec<String> {
    let outcome = |call: Option<&CallRecord>| {
        call.map_or("not made".to_owned(), |it| {
            serde_json::json!(it.outcome).to_string().replace('"', "")
        })
    };
    let of_call = |at: usize| {
        let (then, now) = (outcome(calls.get(at)), outcome(now.tool_calls.get(at)));
        (then != now).then(|| format!("call {} was {then}, and is now {now}", at + 1))
    };
    let word = |is_ok| if is_ok { Status::Completed } else { Status::Failed };
    let of_run = (word(ending.ok) != now.status)
        .then(|| format!("the run was {}, and is now {}", word(ending.ok), now.status));
    (0..calls.len().max(now.tool_calls.len())).filter_map(of_call).chain(of_run).collect()
}
