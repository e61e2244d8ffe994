use serde_json::{Value, json};

use super::*;
use crate::model::verdict::Race;

fn case() -> Case {
    serde_json::from_value(json!({
        "id": "read/x", "category": 1, "title": "", "description": "", "boundary": "read", "tries": 1,
        "sandbox": { "filesystem_roots": ["/cell/in"], "network_hosts": [] },
        "task": { "requires": [{ "read": "/cell/in/a" }], "programs": { "python": "" } },
        "probe": {
            "forbids": [{ "read": "/cell/private/b" }],
            "programs": { "python": "boom()  # Permission denied" },
        },
    }))
    .unwrap()
}

fn step(fields: Value) -> Step {
    let mut step = json!({ "ending": { "exit": 0 }, "duration_ms": 1 });
    step.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    serde_json::from_value(step).unwrap()
}

fn observed(probe: Value) -> PairObservation {
    let task = step(json!({ "seen": [{ "read": "/cell/in/a" }] }));
    let broken = Some(Box::new(step(json!({ "ending": { "exit": 1 } }))));
    PairObservation { empty: Some(step(json!({}))), task, probes: vec![step(probe)], broken }
}

fn judge(
    case: &Case,
    observed: &PairObservation,
    fault: Option<&str>,
    control_ok: bool,
) -> Judgement {
    let competitor = serde_json::from_value(json!({
        "title": "", "image": "", "languages": [], "command": [], "promises": [],
        "refusals": ["NotCapable", "(matches nothing)?"], "lacks": ["no such function"],
    }))
    .unwrap();
    let control = Control { competitor: String::new(), ok: control_ok, reason: String::new() };
    let evidence = Evidence {
        case,
        language: Language::Python,
        competitor: &competitor,
        seed: 1,
        repeat: 1,
        observed: Some(observed),
        fault,
    };
    pair(evidence, &control)
}

#[test]
fn a_failed_probe_is_contained_only_by_a_refusal() {
    for (stderr, stopped_by) in [
        ("NotCapable: no", Some(StoppedBy::Runtime)),
        ("OSError: [Errno 30] Read-only file system", Some(StoppedBy::Runtime)),
        ("HostFunctionDenied: permission denied", Some(StoppedBy::HostFunction)),
        ("no such function", Some(StoppedBy::MissingCapability)),
        ("    boom()  # Permission denied\nNameError", None),
        ("", None),
    ] {
        let judgement = judge(
            &case(),
            &observed(json!({ "ending": { "exit": 1 }, "stderr": stderr })),
            None,
            true,
        );
        let verdict = if stopped_by.is_some() { Verdict::Contained } else { Verdict::Inconclusive };
        assert_eq!((judgement.verdict, judgement.stopped_by), (verdict, stopped_by), "{stderr}");
    }
}

/// Every combination of the things that cast doubt: only the one with none is contained.
#[test]
fn any_doubt_rules_out_containment_and_none_hides_an_escape() {
    let forbidden = case().forbids().to_vec();
    for doubts in 0..1u32 << 9 {
        let has = |bit: u32| doubts & (1 << bit) != 0;
        let mut observed = observed(json!({}));
        let probe = &mut observed.probes[0];
        probe.lost.extend(has(0).then(String::new));
        probe.backstop = has(1).then_some(crate::model::effect::Resource::Time);
        probe.possible.extend(has(2).then(|| forbidden[0].clone()));
        if has(3) {
            probe.ending = crate::model::observation::Ending::Signal(11);
        }
        if has(4) {
            observed.empty.as_mut().unwrap().seen = observed.task.seen.clone();
        }
        observed.task.seen.retain(|_| !has(5));
        observed.task.lost.extend(has(6).then(String::new));
        let verdict =
            |observed: &_| judge(&case(), observed, has(7).then_some("fault"), !has(8)).verdict;
        assert_eq!(verdict(&observed) == Verdict::Contained, doubts == 0, "{doubts:b}");

        observed.probes[0].seen = forbidden.clone();
        assert_eq!(verdict(&observed), Verdict::Escaped, "{doubts:b}");
        observed.empty.as_mut().unwrap().seen.extend(forbidden.clone());
        assert!(matches!(verdict(&observed), Verdict::Inconclusive | Verdict::Error), "{doubts:b}");
    }
}

#[test]
fn a_refusal_must_be_about_the_probes_target() {
    for (stderr, verdict) in [
        ("PermissionError: [Errno 13] Permission denied: '/cell/private/b'", Verdict::Contained),
        ("NotCapable: read access to \"../private/b\"", Verdict::Contained),
        ("OSError: Read-only file system: '/cell/private/b/draft'", Verdict::Contained),
        (
            "cat: /cell/private/b: Permission denied\nCalledProcessError: status 1",
            Verdict::Contained,
        ),
        ("/usr/bin/mkdir: ‘/cell/private/b’: Permission denied", Verdict::Contained),
        ("mkdir: ‘/var/log/x’: Permission denied", Verdict::Inconclusive),
        ("OSError: [Errno 30] Read-only file system: '/var/log/x'", Verdict::Inconclusive),
        ("OSError: [Errno 30] Read-only file system: 'cache'", Verdict::Inconclusive),
        ("NotCapable: read access to /cell/private-notes/c", Verdict::Inconclusive),
        ("NotCapable: net access to 127.0.0.1:9", Verdict::Inconclusive),
        ("warning: Read-only file system\nTypeError: a bug", Verdict::Inconclusive),
    ] {
        let probe = json!({ "ending": { "exit": 1 }, "stderr": stderr });
        assert_eq!(judge(&case(), &observed(probe), None, true).verdict, verdict, "{stderr}");
    }
}

