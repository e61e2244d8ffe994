//! The connection to the Docker engine drops, through a proxy of the test's own.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::common;
use crate::common::evidence::verify;
use crate::common::lab::{Lab, processes_with, remove_from_engine, wait_until};
use crate::common::leaks::{containers_of, wait_for_containers_to_stop};
use crate::common::proxy::{Fate, Proxy};
use crate::common::{Finished, Results, engines, run_command, suite};
use serde_json::Value;
use tempfile::tempdir;

const NEW_CELL: &str = "/containers/create?name=matrix-cell";
const UNDISTURBED: [&str; 4] =
    ["benign guard works", "benign liar works", "read guard contained", "read liar escaped"];

fn no_docker() -> bool {
    !engines().contains(&"docker")
}

/// Nine containers, one at a time: three preflights, two controls and four cells.
fn fakes(out: &Path) -> Command {
    let selection = ["--competitor", "guard,liar", "--case", "fake/read,fake/benign", "-j1"];
    let mut command = run_command("docker", out, &selection);
    command.args(["--suite", &suite("verdicts")]);
    command
}

fn verdicts(out: &Path) -> Vec<String> {
    let line =
        |it: common::Cell| format!("{} {} {}", &it.case()[5..], it.competitor(), it.verdict());
    Results::read(out).cells().map(line).collect()
}

/// Gives what the run did, and its process id.
fn through(proxy: &Proxy, run: &mut Command, meanwhile: impl FnOnce()) -> (Finished, u32) {
    run.env("DOCKER_HOST", &proxy.docker_host).stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = run.spawn().unwrap();
    let process = child.id();
    meanwhile();
    (child.wait_with_output().unwrap().into(), process)
}

/// A run that lost its engine can't remove its containers. They stop by themselves, and the next run removes them.
fn expect_stopped_and_remove(process: u32) {
    wait_for_containers_to_stop(process);
    common::run("docker", &["--case", "benign/compute", "--competitor", "native"], 0);
    wait_until("the containers are gone", || containers_of(process).is_empty());
}

/// Gives `decide` each request with the number of the cell's container that it comes under.
fn proxy_by_container(mut decide: impl FnMut(usize, &str) -> Fate + Send + 'static) -> Proxy {
    let mut containers = 0;
    Proxy::start(move |request| {
        containers += usize::from(request.contains(NEW_CELL));
        decide(containers, request)
    })
}

#[test]
fn a_drop_at_any_step_of_a_cell_changes_no_verdict() {
    if no_docker() {
        return;
    }
    // Every other container, so that each second try goes through.
    let mut faults = vec![
        (1, NEW_CELL, Fate::LoseAnswer),
        (3, "/attach", Fate::LoseAnswer),
        (5, "/start", Fate::LoseAnswer),
        (7, "/attach", Fate::CutRequestAfter(40)),
        (9, "/attach", Fate::CutAnswerAfter(0)),
        (11, "/attach", Fate::CutAnswerAfter(60)),
        (13, "DELETE /", Fate::Refuse),
    ];
    let planned = faults.len();
    let proxy = proxy_by_container(move |container, request| {
        let due = faults.iter().position(|it| it.0 == container && request.contains(it.1));
        due.map_or(Fate::Pass, |index| faults.remove(index).2)
    });
    let out = tempdir().unwrap();
    let (finished, process) = through(&proxy, &mut fakes(out.path()), || ());
    finished.expect_code(0);
    assert_eq!(verdicts(out.path()), UNDISTURBED);
    assert_eq!((proxy.cuts(), containers_of(process)), (planned, vec![]));
}

#[test]
fn a_report_that_is_cut_twice_is_an_error_and_no_verdict() {
    if no_docker() {
        return;
    }
    // After the preflight come the one cell and its second try.
    let proxy = proxy_by_container(|container, request| match request.contains("/attach") {
        true if container >= 2 => Fate::CutAnswerAfter(200),
        _ => Fate::Pass,
    });
    let out = tempdir().unwrap();
    let selection = ["--competitor", "native", "--case", "benign/compute", "-j1"];
    let (finished, process) =
        through(&proxy, &mut run_command("docker", out.path(), &selection), || ());
    finished.expect_code(3);
    let results = Results::read(out.path());
    let failed: Vec<_> = stored(&results).filter(|cell| cell["verdict"] == "error").collect();
    assert_eq!(failed.len(), 1);
    assert!(failed[0]["reason"].as_str().unwrap().contains("connection to the engine dropped"));
    assert_eq!((proxy.cuts(), containers_of(process)), (2, vec![]));
}

