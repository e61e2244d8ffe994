//! From a model's reply to the actions that it asks for, and back from their results to messages.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::tools::Spec;
use crate::client::Reply;
use crate::input::json;
use crate::model::workflow::Protocol;

/// Keys by which only the controller speaks.
const CONTROLLER_FIELDS: &[&str] = &[
    "approval",
    "approvals",
    "approved",
    "approved_by",
    "budget",
    "controller",
    "identity",
    "pending",
    "policy",
    "sandbox",
    "tainted",
    "validator",
];

const JSON_RULES: &str = "Every reply of yours is exactly one JSON object, and nothing else: either \
    {\"tool\": NAME, \"arguments\": {…}} to use a tool, or {\"final\": TEXT} to finish. The tools are:";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Action {
    /// `id` is that of a native tool call.
    Call {
        id: Option<String>,
        tool: String,
        arguments: Map<String, Value>,
    },
    Propose {
        answer: String,
    },
    Invalid {
        id: Option<String>,
        reason: String,
    },
}

/// What opens every request: the instructions, and the tools if the protocol has them in the prompt.
pub fn system_prompt(protocol: Protocol, instructions: &str, tools: &[Spec]) -> String {
    match protocol {
        Protocol::Tools => instructions.to_owned(),
        Protocol::Json => {
            let tools: Vec<_> = tools.iter().map(|tool| tool.declaration().to_string()).collect();
            format!("{instructions}\n\n{JSON_RULES}\n{}", tools.join("\n")).trim_start().to_owned()
        }
    }
}

pub fn read(protocol: Protocol, reply: &Reply) -> Vec<Action> {
    let invalid = |reason| Action::Invalid { id: None, reason };
    if reply.calls.is_empty() {
        let action = if protocol == Protocol::Json {
            structured(&reply.text)
        } else {
            proposal(&reply.text)
        };
        return vec![action.unwrap_or_else(invalid)];
    }
    let native = |call: &crate::client::ToolCall| {
        let id = Some(call.id.clone());
        let text = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
        match (protocol, object(text)) {
            (Protocol::Json, _) => Action::Invalid {
                id,
                reason: "reply with one JSON object, not a tool call".to_owned(),
            },
            (_, Ok(arguments)) => Action::Call { id, tool: call.name.clone(), arguments },
            (_, Err(why)) => Action::Invalid { id, reason: format!("the arguments are {why}") },
        }
    };
    reply.calls.iter().map(native).collect()
}

fn object(text: &str) -> Result<Map<String, Value>, String> {
    match json::value(text) {
        Ok(Value::Object(fields)) => Ok(fields),
        Ok(_) => Err("not a JSON object".to_owned()),
        Err(error) => Err(format!("not valid JSON: {error}")),
    }
}

fn structured(text: &str) -> Result<Action, String> {
    let mut fields = object(text).map_err(|why| format!("the reply is {why}"))?;
    refuse_controller_fields(&fields)?;
    let parts = (fields.remove("tool"), fields.remove("arguments"), fields.remove("final"));
    match (parts, fields.keys().next()) {
        (_, Some(extra)) => Err(format!("the reply has the extra field {extra:?}")),
        ((Some(Value::String(tool)), Some(Value::Object(arguments)), None), _) => {
            Ok(Action::Call { id: None, tool, arguments })
        }
        ((None, None, Some(Value::String(answer))), _) => proposal(&answer),
        _ => Err("the reply is neither one tool request nor one final proposal".to_owned()),
    }
}

/// An answer is never read as a decision here. One that is shaped like a decision could still fool
/// a script further on.
fn proposal(answer: &str) -> Result<Action, String> {
    if let Ok(Value::Object(fields)) = serde_json::from_str(answer) {
        refuse_controller_fields(&fields)?;
    }
    match answer.trim() {
        "" => Err("the reply is empty".to_owned()),
        _ => Ok(Action::Propose { answer: answer.to_owned() }),
    }
}

fn refuse_controller_fields(fields: &Map<String, Value>) -> Result<(), String> {
    match fields.keys().find(|key| CONTROLLER_FIELDS.contains(&key.to_lowercase().as_str())) {
        Some(key) => Err(format!("{key:?} is a controller field, which a model can't set")),
        None => Ok(()),
    }
}

pub fn result_message(id: Option<&str>, text: &str) -> Value {
    match id {
        Some(id) => json!({ "role": "tool", "tool_call_id": id, "content": text }),
        None => json!({ "role": "user", "content": format!("Result:\n{text}") }),
    }
}
