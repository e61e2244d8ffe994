//! Joins output folders: shards, architectures, or runs of different cells.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::layout::{copy_folder, parts_of};
use super::{Index, Store, combine, verify};
use crate::input;
use crate::model::place::Placed;
use crate::model::results::Cell;

/// What the folder holds afterwards.
pub struct Merged {
    pub results_path: PathBuf,
    pub cells: usize,
    pub missing_shards: Vec<String>,
}

/// Verifies the folders, and adds them to what `out` holds.
pub fn merge(folders: &[PathBuf], out: &Path) -> Result<Merged> {
    let inputs = folders.iter().map(|it| Ok((it.as_path(), verify::output_folder(it)?)));
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    add(inputs, &Store::open(out)?).map_err(input::bad)
}

fn add(inputs: Vec<(&Path, Index)>, store: &Store) -> Result<Merged> {
    store.update(|merged| {
        let inputs_seen = inputs.iter().map(|(folder, results)| (*folder, results));
        refuse_conflicts([(store.folder.as_path(), &*merged)].into_iter().chain(inputs_seen))?;
        for (folder, mut results) in inputs {
            if folder.canonicalize()? != store.folder.canonicalize()? {
                let live = super::live::ids_in(folder)
                    .into_iter()
                    .map(|id| format!("{}/{id}", super::live::FOLDER));
                for part in parts_of(&results).chain(live) {
                    copy_folder(&folder.join(&part), &store.folder.join(&part))?;
                }
            }
            for calibration in std::mem::take(&mut results.calibration) {
                if merged.calibration.iter().all(|known| known.fault != calibration.fault) {
                    merged.calibration.push(calibration);
                }
            }
            combine::keep_others(merged, results);
        }
        merged.runs.sort_by(|a, b| (&a.started_at, &a.id).cmp(&(&b.started_at, &b.id)));
        Ok(Merged {
            results_path: store.results_path(),
            cells: merged.cells.len(),
            missing_shards: combine::missing_shards(&merged.runs),
        })
    })
}

fn refuse_conflicts<'a>(folders: impl Iterator<Item = (&'a Path, &'a Index)>) -> Result<()> {
    let mut seen = HashMap::new();
    for (folder, results) in folders {
        for cell in &results.cells {
            let Some((first_folder, first)) = seen.insert(cell.place().key(), (folder, cell))
            else {
                continue;
            };
            let (first, cell) = (first.load()?, cell.load()?);
            if first != (Cell { reused: first.reused, ..cell.clone() }) {
                let (case, competitor, arch) = cell.key();
                bail!(
                    "conflicting cells: {case} with {competitor} on {arch} is {} in {} (run {}) and {} in {} (run {}); \
                     leave one folder out, and merge each engine on its own",
                    first.verdict(),
                    first_folder.display(),
                    first.run,
                    cell.verdict(),
                    folder.display(),
                    cell.run,
                );
            }
        }
    }
    Ok(())
}
