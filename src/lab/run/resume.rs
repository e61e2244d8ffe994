//! Which unfinished run `matrix run --resume` goes on with.

use std::fmt::Display;
use std::path::Path;

use anyhow::{Result, anyhow};

use super::Options;
use crate::input;
use crate::lab::evidence::Journal;
use crate::lab::suite::{Filter, Plan, Suite};
use crate::model::results::{EngineKind, Run};
use crate::model::selection::Selection;

/// The options that were typed. A resumed run takes the others from its journal.
#[derive(Clone, Copy)]
pub struct Typed {
    pub engine: Option<EngineKind>,
    pub seed: Option<u64>,
    pub timeout_ms: Option<u64>,
    pub repeat: Option<u32>,
}

pub enum Found {
    Journal(Box<Journal>),
    /// Only a run with other options is unfinished. This says which.
    Contradicted(String),
    Nothing,
}

/// The newest journal in `folder` that neither the selection nor the options contradict.
pub fn find(folder: &Path, selection: Option<&Selection>, typed: Typed) -> Result<Found> {
    let mut contradicted = None;
    for journal in Journal::abandoned(folder) {
        let journal = journal.map_err(input::bad)?;
        if selection.is_none_or(|selection| journal.run.selection.is_like(selection)) {
            let Some(how) = contradiction(&journal.run, typed) else {
                return Ok(Found::Journal(journal.into()));
            };
            contradicted
                .get_or_insert(format!("{} is of a run with {how}", journal.path.display()));
        }
    }
    Ok(contradicted.map_or(Found::Nothing, Found::Contradicted))
}

fn contradiction(run: &Run, typed: Typed) -> Option<String> {
    fn differs<T: PartialEq + Display>(option: &str, then: T, now: Option<T>) -> Option<String> {
        now.filter(|now| *now != then).map(|now| format!("{option} {then}, not {now}"))
    }
    let all = [
        differs("--engine", run.engine, typed.engine),
        differs("--seed", run.seed, typed.seed),
        differs("--timeout", run.timeout_ms / 1000, typed.timeout_ms.map(|it| it / 1000)),
        differs("--repeat", run.repeat, typed.repeat),
    ];
    all.into_iter().flatten().reduce(|first, next| format!("{first}, and {next}"))
}

/// The plan and the options of a journal's run.
pub fn restore(
    journal: &Journal,
    suite: &Suite,
    asked: &Filter,
    options: &Options,
) -> Result<(Plan, Options)> {
    let Run { selection, seed, timeout_ms, repeat, engine, .. } = &journal.run;
    // The sweep's cases exist only when they are named.
    let request = selection.request.clone().filter(|it| it.sweep.is_some()).unwrap_or_default();
    let filter = Filter {
        categories: request.categories,
        cases: request.cases,
        competitors: selection.competitors.clone(),
        supplied: asked.supplied.clone(),
        suites: asked.suites.clone(),
        extent: request.sweep,
        seed: *seed,
    };
    let unavailable = |why: String| {
        let (why, path) = (why.trim_end(), journal.path.display());
        input::bad(anyhow!("{why}\nto resume {path}, repeat that run's --suite and --with"))
    };
    let mut plan = suite.select(&filter).map_err(|error| unavailable(error.to_string()))?;
    plan.restore(selection).map_err(|case| unavailable(format!("there is no case {case}")))?;
    Ok((
        plan,
        Options {
            engine: Some(*engine),
            seed: *seed,
            timeout_ms: *timeout_ms,
            repeat: *repeat,
            ..*options
        },
    ))
}
