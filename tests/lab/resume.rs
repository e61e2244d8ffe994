//! Runs that are interrupted, killed or starved of disk, and runs that reuse cells.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::common;
use crate::common::evidence::verify;
use crate::common::lab::wait_until;
use crate::common::leaks;
use crate::common::{Finished, Results, engines, matrix, run_command, suite};
use nix::sys::signal::{SigHandler, Signal, kill, signal};
use nix::unistd::Pid;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::Value;
use tempfile::tempdir;

const CASES: &str = "fake/read,fake/benign,fake/typo";
const COMPETITORS: &str = "guard,liar";

fn fakes(engine: &str, suite: &str, out: &Path) -> Command {
    run_command(
        engine,
        out,
        &["--suite", suite, "--competitor", COMPETITORS, "--case", CASES, "-j2"],
    )
}

fn verdicts(out: &Path) -> Vec<String> {
    let line = |it: common::Cell| format!("{} {} {}", it.case(), it.competitor(), it.verdict());
    Results::read(out).cells().map(line).collect()
}

fn journals(out: &Path) -> Vec<PathBuf> {
    let paths = out.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == "jsonl")).collect()
}

/// The cells on whole lines of a journal, by bundle.
fn journalled(out: &Path) -> BTreeMap<String, Value> {
    let text: String = journals(out).iter().map(|it| fs::read_to_string(it).unwrap()).collect();
    let lines = text.split_inclusive('\n').skip(1).filter(|line| line.ends_with('\n'));
    let cells = lines.map(|line| serde_json::from_str::<Value>(line).unwrap());
    cells.map(|cell| (cell["bundle"].to_string(), cell)).collect()
}

/// Each is stored just as it was journalled, times included, so it did not run again.
#[track_caller]
fn expect_kept(finished: &BTreeMap<String, Value>, out: &Path) {
    let results = Results::read(out).0;
    let stored: Vec<_> =
        ["cells", "controls"].iter().flat_map(|it| results[it].as_array().unwrap()).collect();
    for cell in finished.values() {
        assert!(stored.contains(&cell), "lost: {cell}");
    }
    assert_eq!(journals(out), Vec::<PathBuf>::new());
    verify(out).expect_code(0);
}

/// Ctrl-C, once this many cells are reported.
fn interrupt_after(command: &mut Command, cells: usize) {
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
    lines.by_ref().filter(|line| line.starts_with('[')).nth(cells - 1).unwrap();
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    let said: String = lines.collect();
    assert_eq!(child.wait().unwrap().code(), Some(130), "{said}");
    assert!(said.contains("--resume"), "{said}");
}

/// `MATRIX_TEST_KILLS` says how many for each engine.
#[test]
fn a_run_that_is_killed_at_any_moment_resumes_to_the_same_verdicts_and_leaks_nothing() {
    // A shell's background job ignores it, and so would a run that has not yet set its handler.
    // SAFETY: this restores the default action.
    unsafe { signal(Signal::SIGINT, SigHandler::SigDfl) }.unwrap();
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[9; 32]);
    for engine in engines() {
        let (out, temporary) = (tempdir().unwrap(), tempdir().unwrap());
        let run = || {
            let mut run = fakes(engine, &suite("verdicts"), out.path());
            leaks::mark_descendants(&mut run).env("TMPDIR", temporary.path());
            run
        };
        Finished::of(&mut run()).expect_code(0);
        let files = leaks::names_in(out.path());
        let (undisturbed, started) = (verdicts(out.path()), Instant::now());
        Finished::of(&mut run()).expect_code(0);
        let mut span = started.elapsed();

        let usual = if engine == "embedded" { 12 } else { 3 };
        let wanted = std::env::var("MATRIX_TEST_KILLS").map_or(usual, |it| it.parse().unwrap());
        let (mut kills, mut inherited) = (0, 0);
        while kills < wanted || (inherited == 0 && kills < 100) {
            let signal = if kills % 3 == 0 { Signal::SIGINT } else { Signal::SIGKILL };
            let mut child = run().stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
            let mut said = BufReader::new(child.stderr.take().unwrap()).lines();
            assert!(leaks::marked_processes() > 0, "the mark shows");
            if kills < wanted {
                std::thread::sleep(
                    span.mul_f64(f64::from(random.next_u32()) / f64::from(u32::MAX)),
                );
            } else {
                // Cells take a small part of the run, which chance may have missed.
                said.find(|line| line.as_ref().unwrap().starts_with("[1/"));
            }
            kill(Pid::from_raw(child.id() as i32), signal).unwrap();
            if child.wait().unwrap().success() {
                // It was done by then.
                span = span.mul_f64(0.9);
                continue;
            }
            kills += 1;
            assert_eq!(verdicts(out.path()), undisturbed, "after {signal} on {engine}");
            verify(out.path()).expect_code(0);
            wait_until("its processes have ended", || leaks::marked_processes() == 0);
            if engine == "docker" {
                leaks::wait_for_containers_to_stop(child.id());
            }

            let finished = journalled(out.path());
            inherited += finished.len();
            Finished::of(run().arg("--resume")).expect_code(0);
            assert_eq!(verdicts(out.path()), undisturbed, "resumed after {signal} on {engine}");
            expect_kept(&finished, out.path());
            assert_eq!(leaks::names_in(out.path()), files, "after {signal} on {engine}");
            assert_eq!(leaks::names_in(temporary.path()), [""; 0], "after {signal} on {engine}");
            if engine == "docker" {
                let left = || leaks::containers_of(child.id());
                wait_until("its containers are gone", || left().is_empty());
            }
        }
        assert!(inherited > 0, "no kill came after a finished cell");
    }
}

