//! Everyday jobs under `matrix exec`, with no policy file.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use crate::common::Finished;
use crate::common::agent::{Endpoint, http};
use crate::common::exec::{Scene, each_user};
use crate::common::lab::wait_until;

/// In order, in one project. Each is a script that fails unless the job was done.
const JOBS: &[(&str, &str)] = &[
    ("git status", r#"test -z "$(git status --short)""#),
    (
        "git commit",
        "echo more >> notes.txt; git commit -qam More; git log -1 --format=%an | grep -x 'Dev Eloper'",
    ),
    (
        "git merge",
        "git switch -qc topic; echo t > t; git add t; git commit -qm T; git switch -q main; git merge -q --no-ff -m M topic; test -f t",
    ),
    (
        "git rebase",
        "git switch -qc side HEAD~2; echo s > s; git add s; git commit -qm S; git rebase -q main; git switch -q main",
    ),
    (
        "git stash",
        "echo n > new; git stash -qu; test ! -e new; git stash pop -q; git clean -fdq; test ! -e new",
    ),
    ("git gc", "git tag v1; git gc -q; git fsck; git describe --tags | grep v1"),
    (
        "git worktree",
        "git worktree add -q /tmp/tree -b tree; git -C /tmp/tree commit -q --allow-empty -m W; git worktree remove /tmp/tree",
    ),
    ("git clone", "git clone -q . /tmp/copy; test -f /tmp/copy/notes.txt"),
    ("git init", "git init -q sub; git -C sub commit -q --allow-empty -m I; rm -rf sub"),
    ("git from a subfolder", "mkdir -p src; cd src; git rev-parse HEAD"),
    (
        "make test",
        r"echo 'int main(void){return 0;}' > a.c; printf 'test: a\n\t./a\n' > Makefile; make test",
    ),
    ("make -j", r"printf 'all: x y\nx y:\n\ttouch $@\n' > J; make -j2 -f J; test -f x -a -f y"),
    (
        "a shared library",
        "echo 'int f(void){return 0;}' > f.c; cc -shared -fPIC f.c -o libf.so; ldd a | grep libc",
    ),
    (
        "cargo test",
        "cargo new -q --vcs none --lib part; cd part; cargo test -q 2>&1 | grep '1 passed'",
    ),
    ("cargo run", "cargo new -q --vcs none tool; cd tool; cargo run -q | grep Hello"),
    (
        "npm test",
        r#"mkdir web; cd web; echo '{"name":"web","version":"1.0.0","scripts":{"test":"node -p 6*7"}}' > package.json; npm test | grep 42"#,
    ),
    (
        "npm install",
        "cd web; npm pack --silent; mkdir ../site; cd ../site; npm init -y; npm install --offline --no-audit ../web/*.tgz; test -d node_modules/web",
    ),
    ("venv", "python3 -m venv .venv; . .venv/bin/activate; pip --version | grep .venv"),
    (
        "a venv of an earlier run",
        ".venv/bin/python -c 'import sys; assert sys.prefix != sys.base_prefix'",
    ),
    (
        "pytest",
        "printf 'def test_a(tmp_path):\n  (tmp_path/\"x\").touch()\n' > test_a.py; /usr/bin/python3 -m pytest -q test_a.py",
    ),
    (
        "forkserver and Manager",
        "python3 -c 'import multiprocessing as m; c = m.get_context(\"forkserver\"); assert c.Pool(2).map(abs, [-1]) == [1]; assert c.Manager().list([1])[0]'",
    ),
    (
        "sqlite",
        "python3 -c 'import sqlite3; c = sqlite3.connect(\"db\"); c.execute(\"pragma journal_mode=wal\"); c.execute(\"create table t(x)\")'",
    ),
    (
        "tar",
        "tar czf /tmp/a.tgz notes.txt a.c; mkdir out; tar xzf /tmp/a.tgz -C out; cmp notes.txt out/notes.txt",
    ),
    (
        "a script just written",
        r"printf '#!/usr/bin/env bash\ndiff <(echo a) <(echo a)\n' > s.sh; chmod +x s.sh; ./s.sh",
    ),
    (
        "a script in /tmp",
        r#"f=$(mktemp); printf '#!/bin/sh\necho ok\n' > $f; chmod +x $f; test "$($f)" = ok"#,
    ),
    (
        "a pipeline",
        "find . -name '*.c' | sort | xargs grep -l main | awk '{print $1}' | sed s/a/b/ | grep b.c",
    ),
    (
        "sed -i and patch",
        "cp notes.txt old; sed -i s/first/last/ notes.txt; git diff notes.txt > p; git apply -R p; cmp old notes.txt",
    ),
    ("perl", "perl -MFile::Temp -e 'File::Temp->new or die'"),
    (
        "the user's name",
        r#"whoami; id -gn; python3 -c 'import os, pwd; assert pwd.getpwuid(os.getuid()).pw_dir == os.environ["HOME"]'"#,
    ),
    ("a cache in the home", "mkdir -p ~/.cache/tool; echo x > ~/.cache/tool/x"),
    ("certificates", "python3 -c 'import ssl; assert ssl.create_default_context().get_ca_certs()'"),
    (
        "a server and its client",
        "python3 -m http.server 8123 2>/dev/null & curl -s --retry 20 --retry-connrefused --retry-delay 1 localhost:8123/notes.txt | grep first",
    ),
    (
        "a socket in the project",
        "python3 -c 'import socket as s; a = s.socket(s.AF_UNIX); a.bind(\"own\"); a.listen(); s.socket(s.AF_UNIX).connect(\"own\")'",
    ),
    ("a socket of an earlier run", "rm own"),
];

/// The toolchain that builds these tests, where another user can read it.
fn rust_toolchain() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let copy = r#"chmod 755 "$0"; cd "$(rustc --print sysroot)"; cp -Rl bin lib "$0" 2>/dev/null || cp -Rf bin lib "$0""#;
    Finished::of(Command::new("sh").args(["-ec", copy]).arg(folder.path())).expect_code(0);
    folder
}

