//! Hash lists, in the form that `sha256sum -c` reads.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::json::Contents;
use crate::model::digest;

pub const NAME: &str = "integrity.sha256";

/// SHA-256 by file name.
pub type Hashes = BTreeMap<String, String>;

pub fn of(contents: &Contents) -> Hashes {
    contents.iter().map(|(name, bytes)| (name.clone(), digest::of_bytes(bytes))).collect()
}

pub fn list(hashes: &Hashes) -> String {
    hashes.iter().map(|(name, hash)| line(name, hash)).collect()
}

pub fn line(name: &str, hash: &str) -> String {
    let escaped = escape(name);
    let mark = if escaped == name { "" } else { "\\" };
    format!("{mark}{hash}  {escaped}\n")
}

fn escape(name: &str) -> String {
    name.replace('\\', "\\\\").replace('\n', "\\n").replace('\r', "\\r")
}

/// Writes the files, and their list last.
pub fn write_with_list(folder: &Path, contents: &Contents) -> Result<()> {
    let list = (&NAME.to_owned(), &list(&of(contents)).into_bytes());
    let write = || -> std::io::Result<()> {
        fs::create_dir_all(folder)?;
        for (name, bytes) in contents.iter().chain([list]) {
            if let Some((inner, _)) = name.rsplit_once('/') {
                fs::create_dir_all(folder.join(inner))?;
            }
            fs::write(folder.join(name), bytes)?;
        }
        Ok(())
    };
    write().with_context(|| format!("writing {}", folder.display()))
}

/// Each file that disagrees with the stored list, and how. No listed name is ever opened.
pub fn mismatches(list_name: &str, stored: &[u8], actual: &Hashes) -> Vec<(String, String)> {
    if stored == list(actual).as_bytes() && !actual.is_empty() {
        return Vec::new();
    }
    let text = String::from_utf8_lossy(stored);
    let entries = text.lines().filter_map(|line| line.trim_start_matches('\\').split_once("  "));
    let mut listed: BTreeMap<&str, &str> = entries.map(|(hash, name)| (name, hash)).collect();
    if listed.is_empty() {
        return vec![(list_name.to_owned(), "it lists no file".to_owned())];
    }
    let mut found = Vec::new();
    for (name, hash) in actual {
        match listed.remove(escape(name).as_str()) {
            Some(expected) if expected == hash => {}
            Some(_) => found.push((name.clone(), format!("edited: {list_name} has another hash"))),
            None => found.push((name.clone(), format!("an extra file: {list_name} lacks it"))),
        }
    }
    for name in listed.into_keys() {
        found.push(match name.split('/').any(|part| matches!(part, "" | "..")) {
            true => (list_name.to_owned(), format!("it lists `{name}`, which leaves the folder")),
            false => (name.to_owned(), format!("missing: {list_name} lists it")),
        });
    }
    if found.is_empty() {
        found.push((list_name.to_owned(), "edited: it is not as matrix writes it".to_owned()));
    }
    found
}
