//! What the two sides of the sandbox say to each other, over a socket that the command never has.
//!
//! Outside sends [`Orders`]. Inside restricts itself and answers, with its [`Handles`]. Outside
//! sends a [`Release`]. Inside says more only if the command can't be started.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Orders {
    pub program: OsString,
    /// From the command's own name on.
    pub arguments: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    pub directory: OsString,
    /// Empty unless some path is write-only: otherwise all that is mounted may be read.
    pub readable: Vec<OsString>,
    pub writable: Vec<OsString>,
    pub write_only: Vec<OsString>,
    pub executable: Vec<OsString>,
    /// The sandbox's own writable folders.
    pub scratch: Vec<OsString>,
    /// Where Unix sockets may be reached by their paths.
    pub socket_roots: Vec<OsString>,
    /// Paths to mount on themselves, parents first, and whether read-only.
    pub guards: Vec<(OsString, bool)>,
    pub sockets: Vec<SocketAddr>,
    /// Those whose mounts are to be made read-only.
    pub devices: Vec<String>,
    pub reopenings: Vec<Reopening>,
    /// The standard streams that are to be a terminal of the sandbox's own.
    pub terminal: Vec<u8>,
    /// The system calls that the outside watches.
    pub watched: Vec<libc::c_long>,
    /// Landlock can't tell the sandbox's own sockets from the host's, whatever its version.
    pub has_mixed_sockets: bool,
    /// A memfd may be executed.
    pub runs_new_code: bool,
    pub process_limit: Option<u64>,
    pub limits_memory: bool,
    pub landlock_cap: Option<u8>,
}

/// A standard stream that is to be opened afresh, through a mount.
#[derive(Serialize, Deserialize)]
pub struct Reopening {
    pub number: u8,
    pub path: String,
    pub flags: i32,
    /// `None` for a device.
    pub position: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    /// The handles follow.
    Ready {
        landlock_abi: u8,
        is_watched: bool,
    },
    MayNotMount,
    /// Why the sandbox is incomplete.
    Failed(String),
}

/// Lets the command start.
#[derive(Serialize, Deserialize)]
pub struct Release {
    /// Landlock or the outside keeps it from the host's Unix sockets.
    pub may_use_unix_sockets: bool,
}

/// What lets the outside watch, serve and end the sandbox.
pub struct Handles {
    /// A pidfd of its first process.
    pub init: OwnedFd,
    pub proc: OwnedFd,
    pub scratch: Vec<OwnedFd>,
    /// The command's.
    pub stdin: OwnedFd,
    /// Unbound, and in the sandbox's network namespace.
    pub sockets: Vec<OwnedFd>,
    /// The same, for UDP.
    pub name_server: OwnedFd,
    /// A channel on which the first process makes more TCP sockets.
    pub socket_source: OwnedFd,
    /// The far end of the sandbox's terminal.
    pub terminal: Option<OwnedFd>,
    /// Tells of the watched calls. The kernel allows one such listener, which an outer sandbox may have.
    pub calls: Option<OwnedFd>,
}

pub struct Channel(pub UnixStream);

impl Channel {
    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let bytes = serde_json::to_vec(message)?;
        self.0.write_all(&[&bytes.len().to_ne_bytes()[..], &bytes].concat())
    }

    /// Reads no further than the message, since descriptors may follow it.
    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut length = [0; size_of::<usize>()];
        self.0.read_exact(&mut length)?;
        let mut bytes = Vec::new();
        (&self.0).take(usize::from_ne_bytes(length) as u64).read_to_end(&mut bytes)?;
        Ok(serde_json::from_slice(&bytes)?)
    }

    pub fn send_handles(&mut self, handles: Handles) -> io::Result<()> {
        let Handles {
            init,
            proc,
            stdin,
            name_server,
            socket_source,
            scratch,
            sockets,
            terminal,
            calls,
        } = handles;
        let all = [init, proc, stdin, name_server, socket_source]
            .into_iter()
            .chain(scratch)
            .chain(sockets);
        all.chain(terminal).chain(calls).try_for_each(|handle| self.send_descriptor(handle))
    }

    pub fn receive_handles(&mut self, orders: &Orders, is_watched: bool) -> io::Result<Handles> {
        let mut next = || self.receive_descriptor();
        Ok(Handles {
            init: next()?,
            proc: next()?,
            stdin: next()?,
            name_server: next()?,
            socket_source: next()?,
            scratch: orders.scratch.iter().map(|_| next()).collect::<io::Result<_>>()?,
            sockets: orders.sockets.iter().map(|_| next()).collect::<io::Result<_>>()?,
            terminal: orders.terminal.first().map(|_| next()).transpose()?,
            calls: is_watched.then(next).transpose()?,
        })
    }

    pub fn send_descriptor(&mut self, descriptor: OwnedFd) -> io::Result<()> {
        let rights = [ControlMessage::ScmRights(&[descriptor.as_raw_fd()])];
        sendmsg::<()>(self.0.as_raw_fd(), &[IoSlice::new(&[0])], &rights, MsgFlags::empty(), None)?;
        Ok(())
    }

    pub fn receive_descriptor(&mut self) -> io::Result<OwnedFd> {
        let (mut byte, mut space) = ([0], nix::cmsg_space!(RawFd));
        let mut parts = [IoSliceMut::new(&mut byte)];
        let message = recvmsg::<()>(
            self.0.as_raw_fd(),
            &mut parts,
            Some(&mut space),
            MsgFlags::MSG_CMSG_CLOEXEC,
        )?;
        match message.cmsgs()?.next() {
            Some(ControlMessageOwned::ScmRights(passed)) => {
                // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
                Ok(unsafe { OwnedFd::from_raw_fd(passed[0]) })
            }
            _ => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }
}
