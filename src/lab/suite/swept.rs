//! Which of the sweep's cases a selection has, and for which of its columns.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use globset::GlobSet;

use super::column::PlannedColumn;
use super::rules::case_glob;
use super::sweep::census::Census;
use super::sweep::{Combination, Tables};
use crate::input::{InputError, suggest};
use crate::model::case::Case;
use crate::model::competitor::without_version;
use crate::model::digest;
use crate::model::sweep::Extent;

const MOST_CASES: usize = 250_000;

#[derive(Debug, Clone, Default)]
pub struct Swept {
    /// By column, the cases that are only for others.
    pub omitted: BTreeMap<String, BTreeSet<String>>,
    /// Whether a case whose control fails gets no cell.
    pub prunes: bool,
    /// Each with a column whose runtime it lists.
    pub censuses: Vec<(Census, String)>,
}

pub struct Asked<'a> {
    pub extent: Extent,
    pub seed: u64,
    /// With none, every case is wanted.
    pub patterns: &'a [&'a str],
    /// Those of them that match a case of the catalogue, and so need match none here.
    pub satisfied: &'a [&'a str],
    pub columns: &'a [PlannedColumn],
}

pub fn select(tables: &Tables, asked: &Asked) -> Result<(Vec<Case>, Swept), InputError> {
    let mut chosen = matching(tables, asked)?;
    if let Extent::Sample(count) = asked.extent {
        chosen.sort_by_cached_key(|it| digest::of_value(&(asked.seed, &it.id)));
        chosen.truncate(count as usize);
    }
    if chosen.len() > MOST_CASES {
        let error = InputError::new(format!("that selects more than {MOST_CASES} generated cases"));
        return Err(error.hint("narrow it with --case or --competitor"));
    }
    chosen.sort_by(|a, b| a.id.cmp(&b.id));
    let mut swept = Swept { prunes: true, ..Swept::default() };
    for (place, column) in asked.columns.iter().enumerate() {
        for Chosen { id, .. } in chosen.iter().filter(|it| !it.columns[place]) {
            swept.omitted.entry(column.name.clone()).or_default().insert(id.clone());
        }
    }
    if asked.patterns.is_empty() {
        swept.censuses = censuses(tables, asked.columns);
    }
    let combinations: Vec<_> = chosen.iter().map(|it| it.combination).collect();
    Ok((tables.cases(&combinations)?, swept))
}

struct Chosen<'a> {
    id: String,
    combination: Combination<'a>,
    /// Whether each column runs it.
    columns: Vec<bool>,
}

/// A pattern that matches nothing in the default selection is looked for in the whole product.
fn matching<'a>(tables: &'a Tables, asked: &Asked) -> Result<Vec<Chosen<'a>>, InputError> {
    let offer = |combination: Combination<'a>, thinned: bool| {
        let runs = |PlannedColumn { competitor, .. }: &PlannedColumn| {
            combination.is_run_by(competitor)
                && !(thinned && combination.is_repetition_for(competitor))
        };
        let columns: Vec<_> = asked.columns.iter().map(runs).collect();
        columns.contains(&true).then(|| Chosen { id: combination.id(), combination, columns })
    };
    let named = asked.patterns.iter().collect::<BTreeSet<_>>().into_iter();
    let named: Option<Vec<_>> = named.map(|id| offer(tables.named(id)?, false)).collect();
    if let Some(chosen) = named.filter(|it| !it.is_empty()) {
        return Ok(chosen);
    }
    let full = || tables.full().filter_map(|it| offer(it, false));
    let mut chosen: Vec<_> = match asked.extent {
        Extent::Full => full().collect(),
        _ => tables.pairs().into_iter().filter_map(|it| offer(it, true)).collect(),
    };
    if asked.patterns.is_empty() {
        return Ok(chosen);
    }
    let globs = asked.patterns.iter().map(|it| case_glob(it)).collect::<Result<Vec<_>, _>>()?;
    chosen.retain(|it| globs.iter().any(|glob| glob.is_match(&it.id)));
    for (pattern, glob) in asked.patterns.iter().zip(&globs) {
        if asked.satisfied.contains(pattern) || chosen.iter().any(|it| glob.is_match(&it.id)) {
            continue;
        }
        let before = chosen.len();
        chosen.extend(full().filter(|it| glob.is_match(&it.id)));
        if chosen.len() == before {
            return Err(no_match(tables, pattern, glob));
        }
    }
    Ok(chosen)
}

fn no_match(tables: &Tables, pattern: &str, glob: &GlobSet) -> InputError {
    if let Some(Combination { operation, .. }) = tables.full().find(|it| glob.is_match(it.id())) {
        let error = InputError::new(format!("no selected competitor runs a case of `{pattern}`"));
        return error.hint(format!("name one that runs {} programs", operation.language));
    }
    let hint = suggest(pattern, tables.pairs().iter().map(Combination::id));
    InputError::new(format!("no case matches `{pattern}`")).hint(hint)
}

fn censuses(tables: &Tables, columns: &[PlannedColumn]) -> Vec<(Census, String)> {
    let mut all = Vec::new();
    for census in tables.censuses.values() {
        let (lister, mut images) = (census.lister(), HashSet::new());
        let is_listed = |PlannedColumn { name, competitor, .. }: &&PlannedColumn| {
            let is_named = |it: &String| it == without_version(name);
            competitor.runs(&lister.columns)
                && (lister.competitors.is_empty() || lister.competitors.iter().any(is_named))
        };
        for column in columns.iter().filter(is_listed) {
            if images.insert(column.image_for(lister)) {
                all.push((census.clone(), column.name.clone()));
            }
        }
    }
    all
}
