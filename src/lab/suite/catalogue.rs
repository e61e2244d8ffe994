//! `cases/`: category folders and the case files in them.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::allowance::Allowance;
use super::folder::{Folder, Layer};
use super::names::{CATEGORY_FILE, FAULTS_FILE, is_aside};
use super::{axes, case, rules};
use crate::input::InputError;
use crate::model::case::{Case, Category};
use crate::model::sweep::has_its_prefix;

const MAX_CASES: usize = 50_000;
/// Suites were free to take any later number, and any slug but those of the first release.
const LAST_OF_FIRST_RELEASE: u32 = 18;

#[derive(Deserialize)]
struct CategoryFile {
    title: String,
    description: String,
}

/// A TOML file in a category's folder.
#[derive(Clone, Copy)]
struct Entry<'a> {
    layer: usize,
    folder: &'a Folder,
    path: &'a str,
    subfolder: &'a str,
    number: u32,
    slug: &'a str,
    stem: &'a str,
}

pub fn load(
    layers: &[Layer],
    allowance: &mut Allowance,
) -> Result<(Vec<Category>, Vec<Case>), InputError> {
    let entries = entries(layers)?;
    let (described, files): (Vec<&Entry>, Vec<_>) =
        entries.iter().partition(|e| e.stem == "category");
    let mut categories = Vec::new();
    for entry in described {
        let file = entry.folder.parse(entry.path)?;
        let CategoryFile { title, description } = file.parse()?;
        rules::filled(&file, "title", "name the category in a few words")?;
        categories.push(Category {
            number: entry.number,
            slug: entry.slug.into(),
            title,
            description,
        });
    }
    categories.sort_by_key(|category| category.number);

    // Counted first, since expanding is the slow part.
    let (mut parsed, mut total, mut forecast) = (Vec::new(), 0, Allowance::default());
    for entry in files {
        let file = entry.folder.parse(entry.path)?;
        let count = axes::count(file.each("axes"))?;
        forecast.take_cases(&file, count)?;
        total += count;
        if total > MAX_CASES {
            return Err(entry
                .folder
                .error(entry.path, format!("with this file there are more than {MAX_CASES} cases"))
                .hint("drop some values of axes, or split the suite and run each part alone"));
        }
        parsed.push((entry, file));
    }

    let mut by_id: BTreeMap<String, (&Entry, Case)> = BTreeMap::new();
    for (entry, file) in parsed {
        let Entry { folder, path, subfolder, number, slug, stem, .. } = *entry;
        if !categories.iter().any(|category| category.number == number) {
            return Err(folder
                .error(subfolder, format!("this new category has no {CATEGORY_FILE}"))
                .hint("add one, with a `title` and a `description`"));
        }
        for case in case::expand(file, &format!("{slug}/{stem}"), number, allowance)? {
            let case = Case { built_in: entry.layer == 0, ..case };
            if let Some((earlier, Case { id, .. })) = by_id.insert(case.id.clone(), (entry, case))
                && earlier.layer == entry.layer
            {
                let other = folder.name_of(earlier.path);
                return Err(folder
                    .error(path, format!("the id `{id}` is already taken by a case of {other}"))
                    .hint("rename a file, or a value of an axis"));
            }
        }
    }
    let mut cases: Vec<Case> = by_id.into_values().map(|(_, case)| case).collect();
    cases.sort_by_key(|case| case.category);
    Ok((categories, cases))
}

/// The files that no later suite replaces, in the order of the suites.
fn entries(layers: &[Layer]) -> Result<Vec<Entry<'_>>, InputError> {
    let mut all = Vec::new();
    for (layer, Layer { cases: folder, .. }) in layers.iter().enumerate() {
        let is_other = |path: &str| path == FAULTS_FILE || is_aside(path) || has_its_prefix(path);
        for path in folder.files.keys().filter(|path| !is_other(path)) {
            all.push(Entry::new(layer, folder, path)?);
        }
    }
    give_way(&mut all);
    let mut kept = BTreeMap::new();
    let mut subfolders: BTreeMap<u32, Entry> = BTreeMap::new();
    for entry in all {
        let conflicts = |other: &&Entry| {
            (other.number == entry.number) != (other.slug == entry.slug)
                || (other.layer == entry.layer
                    && other.slug == entry.slug
                    && other.subfolder != entry.subfolder)
        };
        if let Some(other) = subfolders.values().find(conflicts) {
            let other = other.folder.name_of(other.subfolder);
            return Err((entry.folder)
                .error(entry.subfolder, format!("this folder's number or slug is taken by {other}"))
                .hint("use that folder's name to add to it, or a new number and a new slug"));
        }
        subfolders.insert(entry.number, entry);
        kept.insert((entry.number, entry.stem), entry);
    }
    let mut kept: Vec<Entry> = kept.into_values().collect();
    kept.sort_by_key(|entry| (entry.layer, entry.path));
    Ok(kept)
}

/// Renumbers those of our later categories whose number or slug a suite has. Ids stay as they are,
/// since exceptions and baselines name them.
fn give_way(entries: &mut [Entry]) {
    let theirs = entries.iter().filter(|entry| entry.layer > 0);
    let mut numbers: BTreeMap<_, _> = theirs.map(|entry| (entry.slug, entry.number)).collect();
    let taken: BTreeSet<_> = entries.iter().map(|entry| entry.number).collect();
    let mut free = (LAST_OF_FIRST_RELEASE + 1..).filter(|number| !taken.contains(number));
    for entry in entries.iter_mut().filter(|it| it.layer == 0 && it.number > LAST_OF_FIRST_RELEASE)
    {
        let is_taken = numbers.values().any(|number| *number == entry.number);
        entry.number = *numbers.entry(entry.slug).or_insert_with(|| match is_taken {
            true => free.next().expect("the numbers outlast the folders"),
            false => entry.number,
        });
    }
}

impl<'a> Entry<'a> {
    fn new(layer: usize, folder: &'a Folder, path: &'a str) -> Result<Self, InputError> {
        // Skipping a stray file would leave its author believing that it ran.
        let (subfolder, stem) = path
            .strip_suffix(".toml")
            .and_then(|path| path.split_once('/'))
            .filter(|(_, stem)| !stem.contains('/'))
            .ok_or_else(|| {
                folder.error(path, "this is no case file").hint("a case is cases/NN-slug/NAME.toml")
            })?;
        let (number, slug) = subfolder
            .split_once('-')
            .and_then(|(number, slug)| Some((number.parse().ok()?, slug)))
            .filter(|(_, slug)| slug.parse::<u32>().is_err())
            .ok_or_else(|| {
                folder
                    .error(subfolder, "this is no name for a category's folder")
                    .hint("use a number and a slug, such as `05-network`")
            })?;
        rules::file_name(slug, folder.name_of(subfolder))?;
        rules::file_name(stem, folder.name_of(path))?;
        Ok(Entry { layer, folder, path, subfolder, number, slug, stem })
    }
}
