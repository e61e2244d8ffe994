//! Finds the project's files that the host runs unasked. docs/workspace.md has the same list.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};

use nix::unistd::getuid;

use super::project::{Project, pointed_to};
use crate::sandbox::git_config::{GitConfig, in_home};
use crate::sandbox::resolve::resolve;

/// At the top of the project, these are kept from being made too.
const EVEN_IF_ABSENT: [&str; 8] =
    [".claude", ".codex", ".cursor", ".envrc", ".gemini", ".idea", ".mcp.json", ".vscode"];
const IF_PRESENT: [&str; 12] = [
    ".agents",
    ".devcontainer",
    ".githooks",
    ".husky",
    ".lefthook.yml",
    ".mise.toml",
    ".pre-commit-config.yaml",
    ".windsurf",
    ".zed",
    "lefthook.yml",
    "mise.toml",
    "opencode.json",
];
/// They are large, and the command has to be able to replace all that is in them.
const NOT_SEARCHED: [&str; 5] = ["node_modules", "target", ".venv", ".tox", "__pycache__"];

pub struct Guarded<'a> {
    writable: &'a [PathBuf],
    pub read_only: BTreeSet<PathBuf>,
    /// Those that a process of the host listens on.
    pub sockets: Vec<PathBuf>,
    repositories: BTreeSet<PathBuf>,
    /// The user's `core.hooksPath`, which applies to every repository.
    hooks_path: Option<PathBuf>,
}

impl<'a> Guarded<'a> {
    pub fn find(project: &Project, writable: &'a [PathBuf]) -> Self {
        let hooks_path = GitConfig::of_user(&project.root).get("core.hookspath").map(in_home);
        let (read_only, sockets, repositories) = Default::default();
        let mut guarded = Guarded { writable, read_only, sockets, repositories, hooks_path };
        guarded.read_only.extend(EVEN_IF_ABSENT.map(|name| project.root.join(name)));
        let mut folders = vec![project.root.clone()];
        while let Some(folder) = folders.pop() {
            folders.extend(guarded.search(&folder));
        }
        for root in writable.iter().filter(|root| !root.starts_with(&project.root)) {
            guarded.working_tree(root);
        }
        guarded
    }

    /// Returns the folders in it that are to be searched too.
    fn search(&mut self, folder: &Path) -> Vec<PathBuf> {
        let mut inside = Vec::new();
        for (path, kind) in self.list(folder) {
            match path.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
                ".git" => self.working_tree(folder),
                name if EVEN_IF_ABSENT.contains(&name) || IF_PRESENT.contains(&name) => {
                    self.guard(&path)
                }
                name if kind.is_dir() && !NOT_SEARCHED.contains(&name) => inside.push(path),
                _ => {}
            }
        }
        inside
    }

    fn list(&mut self, folder: &Path) -> Vec<(PathBuf, fs::FileType)> {
        // A confined program could close a folder in one run, and open it again in the next.
        let Ok(entries) = fs::read_dir(folder.join(".")) else {
            if folder
                .symlink_metadata()
                .is_ok_and(|it| it.is_dir() && it.uid() == getuid().as_raw())
            {
                self.guard(folder);
            }
            return Vec::new();
        };
        let entries = entries
            .flatten()
            .filter_map(|it| Some((folder.join(it.file_name()), it.file_type().ok()?)));
        let entries: Vec<_> = entries.collect();
        let sockets = entries.iter().filter(|(path, kind)| kind.is_socket() && is_live(path));
        self.sockets.extend(sockets.map(|entry| entry.0.clone()));
        entries
    }

    fn working_tree(&mut self, top: &Path) {
        let git = top.join(".git");
        if git.is_file() {
            self.guard(&git);
            pointed_to(&git).inspect(|folder| self.repository(folder, top));
        } else if git.is_dir() {
            self.repository(&git, top);
        }
    }

    fn repository(&mut self, folder: &Path, top: &Path) {
        let Ok(real) = folder.canonicalize() else { return };
        if !self.is_writable(&real) || !self.repositories.insert(real) {
            return;
        }
        self.list(folder);
        let common = pointed_to(&folder.join("commondir"))
            .filter(|it| Some(it) != folder.canonicalize().ok().as_ref());
        let shared = common.as_deref().unwrap_or(folder);
        let config = GitConfig::of_repository(&shared.join("config"), top);
        self.guard(&folder.join("commondir"));
        if config.get("extensions.worktreeconfig").is_some() {
            self.guard(&folder.join("config.worktree"));
        }
        config.files.iter().for_each(|file| self.guard(file));
        let chosen = config.get("core.hookspath").map(in_home).or(self.hooks_path.clone());
        for hooks in [shared.join("hooks")].into_iter().chain(chosen.map(|it| top.join(it))) {
            self.guard(&hooks);
            // A hook is often a link to a script of the project.
            let links = fs::read_dir(&hooks).into_iter().flatten().flatten();
            links
                .filter(|it| it.file_type().is_ok_and(|it| it.is_symlink()))
                .for_each(|it| self.guard(&it.path()));
        }
        if let Some(common) = common {
            return self.repository(&common, top);
        }
        // A submodule's name may have slashes.
        let mut pending = vec![folder.join("worktrees"), folder.join("modules")];
        while let Some(next) = pending.pop() {
            if next.join("HEAD").exists() {
                self.repository(&next, top);
            } else {
                pending
                    .extend(self.list(&next).into_iter().filter(|it| it.1.is_dir()).map(|it| it.0));
            }
        }
    }

    /// Unless the command can change neither it nor the way to it.
    fn guard(&mut self, path: &Path) {
        let Ok(resolved) = resolve(path) else { return };
        let is_plain = path.components().all(|part| part != std::path::Component::ParentDir);
        if resolved
            .links
            .iter()
            .map(|it| &it.0)
            .chain([&resolved.real])
            .any(|it| self.is_writable(it))
        {
            self.read_only.insert(if is_plain {
                path.components().collect()
            } else {
                resolved.real
            });
        }
    }

    fn is_writable(&self, real: &Path) -> bool {
        self.writable.iter().any(|root| real.starts_with(root))
    }
}

/// A socket that an earlier command left behind must stay removable. A listener doesn't notice this.
fn is_live(socket: &Path) -> bool {
    let connected = UnixDatagram::unbound().and_then(|probe| probe.connect(socket));
    !connected.is_err_and(|error| error.kind() == std::io::ErrorKind::ConnectionRefused)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_every_name() {
        let manual = include_str!("../../../docs/workspace.md");
        let lists = [&super::EVEN_IF_ABSENT[..], &super::IF_PRESENT, &super::NOT_SEARCHED];
        for name in lists.concat() {
            assert!(manual.contains(&format!("`{name}`")), "{name}");
        }
    }
}
