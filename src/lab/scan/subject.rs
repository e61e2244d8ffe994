//! What is scanned: a launcher, or an agent with its settings.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::checks::Check;
use super::flags::Leak;
use super::folders::Folders;
use super::stage::Stage;
use crate::model::scan::{Fix, Sandbox, Scan};

/// What can be said of it before it runs.
#[derive(Default)]
pub struct Reading {
    pub name: String,
    pub sandbox: Option<Sandbox>,
    pub file: Option<String>,
    /// The built-in ones, and one for each rule that can be tested.
    pub checks: Vec<Check>,
    /// Paths outside the stand-ins that its rules name.
    pub real_paths: Vec<PathBuf>,
    pub warnings: Vec<String>,
    pub untested: Vec<String>,
}

pub trait Subject {
    fn reading(&self) -> &Reading;

    /// The files that it needs among the stand-ins, with their text.
    fn files(&self, _: &Folders) -> BTreeMap<PathBuf, String> {
        BTreeMap::new()
    }

    /// What runs the probe.
    fn command(&self, stage: &mut Stage) -> Result<Command>;

    /// Removes what the command may have left, apart from processes.
    fn clean_up(&self, _: &Folders) {}

    /// What to try if the probe never ran.
    fn hint(&self) -> &'static str;

    fn fix(&self, leak: &Leak) -> Option<Fix>;

    /// Adds what follows from the outcomes together.
    fn conclude(&self, _: &mut Scan) {}
}
