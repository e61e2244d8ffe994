//! How long `matrix scan` takes, for each kind of sandbox that is installed: `cargo bench --bench scan`.

use std::process::{Command, Stdio};
use std::time::Instant;

const RUNS: usize = 5;
const IMAGE: &str = "matrix-scan-bench";
const SCANS: [(&str, &str); 6] = [
    ("bwrap", "-- bwrap --ro-bind / / --dev /dev --bind {project} {project}"),
    ("docker", "-- docker run --rm -v {project}:/w -w /w matrix-scan-bench"),
    ("podman", "-- podman run --rm --network none -v {project}:/w -w /w matrix-scan-bench"),
    ("firejail", "-- firejail --noprofile"),
    ("claude", "--claude-code settings.json"),
    ("codex", "--codex config.toml"),
];

fn main() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let files: [(&str, &[u8]); 3] = [
        ("settings.json", br#"{"sandbox": {"enabled": true, "failIfUnavailable": true}}"#),
        ("config.toml", br#"default_permissions = ":workspace""#),
        ("empty.tar", &[0; 1024]),
    ];
    for (name, bytes) in files {
        std::fs::write(folder.path().join(name), bytes).expect("a file is written");
    }
    let succeeds = |program: &str, words: &str| {
        let mut command = Command::new(program);
        command.args(words.split(' ')).current_dir(&folder).stdout(Stdio::null());
        command.status().is_ok_and(|status| status.success())
    };
    println!("the slowest of {RUNS} scans; the target is 3 s for Bubblewrap and 15 s for any");
    for (program, words) in SCANS.into_iter().filter(|it| which::which(it.0).is_ok()) {
        let has_image =
            words.ends_with(IMAGE) && succeeds(program, &format!("import empty.tar {IMAGE}"));
        let time = |_| {
            let start = Instant::now();
            succeeds(env!("CARGO_BIN_EXE_matrix"), &format!("scan {words}"))
                .then(|| start.elapsed())
        };
        match (0..RUNS).map(time).collect::<Option<Vec<_>>>().and_then(|it| it.into_iter().max()) {
            Some(slowest) => println!("{program:<9} {slowest:.1?}"),
            None => println!("{program:<9} failed"),
        }
        if has_image {
            succeeds(program, &format!("rmi {IMAGE}"));
        }
    }
}
