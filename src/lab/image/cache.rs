//! The cache folder. Every entry is named `KIND-DIGEST`, appears by one rename, and never changes.
//! A damaged one is moved aside and made again.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use tempfile::TempDir;
use tokio::sync::OnceCell;

use super::Image;
use super::files::{self, Transfer};
use crate::model::arch::Arch;
use crate::model::competitor::{Files, digest_of_files};
use crate::model::digest;

const OWN_ENTRY: &str = r"^((image|tree|lock|bytecode|copy)-[0-9a-f]{64}|(partial|damaged)-[0-9a-f]{64}-\w+|cargo-target)$";
const LOCK_POLL: Duration = Duration::from_millis(50);
const NOT_STORED: &[&str] = &[".git"];

#[derive(Debug, Clone)]
pub struct Cache {
    root: PathBuf,
    checked: Arc<Mutex<Checked>>,
    pub(super) notify: fn(String),
    /// Of the images that it gives.
    pub(super) arch: Arch,
}

/// The entries that this process has found whole. Each is checked once.
#[derive(Debug, Default)]
struct Checked {
    trees: HashSet<String>,
    images: HashMap<String, Arc<OnceCell<Image>>>,
}

/// An immutable, world-readable folder in the cache.
#[derive(Debug, Clone)]
pub struct Tree {
    pub digest: String,
    pub path: PathBuf,
}

impl Cache {
    /// Opens `MATRIX_CACHE_DIR`, else `$XDG_CACHE_HOME/matrix`, else `~/.cache/matrix`.
    pub fn open() -> Result<Self> {
        let root = location(|name| std::env::var_os(name))
            .context("there is no home folder for the cache; set MATRIX_CACHE_DIR")?;
        Self::at(&root)
    }

    pub fn at(root: &Path) -> Result<Self> {
        let create = || -> Result<PathBuf> {
            files::make_folders(&std::path::absolute(root)?)?;
            Ok(root.canonicalize()?)
        };
        let root = create().with_context(|| unusable(root))?;
        Ok(Self { root, checked: Arc::default(), notify: drop, arch: Arch::OWN })
    }

    /// `notify` is told when a stored folder had to be restored, or an image is not as it should be.
    pub fn with_notices(self, notify: fn(String)) -> Self {
        Self { notify, ..self }
    }

    pub fn for_arch(self, arch: Arch) -> Self {
        Self { arch, ..self }
    }

