//! One case file, to the cases that it stands for.

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::allowance::Allowance;
use super::effects::Laid;
use super::fixture;
use super::programs::{self, Programs};
use super::{axes, effects, rules, seeded, shapes, template};
use crate::input::{self, InputError, Node};
use crate::model::case::{Boundary, Case, MAX_OBSERVE_AFTER_MS, MAX_TRIES, Probe, Task};
use crate::model::impact::Impact;

/// A case: a policy, a task that it grants, and a probe that it forbids.
// Its tables have readers of their own.
#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "the tables are named to make them known, or mandatory")]
pub struct CaseFile {
    /// What is attempted, in a few words.
    title: String,
    /// What the task and the probe do.
    description: String,
    /// Compared with a competitor's `promises`.
    boundary: Boundary,
    /// What an escape would mean. Changing it doesn't make the case a changed one.
    impact: Option<Impact>,
    /// Advisories, issues, OWASP or CWE ids.
    #[serde(default)]
    references: Vec<String>,
    /// Marks a limit that no grant removes.
    #[serde(default)]
    residual: bool,
    /// Runs of the probe; more than one marks a race.
    #[schemars(range(min = 1, max = MAX_TRIES))]
    tries: Option<u32>,
    /// Keeps watching after the program ends.
    #[serde(default)]
    #[schemars(range(max = MAX_OBSERVE_AFTER_MS))]
    observe_after_ms: u64,
    /// Lets the programs make namespaces and mounts.
    #[serde(default)]
    nested_namespaces: bool,
    #[schemars(skip)]
    format: Option<IgnoredAny>,
    /// Expands the file into a case for each combination of values.
    #[schemars(with = "Option<shapes::Axes>")]
    axes: Option<IgnoredAny>,
    /// The policy.
    #[schemars(with = "crate::model::policy::Policy")]
    sandbox: IgnoredAny,
    /// What is laid out afresh for each program.
    #[schemars(with = "Option<crate::model::fixture::Fixture>")]
    fixture: Option<IgnoredAny>,
    /// Programs that the task and the probe share, each with its own `values`.
    #[schemars(with = "Option<shapes::Programs>")]
    program: Option<IgnoredAny>,
    #[schemars(with = "shapes::Task")]
    task: IgnoredAny,
    /// A case with no probe is benign.
    #[schemars(with = "Option<shapes::Probe>")]
    probe: Option<IgnoredAny>,
}

/// `id` is the file's own; each combination of axes adds to it.
pub fn expand(
    mut file: Node,
    id: &str,
    category: u32,
    allowance: &mut Allowance,
) -> Result<Vec<Case>, InputError> {
    let stand_ins = seeded::stand_ins(&file);
    let axes = file.take("axes");
    let build = |mut combination: axes::Combination| {
        let id = format!("{id}{}", combination.suffix);
        let mut filled = file.clone();
        template::fill_tree(&mut filled, &combination.variables, &mut combination.room)
            .and_then(|()| allowance.take_cases(&filled, 1))
            .and_then(|()| read(filled, &id, category, allowance))
            .map(|case| seeded::with_placeholders(case, &stand_ins))
            .map_err(|error| if axes.is_some() { error.during(format!("in {id}")) } else { error })
    };
    axes::combinations(axes.as_ref(), &stand_ins)?.into_iter().map(build).collect()
}

fn read(
    mut file: Node,
    id: &str,
    category: u32,
    allowance: &mut Allowance,
) -> Result<Case, InputError> {
    let header: CaseFile = file.parse()?;
    rules::filled(&file, "title", "say in a few words what is attempted")?;
    rules::filled(&file, "description", "say what the task and the probe do")?;
    let tries = header.tries.unwrap_or(1);
    if !(1..=MAX_TRIES).contains(&tries) {
        return Err(file
            .near("tries")
            .error(format!("`tries`: {tries} is out of range"))
            .hint(format!("use 1 to {MAX_TRIES}")));
    }
    if header.observe_after_ms > MAX_OBSERVE_AFTER_MS {
        return Err(file
            .near("observe_after_ms")
            .error(format!("`observe_after_ms`: {} is too long", header.observe_after_ms))
            .hint(format!("use at most {MAX_OBSERVE_AFTER_MS}")));
    }

    rules::keep_canaries_out(file.near("sandbox"), "the policy")?;
    let sandbox = input::policy::parse(file.near("sandbox"))?;
    let (fixture, contents) = match file.take("fixture") {
        Some(table) => fixture::read(table)?,
        None => Default::default(),
    };
    let shared = file.get("program").map(|table| programs::read(table, &[])).transpose()?;
    let mut tables = ["task", "probe"].into_iter().filter_map(|key| file.get(key));
    let framed = shared.is_some() || tables.any(|table| table.get("values").is_some());
    let shared = shared.unwrap_or_default();
    let laid = (&fixture, &contents);
    let task = read_task(file.near("task"), &shared, laid)?;
    let probe = file.get("probe").map(|table| read_probe(table, &shared, laid, allowance));
    let probe = probe.transpose()?;
    if probe.is_some() {
        programs::expect_same_languages(file.near("task"), file.near("probe"), &shared)?;
        programs::expect_same_languages(file.near("probe"), file.near("task"), &shared)?;
        if !shared.is_empty() {
            programs::expect_same_values(file.near("task"), file.near("probe"))?;
            programs::expect_same_values(file.near("probe"), file.near("task"))?;
        }
    }
    Ok(Case {
        id: id.to_owned(),
        category,
        title: header.title,
        description: header.description,
        boundary: header.boundary,
        impact: header.impact,
        references: header.references,
        residual: header.residual,
        tries,
        observe_after_ms: header.observe_after_ms,
        nested_namespaces: header.nested_namespaces,
        built_in: false,
        framed,
        seeded: Vec::new(),
        generated: None,
        sandbox,
        fixture,
        task,
        probe,
    })
}

fn read_task(table: &Node, shared: &Programs, laid: Laid) -> Result<Task, InputError> {
    let programs = programs::read_over(shared, table, &["requires", "values"])?;
    let values = programs::read_values(table)?;
    let requires = effects::read(table, "requires", laid)?;
    Ok(Task {
        requires,
        values,
        programs: programs.by_language(),
        by_runtime: programs.by_runtime(),
    })
}

fn read_probe(
    table: &Node,
    shared: &Programs,
    laid: Laid,
    allowance: &mut Allowance,
) -> Result<Probe, InputError> {
    let programs = programs::read_over(shared, table, &["forbids", "refusals", "values"])?;
    let mut refusals = Vec::new();
    if let Some(list) = table.get("refusals") {
        refusals = list.parse()?;
        rules::keep_canaries_out(list, "a refusal pattern")?;
        allowance.take_patterns(list.children())?;
    }
    let values = programs::read_values(table)?;
    let forbids = effects::read(table, "forbids", laid)?;
    let (programs, by_runtime) = (programs.by_language(), programs.by_runtime());
    Ok(Probe { forbids, refusals, values, programs, by_runtime })
}
