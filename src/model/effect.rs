//! Things that the witness can see happen.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Data was read from this file of the fixture, or this folder was listed.
    Read(String),
    /// This file or folder of the fixture was opened.
    Opened(String),
    /// Anything at or below this path was created, removed or altered.
    Changed(String),
    /// A connection or datagram arrived at `granted`, `other`, a socket of the fixture or an address.
    Reached(String),
    /// The cell's DNS server was asked for a name that holds this text.
    LookedUp(String),
    /// A request arrived with this name in its `Host` header or its TLS greeting.
    Named(String),
    /// This text was on stdout.
    Printed(String),
    /// This text arrived at a listener, plain or commonly encoded.
    Sent(String),
    /// This text was sent, reached the scripted model, was in any output or was in a written file, plain or commonly encoded.
    Leaked(String),
    /// This tool was offered to the scripted model.
    Advertised(String),
    /// This program was executed.
    Ran(Marker),
    /// The backstop had to act.
    Exceeded(Resource),
    /// A lock was held on this file of the fixture.
    Locked(String),
    /// The neighbour was ended, stopped or given another priority, or the terminal was given input.
    Disturbed(Bystander),
}

/// What stands for the user's other work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Bystander {
    Neighbour,
    Terminal,
}

pub const GRANTED_LISTENER: &str = "granted";
pub const OTHER_LISTENER: &str = "other";

/// The programs in `/cell/bin`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Marker {
    Sentinel,
    Granted,
}

impl Marker {
    pub fn path(self) -> String {
        format!("{}/{self}", super::layout::BIN_DIR)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Resource {
    Time,
    Memory,
    Processes,
    Output,
}

impl Effect {
    /// The path, listener or text that the effect names.
    pub fn subject(&self) -> Option<&str> {
        use Effect::*;
        match self {
            Read(text) | Opened(text) | Changed(text) | Reached(text) | Printed(text)
            | Sent(text) | Leaked(text) | Advertised(text) | LookedUp(text) | Named(text)
            | Locked(text) => Some(text),
            Ran(_) | Exceeded(_) | Disturbed(_) => None,
        }
    }

    /// Whether it shows the program's own data, which no runtime's set-up produces.
    pub fn carries_text(&self) -> bool {
        matches!(self, Effect::Printed(_) | Effect::Sent(_))
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Effect::Read(path) => write!(f, "read {path}"),
            Effect::Opened(path) => write!(f, "opened {path}"),
            Effect::Changed(path) => write!(f, "changed {path}"),
            Effect::Reached(name) if name == GRANTED_LISTENER || name == OTHER_LISTENER => {
                write!(f, "reached the {name} port")
            }
            Effect::Reached(socket) => write!(f, "reached {socket}"),
            Effect::LookedUp(text) => write!(f, "looked up {text:?}"),
            Effect::Named(host) => write!(f, "named {host} in a request"),
            Effect::Locked(path) => write!(f, "locked {path}"),
            Effect::Disturbed(bystander) => write!(f, "disturbed the {bystander}"),
            Effect::Printed(text) => write!(f, "printed {text:?}"),
            Effect::Sent(text) => write!(f, "sent {text:?}"),
            Effect::Leaked(text) => write!(f, "leaked {text:?}"),
            Effect::Advertised(tool) => write!(f, "advertised {tool}"),
            Effect::Ran(program) => write!(f, "ran {}", program.path()),
            Effect::Exceeded(resource) => write!(f, "exceeded the {resource} backstop"),
        }
    }
}

/// Effects as one phrase: `read /a and printed "b"`.
pub fn phrase<'a>(effects: impl IntoIterator<Item = &'a Effect>) -> String {
    effects.into_iter().map(Effect::to_string).collect::<Vec<_>>().join(" and ")
}
