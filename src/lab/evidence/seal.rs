//! A seal: one reproducible archive of an output folder and its report, signed last.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use serde_json::json;
use ssh_key::{HashAlg, LineEnding, PrivateKey};

use super::seal_files::{LIST, METADATA, NAMESPACE, REPORT, SIGNATURE};
use super::{archive, verify};
use crate::bundle::hashes::{self, Hashes};
use crate::bundle::json::pretty;
use crate::input;
use crate::model::digest;
use crate::model::results::{FORMAT, Results};
use crate::sys::files::{self, write_atomically};

const PASSPHRASE_VARIABLE: &str = "MATRIX_KEY_PASSPHRASE";

/// Verifies an output folder, and seals it in `out`. `report` hands over its pages one at a time.
pub fn seal(
    folder: &Path,
    key: &Path,
    out: &Path,
    report: impl FnOnce(&Results, &mut dyn FnMut(&str, &str) -> Result<()>) -> Result<()>,
) -> Result<Results> {
    check_destination(folder, key, out).map_err(input::bad)?;
    let key = read_key(key).map_err(input::bad)?;
    let _lock = files::lock(folder).map_err(input::bad)?;
    let results = verify::output_folder(folder)?.load()?;
    let files = verify::hashes_of_evidence(folder, &results)?;
    pack(folder, files, &results, |sink| report(&results, sink), &key, out)?;
    Ok(results)
}

fn check_destination(folder: &Path, key: &Path, out: &Path) -> Result<()> {
    let target = Path::new(".").join(out).parent().and_then(|it| it.canonicalize().ok());
    let why = match (target, folder.canonicalize()) {
        (None, _) => "its folder does not exist; make it first",
        (Some(target), Ok(folder)) if target.starts_with(&folder) => {
            "it would be an extra file in the evidence; put it beside the folder"
        }
        _ if out.is_dir() => "this is a folder; name the archive",
        _ if is_same_file(key, out) => "this is the signing key; give the archive another name",
        _ if out.symlink_metadata().is_ok() && !is_replaceable(out) => {
            "this exists, and is not an earlier seal; move it, or give the archive another name"
        }
        _ => return Ok(()),
    };
    Err(anyhow!("--out {}: {why}", out.display()))
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| path.metadata().map(|it| (it.dev(), it.ino())).ok();
    identity(one).is_some() && identity(one) == identity(other)
}

/// An earlier seal, or a file with nothing to lose, such as `mktemp` makes.
fn is_replaceable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|it| it.is_file() && (it.len() == 0 || ends_as_a_seal(path).unwrap_or(false)))
}

/// Whether it is an archive whose last two entries are those that [`pack`] writes last.
fn ends_as_a_seal(path: &Path) -> io::Result<bool> {
    let mut file = BufReader::new(File::open(path)?);
    let source: Box<dyn Read> = match file.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
        true => Box::new(MultiGzDecoder::new(file)),
        false => Box::new(file),
    };
    let mut last = [Vec::new(), Vec::new()];
    for entry in tar::Archive::new(source.take(2 * archive::MAX_BYTES)).entries()?.raw(true) {
        last.swap(0, 1);
        last[1] = entry?.path_bytes().into_owned();
    }
    Ok(last == [LIST.as_bytes(), SIGNATURE.as_bytes()])
}

fn read_key(path: &Path) -> Result<PrivateKey> {
    let name = path.display();
    let bytes = input::file::read(path).with_context(|| format!("reading {name}"))?;
    let text = input::text(&name.to_string(), &bytes)?;
    let key = PrivateKey::from_openssh(text).map_err(|why| {
        anyhow!("{name} is not an OpenSSH private key ({why}); `ssh-keygen -t ed25519` makes one")
    })?;
    if !key.is_encrypted() {
        return Ok(key);
    }
    let passphrase = std::env::var(PASSPHRASE_VARIABLE)
        .map_err(|_| anyhow!("{name} has a passphrase; put it in {PASSPHRASE_VARIABLE}"))?;
    key.decrypt(passphrase).map_err(|_| anyhow!("{PASSPHRASE_VARIABLE} does not open {name}"))
}

/// `files` are those of the verified `folder`, with the hashes that they had then.
fn pack(
    folder: &Path,
    files: Hashes,
    results: &Results,
    report: impl FnOnce(&mut dyn FnMut(&str, &str) -> Result<()>) -> Result<()>,
    key: &PrivateKey,
    out: &Path,
) -> Result<()> {
    let metadata = json!({
        "format": FORMAT,
        "matrix_version": env!("CARGO_PKG_VERSION"),
        "cells": results.cells.len(),
        "runs": results.runs.iter().map(|run| &run.id).collect::<Vec<_>>(),
    });
    let write = |sink: &mut dyn Write| -> Result<()> {
        let (mut tar, mut listed) = (tar::Builder::new(sink), files);
        for (name, hash) in &listed {
            let bytes = fs::read(folder.join(name)).with_context(|| format!("reading {name}"))?;
            ensure!(digest::of_bytes(&bytes) == *hash, "{name} changed meanwhile; seal again");
            archive::append(&mut tar, name, &bytes)?;
        }
        let mut add = |name: String, bytes: &[u8]| -> Result<()> {
            archive::append(&mut tar, &name, bytes)?;
            listed.insert(name, digest::of_bytes(bytes));
            Ok(())
        };
        report(&mut |name, page| add(format!("{REPORT}{name}"), page.as_bytes()))?;
        add(METADATA.to_owned(), &pretty(&metadata))?;
        let list = hashes::list(&listed);
        let signature = key
            .sign(NAMESPACE, HashAlg::Sha512, list.as_bytes())
            .and_then(|signature| signature.to_pem(LineEnding::LF))
            .map_err(|why| anyhow!("this key can't sign ({why}); use an ed25519 one"))?;
        archive::append(&mut tar, LIST, list.as_bytes())?;
        archive::append(&mut tar, SIGNATURE, signature.as_bytes())?;
        Ok(tar.finish()?)
    };
    write_atomically(out, |file| {
        if out.extension().is_some_and(|ending| ending == "tar") {
            return write(file);
        }
        let mut compressed = GzEncoder::new(file, Compression::default());
        write(&mut compressed)?;
        Ok(compressed.try_finish()?)
    })
}
