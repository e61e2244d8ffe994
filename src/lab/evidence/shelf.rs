//! Keeps large texts out of memory, in one nameless file that goes with the process.

use std::borrow::Cow;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};

/// Most results are smaller, and never touch the disk.
const HELD_BYTES: u64 = if cfg!(test) { 0 } else { 8 << 20 };

static FILE: LazyLock<Option<File>> = LazyLock::new(|| tempfile::tempfile().ok());
static END: AtomicU64 = AtomicU64::new(0);

pub enum Text {
    Held(Box<[u8]>),
    Shelved { file: &'static File, start: u64, length: usize },
}

impl Text {
    /// It stays in memory if the temporary folder has no room for it.
    pub fn keep(bytes: Vec<u8>) -> Self {
        let length = bytes.len();
        let start = END.fetch_add(length as u64, Ordering::Relaxed);
        match start.checked_sub(HELD_BYTES).and_then(|start| Some((FILE.as_ref()?, start))) {
            Some((file, start)) if file.write_all_at(&bytes, start).is_ok() => {
                Text::Shelved { file, start, length }
            }
            _ => Text::Held(bytes.into()),
        }
    }

    pub fn bytes(&self) -> Result<Cow<'_, [u8]>> {
        match self {
            Text::Held(bytes) => Ok(Cow::Borrowed(bytes)),
            Text::Shelved { file, start, length } => {
                let mut bytes = vec![0; *length];
                file.read_exact_at(&mut bytes, *start).context("reading a temporary file")?;
                Ok(Cow::Owned(bytes))
            }
        }
    }
}
