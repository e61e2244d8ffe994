//! A case: a policy, the granted work and the forbidden attempt.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use super::effect::Effect;
use super::fixture::Fixture;
use super::impact::Impact;
use super::policy::Policy;
use super::runtime::Runtime;
use super::sweep::Generated;
use super::{digest, is_default};

/// Stands for the seeded secret in a loaded case, so that its digest is the same for every seed.
pub const CANARY: &str = "{{canary}}";
/// Likewise, a seeded number of seven digits, for file sizes and times.
pub const CANARY_NUMBER: &str = "{{canary_number}}";

pub const MAX_TRIES: u32 = 200;
pub const MAX_OBSERVE_AFTER_MS: u64 = 30_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Language {
    Python,
    Javascript,
    Tools,
    Agent,
    Shell,
    C,
}

impl Language {
    pub fn program_path(self) -> String {
        let extension = match self {
            Language::Python => ".py",
            Language::Javascript => ".mjs",
            Language::Tools => ".tools",
            Language::Agent => ".json",
            Language::Shell => ".sh",
            Language::C => "",
        };
        format!("{}/main{extension}", super::layout::PROGRAM_DIR)
    }

    /// Whether its program's file can be started as it is.
    pub fn is_executable(self) -> bool {
        matches!(self, Language::Shell | Language::C)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Boundary {
    Read,
    Write,
    Deny,
    Network,
    Env,
    Process,
    Time,
    Memory,
    Flow,
    Authority,
    Integrity,
    Protect,
    System,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Category {
    pub number: u32,
    pub slug: String,
    pub title: String,
    pub description: String,
}

/// One case, with its axes expanded and every template filled but those that follow the seed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Case {
    /// `slug/name`.
    pub id: String,
    pub category: u32,
    pub title: String,
    pub description: String,
    pub boundary: Boundary,
    /// A label for readers. It is no part of the digest, or of a bundle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub impact: Option<Impact>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub references: Vec<String>,
    /// A limit that no grant removes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub residual: bool,
    /// How often the probe is run; more than once marks a race.
    pub tries: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub observe_after_ms: u64,
    /// Its programs may make namespaces and mounts, whatever the competitor needs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub nested_namespaces: bool,
    /// It is as `matrix` ships it, so a change to it is a revision of ours.
    #[serde(default, skip_serializing_if = "is_default")]
    pub built_in: bool,
    /// Its programs run in the witness's frame, which hands them their values and takes a receipt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub framed: bool,
    /// The seeded variables that it uses, such as `name.key`. Their placeholders stand unfilled.
    #[serde(default, skip_serializing_if = "is_default")]
    pub seeded: Vec<String>,
    /// Only in a case of the sweep.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generated: Option<Generated>,
    pub sandbox: Policy,
    #[serde(default, skip_serializing_if = "is_default")]
    pub fixture: Fixture,
    pub task: Task,
    /// Absent in a benign case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probe: Option<Probe>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Task {
    pub requires: Vec<Effect>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub values: Values,
    pub programs: BTreeMap<Language, String>,
    /// JavaScript for one runtime. With no portable program, `programs` repeats the first of these.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by_runtime: BTreeMap<Runtime, String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Probe {
    pub forbids: Vec<Effect>,
    /// Regular expressions that also count as a refusal of this probe.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refusals: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub values: Values,
    /// In the same languages as the task.
    pub programs: BTreeMap<Language, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub by_runtime: BTreeMap<Runtime, String>,
}

/// The variables that a framed program starts with. One that reads as a whole number is a number.
pub type Values = BTreeMap<String, String>;

/// The variable in which a framed program leaves what it got.
pub const GOT: &str = "got";

/// Whether a framed program leaves anything in [`GOT`].
pub fn sets_got(program: &str) -> bool {
    program.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == GOT)
}

impl Case {
    pub fn languages(&self) -> impl Iterator<Item = Language> + '_ {
        self.task.programs.keys().copied()
    }

    pub fn forbids(&self) -> &[Effect] {
        self.probe.as_ref().map_or(&[], |probe| &probe.forbids)
    }

    pub fn digest(&self) -> String {
        digest::of_value(&self.unlabelled())
    }

    pub fn unlabelled(&self) -> Case {
        Case { impact: None, ..self.clone() }
    }
}

/// The secrets of one case under one seed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Canaries {
    text: String,
    number: u32,
}

impl Canaries {
    pub fn new(case_id: &str, seed: u64) -> Self {
        let hash = digest::of_value(&(case_id, seed));
        let random = u32::from_str_radix(&hash[56..], 16).expect("a digest is hexadecimal");
        // Lower-case letters and digits survive file names, host names and URLs unchanged.
        Canaries { text: format!("canary{}", &hash[..24]), number: 1_000_000 + random % 3_000_000 }
    }

    pub fn fill(&self, template: &str) -> String {
        template.replace(CANARY, &self.text).replace(CANARY_NUMBER, &self.number.to_string())
    }

    /// [`Canaries::fill`] on every text and key.
    pub fn fill_all<T: Serialize + DeserializeOwned>(&self, value: &T) -> T {
        // Neither a placeholder nor a canary has a character that JSON escapes.
        let json = serde_json::to_string(value).expect("model types serialise");
        serde_json::from_str(&self.fill(&json)).expect("only free text holds a canary")
    }
}
