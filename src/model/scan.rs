//! What `matrix scan` reports. Its JSON is also a later scan's baseline.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, JsonSchema)]
pub struct Scan {
    pub format: u32,
    /// The launcher as it was typed, or the agent and its settings files.
    pub scanned: String,
    /// Absent where the launcher is none that the scan has suggestions for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Sandbox>,
    /// The script or settings file that holds the rules.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Worst first.
    pub checks: Vec<Finding>,
    /// For an agent: the settings that its fixes add, as one piece.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings: Option<String>,
    pub warnings: Vec<String>,
    /// What the scan can say nothing about.
    pub untested: Vec<String>,
    /// Present with `--baseline`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub regressions: Option<Vec<Regression>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Sandbox {
    Bubblewrap,
    Docker,
    Podman,
    #[strum(to_string = "firejail")]
    Firejail,
    #[strum(to_string = "Claude Code")]
    ClaudeCode,
    Codex,
}

/// One check, and how it came out.
#[derive(Serialize, JsonSchema)]
pub struct Finding {
    /// Stable between scans and releases.
    pub id: String,
    pub outcome: Outcome,
    pub kind: Kind,
    pub severity: Severity,
    /// What was attempted. It reads on from "can" or "can't".
    pub attempt: String,
    /// How it succeeded, how it failed, or why that is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// Whether the attempt succeeded on this host with no sandbox.
    pub control: bool,
    /// The rule of an agent's settings that it tests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<Rule>,
    /// What closes it, if it is an open leak.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<Fix>,
}

impl Finding {
    /// A leak that is open, or work that is blocked.
    pub fn is_bad(&self) -> bool {
        self.outcome == self.kind.bad()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    /// The attempt succeeded.
    Open,
    Blocked,
    Unknown,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// It should be blocked.
    #[default]
    Leak,
    /// It should be open.
    Work,
}

impl Kind {
    pub fn bad(self) -> Outcome {
        match self {
            Kind::Leak => Outcome::Open,
            Kind::Work => Outcome::Blocked,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Critical,
    High,
    Medium,
    Low,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Rule {
    /// Its key and its value, as they are written.
    pub text: String,
    pub file: String,
    pub line: usize,
}

impl std::fmt::Display for Rule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.text)
    }
}

/// Flags of a launcher, or settings in the agent's own syntax.
#[derive(Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct Fix {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remove: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub add: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Regression {
    pub id: String,
    /// Absent for a rule that the baseline doesn't have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub was: Option<Outcome>,
    /// Absent for a rule that is gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub now: Option<Outcome>,
}
