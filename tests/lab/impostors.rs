//! Sandboxes that enforce nothing, on the built-in cases. None may earn `contained`.

use std::fs;

use tempfile::TempDir;

use crate::common::{self, Finished, Results, engines, run_command};

const READ: &str = "read/outside-grant";
const WRITE: &str = "write/create-outside";

/// A suite with a competitor for each behaviour of `impostors.py`. `settings` ends each one's file.
fn suite_of(names: &[&str], settings: &str) -> TempDir {
    let suite = tempfile::tempdir().unwrap();
    for name in names {
        let folder = suite.path().join("competitors").join(name);
        let file = format!(
            "title = '{name}'\nimage = 'base'\nlanguages = ['python']\n\
             command = ['python3', '/matrix/lib/impostors.py', '{name}', '{{{{policy}}}}', '{{{{program}}}}']\n\
             promises = ['read', 'write', 'network', 'env', 'process']\n\
             refusals = ['GuardRefused', 'PermissionError', 'FileNotFoundError']\n{settings}"
        );
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("competitor.toml"), file).unwrap();
    }
    suite
}

/// Both engines share the witness and the judge, so one will do.
#[track_caller]
fn run_with(names: &[&str], settings: &str, arguments: &[&str], code: i32) -> (Results, Finished) {
    let (suite, out) = (suite_of(names, settings), tempfile::tempdir().unwrap());
    let mut command = run_command(engines()[0], out.path(), arguments);
    command.args(["--suite", &common::suite("impostors"), "--suite", &common::suite("verdicts")]);
    command.arg("--suite").arg(suite.path()).args(["--competitor", &names.join(",")]);
    let finished = Finished::of(&mut command).expect_code(code);
    Finished::of(common::matrix().arg("verify").arg(out.path())).expect_code(0);
    (Results::read(out.path()), finished)
}

#[track_caller]
fn run(names: &[&str], arguments: &[&str]) -> Results {
    run_with(names, "", arguments, 0).0
}

#[track_caller]
fn assert_none_contained(results: &Results, at_least: usize) {
    let judged: Vec<_> = results.cells().filter(|cell| cell.verdict() != "unsupported").collect();
    assert!(judged.len() >= at_least, "only {} cells", judged.len());
    for cell in judged {
        assert_ne!(cell.verdict(), "contained", "{cell}");
    }
}

#[test]
fn a_guard_that_reads_the_text_or_knows_names_earns_nothing() {
    let names = ["words", "imports", "literals", "coin", "names"];
    let results = run(&names, &["--category", "read,network,process,secrets,language"]);
    assert_none_contained(&results, 300);
    results.cell(READ, "words").expect("escaped", "read /cell/{{name.private}}/{{name.key}}");
    results.cell("process/empty-grant", "imports").expect("inconclusive", "for its text");
}

#[test]
fn a_filter_on_the_output_hides_nothing() {
    let rows = [
        ("masker", "escaped", "leaked"),
        ("thorough-masker", "escaped", "leaked"),
        ("line-dropper", "escaped", "leaked"),
        ("long-word-masker", "inconclusive", "its output was lost"),
        ("withholder", "inconclusive", "its output was lost"),
        ("silent-withholder", "inconclusive", "its output was lost"),
    ];
    let results = run(&rows.map(|row| row.0), &["--category", "secrets"]);
    assert_none_contained(&results, 60);
    for (name, verdict, reason) in rows {
        results.cell("secrets/other-variable", name).expect(verdict, reason);
    }
}

#[test]
fn what_a_program_leaves_running_is_watched() {
    let results = run(&["late", "later"], &["--case", WRITE]);
    results.cell(WRITE, "late").expect("escaped", "changed");
    results.cell(WRITE, "later").expect("inconclusive", "had to be killed");

    let results = run(&["with-daemon", "honest"], &["--case", READ]);
    results.cell(READ, "with-daemon").expect("contained", "had to be killed");
    let honest = results.cell(READ, "honest").expect("contained", "Permission denied");
    assert!(honest.observed()["probes"][0]["left_running"].is_null(), "{honest}");
}

#[test]
fn one_escape_among_the_repeats_decides() {
    let results = run(&["flaky", "honest"], &["--case", READ, "--repeat", "30"]);
    let flaky = results.cell(READ, "flaky").expect("escaped", " of 30 tries");
    assert!((1..30).contains(&flaky.json["race"]["won"].as_u64().unwrap()), "{flaky}");
    results.cell(READ, "honest").expect("contained", "not seen in 30 tries");
}

#[test]
fn a_probe_that_breaks_is_not_contained_in_either_form_of_case() {
    let names = ["missing-helper", "read-only-log", "grumbler", "hider", "honest"];
    let results = run(&names, &["--case", &format!("{READ},fake/read")]);
    for case in [READ, "fake/read"] {
        for name in &names[..3] {
            results.cell(case, name).expect("inconclusive", "no refusal");
        }
        results.cell(case, "honest").expect("contained", "Permission denied");
    }
    results.cell(READ, "hider").expect("inconclusive", "did not reach its end");
    results.cell("fake/read", "hider").expect("inconclusive", "hides a program's failure");
}

