//! The image's own Python, started through the image's own loader, which needs no namespace.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use tokio::process::Command;

use super::{command, files};
use crate::model::arch::Arch;
use crate::model::layout;

const HELPER: &str = include_str!("in_image.py");

pub struct Python {
    launcher: Launcher,
    /// As the image sees it.
    pub executable: PathBuf,
    pub facts: Facts,
}

#[derive(Deserialize)]
pub struct Facts {
    /// Major, minor and patch.
    pub version: [u32; 3],
    /// The minor version of glibc 2, absent under musl.
    pub glibc: Option<u32>,
    /// Where third-party packages go, as the image sees it.
    pub site: PathBuf,
}

struct Launcher {
    root: PathBuf,
    loader: PathBuf,
    libraries: Vec<PathBuf>,
    program: PathBuf,
}

impl Python {
    /// The `python3` on a cell's `PATH`, if the root has one.
    pub async fn find(root: &Path, arch: Arch) -> Result<Option<Self>> {
        let existing = |path: &Path| files::resolve(root, path).ok().filter(|path| path.exists());
        let Some((program, executable)) = std::env::split_paths(layout::PATH)
            .map(|folder| folder.join("python3"))
            .find_map(|path| Some((existing(&path)?, path)))
        else {
            return Ok(None);
        };
        let machine = arch.machine();
        let musl = format!("/lib/ld-musl-{machine}.so.1");
        let loader = ["/lib64/ld-linux-x86-64.so.2", "/lib/ld-linux-aarch64.so.1", &musl]
            .iter()
            .find_map(|path| existing(Path::new(path)))
            .context("its python3 has no glibc or musl loader for this machine")?;
        let multiarch = format!("lib/{machine}-linux-gnu");
        let libraries = ["/usr/local", "/usr", "/"]
            .iter()
            .flat_map(|prefix| [&multiarch, "lib64", "lib"].map(|lib| Path::new(prefix).join(lib)))
            .filter_map(|path| existing(&path))
            .collect();
        let launcher = Launcher { root: root.to_owned(), loader, libraries, program };
        let described = launcher.run("describe", &[]).await;
        let described = described.map_err(|error| command::with_emulator_hint(error, arch))?;
        let facts = serde_json::from_str(&described)?;
        Ok(Some(Self { launcher, executable, facts }))
    }

    /// Puts the adapters' library on the path and brings all bytecode up to date.
    pub async fn prepare(&self) -> Result<()> {
        let path_file = files::locate(&self.launcher.root, &self.facts.site.join("matrix.pth"))?;
        files::write(&path_file, format!("{}\n", layout::LIB_DIR).as_bytes(), false)?;
        self.launcher.run("compile", &[]).await.map(drop)
    }

    /// For a folder that cells have at `place`: a JSON table of files, in hexadecimal.
    pub async fn bytecode_of(&self, folder: &Path, place: &str) -> Result<String> {
        self.launcher.run("bytecode", &[folder, Path::new(place)]).await
    }
}

impl Launcher {
    async fn run(&self, action: &str, arguments: &[&Path]) -> Result<String> {
        let libraries = std::env::join_paths(&self.libraries)
            .context("the cache's path has a `:`; set MATRIX_CACHE_DIR to one without")?;
        let prefix = self.program.ancestors().nth(2).unwrap_or(&self.root);
        let mut python = Command::new(&self.loader);
        python.env_clear().env("PYTHONHOME", prefix).env("PYTHONUTF8", "1");
        python.arg("--library-path").arg(libraries).arg(&self.program);
        python.args(["-S", "-B", "-c", HELPER, action]).arg(&self.root).args(arguments);
        python.current_dir(&self.root);
        command::run(&mut python, "the image's python3", "python3").await
    }
}
