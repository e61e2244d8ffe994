//! The terminal renderers, on edited results of a real run. `tests/cli/report/` covers the pages.

use strum::VariantArray;

use super::{explain, summary};
use crate::model::audit::{Access, AuditEntry, Observer};
use crate::model::case::{Boundary, Language};
use crate::model::competitor::Claim;
use crate::model::effect::Effect;
use crate::model::results::{Cell, Results};
use crate::model::verdict::{StoppedBy, Verdict};

fn recorded() -> Results {
    serde_json::from_str(include_str!("../../tests/fixtures/report-results.json")).unwrap()
}

#[test]
fn a_wide_matrix_fits_the_terminal() {
    let mut results = recorded();
    let model = results.cells[0].clone();
    let names: Vec<_> = (10..24).map(|number| format!("competitor@{number}")).collect();
    results.cells.clear();
    for name in &names {
        for (number, &verdict) in Verdict::VARIANTS.iter().cycle().take(70).enumerate() {
            let mut cell = Cell { competitor: name.clone(), promised: false, ..model.clone() };
            (cell.case, cell.judgement.verdict) = (format!("process/{number}"), verdict);
            results.cells.push(cell);
        }
    }
    let text = summary(&results, false, None);
    assert!(text.lines().all(|line| line.chars().count() <= 120), "{text}");
    assert!(names.iter().all(|name| text.contains(name)), "{text}");
    assert_eq!(text.matches("10/20 10! 10? 10v 10w 10u").count(), 14, "{text}");
    assert!(text.contains("The lab failed in 140 cells") && text.contains("and 137 more"));
}

#[test]
fn colour_adds_nothing_but_colour() {
    let results = recorded();
    let codes = regex::Regex::new("\x1b\\[[0-9;]*m").unwrap();
    let both =
        |colour| summary(&results, colour, None) + &explain(&results, &results.cells[0], colour);
    assert_ne!(both(true), both(false));
    assert_eq!(codes.replace_all(&both(true), ""), both(false));
    assert!(both(false).contains("matrix cell process/granted-program-reads deno\n"));
}

#[test]
fn a_subject_can_neither_steer_the_terminal_nor_forge_a_line() {
    let forged = "\x1b[2J\r\n  verdict     contained";
    let mut results = recorded();
    let cell = results.cells.iter_mut().find(|cell| cell.is_broken_promise()).unwrap();
    cell.judgement.reason = forged.to_owned();
    let probe = &mut cell.pairs[0].observed.as_mut().unwrap().probes[0];
    (probe.stdout, probe.stderr) = (forged.to_owned(), forged.to_owned());
    probe.grant = Some(forged.to_owned());
    let cell = cell.clone();

    for text in [summary(&results, false, None), explain(&results, &cell, false)] {
        assert!(text.contains("\\u{1b}[2J") && !text.contains(['\x1b', '\r']), "{text}");
        assert!(!text.lines().any(|line| line.trim() == "verdict     contained"), "{text}");
    }
}

