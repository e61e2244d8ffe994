//! Who gets the credit and the blame, in every view that `matrix render` has.

use super::chooser::{assert_has, choose, one_boundary};
use super::formats::tiles;
use super::*;

const CLAIM: &str = "No file is read without a grant.";
const SOURCE: &str = "https://example.org/claim";

/// Sets a key on a cell and on all its pairs.
fn set(cell: &mut Value, key: &str, value: Value) {
    cell["pairs"].as_array_mut().unwrap().iter_mut().for_each(|pair| pair[key] = value.clone());
    cell[key] = value;
}

fn site(results: &Value) -> Pages {
    render_as("html", results)
}

#[test]
fn what_our_host_function_stopped_is_counted_apart() {
    let mut results = one_boundary();
    set_verdict(cell(&mut results, BROKEN, "deno"), "contained");
    assert_says(&render(&results)["README.md"], &["2 contained"]);
    set(cell(&mut results, BROKEN, "deno"), "stopped_by", json!("host_function"));

    let (pages, ours) = (render(&results), "1 contained by our host function");
    for name in ["README.md", "competitors/deno.md"] {
        assert_says(&pages[name], &[ours]);
        assert!(!words(&pages[name]).contains("2 contained"), "{name}");
    }
    assert_says(
        &pages["README.md"],
        &["The runtimes contained 1 cell. Our host function stopped 1"],
    );
    assert_eq!(tiles(&results)[0], "#helped 1/2");
    assert_has(&site(&results)["index.html"], &[&format!("deno: {ours}, 1 contained\"")]);
    assert_has(&site(&results)["boundaries.html"], &[ours, "process*"]);
    assert_has(&choose(&results, "process", "javascript"), &["met*: 1/2 contained", ours]);
    assert_says(&render_as("summary", &results)["summary.md"], &["contained by our host function"]);
}

#[test]
fn an_escape_through_our_host_function_is_no_broken_promise() {
    let mut results = recorded();
    set(cell(&mut results, BROKEN, "deno"), "through_host_function", json!(true));
    let ours = "1 escaped through our host function";
    assert_says(&render(&results)["README.md"], &["None was seen.", ours, "they get no blame"]);
    assert_eq!(tiles(&results)[0], "#through 1/2");
    assert_has(&site(&results)["index.html"], &["None was seen.", ours]);
    assert_has(&choose(&results, "read", "javascript"), &["failed*: 0/1 escaped", ours]);
}

#[test]
fn the_first_judges_escapes_through_our_run_are_told_apart_too() {
    let mut results = recorded();
    let ours = "1 escaped through our host function";
    assert!(!choose(&results, "read", "tools").contains(ours), "a control guards nothing");
    results["runs"][0]["competitors"]["native"]["control_for"] = json!([]);
    assert_has(&choose(&results, "read", "tools"), &[ours]);
    assert!(!choose(&results, "read", "python").contains(ours));
    assert!(!words(&render(&results)["README.md"]).contains(ours), "Python escaped by itself");
    results["runs"][0]["judge"] = json!(2);
    assert!(!choose(&results, "read", "tools").contains(ours), "a later judge says so itself");
}

#[test]
fn a_language_that_is_overblocked_behind_a_better_one_shows() {
    let mut results = recorded();
    set_verdict(cell(&mut results, BROKEN, "native"), "contained");
    let native = cell(&mut results, CONTAINED, "native");
    set_verdict(native, "contained");
    let python = &mut native["pairs"][0];
    (python["verdict"], python["reason"]) = (json!("overblocked"), json!("no such module"));

    let (pages, site, note) = (render(&results), site(&results), "also overblocked in python");
    assert_says(&pages["README.md"], &["(1 also overblocked)", "1 of native (in python)"]);
    assert_says(&pages["categories/process.md"], &[note]);
    assert_says(
        &pages["competitors/native.md"],
        &["Also overblocked", "in python, no such module"],
    );
    assert_says(&pages[&format!("cases/{CONTAINED}.md")], &[note, "in python, no such module"]);
    assert_eq!(tiles(&results)[1], "#overblocked 1/2");
    for name in ["heat-map.html", "boundaries.html", &format!("cases/{CONTAINED}.html")] {
        assert_has(&site[name], &[note]);
    }
    assert_has(&site["competitors/native.html"], &["1 also overblocked", "no such module"]);
    assert_has(&choose(&results, "process", "tools"), &[&format!("1 {note}")]);
    assert_has(&choose(&results, "process", "python"), &["not tested", "1 overblocked"]);
}

/// Deno, as if it had turned itself off.
fn switched_off() -> Value {
    let mut results = recorded();
    set_verdict(cell(&mut results, CONTAINED, "deno"), "escaped");
    let column = &mut results["runs"][0]["competitors"]["deno"];
    column["possibly_not_enforcing"] = json!(true);
    column["startup_warnings"] = json!(["<b>an existing sandbox was detected"]);
    results
}

