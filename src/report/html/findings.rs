//! Cells as a list, in which architectures that agree share an item.

use serde::Serialize;

use super::{REASON_CHARS, cell_address};
use crate::model::competitor::Claim;
use crate::model::impact::Impact;
use crate::model::text::excerpt;
use crate::report::index::{Entry, Index};
use crate::report::view::evidence::race_unless_said;
use crate::report::view::{caveats, promise, ranked};

#[derive(Serialize)]
pub struct Finding<'a> {
    title: &'a str,
    address: String,
    /// Empty unless the results have several.
    arches: Vec<Arch<'a>>,
    reason: String,
    race: Option<String>,
    /// These two only of an escape.
    impact: Option<Impact>,
    since: Option<String>,
    /// Only of a broken promise.
    claim: Option<Claim>,
    reproduction: String,
}

#[derive(Serialize)]
struct Arch<'a> {
    name: &'a str,
    address: String,
}

/// `entries` are one competitor's, in the order of their cases.
pub fn list<'a>(index: &Index<'a>, entries: &[&Entry<'a>]) -> Vec<Finding<'a>> {
    let reproduction = |entry: &Entry| index.results.reproduction(entry.cell);
    let agree = |one: &&Entry, other: &&Entry| {
        one.cell.judgement == other.cell.judgement && reproduction(one) == reproduction(other)
    };
    let arch =
        |entry: &&Entry<'a>| Arch { name: &entry.cell.arch, address: cell_address(entry.cell) };
    let finding = |alike: &[&Entry<'a>]| {
        let Entry { cell, case, .. } = *alike[0];
        Finding {
            title: case.map_or(&cell.case, |case| &case.title),
            address: cell_address(cell),
            arches: alike.iter().filter(|_| index.several_arches).map(arch).collect(),
            reason: excerpt(&cell.judgement.reason, REASON_CHARS),
            race: race_unless_said(&cell.judgement),
            impact: alike[0].rank().1,
            since: index.since(alike[0]),
            claim: promise::broken_claim(index, alike[0]),
            reproduction: reproduction(alike[0]),
        }
    };
    ranked(entries.iter().copied()).chunk_by(agree).map(finding).collect()
}

/// The cells of one competitor that hide an overblocked language, each with that language's reason.
pub fn also_overblocked<'a>(index: &Index<'a>, entries: &[Entry<'a>]) -> Vec<Finding<'a>> {
    let finding = |entry: &Entry<'a>| {
        let reason = excerpt(&caveats::why_also_overblocked(entry), REASON_CHARS);
        Some(Finding {
            reason,
            race: None,
            impact: None,
            since: None,
            claim: None,
            ..list(index, &[entry]).pop()?
        })
    };
    entries.iter().filter(|entry| entry.is_also_overblocked()).filter_map(finding).collect()
}
