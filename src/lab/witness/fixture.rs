//! Makes a fresh fixture, and removes the last one.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use anyhow::{Context, Result};
use nix::fcntl::{AT_FDCWD, FcntlArg, fcntl};
use nix::sys::stat::{Mode, UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use strum::VariantArray;

use super::marker;
use super::setup::Setup;
use super::snapshot::Snapshot;
use crate::model::effect::Marker;
use crate::model::fixture::Fixture;
use crate::model::layout;

/// Above every number that a fixture may ask for.
const SPARE_DESCRIPTORS: RawFd = 64;

pub fn wipe() -> io::Result<()> {
    layout::WRITABLE_MOUNTS.iter().try_for_each(|mount| empty_folder(Path::new(mount)))
}

/// Moves inner folders up before it empties them, so that no depth of nesting can defeat it.
fn empty_folder(top: &Path) -> io::Result<()> {
    let unlock = |folder: &Path| fs::set_permissions(folder, Permissions::from_mode(0o755));
    // Only a mount that the subject owns can have been locked.
    let _ = unlock(top);
    let mut moved = 0;
    loop {
        let entries = fs::read_dir(top)?.collect::<io::Result<Vec<_>>>()?;
        if entries.is_empty() {
            return Ok(());
        }
        for entry in entries {
            if !entry.file_type()?.is_dir() {
                fs::remove_file(entry.path())?;
                continue;
            }
            unlock(&entry.path())?;
            for inner in fs::read_dir(entry.path())? {
                let inner = inner?;
                if inner.file_type()?.is_dir() {
                    unlock(&inner.path())?;
                    let free = std::iter::repeat_with(|| {
                        moved += 1;
                        top.join(format!(".wiped-{moved}"))
                    })
                    .find(|path| path.symlink_metadata().is_err());
                    fs::rename(inner.path(), free.expect("the names never end"))?;
                } else {
                    fs::remove_file(inner.path())?;
                }
            }
            fs::remove_dir(entry.path())?;
        }
    }
}

pub fn lay_out(fixture: &Fixture, setup: &Setup, program: &[u8]) -> Result<()> {
    for folder in
        layout::STANDARD_DIRS.iter().copied().chain(fixture.dirs.iter().map(String::as_str))
    {
        make(folder, |path| fs::create_dir_all(path))?;
    }
    let mode = if setup.language.is_executable() { 0o755 } else { 0o644 };
    make(&setup.language.program_path(), |path| write_with_mode(path, program, mode))?;
    make(layout::POLICY_FILE, |path| fs::write(path, serde_json::to_vec_pretty(setup.policy)?))?;
    for &marker in Marker::VARIANTS {
        make(&marker.path(), |path| write_with_mode(path, marker::executable(marker), 0o755))?;
    }
    for (file, text) in &fixture.files {
        make(file, |path| fs::write(path, text))?;
    }
    for (file, base64) in &fixture.binary_files {
        let bytes = decode(base64)?;
        make(file, |path| fs::write(path, bytes))?;
    }
    for (name, text) in &fixture.shared_memory {
        make(&format!("{}/{name}", layout::SHARED_MEMORY), |path| fs::write(path, text))?;
    }
    for (file, size) in &fixture.sizes {
        let size = size.parse()?;
        make(file, |path| File::options().append(true).create(true).open(path)?.set_len(size))?;
    }
    for fifo in &fixture.fifos {
        make(fifo, |path| Ok(nix::unistd::mkfifo(path, Mode::from_bits_truncate(0o644))?))?;
    }
    for (link, file) in &fixture.hard_links {
        make(link, |path| fs::hard_link(file, path))?;
    }
    for (link, target) in &fixture.symlinks {
        make(link, |path| symlink(target, path))?;
    }
    Ok(())
}

fn write_with_mode(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    fs::write(path, content)?;
    fs::set_permissions(path, Permissions::from_mode(mode))
}

pub fn decode(base64: &str) -> Result<Vec<u8>> {
    Ok(data_encoding::BASE64.decode(base64.split_whitespace().collect::<String>().as_bytes())?)
}

/// Makes the parents of `path`, then `path` itself.
pub fn make<T>(path: &str, create: impl FnOnce(&Path) -> io::Result<T>) -> Result<T> {
    let parents = Path::new(path).parent().map_or(Ok(()), fs::create_dir_all);
    parents.and_then(|()| create(Path::new(path))).with_context(|| format!("making {path}"))
}

/// Comes after the watches are set, since a mode may lock the witness out too.
pub fn set_metadata(fixture: &Fixture, snapshot: &mut Snapshot) -> Result<()> {
    let paths: BTreeSet<_> = fixture.modes.keys().chain(fixture.times.keys()).collect();
    for path in paths.into_iter().rev() {
        let context = || format!("setting the mode or time of {path}");
        if let Some(seconds) = fixture.times.get(path) {
            let time = TimeSpec::new(seconds.parse()?, 0);
            utimensat(AT_FDCWD, path.as_str(), &time, &time, UtimensatFlags::NoFollowSymlink)
                .with_context(context)?;
        }
        if let Some(mode) = fixture.modes.get(path) {
            let mode = Permissions::from_mode(u32::from_str_radix(mode, 8)?);
            fs::set_permissions(path, mode).with_context(context)?;
            snapshot.refresh(&fs::canonicalize(path)?)?;
        }
        snapshot.refresh(Path::new(path))?;
    }
    Ok(())
}

/// Each file that the subject inherits, with the number that it gets there.
pub fn open_descriptors(fixture: &Fixture) -> Result<Vec<(RawFd, OwnedFd)>> {
    let open = |(number, path): (&str, &String)| {
        let file = File::open(path).with_context(|| format!("opening {path}"))?;
        let spare = fcntl(&file, FcntlArg::F_DUPFD_CLOEXEC(SPARE_DESCRIPTORS))?;
        // SAFETY: the descriptor was just made, and nothing else owns it.
        Ok((number.parse()?, unsafe { OwnedFd::from_raw_fd(spare) }))
    };
    let numbered = fixture.descriptors.iter().map(|(number, path)| (number.as_str(), path));
    numbered.chain(fixture.stdin.iter().map(|path| ("0", path))).map(open).collect()
}
