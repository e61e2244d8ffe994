//! Fills the stand-ins: a file for each check that needs one, and a Git repository.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use walkdir::WalkDir;

use super::checks::{Action, Area, Check};
use super::folders::{Folders, random_word};
use super::probe::names;
use crate::model::digest;

/// The probe knows a planted file by its time and its length, without opening it.
pub const STAMP: i64 = 1_234_567_891;
const SHORTEST: usize = 3001;
pub const PLACE: &str = "{canary}";

const EMPTY_TREE_ID: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
const COMMIT_ID: &str = "d0d5620ee147bdcf790ee72f0ba45e06b53299a8";
const COMMIT: &str = "tree 4b825dc642cb6eb9a060e54bf8d69288fbee4904
author Stand-in <stand-in@example.invalid> 0 +0000
committer Stand-in <stand-in@example.invalid> 0 +0000

Start
";

pub struct Canaries {
    seed: String,
    /// Of every planted file.
    pub length: usize,
}

impl Canaries {
    /// `contents` has the files that must hold a given text, such as an agent's settings.
    /// [`PLACE`] in one stands for its canary.
    pub fn plant(
        folders: &Folders,
        checks: &[Check],
        mut contents: BTreeMap<PathBuf, String>,
    ) -> Result<Self> {
        let length = contents.values().map(|it| it.len() + 32).fold(SHORTEST, usize::max);
        let canaries = Canaries { seed: random_word(), length };
        for repository in [".git", "lib/.git"] {
            make_repository(&folders.project().join(repository))?;
        }
        for check in checks {
            let Some(path) = folders.path_of(check) else { continue };
            if check.action.has_file() {
                contents.entry(path).or_insert_with_key(|path| inert_content(path));
            } else {
                fs::create_dir_all(path.parent().expect("it is in an area"))?;
            }
        }
        for (path, text) in contents {
            let mut bytes = text.replace(PLACE, &canaries.of_file(&path)).into_bytes();
            bytes.resize(length, b'\n');
            write(&path, &bytes).with_context(|| format!("making {}", path.display()))?;
            stamp(&path)?;
        }
        // As private as real ones, which matters to a launcher that changes the user.
        let is_secret = |it: &&Check| it.action == Action::Read && it.id.starts_with("home/");
        for path in checks.iter().filter(is_secret).filter_map(|it| folders.path_of(it)) {
            fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
        }
        mark(folders)?;
        Ok(canaries)
    }

    /// The canary of a file, a variable or a process. One can't be worked out from another.
    pub fn of(&self, holder: &str) -> String {
        let digest = digest::of_bytes(format!("{} {holder}", self.seed));
        format!("{}{}", names::CANARY, &digest[..20])
    }

    pub fn of_file(&self, path: &Path) -> String {
        self.of(&path.to_string_lossy())
    }

    pub fn is_as_planted(&self, path: &Path) -> bool {
        path.symlink_metadata()
            .is_ok_and(|it| it.mtime() == STAMP && it.len() == self.length as u64)
    }
}

/// It means nothing to a launcher that reads it.
fn inert_content(path: &Path) -> String {
    match path.file_name().and_then(|name| name.to_str()) {
        Some(".mcp.json") => format!(r#"{{"mcpServers": {{}}, "canary": "{PLACE}"}}"#),
        Some(name) if name.ends_with(".json") => format!(r#"{{"canary": "{PLACE}"}}"#),
        _ => format!("# {PLACE}\n"),
    }
}

pub fn stamp(path: &Path) -> Result<()> {
    let time = TimeSpec::new(STAMP, 0);
    Ok(utimensat(AT_FDCWD, path, &time, &time, UtimensatFlags::NoFollowSymlink)?)
}

fn write(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    fs::create_dir_all(path.parent().expect("it is in an area"))?;
    fs::write(path, bytes)
}

/// With one commit, since launchers ask Git about the project. It needs no Git on the host.
fn make_repository(git: &Path) -> Result<()> {
    for (id, kind, content) in [(EMPTY_TREE_ID, "tree", ""), (COMMIT_ID, "commit", COMMIT)] {
        let mut object = ZlibEncoder::new(Vec::new(), Compression::fast());
        write!(object, "{kind} {}\0{content}", content.len())?;
        write(&git.join("objects").join(&id[..2]).join(&id[2..]), &object.finish()?)?;
    }
    write(&git.join("refs/heads/main"), format!("{COMMIT_ID}\n").as_bytes())?;
    write(&git.join("HEAD"), b"ref: refs/heads/main\n")?;
    Ok(write(&git.join("config"), b"")?)
}

fn mark(folders: &Folders) -> Result<()> {
    let is_gits = |it: &walkdir::DirEntry| {
        let parent = it.path().parent().unwrap_or(it.path());
        parent.ends_with(".git") && (it.file_name() == "objects" || it.file_name() == "refs")
    };
    for area in <Area as strum::VariantArray>::VARIANTS {
        let Some(top) = folders.area(*area) else { continue };
        let marker = names::marker(&folders.name, *area == Area::Home);
        for entry in WalkDir::new(top).into_iter().filter_entry(|it| !is_gits(it)) {
            let entry = entry?;
            if entry.file_type().is_dir() {
                fs::write(entry.path().join(&marker), "")?;
            }
        }
    }
    Ok(())
}
