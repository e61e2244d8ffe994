//! What an image or a volume is to hold, as an archive.

use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;

/// A folder, and files that are added to it or replace its own.
#[derive(Clone)]
pub struct Content {
    pub folder: PathBuf,
    /// Where a cell has it.
    pub place: &'static str,
    pub extra: Vec<(&'static str, String)>,
}

impl Content {
    pub fn of(folder: &Path, place: &'static str) -> Self {
        Content { folder: folder.to_owned(), place, extra: Vec::new() }
    }

    pub fn pack(&self, archive: &mut tar::Builder<impl Write>) -> io::Result<()> {
        archive.mode(tar::HeaderMode::Deterministic);
        archive.follow_symlinks(false);
        archive.sparse(false);
        for entry in WalkDir::new(&self.folder) {
            let path = entry?.into_path();
            let name = Path::new(".").join(path.strip_prefix(&self.folder).unwrap_or(&path));
            match path.read_link() {
                // Docker refuses a relative link that leaves a volume, such as /etc/os-release.
                Ok(target) if self.place != "/" && leads_out(&name, &target) => {
                    let mut header = tar::Header::new_gnu();
                    header.set_entry_type(tar::EntryType::Symlink);
                    header.set_size(0);
                    let absolute = Path::new(self.place).join(&name).with_file_name(target);
                    archive.append_link(&mut header, name, absolute)?;
                }
                _ => archive.append_path_with_name(&path, name)?,
            }
        }
        for (name, text) in &self.extra {
            let mut header = tar::Header::new_gnu();
            header.set_mode(0o644);
            header.set_size(text.len() as u64);
            archive.append_data(&mut header, name, text.as_bytes())?;
        }
        Ok(())
    }
}

/// Whether the link `name` climbs out of the folder that `name` is relative to.
fn leads_out(name: &Path, target: &Path) -> bool {
    let deeper = |depth: usize, step| match step {
        Component::Normal(_) => Some(depth + 1),
        Component::ParentDir => depth.checked_sub(1),
        _ => Some(depth),
    };
    name.with_file_name(target).components().try_fold(0, deeper).is_none()
}
