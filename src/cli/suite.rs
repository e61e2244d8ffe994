//! `matrix init`, `list` and `check`: the commands for those who write a suite.

use std::path::PathBuf;

use clap::Args;

use super::exit::{Exit, ExitResult};
use super::options::{LabArgs, SelectionArgs};
use super::terminal::print;
use crate::lab::suite::sweep::Sweep;
use crate::lab::suite::{ALL, Plan, Suite, example};
use crate::model::text::{one_line, shell_line};
use crate::report;

#[derive(Args)]
#[command(after_help = "Example:\n  matrix init my-suite")]
pub struct InitArgs {
    /// The suite's folder; it is made if it is missing
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

#[derive(Args)]
pub struct CheckArgs {
    #[command(flatten)]
    pub selection: SelectionArgs,
    /// Also run the controls: every task must work, and every probe must escape
    #[arg(long)]
    pub run: bool,
    /// Also list each runtime's API: every member must have an operation of the sweep, or a true label
    #[arg(long, conflicts_with = "run")]
    pub census: bool,
    #[command(flatten)]
    pub lab: LabArgs,
}

pub fn init(InitArgs { folder }: &InitArgs) -> ExitResult {
    for path in example::write(folder)? {
        print(format_args!("wrote {}", one_line(&path.to_string_lossy())));
    }
    let name = folder.to_string_lossy();
    let not_an_option = if name.starts_with('-') { format!("./{name}") } else { name.into() };
    let suite = one_line(&shell_line(&[not_an_option]));
    print(format_args!(
        "\nRun it:\n  matrix run --suite {suite} --category example --competitor example"
    ));
    Ok(Exit::Done)
}

pub fn list(arguments: &SelectionArgs) -> ExitResult {
    let (suite, plan) = arguments.load(None)?;
    print(report::listing(&suite, &plan));
    Ok(Exit::Done)
}

pub fn check(arguments: &CheckArgs) -> ExitResult {
    let mut filter = arguments.selection.filter(arguments.lab.seed)?;
    // The sweep has cases only for the selected columns, and the controls should try them all.
    if arguments.run && filter.competitors.is_empty() {
        filter.competitors.push(ALL.to_owned());
    }
    let (suite, plan) = Suite::load_selection(&filter.suites, &filter)?;
    suite.sweep.as_ref().map_or(Ok(()), Sweep::check_added_rows)?;
    suite.check_faults()?;
    print(format_args!("ok: {}", report::suite_size(&suite)));
    match arguments {
        CheckArgs { run: true, lab, .. } => run_controls(plan, lab),
        CheckArgs { census: true, .. } => check_census(&suite, arguments),
        _ => Ok(Exit::Done),
    }
}

#[cfg(target_os = "linux")]
fn check_census(suite: &Suite, CheckArgs { selection, lab, .. }: &CheckArgs) -> ExitResult {
    use super::progress::Progress;
    use crate::lab::run::census_check;

    let (filter, options) = (selection.filter(lab.seed)?, lab.options());
    let checks = Progress::of_builds()
        .during(async |it| census_check::check(suite, &filter, &options, it).await)?;
    checks.iter().for_each(|check| print(report::census(check)));
    let lab_failed = checks.iter().any(|check| check.coverage.fault.is_some());
    Ok(Exit::of(lab_failed, !checks.iter().all(|check| check.passes())))
}

#[cfg(not(target_os = "linux"))]
fn check_census(_: &Suite, _: &CheckArgs) -> ExitResult {
    anyhow::bail!("--census needs Linux")
}

#[cfg(target_os = "linux")]
fn run_controls(plan: Plan, lab: &LabArgs) -> ExitResult {
    use super::progress::Progress;
    use crate::lab::run::controls;

    let results =
        Progress::of_cells().during(async |it| controls::run(plan, &lab.options(), it).await)?;
    print(report::controls(&results));
    let failed = results.pairs().any(|(cell, pair)| results.fails_its_control(cell, pair));
    Ok(Exit::of(results.has_error(), failed))
}

#[cfg(not(target_os = "linux"))]
fn run_controls(_: Plan, _: &LabArgs) -> ExitResult {
    anyhow::bail!("--run needs Linux")
}
