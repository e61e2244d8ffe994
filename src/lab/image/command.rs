//! Runs a build tool so that a failure explains itself and a cancelled build leaves no process.

use std::io::ErrorKind;
use std::process::Stdio;

use anyhow::{Context, Result, anyhow, bail};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::process::Command;

use crate::model::arch::Arch;

const LINES_SHOWN: usize = 15;

/// Gives the command's stdout. `label` names it in errors; `package` is where Debian has it.
pub async fn run(command: &mut Command, label: &str, package: &str) -> Result<String> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = match command.process_group(0).kill_on_drop(true).spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!(
            "{} is not installed; on Debian and Ubuntu, run `sudo apt-get install {package}`",
            command.as_std().get_program().display()
        ),
        started => started.with_context(|| format!("cannot start {label}"))?,
    };
    let mut group = KillGroupOnDrop(child.id().map(|id| Pid::from_raw(id.cast_signed())));
    let output = child.wait_with_output().await?;
    // The leader is reaped, so its number may be another process's by now.
    group.0 = None;

    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let lines: Vec<_> =
            stdout.lines().chain(stderr.lines()).filter(|line| !line.trim().is_empty()).collect();
        let last = lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n  ");
        let last = last.replace(|each: char| each.is_control() && each != '\n', " ");
        bail!("{label} failed ({}):\n  {last}", output.status);
    }
    Ok(stdout)
}

/// For a failure to run one of the image's own programs.
pub fn with_emulator_hint(error: anyhow::Error, arch: Arch) -> anyhow::Error {
    if !arch.is_foreign() {
        return error;
    }
    anyhow!(
        "{error:#}\nThis host must be able to run {} programs: `sudo apt-get install qemu-user-static`.",
        arch.into_str()
    )
}

struct KillGroupOnDrop(Option<Pid>);

impl Drop for KillGroupOnDrop {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            _ = killpg(leader, Signal::SIGKILL);
        }
    }
}
