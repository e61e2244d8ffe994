//! What the first process does while the command runs: it reaps, passes signals on, and makes sockets.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{Pid, getpgid};
use rustix::process::WaitOptions;
use socket2::{Domain, Socket, Type};

use super::channel::Channel;
use super::signals::PASSED_ON;
use crate::sandbox::shell_status;

/// After a signal, a shell may end before the program that it started has cleaned up.
const FOR_THE_REST: Duration = Duration::from_secs(2);

pub struct Parent {
    signals: SignalFd,
    socket_source: Channel,
    was_signalled: bool,
}

impl Parent {
    pub fn new(socket_source: Channel) -> io::Result<Self> {
        let taken = SigSet::from_iter(PASSED_ON) | Signal::SIGCHLD;
        taken.thread_block()?;
        let signals = SignalFd::with_flags(&taken, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
        Ok(Parent { signals, socket_source, was_signalled: false })
    }

    /// Returns the command's status.
    pub fn attend(mut self, command: Pid) -> io::Result<u8> {
        let mut ended = None;
        let mut has_source = true;
        loop {
            self.pass_signals_on(command)?;
            let is_alone = loop {
                match rustix::process::wait(WaitOptions::NOHANG) {
                    Ok(Some((child, status))) if child.as_raw_pid() == command.as_raw() => {
                        ended = Some((
                            shell_status(ExitStatus::from_raw(status.as_raw())),
                            Instant::now(),
                        ));
                    }
                    Ok(Some(_)) => {}
                    left => break left.is_err(),
                }
            };
            let timeout = match ended {
                None => PollTimeout::NONE,
                Some((_, at)) if self.was_signalled && !is_alone && at.elapsed() < FOR_THE_REST => {
                    50u8.into()
                }
                Some((status, _)) => return Ok(status),
            };
            let sources = [self.signals.as_fd()]
                .into_iter()
                .chain(has_source.then(|| self.socket_source.0.as_fd()));
            let mut sources: Vec<_> =
                sources.map(|it| PollFd::new(it, PollFlags::POLLIN)).collect();
            if poll(&mut sources, timeout).is_ok()
                && sources.get(1).and_then(PollFd::any) == Some(true)
            {
                has_source = self.make_socket().is_ok();
            }
        }
    }

    fn pass_signals_on(&mut self, command: Pid) -> io::Result<()> {
        while let Some(received) = self.signals.read_signal()? {
            let signal = Signal::try_from(received.ssi_signo as i32)?;
            self.was_signalled |= ![Signal::SIGCHLD, Signal::SIGWINCH].contains(&signal);
            // One from the terminal, or from inside, has reached the others already.
            if signal == Signal::SIGCHLD
                || received.ssi_pid != 0
                || received.ssi_code != libc::SI_USER
            {
                continue;
            }
            // To whole groups, as a terminal sends it: this one, and the command's if it has left.
            let own_group = getpgid(Some(command)).ok().filter(|group| *group != Pid::this());
            for group in [0].into_iter().chain(own_group.map(Pid::as_raw)) {
                let _ = kill(Pid::from_raw(-group), signal);
            }
        }
        Ok(())
    }

    /// In the sandbox's network namespace, for a connection to a published port.
    fn make_socket(&mut self) -> io::Result<()> {
        let domain = Domain::for_address(self.socket_source.receive()?);
        // A host may have no IPv6. The connection then fails, as it should.
        let socket = Socket::new(domain, Type::STREAM, None)
            .or_else(|_| Socket::new(Domain::IPV4, Type::STREAM, None));
        self.socket_source.send_descriptor(socket?.into())
    }
}