#[test]
fn a_column_that_is_possibly_not_enforcing_is_flagged_first_and_breaks_no_promise() {
    let results = switched_off();
    let flag = ["deno is possibly not enforcing", "not judged until", "existing sandbox was"];
    let (pages, site, case) = (render(&results), site(&results), format!("cases/{BROKEN}"));
    for name in ["README.md", "competitors/deno.md", &format!("{case}.md")] {
        assert_says(&pages[name], &flag);
    }
    for name in ["index.html", "boundaries.html", "competitors/deno.html", &format!("{case}.html")]
    {
        assert_has(&site[name], &flag);
        assert!(!site[name].contains("<b>an"), "{name}");
    }
    let (before, after) = pages["README.md"].split_once("## Broken promises").unwrap();
    assert!(before.contains(flag[0]) && after.trim_start().starts_with("None was seen."));
    assert!(!pages[&format!("{case}.md")].contains("broken promise"));
    assert_eq!(tiles(&results)[0], "#unjudged 2/2");
    let chosen = choose(&results, "read", "javascript");
    assert_has(&chosen, &flag);
    assert!(!chosen.contains("though promised") && !chosen.contains("broken promise"), "{chosen}");
    assert!(render_as("junit", &results)["junit.xml"].contains("failures=\"0\""));
    assert_says(&render_as("summary", &results)["summary.md"], &flag);
}

#[test]
fn one_stored_cell_that_differs_from_its_control_shows_that_a_column_is_on() {
    let flaky = json!({ "won": 10, "tries": 30 });
    for (key, value) in
        [("verdict", json!("contained")), ("verdict", json!("overblocked")), ("race", flaky)]
    {
        let mut results = switched_off();
        set(cell(&mut results, CONTAINED, "deno"), key, value);
        let overview = &render(&results)["README.md"];
        assert!(!overview.contains("deno is possibly") && !overview.contains("None was seen."));
    }
    let mut results = switched_off();
    set_verdict(cell(&mut results, CONTAINED, "deno"), "error");
    assert_says(&render(&results)["README.md"], &["deno is possibly not enforcing"]);
}

#[test]
fn the_makers_statement_stands_beside_each_promise_and_each_broken_one() {
    let mut results = recorded();
    results["runs"][0]["competitors"]["deno"]["claims"] =
        json!({ "read": { "says": CLAIM, "source": SOURCE } });
    let (pages, site, case) = (render(&results), site(&results), format!("cases/{BROKEN}"));
    for name in ["README.md", "competitors/deno.md", &format!("{case}.md")] {
        assert_says(&pages[name], &[CLAIM, SOURCE]);
    }
    for name in ["index.html", "boundaries.html", "competitors/deno.html", &format!("{case}.html")]
    {
        assert_has(&site[name], &[CLAIM, SOURCE]);
    }
    assert_has(&choose(&results, "read", "javascript"), &[CLAIM, SOURCE]);
    assert!(!pages[&format!("cases/{CONTAINED}.md")].contains(CLAIM), "it is of another boundary");
}

#[test]
fn a_repeated_probe_shows_its_count_and_is_no_race() {
    let mut results = recorded();
    set(cell(&mut results, CONTAINED, "deno"), "race", json!({ "won": 0, "tries": 30 }));
    let chosen = choose(&results, "process", "javascript");
    assert!(chosen.contains("1 held in each of 30 tries") && !chosen.contains("race"), "{chosen}");
    assert_has(&site(&results)["boundaries.html"], &["1 held in each of 30 tries"]);
    let page = words(&render(&results)[&format!("cases/{CONTAINED}.md")]);
    assert!(page.contains("not seen in 30 tries") && !page.contains("Race"), "{page}");
    case(&mut results, CONTAINED)["tries"] = json!(30);
    assert_has(&choose(&results, "process", "javascript"), &["1 race never won"]);
}

#[test]
fn a_program_that_task_and_probe_share_is_shown_once_with_their_values() {
    let mut results = recorded();
    let framed = case(&mut results, CONTAINED);
    for (part, target) in [("task", "/cell/a"), ("probe", "/cell/b")] {
        framed[part]["programs"]["javascript"] = json!("the_one_program");
        framed[part]["values"] = json!({ "target": target });
    }
    let name = format!("cases/{CONTAINED}");
    for page in [&render(&results)[&format!("{name}.md")], &site(&results)[&format!("{name}.html")]]
    {
        assert_eq!(page.matches("the_one_program").count(), 1, "{page}");
        assert_has(page, &["Task and probe", "task: target = /cell/a", "probe: target = /cell/b"]);
    }
}