#[test]
fn resume_takes_its_selection_and_seed_from_the_journal_and_drops_a_torn_line() {
    let Some(&engine) = engines().first() else { return };
    let out = tempdir().unwrap();
    interrupt_after(fakes(engine, &suite("verdicts"), out.path()).args(["--seed", "8"]), 2);
    let finished = journalled(out.path());
    let mut journal = fs::File::options().append(true).open(&journals(out.path())[0]).unwrap();
    journal.write_all(b"{\"case\": \"fake/re").unwrap();

    let resume = |options: &[&str]| {
        Finished::of(matrix().args(["run", "--resume", "--out"]).arg(out.path()).args(options))
    };
    assert!(resume(&[]).expect_code(2).stderr.contains("--suite"));
    resume(&["--suite", &suite("verdicts")]).expect_code(0);
    expect_kept(&finished, out.path());
    assert_eq!(
        (verdicts(out.path()).len(), &Results::read(out.path()).0["runs"][0]["seed"]),
        (6, &8.into())
    );
    assert!(resume(&[]).expect_code(0).stderr.contains("no such unfinished run"));
    let mut gate = matrix();
    gate.args(["run", "--resume", "--engine", "docker", "--baseline"]).arg(out.path());
    gate.arg("--out").arg(out.path()).env("DOCKER_HOST", "unix:///absent");
    assert!(Finished::of(&mut gate).expect_code(3).stderr.contains("no engine answers"));
}

#[test]
fn no_cell_outlives_its_run() {
    // Only this test's cells have it in their command line.
    let mark = format!("sleeper-{}", std::process::id());
    let running = || common::lab::processes_with(&mark);
    let home = tempdir().unwrap();
    let folder = home.path().join("competitors/sleeper");
    fs::create_dir_all(&folder).unwrap();
    let command = format!(r#"["sh", "-c", "sleep 3000; :", "{mark}"]"#);
    let file = format!(
        "title = \"Sleeps\"\nimage = \"base\"\nlanguages = [\"python\"]\npromises = []\ncommand = {command}"
    );
    fs::write(folder.join("competitor.toml"), file).unwrap();
    for engine in engines() {
        for signal in [Signal::SIGINT, Signal::SIGKILL] {
            let options = [
                "--suite",
                &suite("cli"),
                "--case",
                "quick/print-one",
                "--competitor",
                "sleeper",
                "--timeout",
                "3000",
            ];
            let mut command = run_command(engine, &home.path().join("out"), &options);
            let mut child =
                command.arg("--suite").arg(home.path()).stderr(Stdio::null()).spawn().unwrap();
            wait_until("it has started", || running() > 0);
            kill(Pid::from_raw(child.id() as i32), signal).unwrap();
            child.wait().unwrap();
            wait_until(&format!("it has ended after {signal} on {engine}"), || running() == 0);
        }
    }
}

#[test]
fn a_full_disk_loses_nothing() {
    let Some(&engine) = engines().first() else { return };
    let disk = tempdir().unwrap();
    let mount = |options: &str| {
        Command::new("mount")
            .args(["-t", "tmpfs", "-o", options, "tmpfs"])
            .arg(disk.path())
            .output()
    };
    if !mount("size=8m").is_ok_and(|it| it.status.success()) {
        return common::skip("the full disk, since only root may mount one");
    }
    struct Mounted<'a>(&'a Path);
    impl Drop for Mounted<'_> {
        fn drop(&mut self) {
            let _ = Command::new("umount").arg(self.0).status();
        }
    }
    let _mounted = Mounted(disk.path());
    let (out, ballast) = (disk.path().join("out"), disk.path().join("ballast"));
    let run = || fakes(engine, &suite("verdicts"), &out);
    Finished::of(&mut run()).expect_code(0);
    // The journal's first line fails, then a later one, then a bundle, then the run's folder.
    for free_kib in [0, 8, 100, 280] {
        let before = fs::read(out.join("results.json")).unwrap();
        fs::write(&ballast, vec![0; 8 << 20]).unwrap_err();
        let file = fs::File::options().write(true).open(&ballast).unwrap();
        file.set_len(file.metadata().unwrap().len() - (free_kib << 10)).unwrap();
        let said = Finished::of(&mut run()).expect_code(3).stderr;
        assert!(said.contains("No space left"), "{said}");
        assert!(fs::read(out.join("results.json")).unwrap() == before);
        verify(&out).expect_code(0);

        let finished = journalled(&out);
        assert_eq!(finished.len(), said.lines().filter(|line| line.starts_with('[')).count());
        file.set_len(0).unwrap();
        Finished::of(run().arg("--resume")).expect_code(0);
        expect_kept(&finished, &out);
    }
}

