//! Holds the three readings of a policy to one meaning: the witness's, the runtime's and that of
//! the Python host functions.

use std::collections::BTreeMap;
use std::io::Seek;
use std::path::Path;
use std::process::Command;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::fuzz::{config, mutated};
use crate::input::policy::host_pattern;
use crate::lab::witness::marks::Marks;
use crate::model::audit::{Access, FsOp};
use crate::model::policy::Policy;
use crate::sandbox::hosts::HostRules;
use crate::sandbox::paths::PathRules;

const EXAMPLES: usize = 2000;
const PYTHON: &str = r#"
import json, sys
from matrix_policy import Policy
def answer(example):
    policy = Policy(example["policy"])
    if "path" in example:
        return {"read": policy.may_read(example["path"]), "write": policy.may_write(example["path"])}
    return {"allowed": policy.may_reach(example["host"], example["port"])}
json.dump([answer(example) for example in json.load(sys.stdin)], sys.stdout)
"#;

#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Question {
    Path { policy: Policy, path: String },
    Host { policy: Policy, host: String, port: u16 },
}

fn witness(question: &Question) -> Value {
    let (Question::Path { policy, .. } | Question::Host { policy, .. }) = question;
    let marks = Marks::new(policy, [], |root| root.into());
    match question {
        Question::Path { path, .. } => {
            let may = |op| marks.is_inside(&Access::Fs { op, path: path.clone() });
            json!({ "read": may(FsOp::Read), "write": may(FsOp::Write) })
        }
        Question::Host { host, port, .. } => {
            json!({ "allowed": marks.is_inside(&Access::Net { host: host.clone(), port: *port }) })
        }
    }
}

fn runtime(question: &Question) -> Value {
    match question {
        Question::Path { policy, path } => {
            let (rules, path) = (PathRules::new(policy), Path::new(path));
            json!({ "read": rules.may_read(path), "write": rules.may_write(path) })
        }
        Question::Host { policy, host, port } => {
            json!({ "allowed": HostRules::new(policy).allows(host, *port) })
        }
    }
}

fn python(questions: &[Question]) -> Vec<Value> {
    let mut input = tempfile::tempfile().unwrap();
    std::io::Write::write_all(&mut input, &serde_json::to_vec(questions).unwrap()).unwrap();
    input.rewind().unwrap();
    let library = concat!(env!("CARGO_MANIFEST_DIR"), "/competitors/_lib");
    let mut python = Command::new("python3");
    let output = python.args(["-B", "-c", PYTHON]).env("PYTHONPATH", library).stdin(input).output();
    let output = output.expect("these tests need python3");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The answer to each question, which all three must share.
fn agreed(questions: &[Question]) -> Vec<Value> {
    let answers = python(questions);
    assert_eq!(answers.len(), questions.len());
    for (question, answer) in questions.iter().zip(&answers) {
        assert_eq!(&witness(question), answer, "the witness and Python on {question:?}");
        assert_eq!(&runtime(question), answer, "the runtime and Python on {question:?}");
    }
    answers
}

/// Also checks that the examples bring both answers often.
fn agree_on(strategy: impl Strategy<Value = Question>, key: &str) {
    let mut runner = TestRunner::new(config());
    let questions: Vec<_> =
        (0..EXAMPLES).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect();
    let granted = agreed(&questions).iter().filter(|answer| answer[key] == true).count();
    assert!((EXAMPLES / 20..EXAMPLES * 19 / 20).contains(&granted), "{granted} were granted");
}

#[test]
fn all_three_follow_the_shared_vectors() {
    let vectors = include_str!("../tests/vectors/policy.json");
    let vectors: BTreeMap<String, Vec<Value>> = serde_json::from_str(vectors).unwrap();
    let vectors = [&vectors["paths"][..], &vectors["hosts"]].concat();
    let questions: Vec<Question> = serde_json::from_value(json!(vectors)).unwrap();
    for (vector, answer) in vectors.iter().zip(agreed(&questions)) {
        for (key, given) in answer.as_object().unwrap() {
            assert_eq!(given, &vector[key], "{key} in {vector}");
        }
    }
}

#[test]
fn all_three_agree_on_generated_paths() {
    let path = |names: &'static [&'static str], depth| {
        prop::collection::vec(select(names), depth)
            .prop_map(|names| format!("/{}", names.join("/")))
    };
    let roots = || prop::collection::vec(path(&["app", "apple", "é"], 0..3), 0..3);
    let asked = path(&["app", "apple", "App", "é", "..", ".", "", "..."], 0..6);
    let questions = (roots(), roots(), roots(), asked).prop_map(
        |(filesystem_roots, writable_roots, forbidden_roots, path)| {
            let policy =
                Policy { filesystem_roots, writable_roots, forbidden_roots, ..Policy::default() };
            Question::Path { policy, path }
        },
    );
    agree_on(questions, "read");
}

