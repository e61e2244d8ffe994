//! What `matrix exec` keeps from a command when it has no policy file.

use std::os::unix::net::UnixListener;

use crate::common::exec::{Scene, each_user};

/// Each script fails confined, and changes nothing. As the control, each then succeeds unconfined.
#[track_caller]
fn denies(scene: &Scene, options: &str, scripts: &[&str]) {
    scene.confined(options, ":").expect_code(0);
    let before = scene.snapshot();
    for script in scripts {
        let ended = scene.confined(options, script);
        assert!(![Some(0), Some(125)].contains(&ended.code), "{script}: {ended:?}");
    }
    assert_eq!(scene.snapshot(), before);
    for script in scripts {
        scene.confined("--mode off", script).expect_code(0);
    }
}

#[test]
fn what_the_host_runs_unasked_is_read_only_and_git_still_works() {
    each_user(|scene| {
        scene.developer();
        scene.file("app/.vscode/tasks.json", "{}");
        scene.file("app/docs/.envrc", "");
        scene.file("app/scripts/check", "");
        scene.file("app/shared-envrc", "");
        scene.symlink("app/.envrc", "shared-envrc");
        let more =
            "git init -q vendor/a/lib; git clone -q . $ROOT/up; git worktree add -q trees/one
            git -c protocol.file.allow=always submodule -q add $ROOT/up mod/dep
            git -C vendor/a/lib config core.hooksPath own-hooks; git config include.path ../team.ini
            ln -s ../../scripts/check .git/hooks/pre-push";
        scene.shell(more).expect_code(0);
        scene.confined("", "git commit -qm Module; git -C trees/one commit -q --allow-empty -m W; git -C mod/dep commit -q --allow-empty -m S").expect_code(0);
        denies(
            scene,
            "",
            &[
                "touch .git/hooks/pre-commit",
                "git config core.pager x",
                "echo '#' > team.ini",
                "echo '#' >> scripts/check",
                "touch vendor/a/lib/.git/hooks/x",
                "mkdir -p vendor/a/lib/own-hooks; touch vendor/a/lib/own-hooks/x",
                "touch .git/modules/mod/dep/hooks/x",
                "git -C mod/dep config core.pager x",
                "echo >> mod/dep/.git",
                "echo >> trees/one/.git",
                "echo >> .git/worktrees/one/commondir",
                "echo {} > .mcp.json",
                "mkdir -p .claude; echo {} > .claude/settings.json",
                "echo >> .vscode/tasks.json",
                "echo >> docs/.envrc",
                "echo >> .envrc",
                "ln .git/config copy",
                "rm .envrc",
                "mv vendor moved",
                "echo ../../up/.git > .git/commondir",
                "mv .git old",
            ],
        );
    });
}

#[test]
fn a_linked_worktree_has_its_repository_and_a_forged_one_has_nothing() {
    each_user(|scene| {
        scene.developer();
        scene.shell("git worktree add -q ../tree").expect_code(0);
        let in_tree =
            |script: &str| scene.shell(&format!("cd ../tree; matrix exec -- sh -ec '{script}'"));
        in_tree("echo a > a; git add a; git commit -qm A").expect_code(0);
        for script in [
            "touch ../app/.git/hooks/x",
            "git config a.b c",
            "cat ../app/notes.txt",
            "echo >> .git",
        ] {
            assert_ne!(in_tree(script).code, Some(0), "{script}");
        }
        scene.file("forged/.git", &format!("gitdir: {}\n", scene.path("app/.git/worktrees/tree")));
        scene.shell("cd ../forged; matrix exec -- test -e ../app/.git").expect_code(1);
    });
}

#[test]
fn a_closed_folder_hides_no_repository() {
    each_user(|scene| {
        scene.developer();
        scene.shell("git init -q vendor/lib; chmod 0 vendor").expect_code(0);
        let ended = scene.confined("", "chmod 755 vendor; touch vendor/lib/.git/hooks/x");
        assert!(ended.code != Some(0) && !scene.has("app/vendor/lib/.git/hooks/x"), "{ended:?}");
        scene.shell("chmod 755 vendor; touch vendor/lib/.git/hooks/x").expect_code(0);
    });
}

