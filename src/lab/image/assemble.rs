//! The steps of one layer, in order: parent, `apt`, the cell's fittings, `conda`, `pip`, `cargo`, `copy`, `run`, bytecode.

use std::path::Path;

use anyhow::{Context, Result};
use tokio::process::Command;

use super::build_folder::BuildFolder;
use super::files::{self, Transfer};
use super::plan::Layer;
use super::python::Python;
use super::{Cache, Image, Packages, cargo, command, conda, debian, export, root, wheels};
use crate::model::arch::Arch;
use crate::model::layout;

pub enum Parent {
    Empty,
    Image(Image),
    /// An image in the Docker engine, by its id.
    Engine(String),
}

impl Parent {
    pub fn identity(&self) -> &str {
        match self {
            Self::Empty => "",
            Self::Image(image) => &image.digest,
            Self::Engine(id) => id,
        }
    }
}

/// Fills the build folder's root, and tells what is installed in it.
pub async fn assemble(
    cache: &Cache,
    build_folder: &BuildFolder,
    layer: &Layer,
    parent: &Parent,
    step: &(dyn Fn(&str) + Sync),
) -> Result<Packages> {
    step("building");
    let mut packages = start(build_folder, layer, parent).await?;
    let mut apt = layer.apt.clone();
    if matches!(parent, Parent::Empty) {
        apt.push(debian::SHELL_PACKAGE.to_owned());
    }
    if !apt.is_empty() {
        step("unpacking Debian packages");
        let added = debian::install(build_folder, &apt).await?;
        debian::warning(&added).into_iter().for_each(cache.notify);
        packages.extend(added);
    }
    if !matches!(parent, Parent::Image(_)) {
        build_folder.blocking(|build_folder| root::fit_out(&build_folder.root())).await?;
    }
    if !layer.conda.is_empty() {
        step("installing conda packages");
        packages.extend(conda::install(build_folder, &layer.conda).await?);
    }
    if !layer.pip.is_empty() || layer.lock.is_some() {
        step("installing wheels");
        packages.extend(wheels::install(build_folder, layer).await?);
    }
    if !layer.cargo.is_empty() {
        step("compiling Rust, which can take several minutes the first time");
        cargo::install(build_folder, &layer.cargo, &cache.cargo_target()).await?;
    }
    let copies = layer.copies.clone();
    let copy = move |build_folder: &BuildFolder| {
        copies.iter().try_for_each(|(path, file)| {
            let place = files::locate(&build_folder.root(), Path::new(path))?;
            files::write(&place, &file.bytes, file.executable)
                .with_context(|| format!("cannot `copy` to {path}; name the file's full path"))
        })
    };
    build_folder.blocking(copy).await?;
    for script in &layer.run {
        step(&format!("running {:?}", crate::model::text::excerpt(script, 60)));
        let ran = run_inside(&build_folder.root(), build_folder.arch, script).await;
        ran.map_err(|error| command::with_emulator_hint(error, build_folder.arch))?;
    }
    if let Some(python) = Python::find(&build_folder.root(), build_folder.arch).await? {
        step("compiling bytecode");
        python.prepare().await?;
    }
    build_folder.blocking(|build_folder| root::seal(&build_folder.root())).await?;
    Ok(packages)
}

async fn start(build_folder: &BuildFolder, layer: &Layer, parent: &Parent) -> Result<Packages> {
    files::make_folders(&build_folder.root())?;
    match parent {
        Parent::Empty => debian::merge_usr(&build_folder.root())?,
        Parent::Engine(id) => export::unpack(build_folder, id).await?,
        Parent::Image(image) => {
            // A command could edit a hard-linked file in place, and so alter the parent.
            let transfer = if layer.run.is_empty() { Transfer::Link } else { Transfer::Copy };
            let source = image.root.clone();
            let inherit = move |build_folder: &BuildFolder| {
                files::overlay(&source, &build_folder.root(), Path::new("/"), &[], transfer)
            };
            build_folder.blocking(inherit).await?;
            return Ok(image.packages.clone());
        }
    }
    Ok(Packages::new())
}

async fn run_inside(root: &Path, arch: Arch, script: &str) -> Result<()> {
    let mut bwrap = Command::new("bwrap");
    bwrap.args([
        "--unshare-all",
        "--unshare-user",
        "--uid",
        "0",
        "--gid",
        "0",
        "--cap-drop",
        "ALL",
    ]);
    bwrap.args(["--die-with-parent", "--new-session", "--hostname", layout::HOST_NAME]);
    bwrap.arg("--bind").arg(root).arg("/");
    bwrap.args(["--proc", "/proc", "--dev", "/dev", "--tmpfs", layout::TMP, "--chdir", "/"]);
    bwrap.args(["--clearenv", "--setenv", "PATH", layout::PATH, "--setenv", "HOME", layout::TMP]);
    if arch.is_foreign() {
        // What is compiled for QEMU's default, which has every extension, runs on few real processors.
        bwrap.args(["--setenv", "QEMU_CPU", arch.modest_processor()]);
    }
    bwrap.args(["--setenv", "LANG", "C.UTF-8", "--", "/bin/sh", "-ec", script]);
    let label = format!("the `run` command {script:?}, which has no network,");
    command::run(&mut bwrap, &label, "bubblewrap").await.map(drop)
}
