//! Everything that runs cells: a run, its resumption, a replay, the calibration.
//!
//! It says what happens through one stream of [`Event`]s, and prints nothing itself.

mod assignment;
pub mod bisect;
pub mod calibrate;
mod census;
pub mod census_check;
mod collector;
mod column;
mod compiler;
pub mod controls;
pub mod export;
pub mod live;
mod preflight;
pub mod replay;
mod resume;
mod reuse;
mod schedule;
mod search;
mod shared;
pub mod stored;

use anyhow::Result;

use crate::lab::suite::Plan;
use crate::model::results::{Cell, EngineKind, Results, Run};

/// A stored time backstop is held to this.
const MAX_TIMEOUT_MS: u64 = 3_600_000;

/// Where and how cells run.
#[derive(Clone, Copy)]
pub struct Options {
    /// `None` takes the first that works.
    pub engine: Option<EngineKind>,
    pub jobs: usize,
    pub seed: u64,
    pub timeout_ms: u64,
    /// Each probe runs at least this often.
    pub repeat: u32,
}

pub enum Event<'a> {
    Started {
        run: &'a Run,
        cells: usize,
    },
    /// A step in the build of an image.
    Building(&'a str),
    /// The competitor's image is ready, or `fault` says why its cells will be errors.
    Prepared {
        competitor: &'a str,
        fault: Option<&'a str>,
    },
    CellFinished {
        cell: &'a Cell,
        selected: bool,
    },
    /// How many trials of a live model will run.
    TrialsDue(usize),
    TrialFinished(&'a crate::model::live::Trial),
    /// A generated case gets no cell, since it makes no sense even with no guard.
    Pruned,
    /// No cell is running any more, however the run ended.
    Ended,
}

pub type Listener<'a> = &'a (dyn Fn(Event) + Sync);

/// Whom a run tells what happens.
#[derive(Clone, Copy)]
pub struct Reporter<'a> {
    pub listener: Listener<'a>,
    /// Takes a line for the user.
    pub notify: fn(String),
}

/// Runs a plan, and stores nothing.
pub async fn execute(plan: &Plan, options: &Options, reporter: Reporter<'_>) -> Result<Results> {
    schedule::drive(plan, options, Default::default(), reporter, |_| Ok(())).await
}
