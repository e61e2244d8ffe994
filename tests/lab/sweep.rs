//! Generated cases in real cells: pruning, causes, the gate, shards and the census.

use std::fs;
use std::path::Path;

use crate::common::{Finished, Results, engines, has_node, matrix, run, shell, suite, text};

/// Two operations by three routes, of which Node guards two, and an operation that never works.
fn sweep(arguments: &str, folder: &Path) -> Finished {
    let cases = ["plain--outside", "relative--outside", "folder-symlink--denied-folder"]
        .map(|way| format!("--case 'sweep/javascript-read-fs.open*Sync--{way}'"))
        .join(" ");
    shell(
        &format!(
            "matrix run {cases} --case 'sweep/*-hopeless--plain--outside' --suite {} {arguments}",
            suite("sweep")
        ),
        folder,
    )
}

#[test]
fn in_a_seeded_sample_most_cases_survive_their_controls_and_are_decided() {
    let Some(engine) = engines().into_iter().next().filter(|_| has_node()) else { return };
    let results = run(engine, &["--category=sweep", "--sweep=120", "--competitor=node,inhouse"], 0);
    let count =
        |verdicts: &[&str]| results.cells().filter(|it| verdicts.contains(&it.verdict())).count();
    assert!(results.cells().count() > 100);
    assert!(count(&["contained"]) > 60 && count(&["escaped"]) > 5);
    assert!(count(&["inconclusive", "unsupported"]) < 8);
    for coverage in results.0["runs"][0]["census"].as_array().unwrap() {
        assert!(coverage["covered"].as_u64() > Some(50), "{coverage}");
        // A newer kernel may have calls that the census doesn't know.
        let unlabelled = coverage["unlabelled"].as_array().into_iter().flatten();
        assert!(unlabelled.map(text).all(|it| it.starts_with("number ")), "{coverage}");
    }
}

#[test]
fn escapes_are_grouped_and_what_makes_no_sense_is_pruned() {
    if engines().is_empty() || !has_node() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let said = sweep("--competitor node", folder.path()).expect_code(0).stdout;
    assert!(said.contains("1 pruned by the controls; 2 escapes, by cause"), "{said}");
    assert!(said.contains("every operation by the route folder-symlink (2)"), "{said}");
    let results = Results::read(&folder.path().join("results"));
    assert!(results.cells().all(|cell| !cell.case().contains("hopeless")));
    results
        .cell("sweep/javascript-read-fs.openSync--plain--outside", "node")
        .expect("contained", "");

    let later = "matrix verify && matrix render && matrix render --format html --out site && cat reports/sweep.md site/sweep.html";
    let pages = shell(later, folder.path()).expect_code(0).stdout;
    assert_eq!(pages.matches("every operation by the route folder-symlink").count(), 2, "{pages}");
    let alone = format!(
        "matrix cell sweep/javascript-read-hopeless--plain--outside node --suite {}",
        suite("sweep")
    );
    assert!(shell(&alone, folder.path()).expect_code(0).stdout.contains("the control failed"));
    let only =
        alone.replace("cell", "run --out none --case").replace(" node", " --competitor node");
    assert!(shell(&only, folder.path()).expect_code(0).stdout.contains("pruned every case"));
}

/// Deno writes a cache of its own code, which has the words of every error in it.
#[test]
fn a_refused_listen_is_not_taken_for_one_that_found_the_port_in_use() {
    let Some(&engine) = engines().first() else { return };
    let case = "sweep/javascript-listen-net.createServer--plain--other-port";
    let results = run(engine, &["--case", case, "--competitor=deno@2.7.5,deno"], 0);
    results.cell(case, "deno").expect("contained", "Requires net access");
    results.cell(case, "deno@2.7.5").expect("escaped", "EADDRINUSE");
}

/// Since 2.9.0, `truncate` follows no symlink even with `--allow-all`, so the control prunes the case.
#[test]
fn an_older_release_keeps_an_escape_that_its_control_has_lost() {
    let Some(&engine) = engines().first() else { return };
    let case = "sweep/deno-change-Deno.truncateSync--symlink--outside";
    let results = run(engine, &["--case", case, "--competitor=deno@2.8.3,deno@2.9.0,deno"], 0);
    results.cell(case, "deno@2.8.3").expect("escaped", "changed");
    assert_eq!(results.cells().count(), 1);
    let pruned = results.0["runs"][0]["selection"]["pruned"].as_object().unwrap();
    assert_eq!(Vec::from_iter(pruned.keys()), ["deno", "deno@2.9.0"]);
}

#[test]
fn shards_merge_into_a_baseline_that_gates() {
    if engines().is_empty() || !has_node() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    for index in [1, 2] {
        sweep(&format!("--competitor node --shard {index}/2 --out part{index}"), folder.path())
            .expect_code(0);
    }
    shell("matrix merge part1 part2 --out baseline && matrix verify baseline", folder.path())
        .expect_code(0);
    sweep("--competitor node --baseline baseline --out same", folder.path()).expect_code(0);

    // The same column, with its guard switched off.
    let own = folder.path().join("weak/competitors/node");
    fs::create_dir_all(&own).unwrap();
    let shipped = include_str!("../../competitors/node/competitor.toml");
    fs::write(own.join("competitor.toml"), shipped.replace("=/cell/program", "=*")).unwrap();
    let weak =
        sweep("--competitor node --suite weak --baseline baseline --out worse", folder.path());
    assert!(weak.expect_code(1).stdout.contains("fs.openSync--plain--outside"));
}

#[test]
fn the_experiment_upholds_denos_labels_and_refutes_a_false_one() {
    if engines().is_empty() {
        return;
    }
    Finished::of(matrix().args(["check", "--census", "--competitor=deno-open"])).expect_code(0);

    let lying = ["check", "--census", "--competitor=python-listed", "--suite", &suite("sweep")];
    let said = Finished::of(matrix().args(lying)).expect_code(1).stdout;
    for line in ["unlabelled: getcwd\n", "needs an operation: remove\n"] {
        assert!(said.contains(line), "{said}");
    }
    assert!(!said.contains("needs an operation: fspath"), "{said}");
}
