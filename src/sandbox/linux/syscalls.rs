//! The sandbox's seccomp filter. The lab has a list of its own, so that one gap can't blind both.

use std::os::fd::{FromRawFd, OwnedFd, RawFd};

use anyhow::Result;

use super::channel::Orders;
use crate::sys::seccomp::{Comparison, Condition, Filter};

const UNIX: Condition = (0, Comparison::Eq, libc::AF_UNIX as u64);

#[rustfmt::skip]
const DENIED: &[libc::c_long] = &[
    // Code in the kernel, and interfaces with a long record of faults.
    libc::SYS_init_module, libc::SYS_finit_module, libc::SYS_delete_module, libc::SYS_kexec_load,
    libc::SYS_bpf, libc::SYS_perf_event_open, libc::SYS_userfaultfd,
    // Operations that pass by this filter, or by the mounts.
    libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register,
    libc::SYS_open_by_handle_at,
    // State of the host that no namespace separates.
    libc::SYS_add_key, libc::SYS_request_key, libc::SYS_keyctl, libc::SYS_syslog, libc::SYS_acct,
    libc::SYS_settimeofday, libc::SYS_clock_settime, libc::SYS_clock_adjtime,
    libc::SYS_swapon, libc::SYS_swapoff, libc::SYS_quotactl, libc::SYS_reboot,
    // Another view of the files than the one that was planned.
    libc::SYS_unshare, libc::SYS_setns, libc::SYS_pivot_root, libc::SYS_mount, libc::SYS_umount2,
    libc::SYS_open_tree, libc::SYS_move_mount, libc::SYS_mount_setattr,
    libc::SYS_fsopen, libc::SYS_fspick, libc::SYS_fsconfig, libc::SYS_fsmount,
];

pub fn restrict(orders: &Orders, landlock_guards_sockets: bool) -> Result<()> {
    let mut filter = Filter::default();
    DENIED.iter().try_for_each(|&call| filter.deny(call, &[]))?;
    // The other two ways to a namespace. The flags of clone3 lie in memory, out of a filter's sight.
    let flag = libc::CLONE_NEWUSER as u64;
    filter.deny(libc::SYS_clone, &[(0, Comparison::MaskedEq(flag), flag)])?;
    filter.hide(libc::SYS_clone3, &[])?;
    // Other families, such as vsock, are not bound to a network namespace.
    let confined = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    filter.deny(libc::SYS_socket, &confined.map(|family| (0, Comparison::Ne, family as u64)))?;
    if !landlock_guards_sockets {
        // A datagram can be sent to any path, with no `connect`. The mask takes in SOCK_RAW, which is the same here.
        let datagrams = (1, Comparison::MaskedEq(0xe), libc::SOCK_DGRAM as u64);
        filter.deny(libc::SYS_socket, &[UNIX, datagrams.clone()])?;
        filter.deny(libc::SYS_socketpair, &[datagrams])?;
    }
    if !orders.runs_new_code {
        // Landlock doesn't see a memfd being executed.
        filter.hide(
            libc::SYS_memfd_create,
            &[(1, Comparison::MaskedEq(libc::MFD_NOEXEC_SEAL.into()), 0)],
        )?;
    }
    if orders.limits_memory {
        // These hold memory that no process shows.
        for call in
            [libc::SYS_memfd_create, libc::SYS_memfd_secret, libc::SYS_shmget, libc::SYS_msgget]
        {
            filter.hide(call, &[])?;
        }
    }
    filter.install()
}

/// For a host on which nothing can tell the sandbox's own sockets from the host's.
pub fn deny_unix_sockets() -> Result<()> {
    let mut filter = Filter::default();
    filter.deny(libc::SYS_socket, &[UNIX])?;
    filter.install()
}

/// Each of the calls waits for an answer from whoever has the descriptor. A denial above still wins.
pub fn watch(calls: &[libc::c_long]) -> nix::Result<OwnedFd> {
    let step =
        |code: u32, jt: usize, k| libc::sock_filter { code: code as u16, jt: jt as u8, jf: 0, k };
    let mut steps = vec![step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    let test = |(at, call): (usize, &libc::c_long)| {
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, calls.len() - at, *call as u32)
    };
    steps.extend(calls.iter().enumerate().map(test));
    steps.extend(
        [libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_USER_NOTIF]
            .map(|it| step(libc::BPF_RET | libc::BPF_K, 0, it)),
    );
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    let install = |flags: libc::c_ulong| {
        let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        // SAFETY: the call reads the program, and its result is a new descriptor that nothing else owns.
        unsafe {
            let listener = libc::syscall(
                libc::SYS_seccomp,
                libc::SECCOMP_SET_MODE_FILTER,
                flags,
                &raw const program,
            );
            nix::Error::result(listener).map(|it| OwnedFd::from_raw_fd(it as RawFd))
        }
    };
    // From Linux 5.19, a signal doesn't interrupt a call that is being answered.
    install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(0))
}
