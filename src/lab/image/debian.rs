//! Debian packages, fetched and verified by apt and only unpacked: no maintainer script runs.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use percent_encoding::percent_decode_str;
use tokio::process::Command;

use super::build_folder::BuildFolder;
use super::files::{self, Transfer};
use super::{BASE_VARIABLE, Packages, command, root};

pub const SHELL_PACKAGE: &str = "dash";
const SUITE: &str = "bookworm";
const MIRROR: &str = "MATRIX_DEBIAN_MIRROR";

/// The archives are the only record of versions, and mmdebstrap deletes them when it ends.
const LIST_ARCHIVES: &str = r#"--extract-hook=ls "$1/var/cache/apt/archives" > "$1/../archives""#;

/// What mmdebstrap adds for its own use, some of it copied from the host.
const SCAFFOLDING: &[&str] =
    &["etc/apt", "etc/fstab", "var/cache", "var/lib/apt", "var/lib/dpkg", "var/log"];

/// Lays an empty root out as Debian does, where `/bin/cat` and `/usr/bin/cat` are one file.
pub fn merge_usr(root: &Path) -> Result<()> {
    for name in ["bin", "sbin", "lib", "lib64"] {
        let target = Path::new("usr").join(name);
        files::make_folders(&root.join(&target))?;
        symlink(target, root.join(name))?;
    }
    Ok(())
}

/// What mmdebstrap takes in place of its own sources.
pub fn sources() -> Vec<String> {
    sources_of(&std::env::var(MIRROR).unwrap_or_default())
}

/// Given a bare URL, mmdebstrap would leave the updates out, and with them a safe Bubblewrap.
fn sources_of(mirror: &str) -> Vec<String> {
    let of_line = |line: &str| match line.trim_end_matches('/') {
        url if url.contains("://") && !url.contains(char::is_whitespace) => vec![
            format!("deb {url} {SUITE} main"),
            format!("deb {url}-security {SUITE}-security main"),
        ],
        _ => vec![line.to_owned()],
    };
    mirror.lines().map(str::trim).filter(|line| !line.is_empty()).flat_map(of_line).collect()
}

/// For packages that came from a mirror without Debian's security suite.
pub fn warning(packages: &Packages) -> Option<String> {
    let version = packages.get("apt:bubblewrap").filter(|it| it.starts_with("0.8."))?;
    Some(format!(
        "warning: the image has Bubblewrap {version}, which `inhouse` refuses; \
         add a line for the {SUITE}-security suite to {MIRROR}"
    ))
}

/// Adds the packages and all that they depend on to the build_folder's root.
pub async fn install(build_folder: &BuildFolder, names: &[String]) -> Result<Packages> {
    let release = files::resolve(&build_folder.root(), Path::new("/etc/os-release"))?;
    ensure!(
        fs::read_to_string(release).ok().is_none_or(|release| release.contains(SUITE)),
        "`apt` adds Debian {SUITE} packages, but `from` is another system; \
         install them in that image instead"
    );

    let mut mmdebstrap = Command::new("mmdebstrap");
    // Chrootless mode needs no privileges. Its check guards against maintainer scripts run as root,
    // and the extract variant runs none.
    mmdebstrap.args(["--mode=chrootless", "--variant=extract", "--skip=check/chrootless"]);
    mmdebstrap.args(["--format=directory", r#"--aptopt=Acquire::Retries "3""#, LIST_ARCHIVES]);
    mmdebstrap.arg(format!("--include={}", names.join(",")));
    mmdebstrap.args(["--skip=check/qemu", "--architectures", build_folder.arch.into_str()]);
    mmdebstrap.arg(SUITE).arg(build_folder.path("debian")).args(sources());
    mmdebstrap.current_dir(build_folder.temporary());
    mmdebstrap.env("TMPDIR", build_folder.temporary()).env("LC_ALL", "C.UTF-8");
    command::run(&mut mmdebstrap, "mmdebstrap", "mmdebstrap").await.map_err(with_fix)?;

    let merge = |build_folder: &BuildFolder| {
        let unpacked = build_folder.path("debian");
        root::remove_all(&unpacked, SCAFFOLDING)?;
        root::remove_all(&unpacked, root::FITTINGS)?;
        root::prune(&unpacked)?;
        files::overlay(&unpacked, &build_folder.root(), Path::new("/"), &[], Transfer::Link)?;
        Ok(fs::read_to_string(build_folder.path("archives"))?.lines().filter_map(package).collect())
    };
    build_folder.blocking(merge).await
}

/// Reads `NAME_VERSION_ARCH.deb`.
fn package(archive: &str) -> Option<(String, String)> {
    let mut parts = archive.strip_suffix(".deb")?.split('_');
    let (name, version) = (parts.next()?, parts.next()?);
    Some((format!("apt:{name}"), percent_decode_str(version).decode_utf8_lossy().into_owned()))
}

fn with_fix(error: anyhow::Error) -> anyhow::Error {
    let text = format!("{error:#}");
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    let fix = if says(&["mmdebstrap is not installed"]) {
        &format!("Or set {BASE_VARIABLE} to an image in the Docker engine; see docs/images.md.")
    } else if says(&["NO_PUBKEY", "is not signed", "keyring"]) {
        "Install Debian's keys: `sudo apt-get install debian-archive-keyring`."
    } else if says(&["Unable to locate package", "no installation candidate", "was not found"]) {
        "Check that Debian 12 has the names and versions in the recipe's `apt`."
    } else if !sources().is_empty() && says(&[&format!("{SUITE}-security Release' does not have")])
    {
        &format!(
            "The security suite is looked for beside the mirror. If it is elsewhere, give {MIRROR} \
             two lines: `deb URL {SUITE} main` and `deb OTHER_URL {SUITE}-security main`."
        )
    } else if says(&["Failed to fetch", "does not have a Release file"]) {
        "Check the network, or set MATRIX_DEBIAN_MIRROR to a mirror that this host can reach."
    } else {
        return error;
    };
    anyhow!("{text}\n{fix}")
}

#[cfg(test)]
mod tests {
    use super::sources_of;

    #[test]
    fn a_bare_url_brings_its_security_suite_and_lines_stand_as_written() {
        let both = [
            "deb http://mirror.test/debian bookworm main",
            "deb http://mirror.test/debian-security bookworm-security main",
        ];
        assert_eq!(sources_of(" http://mirror.test/debian/\n"), both);
        assert_eq!(sources_of(&both.join("\r\n")), both);
        assert!(sources_of(" ").is_empty());
    }
}
