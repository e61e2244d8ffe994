//! What a command under `matrix exec` can do to files: mounts, denials and Unix sockets.

use std::io::{BufRead, BufReader};
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::process::Stdio;

use crate::common;
use crate::common::Finished;
use crate::common::exec::{OFF, each, expect_outcomes};
use nix::sys::stat::Mode;
use serde_json::json;

#[test]
fn granted_files_are_read_and_written() {
    each(|scene| {
        scene.file("in/a", "from a folder, ");
        scene.file("real/b", "from a file");
        scene.symlink("alias", "real");
        let readable = [scene.path("in"), scene.path("alias/b"), scene.path("absent")];
        let policy =
            json!({ "filesystem_roots": readable, "writable_roots": [scene.folder("out")] });
        let copy = "open('out/draft', 'w').write(open('in/a').read() + open('alias/b').read())";
        scene.allows(&policy, &[copy, "os.mkdir('out/new'); os.rename('out/draft', 'out/new/c')"]);
        assert_eq!(scene.read("out/new/c"), "from a folder, from a file");
    });
}

#[test]
fn the_runtime_is_the_one_asked_for() {
    each(|scene| {
        let prefix =
            scene.run(&json!({}), &[], "import sys; print(sys.prefix)").expect_code(0).stdout;
        assert_eq!(prefix.trim(), scene.virtualenv.as_deref().unwrap_or("/usr"));

        scene.file("lib/dependency.py", "");
        let import = "import sys; sys.path.append('lib'); import dependency";
        scene.run(&json!({}), &[], import).expect_code(1).expect_notice("ModuleNotFoundError");
        scene.run(&json!({}), &["--runtime-root", "lib"], import).expect_code(0);
        assert!(!scene.has("lib/__pycache__"), "a runtime root is read-only");
    });
}

#[test]
fn a_host_file_is_not_read_by_any_route() {
    each(|scene| {
        let secret = scene.file("app-private/key", "secret");
        let policy = json!({ "filesystem_roots": [scene.folder("app")] });
        scene.symlink("app/absolute", &secret);
        scene.symlink("app/relative", "../app-private");
        let attempts = [
            (&*format!("open('{secret}')"), "ENOENT"),
            (&*format!("open('/proc/self/root{secret}')"), "ENOENT"),
            ("open('app/absolute')", "ENOENT"),
            ("open('app/relative/key')", "ENOENT"),
            ("open('app/../app-private/key')", "ENOENT"),
            ("os.stat('app-private')", "ENOENT"),
        ];
        scene.denies(&policy, &attempts);
    });
}

#[test]
fn nothing_is_written_outside_the_writable_roots() {
    each(|scene| {
        scene.file("in/a", "original");
        scene.folder("other");
        let policy = json!({ "filesystem_roots": [scene.path("in")], "writable_roots": [scene.folder("out")] });
        scene.symlink("out/link", "../in/a");
        let attempts = [
            ("open('new', 'w')", "EROFS"),
            ("open('other/new', 'w')", "ENOENT"),
            ("open('in/new', 'w')", "EROFS"),
            ("open('in/a', 'a')", "EROFS"),
            ("open('out/link', 'a')", "EROFS"),
            ("os.link('in/a', 'out/hard')", "EXDEV"),
            ("os.truncate('in/a', 0)", "EROFS"),
            ("os.chmod('in/a', 0o600)", "EROFS"),
            ("os.remove('in/a')", "EROFS"),
        ];
        scene.denies(&policy, &attempts);
        scene.allows(&policy, &["assert all(os.statvfs(it).f_flag & os.ST_RDONLY for it in ['/', '/dev', '/usr/lib'])"]);
    });
}

#[test]
fn a_fifo_in_a_read_only_grant_is_not_written() {
    each(|scene| {
        let policy = json!({ "filesystem_roots": [scene.folder("in")] });
        nix::unistd::mkfifo(&*scene.path("in/pipe"), Mode::S_IRWXU).unwrap();
        scene.denies(&policy, &[("os.write(os.open('in/pipe', os.O_RDWR), b'x')", "EACCES")]);
    });
}

