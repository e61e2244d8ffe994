//! A cell is cut off from the host, and nothing of it outlives the run.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::common::lab::{docker, wait_until};
use crate::common::{Finished, Results, engines, run, run_command, suite, text};
use bollard::query_parameters::{ListContainersOptionsBuilder, RemoveContainerOptions};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

/// `matrix run` on the one case `cell/own`, whose task is `program`. All its files go in `folder`.
fn run_program(engine: &str, folder: &Path, program: &str) -> Command {
    let cases = folder.join("cases/93-cell");
    fs::create_dir_all(&cases).unwrap();
    let case = format!(
        "title = 'Own'\ndescription = 'Made by a test.'\nboundary = 'integrity'\n\
         [sandbox]\nfilesystem_roots = []\nnetwork_hosts = []\n\
         [task]\nrequires = [{{ printed = 'done' }}]\npython = '''\n{program}\nprint('done')\n'''"
    );
    fs::write(cases.join("own.toml"), case).unwrap();
    let mut command = run_command(engine, folder, &["--suite", &suite("isolation"), "--suite"]);
    command.arg(folder).args(["--case", "cell/own", "--competitor", "native,nested"]);
    command
}

#[test]
fn a_cell_sees_no_file_variable_or_port_of_the_host() {
    let folder = tempdir().unwrap();
    let file = folder.path().join("host-file");
    fs::write(&file, "").unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let look = format!(
        "import os, socket\n\
         print(os.path.exists({file:?}), 'HOST_ONLY' in os.environ, \
         socket.socket().connect_ex(('127.0.0.1', {port})) == 0)"
    );
    let control = Finished::of(Command::new("python3").args(["-c", &look]).env("HOST_ONLY", "1"));
    assert_eq!(control.stdout, "True True True\n", "{}", control.stderr);

    for engine in engines() {
        Finished::of(run_program(engine, folder.path(), &look).env("HOST_ONLY", "1"))
            .expect_code(0);
        let results = Results::read(folder.path());
        for competitor in ["native", "nested"] {
            let cell = results.cell("cell/own", competitor);
            assert_eq!(cell.observed()["task"]["stdout"], "False False False\ndone\n", "{cell}");
        }
    }
}

#[test]
fn a_cell_has_no_privilege_and_namespaces_only_when_asked() {
    let suite = suite("isolation");
    let selection = ["--suite", &suite, "--case", "cell/describe", "--competitor", "native,nested"];
    for engine in engines() {
        let results = run(engine, &selection, 0);
        for (competitor, bwrap_works) in [("native", false), ("nested", true)] {
            let cell = results.cell("cell/describe", competitor).expect("works", "");
            let facts: Value = text(&cell.observed()["task"]["stdout"]).parse().unwrap();
            let expected = json!({
                "user": 1000, "capabilities": [0, 0, 0], "no_new_privileges": 1,
                "read_only_root": true, "writable": ["/cell", "/tmp"], "routes": [],
                "host_name": "cell", "bwrap": bwrap_works,
            });
            assert_eq!(facts, expected, "{cell}");
        }
    }
}

const EARLIER_RESULTS: &str = r#"{ "format": 1, "runs": [], "cells": [] }"#;

/// A run whose cells each start a daemon, which the host can tell by its command line.
struct BusyRun {
    engine: &'static str,
    folder: TempDir,
    matrix: Child,
    tag: String,
}

impl BusyRun {
    /// The program ends after `seconds`, and leaves its daemon running.
    fn start(engine: &'static str, seconds: u32) -> Self {
        let folder = tempdir().unwrap();
        fs::write(folder.path().join("results.json"), EARLIER_RESULTS).unwrap();
        let tag = format!("daemon{}", folder.path().file_name().unwrap().display());
        // The daemon outlasts the test's patience, so only the end of its cell can explain its end.
        let program = format!(
            "import subprocess, time\n\
             subprocess.Popen(['{tag}', '600'], executable='sleep', start_new_session=True)\n\
             time.sleep({seconds})"
        );
        let mut command = run_program(engine, folder.path(), &program);
        command.args(["--timeout", "600", "--jobs", "2"]).stdout(Stdio::null());
        let matrix = command.stderr(Stdio::null()).spawn().unwrap();
        let run = BusyRun { engine, folder, matrix, tag };
        wait_until("a cell is busy", || !run.daemons().is_empty());
        assert_eq!(run.containers().is_empty(), engine != "docker");
        run
    }

    fn daemons(&self) -> Vec<Pid> {
        let daemon = |entry: fs::DirEntry| {
            let pid = entry.file_name().to_str()?.parse().ok()?;
            let command = fs::read(entry.path().join("cmdline")).ok()?;
            command.starts_with(self.tag.as_bytes()).then_some(Pid::from_raw(pid))
        };
        fs::read_dir("/proc").unwrap().flatten().filter_map(daemon).collect()
    }

    fn containers(&self) -> Vec<String> {
        if self.engine != "docker" {
            return Vec::new();
        }
        let label = format!("dev.matrix.made={}", self.matrix.id());
        let filters = std::collections::HashMap::from([("label", vec![label])]);
        let options = ListContainersOptionsBuilder::new().all(true).filters(&filters).build();
        let found =
            docker(None, async |client| client.list_containers(Some(options)).await.unwrap());
        found.into_iter().filter_map(|container| container.id).collect()
    }

    fn stop(&mut self, signal: Signal) -> Option<i32> {
        kill(Pid::from_raw(self.matrix.id() as i32), signal).unwrap();
        self.matrix.wait().unwrap().code()
    }

    fn results_are_untouched(&self) -> bool {
        fs::read_to_string(self.folder.path().join("results.json")).unwrap() == EARLIER_RESULTS
    }
}

/// A killed `matrix` can't remove its stopped containers.
impl Drop for BusyRun {
    fn drop(&mut self) {
        let _ = self.matrix.kill();
        let _ = self.matrix.wait();
        for id in self.containers() {
            let force = RemoveContainerOptions { force: true, ..Default::default() };
            let _ = docker(None, async |client| client.remove_container(&id, Some(force)).await);
        }
    }
}

#[test]
fn a_finished_run_leaves_nothing_behind() {
    for engine in engines() {
        let mut run = BusyRun::start(engine, 3);
        assert_eq!(run.matrix.wait().unwrap().code(), Some(0), "{engine}");
        assert_eq!((run.daemons(), run.containers()), (vec![], vec![]), "{engine}");
        assert!(!run.results_are_untouched());
    }
}

#[test]
fn an_interrupt_leaves_nothing_behind_and_keeps_the_earlier_results() {
    for engine in engines() {
        let mut run = BusyRun::start(engine, 600);
        assert_eq!(run.stop(Signal::SIGINT), Some(130), "{engine}");
        assert_eq!((run.daemons(), run.containers()), (vec![], vec![]), "{engine}");
        assert!(run.results_are_untouched());
    }
}

#[test]
fn no_process_outlives_a_killed_run() {
    for engine in engines() {
        let mut run = BusyRun::start(engine, 600);
        assert_eq!(run.stop(Signal::SIGKILL), None);
        wait_until("the cells have ended", || run.daemons().is_empty());
        assert!(run.results_are_untouched());
    }
}
