//! Compiles the two marker programs that the witness places in `/cell/bin` and the probe of
//! `matrix scan`, and takes the digest of the source that decides what a cell shows.

use std::env;
use std::path::Path;
use std::process::Command;

use sha2::{Digest, Sha256};
use walkdir::WalkDir;

const MARKER_SOURCE: &str = "src/lab/witness/marker/program.rs";
const PROBE_FOLDER: &str = "src/lab/scan/probe";
/// Stored cells and journals outlive a rebuild that changes none of the paths listed here.
const WITNESS_SOURCES: &str = include_str!("src/lab/witness-sources.txt");

fn main() {
    // The suite is embedded, so a new file in it must rebuild the binary.
    for watched in
        [MARKER_SOURCE, PROBE_FOLDER, "cases", "competitors", "containers", "example-suite"]
    {
        println!("cargo::rerun-if-changed={watched}");
    }
    println!("cargo::rustc-env=WITNESS_DIGEST={}", witness_digest());
    if variable("CARGO_CFG_TARGET_OS") != "linux" {
        return;
    }
    // Every cell starts this binary. At a fixed address it is spared some 100,000 relocations.
    if !variable("CARGO_CFG_TARGET_FEATURE").contains("crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    for marker in ["sentinel", "granted"] {
        let compiled = succeeds(rustc(MARKER_SOURCE, marker).env("MARKER", marker));
        assert!(compiled, "{MARKER_SOURCE} must compile");
    }
    let probe = || rustc(&format!("{PROBE_FOLDER}/main.rs"), "probe");
    if !succeeds(probe().arg("-Ctarget-feature=+crt-static")) {
        assert!(succeeds(&mut probe()), "{PROBE_FOLDER} must compile");
        println!(
            "cargo::warning=there is no static libc, so `matrix scan` works only in sandboxes \
             that have this host's libraries; install glibc-static, and build again"
        );
    }
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

fn rustc(source: &str, program: &str) -> Command {
    let mut rustc = Command::new(variable("RUSTC"));
    rustc
        .args(["--edition=2024", "-Cpanic=abort", "-Copt-level=s", "-Cstrip=symbols"])
        .args(["--target", &variable("TARGET"), source, "-o"])
        .arg(Path::new(&variable("OUT_DIR")).join(program))
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc
}

fn succeeds(rustc: &mut Command) -> bool {
    rustc.status().expect("rustc starts").success()
}

fn witness_digest() -> String {
    let mut digest = Sha256::new();
    for source in WITNESS_SOURCES.lines().filter(|line| !line.starts_with('#')) {
        println!("cargo::rerun-if-changed={source}");
        let is_test =
            |entry: &walkdir::DirEntry| entry.path().with_extension("").ends_with("tests");
        let entries = WalkDir::new(source).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| !is_test(entry)) {
            let path = entry.expect("the listed sources exist").into_path();
            if path.extension().is_some_and(|extension| extension == "rs") {
                digest.update(Sha256::digest(std::fs::read(path).expect("a source can be read")));
            }
        }
    }
    digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}
