//! `matrix exec`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::terminal::{notice, print};
use crate::input::confinement::spelt_out;
use crate::input::policy::{self, Flaw, Rule};
use crate::model::confinement::Mode;
use crate::sandbox::exec::{self, ExecRequest};
use crate::sandbox::workspace::Allowances;

#[derive(Args)]
pub struct ExecArgs {
    /// What the command may do, as TOML or JSON [default: work on the current project, with no network]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Let it reach HOST (ports 80 and 443), HOST:PORT or *.DOMAIN
    #[arg(long, value_name = "HOST", value_delimiter = ',', value_parser = host)]
    allow_host: Vec<String>,
    /// Let it read this file or folder
    #[arg(long, value_name = "PATH", value_parser = path)]
    allow_read: Vec<String>,
    /// Let it write this file or folder
    #[arg(long, value_name = "PATH", value_parser = path)]
    allow_write: Vec<String>,
    /// Pass this variable on
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = variable)]
    allow_env: Vec<String>,
    /// Let this host reach the command's server at this port of 127.0.0.1
    #[arg(long, value_name = "PORT", value_delimiter = ',', value_parser = clap::value_parser!(u16).range(1..))]
    publish: Vec<u16>,
    /// Print the policy as a file for --policy, and run nothing
    #[arg(long)]
    print_policy: bool,
    /// Also name the paths that were denied, and how to allow each; the command runs more slowly
    #[arg(long)]
    explain: bool,
    /// For `matrix agent`, whose model reads stderr
    #[arg(long, hide = true)]
    quiet_denials: bool,
    /// Overrides the policy's mode
    #[arg(long, value_enum)]
    mode: Option<ModeChoice>,
    /// Adds to the policy's runtime_roots
    #[arg(long, value_name = "DIR")]
    runtime_root: Vec<PathBuf>,
    /// Write what was enforced, allowed and denied, as JSON lines
    #[arg(long, value_name = "FILE")]
    audit: Option<PathBuf>,
    /// Warn of broad grants, and of credentials inside one
    #[arg(long)]
    advise: bool,
    #[arg(
        required_unless_present = "print_policy",
        trailing_var_arg = true,
        value_name = "COMMAND"
    )]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, ValueEnum)]
enum ModeChoice {
    Required,
    Off,
}

fn checked(text: &str, rule: Rule) -> Result<String, String> {
    rule(text).map(|()| text.to_owned()).map_err(|Flaw(flaw, fix)| format!("it {flaw}; {fix}"))
}

fn host(text: &str) -> Result<String, String> {
    checked(text, policy::host_pattern)
}

fn variable(text: &str) -> Result<String, String> {
    checked(text, policy::variable_name)
}

fn path(text: &str) -> Result<String, String> {
    let folder = std::env::current_dir().ok();
    let spelt = spelt_out(text, folder.as_deref(), false);
    // An absolute one may have `..` too, which a policy's may not.
    let spelt = spelt
        .strip_prefix('/')
        .map_or(spelt.clone(), |rest| spelt_out(&format!("./{rest}"), Some(Path::new("/")), false));
    checked(&spelt, policy::path)
}

pub fn exec(arguments: ExecArgs) -> u8 {
    let request = ExecRequest {
        policy: arguments.policy,
        allowances: Allowances {
            hosts: arguments.allow_host,
            read: arguments.allow_read,
            write: arguments.allow_write,
            variables: arguments.allow_env,
            ports: arguments.publish,
        },
        mode: arguments.mode.map(|choice| match choice {
            ModeChoice::Required => Mode::Required,
            ModeChoice::Off => Mode::Off,
        }),
        runtime_roots: arguments.runtime_root,
        audit: arguments.audit,
        advise: arguments.advise,
        explain: arguments.explain,
        shows_denials: !arguments.quiet_denials,
        command: arguments.command,
    };
    let notify = |line: &str| notice(format_args!("matrix exec: {line}"));
    if !arguments.print_policy {
        return exec::exec(&request, &notify);
    }
    let printed =
        exec::policy_text(&request).map(print).inspect_err(|error| notify(&format!("{error:#}")));
    printed.map_or(exec::REFUSED, |()| 0)
}
