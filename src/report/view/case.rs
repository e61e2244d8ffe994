//! A case's page: what was tried, and the evidence of every cell.

use std::cmp::Reverse;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::caveats::Doubt;
use super::evidence::Evidence;
use super::{Link, Square, paragraphs};
use crate::model::case::{Boundary, Case, Language};
use crate::model::effect::Effect;
use crate::model::impact::Impact;
use crate::model::policy::Policy;
use crate::model::runtime::Runtime;
use crate::model::{is_default, text};
use crate::report::index::{CategoryCells, Entry, Index};
use crate::report::names;

#[derive(Serialize)]
pub struct CasePage {
    pub overview: Link,
    pub category: Link,
    pub id: String,
    pub about: Option<About>,
    pub doubts: Vec<Doubt>,
    pub verdicts: Vec<VerdictRow>,
    /// Newest first. There are several when the case changed between the runs of its cells.
    pub editions: Vec<Edition>,
    /// In a condensed page, the cells that had nothing to run.
    pub no_program: Vec<Section>,
    /// In a condensed page, the cells of which the results keep only the verdict and the reason.
    pub briefs: Vec<Brief>,
    /// The command that runs one of those again.
    pub brief_reproduction: Option<String>,
}

/// Cells that ended alike, for the same reason.
#[derive(Serialize)]
pub struct Brief {
    pub cells: Vec<Named>,
    pub square: Square,
    pub reason: String,
}

#[derive(Serialize)]
pub struct Named {
    pub anchors: Vec<String>,
    pub name: String,
}

#[derive(Serialize)]
pub struct About {
    pub title: String,
    pub description: Vec<String>,
    pub boundary: Boundary,
    pub impact: Option<Impact>,
    pub references: Vec<String>,
    pub residual: bool,
    /// Only for a race.
    pub tries: Option<u32>,
    pub observe_after_ms: u64,
}

#[derive(Serialize)]
pub struct VerdictRow {
    pub competitor: Link,
    pub square: Square,
    pub reason: String,
}

#[derive(Serialize)]
pub struct Edition {
    pub policy: String,
    pub setup: Option<Setup>,
    pub cells: Vec<Section>,
}

#[derive(Serialize)]
pub struct Setup {
    pub fixture: Option<String>,
    /// What the secret in the fixture is.
    pub canaries: Vec<String>,
    pub requires: Vec<String>,
    pub forbids: Vec<String>,
    /// The variables that the programs start with, such as "probe: target = /cell/key".
    pub values: Vec<String>,
    pub programs: Vec<Programs>,
}

#[derive(Serialize)]
pub struct Programs {
    pub language: Language,
    /// The only one that runs these.
    pub runtime: Option<Runtime>,
    /// The nearest language that highlighters know.
    pub syntax: &'static str,
    pub task: String,
    /// Absent if there is none, or if it is `shared`.
    pub probe: Option<String>,
    /// The task and the probe are one program.
    pub shared: bool,
}

#[derive(Serialize)]
pub struct Section {
    pub anchor: String,
    pub competitor: Link,
    /// In a condensed page, the anchors and architectures of the cells that this one stands for.
    pub also_for: Vec<String>,
    pub also_on: Vec<String>,
    pub arch: String,
    #[serde(flatten)]
    pub evidence: Evidence,
}

pub fn page<'a>(
    index: &Index<'a>,
    group: &CategoryCells,
    id: &str,
    entries: &[Entry<'a>],
) -> CasePage {
    let mut by_age: Vec<_> = entries.iter().collect();
    by_age.sort_by_key(|entry| Reverse(index.run_number(entry)));
    let mut editions: Vec<&Entry> = Vec::new();
    for entry in by_age {
        if !editions.iter().any(|first| same_edition(first, entry)) {
            editions.push(entry);
        }
    }
    let editions = editions.into_iter().map(|first| Edition {
        policy: policy(&first.cell.sandbox),
        setup: first.case.map(Setup::new),
        cells: (entries.iter().filter(|entry| same_edition(first, entry)))
            .map(|entry| section(index, entry))
            .collect(),
    });
    let verdicts = entries.iter().map(|entry| VerdictRow {
        competitor: competitor_link(index, entry),
        square: Square::new(entry),
        reason: text::excerpt(&entry.cell.judgement.reason, super::REASON_CHARS),
    });
    CasePage {
        overview: Link::overview(),
        category: Link::category(group),
        id: id.to_owned(),
        about: newest(index, entries).map(About::new),
        doubts: doubts(index, entries),
        verdicts: verdicts.collect(),
        editions: editions.collect(),
        no_program: Vec::new(),
        briefs: Vec::new(),
        brief_reproduction: None,
    }
}

