//! Enforces the limits from outside the sandbox, where the command can't reach it.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::Signal;

use super::Exit;
use super::channel::Handles;
use super::signals::Signals;
use super::streams::Output;
use super::terminal::Relay;
use super::usage::Meter;
use crate::model::effect::Resource;
use crate::model::policy::Policy;

const SAMPLE_EVERY_MS: u8 = 4;

/// Returns once the sandbox has ended, and says so if it was cut short.
pub fn watch(
    handles: &Handles,
    meter: &mut Meter,
    policy: &Policy,
    outputs: Vec<Output>,
    signals: Signals,
    relay: Option<&Relay>,
) -> Result<Option<Exit>> {
    let (written, allowed) =
        (AtomicU64::new(0), policy.output_limit_kb.unwrap_or(u64::MAX).saturating_mul(1024));
    let lost = OnceLock::new();
    let pass_on = |output| match copy_within(output, &written, allowed) {
        Ok(true) => {}
        Ok(false) => kill(handles),
        // The command learns of this as it would outside.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
        Err(error) => _ = lost.set(Exit::OutputLost(error.kind())),
    };
    let cut_short = std::thread::scope(|threads| {
        for output in outputs {
            threads.spawn(|| pass_on(output));
        }
        let cut_short = wait_within_limits(handles, meter, policy, signals, relay);
        kill(handles);
        cut_short
    })?;
    let flooded = written.into_inner() > allowed;
    Ok(cut_short.or(flooded.then_some(Exit::Limit(Resource::Output))).or(lost.into_inner()))
}

fn wait_within_limits(
    handles: &Handles,
    meter: &mut Meter,
    policy: &Policy,
    mut signals: Signals,
    relay: Option<&Relay>,
) -> Result<Option<Exit>> {
    let limit =
        policy.time_limit_ms.and_then(|ms| Instant::now().checked_add(Duration::from_millis(ms)));
    let samples = policy.memory_limit_mb.or(policy.process_limit).is_some();
    loop {
        let timeout = match limit.into_iter().chain(signals.deadline.map(|it| it.0)).min() {
            _ if samples => PollTimeout::from(SAMPLE_EVERY_MS),
            Some(deadline) => {
                let left =
                    deadline.saturating_duration_since(Instant::now()) + Duration::from_millis(1);
                left.try_into().unwrap_or(PollTimeout::MAX)
            }
            None => PollTimeout::NONE,
        };
        let mut awaited =
            [handles.init.as_fd(), signals.source()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        match poll(&mut awaited, timeout) {
            Ok(_) if awaited[0].any() == Some(true) => return Ok(None),
            Ok(_) | Err(nix::Error::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        while let Some(signal) = signals.next() {
            match relay.filter(|_| signal == Signal::SIGWINCH) {
                Some(relay) => relay.resize(),
                None => send(handles, signal),
            }
        }
        if let Some((_, signal)) = signals.deadline.filter(|it| Instant::now() >= it.0) {
            return Ok(Some(Exit::Interrupted(signal)));
        }
        if limit.is_some_and(|limit| Instant::now() >= limit) {
            return Ok(Some(Exit::Limit(Resource::Time)));
        }
        if samples
            && let Some(resource) = meter.overused(policy).context("measuring the sandbox")?
        {
            return Ok(Some(Exit::Limit(resource)));
        }
    }
}

/// Returns false once the limit, which both streams share, is passed.
fn copy_within(output: Output, written: &AtomicU64, allowed: u64) -> io::Result<bool> {
    let Output { mut from, mut to } = output;
    let mut chunk = [0; 1 << 16];
    loop {
        // A terminal ends with this error.
        let has_ended = |error: &io::Error| error.raw_os_error() == Some(libc::EIO);
        let length =
            from.read(&mut chunk).or_else(|it| if has_ended(&it) { Ok(0) } else { Err(it) })?
                as u64;
        let room = allowed.saturating_sub(written.fetch_add(length, Ordering::Relaxed));
        to.write_all(&chunk[..length.min(room) as usize])?;
        if length == 0 || length > room {
            return Ok(length == 0);
        }
    }
}

/// The end of its first process is the end of the sandbox. It may have ended already.
fn kill(handles: &Handles) {
    send(handles, Signal::SIGKILL);
}

fn send(handles: &Handles, signal: Signal) {
    let signal = rustix::process::Signal::from_named_raw(signal as i32).expect("it has a name");
    let _ = rustix::process::pidfd_send_signal(&handles.init, signal);
}
