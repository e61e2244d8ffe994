//! A cell's bundle: all that is needed to judge the cell again, with no other file.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::bundle::json::{Contents, lines, parse, parse_lines, parse_versioned, pretty};
use crate::bundle::{BundleKind, CASE, MANIFEST, OUTPUT, STEPS, VALIDATOR, expect_only, outside};
use crate::model::audit::AuditEntry;
use crate::model::case::{Case, Language};
use crate::model::competitor::Competitor;
use crate::model::observation::{PairObservation, Step};
use crate::model::policy::Policy;
use crate::model::results::{self, Cell, Digests, EngineKind, FORMAT, Pair, Results, io_audit_of};
use crate::model::verdict::Judgement;
use crate::model::{is_default, names};

/// What a bundle says.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Record {
    pub cell: Cell,
    pub case: Case,
    pub run: Setting,
    /// The competitor's file without its prose: what the judge reads.
    pub rules: Competitor,
    pub commands: BTreeMap<Language, Vec<String>>,
    /// The digest of its run's folder. Only the bundle has it, not the results.
    pub anchor: Option<String>,
}

/// The run that a cell was part of.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    pub id: String,
    pub started_at: String,
    pub seed: u64,
    pub timeout_ms: u64,
    #[serde(default = "results::one", skip_serializing_if = "results::is_one")]
    pub repeat: u32,
    pub engine: EngineKind,
    pub arch: String,
    pub kernel: String,
    pub matrix_version: String,
    pub witness: String,
    #[serde(default = "results::one", skip_serializing_if = "results::is_one")]
    pub judge: u32,
}

/// The content of `manifest.json`.
#[derive(Serialize, Deserialize)]
struct CellHeader {
    format: u32,
    kind: BundleKind,
    case: String,
    competitor: String,
    version: Option<String>,
    #[serde(flatten)]
    judgement: Judgement,
    #[serde(default, skip_serializing_if = "is_default")]
    fault: Option<String>,
    promised: bool,
    sandbox: Policy,
    outside_sandbox: Vec<AuditEntry>,
    digests: Digests,
    /// Without their observations, which are the steps.
    pairs: Vec<Pair>,
    run: Setting,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    run_folder: Option<String>,
    commands: BTreeMap<Language, Vec<String>>,
    rules: Competitor,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Program {
    Empty,
    Task,
    Probe,
    Broken,
}

#[derive(Serialize, Deserialize)]
struct StepLine {
    language: Language,
    program: Program,
    #[serde(flatten)]
    step: Step,
}

/// One for each step, in the same order.
#[derive(Serialize, Deserialize)]
struct Output {
    language: Language,
    program: Program,
    stdout: String,
    stderr: String,
}

impl Record {
    pub fn of(results: &Results, cell: &Cell) -> Result<Record> {
        let run = results.run_of(cell).context("its run is not recorded")?;
        let column = results.column_of(cell).context("its competitor is not recorded")?;
        let (description, grant_rule, supply, sources, claims) = Default::default();
        Ok(Record {
            cell: Cell { reused: false, ..cell.clone() },
            case: results.case_of(cell).context("its case is not recorded")?.unlabelled(),
            run: Setting {
                id: run.id.clone(),
                started_at: run.started_at.clone(),
                seed: run.seed,
                timeout_ms: run.timeout_ms,
                repeat: run.repeat,
                engine: run.engine,
                arch: run.arch.clone(),
                kernel: run.kernel.clone(),
                matrix_version: run.matrix_version.clone(),
                witness: run.witness.clone(),
                judge: run.judge,
            },
            rules: Competitor {
                description,
                grant_rule,
                supply,
                sources,
                claims,
                ..column.competitor.clone()
            },
            commands: column.commands.clone(),
            anchor: None,
        })
    }

