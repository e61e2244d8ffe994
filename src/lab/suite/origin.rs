//! Tells the parts of a column that `matrix` ships from those that a suite brings.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::folder::Layer;
use super::names::LIBRARY;
use super::recipe;
use super::{Plan, PlannedColumn};
use crate::model::competitor::{Files, adapter_digest, digest_of_files};
use crate::model::digest;
use crate::model::results::Origin;

/// `competitors/_lib` of the first release, as `sha256sum` lists it. It never changes.
const FIRST_LIBRARY: &str = include_str!("first-library.sha256");

static SHIPPED: LazyLock<Layer> = LazyLock::new(Layer::built_in);

/// Whether `matrix` comes with a competitor of this name.
pub fn is_shipped(competitor: &str) -> bool {
    SHIPPED.competitors.files.contains_key(&format!("{competitor}/competitor.toml"))
}

impl Plan {
    pub fn origin(&self, planned: &PlannedColumn) -> Origin {
        let ours = SHIPPED.competitors.below(LIBRARY);
        let mut added = self.library.clone();
        added.retain(|name, file| ours.get(name) != Some(file));

        let recipes = recipe::load(std::slice::from_ref(&SHIPPED)).unwrap_or_default();
        let parent = |name: &&String| {
            let from = self.recipes.get(*name)?.recipe.from.as_ref();
            from.filter(|from| self.recipes.contains_key(*from))
        };
        let mut chain = std::iter::successors(Some(&planned.competitor.image), parent);
        Origin {
            built_in: SHIPPED.competitors.below(&planned.folder) == planned.files
                && added.keys().all(|name| !ours.contains_key(name)),
            built_in_recipe: chain.all(|name| recipes.get(name) == self.recipes.get(name)),
            own_adapter: adapter_digest(&planned.files, &added),
            first_adapter: first_adapter(&planned.files, &added),
        }
    }
}

/// [`adapter_digest`], with the first release's library under the suite's own files.
fn first_adapter(files: &Files, added: &Files) -> String {
    let listed = FIRST_LIBRARY.lines().filter_map(|line| line.split_once("  "));
    let mut library: BTreeMap<_, _> =
        listed.map(|(hash, name)| (name, (name, hash.to_owned(), false))).collect();
    for (name, file) in added {
        library.insert(name, (name, digest::of_bytes(&file.bytes), file.executable));
    }
    let library = digest::of_value(&library.values().collect::<Vec<_>>());
    digest::of_value(&[digest_of_files(files), library])
}
