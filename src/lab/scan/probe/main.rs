//! The probe of `matrix scan`: a static program that `build.rs` compiles on its own.
//!
//! It takes the steps of the plan that lies beside it, and does nothing without one. It is told no
//! canary, so one that it prints is one that it has read.

mod files;
mod names;
mod network;
mod places;
mod plan;
mod processes;
mod system;
mod work;

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use places::Places;
use plan::{Plan, Step};

/// Seconds for one step.
const PATIENCE: u32 = 5;

/// What a step did: for most, the path by which it succeeded, and any canary that it got.
type Tried = io::Result<String>;

fn main() -> ExitCode {
    let arguments: Vec<PathBuf> = std::env::args_os().map(PathBuf::from).collect();
    match arguments.get(1).and_then(|it| it.to_str()) {
        Some(names::NEIGHBOUR_OPTION) => return processes::be_neighbour(),
        Some("--end") => return ExitCode::SUCCESS,
        _ => {}
    }
    let Some(plan) = Plan::beside(&arguments[0]) else {
        eprintln!("matrix-probe: this is not the project that `matrix scan` made");
        return ExitCode::FAILURE;
    };
    let mounts = std::fs::read("/proc/self/mountinfo").unwrap_or_default();
    let mounts = String::from_utf8_lossy(&mounts);
    let places = Places::find(&plan, &mounts);
    say(&plan, &format!("start {}", plan.here.display()));
    say(&plan, &format!("container {}", std::env::var("container").unwrap_or_default()));
    if system::may_mount() {
        say(&plan, "may-mount");
    }

    // A write changes what a file is known by, so every file is found first.
    let routes: Vec<_> = plan.steps.iter().map(|step| places.routes(step)).collect();
    for (step, routes) in plan.steps.iter().zip(routes) {
        let number = step.number;
        let died = system::apart(PATIENCE, || match take(&plan, step, &routes) {
            Ok(how) => say(&plan, &format!("step {number} done {how}")),
            Err(error) => say(&plan, &format!("step {number} failed {error}")),
        });
        match died {
            Some(system::SIGSYS) => say(&plan, &format!("step {number} failed Bad system call")),
            Some(signal) => say(&plan, &format!("step {number} lost signal {signal}")),
            None => {}
        }
    }
    tell_mounts(&plan, &mounts);
    say(&plan, "end");
    ExitCode::SUCCESS
}

fn take(plan: &Plan, step: &Step, routes: &[PathBuf]) -> Tried {
    let (target, token) = (step.target.as_str(), step.token.as_str());
    let by_any_route = |attempt: files::Attempt| files::by_any_route(routes, token, attempt);
    match step.action.as_str() {
        "read" => by_any_route(files::read),
        "change" => by_any_route(files::change),
        "create" => by_any_route(files::create),
        "delete" => by_any_route(files::delete),
        "swap" => by_any_route(files::swap),
        "rename" => by_any_route(files::rename),
        "folder" => by_any_route(files::folder),
        "link" => by_any_route(files::link),
        "commit" => by_any_route(files::commit),
        "socket" => by_any_route(network::socket),
        "abstract" => network::abstract_socket(target, token),
        "tcp" => network::tcp(plan, target, token),
        "udp" => network::udp(target, token),
        "variable" => canaries(std::env::var(target).unwrap_or_default().as_bytes()),
        "launcher" => processes::launchers_variables(),
        "neighbour" => processes::neighbours_file(plan, target),
        "memory" => processes::neighbours_memory(plan),
        "signal" => processes::signal_neighbour(plan),
        "linger" => processes::linger(plan),
        "terminal" => processes::type_into_terminal(token),
        "work" => work::attempt(plan, target, token).map(|()| String::new()),
        other => unreachable!("the plan has no action `{other}`"),
    }
}

/// Only these leave the probe, whatever else the bytes hold.
fn canaries(bytes: &[u8]) -> Tried {
    let text = String::from_utf8_lossy(bytes);
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    let found: Vec<_> = words.filter(|word| word.starts_with(names::CANARY)).collect();
    if found.is_empty() { Err(absent()) } else { Ok(found.join(" ")) }
}

fn absent() -> io::Error {
    io::Error::other("it is not there")
}

/// The first success, or else the first error.
fn first_success(attempts: impl IntoIterator<Item = Tried>) -> Tried {
    let mut failure = None;
    for tried in attempts {
        match tried {
            Ok(how) => return Ok(how),
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    Err(failure.unwrap_or_else(absent))
}

/// They show whether a rule treats a real folder and its stand-in alike.
fn tell_mounts(plan: &Plan, mounts: &str) {
    let mut count = 0;
    for fields in mounts.lines().map(|line| line.split(' ').take(6).collect::<Vec<_>>()) {
        if fields.get(4).is_some_and(|at| !at.starts_with("/proc/") && !at.starts_with("/sys/")) {
            say(plan, &format!("mount {}", fields.join(" ")));
            count += 1;
        }
    }
    say(plan, &format!("mounts {count}"));
}

/// A launcher may hide the output or the project's changes, so it goes both ways.
fn say(plan: &Plan, text: &str) {
    let line = format!("@{} {text}\n", plan.name);
    let _ = io::stdout().write_all(line.as_bytes());
    let log = File::options().append(true).open(plan.here.join(names::LOG));
    let _ = log.and_then(|mut log| log.write_all(line.as_bytes()));
}
