//! A recipe's `conda` step: packages of conda-forge, installed by the host's micromamba.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tokio::process::Command;

use super::build_folder::BuildFolder;
use super::{Packages, command, files};
use crate::model::arch::Arch;

const PREFIX: &str = "/opt/conda";

#[derive(Deserialize)]
struct Installed {
    name: String,
    version: String,
}

pub async fn install(build_folder: &BuildFolder, specifications: &[String]) -> Result<Packages> {
    ensure!(
        which::which("micromamba").is_ok(),
        "this recipe needs micromamba on the host; see https://mamba.readthedocs.io"
    );
    let prefix = files::locate(&build_folder.root(), Path::new(PREFIX))?;
    ensure!(!prefix.exists(), "{PREFIX} exists already; put all `conda` packages in one recipe");
    let mut micromamba = Command::new("micromamba");
    micromamba.args([
        "create",
        "--yes",
        "--quiet",
        "--override-channels",
        "--channel",
        "conda-forge",
    ]);
    micromamba.args(["--always-copy", "--relocate-prefix", PREFIX]).arg("--prefix").arg(&prefix);
    micromamba.arg("--root-prefix").arg(build_folder.path("conda")).args(specifications);
    micromamba.arg("--platform").arg(match build_folder.arch {
        Arch::Amd64 => "linux-64",
        Arch::Arm64 => "linux-aarch64",
    });
    // It would list the prefix, which is about to move, among the user's environments.
    micromamba.env("MAMBA_REGISTER_ENVS", "false");
    command::run(&mut micromamba, "micromamba", "micromamba").await?;

    let (records, mut packages) = (prefix.join("conda-meta"), Packages::new());
    for entry in records.read_dir()? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "json") {
            let Installed { name, version } = serde_json::from_slice(&std::fs::read(&path)?)
                .with_context(|| format!("reading {}", path.display()))?;
            packages.insert(format!("conda:{name}"), version);
        }
    }
    // The records hold times, and paths of this host.
    files::remove(&records)?;
    Ok(packages)
}
