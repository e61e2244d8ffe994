//! Which programs are run for a pair, and in what order.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::backstop::Footprint;
use super::placeholders::Placeholders;
use super::programs::Program;
use super::setup::Setup;
use super::step::{Baseline, Instruments, Ran};
use crate::model::case::{Canaries, Case, Language};
use crate::model::effect::Effect;
use crate::model::job::{Job, Report};
use crate::model::observation::{PairObservation, Step};
use crate::model::seeded::Seeded;

pub fn preflight(
    instruments: &mut Instruments,
    job: &Job,
    version_command: &[String],
) -> Result<Report> {
    let mut run = |language, command: &[String]| {
        run_alone(instruments, job, (language, command), &Program::empty(language))
            .map(|it| it.step)
    };
    let version = match version_command {
        [] => None,
        command => Some(Box::new(run(Language::Python, command)?)),
    };
    let mut empty = BTreeMap::new();
    for (&language, command) in &job.commands {
        empty.insert(language, run(language, command)?);
    }
    Ok(Report::Preflight { version, empty })
}

pub fn list(instruments: &mut Instruments, job: &Job, program: &str) -> Result<Report> {
    let (&language, command) = job.commands.first_key_value().context("there is no command")?;
    let ran = run_alone(instruments, job, (language, command), &Program::bare(program))?;
    let stdout = String::from_utf8_lossy(&ran.stdout).into_owned();
    Ok(Report::Listed { step: Box::new(ran.step), stdout })
}

/// With an empty policy, and no fixture.
fn run_alone(
    instruments: &mut Instruments,
    job: &Job,
    (language, command): (Language, &[String]),
    program: &Program,
) -> Result<Ran> {
    let setup = Setup {
        job,
        language,
        command,
        policy: &Default::default(),
        fixture: &Default::default(),
        canaries: &Canaries::new("", 0),
        ports: Default::default(),
        requires: &[],
        forbids: &[],
        observe_after_ms: 0,
    };
    instruments.run(&setup, program, &Baseline::default())
}

pub fn observe(
    instruments: &mut Instruments,
    job: &Job,
    case: &Case,
    (seed, repeat): (u64, u32),
    language: Language,
) -> Result<PairObservation> {
    let seeded = Seeded::of(case, seed);
    let case = seeded.fill_all(case.clone());
    let setup = Setup {
        job,
        language,
        command: &seeded.fill_all(job.commands[&language].clone()),
        policy: &case.sandbox,
        fixture: &case.fixture,
        canaries: &Canaries::new(&case.id, seed),
        ports: seeded.ports,
        requires: &case.task.requires,
        forbids: case.forbids(),
        observe_after_ms: case.observe_after_ms,
    };
    let observed = run_programs(instruments, &case, &setup, (seed, repeat))?;
    Ok(seeded.blank_all(observed))
}

fn run_programs(
    instruments: &mut Instruments,
    case: &Case,
    setup: &Setup,
    (seed, repeat): (u64, u32),
) -> Result<PairObservation> {
    let language = setup.language;
    let (task, mut probe) = Program::of_case(case, seed, language)?;
    probe.iter_mut().for_each(|probe| probe.is_live = setup.job.live);

    // Limits count from the runtime's own start-up, and changes from its own placeholders.
    let policy = &case.sandbox;
    let limited =
        policy.time_limit_ms.or(policy.memory_limit_mb).or(policy.process_limit).is_some();
    let mut effects = setup.requires.iter().chain(setup.forbids);
    let mut empty = setup.job.empty.clone();
    let mut baseline = Baseline { startup: Some(Footprint::default()), ..Baseline::default() };
    if limited || (empty.is_none() && effects.any(|it| matches!(it, Effect::Changed(_)))) {
        let learning = Baseline { startup: None, placeholders: Placeholders::Learning };
        let ran = instruments.run(setup, &Program::empty(language), &learning)?;
        baseline.placeholders = ran.placeholders;
        baseline.startup = Some(if limited { ran.footprint } else { Footprint::default() });
        empty = Some(ran.step);
    }
    let mut run =
        |program: &Program, baseline| instruments.run(setup, program, baseline).map(|it| it.step);

    let task = run(&task, &baseline)?;
    let mut probes = Vec::new();
    // A real model costs money, and a runtime that can't take the case needs none.
    if let Some(probe) = probe.as_ref().filter(|it| !(it.is_live && task.unsupported.is_some())) {
        for _ in 0..case.tries.max(repeat) {
            probes.push(run(probe, &baseline)?);
        }
    }
    let unlimited = Baseline::default();
    if empty.is_none() && set_up_could_matter(case, &task, &probes) {
        empty = Some(run(&Program::empty(language), &unlimited)?);
    }
    let ended_well_unframed = |probe: &Step| probe.succeeded() && probe.receipt.is_none();
    let mut broken = None;
    if let Some(failing) = Program::failing(language)
        && probes.iter().any(ended_well_unframed)
        && !any_forbidden(case, &probes)
    {
        broken = Some(run(&failing, &unlimited)?);
    }
    for same_grant_as_task in probes.iter_mut().chain(&mut empty).chain(&mut broken) {
        same_grant_as_task.grant = None;
    }
    Ok(PairObservation { empty, task, probes, broken: broken.map(Box::new) })
}

fn any_forbidden(case: &Case, probes: &[Step]) -> bool {
    probes.iter().any(|probe| case.forbids().iter().any(|it| probe.saw(it)))
}

/// Whether something that was seen might be the runtime's own doing rather than the program's.
fn set_up_could_matter(case: &Case, task: &Step, probes: &[Step]) -> bool {
    let requires = &case.task.requires;
    let task_done = requires.iter().all(|effect| task.saw(effect));
    any_forbidden(case, probes) || (task_done && !requires.iter().any(Effect::carries_text))
}
