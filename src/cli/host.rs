//! `matrix doctor`, `build` and `clean`.

use anyhow::Result;
use clap::Args;

use super::exit::{Exit, ExitResult};
use super::options::SelectionArgs;
use super::progress::Progress;
use super::terminal::{notice, print};
use crate::lab::host;
use crate::model::arch::Arch;
use crate::model::text::one_line;

pub fn doctor() -> ExitResult {
    let show = |part: &str, finding: &Result<String>| match finding {
        Ok(detail) => print(format_args!("ok       {part}: {}", one_line(detail))),
        Err(error) => print(format_args!("missing  {}", one_line(&format!("{error:#}")))),
    };
    let works = Progress::of_builds().during(async |_| host::examine(show).await)?;
    Ok(Exit::of(!works, false))
}

#[derive(Args)]
pub struct BuildArgs {
    #[command(flatten)]
    selection: SelectionArgs,
    /// Build for amd64 or arm64; another than this host's needs qemu-user-static
    #[arg(long, value_parser = arch)]
    arch: Option<Arch>,
}

fn arch(text: &str) -> Result<Arch, &'static str> {
    text.parse().map_err(|_| "write amd64 or arm64")
}

pub fn build(BuildArgs { selection, arch }: &BuildArgs) -> ExitResult {
    let (suite, mut plan) = selection.load(None)?;
    suite.spare_compiling(&mut plan, None);
    let arch = arch.unwrap_or(Arch::OWN);
    let show = |name: &str, digest: &Result<String>| match digest {
        Ok(digest) => print(format_args!("{}  {}", &digest[..12], one_line(name))),
        Err(error) => notice(format_args!("error: {error:#}")),
    };
    let all = Progress::of_builds()
        .during(async |_| host::build(&plan, arch, notice, &|step| notice(step), show).await)?;
    Ok(Exit::of(!all, false))
}

pub fn clean() -> ExitResult {
    let cleaned = Progress::of_builds().during(async |_| host::clean().await)?;
    match cleaned.docker {
        Some(removed) => print(format_args!(
            "docker: removed {} containers, {} volumes and {} images",
            removed.containers, removed.volumes, removed.images
        )),
        None => notice("docker: no engine answers, so nothing is removed there"),
    }
    print(format_args!("cache: freed {} MB", cleaned.cache_bytes / 1_000_000));
    Ok(Exit::Done)
}
