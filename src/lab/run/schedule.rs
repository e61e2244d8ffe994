//! Prepares each competitor, runs its cells, and hands what they show to the collector.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use anyhow::{Result, bail, ensure};
use futures_util::{StreamExt, future, stream};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::assignment::Assignment;
use super::collector::{Arrival, Collector, Senseless, why_senseless};
use super::column::Prepared;
use super::shared::{Shared, open_lab};
use super::{Event, Listener, Options, Reporter, census, reuse};
use crate::input::InputError;
use crate::lab::engine::Engine;
use crate::lab::image::Cache;
use crate::lab::judge;
use crate::lab::suite::Plan;
use crate::model::case::Case;
use crate::model::names;
use crate::model::results::{self, Cell, Results, Run};
use crate::sys::interrupts::{self, Interrupted};

/// What a run takes over from others.
#[derive(Default)]
pub struct Earlier {
    /// The unfinished run that this one finishes, and its cells by case and competitor.
    pub run: Option<Run>,
    pub finished: HashMap<(String, String), Cell>,
    /// Results whose unchanged cells need not run again.
    pub stored: Option<Results>,
}

/// `record` has each event first. If it fails, the run ends.
pub async fn drive(
    plan: &Plan,
    options: &Options,
    earlier: Earlier,
    Reporter { listener, notify }: Reporter<'_>,
    record: impl FnMut(&Event) -> Result<()> + Send,
) -> Result<Results> {
    let cancel = interrupts::token()?;
    plan.notices.iter().cloned().for_each(notify);
    let (engine, cache) = open_lab(plan, options, notify).await?;

    let recorder = Mutex::new((record, Ok(())));
    let record_and_tell = |event: Event| {
        let (record, recorded) = &mut *recorder.lock().expect("no holder panics");
        if recorded.is_ok() {
            *recorded = record(&event);
        }
        // A cell is shown only once it is safe, and those that can't be stored aren't worth running.
        match recorded {
            Ok(()) => listener(event),
            Err(_) => cancel.cancel(),
        }
    };
    let results =
        run_columns(plan, earlier, options, &engine, &cache, &cancel, &record_and_tell).await;
    listener(Event::Ended);
    recorder.into_inner().expect("no holder panics").1?;
    results
}

/// No cell is left running, however it ends.
async fn run_columns(
    plan: &Plan,
    earlier: Earlier,
    options: &Options,
    engine: &Engine,
    cache: &Cache,
    cancel: &CancellationToken,
    listener: Listener<'_>,
) -> Result<Results> {
    let mut shared = Shared::new(plan, options, (engine, cache), cancel, listener)?;
    shared.try_nesting().await?;
    shared.finished = Mutex::new(earlier.finished);
    let mut run = describe(&shared);
    if let Some(unfinished) = earlier.run {
        if !reuse::same_conditions(&unfinished, &run) {
            let why = "the unfinished run was made by a matrix that watches or judges cells differently, or on another host";
            bail!(InputError::new(why).hint("resume it there, or run without --resume"));
        }
        run = Run { selection: run.selection, ..unfinished };
    }
    let mut assignments = Assignment::of_plan(plan);
    let reused = match earlier.stored {
        Some(stored) => reuse::take_unchanged(&shared, &run, &mut assignments, stored).await,
        None => Results::default(),
    };
    run.reused.clear();
    for Cell { run: then, competitor, case, .. } in &reused.cells {
        let columns = run.reused.entry(then.clone()).or_default();
        columns.entry(competitor.clone()).or_default().insert(case.clone());
    }
    listener(Event::Started {
        run: &run,
        cells: assignments.iter().map(|assignment| assignment.cases.len()).sum(),
    });

    let mut collector = Collector::new(plan, run, listener);
    // The controls of the sweep go first, so that no column runs what they prune.
    let is_early =
        |it: &Assignment| plan.swept.prunes && !it.planned.competitor.control_for.is_empty();
    let (early, late) = assignments.split_at(assignments.partition_point(is_early));
    let mut prepared = run_together(&shared, early, &mut collector).await;
    prepared.extend(run_together(&shared, late, &mut collector).await);
    collector.set_census(census::take(&shared).await);
    for (assignment, prepared) in assignments.iter().zip(prepared) {
        if collector.behaves_like_the_control(assignment)
            && prepared.stops_nothing(&shared, assignment).await
        {
            collector.flag_as_not_enforcing(assignment);
        }
    }
    if let Some(why) = shared.breakdown.get() {
        bail!("{why}");
    }
    ensure!(!cancel.is_cancelled(), Interrupted::default());
    Ok(collector.close(reused))
}

