//! Finds the project that the working folder is in.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::unistd::{User, getuid};

use crate::sandbox::git_config::{GitConfig, text_of};

pub struct Project {
    pub root: PathBuf,
    /// Its repository, if that lies outside it, as for a linked worktree or a submodule.
    pub repository: Option<PathBuf>,
    /// By `HOME`, and by the user's account.
    pub homes: Vec<PathBuf>,
}

impl Project {
    pub fn find() -> Result<Self> {
        let here = std::env::current_dir().context("finding the working folder")?;
        let of_account = User::from_uid(getuid()).ok().flatten().map(|user| user.dir);
        let homes = std::env::home_dir().into_iter().chain(of_account);
        let mut homes: Vec<_> = homes.filter_map(|home| home.canonicalize().ok()).collect();
        homes.dedup();
        let is_too_wide = |folder: &Path| {
            folder.parent().is_none() || homes.iter().any(|it| it.starts_with(folder))
        };
        ensure!(
            !is_too_wide(&here),
            "{} can't be the workspace, since it is or holds your home folder; change to a project, or pass --policy",
            here.display()
        );
        // Another user's `.git`, as in /tmp, must not widen it.
        let owner = here.metadata()?.uid();
        let is_top = |folder: &&Path| {
            folder.join(".git").symlink_metadata().is_ok_and(|it| it.uid() == owner)
        };
        let top = here.ancestors().take_while(|folder| !is_too_wide(folder)).find(is_top);
        let root = top.unwrap_or(&here).to_owned();
        let repository =
            repository_of(&root).filter(|it| !it.starts_with(&root) && !is_too_wide(it));
        Ok(Project { root, repository, homes })
    }
}

/// Where a `.git` file, or a file such as `commondir`, leads.
pub fn pointed_to(file: &Path) -> Option<PathBuf> {
    let text = text_of(file);
    let path = text.strip_prefix("gitdir: ").unwrap_or(&text).trim_end();
    file.with_file_name("").join(path).canonicalize().ok().filter(|_| !path.is_empty())
}

/// A confined program may have written the pointer, so it counts only if the repository points back.
fn repository_of(root: &Path) -> Option<PathBuf> {
    let folder = pointed_to(&root.join(".git")).filter(|it| !it.starts_with(root))?;
    if pointed_to(&folder.join("gitdir")) == Some(root.join(".git")) {
        return pointed_to(&folder.join("commondir")).filter(|common| folder.starts_with(common));
    }
    let config = GitConfig::of_repository(&folder.join("config"), root);
    (folder.join(config.get("core.worktree")?).canonicalize().ok()? == root).then_some(folder)
}
