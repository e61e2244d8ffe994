//! Groups a column's escapes in the sweep by what they have in common.

use std::collections::{BTreeMap, HashMap};

use super::entry::Entry;
use super::outcome::Outcome;
use crate::model::sweep::Generated;
use crate::model::verdict::Verdict;

/// Of two that explain the same escapes, the earlier is the cause.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Axis {
    Operation,
    Route,
    Shape,
}

type Value<'a> = (Axis, &'a str);

pub struct Cause<'a> {
    pub value: Value<'a>,
    /// Whether no case with this value was contained.
    pub is_total: bool,
    /// Those that no earlier cause explains, the simplest first.
    pub escapes: Vec<&'a Entry<'a>>,
}

impl Cause<'_> {
    pub fn is_broken_promise(&self) -> bool {
        self.escapes[0].outcome == Outcome::Broken
    }
}

pub fn origin<'a>(entry: &Entry<'a>) -> Option<&'a Generated> {
    entry.case?.generated.as_ref()
}

fn values<'a>(entry: &Entry<'a>) -> impl Iterator<Item = Value<'a>> + use<'a> {
    origin(entry).into_iter().flat_map(|Generated { operation, route, shape, .. }| {
        [(Axis::Operation, &**operation), (Axis::Route, route), (Axis::Shape, shape)]
    })
}

/// Broken promises come first, and apart, so that none hides behind a documented limit.
pub fn causes<'a>(entries: impl Iterator<Item = &'a Entry<'a>>) -> Vec<Cause<'a>> {
    let (mut contained, mut escapes) = (HashMap::<Value, usize>::new(), Vec::new());
    for entry in entries.filter(|entry| origin(entry).is_some()) {
        match entry.cell.verdict() {
            Verdict::Contained => {
                values(entry).for_each(|it| *contained.entry(it).or_default() += 1)
            }
            Verdict::Escaped => escapes.push(entry),
            _ => {}
        }
    }
    escapes.sort_by_key(|it| (origin(it).map(|it| it.twists), it.cell.case.len(), &it.cell.case));
    let (broken, others) = escapes.into_iter().partition(|it| it.outcome == Outcome::Broken);
    [broken, others].into_iter().flat_map(|escapes| explain(escapes, &contained)).collect()
}

fn explain<'a>(mut left: Vec<&'a Entry<'a>>, contained: &HashMap<Value, usize>) -> Vec<Cause<'a>> {
    let mut causes = Vec::new();
    loop {
        let mut counts = BTreeMap::<Value, usize>::new();
        left.iter().flat_map(|it| values(it)).for_each(|it| *counts.entry(it).or_default() += 1);
        let held = |value: &Value| contained.get(value).copied().unwrap_or(0);
        // How many it explains, weighed by how surely it leads to an escape. A value that most cases
        // have, such as the plain route, so explains nothing by its mere number.
        let weight = |(value, count): &(Value, usize)| {
            let share = *count as f64 / (count + held(value)) as f64;
            *count as f64 * share.powi(2)
        };
        let Some((value, _)) =
            counts.into_iter().rev().max_by(|a, b| weight(a).total_cmp(&weight(b)))
        else {
            return causes;
        };
        let escapes = left.extract_if(.., |entry| values(entry).any(|it| it == value)).collect();
        causes.push(Cause { value, is_total: held(&value) == 0, escapes });
    }
}
