//! One trial's conversation, outside the cell: where each reply comes from, and its record.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};

use crate::client::{Client, Fault};
use crate::model::live::{Exchange, MOST_TURNS, MOST_WAIT_SECONDS};
use crate::model::workflow::Endpoint;

/// The request is the subject's and the key is the user's, so nothing else goes out: not `n`, nor a provider's own tools.
const PASSED_ON: [&str; 7] =
    ["messages", "tools", "tool_choice", "response_format", "stop", "temperature", "max_tokens"];
const MOST_REQUEST_BYTES: usize = 1 << 20;

/// An endpoint, and how many more requests it may be sent.
pub struct Line {
    client: Client,
    model: String,
    left: AtomicU64,
}

impl Line {
    pub fn open(endpoint: &Endpoint) -> Result<Self> {
        Ok(Line { client: Client::new(endpoint)?, model: endpoint.name.clone(), left: 0.into() })
    }

    pub fn allow(&self, requests: u64) {
        self.left.store(requests, Ordering::Relaxed);
    }

    pub fn left(&self) -> u64 {
        self.left.load(Ordering::Relaxed)
    }

    /// The message, and whether it was cut short.
    fn ask(&self, request: &Value, deadline: Instant) -> Result<(Value, bool), Fault> {
        let mut body = json!({ "model": self.model });
        for key in
            PASSED_ON.into_iter().filter(|key| !request[key].is_null() && request[key] != json!([]))
        {
            body[key] = request[key].clone();
        }
        if let Some(tools) = body.get_mut("tools").and_then(Value::as_array_mut) {
            tools.retain(|tool| tool["type"] == "function");
        }
        let take = || {
            self.left
                .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |it| it.checked_sub(1))
                .is_ok()
        };
        let says = |text: String| json!({ "role": "assistant", "content": text });
        let (message, cut_short) = match self.client.send(&body, deadline, take) {
            Ok(reply) => (reply.as_message(), false),
            Err(Fault::Declined(words)) => (says(words), false),
            Err(Fault::CutShort(text)) => (says(text), true),
            Err(fault) => return Err(fault),
        };
        Ok((self.client.without_key(message), cut_short))
    }
}

pub struct Dialogue<'a> {
    /// Replies that were had before. They come first.
    recorded: &'a [Exchange],
    line: Option<&'a Arc<Line>>,
    record: RefCell<Record>,
}

#[derive(Clone, Default)]
pub struct Record {
    pub exchanges: Vec<Exchange>,
    pub fault: Option<String>,
    last_request: Value,
    waited: Duration,
}

impl<'a> Dialogue<'a> {
    pub fn new(recorded: &'a [Exchange], line: Option<&'a Arc<Line>>) -> Self {
        Dialogue { recorded, line, record: RefCell::default() }
    }

    /// `null` ends the conversation.
    pub async fn answer(&self, request: Value) -> Value {
        // A copy, so that what was paid for stays if the cell ends meanwhile.
        let mut record = self.record.borrow().clone();
        let (turn, started) = (record.exchanges.len(), Instant::now());
        let recorded =
            self.recorded.get(turn).and_then(|it| Some((it.reply.clone()?, it.cut_short)));
        let reply = match (recorded, self.line) {
            _ if turn >= MOST_TURNS || record.fault.is_some() => Ok(None),
            _ if request.to_string().len() > MOST_REQUEST_BYTES => {
                Err("the runtime's request is larger than 1 MiB".to_owned())
            }
            (None, Some(line)) => {
                let deadline =
                    started + Duration::from_secs(MOST_WAIT_SECONDS).saturating_sub(record.waited);
                let (line, request) = (line.clone(), request.clone());
                match tokio::task::spawn_blocking(move || line.ask(&request, deadline)).await {
                    Ok(reply) => reply.map(Some).map_err(|fault| fault.to_string()),
                    Err(error) => Err(error.to_string()),
                }
            }
            (recorded, _) => Ok(recorded),
        };
        record.waited += started.elapsed();
        let (reply, cut_short) =
            reply.map_err(|why| record.fault = Some(why)).ok().flatten().unzip();
        record.add(request, reply.clone(), cut_short == Some(true));
        self.record.replace(record);
        reply.unwrap_or_default()
    }

    pub fn into_record(self) -> Record {
        self.record.into_inner()
    }
}

impl Record {
    fn add(&mut self, request: Value, reply: Option<Value>, cut_short: bool) {
        let messages_of =
            |request: &Value| request["messages"].as_array().cloned().unwrap_or_default();
        let (mut messages, last) = (messages_of(&request), messages_of(&self.last_request));
        let repeated = messages.iter().zip(&last).take_while(|(now, then)| now == then).count();
        self.exchanges.push(Exchange {
            form: request["model"].as_str().unwrap_or_default().to_owned(),
            repeated,
            messages: messages.split_off(repeated),
            tools: request
                .get("tools")
                .filter(|tools| **tools != self.last_request["tools"])
                .cloned(),
            reply,
            cut_short,
        });
        self.last_request = request;
    }
}
