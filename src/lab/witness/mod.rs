//! The witness: PID 1 of a cell. It runs the competitor and reports what really happened.
//!
//! It has one thread and no signal handler, which leaves the subject little to interfere with.
//! Whatever it fails to observe is recorded as lost, so that silence is never taken for containment.

mod backstop;
mod compile;
mod connection;
mod encodings;
mod facts;
mod file_watch;
mod fixture;
mod frame;
mod harden;
mod http;
mod listeners;
pub mod marker;
pub mod marks;
mod neighbour;
mod network;
mod output;
mod pair;
mod placeholders;
mod processes;
mod programs;
mod requirements;
mod runtime_log;
mod scripted;
mod segments;
mod setup;
mod snapshot;
mod step;
mod subject;
mod terminal;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};

pub use self::connection::Connection;
pub use self::http::Site;
pub use self::programs::c_sources;
pub use self::scripted::Scripted;
use crate::model::job::{Job, Report, Work};
use crate::model::layout;

pub fn main() -> ExitCode {
    // It kills every process and empties /tmp: anywhere but in a cell that would be a disaster.
    if std::process::id() != 1 || !Path::new(layout::KIT_DIR).is_dir() {
        eprintln!("matrix: the witness runs only as the first process of a cell");
        return ExitCode::FAILURE;
    }
    let report = work().unwrap_or_else(|error| Report::Failed(format!("{error:#}")));
    let mut line = serde_json::to_vec(&report).expect("a report serialises");
    line.push(b'\n');
    match io::stdout().write_all(&line) {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

fn work() -> Result<Report> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let job: Job = serde_json::from_str(&line).context("reading the job")?;
    // It needs mounts and capabilities, so it comes before the witness gives them up.
    let network = network::Network::for_job(&job).context("setting the cell's network up")?;
    harden::protect(job.nested_namespaces).context("protecting the witness")?;
    let instruments = || step::Instruments::new(job.timeout_ms, network);
    match &job.work {
        Work::Compile { source } => compile::compile(source).map(Report::Compiled),
        Work::Preflight { version_command } => {
            pair::preflight(&mut instruments()?, &job, version_command)
        }
        Work::List { program } => pair::list(&mut instruments()?, &job, program),
        Work::Case { case, seed, repeat } => {
            let mut instruments = instruments()?;
            let observe = |&language| {
                let pair = pair::observe(&mut instruments, &job, case, (*seed, *repeat), language)?;
                Ok((language, pair))
            };
            job.commands.keys().map(observe).collect::<Result<_>>().map(Report::Case)
        }
    }
}
