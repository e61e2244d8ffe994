//! A row of any table: where it fits, and its part of a case.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::input::policy::check;
use crate::input::{InputError, Node};
use crate::lab::suite::rules;
use crate::model::sweep::JOINT;

/// The keys that every row may have: these go into the case as they are, and the next are [`Settings`].
const CASE_PARTS: &[&str] = &[
    "values",
    "sandbox",
    "fixture",
    "requires",
    "forbids",
    "refusals",
    "boundary",
    "impact",
    "references",
    "residual",
    "tries",
    "observe_after_ms",
];
const SHARED_SETTINGS: &[&str] = &[
    "description",
    "tags",
    "needs",
    "unless",
    "only_routes",
    "only_shapes",
    "like",
    "variables",
    "task",
    "probe",
];
/// The rest of [`Settings`], which only some tables have.
const OWN_SETTINGS: &[&str] =
    &["title", "extends", "plainest", "prefers", "always", "idle", "covers"];

/// The keys of a row that the generator itself reads. The rest are checked as parts of a case.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub title: String,
    pub description: String,
    pub tags: Vec<String>,
    /// Tags that an operation must all have.
    pub needs: Vec<String>,
    /// Tags that it must not have.
    pub unless: Vec<String>,
    pub only_routes: Vec<String>,
    pub only_shapes: Vec<String>,
    pub like: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub task: BTreeMap<String, String>,
    pub probe: BTreeMap<String, String>,
    /// Of a kind: the one whose keys come before its own.
    pub extends: Option<String>,
    /// Of a route or a shape: it is the plainest of those that fit an operation.
    pub plainest: bool,
    /// Of a route: the shapes that the default selection takes it with.
    pub prefers: Vec<String>,
    /// Of a shape: the default selection takes it with every operation's plainest route.
    pub always: bool,
    /// Of a shape: it grants no twin of the probe, so the task does nothing.
    pub idle: bool,
    /// Of an operation: further members of a census that it calls.
    pub covers: Vec<String>,
}

pub struct Row {
    pub name: String,
    pub settings: Settings,
    pub node: Node,
    pub built_in: bool,
}

impl Row {
    /// `own_keys` are those that only its table has.
    pub fn read(node: &Node, own_keys: &[&str], built_in: bool) -> Result<Row, InputError> {
        node.expect_keys(&[own_keys, SHARED_SETTINGS, CASE_PARTS].concat())?;
        let mut settings = node.stand_in(&node.key, crate::input::Value::Table(Vec::new()));
        let keys = [SHARED_SETTINGS, OWN_SETTINGS].concat();
        let entries = node.children().iter().filter(|entry| keys.contains(&&*entry.key));
        entries.for_each(|entry| settings.merge(entry.clone()));
        Ok(Row {
            name: node.key.clone(),
            settings: settings.parse()?,
            node: node.clone(),
            built_in,
        })
    }

    pub fn fits(&self, tags: &[String]) -> bool {
        let Settings { needs, unless, .. } = &self.settings;
        needs.iter().all(|tag| tags.contains(tag)) && !unless.iter().any(|tag| tags.contains(tag))
    }

    pub fn admits(&self, route: &Row, shape: &Row) -> bool {
        let admits = |only: &[String], row: &Row| only.is_empty() || only.contains(&row.name);
        admits(&self.settings.only_routes, route) && admits(&self.settings.only_shapes, shape)
    }
}

pub fn check_name(place: &Node, name: &str) -> Result<(), InputError> {
    check(place, &place.key, name, rules::name)?;
    match name.contains(JOINT) || name.ends_with('-') {
        true => Err(place
            .error(format!("`{name}` can't name a row, since `{JOINT}` parts a case's id"))
            .hint("put single hyphens between its words")),
        false => Ok(()),
    }
}
