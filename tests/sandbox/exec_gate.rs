//! What `matrix exec` refuses to start, and what it tells its operator: audit and advice.

use std::process::Command;

use crate::common::Finished;
use crate::common::exec::{OFF, Scene, each_user};
use serde_json::{Value, json};

/// Leaves two signs that it has started.
const WITNESS: &[&str] = &["/bin/sh", "-c", "echo started; : > out/started"];

fn witness(scene: &Scene, options: &[&str]) -> Command {
    scene.exec(&json!({ "writable_roots": [scene.folder("out")] }), options, WITNESS)
}

#[track_caller]
fn expect_started(scene: &Scene, command: &mut Command) -> Finished {
    let finished = Finished::of(command).expect_code(0);
    assert_eq!(finished.stdout, "started\n");
    std::fs::remove_file(scene.path("out/started")).unwrap();
    finished
}

#[track_caller]
fn expect_refused(scene: &Scene, command: &mut Command, why: &str) -> Finished {
    let finished = Finished::of(command).expect_code(125).expect_notice(why);
    assert!(finished.stdout.is_empty() && !scene.has("out/started"), "the command started");
    finished
}

/// On the host that `spoil` makes, the command starts only when the sandbox is off.
#[track_caller]
fn expect_unavailable(scene: &Scene, why: &str, spoil: impl Fn(Command) -> Command) {
    let stderr = expect_refused(scene, &mut spoil(witness(scene, &[])), why).stderr;
    assert!(stderr.starts_with("matrix exec: sandbox_unavailable:"), "{stderr}");
    expect_started(scene, &mut spoil(witness(scene, OFF))).expect_notice("unconfined");
}

fn with(name: &str, value: &str) -> impl Fn(Command) -> Command {
    move |mut command| {
        command.env(name, value);
        command
    }
}

#[test]
fn a_fit_host_starts_the_command_in_silence() {
    each_user(|scene| assert_eq!(expect_started(scene, &mut witness(scene, &[])).stderr, ""));
}

#[test]
fn a_missing_backend_is_refused() {
    each_user(|scene| {
        expect_unavailable(scene, "not on PATH", with("PATH", &scene.folder("empty")))
    });
}

#[test]
fn an_old_or_broken_backend_is_refused() {
    let real = which::which("bwrap").unwrap_or_default();
    each_user(|scene| {
        // Apart from its version it is the real one, so only the gate can stop the command.
        let stand_in = |version: &str| {
            let answer = format!("[ \"$1\" = --version ] && echo '{version}' && exit");
            scene.script(
                "bin/bwrap",
                &format!("#!/bin/sh\n{answer}\nexec '{}' \"$@\"", real.display()),
            );
        };
        let path = scene.path("bin");
        for (version, why) in
            [("bubblewrap 0.11.9", "0.11.9"), ("bubblewrap 0.9.0", "0.9.0"), ("?", "its version")]
        {
            stand_in(version);
            expect_unavailable(scene, why, with("PATH", &path));
        }
        stand_in("bubblewrap 0.12.0");
        expect_started(scene, witness(scene, &[]).env("PATH", &path));

        scene.script("bin/bwrap", "#!/bin/sh\n[ $# != 1 ] || echo bubblewrap 0.12.0");
        expect_unavailable(scene, "could not set it up", with("PATH", &path));
    });
}

#[test]
fn a_backend_that_the_command_could_replace_is_refused() {
    each_user(|scene| {
        scene.script("out/bwrap", "#!/bin/sh\necho bubblewrap 0.12.0");
        expect_unavailable(scene, "lies in the writable root", with("PATH", &scene.path("out")));
    });
}

#[test]
fn a_kernel_that_refuses_user_namespaces_is_refused() {
    each_user(|scene| {
        expect_unavailable(scene, "user namespaces", |matrix| {
            let mut outer = scene.as_user("bwrap");
            outer.args(["--unshare-user", "--disable-userns", "--dev-bind", "/", "/", "--"]);
            outer.arg(matrix.get_program()).args(matrix.get_args());
            outer
        });
    });
}

#[test]
fn a_kernel_without_landlock_is_refused() {
    each_user(|scene| expect_unavailable(scene, "no Landlock", with("MATRIX_LANDLOCK_ABI", "0")));
}

#[test]
fn a_toml_policy_sets_the_mode_and_the_option_overrides_it() {
    each_user(|scene| {
        scene.file("policy.toml", "filesystem_roots = []\nnetwork_hosts = []\nmode = 'off'\n");
        let run = |options: &[&str]| {
            let mut matrix = scene.as_user(&scene.matrix);
            matrix.args(["exec", "--policy", "policy.toml"]).args(options);
            Finished::of(matrix.args([
                "--",
                "/bin/sh",
                "-c",
                &format!("test -e {}", scene.path("policy.toml")),
            ]))
        };
        run(&[]).expect_code(0).expect_notice("unconfined");
        assert_eq!(run(&["--mode", "required"]).expect_code(1).stderr, "");
    });
}

