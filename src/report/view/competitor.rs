//! A competitor's page: what it is, what it claims, and only the cells that need a look.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::answer::{self, Answer};
use super::caveats::{self, Doubt};
use super::{Count, Finding, Link, REASON_CHARS, counts, listed, paragraphs, ranked};
use crate::model::case::Boundary;
use crate::model::competitor::{Claim, Competitor, Exception};
use crate::model::results::{Column, Run};
use crate::model::text::excerpt;
use crate::report::index::{Entry, Index};
use crate::report::outcome::{self, Outcome, Tally};

const ANOMALIES: [(Outcome, &str); 8] = [
    (Outcome::Broken, "Broken promises"),
    (Outcome::NotJudged, "Escapes whose promise is not judged"),
    (Outcome::Escaped, "Other escapes"),
    (Outcome::ThroughHost, "Escapes through our host function"),
    (Outcome::KnownLimit, "Known limits"),
    (Outcome::Overblocked, "Overblocked"),
    (Outcome::Inconclusive, "Inconclusive"),
    (Outcome::Error, "Errors"),
];

pub const ALSO_OVERBLOCKED: &str =
    "The granted work was not done in one language, while another decides the cell's verdict.";

#[derive(Serialize)]
pub struct CompetitorPage {
    pub overview: Link,
    pub name: String,
    pub doubts: Vec<Doubt>,
    pub counts: Vec<Count>,
    pub answer: Answer,
    pub history: Option<Link>,
    /// As of the newest run.
    pub profile: Option<Profile>,
    pub builds: Vec<Build>,
    pub stoppers: Vec<Stopper>,
    pub all_clear: bool,
    /// Each renderer lays these out apart.
    #[serde(skip)]
    pub anomalies: Vec<Anomalies>,
}

#[derive(Serialize)]
pub struct Profile {
    pub title: String,
    pub description: Vec<String>,
    pub grant_rule: Vec<String>,
    pub languages: String,
    pub control_for: String,
    pub cannot_grant: String,
    pub nested_namespaces: bool,
    pub promises: String,
    pub claims: Vec<Statement>,
    pub sources: Vec<String>,
    pub exceptions: Vec<Exception>,
}

#[derive(Serialize)]
pub struct Statement {
    pub boundary: Boundary,
    #[serde(flatten)]
    pub claim: Claim,
}

/// The competitor as one run found it.
#[derive(Serialize)]
pub struct Build {
    pub run: String,
    pub arch: String,
    pub version: Option<String>,
    pub startup: String,
}

#[derive(Serialize)]
pub struct Stopper {
    pub by: &'static str,
    pub cells: usize,
}

#[derive(Serialize)]
pub struct Anomalies {
    pub title: &'static str,
    pub meaning: &'static str,
    pub findings: Vec<Finding>,
}

pub fn page(index: &Index, name: &str, entries: &[Entry]) -> CompetitorPage {
    let mut tally = Tally::new();
    let mut stoppers = BTreeMap::new();
    for entry in entries {
        *tally.entry(entry.outcome).or_default() += 1;
        if let (true, Some(by)) = (entry.outcome.is_contained(), entry.cell.judgement.stopped_by) {
            *stoppers.entry(by).or_default() += 1;
        }
    }
    let run_ids: BTreeSet<_> = entries.iter().map(|entry| &entry.cell.run).collect();
    let columns: Vec<_> = (index.results.runs.iter())
        .filter(|run| run_ids.contains(&run.id))
        .filter_map(|run| Some((run, run.competitors.get(name)?)))
        .collect();
    let anomalies = ANOMALIES.into_iter().filter(|(outcome, _)| tally.contains_key(outcome));
    let anomalies = anomalies.map(|(outcome, title)| Anomalies {
        title,
        meaning: outcome.meaning(),
        findings: ranked(entries.iter().filter(|entry| entry.outcome == outcome))
            .into_iter()
            .map(|entry| Finding::new(index, entry))
            .collect(),
    });
    let mut anomalies: Vec<_> = anomalies.collect();
    let hidden = entries.iter().filter(|entry| entry.is_also_overblocked()).map(|entry| Finding {
        reason: excerpt(&caveats::why_also_overblocked(entry), REASON_CHARS),
        race: None,
        impact: None,
        since: None,
        claim: None,
        ..Finding::new(index, entry)
    });
    let findings: Vec<_> = hidden.collect();
    let counts = counts(Some(&tally), findings.len());
    if !findings.is_empty() {
        anomalies.push(Anomalies {
            title: "Also overblocked",
            meaning: ALSO_OVERBLOCKED,
            findings,
        });
    }
    let own = index.columns.iter().filter(|column| column.0 == name);
    let headings = super::arches::headings_of_all(index).into_iter();
    let named =
        Vec::from_iter(headings.filter(|it| it.column.0 == name).map(|it| (it.column, it.name)));
    CompetitorPage {
        answer: answer::of_columns(index, &named),
        history: super::history::link(index, name),
        overview: Link::overview(),
        name: name.to_owned(),
        doubts: own.filter_map(|&column| Doubt::of(index, column)).collect(),
        counts,
        profile: columns.last().map(|(_, column)| profile(&column.competitor)),
        builds: columns.iter().map(|(run, column)| build(run, column)).collect(),
        stoppers: (stoppers.into_iter())
            .map(|(by, cells)| Stopper { by: outcome::stopper(by), cells })
            .collect(),
        all_clear: anomalies.is_empty(),
        anomalies,
    }
}

fn profile(competitor: &Competitor) -> Profile {
    Profile {
        title: competitor.title.clone(),
        description: paragraphs(&competitor.description),
        grant_rule: paragraphs(&competitor.grant_rule),
        languages: listed(&competitor.languages),
        control_for: listed(&competitor.control_for),
        cannot_grant: listed(&competitor.cannot_grant),
        nested_namespaces: competitor.nested_namespaces,
        promises: listed(&competitor.promises),
        claims: (competitor.claims.iter())
            .map(|(&boundary, claim)| Statement { boundary, claim: claim.clone() })
            .collect(),
        sources: competitor.sources.clone(),
        exceptions: competitor.exceptions.clone(),
    }
}

fn build(run: &Run, column: &Column) -> Build {
    let times = column.startup_ms.iter().map(|(language, ms)| format!("{ms} ms ({language})"));
    Build {
        run: run.id.clone(),
        arch: run.processor(),
        version: column.version.clone(),
        startup: listed(times),
    }
}
