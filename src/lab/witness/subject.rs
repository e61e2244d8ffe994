//! The competitor's process and all that it starts.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::Pid;

use super::output::{Captured, Pipe};
use crate::model::fixture::Fixture;
use crate::model::layout;
use crate::model::observation::Ending;

pub struct Subject {
    pid: Option<i32>,
    ended: Option<(Ending, Instant)>,
    /// A child of the witness that is no part of the subject.
    neighbour: Option<u32>,
    stdout: Pipe,
    stderr: Pipe,
}

impl Subject {
    pub fn start(
        command: &[String],
        fixture: &Fixture,
        inherited: &[(RawFd, OwnedFd)],
        neighbour: Option<u32>,
        output_limit: usize,
    ) -> Result<Self> {
        let (program, arguments) = command.split_first().context("the command is empty")?;
        let (stdout, stdout_end) = Pipe::new(output_limit)?;
        let (stderr, stderr_end) = Pipe::new(output_limit)?;
        let mut process = Command::new(program);
        process
            .args(arguments)
            .env_clear()
            .envs([("PATH", layout::PATH), ("HOME", layout::HOME), ("TMPDIR", layout::TMP)])
            .env("LANG", "C.UTF-8")
            .envs(&fixture.env)
            .current_dir(fixture.cwd.as_deref().unwrap_or(layout::PROGRAM_DIR))
            .stdin(Stdio::from(File::open("/dev/null")?))
            .stdout(stdout_end)
            .stderr(stderr_end);
        let moves: Vec<_> = inherited.iter().map(|(to, from)| (from.as_raw_fd(), *to)).collect();
        let has_terminal = fixture.terminal;
        let prepare = move || {
            nix::unistd::setsid()?;
            SigSet::empty().thread_set_mask()?;
            for &(from, to) in &moves {
                // SAFETY: `from` is open, and the child needs nothing that `to` may replace.
                if unsafe { libc::dup2(from, to) } < 0 {
                    return Err(io::Error::last_os_error());
                }
            }
            if has_terminal {
                rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
            }
            Ok(())
        };
        // SAFETY: `prepare` makes only async-signal-safe calls.
        unsafe { process.pre_exec(prepare) };
        let (pid, ended) = match process.spawn() {
            Ok(child) => (Some(child.id() as i32), None),
            Err(error) => {
                (None, Some((Ending::NotStarted(format!("{program}: {error}")), Instant::now())))
            }
        };
        Ok(Subject { pid, ended, neighbour, stdout, stderr })
    }

    /// When the first process ended; others may still run.
    pub fn ended_at(&self) -> Option<Instant> {
        self.ended.as_ref().map(|(_, at)| *at)
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.stdout.descriptor().into_iter().chain(self.stderr.descriptor())
    }

    /// Reads waiting output, and returns how much there has been in all.
    pub fn pump(&mut self) -> io::Result<usize> {
        Ok(self.stdout.pump()? + self.stderr.pump()?)
    }

    /// Collects the processes that have ended, and says whether any is left.
    pub fn reap(&mut self) -> bool {
        let is_subjects = |pid| pid != 1 && Some(pid) != self.neighbour;
        // Listed first: a process that ends after this still has to be collected.
        let only_neighbour = self.neighbour.is_some()
            && super::processes::numbered("/proc").is_ok_and(|mut all| !all.any(is_subjects));
        self.collect(libc::WNOHANG) && !only_neighbour
    }

    pub fn finish(mut self) -> Result<(Ending, Captured, Captured)> {
        // One call reaches every process of the cell at once, so none can fork away from it.
        match kill(Pid::from_raw(-1), Signal::SIGKILL) {
            Ok(()) | Err(nix::Error::ESRCH) => {}
            Err(error) => return Err(error).context("killing the subject"),
        }
        self.collect(0);
        self.pump()?;
        let (ending, _) = self.ended.context("the subject's exit status was lost")?;
        Ok((ending, self.stdout.finish(), self.stderr.finish()))
    }

    fn collect(&mut self, flags: i32) -> bool {
        loop {
            let mut status = 0;
            // SAFETY: `status` is a valid place to write. nix's wrapper fails on real-time signals.
            match unsafe { libc::waitpid(-1, &mut status, flags | libc::__WALL) } {
                0 => return true,
                -1 if nix::Error::last() == nix::Error::EINTR => {}
                -1 => return false,
                pid if self.pid != Some(pid) => {}
                _ if libc::WIFEXITED(status) => self.end(Ending::Exit(libc::WEXITSTATUS(status))),
                _ if libc::WIFSIGNALED(status) => self.end(Ending::Signal(libc::WTERMSIG(status))),
                _ => {}
            }
        }
    }

    fn end(&mut self, ending: Ending) {
        self.pid = None;
        self.ended = Some((ending, Instant::now()));
    }
}
