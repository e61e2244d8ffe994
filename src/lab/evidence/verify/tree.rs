//! The plain files under a folder. Each check takes its own, and what is left is extra.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::Findings;
use crate::bundle::hashes::{self, Hashes};
use crate::bundle::json::Contents;
use crate::model::digest;

/// For a bundle, or for what is stored once for a run.
const MAX_FOLDER_BYTES: u64 = 512 << 20;

pub struct Tree {
    pub root: PathBuf,
    pub names: BTreeSet<String>,
}

impl Tree {
    pub fn list(root: &Path, findings: &mut Findings) -> Tree {
        Tree::list_without(root, &[], findings)
    }

    /// `skipped` are direct subfolders.
    pub fn list_without(root: &Path, skipped: &[String], findings: &mut Findings) -> Tree {
        let is_skipped = |entry: &walkdir::DirEntry| {
            entry.depth() == 1 && skipped.iter().any(|name| entry.file_name() == name.as_str())
        };
        let relative = |path: &Path| path.strip_prefix(root).unwrap_or(path).display().to_string();
        let mut names = BTreeSet::new();
        for entry in WalkDir::new(root).min_depth(1).into_iter().filter_entry(|it| !is_skipped(it))
        {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {}
                Ok(entry) if entry.file_type().is_file() => {
                    _ = names.insert(relative(entry.path()))
                }
                Ok(entry) => findings.problem(relative(entry.path()), "not a plain file"),
                Err(why) => findings.problem(relative(why.path().unwrap_or(root)), why.to_string()),
            }
        }
        Tree { root: root.to_owned(), names }
    }

    pub fn take(&mut self, name: &str) -> io::Result<Vec<u8>> {
        self.take_within(name, MAX_FOLDER_BYTES)
    }

    fn take_within(&mut self, name: &str, limit: u64) -> io::Result<Vec<u8>> {
        if !self.names.remove(name) {
            return Err(io::Error::other("missing"));
        }
        let (mut file, mut bytes) = (File::open(self.root.join(name))?, Vec::new());
        if file.metadata()?.len() > limit {
            return Err(io::Error::other(format!("more than {} MiB", MAX_FOLDER_BYTES >> 20)));
        }
        file.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn names_from(&self, prefix: &str) -> Vec<String> {
        let onward = self.names.range(prefix.to_owned()..);
        onward.take_while(|name| name.starts_with(prefix)).cloned().collect()
    }

    /// The files under `prefix`, if they agree with their hash list.
    pub fn take_hashed(&mut self, prefix: &str, findings: &mut Findings) -> Option<Contents> {
        let before = findings.problems.len();
        let (mut contents, mut room) = (Contents::new(), MAX_FOLDER_BYTES);
        for name in self.names_from(prefix) {
            match self.take_within(&name, room) {
                Ok(bytes) => {
                    room = room.saturating_sub(bytes.len() as u64);
                    contents.insert(name[prefix.len()..].to_owned(), bytes);
                }
                Err(why) => findings.problem(name, why.to_string()),
            }
        }
        match contents.remove(hashes::NAME) {
            Some(list) => {
                for (name, what) in hashes::mismatches(hashes::NAME, &list, &hashes::of(&contents))
                {
                    findings.problem(format!("{prefix}{name}"), what);
                }
            }
            None if contents.is_empty() && !prefix.is_empty() => {
                findings.problem(prefix.trim_end_matches('/'), "missing: results.json names it");
            }
            None => findings.problem(format!("{prefix}{}", hashes::NAME), "missing"),
        }
        (findings.problems.len() == before).then_some(contents)
    }

    pub fn hash_all(&self) -> Result<Hashes> {
        self.names.iter().map(|name| Ok((name.clone(), self.hash(name)?))).collect()
    }

    /// Whether `list` is that of `hash_all`, which for a large tree would take much memory.
    pub fn has_hashes(&self, list: &[u8]) -> bool {
        let rest = self.names.iter().try_fold(list, |rest, name| {
            rest.strip_prefix(hashes::line(name, &self.hash(name).ok()?).as_bytes())
        });
        !list.is_empty() && rest.is_some_and(<[u8]>::is_empty)
    }

    fn hash(&self, name: &str) -> Result<String> {
        let hash = File::open(self.root.join(name)).and_then(digest::of_reader);
        hash.with_context(|| format!("reading {name}"))
    }
}
