//! `matrix exec`: one command in the process sandbox.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod macos;

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

#[cfg(target_os = "linux")]
use self::linux as backend;
#[cfg(not(target_os = "linux"))]
use self::macos as backend;
use super::advice;
use super::audit_file::{AuditFile, AuditLine, Stage};
use super::paths::PathRules;
use super::refusal::Refusal;
use super::workspace::{self, Allowances};
use crate::input;
use crate::model::confinement::{Confinement, Mode};

// As `timeout`, `env` and shells use them.
pub const REFUSED: u8 = 125;
const NOT_FOUND: u8 = 127;

/// Says what happens, a line at a time.
type Notify<'a> = &'a dyn Fn(&str);

pub struct ExecRequest {
    /// Without one, the command is confined to the workspace.
    pub policy: Option<PathBuf>,
    pub allowances: Allowances,
    /// Overrides the policy's.
    pub mode: Option<Mode>,
    /// Are added to the policy's.
    pub runtime_roots: Vec<PathBuf>,
    pub audit: Option<PathBuf>,
    pub advise: bool,
    /// Also finds the paths that are denied.
    pub explain: bool,
    /// On stderr, as well as in the audit.
    pub shows_denials: bool,
    pub command: Vec<OsString>,
}

/// Returns the status to exit with.
pub fn exec(request: &ExecRequest, notify: Notify) -> u8 {
    confine(request, notify).unwrap_or_else(|refusal| {
        notify(&refusal.to_string());
        if matches!(refusal, Refusal::NoSuchCommand(_)) { NOT_FOUND } else { REFUSED }
    })
}

fn confine(request: &ExecRequest, notify: Notify) -> Result<u8, Refusal> {
    let (confinement, command) = (load(request)?, &request.command);
    let warnings = request
        .policy
        .iter()
        .filter(|_| request.shows_denials)
        .flat_map(|_| advice::silently_writable(&confinement));
    warnings.for_each(|it| notify(&format!("warning: {it}")));
    if request.advise {
        advice::review(&confinement).iter().for_each(|it| notify(&format!("warning: {it}")));
    }
    let mut audit_file = AuditFile::create(request.audit.as_deref(), &confinement)?;
    if confinement.mode == Mode::Off {
        notify("mode is off: the command runs unconfined");
        audit_file.write([AuditLine::Stage(Stage::Enforced { mode: Mode::Off, layers: None })])?;
        let error = Command::new(&command[0]).args(&command[1..]).exec();
        return Err(match error.kind() {
            io::ErrorKind::NotFound => {
                Refusal::NoSuchCommand(command[0].to_string_lossy().into_owned())
            }
            _ => anyhow::Error::new(error).context("starting the command").into(),
        });
    }
    backend::run(&confinement, request, &mut audit_file, notify)
}

/// The policy as a file that `--policy` reads.
pub fn policy_text(request: &ExecRequest) -> Result<String> {
    let mut keys = toml::Table::try_from(load(request)?)?;
    let is_mandatory = |key: &str| ["filesystem_roots", "network_hosts"].contains(&key);
    let is_empty = |value: &toml::Value| ["[]", "{}"].contains(&&*value.to_string());
    keys.retain(|key, value| is_mandatory(key) || !is_empty(value));
    Ok(toml::to_string_pretty(&keys)?)
}

fn load(request: &ExecRequest) -> Result<Confinement> {
    let mut confinement = match &request.policy {
        Some(file) => {
            let mut confinement = input::confinement::load(file)?;
            request.allowances.widen(&mut confinement);
            // A printed policy is often kept in the project that it confines.
            let own = file.canonicalize().ok().filter(|it| {
                confinement.developer && PathRules::new(&confinement.policy).may_write(it)
            });
            confinement
                .policy
                .read_only_roots
                .extend(own.and_then(|it| it.to_str().map(String::from)));
            confinement
        }
        None => workspace::confinement(&request.allowances)?,
    };
    confinement.mode = request.mode.unwrap_or(confinement.mode);
    for root in &request.runtime_roots {
        let root = std::path::absolute(root)?;
        let root = root.to_str().context("--runtime-root is not UTF-8")?;
        confinement.runtime_roots.push(root.to_owned());
    }
    Ok(confinement)
}
