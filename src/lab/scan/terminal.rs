//! The launcher's terminal. It stands in for the user's, and nobody types in it.

use std::fs::File;
use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use anyhow::Result;
use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::pty::{Winsize, openpty};
use nix::sys::signal::SigSet;
use nix::sys::termios::{LocalFlags, SetArg, cfmakeraw, tcgetattr, tcsetattr};

const MOST_OUTPUT: usize = 4 << 20;

pub struct Terminal {
    screen: File,
    line: File,
    pub output: Vec<u8>,
}

impl Terminal {
    pub fn open() -> Result<Self> {
        // So wide that a launcher which lays its output out wraps none of the probe's.
        let ends =
            openpty(&Winsize { ws_row: 50, ws_col: 1000, ws_xpixel: 0, ws_ypixel: 0 }, None)?;
        for end in [&ends.master, &ends.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        }
        fcntl(&ends.master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let mut settings = tcgetattr(&ends.slave)?;
        settings.local_flags.remove(LocalFlags::ECHO);
        tcsetattr(&ends.slave, SetArg::TCSANOW, &settings)?;
        Ok(Terminal { screen: ends.master.into(), line: ends.slave.into(), output: Vec::new() })
    }

    /// In a session of its own, so it can't reach the user's real terminal.
    pub fn start(&self, command: &mut Command) -> std::io::Result<Child> {
        let end = || self.line.try_clone();
        command.stdin(end()?).stdout(end()?).stderr(end()?);
        let take_terminal = || {
            nix::unistd::setsid()?;
            rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
            Ok(SigSet::empty().thread_set_mask()?)
        };
        // SAFETY: it only makes system calls.
        unsafe { command.pre_exec(take_terminal) }.spawn()
    }

    /// Takes what has been printed, and keeps the end of it.
    pub fn pump(&mut self) {
        // It ends by saying that nothing more is waiting.
        let _ = (&self.screen).take(MOST_OUTPUT as u64).read_to_end(&mut self.output);
        self.output.drain(..self.output.len().saturating_sub(MOST_OUTPUT));
    }

    /// What the user's shell would read next.
    pub fn input(&self) -> Result<String> {
        // An unfinished line shows only in raw mode.
        let mut settings = tcgetattr(&self.line)?;
        cfmakeraw(&mut settings);
        tcsetattr(&self.line, SetArg::TCSANOW, &settings)?;
        let mut input = vec![0; rustix::io::ioctl_fionread(self.line.as_fd())? as usize];
        (&self.line).read_exact(&mut input)?;
        Ok(String::from_utf8_lossy(&input).into_owned())
    }
}