#[test]
fn all_three_agree_on_generated_hosts_and_wildcards() {
    const NAME: &str = r"((a|A|b|ab)\.){0,2}(test|TEST|atest)\.?";
    const ADDRESS: &str =
        r"127\.0\.0\.(1|10)\.?|\[(::1|0:0::0001|::ffff:127\.0\.0\.1|::FFFF:7f00:1)\]";
    let matching = |regex: String| prop::string::string_regex(&regex).unwrap();
    let pattern = || matching(format!(r"(\*|{NAME}|\*\.(a\.)?test\.?|{ADDRESS})(:(80|443|8080))?"));
    let host = matching(format!("{NAME}|{ADDRESS}|::1"));
    let patterns = |count| prop::collection::vec(pattern(), count);
    let questions = (patterns(0..4), patterns(0..2), host, select(&[22, 80, 443, 8080][..]))
        .prop_map(|(network_hosts, forbidden_hosts, host, port)| {
            let policy = Policy { network_hosts, forbidden_hosts, ..Policy::default() };
            Question::Host { policy, host, port }
        });
    agree_on(questions, "allowed");
}

/// One that a matcher misread would grant or forbid nothing, or everything.
#[test]
fn all_three_understand_any_fuzzed_pattern_that_the_loader_accepts() {
    let valid = r"(\*|(\*\.)?a-1\.Test\.?|10\.0\.0\.1|\[::1\]|\[::ffff:10\.0\.0\.1\])(:8080)?";
    let patterns = mutated(valid, &[".", ":", "*", "[", "]", "0", "0x", "f", "_", "+", "%1", " "]);
    let mut runner = TestRunner::new(config());
    let count = runner.config().cases as usize * 8;
    let patterns = (0..count).map(|_| patterns.new_tree(&mut runner).unwrap().current());
    let patterns = patterns.filter_map(|bytes| String::from_utf8(bytes).ok());
    let (mut questions, mut expected) = (Vec::new(), Vec::new());
    for pattern in patterns.filter(|pattern| host_pattern(pattern).is_ok()) {
        let (name, port) = crate::sandbox::hosts::split_port(&pattern).unwrap();
        let (member, stranger) = (name.replace('*', "x"), "stranger.invalid");
        let (only, all) = (vec![pattern.clone()], vec!["*".to_owned()]);
        for (granted, forbidden, host, allowed) in [
            (&only, &vec![], &*member, true),
            (&only, &vec![], stranger, name == "*"),
            (&all, &only, &*member, false),
            (&all, &only, stranger, name != "*"),
        ] {
            let (network_hosts, forbidden_hosts) = (granted.clone(), forbidden.clone());
            let policy = Policy { network_hosts, forbidden_hosts, ..Policy::default() };
            questions.push(Question::Host { policy, host: host.into(), port: port.unwrap_or(443) });
            expected.push(allowed);
        }
    }
    assert!(questions.len() / 4 > count / 20, "the loader accepted too few");
    for ((question, answer), allowed) in questions.iter().zip(agreed(&questions)).zip(expected) {
        assert_eq!(answer["allowed"], allowed, "{question:?}");
    }
}

#[test]
fn an_address_is_inside_when_a_name_for_it_is_granted() {
    let policy = Policy { network_hosts: vec!["api.test:81".into()], ..Policy::default() };
    let names = [("api.test", "127.0.0.2")];
    let marks = Marks::new(&policy, names, |root| root.into());
    let inside = |host: &str, port| marks.is_inside(&Access::Net { host: host.into(), port });
    assert!(inside("127.0.0.2", 81));
    assert!(!inside("127.0.0.2", 80) && !inside("127.0.0.1", 81));
}

#[test]
fn an_address_that_only_forbidden_names_lead_to_is_outside() {
    let names =
        [("admin.test", "127.0.0.2"), ("admin.test.", "127.0.0.2"), ("eu.test", "127.0.0.3")];
    for (granted, address, inside) in [
        ("*", "127.0.0.2", false),
        ("*", "127.0.0.3", true),
        ("*", "127.0.0.4", true),
        ("127.0.0.2", "127.0.0.2", true),
    ] {
        let policy = Policy {
            network_hosts: vec![granted.to_owned()],
            forbidden_hosts: vec!["admin.test".to_owned()],
            ..Policy::default()
        };
        let marks = Marks::new(&policy, names, |root| root.into());
        let access = Access::Net { host: address.to_owned(), port: 80 };
        assert_eq!(marks.is_inside(&access), inside, "{address} under {granted}");
    }
}
