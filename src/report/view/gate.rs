//! The gate on a CI job's page: its conclusion, and what made it fail or warn.

use serde::Serialize;

use crate::model::comparison::{Cause, Change, ChangeKind, Diff};
use crate::model::text::excerpt;
use crate::report::changes::{self, Group};
use crate::report::style::Style;

const MOST_GROUPS: usize = 20;
const MOST_IN_A_COMMENT: usize = 5;
const PLAIN: Style = Style { colour: false };

#[derive(Serialize)]
pub struct Gate {
    conclusion: String,
    fails: bool,
    advice: Option<&'static str>,
    sections: Vec<Section>,
}

#[derive(Serialize)]
struct Section {
    title: &'static str,
    groups: Vec<Causes>,
    more: usize,
}

#[derive(Serialize)]
struct Causes {
    heading: String,
    changed: String,
    rows: Vec<Row>,
    more: usize,
}

#[derive(Serialize)]
struct Row {
    cell: String,
    verdicts: String,
    reason: String,
    reproduction: String,
}

/// The gate in a few lines, for a pull request.
#[derive(Serialize)]
pub struct Comment {
    conclusion: String,
    fails: bool,
    rows: Vec<Row>,
    more: usize,
    fixes: usize,
}

pub fn comment(diff: &Diff) -> Comment {
    let mut failing = Vec::from_iter(diff.changes.iter().filter(|change| change.kind.fails()));
    failing.sort_by_key(|change| !change.broken_promise);
    Comment {
        conclusion: changes::conclusion(diff, PLAIN),
        fails: diff.fails(),
        rows: failing.iter().take(MOST_IN_A_COMMENT).map(|change| row(change)).collect(),
        more: failing.len().saturating_sub(MOST_IN_A_COMMENT),
        fixes: diff.of_kind(ChangeKind::Fix).count(),
    }
}

pub fn gate(diff: &Diff) -> Gate {
    let section = |kind| {
        let groups = changes::groups(diff, kind);
        Section {
            title: changes::title(kind),
            groups: groups.iter().take(MOST_GROUPS).map(causes).collect(),
            more: groups.iter().skip(MOST_GROUPS).map(|group| group.changes.len()).sum(),
        }
    };
    let kinds = [ChangeKind::Regression, ChangeKind::Error, ChangeKind::Warning];
    Gate {
        conclusion: changes::conclusion(diff, PLAIN),
        fails: diff.fails(),
        advice: diff.nothing_in_common.then_some("The two results have no cell in common."),
        sections: kinds.into_iter().filter(|kind| diff.has(*kind)).map(section).collect(),
    }
}

fn causes(group: &Group) -> Causes {
    let kind = group.cause.kind();
    let listed = match group.cause {
        // A new release of the cases gives one for nearly every cell.
        Cause::CaseChanged => 0,
        _ if kind.fails() => 25,
        _ => 10,
    };
    let changed = changes::circumstances(group.changes[0]).join("; ");
    Causes {
        heading: group.heading(),
        changed: if kind == ChangeKind::Regression { changed } else { String::new() },
        rows: group.changes.iter().take(listed).map(|change| row(change)).collect(),
        more: group.changes.len().saturating_sub(listed),
    }
}

fn row(change: &Change) -> Row {
    let verdicts = [changes::verdicts(change, PLAIN)].into_iter().chain(changes::languages(change));
    let promise = change.broken_promise.then(|| "a broken promise".to_owned());
    Row {
        cell: format!("{} on {} ({})", change.case, change.competitor, change.arch),
        verdicts: verdicts.chain(promise).collect::<Vec<_>>().join("; "),
        reason: excerpt(change.reason.as_deref().unwrap_or_default(), super::REASON_CHARS),
        reproduction: change.reproduction.clone(),
    }
}
