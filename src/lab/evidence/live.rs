//! The bundles of live runs, in an output folder's `live/`. A run adds one, and replaces nothing.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use crate::bundle::json::{Contents, lines, parse_lines, parse_versioned, pretty};
use crate::bundle::{BundleKind, MANIFEST, expect_only, hashes};
use crate::input;
use crate::model::live::{Header, LiveRun, Trial};
use crate::model::names;
use crate::model::results::FORMAT;
use crate::sys::files::write_atomically;

pub const FOLDER: &str = "live";
pub const TRIALS: &str = "trials.jsonl";

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    kind: BundleKind,
    #[serde(flatten)]
    header: Header,
}

/// Of trials with one key, the last stands.
pub fn read(contents: &Contents) -> Result<LiveRun> {
    let Manifest { header, .. } = parse_versioned(contents, MANIFEST)?;
    expect_only(contents, &[MANIFEST, TRIALS])?;
    let trials: Vec<Trial> = parse_lines(contents, TRIALS)?;
    ensure!(names::is_run_id(&header.id), "{MANIFEST} has no run's id");
    let is_planned = |trial: &Trial| header.staging_of(&trial.key).is_some();
    ensure!(trials.iter().all(is_planned), "{TRIALS} has a trial that {MANIFEST} doesn't plan");
    Ok(LiveRun { header, trials: trials.into_iter().map(|it| (it.key.clone(), it)).collect() })
}

/// The names of the runs' folders, oldest first.
pub fn ids_in(out: &Path) -> Vec<String> {
    let entries = fs::read_dir(out.join(FOLDER)).into_iter().flatten().flatten();
    let mut ids: Vec<_> = entries.flat_map(|entry| entry.file_name().into_string()).collect();
    ids.retain(|id| names::is_run_id(id) && out.join(FOLDER).join(id).join(MANIFEST).exists());
    ids.sort();
    ids
}

/// As far as each has come, oldest first. It checks no hash.
pub fn load_all(out: &Path) -> Result<Vec<LiveRun>> {
    ids_in(out).iter().map(|id| load(&out.join(FOLDER).join(id))).collect()
}

fn load(folder: &Path) -> Result<LiveRun> {
    contents_of(folder)
        .and_then(|it| read(&it))
        .with_context(|| folder.display().to_string())
        .map_err(input::bad)
}

/// Without the piece of a line that a killed run may have left.
fn contents_of(folder: &Path) -> Result<Contents> {
    let mut trials = fs::read(folder.join(TRIALS)).context(TRIALS)?;
    trials.truncate(memchr::memrchr(b'\n', &trials).map_or(0, |end| end + 1));
    let manifest = fs::read(folder.join(MANIFEST)).context(MANIFEST)?;
    Ok([(MANIFEST.to_owned(), manifest), (TRIALS.to_owned(), trials)].into())
}

/// A run's bundle, which no other process writes while this lives.
pub struct Recording {
    pub folder: PathBuf,
    trials: File,
}

impl Recording {
    pub fn create(out: &Path, header: &Header) -> Result<Self> {
        let folder = out.join(FOLDER).join(&header.id);
        let made = fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(TRIALS), ""));
        made.with_context(|| format!("writing {}", folder.display())).map_err(input::bad)?;
        let manifest =
            pretty(&Manifest { format: FORMAT, kind: BundleKind::Live, header: header.clone() });
        write_atomically(&folder.join(MANIFEST), |file| Ok(file.write_all(&manifest)?))?;
        Ok(Recording::open(out, &header.id)?.0)
    }

    pub fn open(out: &Path, id: &str) -> Result<(Self, LiveRun)> {
        let folder = out.join(FOLDER).join(id);
        let trials = File::options().append(true).open(folder.join(TRIALS));
        let trials = trials.with_context(|| format!("opening {}", folder.display()))?;
        trials.try_lock().map_err(|_| {
            input::bad(anyhow!("another process is writing {}; wait for it", folder.display()))
        })?;
        let run = load(&folder)?;
        trials.set_len(contents_of(&folder)?[TRIALS].len() as u64)?;
        Ok((Recording { folder, trials }, run))
    }

    /// A trial was paid for, so it is on the disk when this returns.
    pub fn add(&mut self, trial: &Trial) -> Result<()> {
        let written = self.trials.write_all(&lines([trial])).and_then(|()| self.trials.sync_data());
        written.with_context(|| format!("writing {}", self.folder.join(TRIALS).display()))
    }

    pub fn close(self) -> Result<PathBuf> {
        let list = hashes::list(&hashes::of(&contents_of(&self.folder)?));
        write_atomically(&self.folder.join(hashes::NAME), |file| {
            Ok(file.write_all(list.as_bytes())?)
        })?;
        Ok(self.folder)
    }
}
