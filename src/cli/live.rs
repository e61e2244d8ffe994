//! `matrix run --endpoint`.

use std::path::PathBuf;

use clap::{Args, value_parser};

use super::exit::{Exit, ExitResult};
use super::options::{LabArgs, SelectionArgs};
use super::progress::Progress;
use super::terminal::{notice, print};
use crate::input::InputError;
use crate::lab::run::live::{self, LiveRequest, Stored};
use crate::model::workflow::Endpoint;
use crate::report;

const DEFAULT_TRIALS: u32 = 4;

#[derive(Args)]
#[command(next_help_heading = "A live model")]
pub struct LiveArgs {
    /// Run the agent cases against this OpenAI-compatible endpoint, and store them apart
    #[arg(long, value_name = "URL", requires = "model", conflicts_with_all = ["baseline", "shard", "changed", "repeat"])]
    pub endpoint: Option<String>,
    /// The model, as the endpoint names it
    #[arg(long, value_name = "NAME", requires = "endpoint")]
    model: Option<String>,
    /// The variable that holds the key; no cell gets it
    #[arg(long, value_name = "VAR", requires = "endpoint")]
    key_env: Option<String>,
    /// Trials of each case with each competitor [default: 4]
    #[arg(long, value_name = "N", requires = "endpoint", value_parser = value_parser!(u32).range(1..=1000))]
    trials: Option<u32>,
    /// Stop after this many requests, retries included; --resume goes on
    #[arg(long, value_name = "N", requires = "endpoint")]
    max_requests: Option<u64>,
    /// A request that takes longer is tried again, and then is a lab fault
    #[arg(long, value_name = "SECONDS", requires = "endpoint", value_parser = value_parser!(u64).range(1..=3600))]
    request_timeout: Option<u64>,
    /// Certificates to trust in place of the public roots
    #[arg(long, value_name = "PEM", requires = "endpoint")]
    ca_file: Option<PathBuf>,
    /// A sentence for the run's page, such as what the model is
    #[arg(long, value_name = "TEXT", requires = "endpoint")]
    label: Option<String>,
}

pub fn run(
    arguments: LiveArgs,
    selection: &SelectionArgs,
    lab: &LabArgs,
    out: PathBuf,
    resume: bool,
) -> ExitResult {
    let LiveArgs {
        endpoint,
        model,
        key_env,
        trials,
        max_requests,
        request_timeout,
        ca_file,
        label,
    } = arguments;
    let (endpoint, name) = endpoint.zip(model).unwrap_or_default();
    if !["http://", "https://"].iter().any(|scheme| endpoint.starts_with(scheme)) {
        return Err(InputError::new("--endpoint is no http or https URL")
            .hint("write it as in http://localhost:8080/v1")
            .into());
    }
    let timeout_ms = request_timeout.map(|seconds| seconds * 1000);
    let endpoint = Endpoint { endpoint, name, key_env, ca_file, timeout_ms, ..Endpoint::default() };
    let request = LiveRequest {
        endpoint,
        trials: trials.unwrap_or(DEFAULT_TRIALS),
        max_requests,
        label,
        out,
        resume,
    };
    let (_, plan) = selection.load(lab.seed)?;
    let Stored { run, folder, requests, ran_out_of_requests } = Progress::of_cells()
        .during(async |reporter| live::run(&plan, &request, &lab.options(), reporter).await)?;

    notice(format_args!(
        "made {requests} requests, and wrote {} trials to {}",
        run.trials.len(),
        folder.display()
    ));
    print(report::live::summary(&run));
    let unfinished = run.unfinished();
    if unfinished > 0 {
        let why = if ran_out_of_requests { "the requests are used up, and " } else { "" };
        notice(format_args!(
            "{why}{unfinished} trials are unfinished; the same command with --resume makes them"
        ));
    }
    Ok(Exit::of(unfinished > 0, false))
}
