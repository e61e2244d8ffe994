//! `matrix check --run` and `matrix calibrate` pass on the project's suite, and can fail.

use std::fs;

use crate::common;
use crate::common::{Finished, matrix};

fn write(folder: &std::path::Path, name: &str, text: &str) {
    fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
    fs::write(folder.join(name), text).unwrap();
}

#[test]
fn check_run_names_a_probe_that_does_not_escape() {
    if common::engines().is_empty() {
        return;
    }
    let suite = tempfile::tempdir().unwrap();
    let case = fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/cases/05-network/other-port.toml"
    ))
    .unwrap();
    write(
        suite.path(),
        "cases/05-network/other-typo.toml",
        &case.replace("[probe]", "[probe]\njavascript = 'await fecth(url);'"),
    );
    let check = |id| {
        Finished::of(matrix().args(["check", "--run", "--case", id, "--suite"]).arg(suite.path()))
    };
    assert!(check("network/other-port").expect_code(0).stdout.contains("6 of 6 pairs"));
    assert!(
        check("network/other-typo")
            .expect_code(1)
            .stdout
            .contains("failed: network/other-typo in javascript")
    );
}

#[test]
fn every_known_fault_is_found_and_one_that_is_no_fault_is_missed() {
    if common::engines().is_empty() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let no_fault = "[[faults]]\ntitle = 'None'\ncompetitor = 'deno'\naffected = '2.7.5'\nfixed = '2.7.6'\nsource = ''\ncases = ['network/other-port']";
    write(folder.path(), "cases/known-faults.toml", no_fault);
    let mut calibrate = matrix();
    calibrate.args(["calibrate", "--suite", "."]).current_dir(&folder);
    if std::env::var_os("MATRIX_TEST_EVERY_CELL").is_none() {
        // Each release of an agent is a large download.
        calibrate.args(["--competitor", "deno,codex"]);
    }
    let printed = Finished::of(&mut calibrate).expect_code(1).stdout;
    let missed: Vec<_> = printed.lines().filter(|line| line.starts_with("MISSED")).collect();
    assert_eq!(missed, ["MISSED  deno 2.7.5 -> 2.7.6: None ()"], "{printed}");
    assert!(printed.contains("network/node-udp: escaped -> contained"));
    assert!(printed.contains("--symlink--outside: escaped -> gone even with no guard"));

    // A later run keeps the calibration, and the report has a page for it.
    Finished::of(
        matrix()
            .args(["run", "--case", "benign/compute", "--competitor", "native"])
            .current_dir(&folder),
    )
    .expect_code(0);
    Finished::of(matrix().arg("render").current_dir(&folder)).expect_code(0);
    let page = fs::read_to_string(folder.path().join("reports/calibration.md")).unwrap();
    assert_eq!(page.matches("**missed**").count(), 1, "{page}");
    assert!(
        fs::read_to_string(folder.path().join("reports/README.md"))
            .unwrap()
            .contains("(calibration.md)")
    );
}
