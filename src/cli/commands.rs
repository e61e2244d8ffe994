//! The commands, and the function behind each.

use clap::{CommandFactory, Parser, Subcommand};

use super::exit::{Exit, ExitResult};
use super::options::SelectionArgs;
#[cfg(target_os = "linux")]
use super::{agent, bisect, calibrate, host, replay, run, scan};
use super::{completions, diff, evidence, exec, history, render, schema, suite};

const AFTER_HELP: &str = "Examples:
  matrix scan -- ./my-wrapper.sh
  matrix run --category 9
  matrix render
  matrix init my-suite

Exit codes: 0 done, whatever the verdicts; 1 a gate failed; 2 bad input; 3 a lab fault; 130 interrupted.";

/// Finds out what code sandboxes really stop.
#[derive(Parser)]
#[command(name = "matrix", version, after_help = AFTER_HELP)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Find out what your own sandbox's setup leaks
    #[cfg(target_os = "linux")]
    Scan(scan::ScanArgs),
    /// Run cases against competitors, one fresh container per cell
    #[command(
        after_help = "Examples:\n  matrix run --category 9\n  matrix run --case 'network/*' --competitor deno@2.7.5,deno"
    )]
    #[cfg(target_os = "linux")]
    Run(run::RunArgs),
    /// Reproduce one cell and explain its verdict
    #[command(after_help = "Example:\n  matrix cell network/other-port deno")]
    #[cfg(target_os = "linux")]
    Cell(run::CellArgs),
    /// Find the release in which a case's verdict changed
    #[cfg(target_os = "linux")]
    Bisect(bisect::BisectArgs),
    /// Keep a ledger of verdicts over releases and nights, and ask it
    History(history::HistoryArgs),
    /// Render reports from a results file
    #[command(
        after_help = "Examples:\n  matrix render\n  matrix render --results night/results.json --out night-reports"
    )]
    Render(render::RenderArgs),
    /// Compare two results, and fail on a regression
    Diff(diff::DiffArgs),
    /// Check a bundle, an output folder or a sealed archive, offline
    Verify(evidence::VerifyArgs),
    /// Run recorded cells again, and compare
    #[cfg(target_os = "linux")]
    Replay(replay::ReplayArgs),
    /// Join the output folders of shards and architectures
    Merge(evidence::MergeArgs),
    /// Pack an output folder and its report into one signed archive
    Seal(evidence::SealArgs),
    /// Write an example suite, with a case and a competitor to start from
    Init(suite::InitArgs),
    /// Show the cases and competitors
    #[command(after_help = "Examples:\n  matrix list\n  matrix list --category network")]
    List(SelectionArgs),
    /// Validate the suite
    #[command(
        after_help = "Examples:\n  matrix check --suite my-suite\n  matrix check --run --category 9"
    )]
    Check(suite::CheckArgs),
    /// Show that the cases tell releases with published faults from their fixes
    #[command(after_help = "Example:\n  matrix calibrate --competitor deno")]
    #[cfg(target_os = "linux")]
    Calibrate(calibrate::CalibrateArgs),
    /// Print the JSON Schema of a file format
    #[command(after_help = "Example:\n  matrix schema case > case.schema.json")]
    Schema(schema::SchemaArgs),
    /// Test whether this host can run cells
    #[command(
        after_help = "Example:\n  matrix doctor\n\nExit 3 means that no engine works, or that images can't be built."
    )]
    #[cfg(target_os = "linux")]
    Doctor,
    /// Build the images of the selected competitors
    #[command(after_help = "Example:\n  matrix build --competitor deno,starlark")]
    #[cfg(target_os = "linux")]
    Build(host::BuildArgs),
    /// Remove the cache, and the containers, volumes and images that matrix made
    #[command(
        after_help = "Example:\n  matrix clean\n\nIt also removes what a run under way is using."
    )]
    #[cfg(target_os = "linux")]
    Clean,
    /// Run one command, confined to the current project or by a policy
    #[command(
        after_help = "Examples:\n  matrix exec -- make test\n  matrix exec --allow-host pypi.org,files.pythonhosted.org -- pip install -e .\n  matrix exec --policy policy.toml -- python3 tool.py\n\nThe command's exit status is passed on. 125 means that the sandbox refused or failed."
    )]
    Exec(exec::ExecArgs),
    /// Run a model in a guarded tool loop
    #[cfg(target_os = "linux")]
    #[command(
        subcommand,
        after_help = "Example:\n  matrix agent run workflow.toml\n\nExit codes: 0 completed; 1 failed; 2 bad input; 3 no sandbox; 4 waiting for approval."
    )]
    Agent(agent::AgentCommand),
    /// Print a shell's completion script
    Completions(completions::CompletionsArgs),
}

/// `exec` starts many times a minute, and laying out every command's options would be a tenth of its cost.
#[derive(Parser)]
#[command(disable_help_flag = true, disable_help_subcommand = true)]
enum Hurried {
    Exec(exec::ExecArgs),
}

impl Command {
    pub fn of_this_process() -> Result<Self, clap::Error> {
        match Hurried::try_parse() {
            Ok(Hurried::Exec(arguments)) => Ok(Command::Exec(arguments)),
            Err(_) => Arguments::try_parse().map(|it| it.command),
        }
    }

    pub fn dispatch(self) -> ExitResult {
        match self {
            Command::Render(arguments) => render::render(&arguments),
            Command::Diff(arguments) => diff::diff(&arguments),
            Command::History(arguments) => history::history(&arguments),
            Command::Verify(arguments) => evidence::verify(&arguments),
            Command::Merge(arguments) => evidence::merge(&arguments),
            Command::Seal(arguments) => evidence::seal(&arguments),
            Command::Init(arguments) => suite::init(&arguments),
            Command::List(arguments) => suite::list(&arguments),
            Command::Check(arguments) => suite::check(&arguments),
            Command::Schema(arguments) => schema::schema(&arguments),
            Command::Completions(arguments) => {
                completions::completions(&arguments, Arguments::command())
            }
            Command::Exec(arguments) => Ok(Exit::Passed(exec::exec(arguments))),
            #[cfg(target_os = "linux")]
            Command::Scan(arguments) => scan::scan(arguments),
            #[cfg(target_os = "linux")]
            Command::Run(arguments) => run::run(arguments),
            #[cfg(target_os = "linux")]
            Command::Cell(arguments) => run::cell(arguments),
            #[cfg(target_os = "linux")]
            Command::Bisect(arguments) => bisect::bisect(&arguments),
            #[cfg(target_os = "linux")]
            Command::Replay(arguments) => replay::replay(arguments),
            #[cfg(target_os = "linux")]
            Command::Calibrate(arguments) => calibrate::calibrate(&arguments),
            #[cfg(target_os = "linux")]
            Command::Doctor => host::doctor(),
            #[cfg(target_os = "linux")]
            Command::Build(arguments) => host::build(&arguments),
            #[cfg(target_os = "linux")]
            Command::Clean => host::clean(),
            #[cfg(target_os = "linux")]
            Command::Agent(command) => agent::agent(command),
        }
    }
}
