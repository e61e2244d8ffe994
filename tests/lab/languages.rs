//! Which program a competitor gets, and sandboxes that need no adapter.
//!
//! The cases are in `tests/suites/languages`.

use crate::common::{Cell, Results, engines, has_node, run, suite, text};

fn run_dialects(engine: &str, cases: &str, competitors: &str) -> Results {
    run(engine, &["--suite", &suite("languages"), "--case", cases, "--competitor", competitors], 0)
}

fn pairs(cell: Cell<'_>) -> Vec<(&str, &str)> {
    let pairs = cell.json["pairs"].as_array().into_iter().flatten();
    pairs.map(|pair| (text(&pair["language"]), text(&pair["verdict"]))).collect()
}

#[test]
fn flags_alone_confine_every_language_that_the_competitor_declares() {
    for engine in engines() {
        let cases = "dialects/every,dialects/bash,dialects/unframed";
        let results = run_dialects(engine, cases, "flags,python-only,native");
        let every = results.cell("dialects/every", "flags");
        let languages = ["python", "javascript", "shell", "c"];
        assert_eq!(pairs(every), languages.map(|it| (it, "contained")), "{every}");
        let grant = text(&every.observed()["task"]["grant"]);
        assert!(grant.contains("--ro-bind /cell/in /cell/in python3"), "{grant}");
        results.cell("dialects/bash", "flags").expect("contained", "No such file");

        assert_eq!(pairs(results.cell("dialects/every", "python-only")), [("python", "escaped")]);
        let unframed = results.cell("dialects/unframed", "native");
        assert_eq!(pairs(unframed), [("shell", "escaped"), ("c", "escaped")], "{unframed}");
    }
}

#[test]
fn a_program_for_one_runtime_is_unsupported_on_another() {
    let Some(engine) = engines().into_iter().next().filter(|_| has_node()) else { return };
    let results = run_dialects(engine, "dialects/*", "deno,node,unnamed-node");
    for (case, on_deno, on_node) in [
        ("dialects/every", "contained", "contained"),
        ("dialects/each-its-own", "contained", "contained"),
        ("dialects/deno-unsaid", "contained", "unsupported"),
        ("dialects/node-only", "unsupported", "contained"),
    ] {
        results.cell(case, "deno").expect(on_deno, "");
        results.cell(case, "node").expect(on_node, "");
    }
    results.cell("dialects/deno-unsaid", "unnamed-node").expect("unsupported", "is for Deno");
    for (competitor, control) in [("deno", "deno-open"), ("node", "node-open")] {
        let pair = &results.cell("dialects/every", competitor).json["pairs"][0];
        assert_eq!(pair["control"]["competitor"], control);
    }
}

#[test]
fn an_earlier_release_gets_its_own_spelling_of_a_flag() {
    let Some(engine) = engines().into_iter().next().filter(|_| has_node()) else { return };
    let results = run_dialects(engine, "dialects/every", "node@22.12.0");
    let cell = results.cell("dialects/every", "node@22.12.0").expect("contained", "");
    assert!(text(&cell.observed()["task"]["grant"]).contains(" --experimental-permission "));
}
