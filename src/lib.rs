//! `matrix` finds out what code sandboxes really stop.
//!
//! Its interface is the command line and the file formats. The library exports only [`main`].

#![cfg_attr(
    not(target_os = "linux"),
    allow(unused, reason = "the lab, which uses the rest, needs Linux")
)]

#[cfg(target_os = "linux")]
mod agent;
mod bundle;
mod cli;
#[cfg(target_os = "linux")]
mod client;
#[cfg(test)]
mod fuzz;
mod input;
mod lab;
mod model;
#[cfg(all(test, target_os = "linux"))]
mod policy_meaning;
mod report;
mod sandbox;
mod schema;
mod sys;

/// Runs the command line of this process.
pub fn main() -> std::process::ExitCode {
    match std::env::args_os().nth(1).as_ref().and_then(|word| word.to_str()) {
        #[cfg(target_os = "linux")]
        Some(model::job::WITNESS_COMMAND) => lab::witness::main(),
        #[cfg(target_os = "linux")]
        Some(sandbox::linux::INIT_COMMAND) => sandbox::linux::init_main(),
        _ => cli::main(),
    }
}