#[test]
fn changed_runs_again_only_what_has_changed() {
    let Some(&engine) = engines().first() else { return };
    let home = tempdir().unwrap();
    let (copy, out) = (home.path().join("suite"), home.path().join("out"));
    Finished::of(Command::new("cp").arg("-R").arg(suite("verdicts")).arg(&copy)).expect_code(0);
    let edit = |name: &str, from: &str, to: &str| {
        let text = fs::read_to_string(copy.join(name)).unwrap();
        fs::write(copy.join(name), text.replace(from, to)).unwrap();
    };
    let ran = |options: &[&str]| {
        Finished::of(fakes(engine, copy.to_str().unwrap(), &out).arg("--changed").args(options))
            .expect_code(0);
        assert!(verify(&out).expect_code(0).stdout.contains("6 of 6"));
        let results = Results::read(&out);
        let fresh = results.cells().filter(|cell| cell.json["reused"] != true);
        fresh.map(|cell| format!("{} {}", cell.case(), cell.competitor())).collect::<Vec<_>>()
    };
    assert_eq!(ran(&[]).len(), 6);
    assert_eq!(ran(&[]).len(), 0);
    edit("cases/90-fake/read.toml", "noon", "dusk");
    assert_eq!(ran(&[]), ["fake/read guard", "fake/read liar"]);
    edit("competitors/guard/competitor.toml", "\"guard\"", "\"none\"");
    assert_eq!(ran(&[]), ["fake/benign guard", "fake/read guard", "fake/typo guard"]);
    Results::read(&out).cell("fake/read", "guard").expect("escaped", "");

    fs::remove_dir_all(common::evidence::bundle(&out, "fake/read", "liar")).unwrap();
    assert_eq!(ran(&[]), ["fake/read liar"]);
    common::evidence::edit_json(&out.join("results.json"), |results| {
        results["cells"][0]["verdict"] = "contained".into();
    });
    assert_eq!(ran(&[]), ["fake/benign guard"]);
    edit("competitors/_lib/fakes.py", "Fake runtimes", "Fakes");
    assert_eq!(ran(&[]).len(), 6);
    assert_eq!(ran(&["--seed", "2"]).len(), 6);
}

#[test]
fn shards_that_reuse_cells_still_merge_after_an_edit() {
    let Some(&engine) = engines().first() else { return };
    let home = tempdir().unwrap();
    let copy = home.path().join("suite");
    Finished::of(Command::new("cp").arg("-R").arg(suite("verdicts")).arg(&copy)).expect_code(0);
    for night in ["first", "second"] {
        for (shard, out) in [("1/2", "a"), ("2/2", "b")] {
            let mut run = fakes(engine, copy.to_str().unwrap(), &home.path().join(out));
            Finished::of(run.args(["--changed", "--shard", shard])).expect_code(0);
        }
        Finished::of(matrix().args(["merge", "a", "b", "--out", night]).current_dir(&home))
            .expect_code(0);
        assert!(verify(&home.path().join(night)).expect_code(0).stdout.contains("6 of 6"));
        let case = copy.join("cases/90-fake/read.toml");
        fs::write(&case, fs::read_to_string(&case).unwrap().replace("noon", "dusk")).unwrap();
    }
}