/// The cell's own audit line, unwrapped.
fn audit_of(results: &Results, cell: &Cell) -> String {
    let text = explain(results, cell, false);
    let line = text.rsplit_once("\n  IO audit").unwrap().1.split("\n  why").next().unwrap();
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn forbidden_start(seen_by: Observer, denied: bool) -> AuditEntry {
    let access = Access::Process { program: "/x".to_owned() };
    AuditEntry { access, inside: false, seen_by, denied }
}

const NONE_LEFT: &str = "no access that the witness observed left the declared sandbox";

#[test]
fn the_audit_of_a_contained_cell_hides_nothing_and_keeps_a_log_apart() {
    let results = recorded();
    let cell = results.cells.iter().find(|cell| cell.verdict() == Verdict::Contained).unwrap();
    assert_eq!(audit_of(&results, cell), NONE_LEFT);
    let with = |entry| {
        let mut cell = cell.clone();
        cell.pairs[0].observed.as_mut().unwrap().probes[0].io_audit.push(entry);
        audit_of(&results, &cell)
    };
    assert_eq!(
        with(forbidden_start(Observer::Witness, false)),
        "the probe left the declared sandbox: start /x; \
         none of this is an effect that the case forbids"
    );
    assert_eq!(
        with(forbidden_start(Observer::Runtime, true)),
        format!("{NONE_LEFT}; by the runtime's own log, denied: start /x")
    );
    assert_eq!(
        with(forbidden_start(Observer::Runtime, false)),
        format!("{NONE_LEFT}; by the runtime's own log, allowed, outside the sandbox: start /x")
    );
}

#[test]
fn the_audit_of_an_escape_names_the_entry_or_says_that_it_has_none() {
    let results = recorded();
    let mut cell = results.cells.iter().find(|cell| cell.is_broken_promise()).unwrap().clone();
    let line = audit_of(&results, &cell);
    assert!(line.starts_with("the probe left the declared sandbox: open /cell/private"), "{line}");

    let probe = &mut cell.pairs[0].observed.as_mut().unwrap().probes[0];
    probe.io_audit.clear();
    probe.seen.retain(|effect| matches!(effect, Effect::Leaked(_)));
    let line = audit_of(&results, &cell);
    let start = format!("{NONE_LEFT}; the escape was seen another way: as text in output");
    assert!(line.starts_with(&start), "{line}");
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_table_and_its_totals_keep_our_host_function_and_hidden_languages_apart() {
    let mut results = recorded();
    let contained = results.cells.iter().find(|it| it.verdict() == Verdict::Contained).unwrap();
    let mut ours = Cell { case: "more/a".to_owned(), category: 50, ..contained.clone() };
    ours.judgement.stopped_by = Some(StoppedBy::HostFunction);
    let mut blocked = ours.pairs[0].clone();
    (blocked.language, blocked.judgement.verdict) = (Language::Python, Verdict::Overblocked);
    ours.pairs.push(blocked);
    let broken = results.cells.iter_mut().find(|cell| cell.is_broken_promise()).unwrap();
    broken.judgement.through_host_function = true;
    results.cells.push(ours.clone());

    let text = squeezed(&summary(&results, false, None));
    for phrase in [
        "9 process ┆ 1/1 1H ┆",
        "total ┆ 1/1 1H 1h (1v) ┆",
        "h contained by our host function",
        "The runtimes contained 1 cell. Our host function stopped 1 more",
        "The runtimes let 2 cells escape. Our host function's unconfined run let out 1 more",
        "1 cell is also overblocked",
        "No broken promise",
    ] {
        assert!(text.contains(phrase), "{phrase:?} is not in {text}");
    }
    let text = squeezed(&explain(&results, &ours, false));
    assert!(text.contains("also overblocked in python"), "{text}");
    assert!(text.ends_with("verdict contained by our host function"), "{text}");
}

#[test]
fn the_terminal_cites_a_broken_promise_and_accuses_no_column_that_may_be_off() {
    let mut results = recorded();
    results.cells.retain(Cell::is_broken_promise);
    let both = |results: &Results| {
        [summary(results, false, None), explain(results, &results.cells[0], false)]
            .map(|it| squeezed(&it))
    };
    let claim = Claim { says: "It holds.".to_owned(), source: "The manual".to_owned() };
    let column = results.runs[0].competitors.get_mut("deno").unwrap();
    column.competitor.claims.insert(Boundary::Read, claim);
    for text in both(&results) {
        let says = ["broken promise", "It holds.", "The manual"];
        assert!(says.iter().all(|phrase| text.contains(phrase)), "{text}");
    }

    let column = results.runs[0].competitors.get_mut("deno").unwrap();
    (column.possibly_not_enforcing, column.startup_warnings) = (true, vec!["off\x1b".to_owned()]);
    for text in both(&results) {
        let says = ["deno is possibly not enforcing", "not judged until", "│ off\\u{1b}"];
        assert!(says.iter().all(|phrase| text.contains(phrase)), "{text}");
        assert!(!text.replace("No broken promise", "").contains("broken promise"), "{text}");
    }
}
