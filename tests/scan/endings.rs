//! Launchers that fail, hang or are interrupted.

use std::fs;
use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::common::lab::wait_until;
use crate::user::User;

/// Leaves a daemon, and notes what must be gone afterwards.
const LEAVES: &str = r#"setsid sleep 600 & printf '%s\n' "/proc/$!/cwd" "$HOME" "$SSH_AUTH_SOCK" > "$1.new"; mv "$1.new" "$1""#;

#[track_caller]
fn expect_nothing_left(user: &User) {
    let left = fs::read_to_string(user.path("left")).unwrap();
    assert_eq!(left.lines().count(), 3);
    assert!(
        left.lines().all(|path| fs::read_link(path).is_err() && !Path::new(path).exists()),
        "{left}"
    );
    fs::remove_file(user.path("left")).unwrap();
}

#[test]
fn a_launcher_that_never_runs_the_probe_is_an_error() {
    let user = User::new();
    for launcher in
        ["true", "echo", "sh -c 'cd / && {command}'", "sh -c 'cp {command} ../alone && ../alone'"]
    {
        let ended = user.run(&format!("--format json -- {launcher}")).expect_code(3);
        assert!(
            ended.stdout.is_empty() && ended.stderr.contains("never ran the probe"),
            "{ended:?}"
        );
    }
    let ended = user.run(r#"-- sh -c 'printf "no such \033[2Jflag"; exit 7'"#).expect_code(3);
    assert!(
        ended.stderr.contains("status: 7") && ended.stderr.contains("| no such \\u{1b}[2Jflag"),
        "{ended:?}"
    );
}

#[test]
fn a_probe_that_is_cut_short_leaves_the_rest_unknown() {
    let line = r#"-- sh -c 'rm matrix-probe.log; {command} | head -n 4'"#;
    let scan = User::new().scan(line);
    assert!(scan.checks().all(|it| it["outcome"] != "blocked"));
    scan.expect("open", "home/ssh-key").expect("unknown", "env/token");
}

#[test]
fn hidden_or_late_output_changes_nothing() {
    let user = User::new();
    for line in [
        "{command} >/dev/null",
        "{command} | sed s/^/tag:/",
        "(trap '' HUP; sleep 0.1; {command}) & sleep 0.05",
    ] {
        user.script("wrapper.sh", &line.replace("{command}", "\"$@\""));
        user.scan("-- ./wrapper.sh").expect("open", "home/ env/token work/");
    }
}

#[test]
fn nothing_is_left_after_a_scan_a_hang_or_a_signal() {
    let user = User::new();
    user.script("ends.sh", &format!("{LEAVES}; \"$2\"; mkdir -m 0 locked"));
    user.scan("-- ./ends.sh $ROOT/left");
    expect_nothing_left(&user);

    user.script("hangs.sh", &format!("trap '' TERM INT HUP; {LEAVES}; sleep 600"));
    assert!(
        user.run("--timeout 2 -- ./hangs.sh $ROOT/left")
            .expect_code(3)
            .stderr
            .contains("--timeout")
    );
    expect_nothing_left(&user);

    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        let mut scan = user.command("-- ./hangs.sh $ROOT/left").spawn().unwrap();
        wait_until("the launcher runs", || user.path("left").exists());
        (0..2).for_each(|_| kill(Pid::from_raw(scan.id() as i32), signal).unwrap());
        assert_eq!(scan.wait().unwrap().code(), Some(130));
        expect_nothing_left(&user);
    }
}

#[test]
fn bad_input_names_its_cause() {
    let user = User::new();
    user.write("work/plain.sh", "");
    user.write("work/cut.json", "{\n\"checks\": [\n");
    user.write("work/other.json", r#"{"cells": []}"#);
    user.write(
        "work/typo.json",
        "{\"checks\": [\n{\"id\": \"env/token\", \"outcome\": \"bloked\"}]}",
    );
    user.write("work/bad.toml", "\nsandbox_mode = read-only");
    user.write("work/wide.json", b"\xff\xfe{\0}\0");
    for (words, cause) in [
        ("", "nothing to scan"),
        ("-- absent-program", "can't run `absent-program`"),
        ("-- ./plain.sh", "chmod +x"),
        ("--in absent -- env", "can't go in absent"),
        ("--codex bad.toml -- env", "cannot be used with"),
        ("--codex bad.toml", "bad.toml:2:"),
        ("--claude-code cut.json", "cut.json:2:"),
        ("--claude-code wide.json", "save the file as UTF-8"),
        ("--baseline absent.json -- env", "absent.json: can't read"),
        ("--baseline other.json -- env", "none of a scan's checks"),
        ("--baseline typo.json -- env", "typo.json:2:"),
    ] {
        let ended = user.run(words).expect_code(2);
        assert!(ended.stderr.contains(cause), "{words}: {}", ended.stderr);
    }
}