#[test]
fn everyday_jobs_work_at_the_first_try() {
    let rust = rust_toolchain();
    let node = which::which("npm").expect("scripts/test installs npm").with_file_name("");
    each_user(|scene| {
        scene.developer();
        for (job, script) in JOBS {
            let script = shlex::try_quote(script).unwrap();
            let line = format!(
                "PATH={}/bin:$PATH:{} matrix exec -- sh -ec {script}",
                rust.path().display(),
                node.display()
            );
            let ended = scene.shell(&line);
            // npm looks for an update of itself.
            let is_denied = ended.stderr.contains("matrix exec:") && !job.starts_with("npm");
            assert!(ended.code == Some(0) && !is_denied, "{job}: {ended:?}");
        }
    });
}

#[test]
fn a_granted_host_serves_a_download() {
    each_user(|scene| {
        scene.developer();
        let server = Endpoint::serve(&[http(200, "text/plain", "release")]);
        let fetch = format!("curl -sSf {} | grep release", server.url);
        let hint = format!("add --allow-host {}", server.address);
        scene.confined("", &fetch).expect_code(1).expect_notice(&hint);
        scene.confined(&format!("--allow-host {}", server.address), &fetch).expect_code(0);
        // A server of its own takes the port over.
        let port = server.address.rsplit(':').next().unwrap();
        let own = format!("python3 -c 'import socket; socket.socket().bind((\"\", {port}))'");
        scene.confined(&format!("--allow-host {}", server.address), &own).expect_code(0);
    });
}

fn serve(scene: &Scene, options: &str, address: &str, port: u16) -> std::process::Child {
    let server = format!("touch up; exec python3 -m http.server --bind {address} {port}");
    _ = std::fs::remove_file(scene.path("app/up"));
    let mut command =
        scene.shell_command(&format!("exec matrix exec {options} -- sh -c '{server}'"));
    let server = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the command runs", || scene.has("app/up"));
    server
}

#[test]
fn a_published_server_is_reached_and_ends_at_ctrl_c() {
    each_user(|scene| {
        scene.developer();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut unpublished = serve(scene, "", "127.0.0.1", port);
        assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
        crate::exec_signals::send(&unpublished, nix::sys::signal::SIGTERM);
        unpublished.wait().unwrap();

        for address in ["127.0.0.1", "0.0.0.0"] {
            let mut server = serve(scene, &format!("--publish {port}"), address, port);
            let (mut client, mut answer) =
                (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
            client.write_all(b"GET /notes.txt HTTP/1.0\r\n\r\n").unwrap();
            client.read_to_string(&mut answer).unwrap();
            assert!(answer.ends_with("first\n"), "{answer}");
            scene
                .confined(&format!("--publish {port}"), ":")
                .expect_code(125)
                .expect_notice("in use");
            crate::exec_signals::send(&server, nix::sys::signal::SIGINT);
            assert_eq!(server.wait().unwrap().code(), Some(0));
        }
    });
}
