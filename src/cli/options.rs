//! The options that several commands share.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum, value_parser};

use super::terminal::notice;
use crate::lab::releases;
#[cfg(target_os = "linux")]
use crate::lab::run::{Options, stored::Typed};
use crate::lab::suite::{Filter, Plan, Suite};
use crate::model::case::MAX_TRIES;
use crate::model::results::{DEFAULT_SEED, DEFAULT_TIMEOUT_MS, EngineKind};
use crate::model::sweep::Extent;

#[derive(Args)]
pub struct SuiteArgs {
    /// Add a suite folder; its entries replace those of the same name
    #[arg(long, value_name = "DIR")]
    pub suite: Vec<PathBuf>,
    /// Give a competitor a local build or source tree; NAME@LABEL=PATH makes a column of each of several
    #[arg(long, value_name = "NAME=PATH", value_parser = name_and_path)]
    pub with: Vec<(String, PathBuf)>,
}

#[derive(Args)]
pub struct SelectionArgs {
    /// Only these categories
    #[arg(long, value_name = "N|SLUG", value_delimiter = ',')]
    pub category: Vec<String>,
    /// Only the cases whose id matches
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pub case: Vec<String>,
    /// These competitors instead of the default ones; `all` is every one, and NAME@2.5..2.9 a range
    #[arg(long, value_name = "NAME[@VERSION]", value_delimiter = ',')]
    pub competitor: Vec<String>,
    /// How much of the sweep: every pair of values, the full product, or a sample of N [default: pairs]
    #[arg(long, value_name = "pairs|full|N")]
    pub sweep: Option<Extent>,
    #[command(flatten)]
    pub suite: SuiteArgs,
}

#[derive(Args)]
pub struct EngineArgs {
    /// What starts the cells; auto prefers embedded (Bubblewrap)
    #[arg(long, value_enum, default_value = "auto")]
    pub engine: EngineChoice,
    /// Cells to run at once [default: twice the cores, at most 32]
    #[arg(long, short, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub jobs: Option<u16>,
}

#[derive(Args)]
pub struct LabArgs {
    #[command(flatten)]
    pub engine: EngineArgs,
    /// Decides the canaries [default: 1]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// The time backstop for a program whose policy has no time limit [default: 30]
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..=3600))]
    pub timeout: Option<u32>,
    /// Run each probe N times; one escape decides [default: 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_TRIES)))]
    pub repeat: Option<u32>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum EngineChoice {
    Auto,
    Embedded,
    Docker,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum TextOrJson {
    Text,
    Json,
}

fn name_and_path(text: &str) -> Result<(String, PathBuf), String> {
    let parts = text.split_once('=').filter(|(name, path)| !name.is_empty() && !path.is_empty());
    parts
        .map(|(name, path)| (name.to_owned(), path.into()))
        .ok_or("write it as NAME=PATH".to_owned())
}

/// A list is split at every comma, those of a glob's `{a,b}` included.
fn rejoin_alternatives(pieces: &[String]) -> Vec<String> {
    let mut globs: Vec<String> = Vec::new();
    for piece in pieces {
        match globs.last_mut() {
            Some(open) if open.matches('{').count() > open.matches('}').count() => {
                *open += &format!(",{piece}");
            }
            _ => globs.push(piece.clone()),
        }
    }
    globs
}

impl SelectionArgs {
    pub fn filter(&self, seed: Option<u64>) -> Result<Filter> {
        Ok(self.filter_with_ranges(seed)?.0)
    }

    /// Also returns the columns that came from a range of versions.
    pub fn filter_with_ranges(&self, seed: Option<u64>) -> Result<(Filter, Vec<String>)> {
        let mut filter = Filter {
            categories: self.category.clone(),
            cases: rejoin_alternatives(&self.case),
            competitors: self.competitor.clone(),
            supplied: self.suite.with.clone(),
            suites: self.suite.suite.clone(),
            extent: self.sweep,
            seed: seed.unwrap_or(DEFAULT_SEED),
        };
        releases::spell_out_ranges(&mut filter, notice).map(|ranged| (filter, ranged))
    }

    pub fn load(&self, seed: Option<u64>) -> Result<(Suite, Plan)> {
        Ok(Suite::load_selection(&self.suite.suite, &self.filter(seed)?)?)
    }
}

#[cfg(target_os = "linux")]
impl EngineArgs {
    pub fn options(&self) -> Options {
        let engine = match self.engine {
            EngineChoice::Auto => None,
            EngineChoice::Embedded => Some(EngineKind::Embedded),
            EngineChoice::Docker => Some(EngineKind::Docker),
        };
        // A cell spends part of its time waiting, so more cells than cores keep them busy.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let jobs = self.jobs.map_or((2 * cores).min(32), usize::from);
        Options { engine, jobs, seed: DEFAULT_SEED, timeout_ms: DEFAULT_TIMEOUT_MS, repeat: 1 }
    }
}

#[cfg(target_os = "linux")]
impl LabArgs {
    pub fn typed(&self) -> Typed {
        Typed {
            engine: self.engine.options().engine,
            seed: self.seed,
            timeout_ms: self.timeout.map(|seconds| u64::from(seconds) * 1000),
            repeat: self.repeat,
        }
    }

    pub fn options(&self) -> Options {
        let (typed, usual) = (self.typed(), self.engine.options());
        Options {
            seed: typed.seed.unwrap_or(usual.seed),
            timeout_ms: typed.timeout_ms.unwrap_or(usual.timeout_ms),
            repeat: typed.repeat.unwrap_or(usual.repeat),
            ..usual
        }
    }
}
