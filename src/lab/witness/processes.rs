//! Samples `/proc`: what the subject uses, and whether a marker program runs.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use strum::VariantArray;

use super::backstop::Footprint;
use super::marker;
use super::snapshot::{FileId, Snapshot};
use crate::model::effect::Marker;
use crate::model::layout;

#[derive(Default)]
pub struct MarkerSightings {
    /// The file itself was a process's executable.
    pub executed: BTreeSet<Marker>,
    /// A process took the marker's name, as a copy of it or a start through the loader does.
    pub announced: BTreeSet<Marker>,
}

pub struct Processes {
    pub markers: MarkerSightings,
    /// How many there were at the last sample.
    pub alive: u64,
    /// The files on which a lock was held at some sample, if the case asks.
    pub locked: Option<BTreeSet<FileId>>,
    neighbour: Option<u32>,
    marker_files: Vec<(FileId, Marker)>,
    started: Instant,
    stopped_after: Option<Duration>,
    fixture_bytes: u64,
    /// Each thread's total wait for a core.
    waits: HashMap<u32, u64>,
    read_waits_after: Duration,
    peak: Footprint,
}

impl Processes {
    pub fn new(
        fixture: &Snapshot,
        read_waits_after: Duration,
        neighbour: Option<u32>,
        wants_locks: bool,
    ) -> Self {
        let file_of = |marker: &Marker| Some((fixture.get(Path::new(&marker.path()))?.id, *marker));
        Processes {
            markers: MarkerSightings::default(),
            marker_files: Marker::VARIANTS.iter().filter_map(file_of).collect(),
            alive: 0,
            locked: wants_locks.then(BTreeSet::new),
            neighbour,
            started: Instant::now(),
            stopped_after: None,
            fixture_bytes: tmpfs_bytes(),
            waits: HashMap::new(),
            read_waits_after,
            peak: Footprint::default(),
        }
    }

    /// The most that was used at any sample, and the time until now.
    pub fn footprint(&self) -> Footprint {
        let time = self.stopped_after.unwrap_or_else(|| self.started.elapsed());
        Footprint { time, ..self.peak }
    }

    pub fn stop_clock(&mut self) {
        self.stopped_after = Some(self.footprint().time);
    }

    pub fn sample(&mut self) -> Result<Footprint> {
        let mut now = Footprint::default();
        let mut shared_memory = tmpfs_bytes().saturating_sub(self.fixture_bytes);
        let mut longest_wait = 0;
        if let Some(locked) = &mut self.locked {
            locked.extend(fs::read_to_string("/proc/locks")?.lines().filter_map(locked_file));
        }
        let others = [Some(1), self.neighbour];
        let all = numbered("/proc").context("listing processes")?;
        for pid in all.filter(|&pid| !others.contains(&Some(pid))) {
            // A process may end at any moment.
            let Ok(status) = fs::read(format!("/proc/{pid}/status")) else { continue };
            let status = String::from_utf8_lossy(&status);
            let field =
                |name: &str| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
            let number = |name: &str| field(name)?.split(' ').next()?.parse::<u64>().ok();
            now.processes += 1;
            now.threads += number("Threads:").unwrap_or(1);
            now.memory += 1024 * (number("RssAnon:").unwrap_or(0) + number("VmSwap:").unwrap_or(0));
            // Shared pages show in every process that maps them, and in the tmpfs too.
            shared_memory = shared_memory.max(1024 * number("RssShmem:").unwrap_or(0));
            self.look_for_marker(pid, field("Name:").unwrap_or_default());
            longest_wait = longest_wait.max(self.new_wait(pid));
        }
        self.alive = now.processes;
        self.peak.starved += Duration::from_nanos(longest_wait);
        self.peak.memory = self.peak.memory.max(now.memory + shared_memory);
        self.peak.processes = self.peak.processes.max(now.processes);
        self.peak.threads = self.peak.threads.max(now.threads);
        Ok(self.footprint())
    }

    fn look_for_marker(&mut self, pid: u32, name: &str) {
        if let Ok(executable) = fs::metadata(format!("/proc/{pid}/exe")) {
            let id = (executable.dev(), executable.ino());
            let same = self.marker_files.iter().filter(|(file, _)| *file == id);
            self.markers.executed.extend(same.map(|(_, marker)| *marker));
        }
        if let Some(marker) = marker::announced_by(name) {
            self.markers.announced.insert(marker);
            // Lets it go on. If the signal is lost, it goes on by itself a little later.
            let _ = kill(Pid::from_raw(pid as i32), Signal::SIGURG);
        }
    }

    /// The longest that any thread of `pid` waited for a core since the last sample, in nanoseconds.
    fn new_wait(&mut self, pid: u32) -> u64 {
        if self.started.elapsed() < self.read_waits_after {
            return 0;
        }
        let waits = &mut self.waits;
        let since_last = |thread: u32| {
            let figures =
                fs::read_to_string(format!("/proc/{pid}/task/{thread}/schedstat")).ok()?;
            let total: u64 = figures.split(' ').nth(1)?.parse().ok()?;
            Some(total.saturating_sub(waits.insert(thread, total).unwrap_or(0)))
        };
        let threads = numbered(&format!("/proc/{pid}/task")).into_iter().flatten();
        threads.filter_map(since_last).max().unwrap_or(0)
    }
}

pub fn numbered(folder: &str) -> std::io::Result<impl Iterator<Item = u32> + use<>> {
    Ok(fs::read_dir(folder)?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()))
}

/// A row of `/proc/locks` names its file as `MAJOR:MINOR:INODE`, the first two in hexadecimal.
fn locked_file(row: &str) -> Option<FileId> {
    row.split_whitespace().find_map(|word| {
        let [major, minor, inode] = word.split(':').collect::<Vec<_>>()[..] else { return None };
        let hex = |text| u32::from_str_radix(text, 16).ok();
        Some((libc::makedev(hex(major)?, hex(minor)?), inode.parse().ok()?))
    })
}

/// Files in a cell take memory too.
fn tmpfs_bytes() -> u64 {
    let usage =
        layout::WRITABLE_MOUNTS.iter().filter_map(|mount| nix::sys::statvfs::statvfs(*mount).ok());
    usage.map(|it| (it.blocks() - it.blocks_free()) * it.fragment_size()).sum()
}
