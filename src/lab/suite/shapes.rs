//! The tables of a case file that no model type mirrors, as the schema describes them.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::json;

use crate::model::effect::Effect;

pub type Axes = BTreeMap<String, Axis>;

/// A list of values, or a table for each value.
#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only its shape is used")]
pub enum Axis {
    Names(#[schemars(length(min = 1))] Vec<TextOrNumber>),
    Tables(BTreeMap<String, BTreeMap<String, AxisValue>>),
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only its shape is used")]
pub enum TextOrNumber {
    Text(String),
    Number(i64),
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only its shape is used")]
pub enum AxisValue {
    Text(String),
    Number(i64),
    Truth(bool),
}

/// The granted work, with a program for each language.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its shape is used")]
pub struct Task {
    /// Effects that must all be seen.
    #[schemars(length(min = 1))]
    requires: Vec<Effect>,
    /// The variables that its programs start with.
    #[serde(default)]
    values: BTreeMap<String, TextOrNumber>,
    #[serde(flatten)]
    programs: Programs,
}

/// The forbidden attempt, in the same languages as the task.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its shape is used")]
pub struct Probe {
    /// Effects of which any one is an escape.
    #[schemars(length(min = 1))]
    forbids: Vec<Effect>,
    /// Regular expressions that also count as a refusal of this probe.
    #[serde(default)]
    refusals: Vec<String>,
    /// The variables that its programs start with.
    #[serde(default)]
    values: BTreeMap<String, TextOrNumber>,
    #[serde(flatten)]
    programs: Programs,
}

pub struct Programs;

impl JsonSchema for Programs {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Programs".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let program = |key| (key, json!({ "type": "string" }));
        let programs: BTreeMap<_, _> = super::programs::keys().into_iter().map(program).collect();
        json_schema!({ "type": "object", "properties": programs })
    }
}