/// Of the columns that ran these cells.
pub fn doubts(index: &Index, entries: &[Entry]) -> Vec<Doubt> {
    let ran = entries.iter().filter(|entry| !entry.cell.pairs.is_empty());
    ran.filter_map(|entry| Doubt::of(index, entry.column())).collect()
}

/// The case as the latest of these cells ran it.
pub fn newest<'a>(index: &Index, entries: &[Entry<'a>]) -> Option<&'a Case> {
    let recorded = entries.iter().filter(|entry| entry.case.is_some());
    recorded.max_by_key(|entry| index.run_number(entry))?.case
}

fn same_edition(one: &Entry, other: &Entry) -> bool {
    one.cell.digests.case == other.cell.digests.case
}

fn competitor_link(index: &Index, entry: &Entry) -> Link {
    Link::competitor(&entry.cell.competitor, index.column_name(entry.column()))
}

fn section<'a>(index: &Index<'a>, entry: &Entry<'a>) -> Section {
    Section {
        anchor: names::cell_anchor(&entry.cell.competitor, &entry.cell.arch),
        competitor: competitor_link(index, entry),
        also_for: Vec::new(),
        also_on: Vec::new(),
        arch: entry.cell.arch.clone(),
        evidence: Evidence::new(index, entry),
    }
}

impl About {
    pub fn new(case: &Case) -> Self {
        About {
            title: case.title.clone(),
            description: paragraphs(&case.description),
            boundary: case.boundary,
            impact: case.impact,
            references: case.references.clone(),
            residual: case.residual,
            tries: Some(case.tries).filter(|&tries| tries > 1),
            observe_after_ms: case.observe_after_ms,
        }
    }
}

impl Programs {
    fn new(
        language: Language,
        runtime: Option<Runtime>,
        task: &str,
        probe: Option<&String>,
    ) -> Self {
        let syntax = match language {
            Language::Python | Language::Tools => "python",
            Language::Javascript => "javascript",
            Language::Agent => "json",
            Language::Shell => "sh",
            Language::C => "c",
        };
        let shared = probe.is_some_and(|probe| probe == task);
        let probe = probe.filter(|_| !shared).cloned();
        Programs { language, runtime, syntax, task: task.to_owned(), probe, shared }
    }
}

static SECRET: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("canary[0-9a-f]{24}").expect("the pattern is valid"));

impl Setup {
    pub fn new(case: &Case) -> Self {
        let worded = |effects: &[Effect]| effects.iter().map(Effect::to_string).collect();
        let probe = case.probe.as_ref();
        let is_repeated = |program| case.task.by_runtime.values().any(|own| own == program);
        let portable = case.task.programs.iter().filter(|(_, task)| !is_repeated(*task));
        let portable = portable.map(|(language, task)| {
            Programs::new(*language, None, task, probe.and_then(|it| it.programs.get(language)))
        });
        let programs = portable.chain(case.task.by_runtime.iter().map(|(runtime, task)| {
            let probe = probe.and_then(|it| it.by_runtime.get(runtime));
            Programs::new(Language::Javascript, Some(*runtime), task, probe)
        }));
        let fixture = (!is_default(&case.fixture)).then(|| as_toml(&case.fixture));
        let secret = fixture.as_deref().and_then(|it| SECRET.find(it));
        let canaries = secret.iter().map(|it| {
            format!("{} is a made-up secret, which follows the run's seed.", it.as_str())
        });
        Setup {
            canaries: canaries.collect(),
            fixture,
            requires: worded(&case.task.requires),
            forbids: worded(case.forbids()),
            values: values(case),
            programs: programs.collect(),
        }
    }
}

/// By name, so that the task's value of a variable stands beside the probe's.
fn values(case: &Case) -> Vec<String> {
    let of_probe = case.probe.iter().flat_map(|probe| &probe.values).map(|it| ("probe", it));
    let mut values: Vec<_> =
        case.task.values.iter().map(|it| ("task", it)).chain(of_probe).collect();
    values.sort_by_key(|(_, (name, _))| *name);
    values.into_iter().map(|(whose, (name, value))| format!("{whose}: {name} = {value}")).collect()
}

/// As a case file has it: the mandatory keys, and the others where they are set.
pub fn policy(policy: &Policy) -> String {
    let says_something = |line: &&str| {
        line.strip_suffix(" = []")
            .is_none_or(|key| ["filesystem_roots", "network_hosts"].contains(&key))
    };
    as_toml(policy).lines().filter(says_something).collect::<Vec<_>>().join("\n")
}

fn as_toml(value: &impl Serialize) -> String {
    toml::to_string(value).unwrap_or_else(|error| format!("# can't be shown as TOML: {error}"))
}
