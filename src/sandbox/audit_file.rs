//! The file that `matrix exec --audit` writes: one JSON object on each line.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::resolve::resolve;
use crate::model::audit::AuditEntry;
use crate::model::confinement::{Confinement, Mode};
use crate::model::effect::Resource;
use crate::model::policy::Policy;

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum AuditLine {
    Stage(Stage),
    Access(AuditEntry),
}

/// The first and the last line.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Stage {
    Enforced {
        mode: Mode,
        #[serde(flatten)]
        layers: Option<Box<Layers>>,
    },
    Refused {
        reason: String,
    },
    End {
        status: u8,
        limit: Option<Resource>,
        truncated: bool,
    },
}

impl AuditLine {
    pub fn into_access(self) -> Option<AuditEntry> {
        match self {
            AuditLine::Access(entry) => Some(entry),
            AuditLine::Stage(_) => None,
        }
    }
}

/// What really stood between the command and the host.
#[derive(Serialize, Deserialize)]
pub struct Layers {
    pub bubblewrap: String,
    /// `matrix` or `bubblewrap`: which made the namespaces and the mounts.
    #[serde(default)]
    pub made_by: Option<String>,
    pub landlock_abi: u8,
    pub unix_sockets: SocketGuard,
    pub mounts: Vec<MountSummary>,
    pub executables: Vec<String>,
    pub policy: Policy,
}

/// The layer that blocks Unix sockets in granted folders.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SocketGuard {
    Landlock,
    Seccomp,
}

#[derive(Serialize, Deserialize)]
pub struct MountSummary {
    pub path: String,
    pub access: MountAccess,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MountAccess {
    Read,
    Write,
    Copy,
    Masked,
    Private,
}

/// Without a path it writes nothing.
pub struct AuditFile(Option<(PathBuf, BufWriter<File>)>);

impl AuditFile {
    /// Opens it before anything runs. The command must have no way to alter it.
    pub fn create(path: Option<&Path>, confinement: &Confinement) -> Result<Self> {
        let Some(path) = path else { return Ok(AuditFile(None)) };
        let resolved = resolve(&std::path::absolute(path)?)?;
        let places: Vec<_> =
            resolved.links.iter().map(|link| &link.0).chain([&resolved.real]).collect();
        let holds_it = |root: &&String| {
            std::fs::canonicalize(root)
                .is_ok_and(|root| places.iter().any(|it| it.starts_with(&root)))
        };
        let policy = &confinement.policy;
        if let Some(root) =
            policy.writable_roots.iter().chain(&policy.write_only_roots).find(holds_it)
        {
            anyhow::bail!(
                "--audit {} lies in the writable root {root}, where the command could alter it",
                path.display()
            );
        }
        let dangles = path.is_symlink() && !path.exists();
        anyhow::ensure!(
            !dangles,
            "--audit {} is a symlink to no file; name the file itself",
            path.display()
        );
        let file = File::create(if path.exists() { path } else { &resolved.real })
            .with_context(|| format!("--audit {}", path.display()))?;
        Ok(AuditFile(Some((path.to_owned(), BufWriter::new(file)))))
    }

    #[cfg(not(target_os = "linux"))]
    pub fn is_wanted(&self) -> bool {
        self.0.is_some()
    }

    pub fn write(&mut self, lines: impl IntoIterator<Item = AuditLine>) -> Result<()> {
        let Some((path, file)) = &mut self.0 else { return Ok(()) };
        let written =
            lines.into_iter().try_for_each(|line| writeln!(file, "{}", serde_json::json!(line)));
        written.and_then(|()| file.flush()).with_context(|| format!("writing {}", path.display()))
    }
}
