//! Our own runtime on this host: `matrix exec` and `matrix agent`.

#[cfg(target_os = "linux")]
mod agent_client;
#[cfg(target_os = "linux")]
mod agent_controller;
#[cfg(target_os = "linux")]
mod agent_providers;
#[cfg(target_os = "linux")]
#[path = "../common/mod.rs"]
mod common;
#[cfg(target_os = "linux")]
mod exec_denials;
#[cfg(target_os = "linux")]
mod exec_files;
#[cfg(target_os = "linux")]
mod exec_gate;
#[cfg(target_os = "linux")]
mod exec_network;
mod exec_portable;
#[cfg(target_os = "linux")]
mod exec_process;
#[cfg(target_os = "linux")]
mod exec_roots;
#[cfg(target_os = "linux")]
mod exec_signals;
#[cfg(target_os = "linux")]
mod exec_streams;
#[cfg(target_os = "linux")]
mod workspace;
#[cfg(target_os = "linux")]
mod workspace_jobs;
