//! Names that are nearly right. Such a file would be skipped, or stand beside the one that it was
//! meant to replace.

use std::collections::BTreeMap;

use super::folder::{Folder, Layer};
use super::names::{CATEGORY_FILE, COMPETITOR_FILE, FAULTS_FILE, LIBRARY, is_aside, misspelt};
use crate::input::InputError;
use crate::model::sweep::SWEEP;

pub fn check(layers: &[Layer]) -> Result<(), InputError> {
    let cases = layers.iter().map(|layer| &layer.cases);
    check_folders(cases, &[CATEGORY_FILE, FAULTS_FILE, SWEEP], |_| true)?;
    let competitors = layers.iter().map(|layer| &layer.competitors);
    check_folders(competitors, &[COMPETITOR_FILE, LIBRARY], |path| {
        path.split_once('/').is_none_or(|(_, name)| fold(name) == COMPETITOR_FILE)
    })?;
    let containers = layers.iter().map(|layer| &layer.containers);
    check_folders(containers, &[], |path| !path.contains('/') && fold(path).ends_with(".toml"))
}

/// `fixed` names have one spelling. Only the paths that the loader gives a meaning to `matter`.
fn check_folders<'a>(
    folders: impl Iterator<Item = &'a Folder>,
    fixed: &[&str],
    matters: fn(&str) -> bool,
) -> Result<(), InputError> {
    let mut spellings = BTreeMap::new();
    for folder in folders {
        let paths = folder.files.keys().filter(|path| !is_aside(path));
        let with_parent = |path: &'a String| [path.split('/').next().unwrap_or(path), path];
        for path in paths.flat_map(with_parent).filter(|path| matters(path)) {
            let name = path.rsplit('/').next().unwrap_or(path);
            let folded = fold(name);
            let proper = match folded.strip_suffix(".toml") {
                _ if fixed.contains(&folded.as_str()) => folded.clone(),
                Some(stem) => format!("{}.toml", &name[..stem.len()]),
                None => name.to_owned(),
            };
            if name != proper {
                return Err(misspelt(name, &proper).in_file(folder.name_of(path)));
            }
            let (first, first_folder) = *spellings.entry(fold(path)).or_insert((path, folder));
            if first != path {
                let other = first_folder.name_of(first);
                return Err(folder
                    .error(path, format!("this name differs only in letter case from {other}"))
                    .hint("spell the two alike, or choose another name"));
            }
        }
    }
    Ok(())
}

/// Lower case, without the `.txt` that Notepad adds.
fn fold(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    name.strip_suffix(".txt").filter(|rest| rest.ends_with(".toml")).unwrap_or(&name).to_owned()
}
