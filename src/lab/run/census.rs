//! Asks a runtime for the members of its API.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

use super::column::portable;
use super::shared::Shared;
use crate::lab::suite::PlannedColumn;
use crate::lab::suite::sweep::census::Lister;
use crate::model::job::{Job, Report, Work};
use crate::model::sweep::Coverage;

pub async fn take(shared: &Shared<'_>) -> Vec<Coverage> {
    let mut all = Vec::new();
    for (census, name) in &shared.plan.swept.censuses {
        let Some(column) = shared.plan.columns.iter().find(|it| it.name == *name) else { continue };
        let listed = list(shared, census.lister(), column).await;
        all.push(census.coverage(name, &listed.map_err(|error| portable(shared, &error))));
    }
    all
}

async fn list(
    shared: &Shared<'_>,
    lister: &Lister,
    column: &PlannedColumn,
) -> Result<BTreeSet<String>> {
    let (recipe, version) = column.image_for(lister);
    let stage = shared.stage(recipe, version).await?;
    let job = Job {
        commands: [(lister.language, column.fill(&lister.command, lister.language))].into(),
        work: Work::List { program: format!("{}{}", lister.before, lister.list) },
        ..Job::default()
    };
    let Report::Listed { step, stdout } = shared.run_job(&stage, job).await? else {
        bail!("the witness reported on other work");
    };
    ensure!(step.succeeded() && !stdout.is_empty(), "nothing was listed ({})", step.last_words());
    Ok(stdout.lines().map(str::to_owned).collect())
}