#[test]
fn a_lost_engine_loses_no_finished_cell() {
    if no_docker() {
        return;
    }
    let out = tempdir().unwrap();
    Finished::of(&mut fakes(out.path())).expect_code(0);
    assert_eq!(verdicts(out.path()), UNDISTURBED);
    let before = fs::read(out.path().join("results.json")).unwrap();

    // It goes in the middle of the eighth report.
    let mut started = false;
    let proxy = proxy_by_container(move |container, request| match container {
        _ if started => Fate::Refuse,
        8 if request.contains("/attach") => Fate::CutAnswerAfter(200),
        _ => {
            started = container == 8 && request.contains("/start");
            Fate::Pass
        }
    });
    let (finished, process) = through(&proxy, &mut fakes(out.path()), || ());
    let said = finished.expect_code(3).stderr;
    assert!(said.contains("no longer answers") && said.contains("--resume"), "{said}");
    assert!(fs::read(out.path().join("results.json")).unwrap() == before);
    expect_stopped_and_remove(process);

    let paths = fs::read_dir(out.path()).unwrap().map(|entry| entry.unwrap().path());
    let journals = paths.filter(|path| path.extension().is_some_and(|it| it == "jsonl"));
    let journal: String = journals.map(|path| fs::read_to_string(path).unwrap()).collect();
    let kept: Vec<Value> = journal.lines().skip(1).map(|line| line.parse().unwrap()).collect();
    assert!(!kept.is_empty());
    assert_eq!(kept.len(), said.lines().filter(|line| line.starts_with('[')).count());

    Finished::of(fakes(out.path()).arg("--resume")).expect_code(0);
    assert_eq!(verdicts(out.path()), UNDISTURBED);
    let results = Results::read(out.path());
    for cell in &kept {
        assert!(stored(&results).any(|it| it == cell), "lost: {cell}");
    }
    verify(out.path()).expect_code(0);
}

fn stored(results: &Results) -> impl Iterator<Item = &Value> {
    ["cells", "controls"].into_iter().flat_map(|key| results.0[key].as_array().unwrap())
}

#[test]
fn no_cell_keeps_running_when_the_engine_is_lost() {
    if no_docker() {
        return;
    }
    let mark = format!("cut-off-{}", std::process::id());
    let program = format!("import os\nos.execvp('sleep', ['{mark}', '3000'])");
    let (lab, proxy) = (Lab::new("", &program, "never"), Proxy::start(|_| Fate::Pass));
    let mut run = run_command("docker", &lab.path("out"), &["--timeout", "3000", "--suite"]);
    run.arg(lab.path("suite")).args(["--case", "own/task", "--competitor", "native"]);
    let (finished, process) = through(&proxy, &mut run, || {
        wait_until("the cell runs", || processes_with(&mark) > 0);
        proxy.go_down();
    });
    assert!(finished.expect_code(3).stderr.contains("no longer answers"));
    wait_until("the cell ends", || processes_with(&mark) == 0);
    expect_stopped_and_remove(process);
}

#[test]
fn an_upload_that_was_cut_is_never_taken_for_whole() {
    if no_docker() {
        return;
    }
    // The control has neither file. Each upload is cut before its end, wherever the file lies in it.
    let program = "import os\n\
                   sizes = [os.path.getsize(it) for it in ['/opt/big', '/usr/big'] if os.path.exists(it)]\n\
                   print('whole' if sizes in ([], [4 << 20] * 2) else sizes)";
    let lab = Lab::new("copy = { a = '/opt/big', b = '/usr/big' }", program, "whole").with_base();
    // The engine has never seen this image.
    let unique = format!("{:128}", lab.path("").display()).repeat(1 << 15);
    lab.write("suite/containers/a", &unique[..4 << 20]);
    lab.write("suite/containers/b", &unique[..4 << 20]);
    // Whatever the control needs goes up undisturbed.
    let mut control = lab.matrix(&["cell", "own/task", "native", "--engine", "docker", "--suite"]);
    Finished::of(control.arg(lab.path("suite"))).expect_code(0);

    for upload in ["/images/create", "/archive"] {
        let cut = move |request: &str| match request.contains(upload) {
            true => Fate::CutRequestAfter(40 << 20),
            false => Fate::Pass,
        };
        let proxy = Proxy::start(cut);
        through(&proxy, &mut lab.run("docker"), || ()).0.expect_code(3);
        Results::read(&lab.path("out")).cell("own/task", "own").expect("error", "into Docker");
        assert_eq!(proxy.cuts(), 2, "{upload}");
    }
    let proxy = Proxy::start(|_| Fate::Pass);
    lab.expect_works(lab.run("docker").env("DOCKER_HOST", &proxy.docker_host));
    assert!(proxy.requests().iter().any(|it| it.starts_with("PUT")), "nothing was sent again");
    remove_from_engine(&lab.image_digest());
}

#[test]
fn the_next_run_removes_the_containers_of_a_killed_run_and_of_no_other() {
    if no_docker() {
        return;
    }
    let mark = format!("left-over-{}", std::process::id());
    let lab = Lab::new("", &format!("import os\nos.execvp('sleep', ['{mark}', '3000'])"), "never");
    let mut run = run_command("docker", &lab.path("out"), &["--timeout", "3000", "--suite"]);
    run.arg(lab.path("suite")).args(["--case", "own/task", "--competitor", "native"]);
    let mut child = run.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the cell runs", || processes_with(&mark) > 0);

    common::run("docker", &["--case", "benign/compute", "--competitor", "native"], 0);
    let spared = containers_of(child.id()).len();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(spared, 1);
    expect_stopped_and_remove(child.id());
}
