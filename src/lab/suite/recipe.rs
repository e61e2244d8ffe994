//! `containers/`: a recipe for each image, and the files that it names.

use std::collections::BTreeMap;
use std::path::Path;

use super::folder::{Folder, Layer};
use super::rules;
use super::template::{self, Variables};
use crate::input::policy::{self, Flaw, check};
use crate::input::{InputError, Node, suggest};
use crate::model::competitor::Files;
use crate::model::recipe::{CARGO_MANIFEST, Recipe, RecipeSource, Recipes, VERSION};

pub fn load(layers: &[Layer]) -> Result<Recipes, InputError> {
    let mut folders = BTreeMap::new();
    for Layer { containers: folder, .. } in layers {
        let names = folder.files.keys().filter_map(|path| path.strip_suffix(".toml"));
        let names = names.filter(|name| !name.contains('/') && !name.starts_with('.'));
        folders.extend(names.map(|name| (name, folder)));
    }
    let mut recipes = Recipes::new();
    let mut parsed = Vec::new();
    for (name, folder) in folders {
        let path = format!("{name}.toml");
        rules::file_name(name, folder.name_of(&path))?;
        let file = folder.parse(&path)?;
        recipes.insert(name.to_owned(), read(&file, folder)?);
        parsed.push((name, file));
    }
    for (name, file) in parsed {
        if let Some(other) = file.get("otherwise").filter(|it| !recipes.contains_key(it.text())) {
            return Err(other.locate(InputError::unknown("recipe", other.text(), recipes.keys())));
        }
        if let Some(cycle) = cycle_through(name, &recipes) {
            return Err(file
                .near("from")
                .error(format!("this recipe is built on itself: {}", cycle.join(" from ")))
                .hint("change one `from`; to mean an image in the engine, add its tag"));
        }
    }
    Ok(recipes)
}

/// Whether `NAME@VERSION` would change what this recipe, or one that it is built on, installs.
pub fn takes_version(name: &str, recipes: &Recipes) -> bool {
    recipes.get(name).is_some_and(|source| {
        source.takes_version()
            || source.recipe.from.as_ref().is_some_and(|parent| takes_version(parent, recipes))
    })
}

/// A version is pasted into requirements and shell commands.
pub fn version(text: &str) -> Result<(), Flaw> {
    let plain = |c: char| c.is_ascii_alphanumeric() || ".-_+".contains(c);
    if text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(plain)
        && text.len() <= 64
    {
        return Ok(());
    }
    Err(Flaw(
        "is not a version",
        "use up to 64 letters, digits, `.`, `-`, `_` and `+`, as in 2.7.5",
    ))
}

fn read(file: &Node, folder: &Folder) -> Result<RecipeSource, InputError> {
    let recipe: Recipe = file.parse()?;
    rules::filled(file, "from", "name a recipe or an image, or leave the key out")?;
    let variables = Variables::from([("version".to_owned(), String::new())]);
    for text in ["from", "apt", "conda", "pip", "run"]
        .iter()
        .filter_map(|key| file.get(key))
        .flat_map(Node::descendants)
    {
        template::expect_plain(text, &variables)?;
        if recipe.version.is_none() && text.text().contains(VERSION) {
            return Err(text
                .error(format!("{VERSION} has no default"))
                .hint("add `version = \"…\"`"));
        }
    }
    if let Some(default) = file.get("version") {
        check(default, "version", default.text(), version)?;
    }
    let mut files = Files::new();
    if let Some(lock) = file.get("lock") {
        let found =
            folder.files.get(lock.text()).ok_or_else(|| missing(lock, lock.text(), folder))?;
        files.insert(lock.text().to_owned(), found.clone());
    }
    if let Some(package) = file.get("cargo") {
        let manifest = format!("{}/{CARGO_MANIFEST}", package.text());
        folder.files.get(&manifest).ok_or_else(|| missing(package, &manifest, folder))?;
        let found =
            folder.files.iter().filter(|(path, _)| Path::new(path).starts_with(package.text()));
        files.extend(found.map(|(path, file)| (path.clone(), file.clone())));
    }
    for entry in file.each("copy") {
        check(entry, "copy", entry.text(), policy::path)?;
        let named = |path: &str| !entry.key.is_empty() && Path::new(path).starts_with(&entry.key);
        let mut found = folder.files.iter().filter(|(path, _)| named(path)).peekable();
        found.peek().ok_or_else(|| missing(entry, &entry.key, folder))?;
        files.extend(found.map(|(path, file)| (path.clone(), file.clone())));
    }
    Ok(RecipeSource { recipe, files })
}

fn missing(place: &Node, path: &str, folder: &Folder) -> InputError {
    place
        .error(format!("there is no `{path}` beside this recipe"))
        .hint(format!("paths are relative to containers/; {}", suggest(path, folder.files.keys())))
}

fn cycle_through<'a>(name: &'a str, recipes: &'a Recipes) -> Option<Vec<&'a str>> {
    let mut chain = vec![name];
    while chain.len() <= recipes.len() {
        let parent = recipes.get(*chain.last()?)?.recipe.from.as_deref()?;
        chain.push(parent);
        if parent == name {
            return Some(chain);
        }
    }
    None
}
