//! Which cells a run was asked for, whether or not its suite still had them.

use std::collections::{HashMap, HashSet};

use globset::GlobSet;

use super::located::Located;
use crate::lab::suite::{ALL, case_glob};
use crate::model::comparison::Change;
use crate::model::results::{Results, Run, last_to_select};
use crate::model::selection::Request;
use crate::model::sweep::{Extent, SWEEP};

pub struct Wanted<'a> {
    pub run: &'a Run,
    cases: HashSet<&'a str>,
    other_shares: HashSet<&'a str>,
    globs: Vec<GlobSet>,
}

impl<'a> Wanted<'a> {
    pub fn by(run: &'a Run) -> Self {
        let request = || run.selection.request.iter();
        Wanted {
            run,
            cases: run.selection.cases.iter().map(String::as_str).collect(),
            other_shares: request().flat_map(|it| &it.other_shares).map(String::as_str).collect(),
            globs: request().flat_map(|it| &it.cases).flat_map(|it| case_glob(it)).collect(),
        }
    }

    /// Whether it would select this cell, were it of the column `name`, on any architecture.
    pub fn includes(&self, located: Located, name: &str) -> bool {
        let Some(request) = &self.run.selection.request else {
            return self.selected(&located.cell.case, name);
        };
        !self.run.selection.omits(&located.cell.case, name)
            && self.includes_case(request, located)
            && self.includes_column(request, located, name)
    }

    /// Whether it has the last word on a cell that an earlier run found missing.
    pub fn decides(&self, missing: &Change) -> bool {
        let Change { case, competitor, .. } = missing;
        let slug = case.split('/').next().unwrap_or_default();
        let Some(request) = &self.run.selection.request else { return false };
        let is_sibling = |id: &&str| id.split('/').next() == Some(slug);
        let in_categories =
            (request.categories.is_empty() && slug != SWEEP) || self.cases.iter().any(is_sibling);
        in_categories
            && self.in_globs(case)
            && !self.other_shares.contains(&**case)
            && (request.competitors.is_empty() || self.has_column(competitor))
    }

    /// Whether another shard of the same selection has this cell.
    pub fn is_shared_out(&self, case: &str, name: &str) -> bool {
        self.other_shares.contains(case) && self.has_column(name)
    }

    fn selected(&self, case: &str, name: &str) -> bool {
        self.cases.contains(case) && self.has_column(name)
    }

    fn has_column(&self, name: &str) -> bool {
        self.run.selection.competitors.iter().any(|it| it == name)
    }

    fn in_globs(&self, case: &str) -> bool {
        self.globs.is_empty() || self.globs.iter().any(|glob| glob.is_match(case))
    }

    fn includes_case(&self, request: &Request, located: Located) -> bool {
        let cell = located.cell;
        let then = located.results.run_of(cell).map(|run| &run.selection);
        // A generated case is asked for again by a sweep that is at least as wide.
        let is_wide_enough = match (then.filter(|it| it.generates(&cell.case)), request.sweep) {
            (None, _) | (_, Some(Extent::Full)) => true,
            (Some(then), now) => now == Some(Extent::Pairs) && then.sweep() != Some(Extent::Full),
        };
        let (number, slug) = (cell.category, cell.case.split('/').next().unwrap_or_default());
        let names_it = |word: &String| {
            word == slug || word.parse() == Ok(number) || *word == format!("{number:02}-{slug}")
        };
        self.cases.contains(&*cell.case)
            || ((request.categories.is_empty() || request.categories.iter().any(names_it))
                && is_wide_enough
                && self.in_globs(&cell.case)
                && !self.other_shares.contains(&*cell.case))
    }

    fn includes_column(&self, request: &Request, located: Located, name: &str) -> bool {
        let is_default = || located.column().is_none_or(|column| !column.competitor.opt_in);
        let unnamed = request.competitors.iter().any(|it| it == ALL)
            || (request.competitors.is_empty() && is_default());
        self.has_column(name)
            || (unnamed && !name.contains('@') && request.left_out.iter().all(|it| it != name))
    }
}

/// Tells the cells that a folder has only kept: a later run asked the same suites for them in vain.
pub struct Gone<'a> {
    last: HashMap<(&'a str, &'a str, &'a str), &'a Run>,
    runs: Vec<Wanted<'a>>,
}

impl<'a> Gone<'a> {
    pub fn after(runs: &'a [Run]) -> Self {
        // It takes a second run to lose a cell.
        let runs = if runs.len() > 1 { runs } else { &[] };
        Gone { last: last_to_select(runs), runs: runs.iter().map(Wanted::by).collect() }
    }

    pub fn among<'r>(&self, results: &'r Results) -> HashSet<(&'r str, &'r str, &'r str)> {
        let cells = results.cells.iter().map(|cell| Located { results, cell });
        cells.filter(|it| self.has(*it)).map(|located| located.cell.key()).collect()
    }

    fn has(&self, located: Located) -> bool {
        fn suites(run: &Run) -> impl Iterator<Item = &String> {
            run.selection.request.iter().flat_map(|request| &request.suites)
        }
        let cell = located.cell;
        let Some(&own) = self.last.get(&cell.key()) else { return false };
        self.runs.iter().any(|later| {
            later.run.stored_at > own.stored_at
                && later.run.arch == cell.arch
                && later.includes(located, &cell.competitor)
                && suites(own).all(|suite| suites(later.run).any(|it| it == suite))
        })
    }
}
