//! Leaves the witness as it is in any other cell: the cell's user, with no capability to pass on.

use anyhow::{Result, ensure};
use nix::unistd::{Gid, Uid, getuid, setgid, setgroups, setuid};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use crate::model::layout::USER_ID;

pub fn drop_all() -> Result<()> {
    for capability in (0..u64::BITS).map(|bit| CapabilitySet::from_bits_retain(1 << bit)) {
        // The kernel knows no capability with a higher number.
        let Ok(true) = thread::capability_is_in_bounding_set(capability) else { continue };
        thread::remove_capability_from_bounding_set(capability)?;
    }
    if getuid().is_root() {
        setgroups(&[])?;
        setgid(Gid::from_raw(USER_ID))?;
        setuid(Uid::from_raw(USER_ID))?;
    }
    let none = CapabilitySet::empty();
    // The ambient set can hold only what is permitted and inheritable, so it empties too.
    thread::set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )?;
    ensure!(getuid().as_raw() == USER_ID, "the witness is not the cell's user");
    Ok(())
}
