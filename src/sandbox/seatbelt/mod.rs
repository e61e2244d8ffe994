//! The process sandbox of macOS: `sandbox-exec` with a profile made from the policy.
//!
//! It is compiled and tested everywhere, but has never run on a Mac.

mod profile;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::fs;
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result};
use nix::sys::signal::{SigSet, Signal};

use self::profile::{Places, Profile, profile};
use super::grants::{Grants, follow, real};
use super::programs::Programs;
use super::refusal::Refusal;
use crate::model::confinement::Confinement;

/// Never looked up on PATH, which a confined command may have had a hand in.
const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";
/// Starts under the profile if anything does. Only the trial may execute it.
const TRIAL: &str = "/usr/bin/true";

/// An error that is a [`Refusal`] can be downcast to one.
pub fn run(confinement: &Confinement, command: &[OsString]) -> Result<ExitStatus> {
    run_with(Path::new(SANDBOX_EXEC), confinement, command)
}

fn run_with(backend: &Path, confinement: &Confinement, command: &[OsString]) -> Result<ExitStatus> {
    if !backend.is_file() {
        return Err(Refusal::Unavailable(format!("{} is missing", backend.display())).into());
    }
    let programs = Programs::find(confinement, command)?;
    let scratch_guard =
        tempfile::Builder::new().prefix("matrix-").tempdir().context("making the scratch")?;
    let scratch = scratch_guard.path().canonicalize()?;
    let (home, tmp) = (scratch.join("home"), scratch.join("tmp"));
    fs::create_dir(&home).and_then(|()| fs::create_dir(&tmp)).context("making the scratch")?;

    let mut places = locate(confinement, &programs, scratch)?;
    let confining = profile(confinement, &places)?;
    let directory = std::env::current_dir().ok().filter(|path| places.rules.may_read(path));
    let launcher = |profile: &Profile| {
        let mut launcher = Command::new(backend);
        launcher.args(profile.arguments()).current_dir(directory.as_ref().unwrap_or(&home));
        launcher.env_clear().env("HOME", &home).env("TMPDIR", &tmp);
        launcher.envs(super::environment::passed(&confinement.policy));
        launcher
    };
    keep_descriptors_private().context("closing inherited descriptors")?;

    // Without a trial, a profile that this macOS rejects would pass for the command's own failure.
    places.executables.push(TRIAL.into());
    let trial = launcher(&profile(confinement, &places)?).arg(TRIAL).stdin(Stdio::null()).output();
    let trial =
        trial.map_err(|error| Refusal::Unavailable(format!("{}: {error}", backend.display())))?;
    if !trial.status.success() {
        let reason = String::from_utf8_lossy(&trial.stderr);
        let reason = format!("a trial launch failed ({}): {}", trial.status, reason.trim());
        return Err(Refusal::Unavailable(reason).into());
    }

    let mut child = launcher(&confining).arg(&programs.command).args(&command[1..]).spawn()?;
    // The terminal sends Ctrl-C to the command too; this process stays to remove the scratch.
    SigSet::from(Signal::SIGINT).thread_block()?;
    Ok(child.wait()?)
}

fn locate(confinement: &Confinement, programs: &Programs, scratch: PathBuf) -> Result<Places> {
    let readable = [follow(&confinement.runtime_roots)?, programs.folders.clone()].concat();
    let Grants { mut rules, granted, .. } = Grants::resolve(&confinement.policy, readable)?;
    rules.writable.push(scratch);
    let links = granted.iter().chain(&programs.executables).flat_map(|path| &path.links);
    let links = links.map(|(link, _)| link.clone()).collect();
    let mut executables = real(&programs.executables);
    executables.retain(|file| !programs.is_in_folder(file));
    Ok(Places { rules, executables, program_folders: real(&programs.folders), links })
}

/// Seatbelt judges a file when it is opened, so an inherited descriptor would get past it.
fn keep_descriptors_private() -> std::io::Result<()> {
    for entry in fs::read_dir("/dev/fd")? {
        if let Ok(descriptor @ 3..) = entry?.file_name().to_string_lossy().parse::<RawFd>() {
            // SAFETY: this sets a flag and touches no memory; on a closed descriptor it only fails.
            unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
    Ok(())
}
