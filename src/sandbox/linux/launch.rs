//! Starts the sandbox, and holds the command back until it is whole.

use std::fs::File;
use std::io::{self, PipeWriter, Read, Seek, SeekFrom};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use anyhow::{Context, Result, anyhow};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rustix::process::{WaitOptions, waitpid};

use super::channel::{Answer, Channel, Handles, Orders, Release};
use super::gate::Backend;
use super::mounts::MountPlan;
use super::signals::Signals;
use super::streams::{Output, Streams};
use super::terminal::Relay;
use super::usage::Meter;
use super::{Exit, Refusal, bubblewrap, direct, watchdog};
use crate::model::policy::Policy;
use crate::model::text::one_line;
use crate::sandbox::shell_status;

/// A sandbox with every layer in place. Nothing of the command has run yet.
pub struct Launched {
    process: Reaped,
    channel: Channel,
    outputs: Vec<Output>,
    input: Option<File>,
    feed: Option<(File, PipeWriter)>,
    pub handles: Handles,
    pub landlock_abi: u8,
    pub is_direct: bool,
}

/// The first process, or Bubblewrap. Killing either takes the sandbox with it.
struct Reaped(Option<Pid>);

impl Reaped {
    fn wait(&mut self) -> io::Result<u8> {
        let process = self.0.take().and_then(|it| rustix::process::Pid::from_raw(it.as_raw()));
        let ended = waitpid(Some(process.ok_or(io::ErrorKind::NotFound)?), WaitOptions::empty())?;
        Ok(shell_status(ExitStatus::from_raw(ended.ok_or(io::ErrorKind::NotFound)?.1.as_raw())))
    }
}

impl Drop for Reaped {
    fn drop(&mut self) {
        let _ = self.0.map(|process| kill(process, Signal::SIGKILL));
        let _ = self.wait();
    }
}

impl Launched {
    pub fn start(
        backend: &Backend,
        plan: &MountPlan,
        orders: &mut Orders,
        streams: Streams,
        policy: &Policy,
    ) -> Result<Self, Refusal> {
        let directly = || {
            let (process, mut channel) =
                direct::spawn(plan, orders, &streams.given, policy).ok()?;
            let process = Reaped(Some(process));
            let answer = channel.receive().ok().filter(|it| !matches!(it, Answer::MayNotMount))?;
            Some((process, channel, answer))
        };
        let direct = (!backend.is_asked_for).then(directly).flatten();
        let is_direct = direct.is_some();
        let (process, mut channel, answer) = match direct {
            Some(started) => started,
            None => under_bubblewrap(backend, plan, orders, &streams, policy)?,
        };
        let Answer::Ready { landlock_abi, is_watched } = answer else {
            return Err(Refusal::Unavailable(if let Answer::Failed(why) = answer {
                why
            } else {
                "it may not mount".into()
            }));
        };
        let handles =
            channel.receive_handles(orders, is_watched).context("taking the sandbox's handles")?;
        let Streams { outputs, input, feed, .. } = streams;
        Ok(Launched { process, channel, outputs, input, feed, handles, landlock_abi, is_direct })
    }

    pub fn release(mut self, policy: &Policy, release: &Release, signals: Signals) -> Result<Exit> {
        let relay = self.handles.terminal.take().map(Relay::start).transpose();
        let (relay, screen) = relay.context("taking the terminal over")?.unzip();
        self.outputs.extend(screen);
        if let Some((mut from, mut to)) = self.feed.take() {
            // Never joined: it may wait for input that the command doesn't want.
            std::thread::Builder::new().spawn(move || io::copy(&mut from, &mut to))?;
        }
        let mut meter =
            Meter::new(&self.handles, policy).context("measuring the writable roots")?;
        self.channel.send(release).context("releasing the command")?;
        let cut_short = watchdog::watch(
            &self.handles,
            &mut meter,
            policy,
            self.outputs,
            signals,
            relay.as_ref(),
        )?;
        let status = self.process.wait()?;
        if let Some(mut input) = self.input {
            // Whoever reads it next goes on from where the command stopped.
            let position = File::from(self.handles.stdin).stream_position();
            let _ = position.and_then(|position| input.seek(SeekFrom::Start(position)));
        }
        if let Ok(why) = self.channel.receive::<String>() {
            return Err(anyhow!("the command could not be started: {why}"));
        }
        Ok(cut_short.unwrap_or(Exit::Status(status)))
    }
}

fn under_bubblewrap(
    backend: &Backend,
    plan: &MountPlan,
    orders: &mut Orders,
    streams: &Streams,
    policy: &Policy,
) -> Result<(Reaped, Channel, Answer), Refusal> {
    let (bwrap, mut channel) = bubblewrap::spawn(backend, plan, orders, &streams.given, policy)?;
    let process = Reaped(Some(Pid::from_raw(bwrap.id() as i32)));
    match channel.send(orders).and_then(|()| channel.receive()) {
        Ok(Answer::MayNotMount) => {
            orders.guards.clear();
            under_bubblewrap(backend, plan, orders, streams, policy)
        }
        Ok(answer) => Ok((process, channel, answer)),
        Err(_) => {
            let mut complaint = String::new();
            let _ = bwrap.stderr.map(|mut stderr| stderr.read_to_string(&mut complaint));
            Err(Refusal::Unavailable(format!(
                "Bubblewrap could not set it up ({}); it needs user namespaces, which the kernel, AppArmor or a container may refuse",
                one_line(&complaint)
            )))
        }
    }
}
