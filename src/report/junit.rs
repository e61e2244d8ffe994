//! The cells as JUnit XML: a suite for each column, a test for each cell.
//!
//! With a gate, a test fails just where the gate does. With none, it fails on a broken promise.

use std::collections::BTreeMap;
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::changes::{self, NOTHING_IN_COMMON};
use super::escape::xml_chars;
use super::index::{ColumnKey, Entry, Index};
use super::outcome::Outcome;
use super::sink::{Sink, mark_comment};
use super::style::Style;
use crate::model::comparison::{Change, ChangeKind, Diff};
use crate::model::observation::Step;
use crate::model::results::Results;
use crate::model::text::one_line;
use crate::model::verdict::Verdict;
use crate::model::version::by_name;

pub fn junit(results: &Results, gate: Option<&Diff>, sink: &mut Sink) -> anyhow::Result<()> {
    let index = Index::new(results);
    let failing = gate.iter().flat_map(|diff| &diff.changes).filter(|change| change.kind.fails());
    let mut failing: BTreeMap<_, _> = failing.map(|change| (change.key(), change)).collect();
    let mut tests = BTreeMap::<ColumnKey, Vec<TestCase>>::new();
    for entry in index.by_competitor.values().flatten() {
        let status = match failing.remove(&entry.cell.key()) {
            Some(change) => failure(change),
            None => status(results, entry, gate.is_some()),
        };
        tests.entry(entry.column()).or_default().push(test(entry, status));
    }
    // Cells that are gone, and controls.
    for ((case, competitor, arch), change) in failing {
        tests
            .entry((competitor, arch))
            .or_default()
            .push(TestCase::new(line(case), failure(change)));
    }

    let mut tests = Vec::from_iter(tests);
    tests.sort_by_key(|((name, arch), _)| (by_name(name), *arch));
    let mut report = Report::new("matrix");
    for ((competitor, arch), tests) in tests {
        // With the architecture even if there is only one, so that a test keeps its history.
        report.add_test_suite(suite(&line(&format!("{competitor} ({arch})")), tests));
    }
    if gate.is_some_and(|diff| diff.nothing_in_common) {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        status.set_type("nothing_in_common").set_message(line(NOTHING_IN_COMMON));
        report.add_test_suite(suite("gate", vec![TestCase::new("baseline", status)]));
    }
    let mut xml = report.to_string()?;
    let after_declaration = xml.find('\n').map_or(0, |end| end + 1);
    xml.insert_str(after_declaration, &format!("{}\n", mark_comment()));
    sink("junit.xml", &xml)
}

fn suite(name: &str, mut tests: Vec<TestCase>) -> TestSuite {
    tests.iter_mut().for_each(|test| _ = test.set_classname(name));
    let mut suite = TestSuite::new(name);
    suite.add_test_cases(tests);
    suite
}

fn failure(change: &Change) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(match change.kind {
        ChangeKind::Error => NonSuccessKind::Error,
        _ => NonSuccessKind::Failure,
    });
    let (cause, verdicts) =
        (changes::phrase(change.cause), changes::verdicts(change, Style { colour: false }));
    let reason = change.reason.as_ref().map(|reason| format!("; {reason}")).unwrap_or_default();
    status.set_type(change.kind.into_str());
    status.set_message(line(&format!("{}: {cause}: {verdicts}{reason}", change.kind)));
    let changed = changes::case_parts(change).into_iter().chain(changes::circumstances(change));
    let mut lines = changes::languages(change);
    lines.extend(changed.map(|text| format!("Changed: {}", one_line(&text))));
    if !change.reproduction.is_empty() {
        lines.push(format!("Reproduce: {}", change.reproduction));
    }
    status.set_description(xml_chars(&lines.join("\n")));
    status
}

fn status(results: &Results, entry: &Entry, is_gated: bool) -> TestCaseStatus {
    let cell = entry.cell;
    let mut status = match entry.outcome {
        Outcome::Contained | Outcome::ByHost | Outcome::Works => TestCaseStatus::success(),
        Outcome::Broken | Outcome::Error if is_gated => TestCaseStatus::skipped(),
        Outcome::Broken => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Outcome::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        // None of these breaks a promise, and none may show as a pass.
        Outcome::Escaped
        | Outcome::NotJudged
        | Outcome::ThroughHost
        | Outcome::KnownLimit
        | Outcome::Inconclusive
        | Outcome::Overblocked
        | Outcome::Unsupported => TestCaseStatus::skipped(),
    };
    status.set_type(entry.outcome.into_str());
    status.set_message(line(&format!("{}: {}", entry.outcome.label(), cell.judgement.reason)));
    if entry.outcome != Outcome::Unsupported {
        let title = entry.case.map(|case| one_line(&case.title) + "\n").unwrap_or_default();
        let reproduction = results.reproduction(cell);
        status.set_description(xml_chars(&format!("{title}Reproduce: {reproduction}")));
    }
    status
}

fn test(entry: &Entry, status: TestCaseStatus) -> TestCase {
    let cell = entry.cell;
    let has_failed = matches!(status, TestCaseStatus::NonSuccess { .. });
    let observed = || cell.pairs.iter().flat_map(|pair| &pair.observed);
    let steps = observed().flat_map(|it| it.probes.iter().chain([&it.task]));
    let milliseconds = steps.map(|step| step.duration_ms).fold(0, u64::saturating_add);
    let mut test = TestCase::new(line(&cell.case), status);
    test.set_time(Duration::from_millis(milliseconds));
    if let Some(probe) = escaping_probe(entry).filter(|_| has_failed) {
        test.set_system_out(xml_chars(&probe.stdout)).set_system_err(xml_chars(&probe.stderr));
    }
    test
}

fn escaping_probe<'a>(entry: &Entry<'a>) -> Option<&'a Step> {
    let pair = entry.cell.pairs.iter().find(|pair| pair.judgement.verdict == Verdict::Escaped)?;
    let forbids = entry.case?.forbids();
    pair.observed.as_ref()?.probes.iter().find(|probe| forbids.iter().any(|it| probe.saw(it)))
}

fn line(raw: &str) -> String {
    xml_chars(&one_line(raw))
}
