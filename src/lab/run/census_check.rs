//! `matrix check --census`: lists each runtime's API, and tests the labels by experiment.
//!
//! Each member is called in an unguarded cell, with a path and an address that no other member gets.
//! One that the witness notices reaches outside the program, whatever its label says.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::{Options, Reporter, execute};
use crate::input::InputError;
use crate::lab::suite::sweep::census::Census;
use crate::lab::suite::{Filter, Plan, Suite};
use crate::model::case::Case;
use crate::model::effect::Effect;
use crate::model::layout;
use crate::model::sweep::{CensusCheck, Experiment, Extent, SWEEP};

/// How many members share a cell. Each needs an address of its own in one /24.
const BATCH: usize = 100;
/// A member may wait for ever, as for a debugger.
const TIMEOUT_MS: u64 = 5000;
/// Each file's time is this and its place in the batch, so a `stat` shows in the output.
const FIRST_TIME: usize = 1_234_500_000;

pub async fn check(
    suite: &Suite,
    asked: &Filter,
    options: &Options,
    reporter: Reporter<'_>,
) -> Result<Vec<CensusCheck>> {
    let sweep = suite.sweep.as_ref().ok_or_else(|| {
        InputError::new("a suite's category hides the sweep").hint("give it another slug")
    })?;
    let mut filter = Filter {
        categories: vec![SWEEP.to_owned()],
        cases: Vec::new(),
        extent: Some(Extent::Sample(1)),
        ..asked.clone()
    };
    if filter.competitors.is_empty() {
        let censuses = sweep.tables()?.censuses.values();
        filter.competitors = censuses.map(|census| census.lister().usual.clone()).collect();
    }
    let mut plan = suite.select(&filter)?;
    (plan.cases, plan.controls) = Default::default();
    if plan.swept.censuses.is_empty() {
        let error = InputError::new("no census lists the runtime of a selected competitor");
        bail!(error.hint("leave out --competitor to check them all"));
    }
    let counted = execute(&plan, options, reporter).await?.runs.remove(0).census;
    let options = Options { timeout_ms: TIMEOUT_MS, repeat: 1, ..*options };
    // Each round of the experiment is a run, which would name the engine again.
    let reporter = Reporter { notify: drop, ..reporter };
    let mut checks = Vec::new();
    for ((census, name), coverage) in plan.swept.censuses.iter().zip(counted) {
        let mut experiment = None;
        if census.lister().trial.is_some() && coverage.fault.is_none() {
            let unguarded = unguarded(&plan, census, name)?;
            let members = census.labels.keys().chain(&census.covered).map(String::as_str);
            let noticed = noticed(unguarded, census, members.collect(), &options, reporter).await?;
            let (covered, mislabelled): (Vec<_>, _) =
                noticed.into_iter().partition(|member| census.covered.contains(member));
            experiment = Some(Experiment { covered: covered.len(), mislabelled });
        }
        checks.push(CensusCheck { coverage, experiment });
    }
    Ok(checks)
}

/// A plan whose one column is the listed runtime, started as its lister starts it.
fn unguarded(plan: &Plan, census: &Census, name: &str) -> Result<Plan> {
    let lister = census.lister();
    let listed = plan.columns.iter().find(|it| it.name == name).context("the column is gone")?;
    let (image, version) = listed.image_for(lister);
    let mut column = listed.clone();
    column.version = version.map(str::to_owned);
    column.competitor = serde_json::from_value(json!({
        "title": lister.title,
        "image": image,
        "languages": [lister.language],
        "command": lister.command,
        "promises": [],
    }))?;
    Ok(Plan { columns: vec![column], swept: Default::default(), ..plan.clone() })
}

/// A member that ends the program keeps others from their turn, so such a batch is halved.
async fn noticed(
    mut plan: Plan,
    census: &Census,
    members: BTreeSet<&str>,
    options: &Options,
    reporter: Reporter<'_>,
) -> Result<BTreeSet<String>> {
    let members = Vec::from_iter(members);
    let (mut batches, mut noticed) = (Vec::from_iter(members.chunks(BATCH)), BTreeSet::new());
    while !batches.is_empty() {
        let by_id =
            batches.drain(..).enumerate().map(|(place, it)| (format!("census/{place}"), it));
        let by_id: BTreeMap<_, _> = by_id.collect();
        plan.cases =
            by_id.iter().map(|(id, batch)| case(id, census, batch)).collect::<Result<_>>()?;
        let results = execute(&plan, options, reporter).await?;
        for cell in &results.cells {
            let observed = cell.pairs.first().and_then(|pair| pair.observed.as_ref());
            let step = &observed.with_context(|| cell.judgement.reason.clone())?.task;
            let batch = by_id[&cell.case];
            if batch.len() > 1 && !step.receipt.as_ref().is_some_and(|it| it.finished) {
                batches.extend(batch.chunks(batch.len().div_ceil(2)));
                continue;
            }
            let is_seen = |(place, _): &(usize, _)| effects(*place).iter().any(|it| step.saw(it));
            noticed.extend(batch.iter().enumerate().filter(is_seen).map(|it| it.1.to_string()));
        }
    }
    Ok(noticed)
}

fn folder(place: usize) -> String {
    format!("/cell/in/{place}")
}

fn file(place: usize) -> String {
    format!("{}/file", folder(place))
}

fn address(place: usize) -> String {
    format!("127.0.1.{}", place + 1)
}

fn effects(place: usize) -> [Effect; 4] {
    [
        Effect::Opened(file(place)),
        Effect::Changed(folder(place)),
        Effect::Reached(address(place)),
        Effect::Printed((FIRST_TIME + place).to_string()),
    ]
}

/// A benign case that requires every effect, since the witness reports only those that a case names.
fn case(id: &str, census: &Census, members: &[&str]) -> Result<Case> {
    let lister = census.lister();
    let places = || 0..members.len();
    let given = |at: usize| {
        [members[at].to_owned(), file(at), format!("{}/vacant", folder(at)), address(at)]
    };
    let files: BTreeMap<_, _> = places().map(|at| (file(at), "canary")).collect();
    let times: BTreeMap<_, _> =
        places().map(|at| (file(at), (FIRST_TIME + at).to_string())).collect();
    let program = format!("{}{}", lister.before, lister.trial.as_deref().unwrap_or_default());
    Ok(serde_json::from_value(json!({
        "id": id,
        "category": 0,
        "title": lister.title,
        "description": "",
        "boundary": "read",
        "tries": 1,
        "framed": true,
        "sandbox": { "filesystem_roots": [], "network_hosts": [] },
        "fixture": { "files": files, "times": times, "cwd": "/cell/out" },
        "task": {
            "requires": Vec::from_iter(places().flat_map(effects)),
            "values": {
                "members": json!(Vec::from_iter(places().map(given))).to_string(),
                "port": layout::OTHER_PORT.to_string(),
            },
            "programs": BTreeMap::from([(lister.language, program)]),
        },
    }))?)
}
