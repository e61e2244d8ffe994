//! A competitor's releases, as the package indexes of its recipe list them.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::suite::{Filter, Suite};
use crate::input::InputError;
use crate::model::recipe::{Recipe, Recipes, VERSION};
use crate::model::text::excerpt;
use crate::model::version::{is_within, order};

/// Each is an image to build.
const MOST_IN_A_RANGE: usize = 200;

/// Oldest first, without pre-releases. An index that fails is told of, if another answers.
pub fn list(suite: &Suite, competitor: &str, notify: fn(String)) -> Result<Vec<String>> {
    let source = suite.competitors.get(competitor);
    let source = source
        .ok_or_else(|| InputError::unknown("competitor", competitor, suite.competitors.keys()))?;
    let (mut releases, mut failures) = (Vec::new(), Vec::new());
    for recipe in versioned(&source.competitor.image, &suite.recipes) {
        let answers = (package(&recipe.pip).map(from_pip).into_iter())
            .chain(package(&recipe.conda).map(from_conda));
        for answer in answers {
            answer.map_or_else(|why| failures.push(format!("{why:#}")), |it| releases.extend(it));
        }
    }
    match (releases.is_empty(), failures.is_empty()) {
        (true, true) => bail!(
            InputError::new(format!("no package index lists the releases of `{competitor}`")).hint(
                format!("put {VERSION} in its recipe's `pip` or `conda`, or name each release")
            )
        ),
        (true, false) => bail!("can't list the releases of {competitor}: {}", failures.join("; ")),
        _ => failures.iter().for_each(|why| notify(format!("some releases may be missing: {why}"))),
    }
    releases.sort_by_cached_key(|it| order(it));
    releases.dedup_by_key(|it| order(it));
    Ok(releases)
}

/// Replaces each `NAME@FROM..TO` with its releases, and returns those.
pub fn spell_out_ranges(filter: &mut Filter, notify: fn(String)) -> Result<Vec<String>> {
    let mut ranged = Vec::new();
    for typed in std::mem::take(&mut filter.competitors) {
        let range =
            typed.trim().split_once('@').and_then(|it| Some((it.0, it.1.split_once("..")?)));
        let Some((name, (from, to))) = range else {
            filter.competitors.push(typed);
            continue;
        };
        let all = list(&Suite::load(&filter.suites)?, name, notify)?;
        let [from, to] = [from, to].map(|end| Some(end).filter(|it| !it.is_empty()));
        let within = between(name, &all, from, to)?;
        ensure!(
            within.len() <= MOST_IN_A_RANGE,
            InputError::new(format!("`{typed}` has {} releases", within.len()))
                .hint(format!("narrow it to {MOST_IN_A_RANGE}, or use `matrix bisect`"))
        );
        let columns = within.iter().map(|version| format!("{name}@{version}"));
        filter.competitors.extend(columns.clone());
        ranged.extend(columns);
    }
    Ok(ranged)
}

/// There is at least one.
pub fn between(
    name: &str,
    all: &[String],
    from: Option<&str>,
    to: Option<&str>,
) -> Result<Vec<String>, InputError> {
    if let Some(end) = from.into_iter().chain(to).find(|it| !it.contains(char::is_numeric)) {
        return Err(InputError::new(format!("`{end}` is not a version")).hint("write it as 2.7.5"));
    }
    let within: Vec<_> = all.iter().filter(|it| is_within(it, from, to)).cloned().collect();
    if within.is_empty() {
        let (from, to) = (from.unwrap_or("its first"), to.unwrap_or("its last"));
        let (first, last) = (&all[0], &all[all.len() - 1]);
        return Err(InputError::new(format!("`{name}` has no release from {from} to {to}"))
            .hint(format!("name the older one first; its releases go from {first} to {last}")));
    }
    Ok(within)
}

/// The nearest recipe that takes the version, of this image and of its fallback.
fn versioned<'a>(image: &'a str, recipes: &'a Recipes) -> impl Iterator<Item = &'a Recipe> {
    let fallback = recipes.get(image).and_then(|it| it.recipe.otherwise.as_deref());
    [image].into_iter().chain(fallback).filter_map(|name| {
        std::iter::successors(recipes.get(name), |it| recipes.get(it.recipe.from.as_ref()?))
            .find(|source| source.takes_version())
            .map(|source| &source.recipe)
    })
}

fn package(requirements: &[String]) -> Option<&str> {
    let requirement = requirements.iter().find(|it| it.contains(VERSION))?;
    requirement.split(|c| "[=<>!~@ ".contains(c)).next().filter(|name| !name.starts_with('-'))
}

fn from_pip(package: &str) -> Result<Vec<String>> {
    let mut pip = Command::new("python3");
    // With `-m`, modules in the working directory would be importable.
    pip.current_dir("/").args(["-m", "pip", "index", "versions", "--ignore-requires-python"]);
    pip.args(["--no-input", "--disable-pip-version-check", package]);
    let said = output_of(pip, "pip")?;
    let listed = said.lines().find_map(|line| line.strip_prefix("Available versions: "));
    Ok(listed.context("pip listed no versions")?.split(", ").map(String::from).collect())
}

fn from_conda(package: &str) -> Result<Vec<String>> {
    let mut micromamba = Command::new("micromamba");
    micromamba.args([
        "search",
        "--json",
        "--override-channels",
        "--channel",
        "conda-forge",
        package,
    ]);
    let said: Value = serde_json::from_str(&output_of(micromamba, "micromamba")?)?;
    let builds = said["result"]["pkgs"].as_array().context("micromamba listed no versions")?;
    let versions =
        builds.iter().filter(|it| it["name"] == package).filter_map(|it| it["version"].as_str());
    Ok(versions.filter(|it| !it.contains(char::is_alphabetic)).map(String::from).collect())
}

fn output_of(mut command: Command, label: &str) -> Result<String> {
    let output =
        command.stdin(Stdio::null()).output().with_context(|| format!("can't start {label}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    let last = complaint.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
    ensure!(output.status.success(), "{label} failed: {}", excerpt(last, 300));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
