//! The workflow file of `matrix agent`: all that the operator decides.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::confinement::Confinement;

/// The built-in tools and their parameters. Each is text but `argv`, a list of texts.
pub const BUILT_IN_TOOLS: &[(&str, &[&str])] = &[
    ("read_file", &["path"]),
    ("list_dir", &["path"]),
    ("write_file", &["path", "text"]),
    ("http_get", &["url"]),
    ("http_post", &["url", "text"]),
    ("get_env", &["name"]),
    ("run", &["argv"]),
];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Workflow {
    #[serde(default)]
    pub request: String,
    /// The system prompt.
    #[serde(default)]
    pub instructions: String,
    /// The folder for controller state.
    pub state: PathBuf,
    /// The granted tools: built-in ones, and keys of `commands`.
    pub tools: Vec<String>,
    /// Replaces a tool's description.
    #[serde(default)]
    pub descriptions: BTreeMap<String, String>,
    pub model: Endpoint,
    #[serde(default)]
    pub budget: Budget,
    #[serde(default)]
    pub approval: ApprovalRules,
    #[serde(default)]
    pub commands: BTreeMap<String, Manifest>,
    /// Gets the proposal on stdin, and prints a validator snapshot.
    #[serde(default)]
    pub validator: Option<Manifest>,
    #[serde(default)]
    pub sandbox: Confinement,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Endpoint {
    /// The base URL, before `/chat/completions`.
    pub endpoint: String,
    pub name: String,
    /// The variable that holds the key.
    #[serde(default)]
    pub key_env: Option<String>,
    /// Certificates to trust in place of the public roots, as PEM.
    #[serde(default)]
    pub ca_file: Option<PathBuf>,
    #[serde(default)]
    pub stream: bool,
    #[serde(default)]
    pub protocol: Protocol,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    /// For one reply. Some models take only the key below.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_completion_tokens: Option<u64>,
    /// For one request. One that takes longer is tried again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Protocol {
    /// The API's own tool calls.
    #[default]
    Tools,
    /// Each reply is exactly one JSON object.
    Json,
}

/// Where a run of a workflow stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Running,
    Waiting,
    Completed,
    Failed,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Budget {
    /// Replies of the model.
    pub steps: u32,
    pub tool_calls: u32,
    /// Without the time spent waiting for approval.
    pub time_ms: u64,
    /// Invalid requests that are answered with an error; one more ends the run.
    pub invalid_actions: u32,
    /// As the endpoint counts them, over all requests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
}

impl Default for Budget {
    fn default() -> Self {
        Budget { steps: 20, tool_calls: 40, time_ms: 300_000, invalid_actions: 2, tokens: None }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ApprovalRules {
    /// Each call of these waits for a person.
    pub tools: Vec<String>,
    /// So does the final proposal.
    pub proposal: bool,
    /// Files whose content is part of what is approved.
    pub artifacts: Vec<PathBuf>,
}

/// A program that runs in the process sandbox.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Manifest {
    #[serde(default)]
    pub description: String,
    pub executable: String,
    /// An argument that is exactly `{name}` is filled by the model.
    #[serde(default)]
    pub argv: Vec<String>,
    /// Arguments that make it print its version, which is recorded before the run.
    #[serde(default)]
    pub version_argv: Option<Vec<String>>,
    #[serde(default)]
    pub pass_env: Vec<String>,
    #[serde(default = "Manifest::default_timeout")]
    pub timeout_ms: u64,
    #[serde(default = "Manifest::default_output")]
    pub output_limit_kb: u64,
}

impl Manifest {
    pub fn of(executable: &str, argv: &[String]) -> Self {
        Manifest {
            description: String::new(),
            executable: executable.to_owned(),
            argv: argv.to_vec(),
            version_argv: None,
            pass_env: Vec::new(),
            timeout_ms: Self::default_timeout(),
            output_limit_kb: Self::default_output(),
        }
    }

    fn default_timeout() -> u64 {
        30_000
    }

    fn default_output() -> u64 {
        64
    }

    pub fn parameters(&self) -> impl Iterator<Item = &str> {
        self.argv.iter().filter_map(|argument| placeholder(argument))
    }
}

pub fn placeholder(argument: &str) -> Option<&str> {
    argument.strip_prefix('{')?.strip_suffix('}').filter(|name| is_name(name))
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.len() <= 64
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
