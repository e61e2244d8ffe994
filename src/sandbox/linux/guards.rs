//! The mounts that the first process makes itself, with a right that it is lent and then gives back.
//!
//! Bubblewrap has no read-only mount of a device, and none of a symlink. It also reads the whole table
//! of mounts again for each one, which a project with many guarded paths would wait for.

use anyhow::{Context, Result};
use nix::sched::{CloneFlags, unshare};
use rustix::fs::CWD;
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::channel::Orders;
use super::devices;
use super::trees::{attach, copy_of, open_exactly};

/// The second is needed to give up the first for good.
pub const LENT: [&str; 4] = ["--cap-add", "CAP_SYS_ADMIN", "--cap-add", "CAP_SETPCAP"];

/// A security module may withhold the right. Bubblewrap then has to make the guards.
#[derive(Debug, thiserror::Error)]
#[error("the first process may not mount")]
pub struct MayNotMount;

pub fn are_wanted(orders: &Orders) -> bool {
    !orders.devices.is_empty() || !orders.guards.is_empty()
}

/// `is_direct` says that no Bubblewrap came before, so it has every right, and its devices are done.
pub fn apply(orders: &Orders, is_direct: bool) -> Result<()> {
    // For an ordinary user, Bubblewrap's mounts belong to an outer user namespace.
    let may_mount = || {
        devices::remount(devices::STATELESS[0]).is_ok() || unshare(CloneFlags::CLONE_NEWNS).is_ok()
    };
    if !is_direct && are_wanted(orders) && may_mount() {
        orders.devices.iter().for_each(|device| _ = devices::remount(device));
    }
    for (path, is_read_only) in &orders.guards {
        mount_on_itself(path.as_ref(), *is_read_only).context(MayNotMount)?;
    }
    drop_capabilities().context("dropping capabilities")
}

fn mount_on_itself(path: &std::path::Path, is_read_only: bool) -> Result<()> {
    let place = open_exactly(CWD, path)?;
    attach(&copy_of(&place, if is_read_only { libc::MOUNT_ATTR_RDONLY } else { 0 })?, place)
}

fn drop_capabilities() -> rustix::io::Result<()> {
    // Should this fail, `no_new_privs` still keeps a program from regaining them.
    let mut each = (0..u64::BITS).map(|bit| CapabilitySet::from_bits_retain(1 << bit));
    let _ = each.try_for_each(rustix::thread::remove_capability_from_bounding_set);
    let none = CapabilitySet::empty();
    rustix::thread::set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )
}
