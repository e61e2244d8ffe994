//! The sandbox's first process: it restricts itself, reports in, starts the command and reaps.
//! When it exits, the kernel ends every other process in the sandbox.

use std::ffi::{CStr, CString, NulError, OsString};
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::os::fd::{AsFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::process::ExitCode;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawn};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::stat::Mode;
use nix::unistd::{dup2_stderr, dup2_stdin, dup2_stdout};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use socket2::{Domain, Socket, Type};

use super::channel::{Answer, Channel, Handles, Orders, Release, Reopening};
use super::guards::{self, MayNotMount};
use super::mounts::{SCRATCH_HOME, SCRATCH_TMP};
use super::parent::Parent;
use super::{restrict, syscalls};

/// The hidden subcommand. Its arguments are the channel's descriptor and the command's stderr.
pub const INIT_COMMAND: &str = "__sandbox";
pub const FAILED: u8 = 125;
const SHELL: &CStr = c"/bin/sh";

pub fn main() -> ExitCode {
    let descriptors: Vec<RawFd> =
        std::env::args().skip(2).filter_map(|word| word.parse().ok()).collect();
    let (&[channel, stderr], 1) = (&descriptors[..], std::process::id()) else {
        eprintln!("matrix: this runs only as the first process of `matrix exec`");
        return FAILED.into();
    };
    run(channel, stderr, None).into()
}

/// Under Bubblewrap the orders come by the channel.
pub fn run(channel: RawFd, stderr: RawFd, orders: Option<&Orders>) -> u8 {
    let served = keep_only(channel, stderr).and_then(|mut channel| match orders {
        Some(orders) => serve(&mut channel, orders, true),
        None => channel.receive().and_then(|orders| serve(&mut channel, &orders, false)),
    });
    served.unwrap_or(FAILED)
}

/// Leaves stdin, stdout, the command's stderr and the channel open, and nothing else.
fn keep_only(channel: RawFd, stderr: RawFd) -> io::Result<Channel> {
    const CHANNEL: RawFd = 3;
    // SAFETY: no value that owns another descriptor is used or dropped again, and the channel is owned from here on.
    unsafe {
        let failed = libc::dup2(stderr, libc::STDERR_FILENO) < 0
            || libc::dup2(channel, CHANNEL) < 0
            || libc::fcntl(CHANNEL, libc::F_SETFD, libc::FD_CLOEXEC) < 0
            || libc::syscall(libc::SYS_close_range, CHANNEL + 1, u32::MAX, 0) < 0;
        if failed {
            Err(io::Error::last_os_error())
        } else {
            Ok(Channel(UnixStream::from_raw_fd(CHANNEL)))
        }
    }
}

fn serve(channel: &mut Channel, orders: &Orders, is_direct: bool) -> io::Result<u8> {
    let (socket_source, far_end) = UnixStream::pair()?;
    match prepare(orders, far_end.into(), is_direct) {
        Ok((handles, landlock_abi)) => {
            channel.send(&Answer::Ready { landlock_abi, is_watched: handles.calls.is_some() })?;
            channel.send_handles(handles)?;
        }
        Err(error) if error.is::<MayNotMount>() => {
            return channel.send(&Answer::MayNotMount).map(|()| FAILED);
        }
        Err(error) => return channel.send(&Answer::Failed(format!("{error:#}"))).map(|()| FAILED),
    }
    let parent = Parent::new(Channel(socket_source))?;
    match start(orders, channel.receive()?) {
        Ok(command) => parent.attend(command),
        Err(error) => channel.send(&error.to_string()).map(|()| FAILED),
    }
}

fn start(orders: &Orders, release: Release) -> Result<nix::unistd::Pid> {
    // It may hold all of the user's variables. Until now, the outside had to be able to look into it.
    nix::sys::prctl::set_dumpable(false)?;
    if !release.may_use_unix_sockets {
        syscalls::deny_unix_sockets()?;
    }
    std::env::set_current_dir(&orders.directory)?;
    let program = CString::new(orders.program.as_bytes())?;
    let mut arguments = c_strings(orders.arguments.iter().cloned())?;
    let variables =
        orders.environment.iter().map(|(name, value)| [name.as_os_str(), value].join("=".as_ref()));
    let variables = c_strings(variables)?;
    match spawn(&program, &arguments, &variables) {
        // As a shell takes a script with no `#!` line.
        Err(Errno::ENOEXEC) => {
            arguments.splice(..1, [SHELL.into(), program]);
            spawn(SHELL, &arguments, &variables)
        }
        started => started,
    }
    .map_err(|why| io::Error::from(why).into())
}

