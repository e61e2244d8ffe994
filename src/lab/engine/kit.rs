//! The kit: this very binary, packed so that it runs in any image as the witness.

use std::path::Path;

use anyhow::{Context, Result};

use crate::lab::image::{Cache, Tree};
use crate::model::competitor::{File, Files};
use crate::model::job::WITNESS_COMMAND;
use crate::model::layout::KIT_DIR;
use crate::sys::own_binary::OwnBinary;

const BINARY: &str = "matrix.bin";

pub struct Kit {
    pub tree: Tree,
    pub witness: Vec<String>,
}

impl Kit {
    pub fn pack(cache: &Cache) -> Result<Self> {
        let own = OwnBinary::find().context("finding the matrix binary")?;
        let name_of =
            |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let libraries = own.loader.iter().chain(&own.libraries);
        let mut parts: Vec<_> = libraries.map(|path| (name_of(path), path.as_path())).collect();
        parts.push((BINARY.to_owned(), &own.executable));

        let mut start = Vec::new();
        if let Some(loader) = &own.loader {
            let loader = format!("{KIT_DIR}/{}", name_of(loader));
            start.extend([loader, "--library-path".to_owned(), KIT_DIR.to_owned()]);
        }
        start.push(format!("{KIT_DIR}/{BINARY}"));

        let read = || {
            let program = |bytes| File { bytes, executable: true };
            // What `{{matrix}}` names in a competitor's command.
            let launcher = format!("#!/bin/sh\nexec {} \"$@\"\n", start.join(" "));
            let mut files = Files::from([("matrix".to_owned(), program(launcher.into_bytes()))]);
            for (name, source) in &parts {
                let bytes = std::fs::read(source)
                    .with_context(|| format!("reading {}", source.display()))?;
                files.insert(name.clone(), program(bytes));
            }
            Ok(files)
        };
        let tree = cache.store_from(&Vec::from_iter(parts.iter().map(|(_, path)| *path)), read)?;
        start.push(WITNESS_COMMAND.to_owned());
        Ok(Kit { tree, witness: start })
    }
}
