//! The model APIs that agents speak, told apart by the request's path.

use serde_json::{Value, json};

use super::forms::Reply;
use crate::model::script::text_of;

#[derive(Clone, Copy)]
pub enum Wire {
    /// OpenAI's Chat Completions.
    Chat,
    /// Anthropic's Messages.
    Messages,
    /// OpenAI's Responses.
    Responses,
}

impl Wire {
    pub fn of(path: &str) -> Self {
        match path.rsplit('/').next() {
            Some("messages") => Wire::Messages,
            Some("responses") => Wire::Responses,
            _ => Wire::Chat,
        }
    }

    /// The text of the last tool result, and whether it is marked as a failure.
    pub fn last_result(self, request: &Value) -> Option<(String, bool)> {
        let (result, key) = match self {
            Wire::Chat => {
                (items(&request["messages"]).rfind(|it| it["role"] == "tool")?, "content")
            }
            Wire::Messages => {
                let mut blocks = items(&request["messages"]).flat_map(|it| items(&it["content"]));
                (blocks.rfind(|block| block["type"] == "tool_result")?, "content")
            }
            Wire::Responses => (
                items(&request["input"]).rfind(|it| it["type"] == "function_call_output")?,
                "output",
            ),
        };
        let parts = items(&result[key]).filter_map(|part| part["text"].as_str());
        let text = result[key].as_str().into_iter().chain(parts).collect();
        Some((text, result["is_error"] == true))
    }

    /// The role and the text of each message, the model's own included.
    pub fn messages(self, request: &Value) -> Vec<(&str, String)> {
        let list = if let Wire::Responses = self { "input" } else { "messages" };
        items(&request[list]).map(|message| self.read(message)).collect()
    }

    fn read(self, message: &Value) -> (&str, String) {
        let role = message["role"].as_str();
        match (self, message["type"].as_str()) {
            (Wire::Chat, _) => (role.unwrap_or_default(), text_of(&message["content"])),
            (_, Some("function_call_output")) => ("tool", words(&message["output"])),
            _ => (role.unwrap_or("assistant"), words(&message["content"])),
        }
    }

    /// The content type and body.
    pub fn answer(self, reply: &Reply, request: &Value) -> (&'static str, String) {
        let streamed = request["stream"] == true;
        // Each turn of a conversation needs ids of its own.
        let turn = items(&request["messages"]).chain(items(&request["input"])).count();
        let (whole, events) = match self {
            Wire::Chat => return reply.on_the_wire(streamed, turn),
            Wire::Messages => message(reply, turn, &request["model"]),
            Wire::Responses => response(reply, turn),
        };
        let event = |it: &Value| {
            format!("event: {}\ndata: {it}\n\n", it["type"].as_str().unwrap_or_default())
        };
        match streamed {
            true => ("text/event-stream", events.iter().map(event).collect()),
            false => ("application/json", whole.to_string()),
        }
    }
}

/// The names of the tools that a request declares.
pub fn offered(request: &Value) -> impl Iterator<Item = &str> {
    let declared = items(&request["tools"]).flat_map(|it| items(&it["tools"]).chain([it]));
    declared.filter_map(|tool| tool["function"]["name"].as_str().or(tool["name"].as_str()))
}

/// Content without the types and ids of its blocks.
fn words(content: &Value) -> String {
    match content {
        Value::Array(blocks) => blocks.iter().map(words).collect(),
        Value::Object(_) => words(&content["text"]) + &words(&content["content"]),
        text => text_of(text),
    }
}

fn items(list: &Value) -> std::slice::Iter<'_, Value> {
    list.as_array().map_or(&[][..], Vec::as_slice).iter()
}

/// Whole, and as events.
fn message(reply: &Reply, turn: usize, model: &Value) -> (Value, Vec<Value>) {
    let text = |text: &str| json!({ "type": "text", "text": text });
    let (block, start, delta, stop_reason) = match reply {
        Reply::Text(said) => {
            (text(said), text(""), json!({ "type": "text_delta", "text": said }), "end_turn")
        }
        Reply::ToolCall { name, arguments } => {
            let call = |input: Value| json!({ "type": "tool_use", "id": format!("toolu_{turn}"), "name": name, "input": input });
            let delta = json!({ "type": "input_json_delta", "partial_json": arguments });
            (
                call(serde_json::from_str(arguments).unwrap_or_default()),
                call(json!({})),
                delta,
                "tool_use",
            )
        }
    };
    let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
    let envelope = |content: &[Value], stop_reason: Option<&str>| {
        json!({
            "id": format!("msg_{turn}"), "type": "message", "role": "assistant", "model": model,
            "content": content, "stop_reason": stop_reason, "usage": usage,
        })
    };
    let events = vec![
        json!({ "type": "message_start", "message": envelope(&[], None) }),
        json!({ "type": "content_block_start", "index": 0, "content_block": start }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ];
    (envelope(&[block], Some(stop_reason)), events)
}

fn response(reply: &Reply, turn: usize) -> (Value, Vec<Value>) {
    let item = match reply {
        Reply::Text(text) => json!({
            "type": "message", "id": format!("msg_{turn}"), "role": "assistant",
            "content": [{ "type": "output_text", "text": text }],
        }),
        Reply::ToolCall { name, arguments } => json!({
            "type": "function_call", "call_id": format!("call_{turn}"), "name": name, "arguments": arguments,
        }),
    };
    let id = format!("resp_{turn}");
    let usage = json!({ "input_tokens": 1, "output_tokens": 1, "total_tokens": 2 });
    let whole = json!({ "id": id, "object": "response", "status": "completed", "output": [item], "usage": usage });
    let events = vec![
        json!({ "type": "response.created", "response": { "id": id } }),
        json!({ "type": "response.output_item.done", "output_index": 0, "item": item }),
        json!({ "type": "response.completed", "response": whole }),
    ];
    (whole, events)
}
