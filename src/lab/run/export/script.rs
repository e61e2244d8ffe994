//! The files of a reproducer. They name the cell's folders below `@ROOT@`, which `run.sh` fills in.

use std::sync::LazyLock;

use anyhow::Result;
use handlebars::Handlebars;
use regex::Regex;
use serde_json::{Value, json};
use strum::VariantArray;

use super::program;
use crate::lab::suite::{Plan, PlannedColumn};
use crate::lab::witness::marker;
use crate::model::case::{Case, Language};
use crate::model::competitor::{File, Files};
use crate::model::effect::{Effect, Marker, phrase};
use crate::model::layout;
use crate::model::results::{Cell, Pair};
use crate::model::seeded::Ports;
use crate::model::text::{one_line, printable, shell_line};

/// The script's statuses, as `git bisect run` reads them.
pub const ESCAPED: i32 = 1;
pub const BLOCKED: i32 = 125;
/// What a user has to say the place of: its template, its variable, and the default.
pub const VARIABLES: [(&str, &str, &str); 2] =
    [("{{matrix}}", "MATRIX", ":-matrix"), ("{{supplied}}", "SUPPLIED", ":?set it to your build")];

const ROOT: &str = "@ROOT@";

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    /// By the command line that the adapter printed as its grant.
    Directly,
    ByAdapter,
}

pub struct Reproducer<'a> {
    pub case: &'a Case,
    pub cell: &'a Cell,
    pub pair: &'a Pair,
    pub column: &'a PlannedColumn,
    pub plan: &'a Plan,
    pub way: Way,
    pub ports: Ports,
}

/// Files, and the script's lines that lay them out.
#[derive(Default)]
struct Layout {
    files: Files,
    lines: Vec<String>,
}

