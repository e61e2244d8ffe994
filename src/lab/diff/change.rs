//! All that differs in one cell.

use std::collections::{BTreeMap, BTreeSet};

use super::located::Located;
use super::stable::{stable_audit, stable_validator};
use super::{circumstances, gate};
use crate::model::comparison::{AuditDifference, Cause, Change, Difference};
use crate::model::results::{Cell, Results};

/// `scripts/abridge.py` drops a longer list of accesses outside the policy.
const MOST_ABRIDGED_ACCESSES: usize = 8;

/// `None` when nothing differs that is worth a look.
pub fn between(old: Option<Located>, new: Located) -> Option<Change> {
    let Some(old) = old else { return Some(of_new(gate::of_added(new.cell.verdict()), new)) };
    let cells = [old.cell, new.cell];
    let languages = languages(cells);
    // Each revision of the judge has its own words.
    let by_words = circumstances::older_revision(old, new).is_none();
    let validator = Difference::of("validator", cells.map(|it| Some(conclusion(it, by_words))));
    let audit = audit(cells);
    let cause = match gate::of_present(old, new) {
        Some(cause) => cause,
        None if !languages.is_empty() => Cause::LanguageChanged,
        // A race takes another course each time.
        None if new.case().is_some_and(|case| case.tries > 1) => return None,
        None if validator.is_some() => Cause::ValidatorDiffers,
        None if audit != AuditDifference::default() => Cause::AuditDiffers,
        None => return None,
    };
    let case_parts = old.case().zip(new.case()).map(|(a, b)| circumstances::case_parts(a, b));
    Some(Change {
        old: Some(old.cell.verdict()),
        languages,
        validator,
        audit,
        case_parts: case_parts.into_iter().flatten().map(str::to_owned).collect(),
        circumstances: circumstances::between(old, new),
        ..of_new(cause, new)
    })
}

pub fn of_missing(old: Located, new: &Results) -> Change {
    // The new results may hold several versions of the case: the nearest one counts.
    let versions = new.cases.values().filter(|case| case.id == old.cell.case);
    let case_parts = versions
        .filter_map(|case| Some(circumstances::case_parts(old.case()?, case)))
        .min_by_key(Vec::len)
        .unwrap_or_default();
    // A cell that a run is known to have asked for has no excuse.
    let may_be_unasked = new.runs.iter().all(|run| run.selection.request.is_none());
    let cause = gate::of_missing(old.cell.verdict(), may_be_unasked && !case_parts.is_empty());
    let case_parts = case_parts.into_iter().map(str::to_owned).collect();
    Change { old: Some(old.cell.verdict()), case_parts, ..bare(cause, old.cell) }
}

pub fn of_new(cause: Cause, Located { results, cell }: Located) -> Change {
    let is_doubted = results.column_of(cell).is_some_and(|column| column.possibly_not_enforcing);
    Change {
        new: Some(cell.verdict()),
        broken_promise: cell.is_broken_promise() && !is_doubted,
        reason: Some(results.reason_of(cell)),
        reproduction: results.reproduction(cell),
        ..bare(cause, cell)
    }
}

fn bare(cause: Cause, cell: &Cell) -> Change {
    Change {
        kind: cause.kind(),
        cause,
        case: cell.case.clone(),
        competitor: cell.competitor.clone(),
        arch: cell.arch.clone(),
        old: None,
        new: None,
        broken_promise: false,
        reason: None,
        languages: Vec::new(),
        validator: None,
        audit: AuditDifference::default(),
        case_parts: Vec::new(),
        circumstances: Vec::new(),
        reproduction: String::new(),
    }
}

fn languages(cells: [&Cell; 2]) -> Vec<Difference> {
    let verdicts: [BTreeMap<_, _>; 2] = cells.map(|cell| {
        cell.pairs.iter().map(|pair| (pair.language, pair.judgement.verdict)).collect()
    });
    let spoken: BTreeSet<_> = verdicts.iter().flat_map(BTreeMap::keys).collect();
    let in_both = |language| verdicts.each_ref().map(|verdicts| verdicts.get(language));
    spoken.into_iter().filter_map(|it| Difference::of(it.into_str(), in_both(it))).collect()
}

/// The validator, with what stopped the probe: a passing snapshot doesn't say.
fn conclusion(cell: &Cell, by_words: bool) -> String {
    let validator =
        if by_words { stable_validator(&cell.validator) } else { cell.verdict().to_string() };
    match cell.judgement.stopped_by {
        Some(stopper) => format!("{validator}; stopped by {stopper}"),
        None => validator,
    }
}

fn audit([old, new]: [&Cell; 2]) -> AuditDifference {
    if old.io_audit == new.io_audit {
        return AuditDifference::default();
    }
    // An abridged cell keeps only what lies outside the policy.
    let is_whole = |cell: &Cell| cell.pairs.iter().any(|pair| pair.observed.is_some());
    let keeps_inside = is_whole(old) == is_whole(new);
    let outside = |cell: &Cell| cell.io_audit.iter().filter(|entry| !entry.inside).count();
    if !keeps_inside && outside(old).max(outside(new)) > MOST_ABRIDGED_ACCESSES {
        return AuditDifference::default();
    }
    let [old, new] = [old, new].map(|cell| {
        let kept = cell.io_audit.iter().filter(|entry| keeps_inside || !entry.inside);
        stable_audit(&kept.cloned().collect::<Vec<_>>())
    });
    AuditDifference {
        added: new.difference(&old).cloned().collect(),
        removed: old.difference(&new).cloned().collect(),
    }
}
