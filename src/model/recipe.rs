//! A recipe: how to make the root filesystem of a cell.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::competitor::Files;

/// The content of `containers/NAME.toml`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Recipe {
    /// Another recipe, or an image in the engine. Without it, an empty Debian root.
    pub from: Option<String>,
    /// The default for `{{version}}`.
    pub version: Option<String>,
    /// Debian packages.
    pub apt: Vec<String>,
    /// Packages of conda-forge, which micromamba installs in `/opt/conda`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conda: Vec<String>,
    /// Requirements for pip.
    pub pip: Vec<String>,
    /// A hash-pinned requirements file beside the recipe, used for the default version.
    pub lock: Option<String>,
    /// A folder beside the recipe with a Rust package, which is built on the host.
    pub cargo: Option<String>,
    /// A file or folder beside the recipe, to its absolute path in the image.
    pub copy: BTreeMap<String, String>,
    /// Shell commands, run inside the image.
    pub run: Vec<String>,
    /// The recipe to build for a version that this one can't provide.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub otherwise: Option<String>,
}

/// A recipe with the files that it names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RecipeSource {
    pub recipe: Recipe,
    /// By path relative to `containers/`.
    pub files: Files,
}

/// The recipe of the cells in which C programs are compiled.
pub const COMPILER: &str = "c-compiler";
pub const VERSION: &str = "{{version}}";
// Not Cargo's own names, since `cargo package` leaves out a folder that has a `Cargo.toml`.
pub const CARGO_MANIFEST: &str = "manifest.toml";
pub const CARGO_LOCK: &str = "manifest.lock";

impl RecipeSource {
    /// Whether `NAME@VERSION` would change what this recipe installs.
    pub fn takes_version(&self) -> bool {
        let Recipe { from, apt, conda, pip, run, cargo, .. } = &self.recipe;
        let manifest =
            cargo.as_ref().and_then(|folder| self.files.get(&format!("{folder}/{CARGO_MANIFEST}")));
        from.iter().chain(apt).chain(conda).chain(pip).chain(run).any(|text| text.contains(VERSION))
            || manifest.is_some_and(|file| String::from_utf8_lossy(&file.bytes).contains(VERSION))
    }
}

pub type Recipes = BTreeMap<String, RecipeSource>;
