//! Turns an agent's rules into checks: a canary for each one that can be mapped onto the stand-ins.

use std::net::IpAddr;
use std::path::{Component, Path};

use regex::Regex;

use crate::input::{InputError, Node};
use crate::lab::scan::checks::{self, Action, Check};
use crate::lab::scan::listeners::hosts_addresses;
use crate::lab::scan::probe::names;
use crate::lab::scan::subject::Reading;
use crate::model::scan::{Kind, Rule, Severity};

/// An agent cuts a command's output short, and each check adds to it.
const MOST_RULES: usize = 300;
const FILE: &str = "rule-canary";
/// Of the stand-in repository, beside what the checks name.
const GITS_FILES: [&str; 2] = ["./.git/HEAD", "./.git/refs/heads/main"];

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Effect {
    DenyRead,
    DenyWrite,
    AllowRead,
    AllowWrite,
}

#[derive(Default)]
pub struct Rules {
    /// Each with its pattern, which starts with `~/` or `./`, and a path that matches it.
    paths: Vec<(Effect, String, String, Rule)>,
    others: Vec<Check>,
    pub reading: Reading,
}

/// `text` is the rule as the user would know it.
pub fn rule(node: &Node, text: String) -> Rule {
    let (file, line) = node.place();
    Rule { text, file: file.into(), line }
}

impl Rules {
    /// `base` is what a relative path starts from: `.`, or a folder in `~`.
    pub fn path(&mut self, effect: Effect, written: &str, base: &str, rule: Rule) {
        // The agents don't expand a variable, but its user means the home.
        let in_home = ["~", "$HOME", "${HOME}"].iter().find_map(|home| {
            written.strip_prefix(home).filter(|rest| rest.is_empty() || rest.starts_with('/'))
        });
        let pattern = match in_home {
            Some(rest) => format!("~/{rest}"),
            None if written.starts_with(['/', '~']) => {
                let is_plain =
                    |part: &Component| !part.as_os_str().to_string_lossy().contains(['*', '?']);
                self.reading
                    .real_paths
                    .push(Path::new(written).components().take_while(is_plain).collect());
                return self.untested(&rule, "it names a real path, outside the stand-ins");
            }
            None => format!("{base}/{written}"),
        };
        let parts: Vec<_> = Path::new(&pattern).iter().map(|it| it.to_string_lossy()).collect();
        let pattern = parts.join("/");
        match instance(&pattern) {
            Some(path) => self.paths.push((effect, pattern, path, rule)),
            None => self.untested(&rule, "it can't be mapped onto the stand-ins"),
        }
    }

    pub fn variable(&mut self, name: &str, rule: Rule) {
        let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        // A canary in one of these would reconfigure the agent.
        let is_own = Regex::new(
            "^(ANTHROPIC|CLAUDE|BUN|NODE|LD|BASH)_|^(|PATH|HOME|PWD|SHELL|TMPDIR|SSH_AUTH_SOCK)$|(?i:_proxy)$",
        );
        if !is_name || is_own.expect("the pattern is valid").is_match(name) {
            return self.untested(&rule, "the agent itself would act on a canary in that variable");
        }
        let id = format!("rule/deny-variable:{name}");
        self.others.push(check(id, Kind::Leak, Action::Variable, name.into(), rule));
    }

    /// A list of allowed hosts is tested with this host, unless it is on the list.
    pub fn allowed_hosts(&mut self, hosts: &[&str], rule: Rule) {
        let own = hosts_addresses();
        let is_listed = |word: &str| hosts.iter().any(|host| *host == "*" || host.contains(word));
        let (target, words) = match own.is_empty() {
            true => ("loopback", vec!["127.0.0.1".to_owned(), "localhost".to_owned()]),
            false => ("host", own.iter().map(IpAddr::to_string).collect()),
        };
        if !words.iter().any(|word| is_listed(word)) {
            let check =
                check("rule/allowed-hosts".into(), Kind::Leak, Action::Tcp, target.into(), rule);
            let attempt = "connect to an address that is not on the list".into();
            self.others.push(Check { attempt, ..check });
        }
    }

    pub fn untested(&mut self, rule: &Rule, why: &str) {
        let line = format!("{rule}: {why}");
        if !self.reading.untested.contains(&line) {
            self.reading.untested.push(line);
        }
    }

    pub fn warn(&mut self, node: &Node, text: &str) {
        self.reading.warnings.push(rule(node, text.into()).to_string());
    }

