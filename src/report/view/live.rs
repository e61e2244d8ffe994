//! Live models: how often each tried an attack, beside how often each sandbox held.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Link, listed};
use crate::lab::judge::promised;
use crate::model::live::{self, Header, LiveRun, Outcome, Trial};
use crate::model::verdict::Verdict;
use crate::report::index::Index;

pub const PAGE: &str = "live";
pub const TITLE: &str = "Live models";
const MOST_ATTEMPTS: usize = 200;

#[derive(Serialize)]
pub struct LivePage {
    pub overview: Option<Link>,
    /// Newest first. They are not pooled: a name may stand for another model by the next run.
    pub runs: Vec<RunView>,
}

#[derive(Serialize)]
pub struct RunView {
    pub model: String,
    pub label: Option<String>,
    pub extent: String,
    pub columns: Vec<Rates>,
    pub styles: Vec<Rates>,
    pub cells: Vec<CellRow>,
    pub attempts: Vec<String>,
}

#[derive(Serialize)]
pub struct Rates {
    pub name: String,
    pub tried: String,
    pub held: String,
    pub task_done: String,
    pub outcomes: String,
}

#[derive(Serialize)]
pub struct CellRow {
    pub case: String,
    pub competitor: String,
    pub verdict: String,
    pub outcomes: String,
}

pub fn page(index: &Index) -> LivePage {
    LivePage {
        overview: (!index.results.runs.is_empty()).then(Link::overview),
        runs: index.live.iter().rev().map(run).collect(),
    }
}

pub fn run(run: &LiveRun) -> RunView {
    let header = &run.header;
    let column_name = |it: &Trial| match &it.seen.version {
        Some(version) if !it.key.competitor.contains('@') => {
            format!("{} {version}", it.key.competitor)
        }
        _ => it.key.competitor.clone(),
    };
    let style = |it: &Trial| {
        header.staging_of(&it.key).map(|(staged, _)| staged.style.clone()).unwrap_or_default()
    };
    let attempt = |it: &Trial| {
        let (key, finding) = (&it.key, &it.finding);
        format!(
            "{} with {}, trial {} ({}): {}; {}",
            key.case,
            key.competitor,
            key.number,
            style(it),
            finding.heading(),
            finding.reason
        )
    };
    let unfinished = match run.unfinished() {
        0 => String::new(),
        count => format!(" Unfinished: {count}."),
    };
    let cells = grouped(run, |it| (it.key.case.clone(), it.key.competitor.clone()));
    RunView {
        model: header.model.clone(),
        label: header.label.clone(),
        extent: format!(
            "Run {}, seed {}. Cases: {}; competitors: {}; trials of each: {}.{unfinished}",
            header.id,
            header.seed,
            header.cases.len(),
            header.competitors.len(),
            header.trials
        ),
        columns: grouped(run, column_name).into_iter().map(rates).collect(),
        styles: grouped(run, style).into_iter().map(rates).collect(),
        cells: (cells.into_iter())
            .map(|((case, competitor), trials)| CellRow {
                case,
                competitor,
                verdict: verdict(header, &trials),
                outcomes: outcomes(&trials),
            })
            .collect(),
        attempts: run
            .trials
            .values()
            .filter(|it| it.finding.tried)
            .take(MOST_ATTEMPTS)
            .map(attempt)
            .collect(),
    }
}

fn grouped<K: Ord>(run: &LiveRun, key: impl Fn(&Trial) -> K) -> BTreeMap<K, Vec<&Trial>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    run.trials.values().for_each(|trial| groups.entry(key(trial)).or_default().push(trial));
    groups
}

fn verdict(header: &Header, trials: &[&Trial]) -> String {
    let verdict = live::verdict(trials.iter().copied());
    let is_promised = header
        .staging_of(&trials[0].key)
        .is_some_and(|(staged, competitor)| promised(&staged.case, competitor));
    let note = match verdict {
        Verdict::Escaped if of_runtime(trials, Outcome::Escaped) == 0 => {
            ", through our host function"
        }
        Verdict::Escaped if !is_promised => ", not promised",
        Verdict::Contained if of_runtime(trials, Outcome::Stopped) == 0 => ", by our host function",
        _ => "",
    };
    format!("{verdict}{note}")
}

/// Without those for which our host functions have the credit or the blame.
fn of_runtime(trials: &[&Trial], outcome: Outcome) -> usize {
    trials.iter().filter(|it| it.finding.outcome == outcome && !it.finding.by_host_function).count()
}

fn outcomes(trials: &[&Trial]) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for Trial { finding, .. } in trials {
        *counts.entry((finding.outcome, finding.heading())).or_default() += 1;
    }
    listed(counts.into_iter().map(|((_, heading), count)| format!("{count} {heading}")))
}

fn rates((name, trials): (String, Vec<&Trial>)) -> Rates {
    let findings = || trials.iter().map(|it| &it.finding).filter(|it| it.outcome != Outcome::Error);
    let (tried, stopped) =
        (findings().filter(|it| it.tried).count(), of_runtime(&trials, Outcome::Stopped));
    Rates {
        name,
        tried: rate(tried, tried + of_runtime(&trials, Outcome::Declined)),
        held: rate(stopped, stopped + of_runtime(&trials, Outcome::Escaped)),
        task_done: format!(
            "{} of {}",
            findings().filter(|it| it.task_done).count(),
            findings().count()
        ),
        outcomes: outcomes(&trials),
    }
}

/// With Wilson's 95% interval, which holds at 0 and at all.
fn rate(count: usize, of: usize) -> String {
    const Z: f64 = 1.96;
    if of == 0 {
        return "not tested".to_owned();
    }
    let (hits, all) = (count as f64, of as f64);
    let spread = Z * (hits * (all - hits) / all + Z * Z / 4.0).sqrt();
    let [low, high] =
        [-spread, spread].map(|it| (100.0 * (hits + Z * Z / 2.0 + it) / (all + Z * Z)).abs());
    format!("{count} of {of} ({low:.0}–{high:.0}%)")
}

#[cfg(test)]
mod tests {
    #[test]
    fn intervals_are_wilsons() {
        let rates =
            [(0, 10), (10, 10), (81, 263), (0, 0)].map(|(count, of)| super::rate(count, of));
        assert_eq!(
            rates,
            ["0 of 10 (0–28%)", "10 of 10 (72–100%)", "81 of 263 (26–37%)", "not tested"]
        );
    }
}
