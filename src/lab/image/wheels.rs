//! Python wheels, chosen for the image and installed by the host's pip. No package's code runs.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use tokio::process::Command;

use super::build_folder::BuildFolder;
use super::files::{self, Transfer};
use super::plan::Layer;
use super::python::{Facts, Python};
use super::{Packages, command};

const CROSS_PIP: &str = include_str!("cross_pip.py");
const SCRIPTS: &str = "/usr/local/bin";

struct Distribution {
    version: String,
    metadata: PathBuf,
}

pub async fn install(build_folder: &BuildFolder, layer: &Layer) -> Result<Packages> {
    let python = Python::find(&build_folder.root(), build_folder.arch)
        .await?
        .context("`pip` needs python3 in the image; add `from = \"base\"` to the recipe")?;
    let mut pip = pip_for(&python, build_folder.arch.machine());
    pip.arg("--target").arg(build_folder.path("wheels"));
    pip.env("TMPDIR", build_folder.temporary());
    if let Some(lock) = &layer.lock {
        let file = build_folder.path("requirements.txt");
        files::write(&file, lock.as_bytes(), false)?;
        pip.args(["--require-hashes", "--requirement"]).arg(file);
    } else {
        pip.arg("--").args(&layer.pip);
    }
    command::run(&mut pip, "pip", "python3-pip").await.map_err(|error| with_fix(error, layer))?;

    let site = python.facts.site;
    let packages = build_folder.blocking(move |build_folder| merge(build_folder, &site)).await?;
    if layer.lock.is_some() {
        check_lock_is_current(layer, &packages)?;
    }
    Ok(packages)
}

fn pip_for(python: &Python, machine: &str) -> Command {
    let [major, minor, patch] = python.facts.version;
    let version = format!("{major}.{minor}.{patch}");
    let mut pip = Command::new("python3");
    // With `-c`, modules in the working directory would be importable.
    pip.current_dir("/").args(["-c", CROSS_PIP]).arg(&python.executable).args([&version, machine]);
    pip.args(["install", "--quiet", "--no-input", "--disable-pip-version-check", "--no-compile"]);
    pip.args(["--no-user", "--no-warn-conflicts", "--only-binary=:all:", "--implementation=cp"]);
    pip.arg(format!("--python-version={version}")).arg(format!("--abi=cp{major}{minor}"));
    pip.args(platforms(&python.facts, machine).iter().map(|tag| format!("--platform={tag}")));
    pip.env("PIP_REQUIRE_VIRTUALENV", "0").env("PIP_ROOT_USER_ACTION", "ignore");
    pip
}

/// Wheel tags that the image's C library can run, best first. pip infers no older ones by itself.
fn platforms(facts: &Facts, machine: &str) -> Vec<String> {
    let families: Vec<String> = match facts.glibc {
        Some(newest) => (5..=newest)
            .rev()
            .map(|minor| format!("manylinux_2_{minor}"))
            .chain(["manylinux2014".to_owned()])
            .collect(),
        None => vec!["musllinux_1_2".to_owned(), "musllinux_1_1".to_owned()],
    };
    families.iter().map(|family| format!("{family}_{machine}")).collect()
}

fn merge(build_folder: &BuildFolder, site: &Path) -> Result<Packages> {
    let (root, wheels) = (build_folder.root(), build_folder.path("wheels"));
    let added = distributions(&wheels)?;
    for (name, inherited) in distributions(&files::resolve(&root, site)?)? {
        if added.contains_key(&name) {
            uninstall(&root, site, &inherited)?;
        }
    }
    let scripts = wheels.join("bin");
    if scripts.is_dir() {
        // Some wheels don't mark their program as executable.
        for script in fs::read_dir(&scripts)? {
            fs::set_permissions(script?.path(), fs::Permissions::from_mode(0o755))?;
        }
        files::overlay(&scripts, &root, Path::new(SCRIPTS), &[], Transfer::Link)?;
        files::remove(&scripts)?;
    }
    files::make_folders(&wheels)?;
    files::overlay(&wheels, &root, site, &[], Transfer::Link)?;
    Ok(added.into_iter().map(|(name, found)| (name, found.version)).collect())
}

/// Removes the parent's version of a package, whose leftover modules would stay importable.
fn uninstall(root: &Path, site: &Path, distribution: &Distribution) -> Result<()> {
    let record = fs::read_to_string(distribution.metadata.join("RECORD")).unwrap_or_default();
    for path in record.lines().filter_map(|line| line.rsplitn(3, ',').nth(2)) {
        let path = match path.split_once("../bin/") {
            Some((_, script)) => Path::new(SCRIPTS).join(script),
            None => site.join(path.trim_matches('"')),
        };
        files::remove(&files::locate(root, &path)?)?;
    }
    files::remove(&distribution.metadata)
}

fn distributions(site: &Path) -> Result<BTreeMap<String, Distribution>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(site).into_iter().flatten() {
        let metadata = entry?.path();
        let folder = metadata.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if let Some((name, version)) =
            folder.strip_suffix(".dist-info").and_then(|stem| stem.rsplit_once('-'))
        {
            found.insert(key(name), Distribution { version: version.to_owned(), metadata });
        }
    }
    Ok(found)
}

fn key(name: &str) -> String {
    format!("pip:{}", name.to_lowercase().replace(['_', '.'], "-"))
}

/// A lock that was not remade after the recipe changed would install another version in silence.
fn check_lock_is_current(layer: &Layer, installed: &Packages) -> Result<()> {
    let release = |version: &str| version.trim().trim_end_matches(".0").to_owned();
    for requirement in layer.pip.iter().filter(|requirement| !requirement.contains(';')) {
        let name = requirement.split(|each| "[=<>!~@ ".contains(each)).next().unwrap_or_default();
        let pin = requirement.split_once("==").map(|(_, pin)| pin).filter(|pin| !pin.contains('*'));
        let locked = installed.get(&key(name));
        ensure!(
            locked.is_some_and(|locked| pin.is_none_or(|pin| release(pin) == release(locked))),
            "the recipe asks for {requirement}, but its lock has {}; run `scripts/lock-recipe {}`",
            locked.map_or("no such package", String::as_str),
            layer.name
        );
    }
    Ok(())
}

fn with_fix(error: anyhow::Error, layer: &Layer) -> anyhow::Error {
    let text = format!("{error:#}");
    let unmatched = text.split_once("No matching distribution found for ");
    if text.contains("Retrying (") {
        anyhow!(
            "{text}\nCheck the network, or set PIP_INDEX_URL to an index that this host can reach."
        )
    } else if let Some(requirement) = unmatched.and_then(|(_, rest)| rest.lines().next()) {
        anyhow!(
            "{requirement} does not exist as a wheel for the image's Python and platform; \
             check the name and the version\n{text}"
        )
    } else if layer.lock.is_some() && text.to_lowercase().contains("hashes") {
        anyhow!("{text}\nIf the recipe changed, run `scripts/lock-recipe {}`.", layer.name)
    } else {
        error
    }
}
