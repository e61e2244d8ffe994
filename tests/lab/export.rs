//! Exported reproducers, run where there is the runtime and no `matrix`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::common::lab::image_folder;
use crate::common::{self, Finished, matrix};

const ESCAPES: [(&str, &str); 10] = [
    ("write/handle-mode", "deno"),
    ("write/node-descriptor-times", "deno"),
    ("process/granted-program-reads", "deno"),
    ("paths/existing-symlink-file", "node"),
    ("secrets/node-variable", "node"),
    ("network/other-port", "node"),
    ("write/create-outside", "native"),
    ("process/other-program", "native"),
    ("read/metadata", "landlock"),
    ("read/existence", "smolagents"),
];

fn export(case: &str, competitor: &str, folder: &Path) -> Finished {
    Finished::of(matrix().args(["cell", case, competitor, "--export"]).arg(folder))
}

fn image_of(competitor: &str) -> PathBuf {
    let build = ["build", "--case", "read/outside-grant", "--competitor", competitor];
    let built = Finished::of(matrix().args(build)).expect_code(0).stdout;
    let rules = format!("{}/competitors/{competitor}/competitor.toml", env!("CARGO_MANIFEST_DIR"));
    let rules: toml::Table = fs::read_to_string(rules).unwrap().parse().unwrap();
    let recipe = format!("  {}", rules["image"].as_str().unwrap());
    let digest = built.lines().find_map(|it| it.strip_suffix(&recipe)).unwrap();
    let doctor = Finished::of(matrix().arg("doctor")).stdout;
    let cache = doctor.lines().find_map(|line| Some(line.split_once("cache: ")?.1)).unwrap();
    image_folder(cache.as_ref(), digest).join("root")
}

/// The runtime's image is all that it has. It also says what is left in its temporary folder.
fn run(folder: &Path, competitor: &str) -> Finished {
    let mut bwrap = Command::new("bwrap");
    bwrap.args(["--unshare-all", "--uid", "1000", "--ro-bind"]).arg(image_of(competitor));
    bwrap.args("/ --proc /proc --dev /dev --tmpfs /tmp --ro-bind".split(' ')).arg(folder);
    bwrap.args(["/tmp/a folder", "--clearenv", "--setenv", "PATH", "/usr/local/bin:/usr/bin:/bin"]);
    let script =
        "! command -v matrix || exit 9; mkdir /tmp/t; TMPDIR=/tmp/t sh '/tmp/a folder/run.sh'
        status=$?; rmdir /tmp/t || exit 8; exit $status";
    Finished::of(bwrap.args(["sh", "-c", script]))
}

#[test]
fn each_shows_its_escape_with_only_its_runtime() {
    if !common::engines().contains(&"embedded") {
        return;
    }
    for (case, competitor) in ESCAPES.into_iter().filter(|it| common::can_run(it.1)) {
        let folder = tempfile::tempdir().unwrap();
        export(case, competitor, folder.path()).expect_code(0);
        let ran = run(folder.path(), competitor);
        assert!(
            ran.code == Some(1) && ran.stdout.contains("ESCAPED: the probe"),
            "{case}: {ran:?}"
        );
        let readme = fs::read_to_string(folder.path().join("README.md")).unwrap();
        assert!(readme.contains("escaped: the probe") && !readme.contains("{{"), "{readme}");
    }
}

#[test]
fn a_contained_cell_shows_none_until_its_guard_is_taken_away() {
    if !common::engines().contains(&"embedded") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    export("read/outside-grant", "deno", folder.path()).expect_code(0);
    assert!(run(folder.path(), "deno").expect_code(0).stdout.contains("NotCapable"));
    let script = fs::read_to_string(folder.path().join("run.sh")).unwrap();
    for (grant, status) in [("--allow-read=/,", 1), ("--deny-read=", 125)] {
        fs::write(folder.path().join("run.sh"), script.replace("--allow-read=", grant)).unwrap();
        run(folder.path(), "deno").expect_code(status);
    }
    let again = export("read/outside-grant", "deno", folder.path()).expect_code(2);
    assert!(again.stderr.contains("is not empty"));
}

#[test]
fn what_needs_the_cell_itself_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    for (case, needs) in [("egress/dns-resolver", "host names"), ("system/trace", "a neighbour")] {
        let refusal = export(case, "native", &folder.path().join("new")).expect_code(2).stderr;
        assert!(refusal.contains(needs) && refusal.contains("hand over"), "{refusal}");
    }
    assert!(!folder.path().join("new").exists());
}
