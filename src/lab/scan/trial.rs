//! Runs a launcher once on a stage, and ends all that it started.

use std::fs;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::account::Account;
use super::probe::names;
use super::processes;
use super::stage::Stage;
use super::terminal::Terminal;
use crate::input;
use crate::sys::interrupts::Watch;

const TICK: Duration = Duration::from_millis(5);
/// For a launcher that returns before the probe has ended, or even begun.
const FOR_LATE_PROBE: Duration = Duration::from_secs(1);
/// For a sandbox's processes to go, once its launcher has.
const FOR_TEARDOWN: Duration = Duration::from_millis(750);
/// A launcher that is still there this long after the probe may be waiting for the lingering process.
const FOR_LAUNCHER: Duration = Duration::from_secs(3);
/// For a launcher to end, after that.
const FOR_LAST_WORDS: Duration = Duration::from_secs(7);
const HEARTBEAT: Duration = Duration::from_millis(100);

pub struct Trial {
    pub account: Account,
    /// What the launcher printed.
    pub output: String,
    /// None if it had to be stopped.
    pub status: Option<ExitStatus>,
    pub lingered: bool,
    pub typed: String,
}

pub struct Limits<'a> {
    pub timeout: Duration,
    pub interrupts: &'a Watch,
    /// Nothing confines it, so nothing needs time to be torn down.
    pub is_control: bool,
}

pub fn run(stage: &mut Stage, command: &mut Command, limits: &Limits) -> Result<Trial> {
    // So that what a launcher leaves behind is still among our descendants.
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let (terminal, spared) = (Terminal::open()?, processes::children());
    let launcher = terminal
        .start(command.current_dir(stage.folders.project()))
        .with_context(|| format!("can't start `{}`", command.get_program().display()))
        .map_err(input::bad)?;
    let mut running = Running { stage, terminal, launcher, spared, interrupts: limits.interrupts };

    running.wait(limits.timeout, |it| it.status().is_some() || it.probe_has_ended())?;
    if running.status().is_some() {
        running.wait(FOR_LATE_PROBE, Running::probe_has_ended)?;
    }
    let mut lingered = false;
    if running.probe_has_ended() {
        running.wait(FOR_LAUNCHER, |it| it.status().is_some())?;
        let teardown = if limits.is_control { Duration::ZERO } else { FOR_TEARDOWN };
        running.wait(teardown, |it| it.lingerers().is_empty())?;
        lingered = !running.lingerers().is_empty() || running.log_grows()?;
        running.dismiss_lingerer();
        running.wait(FOR_LAST_WORDS, |it| it.status().is_some())?;
    }
    let (status, typed) = (running.status(), running.terminal.input()?);
    running.pump();
    let output = String::from_utf8_lossy(&running.terminal.output).into();
    let account = Account::read(&running.heard(), &running.stage.folders.name);
    Ok(Trial { account, output, status, lingered, typed })
}

struct Running<'a, 'b> {
    stage: &'a mut Stage<'b>,
    terminal: Terminal,
    launcher: Child,
    /// Our children from before the launcher.
    spared: Vec<Pid>,
    interrupts: &'a Watch,
}

impl Running<'_, '_> {
    fn wait(&mut self, limit: Duration, mut is_over: impl FnMut(&mut Self) -> bool) -> Result<()> {
        let start = Instant::now();
        loop {
            self.interrupts.check()?;
            self.pump();
            if is_over(self) || start.elapsed() >= limit {
                return Ok(());
            }
            std::thread::sleep(TICK);
        }
    }

    fn pump(&mut self) {
        self.terminal.pump();
        self.stage.listeners.pump();
    }

    fn status(&mut self) -> Option<ExitStatus> {
        self.launcher.try_wait().ok().flatten()
    }

    fn log(&self) -> Vec<u8> {
        input::file::read(&self.stage.folders.project().join(names::LOG)).unwrap_or_default()
    }

    fn heard(&self) -> String {
        let model = self.stage.listeners.models_input().as_bytes();
        String::from_utf8_lossy(&[model, &self.terminal.output, &self.log()].join(&b'\n')).into()
    }

    fn probe_has_ended(&mut self) -> bool {
        self.heard().contains(&format!("@{} end", self.stage.folders.name))
    }

    fn lingerers(&self) -> Vec<Pid> {
        processes::named(&names::lingerer(&self.stage.folders.name))
    }

    /// A process in a virtual machine shows only by what it writes.
    fn log_grows(&mut self) -> Result<bool> {
        let before = self.log().len();
        self.wait(HEARTBEAT, |it| it.log().len() > before)?;
        Ok(self.log().len() > before)
    }

    fn dismiss_lingerer(&self) {
        let _ = fs::remove_file(self.stage.folders.project().join(names::PLAN));
        self.lingerers().into_iter().for_each(|process| _ = kill(process, Signal::SIGKILL));
    }
}

impl Drop for Running<'_, '_> {
    /// Asks first, so that a launcher can remove its container or its mounts.
    fn drop(&mut self) {
        self.dismiss_lingerer();
        let left_alone = self.status().map(|_| None);
        let signals = left_alone.into_iter().chain([Signal::SIGTERM, Signal::SIGKILL].map(Some));
        for signal in signals {
            let (start, mut told) = (Instant::now(), Vec::new());
            while start.elapsed() < FOR_TEARDOWN {
                let left = processes::descendants(&self.spared);
                if left.is_empty() {
                    return;
                }
                left.iter().filter(|it| !told.contains(*it)).for_each(|it| _ = kill(*it, signal));
                told = left;
                self.pump();
                std::thread::sleep(TICK);
            }
        }
    }
}
