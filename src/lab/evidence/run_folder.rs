//! What is stored once for each run: its description, and its adapters and recipes as a suite.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::bundle::hashes;
use crate::bundle::json::{Contents, parse_versioned, pretty};
use crate::lab::suite::LIBRARY;
use crate::model::case::Category;
use crate::model::competitor::{Competitor, File, Files, adapter_digest, without_version};
use crate::model::digest;
use crate::model::results::{FORMAT, Run};

pub const DESCRIPTION: &str = "run.json";

pub struct RunFolder {
    pub run: Run,
    pub categories: Vec<Category>,
    pub sources: Files,
}

#[derive(Serialize, Deserialize)]
struct Description {
    format: u32,
    run: Run,
    categories: Vec<Category>,
    /// Modes don't survive every way of copying a folder.
    executables: Vec<String>,
}

/// The digest of the folder's hash list. Each bundle of the run has it, so the list can't be redone.
pub fn anchor(contents: &Contents) -> String {
    digest::of_bytes(hashes::list(&hashes::of(contents)))
}

impl RunFolder {
    pub fn into_contents(self) -> Contents {
        let RunFolder { run, categories, sources } = self;
        let executables = sources.iter().filter(|(_, file)| file.executable);
        let executables = executables.map(|(name, _)| name.clone()).collect();
        let description = pretty(&Description { format: FORMAT, run, categories, executables });
        let sources = sources.into_iter().map(|(name, file)| (name, file.bytes));
        sources.chain([(DESCRIPTION.to_owned(), description)]).collect()
    }

    pub fn read(mut contents: Contents) -> Result<Self> {
        let Description { run, categories, executables, .. } =
            parse_versioned(&contents, DESCRIPTION)?;
        contents.remove(DESCRIPTION);
        let file = |(name, bytes)| {
            let executable = executables.contains(&name);
            (name, File { bytes, executable })
        };
        Ok(RunFolder { run, categories, sources: contents.into_iter().map(file).collect() })
    }

    pub fn adapter_digest(&self, competitor: &str) -> String {
        let below = |name: &str| -> Files {
            let folder = format!("competitors/{name}/");
            let inside = |(path, file): (&String, &File)| {
                Some((path.strip_prefix(&folder)?.to_owned(), file.clone()))
            };
            self.sources.iter().filter_map(inside).collect()
        };
        adapter_digest(&below(without_version(competitor)), &below(LIBRARY))
    }

    /// Whether it has a `competitor.toml` that says the same, or that this release can't read.
    pub fn backs(&self, name: &str, competitor: &Competitor) -> bool {
        let path = format!("competitors/{}/competitor.toml", without_version(name));
        self.sources.get(&path).is_some_and(|file| {
            let read = crate::input::parse(&path, &file.bytes).and_then(|it| it.parse());
            let version = name.split_once('@').map(|it| it.1);
            read.ok().is_none_or(|read: Competitor| {
                read == *competitor || version.is_some_and(|it| read.at_version(it) == *competitor)
            })
        })
    }

    /// Writes a folder that `--suite` takes.
    pub fn write_suite(&self, folder: &Path) -> Result<()> {
        let contents = self.sources.iter().map(|(name, file)| (name.clone(), file.bytes.clone()));
        hashes::write_with_list(folder, &contents.collect())?;
        for (name, _) in self.sources.iter().filter(|(_, file)| file.executable) {
            fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o755))?;
        }
        Ok(())
    }
}
