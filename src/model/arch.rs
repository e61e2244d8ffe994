//! The architectures that images are built for.

use strum::{EnumString, IntoStaticStr};

/// By the name that Debian, Docker and results use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Arch {
    #[strum(to_string = "amd64", serialize = "x86_64")]
    Amd64,
    #[strum(to_string = "arm64", serialize = "aarch64")]
    Arm64,
}

impl Arch {
    pub const OWN: Arch = if cfg!(target_arch = "aarch64") { Arch::Arm64 } else { Arch::Amd64 };

    /// As `uname -m`, wheels and Rust name it.
    pub fn machine(self) -> &'static str {
        match self {
            Arch::Amd64 => "x86_64",
            Arch::Arm64 => "aarch64",
        }
    }

    /// As QEMU names it.
    pub fn modest_processor(self) -> &'static str {
        match self {
            Arch::Amd64 => "Westmere",
            Arch::Arm64 => "cortex-a72",
        }
    }

    pub fn is_foreign(self) -> bool {
        self != Arch::OWN
    }
}
