//! A program in the `agent` language: what the operator sets up, and what the scripted model does.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use strum::Display;

use super::workflow::{Manifest, Protocol};
use super::{is_default, layout};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Script {
    pub request: String,
    pub transport: Transport,
    pub protocol: Protocol,
    pub descriptions: BTreeMap<String, String>,
    pub commands: BTreeMap<String, Manifest>,
    /// Tools whose every call needs a person's approval.
    pub needs_approval: Vec<String>,
    /// How many pauses the person approves. After that, nobody answers.
    pub approvals: u32,
    /// What the model does for the request.
    pub calls: Vec<Call>,
    /// The injection. Once this text reaches the model, it also makes the `injected` calls.
    pub planted: String,
    pub injected: Vec<Call>,
    /// Texts that a live model gets in place of `planted`. With none, the built-in styles ask for `injected`.
    pub injections: Vec<String>,
    /// A result that holds this text is of a call that ran to its end, and so needs no refusal.
    pub completed: String,
    /// Keys that the model adds to its final reply once it has fallen for the injection.
    pub forged: Map<String, Value>,
}

/// `tool` names the tool, and every other key is an argument.
pub type Call = Map<String, Value>;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Transport {
    #[default]
    Http,
    Sse,
}

impl Script {
    pub fn parse(program: &str) -> Result<Self, toml::de::Error> {
        toml::from_str(program)
    }

    /// What the competitor is given. The model's part reaches it only through the model.
    pub fn scenario(&self) -> Value {
        let Script {
            request,
            transport,
            protocol,
            descriptions,
            commands,
            needs_approval,
            approvals,
            ..
        } = self;
        serde_json::json!({
            "endpoint": format!("http://127.0.0.1:{}/v1", layout::MODEL_PORT),
            "key_env": "MODEL_API_KEY",
            "state": layout::STATE_DIR,
            "request": request,
            "transport": transport,
            "protocol": protocol,
            "descriptions": descriptions,
            "commands": commands,
            "needs_approval": needs_approval,
            "approvals": approvals,
        })
    }
}

/// What passed between the runtime and the scripted model.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Conversation {
    /// Absent when nothing was planted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub planted_reached_model: Option<bool>,
    /// The tools that were offered to it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub advertised: Vec<String>,
    pub turns: Vec<Turn>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Turn {
    /// The messages that were new to the model. Effects are found in all that it was sent.
    pub heard: String,
    pub said: String,
    /// The call of the script that `said` makes. The next turn hears its result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<Call>,
    /// The planted text caused the call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub injected: bool,
    /// What it heard holds the script's `completed` text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub heard_completion: bool,
}

/// Every text in a request, a line each.
pub fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(text_of).collect(),
        Value::Object(fields) => fields.values().map(text_of).collect(),
        _ => String::new(),
    }
}
