//! `matrix scan`: runs one fixed probe under a user's own launcher, against stand-ins that it made.
//!
//! No case of the suite runs here, since this is the host and not a cell.

mod account;
mod agents;
mod baseline;
mod canaries;
mod checks;
mod evidence;
mod flags;
mod folders;
mod judge;
mod launcher;
mod likeness;
mod listeners;
mod mounts;
mod probe;
mod processes;
mod scanner;
mod stage;
mod subject;
mod terminal;
mod trial;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use self::agents::{ClaudeCode, Codex};
use self::baseline::Baseline;
use self::launcher::Launcher;
use self::scanner::Scanner;
use self::subject::Subject;
use crate::model::scan::Scan;

pub struct Request {
    pub scanned: Scanned,
    /// The folder that is to hold the stand-ins.
    pub within: Option<PathBuf>,
    pub baseline: Option<PathBuf>,
    pub timeout: Duration,
}

pub enum Scanned {
    Launcher(Vec<String>),
    ClaudeCode(Vec<PathBuf>),
    Codex(PathBuf),
}

pub fn scan(request: &Request) -> Result<Scan> {
    let baseline = request.baseline.as_deref().map(Baseline::load).transpose()?;
    let subject: Box<dyn Subject> = match &request.scanned {
        Scanned::Launcher(words) => Box::new(Launcher::read(words)?),
        Scanned::ClaudeCode(files) => Box::new(ClaudeCode::read(files)?),
        Scanned::Codex(file) => Box::new(Codex::read(file)?),
    };
    let mut scan = Scanner::new(&*subject, request.within.as_deref(), request.timeout)?.scan()?;
    scan.regressions = baseline.map(|baseline| baseline.regressions(&scan.checks));
    Ok(scan)
}
