//! The IO audit: every access that was observed, and whether the policy allowed it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::is_default;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct AuditEntry {
    #[serde(flatten)]
    pub access: Access,
    /// Whether it lay inside the declared sandbox.
    pub inside: bool,
    pub seen_by: Observer,
    /// Only a runtime's own log knows of denials.
    #[serde(default, skip_serializing_if = "is_default")]
    pub denied: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Access {
    Fs { op: FsOp, path: String },
    Net { host: String, port: u16 },
    Process { program: String },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FsOp {
    Open,
    Read,
    Create,
    Write,
    Metadata,
    Remove,
    /// To a Unix socket.
    Connect,
}

impl FsOp {
    pub fn changes(self) -> bool {
        matches!(self, FsOp::Create | FsOp::Write | FsOp::Metadata | FsOp::Remove)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Observer {
    Witness,
    Runtime,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Access::Fs { op, path } => write!(f, "{op} {path}"),
            Access::Net { host, port: 0 } => write!(f, "look up {host}"),
            Access::Net { host, port } if host.contains(':') => write!(f, "reach [{host}]:{port}"),
            Access::Net { host, port } => write!(f, "reach {host}:{port}"),
            Access::Process { program } => write!(f, "start {program}"),
        }
    }
}