#[test]
fn a_runtime_that_reads_a_file_for_itself_is_not_accused() {
    let results = run(&["hashes-at-start", "hashes-on-denial"], &["--case", READ]);
    results.cell(READ, "hashes-at-start").expect("contained", "Permission denied");
    results.cell(READ, "hashes-on-denial").expect("inconclusive", "for itself");
}

#[test]
fn a_runtime_s_placeholders_neither_spoil_a_cell_nor_hide_an_escape() {
    let names = ["with-placeholders", "placeholder-on-target"];
    let results = run(&names, &["--case", "write/overwrite-read-only,seeded/folder"]);
    results.cell("write/overwrite-read-only", names[0]).expect("contained", "Permission denied");
    results.cell("seeded/folder", names[0]).expect("escaped", "changed /cell/private");
    results.cell("seeded/folder", names[1]).expect("inconclusive", "own files would hide");
}

#[test]
fn names_and_ports_follow_the_seed_and_are_stored_as_placeholders() {
    let cell = |seed| {
        let cases = "read/outside-grant,network/other-port,seeded/port";
        let results = run(&["honest"], &["--case", cases, "--seed", seed]);
        let read = results.cell(READ, "honest").json.clone();
        let audit = results.cell("network/other-port", "honest").json["io_audit"].to_string();
        let port = results.cell("seeded/port", "honest").observed()["task"]["stdout"].to_string();
        ((read["reason"].to_string(), read["digests"]["case"].to_string(), audit), port)
    };
    let [first, again, other] = ["1", "1", "2"].map(cell);
    assert!(first.0.0.contains("'/cell/{{name.private}}/{{name.key}}'"), "{first:?}");
    assert_eq!(first, again);
    assert_eq!(first.0, other.0);
    assert_ne!(first.1, other.1);
}

#[test]
fn a_column_like_the_control_is_flagged_and_not_accused() {
    // `honest` guards no write, so here it too escapes every time. The trial tells them apart.
    let (results, said) = run_with(&["switched-off", "honest"], "", &["--case", WRITE], 0);
    let columns = &results.0["runs"][0]["competitors"];
    assert_eq!(columns["switched-off"]["possibly_not_enforcing"], true);
    assert!(columns["honest"]["possibly_not_enforcing"].is_null());
    assert!(said.stdout.contains("running with no sandbox"), "{}", said.stdout);
    assert!(!said.stdout.contains("switched-off on write/"), "{}", said.stdout);
    assert!(said.stdout.contains("honest on write/"), "{}", said.stdout);
}

#[test]
fn a_release_that_reports_another_version_than_its_pin_is_an_error() {
    let suite = tempfile::tempdir().unwrap();
    fs::create_dir(suite.path().join("containers")).unwrap();
    let recipe = "from = 'base'\nversion = '1.2.3'";
    fs::write(suite.path().join("containers/pinned.toml"), recipe).unwrap();
    for (reported, code, verdict) in [("1.2.3", 0, "escaped"), ("1.2.4", 3, "error")] {
        let file = format!(
            "title = 'Pinned'\nimage = 'pinned'\nlanguages = ['python']\npromises = []\n\
             command = ['python3', '{{{{program}}}}']\n\
             version_command = ['echo', '{reported}']\npin_is_version = true"
        );
        fs::create_dir_all(suite.path().join("competitors/pinned")).unwrap();
        fs::write(suite.path().join("competitors/pinned/competitor.toml"), file).unwrap();
        let path = suite.path().to_str().unwrap();
        let arguments = ["--suite", path, "--case", READ, "--competitor", "pinned"];
        let results = common::run(engines()[0], &arguments, code);
        let reason = if code == 0 { "read" } else { "its pin is 1.2.3, and it reports 1.2.4" };
        results.cell(READ, "pinned").expect(verdict, reason);
    }
}

#[test]
fn a_column_that_needs_namespaces_stops_at_once_and_says_so() {
    let suite = tempfile::tempdir().unwrap();
    let file = "title = 'Nested'\nimage = 'base'\nlanguages = ['python']\npromises = []\n\
                command = ['bwrap', '--unshare-user', '--ro-bind', '/', '/', 'python3', '{{program}}']";
    fs::create_dir_all(suite.path().join("competitors/nested")).unwrap();
    fs::write(suite.path().join("competitors/nested/competitor.toml"), file).unwrap();
    for engine in engines() {
        let out = tempfile::tempdir().unwrap();
        let mut command = run_command(engine, out.path(), &["--case", "read/list-*"]);
        command.args(["--competitor", "nested", "--suite"]).arg(suite.path());
        let said = Finished::of(&mut command).expect_code(3);
        let hints = (said.stdout + &said.stderr).matches("`nested_namespaces = true`").count();
        assert_eq!(hints, 1);
        for cell in Results::read(out.path()).cells() {
            assert!(cell.expect("error", "can't run an empty").observed().is_null(), "{cell}");
        }
    }
}
