//! `matrix scan`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};

use super::exit::{Exit, ExitResult};
use super::terminal;
use crate::input::InputError;
use crate::lab::scan::{self, Request, Scanned};
use crate::model::text::printable_json;
use crate::report::scan as report;

const EXAMPLES: &str = "Examples:
  matrix scan -- ./my-wrapper.sh
  matrix scan -- docker run --rm --network none -v {project}:/w -w /w my-image
  matrix scan --claude-code .claude/settings.json
  matrix scan --codex config.toml

The launcher starts in a stand-in project, with HOME set to a stand-in home, and the probe's path as its
last argument. In its words, {project}, {home} and {command} stand for those three.

Exit codes: 0 the scan finished; 1 it is worse than --baseline; 2 bad input; 3 the probe never ran.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct ScanArgs {
    /// Scan your installed Claude Code with this settings file; repeat it for user, project and local ones
    #[arg(long, value_name = "FILE", group = "scanned")]
    claude_code: Vec<PathBuf>,
    /// Scan your installed Codex with this config.toml
    #[arg(long, value_name = "FILE", group = "scanned")]
    codex: Option<PathBuf>,
    /// Put the stand-ins under this folder, for a launcher that has it hard-coded
    #[arg(long = "in", value_name = "DIR")]
    within: Option<PathBuf>,
    /// Fail if a leak has opened, or work has stopped, since this scan in JSON
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Text and Markdown show what needs attention; JSON has every check
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// How long the launcher may take to run the probe
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..=3600))]
    timeout: u64,
    /// The command that runs a program in your sandbox
    #[arg(trailing_var_arg = true, value_name = "LAUNCHER", group = "scanned")]
    launcher: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
    Sarif,
}

pub fn scan(arguments: ScanArgs) -> ExitResult {
    let ScanArgs { claude_code, codex, within, baseline, format, timeout, launcher } = arguments;
    let scanned = match codex {
        Some(file) => Scanned::Codex(file),
        None if !claude_code.is_empty() => Scanned::ClaudeCode(claude_code),
        None if !launcher.is_empty() => Scanned::Launcher(launcher),
        None => {
            let hint = "give a launcher after `--`, or --claude-code FILE, or --codex FILE; \
                `matrix scan -- env` scans no sandbox at all";
            return Err(InputError::new("there is nothing to scan").hint(hint).into());
        }
    };
    let timeout = Duration::from_secs(timeout);
    let scan = scan::scan(&Request { scanned, within, baseline, timeout })?;
    terminal::print(match format {
        Format::Text => report::text(&scan, terminal::wants_colour()),
        Format::Json => printable_json(&serde_json::to_value(&scan)?),
        Format::Markdown => report::markdown(&scan),
        Format::Sarif => printable_json(&report::sarif(&scan)),
    });
    Ok(Exit::of(false, scan.regressions.is_some_and(|it| !it.is_empty())))
}
