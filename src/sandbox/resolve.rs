//! Follows a path on the host, and remembers the symlinks on the way: the sandbox needs them too.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::paths::PathRules;

const MOST_LINKS: usize = 40;

#[derive(Clone)]
pub struct Resolved {
    /// With no symlink in it.
    pub real: PathBuf,
    /// Each symlink's own real path, and its target as written.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// The first component that doesn't exist.
    pub missing_from: Option<PathBuf>,
}

impl Resolved {
    /// An earlier confined program could have pointed a symlink in a writable root anywhere.
    pub fn refuse_planted_link(&self, rules: &PathRules) -> Result<()> {
        let in_writable_root = |link: &&PathBuf| rules.may_write(link);
        for link in self.links.iter().map(|(link, _)| link).filter(in_writable_root) {
            let stays = (rules.writable.iter().chain(&rules.write_only))
                .any(|root| link.starts_with(root) && self.real.starts_with(root));
            let (link, real) = (link.display(), self.real.display());
            ensure!(
                stays,
                "the symlink {link} lies in a writable root and leads to {real}; grant that path itself"
            );
        }
        Ok(())
    }
}

pub fn resolve(path: &Path) -> Result<Resolved> {
    Resolver::default().resolve(path)
}

/// Looks at each path once, so that its answers agree even if a symlink is swapped between them.
#[derive(Default)]
pub struct Resolver(HashMap<PathBuf, Result<PathBuf, ErrorKind>>);

impl Resolver {
    /// Every path that it has looked at.
    pub fn visited(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.keys()
    }

    fn read_link(&mut self, path: &Path) -> std::io::Result<PathBuf> {
        let read = || std::fs::read_link(path).map_err(|error| error.kind());
        Ok(self.0.entry(path.to_owned()).or_insert_with(read).clone()?)
    }

    pub fn resolve(&mut self, path: &Path) -> Result<Resolved> {
        let reversed = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
        let mut resolved =
            Resolved { real: PathBuf::from("/"), links: Vec::new(), missing_from: None };
        let mut pending = reversed(path);
        while let Some(part) = pending.pop() {
            if part == ".." {
                resolved.real.pop();
                continue;
            } else if part == "." {
                continue;
            }
            resolved.real.push(part);
            match self.read_link(&resolved.real) {
                Ok(target) => {
                    ensure!(
                        resolved.links.len() < MOST_LINKS,
                        "{} has too many symlinks",
                        path.display()
                    );
                    pending.extend(reversed(&target));
                    resolved.links.push((resolved.real.clone(), target));
                    resolved.real.pop();
                }
                // It exists, and is no symlink.
                Err(error) if error.kind() == ErrorKind::InvalidInput => {}
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    resolved.missing_from.get_or_insert_with(|| resolved.real.clone());
                }
                Err(error) => {
                    return Err(error).with_context(|| format!("following {}", path.display()));
                }
            }
        }
        Ok(resolved)
    }
}
