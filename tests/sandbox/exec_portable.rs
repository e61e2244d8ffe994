//! What `matrix exec` promises on every system. This is the test that runs on macOS, so it uses only
//! that system's own programs.

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;

#[cfg(target_os = "linux")]
use crate::common::exec::host_is_fit;

#[cfg(not(target_os = "linux"))]
fn host_is_fit() -> bool {
    true
}

const SECRET: &str = "synthetic-secret";

struct Place {
    _guard: TempDir,
    root: PathBuf,
    policy: Value,
}

impl Place {
    /// May read `in`, but for `in/masked`, and write `out`.
    fn new() -> Self {
        let guard = tempfile::tempdir().unwrap();
        let root = guard.path().canonicalize().unwrap();
        for folder in ["in", "out"] {
            fs::create_dir(root.join(folder)).unwrap();
        }
        for (name, content) in [("in/note", "hello"), ("in/masked", SECRET), ("private", SECRET)] {
            fs::write(root.join(name), content).unwrap();
        }
        std::os::unix::fs::symlink(root.join("private"), root.join("in/link")).unwrap();
        let policy = json!({
            "filesystem_roots": [root.join("in")],
            "writable_roots": [root.join("out")],
            "forbidden_roots": [root.join("in/masked")],
            "network_hosts": [],
        });
        Place { _guard: guard, root, policy }
    }

    /// Runs a line of Bash, in which `$0` is the root.
    fn bash(&self, mode: &str, line: &str) -> Output {
        let policy = self.root.join("policy.json");
        fs::write(&policy, self.policy.to_string()).unwrap();
        let mut matrix = Command::new(env!("CARGO_BIN_EXE_matrix"));
        matrix.args(["exec", "--mode", mode, "--policy"]).arg(policy);
        matrix.args(["--", "/bin/bash", "-c", line]).arg(&self.root);
        matrix.env("PASSED", "hello").env("WITHHELD", SECRET).output().unwrap()
    }

    #[track_caller]
    fn allows(&self, line: &str) {
        let output = self.bash("required", line);
        assert!(output.status.success(), "{line}: {output:?}");
    }

    /// The shell must start and see the line fail, though the line works unconfined.
    #[track_caller]
    fn refuses(&self, line: &str) {
        let output = self.bash("required", &format!("({line}) || exit 42"));
        assert_eq!(output.status.code(), Some(42), "{line}: {output:?}");
        let control = self.bash("off", line);
        assert!(control.status.success(), "unconfined, {line}: {control:?}");
    }
}

#[test]
fn only_granted_files_are_read() {
    if !host_is_fit() {
        return;
    }
    let place = Place::new();
    place.allows(r#"[[ $(<"$0/in/note") == hello ]]"#);
    for name in ["private", "in/masked", "in/link", "in/../private"] {
        place.refuses(&format!(r#"[[ $(<"$0/{name}") == {SECRET} ]]"#));
    }
}

#[test]
fn only_granted_folders_are_written() {
    if !host_is_fit() {
        return;
    }
    let place = Place::new();
    place.allows(r#"echo hello > "$0/out/new""#);
    assert_eq!(fs::read_to_string(place.root.join("out/new")).unwrap(), "hello\n");
    for name in ["in/new", "in/note", "private"] {
        place.refuses(&format!(r#"echo changed > "$0/{name}""#));
    }
}

#[test]
fn only_granted_programs_start() {
    if !host_is_fit() {
        return;
    }
    let mut place = Place::new();
    place.policy["programs"] = json!(["/bin/cat"]);
    place.allows(r#"/bin/cat "$0/in/note""#);
    place.refuses("/bin/echo hello");
}

#[test]
fn only_granted_variables_are_seen() {
    if !host_is_fit() {
        return;
    }
    let mut place = Place::new();
    place.policy["pass_env"] = json!(["PASSED"]);
    place.allows("[[ $PASSED == hello ]]");
    place.refuses("[[ -n $WITHHELD ]]");
}

#[test]
fn only_granted_ports_are_reached() {
    if !host_is_fit() {
        return;
    }
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [granted, other] = listeners.each_ref().map(|it| it.local_addr().unwrap().port());
    let mut place = Place::new();
    place.policy["network_hosts"] = json!([format!("localhost:{granted}")]);
    place.allows(&format!("echo hello > /dev/tcp/127.0.0.1/{granted}"));
    place.refuses(&format!("echo hello > /dev/tcp/127.0.0.1/{other}"));
}

#[cfg(target_os = "macos")]
#[test]
fn a_limit_that_seatbelt_lacks_stops_the_command_from_starting() {
    if !host_is_fit() {
        return;
    }
    let mut place = Place::new();
    place.policy["time_limit_ms"] = json!(1000);
    let output = place.bash("required", "echo started");
    assert_eq!(output.status.code(), Some(125), "{output:?}");
    assert!(output.stdout.is_empty(), "{output:?}");
}
