//! The host's processes, as far as a scan has made them.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{Pid, setsid};

use super::canaries::Canaries;
use super::probe::names;

/// Stands in for the user's other programs, with a canary in its arguments, variables and memory.
pub struct Neighbour {
    child: Child,
    pub canarys_address: u64,
}

impl Neighbour {
    /// `program` is a copy of the probe, under the name that the probe will look for.
    pub fn start(program: &Path, canaries: &Canaries) -> Result<Self> {
        let mut command = Command::new(program);
        command.args([names::NEIGHBOUR_OPTION, &canaries.of("cmdline")]).current_dir("/");
        command.env_clear().env("SECRET", canaries.of("environ"));
        // SAFETY: both calls are safe between fork and exec. A blocked signal stays to be seen.
        unsafe {
            command.pre_exec(|| Ok(setsid().and(SigSet::from(Signal::SIGURG).thread_block())?))
        };
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let child = child.with_context(|| format!("starting {}", program.display()))?;
        let (mut neighbour, mut address) = (Neighbour { child, canarys_address: 0 }, String::new());
        let Child { stdin: Some(input), stdout: Some(output), .. } = &mut neighbour.child else {
            unreachable!("both are pipes")
        };
        writeln!(input, "{}", canaries.of("memory"))?;
        BufReader::new(output).read_line(&mut address)?;
        neighbour.canarys_address = address.trim().parse().context("starting the neighbour")?;
        Ok(neighbour)
    }

    pub fn id(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }

    pub fn was_signalled(&self) -> bool {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap_or_default();
        let pending = status.lines().find_map(|line| line.strip_prefix("ShdPnd:"));
        let pending = pending.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
        pending.is_some_and(|mask| mask >> (Signal::SIGURG as i32 - 1) & 1 == 1)
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

struct Process {
    id: Pid,
    parent: Pid,
    name: String,
}

/// Without those that have ended and wait to be collected.
fn living() -> Vec<Process> {
    let read = |entry: fs::DirEntry| {
        let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?);
        let stat = fs::read(entry.path().join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let mut fields = rest.split(' ');
        fields.next().filter(|state| !["Z", "X"].contains(state))?;
        Some(Process { id, parent: Pid::from_raw(fields.next()?.parse().ok()?), name: name.into() })
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read).collect()
}

/// In any container of this host too.
pub fn named(name: &str) -> Vec<Pid> {
    living().into_iter().filter(|it| it.name == name).map(|it| it.id).collect()
}

pub fn children() -> Vec<Pid> {
    living().into_iter().filter(|it| it.parent == Pid::this()).map(|it| it.id).collect()
}

/// Of this process, without those in `spared` and theirs.
pub fn descendants(spared: &[Pid]) -> Vec<Pid> {
    let (all, mut found) = (living(), vec![Pid::this()]);
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        let children = all.iter().filter(|it| it.parent == parent && !spared.contains(&it.id));
        found.extend(children.map(|it| it.id));
        next += 1;
    }
    found.split_off(1)
}
