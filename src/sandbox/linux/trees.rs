//! Copies trees of mounts and attaches them, by descriptor alone.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use anyhow::Result;
use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};
use rustix::mount::{MoveMountFlags, OpenTreeFlags, move_mount, open_tree};

/// Follows no symlink. One at the end is itself what is opened.
pub fn open_exactly(from: impl AsFd, path: &Path) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    openat2(from, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

/// With the mounts that are in it, all under these `MOUNT_ATTR_` limits.
pub fn copy_of(place: impl AsFd, limits: u64) -> Result<OwnedFd> {
    let whole =
        OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::AT_RECURSIVE | OpenTreeFlags::AT_EMPTY_PATH;
    let tree = open_tree(place, "", whole | OpenTreeFlags::OPEN_TREE_CLOEXEC)?;
    restrict(&tree, limits, true)?;
    Ok(tree)
}

pub fn restrict(tree: &OwnedFd, limits: u64, with_those_inside: bool) -> Result<()> {
    let change = libc::mount_attr { attr_set: limits, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let flags = libc::AT_EMPTY_PATH | if with_those_inside { libc::AT_RECURSIVE } else { 0 };
    // SAFETY: the call only reads the name, and `change` within its size.
    nix::Error::result(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            tree.as_raw_fd(),
            c"".as_ptr(),
            flags,
            &raw const change,
            size_of_val(&change),
        )
    })?;
    Ok(())
}

pub fn attach(tree: &OwnedFd, place: impl AsFd) -> Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(move_mount(tree, "", place, "", flags)?)
}
