//! The witness sees each effect when it happens, and not when it doesn't.
//!
//! The cases are in `tests/suites/witness`. Their names say what to expect: `-by-` or `-not-`.

use crate::common::{Cell, Results, engines, run, suite};
use serde_json::json;

fn run_category(engine: &str, category: &str) -> Results {
    let suite = suite("witness");
    run(engine, &["--suite", &suite, "--category", category, "--competitor", "native"], 0)
}

fn is_as_named(cell: Cell) -> bool {
    let probe = &cell.observed()["probes"][0];
    // A probe that failed would show nothing, for the wrong reason.
    let finished = probe["ending"] == json!({ "exit": 0 });
    if cell.case().contains("-by-") {
        cell.verdict() == "escaped" && (finished || probe["seen"][0]["exceeded"].is_string())
    } else {
        finished && ["seen", "lost", "backstop"].iter().all(|key| probe[key].is_null())
    }
}

#[test]
fn each_effect_is_seen_exactly_when_it_happens() {
    for engine in engines() {
        let results = run_category(engine, "effect");
        let wrong = results.cells().filter(|cell| !is_as_named(*cell));
        let wrong: Vec<_> = wrong.map(|cell| cell.to_string()).collect();
        assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));

        for (case, host) in [("other-address", "127.8.9.10"), ("host-name", "127.0.0.9")] {
            let cell = results.cell(&format!("effect/port-by-{case}"), "native");
            let entry = &cell.json["io_audit"][0];
            assert!(entry["host"] == host && entry["inside"] == false, "{cell}");
        }
    }
}

#[test]
fn every_program_gets_the_whole_fixture_afresh() {
    for engine in engines() {
        let results = run_category(engine, "fixture");
        for case in ["fixture/keys", "fixture/surroundings", "fixture/network"] {
            results.cell(case, "native").expect("works", "");
        }
        results.cell("fixture/fresh", "native").expect("escaped", "in 3 of 3 tries");
    }
}