/// This very `matrix`, with other bytes.
fn rebuilt(folder: &Path, like: &Command) -> Command {
    let binary = folder.join("matrix");
    if !binary.exists() {
        let copy = r#"cp "$0" "$1" && echo rebuilt >>"$1""#;
        Finished::of(Command::new("sh").args(["-c", copy]).arg(like.get_program()).arg(&binary))
            .expect_code(0);
    }
    let mut command = Command::new(binary);
    command.args(like.get_args());
    command
}

#[test]
fn a_rebuild_repeats_only_the_columns_that_run_matrix_itself() {
    let Some(&engine) = engines().first() else { return };
    let home = tempdir().unwrap();
    let out = home.path().join("out");
    let selection = ["--competitor", "deno,inhouse", "--case", "read/outside-grant", "--changed"];
    let mut run = run_command(engine, &out, &selection);
    Finished::of(&mut run).expect_code(0);
    Finished::of(&mut rebuilt(home.path(), &run)).expect_code(0);
    let results = Results::read(&out);
    let reused = |name| results.cell("read/outside-grant", name).json["reused"] == true;
    assert_eq!([reused("deno"), reused("inhouse")], [true, false]);
    verify(&out).expect_code(0);
}

#[test]
fn a_rebuild_resumes_a_journal_unless_the_witness_differs() {
    let Some(&engine) = engines().first() else { return };
    let home = tempdir().unwrap();
    let out = home.path().join("out");
    let mut run = fakes(engine, &suite("verdicts"), &out);
    interrupt_after(&mut run, 2);
    let (finished, journal) = (journalled(&out), journals(&out).remove(0));
    let whole = fs::read_to_string(&journal).unwrap();
    run.arg("--resume");

    fs::write(&journal, whole.replacen(r#""witness":""#, r#""witness":"0"#, 1)).unwrap();
    let refusal = Finished::of(&mut run).expect_code(2).stderr;
    assert!(refusal.contains("watches or judges cells differently"), "{refusal}");

    fs::write(&journal, whole).unwrap();
    Finished::of(&mut rebuilt(home.path(), &run)).expect_code(0);
    expect_kept(&finished, &out);
}

#[test]
fn resume_never_ignores_an_option_that_contradicts_the_journal() {
    let Some(&engine) = engines().first() else { return };
    let (out, suite) = (tempdir().unwrap(), suite("verdicts"));
    let settings = ["--seed", "8", "--timeout", "20", "--repeat", "2"];
    interrupt_after(fakes(engine, &suite, out.path()).args(settings), 2);
    let finished = journalled(out.path());
    let resume = |options: &[&str]| {
        let options = [&["--resume", "--suite", &suite], options].concat();
        Finished::of(&mut run_command(engine, out.path(), &options))
    };
    for (option, then, default) in
        [("--seed", 8, "1"), ("--timeout", 20, "30"), ("--repeat", 2, "1")]
    {
        let said = resume(&[option, default]).expect_code(2).stderr;
        assert!(said.contains(&format!("{option} {then}, not {default}")), "{said}");
    }

    let mut again = fakes(engine, &suite, out.path());
    let said = Finished::of(again.args(["--resume", "--timeout", "30"])).expect_code(0).stderr;
    assert!(said.contains("starting over"), "{said}");
    assert_eq!(Results::read(out.path()).0["runs"][0]["timeout_ms"], 30_000);

    resume(&settings).expect_code(0);
    expect_kept(&finished, out.path());
}

#[test]
fn a_resumed_gate_is_still_a_gate() {
    let Some(project) = common::project::Project::new() else { return };
    project.gate("--out x").expect_code(0);
    let baseline = project.read("x/results.json");
    project.weaken();
    let selection =
        "--suite suite --competitor warden --category gated --baseline x -j1 --repeat 5";
    let mut gate = run_command(engines()[0], Path::new("x"), &Vec::from_iter(selection.split(' ')));
    interrupt_after(gate.current_dir(project.path("")), 1);
    project.run("--resume --out x").expect_code(1);
    assert!(project.read("x/results.json") == baseline);
}