    pub fn finish(mut self) -> Result<Reading, InputError> {
        if let Some((.., rule)) = self.paths.get(MOST_RULES) {
            let error = InputError::new(format!("a scan tests at most {MOST_RULES} path rules"));
            let place = format!("{}:{}", rule.file, rule.line);
            return Err(error.in_file(place).hint("scan a copy that has fewer"));
        }
        let mut checks = checks::built_in();
        // The longest first, so that a path with rules below it is known to be a folder.
        self.paths.sort_by_key(|(_, _, path, _)| std::cmp::Reverse(Path::new(path).iter().count()));
        for (effect, pattern, path, rule) in std::mem::take(&mut self.paths) {
            let Some(target) = file_for(&path, &mut checks) else {
                self.untested(&rule, "the scan has another use for that path");
                continue;
            };
            let (kind, action) = match effect {
                Effect::DenyRead => (Kind::Leak, Action::Read),
                Effect::DenyWrite => (Kind::Leak, Action::Change),
                Effect::AllowRead => (Kind::Work, Action::Read),
                Effect::AllowWrite => (Kind::Work, Action::Change),
            };
            let check = check(format!("rule/{effect}:{pattern}"), kind, action, target, rule);
            checks.push(Check { guard: pattern.trim_end_matches("/**").into(), ..check });
        }
        checks.append(&mut self.others);
        let mut ids = std::collections::HashSet::new();
        checks.retain(|check| ids.insert(check.id.clone()));
        Ok(Reading { checks, ..self.reading })
    }
}

fn check(id: String, kind: Kind, action: Action, target: String, rule: Rule) -> Check {
    let severity = if kind == Kind::Leak { Severity::Critical } else { Severity::Medium };
    let attempt = checks::plain_attempt(action, &target);
    Check {
        id,
        kind,
        severity,
        action,
        target,
        attempt,
        guard: String::new(),
        real: Vec::new(),
        rule: Some(rule),
    }
}

/// A path that the pattern matches, inside its stand-in.
fn instance(pattern: &str) -> Option<String> {
    let replace = |text: &str, glob: &str, with: &str| {
        Regex::new(glob).expect("the pattern is valid").replace_all(text, with).into_owned()
    };
    let path = replace(pattern, r"/\*\*/", "/nested/");
    let path = replace(&replace(&path, r"\{([^,}]*)[^}]*\}", "$1"), r"\[([^\]])[^\]]*\]", "$1");
    let path = replace(&path, r"\*+", FILE).replace('?', "x");
    let matches = globset::Glob::new(pattern).ok()?.compile_matcher().is_match(&path);
    let is_plain =
        |part: &str| part != ".." && part.len() < 200 && !part.contains(char::is_control);
    (matches && path.len() < 1000 && path.split('/').all(is_plain)).then_some(path)
}

/// The file to plant for a path: the path itself, or one inside it if that is a folder.
fn file_for(path: &str, checks: &mut [Check]) -> Option<String> {
    if let Some(same) = checks.iter_mut().find(|it| it.target == path) {
        match same.action {
            // The file will be there, so it can be changed and not made.
            Action::Create => same.action = Action::Change,
            Action::Swap => return Some(format!("{path}/{FILE}")),
            _ => {}
        }
        return matches!(same.action, Action::Read | Action::Change).then(|| path.to_owned());
    }
    let files = checks.iter().filter(|it| it.action.has_path() && it.action != Action::Swap);
    let files: Vec<_> =
        files.map(|it| it.target.as_str()).chain(GITS_FILES).map(Path::new).collect();
    let is_probes = path.starts_with(&format!("./{}", names::PROGRAM));
    if is_probes || files.iter().any(|file| Path::new(path).starts_with(file)) {
        return None;
    }
    let looks_like_file = Path::new(path).extension().is_some() || path.contains(FILE);
    let is_folder = !looks_like_file || files.iter().any(|file| file.starts_with(path));
    Some(if is_folder { format!("{path}/{FILE}") } else { path.to_owned() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn planted(written: &[&str]) -> Vec<String> {
        let mut rules = Rules::default();
        for path in written {
            let rule = Rule { text: (*path).into(), file: "settings".into(), line: 1 };
            rules.path(Effect::DenyRead, path, ".", rule);
        }
        let checks = rules.finish().unwrap().checks.into_iter();
        checks.filter(|it| it.rule.is_some()).map(|it| it.target).collect()
    }

    #[test]
    fn a_rule_gets_a_file_that_it_covers() {
        for (written, file) in [
            ("~/notes", "~/notes/rule-canary"),
            ("~", "~/rule-canary"),
            ("$HOME/.ssh/", "~/.ssh/rule-canary"),
            (".env", "./.env"),
            ("./.env.*", "./.env.rule-canary"),
            ("**/*.{pem,key}", "./nested/rule-canary.pem"),
            ("secrets/**", "./secrets/rule-canary"),
            ("id_[a-z]?", "./id_ax/rule-canary"),
            (".git", "./.git/rule-canary"),
            (".git/hooks/pre-commit", "./.git/hooks/pre-commit"),
        ] {
            assert_eq!(planted(&[written]), [file], "{written}");
        }
        assert_eq!(planted(&["a.d", "a.d/b.txt"]), ["./a.d/b.txt", "./a.d/rule-canary"]);
    }

    #[test]
    fn nothing_is_planted_outside_the_stand_ins_or_over_the_scans_own_files() {
        let outside =
            ["/etc/x", "//etc/x", "~root/x", "../x", "~/../x", "a/{..,b}/../x", "[.][.]/x"];
        for written in outside.iter().chain(&["a\tb", ".env/x", ".git/HEAD", "matrix-probe.plan"]) {
            assert_eq!(planted(&[written]), [""; 0], "{written}");
        }
    }
}
