//! What must hold before Bubblewrap is even started. The launch itself is the rest of the trial.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::Refusal;
use crate::model::policy::Policy;

/// Older releases can be escaped during set-up: GHSA-pxhw-h44j-8pfx.
const OLDEST: [u32; 3] = [0, 12, 0];
const ALWAYS: &str = "MATRIX_USE_BUBBLEWRAP";
const LANDLOCK_CAP: &str = "MATRIX_LANDLOCK_ABI";

pub struct Backend {
    pub bwrap: PathBuf,
    pub version: String,
    /// It is to be used even where the sandbox could do without.
    pub is_asked_for: bool,
    /// Makes the sandbox behave as on an older kernel.
    pub landlock_cap: Option<u8>,
}

pub fn check(policy: &Policy) -> Result<Backend, Refusal> {
    let unavailable =
        |why: String| Refusal::Unavailable(format!("{why}; install Bubblewrap 0.12.0 or later"));
    let bwrap =
        which::which("bwrap").map_err(|_| unavailable("bwrap is not on PATH".to_owned()))?;
    let name = bwrap.display();
    let mut writable = policy.writable_roots.iter().chain(&policy.write_only_roots);
    if let Some(root) = writable.find(|root| lies_in(&bwrap, root.as_ref())) {
        let why = format!(
            "{name} lies in the writable root {root}, where a confined program could replace it"
        );
        return Err(Refusal::Unavailable(why));
    }
    let own_version = version_in(&bwrap);
    // A wrapper is there for a reason of the user's.
    let is_asked_for =
        own_version.is_none() || std::env::var_os(ALWAYS).is_some_and(|it| it == "1");
    let version = own_version.map_or_else(|| version_reported(&bwrap), Ok).map_err(unavailable)?;
    if !is_recent(&version) {
        return Err(unavailable(format!(
            "{name} is version {version}, whose set-up can be escaped"
        )));
    }
    let cap = std::env::var(LANDLOCK_CAP).ok().map(|text| text.parse()).transpose();
    let landlock_cap = cap.map_err(|_| anyhow::anyhow!("{LANDLOCK_CAP} must be a small number"))?;
    Ok(Backend { version, bwrap, is_asked_for, landlock_cap })
}

/// What `--version` would print, without the cost of starting it. A wrapper has no such text.
fn version_in(bwrap: &Path) -> Option<String> {
    let bytes = std::fs::read(bwrap).ok().filter(|bytes| bytes.starts_with(b"\x7fELF"))?;
    let start = b"bubblewrap ";
    let texts = memchr::memmem::find_iter(&bytes, start)
        .filter_map(|at| bytes[at + start.len()..].split(|it| *it == 0).next());
    let mut versions = texts.filter(|text| text.first().is_some_and(u8::is_ascii_digit));
    versions.next().and_then(|text| Some(str::from_utf8(text).ok()?.trim().to_owned()))
}

fn version_reported(bwrap: &Path) -> Result<String, String> {
    let name = bwrap.display();
    let answer = Command::new(bwrap).arg("--version").env_clear().stdin(Stdio::null()).output();
    let answer = answer.map_err(|error| format!("{name} can't be run: {error}"))?;
    let text = String::from_utf8_lossy(&answer.stdout);
    let version = text.trim().strip_prefix("bubblewrap ").filter(|_| answer.status.success());
    version.map(String::from).ok_or_else(|| format!("{name} doesn't report its version"))
}

fn lies_in(file: &Path, root: &Path) -> bool {
    let places = [Some(file), file.parent()]
        .into_iter()
        .flatten()
        .filter_map(|path| path.canonicalize().ok());
    root.canonicalize().is_ok_and(|root| places.into_iter().any(|place| place.starts_with(&root)))
}

fn is_recent(version: &str) -> bool {
    let numbers = version.split('.').map(str::parse).collect::<Result<Vec<u32>, _>>();
    numbers.is_ok_and(|numbers| numbers[..] >= OLDEST[..])
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_compare_as_numbers() {
        assert!(["0.12.0", "0.12.1", "0.100.0", "1.0.0"].into_iter().all(super::is_recent));
        assert!(!["0.9.0", "0.11.99", "0.12.0rc1", ""].into_iter().any(super::is_recent));
    }
}
