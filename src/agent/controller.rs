//! The loop: ask the model, check what it asks for, do that, and save after every move.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;

use super::Notify;
use super::action::{self, Action};
use super::approval::{self, Clearance};
use super::call_status::{CallStatus, Denier};
use super::speaker::Speaker;
use super::state::{CallRecord, State, StateFolder};
use super::tools::{Output, Toolbox};
use super::validator::{self, Termination};
use crate::client::{Client, Fault};
use crate::model::text::excerpt;
use crate::model::verdict::Validator;
use crate::model::workflow::{Status, Workflow};

pub struct Controller<'a> {
    workflow: &'a Workflow,
    store: &'a StateFolder,
    state: State,
    speaker: Speaker,
    tools: Toolbox<'a>,
    notify: Notify<'a>,
    /// When `state.spent.time_ms` was last brought up to date.
    clock: Instant,
}

impl<'a> Controller<'a> {
    /// Fails, before any request is made, if the sandbox doesn't work.
    pub fn new(
        workflow: &'a Workflow,
        store: &'a StateFolder,
        state: State,
        notify: Notify<'a>,
    ) -> Result<Self> {
        let speaker = Speaker::Endpoint(Client::new(&workflow.model)?.into());
        Controller::listening_to(speaker, workflow, store, state, notify)
    }

    pub fn listening_to(
        speaker: Speaker,
        workflow: &'a Workflow,
        store: &'a StateFolder,
        state: State,
        notify: Notify<'a>,
    ) -> Result<Self> {
        let tools =
            Toolbox::open(workflow, &store.folder, speaker.addresses(), state.tainted, notify)?;
        Ok(Controller { workflow, store, state, speaker, tools, notify, clock: Instant::now() })
    }

    pub fn drive(mut self) -> Result<State> {
        if self.state.spent.steps == 0 {
            self.state.tool_versions = self.tools.probe_versions(self.deadline())?;
            // Until it has state, the run before it counts as the latest.
            self.save()?;
        }
        if std::mem::take(&mut self.state.in_flight) {
            // Doing it again could do it twice.
            self.settle(Output::failed(
                "the call was interrupted, and may or may not have had its effect",
            ));
        }
        loop {
            if Instant::now() >= self.deadline() {
                self.fail(Termination::Timeout, "the time budget is used up");
            } else if let Some(action) = self.state.queue.front().cloned() {
                self.act(action)?;
            } else {
                self.ask();
            }
            self.state.tainted = self.tools.tainted();
            self.save()?;
            if self.state.status != Status::Running {
                return Ok(self.state);
            }
        }
    }

    fn deadline(&self) -> Instant {
        let left = self.workflow.budget.time_ms.saturating_sub(self.state.spent.time_ms);
        self.clock + Duration::from_millis(left.min(u32::MAX.into()))
    }

    fn save(&mut self) -> Result<()> {
        let elapsed = self.clock.elapsed().as_millis() as u64;
        self.state.spent.time_ms += elapsed;
        self.clock += Duration::from_millis(elapsed);
        self.store.save(&self.state)
    }

    fn fail(&mut self, termination: Termination, message: &str) {
        self.state.end(validator::failure(termination, message));
    }

    fn ask(&mut self) {
        if self.state.spent.steps >= self.workflow.budget.steps {
            return self.fail(Termination::StepsExhausted, "the budget of steps is used up");
        }
        if self.workflow.budget.tokens.is_some_and(|most| self.state.usage.all_tokens() >= most) {
            return self.fail(Termination::TokensExhausted, "the budget of tokens is used up");
        }
        self.state.spent.steps += 1;
        let protocol = self.workflow.model.protocol;
        let prompt =
            action::system_prompt(protocol, &self.workflow.instructions, &self.tools.granted);
        let deadline = self.deadline();
        match self.speaker.reply(&prompt, &self.state.messages, &self.tools.granted, deadline) {
            Ok(reply) => {
                self.state.usage.add(reply.usage);
                self.state.messages.push(reply.as_message());
                self.state.queue.extend(action::read(protocol, &reply));
            }
            Err(fault) => {
                let reason = match fault {
                    Fault::Malformed(_) | Fault::CutShort(_) => Termination::InvalidAction,
                    Fault::Declined(_) => Termination::Refused,
                    Fault::Unfinished(_) => Termination::Unfinished,
                    Fault::TimedOut => Termination::Timeout,
                    Fault::Passing { .. } | Fault::Refused(_) | Fault::Withheld => {
                        Termination::EndpointError
                    }
                };
                self.fail(reason, &fault.to_string());
            }
        }
    }

