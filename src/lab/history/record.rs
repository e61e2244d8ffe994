//! What a ledger holds, in full. Cases are known by their number, in the order in which they came.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::model::digest;
use crate::model::results::EngineKind;
use crate::model::verdict::Verdict;

/// By a case's number. It may end before the last case.
pub type ByCase<T> = Vec<Option<T>>;

#[derive(Default)]
pub struct History {
    pub(super) cases: IndexSet<String>,
    pub(super) batches: Vec<Batch>,
}

/// One run, or the shards of one.
pub struct Batch {
    pub setting: Setting,
    /// The start of each case's digest.
    pub editions: ByCase<u32>,
    pub columns: Vec<Seen>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    pub at: String,
    /// A short digest of each one's id.
    pub runs: Vec<String>,
    pub arch: String,
    pub engine: EngineKind,
    pub kernel: String,
    /// Of the witness, the judge and the options that can change a verdict.
    pub lab: String,
}

#[derive(Clone, Default)]
pub struct Seen {
    /// Without a version.
    pub name: String,
    pub version: String,
    /// Of its adapter, its image and any local build.
    pub build: String,
    pub verdicts: ByCase<Verdict>,
}

impl History {
    /// Oldest first, whenever they were added.
    pub(super) fn in_time(&self) -> Vec<&Batch> {
        let mut batches = Vec::from_iter(&self.batches);
        batches.sort_by_key(|batch| &batch.setting.at);
        batches
    }
}

pub fn get<T: Copy>(list: &[Option<T>], case: usize) -> Option<T> {
    list.get(case).copied().flatten()
}

pub fn set<T: Copy>(list: &mut ByCase<T>, case: usize, value: T) {
    list.resize(list.len().max(case + 1), None);
    list[case] = Some(value);
}

pub fn each<T: Copy>(list: &[Option<T>]) -> impl Iterator<Item = (usize, T)> {
    list.iter().enumerate().filter_map(|(case, value)| Some((case, (*value)?)))
}

pub fn short(value: &impl Serialize) -> String {
    digest::of_value(value)[..8].to_owned()
}

pub fn edition(digest: &str) -> u32 {
    digest.get(..8).and_then(|start| u32::from_str_radix(start, 16).ok()).unwrap_or_default()
}
