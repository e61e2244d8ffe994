//! The policy file of `matrix exec`: a policy, and how the in-house runtime applies it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::is_default;
use super::policy::Policy;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Confinement {
    #[serde(flatten)]
    pub policy: Policy,
    #[serde(default)]
    pub mode: Mode,
    /// Extra read-only dependency paths, such as a virtualenv.
    #[serde(default)]
    pub runtime_roots: Vec<String>,
    /// The path of an executable, to the SHA-256 that it must have.
    #[serde(default)]
    pub pins: BTreeMap<String, String>,
    /// Adds a private /tmp and home in their usual places, a passwd entry and the user's Git identity.
    #[serde(default, skip_serializing_if = "is_default")]
    pub developer: bool,
    /// Folders in which the command may connect to Unix sockets, the host's included.
    #[serde(default, skip_serializing_if = "is_default")]
    pub socket_roots: Vec<String>,
    /// TCP ports of the sandbox that this host reaches on its own loopback.
    #[serde(default, skip_serializing_if = "is_default")]
    pub publish: Vec<u16>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Mode {
    #[default]
    Required,
    /// Runs unconfined, and says so.
    Off,
}