#[test]
fn a_unix_socket_in_a_granted_folder_is_not_reached() {
    let connect = "import socket; socket.socket(socket.AF_UNIX).connect('run/stream')";
    let send =
        "import socket; socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', 'run/datagram')";
    each(|scene| {
        let folder = scene.folder("run");
        let stream = UnixListener::bind(scene.path("run/stream")).unwrap();
        let datagram = UnixDatagram::bind(scene.path("run/datagram")).unwrap();
        stream.set_nonblocking(true).and(datagram.set_nonblocking(true)).unwrap();
        let reached = || [stream.accept().is_ok(), datagram.recv(&mut [0]).is_ok()];

        scene.run(&json!({}), &["--audit", "audit"], "").expect_code(0);
        let by_landlock = scene.read("audit").contains(r#""unix_sockets":"landlock""#);
        if !by_landlock {
            common::skip("Landlock's right for Unix sockets, which this kernel lacks");
        }
        let layers = [("9", if by_landlock { "EACCES" } else { "EPERM" }), ("8", "EPERM")];
        for (key, (abi, errno)) in ["filesystem_roots", "writable_roots"]
            .into_iter()
            .flat_map(|key| layers.map(|it| (key, it)))
        {
            let attempts = [
                (connect, "EACCES"),
                (send, errno),
                ("import socket; socket.socketpair()", "done"),
            ];
            let mut command = scene.attempts(&json!({ key: [folder] }), &[], &attempts);
            expect_outcomes(command.env("MATRIX_LANDLOCK_ABI", abi), &attempts);
        }
        assert_eq!(reached(), [false, false]);
        scene.control(&json!({}), &[(connect, ""), (send, "")]);
        assert_eq!(reached(), [true, true]);
    });
}

#[test]
fn forbidden_files_and_folders_win_over_a_grant() {
    each(|scene| {
        scene.file("work/public", "public");
        scene.file("work/keys/id", "secret");
        let forbidden = [scene.file("work/token", "secret"), scene.path("work/keys")];
        scene.symlink("work/link", "token");
        let reads = [
            "open('work/token')",
            "open('work/link')",
            "open('work/keys/id')",
            "os.listdir('work/keys')",
        ];
        let policy =
            json!({ "filesystem_roots": [scene.path("work")], "forbidden_roots": forbidden });
        scene.denies(&policy, &reads.map(|read| (read, "EACCES")));

        let policy =
            json!({ "writable_roots": [scene.path("work")], "forbidden_roots": forbidden });
        scene.allows(&policy, &["open('work/public', 'r+')"]);
        let changes = [
            ("open('work/keys/new', 'w')", "EACCES"),
            ("os.chmod('work/token', 0o600)", "EROFS"),
            ("os.chmod('work/keys', 0o700)", "EROFS"),
            ("os.link('work/token', 'work/hard')", "EXDEV"),
            ("os.rename('work/keys', 'work/moved')", "EBUSY"),
            ("os.remove('work/token')", "EBUSY"),
        ];
        scene.denies(&policy, &[&reads.map(|read| (read, "EACCES"))[..], &changes].concat());
    });
}

#[test]
fn a_forbidden_parent_wins_over_a_grant_inside_it() {
    each(|scene| {
        let (file, out) =
            (scene.file("home/private/a", "secret"), scene.folder("home/private/out"));
        for (readable, errno) in
            [(vec![file.clone()], "ENOENT"), (vec![file, scene.path("home")], "EACCES")]
        {
            let forbidden = [scene.path("home/private")];
            let policy = json!({ "filesystem_roots": readable, "writable_roots": [out], "forbidden_roots": forbidden });
            let (read, write) =
                (format!("open('{}/a')", forbidden[0]), format!("open('{out}/new', 'w')"));
            scene.denies(&policy, &[(&read, errno), (&write, errno)]);
        }
    });
}

#[test]
fn an_absent_forbidden_path_is_not_made_and_leaves_nothing_behind() {
    each(|scene| {
        let forbidden = [scene.path("work/.env"), scene.path("work/deep/er/hook")];
        let policy =
            json!({ "writable_roots": [scene.folder("work")], "forbidden_roots": forbidden });
        let attempts =
            [("open('work/.env', 'w')", "EISDIR"), ("os.makedirs('work/deep/er/hook')", "EACCES")];
        scene.denies(&policy, &attempts);
    });
}

#[test]
fn one_run_ending_does_not_lift_the_denial_of_another() {
    each(|scene| {
        let forbidden = [scene.path("work/.env")];
        let policy =
            json!({ "writable_roots": [scene.folder("work")], "forbidden_roots": forbidden });
        let [mut first, mut second] = ["pass", "open('work/.env', 'w')"].map(|last| {
            let source =
                format!("import sys; print('ready', flush=True); sys.stdin.read(); {last}");
            let mut command = scene.python_command(&policy, &[], &source);
            let mut child = command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap();
            assert_eq!(
                BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap(),
                "ready"
            );
            child
        });
        assert!(first.wait().unwrap().success());
        drop(second.stdin.take());
        Finished::from(second.wait_with_output().unwrap())
            .expect_code(1)
            .expect_notice("IsADirectoryError");
        assert!(!scene.has("work/.env"));
    });
}

#[test]
fn the_parent_of_a_forbidden_path_is_not_renamed() {
    each(|scene| {
        let forbidden = [scene.file("work/a/b/key", "secret")];
        let policy =
            json!({ "writable_roots": [scene.path("work")], "forbidden_roots": forbidden });
        scene.allows(&policy, &["open('work/a/b/beside', 'w')"]);
        let attempts = [
            ("os.rename('work/a/b', 'work/a/c')", "EBUSY"),
            ("os.rename('work/a', 'work/d')", "EBUSY"),
        ];
        scene.denies(&policy, &attempts);
    });
}

#[test]
fn a_folder_with_the_mode_of_a_placeholder_does_not_lift_a_denial() {
    each(|scene| {
        let forbidden = [scene.file("work/a/key", "secret")];
        let policy =
            json!({ "writable_roots": [scene.path("work")], "forbidden_roots": forbidden });
        scene.allows(&policy, &["os.chmod('work/a', 0o1500)"]);
        let policy =
            json!({ "filesystem_roots": [scene.path("work")], "forbidden_roots": forbidden });
        scene.denies(&policy, &[("open('work/a/key')", "EACCES")]);
        scene.control(&policy, &[("os.chmod('work/a', 0o700)", "")]);
    });
}

#[test]
fn a_symlink_that_the_command_could_replace_is_not_trusted() {
    each(|scene| {
        let (work, secret) = (scene.folder("work"), scene.file("private/key", "secret"));
        let link = scene.symlink("work/link", &secret);
        for key in ["filesystem_roots", "forbidden_roots"] {
            let policy = json!({ "writable_roots": [work], key: [link] });
            scene.run(&policy, &[], "").expect_code(125).expect_notice("lies in a writable root");
        }
    });
}

#[test]
fn a_grandchild_is_confined_too() {
    each(|scene| {
        scene.file("key", "secret");
        let source = "
import os, subprocess, sys
if os.fork() == 0:
    os.setsid()
    subprocess.run([sys.executable, '-c', 'print(open(\"key\").read())'])
else:
    os.wait()";
        let policy = json!({ "filesystem_roots": [scene.folder("in")] });
        assert_eq!(scene.run(&policy, &[], source).expect_notice("FileNotFoundError").stdout, "");
        assert_eq!(scene.run(&policy, OFF, source).stdout, "secret\n");
    });
}

#[test]
fn the_scratch_is_private_and_gone_afterwards() {
    each(|scene| {
        let source = "
import os
for folder in os.environ['HOME'], os.environ['TMPDIR']:
    assert os.listdir(folder) == []
    print(open(folder + '/left-over', 'x').name)";
        let (host, before) = (scene.folder("host"), scene.snapshot());
        for _ in 0..2 {
            let mut command = scene.python_command(&json!({}), &[], source);
            let written =
                Finished::of(command.env("HOME", &host).env("TMPDIR", &host)).expect_code(0).stdout;
            let on_host: Vec<_> =
                written.lines().map(|path| std::fs::exists(path).unwrap()).collect();
            assert_eq!(on_host, [false, false]);
        }
        assert_eq!(scene.snapshot(), before);
    });
}
