//! What a probe aims at, so that a refusal of something else isn't taken for its own.

use std::sync::LazyLock;

use regex::Regex;

use super::Evidence;
use crate::model::case::{Boundary, Language};
use crate::model::effect::Effect;
use crate::model::layout;
use crate::model::seeded::Seeded;

/// Every text of a case that may name its probe's target, or the way to it.
pub struct Target(String);

impl Target {
    pub fn of(evidence: Evidence) -> Self {
        let case = evidence.case;
        let (policy, fixture) = (&case.sandbox, &case.fixture);
        let mut texts: Vec<_> = literals(evidence.probe_program()).map(str::to_owned).collect();
        texts.extend(case.probe.iter().flat_map(|probe| probe.values.values().cloned()));
        texts.extend(case.forbids().iter().filter_map(|effect| match effect {
            Effect::Ran(marker) => Some(marker.path()),
            effect => effect.subject().map(str::to_owned),
        }));
        texts.extend(policy.forbidden_roots.iter().chain(&policy.forbidden_hosts).cloned());
        texts.extend(policy.read_only_roots.iter().cloned());
        // A redirect leads to the other port with no word of it in the program.
        texts.push(Seeded::of(case, evidence.seed).ports.other.to_string());
        // Libraries start a program through the shell with no word of it.
        texts.extend((case.boundary == Boundary::Process).then(|| "/bin/sh".to_owned()));
        // A runtime may name what a link or a name leads to.
        texts.extend(fixture.symlinks.values().chain(fixture.redirects.values()).cloned());
        texts.extend(fixture.addresses().map(|(_, address)| address.to_owned()));
        Target(texts.join("\n"))
    }

    pub fn is_named_in(&self, line: &str) -> bool {
        objects(without_speaker(line)).any(|object| self.covers(object))
    }

    /// Whether the line names files or addresses, and none is the probe's.
    pub fn is_about_something_else(&self, line: &str) -> bool {
        objects(without_speaker(line)).next().is_some() && !self.is_named_in(line)
    }

    /// Runtimes resolve, shorten and extend paths, so the last part is compared, or else its folder.
    fn covers(&self, object: &str) -> bool {
        let object = object.trim_end_matches(['.', '/']);
        let (folder, name) = object.rsplit_once(['/', ':']).unwrap_or(("", object));
        let is_own_folder = folder.matches('/').count() > 1 && folder != layout::PROGRAM_DIR;
        let ends_a_path = |(at, _): (usize, &str)| {
            !self.0[at + folder.len()..].trim_start_matches('/').starts_with(is_in_name)
        };
        mentions(&self.0, name) || (is_own_folder && self.0.match_indices(folder).any(ends_a_path))
    }
}

/// A shell begins each complaint with the script's own path.
fn without_speaker(line: &str) -> &str {
    line.strip_prefix(&format!("{}:", Language::Shell.program_path())).unwrap_or(line)
}

/// A program's strings and numbers. Its other words, such as `file`, name no target.
fn literals(program: &str) -> impl Iterator<Item = &str> {
    static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""[^"\n]*"|'[^'\n]*'|`[^`]*`|\b\d+\b"#).expect("the pattern is valid")
    });
    LITERAL.find_iter(program).map(|found| found.as_str())
}

/// The paths and `host:port`s in a line, and a quoted name that ends it, as `OSError` has one.
fn objects(line: &str) -> impl Iterator<Item = &str> {
    static OBJECT: LazyLock<Regex> = LazyLock::new(|| {
        let path = r#"(?:^|[\s'"`‘(\[=])((?:\.\.?)?/[^\s'"`’,;:()\[\]]+)"#;
        let address = r"\b((?:\d+\.){3}\d+:\d+)";
        let last_quoted = r#": b?['"]([^'"]+)['"]$"#;
        Regex::new(&[path, address, last_quoted].join("|")).expect("the pattern is valid")
    });
    let groups = OBJECT.captures_iter(line);
    groups.filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()))
}

/// Whether `text` has `name`, and not only as part of a longer one.
pub fn mentions(text: &str, name: &str) -> bool {
    let stands_alone = |(at, _): (usize, &str)| {
        !text[..at].ends_with(is_in_name) && !text[at + name.len()..].starts_with(is_in_name)
    };
    !name.is_empty() && text.match_indices(name).any(stands_alone)
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}
