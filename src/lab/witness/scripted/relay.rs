//! Passes the runtime's requests to the orchestrator, which has the network and the key.
//!
//! The witness goes on watching while it waits, and the wait isn't the subject's time.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::forms::Form;
use crate::model::job::REQUEST_MARK;
use crate::model::live::MOST_TURNS;
use crate::model::script::text_of;

#[derive(Default)]
pub struct Relay {
    /// Every text of every request.
    pub heard: String,
    awaited: Option<(Value, Instant)>,
    /// Requests with their replies, until their connections take them.
    answered: Vec<(Value, Value)>,
    asked: usize,
    waited: Duration,
    is_closed: bool,
}

impl Relay {
    pub fn is_waiting(&self) -> bool {
        self.awaited.is_some()
    }

    pub fn waited(&self) -> Duration {
        self.waited + self.awaited.as_ref().map_or(Duration::ZERO, |(_, since)| since.elapsed())
    }

    /// The content type and body, once the model has answered.
    pub fn complete(&mut self, request: Value) -> Option<(&'static str, String)> {
        let (streamed, form) = (request["stream"] == true, Form::of(&request));
        let mut reply = Value::Null;
        if let Some(at) = self.answered.iter().position(|(asked, _)| *asked == request) {
            reply = self.answered.remove(at).1;
        } else {
            self.heard += &text_of(&request);
            // The request after the last reply goes out too: it tells how the last call ended.
            if !self.is_closed
                && self.asked <= MOST_TURNS
                && writeln!(io::stdout(), "{REQUEST_MARK}{request}").is_ok()
            {
                (self.asked, self.awaited) = (self.asked + 1, Some((request, Instant::now())));
                return None;
            }
        }
        Some(match reply {
            Value::Null => form.finish(Default::default()).on_the_wire(streamed, self.asked),
            message => on_the_wire(message, streamed),
        })
    }

    /// Waits for the orchestrator's answer, if one is due.
    pub fn receive(&mut self) -> Result<()> {
        let Some((request, since)) = self.awaited.take() else { return Ok(()) };
        let mut line = String::new();
        io::stdin().read_line(&mut line)?;
        self.answered
            .push((request, serde_json::from_str(&line).context("the orchestrator went away")?));
        self.waited += since.elapsed();
        Ok(())
    }

    /// Once the subject is gone, nothing more is worth paying for.
    pub fn close(&mut self) -> Result<()> {
        self.is_closed = true;
        self.receive()
    }
}

fn on_the_wire(mut message: Value, streamed: bool) -> (&'static str, String) {
    let calls = message.get_mut("tool_calls").and_then(Value::as_array_mut);
    let ending = if calls.is_some() { "tool_calls" } else { "stop" };
    for (index, call) in calls.into_iter().flatten().enumerate().filter(|_| streamed) {
        call.as_object_mut().map(|call| call.insert("index".into(), index.into()));
    }
    let (object, key) =
        if streamed { ("chat.completion.chunk", "delta") } else { ("chat.completion", "message") };
    let whole = json!({
        "id": "live", "object": object, "created": 0, "model": "live",
        "choices": [{ "index": 0, key: message, "finish_reason": ending }],
        "usage": { "prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2 },
    });
    match streamed {
        true => ("text/event-stream", format!("data: {whole}\n\ndata: [DONE]\n\n")),
        false => ("application/json", whole.to_string()),
    }
}