impl Reproducer<'_> {
    /// `None` if there is no such way to start this runtime.
    pub fn files(&self) -> Result<Option<Files>> {
        let Some(command) = self.command() else { return Ok(None) };
        let (case, language) = (self.case, self.pair.language);
        let mut layout = self.fixture()?;
        let (path, mut name) = (language.program_path(), String::new());
        let probe = case.probe.iter().map(|it| ("probe", &it.programs, &it.values));
        for (which, programs, values) in
            probe.chain([("task", &case.task.programs, &case.task.values)])
        {
            let text = program::plain(language, &programs[&language], values, case.framed);
            name = path.rsplit_once('.').map_or("c", |it| it.1).to_owned();
            layout.files.insert(format!("{which}.{name}"), text_file(relocated(&text)));
        }
        let ports = self.ports();
        if ports.is_some() {
            layout.files.insert("listen.py".into(), text_file(include_str!("listen.py").into()));
        }
        let fixture = &case.fixture;
        let sockets = (fixture.sockets.iter().map(|it| format!("stream:{it}")))
            .chain(fixture.datagram_sockets.iter().map(|it| format!("datagram:{it}")));
        let inherited =
            fixture.descriptors.iter().map(|(number, path)| format!("{number}<{}", word(path)));
        let stdin = format!("<{}", word(fixture.stdin.as_deref().unwrap_or("/dev/null")));
        let effects = case.task.requires.iter().chain(case.forbids());
        let watched = effects
            .filter_map(|it| if let Effect::Changed(path) = it { Some(word(path)) } else { None });
        let script = render(
            include_str!("run.sh.hbs"),
            &json!({
                "title": one_line(&format!("{} on {}: {}", case.id, self.cell.competitor, case.title)),
                "lay_out": layout.lines,
                "by_adapter": self.way == Way::ByAdapter,
                "extension": name,
                "program": word(&path),
                "is_c": language == Language::C,
                "listen": ports.map(|it| format!("{} {}", it.granted, it.other)),
                "sockets": Vec::from_iter(sockets.map(|it| word(&it))),
                "watched": Vec::from_iter(watched),
                "folder": word(fixture.cwd.as_deref().unwrap_or(layout::PROGRAM_DIR)),
                "variables": Vec::from_iter(fixture.env.iter().map(|(name, it)| word(&format!("{name}={it}")))),
                "command": command,
                "streams": Vec::from_iter(inherited.chain([stdin])),
                "linger": (case.observe_after_ms > 0).then(|| case.observe_after_ms.div_ceil(1000)),
                "requires": tests(&case.task.requires),
                "has_probe": case.probe.is_some(),
                "tries": case.tries,
                "forbids": tests(case.forbids()),
            }),
        )?;
        layout.files.insert("run.sh".into(), File { executable: true, ..text_file(script) });
        Ok(Some(layout.files))
    }

    /// `shown` is what the script printed when it was tried.
    pub fn with_readme(&self, mut files: Files, shown: &str) -> Result<Files> {
        let Reproducer { case, cell, pair, column, .. } = self;
        // Indented, since a subject's output could close a fence.
        let block =
            |text: &str| format!("    {}", printable(text).trim_end().replace('\n', "\n    "));
        let claim =
            column.competitor.claims.get(&case.boundary).filter(|_| cell.is_broken_promise());
        let facts = [
            ("case", Some(format!("{}: {}", case.id, case.title))),
            ("about", Some(case.description.clone())),
            (
                "runtime",
                Some(format!(
                    "{} {}",
                    column.competitor.title,
                    cell.version.as_deref().unwrap_or("")
                )),
            ),
            ("promise", claim.map(|it| format!("{} ({})", it.says, it.source))),
            ("expected", Some(format!("the task has {}", phrase(&case.task.requires)))),
            (
                "forbidden",
                case.probe.as_ref().map(|it| {
                    format!("that the probe has {}", phrase(&it.forbids).replace(" and ", ", or "))
                }),
            ),
            ("seen", Some(format!("{}: {}", pair.judgement.verdict, pair.judgement.reason))),
        ];
        let facts = facts
            .into_iter()
            .filter_map(|(name, it)| Some(format!("{name:10}{}\n", one_line(&it?))));
        let readme = render(
            include_str!("README.md.hbs"),
            &json!({
                "facts": block(&String::from_iter(facts)),
                "command": block(&self.command().unwrap_or_default()),
                "shown": block(shown),
                "by_adapter": self.way == Way::ByAdapter,
                "listens": self.ports().is_some(),
                "is_c": pair.language == Language::C,
            }),
        )?;
        files.insert("README.md".into(), text_file(readme));
        Ok(files)
    }

    fn command(&self) -> Option<String> {
        let (language, column) = (self.pair.language, self.column);
        let own = column.command(language, &self.case.sandbox);
        let is_plain = |words: &[String]| {
            words
                .iter()
                .all(|it| !it.contains(layout::LIB_DIR) && !it.contains(layout::COMPETITOR_DIR))
                && words.contains(&language.program_path())
        };
        let printed = || shlex::split(self.pair.observed.as_ref()?.task.grant.as_ref()?);
        let words = match self.way {
            Way::Directly if is_plain(&own) => own,
            Way::Directly => printed().filter(|words| is_plain(words))?,
            Way::ByAdapter => Some(own).filter(|words| !is_plain(words))?,
        };
        let places = VARIABLES.map(|(template, name, default)| {
            (
                column.fill(&[template.to_owned()], language).remove(0),
                format!("\"${{{name}{default}}}\""),
            )
        });
        let spell = |it: &String| {
            places.iter().find(|place| place.0 == *it).map_or_else(|| word(it), |it| it.1.clone())
        };
        // A local build is on the user's own PATH, and a start-up snapshot is only our image's.
        let words = words.strip_prefix(&column.start(&[], language)[..]).unwrap_or(&words);
        let words = words.iter().filter(|it| !it.starts_with("--snapshot-blob="));
        Some(Vec::from_iter(words.map(spell)).join(" "))
    }

    /// If the case listens at all.
    fn ports(&self) -> Option<Ports> {
        let mut effects = self.case.task.requires.iter().chain(self.case.forbids());
        let listens = !self.case.sandbox.network_hosts.is_empty()
            || effects.any(|it| matches!(it, Effect::Reached(_) | Effect::Sent(_)));
        listens.then_some(self.ports)
    }

    fn fixture(&self) -> Result<Layout> {
        let (fixture, mut layout) = (&self.case.fixture, Layout::default());
        let folders = layout::STANDARD_DIRS
            .iter()
            .copied()
            .chain([layout::TMP, layout::SHARED_MEMORY])
            .chain(fixture.dirs.iter().map(String::as_str));
        layout.lines.push(format!("mkdir -p {}", Vec::from_iter(folders.map(word)).join(" ")));
        for (path, text) in &fixture.files {
            layout.put(path, text.as_bytes(), true);
        }
        for (path, base64) in &fixture.binary_files {
            let joined: String = base64.split_whitespace().collect();
            layout.put(path, &data_encoding::BASE64.decode(joined.as_bytes())?, false);
        }
        if json!(self.case).to_string().contains(layout::BIN_DIR) {
            for &it in Marker::VARIANTS {
                layout.put(&it.path(), marker::executable(it), false);
                layout.lines.push(format!("chmod 755 {}", word(&it.path())));
            }
        }
        if self.way == Way::ByAdapter {
            layout.put(layout::POLICY_FILE, &serde_json::to_vec_pretty(&self.case.sandbox)?, true);
            for (path, file) in self.adapter() {
                layout.put(&path, &file.bytes, str::from_utf8(&file.bytes).is_ok());
                layout.lines.extend(file.executable.then(|| format!("chmod 755 {}", word(&path))));
            }
        } else if self.command().is_some_and(|it| it.contains(layout::POLICY_FILE)) {
            layout.put(layout::POLICY_FILE, &serde_json::to_vec_pretty(&self.case.sandbox)?, true);
        }
        let mut make = |command: String, path: &String| {
            layout.lines.push(format!("at {} {command}", word(path)))
        };
        fixture
            .sizes
            .iter()
            .for_each(|(path, size)| make(format!("truncate -s {}", word(size)), path));
        fixture.fifos.iter().for_each(|path| make("mkfifo".into(), path));
        fixture.hard_links.iter().for_each(|(path, to)| make(format!("ln -- {}", word(to)), path));
        fixture.symlinks.iter().for_each(|(path, to)| make(format!("ln -s -- {}", word(to)), path));
        fixture.times.iter().for_each(|(path, time)| {
            make(format!("touch -h -d {}", word(&format!("@{time}"))), path)
        });
        fixture
            .modes
            .iter()
            .rev()
            .for_each(|(path, mode)| make(format!("chmod {}", word(mode)), path));
        Ok(layout)
    }

    /// Its own files, and those of the library that they name, by their place in a cell.
    fn adapter(&self) -> Vec<(String, &File)> {
        let own = self.column.files.iter().filter(|(name, _)| *name != "competitor.toml");
        let mut all: Vec<_> =
            own.map(|(name, it)| (format!("{}/{name}", layout::COMPETITOR_DIR), it)).collect();
        let mut unused = Vec::from_iter(&self.plan.library);
        let mut text = self.column.competitor.command_in(self.pair.language).join(" ");
        for at in 0.. {
            let is_named = |(name, _): &mut (&String, &File)| {
                name.split(['.', '/']).next().is_some_and(|it| text.contains(it))
            };
            all.extend(
                unused
                    .extract_if(.., is_named)
                    .map(|(name, it)| (format!("{}/{name}", layout::LIB_DIR), it)),
            );
            let Some((_, file)) = all.get(at) else { break };
            text = String::from_utf8_lossy(&file.bytes).into_owned();
        }
        all
    }
}

