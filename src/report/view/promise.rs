//! What the makers promise about a cell, in their own words.

use serde::Serialize;

use crate::model::competitor::Claim;
use crate::model::results::Column;
use crate::report::index::{Entry, Index};
use crate::report::outcome::Outcome;

#[derive(Serialize)]
pub struct Promise {
    pub text: String,
    /// Where the makers state the promise, or document an exception.
    pub source: Option<String>,
}

/// Absent in a benign case, which tests no promise.
pub fn promise(entry: &Entry, column: Option<&Column>) -> Option<Promise> {
    let case = entry.case.filter(|case| case.probe.is_some())?;
    let boundary = case.boundary;
    let said = |text| Some(Promise { text, source: None });
    if entry.cell.promised {
        let answer = match entry.outcome {
            Outcome::NotJudged => "not judged until the sandbox is shown to be on;",
            Outcome::ThroughHost => "not of what our host function starts;",
            _ => "yes,",
        };
        let text = format!("{answer} the makers claim the {boundary} boundary");
        return match column.and_then(|column| column.competitor.claims.get(&boundary)) {
            Some(Claim { says, source }) => {
                Some(Promise { text: format!("{text}: {says}"), source: Some(source.clone()) })
            }
            None => said(text),
        };
    }
    let competitor = &column?.competitor;
    if !competitor.promises.contains(&boundary) {
        return said(format!("no, the makers don't claim the {boundary} boundary"));
    }
    match competitor.exception_for(case) {
        Some(exception) => Some(Promise {
            text: format!("no, the makers document an exception: {}", exception.reason),
            source: Some(exception.source.clone()),
        }),
        None if case.residual => said("no, this is a limit that no grant removes".to_owned()),
        None => said("no".to_owned()),
    }
}

/// The statement that a broken promise contradicts.
pub fn broken_claim(index: &Index, entry: &Entry) -> Option<Claim> {
    let case = entry.case.filter(|_| entry.outcome == Outcome::Broken)?;
    index.results.column_of(entry.cell)?.competitor.claims.get(&case.boundary).cloned()
}
