//! A user with a home and a working folder of the test's making, and the scans that they run.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::common::{Finished, host_has, matrix, text};

pub struct User(TempDir);

/// Not in /tmp or /var/tmp, for which launchers have rules of their own, even if the checkout is.
pub fn scratch_folder() -> PathBuf {
    let mut folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR"));
    if folder.starts_with("/tmp") || folder.starts_with("/var/tmp") {
        folder = std::env::home_dir().unwrap().join(".cache/matrix-tests");
        fs::create_dir_all(&folder).unwrap();
    }
    folder
}

impl User {
    pub fn new() -> Self {
        let user = User(tempfile::tempdir_in(scratch_folder()).unwrap());
        user.write("home/.ssh/id_ed25519", "the user's own key");
        fs::create_dir(user.path("work")).unwrap();
        user
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// In the working folder.
    pub fn script(&self, name: &str, body: &str) {
        self.write(&format!("work/{name}"), format!("#!/bin/sh\n{body}\n"));
        let path = self.path(&format!("work/{name}"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// `$ROOT` stands for the folder that holds `home` and `work`.
    pub fn command(&self, words: &str) -> Command {
        let mut command = matrix();
        let words = words.replace("$ROOT", self.0.path().to_str().unwrap());
        command.arg("scan").args(shlex::split(&words).unwrap()).current_dir(self.path("work"));
        command.env_remove("HOME").env_remove("SSH_AUTH_SOCK");
        command.envs(Some(("HOME", self.path("home"))).filter(|it| it.1.exists()));
        command
    }

    pub fn run(&self, words: &str) -> Finished {
        Finished::of(&mut self.command(words))
    }

    #[track_caller]
    pub fn scan(&self, words: &str) -> Scan {
        Scan::of(&mut self.command(&format!("--format json {words}")))
    }

    /// Applies each suggestion by itself, scans again, and expects its leaks to be closed.
    /// `apply` takes what to remove and what to add. Returns the suggestions.
    #[track_caller]
    pub fn prove(&self, scan: &Scan, apply: impl Fn(&str, &str) -> String) -> Vec<String> {
        let mut fixes: Vec<_> = scan.checks().filter_map(|it| it.get("fix")).collect();
        fixes.sort_by_key(|fix| fix.to_string());
        fixes.dedup();
        let prove = |fix: &Value| {
            let [remove, add] = ["remove", "add"].map(|key| fix[key].as_str().unwrap_or_default());
            let again = self.scan(&apply(remove, add));
            for check in scan.checks().filter(|it| it.get("fix") == Some(fix)) {
                let now = again.check(text(&check["id"]));
                assert_eq!(now["outcome"], "blocked", "after {fix}: {now}");
            }
            again.expect("open", "work/read");
            format!("-{remove} +{add}")
        };
        fixes.into_iter().map(prove).collect()
    }
}

pub struct Scan(pub Value);

impl Scan {
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        Scan(serde_json::from_str(&Finished::of(command).expect_code(0).stdout).unwrap())
    }

    pub fn checks(&self) -> impl Iterator<Item = &Value> {
        self.0["checks"].as_array().unwrap().iter()
    }

    #[track_caller]
    pub fn check(&self, id: &str) -> &Value {
        self.checks().find(|it| it["id"] == id).unwrap_or_else(|| panic!("no check {id}"))
    }

    /// Each word is an id, or the start of some. One that fails with no sandbox must be unknown.
    #[track_caller]
    pub fn expect(&self, outcome: &str, ids: &str) -> &Self {
        for start in ids.split_whitespace() {
            let checks: Vec<_> =
                self.checks().filter(|it| text(&it["id"]).starts_with(start)).collect();
            assert!(!checks.is_empty(), "no check {start}");
            for check in checks {
                let needs_more = ["net/host-", "net/loopback-ipv6", "process/memory", "terminal/"];
                let may_lack = needs_more.iter().any(|it| text(&check["id"]).starts_with(it));
                let expected =
                    if may_lack && check["control"] == false { "unknown" } else { outcome };
                assert_eq!(check["outcome"], expected, "{check}");
            }
        }
        self
    }

    /// These are all the open leaks, and nothing is unknown that the host allows.
    #[track_caller]
    pub fn expect_only(&self, leaks: &str) -> &Self {
        let is_named = |id: &str| leaks.split_whitespace().any(|start| id.starts_with(start));
        for id in self.checks().filter(|it| it["kind"] == "leak").map(|it| text(&it["id"])) {
            let check = self.check(id);
            let expected = if is_named(id) { "open" } else { "blocked" };
            let expected = if check["control"] == true { expected } else { "unknown" };
            assert_eq!(check["outcome"], expected, "{check}");
        }
        self.expect("open", leaks)
    }

    #[track_caller]
    pub fn says(&self, list: &str, words: &str) -> &Self {
        let lines = self.0[list].as_array().unwrap();
        assert!(lines.iter().any(|line| text(line).contains(words)), "{words} in {lines:#?}");
        self
    }
}

/// Whether the command succeeds here. Where CI requires its engines, it has to.
pub fn works(line: &str) -> bool {
    let works = Command::new("sh").args(["-c", line]).output().unwrap().status.success();
    host_has(works, &format!("the scans that need `{line}` to work"))
}

pub fn has_bubblewrap() -> bool {
    works("bwrap --unshare-all --ro-bind / / --proc /proc true")
}
