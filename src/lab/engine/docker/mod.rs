//! The docker engine: one container per cell, through the Engine API.
//!
//! Nothing is bind-mounted, so the engine may be on another host.

mod clean;
mod connection;
mod container;
mod content;
mod podman;
mod upload;

use std::hash::{BuildHasher, RandomState};

use anyhow::{Context, Result, anyhow, ensure};
use bollard::container::LogOutput;
use bollard::errors::Error;
use bollard::models::ContainerCreateBody;
use bollard::query_parameters::{
    AttachContainerOptions, CreateContainerOptions, RemoveContainerOptions,
};
use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;

pub use self::clean::Removed;
use self::connection::{Dropped, PAUSES, dropped};
use super::{Launch, MOST_OUTPUT, Output};
use crate::lab::image::Cache;

pub struct Docker {
    client: bollard::Docker,
    cache: Cache,
    uploads: upload::Uploads,
    is_podman: bool,
    pub version: String,
    pub kernel: String,
}

impl Docker {
    pub async fn open(cache: &Cache) -> Result<Self> {
        let advice = "start Docker, or choose one with `docker context use` or DOCKER_HOST, and check that this user may use it";
        let client = crate::lab::docker::connect()
            .await
            .map_err(|error| anyhow!("docker: no engine answers ({error:#}); {advice}"))?;
        let version = client.version().await.context("docker: asking the engine its version")?;
        let is_podman = podman::answered(&version);
        let (theirs, ours) = (version.arch.unwrap_or_default(), crate::model::results::arch());
        ensure!(
            theirs == ours,
            "docker: the engine runs on {theirs}, and this binary is for {ours}"
        );
        let kernel = version.kernel_version.unwrap_or_default();
        let product = if is_podman { "Podman" } else { "Docker" };
        let version = format!("{product} {}", version.version.unwrap_or_default());
        let (cache, uploads) = (cache.clone(), Default::default());
        Ok(Docker { client, cache, uploads, is_podman, version, kernel })
    }

    /// A cell whose connection dropped gets one more try, in a fresh container.
    pub(super) async fn run(&self, launch: &Launch<'_>) -> Result<Output> {
        // A conversation can't be taken back.
        let mut may_retry = launch.model.is_none();
        loop {
            let error = match self.attempt(launch).await {
                Ok(output) => return Ok(output),
                Err(error) => error,
            };
            let answer = launch.cancel.run_until_cancelled(self.expect_answer()).await;
            answer.context("interrupted")??;
            if !(dropped(&error) && std::mem::take(&mut may_retry)) {
                return Err(error);
            }
        }
    }

    async fn attempt(&self, launch: &Launch<'_>) -> Result<Output> {
        let image =
            self.image(&launch.stage.image).await.context("loading the image into Docker")?;
        let volumes = self.volumes(launch, &image).await.context("loading files into Docker")?;
        ensure!(!launch.cancel.is_cancelled(), "interrupted");
        let mut cell = container::cell(image, volumes, launch);
        if self.is_podman {
            podman::adapt(&mut cell, launch);
        }
        self.with_container("matrix-cell", cell, async |id| {
            launch.bounded(self.converse(id, launch)).await
        })
        .await
    }

    /// Removes the container whatever becomes of `work`. Auto-removal would race with its use.
    async fn with_container<T>(
        &self,
        prefix: &str,
        body: ContainerCreateBody,
        work: impl AsyncFnOnce(&str) -> Result<T>,
    ) -> Result<T> {
        // By a name of ours, it can be removed even if the answer with its id is lost.
        let name = unique(prefix);
        let named = CreateContainerOptions { name: Some(name.clone()), ..Default::default() };
        let outcome = match self.client.create_container(Some(named), body).await {
            Ok(_) => work(&name).await,
            Err(error) => Err(error).context("creating a container"),
        };
        match self.remove(&name).await {
            // Work that was done stays done when the engine goes: its container has stopped.
            Err(error) if outcome.is_ok() && !dropped(&error) => Err(error),
            _ => outcome,
        }
    }

    /// Tries again, since Podman refuses a container that stops by itself meanwhile.
    async fn remove(&self, id: &str) -> Result<()> {
        let mut removed = Ok(None);
        for pause in PAUSES {
            tokio::time::sleep(pause).await;
            let options = RemoveContainerOptions { force: true, ..Default::default() };
            removed = found(self.client.remove_container(id, Some(options)).await);
            if removed.is_ok() {
                break;
            }
        }
        removed.map(drop).context("removing a container")
    }

    async fn converse(&self, id: &str, launch: &Launch<'_>) -> Result<Output> {
        let all = AttachContainerOptions {
            stdin: true,
            stdout: true,
            stderr: true,
            stream: true,
            ..Default::default()
        };
        let mut attached =
            self.client.attach_container(id, Some(all)).await.context("attaching to the cell")?;
        self.client.start_container(id, None).await.context("starting the cell")?;
        attached.input.write_all(&launch.job_line).await.context(Dropped)?;
        attached.input.flush().await.context(Dropped)?;
        let mut output = Output::default();
        while !output.stdout.ends_with(b"\n") {
            match attached.output.next().await.transpose().context(Dropped)? {
                Some(LogOutput::StdOut { message }) => output.stdout.extend(message),
                Some(other) => output.stderr.extend(other.into_bytes()),
                None => {
                    // A piece of a report is no report.
                    output.stdout.clear();
                    drop(attached);
                    ensure!(self.witness_died(id).await?, Dropped);
                    break;
                }
            }
            ensure!(
                output.stdout.len() + output.stderr.len() < MOST_OUTPUT,
                "the report is too large"
            );
            if output.stdout.ends_with(b"\n")
                && let Some(answer) = launch.answer(&output.stdout).await
            {
                attached.input.write_all(&answer).await.context(Dropped)?;
                attached.input.flush().await.context(Dropped)?;
                output.stdout.clear();
            }
        }
        Ok(output)
    }
}

/// A name that no other process uses, on any host.
fn unique(prefix: &str) -> String {
    format!("{prefix}-{:016x}", RandomState::new().hash_one(std::process::id()))
}

/// Turns "no such thing" into `None`.
fn found<T>(answer: Result<T, Error>) -> Result<Option<T>> {
    match answer {
        Ok(value) => Ok(Some(value)),
        Err(Error::DockerResponseServerError { status_code: 404, .. }) => Ok(None),
        Err(error) => Err(error.into()),
    }
}
