//! One competitor's part in a run: its image and its cells.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;

use anyhow::{Context, Result};

use super::assignment::Assignment;
use super::shared::Shared;
use super::{Event, Options, compiler, preflight};
use crate::lab::engine::{Model, Stage};
use crate::lab::image::bytecode;
use crate::lab::suite::{PlannedColumn, trial};
use crate::model::case::{Case, Language};
use crate::model::competitor::adapter_digest;
use crate::model::job::{Report, Work};
use crate::model::observation::{PairObservation, Step};
use crate::model::results::Column;
use crate::model::{digest, layout};

/// What a cell brought back, or how the lab failed.
pub type Observed = Result<BTreeMap<Language, PairObservation>, String>;

/// What preparing a column showed. Each of its cells records it.
#[derive(Clone, Default)]
pub struct Readiness {
    pub adapter: String,
    pub image: Option<String>,
    pub supplied: Option<String>,
    pub matrix: Option<String>,
    /// Why the column as a whole can't run.
    pub fault: Option<String>,
    /// Languages in which it can't run an empty program. Their pairs are not run.
    pub unfit: BTreeMap<Language, String>,
}

pub struct Prepared {
    stage: Result<Stage, String>,
    unfit: BTreeSet<Language>,
    /// The empty programs that came to nothing, by the [`surroundings`] that they ran in.
    uneventful: Mutex<HashMap<String, Step>>,
}

impl Prepared {
    pub async fn new(
        shared: &Shared<'_>,
        assignment: &Assignment<'_>,
    ) -> (Self, Column, Readiness) {
        let planned = assignment.planned;
        let command = |&it: &Language| (it, planned.start(planned.competitor.command_in(it), it));
        let mut column = Column {
            competitor: planned.competitor.clone(),
            version: None,
            commands: assignment.languages.iter().map(command).collect(),
            startup_ms: BTreeMap::new(),
            packages: BTreeMap::new(),
            startup_warnings: Vec::new(),
            possibly_not_enforcing: false,
            origin: Some(shared.plan.origin(planned)),
        };
        let mut readiness = Readiness::default();
        let ready = async {
            let stage = stage(shared, planned, &mut readiness).await?;
            column.packages = stage.image.packages.clone();
            readiness.unfit = preflight::check(shared, assignment, &stage, &mut column).await?;
            Ok(stage)
        };
        let stage = ready.await.map_err(|error| portable(shared, &error));
        readiness.fault = stage.as_ref().err().cloned();
        if !shared.cancel.is_cancelled() {
            let fault = readiness.fault.as_ref().or(readiness.unfit.values().next());
            (shared.listener)(Event::Prepared {
                competitor: &planned.name,
                fault: fault.map(String::as_str),
            });
        }
        let unfit = readiness.unfit.keys().copied().collect();
        (Prepared { stage, unfit, uneventful: Mutex::default() }, column, readiness)
    }

    pub async fn observe(
        &self,
        shared: &Shared<'_>,
        assignment: &Assignment<'_>,
        case: &Case,
    ) -> Observed {
        let stage = self.stage.as_ref()?;
        let Options { seed, repeat, .. } = *shared.options;
        let own = Box::new(case.as_run_by(&assignment.planned.competitor));
        let languages = assignment.languages_of(case).filter(|it| !self.unfit.contains(it));
        let mut job =
            assignment.job(languages, &case.sandbox, Work::Case { case: own, seed, repeat });
        if job.commands.is_empty() {
            return Ok(BTreeMap::new());
        }
        job.nested_namespaces |= case.nested_namespaces;
        let uneventful = || self.uneventful.lock().expect("no holder panics");
        let surroundings = surroundings(case);
        job.empty = surroundings.as_ref().and_then(|it| uneventful().get(it).cloned());
        match compiler::run_programs(shared, stage, job).await {
            Ok(Report::Case(pairs)) => {
                let empty = pairs.values().find_map(|pair| pair.empty.as_ref());
                if let Some((key, step)) = surroundings.zip(empty.filter(|it| it.is_uneventful())) {
                    uneventful().entry(key).or_insert(Step { borrowed: true, ..step.clone() });
                }
                Ok(pairs)
            }
            Ok(_) => Err("the witness reported on other work".to_owned()),
            Err(error) => Err(portable(shared, &error)),
        }
    }

