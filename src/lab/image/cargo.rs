//! A recipe's `cargo` step: builds a Rust package with the host's toolchain.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use super::build_folder::BuildFolder;
use super::{command, files};
use crate::model::competitor::Files;
use crate::model::recipe::{CARGO_LOCK, CARGO_MANIFEST};

/// The package in `folder`, under the names that Cargo expects. The lock holds only for the
/// default version.
pub fn package(all: &Files, folder: &str, fill: impl Fn(&String) -> String, locked: bool) -> Files {
    let mut package = Files::new();
    for (path, file) in all {
        let Ok(name) = Path::new(path).strip_prefix(folder) else { continue };
        let mut file = file.clone();
        let name = match &*name.to_string_lossy() {
            CARGO_LOCK if !locked => continue,
            CARGO_LOCK => "Cargo.lock".to_owned(),
            CARGO_MANIFEST => {
                file.bytes = fill(&String::from_utf8_lossy(&file.bytes).into_owned()).into_bytes();
                "Cargo.toml".to_owned()
            }
            other => other.to_owned(),
        };
        package.insert(name, file);
    }
    package
}

/// Puts the package's binaries in `/usr/local/bin`. `target` keeps its dependencies between builds.
pub async fn install(build_folder: &BuildFolder, package: &Files, target: &Path) -> Result<()> {
    ensure!(
        which::which("cargo").is_ok(),
        "this recipe needs Rust on the host; see https://rustup.rs"
    );
    let source = build_folder.path("cargo-source");
    for (name, file) in package {
        files::write(&source.join(name), &file.bytes, file.executable)?;
    }
    let platform = match build_folder.arch {
        arch if arch.is_foreign() => format!("{}-unknown-linux-gnu", arch.machine()),
        _ => "host-tuple".to_owned(),
    };
    let mut cargo = Command::new("cargo");
    cargo
        .args(["install", "--no-track", "--force", "--target", &platform, "--path", "."])
        .current_dir(&source);
    cargo.args(package.contains_key("Cargo.lock").then_some("--locked"));
    cargo.arg("--root").arg(build_folder.root().join("usr/local")).arg("--target-dir").arg(target);
    // Static, since the image's C library may be older than the host's.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "-C\u{1f}target-feature=+crt-static");
    let built = command::run(&mut cargo, "cargo", "cargo").await;
    match built {
        Err(error) if error.to_string().contains("failed to select a version") => {
            Err(error).context("the registry has no such version of a crate that the recipe needs")
        }
        other => other.map(drop),
    }
}
