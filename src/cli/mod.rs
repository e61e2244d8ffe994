//! The command line. A command parses its arguments, calls the module that does the work, and prints.

#[cfg(target_os = "linux")]
mod agent;
#[cfg(target_os = "linux")]
mod bisect;
#[cfg(target_os = "linux")]
mod calibrate;
mod commands;
mod completions;
mod diff;
mod evidence;
mod exec;
mod exit;
mod history;
#[cfg(target_os = "linux")]
mod host;
#[cfg(target_os = "linux")]
mod live;
mod options;
#[cfg(target_os = "linux")]
mod progress;
mod render;
#[cfg(target_os = "linux")]
mod replay;
#[cfg(target_os = "linux")]
mod run;
#[cfg(target_os = "linux")]
mod scan;
mod schema;
mod suite;
mod terminal;

use std::process::ExitCode;

use commands::Command;
use exit::Exit;

pub fn main() -> ExitCode {
    let mut exit = match Command::of_this_process() {
        Ok(command) => command.dispatch().unwrap_or_else(|error| fail(&error)),
        Err(answer) => help_or_usage(&answer),
    };
    if let Some(error) = terminal::stdout_failure() {
        terminal::notice(format_args!("error: can't write to stdout: {error}"));
        if exit != Exit::Interrupted {
            exit = Exit::LabFault;
        }
    }
    exit.code().into()
}

fn fail(error: &anyhow::Error) -> Exit {
    let exit = Exit::of_error(error);
    let label = if exit == Exit::Interrupted { "" } else { "error: " };
    terminal::notice(format_args!("{label}{error:#}"));
    exit
}

/// clap's own exit would hide a failed write, and its errors quote the arguments.
fn help_or_usage(answer: &clap::Error) -> Exit {
    if answer.use_stderr() {
        terminal::notice(answer.render());
        return Exit::BadInput;
    }
    let help = answer.render();
    let text = if terminal::wants_colour() { help.ansi().to_string() } else { help.to_string() };
    terminal::print_own(&text);
    Exit::Done
}
