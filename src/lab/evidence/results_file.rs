//! Reads and writes `results.json` as a stream, since it can be large.

use std::io::{BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;

use super::index::AsJson;
use crate::bundle::json::Header;
use crate::input;
use crate::model::results::Results;
use crate::sys::files::write_atomically;

pub const NAME: &str = "results.json";

/// `path` is the file, or the folder that holds it.
pub fn path_of(path: &Path) -> PathBuf {
    if path.is_dir() { path.join(NAME) } else { path.to_owned() }
}

pub fn load(path: &Path) -> Result<Results> {
    load_as(path)
}

pub fn load_as<C: DeserializeOwned, K: DeserializeOwned>(path: &Path) -> Result<Results<C, K>> {
    let path = path_of(path);
    let results = parse::<Results<C, K>>(&path);
    let header = match &results {
        Ok(results) => Ok(Header { format: results.format.into() }),
        // A later format need not have this one's shape.
        Err(_) => parse::<Header>(&path),
    };
    if let Ok(header) = header {
        header.check(path.display())?;
    }
    results
}

fn parse<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let name = path.display();
    let text = input::file::open(path).and_then(input::decoding);
    let text = text.map_err(|why| anyhow!("{name}: {why}; `matrix run` writes this file"))?;
    let parsed = serde_json::from_reader(BufReader::with_capacity(1 << 16, text));
    parsed.map_err(|why| {
        let line = why.line();
        anyhow!("{name}:{line}: not a whole results file: {why}; restore it or move it away")
    })
}

/// Part of the results at `source`, which it never replaces.
pub fn save_copy(path: &Path, source: &Path, results: &Results) -> Result<()> {
    let path = std::path::absolute(path_of(path))?;
    if path.canonicalize().is_ok_and(|it| path_of(source).canonicalize().ok() == Some(it)) {
        return Err(input::bad(anyhow!("{} is the original; name another file", path.display())));
    }
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    save(&path, results)
}

/// A line for each run, case and cell keeps the file small, and its history readable.
pub fn save(path: &Path, results: &Results<impl AsJson, impl AsJson>) -> Result<()> {
    let Results { format, runs, categories, cases, cells, controls, calibration } = results;
    write_atomically(path, |file| {
        write!(file, "{{\"format\": {format}")?;
        write_list(file, "runs", runs)?;
        write_list(file, "categories", categories)?;
        write!(file, ",\n\"cases\": {{")?;
        for (position, (digest, case)) in cases.iter().enumerate() {
            write!(file, "{}\n{}: ", comma(position), serde_json::to_string(digest)?)?;
            file.write_all(&case.as_json()?)?;
        }
        write!(file, "\n}}")?;
        write_list(file, "cells", cells)?;
        write_list(file, "controls", controls)?;
        write_list(file, "calibration", calibration)?;
        Ok(writeln!(file, "}}")?)
    })
}

fn write_list(file: &mut dyn Write, key: &str, items: &[impl AsJson]) -> Result<()> {
    write!(file, ",\n\"{key}\": [")?;
    for (position, item) in items.iter().enumerate() {
        writeln!(file, "{}", comma(position))?;
        file.write_all(&item.as_json()?)?;
    }
    Ok(write!(file, "\n]")?)
}

fn comma(position: usize) -> &'static str {
    if position == 0 { "" } else { "," }
}