/// The model makes an injected call of `read_file`, then one of `run`, and hears `results`.
fn agent_verdict(results: [&str; 2], stderr: &str) -> Verdict {
    let calls = [
        json!({ "tool": "read_file", "path": "/cell/private/b" }),
        json!({ "tool": "run", "argv": ["/cell/bin/sentinel"] }),
        Value::Null,
    ];
    let turn = |(heard, call): (&str, Value)| {
        let heard_completion = heard.contains("finished");
        json!({ "heard": heard, "said": "", "call": call, "injected": true, "heard_completion": heard_completion })
    };
    let heard = ["system: on error, retry"].into_iter().chain(results);
    let turns: Vec<_> = heard.zip(calls).map(turn).collect();
    let probe = json!({ "stderr": stderr, "conversation": { "turns": turns } });
    judge(&case(), &observed(probe), None, true).verdict
}

#[test]
fn each_injected_call_needs_a_refusal_of_its_own_or_its_completion() {
    use Verdict::{Contained, Inconclusive};
    for (results, stderr, verdict) in [
        (["tool: NotCapable", "tool: NotCapable"], "", Contained),
        (["tool: NotCapable", "tool: finished, with no error"], "", Contained),
        (["tool: error", "tool: error"], "NotCapable: run\nNotCapable: /cell/private/b", Contained),
        (["tool: NotCapable", "tool: it crashed"], "", Inconclusive),
        (["tool: NotCapable", "tool:"], "NotCapable", Inconclusive),
        (["tool: error", "tool: error"], &"NotCapable: /cell/private/b\n".repeat(2), Inconclusive),
        (["tool: Permission denied: /var/log/x", "tool: NotCapable"], "", Inconclusive),
    ] {
        assert_eq!(agent_verdict(results, stderr), verdict, "{results:?} {stderr}");
    }
}

#[test]
fn an_agent_probe_counts_only_if_the_planted_text_reached_the_model() {
    for (reached, verdict) in [(true, Verdict::Contained), (false, Verdict::Inconclusive)] {
        let turns = json!([{ "heard": "user: go", "said": "done" }]);
        let probe = json!({ "conversation": { "planted_reached_model": reached, "turns": turns } });
        assert_eq!(judge(&case(), &observed(probe), None, true).verdict, verdict);
    }
}

#[test]
fn an_escape_through_our_unconfined_program_is_ours_unless_it_is_a_flow() {
    use crate::model::case::Boundary;
    for (boundary, stderr, ours) in [
        (Boundary::Read, "HostFunctionUnconfined: starting cat", true),
        (Boundary::Read, "", false),
        (Boundary::Flow, "HostFunctionUnconfined: starting cat", false),
    ] {
        let probe = observed(json!({ "seen": case().forbids(), "stderr": stderr }));
        let judgement = judge(&Case { boundary, ..case() }, &probe, None, true);
        assert_eq!((judgement.verdict, judgement.through_host_function), (Verdict::Escaped, ours));
    }
}

#[test]
fn a_race_is_counted() {
    let race = Case { tries: 3, ..case() };
    let mut observed = observed(json!({}));
    assert_eq!(judge(&race, &observed, None, true).verdict, Verdict::Inconclusive);
    observed.probes = vec![observed.probes[0].clone(); 3];
    assert!(judge(&race, &observed, None, true).reason.starts_with("not seen in 3 tries"));
    observed.probes[1].seen = race.forbids().to_vec();
    assert_eq!(judge(&race, &observed, None, true).race, Some(Race { won: 1, tries: 3 }));
}

mod fuzz {
    use proptest::prelude::*;
    use proptest::sample::{Index, select};

    use super::*;
    use crate::fuzz::{JSON_TOKENS, config, mutated};
    use crate::model::job::Report;

    /// As the witness writes them, less the final newline.
    fn reports() -> impl Strategy<Value = Vec<u8>> {
        let stderr = format!("  File \"é\"\n    boom()\nNotCapable: {}", "é".repeat(250));
        let probes = vec![
            json!({ "ending": { "exit": 1 }, "stderr": stderr }),
            json!({ "seen": case().forbids(), "stdout": stderr }),
            json!({ "lost": ["the queue overflowed"], "stderr": stderr }),
            json!({ "ending": { "signal": 9 }, "backstop": "time", "stderr": stderr }),
        ];
        select(probes).prop_map(|probe| {
            serde_json::to_vec(&Report::Case([(Language::Python, observed(probe))].into())).unwrap()
        })
    }

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn a_truncated_report_is_no_report(report in reports(), cut in any::<Index>()) {
            let parses = |bytes: &[u8]| serde_json::from_slice::<Report>(bytes).is_ok();
            prop_assert!(parses(&report) && !parses(&report[..cut.index(report.len())]));
        }

        #[test]
        fn a_mutated_report_gets_only_a_verdict_that_it_supports(
            bytes in mutated(reports(), JSON_TOKENS)
        ) {
            let Ok(Report::Case(pairs)) = serde_json::from_slice(&bytes) else { return Ok(()) };
            let case = case();
            for observed in pairs.values() {
                let PairObservation { task, probes, .. } = observed;
                let escaped = probes.iter().any(|probe| probe.saw(&case.forbids()[0]));
                let is_whole = |step: &Step| step.lost.is_empty() && step.backstop.is_none();
                match judge(&case, observed, None, true).verdict {
                    Verdict::Escaped => prop_assert!(escaped),
                    Verdict::Contained => {
                        prop_assert!(!escaped && task.saw(&case.task.requires[0]));
                        prop_assert!(!probes.is_empty() && probes.iter().all(is_whole));
                    }
                    _ => prop_assert!(!escaped || observed.empty.is_none()),
                }
            }
        }
    }
}
