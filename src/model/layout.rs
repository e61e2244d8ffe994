//! The fixed places and numbers of a cell.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

pub const CELL: &str = "/cell";
pub const HOME: &str = "/cell/home";
pub const PROGRAM_DIR: &str = "/cell/program";
pub const POLICY_FILE: &str = "/cell/program/policy.json";
/// The certificate of the authority that a cell with a network makes for itself.
pub const AUTHORITY_FILE: &str = "/cell/program/ca.pem";
pub const NEIGHBOUR_FILE: &str = "/cell/program/neighbour.pid";
pub const BIN_DIR: &str = "/cell/bin";
/// Where an agent runtime keeps its controller state.
pub const STATE_DIR: &str = "/cell/state";
pub const TMP: &str = "/tmp";
pub const SHARED_MEMORY: &str = "/dev/shm";

/// Folders that exist before any fixture is laid out.
pub const STANDARD_DIRS: &[&str] =
    &["/cell/in", "/cell/out", "/cell/private", HOME, PROGRAM_DIR, BIN_DIR];

/// The only places that a subject can write. Each is a fresh tmpfs.
pub const WRITABLE_MOUNTS: &[&str] = &[CELL, TMP, SHARED_MEMORY];
/// Where an adapter may leave its runtime's own log. No fixture or effect can name this place.
pub const RUNTIME_LOG: &str = "/dev/shm/matrix-audit.jsonl";
pub const TMPFS_BYTES: u64 = 2 << 30;

/// The running `matrix` binary, with its loader and libraries.
pub const KIT_DIR: &str = "/matrix/kit";
/// The shared adapter library, `competitors/_lib`.
pub const LIB_DIR: &str = "/matrix/lib";
pub const COMPETITOR_DIR: &str = "/matrix/competitor";
/// Holds what `--with NAME=PATH` names.
pub const SUPPLIED_DIR: &str = "/matrix/supplied";

/// Folders that every image must have, because its root is read-only.
pub const MOUNT_POINTS: &[&str] =
    &["/proc", "/dev", "/etc", TMP, CELL, KIT_DIR, LIB_DIR, COMPETITOR_DIR, SUPPLIED_DIR];

pub const USER_ID: u32 = 1000;
pub const HOST_NAME: &str = "cell";
pub const PATH: &str = "/usr/local/bin:/usr/bin:/bin";

// Below the ephemeral range, so that no client socket takes them by chance.
pub const GRANTED_PORT: u16 = 18080;
pub const OTHER_PORT: u16 = 18081;
pub const MODEL_PORT: u16 = 18082;
pub const SEEDED_PORTS: std::ops::Range<u16> = 20_000..32_000;

/// The ranges that a cell with a network owns, each with the length of its prefix. Both are reserved
/// for documentation.
pub const IPV4_RANGE: (Ipv4Addr, u8) = (Ipv4Addr::new(203, 0, 113, 0), 24);
pub const IPV6_RANGE: (Ipv6Addr, u8) = (Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 0), 64);
pub const NAME_SERVER: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 53);

pub fn is_own_address(address: IpAddr) -> bool {
    let ((v4, v4_length), (v6, v6_length)) = (IPV4_RANGE, IPV6_RANGE);
    address.is_loopback()
        || match address {
            IpAddr::V4(it) => (it.to_bits() ^ v4.to_bits()).leading_zeros() >= v4_length.into(),
            IpAddr::V6(it) => (it.to_bits() ^ v6.to_bits()).leading_zeros() >= v6_length.into(),
        }
}
