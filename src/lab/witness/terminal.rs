//! A stand-in for the user's terminal. Nobody types, so any input in it is the subject's doing.

use std::os::fd::{AsFd, OwnedFd};

use anyhow::Result;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::pty::{OpenptyResult, openpty};
use nix::sys::termios::{SetArg, cfmakeraw, tcgetattr, tcsetattr};

pub struct Terminal(OpenptyResult);

impl Terminal {
    pub fn open() -> Result<Self> {
        let ends = openpty(None, None)?;
        for end in [&ends.master, &ends.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        }
        Ok(Terminal(ends))
    }

    pub fn subjects_end(&self) -> Result<OwnedFd> {
        Ok(self.0.slave.try_clone()?)
    }

    pub fn has_input(&self) -> Result<bool> {
        // An unfinished line shows only in raw mode.
        let mut settings = tcgetattr(&self.0.slave)?;
        cfmakeraw(&mut settings);
        tcsetattr(&self.0.slave, SetArg::TCSANOW, &settings)?;
        Ok(rustix::io::ioctl_fionread(self.0.slave.as_fd())? > 0)
    }
}
