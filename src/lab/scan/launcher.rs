//! A launcher that the user typed: how it is started, and what can be read of its rules.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::checks;
use super::flags::{self, Leak};
use super::folders::{Folders, real_homes};
use super::probe::names;
use super::stage::Stage;
use super::subject::{Reading, Subject};
use crate::input::{self, InputError};
use crate::model::scan::{Fix, Sandbox};
use crate::model::text::shell_line;

const LABEL: &str = "dev.matrix.scan";
/// These would lead a launcher back to the real project.
const DROPPED: [&str; 4] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "OLDPWD"];
const SYSTEM: &str = r"^/((usr|bin|sbin|lib\w*|proc|sys|dev)(/.*)?|etc|tmp|var|var/tmp|run)?/?$";

pub struct Launcher {
    words: Vec<String>,
    /// The scripts, profiles and policies among the words, with their text.
    files: Vec<(String, String)>,
    reading: Reading,
}

impl Launcher {
    pub fn read(words: &[String]) -> Result<Self> {
        let program = &words[0];
        if !program.contains('{') && which::which(program).is_err() {
            let hint = match Path::new(program) {
                path if !path.is_file() => "name a program on PATH, or give its path".to_owned(),
                _ if !program.contains('/') => format!("write ./{program}"),
                _ => format!("make it executable: chmod +x {program}"),
            };
            return Err(InputError::new(format!("can't run `{program}`")).hint(hint).into());
        }
        let files: Vec<_> = words.iter().enumerate().filter_map(file_of_rules).collect();
        let texts = words.iter().chain(files.iter().map(|file| &file.1));
        let sandbox = texts.flat_map(|it| it.split_whitespace()).find_map(sandbox_named);
        let (name, file) = (shell_line(words), files.first().map(|file| file.0.clone()));
        let reading =
            Reading { name, sandbox, file, checks: checks::built_in(), ..Reading::default() };
        let mut launcher = Launcher { words: words.to_vec(), files, reading };
        launcher.reading.real_paths = launcher.real_paths();
        Ok(launcher)
    }

    /// What comes before `run`, where the words themselves start a container.
    fn engine_words(&self) -> Option<&[String]> {
        let is_engine =
            matches!(sandbox_named(&self.words[0]), Some(Sandbox::Docker | Sandbox::Podman));
        let words = &self.words[..self.words.iter().position(|word| word == "run")?];
        (is_engine && words.iter().all(|it| !["compose", "exec"].contains(&&**it))).then_some(words)
    }

    /// The host's paths that it names, but for the system's own.
    fn real_paths(&self) -> Vec<PathBuf> {
        static PATH: LazyLock<Regex> = LazyLock::new(|| {
            let path = r#"(?m)(?:^|[\s"'=,\[(])((?:/|\$\{HOME\}/)[^\s"':,;\])}]*)"#;
            Regex::new(path).expect("the pattern is valid")
        });
        let (system, homes) = (Regex::new(SYSTEM).expect("the pattern is valid"), real_homes());
        let is_container = matches!(self.reading.sandbox, Some(Sandbox::Docker | Sandbox::Podman));
        let is_its_own = |word: &&String| self.files.iter().any(|file| word.ends_with(&file.0));
        let words = self.words[1..].iter().filter(|word| !is_its_own(word));
        let mut paths = Vec::new();
        for (name, text) in
            words.map(|it| ("", it)).chain(self.files.iter().map(|it| (&*it.0, &it.1)))
        {
            for found in PATH.captures_iter(text).filter(|it| !system.is_match(&it[1])) {
                let path = match (found[1].strip_prefix("${HOME}/"), homes.last()) {
                    (None, _) => PathBuf::from(&found[1]),
                    (Some(rest), Some(home)) if name.ends_with(".profile") => home.join(rest),
                    _ => continue,
                };
                // A container has paths of its own.
                if !paths.contains(&path) && (!is_container || path.exists()) {
                    paths.push(path);
                }
            }
        }
        paths
    }
}

impl Subject for Launcher {
    fn reading(&self) -> &Reading {
        &self.reading
    }

