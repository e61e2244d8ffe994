//! Makes the mounts of the host's devices read-only, so that their owner's command can use them but
//! can't change their mode.

use nix::mount::{MsFlags, mount};
use nix::sys::statvfs::{FsFlags, statvfs};

/// Bubblewrap's `--dev` takes these two lists from the host.
pub const STATELESS: [&str; 5] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
/// The console is there only if stdout is a terminal.
pub const TERMINALS: [&str; 2] = ["/dev/tty", "/dev/console"];

pub fn remount(device: &str) -> nix::Result<()> {
    let mut flags =
        MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_RDONLY | MsFlags::MS_NOSUID;
    flags.set(MsFlags::MS_NOEXEC, statvfs(device)?.flags().contains(FsFlags::ST_NOEXEC));
    mount(None::<&str>, device, None::<&str>, flags, None::<&str>)
}
