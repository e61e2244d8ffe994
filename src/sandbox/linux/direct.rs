//! Starts the first process with no Bubblewrap in between, which halves the sandbox's start.
//!
//! Some hosts leave user namespaces to Bubblewrap alone. Any failure here falls back to it.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

use anyhow::Result;
use nix::sched::CloneFlags;
use nix::sys::signal::Signal;
use nix::unistd::{Gid, Pid, Uid, dup2_stdin, dup2_stdout};
use socket2::{Domain, Socket, Type};

use super::channel::{Channel, Orders};
use super::mounts::MountPlan;
use super::{init, root};
use crate::model::policy::Policy;

const NAMESPACES: CloneFlags = CloneFlags::CLONE_NEWUSER
    .union(CloneFlags::CLONE_NEWNS)
    .union(CloneFlags::CLONE_NEWPID)
    .union(CloneFlags::CLONE_NEWNET)
    .union(CloneFlags::CLONE_NEWIPC)
    .union(CloneFlags::CLONE_NEWUTS)
    .union(CloneFlags::CLONE_NEWCGROUP);

/// This process must have no other thread.
pub fn spawn(
    plan: &MountPlan,
    orders: &Orders,
    streams: &[OwnedFd; 3],
    policy: &Policy,
) -> Result<(Pid, Channel)> {
    let ((outside, inside), user) = (UnixStream::pair()?, (Uid::effective(), Gid::effective()));
    // SAFETY: with no stack it acts as `fork`, in a process that has one thread. The child never returns.
    let child = nix::Error::result(unsafe {
        libc::syscall(libc::SYS_clone, NAMESPACES.bits() | libc::SIGCHLD, 0, 0, 0, 0)
    })?;
    if child > 0 {
        return Ok((Pid::from_raw(child as i32), Channel(outside)));
    }
    let first_process = || {
        isolate(user)?;
        root::build(plan, policy)?;
        dup2_stdin(&streams[0]).and(dup2_stdout(&streams[1]))?;
        anyhow::Ok(init::run(inside.as_raw_fd(), streams[2].as_raw_fd(), Some(orders)))
    };
    let status = std::panic::catch_unwind(std::panic::AssertUnwindSafe(first_process));
    // SAFETY: it has no preconditions. What the parent owns, such as placeholders, must not be dropped here.
    unsafe { libc::_exit(status.ok().and_then(Result::ok).unwrap_or(init::FAILED).into()) }
}

fn isolate((user, group): (Uid, Gid)) -> Result<()> {
    // Should the parent be gone already, the channel is closed, and the command is never released.
    nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
    nix::unistd::setsid()?;
    std::fs::write("/proc/self/setgroups", "deny")?;
    std::fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    std::fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    rustix::system::sethostname(b"sandbox")?;
    Ok(raise_loopback(Socket::new(Domain::IPV4, Type::DGRAM, None)?)?)
}

fn raise_loopback(socket: impl AsFd) -> io::Result<()> {
    // SAFETY: the request is plain numbers, and the call only reads it.
    unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
        request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
        nix::Error::result(libc::ioctl(
            socket.as_fd().as_raw_fd(),
            libc::SIOCSIFFLAGS,
            &raw const request,
        ))?;
    }
    Ok(())
}
