//! Our process sandbox. It knows nothing of cases, and enters the matrix like any competitor.

pub mod advice;
pub mod audit;
pub mod audit_file;
mod developer;
#[cfg(target_os = "linux")]
pub mod egress;
mod elf;
pub mod environment;
pub mod exec;
mod git_config;
pub mod grants;
mod hints;
pub mod hosts;
#[cfg(target_os = "linux")]
pub mod linux;
pub mod paths;
mod programs;
pub mod refusal;
pub mod resolve;
#[cfg_attr(target_os = "linux", allow(dead_code, reason = "compiled here to be tested"))]
pub mod seatbelt;
pub mod workspace;

/// An exit status as a shell gives it: 128 plus the number for a signal.
pub fn shell_status(status: std::process::ExitStatus) -> u8 {
    use std::os::unix::process::ExitStatusExt;
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(125) as u8
}
