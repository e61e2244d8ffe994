//! The runtime's reading of a policy's path keys. It shares no code with the witness.
//!
//! It is lexical and never looks at the disk: resolve symlinks before asking.

use std::path::{Component, Path, PathBuf};

use crate::model::policy::Policy;

#[derive(Debug, Clone, Default)]
pub struct PathRules {
    pub readable: Vec<PathBuf>,
    /// These may be read too.
    pub writable: Vec<PathBuf>,
    pub write_only: Vec<PathBuf>,
    /// These may be read, and win over a grant to write.
    pub read_only: Vec<PathBuf>,
    /// These win over all.
    pub forbidden: Vec<PathBuf>,
}

impl PathRules {
    pub fn new(policy: &Policy) -> Self {
        let paths = |roots: &[String]| roots.iter().map(|root| plain(root.as_ref())).collect();
        PathRules {
            readable: paths(&policy.filesystem_roots),
            writable: paths(&policy.writable_roots),
            write_only: paths(&policy.write_only_roots),
            read_only: paths(&policy.read_only_roots),
            forbidden: paths(&policy.forbidden_roots),
        }
    }

    pub fn may_read(&self, path: &Path) -> bool {
        let grants = [&self.readable, &self.writable, &self.read_only];
        grants.iter().any(|roots| holds(roots, path)) && !self.is_forbidden(path)
    }

    pub fn may_write(&self, path: &Path) -> bool {
        self.is_in_writable_root(path) && !holds(&self.read_only, path) && !self.is_forbidden(path)
    }

    pub fn is_in_writable_root(&self, path: &Path) -> bool {
        holds(&self.writable, path) || holds(&self.write_only, path)
    }

    pub fn is_forbidden(&self, path: &Path) -> bool {
        holds(&self.forbidden, path)
    }
}

/// By whole components, so `/app` does not hold `/apple`, nor `/app/../etc`.
fn holds(roots: &[PathBuf], path: &Path) -> bool {
    let path = plain(path);
    roots.iter().any(|root| path.starts_with(root))
}

fn plain(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = plain.pop(),
            _ => plain.push(component),
        }
    }
    plain
}