fn c_strings(words: impl Iterator<Item = OsString>) -> Result<Vec<CString>, NulError> {
    words.map(|word| CString::new(word.into_vec())).collect()
}

/// `Command` could clear the signal mask only after a fork, which copies this process for nothing.
fn spawn(
    program: &CStr,
    arguments: &[CString],
    variables: &[CString],
) -> nix::Result<nix::unistd::Pid> {
    let mut settings = PosixSpawnAttr::init()?;
    settings.set_sigmask(&SigSet::empty())?;
    settings.set_sigdefault(&Signal::SIGPIPE.into())?;
    settings.set_flags(
        PosixSpawnFlags::POSIX_SPAWN_SETSIGMASK | PosixSpawnFlags::POSIX_SPAWN_SETSIGDEF,
    )?;
    posix_spawn(program, &PosixSpawnFileActions::init()?, &settings, arguments, variables)
}

fn prepare(orders: &Orders, socket_source: OwnedFd, is_direct: bool) -> Result<(Handles, u8)> {
    guards::apply(orders, is_direct)?;
    for stream in &orders.reopenings {
        match reopen(stream) {
            // A terminal may be held for exclusive use. It then stays as it was given.
            Err(_) if stream.position.is_none() => {}
            outcome => outcome.context("opening the file that is given as stdin")?,
        }
    }
    // Before it is the terminal, whose end the outside would never see while it held this.
    let stdin = io::stdin().as_fd().try_clone_to_owned()?;
    let terminal = orders.terminal.first().map(|_| own_terminal(&orders.terminal)).transpose();
    for folder in [SCRATCH_HOME, SCRATCH_TMP] {
        std::fs::create_dir_all(folder).context("making the scratch")?;
    }
    let socket = |domain, kind| Socket::new(domain, kind, None).map(OwnedFd::from);
    let relays = orders.sockets.iter().map(|it| socket(Domain::for_address(*it), Type::STREAM));
    let mut handles = Handles {
        init: pidfd_open(Pid::INIT, PidfdFlags::empty()).context("pidfd_open")?,
        proc: File::open("/proc")?.into(),
        scratch: orders
            .scratch
            .iter()
            .map(|it| File::open(it).map(OwnedFd::from))
            .collect::<io::Result<_>>()?,
        stdin,
        sockets: relays.collect::<io::Result<_>>().context("making a relay")?,
        name_server: socket(Domain::IPV4, Type::DGRAM)?,
        socket_source,
        terminal: terminal.context("making a terminal")?,
        calls: None,
    };
    let landlock_abi = restrict::apply(orders)?;
    // Last, since a watched call waits for the outside, which has yet to get this.
    handles.calls = syscalls::watch(&orders.watched).ok();
    Ok((handles, landlock_abi))
}

/// The session's controlling terminal, which gives a shell job control. Returns its far end.
fn own_terminal(streams: &[u8]) -> Result<OwnedFd> {
    let ends = nix::pty::openpty(None, None)?;
    rustix::process::ioctl_tiocsctty(&ends.slave)?;
    streams.iter().try_for_each(|number| replace_stream(*number, &ends.slave))?;
    Ok(ends.master)
}

fn replace_stream(number: u8, with: impl AsFd) -> nix::Result<()> {
    match number {
        0 => dup2_stdin(with),
        1 => dup2_stdout(with),
        _ => dup2_stderr(with),
    }
}

fn reopen(stream: &Reopening) -> io::Result<()> {
    let flags = OFlag::from_bits_retain(stream.flags);
    // Or a serial line with no carrier would hold the sandbox up.
    let at_once = flags | OFlag::O_NOCTTY | OFlag::O_NONBLOCK;
    let mut file = File::from(nix::fcntl::open(&*stream.path, at_once, Mode::empty())?);
    nix::fcntl::fcntl(&file, nix::fcntl::FcntlArg::F_SETFL(flags))?;
    if let Some(position) = stream.position {
        file.seek(SeekFrom::Start(position))?;
    }
    Ok(replace_stream(stream.number, file)?)
}
