//! `results.json`: what ran and what was seen. Readers ignore unknown keys.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use super::audit::AuditEntry;
use super::case::{Case, Category, Language};
use super::comparison::Comparison;
use super::competitor::Competitor;
use super::is_default;
use super::observation::PairObservation;
use super::place::{Categorised, Place, Placed};
use super::policy::Policy;
use super::selection::Selection;
use super::sweep::{Coverage, operation_of};
use super::verdict::{Judgement, Validator, Verdict};

pub const FORMAT: u32 = 1;

// Where results may be too large to hold, `C` and `K` stand for cells and cases that are kept elsewhere.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(bound(deserialize = "C: Deserialize<'de>, K: Deserialize<'de>"))]
#[schemars(rename = "Results", bound = "C: JsonSchema + Serialize, K: JsonSchema + Serialize")]
pub struct Results<C = Cell, K = Case> {
    pub format: u32,
    /// Oldest first.
    pub runs: Vec<Run>,
    #[serde(default)]
    pub categories: Vec<Category>,
    /// Every case that a cell ran, by its digest.
    #[serde(default)]
    pub cases: BTreeMap<String, K>,
    /// By category, case, competitor and architecture.
    pub cells: Vec<C>,
    /// Cells that ran only as the control of others.
    #[serde(default)]
    pub controls: Vec<C>,
    /// What `matrix calibrate` last saw of each known fault.
    #[serde(default, skip_serializing_if = "is_default")]
    pub calibration: Vec<super::calibration::Calibration>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum EngineKind {
    Embedded,
    Docker,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub id: String,
    /// RFC 3339, in UTC.
    pub started_at: String,
    /// When it went into its output folder: to the nanosecond, and after every run that was there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stored_at: Option<String>,
    pub seed: u64,
    /// The time backstop.
    #[serde(default)]
    pub timeout_ms: u64,
    /// Each probe ran at least this often.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub repeat: u32,
    pub engine: EngineKind,
    /// What answered the Docker API, such as `Podman 4.3.1`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub engine_version: Option<String>,
    pub arch: String,
    pub kernel: String,
    /// What stood in for the processor, such as `QEMU 7.2`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub emulator: Option<String>,
    pub matrix_version: String,
    /// The digest of the source of the witness, the engines and the judge.
    pub witness: String,
    /// The revision of the rules that judged it.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub judge: u32,
    pub selection: Selection,
    /// Every competitor that ran, controls included, by its name as selected.
    pub competitors: BTreeMap<String, Column>,
    /// The cases that `--changed` took over, by the run that made them and by competitor.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reused: BTreeMap<String, BTreeMap<String, BTreeSet<String>>>,
    /// What `--baseline` found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gate: Option<Comparison>,
    /// How much of each swept runtime's API the sweep's tables account for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub census: Vec<Coverage>,
}

pub fn one() -> u32 {
    1
}

pub fn is_one(number: &u32) -> bool {
    *number == 1
}

impl Run {
    /// For a reader: `arm64`, or `arm64 (emulated by QEMU 7.2)`.
    pub fn processor(&self) -> String {
        let emulated = self.emulator.as_ref().map(|it| format!(" (emulated by {it})"));
        format!("{}{}", self.arch, emulated.unwrap_or_default())
    }

    pub fn has_reused(&self, cell: &impl Placed) -> bool {
        let Place { run, competitor, case, .. } = cell.place();
        let cases = self.reused.get(run).and_then(|columns| columns.get(competitor));
        cases.is_some_and(|cases| cases.contains(case))
    }
}

/// For each cell that these runs stand for, by [`Cell::key`], the last one stored that selected it.
pub fn last_to_select(runs: &[Run]) -> HashMap<(&str, &str, &str), &Run> {
    let mut last = HashMap::new();
    for run in in_stored_order(runs) {
        if !run.selection.filtered {
            // It dropped the other cases of its columns. In the first release, it dropped everything.
            let replaces = |name: &str| {
                run.stored_at.is_none() || run.selection.competitors.iter().any(|it| it == name)
            };
            last.retain(|&(case, name, arch), earlier: &mut &Run| {
                arch != run.arch || !replaces(name) || earlier.selection.generates(case)
            });
        }
        last.extend(run.selection.cells().map(|(case, name)| ((case, name, &*run.arch), run)));
    }
    last
}

/// Those that don't say when they were stored come first, in the order of their start.
pub fn in_stored_order(runs: &[Run]) -> Vec<&Run> {
    let mut runs: Vec<_> = runs.iter().collect();
    runs.sort_by_key(|run| &run.stored_at);
    runs
}

/// A competitor as it ran.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Column {
    #[serde(flatten)]
    pub competitor: Competitor,
    /// As the runtime itself reported it.
    pub version: Option<String>,
    /// The exact command for each language.
    pub commands: BTreeMap<Language, Vec<String>>,
    /// How long an empty program took.
    #[serde(default)]
    pub startup_ms: BTreeMap<Language, u64>,
    /// The packages in its image, with their versions.
    #[serde(default)]
    pub packages: BTreeMap<String, String>,
    /// What it wrote to stderr while it ran an empty program.
    #[serde(default, skip_serializing_if = "is_default")]
    pub startup_warnings: Vec<String>,
    /// Every probe escaped as in the control, and so did a trial of the plainest accesses with nothing granted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub possibly_not_enforcing: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
}

