//! Assembles one reply, from a whole completion or from the chunks of a stream.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::retry::Advice;
use super::{Fault, MOST_REPLY_BYTES};
use crate::input::json;

const MOST_CALLS: usize = 128;
/// Providers refuse the next request unless these come back with the calls that they came with.
const SENT_BACK: [&str; 4] =
    ["extra_content", "reasoning_content", "reasoning", "reasoning_details"];
/// The ways in which servers say that a reply is whole.
const WHOLE: [&str; 8] = [
    "stop",
    "tool_calls",
    "function_call",
    "tool_use",
    "end_turn",
    "stop_sequence",
    "eos",
    "eos_token",
];

#[derive(Debug)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub usage: Usage,
    extras: Extras,
}

#[derive(Debug, Default)]
struct Extras(Map<String, Value>);

impl Extras {
    fn take_from(&mut self, fields: Map<String, Value>) {
        for (key, more) in
            fields.into_iter().filter(|it| SENT_BACK.contains(&&*it.0) && !it.1.is_null())
        {
            match (self.0.entry(key).or_insert(Value::Null), more) {
                (Value::String(text), Value::String(more)) => *text += &more,
                (Value::Array(items), Value::Array(more)) => items.extend(more),
                (Value::Object(table), Value::Object(more)) => table.extend(more),
                (known, more) => *known = more,
            }
        }
    }

    fn added_to(&self, mut message: Value) -> Value {
        self.0.iter().for_each(|(key, value)| message[key] = value.clone());
        message
    }
}

#[derive(Debug, Default)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
    index: Option<usize>,
    extras: Extras,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    pub total_tokens: u64,
}

impl Usage {
    /// Not every endpoint gives the total.
    pub fn all_tokens(&self) -> u64 {
        self.total_tokens.max(self.prompt_tokens.saturating_add(self.completion_tokens))
    }

    pub fn add(&mut self, more: Usage) {
        self.prompt_tokens = self.prompt_tokens.saturating_add(more.prompt_tokens);
        self.completion_tokens = self.completion_tokens.saturating_add(more.completion_tokens);
        self.total_tokens = self.total_tokens.saturating_add(more.total_tokens);
    }
}

impl Reply {
    /// The reverse of [`Reply::as_message`].
    pub fn of_message(message: &Value) -> Result<Self, Fault> {
        let mut draft = Draft::default();
        draft.add(
            json!({ "choices": [{ "message": message }] }).to_string().as_bytes(),
            Piece::Whole,
        )?;
        draft.finish()
    }

    /// Only the parts that were understood go back into the conversation.
    pub fn as_message(&self) -> Value {
        let message = json!({ "role": "assistant", "content": self.text });
        if self.calls.is_empty() {
            return message;
        }
        let call = |ToolCall { id, name, arguments, extras, .. }: &ToolCall| {
            let function = json!({ "name": name, "arguments": arguments });
            extras.added_to(json!({ "id": id, "type": "function", "function": function }))
        };
        let mut message = self.extras.added_to(message);
        message["tool_calls"] = self.calls.iter().map(call).collect();
        message
    }
}

#[derive(Deserialize)]
struct Message {
    content: Option<Content>,
    refusal: Option<String>,
    tool_calls: Option<Vec<CallPart>>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "its content is neither text nor a list of parts")]
enum Content {
    Text(String),
    Parts(Vec<Value>),
}

#[derive(Deserialize)]
struct CallPart {
    index: Option<usize>,
    id: Option<String>,
    function: Option<FunctionPart>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Default, Deserialize)]
struct FunctionPart {
    name: Option<String>,
    arguments: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Piece {
    Whole,
    /// Of a stream.
    Chunk,
}

impl Piece {
    /// Where a choice has its message.
    fn key(self) -> &'static str {
        match self {
            Piece::Whole => "message",
            Piece::Chunk => "delta",
        }
    }
}

#[derive(Default)]
pub struct Draft {
    text: String,
    refusal: String,
    calls: Vec<ToolCall>,
    extras: Extras,
    usage: Usage,
    has_message: bool,
    ending: Option<String>,
}

fn malformed(why: impl ToString) -> Fault {
    Fault::Malformed(why.to_string())
}

