//! A denial says what to add, and adding that is enough.

use serde_json::json;

use crate::common::Finished;
use crate::common::exec::each_user;

#[test]
fn a_denied_program_or_host_reaches_stderr_and_the_audit() {
    each_user(|scene| {
        let connect = "import socket\nfor at in ('127.0.0.1', 9), ('203.0.113.1', 443), ('name.test', 80):\n try: socket.create_connection(at)\n except OSError: pass";
        let script =
            format!("id; /usr/bin/env; no-such-program; {} -c \"{connect}\"", scene.python);
        let mut command = scene.exec(
            &json!({ "programs": [scene.python] }),
            &["--audit", "audit"],
            &["/bin/sh", "-c", &script],
        );
        let ended = Finished::of(command.env("PATH", "/usr/bin")).expect_code(0);
        let denied: Vec<_> = ended
            .stderr
            .lines()
            .filter_map(|it| it.strip_prefix("matrix exec: denied: "))
            .collect();
        assert_eq!(
            denied,
            [
                "start /usr/bin/id",
                "start /usr/bin/env",
                "reach 127.0.0.1:9",
                "reach 203.0.113.1:443",
                "look up name.test"
            ]
        );
        ended
            .expect_notice(r#"add "/usr/bin/id" to programs"#)
            .expect_notice(r#"add "127.0.0.1:9" to network_hosts"#);
        assert_eq!(scene.read("audit").matches(r#""denied":true"#).count(), 5);
    });
}

#[test]
fn explain_names_the_flag_that_allows_a_path() {
    each_user(|scene| {
        scene.developer();
        scene.file("my data/in", "text");
        scene.script("tools/run", "#!/bin/sh\n");
        for script in [
            "cat '../my data/in'",
            "touch ../app/.git/hooks/x",
            "echo > '../my data/out'",
            "../tools/run",
            "git config a.b c",
        ] {
            let ended = scene.confined("--explain", script);
            assert_ne!(ended.code, Some(0), "{script}");
            let flags = ended
                .stderr
                .lines()
                .filter_map(|it| it.split_once("to allow it, add ")?.1.split(';').next());
            scene.confined(&flags.collect::<Vec<_>>().join(" "), script).expect_code(0);
        }
        scene
            .confined("--explain", "cat notes.txt; touch /tmp/x ~/y z")
            .expect_code(0)
            .expect_notice("nothing was denied");
    });
}
