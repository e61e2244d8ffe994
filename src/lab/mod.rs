//! The referee. It knows no competitor and no case by name, and shares no rule with our own runtime.

pub mod diff;
#[cfg(target_os = "linux")]
mod docker;
#[cfg(target_os = "linux")]
mod engine;
pub mod evidence;
pub mod history;
#[cfg(target_os = "linux")]
pub mod host;
#[cfg(target_os = "linux")]
mod image;
pub mod judge;
pub mod releases;
#[cfg(target_os = "linux")]
pub mod run;
#[cfg(target_os = "linux")]
pub mod scan;
pub mod staging;
pub mod suite;
#[cfg(target_os = "linux")]
mod syscalls;
#[cfg(target_os = "linux")]
pub mod witness;
