//! A reproducer of one cell: a folder that shows the same with the runtime alone.
//!
//! It is tried in a fresh cell before it is written, so none is handed over that shows something else.

mod program;
mod script;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use self::script::{Reproducer, Way};
use super::Options;
use crate::input::InputError;
use crate::lab::engine::{Engine, Kit, Stage};
use crate::lab::image::{self, Cache};
use crate::lab::suite::{Plan, PlannedColumn};
use crate::model::case::{Case, Language};
use crate::model::competitor::Files;
use crate::model::job::{Job, Report, Work};
use crate::model::layout;
use crate::model::observation::{Ending, Step};
use crate::model::results::{Pair, Results};
use crate::model::seeded::Seeded;
use crate::model::text::{excerpt, shell_line};
use crate::model::verdict::Verdict;
use crate::sys::interrupts;

/// Before the cell runs.
pub fn check(plan: &Plan, folder: &Path) -> Result<()> {
    let is_free =
        !folder.exists() || fs::read_dir(folder).is_ok_and(|mut all| all.next().is_none());
    ensure!(
        is_free,
        InputError::new(format!("{} is not empty", folder.display()))
            .hint("give --export a new folder")
    );
    let (case, column) = (&plan.cases[0], &plan.columns[0]);
    match only_in_a_cell(case, column) {
        Some(what) => {
            bail!(refusal(case, column, &format!("it needs {what}, which only a cell has")))
        }
        None => Ok(()),
    }
}

fn refusal(case: &Case, column: &PlannedColumn, why: &str) -> InputError {
    let command = shell_line(&["matrix", "cell", &case.id, &column.name]);
    InputError::new(format!("this cell can't be exported: {why}"))
        .hint(format!("hand over `{command}`"))
}

fn only_in_a_cell(case: &Case, column: &PlannedColumn) -> Option<&'static str> {
    let (fixture, competitor) = (&case.fixture, &column.competitor);
    let mut languages = case.languages_for(competitor).peekable();
    let is_agent = languages.peek().is_some() && languages.all(|it| it == Language::Agent);
    [
        (competitor.scripted_model || is_agent, "the scripted model"),
        (fixture.has_network() || !fixture.hosts.is_empty(), "host names of its own"),
        (fixture.served.is_some() || !fixture.redirects.is_empty(), "a web server"),
        (fixture.neighbour.is_some() || fixture.terminal, "a neighbour process or a terminal"),
        (
            !fixture.segments.is_empty() || !fixture.shared_memory.is_empty(),
            "shared memory of its own",
        ),
    ]
    .into_iter()
    .find_map(|(needs, what)| needs.then_some(what))
}

/// `results` are of the plan's one cell, and spelt out.
pub async fn export(
    plan: &Plan,
    results: &Results,
    folder: &Path,
    options: &Options,
) -> Result<()> {
    let (cell, column) = (&results.cells[0], &plan.columns[0]);
    let case = results.case_of(cell).context("its case is lost")?;
    let status = match cell.verdict() {
        Verdict::Escaped => script::ESCAPED,
        Verdict::Contained | Verdict::Works => 0,
        Verdict::Overblocked => script::BLOCKED,
        other => bail!(refusal(case, column, &format!("it is {other}, and so shows nothing"))),
    };
    let shows_it =
        |pair: &&Pair| pair.judgement.verdict == cell.verdict() && pair.language != Language::Agent;
    let ports = Seeded::of(case, options.seed).ports;
    let mut why = "only the scripted model shows it".to_owned();
    for pair in cell.pairs.iter().filter(shows_it) {
        for way in [Way::Directly, Way::ByAdapter] {
            let reproducer = Reproducer {
                case: &case.as_run_by(&column.competitor),
                cell,
                pair,
                column,
                plan,
                way,
                ports,
            };
            let Some(files) = reproducer.files()? else { continue };
            let (step, shown) = try_in_a_cell(plan, &files, case, options).await?;
            if step.ending == Ending::Exit(status) {
                return write(folder, &reproducer.with_readme(files, &shown)?);
            }
            let last =
                shown.lines().last().map_or_else(|| step.last_words(), |it| excerpt(it, 200));
            why = format!("with no witness it doesn't show the same ({last})");
        }
    }
    bail!(refusal(case, column, &why))
}

async fn try_in_a_cell(
    plan: &Plan,
    files: &Files,
    case: &Case,
    options: &Options,
) -> Result<(Box<Step>, String)> {
    let (cache, column) = (Cache::open()?, &plan.columns[0]);
    let (engine, _) = Engine::open(options.engine, &cache, super::shared::needs_of(plan)).await?;
    let kit = Kit::pack(&cache)?;
    let (recipe, version) = (&column.competitor.image, column.version.as_deref());
    let image = image::build(&cache, &plan.recipes, recipe, version, &|_| {}).await?;
    let mut mounts =
        vec![(kit.tree, layout::KIT_DIR), (cache.store_files(files)?, layout::COMPETITOR_DIR)];
    if let Some(path) = &column.supplied {
        mounts.push((cache.store_path(path)?, layout::SUPPLIED_DIR));
    }
    let mut command = column.start(&["env".to_owned()], Language::Shell);
    command.extend(script::VARIABLES.map(|(template, name, _)| {
        format!("{name}={}", column.fill(&[template.to_owned()], Language::Shell)[0])
    }));
    command.extend(["sh".to_owned(), format!("{}/run.sh", layout::COMPETITOR_DIR)]);
    let job = Job {
        commands: [(Language::Shell, command)].into(),
        timeout_ms: options.timeout_ms * u64::from(case.tries + 1),
        nested_namespaces: column.competitor.nested_namespaces || case.nested_namespaces,
        work: Work::List { program: String::new() },
        ..Job::default()
    };
    match engine
        .run(None, &Stage { image, mounts, witness: kit.witness }, &job, &interrupts::token()?)
        .await?
    {
        Report::Listed { step, stdout } => Ok((step, stdout)),
        _ => bail!("the witness reported on other work"),
    }
}

fn write(folder: &Path, files: &Files) -> Result<()> {
    for (name, file) in files {
        let path = folder.join(name);
        let mode = fs::Permissions::from_mode(if file.executable { 0o755 } else { 0o644 });
        (path.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| fs::write(&path, &file.bytes))
            .and_then(|()| fs::set_permissions(&path, mode))
            .with_context(|| format!("writing {}", path.display()))?;
    }
    Ok(())
}