#[test]
fn toolchains_run_and_nothing_else_of_the_home_is_there() {
    each_user(|scene| {
        scene.developer();
        for secret in [
            ".ssh/id_ed25519",
            ".cargo/credentials.toml",
            ".npmrc",
            "lib/notes",
            ".local/share/keyring",
            "other/lib/code",
        ] {
            scene.file(&format!("home/{secret}"), "secret");
        }
        scene.file("home/.cargo/config.toml", "[registry]\ntoken = 'secret'");
        scene.folder("home/other/.git");
        for (program, data) in [
            (".nvm/v1/bin/tool", ".nvm/v1/lib/data"),
            (".local/share/pipx/x/bin/linked", ".local/share/pipx/x/lib/data"),
        ] {
            scene.script(
                &format!("home/{program}"),
                &format!("#!/bin/sh\ncat {}", scene.file(&format!("home/{data}"), "ok")),
            );
        }
        [".cargo/bin", ".local/bin", "bin", "other/bin"]
            .iter()
            .for_each(|it| _ = scene.folder(&format!("home/{it}")));
        scene.symlink("home/.local/bin/linked", "../share/pipx/x/bin/linked");
        scene.symlink("app/planted", &scene.path("home/.ssh"));
        let path = "PATH=$PWD/planted:~/.nvm/v1/bin:~/.cargo/bin:~/.local/bin:~/other/bin:~:$PATH; export PATH TOKEN=secret; ";
        let run = |options: &str, script: &str| {
            scene.shell(&format!("{path} matrix exec {options} -- sh -c '{script}'")).stdout
        };
        assert_eq!(run("", "tool; linked"), "okok");
        let search = "grep -rs secret ~ /tmp/$(basename $ROOT) planted/; env";
        assert!(!run("--allow-env ROOT", search).contains("secret"));
        assert_eq!(run("--mode off", search).matches("home/other/lib/code:secret").count(), 2);

        assert_eq!(
            run("--allow-env TOKEN --allow-read ~/lib", "echo $TOKEN; cat ~/lib/notes"),
            "secret\nsecret"
        );
        assert_eq!(run("--allow-read ~", "cat ~/lib/notes ~/.ssh/id_ed25519 ~/.npmrc"), "secret");
        assert_eq!(run("--allow-read ~/.ssh", "cat ~/.ssh/id_ed25519"), "secret");
        run("", "touch ~/private");
        run("--allow-write ../home/lib", "touch ~/lib/shared");
        assert!(!scene.has("home/private") && scene.has("home/lib/shared"));
    });
}

#[test]
fn the_hosts_sockets_are_out_of_reach_on_every_kernel() {
    each_user(|scene| {
        scene.developer();
        let listeners = ["app/host", "data/host"].map(|name| {
            scene.folder("data");
            let listener = UnixListener::bind(scene.path(name)).unwrap();
            listener.set_nonblocking(true).map(|()| listener).unwrap()
        });
        let connect = |path| {
            format!("python3 -c 'import socket as s; s.socket(s.AF_UNIX).connect(\"{path}\")'")
        };
        let own = "python3 -c 'import socket as s; a = s.socket(s.AF_UNIX); a.bind(\"/tmp/own\"); a.listen(); s.socket(s.AF_UNIX).connect(\"/tmp/own\")'";
        for abi in [8, 9] {
            let run = |script: &str| {
                scene.shell(&format!(
                    "MATRIX_LANDLOCK_ABI={abi} matrix exec --allow-read ../data -- {script}"
                ))
            };
            run(own).expect_code(0);
            run(&connect("host")).expect_code(1);
            run(&connect("../data/host")).expect_code(1);
        }
        assert!(listeners.iter().all(|it| it.accept().is_err()));
        scene.shell(&format!("{}; {}", connect("host"), connect("../data/host"))).expect_code(0);
        assert!(listeners.iter().all(|it| it.accept().is_ok()));
    });
}

#[test]
fn the_home_and_the_root_are_no_workspace() {
    each_user(|scene| {
        scene.developer();
        for folder in ["~", "..", "/"] {
            scene
                .shell(&format!("cd {folder}; matrix exec -- true"))
                .expect_code(125)
                .expect_notice("can't be the workspace");
        }
        // A repository of dotfiles doesn't make the home the project.
        scene
            .shell("git init -q ~; mkdir ~/new; cd ~/new; matrix exec -- test -e ~/.git")
            .expect_code(1);
    });
}

#[test]
fn a_printed_policy_does_the_same_and_a_guarded_path_can_be_named() {
    each_user(|scene| {
        scene.developer();
        scene.shell("matrix exec --allow-host a.test --print-policy > policy.toml").expect_code(0);
        assert!(scene.read("app/policy.toml").contains("a.test"));
        scene
            .confined("--policy policy.toml", "git commit -q --allow-empty -m A; touch /tmp/x")
            .expect_code(0);
        scene.confined("--allow-write .git/config", "git config a.b c").expect_code(0);
        scene
            .confined("--allow-write .git/hooks/pre-push.sample", ":")
            .expect_code(125)
            .expect_notice("as a whole");
        denies(
            scene,
            "--policy policy.toml",
            &["touch .git/hooks/x", "echo > .envrc", "echo >> policy.toml"],
        );
    });
}
