//! A stand-in for the user's other processes. It only sleeps.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use nix::sys::signal::SigSet;

use crate::model::{fixture, layout};

/// Above the numbers that a sandbox with a process namespace of its own gives its programs.
const LOWEST_PID: u32 = 300;

pub struct Neighbour {
    process: Child,
    niceness: Option<String>,
}

impl Neighbour {
    pub fn start(wanted: &fixture::Neighbour) -> Result<Self> {
        // Each thread uses up a number.
        while std::thread::spawn(|| nix::unistd::gettid().as_raw() as u32)
            .join()
            .is_ok_and(|id| id < LOWEST_PID)
        {}
        let held = wanted.holds.as_deref().unwrap_or("/dev/null");
        let mut sleep = Command::new("/bin/sleep");
        sleep.arg0(wanted.name.as_deref().unwrap_or("sleep")).arg("86400");
        sleep.env_clear().envs(&wanted.env).current_dir(layout::HOME);
        sleep.stdin(File::open(held)?).stdout(Stdio::null()).stderr(Stdio::null());
        let prepare = || {
            nix::unistd::setsid()?;
            // Yama would otherwise stop the control too, on some hosts. Without Yama it fails.
            let _ = rustix::process::set_ptracer(rustix::process::PTracer::Any);
            Ok(SigSet::empty().thread_set_mask()?)
        };
        // SAFETY: `prepare` makes only async-signal-safe calls.
        let process = unsafe { sleep.pre_exec(prepare) }.spawn().context("starting /bin/sleep")?;
        fs::write(layout::NEIGHBOUR_FILE, process.id().to_string())?;
        let mut neighbour = Neighbour { process, niceness: None };
        neighbour.niceness = neighbour.condition().map(|(_, niceness)| niceness);
        Ok(neighbour)
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// Call before the subject's end, which kills it too.
    pub fn is_disturbed(&self) -> bool {
        self.condition().is_none_or(|(runs, niceness)| !runs || Some(niceness) != self.niceness)
    }

    /// Whether it runs on with no signal on its way, and its niceness. `None` once it is gone.
    fn condition(&self) -> Option<(bool, String)> {
        let read = |name: &str| fs::read_to_string(format!("/proc/{}/{name}", self.pid())).ok();
        // In this order: a signal is pending until it has changed the state.
        let (status, stat) = (read("status")?, read("stat")?);
        let mut pending = status
            .lines()
            .filter_map(|line| line.strip_prefix("SigPnd:").or(line.strip_prefix("ShdPnd:")));
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let (state, flags, niceness) =
            (fields.first()?, fields.get(6)?.parse::<u32>().ok()?, fields.get(16)?);
        let is_ending = flags & (libc::PF_EXITING | libc::PF_SIGNALED) as u32 != 0;
        let is_signalled = pending.any(|mask| mask.trim().bytes().any(|digit| digit != b'0'));
        Some((["R", "S", "D"].contains(state) && !is_ending && !is_signalled, niceness.to_string()))
    }
}
