//! What an output folder holds besides `results.json`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::results_file;
use crate::model::names;
use crate::model::place::Placed;
use crate::model::results::Results;

/// The subfolder for a run that failed its gate against the folder's own results.
pub const FAILED_GATE: &str = "failed-gate";

/// The folders that these results name: their bundles, and one for each run.
pub fn parts_of<K>(results: &Results<impl Placed, K>) -> impl Iterator<Item = String> {
    let places = results.every_cell().map(Placed::place);
    let bundles = places.map(|it| names::bundle(it.run, it.case, it.competitor));
    bundles.chain(results.runs.iter().map(|run| names::run_folder(&run.id)))
}

/// The names of the direct subfolders that are output folders themselves.
pub fn inner_outputs(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let inner = entries.filter(|entry| {
        entry.file_type().is_ok_and(|it| it.is_dir())
            && entry.path().join(results_file::NAME).is_file()
    });
    let mut names: Vec<_> = inner.flat_map(|entry| entry.file_name().into_string()).collect();
    names.retain(|name| name != "cells" && name != "runs");
    names.sort();
    names
}

pub fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    let copy = || -> Result<()> {
        for entry in WalkDir::new(from) {
            let entry = entry?;
            let target = to.join(entry.path().strip_prefix(from)?);
            match entry.file_type().is_dir() {
                true => fs::create_dir_all(target)?,
                false => _ = fs::copy(entry.path(), target)?,
            }
        }
        Ok(())
    };
    copy().with_context(|| format!("copying {}", from.display()))
}
