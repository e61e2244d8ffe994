//! Turns recipes into cached root filesystems, with no image registry and no privileges.

mod assemble;
mod build_folder;
pub mod bytecode;
mod cache;
mod cargo;
mod command;
mod conda;
mod debian;
mod export;
mod files;
mod plan;
mod python;
mod record;
mod root;
#[cfg(test)]
mod tests;
mod wheels;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use self::assemble::Parent;
use self::build_folder::BuildFolder;
pub use self::cache::{Cache, Tree};
pub use self::export::identify;
use self::plan::Layer;
use crate::model::digest;
use crate::model::recipe::Recipes;

/// Raise this whenever the same recipe would give a different root, so that cached ones are rebuilt.
/// It changes every image's digest, which baselines hold, so bytecode alone is no reason.
const BUILDER_REVISION: u32 = 1;
const ROOT: &str = "root";
const RECORD: &str = "image.json";
/// Names an image in the engine that stands in for the Debian packages of `base`.
pub const BASE_VARIABLE: &str = "MATRIX_BASE_IMAGE";

/// A finished root filesystem. Nothing may write to it.
#[derive(Debug, Clone)]
pub struct Image {
    /// Covers the recipe, its parents, the package versions and the files themselves.
    pub digest: String,
    pub root: PathBuf,
    /// Installed versions, by `apt:NAME`, `conda:NAME` and `pip:NAME`.
    pub packages: Packages,
}

type Packages = BTreeMap<String, String>;

pub fn base_in_engine() -> Option<String> {
    std::env::var(BASE_VARIABLE).ok().filter(|name| !name.is_empty())
}

/// Gives the image of a recipe, building it and its parents if the cache lacks them
/// or holds them damaged.
///
/// `progress` is called only for real work. Dropping the future kills the processes that it started.
pub async fn build(
    cache: &Cache,
    recipes: &Recipes,
    name: &str,
    version: Option<&str>,
    progress: &(dyn Fn(&str) + Sync),
) -> Result<Image> {
    let built = build_chain(cache, recipes, name, version, progress).await;
    let recipe = recipes.get(name).map(|source| &source.recipe);
    match (built, recipe.and_then(|it| Some((it.otherwise.as_ref()?, it.version.as_deref())))) {
        (Err(first), Some((other, default))) => {
            let second = build_chain(cache, recipes, other, version.or(default), progress).await;
            second.map_err(|second| anyhow::anyhow!("{first:#}\n{second:#}"))
        }
        (built, _) => built,
    }
}

async fn build_chain(
    cache: &Cache,
    recipes: &Recipes,
    name: &str,
    version: Option<&str>,
    progress: &(dyn Fn(&str) + Sync),
) -> Result<Image> {
    let mut plan = plan::resolve(recipes, name, version)?;
    let replaced = base_in_engine().is_some_and(|image| plan.take_base_from(image));
    let mut parent = match &plan.engine_image {
        Some(reference) => {
            Parent::Engine(identify(reference, cache.arch).await.with_context(|| {
                let source = if replaced {
                    format!("{BASE_VARIABLE} is {reference:?}")
                } else {
                    format!("`from = {reference:?}` names no recipe")
                };
                format!("cannot build the image `{name}`: {source}")
            })?)
        }
        None => Parent::Empty,
    };
    for layer in &plan.ancestors {
        parent = Parent::Image(cached_or_built(cache, layer, &parent, progress).await?);
    }
    cached_or_built(cache, &plan.target, &parent, progress).await
}

async fn cached_or_built(
    cache: &Cache,
    layer: &Layer,
    parent: &Parent,
    progress: &(dyn Fn(&str) + Sync),
) -> Result<Image> {
    let recipe = digest::of_value(&(
        BUILDER_REVISION,
        cache.arch.machine(),
        parent.identity(),
        layer.digest(),
    ));
    // Other sources may have other versions. The image's digest has the versions themselves.
    let uses_debian = !layer.apt.is_empty() || matches!(parent, Parent::Empty);
    let slot = match uses_debian {
        true => digest::of_value(&(&recipe, debian::sources())),
        false => recipe.clone(),
    };
    let key = Key { recipe, slot };
    let first_use = || load_or_build(cache, &key, layer, parent, progress);
    cache.checked_image(&key.slot).get_or_try_init(first_use).await.cloned()
}

#[derive(Clone)]
struct Key {
    /// Goes into the image's digest.
    recipe: String,
    /// Its place in the cache.
    slot: String,
}

async fn load_or_build(
    cache: &Cache,
    key: &Key,
    layer: &Layer,
    parent: &Parent,
    progress: &(dyn Fn(&str) + Sync),
) -> Result<Image> {
    let step = |text: &str| progress(&format!("image {}: {text}", layer.title));
    let load = async |how: fn(&Path, &str) -> Result<Image>| {
        let (folder, key) = (cache.image_folder(&key.slot), key.recipe.clone());
        tokio::task::spawn_blocking(move || how(&folder, &key)).await
    };
    if let Ok(image) = load(|folder, _| record::load_untouched(folder)).await? {
        return Ok(image);
    }
    let _only_builder = cache.lock(&key.slot).await?;
    let thorough = |folder: &Path, key: &str| {
        record::load_untouched(folder).or_else(|_| record::load_by_content(folder, key))
    };
    match load(thorough).await? {
        Ok(image) => return Ok(image),
        Err(why) if cache.image_folder(&key.slot).exists() => {
            step(&format!("the cached copy is damaged ({why:#})"));
        }
        Err(_) => {}
    }

    cache.discard_abandoned(&key.slot);
    let build_folder = BuildFolder::new(cache.scratch(&key.slot)?, cache.arch);
    let built = async {
        let packages = assemble::assemble(cache, &build_folder, layer, parent, &step).await?;
        let (cache, key) = (cache.clone(), key.clone());
        build_folder
            .blocking(move |build_folder| publish(build_folder, &cache, &key, packages))
            .await
    };
    built.await.with_context(|| format!("cannot build the image `{}`", layer.title))
}

fn publish(
    build_folder: &BuildFolder,
    cache: &Cache,
    key: &Key,
    packages: Packages,
) -> Result<Image> {
    let (staged, folder) = (build_folder.path("image"), cache.image_folder(&key.slot));
    files::make_folders(&staged)?;
    fs::rename(build_folder.root(), staged.join(ROOT))?;
    record::create(&staged, &key.recipe, packages)?;
    cache.install(&key.slot, &staged, &folder)?;
    record::load_untouched(&folder)
}
