//! What `matrix exec` costs to start, against bare Bubblewrap: `cargo bench --bench exec`.

use std::process::Command;
use std::time::{Duration, Instant};

const WARM_UP: usize = 5;
const RUNS: usize = 101;
const TARGET_RATIO: f64 = 2.0;
const PROGRAMS: [(&str, &[&str]); 2] =
    [("true", &["/usr/bin/true"]), ("python", &["/usr/bin/python3", "-c", ""])];
const BARE: &[&str] =
    &["--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "--"];

fn main() {
    let project = tempfile::tempdir().expect("a temporary folder");
    time(Command::new("git").args(["init", "--quiet"]).current_dir(&project));
    let policy = tempfile::NamedTempFile::with_suffix(".toml").expect("a temporary file");
    std::fs::write(&policy, "filesystem_roots = []\nnetwork_hosts = []\n")
        .expect("the policy is written");
    let with_file = ["--policy".as_ref(), policy.path().as_os_str()];
    println!("medians of {RUNS} runs; the target is a ratio of at most {TARGET_RATIO}");
    for (name, program) in PROGRAMS {
        for (way, options) in [("workspace", &[][..]), ("empty policy", &with_file)] {
            let (mut bare, mut matrix) =
                (Command::new("bwrap"), Command::new(env!("CARGO_BIN_EXE_matrix")));
            bare.args(BARE).args(program);
            matrix.arg("exec").args(options).arg("--").args(program).current_dir(&project);
            // In turns, so that a change in load falls on both alike.
            let (bare, matrix) =
                (0..WARM_UP + RUNS).map(|_| (time(&mut bare), time(&mut matrix))).unzip();
            let (bare, matrix) = (median_ms(bare), median_ms(matrix));
            println!(
                "{name:<7} {way:<13} bwrap {bare:6.2} ms   matrix exec {matrix:6.2} ms   ratio {:.2}",
                matrix / bare
            );
        }
    }
}

fn time(command: &mut Command) -> Duration {
    let start = Instant::now();
    let status =
        command.status().unwrap_or_else(|error| panic!("{command:?} can't be started: {error}"));
    assert!(status.success(), "{command:?} ended with {status}");
    start.elapsed()
}

fn median_ms(mut times: Vec<Duration>) -> f64 {
    let measured = &mut times[WARM_UP..];
    measured.sort();
    measured[RUNS / 2].as_secs_f64() * 1e3
}
