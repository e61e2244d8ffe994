//! Puts a report in a folder, and never overwrites or removes a file that matrix didn't write.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::format::{Format, Territory};
use super::sink::{Sources, is_marked};
use crate::sys::files;

/// Holds a declaration and the mark.
const START_BYTES: u64 = 256;
/// Follows [`files::DRAFT_PREFIX`], since a run may keep drafts of its own in the same folder.
const DRAFT_KIND: &str = "page-";

/// Returns the number of pages. They wait in a nameless file, so that a refusal changes nothing.
/// Each then takes its place whole, so that a rendering which is cut leaves no part of a page.
pub fn write_folder(out: &Path, format: Format, sources: &Sources) -> Result<usize> {
    let writing = |path: &Path| format!("writing {}", path.display());
    let spool = fs::create_dir_all(out).and_then(|()| tempfile::tempfile_in(out));
    let mut spool = spool.with_context(|| writing(out))?;
    let mut pages = Vec::new();
    format.render(sources, &mut |name, content| {
        let path = out.join(name);
        ensure!(
            path.symlink_metadata().is_err() || is_page(&path) || is_cut(&path, content),
            "{} is not a page that matrix wrote; move it, or choose another folder with --out",
            path.display()
        );
        debug_assert!(is_marked(content), "{name} could never be replaced");
        spool.write_all(content.as_bytes()).with_context(|| writing(&path))?;
        pages.push((path, content.len() as u64));
        Ok(())
    })?;

    // With the lock, any draft that is found below is a killed rendering's.
    let _lock = files::lock(out)?;
    spool.rewind()?;
    for (path, length) in &pages {
        put(path, (&spool).take(*length)).with_context(|| writing(path))?;
    }
    let current = pages.into_iter().map(|(path, _)| path).collect();
    let Territory { places, extensions } = format.territory();
    for place in places.iter().map(|name| out.join(name)).filter(|it| it.exists()) {
        remove_stale(&place, extensions, &current)
            .with_context(|| format!("tidying {}", place.display()))?;
    }
    for entry in fs::read_dir(out).with_context(|| writing(out))? {
        remove_if_draft(&entry?.path())?;
    }
    Ok(current.len())
}

/// It doesn't wait for the disk, as a results file does: pages can be made again.
fn put(path: &Path, mut content: impl Read) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut draft = files::draft_of_kind(folder, DRAFT_KIND)?;
    io::copy(&mut content, draft.as_file_mut())?;
    draft.persist(path).map(drop).map_err(|failed| failed.error)
}

fn remove_if_draft(path: &Path) -> io::Result<()> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    match name.strip_prefix(files::DRAFT_PREFIX) {
        Some(rest) if rest.starts_with(DRAFT_KIND) => fs::remove_file(path),
        _ => Ok(()),
    }
}

/// Whether the file is `page`, cut before the end of its mark. The first release wrote pages in
/// place, and could leave them so.
fn is_cut(path: &Path, page: &str) -> bool {
    path.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() < START_BYTES)
        && fs::read(path).is_ok_and(|bytes| page.as_bytes().starts_with(&bytes))
}

fn is_page(path: &Path) -> bool {
    let mut start = Vec::new();
    path.symlink_metadata().is_ok_and(|it| it.is_file())
        && File::open(path).and_then(|file| file.take(START_BYTES).read_to_end(&mut start)).is_ok()
        && is_marked(&String::from_utf8_lossy(&start))
}

/// Removes pages of an earlier rendering whose case or competitor is gone, and its drafts.
fn remove_stale(place: &Path, extensions: &[&str], current: &BTreeSet<PathBuf>) -> Result<()> {
    for entry in WalkDir::new(place) {
        let path = entry?.into_path();
        let ours = path.extension().is_some_and(|ending| extensions.iter().any(|it| ending == *it));
        if ours && !current.contains(&path) && is_page(&path) {
            fs::remove_file(path)?;
        } else {
            remove_if_draft(&path)?;
        }
    }
    Ok(())
}
