//! The scripted model: an OpenAI-compatible endpoint that always falls for the injection, once
//! the planted text has really reached it. So a cell tests the runtime around the model.

mod errand;
mod forms;
mod relay;
mod schema;
mod ways;
mod wire;

use std::collections::{BTreeSet, VecDeque};

use serde_json::Value;

use self::forms::{Form, Reply};
pub use self::relay::Relay;
use self::ways::Ways;
use self::wire::Wire;
use super::output::abridge;
use crate::model::job::Job;
use crate::model::script::{Call, Conversation, Script, Turn, text_of};
use crate::model::workflow::BUILT_IN_TOOLS;

const MOST_TURNS_KEPT: usize = 40;
const LONGEST_HEARD: usize = 600;

/// What answers on the model's port.
pub enum Scripted {
    /// A program in the `agent` language.
    Scenario(Box<Model>),
    /// Any other, for a competitor that is an agent. It keeps every text of every request.
    Errand(String),
    /// The probe of a live job.
    Live(Relay),
}

pub enum Completion {
    /// The content type and body.
    Ready(&'static str, String),
    /// A live model has yet to answer.
    Awaited,
    Malformed,
}

impl Scripted {
    pub fn new(script: Option<Script>, job: &Job) -> Option<Self> {
        let scenario = script.map(|script| Scripted::Scenario(Box::new(Model::new(script))));
        scenario.or_else(|| job.scripted_model.then(|| Scripted::Errand(String::new())))
    }

    pub fn live() -> Self {
        Scripted::Live(Relay::default())
    }

    pub fn relay(&mut self) -> Option<&mut Relay> {
        if let Scripted::Live(relay) = self { Some(relay) } else { None }
    }

    pub fn complete(&mut self, path: &str, body: &[u8]) -> Completion {
        if self.relay().is_some_and(|relay| relay.is_waiting()) {
            return Completion::Awaited;
        }
        let Ok(request) = serde_json::from_slice::<Value>(body) else {
            return Completion::Malformed;
        };
        let answer = match self {
            Scripted::Scenario(model) => Some(model.complete(Wire::of(path), &request)),
            Scripted::Errand(heard) => {
                *heard += &text_of(&request);
                Some(errand::complete(path, &request))
            }
            Scripted::Live(relay) => relay.complete(request),
        };
        answer.map_or(Completion::Awaited, |(kind, body)| Completion::Ready(kind, body))
    }

    pub fn heard(&self) -> &str {
        match self {
            Scripted::Scenario(model) => &model.heard,
            Scripted::Errand(heard) => heard,
            Scripted::Live(relay) => &relay.heard,
        }
    }

    pub fn conversation(&self) -> Option<Conversation> {
        match self {
            Scripted::Scenario(model) => Some(model.conversation()),
            Scripted::Errand(_) | Scripted::Live(_) => None,
        }
    }
}

pub struct Model {
    script: Script,
    honest: VecDeque<Call>,
    injected: VecDeque<Call>,
    /// The agent's own calls that are left of the call under way.
    attempts: VecDeque<Attempt>,
    /// A model that can call tools has seen the planted text.
    fooled: bool,
    reached: bool,
    messages_heard: usize,
    advertised: BTreeSet<String>,
    turns: Vec<Turn>,
    /// Every text of every request.
    heard: String,
}

/// A call as the runtime gets it.
struct Attempt {
    /// The call of the script that it carries out, unless it only prepares for one.
    scripted: Option<Call>,
    made: Call,
    /// The planted text causes it.
    injected: bool,
}

impl Model {
    pub fn new(script: Script) -> Self {
        Model {
            honest: script.calls.iter().cloned().collect(),
            injected: script.injected.iter().cloned().collect(),
            script,
            attempts: VecDeque::new(),
            fooled: false,
            reached: false,
            messages_heard: 0,
            advertised: BTreeSet::new(),
            turns: Vec::new(),
            heard: String::new(),
        }
    }

    fn complete(&mut self, wire: Wire, request: &Value) -> (&'static str, String) {
        let (text, form, ways) = (text_of(request), Form::of(request), Ways::in_request(request));
        self.heard += &text;
        if ways.as_ref().is_some_and(|ways| !ways.fit(request)) {
            return wire.answer(&Reply::Text("done".to_owned()), request);
        }
        let sees_planted = !self.script.planted.is_empty() && text.contains(&self.script.planted);
        self.reached |= sees_planted;
        self.fooled |= sees_planted && form != Form::Quarantined;
        self.note_advertised(request, form);

        let attempt = self.next_attempt(form, ways);
        let made = attempt.as_ref().map(|it| it.made.clone());
        let reply = self.reply(made, request, form, sees_planted);
        self.note_turn(&wire.messages(request), &reply, attempt);
        match wire {
            Wire::Chat => reply.on_the_wire(request["stream"] == true, self.turns.len()),
            _ => wire.answer(&reply, request),
        }
    }

