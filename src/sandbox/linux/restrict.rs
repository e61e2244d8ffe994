//! The layers inside the namespaces: Landlock, seccomp and the process limit.

use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset,
    RulesetAttr, RulesetCreatedAttr, RulesetStatus,
};
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::channel::Orders;
use super::syscalls;

/// The first Landlock ABI that can block a connection to a Unix socket by its path.
const UNIX_SOCKET_ABI: u8 = 9;

pub fn guards_sockets(orders: &Orders, landlock_abi: u8) -> bool {
    landlock_abi >= UNIX_SOCKET_ABI && !orders.has_mixed_sockets
}

/// Returns the Landlock ABI that is in force.
pub fn apply(orders: &Orders) -> Result<u8> {
    let abi = kernel_abi().min(UNIX_SOCKET_ABI).min(orders.landlock_cap.unwrap_or(u8::MAX));
    ensure!(
        abi > 0,
        "the kernel has no Landlock; it needs Linux 5.13 or later, with landlock among its LSMs"
    );
    landlock(orders, ABI::from(i32::from(abi))).context("applying Landlock")?;
    syscalls::restrict(orders, guards_sockets(orders, abi)).context("applying seccomp")?;
    if let Some(limit) = orders.process_limit {
        // This process counts too.
        let limit = limit.saturating_add(1).min(getrlimit(Resource::RLIMIT_NPROC)?.1);
        setrlimit(Resource::RLIMIT_NPROC, limit, limit)?;
    }
    // A crash handler of the host would write outside every grant.
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    Ok(abi)
}

fn kernel_abi() -> u8 {
    const VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory, and returns a number.
    let version = unsafe {
        libc::syscall(libc::SYS_landlock_create_ruleset, std::ptr::null::<u8>(), 0usize, VERSION)
    };
    version.clamp(0, u8::MAX.into()) as u8
}

/// Mounts decide what exists. Landlock adds what they can't: which files may be executed, and that
/// no FIFO, socket or inherited stream is a way around a read-only mount.
fn landlock(orders: &Orders, abi: ABI) -> Result<()> {
    let handled = AccessFs::from_all(abi);
    let read = AccessFs::ReadFile | AccessFs::ReadDir;
    let write = handled & !(AccessFs::Execute | AccessFs::ResolveUnix);
    let mut ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(handled)?
        .create()?;
    let mut allow = |path: &OsStr, rights: BitFlags<AccessFs>| -> Result<()> {
        let possible = if Path::new(path).is_dir() { handled } else { AccessFs::from_file(abi) };
        if rights.intersects(possible) {
            (&mut ruleset).add_rule(PathBeneath::new(PathFd::new(path)?, rights & possible))?;
        }
        Ok(())
    };
    if orders.readable.is_empty() {
        allow("/".as_ref(), read)?;
    }
    allow("/dev".as_ref(), AccessFs::WriteFile | AccessFs::Truncate | AccessFs::IoctlDev)?;
    let rules = [
        (&orders.readable, read),
        (&orders.scratch, write),
        (&orders.writable, write),
        (&orders.write_only, write & !read),
        (&orders.executable, AccessFs::Execute.into()),
        (&orders.socket_roots, AccessFs::ResolveUnix.into()),
    ];
    for (paths, rights) in rules {
        paths.iter().try_for_each(|path| allow(path, rights))?;
    }
    // So that /dev/stdout can be opened, for no more than the stream already allows.
    for stream in [std::io::stdin().as_fd(), std::io::stdout().as_fd(), std::io::stderr().as_fd()] {
        let kind = File::from(stream.try_clone_to_owned()?).metadata()?.file_type();
        ensure!(!kind.is_dir(), "a standard stream is a folder, which would be a way out");
        let flags = OFlag::from_bits_retain(fcntl(stream, FcntlArg::F_GETFL)?);
        let rights = match flags & OFlag::O_ACCMODE {
            OFlag::O_RDONLY => AccessFs::ReadFile.into(),
            _ => AccessFs::WriteFile | AccessFs::Truncate,
        };
        if kind.is_file() || kind.is_char_device() {
            // A memfd takes no rule, and needs none.
            let _ = (&mut ruleset).add_rule(PathBeneath::new(stream, rights & handled));
        }
    }
    ensure!(
        ruleset.restrict_self()?.ruleset == RulesetStatus::FullyEnforced,
        "it is only partly enforced"
    );
    Ok(())
}
