//! Joins the user's terminal to one of the sandbox's own. Only bytes cross, so a command that has job
//! control in there still can't type into the user's.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use rustix::termios::{self, OptionalActions, Termios};

use super::streams::Output;

const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "fish", "ksh"];

/// Gives the user's terminal its settings back when it is dropped.
pub struct Relay {
    far_end: File,
    settings: Termios,
}

/// The standard streams that are the user's terminal, if it is ours to take over.
///
/// One of a script's commands leaves it alone, so that Ctrl-C still ends the script.
pub fn streams_to_relay(command: &[OsString]) -> Vec<u8> {
    let device = |stream: &dyn AsFd| rustix::fs::fstat(stream).ok().map(|it| it.st_rdev);
    // A group whose leader is outside this PID namespace is 0, which rustix takes for impossible.
    let (group, terminal) = (nix::unistd::getpgrp(), device(&io::stdin()));
    let is_in_front = nix::unistd::tcgetpgrp(io::stdin()).ok().is_none_or(|front| front == group);
    let is_option = |word: &OsString| word.as_encoded_bytes().starts_with(b"-");
    let is_shell = is_shell(command[0].as_ref())
        && (command[1..].iter().all(is_option) || command.contains(&"-i".into()));
    let is_ours = is_in_front && (is_shell || group == nix::unistd::getpid());
    if !(io::stdin().is_terminal() && is_ours && device(&io::stdout()) == terminal) {
        return Vec::new();
    }
    [0, 1].into_iter().chain((device(&io::stderr()) == terminal).then_some(2)).collect()
}

pub fn is_shell(program: &Path) -> bool {
    SHELLS.iter().any(|name| program.ends_with(name))
}

impl Relay {
    /// Also returns what is to be passed on to the screen.
    pub fn start(far_end: OwnedFd) -> io::Result<(Self, Output)> {
        let relay = Relay { far_end: far_end.into(), settings: termios::tcgetattr(io::stdin())? };
        termios::tcsetattr(&relay.far_end, OptionalActions::Now, &relay.settings)?;
        relay.resize();
        let mut raw = relay.settings.clone();
        raw.make_raw();
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        let own = |stream: &dyn AsFd| stream.as_fd().try_clone_to_owned().map(File::from);
        let (mut keys, mut inside) = (own(&io::stdin())?, relay.far_end.try_clone()?);
        // Never joined: it waits for a key.
        std::thread::Builder::new().spawn(move || io::copy(&mut keys, &mut inside))?;
        let output = Output { from: relay.far_end.try_clone()?, to: own(&io::stdout())? };
        Ok((relay, output))
    }

    /// The kernel tells the command.
    pub fn resize(&self) {
        let _ = termios::tcgetwinsize(io::stdin())
            .and_then(|size| termios::tcsetwinsize(&self.far_end, size));
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Drain, &self.settings);
    }
}
