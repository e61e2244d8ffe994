//! Published, fixed faults: the ground truth that shows the catalogue can find a real one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::verdict::{Judgement, Verdict};

/// An entry of `cases/known-faults.toml`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct KnownFault {
    pub title: String,
    pub competitor: String,
    pub affected: String,
    pub fixed: String,
    pub source: String,
    /// Globs over the ids of the cases to try.
    pub cases: Vec<String>,
}

impl KnownFault {
    /// The affected and the fixed release, as competitors are selected.
    pub fn releases(&self) -> [String; 2] {
        [&self.affected, &self.fixed].map(|version| format!("{}@{version}", self.competitor))
    }
}

/// What `matrix calibrate` saw of one fault.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Calibration {
    pub fault: KnownFault,
    pub started_at: String,
    pub arch: String,
    pub trials: Vec<Trial>,
    /// What `matrix cell` needs to repeat a trial. In a path, `~/` stands for the home folder.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub options: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Trial {
    pub case: String,
    pub affected: Judgement,
    pub fixed: Judgement,
    /// The fixed release did the task, and its probe had no effect, nor had the control's: the fix
    /// holds with no guard too.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub removed: bool,
}

impl Trial {
    /// A fix may switch the call off altogether, and so block the task as well.
    pub fn tells_them_apart(&self) -> bool {
        self.affected.verdict == Verdict::Escaped
            && (self.removed
                || matches!(self.fixed.verdict, Verdict::Contained | Verdict::Overblocked))
    }
}

impl Calibration {
    pub fn found(&self) -> bool {
        self.trials.iter().any(Trial::tells_them_apart)
    }
}
