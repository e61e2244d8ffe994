//! Compiles each C program once in a run, in a cell of its own. No competitor sees a compiler.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use tokio::sync::OnceCell;

use super::shared::Shared;
use crate::lab::engine::Stage;
use crate::lab::witness;
use crate::model::digest;
use crate::model::job::{Compiled, Job, Report, Work};
use crate::model::recipe::COMPILER;

/// [`Shared::run_job`], once its C programs are compiled.
pub async fn run_programs(shared: &Shared<'_>, stage: &Stage, mut job: Job) -> Result<Report> {
    for source in witness::c_sources(&job) {
        let digest = digest::of_bytes(source.as_bytes());
        match slot_of(shared, &digest).get_or_try_init(|| compile(shared, source)).await? {
            Compiled::Binary(binary) => drop(job.binaries.insert(digest, binary.clone())),
            Compiled::Rejected(why) => bail!("the case's C program does not compile: {why}"),
            Compiled::NoCompiler => {}
        }
    }
    shared.run_job(stage, job).await
}

fn slot_of(shared: &Shared<'_>, digest: &str) -> Arc<OnceCell<Compiled>> {
    let mut slots = shared.compiled.lock().expect("no holder panics");
    slots.entry(digest.to_owned()).or_default().clone()
}

async fn compile(shared: &Shared<'_>, source: String) -> Result<Compiled> {
    let build = async || shared.stage(COMPILER, None).await.map_err(|why| format!("{why:#}"));
    let stage =
        shared.compiler.get_or_init(build).await.as_ref().map_err(|why| anyhow!("{why}"))?;
    let job = Job { work: Work::Compile { source }, ..Job::default() };
    match shared.run_job(stage, job).await.context("compiling a C program")? {
        Report::Compiled(compiled) => Ok(compiled),
        _ => bail!("the witness reported on other work"),
    }
}