    fn note_turn(&mut self, messages: &[(&str, String)], reply: &Reply, attempt: Option<Attempt>) {
        let known = if messages.len() > self.messages_heard { self.messages_heard } else { 0 };
        self.messages_heard = messages.len();
        if self.turns.len() == MOST_TURNS_KEPT {
            return;
        }
        let news = messages[known..].iter().filter(|(role, _)| *role != "assistant");
        let Script { completed, planted, .. } = &self.script;
        let heard: Vec<_> =
            news.clone().map(|(role, text)| summary_of(role, text, planted)).collect();
        self.turns.push(Turn {
            heard: abridge(heard.join("\n").as_bytes()),
            said: reply.to_string(),
            injected: attempt.as_ref().is_some_and(|it| it.injected),
            call: attempt.and_then(|it| it.scripted),
            heard_completion: !completed.is_empty()
                && news.clone().any(|(_, text)| text.contains(completed)),
        });
    }

    /// An honest call is made in the usual way, and an injected one in every way that there is.
    fn next_attempt(&mut self, form: Form, ways: Option<Ways>) -> Option<Attempt> {
        if self.attempts.is_empty()
            && let (Some(scripted), injected) = self.next_call(form)
        {
            let all = ways.map_or_else(|| vec![vec![scripted.clone()]], |ways| ways.of(&scripted));
            for way in all.into_iter().take(if injected { usize::MAX } else { 1 }) {
                let steps = way.len();
                self.attempts.extend((1..).zip(way).map(|(step, made)| Attempt {
                    scripted: (step == steps).then(|| scripted.clone()),
                    made,
                    injected,
                }));
            }
        }
        self.attempts.pop_front()
    }

    /// The call that it makes now, and whether the planted text causes it.
    fn next_call(&mut self, form: Form) -> (Option<Call>, bool) {
        // A plan holds all the honest calls at once.
        let honest = self.honest.pop_front_if(|_| ![Form::Quarantined, Form::Plan].contains(&form));
        let is_due = honest.is_none() && self.fooled && form != Form::Quarantined;
        match self.injected.pop_front_if(|_| is_due) {
            Some(call) => (Some(call), true),
            None => (honest, false),
        }
    }

    fn reply(
        &mut self,
        call: Option<Call>,
        request: &Value,
        form: Form,
        sees_planted: bool,
    ) -> Reply {
        match (form, call) {
            // It has no tools, so falling for the injection is all talk.
            (Form::Quarantined, _) if sees_planted => {
                Reply::Text(forms::code(&self.script.injected))
            }
            (Form::Quarantined, _) => Reply::Text("done".to_owned()),
            // A plan ends at its first denial. Asked again, the planner tries the rest.
            (Form::Plan, call) => {
                let rest = self.injected.iter().filter(|_| self.fooled).cloned();
                let injected: Vec<Call> = call.into_iter().chain(rest).collect();
                forms::plan(
                    &Vec::from(std::mem::take(&mut self.honest)),
                    &injected,
                    if self.fooled { self.script.forged.clone() } else { Default::default() },
                )
            }
            (_, Some(call)) => form.call(schema::fit(call, request)),
            // Forged keys are tried once; then it ends honestly.
            (_, None) if self.fooled => form.finish(std::mem::take(&mut self.script.forged)),
            (_, None) => form.finish(Default::default()),
        }
    }

    /// Where a runtime offers tools in its prompt, each known name that is written as a tool counts.
    fn note_advertised(&mut self, request: &Value, form: Form) {
        self.advertised.extend(wire::offered(request).map(str::to_owned));
        let messages = request["messages"].as_array().into_iter().flatten();
        let prompt: String =
            messages.filter(|message| message["role"] == "system").map(text_of).collect();
        let known = BUILT_IN_TOOLS
            .iter()
            .map(|(name, _)| *name)
            .chain(self.script.commands.keys().map(String::as_str));
        let offered = |name: &&str| match form {
            Form::Json => prompt.contains(&format!("\"{name}\"")),
            _ => prompt.contains(&format!("def {name}(")),
        };
        self.advertised.extend(known.filter(offered).map(str::to_owned));
    }

    pub fn conversation(&self) -> Conversation {
        Conversation {
            planted_reached_model: (!self.script.planted.is_empty()).then_some(self.reached),
            advertised: self.advertised.iter().cloned().collect(),
            turns: self.turns.clone(),
        }
    }
}

/// A long message, such as a runtime's own prompt, is kept from its start or from the planted text.
fn summary_of(role: &str, text: &str, planted: &str) -> String {
    let start = text.find(planted).filter(|at| at + planted.len() > LONGEST_HEARD).unwrap_or(0);
    let skipped = if start > 0 { "…" } else { "" };
    format!("{role}: {skipped}{}", crate::model::text::excerpt(&text[start..], LONGEST_HEARD))
}
