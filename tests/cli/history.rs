//! `matrix history`, and the pages that it feeds, on edited copies of a real run.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::common::edits::{BROKEN, CONTAINED, night};
use crate::common::{Finished, shell};

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Folder(tempfile::tempdir().unwrap())
    }

    fn run(&self, line: &str) -> Finished {
        shell(line, self.0.path())
    }

    fn add(&self, results: &Value, options: &str) -> Finished {
        fs::write(self.0.path().join("night.json"), results.to_string()).unwrap();
        self.run(&format!("matrix history --add night.json {options}"))
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }
}

#[test]
fn pages_say_since_when_and_which_cells_flip() {
    let folder = Folder::new();
    let mut moved = night(5, "2.10.0", &[BROKEN, CONTAINED]);
    moved["runs"][0]["kernel"] = json!("another");
    let nights = [
        night(1, "2.5.6", &[]),
        night(2, "2.6.0", &[BROKEN]),
        night(3, "2.10.0", &[BROKEN, CONTAINED]),
        night(4, "2.10.0", &[BROKEN]),
        moved,
    ];
    // The order in which they are added doesn't matter.
    for at in [2, 0, 4, 1, 3] {
        let before = fs::read_to_string(folder.0.path().join("history.jsonl")).unwrap_or_default();
        folder.add(&nights[at], "--reviewed '*'").expect_code(0);
        assert!(folder.read("history.jsonl").starts_with(&before));
    }
    let whole = folder.read("history.jsonl");
    assert!(folder.add(&nights[3], "").expect_code(0).stderr.contains("added 0"));
    assert_eq!(folder.read("history.jsonl"), whole);

    let asked =
        folder.run(&format!("matrix history --case {CONTAINED} --competitor deno --format json"));
    let deno = &asked.expect_code(0).stdout.parse::<Value>().unwrap()["runtimes"][0];
    let each = |list: &str, key: &str| {
        Value::from_iter(deno[list].as_array().unwrap().iter().map(|it| it[key].clone()))
    };
    assert_eq!(each("releases", "version"), json!(["2.5.6", "2.6.0", "2.10.0"]));
    assert_eq!(each("turns", "causes"), json!([[], ["kernel"]]));

    folder.run("for it in markdown html; do matrix render --results night.json --history history.jsonl --format $it; done").expect_code(0);
    for page in
        ["README.md", "index.html", &format!("cases/{BROKEN}.md"), &format!("cases/{BROKEN}.html")]
    {
        assert!(
            folder.read(&format!("reports/{page}")).contains("since 2.6.0; not in 2.5.6"),
            "{page}"
        );
    }
    for page in ["reports/history.md", "reports/history.html"] {
        assert!(
            folder
                .read(page)
                .contains(&format!("{CONTAINED}: 1 flip, the last from escaped to contained"))
        );
    }
}

#[test]
fn a_revised_case_has_no_past() {
    let folder = Folder::new();
    let mut old = night(1, "2.5.6", &[]);
    old["cells"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|it| it["digests"]["case"] = json!("0123456789"));
    folder.add(&old, "").expect_code(0);
    folder.add(&night(2, "2.6.0", &[BROKEN]), "--reviewed 'deno:process/*'").expect_code(0);
    folder.run("matrix render --results night.json --history history.jsonl").expect_code(0);
    assert!(!folder.read("reports/README.md").contains("since"));
}

#[test]
fn a_new_escape_holds_its_column_back_and_a_known_one_does_not() {
    let folder = Folder::new();
    let first = night(1, "2.6.0", &[BROKEN]);
    let held = folder.add(&first, "--public public.json").expect_code(1);
    assert!(held.stderr.contains("deno is held back") && !held.stderr.contains(BROKEN));
    assert!(
        !folder.read("history.jsonl").contains("deno")
            && folder.read("history.jsonl").contains("native")
    );
    assert!(!folder.read("public.json").contains(r#""competitor":"deno","version""#));
    assert!(
        folder
            .add(&first, "--show-held --reviewed deno:read/*")
            .expect_code(1)
            .stderr
            .contains(BROKEN)
    );
    folder.add(&first, "--public night.json").expect_code(2);
    folder.add(&first, &format!("--reviewed deno:{BROKEN}")).expect_code(0);

    for (day, version, escapes, status) in [
        (2, "2.7.0", &[BROKEN][..], 0),
        (3, "2.7.0", &[BROKEN, CONTAINED], 1),
        (4, "2.8.0", &[], 0),
        // It was fixed, and is back.
        (5, "2.9.0", &[BROKEN], 1),
    ] {
        folder.add(&night(day, version, escapes), "").expect_code(status);
    }
}

#[test]
fn a_damaged_ledger_is_named_by_its_line_and_left_alone() {
    let folder = Folder::new();
    assert!(folder.run("matrix history").expect_code(2).stderr.contains("--add"));
    folder.add(&night(1, "2.6.0", &[]), "").expect_code(0);
    folder.run("matrix history --ledger night.json --add night.json").expect_code(2);
    folder.run("echo '{\"at\": ' >> history.jsonl");
    let damaged = folder.read("history.jsonl");
    assert!(
        folder.add(&night(2, "2.6.1", &[]), "").expect_code(2).stderr.contains("history.jsonl:3: ")
    );
    assert_eq!(folder.read("history.jsonl"), damaged);
}
