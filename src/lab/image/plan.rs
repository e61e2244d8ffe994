//! From a recipe's name and version to the layers to build, with every value filled in and checked.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::model::competitor::{File, Files, digest_of_files};
use crate::model::digest;
use crate::model::recipe::{COMPILER, RecipeSource, Recipes, VERSION};

/// The recipes whose packages the default columns need.
const STANDARD: [&str; 3] = ["base", "shell-tools", COMPILER];

pub struct Chain {
    /// The image in the Docker engine that the first layer starts from.
    pub engine_image: Option<String>,
    /// Oldest first.
    pub ancestors: Vec<Layer>,
    pub target: Layer,
}

impl Chain {
    /// Puts an image of the engine in place of the Debian packages of `base`, and of the tools that
    /// we add to it. False if this chain does not start with those.
    pub fn take_base_from(&mut self, image: String) -> bool {
        let first = self.ancestors.first_mut().unwrap_or(&mut self.target);
        let applies = first.name == "base" && self.engine_image.is_none();
        if applies {
            let layers = self.ancestors.iter_mut().chain([&mut self.target]);
            layers.filter(|it| STANDARD.contains(&&*it.name)).for_each(|it| it.apt.clear());
            self.engine_image = Some(image);
        }
        applies
    }
}

#[derive(Clone)]
pub struct Layer {
    pub name: String,
    /// `NAME`, or `NAME@VERSION` for a version other than the default.
    pub title: String,
    from: Option<String>,
    pub apt: Vec<String>,
    pub conda: Vec<String>,
    pub pip: Vec<String>,
    /// The hash-pinned requirements, if they apply to this version.
    pub lock: Option<String>,
    /// A Rust package; empty without one.
    pub cargo: Files,
    /// By absolute path in the image.
    pub copies: Files,
    pub run: Vec<String>,
}

impl Layer {
    pub fn digest(&self) -> String {
        let files = [&self.copies, &self.cargo].map(digest_of_files);
        let digest = digest::of_value(&(&self.apt, &self.pip, &self.lock, files, &self.run));
        // A layer with no such packages keeps the digest that stored results have for it.
        if self.conda.is_empty() { digest } else { digest::of_value(&(digest, &self.conda)) }
    }
}

/// `version` goes to the nearest recipe of the chain that has `{{version}}`.
pub fn resolve(recipes: &Recipes, name: &str, mut version: Option<&str>) -> Result<Chain> {
    if !recipes.contains_key(name) {
        let known: Vec<_> = recipes.keys().map(String::as_str).collect();
        bail!("there is no recipe containers/{name}.toml; the recipes are {}", known.join(", "));
    }
    let mut layers: Vec<Layer> = Vec::new();
    let mut next = Some(name.to_owned());
    while let Some((name, source)) = next.as_ref().and_then(|name| recipes.get_key_value(name)) {
        if layers.iter().any(|layer| layer.name == *name) {
            let chain: Vec<_> = layers.iter().map(|layer| layer.name.as_str()).collect();
            bail!(
                "containers/{name}.toml: `from` goes in a circle: {} -> {name}",
                chain.join(" -> ")
            );
        }
        let wanted = version.take_if(|_| source.takes_version());
        let layer =
            fill(name, source, wanted).with_context(|| format!("containers/{name}.toml"))?;
        next = layer.from.clone();
        layers.push(layer);
    }
    let target = layers.remove(0);
    if let Some(version) = version {
        ensure!(
            recipes[name].recipe.version.as_deref() == Some(version),
            "the image `{name}` has no versions to choose from: drop `@{version}`, \
             or use {VERSION} in containers/{name}.toml"
        );
    }
    layers.reverse();
    Ok(Chain { engine_image: next, ancestors: layers, target })
}

fn fill(name: &str, source: &RecipeSource, wanted: Option<&str>) -> Result<Layer> {
    let RecipeSource { recipe, files } = source;
    let other = wanted.filter(|wanted| Some(*wanted) != recipe.version.as_deref());
    let version = other.or(recipe.version.as_deref());
    match version {
        // A version reaches shell commands and requirement lines, so it must be one plain word.
        Some(version) => ensure!(
            is_word(version, ".+-_"),
            "{version:?} is not a version: use letters, digits and `.+-_`, as in 2.7.5"
        ),
        None => ensure!(!source.takes_version(), "{VERSION} has no default: add `version`"),
    }
    let filled = |text: &String| text.replace(VERSION, version.unwrap_or_default());
    let lock = recipe.lock.as_ref().filter(|_| other.is_none()).map(|lock| {
        let file = files.get(lock).with_context(|| {
            format!("the lock {lock:?} is missing; make it with `scripts/lock-recipe {name}`")
        });
        file.map(|file| String::from_utf8_lossy(&file.bytes).into_owned())
    });
    let layer = Layer {
        name: name.to_owned(),
        title: other.map_or(name.to_owned(), |version| format!("{name}@{version}")),
        from: recipe.from.as_ref().map(filled),
        apt: recipe.apt.iter().map(filled).collect(),
        conda: recipe.conda.iter().map(filled).collect(),
        pip: recipe.pip.iter().map(filled).collect(),
        lock: lock.transpose()?,
        cargo: recipe.cargo.as_ref().map_or_else(Files::new, |folder| {
            super::cargo::package(files, folder, filled, other.is_none())
        }),
        copies: copies(source)?,
        run: recipe.run.iter().map(filled).collect(),
    };
    for package in &layer.apt {
        ensure!(is_word(package, ".+-=:~"), "{package:?} in `apt` is not NAME or NAME=VERSION");
    }
    for package in &layer.conda {
        ensure!(is_word(package, ".+-_=*"), "{package:?} in `conda` is not NAME or NAME==VERSION");
    }
    Ok(layer)
}

fn is_word(text: &str, punctuation: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(|each| each.is_ascii_alphanumeric() || punctuation.contains(each))
}

fn copies(RecipeSource { recipe, files }: &RecipeSource) -> Result<Files> {
    let mut copies = Files::new();
    for (from, to) in &recipe.copy {
        ensure!(to.starts_with('/'), "`copy` of {from:?} needs an absolute path, not {to:?}");
        let place = |(name, file): (&String, &File)| {
            let below = Path::new(name).strip_prefix(from.trim_start_matches("./")).ok()?;
            let path: PathBuf = Path::new(to).components().chain(below.components()).collect();
            Some((path.to_string_lossy().into_owned(), file.clone()))
        };
        let found: Vec<_> = files.iter().filter_map(place).collect();
        ensure!(!found.is_empty(), "`copy` names {from:?}, which is not beside the recipe");
        copies.extend(found);
    }
    Ok(copies)
}
