//! Compiles each C program once in a run, in a cell of its own. No competitor sees a compiler.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow, bail};
use tokio::sync::OnceCell;

use super::shared::Shared;
use crate::lab::engine::Stage;
use crate::lab::witness;
use crate::model::digest;
use crate::model::job::{Compiled, Job, Report, Work};
use crate::model::recipe::COMPILER;

#[derive(Default)]
pub struct Compiler {
    /// A failure is kept too, or each cell would try the build again.
    stage: OnceCell<Result<Stage, String>>,
    by_digest: Mutex<HashMap<String, Arc<OnceCell<Compiled>>>>,
}

impl Compiler {
    /// What [`Job::binaries`] must hold.
    pub async fn binaries(
        &self,
        shared: &Shared<'_>,
        job: &Job,
    ) -> Result<BTreeMap<String, String>> {
        let mut binaries = BTreeMap::new();
        for source in witness::c_sources(job) {
            let digest = digest::of_bytes(source.as_bytes());
            let once = self.slot_of(&digest);
            match once.get_or_try_init(|| self.compile(shared, source)).await? {
                Compiled::Binary(binary) => drop(binaries.insert(digest, binary.clone())),
                Compiled::Rejected(why) => bail!("the case's C program does not compile: {why}"),
                Compiled::NoCompiler => {}
            }
        }
        Ok(binaries)
    }

    fn slot_of(&self, digest: &str) -> Arc<OnceCell<Compiled>> {
        let mut slots = self.by_digest.lock().expect("no holder panics");
        slots.entry(digest.to_owned()).or_default().clone()
    }

    async fn compile(&self, shared: &Shared<'_>, source: String) -> Result<Compiled> {
        let build = async || shared.stage(COMPILER, None).await.map_err(|why| format!("{why:#}"));
        let stage = self.stage.get_or_init(build).await.as_ref().map_err(|why| anyhow!("{why}"))?;
        let job = Job { work: Work::Compile { source }, ..Job::default() };
        match shared.run_job(stage, job).await.context("compiling a C program")? {
            Report::Compiled(compiled) => Ok(compiled),
            _ => bail!("the witness reported on other work"),
        }
    }
}