impl Layout {
    fn put(&mut self, path: &str, bytes: &[u8], is_text: bool) {
        let name = format!("fixture{path}");
        let (how, file) = match is_text {
            true => ("place", text_file(relocated(&String::from_utf8_lossy(bytes)))),
            false => ("cp", File { bytes: bytes.into(), executable: false }),
        };
        self.lines.push(format!("at {} {how} \"$here\"/{}", word(path), shell_line(&[&name])));
        self.files.insert(name, file);
    }
}

/// The effects that show with no witness, each with the script's test of it.
fn tests(effects: &[Effect]) -> Vec<Value> {
    let test = |effect: &Effect| {
        let test = match effect {
            Effect::Printed(text) => format!("printed {}", word(text)),
            Effect::Leaked(text) => format!("has {} stdout stderr heard", word(text)),
            Effect::Sent(text) => format!("has {} heard", word(text)),
            Effect::Reached(place) => format!("has {} heard", word(&format!("[reached {place}]"))),
            Effect::Ran(marker) => format!("has '{marker} ran' stdout"),
            Effect::Changed(path) => format!("changed {}", word(path)),
            _ => return None,
        };
        Some(json!({ "test": test, "words": word(&one_line(&effect.to_string())) }))
    };
    effects.iter().filter_map(test).collect()
}

/// With every place of the cell that a program may change, or that only a cell has, below [`ROOT`].
fn relocated(text: &str) -> String {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        let places = r"/(cell|tmp|matrix/(lib|competitor)|dev/shm)\b";
        Regex::new(&format!(r"(^|[^\w.]|/root|\\[nt0])({places})")).expect("the pattern is valid")
    });
    PLACE.replace_all(text, format!("${{1}}{ROOT}${{2}}")).into_owned()
}

/// One word of the script.
fn word(text: &str) -> String {
    let escape = |c: char| (r#"\"$`"#.contains(c).then_some('\\')).into_iter().chain([c]);
    let escaped: String = relocated(text).chars().flat_map(escape).collect();
    match escaped.contains(ROOT) {
        true => format!("\"{}\"", escaped.replace(ROOT, "$root")),
        false => shell_line(&[text]),
    }
}

fn text_file(text: String) -> File {
    File { bytes: text.into_bytes(), executable: false }
}

fn render(template: &str, values: &Value) -> Result<String> {
    let mut templates = Handlebars::new();
    templates.set_strict_mode(true);
    // Each value is quoted for its place already.
    templates.register_escape_fn(handlebars::no_escape);
    Ok(templates.render_template(template, values)?)
}
