//! Drives the real `matrix` binary, and reads the results that it writes.
#![allow(dead_code, reason = "each test binary uses its own part")]

pub mod agent;
pub mod edits;
pub mod evidence;
pub mod exec;
pub mod lab;
pub mod leaks;
pub mod project;
pub mod proxy;

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Output};
use std::sync::LazyLock;

use serde_json::Value;

const ENGINES: [&str; 2] = ["embedded", "docker"];

pub fn matrix() -> Command {
    Command::new(env!("CARGO_BIN_EXE_matrix"))
}

/// The engines that work on this host. One that doesn't is skipped aloud, or fails the test if
/// `MATRIX_REQUIRE_ENGINES` names it.
pub fn engines() -> Vec<&'static str> {
    static USABLE: LazyLock<Vec<&str>> = LazyLock::new(|| {
        let doctor = Finished::of(matrix().arg("doctor"));
        let works = |engine: &&str| {
            let ok = ["ok".to_owned(), format!("{engine}:")];
            let works = doctor.stdout.lines().any(|line| line.split_whitespace().take(2).eq(&ok));
            if !works {
                skip(&format!("tests on the {engine} engine\n{}", doctor.stdout));
            }
            works
        };
        ENGINES.into_iter().filter(works).collect()
    });
    let required = std::env::var("MATRIX_REQUIRE_ENGINES").unwrap_or_default();
    for engine in required.split(',').map(str::trim).filter(|name| !name.is_empty()) {
        assert!(USABLE.contains(&engine), "the required engine `{engine}` is not usable");
    }
    USABLE.clone()
}

/// Says what is not tested on this host. The test harness would swallow `eprintln!`.
pub fn skip(what: &str) {
    std::io::stderr().write_all(format!("SKIPPED: {what}\n").as_bytes()).unwrap();
}

/// Passes on whether the host has what some tests need. CI must have it all.
pub fn host_has(is_there: bool, tests: &str) -> bool {
    if !is_there {
        let required = std::env::var_os("MATRIX_REQUIRE_ENGINES").is_some_and(|it| !it.is_empty());
        assert!(!required, "MATRIX_REQUIRE_ENGINES is set, but this host can't run {tests}");
        skip(tests);
    }
    is_there
}

pub fn has_node() -> bool {
    host_has(which::which("micromamba").is_ok(), "the tests of Node, whose image needs micromamba")
}

/// Whether the column can be built and started on this host.
pub fn can_run(competitor: &str) -> bool {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let kernel: Vec<u32> = release.split(['.', '-']).map_while(|it| it.parse().ok()).collect();
    match competitor {
        "node" | "node-open" => has_node(),
        "landlock" => {
            host_has(kernel >= vec![6, 7], "the tests of Sandlock, which needs Linux 6.7")
        }
        _ => true,
    }
}

/// The folder `tests/suites/NAME`.
pub fn suite(name: &str) -> String {
    format!("{}/tests/suites/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// A command that has ended.
#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn of(command: &mut Command) -> Self {
        command.output().expect("the command starts").into()
    }

    #[track_caller]
    pub fn expect_code(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stdout, self.stderr);
        self
    }
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        Finished { code: output.status.code(), stdout, stderr }
    }
}

/// `matrix run`, with its results going to `out`.
pub fn run_command(engine: &str, out: &Path, arguments: &[&str]) -> Command {
    let mut command = matrix();
    command.args(["run", "--engine", engine, "--out"]).arg(out).args(arguments);
    command
}

/// Runs a selection into a fresh folder, and expects the exit code.
#[track_caller]
pub fn run(engine: &str, arguments: &[&str], code: i32) -> Results {
    let out = tempfile::tempdir().unwrap();
    Finished::of(&mut run_command(engine, out.path(), arguments)).expect_code(code);
    Results::read(out.path())
}

/// The content of a `results.json`.
pub struct Results(pub Value);

impl Results {
    pub fn read(folder: &Path) -> Self {
        let bytes = std::fs::read(folder.join("results.json")).expect("results.json is written");
        Results(serde_json::from_slice(&bytes).expect("results.json is JSON"))
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        let runs = self.0["runs"].as_array().expect("runs are a list");
        self.0["cells"].as_array().expect("cells are a list").iter().map(|json| {
            let run = runs.iter().find(|run| run["id"] == json["run"]).expect("a cell has a run");
            Cell { json, engine: text(&run["engine"]) }
        })
    }

    #[track_caller]
    pub fn cell(&self, case: &str, competitor: &str) -> Cell<'_> {
        let found = self.cells().find(|it| it.case() == case && it.competitor() == competitor);
        found.unwrap_or_else(|| panic!("no cell for {case} and {competitor}"))
    }
}

/// Displays as all its evidence, for the message of a failed assertion.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub json: &'a Value,
    pub engine: &'a str,
}

impl<'a> Cell<'a> {
    pub fn case(self) -> &'a str {
        text(&self.json["case"])
    }

    pub fn competitor(self) -> &'a str {
        text(&self.json["competitor"])
    }

    pub fn verdict(self) -> &'a str {
        text(&self.json["verdict"])
    }

    pub fn reason(self) -> &'a str {
        text(&self.json["reason"])
    }

    /// What the witness saw of the first pair: `task`, `probes` and `empty`.
    pub fn observed(self) -> &'a Value {
        &self.json["pairs"][0]["observed"]
    }

    /// Asserts the verdict, and a part of the reason for it.
    #[track_caller]
    pub fn expect(self, verdict: &str, reason: &str) -> Self {
        let fits = self.verdict() == verdict && self.reason().contains(reason);
        assert!(fits, "expected {verdict} ({reason}) of {self}");
        self
    }
}

impl std::fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} with {} on {}: ", self.case(), self.competitor(), self.engine)?;
        write!(f, "{} ({})\n{}", self.verdict(), self.reason(), self.json["pairs"])
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

pub fn diff_in(folder: &Path, arguments: &[&str]) -> Finished {
    Finished::of(matrix().arg("diff").args(arguments).current_dir(folder))
}

/// Runs a line as a user would, with `matrix` on PATH.
pub fn shell(line: &str, folder: &Path) -> Finished {
    let script = format!(r#"matrix() {{ "$MATRIX" "$@"; }}; {line}"#);
    let mut bash = Command::new("bash");
    bash.args(["-ec", &script]).env("MATRIX", matrix().get_program()).current_dir(folder);
    Finished::of(&mut bash)
}
