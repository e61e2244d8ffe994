//! Before any cell: does the column start, and is it the version that was asked for?

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;

use super::assignment::Assignment;
use super::compiler;
use super::shared::Shared;
use crate::lab::engine::Stage;
use crate::lab::suite::PlannedColumn;
use crate::model::case::Language;
use crate::model::job::{Job, Report, Work};
use crate::model::observation::Step;
use crate::model::policy::Policy;
use crate::model::recipe::{RecipeSource, Recipes};
use crate::model::results::Column;
use crate::model::text;

const MOST_WARNINGS: usize = 10;

/// Fills in what the column reports of itself, and returns the languages in which it can't start.
/// It fails if that is all of them.
pub async fn check(
    shared: &Shared<'_>,
    assignment: &Assignment<'_>,
    stage: &Stage,
    column: &mut Column,
) -> Result<BTreeMap<Language, String>> {
    let planned = assignment.planned;
    let competitor = &planned.competitor;
    let any_language = column.commands.keys().next().copied().unwrap_or(Language::Python);
    let version_command = planned.start(&competitor.version_command, any_language);
    // Even an empty C program needs the compiler's image.
    let is_worth_trying = |it: &Language| *it != Language::C || shared.plan.needs_compiler();
    let languages = assignment.languages.iter().copied().filter(is_worth_trying);
    let job = assignment.job(languages, &Policy::default(), Work::Preflight { version_command });
    let start = async |nested_namespaces| match compiler::run_programs(
        shared,
        stage,
        Job { nested_namespaces, ..job.clone() },
    )
    .await?
    {
        Report::Preflight { version, empty } => Ok((version, empty)),
        _ => bail!("the witness reported on other work"),
    };
    let (version, mut empty) = start(competitor.nested_namespaces).await?;
    // Each of its pairs will say why.
    empty.retain(|_, step| step.unsupported.is_none());
    column.version = version.as_deref().and_then(reported_version);

    let (started, failed): (BTreeMap<_, _>, BTreeMap<_, _>) =
        empty.into_iter().partition(|(_, step)| step.succeeded());
    for (language, step) in &started {
        column.startup_ms.insert(*language, step.duration_ms);
        let lines = step.stderr.lines().filter(|line| !line.trim().is_empty());
        for warning in lines.map(|line| text::excerpt(line, 200)) {
            let warnings = &mut column.startup_warnings;
            if warnings.len() < MOST_WARNINGS && !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
    }
    let relaxed = match failed.is_empty() || competitor.nested_namespaces {
        true => BTreeMap::new(),
        false => start(true).await?.1,
    };
    let describe = |(language, step): (Language, Step)| {
        let mut why = format!("it can't run an empty {language} program ({})", step.last_words());
        if relaxed.get(&language).is_some_and(Step::succeeded) {
            why +=
                "; it makes namespaces, so add `nested_namespaces = true` to its competitor.toml";
        }
        (language, why)
    };
    let unfit: BTreeMap<_, _> = failed.into_iter().map(describe).collect();
    if let Some(why) = unfit.values().next().filter(|_| started.is_empty()) {
        bail!("{why}");
    }
    if let Some(pin) = pin_of(planned, &shared.plan.recipes)
        .filter(|_| competitor.pin_is_version && !planned.is_replaced())
        && column.version.as_deref() != Some(pin)
    {
        let reported = column.version.as_deref().unwrap_or("no version");
        bail!("its pin is {pin}, and it reports {reported}; check that release's package");
    }
    Ok(unfit)
}

/// The version asked for, or else the default of the nearest recipe that takes one.
fn pin_of<'a>(planned: &'a PlannedColumn, recipes: &'a Recipes) -> Option<&'a str> {
    let parent = |source: &&RecipeSource| recipes.get(source.recipe.from.as_ref()?);
    let mut chain = std::iter::successors(recipes.get(&planned.competitor.image), parent);
    planned.version.as_deref().or_else(|| chain.find_map(|it| it.recipe.version.as_deref()))
}

/// The version number in the first line of output; failing that, the line.
fn reported_version(step: &Step) -> Option<String> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[0-9]+(\.[0-9]+)+[0-9A-Za-z.+-]*").expect("the pattern is valid")
    });
    let mut lines = step.stdout.lines().chain(step.stderr.lines());
    let line = lines.find(|line| !line.trim().is_empty()).filter(|_| step.succeeded())?;
    Some(text::excerpt(NUMBER.find(line).map_or(line, |number| number.as_str()), 80))
}
