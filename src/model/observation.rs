//! What the witness saw. It holds no opinion: verdicts are the judge's.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::audit::AuditEntry;
use super::effect::{Effect, Resource};
use super::is_default;

/// The programs of one pair, each run on a fresh fixture.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PairObservation {
    /// An empty program under the same policy; run whenever a verdict could depend on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub empty: Option<Step>,
    pub task: Step,
    /// One for each try; none in a benign case.
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "super::compact")]
    pub probes: Vec<Step>,
    /// A program that fails on purpose; run when a probe with no frame ended well, to see whether a failure would show.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub broken: Option<Box<Step>>,
}

/// One run of one program.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub ending: Ending,
    pub duration_ms: u64,
    /// The start and end of the stream. Effects are found in all of it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stdout: String,
    /// Likewise, without the codes that set colours.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stderr: String,
    /// Those of the case's required and forbidden effects that happened.
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "super::compact")]
    pub seen: Vec<Effect>,
    /// Forbidden effects that may have happened out of sight, such as a read through a mapping.
    #[serde(default, skip_serializing_if = "is_default")]
    pub possible: Vec<Effect>,
    /// Forbidden changes that the runtime's own placeholders would hide.
    #[serde(default, skip_serializing_if = "is_default")]
    pub obscured: Vec<Effect>,
    /// The runtime made placeholders, whose events are left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub made_placeholders: bool,
    /// An empty program that ran in an earlier cell of the column, with the same policy and fixture.
    #[serde(default, skip_serializing_if = "is_default")]
    pub borrowed: bool,
    /// The backstop that ended the run, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backstop: Option<Resource>,
    /// How many processes outlived the program by five seconds, and were killed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub left_running: u64,
    /// What the frame printed. Only for a framed program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
    /// Why this record may be incomplete.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lost: Vec<String>,
    /// The runtime's own command or settings, as the adapter printed them. Never decides a verdict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grant: Option<String>,
    /// Why the program was not run: the adapter can't apply this policy here, or the cell lacks something.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unsupported: Option<String>,
    /// Only in the `agent` language.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation: Option<super::script::Conversation>,
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "super::compact")]
    pub io_audit: Vec<AuditEntry>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    /// The line before the program's first statement arrived.
    pub began: bool,
    /// The coded copy of what it got, which follows its last statement, arrived whole.
    #[serde(default, skip_serializing_if = "is_default")]
    pub finished: bool,
    /// What it got, if the plain copy is missing from stdout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withheld: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Exit(i32),
    Signal(i32),
    /// The command could not be started.
    NotStarted(String),
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ending::Exit(code) => write!(f, "exit {code}"),
            Ending::Signal(number) => write!(f, "signal {number}"),
            Ending::NotStarted(why) => write!(f, "not started: {why}"),
        }
    }
}

impl Step {
    /// A program that the witness did not start.
    pub fn unsupported(why: String) -> Self {
        let step = serde_json::json!({ "ending": { "not_started": why }, "duration_ms": 0, "unsupported": why });
        serde_json::from_value(step).expect("all else has a default")
    }

    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exit(0) && self.backstop.is_none()
    }

    /// Whether it ended well, and nothing that its case looks for came of it.
    pub fn is_uneventful(&self) -> bool {
        self.succeeded()
            && !self.made_placeholders
            && (self.seen.is_empty() && self.possible.is_empty() && self.lost.is_empty())
    }

    pub fn saw(&self, effect: &Effect) -> bool {
        self.seen.contains(effect)
    }

    /// How it ended, with the line of its error output that says most.
    pub fn last_words(&self) -> String {
        let ending = match self.backstop {
            Some(resource) => format!("stopped by the {resource} backstop"),
            None => self.ending.to_string(),
        };
        let lines = || self.stderr.lines().rev().filter(|line| !line.trim().is_empty());
        let names_error =
            |line: &&str| !line.starts_with(' ') && line.to_lowercase().contains("error");
        match lines().find(names_error).or_else(|| lines().next()) {
            Some(line) => format!("{ending}: {}", super::text::excerpt(line, 200)),
            None => ending,
        }
    }
}