async fn run_together<'a>(
    shared: &Shared<'_>,
    assignments: &'a [Assignment<'a>],
    collector: &mut Collector<'a>,
) -> Vec<Prepared> {
    let senseless = collector.senseless().clone();
    let (arrivals, mut arrived) = mpsc::unbounded_channel();
    let columns: Vec<_> = assignments
        .iter()
        .map(|assignment| run_column(shared, assignment, &senseless, arrivals.clone()))
        .collect();
    drop(arrivals);
    let record = async {
        while let Some(arrival) = arrived.recv().await {
            // What an interrupt cut short is no observation.
            if !shared.cancel.is_cancelled() {
                collector.record(arrival);
            }
        }
    };
    future::join(future::join_all(columns), record).await.0
}

async fn run_column<'a>(
    shared: &Shared<'_>,
    assignment: &'a Assignment<'a>,
    senseless: &Senseless,
    arrivals: mpsc::UnboundedSender<Arrival<'a>>,
) -> Prepared {
    let send =
        |arrival| assert!(arrivals.send(arrival).is_ok(), "the collector outlives every column");
    let (prepared, column, readiness) = Prepared::new(shared, assignment).await;
    let version = column.version.clone();
    send(Arrival::Prepared(assignment, Box::new(column), readiness.clone()));
    let journalled = |case: &Case| {
        let key = (case.id.clone(), assignment.planned.name.clone());
        let cell = shared.finished.lock().expect("no holder panics").remove(&key)?;
        let holds =
            cell.version == version && reuse::still_holds(&cell, &case.digest(), &readiness);
        let pairs = cell.pairs.into_iter().map(|pair| Some((pair.language, pair.observed?)));
        pairs.collect::<Option<_>>().filter(|_| holds)
    };
    let cell = async |case: &'a Case| {
        if why_senseless(senseless, shared.plan, assignment, case).is_some()
            && !assignment.may_outdo_its_control(shared.plan, case)
        {
            return send(Arrival::Pruned(assignment, case));
        }
        let observed = match journalled(case) {
            Some(pairs) => Ok(pairs),
            None => prepared.observe(shared, assignment, case).await,
        };
        send(Arrival::Cell(assignment, case, observed))
    };
    stream::iter(assignment.cases.iter().copied())
        .for_each_concurrent(shared.options.jobs, cell)
        .await;
    prepared
}

fn describe(shared: &Shared) -> Run {
    let now = jiff::Timestamp::now();
    Run {
        id: names::new_run_id(now),
        started_at: format!("{now:.0}"),
        stored_at: None,
        seed: shared.options.seed,
        timeout_ms: shared.options.timeout_ms,
        repeat: shared.options.repeat,
        engine: shared.engine.kind(),
        engine_version: shared.engine.version(),
        arch: results::arch().to_owned(),
        kernel: shared.engine.kernel().to_owned(),
        emulator: std::env::var("MATRIX_EMULATOR").ok().filter(|it| !it.is_empty()),
        matrix_version: env!("CARGO_PKG_VERSION").to_owned(),
        witness: env!("WITNESS_DIGEST").to_owned(),
        judge: judge::REVISION,
        selection: shared.plan.selection(),
        competitors: BTreeMap::new(),
        reused: BTreeMap::new(),
        gate: None,
        census: Vec::new(),
    }
}
