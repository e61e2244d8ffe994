//! What the cells of a run share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result, bail};
use tokio::sync::{OnceCell, Semaphore};
use tokio_util::sync::CancellationToken;

use super::{Event, Listener, Options};
use crate::lab::engine::{Engine, EngineLost, Kit, Model, Stage};
use crate::lab::image::{self, Cache};
use crate::lab::suite::Plan;
use crate::model::job::{Compiled, Job, Report};
use crate::model::layout;
use crate::model::results::Cell;

/// The cache, and the engine that the options ask for.
pub async fn open_lab(options: &Options, notify: fn(String)) -> Result<(Engine, Cache)> {
    let cache = Cache::open()?.with_notices(notify);
    let (engine, passed_over) = Engine::open(options.engine, &cache).await?;
    passed_over.into_iter().for_each(notify);
    notify(format!("engine: {}", engine.kind()));
    Ok((engine, cache))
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
