//! Makes the command's connections for it, where Landlock can't keep it from the host's Unix sockets.
//!
//! The socket and the address are copied first, so what is judged is what is connected. No `connect` is
//! let through, whatever its family, since the program could swap both afterwards.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;

use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
use socket2::{SockAddr, Socket};

use super::call::Call;
use crate::sandbox::linux::channel::{Handles, Orders};
use crate::sandbox::linux::mounts::{Mount, MountPlan};

/// The host may forbid one process to reach into another.
pub fn can_mediate(handles: &Handles) -> bool {
    handles.calls.is_some() && pidfd_getfd(&handles.init, 0, PidfdGetfdFlags::empty()).is_ok()
}

pub fn connect(call: Call, plan: &MountPlan, orders: &Orders) {
    let (socket, address, target) = match judged(&call, plan, orders) {
        Ok(allowed) => allowed,
        Err(error) => return call.finish(Err(error)),
    };
    let call = Arc::new(call);
    let waiting = call.clone();
    // It may have to wait for the server, whose own calls must be answered meanwhile.
    let started = std::thread::Builder::new().spawn(move || {
        let _kept_open = target;
        let result = socket.connect(&address);
        drop(socket);
        waiting.finish(result);
    });
    if let Err(error) = started {
        call.finish(Err(error));
    }
}

/// For a Unix socket the address leads to the very file that was judged, which is returned too.
fn judged(
    call: &Call,
    plan: &MountPlan,
    orders: &Orders,
) -> io::Result<(Socket, SockAddr, Option<OwnedFd>)> {
    let refusal = io::Error::from_raw_os_error;
    let status = std::fs::read(call.proc("status"))?;
    let status = String::from_utf8_lossy(&status);
    let process = status.lines().find_map(|line| line.strip_prefix("Tgid:")?.trim().parse().ok());
    let process = pidfd_open(
        process.and_then(Pid::from_raw).ok_or(refusal(libc::ESRCH))?,
        PidfdFlags::empty(),
    )?;
    let socket =
        Socket::from(pidfd_getfd(process, call.argument(0) as i32, PidfdGetfdFlags::empty())?);
    let address = call.address().ok_or(refusal(libc::EINVAL))?;
    let target = match i32::from(address.family()) {
        libc::AF_UNIX if address.as_abstract_namespace().is_none() => {
            let path = unix_path(call)
                .and_then(|it| call.absolute(&it, None))
                .ok_or(refusal(libc::EINVAL))?;
            let (target, real) = call.find(&path)?;
            let is_granted = orders.socket_roots.iter().any(|root| {
                real.starts_with(root)
                    && !matches!(plan.holder(root.as_ref()), Some(Mount::Scratch))
            });
            if !is_granted && !matches!(plan.holder(&real), Some(Mount::Scratch)) {
                return Err(refusal(libc::EACCES));
            }
            Some(target)
        }
        // These stay in the socket's own network namespace.
        libc::AF_UNIX | libc::AF_INET | libc::AF_INET6 | libc::AF_UNSPEC => None,
        _ => return Err(refusal(libc::EPERM)),
    };
    if !call.is_waiting() {
        return Err(refusal(libc::ESRCH));
    }
    let address = match &target {
        Some(target) => SockAddr::unix(format!("/proc/self/fd/{}", target.as_raw_fd()))?,
        None => address,
    };
    Ok((socket, address, target))
}

/// The name may end with the address, or at a NUL before that.
fn unix_path(call: &Call) -> Option<std::path::PathBuf> {
    use std::os::unix::ffi::OsStrExt;
    let bytes = call.memory(
        call.argument(1),
        (call.argument(2) as usize).min(size_of::<libc::sockaddr_un>()),
    )?;
    let name = bytes.get(2..)?.split(|byte| *byte == 0).next()?;
    Some(std::ffi::OsStr::from_bytes(name).into()).filter(|_| !name.is_empty())
}
