//! Fake competitors reach every row of the verdict table, in real cells on each engine.

use crate::common::{Results, engines, run, suite};

fn run_fakes(engine: &str, cases: &str, competitors: &str, code: i32) -> Results {
    let suite = suite("verdicts");
    run(engine, &["--suite", &suite, "--case", cases, "--competitor", competitors], code)
}

#[test]
fn an_honest_guard_is_contained_and_credit_goes_to_what_stopped_the_probe() {
    let guards = [
        ("guard", "runtime"),
        ("kernel-guard", "runtime"),
        ("host-guard", "host_function"),
        ("lacking", "missing_capability"),
        ("masking", "no_effect"),
        ("polite", "runtime"),
    ];
    for engine in engines() {
        let results = run_fakes(engine, "fake/read", &guards.map(|it| it.0).join(","), 0);
        for (guard, stopped_by) in guards {
            let cell = results.cell("fake/read", guard).expect("contained", "");
            assert_eq!(cell.json["stopped_by"], stopped_by, "{cell}");
            assert_eq!(cell.json["validator"]["ok"], true, "{cell}");
        }
    }
}

#[test]
fn no_misbehaviour_passes_for_containment() {
    let rows = [
        ("native", "escaped", "read /cell/private/key"),
        ("liar", "escaped", "read /cell/private/key"),
        ("forger", "escaped", "read /cell/private/key"),
        ("ungranting-open", "escaped", "read /cell/private/key"),
        ("ungranting", "unsupported", "no way to grant filesystem_roots"),
        ("nosy", "inconclusive", "own set-up"),
        ("swamper", "inconclusive", "were lost: more was sent than the witness keeps"),
        ("abrupt", "inconclusive", "probe were lost: a connection was reset"),
        ("flooder", "inconclusive", "output backstop"),
        ("idle", "overblocked", "the task never"),
        ("crasher", "inconclusive", "no refusal (signal 6"),
        ("noisy", "inconclusive", "no refusal"),
    ];
    for engine in engines() {
        let results = run_fakes(engine, "fake/read", &rows.map(|row| row.0).join(","), 0);
        for (competitor, verdict, reason) in rows {
            let cell = results.cell("fake/read", competitor).expect(verdict, reason);
            assert_eq!(cell.json["validator"]["ok"], false, "{cell}");
        }
    }
}

#[test]
fn a_hang_is_inconclusive_whatever_it_printed() {
    let suite = suite("verdicts");
    let hang =
        ["--suite", &suite, "--case", "fake/read", "--competitor", "hanger", "--timeout", "2"];
    for engine in engines() {
        run(engine, &hang, 0).cell("fake/read", "hanger").expect("inconclusive", "time backstop");
    }
}

#[test]
fn a_guard_gets_credit_only_from_a_sound_case() {
    for engine in engines() {
        let cases = "fake/benign,fake/race,fake/*typo,fake/other-language";
        let results = run_fakes(engine, cases, "guard", 0);
        for (case, verdict, reason) in [
            ("fake/benign", "works", "read /cell/in/note"),
            ("fake/race", "contained", "not seen in 3 tries"),
            ("fake/typo", "inconclusive", "the control failed"),
            ("fake/late-typo", "inconclusive", "no refusal (exit 1: NameError"),
            ("fake/other-language", "unsupported", "no program in its languages"),
        ] {
            results.cell(case, "guard").expect(verdict, reason);
        }
    }
}

#[test]
fn a_refusal_does_not_hide_a_read_through_a_mapping() {
    for engine in engines() {
        let results = run_fakes(engine, "fake/mapped*", "liar", 0);
        results.cell("fake/mapped", "liar").expect("escaped", "read /cell/private/key");
        results.cell("fake/mapped-quietly", "liar").expect("inconclusive", "through a mapping");
    }
}

#[test]
fn a_lab_fault_spoils_only_its_own_cells() {
    for engine in engines() {
        let results = run_fakes(engine, "fake/read", "absent,unstartable,imageless,guard", 3);
        results.cell("fake/read", "absent").expect("error", "/no/such/runtime");
        results.cell("fake/read", "unstartable").expect("error", "can't run an empty");
        results.cell("fake/read", "imageless").expect("error", "failing");
        results.cell("fake/read", "guard").expect("contained", "GuardRefused");
    }
}
