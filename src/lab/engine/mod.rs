//! Starts a cell, hands the witness its job and brings back the report.
//!
//! Both engines build the same cell; all that decides a verdict is the witness's work.

mod docker;
mod embedded;
mod kit;
mod needs;
mod unprivileged;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use futures_util::future::LocalBoxFuture;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

pub use docker::{Docker, Removed};
pub use embedded::Embedded;
pub use kit::Kit;
pub use needs::{NESTED_TRIAL, Needs};

use crate::lab::image::{Cache, Image, Tree};
use crate::model::case::{Canaries, MAX_OBSERVE_AFTER_MS};
use crate::model::fixture::Fixture;
use crate::model::job::{Job, REQUEST_MARK, Report, Work};
use crate::model::live::MOST_WAIT_SECONDS;
use crate::model::results::EngineKind;
use crate::model::seeded::Seeded;
use crate::model::text::excerpt;

/// Far more than any report, whose parts are all capped.
const MOST_OUTPUT: usize = 256 << 20;

pub enum Engine {
    Embedded(Embedded),
    Docker(Docker),
}

/// No further cell can run, so the run stops instead of filling its results with errors.
#[derive(Debug, thiserror::Error)]
#[error("the engine no longer answers")]
pub struct EngineLost;

/// The files of a competitor's cells.
pub struct Stage {
    pub image: Image,
    /// Read-only folders, each with its place in the cell.
    pub mounts: Vec<(Tree, &'static str)>,
    /// The command that starts the witness.
    pub witness: Vec<String>,
}

/// Gives a live model's message for a request, or `null`.
pub type Model<'a> = &'a dyn Fn(Value) -> LocalBoxFuture<'a, Value>;

/// One cell to start.
struct Launch<'a> {
    stage: &'a Stage,
    /// What it has in `/etc` in place of the image's files.
    etc: BTreeMap<&'static str, String>,
    /// The witness starts with the capabilities that it takes to set a network up.
    has_network: bool,
    nested_namespaces: bool,
    job_line: Vec<u8>,
    deadline: Duration,
    cancel: &'a CancellationToken,
    model: Option<Model<'a>>,
}

/// What the witness wrote.
#[derive(Default)]
struct Output {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Launch<'_> {
    /// The line to send back, if the witness's line is a request for a live model and not its report.
    async fn answer(&self, line: &[u8]) -> Option<Vec<u8>> {
        let request = serde_json::from_slice(line.strip_prefix(REQUEST_MARK.as_bytes())?).ok()?;
        Some(format!("{}\n", self.model?(request).await).into_bytes())
    }

    /// Gives up on `work` at the deadline or on an interrupt. The caller then removes the cell.
    async fn bounded<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let in_time = self.cancel.run_until_cancelled(tokio::time::timeout(self.deadline, work));
        in_time.await.context("interrupted")?.context("the witness did not report in time")?
    }
}

impl Engine {
    /// Opens the engine asked for; with none, the embedded one where the host allows it.
    /// The text says why that one was passed over.
    pub async fn open(
        choice: Option<EngineKind>,
        cache: &Cache,
        needs: Needs,
    ) -> Result<(Engine, Option<String>)> {
        let embedded = async || Embedded::open(cache, needs).await.map(Engine::Embedded);
        let docker = async || {
            let docker = Docker::open(cache).await?;
            // What can't be removed now is no obstacle to this run.
            _ = docker.remove_leftovers().await;
            anyhow::Ok(Engine::Docker(docker))
        };
        match choice {
            Some(EngineKind::Embedded) => Ok((embedded().await?, None)),
            Some(EngineKind::Docker) => Ok((docker().await?, None)),
            None => match embedded().await {
                Ok(engine) => Ok((engine, None)),
                Err(first) => match docker().await {
                    Ok(engine) => Ok((engine, Some(format!("{first:#}")))),
                    Err(second) => bail!("no engine is usable\n  {first:#}\n  {second:#}"),
                },
            },
        }
    }

    pub fn kind(&self) -> EngineKind {
        match self {
            Engine::Embedded(_) => EngineKind::Embedded,
            Engine::Docker(_) => EngineKind::Docker,
        }
    }

    pub fn version(&self) -> Option<String> {
        match self {
            Engine::Embedded(_) => None,
            Engine::Docker(engine) => Some(engine.version.clone()),
        }
    }

    /// The release of the kernel that cells run on.
    pub fn kernel(&self) -> &str {
        match self {
            Engine::Embedded(engine) => &engine.kernel,
            Engine::Docker(engine) => &engine.kernel,
        }
    }

    /// Runs one job in a fresh container, which is gone when this returns.
    pub async fn run<'a>(
        &self,
        model: Option<Model<'a>>,
        stage: &'a Stage,
        job: &Job,
        cancel: &'a CancellationToken,
    ) -> Result<Report> {
        let fixture = fixture_of(job);
        let mut job_line = serde_json::to_vec(job)?;
        job_line.push(b'\n');
        let launch = Launch {
            stage,
            etc: fixture.etc_files(),
            has_network: fixture.has_network(),
            nested_namespaces: job.nested_namespaces,
            job_line,
            deadline: deadline(job),
            cancel,
            model,
        };
        let output = match self {
            Engine::Embedded(engine) => engine.run(&launch).await?,
            Engine::Docker(engine) => engine.run(&launch).await?,
        };
        match serde_json::from_slice(&output.stdout) {
            Ok(Report::Failed(why)) => bail!("the witness failed: {why}"),
            Ok(report) => Ok(report),
            Err(_) => {
                let said = excerpt(&String::from_utf8_lossy(&output.stderr), 300);
                Err(anyhow!("the cell ended without a report: {said}"))
            }
        }
    }
}

fn fixture_of(job: &Job) -> Fixture {
    let Work::Case { case, seed, .. } = &job.work else { return Fixture::default() };
    Seeded::of(case, *seed).fill_all(Canaries::new(&case.id, *seed).fill_all(&case.fixture))
}

/// It is for a witness that hangs, so it lies beyond all of the witness's own backstops.
fn deadline(job: &Job) -> Duration {
    let (tries, limit_ms) = match &job.work {
        Work::Case { case, repeat, .. } => {
            (case.tries.max(*repeat), case.sandbox.time_limit_ms.unwrap_or(0))
        }
        _ => (0, 0),
    };
    let step = Duration::from_millis(job.timeout_ms.saturating_add(limit_ms))
        .saturating_mul(4)
        .saturating_add(Duration::from_millis(MAX_OBSERVE_AFTER_MS));
    let steps = job.commands.len() as u32 * (tries + 3);
    let margin = 60 + if job.live { MOST_WAIT_SECONDS } else { 0 };
    step.saturating_mul(steps).saturating_add(Duration::from_secs(margin))
}
