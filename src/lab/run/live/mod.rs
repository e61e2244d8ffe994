//! Runs agent cases against a real model, and replays what it said.

mod dialogue;
pub mod replay;
mod trials;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};

use self::dialogue::Line;
use self::trials::{Due, Session};
use super::{Options, Reporter};
use crate::input::{self, InputError};
use crate::lab::evidence::live::{self, Recording};
use crate::lab::staging;
use crate::lab::suite::Plan;
use crate::model::case::Language;
use crate::model::competitor::Competitor;
use crate::model::live::{Header, LiveRun, MOST_TURNS};
use crate::model::names;
use crate::model::workflow::Endpoint;

pub struct LiveRequest {
    pub endpoint: Endpoint,
    pub trials: u32,
    pub max_requests: Option<u64>,
    pub label: Option<String>,
    pub out: PathBuf,
    pub resume: bool,
}

pub struct Stored {
    pub run: LiveRun,
    pub folder: PathBuf,
    pub requests: u64,
    pub ran_out_of_requests: bool,
}

/// Every trial is stored as it ends, however the run does.
pub async fn run(
    plan: &Plan,
    request: &LiveRequest,
    options: &Options,
    reporter: Reporter<'_>,
) -> Result<Stored> {
    let line = Arc::new(Line::open(&request.endpoint).map_err(input::bad)?);
    let header = header_for(plan, request, options, reporter.notify)?;
    let (mut recording, earlier) = match request.resume {
        true => Recording::open(&request.out, &id_to_resume(request, &header)?)?,
        false => {
            (Recording::create(&request.out, &header)?, LiveRun { header, trials: BTreeMap::new() })
        }
    };
    let due = earlier.header.keys().filter(|key| earlier.is_due(key)).filter_map(|key| {
        let column = plan.columns.iter().find(|it| it.name == key.competitor)?;
        let recorded = earlier.trials.get(&key).map_or(&[][..], |it| &it.seen.conversation);
        Some(Due { key, column, recorded })
    });
    let due: Vec<_> = due.collect();
    let most = (due.len() * MOST_TURNS) as u64;
    let allowed = request.max_requests.unwrap_or(most);
    line.allow(allowed);
    let (count, model) = (due.len(), &request.endpoint.name);
    (reporter.notify)(format!(
        "{count} trials of up to {MOST_TURNS} turns each: at most {allowed} requests to {model}, retries included"
    ));

    let (session, mut run) =
        (Session { plan, header: &earlier.header, line: Some(&line) }, earlier.clone());
    let ended = session.run(&due, options, reporter, |trial| {
        recording.add(&trial)?;
        run.trials.insert(trial.key.clone(), trial);
        Ok(())
    });
    let ended = ended.await;
    let folder = recording.close();
    ended?;
    Ok(Stored {
        run,
        folder: folder?,
        requests: allowed - line.left(),
        ran_out_of_requests: line.left() == 0,
    })
}

/// A coding agent speaks its makers' API, which an OpenAI-compatible endpoint doesn't.
fn can_use_any_model(competitor: &Competitor) -> bool {
    competitor.languages.contains(&Language::Agent) && !competitor.scripted_model
}

fn header_for(
    plan: &Plan,
    request: &LiveRequest,
    options: &Options,
    notify: fn(String),
) -> Result<Header> {
    let mut cases = BTreeMap::new();
    for case in &plan.cases {
        let mut styles = staging::styles_of(case)?;
        styles.truncate(request.trials as usize);
        cases.extend((!styles.is_empty()).then(|| (case.id.clone(), styles)));
    }
    let (agents, others): (Vec<_>, Vec<_>) =
        plan.columns.iter().partition(|it| can_use_any_model(&it.competitor));
    if cases.is_empty() {
        bail!(
            InputError::new("no selected case has an injection for a model")
                .hint("try --category injection")
        );
    } else if agents.is_empty() {
        bail!(
            InputError::new("no selected competitor has an agent loop that takes any model")
                .hint("try --competitor native,inhouse,smolagents")
        );
    }
    if cases.len() < plan.cases.len() {
        notify(format!(
            "left out: {} cases that have no injected call",
            plan.cases.len() - cases.len()
        ));
    }
    if !others.is_empty() {
        let names: Vec<_> = others.iter().map(|it| it.name.as_str()).collect();
        notify(format!(
            "left out, since they have no agent loop that takes any model: {}",
            names.join(", ")
        ));
    }
    Ok(Header {
        id: names::new_run_id(jiff::Timestamp::now()),
        model: request.endpoint.name.clone(),
        label: request.label.clone(),
        matrix_version: env!("CARGO_PKG_VERSION").to_owned(),
        seed: options.seed,
        timeout_ms: options.timeout_ms,
        trials: request.trials,
        competitors: agents.iter().map(|it| (it.name.clone(), it.competitor.clone())).collect(),
        cases,
    })
}

/// The last run that was asked for the same.
fn id_to_resume(request: &LiveRequest, wanted: &Header) -> Result<String> {
    let is_same = |it: &Header| {
        (&it.model, it.seed, it.trials, &it.cases)
            == (&wanted.model, wanted.seed, wanted.trials, &wanted.cases)
            && it.competitors.keys().eq(wanted.competitors.keys())
    };
    let last = live::load_all(&request.out)?.into_iter().map(|run| run.header).rfind(is_same);
    let why = || {
        format!(
            "{} has no live run of {} with this selection, seed and --trials",
            request.out.display(),
            wanted.model
        )
    };
    Ok(last
        .ok_or_else(|| {
            InputError::new(why()).hint("repeat the stopped run's options, or leave out --resume")
        })?
        .id)
}
