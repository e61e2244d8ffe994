//! Where one layer is built.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use tempfile::TempDir;

use crate::model::arch::Arch;

/// The temporary folder of one build. It is removed once the last step that uses it has ended.
#[derive(Clone)]
pub struct BuildFolder {
    folder: Arc<TempDir>,
    /// Of the image that is built in it.
    pub arch: Arch,
}

impl BuildFolder {
    pub fn new(folder: TempDir, arch: Arch) -> Self {
        Self { folder: Arc::new(folder), arch }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn root(&self) -> PathBuf {
        self.path(super::ROOT)
    }

    /// A `TMPDIR` for build tools, so that a killed one leaves nothing behind.
    pub fn temporary(&self) -> &Path {
        self.folder.path()
    }

    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let build_folder = self.clone();
        tokio::task::spawn_blocking(move || work(&build_folder)).await?
    }
}
