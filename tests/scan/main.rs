//! `matrix scan`, with real launchers and real agents on this host.
#![cfg(target_os = "linux")]

mod agents;
mod bubblewrap;
#[path = "../common/mod.rs"]
mod common;
mod containers;
mod endings;
mod firejail;
mod formats;
mod stand_ins;
mod user;
