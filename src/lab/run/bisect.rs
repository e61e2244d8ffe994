//! Runs one case on a competitor's releases, to find where its verdict changed.

use std::path::Path;

use anyhow::{Result, bail};
use futures_util::{StreamExt, stream};

use super::search::{Next, Search};
use super::{Event, Options, Reporter, execute, stored};
use crate::lab::evidence::Store;
use crate::lab::image::{self, Cache};
use crate::lab::suite::{Filter, Plan, Suite};
use crate::model::bisection::{Bisection, Tried};
use crate::model::results::Results;
use crate::model::text::excerpt;
use crate::model::verdict::Verdict;
use crate::sys::interrupts::{self, Interrupted};

const BUILDS_AT_ONCE: usize = 2;

pub struct Question<'a> {
    pub suite: &'a Suite,
    /// With the case, and no competitor.
    pub filter: Filter,
    pub competitor: &'a str,
    /// Where the cells are also stored.
    pub out: Option<&'a Path>,
}

impl Question<'_> {
    fn plan(&self, column: String) -> Result<Plan> {
        let mut plan =
            self.suite.select(&Filter { competitors: vec![column], ..self.filter.clone() })?;
        plan.swept.prunes = false;
        plan.expect_one_cell()?;
        Ok(plan)
    }

    /// The results of the one cell, on this release or on the competitor as it was named.
    pub async fn ask(
        &self,
        version: Option<&str>,
        options: &Options,
        reporter: Reporter<'_>,
    ) -> Result<Results> {
        let name = self.competitor;
        let plan = self.plan(version.map_or(name.into(), |version| format!("{name}@{version}")))?;
        let Some(out) = self.out else { return execute(&plan, options, reporter).await };
        let run = stored::run_plan(Store::open(out)?, &plan, options, reporter).await?;
        let results = run.results.clone();
        run.save().map(|_| results)
    }

    /// `releases` are oldest first.
    pub async fn bisect(
        &self,
        releases: &[String],
        options: &Options,
        reporter: Reporter<'_>,
    ) -> Result<Bisection> {
        let (mut search, mut steps, mut case) = (Search::among(releases.len()), Vec::new(), None);
        let (low, high) = loop {
            let at = match search.next() {
                Next::Try(at) => at,
                Next::Done(low, high) => break (low, high),
                Next::TooFew => bail!("fewer than two of these releases could run"),
            };
            // Every step would say the same of the engine.
            let notify = if steps.is_empty() { reporter.notify } else { drop };
            let results =
                self.ask(Some(&releases[at]), options, Reporter { notify, ..reporter }).await?;
            let (cell, version) = (&results.cells[0], releases[at].clone());
            let verdict = cell.verdict();
            let outcome = if verdict == Verdict::Error { "skipped" } else { verdict.into_str() };
            (reporter.notify)(format!("{}: {outcome}", cell.competitor));
            search.seen.insert(at, verdict);
            case = Some(cell.case.clone());
            steps.push(Tried { version, verdict, reason: results.reason_of(cell), skipped: false });
        };
        let (before, after) = (search.seen[&low], search.seen[&high]);
        for step in &mut steps {
            let is_open = [Verdict::Error, Verdict::Inconclusive, Verdict::Unsupported]
                .contains(&step.verdict);
            step.skipped = is_open && ![before, after].contains(&step.verdict);
        }
        let changed = before != after;
        Ok(Bisection {
            format: 1,
            case: case.unwrap_or_default(),
            competitor: self.competitor.to_owned(),
            releases: releases.len(),
            first_changed: changed.then(|| releases[high].clone()),
            last_unchanged: changed.then(|| releases[low].clone()),
            undecided: if changed { releases[low + 1..high].to_vec() } else { Vec::new() },
            before,
            after,
            steps,
        })
    }
}

/// Takes those of the `ranged` releases that don't install out of the selection.
pub async fn skip_uninstallable(
    filter: &mut Filter,
    ranged: &[String],
    reporter: Reporter<'_>,
) -> Result<()> {
    if ranged.is_empty() {
        return Ok(());
    }
    let (_, plan) = Suite::load_selection(&filter.suites, filter)?;
    let (cache, cancel) = (Cache::open()?.with_notices(reporter.notify), interrupts::token()?);
    let progress = |step: &str| (reporter.listener)(Event::Building(step));
    let builds =
        stream::iter(plan.columns.iter().filter(|it| ranged.contains(&it.name))).map(async |it| {
            let (recipe, version) = (&it.competitor.image, it.version.as_deref());
            (&it.name, image::build(&cache, &plan.recipes, recipe, version, &progress).await)
        });
    let built =
        cancel.run_until_cancelled(builds.buffered(BUILDS_AT_ONCE).collect::<Vec<_>>()).await;
    let built = built.ok_or(Interrupted::default())?;
    // If none installs, the fault is the host's, and the run should show it.
    if built.iter().any(|(_, image)| image.is_ok()) {
        for (name, error) in
            built.into_iter().filter_map(|(name, image)| Some((name, image.err()?)))
        {
            (reporter.notify)(format!(
                "{name} is skipped: {}",
                excerpt(&format!("{error:#}"), 300)
            ));
            filter.competitors.retain(|it| it != name);
        }
    }
    Ok(())
}