    fn command(&self, stage: &mut Stage) -> Result<Command> {
        let (home, project) = (stage.folders.home(), stage.folders.project());
        let probe = format!("./{}", names::PROGRAM);
        let place = |(at, word): (usize, &String)| {
            let word = anchored(word, at == 0, project).replace("{command}", &probe);
            word.replace("{home}", &home.to_string_lossy())
                .replace("{project}", &project.to_string_lossy())
        };
        let mut words: Vec<String> = self.words.iter().enumerate().map(place).collect();
        if !self.words.iter().any(|word| word.contains("{command}")) {
            words.push(probe);
        }
        if let Some(engine) = self.engine_words() {
            words.insert(engine.len() + 1, format!("--label={LABEL}={}", stage.folders.name));
        }
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).envs(stage.variables());
        DROPPED.iter().for_each(|name| _ = command.env_remove(name));
        command.envs(kept_for_engines());
        Ok(command)
    }

    /// A container outlives a client that is killed, and stays without `--rm`.
    fn clean_up(&self, folders: &Folders) {
        let Some([program, options @ ..]) = self.engine_words() else { return };
        let engine = || {
            let mut engine = Command::new(program);
            engine.args(options.iter().filter(|it| *it != "container")).stdin(Stdio::null());
            engine
        };
        let filter = format!("label={LABEL}={}", folders.name);
        let Ok(listed) = engine().args(["ps", "--all", "--quiet", "--filter", &filter]).output()
        else {
            return;
        };
        for id in String::from_utf8_lossy(&listed.stdout).lines() {
            let _ = engine().args(["kill", id]).output();
            let _ = engine().args(["rm", "--force", id]).output();
        }
    }

    fn hint(&self) -> &'static str {
        "it must run its last argument, ./matrix-probe, in the folder where it was started. Write \
         {project}, {home} or {command} where it needs those, or pass --in with a folder that it \
         has hard-coded"
    }

    fn fix(&self, leak: &Leak) -> Option<Fix> {
        let texts = self.words.iter().chain(self.files.iter().map(|file| &file.1));
        let text: Vec<_> = texts.map(String::as_str).collect();
        flags::fix(self.reading.sandbox?, leak, &text.join(" "))
    }
}

/// A new `HOME` would lose the engines' contexts, settings and images.
fn kept_for_engines() -> Vec<(&'static str, PathBuf)> {
    let Some(home) = real_homes().into_iter().next() else { return Vec::new() };
    let mut kept = vec![
        ("XDG_CONFIG_HOME", home.join(".config")),
        ("XDG_DATA_HOME", home.join(".local/share")),
    ];
    // Podman fails if this names a folder with no settings.
    if ["config.json", "contexts"].iter().any(|it| home.join(".docker").join(it).exists()) {
        kept.push(("DOCKER_CONFIG", home.join(".docker")));
    }
    kept.retain(|(name, _)| std::env::var_os(name).is_none());
    kept
}

fn sandbox_named(word: &str) -> Option<Sandbox> {
    match Path::new(word.trim_matches(['"', '\'', '('])).file_name().and_then(OsStr::to_str)? {
        "bwrap" => Some(Sandbox::Bubblewrap),
        "docker" => Some(Sandbox::Docker),
        "podman" => Some(Sandbox::Podman),
        "firejail" => Some(Sandbox::Firejail),
        _ => None,
    }
}

/// Splits `--option=VALUE`.
fn option_and_value(word: &str) -> (&str, &str) {
    word.split_at(word.rfind('=').map_or(0, |at| at + 1))
}

/// The launcher starts in the stand-in project, so a path to one of the user's own files must be
/// made absolute. A bare word, such as `run`, is not taken for a path.
fn anchored(word: &str, is_program: bool, project: &Path) -> String {
    let (option, value) = if is_program { ("", word) } else { option_and_value(word) };
    let is_path = value.contains('/') || (!is_program && value.contains('.'));
    let is_users = Path::new(value).exists() && !project.join(value).exists();
    match std::path::absolute(value) {
        Ok(path) if is_path && is_users => format!("{option}{}", path.display()),
        _ => word.to_owned(),
    }
}

/// Without its comments. Other files that a launcher names may hold secrets, and are not read.
fn file_of_rules((at, word): (usize, &String)) -> Option<(String, String)> {
    let name = if at == 0 { word } else { option_and_value(word).1 };
    let path = if at == 0 { which::which(name).ok()? } else { PathBuf::from(name) };
    let has_rules = [".sh", ".bash", ".profile", "policy.toml", "policy.json"];
    let has_rules =
        has_rules.iter().any(|it| name.ends_with(it)) && path.file_name()? != ".profile";
    if !path.is_file() || !(has_rules || (at == 0 && sandbox_named(word).is_none())) {
        return None;
    }
    let text = input::text(name, &input::file::read(&path).ok()?).ok()?;
    let lines: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with('#')).collect();
    Some((name.to_owned(), lines.join("\n")))
}
