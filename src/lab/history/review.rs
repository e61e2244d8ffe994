//! Keeps a new escape in someone else's release out of sight until it has been reviewed.
//!
//! The whole column is held back, since the gap that one cell left would name the case.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use super::batches::version_of;
use super::record::{History, get};
use super::timeline::Timeline;
use crate::lab::suite::is_shipped;
use crate::model::competitor::without_version;
use crate::model::results::{Cell, Results};
use crate::model::verdict::Verdict;
use crate::model::version::order;

/// By column, the cases that wait for a review.
pub type Held = BTreeMap<String, Vec<String>>;

impl History {
    /// `is_reviewed` is given `COMPETITOR:CASE`.
    pub fn to_hold(&self, results: &Results, is_reviewed: impl Fn(&str) -> bool) -> Held {
        let (timelines, mut held) = (self.timelines(), Held::new());
        for cell in results.cells.iter().filter(|cell| cell.verdict() == Verdict::Escaped) {
            let name = without_version(&cell.competitor);
            let mut own = timelines.iter().filter(|(key, _)| key.0 == name);
            if is_someone_elses(results, cell)
                && !is_reviewed(&format!("{name}:{}", cell.case))
                && !own.any(|(_, timeline)| self.knows_of(timeline, cell))
            {
                held.entry(cell.competitor.clone()).or_default().push(cell.case.clone());
            }
        }
        held.values_mut().for_each(Vec::dedup);
        held
    }

    /// It is on record for this release or, if that is untried, for a neighbour. One that comes back is new.
    fn knows_of(&self, timeline: &Timeline, cell: &Cell) -> bool {
        let Some(case) = self.cases.get_index_of(&cell.case) else { return false };
        let (own, releases) = (order(version_of(cell)), &timeline.releases);
        let escaped = |known: &super::timeline::Known| {
            get(&known.verdicts, case).map(|it| it.0 == Verdict::Escaped)
        };
        if releases.get(&own).and_then(escaped).is_some() {
            // A race that was reviewed once is not held each time that it is won.
            let columns = self.batches.iter().flat_map(|batch| &batch.columns);
            return columns
                .filter(|it| {
                    it.name == without_version(&cell.competitor) && it.version == version_of(cell)
                })
                .any(|it| get(&it.verdicts, case) == Some(Verdict::Escaped));
        }
        let older = releases.range(..&own).rev().find_map(|it| escaped(it.1));
        let newer = releases.range((Excluded(&own), Unbounded)).find_map(|it| escaped(it.1));
        older == Some(true) || newer == Some(true)
    }
}

/// Not a control, our own runtime, or a competitor of the user's suite.
fn is_someone_elses(results: &Results, cell: &Cell) -> bool {
    results.column_of(cell).is_none_or(|column| {
        is_shipped(without_version(&cell.competitor))
            && column.competitor.control_for.is_empty()
            && !column.competitor.runs_matrix()
    })
}

/// As if they had not been selected. Its bundles no longer fit, so it can't be verified.
pub fn without_columns(mut results: Results, held: &Held) -> Results {
    results.cells.retain(|cell| !held.contains_key(&cell.competitor));
    for run in results.runs.iter_mut().filter(|_| !held.is_empty()) {
        run.gate = None;
        run.selection.competitors.retain(|name| !held.contains_key(name));
    }
    results
}
