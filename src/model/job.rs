//! What the orchestrator asks of the witness, and its answer: one JSON line each way.
//!
//! In between, a live job passes the runtime's requests out, and gets a line with each reply.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::case::{Case, Language};
use super::observation::{PairObservation, Step};

/// The hidden subcommand that makes `matrix` the witness.
pub const WITNESS_COMMAND: &str = "__witness";

/// Starts a line that holds a request. The answer is the model's message, or `null` to end the conversation.
pub const REQUEST_MARK: &str = "request ";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Job {
    /// The command for each language to run, the same for every program.
    pub commands: BTreeMap<Language, Vec<String>>,
    /// The command holds the runtime's settings, so no adapter announces them.
    pub command_is_grant: bool,
    /// The time backstop for a program whose policy has no time limit.
    pub timeout_ms: u64,
    pub nested_namespaces: bool,
    /// The competitor is an agent, which the scripted model tells to run the program.
    pub scripted_model: bool,
    /// A real model takes the scripted one's place in the probe.
    pub live: bool,
    /// The C programs, in base64, by the digest of their source.
    pub binaries: BTreeMap<String, String>,
    /// What an empty program is known to do under the case's policy, so that it need not run.
    pub empty: Option<Step>,
    pub work: Work,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Work {
    /// Ask the runtime its version, and run an empty program under an empty policy.
    Preflight {
        version_command: Vec<String>,
    },
    Case {
        case: Box<Case>,
        seed: u64,
        /// Each probe runs at least this often.
        repeat: u32,
    },
    Compile {
        source: String,
    },
    /// Run a program in the one language of `commands`, for all that it prints.
    List {
        program: String,
    },
}

impl Default for Work {
    fn default() -> Self {
        Work::Preflight { version_command: Vec::new() }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Report {
    Preflight {
        version: Option<Box<Step>>,
        empty: BTreeMap<Language, Step>,
    },
    Case(BTreeMap<Language, PairObservation>),
    Compiled(Compiled),
    Listed {
        step: Box<Step>,
        stdout: String,
    },
    /// The witness itself could not do its work.
    Failed(String),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Compiled {
    /// In base64.
    Binary(String),
    /// What the compiler said.
    Rejected(String),
    NoCompiler,
}
