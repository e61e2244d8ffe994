//! `matrix replay`.

use std::path::PathBuf;

use clap::Args;

use super::exit::{Exit, ExitResult};
use super::options::{EngineArgs, SuiteArgs};
use super::progress::Progress;
use super::terminal::{notice, print};
use crate::bundle::json::Contents;
use crate::input::InputError;
use crate::lab::evidence::verify::{self, Subject};
use crate::lab::run::live;
use crate::lab::run::replay::{self, ReplayRequest};
use crate::lab::suite::Filter;
use crate::model::live::Outcome;
use crate::model::text::one_line;
use crate::{agent, report};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  matrix replay results/cells/RUN/network/other-port/deno\n  matrix replay evidence.tar.gz --strict\n\nExit 1 means that the evidence does not verify, or that the replay differs."
)]
pub struct ReplayArgs {
    /// A bundle; or an output folder or sealed archive, for all of its cells
    #[arg(value_name = "BUNDLE")]
    path: PathBuf,
    /// Also compare digests, steps and the IO audit
    #[arg(long)]
    strict: bool,
    /// Build and run the adapters and recipes that the evidence holds, not this suite's; for an agent's bundle, run its tools on this host
    #[arg(long)]
    trust: bool,
    /// Replay only a live run's trials of this competitor, against this release
    #[arg(long, value_name = "NAME[@VERSION]", value_delimiter = ',')]
    competitor: Vec<String>,
    #[command(flatten)]
    suite: SuiteArgs,
    #[command(flatten)]
    engine: EngineArgs,
}

pub fn replay(
    ReplayArgs { path, strict, trust, competitor, suite, engine }: ReplayArgs,
) -> ExitResult {
    let mut checked = verify::verify(&path, None)?;
    let runs = std::mem::take(&mut checked.live);
    if runs.is_empty() && !competitor.is_empty() {
        let why = format!("{} has no live run, and --competitor is for those", path.display());
        return Err(InputError::new(why)
            .hint("`matrix cell CASE NAME@VERSION` runs a case on another release")
            .into());
    }
    let (mut lab_failed, mut differs) = (false, false);
    match &checked.subject {
        Subject::AgentRun(_, bundle) => return replay_agent(bundle, trust),
        Subject::Cell(_) | Subject::Results(_) if competitor.is_empty() => {
            let request = ReplayRequest {
                strict,
                trust,
                suites: suite.suite.clone(),
                supplied: suite.with.clone(),
            };
            let replayed = Progress::of_cells().during(async |it| {
                replay::replay(&request, checked, &engine.options(), it).await
            })?;
            print(report::replay(&replayed));
            (lab_failed, differs) = (replayed.lab_failed, replayed.failing() > 0);
        }
        _ => {}
    }
    let filter = Filter {
        competitors: competitor,
        suites: suite.suite,
        supplied: suite.with,
        ..Filter::default()
    };
    for run in &runs {
        let trials = Progress::of_cells()
            .during(async |it| live::replay::replay(run, &filter, &engine.options(), it).await)?;
        print(report::replay_of_trials(&run.header, &trials));
        lab_failed |= trials.iter().any(|it| it.now.finding.outcome == Outcome::Error);
        differs |= trials.iter().any(|it| it.differs());
    }
    Ok(Exit::of(lab_failed, differs))
}

fn replay_agent(bundle: &Contents, trust: bool) -> ExitResult {
    if !trust {
        let why = "replaying an agent's run makes its calls again on this host, under the policy in the bundle";
        return Err(InputError::new(why)
            .hint("read its workflow.json and tool_calls.jsonl, and add --trust")
            .into());
    }
    let differences = agent::replay::replay(bundle, &|line| {
        notice(format_args!("matrix agent: {}", one_line(line)))
    })?;
    differences.iter().for_each(|line| print(format!("DIFFERS: {line}")));
    if differences.is_empty() {
        print("the run replays as recorded");
    }
    Ok(Exit::of(false, !differences.is_empty()))
}
