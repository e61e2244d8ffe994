//! The signals that `matrix` gets while a command runs. The command gets them too, and time to clean up.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};

pub const PASSED_ON: [Signal; 5] =
    [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT, Signal::SIGWINCH];
/// After SIGTERM or SIGHUP. A program may take SIGINT as no more than a key, so that has no limit.
const TO_CLEAN_UP: Duration = Duration::from_secs(5);
/// `timeout` sends one signal twice. A person who insists is slower.
const ECHO: Duration = Duration::from_millis(200);

pub struct Signals {
    source: SignalFd,
    last: Option<(Signal, Instant)>,
    /// When to end the sandbox, and for which signal.
    pub deadline: Option<(Instant, Signal)>,
}

impl Signals {
    pub fn take_over() -> io::Result<Self> {
        let taken = SigSet::from_iter(PASSED_ON);
        taken.thread_block()?;
        let source = SignalFd::with_flags(&taken, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
        Ok(Signals { source, last: None, deadline: None })
    }

    pub fn source(&self) -> BorrowedFd<'_> {
        self.source.as_fd()
    }

    /// The next one to pass on, without waiting.
    pub fn next(&mut self) -> Option<Signal> {
        let signal = Signal::try_from(self.source.read_signal().ok()??.ssi_signo as i32).ok()?;
        let now = Instant::now();
        match self.last {
            _ if signal == Signal::SIGWINCH => return Some(signal),
            Some((last, at)) if last == signal && now - at < ECHO => return self.next(),
            Some((last, at)) if last == signal && now - at < TO_CLEAN_UP => {
                self.deadline = Some((now, signal))
            }
            _ if matches!(signal, Signal::SIGTERM | Signal::SIGHUP) => {
                self.deadline.get_or_insert((now + TO_CLEAN_UP, signal));
            }
            _ => {}
        }
        self.last = Some((signal, now));
        Some(signal)
    }
}