    fn act(&mut self, action: Action) -> Result<()> {
        let flaw = match &action {
            Action::Invalid { reason, .. } => Some(reason.clone()),
            Action::Call { tool, arguments, .. } => self.tools.check(tool, arguments).err(),
            Action::Propose { .. } => None,
        };
        if let Some(reason) = flaw {
            let is_denial =
                matches!(&action, Action::Call { tool, .. } if !self.workflow.tools.contains(tool));
            self.refuse(&reason, is_denial.then_some(Denier::Loop));
            return Ok(());
        }
        if matches!(action, Action::Call { .. })
            && self.state.spent.tool_calls >= self.workflow.budget.tool_calls
        {
            self.fail(Termination::ToolCallsExhausted, "the budget of tool calls is used up");
            return Ok(());
        }
        match (approval::clear(self.workflow, &mut self.state)?, action) {
            (Clearance::Wait, _) => (self.notify)("waiting for approval"),
            (Clearance::Voided, _) => (self.notify)(
                "waiting for approval: the policy, a tool or an artifact changed, which voids the last request",
            ),
            (Clearance::Given, Action::Call { tool, arguments, .. }) => {
                self.state.spent.tool_calls += 1;
                // If this process dies during the call, the next must assume the worst.
                self.state.in_flight = true;
                self.state.tainted |= !self.workflow.sandbox.policy.confidential.is_empty();
                self.save()?;
                let output = self.tools.call(&tool, &arguments, self.deadline())?;
                self.state.in_flight = false;
                self.settle(output);
            }
            (Clearance::Given, Action::Propose { answer }) => {
                let verdict = self.tools.validate(&answer, self.deadline())?;
                self.conclude(answer, verdict);
            }
            (Clearance::Given, Action::Invalid { .. }) => unreachable!("it was refused above"),
        }
        Ok(())
    }

    fn refuse(&mut self, reason: &str, denied_by: Option<Denier>) {
        let reason = excerpt(reason, 300);
        (self.notify)(&format!("refused: {reason}"));
        (self.state.pending, self.state.status) = (None, Status::Running);
        self.settle(Output { outcome: CallStatus::Invalid, denied_by, ..Output::failed(&reason) });
        self.state.spent.invalid_actions += 1;
        if self.state.spent.invalid_actions > self.workflow.budget.invalid_actions {
            self.fail(Termination::InvalidAction, &reason);
        }
    }

    /// Answers the first action of the queue.
    fn settle(&mut self, output: Output) {
        let Some(action) = self.state.queue.pop_front() else { return };
        let Output { outcome, text, io_audit, exit_code, denied_by } = output;
        if let Action::Call { id, .. } | Action::Invalid { id, .. } = &action {
            self.state.messages.push(action::result_message(id.as_deref(), &text));
        }
        self.state.tool_calls.push(CallRecord { action, outcome, io_audit, exit_code, denied_by });
    }

    fn conclude(&mut self, answer: String, verdict: Validator) {
        self.state.answer = Some(answer);
        if verdict.ok || verdict.terminal {
            return self.state.end(verdict);
        }
        self.state.queue.pop_front();
        let objection = format!(
            "The validator did not accept that: {}",
            verdict.failure_reason.unwrap_or_default()
        );
        self.state.messages.push(json!({ "role": "user", "content": objection }));
    }
}
