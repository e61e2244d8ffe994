//! What a run may leave behind: processes, containers and files.

use std::collections::HashMap;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use bollard::models::ContainerSummary;
use bollard::query_parameters::ListContainersOptionsBuilder;
use nix::sys::resource::{Resource, setrlimit};

use super::lab::{docker, wait_until};

/// Linux ignores the limit on file locks, and every descendant inherits it.
fn mark() -> u64 {
    7_000_000_000 + u64::from(std::process::id())
}

pub fn mark_descendants(command: &mut Command) -> &mut Command {
    let mark = mark();
    // SAFETY: it makes one system call.
    unsafe { command.pre_exec(move || Ok(setrlimit(Resource::RLIMIT_LOCKS, mark, mark)?)) }
}

/// Those that have ended and only wait to be collected don't count.
pub fn marked_processes() -> usize {
    let is_marked = |process: &PathBuf| {
        let read = |name| fs::read_to_string(process.join(name)).unwrap_or_default();
        read("limits").contains(&mark().to_string()) && !read("status").contains("(zombie)")
    };
    fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()).filter(is_marked).count()
}

pub fn containers_of(process: u32) -> Vec<ContainerSummary> {
    let filters = HashMap::from([("label", vec![format!("dev.matrix.made={process}")])]);
    let options = ListContainersOptionsBuilder::new().all(true).filters(&filters).build();
    docker(None, async |client| client.list_containers(Some(options)).await.unwrap())
}

pub fn wait_for_containers_to_stop(process: u32) {
    let is_up = |it: &ContainerSummary| it.status.as_ref().is_some_and(|it| it.starts_with("Up"));
    wait_until("the containers stop", || !containers_of(process).iter().any(is_up));
}

pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap().flatten();
    let mut names: Vec<_> = entries.map(|it| it.file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
