//! Adapters are mounted read-only, so without their bytecode every program would compile them again.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result};
use data_encoding::HEXLOWER;

use super::python::Python;
use super::{Cache, Image, Tree};
use crate::model::competitor::{File, Files, digest_of_files};
use crate::model::digest;

/// Stores the files that cells of `image` have at `place`.
pub async fn store(cache: &Cache, image: &Image, sources: &Files, place: &str) -> Result<Tree> {
    let mut files = Files::new();
    if sources.keys().any(|name| name.ends_with(".py")) {
        // It only saves time, and the image may have no Python.
        files = compiled(cache, image, sources, place).await.unwrap_or_default();
    }
    files.extend(sources.clone());
    cache.store_files(&files)
}

async fn compiled(cache: &Cache, image: &Image, sources: &Files, place: &str) -> Result<Files> {
    let key = digest::of_value(&(&image.digest, digest_of_files(sources), place));
    let path = cache.root().join(format!("bytecode-{key}"));
    let kept = fs::read_to_string(&path).unwrap_or_default();
    let table = match kept.split_once('\n') {
        Some((checksum, table)) if digest::of_bytes(table) == checksum => table.to_owned(),
        _ => {
            let python = Python::find(&image.root, cache.arch).await?.context("no Python")?;
            let table = python.bytecode_of(&cache.store_files(sources)?.path, place).await?;
            fs::write(path, format!("{}\n{table}", digest::of_bytes(&table)))?;
            table
        }
    };
    let table: BTreeMap<String, String> = serde_json::from_str(&table)?;
    let file = |(name, hex): (String, String)| {
        Ok((name, File { bytes: HEXLOWER.decode(hex.as_bytes())?, executable: false }))
    };
    table.into_iter().map(file).collect()
}
