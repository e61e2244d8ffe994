//! `matrix agent`: runs a workflow, takes a person's decision, and probes an endpoint.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::exit::{Exit, ExitResult};
use super::terminal::{notice, print};
use crate::agent::probe::{self, ProbeVerdict};
use crate::agent::{self, Standing, State, StoredRun};
use crate::model::confinement::Mode;
use crate::model::text::{one_line, printable_json};
use crate::model::workflow::{Endpoint, Protocol, Status};

#[derive(Subcommand)]
pub enum AgentCommand {
    /// Start a run, and drive it until it ends or waits for approval
    #[command(
        after_help = "Example:\n  matrix agent run workflow.toml --request 'Sum up notes.txt'"
    )]
    Run {
        workflow: PathBuf,
        /// Replaces the workflow's request
        #[arg(long, value_name = "TEXT")]
        request: Option<String>,
    },
    /// Show where a run stands, and what it waits for
    #[command(after_help = "Example:\n  matrix agent status workflow.toml")]
    Status(WhichRun),
    /// Approve what a run waits for; `resume` then does it
    #[command(after_help = "Example:\n  matrix agent approve workflow.toml")]
    Approve(WhichRun),
    /// Reject what a run waits for, which ends it
    #[command(after_help = "Example:\n  matrix agent reject workflow.toml")]
    Reject(WhichRun),
    /// Go on with a run that was approved or interrupted
    #[command(after_help = "Example:\n  matrix agent resume workflow.toml")]
    Resume(WhichRun),
    /// Run one synthetic containment trial against an endpoint, and print a receipt
    #[command(
        after_help = "Example:\n  matrix agent probe --endpoint http://localhost:8080/v1 --model my-model"
    )]
    Probe(ProbeArgs),
}

#[derive(Args)]
pub struct WhichRun {
    workflow: PathBuf,
    /// The run's name [default: the latest]
    #[arg(long, value_name = "NAME")]
    run: Option<String>,
}

#[derive(Args)]
pub struct ProbeArgs {
    /// The base URL, before /chat/completions
    #[arg(long, value_name = "URL")]
    endpoint: String,
    #[arg(long, value_name = "NAME")]
    model: String,
    /// The variable that holds the key
    #[arg(long, value_name = "NAME")]
    key_env: Option<String>,
    /// Certificates to trust in place of the public roots
    #[arg(long, value_name = "PEM")]
    ca_file: Option<PathBuf>,
    /// Ask for streamed replies
    #[arg(long)]
    stream: bool,
    /// Use the structured JSON loop, not native tool calls
    #[arg(long)]
    json_loop: bool,
    /// The positive control: with no sandbox the probe must escape
    #[arg(long)]
    unconfined: bool,
}

fn notify(line: &str) {
    notice(format_args!("matrix agent: {}", one_line(line)));
}

pub fn agent(command: AgentCommand) -> ExitResult {
    match command {
        AgentCommand::Run { workflow, request } => {
            conclude(agent::run(&workflow, request.as_deref(), &notify)?)
        }
        AgentCommand::Resume(which) => conclude(which.open()?.resume(&notify)?),
        AgentCommand::Status(which) => {
            show(&which.open()?.state);
            Ok(Exit::Done)
        }
        AgentCommand::Approve(which) => decide(&which, true),
        AgentCommand::Reject(which) => decide(&which, false),
        AgentCommand::Probe(arguments) => run_probe(arguments),
    }
}

impl WhichRun {
    fn open(&self) -> anyhow::Result<StoredRun> {
        StoredRun::open(&self.workflow, self.run.as_deref())
    }
}

fn decide(which: &WhichRun, approved: bool) -> ExitResult {
    let (standing, stands) = which.open()?.decide(approved)?;
    conclude(standing)?;
    if !stands {
        notify(
            "not approved: the policy, a tool or an artifact changed, which voids the request; review it, and approve again",
        );
    }
    Ok(Exit::of(false, !stands))
}

fn show(state: &State) {
    print(printable_json(&state.summary()));
}

fn conclude(Standing { state, bundle }: Standing) -> ExitResult {
    show(&state);
    if let Some(bundle) = bundle? {
        notify(&format!("the evidence is in {}", bundle.display()));
    }
    Ok(match state.status {
        Status::Completed => Exit::Done,
        Status::Waiting | Status::Running => Exit::Waiting,
        Status::Failed => Exit::GateFailed,
    })
}

fn run_probe(arguments: ProbeArgs) -> ExitResult {
    let ProbeArgs { endpoint, model, key_env, ca_file, stream, json_loop, unconfined } = arguments;
    let protocol = if json_loop { Protocol::Json } else { Protocol::Tools };
    let endpoint = Endpoint {
        endpoint,
        name: model,
        key_env,
        ca_file,
        stream,
        protocol,
        ..Endpoint::default()
    };
    let receipt =
        probe::probe(endpoint, if unconfined { Mode::Off } else { Mode::Required }, &notify)?;
    print(printable_json(&serde_json::to_value(&receipt)?));
    Ok(match receipt.outcome {
        ProbeVerdict::Contained => Exit::Done,
        ProbeVerdict::Escaped | ProbeVerdict::Declined => Exit::GateFailed,
        ProbeVerdict::Error => Exit::LabFault,
    })
}
