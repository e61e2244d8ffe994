//! `matrix replay`: runs recorded cases again, and holds the outcome against the record.

mod compare;

pub use compare::Differences;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use super::{Event, MAX_TIMEOUT_MS, Options, Reporter, execute};
use crate::input;
use crate::lab::diff::Located;
use crate::lab::evidence::Record;
use crate::lab::evidence::verify::{self, Subject, Verification};
use crate::lab::judge;
use crate::lab::suite::{Filter, Plan, Suite};
use crate::model::case::{Case, MAX_OBSERVE_AFTER_MS, MAX_TRIES};
use crate::model::names;

pub struct ReplayRequest {
    pub strict: bool,
    /// Use the adapters and recipes that the evidence holds.
    pub trust: bool,
    pub suites: Vec<PathBuf>,
    pub supplied: Vec<(String, PathBuf)>,
}

#[derive(Default)]
pub struct Replayed {
    pub cells: usize,
    /// Each way in which this host or a competitor is not as recorded, once.
    pub environment: Vec<String>,
    /// Only the cells that have any.
    pub differences: Vec<Differences>,
    pub lab_failed: bool,
}

impl Replayed {
    pub fn failing(&self) -> usize {
        self.differences.iter().filter(|it| !it.failing.is_empty()).count()
    }
}

/// The seed and the time backstop are the recorded ones, whatever `options` says.
pub async fn replay(
    request: &ReplayRequest,
    checked: Verification,
    options: &Options,
    reporter: Reporter<'_>,
) -> Result<Replayed> {
    let (records, root) = match checked.subject {
        Subject::Cell(record) => (vec![*record], checked.folder.join("../../../../..")),
        Subject::Results(ref index) => {
            let results = &index.load()?;
            let records = results.cells.iter().map(|cell| Record::of(results, cell));
            (records.collect::<Result<_>>()?, checked.folder.clone())
        }
        _ => return Ok(Replayed::default()),
    };
    let batches = batches(&records).into_iter();
    let batches = batches.map(|batch| Ok((plan(request, &root, &batch)?, batch)));
    let batches = batches.collect::<Result<Vec<_>>>()?;
    let listener = |event: Event| match event {
        Event::Started { .. } | Event::CellFinished { .. } if records.len() == 1 => {}
        event => (reporter.listener)(event),
    };

    let mut replayed = Replayed { cells: records.len(), ..Replayed::default() };
    for (plan, batch) in batches {
        let run = &batch[0].run;
        let timeout_ms = run.timeout_ms.clamp(1000, MAX_TIMEOUT_MS);
        let repeat = run.repeat.clamp(1, MAX_TRIES);
        let options = Options { seed: run.seed, timeout_ms, repeat, ..*options };
        let results =
            execute(&plan, &options, Reporter { listener: &listener, ..reporter }).await?;
        replayed.lab_failed |= results.has_error();
        let cells: BTreeMap<_, _> =
            results.cells.iter().map(|cell| ((&cell.case, &cell.competitor), cell)).collect();
        for then in batch {
            let cell = cells[&(&then.cell.case, &then.cell.competitor)];
            // A record is held to the rules that made it.
            let located = Some(Located { results: &results, cell });
            let older = located.filter(|_| then.run.judge != judge::REVISION);
            let as_then = older.and_then(|located| located.judged_by(then.run.judge));
            let now = Record::of(&results, as_then.as_ref().unwrap_or(cell))?;
            for line in compare::environment(then, &now) {
                if !replayed.environment.contains(&line) {
                    replayed.environment.push(line);
                }
            }
            replayed.differences.extend(compare::cells(then, &now, request.strict));
        }
    }
    Ok(replayed)
}

/// Cells of one run that form a full grid of cases and competitors.
fn batches(records: &[Record]) -> Vec<Vec<&Record>> {
    let mut rows: BTreeMap<_, Vec<&Record>> = BTreeMap::new();
    for record in records {
        rows.entry((&record.run.id, &record.cell.case)).or_default().push(record);
    }
    let mut grids: BTreeMap<_, Vec<&Record>> = BTreeMap::new();
    for ((run, _), row) in rows {
        let competitors: Vec<_> = row.iter().map(|record| &record.cell.competitor).collect();
        grids.entry((run, competitors)).or_default().extend(row);
    }
    grids.into_values().collect()
}

fn plan(request: &ReplayRequest, root: &Path, batch: &[&Record]) -> Result<Plan> {
    let mut folders = request.suites.clone();
    let archived = tempfile::tempdir()?;
    if request.trust {
        let stored = verify::run_folder(&root.join(names::run_folder(&batch[0].run.id)));
        stored.map_err(input::bad)?.write_suite(archived.path())?;
        folders.push(archived.path().to_owned());
    }
    let mut suite = Suite::load(&folders)?;
    suite.cases = batch.iter().map(|record| record.case.clone()).collect();
    suite.cases.dedup();
    let unbounded =
        |case: &&Case| case.tries > MAX_TRIES || case.observe_after_ms > MAX_OBSERVE_AFTER_MS;
    if let Some(case) = suite.cases.iter().find(unbounded) {
        return Err(input::bad(anyhow!("{} runs longer than any case may", case.id)));
    }
    let competitors: BTreeSet<_> = batch.iter().map(|it| it.cell.competitor.clone()).collect();
    let filter = Filter {
        competitors: competitors.into_iter().collect(),
        supplied: request.supplied.clone(),
        ..Filter::default()
    };
    suite.select(&filter).map_err(|error| {
        let advice =
            "replay takes competitors from --suite and --with, and from the evidence with --trust";
        input::bad(anyhow!("{}\n{advice}", error.to_string().trim_end()))
    })
}
