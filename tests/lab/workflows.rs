//! The scripts of the Action and of the nightly, with real cells and a stand-in for `gh`.

use std::fs;

use crate::common::{self, Results, matrix, shell};

fn preamble() -> String {
    let (repository, binary) = (env!("CARGO_MANIFEST_DIR"), matrix().get_program().to_owned());
    format!("export MATRIX_BINARY={binary:?}; scripts={repository:?}/scripts")
}

#[test]
fn the_action_gates_and_keeps_one_comment_up_to_date() {
    if common::engines().is_empty() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let set_up = format!(
        r#"{}
        export RUNNER_TEMP=$PWD GITHUB_PATH=$PWD/path GITHUB_STEP_SUMMARY=$PWD/summary GITHUB_REPOSITORY=a/b
        export COMPETITOR=example BASELINE=baseline/results.json SUITE=suite PULL_REQUEST=7
        export ARGUMENTS='--category example'; PATH=$PWD/bin:$PWD/matrix/bin:$PATH"#,
        preamble()
    );
    let step = |line: &str| shell(&format!("{set_up}\n{line}"), folder.path());
    step(
        r#"mkdir bin; printf '#!/bin/sh\ncase $* in *--jq*) cat id;; *) echo "$*" > posted; echo 42 > id;; esac' > bin/gh
        chmod +x bin/gh; : > id; env -u RUNNER_ENVIRONMENT $scripts/action/install; test "$(cat path)" = "$PWD/matrix/bin"
        matrix init suite; matrix run --suite suite --competitor example $ARGUMENTS --out baseline
        $scripts/action/gate; $scripts/action/comment"#,
    )
    .expect_code(0);
    let read = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap();
    assert!(read("posted").contains("POST repos/a/b/issues/7/comments"), "{}", read("posted"));
    assert!(read("posted").contains("The sandbox gate passes"));

    let lax = "import os, sys; os.execvp('python3', ['python3', sys.argv[-1]])";
    fs::write(folder.path().join("suite/competitors/example/adapter.py"), lax).unwrap();
    step("$scripts/action/gate").expect_code(1);
    step("$scripts/action/comment").expect_code(0);
    let posted = read("posted");
    for words in
        ["PATCH repos/a/b/issues/comments/42", "gate fails", "contained → escaped", "matrix cell"]
    {
        assert!(posted.contains(words), "{posted}");
    }
    assert!(posted.lines().count() < 12 && read("summary").contains("Regressions"));
    step("echo 'exit 1' > bin/gh; $scripts/action/comment").expect_code(0);
}

/// A fixed fault of an old release stands for a new one: the ledger has no escape of either.
#[test]
fn a_night_shows_no_new_escape_until_it_is_reviewed() {
    if common::engines().len() < 2 {
        return;
    }
    const CASE: &str = "network/node-udp";
    let folder = tempfile::tempdir().unwrap();
    let step = |line: &str| {
        shell(
            &format!("{}; export MATRIX_REVIEW_KEY=k\nexec 2>&1\n{line}", preamble()),
            folder.path(),
        )
    };
    let shards = format!(
        "for engine in embedded docker; do
            $scripts/ci/run-shard shards $engine 1/1 --case {CASE} --competitor deno@2.7.5,native
        done
        $scripts/ci/merge-shards shards night $(uname -m); : > reviewed"
    );
    let publish = "$scripts/ci/compare-nights last public; $scripts/ci/build-site last public site";
    let mut log = step(&shards).expect_code(0).stdout;
    log += &step("$scripts/ci/keep-history last night public reviewed").expect_code(1).stdout;
    log += &step(publish).expect_code(0).stdout;
    assert!(log.contains("deno@2.7.5 is held back") && !log.contains(CASE), "{log}");
    Results::read(&folder.path().join("night/docker"))
        .cell(CASE, "deno@2.7.5")
        .expect("escaped", "");
    let ask =
        format!("matrix history --ledger site/history.jsonl --case {CASE} --competitor deno@2.7.5");
    step(&ask).expect_code(2);
    let columns = |path| Results::read(&folder.path().join(path)).cells().count();
    assert_eq!((columns("site"), columns("site/docker")), (1, 1));
    step("tar tzf shards/embedded-*").expect_code(2);

    let reviewed = format!(
        "echo 'deno:{CASE} fixed in 2.7.6' > reviewed; $scripts/ci/keep-history last night public reviewed"
    );
    assert!(
        step(&format!("{reviewed}; {publish}; {ask}")).expect_code(0).stdout.contains("1 escaped")
    );
    assert_eq!(columns("site"), 2);
}
