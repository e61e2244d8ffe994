//! Finding the release, or the commit, in which a verdict changed.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::common::{self, Finished, Results, matrix, shell};

const CASE: &str = "read/outside-grant";
/// It lets go from 1.10 on. 1.8 has no wheel that the image can use.
const WHEELS: &str = r#"
import sys, zipfile
for minor in range(1, 17):
    name, tag = f"warden-1.{minor}", "py3-none-any"
    needs = "Requires-Dist: absent-from-the-index\n" if minor == 8 else ""
    with zipfile.ZipFile(f"{sys.argv[1]}/{name}-{tag}.whl", "w") as wheel:
        wheel.writestr("warden.py", f"GUARDS = {minor < 10}")
        wheel.writestr(f"{name}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: warden\nVersion: 1.{minor}\n{needs}")
        wheel.writestr(f"{name}.dist-info/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        wheel.writestr(f"{name}.dist-info/RECORD", "")
"#;
const ADAPTER: &str = r#"
import runpy, sys
from matrix_adapter import Invocation
sys.path.insert(0, "/matrix/supplied")
import warden
invocation = Invocation(sys.argv[-3:])
source = compile(invocation.source(), "main", "exec")
def check(event, arguments):
    if warden.GUARDS and event == "open" and not invocation.policy.may_read(arguments[0]):
        raise PermissionError(13, "Permission denied", arguments[0])
sys.addaudithook(check)
exec(source, {})
"#;

fn suite(folder: &Path) {
    let write = |name: &str, text: &str| {
        fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        fs::write(folder.join(name), text).unwrap();
    };
    write(
        "suite/containers/warden.toml",
        "from = 'base'\nversion = '1.1'\npip = ['warden=={{version}}']",
    );
    for (name, image, word) in [("warden", "warden", "-"), ("built", "base", "{{supplied}}")] {
        let command = format!(
            "'python3', '{{{{dir}}}}/adapter.py', '{word}', '{{{{policy}}}}', '{{{{language}}}}', '{{{{program}}}}'"
        );
        let rules = format!(
            "title = 'A'\nimage = '{image}'\nlanguages = ['python']\npromises = []\ncommand = [{command}]"
        );
        write(&format!("suite/competitors/{name}/competitor.toml"), &rules);
        write(&format!("suite/competitors/{name}/adapter.py"), ADAPTER);
    }
    Finished::of(Command::new("python3").args(["-c", WHEELS]).arg(folder)).expect_code(0);
}

fn in_suite(folder: &Path, line: &str) -> Finished {
    let mut command = matrix();
    command.current_dir(folder).args(line.split(' ')).args(["--suite", "suite"]);
    Finished::of(command.env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", folder))
}

#[test]
fn the_release_is_found_in_few_builds_and_a_range_runs_in_order() {
    if common::engines().is_empty() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    suite(folder.path());
    let run = |line: &str| in_suite(folder.path(), line);
    let found =
        run(&format!("bisect {CASE} warden --from 1.1 --to 1.16 --format json --out found"));
    let found: Value = found.expect_code(0).stdout.parse().unwrap();
    assert_eq!([&found["last_unchanged"], &found["first_changed"]], ["1.9", "1.10"], "{found}");
    let steps = found["steps"].as_array().unwrap();
    let skipped = steps.iter().filter(|it| it["skipped"] == true).map(|it| &it["version"]);
    assert_eq!(Vec::from_iter(skipped), ["1.8"]);
    assert!(steps.len() <= 8, "{found}");

    let history = "matrix history --add found; matrix history --competitor warden
        matrix render --results found --history history.jsonl; cat reports/competitors/warden@1.16.md";
    let said = shell(history, folder.path()).expect_code(0).stdout;
    assert!(
        said.contains("contained in 1.9, now escaped") && said.contains("since 1.10;"),
        "{said}"
    );

    let range = run(&format!("run --case {CASE} --competitor warden@1.8..1.10")).expect_code(0);
    assert!(range.stderr.contains("warden@1.8 is skipped"), "{range:?}");
    let results = Results::read(&folder.path().join("results"));
    let cells = results.cells().map(|cell| (cell.competitor(), cell.verdict()));
    assert_eq!(Vec::from_iter(cells), [("warden@1.9", "contained"), ("warden@1.10", "escaped")]);
    let (_, table) = range.stdout.split_once('┌').unwrap();
    assert!(table.find("@1.9").unwrap() < table.find("@1.10").unwrap(), "{table}");

    for (wrong, advice) in [
        ("warden --from 1.9 --to 1.2", "from 1.1 to 1.16"),
        ("warden@1.2", "--from and --to"),
        ("native", "no package index"),
    ] {
        assert!(
            run(&format!("bisect {CASE} {wrong}")).expect_code(2).stderr.contains(advice),
            "{wrong}"
        );
    }
}

#[test]
fn git_finds_the_commit_and_two_builds_run_side_by_side() {
    if common::engines().is_empty() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    suite(folder.path());
    let history = format!(
        "git init -q repo; cd repo; git config user.name a; git config user.email a@example.test
        for text in 'GUARDS = 1' 'GUARDS = 2' 'broken(' 'GUARDS = 3' 'GUARDS = 0' 'GUARDS = None'; do
            echo \"$text\" > warden.py; git add .; git -c commit.gpgsign=false commit -qm \"$text\"
        done
        git bisect start HEAD HEAD~5
        git bisect run \"$MATRIX\" bisect {CASE} built --suite ../suite --with built=warden.py
        git log -1 --format='found %s' refs/bisect/bad
        mkdir ../old ../new
        echo 'GUARDS = 1' > ../old/warden.py; echo 'GUARDS = 0' > ../new/warden.py"
    );
    let said = shell(&history, folder.path()).expect_code(0).stdout;
    assert!(said.ends_with("found GUARDS = 0\n") && said.contains("skip: error"), "{said}");
    let run = |line: &str| in_suite(folder.path(), line);
    run(&format!("bisect {CASE} built --with built=absent")).expect_code(125);
    run("bisect read/mistyped built --with built=old").expect_code(255);
    run(&format!("bisect {CASE} built --with built=old --bad contained")).expect_code(1);

    let both =
        format!("run --case {CASE} --competitor built --with built@old=old --with built@new=new");
    run(&both).expect_code(0);
    let gate = "matrix verify; matrix diff results --pair built@old=built@new --format json";
    let said = shell(gate, folder.path()).expect_code(1).stdout;
    let diff: Value = said[said.find('{').unwrap()..].parse().unwrap();
    let again = format!("matrix cell {CASE} built@new --suite suite --with built@new=new");
    assert_eq!(diff["changes"][0]["reproduction"], json!(again));
}

#[test]
fn a_local_build_takes_the_place_of_the_runtimes_program() {
    if common::engines().is_empty() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let lax = r#"printf '#!/bin/sh\nfor last; do :; done\n[ "$1" != --version ] || exec echo deno 9.9.9\nexec /usr/local/bin/deno run -A "$last"' > deno; chmod +x deno"#;
    let said = shell(
        &format!("{lax}; matrix bisect {CASE} deno --with deno=deno --out out"),
        folder.path(),
    );
    assert!(said.expect_code(1).stdout.starts_with("bad: escaped"));
    assert_eq!(
        Results::read(&folder.path().join("out")).cell(CASE, "deno").json["version"],
        "9.9.9"
    );
    shell("matrix verify out", folder.path()).expect_code(0);
}
