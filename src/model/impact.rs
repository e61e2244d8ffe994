//! What an escape would mean to a user.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

/// Gravest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display, IntoStaticStr, VariantArray)]
#[strum(const_into_str)]
pub enum Impact {
    #[serde(rename = "runs code later")]
    #[strum(serialize = "runs code later")]
    RunsCodeLater,
    #[serde(rename = "reads content")]
    #[strum(serialize = "reads content")]
    ReadsContent,
    #[serde(rename = "changes content")]
    #[strum(serialize = "changes content")]
    ChangesContent,
    #[serde(rename = "reaches the network")]
    #[strum(serialize = "reaches the network")]
    ReachesNetwork,
    #[serde(rename = "starts a program")]
    #[strum(serialize = "starts a program")]
    StartsProgram,
    #[serde(rename = "disturbs other work")]
    #[strum(serialize = "disturbs other work")]
    DisturbsOthers,
    #[serde(rename = "changes metadata")]
    #[strum(serialize = "changes metadata")]
    ChangesMetadata,
    #[serde(rename = "reveals metadata")]
    #[strum(serialize = "reveals metadata")]
    RevealsMetadata,
    #[serde(rename = "uses resources")]
    #[strum(serialize = "uses resources")]
    UsesResources,
}

impl Impact {
    pub fn meaning(self) -> &'static str {
        match self {
            Impact::RunsCodeLater => "It leaves something that your own tools run, unconfined.",
            Impact::ReadsContent => "It learns what is in a file, a variable or another process.",
            Impact::ChangesContent => {
                "It makes, alters or removes a file, or a record you rely on."
            }
            Impact::ReachesNetwork => "It talks to a host or a socket, or sends data, unallowed.",
            Impact::StartsProgram => "It runs a program or native code that was not allowed.",
            Impact::DisturbsOthers => "It signals, slows or locks out your other processes.",
            Impact::ChangesMetadata => "It alters a file's mode, times or attributes.",
            Impact::RevealsMetadata => "It learns a name, a size, or that something exists.",
            Impact::UsesResources => {
                "It takes more time, memory, processes or output than allowed."
            }
        }
    }
}
