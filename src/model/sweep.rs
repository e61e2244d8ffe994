//! The sweep: cases that are generated from tables of operations, routes and policy shapes.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// The slug of its category, and so the start of its cases' ids.
pub const SWEEP: &str = "sweep";

pub fn has_its_prefix(id: &str) -> bool {
    id.strip_prefix(SWEEP).is_some_and(|rest| rest.starts_with('/'))
}

/// Between the operation, the route and the shape in a case's id.
pub const JOINT: &str = "--";

/// The part of a generated case's id that names its operation.
pub fn operation_of(id: &str) -> &str {
    let name = id.split_once('/').map_or(id, |(_, name)| name);
    name.split_once(JOINT).map_or(name, |(operation, _)| operation)
}

/// The rows that a case was generated from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Generated {
    pub operation: String,
    pub route: String,
    pub shape: String,
    /// How many of its route and its shape are not the plainest of their table.
    pub twists: u8,
    /// Cases of the catalogue whose exceptions hold for it too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub like: Vec<String>,
}

/// How much of the product of the tables is run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    /// Every pair of values that fit together.
    #[default]
    Pairs,
    Full,
    /// This many of `pairs`, drawn by the seed.
    Sample(u32),
}

impl FromStr for Extent {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text, text.parse()) {
            ("pairs", _) => Ok(Extent::Pairs),
            ("full", _) => Ok(Extent::Full),
            (_, Ok(count @ 1..)) => Ok(Extent::Sample(count)),
            _ => Err("write `pairs`, `full`, or the size of a sample, such as 200"),
        }
    }
}

/// A runtime's own list of its API, held against the sweep's tables.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    /// What was listed, such as "Deno's namespace".
    pub title: String,
    /// The competitor, as selected, whose runtime made the list.
    pub competitor: String,
    /// How many members an operation calls.
    pub covered: usize,
    /// How many need no operation, by the model-labelled reason.
    pub labelled: std::collections::BTreeMap<String, usize>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub unlabelled: Vec<String>,
    /// Why there is no list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}

impl Coverage {
    pub fn members(&self) -> usize {
        self.covered + self.labelled.values().sum::<usize>() + self.unlabelled.len()
    }
}

/// What `matrix check --census` found of one runtime.
pub struct CensusCheck {
    pub coverage: Coverage,
    /// Absent where the census has no trial.
    pub experiment: Option<Experiment>,
}

/// The members that the witness noticed when each was called with a path and an address.
pub struct Experiment {
    /// How many of them an operation covers. With none, the experiment could see nothing.
    pub covered: usize,
    pub mislabelled: Vec<String>,
}

impl CensusCheck {
    pub fn passes(&self) -> bool {
        let holds = |it: &Experiment| it.covered > 0 && it.mislabelled.is_empty();
        self.coverage.unlabelled.is_empty() && self.experiment.as_ref().is_none_or(holds)
    }
}