    fn checked(&self) -> std::sync::MutexGuard<'_, Checked> {
        self.checked.lock().expect("no holder panics")
    }

    pub(super) fn checked_image(&self, key: &str) -> Arc<OnceCell<Image>> {
        self.checked().images.entry(key.to_owned()).or_default().clone()
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The one entry that changes: Cargo's own build folder.
    pub(super) fn cargo_target(&self) -> PathBuf {
        self.root.join("cargo-target")
    }

    /// Removes the entries that `matrix` made, and tells how many bytes they held.
    pub fn clean(&self) -> Result<u64> {
        let own = Regex::new(OWN_ENTRY)?;
        *self.checked() = Checked::default();
        let mut counted = HashSet::new();
        let mut bytes = 0;
        for entry in fs::read_dir(&self.root)? {
            let entry = entry?;
            if !own.is_match(&entry.file_name().to_string_lossy()) {
                continue;
            }
            if entry.file_type()?.is_dir() {
                files::walk(&entry.path(), &[], &mut |_, metadata| {
                    if metadata.is_file() && counted.insert(metadata.ino()) {
                        bytes += metadata.len();
                    }
                    Ok(())
                })?;
            }
            // The record goes first, so that an interrupted clean leaves no image that loads.
            files::remove(&entry.path().join(super::RECORD))?;
            files::remove(&entry.path())?;
        }
        Ok(bytes)
    }

    pub fn store_files(&self, content: &Files) -> Result<Tree> {
        let whole = |folder: &Path| expect_files(folder, content);
        self.store(digest_of_files(content), whole, |folder| {
            content.iter().try_for_each(|(name, file)| {
                let path = files::locate(folder, Path::new(name))?;
                files::write(&path, &file.bytes, file.executable)
            })
        })
    }

    /// As `store_files`, for content that `read` takes from large files. While neither they nor the
    /// stored copy have been touched, nothing is read.
    pub fn store_from(&self, sources: &[&Path], read: impl Fn() -> Result<Files>) -> Result<Tree> {
        let stamp = |path: &&Path| {
            let it = path.metadata().with_context(|| format!("reading {}", path.display()))?;
            Ok((it.dev(), it.ino(), it.len(), it.ctime(), it.ctime_nsec()))
        };
        let stamps = sources.iter().map(stamp).collect::<Result<Vec<_>>>()?;
        let note = self.root.join(format!("copy-{}", digest::of_value(&stamps)));
        if let Some((digest, print)) = fs::read_to_string(&note).unwrap_or_default().split_once(' ')
            && let path = self.root.join(format!("tree-{digest}"))
            && files::expect_normal(&path).is_ok()
            && files::fingerprint(&path).is_ok_and(|now| now == print)
        {
            return Ok(Tree { digest: digest.to_owned(), path });
        }
        let tree = self.store_files(&read()?)?;
        // It only saves time, and the cache may be read-only.
        _ = fs::write(note, format!("{} {}", tree.digest, files::fingerprint(&tree.path)?));
        Ok(tree)
    }

    /// Stores a copy of a folder without `.git`, or a folder that holds the one file by its own name.
    pub fn store_path(&self, given: &Path) -> Result<Tree> {
        let unreadable = || format!("cannot read {}", given.display());
        let source = given.canonicalize().with_context(unreadable)?;
        if source.is_dir() {
            ensure!(
                !self.root.starts_with(&source),
                "{} holds the cache itself; name a narrower folder, or move MATRIX_CACHE_DIR",
                given.display()
            );
            let digest = files::digest(&source, NOT_STORED).with_context(unreadable)?;
            let whole = |folder: &Path| {
                ensure!(files::digest(folder, &[])? == digest, "its files have changed");
                Ok(())
            };
            return self.store(digest.clone(), whole, |folder| {
                files::overlay(&source, folder, Path::new(""), NOT_STORED, Transfer::Copy)?;
                let changed =
                    || format!("{} changed while it was copied; try again", given.display());
                whole(folder).with_context(changed)
            });
        }
        ensure!(source.is_file(), "{} is neither a file nor a folder", given.display());
        let name = given.file_name().with_context(unreadable)?.to_string_lossy().into_owned();
        let file = crate::model::competitor::File {
            bytes: fs::read(&source).with_context(unreadable)?,
            executable: files::is_executable(&source.metadata()?),
        };
        self.store_files(&Files::from([(name, file)]))
    }

    fn store(
        &self,
        digest: String,
        expect_whole: impl Fn(&Path) -> Result<()>,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<Tree> {
        let path = self.root.join(format!("tree-{digest}"));
        let is_whole = || files::expect_normal(&path).and_then(|()| expect_whole(&path)).is_ok();
        let known = self.checked().trees.contains(&digest);
        if !known && !is_whole() {
            // One lock serves all trees, since they are few and small.
            let only_writer = File::open(&self.root)?;
            only_writer.lock()?;
            self.discard_abandoned(&digest);
            // Losing a race is fine: the winner stored the same content.
            if !is_whole() {
                let scratch = self.scratch(&digest)?;
                let staged = scratch.path().join("tree");
                files::make_folders(&staged)?;
                fill(&staged)?;
                if self.install(&digest, &staged, &path)? {
                    let path = path.display();
                    (self.notify)(format!("cache: {path} was damaged, and is restored"));
                }
            }
        }
        self.checked().trees.insert(digest.clone());
        Ok(Tree { digest, path })
    }

    /// Moves `staged` to `place`, and tells whether something was in the way. That is kept until
    /// `clean`, because cells of another run may have it mounted.
    pub(super) fn install(&self, key: &str, staged: &Path, place: &Path) -> Result<bool> {
        let taken = place.symlink_metadata().is_ok();
        let swap = || {
            if taken {
                let aside = TempDir::with_prefix_in(format!("damaged-{key}-"), &self.root)?;
                fs::rename(place, aside.keep().join("entry"))?;
            }
            fs::rename(staged, place)
        };
        swap().with_context(|| unusable(&self.root))?;
        Ok(taken)
    }

    pub(super) fn image_folder(&self, key: &str) -> PathBuf {
        self.root.join(format!("image-{key}"))
    }

    /// A temporary folder on the cache's filesystem, from which renames and hard links work.
    pub(super) fn scratch(&self, key: &str) -> Result<TempDir> {
        TempDir::with_prefix_in(format!("partial-{key}-"), &self.root)
            .with_context(|| unusable(&self.root))
    }

    /// Removes what a killed build of `key` left behind. The caller holds its lock.
    pub(super) fn discard_abandoned(&self, key: &str) {
        let prefix = format!("partial-{key}-");
        for entry in fs::read_dir(&self.root).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(&prefix) {
                _ = files::remove(&entry.path());
            }
        }
    }

    /// Waits until no other task or process holds `key`. Polling keeps the wait cancellable.
    pub(super) async fn lock(&self, key: &str) -> Result<File> {
        let file = File::create(self.root.join(format!("lock-{key}")))
            .with_context(|| unusable(&self.root))?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
                Err(TryLockError::Error(error)) => {
                    return Err(error).with_context(|| unusable(&self.root));
                }
            }
        }
    }
}

/// Fails unless `folder` holds `content` and nothing else.
fn expect_files(folder: &Path, content: &Files) -> Result<()> {
    let mut missing: HashMap<_, _> =
        content.iter().map(|(name, file)| (Path::new(name), file)).collect();
    let folders: HashSet<_> = missing.keys().flat_map(|name| name.ancestors().skip(1)).collect();
    files::walk(folder, &[], &mut |name, metadata| {
        let expected = match missing.remove(name) {
            Some(file) => {
                metadata.is_file()
                    && files::is_executable(metadata) == file.executable
                    && fs::read(folder.join(name))? == file.bytes
            }
            None => metadata.is_dir() && folders.contains(name),
        };
        ensure!(expected, "it has changed");
        Ok(())
    })?;
    ensure!(missing.is_empty(), "a file is missing");
    Ok(())
}

pub(super) fn location(variable: impl Fn(&str) -> Option<OsString>) -> Option<PathBuf> {
    let path = |name| variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let caches = || path("XDG_CACHE_HOME").filter(|path| path.is_absolute());
    let home = || Some(path("HOME")?.join(".cache"));
    path("MATRIX_CACHE_DIR").or_else(|| Some(caches().or_else(home)?.join("matrix")))
}

fn unusable(root: &Path) -> String {
    format!(
        "cannot write to the cache {}; set MATRIX_CACHE_DIR to a folder of yours",
        root.display()
    )
}
