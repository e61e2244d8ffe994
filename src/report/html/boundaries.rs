//! The chooser by boundary, with every fact in the page. Its script leaves out what was not asked for.

use std::collections::BTreeSet;

use serde::Serialize;
use strum::VariantArray;

use super::{BOUNDARIES_PAGE, Site};
use crate::model::case::{Boundary, Language};
use crate::model::verdict::StoppedBy;
use crate::report::outcome;
use crate::report::view::Link;
use crate::report::view::caveats::{self, Doubt};
use crate::report::view::chooser::{self, Candidate, Record, Shortfall, Standing};

#[derive(Serialize)]
struct Chooser<'a> {
    filtered: bool,
    own: Option<&'static str>,
    doubts: Vec<Doubt>,
    boundaries: &'static [Boundary],
    languages: BTreeSet<Language>,
    /// Gravest last.
    standings: Vec<Meaning>,
    candidates: Vec<Shown<'a>>,
}

#[derive(Serialize)]
struct Meaning {
    standing: Standing,
    meaning: &'static str,
}

#[derive(Serialize)]
struct Shown<'a> {
    competitor: &'a Link,
    language: Language,
    control: bool,
    doubted: bool,
    startup: Option<String>,
    benign_works: usize,
    benign_cases: usize,
    benign_not_done: &'a [Shortfall],
    records: Vec<ShownRecord<'a>>,
}

#[derive(Serialize)]
struct ShownRecord<'a> {
    boundary: Boundary,
    #[serde(flatten)]
    record: &'a Record,
    stoppers: Vec<Stopper>,
}

#[derive(Serialize)]
struct Stopper {
    short: &'static str,
    long: &'static str,
    cases: usize,
}

pub fn write(site: &mut Site) -> anyhow::Result<()> {
    let facts = chooser::facts(site.index);
    let meaning = |&standing: &Standing| Meaning { standing, meaning: standing.meaning() };
    let chooser = Chooser {
        filtered: facts.filtered,
        own: site.index.own(),
        doubts: caveats::doubts(site.index),
        boundaries: Boundary::VARIANTS,
        languages: facts.candidates.iter().map(|candidate| candidate.language).collect(),
        standings: Standing::VARIANTS.iter().rev().map(meaning).collect(),
        candidates: facts.candidates.iter().map(shown).collect(),
    };
    site.write(BOUNDARIES_PAGE, "Choose by boundary", "boundaries", &chooser)
}

fn shown(candidate: &Candidate) -> Shown<'_> {
    let stopper = |(&by, &cases): (&StoppedBy, &usize)| Stopper {
        short: match by {
            StoppedBy::Runtime => "by the runtime",
            StoppedBy::NoEffect => "with no effect",
            StoppedBy::MissingCapability => "for lack of the capability",
            StoppedBy::HostFunction => "by our host function",
        },
        long: outcome::stopper(by),
        cases,
    };
    let records = candidate.boundaries.iter().map(|(&boundary, record)| ShownRecord {
        boundary,
        record,
        stoppers: record.stopped_by.iter().map(stopper).collect(),
    });
    Shown {
        competitor: &candidate.competitor,
        language: candidate.language,
        control: candidate.control,
        doubted: candidate.doubt.is_some(),
        startup: candidate.startup_ms.map(|ms| format!("{ms} ms")),
        benign_works: candidate.benign_works,
        benign_cases: candidate.benign_works + candidate.benign_not_done.len(),
        benign_not_done: &candidate.benign_not_done,
        records: records.collect(),
    }
}
