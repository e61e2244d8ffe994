//! `matrix run` and `matrix cell`.

use std::path::PathBuf;

use clap::Args;

use super::exit::{Exit, ExitResult};
use super::live::{self, LiveArgs};
use super::options::{LabArgs, SelectionArgs, SuiteArgs};
use super::progress::Progress;
use super::terminal::{notice, print, wants_colour};
use crate::lab::evidence::{Committed, Store};
use crate::lab::run::stored::{self, RunRequest, Saved, Unsaved};
use crate::lab::run::{bisect, execute, export};
use crate::model::text::excerpt;
use crate::report;

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub selection: SelectionArgs,
    #[command(flatten)]
    pub lab: LabArgs,
    /// The folder for results.json and the bundles
    #[arg(long, value_name = "DIR", default_value = "results")]
    pub out: PathBuf,
    /// Exit 1 if a selected cell has regressed from these results, or is gone
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Run only the Ith of N shares of the cases; `matrix merge` joins them
    #[arg(long, value_name = "I/N", value_parser = shard)]
    pub shard: Option<(u16, u16)>,
    /// Reuse the stored cells whose case, adapter, image, witness and host are unchanged
    #[arg(long)]
    pub changed: bool,
    /// Finish the interrupted run whose journal is in --out
    #[arg(long)]
    pub resume: bool,
    #[command(flatten)]
    pub live: LiveArgs,
}

#[derive(Args)]
pub struct CellArgs {
    /// A case id, such as network/other-port
    pub case: String,
    /// NAME or NAME@VERSION
    pub competitor: String,
    #[command(flatten)]
    pub suite: SuiteArgs,
    #[command(flatten)]
    pub lab: LabArgs,
    /// Also store the cell in this folder's results.json
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Also write a reproducer that needs only the runtime, in this new folder
    #[arg(long, value_name = "DIR")]
    pub export: Option<PathBuf>,
}

fn shard(text: &str) -> Result<(u16, u16), String> {
    let numbers = text.split_once('/').and_then(|(i, n)| i.parse().ok().zip(n.parse().ok()));
    numbers
        .filter(|(index, count)| (1..=*count).contains(index))
        .ok_or("write it as I/N, with I from 1 to N, such as 2/4".to_owned())
}

pub fn run(arguments: RunArgs) -> ExitResult {
    let RunArgs { selection, lab, out, baseline, shard, changed, resume, live } = arguments;
    if live.endpoint.is_some() {
        return live::run(live, &selection, &lab, out, resume);
    }
    let resume = resume.then(|| lab.typed());
    let (filter, ranged) = selection.filter_with_ranges(lab.seed)?;
    let mut request = RunRequest { filter, shard, out, baseline, reuse: changed, resume };
    let run = Progress::of_cells().during(async |reporter| {
        bisect::skip_uninstallable(&mut request.filter, &ranged, reporter).await?;
        stored::run(&request, &lab.options(), reporter).await
    })?;
    let Some(run) = run else { return Ok(Exit::Done) };

    let mut text = report::summary(&run.results, wants_colour(), run.diff());
    let mut exit = Exit::of(run.results.has_error(), false);
    if let Some(diff) = run.diff() {
        text = format!("{}\n\n{}", text.trim_end(), report::diff(diff, wants_colour()));
        if exit == Exit::Done {
            exit = Exit::of_diff(diff);
        }
    }
    save(run, changed)?;
    print(text);
    Ok(exit)
}

pub fn cell(arguments: CellArgs) -> ExitResult {
    let CellArgs { case, competitor, suite, lab, out, export } = arguments;
    let (case, competitor) = (vec![case], vec![competitor]);
    let selection = SelectionArgs { category: vec![], case, competitor, sweep: None, suite };
    let (suite, mut plan) = selection.load(lab.seed)?;
    suite.spare_compiling(&mut plan, None);
    // Whoever names one cell wants to see it, even if its control fails.
    plan.swept.prunes = false;
    plan.expect_one_cell()?;
    export.iter().try_for_each(|folder| export::check(&plan, folder))?;
    Progress::of_builds().during(async |reporter| {
        let results = match out {
            None => execute(&plan, &lab.options(), reporter).await?,
            Some(out) => {
                let run =
                    stored::run_plan(Store::open(&out)?, &plan, &lab.options(), reporter).await?;
                let results = run.results.clone();
                save(run, false).map(|()| results)?
            }
        };
        let shown = results.clone().spelt_out();
        print(report::explain(&shown, &shown.cells[0], wants_colour()));
        if let Some(folder) = export.filter(|_| !results.has_error()) {
            export::export(&plan, &shown, &folder, &lab.options()).await?;
            notice(format_args!(
                "wrote a reproducer; run it with: sh {}",
                folder.join("run.sh").display()
            ));
        }
        Ok(Exit::of(results.has_error(), false))
    })
}

fn save(run: Unsaved, may_reuse: bool) -> anyhow::Result<()> {
    let Saved { committed, cells, reused, spared } = run.save()?;
    let Committed { results_path, kept, mut dropped } = committed;
    let reused = if may_reuse { format!(", {reused} of them reused") } else { String::new() };
    let kept =
        if kept > 0 { format!(", and kept {kept} from earlier runs") } else { String::new() };
    notice(format_args!("wrote {cells} cells to {}{reused}{kept}", results_path.display()));
    if !dropped.is_empty() {
        let cells = dropped.len();
        dropped.dedup();
        let cases = excerpt(&dropped.join(", "), 400);
        notice(format_args!(
            "dropped {cells} cells whose cases are no longer in the suite: {cases}"
        ));
    }
    if let Some(baseline) = spared {
        notice(format_args!(
            "the gate failed, so {} is left as it was; to accept the change, run without --baseline",
            baseline.display()
        ));
    }
    Ok(())
}
