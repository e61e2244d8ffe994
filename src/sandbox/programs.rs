//! The files that may be executed: the command, `programs`, and the interpreters that they name.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::elf;
use super::refusal::Refusal;
use super::resolve::{Resolved, Resolver};
use crate::model::confinement::Confinement;
use crate::model::digest;

pub struct Programs {
    /// Absolute, with its symlinks kept: a virtualenv's Python is known by the name it is started by.
    pub command: PathBuf,
    pub executables: Vec<Resolved>,
    /// All that is in these may be executed, also what is made there later.
    pub folders: Vec<Resolved>,
    /// By real path, what the sandbox runs in place of the host's file: the very bytes that were
    /// checked against a pin, or a loader that can't be started by itself.
    pub copies: BTreeMap<PathBuf, Vec<u8>>,
}

impl Programs {
    pub fn find(confinement: &Confinement, command: &[OsString]) -> Result<Self, Refusal> {
        let name = command.first().context("there is no command")?;
        let command = locate(name)
            .ok_or_else(|| Refusal::NoSuchCommand(name.to_string_lossy().into_owned()))?;
        let mut pending = vec![command.clone()];
        let (folders, files): (Vec<_>, Vec<_>) =
            confinement.policy.programs.iter().partition(|name| Path::new(name).is_dir());
        for name in files {
            let missing = || format!("programs: {name} is not an executable file or a folder");
            pending.push(locate(name.as_ref()).with_context(missing)?);
        }
        let (mut executables, mut seen, mut loaders) =
            (Vec::new(), BTreeSet::new(), BTreeSet::new());
        let mut resolver = Resolver::default();
        let folders = folders.iter().map(|folder| resolver.resolve(folder.as_ref()));
        let folders = folders.collect::<Result<Vec<_>>>()?;
        let is_in_folder =
            |file: &Resolved| folders.iter().any(|it| file.real.starts_with(&it.real));
        if !folders.is_empty() {
            // The loader that the folders' programs are likely to name.
            loaders.extend(File::open("/bin/sh").ok().as_ref().and_then(elf::loader));
        }
        while let Some(path) = pending.pop() {
            if seen.insert(path.clone()) {
                let resolved = resolver.resolve(&path)?;
                let reading = || format!("reading {}", path.display());
                let file = File::open(&resolved.real).with_context(reading)?;
                pending.extend(script_interpreters(&file).with_context(reading)?);
                loaders.extend(elf::loader(&file));
                executables.push(resolved);
            }
        }
        let pins = confinement.pins.iter().map(|(path, pin)| read_pinned(&mut resolver, path, pin));
        let mut copies = pins.collect::<Result<BTreeMap<_, _>>>()?;
        for loader in loaders {
            let loader = resolver.resolve(&loader)?;
            if !is_in_folder(&loader)
                && !executables.iter().any(|it: &Resolved| it.real == loader.real)
            {
                let name = loader.real.display();
                let bytes =
                    copies.remove(&loader.real).map_or_else(|| std::fs::read(&loader.real), Ok);
                let bytes =
                    elf::unstartable(bytes.with_context(|| format!("reading the loader {name}"))?);
                copies.insert(
                    loader.real.clone(),
                    bytes.with_context(|| format!("the loader {name} is of an unknown kind"))?,
                );
            }
            executables.push(loader);
        }
        Ok(Programs { command, executables, folders, copies })
    }

    pub fn is_in_folder(&self, real: &Path) -> bool {
        self.folders.iter().any(|folder| real.starts_with(&folder.real))
    }

    pub fn allows(&self, real: &Path) -> bool {
        self.is_in_folder(real) || self.executables.iter().any(|file| file.real == real)
    }
}

fn locate(name: &OsStr) -> Option<PathBuf> {
    std::path::absolute(which::which(name).ok()?).ok()
}

fn read_pinned(resolver: &mut Resolver, path: &str, pin: &str) -> Result<(PathBuf, Vec<u8>)> {
    let real = resolver.resolve(path.as_ref())?.real;
    ensure!(real.is_file(), "pins: {path} is not a file");
    let bytes = std::fs::read(&real).with_context(|| format!("pins: reading {path}"))?;
    let actual = digest::of_bytes(&bytes);
    ensure!(actual == pin, "pins: {path} has SHA-256 {actual}, not the pinned {pin}");
    Ok((real, bytes))
}

/// What a `#!` line starts.
fn script_interpreters(file: &File) -> Result<Vec<PathBuf>> {
    let mut start = [0; 256];
    let length = file.read_at(&mut start, 0)?;
    let Some(script) = start[..length].strip_prefix(b"#!") else {
        return Ok(Vec::new());
    };
    let line = script.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let mut words = line
        .split(|byte| b" \t".contains(byte))
        .filter(|word| !word.is_empty())
        .map(OsStr::from_bytes);
    let Some(interpreter) = words.next().map(PathBuf::from).filter(|path| path.is_absolute())
    else {
        bail!("its #! line names no absolute path");
    };
    let is_name =
        |word: &&OsStr| !word.as_bytes().starts_with(b"-") && !word.as_bytes().contains(&b'=');
    let through_env = words.find(is_name).filter(|_| interpreter.ends_with("env")).and_then(locate);
    Ok([interpreter].into_iter().chain(through_env).collect())
}
