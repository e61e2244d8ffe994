//! Read-only and write-only roots, folders of programs, and paths that start at the policy file.

use serde_json::json;

use crate::common::exec::{each, each_user, expect_outcomes};

#[test]
fn a_read_only_root_wins_inside_a_writable_one() {
    each_user(|scene| {
        let (out, file) = (scene.folder("out"), scene.file("out/deep/kept", "text"));
        let policy =
            json!({ "writable_roots": [out], "read_only_roots": [file, scene.path("out/absent")] });
        scene.allows(&policy, &["open('out/deep/kept').read()", "open('out/deep/new', 'w')"]);
        scene.denies(
            &policy,
            &[
                ("open('out/deep/kept', 'a')", "EROFS"),
                ("os.chmod('out/deep/kept', 0o600)", "EROFS"),
                ("open('out/absent', 'w')", "EISDIR"),
                ("os.link('out/deep/kept', 'out/deep/link')", "EXDEV"),
                ("os.remove('out/deep/kept')", "EBUSY"),
                ("os.rename('out/deep', 'out/moved')", "EBUSY"),
            ],
        );
    });
}

#[test]
fn a_readable_path_in_a_writable_root_gets_a_warning() {
    each_user(|scene| {
        let policy = json!({ "writable_roots": [scene.folder("out")], "filesystem_roots": [scene.file("out/a", "")] });
        scene
            .run(&policy, &[], "open('out/a', 'w')")
            .expect_code(0)
            .expect_notice("add it to read_only_roots");
    });
}

#[test]
fn a_write_only_root_is_neither_read_nor_listed() {
    each(|scene| {
        scene.file("drop/old", "text");
        let policy = json!({ "write_only_roots": [scene.path("drop")], "writable_roots": [scene.folder("out")] });
        scene.allows(
            &policy,
            &[
                "open('drop/new', 'w')",
                "open('drop/old', 'a')",
                "open('out/x', 'w+')",
                "os.listdir('out')",
            ],
        );
        scene.denies(
            &policy,
            &[
                ("open('drop/old')", "EACCES"),
                ("os.listdir('drop')", "EACCES"),
                ("os.rename('drop/old', 'out/old')", "EXDEV"),
            ],
        );
        let nested = json!({ "write_only_roots": [scene.path("drop")], "filesystem_roots": [scene.path("")] });
        scene.run(&nested, &[], "").expect_code(125).expect_notice("may be read");
    });
}

#[test]
fn a_folder_of_programs_covers_what_is_built_there() {
    each_user(|scene| {
        let policy = "filesystem_roots = ['~/notes']\nnetwork_hosts = []\nwritable_roots = ['../app']\n\
                      programs = ['../app/build/', 'cp', 'cat']";
        scene.file("rules/policy.toml", policy);
        scene.file("home/notes", "text");
        scene.folder("app/build");
        let run = |script| scene.confined("--policy ../rules/policy.toml", script);
        run("cp /usr/bin/cat build/mine; build/mine ../home/notes").expect_code(0);
        run("cp /usr/bin/cat mine; ./mine ../home/notes").expect_code(126);
    });
}

#[test]
fn pythons_own_unix_sockets_work_below_landlock_abi_9() {
    let source = "import multiprocessing as m; c = m.get_context('forkserver'); assert c.Pool(1).map(abs, [-1]) == [1]; c.Manager().dict()";
    each(|scene| {
        let attempts = [(source, "done")];
        let mut command =
            scene.attempts(&json!({ "writable_roots": [scene.folder("out")] }), &[], &attempts);
        expect_outcomes(command.env("MATRIX_LANDLOCK_ABI", "3"), &attempts);
    });
}
