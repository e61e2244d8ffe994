//! The commands that read suites and recorded results, and the rules of the source itself.

mod bad_input;
#[path = "../common/mod.rs"]
mod common;
mod diff;
mod first_use;
mod gate;
mod history;
mod imports;
mod output;
mod published;
mod report;
mod schemas;
mod seal;
mod verify;
