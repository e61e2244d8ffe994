//! The reports, and the gate.

use serde_json::Value;

use crate::bubblewrap::TIGHT;
use crate::user::{User, has_bubblewrap};

#[test]
fn the_gate_fails_when_a_leak_opens_or_work_stops() {
    if !has_bubblewrap() {
        return;
    }
    let user = User::new();
    let baseline = user.run(&format!("--format json -- {TIGHT}")).expect_code(0).stdout;
    user.write("work/baseline.json", &baseline);
    assert_eq!(user.run(&format!("--format json -- {TIGHT}")).stdout, baseline);
    let gate = |flags: &str| user.run(&format!("--baseline baseline.json -- {TIGHT} {flags}"));
    assert!(gate("").expect_code(0).stdout.contains("Nothing is worse"));
    gate("--ro-bind /dev/null /w/.env").expect_code(0);
    for (flags, line) in [
        (
            "--ro-bind {home}/.ssh /keys",
            "was blocked  can read ~/.ssh/id_ed25519 (as /keys/id_ed25519)",
        ),
        (
            "--ro-bind {project}/src /w/src",
            "was open  can't edit a file of the project (Read-only file system)",
        ),
        ("--ro-bind $ROOT/home/.ssh /keys", "was blocked  may be able to read ~/.ssh/id_ed25519"),
    ] {
        let report = gate(flags).expect_code(1).stdout;
        assert!(report.contains(line), "{report}");
    }
}

#[test]
fn every_format_has_the_worst_first_and_keeps_text_as_text() {
    if !has_bubblewrap() {
        return;
    }
    let user = User::new();
    let line = "bwrap --dev-bind / / --setenv A '<b>\x1b[2J`' --tmpfs '/mnt/../mnt'";
    let report =
        |format: &str| user.run(&format!("--format {format} -- {line}")).expect_code(0).stdout;

    let text = report("text");
    let first = text.lines().skip_while(|line| *line != "Leaks").nth(1).unwrap();
    assert!(first.starts_with("  critical  can read ~/.ssh/id_ed25519 [1]"), "{text}");
    assert!(text.contains("[1]   add --tmpfs {home}") && !text.contains('\x1b'), "{text}");

    let markdown = report("markdown");
    let is_html = |event| matches!(event, pulldown_cmark::Event::InlineHtml(_));
    assert!(!pulldown_cmark::Parser::new(&markdown).any(is_html), "{markdown}");
    assert!(markdown.contains("- **critical** can read \\~/.ssh/id_ed25519"), "{markdown}");

    let sarif: Value = serde_json::from_str(&report("sarif")).unwrap();
    let (run, first) = (&sarif["runs"][0], &sarif["runs"][0]["results"][0]);
    assert_eq!((&first["ruleId"], &first["level"]), (&"home/ssh-key".into(), &"error".into()));
    for result in run["results"].as_array().unwrap() {
        let index = result["ruleIndex"].as_u64().unwrap() as usize;
        assert_eq!(run["tool"]["driver"]["rules"][index]["id"], result["ruleId"]);
    }
}