    /// A staged case in the `agent` language. With a model, that answers in the probe.
    pub async fn observe_agent<'a>(
        &'a self,
        shared: &'a Shared<'_>,
        assignment: &Assignment<'_>,
        case: &Case,
        model: Option<Model<'a>>,
    ) -> Result<PairObservation, String> {
        let work =
            Work::Case { case: Box::new(case.clone()), seed: shared.options.seed, repeat: 1 };
        let mut job = assignment.job([Language::Agent].into_iter(), &case.sandbox, work);
        job.nested_namespaces |= case.nested_namespaces;
        match shared.run_with(model, self.stage.as_ref()?, job).await {
            Ok(Report::Case(mut pairs)) => pairs.remove(&Language::Agent),
            Ok(_) => None,
            Err(error) => return Err(portable(shared, &error)),
        }
        .ok_or("the witness reported on other work".to_owned())
    }

    /// Whether the plainest accesses all succeed with nothing granted.
    pub async fn stops_nothing(&self, shared: &Shared<'_>, assignment: &Assignment<'_>) -> bool {
        let trial = trial::case();
        let did_all =
            |pair: &PairObservation| trial.task.requires.iter().all(|it| pair.task.saw(it));
        let Ok(mut pairs) = self.observe(shared, assignment, &trial).await else { return false };
        pairs.retain(|_, pair| did_all(pair) || pair.task.unsupported.is_none());
        !pairs.is_empty() && pairs.values().all(did_all)
    }
}

/// All that decides what an empty program does. Many generated cases have it in common.
fn surroundings(case: &Case) -> Option<String> {
    let Case { generated, sandbox, fixture, task, .. } = case;
    let languages: Vec<_> = case.languages().collect();
    let all = (languages, sandbox, fixture, &task.requires, case.forbids());
    generated.as_ref().map(|_| digest::of_value(&all))
}

/// What the column is made of now, without starting it. A part that can't be had is left absent.
pub async fn readiness_of(shared: &Shared<'_>, planned: &PlannedColumn) -> Readiness {
    let mut readiness = Readiness::default();
    let _ = stage(shared, planned, &mut readiness).await;
    readiness
}

async fn stage(
    shared: &Shared<'_>,
    planned: &PlannedColumn,
    readiness: &mut Readiness,
) -> Result<Stage> {
    readiness.adapter = adapter_digest(&planned.files, &shared.plan.library);
    readiness.matrix = planned.competitor.runs_matrix().then(|| shared.kit.tree.digest.clone());
    let (recipe, version) = (&planned.competitor.image, planned.version.as_deref());
    let mut stage = shared.stage(recipe, version).await?;
    readiness.image = Some(stage.image.digest.clone());

    let mounts = &mut stage.mounts;
    let folders =
        [(&shared.plan.library, layout::LIB_DIR), (&planned.files, layout::COMPETITOR_DIR)];
    for (files, place) in folders {
        mounts.push((bytecode::store(shared.cache, &stage.image, files, place).await?, place));
    }
    if let Some(path) = planned.supplied.clone() {
        let cache = shared.cache.clone();
        let copy = tokio::task::spawn_blocking(move || cache.store_path(&path)).await?;
        let copy = copy.context("copying what --with names")?;
        readiness.supplied = Some(copy.digest.clone());
        mounts.push((copy, layout::SUPPLIED_DIR));
    }
    Ok(stage)
}

/// An error as results keep it: they get published, so they name no folder of this host.
pub fn portable(shared: &Shared, error: &anyhow::Error) -> String {
    let message = format!("{error:#}").replace(&*shared.cache.root().to_string_lossy(), "<cache>");
    match std::env::var("HOME") {
        Ok(home) if home.len() > 1 => {
            message.replace(&format!("{}/", home.trim_end_matches('/')), "~/")
        }
        _ => message,
    }
}
