//! Holds the place of a forbidden or read-only path that doesn't exist, so that it can be mounted on.
//!
//! Removing it would lift the mount of any other sandbox that uses it. So each user holds a shared
//! lock, and the last one out removes it, even if a killed run had left it behind.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Sticky and read-only: modes that tell a placeholder from anything of the user's.
const FOLDER_MODE: u32 = 0o1500;
const FILE_MODE: u32 = 0o1444;

pub struct Placeholder {
    pub path: PathBuf,
    held: File,
}

impl Placeholder {
    /// A confined program can give anything the mode, so it must hold nothing too.
    pub fn is_at(path: &Path) -> bool {
        path.symlink_metadata().is_ok_and(|it| match it.mode() & 0o1777 {
            FOLDER_MODE => {
                it.is_dir() && fs::read_dir(path).is_ok_and(|mut all| all.next().is_none())
            }
            FILE_MODE => it.is_file() && it.len() <= 2,
            _ => false,
        })
    }

    /// With content it is a file, and otherwise a folder.
    pub fn hold(path: &Path, content: Option<&str>) -> io::Result<Self> {
        for _ in 0..100 {
            match make(path, content) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
            let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
            let Ok(held) = File::options().read(true).custom_flags(flags).open(path) else {
                continue;
            };
            held.lock_shared()?;
            // Its last user may have removed it meanwhile.
            let number = held.metadata()?.ino();
            if path.symlink_metadata().is_ok_and(|it| it.ino() == number) {
                return Ok(Placeholder { path: path.to_owned(), held });
            }
        }
        Err(io::Error::other("it keeps changing"))
    }
}

fn make(path: &Path, content: Option<&str>) -> io::Result<()> {
    let Some(text) = content else { return fs::DirBuilder::new().mode(FOLDER_MODE).create(path) };
    // Whole from the start, since the host's Git may read it at any time.
    let mut draft = crate::sys::files::draft_in(&path.with_file_name(""))?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().set_permissions(fs::Permissions::from_mode(FILE_MODE))?;
    draft.persist_noclobber(path).map(drop).map_err(|failure| failure.error)
}

impl Drop for Placeholder {
    fn drop(&mut self) {
        if self.held.try_lock().is_ok() && Placeholder::is_at(&self.path) {
            // It fails only if someone outside has put something in, which then stays.
            let _ = fs::remove_dir(&self.path).or_else(|_| fs::remove_file(&self.path));
        }
    }
}