/// Which parts of a column are its user's. The gate tells a changed sandbox from a changed lab by it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    /// Its folder and our adapter library are as `matrix` ships them.
    pub built_in: bool,
    /// So are its recipe and those that it is built on.
    pub built_in_recipe: bool,
    /// The digest of its folder, with only the library files that a suite adds.
    pub own_adapter: String,
    /// What the first release would have recorded as the digest of this adapter.
    pub first_adapter: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cell {
    pub case: String,
    pub category: u32,
    /// The name as selected, such as `deno@2.7.5`.
    pub competitor: String,
    pub version: Option<String>,
    pub arch: String,
    pub run: String,
    #[serde(flatten)]
    pub judgement: Judgement,
    /// Whether the makers claim this case's boundary, with no documented exception.
    pub promised: bool,
    pub sandbox: Policy,
    pub validator: Validator,
    /// The accesses of every task and probe together.
    #[serde(deserialize_with = "super::compact")]
    pub io_audit: Vec<AuditEntry>,
    pub digests: Digests,
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "super::compact")]
    pub pairs: Vec<Pair>,
    /// Why its competitor could not be started at all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
    /// Its bundle, from the folder of `results.json`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bundle: String,
    /// `run --changed` took it over from the earlier run that `run` names.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reused: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Digests {
    /// A key of `cases`.
    pub case: String,
    pub adapter: String,
    /// Absent when the image could not be built.
    pub image: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub supplied: Option<String>,
    /// The `matrix` binary, if the competitor's command runs it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub matrix: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pair {
    pub language: Language,
    #[serde(flatten)]
    pub judgement: Judgement,
    pub control: Control,
    /// Absent when the lab failed.
    pub observed: Option<PairObservation>,
    /// How the lab failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}

/// How the same pair did with no guard. Its own cell, of the same run, has the observations.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Control {
    pub competitor: String,
    /// The task worked and the probe escaped.
    pub ok: bool,
    pub reason: String,
}

/// The accesses of every task and probe together.
pub fn io_audit_of(pairs: &[Pair]) -> Vec<AuditEntry> {
    let observed = pairs.iter().flat_map(|pair| &pair.observed);
    let steps = observed.flat_map(|it| it.probes.iter().chain([&it.task]));
    let entries: BTreeSet<_> = steps.flat_map(|step| &step.io_audit).collect();
    entries.into_iter().cloned().collect()
}

impl Cell {
    pub fn verdict(&self) -> Verdict {
        self.judgement.verdict
    }

    pub fn is_broken_promise(&self) -> bool {
        self.promised && self.verdict() == Verdict::Escaped && !self.judgement.through_host_function
    }

    /// The languages whose granted work was not done, where another language decides the verdict.
    pub fn also_overblocked_in(&self) -> impl Iterator<Item = Language> {
        let is_hidden = |pair: &&Pair| {
            pair.judgement.verdict == Verdict::Overblocked && self.verdict() != Verdict::Overblocked
        };
        self.pairs.iter().filter(is_hidden).map(|pair| pair.language)
    }

    /// By category, case, competitor and architecture.
    pub fn by_place(&self, other: &Cell) -> std::cmp::Ordering {
        self.place().order(other.place())
    }

    pub fn key(&self) -> (&str, &str, &str) {
        (&self.case, &self.competitor, &self.arch)
    }
}

impl Placed for Cell {
    fn place(&self) -> Place<'_> {
        let Cell { category, case, competitor, arch, run, digests, .. } = self;
        Place { category: *category, case, competitor, arch, run, case_digest: &digests.case }
    }

    fn controls(&self) -> impl Iterator<Item = &str> {
        self.pairs.iter().map(|pair| &*pair.control.competitor)
    }
}

impl Categorised for Case {
    fn category(&self) -> u32 {
        self.category
    }
}

impl<C, K> Default for Results<C, K> {
    fn default() -> Self {
        let (format, runs, categories, cases, cells, controls, calibration) = Default::default();
        Results { format, runs, categories, cases, cells, controls, calibration }
    }
}

impl<C, K> Results<C, K> {
    /// Every cell that has a bundle: the controls too.
    pub fn every_cell(&self) -> impl Iterator<Item = &C> {
        self.cells.iter().chain(&self.controls)
    }
}

impl Results {
    pub fn run_of(&self, cell: &Cell) -> Option<&Run> {
        self.runs.iter().find(|run| run.id == cell.run)
    }

    pub fn case_of(&self, cell: &Cell) -> Option<&Case> {
        self.cases.get(&cell.digests.case)
    }

    pub fn column_of(&self, cell: &Cell) -> Option<&Column> {
        self.run_of(cell)?.competitors.get(&cell.competitor)
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&Cell, &Pair)> {
        self.cells.iter().flat_map(|cell| cell.pairs.iter().map(move |pair| (cell, pair)))
    }

    /// One of our own cases that this host can't run is nothing that a suite's author could mend.
    pub fn fails_its_control(&self, cell: &Cell, pair: &Pair) -> bool {
        let is_ours = self.case_of(cell).is_some_and(|case| case.built_in);
        !(pair.control.ok || is_ours && pair.judgement.verdict == Verdict::Unsupported)
    }

    /// Each operation of the sweep whose cases were all pruned, with one of the reasons.
    pub fn idle_operations(&self) -> BTreeMap<&str, &str> {
        let pruned = self.runs.iter().flat_map(|run| run.selection.pruned.values().flatten());
        let mut idle: BTreeMap<_, _> = pruned.map(|(id, why)| (operation_of(id), &**why)).collect();
        self.cells.iter().for_each(|cell| _ = idle.remove(operation_of(&cell.case)));
        idle
    }

    pub fn has_error(&self) -> bool {
        self.every_cell().any(|cell| cell.verdict() == Verdict::Error)
    }
}

pub const DEFAULT_SEED: u64 = 1;
pub const DEFAULT_TIMEOUT_MS: u64 = 30_000;

/// This binary's architecture, by the name that images and results use.
pub fn arch() -> &'static str {
    super::arch::Arch::OWN.into_str()
}