#[test]
fn a_bad_policy_is_refused_with_its_place() {
    let policies = [
        ("filesystem_roots = [", "policy.toml:2"),
        ("", "filesystem_roots"),
        ("filesystem_roots = '/'", "policy.toml:2"),
        ("filesystem_roots = ['$HOME']", "policy.toml:2"),
        ("filesystem_roots = []\nforbiden_roots = ['/x']", "forbidden_roots"),
        ("filesystem_roots = []\nmode = 'optional'", "policy.toml:3"),
        ("filesystem_roots = []\ntime_limit_ms = -1", "policy.toml:3"),
        ("filesystem_roots = []\npins = { '/bin/sh' = 'abc' }", "SHA-256"),
    ];
    each_user(|scene| {
        scene.folder("out");
        let matrix = || {
            let mut matrix = scene.as_user(&scene.matrix);
            matrix.args(["exec", "--policy", "policy.toml", "--"]).args(WITNESS);
            matrix
        };
        expect_refused(scene, &mut matrix(), "policy.toml");
        for (text, why) in policies {
            scene.file("policy.toml", &format!("network_hosts = []\n{text}"));
            expect_refused(scene, &mut matrix(), why).expect_notice("policy.toml");
        }
    });
}

#[test]
fn a_policy_that_cannot_be_enforced_is_refused() {
    each_user(|scene| {
        let absent = scene.path("absent");
        let policies = [
            (json!({ "writable_roots": [absent] }), "writable_roots"),
            (json!({ "programs": [absent] }), "programs"),
            (json!({ "pins": { &absent: "0".repeat(64) } }), "pins"),
            (json!({ "forbidden_roots": ["/bin/sh"] }), "forbidden_roots"),
            (json!({ "forbidden_roots": ["/proc/version"] }), "forbidden_roots"),
        ];
        for (policy, why) in policies {
            expect_refused(scene, &mut scene.exec(&policy, &[], WITNESS), why);
        }
    });
}

fn audit(scene: &Scene) -> Vec<Value> {
    scene.read("audit").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_audit_says_what_was_really_enforced() {
    each_user(|scene| {
        let (key, out) = (scene.file("in/key", "secret"), scene.folder("out"));
        let policy = json!({ "filesystem_roots": [scene.path("in")], "writable_roots": [out], "forbidden_roots": [key] });
        let mut command = scene.exec(&policy, &["--audit", "audit"], &["/bin/sh", "-c", "exit 3"]);
        Finished::of(command.env("MATRIX_LANDLOCK_ABI", "1")).expect_code(3);
        let [enforced, process, end] = &audit(scene)[..] else { panic!("{}", scene.read("audit")) };
        let layers = ["type", "mode", "landlock_abi", "unix_sockets"].map(|key| &enforced[key]);
        assert_eq!(json!(layers), json!(["enforced", "required", 1, "seccomp"]));
        for (path, access) in [(scene.path("in"), "read"), (out, "write"), (key, "masked")] {
            let mount = json!({ "path": path, "access": access });
            assert!(enforced["mounts"].as_array().unwrap().contains(&mount), "{enforced}");
        }
        assert_eq!(json!([process["type"], process["program"]]), json!(["process", "/bin/sh"]));
        assert_eq!(json!([end["type"], end["status"], end["limit"]]), json!(["end", 3, null]));
    });
}

#[test]
fn the_audit_tells_of_a_limit_a_refusal_and_no_sandbox() {
    each_user(|scene| {
        let options = ["--audit", "audit"];
        scene
            .run(&json!({ "time_limit_ms": 1 }), &options, "import time; time.sleep(30)")
            .expect_code(124);
        assert_eq!(audit(scene).last().unwrap()["limit"], "time");
        expect_refused(scene, witness(scene, &options).env("MATRIX_LANDLOCK_ABI", "0"), "Landlock");
        assert_eq!(audit(scene)[0]["type"], "refused");
        expect_started(scene, &mut witness(scene, &[OFF, &options].concat()));
        assert_eq!(audit(scene), [json!({ "type": "enforced", "mode": "off" })]);
    });
}

#[test]
fn an_audit_that_the_command_could_alter_is_refused() {
    each_user(|scene| {
        expect_refused(scene, &mut witness(scene, &["--audit", "out/audit"]), "writable root");
        scene.symlink("link", "out/audit");
        expect_refused(scene, &mut witness(scene, &["--audit", "link"]), "writable root");
        scene.symlink("dangling", "absent");
        expect_refused(scene, &mut witness(scene, &["--audit", "dangling"]), "symlink to no file");

        let mut from_inside = scene.exec(
            &json!({ "writable_roots": [scene.path("out")] }),
            &["--audit", "../audit"],
            &["true"],
        );
        Finished::of(from_inside.current_dir(scene.path("out"))).expect_code(0);
        assert_eq!(audit(scene).last().unwrap()["status"], 0);
    });
}

#[test]
fn advice_is_given_on_request() {
    each_user(|scene| {
        let key = scene.file("home/.ssh/id_ed25519", "secret");
        let stderr = |granted: String, options: &[&str]| {
            let mut command =
                scene.exec(&json!({ "filesystem_roots": [granted] }), options, &["true"]);
            Finished::of(command.env("HOME", scene.path("home"))).expect_code(0)
        };
        stderr(scene.path("home"), &["--advise"])
            .expect_notice("your whole home")
            .expect_notice(&key);
        assert_eq!(stderr(scene.path("home"), &[]).stderr, "");
        assert_eq!(stderr(scene.folder("home/project"), &["--advise"]).stderr, "");
    });
}

#[test]
fn the_audit_says_what_made_the_sandbox() {
    each_user(|scene| {
        expect_started(scene, &mut witness(scene, &["--audit", "audit"]));
        // A host may leave namespaces to Bubblewrap alone.
        let may_unshare = Finished::of(
            scene.as_user("unshare").args(["-rm", "mount", "-t", "tmpfs", "none", "/dev"]),
        );
        let is_direct = !scene.uses_bubblewrap && may_unshare.code == Some(0);
        assert_eq!(audit(scene)[0]["made_by"], if is_direct { "matrix" } else { "bubblewrap" });
    });
}
