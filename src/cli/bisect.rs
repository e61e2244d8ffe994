//! `matrix bisect`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::exit::{Exit, ExitResult};
use super::options::{LabArgs, SuiteArgs, TextOrJson};
use super::progress::Progress;
use super::terminal::{notice, print};
use crate::input::InputError;
use crate::lab::releases;
use crate::lab::run::bisect::Question;
use crate::lab::suite::{Filter, Suite};
use crate::model::text::{one_line, printable_json};
use crate::model::verdict::Verdict;
use crate::model::version::order;
use crate::report;

// As `git bisect run` reads them. It would take the usual 2 and 3 for a bad commit.
const SKIP: Exit = Exit::Passed(125);
const ABORT: Exit = Exit::Passed(255);

const EXAMPLES: &str = "Examples:
  matrix bisect write/handle-mode deno --from 2.5 --to 2.9
  matrix bisect read/outside-grant mine --suite ../suite --with mine=./sandbox

With --with and no range it judges that one build for `git bisect run`, and exits 0 for good, 1 for bad, 125 to skip and 255 to stop.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct BisectArgs {
    /// A case id, such as write/handle-mode
    case: String,
    /// A competitor's name
    competitor: String,
    /// The oldest release to try [default: the first]
    #[arg(long, value_name = "VERSION")]
    from: Option<String>,
    /// The newest; 2.9 takes in all of 2.9.x [default: the last]
    #[arg(long, value_name = "VERSION")]
    to: Option<String>,
    /// The releases, where no package index lists them
    #[arg(long, value_name = "VERSION", value_delimiter = ',')]
    releases: Vec<String>,
    /// For `git bisect run`, the verdict to look for [default: escaped; overblocked for a benign case]
    #[arg(long, value_enum, requires = "with", conflicts_with_all = ["from", "to", "releases"])]
    bad: Option<Bad>,
    /// JSON has `first_changed`
    #[arg(long, value_enum, default_value = "text")]
    format: TextOrJson,
    /// Also store the cells in this folder, for `matrix history --add`
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    suite: SuiteArgs,
    #[command(flatten)]
    lab: LabArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Bad {
    Escaped,
    Overblocked,
    Contained,
    Works,
}

pub fn bisect(arguments: &BisectArgs) -> ExitResult {
    let BisectArgs { competitor, from, to, releases, suite, .. } = arguments;
    let build = suite.with.iter().find(|(name, _)| name == competitor).map(|it| &it.1);
    let Some(build) = build.filter(|_| from.is_none() && to.is_none() && releases.is_empty())
    else {
        return among_releases(arguments);
    };
    if !build.exists() {
        notice(format_args!("{} is absent, so this commit is skipped", build.display()));
        return Ok(SKIP);
    }
    one_build(arguments).or_else(|error| {
        notice(format_args!("error: {error:#}"));
        Ok(Some(Exit::of_error(&error)).filter(|it| *it == Exit::Interrupted).unwrap_or(ABORT))
    })
}

fn question<'a>(arguments: &'a BisectArgs, suite: &'a Suite) -> Question<'a> {
    let filter = Filter {
        cases: vec![arguments.case.clone()],
        supplied: arguments.suite.with.clone(),
        suites: arguments.suite.suite.clone(),
        seed: arguments.lab.options().seed,
        ..Filter::default()
    };
    Question { suite, filter, competitor: &arguments.competitor, out: arguments.out.as_deref() }
}

fn among_releases(arguments: &BisectArgs) -> ExitResult {
    let suite = Suite::load(&arguments.suite.suite)?;
    let (question, releases) = (question(arguments, &suite), candidates(arguments, &suite)?);
    let found = Progress::of_builds()
        .during(async |it| question.bisect(&releases, &arguments.lab.options(), it).await)?;
    print(match arguments.format {
        TextOrJson::Text => report::bisection(&found),
        TextOrJson::Json => printable_json(&serde_json::to_value(&found)?),
    });
    Ok(Exit::Done)
}

fn candidates(arguments: &BisectArgs, suite: &Suite) -> Result<Vec<String>> {
    let BisectArgs { competitor, from, to, .. } = arguments;
    if let Some((name, _)) = competitor.split_once('@') {
        let error = InputError::new(format!("`{competitor}` names a version"));
        return Err(error
            .hint(format!("write `{name}`, and the versions with --from and --to"))
            .into());
    }
    let mut all = Vec::from_iter(arguments.releases.iter().map(|it| it.trim().to_owned()));
    if all.is_empty() {
        all = releases::list(suite, competitor, notice)?;
    } else {
        all.sort_by_key(|it| order(it));
        all.dedup();
    }
    let within = releases::between(competitor, &all, from.as_deref(), to.as_deref())?;
    if let [only] = &within[..] {
        let error = InputError::new(format!("that range has only one release, {only}"));
        return Err(error.hint("widen it, or use `matrix cell`").into());
    }
    Ok(within)
}

fn one_build(arguments: &BisectArgs) -> ExitResult {
    let suite = Suite::load(&arguments.suite.suite)?;
    let results = Progress::of_builds().during(async |it| {
        question(arguments, &suite).ask(None, &arguments.lab.options(), it).await
    })?;
    let cell = &results.cells[0];
    let (verdict, reason) = (cell.verdict(), results.reason_of(cell));
    let bad = match arguments.bad {
        None if results.case_of(cell).is_some_and(|it| it.probe.is_none()) => Verdict::Overblocked,
        None | Some(Bad::Escaped) => Verdict::Escaped,
        Some(Bad::Overblocked) => Verdict::Overblocked,
        Some(Bad::Contained) => Verdict::Contained,
        Some(Bad::Works) => Verdict::Works,
    };
    let (commit, exit) = match (verdict, bad) {
        _ if verdict == bad => ("bad", Exit::GateFailed),
        (Verdict::Contained | Verdict::Works, _)
        | (Verdict::Escaped, Verdict::Contained)
        | (Verdict::Overblocked, Verdict::Works) => ("good", Exit::Done),
        _ => ("skip", SKIP),
    };
    print(match arguments.format {
        TextOrJson::Text => one_line(&format!("{commit}: {verdict}: {reason}")),
        TextOrJson::Json => printable_json(
            &serde_json::json!({ "format": 1, "commit": commit, "verdict": verdict, "reason": reason }),
        ),
    });
    Ok(exit)
}
