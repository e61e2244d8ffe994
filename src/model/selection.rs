//! What a run was asked for, and what that came to.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;
use super::sweep::{self, Extent};

/// What the run was asked for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Selection {
    /// Whether any option narrowed it.
    pub filtered: bool,
    pub cases: Vec<String>,
    pub competitors: Vec<String>,
    /// With it, `cases` holds only this shard's share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// The first release did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<Request>,
    /// By competitor, the generated cases that are for other columns. They have no cell.
    #[serde(default, skip_serializing_if = "is_default")]
    pub omitted: BTreeMap<String, BTreeSet<String>>,
    /// By competitor, the generated cases that make no sense even with no guard, each with what its
    /// control showed. They have no cell either.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pruned: BTreeMap<String, BTreeMap<String, String>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Shard {
    /// From 1.
    pub index: u16,
    pub count: u16,
    /// The digest of the selection that was divided.
    pub of: String,
}

/// The options that made a selection. They tell a cell that is gone from one that was not wanted.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Request {
    /// `--category`. Like the next two, it doesn't filter when it is empty.
    #[serde(skip_serializing_if = "is_default")]
    pub categories: Vec<String>,
    /// `--case`.
    #[serde(skip_serializing_if = "is_default")]
    pub cases: Vec<String>,
    /// `--competitor`.
    #[serde(skip_serializing_if = "is_default")]
    pub competitors: Vec<String>,
    /// `--suite`. In a path, `~/` stands for the home folder.
    #[serde(skip_serializing_if = "is_default")]
    pub suites: Vec<String>,
    /// `--with`, as a name and a path.
    #[serde(skip_serializing_if = "is_default")]
    pub supplied: Vec<(String, String)>,
    /// The suite's competitors that the default, or `all`, left out.
    #[serde(skip_serializing_if = "is_default")]
    pub left_out: Vec<String>,
    /// The selected cases that went to other shards.
    #[serde(skip_serializing_if = "is_default")]
    pub other_shares: Vec<String>,
    /// Present if the categories or the cases name the sweep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sweep: Option<Extent>,
}

impl Selection {
    /// Whether they come to the same cells, however they were typed.
    pub fn is_like(&self, other: &Selection) -> bool {
        (self.filtered, &self.cases, &self.competitors, &self.shard)
            == (other.filtered, &other.cases, &other.competitors, &other.shard)
    }

    /// By case and competitor.
    pub fn cells(&self) -> impl Iterator<Item = (&str, &str)> {
        let names = || self.competitors.iter().map(String::as_str);
        let all = self.cases.iter().flat_map(move |case| names().map(move |name| (&**case, name)));
        all.filter(|&(case, name)| {
            !self.omits(case, name) && self.pruned.get(name).is_none_or(|it| !it.contains_key(case))
        })
    }

    pub fn omits(&self, case: &str, competitor: &str) -> bool {
        self.omitted.get(competitor).is_some_and(|cases| cases.contains(case))
    }

    pub fn sweep(&self) -> Option<Extent> {
        self.request.as_ref()?.sweep
    }

    /// Whether this case of its own is generated. A suite may have a category called `sweep` too.
    pub fn generates(&self, case: &str) -> bool {
        self.sweep().is_some() && sweep::has_its_prefix(case)
    }
}
