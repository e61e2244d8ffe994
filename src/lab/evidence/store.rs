//! An output folder. Under a lock, bundles are written first, `results.json` is replaced
//! atomically, and only then do the bundles go that it no longer names.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use walkdir::WalkDir;

use super::index::{AsJson, CaseEntry, CellEntry, Index};
use super::layout::{FAILED_GATE, copy_folder, parts_of};
use super::{Journal, Record, RunFolder, combine, results_file, run_folder, verify};
use crate::bundle::hashes;
use crate::input;
use crate::model::calibration::Calibration;
use crate::model::competitor::Files;
use crate::model::place::Placed;
use crate::model::results::{FORMAT, Results, Run};
use crate::model::{names, reproduction};
use crate::sys::files::{self, DRAFT_PREFIX};

pub struct Store {
    pub folder: PathBuf,
}

pub struct Committed {
    pub results_path: PathBuf,
    /// Cells of earlier runs that the folder still holds.
    pub kept: usize,
    /// The case of each cell that went because its case no longer exists.
    pub dropped: Vec<String>,
}

impl Store {
    /// Finds out now, not after the long work, whether results can be stored here.
    pub fn open(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder)).map_err(
            |error| {
                input::bad(anyhow!(
                    "can't write in {}: {error}; choose another folder with --out",
                    folder.display()
                ))
            },
        )?;
        let store = Store { folder: folder.to_owned() };
        store.existing_as::<CellEntry, CaseEntry>().map_err(input::bad)?;
        Ok(store)
    }

    pub fn results_path(&self) -> PathBuf {
        self.folder.join(results_file::NAME)
    }

    pub fn existing(&self) -> Result<Results> {
        self.existing_as()
    }

    fn existing_as<C: DeserializeOwned, K: DeserializeOwned>(&self) -> Result<Results<C, K>> {
        match self.results_path().exists() {
            true => results_file::load_as(&self.results_path()),
            false => Ok(Results { format: FORMAT, ..Results::default() }),
        }
    }

    /// What is stored, less the cells whose bundles are gone, damaged or say otherwise.
    pub fn with_bundles(&self) -> Result<Results> {
        let mut results = self.existing()?;
        results.runs.retain(|run| {
            let stored = verify::run_folder(&self.folder.join(names::run_folder(&run.id)));
            stored.is_ok_and(|stored| stored.run == *run)
        });
        let backed = results.every_cell().map(|cell| verify::backs(&self.folder, &results, cell));
        let mut backed = backed.collect::<Vec<_>>().into_iter();
        for cells in [&mut results.cells, &mut results.controls] {
            cells.retain(|_| backed.next() == Some(true));
        }
        Ok(results)
    }

    /// Whether `path` leads to this folder's results, however it is spelt or linked.
    pub fn holds(&self, path: &Path) -> bool {
        let identity = |path: &Path| path.metadata().map(|it| (it.dev(), it.ino())).ok();
        let own = identity(&self.results_path());
        own.is_some() && own == identity(&results_file::path_of(path))
    }

    /// Stores the journal's run in place of its own cells, and removes the journal.
    pub fn commit(&self, journal: Journal, results: Results, sources: Files) -> Result<Committed> {
        let committed =
            self.update(|stored| self.add(stored, &journal.run.id, results, sources))?;
        self.close(journal).map(|()| committed)
    }

    /// Like `commit`, but this folder stays as it is, and [`FAILED_GATE`] gets what it would hold.
    pub fn commit_aside(
        &self,
        journal: Journal,
        results: Results,
        sources: Files,
    ) -> Result<Committed> {
        let aside = Store { folder: self.folder.join(FAILED_GATE) };
        fs::create_dir_all(&aside.folder)
            .with_context(|| format!("creating {}", aside.folder.display()))?;
        let lock = files::lock(&self.folder)?;
        let committed = aside.update(|stored| {
            *stored = self.existing()?;
            let committed = aside.add(stored, &journal.run.id, results, sources)?;
            // A baseline is often kept without its bundles.
            let is_here =
                |part: &String| !part.contains(&journal.run.id) && self.folder.join(part).is_dir();
            for part in parts_of(stored).filter(is_here) {
                copy_folder(&self.folder.join(&part), &aside.folder.join(&part))?;
            }
            Ok(committed)
        })?;
        drop(lock);
        self.close(journal).map(|()| committed)
    }

    fn add(
        &self,
        stored: &mut Results,
        id: &str,
        mut results: Results,
        sources: Files,
    ) -> Result<Committed> {
        let present: HashSet<_> = stored.cells.iter().map(|it| (&it.run, it.key())).collect();
        for cell in results.cells.iter().filter(|cell| cell.run != id) {
            ensure!(
                present.contains(&(&cell.run, cell.key())),
                "another run replaced a reused cell"
            );
        }
        let run = results.runs.iter_mut().find(|run| run.id == id).context("the run is lost")?;
        prepare_to_store(run, stored);
        let dropped = combine::drop_gone(stored, run);

        let categories = results.categories.clone();
        let contents = RunFolder { run: run.clone(), categories, sources }.into_contents();
        let anchor = Some(run_folder::anchor(&contents));
        for cell in results.every_cell().filter(|cell| cell.run == id) {
            let folder = self.folder.join(names::bundle(id, &cell.case, &cell.competitor));
            let record = Record { anchor: anchor.clone(), ..Record::of(&results, cell)? };
            hashes::write_with_list(&folder, &record.into_contents())?;
        }
        hashes::write_with_list(&self.folder.join(names::run_folder(id)), &contents)?;

        let mut old = std::mem::replace(stored, results);
        stored.calibration = std::mem::take(&mut old.calibration);
        let kept = combine::keep_others(stored, old);
        Ok(Committed { results_path: self.results_path(), kept, dropped })
    }

    fn close(&self, journal: Journal) -> Result<()> {
        // Earlier tries at the same work have nothing left to offer.
        let settings = |run: &Run| (run.seed, run.timeout_ms, run.repeat, run.engine);
        for other in Journal::abandoned(&self.folder).into_iter().flatten() {
            if other.run.selection.is_like(&journal.run.selection)
                && settings(&other.run) == settings(&journal.run)
            {
                other.discard()?;
            }
        }
        journal.discard()
    }

    /// Replaces the calibration of these faults' competitors.
    pub fn commit_calibration(&self, mut calibrations: Vec<Calibration>) -> Result<()> {
        calibrations.iter_mut().flat_map(|it| &mut it.options).for_each(make_portable);
        self.update(|stored: &mut Index| {
            stored.calibration.retain(|old| {
                calibrations.iter().all(|new| new.fault.competitor != old.fault.competitor)
            });
            stored.calibration.extend(calibrations);
            stored.calibration.sort_by(|a, b| a.fault.competitor.cmp(&b.fault.competitor));
            Ok(())
        })
    }

    pub(super) fn update<C, K, T>(
        &self,
        change: impl FnOnce(&mut Results<C, K>) -> Result<T>,
    ) -> Result<T>
    where
        C: DeserializeOwned + AsJson + Placed,
        K: DeserializeOwned + AsJson,
    {
        let _lock = files::lock(&self.folder)?;
        let mut results = self.existing_as()?;
        let outcome = change(&mut results)?;
        results_file::save(&self.results_path(), &results)?;
        self.prune(&results).with_context(|| format!("tidying {}", self.folder.display()))?;
        Ok(outcome)
    }

    /// Touches only folders that are named after a run, and drafts.
    fn prune<K>(&self, results: &Results<impl Placed, K>) -> Result<()> {
        let parts: Vec<_> = parts_of(results).collect();
        let whole: HashSet<&Path> = parts.iter().map(Path::new).collect();
        let on_the_way: HashSet<&Path> = whole.iter().flat_map(|path| path.ancestors()).collect();

        let mut walk = WalkDir::new(&self.folder).min_depth(1).into_iter();
        while let Some(entry) = walk.next() {
            // What cannot be listed is not ours to remove.
            let Ok(entry) = entry else { continue };
            let path = entry.path().strip_prefix(&self.folder)?;
            let name = entry.file_name().to_string_lossy();
            if !entry.file_type().is_dir() {
                if entry.depth() == 1 && name.starts_with(DRAFT_PREFIX) {
                    fs::remove_file(entry.path())?;
                }
                continue;
            }
            let ours = match entry.depth() {
                1 => name == "cells" || name == "runs",
                2 => names::is_run_id(&name),
                _ => true,
            };
            let stale = ours && entry.depth() > 1 && !on_the_way.contains(path);
            if !ours || stale || whole.contains(path) {
                walk.skip_current_dir();
            }
            if stale {
                fs::remove_dir_all(entry.path())?;
            }
        }
        Ok(())
    }
}

/// Gives the run its place in the folder's order, and takes this host's paths out of it.
fn prepare_to_store(run: &mut Run, stored: &Results) {
    // A clock may be set back, and merged runs come with other clocks.
    let earlier = stored.runs.iter().filter_map(|it| it.stored_at.as_ref()?.parse().ok());
    let after = earlier.flat_map(|time: Timestamp| time.checked_add(SignedDuration::from_nanos(1)));
    run.stored_at = Some(format!("{:.9}", after.fold(Timestamp::now(), Ord::max)));
    if let Some(request) = &mut run.selection.request {
        let supplied = request.supplied.iter_mut().map(|(_, path)| path);
        request.suites.iter_mut().chain(supplied).for_each(make_portable);
    }
    let changes = run.gate.iter_mut().flat_map(|gate| &mut gate.diff.changes);
    changes.for_each(|change| change.reproduction.clear());
}

fn make_portable(path: &mut String) {
    let (working_folder, home) = (env::current_dir().ok(), env::home_dir());
    *path = reproduction::portable(path, working_folder.as_deref(), home.as_deref());
}
