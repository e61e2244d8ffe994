//! A run into an output folder: its journal, the cells that it takes over, and its baseline.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};

use super::resume::Found;
pub use super::resume::Typed;
use super::schedule::{self, Earlier};
use super::{Event, Options, Reporter, resume};
use crate::input::{self, InputError};
use crate::lab::diff;
use crate::lab::evidence::{self, Committed, Journal, Store};
use crate::lab::suite::{Filter, Plan, Suite};
use crate::model::comparison::Diff;
use crate::model::competitor::Files;
use crate::model::results::Results;
use crate::sys::interrupts::Interrupted;

pub struct RunRequest {
    pub filter: Filter,
    pub shard: Option<(u16, u16)>,
    pub out: PathBuf,
    pub baseline: Option<PathBuf>,
    /// Take over the stored cells that would only be repeated.
    pub reuse: bool,
    /// Finish an interrupted run that fits these options.
    pub resume: Option<Typed>,
}

/// A finished run, so far only in its journal.
pub struct Unsaved {
    pub results: Results,
    store: Store,
    journal: Journal,
    sources: Files,
    /// Storing it would replace the baseline that it failed against.
    aside: bool,
}

pub struct Saved {
    pub committed: Committed,
    pub cells: usize,
    pub reused: usize,
    /// The baseline that a failed gate left as it was.
    pub spared: Option<PathBuf>,
}

/// `None` when there is nothing to resume, and no reason to start over.
pub async fn run(
    request: &RunRequest,
    options: &Options,
    reporter: Reporter<'_>,
) -> Result<Option<Unsaved>> {
    let (suite, mut plan) = Suite::load_selection(&request.filter.suites, &request.filter)?;
    if let Some((index, count)) = request.shard {
        plan.keep_shard(index, count);
    }
    let selection =
        (request.filter.names_any() || request.shard.is_some()).then(|| plan.selection());
    let found = request.resume.map(|typed| resume::find(&request.out, selection.as_ref(), typed));
    let (mut options, mut journal, mut baseline_path) = (*options, None, request.baseline.clone());
    match found.transpose()? {
        None => {}
        Some(Found::Journal(found)) => {
            (plan, options) = resume::restore(&found, &suite, &request.filter, &options)?;
            baseline_path = baseline_path.or(found.baseline.clone());
            journal = Some(*found);
        }
        Some(Found::Contradicted(how)) if selection.is_none() => {
            let advice = "leave that option out to finish it, or leave out --resume to start over";
            bail!(InputError::new(how).hint(advice));
        }
        Some(Found::Contradicted(how)) => (reporter.notify)(format!("{how}; starting over")),
        Some(Found::Nothing) => {
            (reporter.notify)(format!("{} has no such unfinished run", request.out.display()));
            // With no selection to go by, starting over would replace every stored cell.
            // A gate, though, must not pass unrun.
            let stored = evidence::path_of(&request.out);
            if selection.is_none() && baseline_path.is_none() && stored.exists() {
                return Store::open(&request.out).map(|_| None);
            }
        }
    }

    let baseline_path = baseline_path.as_deref();
    let baseline = baseline_path.map(evidence::load).transpose().map_err(input::bad)?;
    suite.spare_compiling(&mut plan, baseline.as_ref());
    drop(suite);
    let store = Store::open(&request.out)?;
    let stored = request.reuse.then(|| store.with_bundles()).transpose().map_err(input::bad)?;
    let start = Start { journal, stored, baseline: baseline_path };
    let mut unsaved = journalled(store, start, &plan, &options, reporter).await?;
    if let Some((baseline, path)) = baseline.zip(baseline_path) {
        unsaved.gate(&baseline, path);
    }
    Ok(Some(unsaved))
}

/// What a run starts with.
#[derive(Default)]
struct Start<'a> {
    journal: Option<Journal>,
    stored: Option<Results>,
    baseline: Option<&'a Path>,
}

/// Runs a plan as it is, with nothing taken over.
pub async fn run_plan(
    store: Store,
    plan: &Plan,
    options: &Options,
    reporter: Reporter<'_>,
) -> Result<Unsaved> {
    journalled(store, Start::default(), plan, options, reporter).await
}

async fn journalled(
    store: Store,
    Start { mut journal, stored, baseline }: Start<'_>,
    plan: &Plan,
    options: &Options,
    reporter: Reporter<'_>,
) -> Result<Unsaved> {
    let mut earlier = Earlier { stored, ..Earlier::default() };
    if let Some(journal) = &mut journal {
        earlier.finished = journal.read_cells().map_err(input::bad)?;
        earlier.run = Some(journal.run.clone());
        let (run, cells) = (&journal.run.id, earlier.finished.len());
        (reporter.notify)(format!("resuming {run}, which has {cells} cells"));
    }
    let record = |event: &Event| match (event, &mut journal) {
        (Event::Started { run, .. }, none @ None) => {
            Journal::create(&store.folder, run, baseline).map(|new| *none = Some(new))
        }
        (Event::CellFinished { cell, .. }, Some(journal)) => journal.append(cell),
        _ => Ok(()),
    };
    let results = schedule::drive(plan, options, earlier, reporter, record).await;
    match (results, journal) {
        (Ok(results), Some(journal)) => {
            Ok(Unsaved { results, store, journal, sources: plan.sources(), aside: false })
        }
        (Ok(_), None) => Err(anyhow!("the run never started")),
        (Err(error), Some(_)) if !input::is_bad(&error) => Err(resumable(error)),
        (Err(error), _) => Err(error),
    }
}

impl Unsaved {
    fn gate(&mut self, baseline: &Results, path: &Path) {
        let own = self.results.runs.iter().position(|run| run.id == self.journal.run.id);
        let own = own.expect("results hold the run that made them");
        let gate = diff::gate(baseline, &self.results, &self.results.runs[own]);
        self.aside = (gate.diff.fails() || self.results.has_error()) && self.store.holds(path);
        self.results.runs[own].gate = Some(gate);
    }

    /// From the baseline.
    pub fn diff(&self) -> Option<&Diff> {
        let own = self.results.runs.iter().find(|run| run.id == self.journal.run.id)?;
        Some(&own.gate.as_ref()?.diff)
    }

    pub fn save(self) -> Result<Saved> {
        let Unsaved { results, store, journal, sources, aside } = self;
        let cells = results.cells.len();
        let reused = results.cells.iter().filter(|cell| cell.reused).count();
        let commit = if aside { Store::commit_aside } else { Store::commit };
        let committed = commit(&store, journal, results, sources).map_err(resumable)?;
        Ok(Saved { committed, cells, reused, spared: aside.then(|| store.results_path()) })
    }
}

/// For a run that ended early, and whose journal is whole.
fn resumable(error: anyhow::Error) -> anyhow::Error {
    let advice = "the finished cells are kept, and `matrix run --resume` goes on from them";
    match error.is::<Interrupted>() {
        true => Interrupted(Some(advice)).into(),
        false => anyhow!("{error:#}; {advice}"),
    }
}
