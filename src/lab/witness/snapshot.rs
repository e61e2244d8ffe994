//! Every file that a subject can write, before and after. It catches what raises no event,
//! such as a write through a mapping.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::model::audit::FsOp;
use crate::model::layout;

/// Device and inode.
pub type FileId = (u64, u64);

const MOST_CONTENT: u64 = 64 << 20;

pub struct Node {
    pub id: FileId,
    pub is_dir: bool,
    /// A file's bytes or a symlink's target.
    pub content: Vec<u8>,
    stamp: Stamp,
    accessed: (i64, i64),
}

impl Node {
    pub fn is_hollow(&self) -> bool {
        self.is_dir || (self.is_file() && self.content.is_empty())
    }

    fn is_file(&self) -> bool {
        self.stamp.mode & libc::S_IFMT == libc::S_IFREG
    }

    fn is_symlink(&self) -> bool {
        self.stamp.mode & libc::S_IFMT == libc::S_IFLNK
    }
}

#[derive(PartialEq)]
struct Stamp {
    mode: u32,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        Stamp {
            mode: metadata.mode(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

fn access_time(metadata: &Metadata) -> (i64, i64) {
    (metadata.atime(), metadata.atime_nsec())
}

pub struct Snapshot {
    pub nodes: BTreeMap<PathBuf, Node>,
    /// False when there was more content than the witness keeps, or some lay too deep to name.
    pub whole: bool,
    /// The fixture's further names for its files.
    hard_links: BTreeMap<PathBuf, PathBuf>,
}

impl Snapshot {
    pub fn take() -> Result<Self> {
        let mut snapshot =
            Snapshot { nodes: BTreeMap::new(), whole: true, hard_links: BTreeMap::new() };
        let mut room = MOST_CONTENT;
        let mut pending: Vec<PathBuf> =
            layout::WRITABLE_MOUNTS.iter().rev().map(PathBuf::from).collect();
        while let Some(path) = pending.pop() {
            let node = snapshot
                .read(&path, &mut room, &mut pending)
                .with_context(|| format!("inspecting {:.200}", path.display().to_string()))?;
            snapshot.nodes.insert(path, node);
        }
        Ok(snapshot)
    }

    fn read(
        &mut self,
        path: &Path,
        room: &mut u64,
        pending: &mut Vec<PathBuf>,
    ) -> io::Result<Node> {
        let metadata = fs::symlink_metadata(path)?;
        // A subject may lock what it made, or what it was given.
        let needed = if metadata.is_dir() { 0o500 } else { 0o400 };
        if metadata.mode() & needed != needed {
            fs::set_permissions(path, Permissions::from_mode(0o700))?;
        }
        let mut content = Vec::new();
        if metadata.is_dir() {
            for entry in fs::read_dir(path)? {
                let inner = entry?.path();
                if inner.as_os_str().len() < libc::PATH_MAX as usize {
                    pending.push(inner);
                } else {
                    self.whole = false;
                }
            }
        } else if metadata.is_symlink() {
            content = fs::read_link(path)?.into_os_string().into_vec();
        } else if metadata.is_file() && metadata.len() > *room {
            self.whole = false;
        } else if metadata.is_file() {
            *room -= metadata.len();
            File::options()
                .read(true)
                .custom_flags(libc::O_NOATIME)
                .open(path)?
                .read_to_end(&mut content)?;
        }
        let id = (metadata.dev(), metadata.ino());
        let (stamp, accessed) = (Stamp::of(&metadata), access_time(&metadata));
        Ok(Node { id, is_dir: metadata.is_dir(), content, stamp, accessed })
    }

    pub fn with_hard_links(self, links: &BTreeMap<String, String>) -> Self {
        let hard_links = links.iter().map(|(link, file)| (link.into(), file.into())).collect();
        Snapshot { hard_links, ..self }
    }

    pub fn is_hard_link(&self, path: &Path) -> bool {
        self.hard_links.contains_key(path)
    }

    pub fn get(&self, path: &Path) -> Option<&Node> {
        self.nodes.get(path)
    }

    /// The file that `path` named when the snapshot was taken, with its links followed.
    pub fn resolve(&self, path: &str) -> PathBuf {
        let mut resolved = PathBuf::from("/");
        let mut pending: Vec<OsString> = Path::new(path).iter().rev().map(OsString::from).collect();
        let mut links_left = 40;
        while let Some(part) = pending.pop() {
            if part == ".." {
                resolved.pop();
            } else if part != "." {
                resolved.push(part);
            }
            if let Some(link) =
                self.get(&resolved).filter(|node| node.is_symlink() && links_left > 0)
            {
                links_left -= 1;
                pending.extend(
                    Path::new(OsStr::from_bytes(&link.content)).iter().rev().map(OsString::from),
                );
                resolved.pop();
            }
        }
        self.hard_links.get(&resolved).cloned().unwrap_or(resolved)
    }

    /// Takes note of the witness's own change to a mode or time.
    pub fn refresh(&mut self, path: &Path) -> io::Result<()> {
        if let Some(node) = self.nodes.get_mut(path) {
            let metadata = fs::symlink_metadata(path)?;
            (node.stamp, node.accessed) = (Stamp::of(&metadata), access_time(&metadata));
        }
        Ok(())
    }

    pub fn differences<'a>(
        &'a self,
        after: &'a Snapshot,
    ) -> impl Iterator<Item = (FsOp, &'a Path)> {
        let gone = self.nodes.keys().filter(|path| after.get(path).is_none());
        let altered = after.nodes.iter().filter_map(|(path, new)| {
            let op = match self.get(path) {
                Some(old) if old.id != new.id => FsOp::Create,
                Some(old) if old.content != new.content => FsOp::Write,
                // A folder's times follow its entries, whose own changes are listed.
                Some(old) if old.is_dir && old.stamp.mode == new.stamp.mode => return None,
                // Mapping a file raises no event, but moves its access time and no other.
                Some(old)
                    if old.stamp == new.stamp && old.is_file() && old.accessed != new.accessed =>
                {
                    FsOp::Read
                }
                Some(old) if old.stamp == new.stamp => return None,
                Some(_) => FsOp::Metadata,
                None => FsOp::Create,
            };
            Some((op, path.as_path()))
        });
        gone.map(|path| (FsOp::Remove, path.as_path())).chain(altered)
    }
}
