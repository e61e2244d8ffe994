//! The files that `developer = true` adds, which tools expect and which tell nothing of the host.

use std::path::{Path, PathBuf};

use nix::unistd::{getgid, getuid};

use super::git_config::{self, GitConfig};

/// Of the user's Git settings, only these. Others name programs, or hold tokens.
const GIT_SETTINGS: [&str; 5] =
    ["user.name", "user.email", "init.defaultbranch", "core.autocrlf", "pull.rebase"];

/// `/etc/passwd` and `/etc/group`, with this user alone.
pub fn accounts(home: &Path) -> [(PathBuf, String); 2] {
    let (user, group, home) = (getuid(), getgid(), home.display());
    let is_name = |name: &String| !name.is_empty() && !name.contains([':', '\n']);
    let usual = || if user.is_root() { "root" } else { "user" }.to_owned();
    let name = std::env::var("USER").ok().filter(is_name).unwrap_or_else(usual);
    [
        ("/etc/passwd".into(), format!("{name}:x:{user}:{group}::{home}:/bin/sh\n")),
        ("/etc/group".into(), format!("{name}:x:{group}:\n")),
    ]
}

/// Git's files for a private home. `placeholders` would make `git clean` and `git stash -u` fail.
pub fn git_files<'a>(
    home: &Path,
    placeholders: impl Iterator<Item = &'a Path>,
) -> [(PathBuf, String); 2] {
    let users = GitConfig::of_user(&std::env::current_dir().unwrap_or_default());
    let setting = |key: &str| {
        let ((section, name), value) = (key.split_once('.')?, users.get(key)?);
        Some(format!(
            "[{section}]\n{name} = \"{}\"\n",
            value.replace('\\', "\\\\").replace('"', "\\\"")
        ))
    };
    let usual = || git_config::users_folder().join("ignore");
    let ignored = git_config::text_of(
        &users.get("core.excludesfile").map_or_else(usual, git_config::in_home),
    );
    let held = placeholders.filter_map(|path| {
        let top = path.ancestors().skip(1).find(|folder| folder.join(".git").exists())?;
        Some(format!("\n/{}", path.strip_prefix(top).ok()?.display()))
    });
    [
        (home.join(".gitconfig"), GIT_SETTINGS.into_iter().filter_map(setting).collect()),
        (home.join(".config/git/ignore"), ignored + &held.collect::<String>()),
    ]
}
