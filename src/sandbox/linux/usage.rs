//! Measures the sandbox's memory and processes, through its own `/proc`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use nix::sys::statfs::{TMPFS_MAGIC, fstatfs, statfs};

use super::channel::Handles;
use super::pipes;
use super::shared_memory::{Mappings, SharedMemory};
use crate::model::effect::Resource;
use crate::model::policy::Policy;

/// Pipes take long to list, and the kernel caps how much they can gain meanwhile.
const PIPES_EVERY: u64 = 8;

pub struct Meter<'a> {
    handles: &'a Handles,
    proc: PathBuf,
    /// By device, each tmpfs that holds a writable root, and its use at the start. Files there are memory.
    in_memory: BTreeMap<u64, (File, u64)>,
    shared: SharedMemory,
    in_pipes: u64,
    samples: u64,
}

impl<'a> Meter<'a> {
    pub fn new(handles: &'a Handles, policy: &Policy) -> Result<Self> {
        let mut in_memory = BTreeMap::new();
        for root in policy
            .writable_roots
            .iter()
            .chain(&policy.write_only_roots)
            .filter(|_| policy.memory_limit_mb.is_some())
        {
            if statfs(root.as_str())?.filesystem_type() == TMPFS_MAGIC {
                let root = File::from(nix::fcntl::open(
                    root.as_str(),
                    nix::fcntl::OFlag::O_PATH | nix::fcntl::OFlag::O_CLOEXEC,
                    nix::sys::stat::Mode::empty(),
                )?);
                let used = used_kilobytes(&root)?;
                in_memory.insert(root.metadata()?.dev(), (root, used));
            }
        }
        let proc = format!("/proc/self/fd/{}", handles.proc.as_raw_fd()).into();
        let shared = SharedMemory::new(0);
        let mut meter = Meter { handles, proc, in_memory, shared, in_pipes: 0, samples: 0 };
        if policy.memory_limit_mb.is_some() {
            meter.kilobytes(&[])?;
        }
        Ok(meter)
    }

    pub fn overused(&mut self, policy: &Policy) -> Result<Option<Resource>> {
        let processes = self.processes()?;
        let tasks = processes.iter().flatten().count() as u64;
        // Root is exempt from RLIMIT_NPROC, which stops everyone else sooner.
        let too_many = policy.process_limit.is_some_and(|limit| tasks > limit);
        let too_large = match policy.memory_limit_mb {
            Some(limit) => self.kilobytes(&processes)? > limit.saturating_mul(1024),
            None => false,
        };
        Ok(too_many.then_some(Resource::Processes).or(too_large.then_some(Resource::Memory)))
    }

    /// For each of the command's processes, the folders of its threads.
    fn processes(&self) -> Result<Vec<Vec<PathBuf>>> {
        let mut processes = Vec::new();
        for entry in fs::read_dir(&self.proc)? {
            let entry = entry?;
            let pid = entry.file_name().to_str().and_then(|name| name.parse::<u32>().ok());
            if pid.is_some_and(|pid| pid != 1) {
                let threads = fs::read_dir(entry.path().join("task")).into_iter().flatten();
                processes.push(threads.flatten().map(|thread| thread.path()).collect());
            }
        }
        Ok(processes)
    }

    fn kilobytes(&mut self, processes: &[Vec<PathBuf>]) -> Result<u64> {
        let mut files =
            self.handles.scratch.iter().map(used_kilobytes).sum::<nix::Result<u64>>()?;
        let mut on_host = figure(&fs::read_to_string(self.proc.join("meminfo"))?, "Shmem")
            .context("/proc/meminfo has no Shmem")? as i64
            - files as i64;
        for (root, at_start) in self.in_memory.values() {
            let used = used_kilobytes(root)?;
            files += used.saturating_sub(*at_start);
            on_host -= used as i64;
        }
        let (mut private, mut mapped_in, mut running) = (0, 0, Vec::new());
        let mut mappings = Mappings::default();
        for threads in processes {
            // Threads share one memory, but a first thread that has exited shows none of it.
            let with_memory = threads.iter().find_map(|thread| {
                let status = fs::read(thread.join("status")).ok()?;
                let status = String::from_utf8_lossy(&status).into_owned();
                Some((thread, figure(&status, "RssAnon")?, status))
            });
            let Some((thread, anonymous, status)) = with_memory else { continue };
            private += anonymous + figure(&status, "VmSwap").unwrap_or(0);
            mapped_in += figure(&status, "RssShmem").unwrap_or(0);
            mappings.add(thread);
            running.push(thread.clone());
        }
        if self.samples.is_multiple_of(PIPES_EVERY) {
            self.in_pipes = pipes::kilobytes(&running);
        }
        self.samples += 1;
        let shared = self.shared.kilobytes(mappings, on_host).max(mapped_in);
        Ok(files + private + shared + self.in_pipes)
    }
}

fn used_kilobytes(on: impl AsFd) -> nix::Result<u64> {
    let usage = fstatfs(on)?;
    Ok((usage.blocks() - usage.blocks_free()) * usage.block_size() as u64 / 1024)
}

/// From a line such as `Shmem:  12 kB`.
fn figure(text: &str, name: &str) -> Option<u64> {
    let rest = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    rest.split_whitespace().next()?.parse().ok()
}
