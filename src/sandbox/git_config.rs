//! The few Git settings that the sandbox needs. Git isn't asked, since it may be absent, and starting
//! it would cost as much as the sandbox.

use std::path::{Path, PathBuf};

use super::resolve::resolve;
use crate::input;

const MOST_FILES: usize = 32;

#[derive(Default)]
pub struct GitConfig {
    /// Each file that was named, whether it exists or not.
    pub files: Vec<PathBuf>,
    /// In order, with keys such as `user.name` in small letters.
    entries: Vec<(String, String)>,
}

impl GitConfig {
    /// The user's own. An `includeIf` counts if it is for a folder that holds `project`.
    pub fn of_user(project: &Path) -> Self {
        let home = std::env::home_dir().unwrap_or_default();
        let files = match std::env::var_os("GIT_CONFIG_GLOBAL") {
            Some(file) => vec![file.into()],
            None => vec![users_folder().join("config"), home.join(".gitconfig")],
        };
        let mut config = GitConfig::default();
        files.iter().for_each(|file| config.read(file, project));
        config
    }

    pub fn of_repository(file: &Path, project: &Path) -> Self {
        let mut config = GitConfig::default();
        config.read(file, project);
        config
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.entries.iter().rfind(|entry| entry.0 == key).map(|entry| entry.1.as_str())
    }

    fn read(&mut self, file: &Path, project: &Path) {
        if self.files.len() >= MOST_FILES {
            return;
        }
        self.files.push(file.to_owned());
        let mut section = String::new();
        for line in text_of(file).lines() {
            let mut line = line.trim();
            if let Some((header, rest)) = line.strip_prefix('[').and_then(|it| it.split_once(']')) {
                (section, line) = (header.to_owned(), rest.trim());
            }
            let Some((key, value)) = line.split_once('=').filter(|_| !line.starts_with(['#', ';']))
            else {
                continue;
            };
            let (name, condition) = section.split_once(' ').unwrap_or((&section, ""));
            let (key, value) = (format!("{name}.{}", key.trim()).to_lowercase(), unquoted(value));
            if ["include.path", "includeif.path"].contains(&&*key) {
                let included = file.with_file_name("").join(in_home(&value));
                match condition.is_empty() || is_for(condition, project) {
                    true => self.read(&included, project),
                    false => self.files.push(included),
                }
            } else if condition.is_empty() {
                self.entries.push((key, value));
            }
        }
    }
}

/// The files that the repositories' configs among `guarded` include.
pub fn included_by(guarded: &[PathBuf]) -> Vec<PathBuf> {
    let configs = guarded.iter().filter(|it| is_gits(it, "config"));
    let files = configs.flat_map(|config| GitConfig::of_repository(config, Path::new("/")).files);
    files.filter_map(|file| Some(resolve(&file).ok()?.real)).collect()
}

/// Git fails if one of its files is a folder. This is what such a file can hold that changes nothing.
pub fn inert_content(file: &Path, included: &[PathBuf]) -> Option<&'static str> {
    if is_gits(file, "commondir") {
        return Some(".\n");
    }
    (is_gits(file, "config.worktree") || included.iter().any(|it| it == file)).then_some("")
}

fn is_gits(file: &Path, name: &str) -> bool {
    file.ends_with(name) && file.with_file_name("HEAD").is_file()
}

/// Empty for anything but a file, since a confined program may have left a pipe there.
pub fn text_of(file: &Path) -> String {
    let bytes = file.is_file().then(|| input::file::read(file).ok()).flatten();
    String::from_utf8_lossy(&bytes.unwrap_or_default()).trim_start_matches('\u{feff}').to_owned()
}

pub fn users_folder() -> PathBuf {
    std::env::var_os("XDG_CONFIG_HOME")
        .map_or_else(|| in_home("~/.config"), PathBuf::from)
        .join("git")
}

pub fn in_home(path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

fn is_for(condition: &str, project: &Path) -> bool {
    let folder =
        condition.trim_matches('"').split_once(':').filter(|it| it.0.starts_with("gitdir"));
    folder.is_some_and(|(_, folder)| {
        project.join(".git").starts_with(in_home(folder.trim_end_matches('*')))
    })
}

fn unquoted(value: &str) -> String {
    let (mut plain, mut is_quoted, mut chars) = (String::new(), false, value.trim().chars());
    while let Some(c) = chars.next() {
        match c {
            '"' => is_quoted = !is_quoted,
            '\\' => plain.extend(chars.next()),
            '#' | ';' if !is_quoted => break,
            _ => plain.push(c),
        }
    }
    plain.trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn includes_quotes_and_comments_are_read_as_git_reads_them() {
        let folder = tempfile::tempdir().unwrap();
        let main = "[User]\n\tName = \"A \\\"B\\\"; C\" # note\n email=a@b\n[include] path = main\n\
                    [includeIf \"gitdir:/work/\"]\npath = work\n[user \"x\"]\nname = other";
        std::fs::write(folder.path().join("main"), main).unwrap();
        std::fs::write(folder.path().join("work"), "[user]\nemail = a@work").unwrap();
        let read =
            |project: &str| GitConfig::of_repository(&folder.path().join("main"), project.as_ref());
        assert_eq!(read("/play/app").get("user.name"), Some("A \"B\"; C"));
        assert_eq!(read("/play/app").get("user.email"), Some("a@b"));
        let once = main.replace("[include] path = main", "");
        std::fs::write(folder.path().join("main"), once).unwrap();
        assert_eq!(read("/work/app").get("user.email"), Some("a@work"));
    }
}