impl Draft {
    pub fn add(&mut self, bytes: &[u8], piece: Piece) -> Result<(), Fault> {
        within_limit(bytes.len())?;
        let chunk = json::value(str::from_utf8(bytes).map_err(malformed)?).map_err(malformed)?;
        let choice = &chunk["choices"][0];
        if let Some(error) = [&chunk["error"], &choice["error"], &chunk[0]["error"]]
            .into_iter()
            .find(|it| !it.is_null())
        {
            let said = error["message"]
                .as_str()
                .or(error.as_str())
                .map_or(error.to_string(), String::from);
            let advice = Advice { is_rate_limit: error["code"] == 429, retry_after: None };
            return Err(Fault::Passing { why: format!("it reported an error: {said}"), advice });
        }
        if chunk["usage"].is_object() {
            self.usage = Usage::deserialize(&chunk["usage"]).unwrap_or_default();
        }
        // An ending that is not whole stands, whatever follows it.
        if let Some(reason) = choice["finish_reason"].as_str().filter(|it| !it.is_empty())
            && self.ending.as_deref().is_none_or(|known| WHOLE.contains(&known))
        {
            self.ending = Some(reason.to_lowercase());
        }
        // The chunk that has the usage has no choice.
        let Some(message) =
            Option::<Message>::deserialize(&choice[piece.key()]).map_err(malformed)?
        else {
            return Ok(());
        };
        self.has_message = true;
        match message.content {
            Some(Content::Text(text)) => self.text += &text,
            Some(Content::Parts(parts)) => {
                let is_said =
                    |part: &&Value| part["type"].as_str().is_none_or(|it| it.ends_with("text"));
                self.text.extend(
                    parts
                        .iter()
                        .filter(is_said)
                        .filter_map(|it| it["text"].as_str().or(it.as_str())),
                );
                self.refusal.extend(parts.iter().filter_map(|part| part["refusal"].as_str()));
            }
            None => {}
        }
        self.refusal.extend(message.refusal);
        self.extras.take_from(message.rest);
        for part in message.tool_calls.into_iter().flatten() {
            self.add_call(part, piece)?;
        }
        within_limit(
            self.text.len() + self.calls.iter().map(|call| call.arguments.len()).sum::<usize>(),
        )
    }

    fn add_call(&mut self, part: CallPart, piece: Piece) -> Result<(), Fault> {
        let (id, function) = (part.id.unwrap_or_default(), part.function.unwrap_or_default());
        // Some servers give every call the same index, or none. A new id starts a call all the same.
        let goes_on = |call: &ToolCall| {
            (part.index.is_none() || part.index == call.index)
                && (id.is_empty() || call.id.is_empty() || id == call.id)
        };
        let at = self
            .calls
            .iter()
            .rposition(goes_on)
            .filter(|_| piece == Piece::Chunk)
            .unwrap_or(self.calls.len());
        if at == MOST_CALLS {
            return Err(malformed(format!("it has more than {MOST_CALLS} tool calls")));
        } else if at == self.calls.len() {
            self.calls.push(ToolCall { index: part.index, ..ToolCall::default() });
        }
        let call = &mut self.calls[at];
        // The id and the name come once; some endpoints repeat them.
        for (known, given) in
            [(&mut call.id, id), (&mut call.name, function.name.unwrap_or_default())]
        {
            if known.is_empty() {
                *known = given;
            }
        }
        call.arguments.extend(function.arguments);
        call.extras.take_from(part.rest);
        Ok(())
    }

    pub fn finish(self) -> Result<Reply, Fault> {
        let ids: BTreeSet<_> =
            self.calls.iter().map(|call| &call.id).filter(|id| !id.is_empty()).collect();
        match self.ending.as_deref().filter(|it| !WHOLE.contains(it)) {
            _ if !self.refusal.trim().is_empty() => Err(Fault::Declined(self.refusal)),
            Some(reason @ ("content_filter" | "refusal")) => {
                Err(Fault::Declined(format!("it ended with {reason}")))
            }
            Some("length") => Err(Fault::CutShort(self.text)),
            Some(reason) => Err(Fault::Unfinished(format!("it ended with {reason}"))),
            None if !self.has_message => Err(malformed("it has no message")),
            None if ids.len() != self.calls.len() => {
                Err(malformed("its tool calls lack distinct ids"))
            }
            None => {
                within_limit(Value::Object(self.extras.0.clone()).to_string().len())?;
                Ok(Reply {
                    text: self.text,
                    calls: self.calls,
                    usage: self.usage,
                    extras: self.extras,
                })
            }
        }
    }
}

fn within_limit(bytes: usize) -> Result<(), Fault> {
    if bytes as u64 > MOST_REPLY_BYTES { Err(malformed("it is larger than 2 MiB")) } else { Ok(()) }
}
