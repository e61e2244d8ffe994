//! The mounts that the first process makes itself, with a right that it is lent and then gives back.
//!
//! Bubblewrap has no read-only mount of a device, and none of a symlink. It also reads the whole table
//! of mounts again for each one, which a project with many guarded paths would wait for.

use std::ffi::OsStr;
use std::os::fd::AsRawFd;

use anyhow::{Context, Result};
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2};
use nix::sched::{CloneFlags, unshare};
use rustix::mount::{MoveMountFlags, OpenTreeFlags, move_mount, open_tree};

use super::channel::Orders;
use super::devices;

/// The second is needed to give up the first for good.
pub const LENT: [&str; 4] = ["--cap-add", "CAP_SYS_ADMIN", "--cap-add", "CAP_SETPCAP"];
const LENT_NUMBERS: [libc::c_ulong; 2] = [21, 8];

/// A security module may withhold the right. Bubblewrap then has to make the guards.
#[derive(Debug, thiserror::Error)]
#[error("the first process may not mount")]
pub struct MayNotMount;

pub fn are_wanted(orders: &Orders) -> bool {
    !orders.devices.is_empty() || !orders.guards.is_empty()
}

pub fn apply(orders: &Orders) -> Result<()> {
    if !are_wanted(orders) {
        return Ok(());
    }
    // For an ordinary user, Bubblewrap's mounts belong to an outer user namespace.
    let may_mount =
        devices::remount(devices::STATELESS[0]).is_ok() || unshare(CloneFlags::CLONE_NEWNS).is_ok();
    if may_mount {
        orders.devices.iter().for_each(|device| _ = devices::remount(device));
    }
    for (path, is_read_only) in &orders.guards {
        mount_on_itself(path, *is_read_only).context(MayNotMount)?;
    }
    drop_capabilities().context("dropping capabilities")
}

/// With the mounts that are in it.
fn mount_on_itself(path: &OsStr, is_read_only: bool) -> Result<()> {
    let flags = OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
    let place = openat2(
        AT_FDCWD,
        path,
        OpenHow::new().flags(flags).resolve(ResolveFlag::RESOLVE_NO_SYMLINKS),
    )?;
    let whole =
        OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::AT_RECURSIVE | OpenTreeFlags::AT_EMPTY_PATH;
    let copy = open_tree(&place, "", whole | OpenTreeFlags::OPEN_TREE_CLOEXEC)?;
    if is_read_only {
        let change = libc::mount_attr {
            attr_set: libc::MOUNT_ATTR_RDONLY,
            attr_clr: 0,
            propagation: 0,
            userns_fd: 0,
        };
        let flags = libc::AT_EMPTY_PATH | libc::AT_RECURSIVE;
        // SAFETY: the call only reads the name, and `change` within its size.
        nix::Error::result(unsafe {
            libc::syscall(
                libc::SYS_mount_setattr,
                copy.as_raw_fd(),
                c"".as_ptr(),
                flags,
                &raw const change,
                size_of_val(&change),
            )
        })?;
    }
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(move_mount(&copy, "", &place, "", flags)?)
}

fn drop_capabilities() -> nix::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let (mut header, no_sets) = ([VERSION_3, 0], [0u32; 6]);
    // SAFETY: `prctl` takes no pointer here, and both arrays have the layout of this version.
    unsafe {
        // Should this fail, `no_new_privs` still keeps a program from regaining them.
        for number in LENT_NUMBERS {
            libc::prctl(libc::PR_CAPBSET_DROP, number, 0, 0, 0);
        }
        nix::Error::result(libc::syscall(libc::SYS_capset, &raw mut header, &raw const no_sets))
            .map(drop)
    }
}
