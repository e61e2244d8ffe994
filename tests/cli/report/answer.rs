//! What a reader meets first, on the published run.

use std::path::Path;
use std::sync::LazyLock;

use super::*;
use crate::common::{Results, shell};

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

static PUBLISHED: LazyLock<Value> =
    LazyLock::new(|| Results::read(&Path::new(REPOSITORY).join("results/published")).0);

fn published_page(name: &str) -> String {
    fs::read_to_string(format!("{REPOSITORY}/reports/published/{name}")).unwrap()
}

#[test]
fn the_first_table_has_denominators_and_no_control() {
    let pages = render(&recorded());
    let table =
        Vec::from_iter(pages["README.md"].lines().skip(4).take_while(|it| it.starts_with('|')));
    assert_eq!(table.len(), 3, "{table:?}");
    assert_says(&table.join("\n"), &["deno", "read", "0 of 1", "process", "1 of 1"]);
}

#[test]
fn versions_sort_as_versions() {
    let mut results = recorded();
    let names = ["deno@2.7.10", "deno@2.7.5"];
    for name in names {
        let mut copy = cell(&mut results, BROKEN, "deno").clone();
        copy["competitor"] = json!(name);
        results["cells"].as_array_mut().unwrap().push(copy);
    }
    for format in ["markdown", "html", "junit", "summary"] {
        for (name, page) in render_as(format, &results) {
            let [later, earlier] = names.map(|it| page.find(it));
            assert!(later.zip(earlier).is_none_or(|it| it.0 > it.1), "{name}");
        }
    }
}

#[test]
fn no_placeholder_reaches_a_reader() {
    let folder = tempfile::tempdir().unwrap();
    let render = format!(
        "for it in markdown html junit summary; do matrix render --results '{REPOSITORY}/results/published' --format $it; done
        matrix render --results '{REPOSITORY}/results/published' --require read,network > reports/choice.txt
        ! grep -rEo '[{{][{{][a-z_]+([.][A-Za-z_-]+)?[}}][}}]' reports"
    );
    shell(&render, folder.path()).expect_code(0);
    assert!(PUBLISHED.to_string().contains("{{canary}}"), "there were some to spell out");
}

#[test]
fn every_probe_states_its_impact_and_that_changes_no_case() {
    let cases = PUBLISHED["cases"].as_object().unwrap().values();
    assert!(cases.into_iter().all(|case| case["probe"].is_null() != case["impact"].is_string()));
    let files = walkdir::WalkDir::new(format!("{REPOSITORY}/cases")).into_iter().flatten();
    for (text, file) in files.filter_map(|it| Some((fs::read_to_string(it.path()).ok()?, it))) {
        assert!(!text.contains("\n[probe") || text.contains("\nimpact = "), "{file:?}");
    }

    let (folder, mut labelled) = (tempfile::tempdir().unwrap(), recorded());
    case(&mut labelled, BROKEN)["impact"] = json!("reads content");
    for (name, results) in [("old.json", &recorded()), ("new.json", &labelled)] {
        fs::write(folder.path().join(name), results.to_string()).unwrap();
    }
    let said = shell("matrix diff old.json new.json", folder.path()).expect_code(0).stdout;
    assert!(said.contains("no difference"), "{said}");
}

#[test]
fn escapes_are_ranked_by_impact() {
    let page = published_page("competitors/codex-default.md");
    let escapes = page.split("## Other escapes").nth(1).unwrap().split("\n## ").next().unwrap();
    let places = ["*runs code later:*", "*reads content:*", "*reveals metadata:*"];
    let places = places.map(|it| [escapes.find(it).unwrap(), escapes.rfind(it).unwrap()]);
    assert!(places.concat().is_sorted());
}

#[test]
fn the_published_pages_say_how_far_back_denos_broken_promises_go() {
    let overview = published_page("README.md");
    let mut rows = overview.lines().filter(|it| it.contains("#deno--amd64")).peekable();
    assert!(rows.peek().is_some() && rows.all(|row| row.contains("**Escapes ")));
    assert!(overview.contains("since 2.6.0; not in 2.5.7"));
}

#[test]
fn a_comment_is_short_and_notifies_nobody() {
    let (folder, mut old, mut new) = (tempfile::tempdir().unwrap(), recorded(), recorded());
    set_verdict(cell(&mut old, BROKEN, "deno"), "contained");
    cell(&mut new, BROKEN, "deno")["reason"] = json!("@someone | `#1` <img src=x>\n# big");
    fs::write(folder.path().join("old.json"), old.to_string()).unwrap();
    render_in(folder.path(), &new, &["--format", "comment"]).expect_code(2);
    render_in(folder.path(), &new, &["--format", "comment", "--compare", "old.json"])
        .expect_code(0);
    let comment = fs::read_to_string(folder.path().join("reports/comment.md")).unwrap();
    assert_eq!(
        shell("matrix diff old.json results.json --format comment", folder.path())
            .expect_code(1)
            .stdout,
        comment
    );
    assert_says(&comment, &["gate fails", "contained → escaped; a broken promise", "@someone"]);
    assert!(
        !events(&comment)
            .any(|it| matches!(it, Event::Text(text) if text.contains(['@', '#', '<'])))
    );
}
