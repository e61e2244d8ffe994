//! What the cells of a run share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result, bail};
use tokio::sync::{OnceCell, Semaphore};
use tokio_util::sync::CancellationToken;

use super::{Event, Listener, Options};
use crate::lab::engine::{Engine, EngineLost, Kit, Model, NESTED_TRIAL, Needs, Stage};
use crate::lab::image::{self, Cache};
use crate::lab::suite::Plan;
use crate::model::job::{Compiled, Job, Report, Work};
use crate::model::layout;
use crate::model::observation::Ending;
use crate::model::results::{Cell, EngineKind};

/// The cache, and the engine that the options ask for.
pub async fn open_lab(
    plan: &Plan,
    options: &Options,
    notify: fn(String),
) -> Result<(Engine, Cache)> {
    let cache = Cache::open()?.with_notices(notify);
    let (engine, passed_over) = Engine::open(options.engine, &cache, needs_of(plan)).await?;
    passed_over.into_iter().for_each(notify);
    notify(format!("engine: {}", engine.kind()));
    Ok((engine, cache))
}

pub fn needs_of(plan: &Plan) -> Needs {
    Needs {
        nested_namespaces: plan.columns.iter().any(|it| it.competitor.nested_namespaces)
            || plan.cases.iter().any(|case| case.nested_namespaces),
        capabilities: plan.cases.iter().any(|case| case.fixture.has_network()),
    }
}

pub struct Shared<'a> {
    pub plan: &'a Plan,
    pub options: &'a Options,
    pub engine: &'a Engine,
    pub cache: &'a Cache,
    pub kit: Kit,
    /// The C compiler's image. A failure is kept too, or each cell would try the build again.
    pub compiler: OnceCell<Result<Stage, String>>,
    /// By the digest of the source.
    pub compiled: Mutex<HashMap<String, Arc<OnceCell<Compiled>>>>,
    pub slots: Semaphore,
    pub cancel: &'a CancellationToken,
    pub listener: Listener<'a>,
    pub finished: Mutex<HashMap<(String, String), Cell>>,
    /// Why the run had to stop, when the fault is no one cell's.
    pub breakdown: OnceLock<String>,
}

impl<'a> Shared<'a> {
    pub fn new(
        plan: &'a Plan,
        options: &'a Options,
        (engine, cache): (&'a Engine, &'a Cache),
        cancel: &'a CancellationToken,
        listener: Listener<'a>,
    ) -> Result<Self> {
        Ok(Shared {
            plan,
            options,
            engine,
            cache,
            kit: Kit::pack(cache)?,
            compiler: OnceCell::new(),
            compiled: Mutex::default(),
            slots: Semaphore::new(options.jobs),
            cancel,
            listener,
            finished: Mutex::default(),
            breakdown: OnceLock::new(),
        })
    }

    /// A recipe's image, with the witness.
    pub async fn stage(&self, recipe: &str, version: Option<&str>) -> Result<Stage> {
        let listener = self.listener;
        let progress = |progress: &str| listener(Event::Building(progress));
        let build = image::build(self.cache, &self.plan.recipes, recipe, version, &progress);
        let image = self.cancel.run_until_cancelled(build).await.context("interrupted")??;
        let mounts = vec![(self.kit.tree.clone(), layout::KIT_DIR)];
        Ok(Stage { image, mounts, witness: self.kit.witness.clone() })
    }

    /// Only a cell can show whether Docker's host allows it. The embedded engine was tried when it opened.
    pub async fn try_nesting(&self) -> Result<()> {
        let nesting = self.plan.columns.iter().find(|it| it.competitor.nested_namespaces);
        let Some(planned) = nesting.filter(|_| self.engine.kind() == EngineKind::Docker) else {
            return Ok(());
        };
        let version_command = ["bwrap"].into_iter().chain(NESTED_TRIAL).map(String::from).collect();
        let work = Work::Preflight { version_command };
        let trial = async {
            let stage = self.stage(&planned.competitor.image, planned.version.as_deref()).await?;
            self.run_job(&stage, Job { nested_namespaces: true, work, ..Job::default() }).await
        };
        // Any other failure is the column's own, and its cells will show it.
        match trial.await {
            Ok(Report::Preflight { version: Some(step), .. }) if step.ending == Ending::Exit(1) => {
                bail!(
                    "docker: cells start, but {} can't make namespaces inside one ({}); leave it out with \
                     --competitor, or see what `matrix doctor` says of the embedded engine",
                    planned.name,
                    step.last_words()
                )
            }
            _ => Ok(()),
        }
    }

    /// Runs one container, once a slot is free.
    pub async fn run_job(&self, stage: &Stage, job: Job) -> Result<Report> {
        self.run_with(None, stage, job).await
    }

    pub async fn run_with<'j>(
        &'j self,
        model: Option<Model<'j>>,
        stage: &'j Stage,
        job: Job,
    ) -> Result<Report> {
        let _slot = self.slots.acquire().await?;
        if self.cancel.is_cancelled() {
            bail!("interrupted");
        }
        let job = Job { timeout_ms: self.options.timeout_ms, live: model.is_some(), ..job };
        self.engine.run(model, stage, &job, self.cancel).await.inspect_err(|error| {
            if error.is::<EngineLost>() {
                self.breakdown.get_or_init(|| format!("{error:#}"));
                self.cancel.cancel();
            }
        })
    }
}
