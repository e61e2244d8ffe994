//! Looks after this host: what works on it, its images, and what the lab leaves on it.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow};

use super::engine::{Docker, Embedded, Needs, Removed};
use super::image::{self, BASE_VARIABLE, Cache};
use super::suite::Plan;
use crate::model::arch::Arch;
use crate::sys::interrupts::{self, Interrupted};

/// Tells `found` of each part of the host. Returns whether cells can be built and run.
pub async fn examine(mut found: impl FnMut(&str, &Result<String>)) -> Result<bool> {
    let cache = Cache::open()?;
    let mut works = |part: &str, finding: Result<String>| {
        found(part, &finding);
        finding.is_ok()
    };
    works("cache", Ok(cache.root().display().to_string()));
    let kernel = |release| format!("kernel {release}");
    let embedded =
        works("embedded", Embedded::open(&cache, Needs::ALL).await.map(|it| kernel(it.kernel)));
    let docker = works("docker", Docker::open(&cache).await.map(|it| kernel(it.kernel)));
    let base = match image::base_in_engine() {
        Some(base) => image::identify(&base, Arch::OWN).await.map(|_| format!("base from {base}")).context("images"),
        None => version_of("mmdebstrap", &[]).await.ok_or_else(|| {
            anyhow!("images: install the mmdebstrap package, or set {BASE_VARIABLE} to an image in the Docker engine")
        }),
    };
    let base = works("images", base);
    let pip = version_of("python3", &["-m", "pip"]).await;
    let pip = works("images", pip.context("images: install the python3-pip package"));
    Ok((embedded || docker) && base && pip)
}

async fn version_of(program: &str, arguments: &[&str]) -> Option<String> {
    let mut command = tokio::process::Command::new(program);
    let output = command.args(arguments).arg("--version").output().await.ok()?;
    let said = String::from_utf8_lossy(&output.stdout);
    output.status.success().then(|| said.split_whitespace().take(2).collect::<Vec<_>>().join(" "))
}

/// Builds the images of a plan, and tells `built` each one's name and digest. Returns whether all were.
pub async fn build(
    plan: &Plan,
    arch: Arch,
    notify: fn(String),
    progress: &(dyn Fn(&str) + Sync),
    built: impl Fn(&str, &Result<String>),
) -> Result<bool> {
    let (cache, cancel) =
        (Cache::open()?.for_arch(arch).with_notices(notify), interrupts::token()?);
    let columns = plan.columns.iter().chain(plan.needed_controls().map(|(_, it)| it));
    let images = columns.map(|it| (it.competitor.image.as_str(), it.version.as_deref()));
    let compiler = plan.needs_compiler().then_some((crate::model::recipe::COMPILER, None));
    let images: BTreeSet<_> = images.chain(compiler).collect();
    let builds = images.into_iter().map(async |(recipe, version)| {
        let name = version.map_or(recipe.to_owned(), |version| format!("{recipe}@{version}"));
        let image = image::build(&cache, &plan.recipes, recipe, version, progress).await;
        let digest = image.map(|image| image.digest);
        built(&name, &digest);
        digest.is_ok()
    });
    let done = cancel.run_until_cancelled(futures_util::future::join_all(builds)).await;
    Ok(!done.ok_or(Interrupted::default())?.contains(&false))
}

pub struct Cleaned {
    /// Absent if no engine answers.
    pub docker: Option<Removed>,
    pub cache_bytes: u64,
}

pub async fn clean() -> Result<Cleaned> {
    let cache = Cache::open()?;
    let docker = match Docker::open(&cache).await {
        Ok(docker) => Some(docker.clean().await?),
        Err(_) => None,
    };
    Ok(Cleaned { docker, cache_bytes: cache.clean()? })
}
