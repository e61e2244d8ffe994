//! The bundle format, which cells and agent runs share: a folder of JSON files and their hashes.

pub mod agent;
pub mod hashes;
pub mod json;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use self::json::{Contents, parse_versioned};
use crate::model::audit::AuditEntry;

pub const MANIFEST: &str = "manifest.json";
pub const CASE: &str = "case.json";
pub const STEPS: &str = "tool_calls.jsonl";
pub const VALIDATOR: &str = "validator.json";
pub const OUTPUT: &str = "output.json";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BundleKind {
    Cell,
    Agent,
    Live,
}

pub fn kind_of(contents: &Contents) -> Result<BundleKind> {
    #[derive(Deserialize)]
    struct Kinded {
        kind: BundleKind,
    }
    Ok(parse_versioned::<Kinded>(contents, MANIFEST)?.kind)
}

pub fn expect_only(contents: &Contents, names: &[&str]) -> Result<()> {
    match contents.keys().find(|name| !names.contains(&name.as_str())) {
        Some(name) => bail!("{name} is an extra file: no bundle has it"),
        None => Ok(()),
    }
}

pub fn outside<'a>(audit: impl IntoIterator<Item = &'a AuditEntry>) -> Vec<AuditEntry> {
    audit.into_iter().filter(|entry| !entry.inside && !entry.denied).cloned().collect()
}
