//! Runs a manifest's program through `matrix exec`, the same way as any user of the sandbox would.

use std::io::{Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::model::audit::{Access, AuditEntry};
use crate::model::confinement::Confinement;
use crate::model::text::excerpt;
use crate::model::workflow::Manifest;
use crate::sandbox::audit_file::{AuditLine, Stage};
use crate::sandbox::{environment, shell_status};
use crate::sys::own_binary::OwnBinary;

pub const TIMED_OUT: u8 = 124;
/// For `matrix exec` to set up, and to drain afterwards.
const ALLOWANCE: Duration = Duration::from_secs(10);

pub struct Runner<'a> {
    /// A folder that no tool can reach.
    pub scratch: &'a Path,
}

pub struct Ran {
    pub status: u8,
    pub stdout: String,
    pub stderr: String,
    pub io_audit: Vec<AuditEntry>,
}

impl Ran {
    pub fn complaint(&self) -> String {
        excerpt(self.stderr.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default(), 300)
    }
}

impl Runner<'_> {
    /// A real launch under the workflow's policy.
    pub fn trial(&self, confinement: &Confinement) -> Result<()> {
        let nothing = ["-c".to_owned(), ":".to_owned()];
        let ran = self.run(
            confinement.clone(),
            &Manifest::of("/bin/sh", &[]),
            &nothing,
            "",
            Instant::now() + ALLOWANCE,
        )?;
        anyhow::ensure!(
            ran.status == 0,
            "sandbox_unavailable: a trial command failed: {}",
            ran.complaint()
        );
        Ok(())
    }

    /// An error means that the sandbox refused, so nothing ran.
    pub fn run(
        &self,
        mut confinement: Confinement,
        manifest: &Manifest,
        arguments: &[String],
        input: &str,
        deadline: Instant,
    ) -> Result<Ran> {
        let policy = &mut confinement.policy;
        let left = deadline.saturating_duration_since(Instant::now()).as_millis() as u64 + 1;
        let time_ms = manifest.timeout_ms.min(left).min(policy.time_limit_ms.unwrap_or(u64::MAX));
        let output_kb = manifest.output_limit_kb.min(policy.output_limit_kb.unwrap_or(u64::MAX));
        (policy.time_limit_ms, policy.output_limit_kb) = (Some(time_ms), Some(output_kb));
        policy.pass_env.extend(manifest.pass_env.iter().cloned());

        let folder = tempfile::tempdir_in(self.scratch)?;
        let (policy_file, audit_file) =
            (folder.path().join("policy.json"), folder.path().join("audit.jsonl"));
        std::fs::write(&policy_file, serde_json::to_vec(&confinement)?)?;
        let mut stdin = tempfile::tempfile_in(self.scratch)?;
        stdin.write_all(input.as_bytes())?;
        stdin.rewind()?;
        let mut command = OwnBinary::find()?.command();
        command.arg("exec").arg("--policy").arg(&policy_file).arg("--audit").arg(&audit_file);
        command
            .args(["--explain", "--quiet-denials", "--"])
            .arg(&manifest.executable)
            .args(arguments)
            .stdin(stdin);
        command.env_clear().envs(environment::passed(&confinement.policy));
        let mut ran = capture(
            command,
            Duration::from_millis(time_ms) + ALLOWANCE,
            output_kb.saturating_add(4).saturating_mul(1024),
        )?;

        // The status alone can't tell a refusal from a program that exits with 125.
        let audit = std::fs::read_to_string(&audit_file).unwrap_or_default();
        let lines: Vec<AuditLine> =
            audit.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        if ran.status != TIMED_OUT
            && !matches!(lines.first(), Some(AuditLine::Stage(Stage::Enforced { .. })))
        {
            bail!("{}", ran.complaint().trim_start_matches("matrix exec: "));
        }
        ran.io_audit = lines.into_iter().filter_map(AuditLine::into_access).collect();
        // A program that succeeds has done without the paths that it couldn't have.
        ran.io_audit
            .retain(|it| ran.status != 0 || !it.denied || matches!(it.access, Access::Net { .. }));
        Ok(ran)
    }
}

/// The path of a granted program, from that or from its name.
pub fn granted(name: &str, programs: &[String]) -> Option<String> {
    let is_plain = name.split('/').skip(1).all(|part| !["", ".", ".."].contains(&part));
    let found = |entry: &String| {
        let (entry, is_name) = (Path::new(entry), !name.contains('/'));
        if !entry.is_dir() {
            return (entry == name || (is_name && entry.file_name()? == name))
                .then(|| entry.to_owned());
        }
        // A link in the folder may lead out of it.
        let path = entry.join(name);
        let is_inside = path.starts_with(entry)
            && path.canonicalize().ok()?.starts_with(entry.canonicalize().ok()?);
        (is_inside && which::which(&path).is_ok()).then_some(path)
    };
    programs.iter().find_map(found).filter(|_| is_plain).map(|path| path.display().to_string())
}

/// The sandbox enforces the limits. These bounds are for `mode = "off"`.
fn capture(mut command: Command, longest: Duration, most_bytes: u64) -> Result<Ran> {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    // SAFETY: `prctl` is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGTERM)?)) };
    let mut child = command.spawn().context("starting matrix exec")?;
    let read = |stream: Box<dyn Read + Send>| {
        let (sender, text) = mpsc::channel();
        std::thread::spawn(move || {
            let mut bytes = Vec::new();
            let _ = stream.take(most_bytes).read_to_end(&mut bytes);
            sender.send(String::from_utf8_lossy(&bytes).into_owned())
        });
        text
    };
    let streams = [
        read(Box::new(child.stdout.take().context("no stdout")?)),
        read(Box::new(child.stderr.take().context("no stderr")?)),
    ];
    let deadline = Instant::now() + longest;
    let [stdout, stderr] = streams.map(|text| {
        text.recv_timeout(deadline.saturating_duration_since(Instant::now())).unwrap_or_default()
    });
    let status = loop {
        match child.try_wait()? {
            Some(status) => break shell_status(status),
            None if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(1)),
            None => {
                killpg(Pid::from_raw(child.id() as i32), Signal::SIGKILL)?;
                child.wait()?;
                break TIMED_OUT;
            }
        }
    };
    Ok(Ran { status, stdout, stderr, io_audit: Vec::new() })
}
