//! `cases/sweep/`: tables of operations, routes and policy shapes, and the cases that they generate.

pub mod census;
mod combination;
mod compose;
mod pairs;
mod row;
mod tables;
#[cfg(test)]
mod tests;
mod variables;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, OnceLock};

pub use combination::Combination;
pub use tables::Tables;

use super::folder::{Folder, Layer};
use super::names::is_aside;
use crate::input::InputError;
use crate::model::case::Category;
use crate::model::sweep::{SWEEP, has_its_prefix};

/// Its category's number, unless a suite has taken that.
const NUMBER: u32 = 24;

/// The files of the tables. They are parsed only when they are needed.
#[derive(Clone)]
pub struct Sweep {
    pub category: Category,
    /// Of each suite, ours first.
    folders: Vec<Folder>,
    tables: Arc<OnceLock<Result<Tables, InputError>>>,
}

impl fmt::Debug for Sweep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sweep").field("category", &self.category).finish_non_exhaustive()
    }
}

impl Sweep {
    /// `None` where a suite has a category of that name, which then is what the name means.
    pub fn find(layers: &[Layer], categories: &[Category]) -> Result<Option<Sweep>, InputError> {
        let is_table = |path: &str| has_its_prefix(path) && !is_aside(path);
        let folders: Vec<_> = layers.iter().map(|layer| layer.cases.only(is_table)).collect();
        if categories.iter().any(|category| category.slug == SWEEP) {
            return match folders[1..].iter().find(|folder| !folder.files.is_empty()) {
                None => Ok(None),
                Some(folder) => Err(folder
                    .error(SWEEP, "these tables can't be used beside a category called `sweep`")
                    .hint("give that category another slug")),
            };
        }
        let taken: BTreeSet<_> = categories.iter().map(|category| category.number).collect();
        let category = Category {
            number: (NUMBER..).find(|it| !taken.contains(it)).expect("the numbers outlast the folders"),
            slug: SWEEP.to_owned(),
            title: "The sweep".to_owned(),
            description: "Generated cases. Each is an operation, a route to its target, and the \
                          shape of a policy. Those that make no sense even with no guard are left out."
                .to_owned(),
        };
        Ok(Some(Sweep { category, folders, tables: Arc::default() }))
    }

    pub fn tables(&self) -> Result<&Tables, InputError> {
        let loaded = self.tables.get_or_init(|| Tables::load(&self.folders, self.category.number));
        loaded.as_ref().map_err(InputError::clone)
    }

    /// Fails unless the rows that suites add give valid cases. The project's tests check its own.
    pub fn check_added_rows(&self) -> Result<(), InputError> {
        if self.folders[1..].iter().all(|folder| folder.files.is_empty()) {
            return Ok(());
        }
        let tables = self.tables()?;
        let mut added = tables.pairs();
        added.retain(|it| it.rows().any(|row| !row.built_in));
        tables.cases(&added).map(drop)
    }
}
