//! Ctrl-C and termination requests, as something that work can wait for.

use std::io;

#[cfg(target_os = "linux")]
use nix::sys::{signal::Signal, signalfd};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// As a shell reports an end by Ctrl-C.
pub const EXIT_CODE: u8 = 130;

/// The work was given up at the user's request. It may say how to go on.
#[derive(Debug, Default, thiserror::Error)]
#[error("interrupted{}", .0.map(|advice| format!("; {advice}")).unwrap_or_default())]
pub struct Interrupted(pub Option<&'static str>);

/// The first signal cancels it. A second one ends the process, for work that doesn't stop.
pub fn token() -> io::Result<CancellationToken> {
    let token = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signals, token) = (signal(kind)?, token.clone());
        tokio::spawn(async move {
            signals.recv().await;
            token.cancel();
            signals.recv().await;
            std::process::exit(EXIT_CODE.into());
        });
    }
    Ok(token)
}

/// For work on one thread that must always clean up: the signals wait until it asks.
#[cfg(target_os = "linux")]
pub struct Watch(signalfd::SignalFd);

#[cfg(target_os = "linux")]
impl Watch {
    pub fn start() -> io::Result<Self> {
        let signals = Signal::SIGINT | Signal::SIGTERM | Signal::SIGHUP | Signal::SIGQUIT;
        signals.thread_block()?;
        let flags = signalfd::SfdFlags::SFD_NONBLOCK | signalfd::SfdFlags::SFD_CLOEXEC;
        Ok(Watch(signalfd::SignalFd::with_flags(&signals, flags)?))
    }

    pub fn check(&self) -> Result<(), Interrupted> {
        match self.0.read_signal() {
            Ok(Some(_)) => Err(Interrupted(None)),
            _ => Ok(()),
        }
    }
}
