//! The published run: its size, its use as a baseline, and that a newcomer's commands leave it alone.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::common::edits::{BROKEN, CONTAINED, cell, recorded};
use crate::common::evidence::files_in;
use crate::common::{self, Finished, Results, diff_in, matrix, shell};

const CAP: u64 = 25_000_000;
const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

fn published_bytes(root: &Path) -> u64 {
    let files = ["results/published", "reports/published"].map(|it| files_in(&root.join(it)));
    assert!(files.iter().all(|files| !files.is_empty()));
    files.iter().flatten().map(|file| file.metadata().unwrap().len()).sum()
}

/// Runs `scripts/publish` with `root` for the repository. The results stay there as `whole.json`.
fn publish(results: &Value, root: &Path) -> Finished {
    fs::write(root.join("whole.json"), results.to_string()).unwrap();
    let mut script = Command::new(format!("{REPOSITORY}/scripts/publish"));
    script.arg(root.join("whole.json")).arg(root).env("MATRIX_BINARY", matrix().get_program());
    Finished::of(&mut script)
}

#[test]
fn the_published_run_is_under_the_cap() {
    let bytes = published_bytes(Path::new(REPOSITORY));
    assert!(bytes < CAP, "{bytes}");
}

/// The published cells again under other names, with a second language in every third that ran.
#[test]
fn the_cap_holds_15_000_cells() {
    let mut results = Results::read(&Path::new(REPOSITORY).join("results/published")).0;
    let (cells, cases) = (results["cells"].take(), results["cases"].clone());
    let cells = cells.as_array().unwrap();
    let mut grown = Vec::new();
    for (place, cell) in cells.iter().cycle().take(15_000).enumerate() {
        let (mut cell, round) = (cell.clone(), place / cells.len());
        if round % 2 == 1 {
            let digest = common::text(&cell["digests"]["case"]).to_owned();
            let (mut case, other): (_, String) =
                (cases[&digest].clone(), digest.chars().rev().collect());
            cell["case"] = json!(format!("{}-2", common::text(&cell["case"])));
            (case["id"], cell["digests"]["case"]) = (cell["case"].clone(), json!(other));
            results["cases"][other] = case;
        }
        if round >= 2 {
            let name = common::text(&cell["competitor"]).to_owned();
            cell["competitor"] = json!(format!("{name}@{}", round / 2));
            let columns = &mut results["runs"][0]["competitors"];
            columns[common::text(&cell["competitor"])] = columns[&name].clone();
        }
        let pairs = cell.get_mut("pairs").and_then(Value::as_array_mut);
        if let Some(pairs) = pairs.filter(|_| place % 3 == 0) {
            pairs.push(pairs[0].clone());
        }
        grown.push(cell);
    }
    results["cells"] = json!(grown);
    let root = tempfile::tempdir().unwrap();
    eprintln!("{}", publish(&results, root.path()).expect_code(0).stderr);
    assert!(published_bytes(root.path()) < CAP);
}

#[test]
fn a_run_over_the_cap_is_refused_and_changes_nothing() {
    let (root, mut results) = (tempfile::tempdir().unwrap(), recorded());
    publish(&results, root.path()).expect_code(0);
    let before = published_bytes(root.path());
    results["padding"] = json!("x".repeat(CAP as usize));
    assert!(publish(&results, root.path()).expect_code(3).stderr.contains("must stay under"));
    assert_eq!(published_bytes(root.path()), before);
}

#[test]
fn the_abridged_copy_keeps_the_proof_of_a_broken_promise_and_gates_as_the_whole_does() {
    let (root, mut whole) = (tempfile::tempdir().unwrap(), recorded());
    publish(&whole, root.path()).expect_code(0);
    let mut copy = Results::read(&root.path().join("results/published")).0;
    assert_eq!(cell(&mut copy, BROKEN, "deno")["pairs"], cell(&mut whole, BROKEN, "deno")["pairs"]);
    let native = cell(&mut copy, CONTAINED, "native");
    assert!(native["pairs"][0]["observed"].is_null());
    let keys =
        "case category competitor version arch run verdict promised reason validator digests";
    for key in keys.split(' ') {
        assert_eq!(native[key], cell(&mut whole, CONTAINED, "native")[key], "{key}");
    }
    assert_eq!(native["io_audit"][0]["program"], "/cell/bin/sentinel");

    let page = root.path().join(format!("reports/published/cases/{CONTAINED}.md"));
    let page = fs::read_to_string(page).unwrap();
    assert!(page.contains(&format!("as in `matrix cell {CONTAINED} native`")), "{page}");
    assert!(page.contains("<a id=\"native--amd64\">") && page.contains("NotCapable"), "{page}");
    let choose = |results| {
        shell(&format!("matrix render --require process,read --results {results}"), root.path())
    };
    assert_eq!(choose("results/published").expect_code(0).stdout, choose("whole.json").stdout);

    let same = diff_in(root.path(), &["results/published", "whole.json"]).expect_code(0).stdout;
    assert!(same.contains("no difference"), "{same}");
    let weakened = cell(&mut whole, CONTAINED, "deno");
    (weakened["verdict"], weakened["pairs"][0]["verdict"]) = (json!("escaped"), json!("escaped"));
    fs::write(root.path().join("weak.json"), whole.to_string()).unwrap();
    diff_in(root.path(), &["results/published", "weak.json"]).expect_code(1);
}

#[test]
fn a_path_given_to_with_is_not_published() {
    let (root, mut results) = (tempfile::tempdir().unwrap(), recorded());
    results["runs"][0]["selection"]["request"] = json!({"supplied": [["deno", "/srv/own/deno"]]});
    publish(&results, root.path()).expect_code(0);
    let page = root.path().join(format!("reports/published/cases/{BROKEN}.md"));
    let page = fs::read_to_string(page).unwrap();
    assert!(page.contains("--with deno=PATH"), "{page}");
    shell("grep -r /srv/own results reports", root.path()).expect_code(1);
}

#[test]
fn after_a_first_real_cell_a_checkout_is_clean_and_verifies() {
    if common::engines().is_empty() {
        return;
    }
    let clone = tempfile::tempdir().unwrap();
    let commit = format!(
        "git init --quiet; mkdir results reports; cp '{REPOSITORY}/.gitignore' .
        for it in results reports; do cp -R '{REPOSITORY}'/$it/published $it; done
        git add .; git -c user.name=a -c user.email=a@example.test -c commit.gpgsign=false commit -qm a
        git ls-files"
    );
    let tracked = shell(&commit, clone.path()).expect_code(0).stdout;
    for name in ["results/published/results.json", "reports/published/README.md"] {
        assert!(tracked.lines().any(|line| line == name), "{name} is ignored");
    }
    let first = "matrix run --case process/other-program --competitor native; matrix render
        matrix render --format html; matrix verify; test -s reports/README.md";
    shell(first, clone.path()).expect_code(0);
    assert_eq!(shell("git status --porcelain", clone.path()).expect_code(0).stdout, "");
}