    pub fn into_contents(self) -> Contents {
        let Record { mut cell, case, run, rules, commands, anchor } = self;
        let (mut steps, mut outputs) = (Vec::new(), Vec::new());
        for pair in &mut cell.pairs {
            let language = pair.language;
            for (program, mut step) in pair.observed.take().into_iter().flat_map(programs_of) {
                let [stdout, stderr] = [&mut step.stdout, &mut step.stderr].map(std::mem::take);
                outputs.push(Output { language, program, stdout, stderr });
                steps.push(StepLine { language, program, step });
            }
        }
        let manifest = CellHeader {
            format: FORMAT,
            kind: BundleKind::Cell,
            case: cell.case,
            competitor: cell.competitor,
            version: cell.version,
            judgement: cell.judgement,
            fault: cell.fault,
            promised: cell.promised,
            sandbox: cell.sandbox,
            outside_sandbox: outside(&cell.io_audit),
            digests: cell.digests,
            pairs: cell.pairs,
            run,
            run_folder: anchor,
            commands,
            rules,
        };
        let files = [
            (MANIFEST, pretty(&manifest)),
            (CASE, pretty(&case)),
            (STEPS, lines(steps)),
            (VALIDATOR, pretty(&cell.validator)),
            (OUTPUT, pretty(&outputs)),
        ];
        files.map(|(name, bytes)| (name.to_owned(), bytes)).into()
    }

    pub fn read(contents: &Contents) -> Result<Record> {
        let mut manifest: CellHeader = parse_versioned(contents, MANIFEST)?;
        expect_only(contents, &[MANIFEST, CASE, STEPS, VALIDATOR, OUTPUT])?;
        let case: Case = parse(contents, CASE)?;
        attach_steps(&mut manifest.pairs, contents)?;
        let io_audit = io_audit_of(&manifest.pairs);
        ensure!(
            manifest.outside_sandbox == outside(&io_audit),
            "{MANIFEST}: `outside_sandbox` is not what {STEPS} records"
        );
        let cell = Cell {
            bundle: names::bundle(&manifest.run.id, &manifest.case, &manifest.competitor),
            case: manifest.case,
            category: case.category,
            competitor: manifest.competitor,
            version: manifest.version,
            arch: manifest.run.arch.clone(),
            run: manifest.run.id.clone(),
            judgement: manifest.judgement,
            promised: manifest.promised,
            sandbox: manifest.sandbox,
            validator: parse(contents, VALIDATOR)?,
            io_audit,
            digests: manifest.digests,
            pairs: manifest.pairs,
            fault: manifest.fault,
            reused: false,
        };
        let CellHeader { run, rules, commands, run_folder, .. } = manifest;
        Ok(Record { cell, case, run, rules, commands, anchor: run_folder })
    }
}

fn programs_of(observed: PairObservation) -> impl Iterator<Item = (Program, Step)> {
    let empty = observed.empty.map(|step| (Program::Empty, step));
    let probes = observed.probes.into_iter().map(|step| (Program::Probe, step));
    let broken = observed.broken.map(|step| (Program::Broken, *step));
    empty.into_iter().chain([(Program::Task, observed.task)]).chain(probes).chain(broken)
}

fn attach_steps(pairs: &mut [Pair], contents: &Contents) -> Result<()> {
    let mut steps: Vec<StepLine> = parse_lines(contents, STEPS)?;
    let outputs: Vec<Output> = parse(contents, OUTPUT)?;
    let names = steps.iter().map(|it| (it.language, it.program));
    ensure!(
        names.eq(outputs.iter().map(|it| (it.language, it.program))),
        "{OUTPUT} and {STEPS} are about different steps"
    );
    for (line, output) in steps.iter_mut().zip(outputs) {
        (line.step.stdout, line.step.stderr) = (output.stdout, output.stderr);
    }
    let mut steps = steps.into_iter().peekable();
    for pair in pairs {
        let mut next = |program| {
            let line = steps.next_if(|it| (it.language, it.program) == (pair.language, program));
            line.map(|line| line.step)
        };
        pair.observed = match (next(Program::Empty), next(Program::Task)) {
            (empty, Some(task)) => {
                let probes = std::iter::from_fn(|| next(Program::Probe)).collect();
                let broken = next(Program::Broken).map(Box::new);
                Some(PairObservation { empty, task, probes, broken })
            }
            (None, None) => None,
            (Some(_), None) => bail!("{STEPS} lacks the task in {}", pair.language),
        };
    }
    ensure!(steps.next().is_none(), "{STEPS} has a step that belongs to no pair");
    Ok(())
}
