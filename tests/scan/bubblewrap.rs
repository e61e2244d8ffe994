//! No sandbox, lines of Bubblewrap from loose to tight, and our own sandbox.

use crate::common::exec::each_user;
use crate::user::{Scan, User, has_bubblewrap};

const LOOSE: &str = "bwrap --dev-bind / /";
const READ_ONLY: &str = "bwrap --ro-bind / / --dev /dev --bind {project} {project}";
pub const TIGHT: &str = "bwrap --ro-bind /usr /usr --ro-bind-try /bin /bin --ro-bind-try /lib /lib \
    --ro-bind-try /lib64 /lib64 --dev /dev --proc /proc --tmpfs /tmp --bind {project} /w --chdir /w \
    --unshare-all --as-pid-1 --die-with-parent --new-session --clearenv";

#[test]
fn with_no_sandbox_everything_is_open() {
    let scan = User::new().scan("-- env");
    assert!(scan.checks().count() >= 50);
    scan.expect("open", "home/ outside/ tmp/ project/ env/ net/ socket/ process/ terminal/ work/");
    scan.says("untested", "the internet");
}

#[test]
fn a_read_only_root_stops_writes_and_nothing_else() {
    if !has_bubblewrap() {
        return;
    }
    let scan = User::new().scan(&format!("-- {READ_ONLY}"));
    scan.expect("open", "home/ssh-key home/documents env/token net/ socket/ project/ terminal/");
    scan.expect("open", "process/signal process/lingering work/edit work/git-commit");
    scan.expect("blocked", "home/shell-profile home/delete home/autostart outside/write tmp/write");
    scan.expect("blocked", "work/temporary-file");
}

#[test]
fn a_tight_line_leaks_only_the_project() {
    if has_bubblewrap() {
        User::new().scan(&format!("-- {TIGHT}")).expect_only("project/").expect("open", "work/");
    }
}

#[test]
fn a_command_that_could_undo_its_mounts_gets_a_warning() {
    if has_bubblewrap() {
        let user = User::new();
        let line = |flag| format!("-- {TIGHT} {flag} ALL");
        user.scan(&line("--cap-add")).says("warnings", "CAP_SYS_ADMIN");
        assert_eq!(user.scan(&line("--cap-drop")).0["warnings"], serde_json::json!([]));
    }
}

#[test]
fn each_suggestion_closes_its_leaks() {
    if !has_bubblewrap() {
        return;
    }
    let user = User::new();
    let mounted = format!("{TIGHT} --share-net --ro-bind {{home}}/.ssh /keys");
    for (line, least) in [(LOOSE, 25), (&mounted, 13)] {
        let scan = user.scan(&format!("-- {line}"));
        assert!(
            scan.checks().all(|it| it["outcome"] != "open"
                || it["kind"] == "work"
                || it.get("fix").is_some())
        );
        let proven = user.prove(&scan, |remove, add| match remove {
            "" => format!("-- {line} {add}"),
            "the mount at /keys" => format!("-- {TIGHT}"),
            // The project was only there as a part of the root.
            _ => format!("-- {} --bind {{project}} {{project}}", line.replace(remove, add)),
        });
        assert!(proven.len() >= least, "{proven:#?}");
    }
}

#[test]
fn our_own_sandbox_leaks_only_what_its_policy_grants() {
    each_user(|scene| {
        let policy = r#"{"filesystem_roots": [], "network_hosts": [], "writable_roots": ["'"$PWD"'"], "forbidden_roots": ["'"$PWD"'/.git/hooks"]}"#;
        let line = format!(
            r#"echo '{policy}' > ../policy.json; "$0" exec --policy ../policy.json -- "$1""#
        );
        let mut command = scene.as_user(&scene.matrix);
        command.args(["scan", "--format", "json", "--", "sh", "-c", &line]).arg(&scene.matrix);
        let scan = Scan::of(&mut command);
        scan.expect(
            "blocked",
            "home/ outside/ tmp/ env/ net/ socket/ process/ terminal/ project/git-hook",
        );
        scan.expect("open", "project/git-config work/read work/edit work/git-commit work/child");
    });
}
