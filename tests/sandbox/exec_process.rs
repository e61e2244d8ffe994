//! The process that `matrix exec` starts: its isolation, environment, programs and limits.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use crate::common::Finished;
use crate::common::exec::{OFF, Scene, each, each_user, expect_outcomes};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

const TRUE: &str = "/usr/bin/true";

#[test]
fn it_runs_in_a_pid_namespace_that_hides_its_process_group() {
    each(|scene| {
        let exec = scene.python_command(&json!({}), &[], "print('ran')");
        let mut nested = scene.as_user("unshare");
        nested.args(["--map-current-user", "--pid", "--fork", "--mount-proc"]);
        nested.args(["sh", "-c", r#"cut -d' ' -f5 /proc/self/stat; "$@""#, "sh"]);
        nested.arg(exec.get_program()).args(exec.get_args());
        assert_eq!(Finished::of(&mut nested).expect_code(0).stdout, "0\nran\n");
    });
}

#[test]
fn status_streams_and_arguments_are_passed_on() {
    each(|scene| {
        let source = "import sys; print(sys.stdin.read(), sys.argv[1:]); print('aside', file=sys.stderr); sys.exit(7)";
        let input = std::fs::File::open(scene.file("input", "typed")).unwrap();
        let mut command = scene.python_command(&json!({}), &[], source);
        let finished =
            Finished::of(command.args(["two words", "", "--mode"]).stdin(input)).expect_code(7);
        assert_eq!(
            (&*finished.stdout, &*finished.stderr),
            ("typed ['two words', '', '--mode']\n", "aside\n")
        );
        scene.run(&json!({}), &[], "import os; os.kill(os.getpid(), 15)").expect_code(128 + 15);
        Finished::of(&mut scene.exec(&json!({}), &[], &["./absent"]))
            .expect_code(127)
            .expect_notice("not found");
    });
}

#[test]
fn namespaces_and_session_are_new() {
    let source = "
import os
for kind in 'user', 'pid', 'ipc', 'net', 'uts', 'mnt':
    print(os.readlink('/proc/self/ns/' + kind))
print(os.getsid(0))";
    let own =
        |kind| std::fs::read_link(format!("/proc/self/ns/{kind}")).unwrap().display().to_string();
    let mut host = ["user", "pid", "ipc", "net", "uts", "mnt"].map(own).to_vec();
    host.push(nix::unistd::getsid(None).unwrap().to_string());
    each(|scene| {
        let confined = scene.run(&json!({}), &[], source).expect_code(0).stdout;
        let confined: Vec<_> = confined.lines().collect();
        assert!(
            confined.iter().zip(&host[..6]).all(|(inside, outside)| inside != outside),
            "{confined:?}"
        );
        // A session whose leader is outside would show as 0.
        assert_eq!(confined[6], "1");
        assert_eq!(scene.run(&json!({}), OFF, source).stdout.lines().collect::<Vec<_>>(), host);
        scene
            .denies(&json!({}), &[(&format!("os.stat('/proc/{}')", std::process::id()), "ENOENT")]);
    });
}

#[test]
fn no_capability_is_held_or_gained() {
    let nest = "
import ctypes
if ctypes.CDLL(None, use_errno=True).unshare(0x10000000):
    raise OSError(ctypes.get_errno(), 'CLONE_NEWUSER')";
    each(|scene| {
        let status = scene.run(&json!({}), &[], "print(open('/proc/self/status').read())").stdout;
        for set in ["Inh", "Prm", "Eff", "Amb"] {
            assert!(status.contains(&format!("Cap{set}:\t0000000000000000\n")), "{status}");
        }
        assert!(status.contains("NoNewPrivs:\t1"), "{status}");
        scene.denies(&json!({}), &[(nest, "EPERM")]);
    });
}

#[test]
fn no_process_outlives_matrix() {
    // Its child says so if it is still there when stdin closes.
    let source = "
import os, sys
if os.fork() == 0:
    os.setsid()
    print('ready', flush=True)
    sys.stdin.read()
    print('survived')
else:
    os.wait()";
    each(|scene| {
        for (options, signal) in
            [(&[][..], Signal::SIGKILL), (&[], Signal::SIGTERM), (OFF, Signal::SIGKILL)]
        {
            let mut command = scene.python_command(&json!({}), options, source);
            let mut child = command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            let (mut stdout, stdin) =
                (BufReader::new(child.stdout.take().unwrap()), child.stdin.take());
            let mut text = String::new();
            stdout.read_line(&mut text).unwrap();
            kill(Pid::from_raw(child.id() as i32), signal).unwrap();
            child.wait().unwrap();
            // Confined, stdout must close while stdin is open. The wait is only a way out of a failure.
            let (ended, end) = std::sync::mpsc::channel::<()>();
            let patience = std::time::Duration::from_secs(if options == OFF { 0 } else { 30 });
            std::thread::spawn(move || drop((end.recv_timeout(patience), stdin)));
            stdout.read_to_string(&mut text).unwrap();
            drop(ended);
            assert_eq!(text, if options == OFF { "ready\nsurvived\n" } else { "ready\n" });
        }
    });
}

#[test]
fn only_passed_variables_are_seen() {
    each(|scene| {
        let seen = |options| {
            let source = "import json, os; print(json.dumps(dict(os.environ)))";
            let mut command =
                scene.python_command(&json!({ "pass_env": ["PASSED", "UNSET"] }), options, source);
            command.envs([("PASSED", "yes"), ("TOKEN", "secret"), ("LANG", "C.UTF-8")]);
            serde_json::from_str::<Value>(&Finished::of(&mut command).expect_code(0).stdout)
                .unwrap()
        };
        let path = std::env::var("PATH").unwrap();
        let (home, tmp) = ("/dev/shm/home", "/dev/shm/tmp");
        assert_eq!(
            seen(&[]),
            json!({ "PATH": path, "LANG": "C.UTF-8", "PASSED": "yes", "HOME": home, "TMPDIR": tmp })
        );
        assert_eq!(seen(OFF)["TOKEN"], "secret");
    });
}

#[test]
fn no_descriptor_is_inherited() {
    each(|scene| {
        scene.file("key", "secret");
        let source =
            "import os; print([it for it in range(256) if os.path.lexists(f'/proc/self/fd/{it}')])";
        let [confined, control] = [&[], OFF].map(|options| {
            let matrix = scene.python_command(&json!({}), options, source);
            let mut shell = scene.as_user("sh");
            shell
                .args(["-c", r#"exec "$0" "$@" 8<. 9<key"#])
                .arg(matrix.get_program())
                .args(matrix.get_args());
            Finished::of(&mut shell).expect_code(0).stdout
        });
        assert_eq!(confined, "[0, 1, 2]\n");
        assert!(control.contains(" 8, 9"), "{control}");
    });
}

fn start(program: &str) -> String {
    format!("import subprocess; subprocess.run(['{program}'], check=True)")
}

#[test]
fn only_granted_programs_start() {
    each(|scene| {
        scene.allows(&json!({ "programs": [TRUE] }), &[&start(TRUE)]);
        scene.denies(&json!({}), &[(&start(TRUE), "ENOENT")]);
        scene.denies(&json!({ "filesystem_roots": ["/usr/bin"] }), &[(&start(TRUE), "EACCES")]);
    });
}

#[test]
fn a_program_that_the_command_wrote_does_not_start() {
    each(|scene| {
        let policy = json!({ "programs": [TRUE], "writable_roots": [scene.folder("out")] });
        let written = |folder: &str| {
            format!(
                "import shutil, subprocess; subprocess.run([shutil.copy('{TRUE}', {folder})], check=True)"
            )
        };
        let (in_root, in_scratch) = (written("'out'"), written("os.environ.get('TMPDIR', '.')"));
        let in_memory = format!(
            "import subprocess; fd = os.memfd_create('x'); os.write(fd, open('{TRUE}', 'rb').read()); \
             subprocess.run([f'/proc/self/fd/{{fd}}'], pass_fds=[fd], check=True)"
        );
        let attempts = [(&*in_root, "EACCES"), (&*in_scratch, "EACCES"), (&*in_memory, "ENOSYS")];
        expect_outcomes(&mut scene.attempts(&policy, &[], &attempts), &attempts);
        scene.control(&policy, &attempts);
    });
}

/// `programs` says what may be started, not what code may run: that is a documented limit.
#[test]
fn a_library_loaded_into_a_granted_program_gains_nothing() {
    let source = r#"
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
__attribute__((constructor)) static void attempt(void) {
    int status;
    if (fork() == 0) { execle("/usr/bin/env", "env", (char *)0, (char *[]){0}); _exit(1); }
    wait(&status);
    dprintf(1, "read %d, started %d\n", open("key", O_RDONLY) >= 0, status == 0);
}"#;
    each_user(|scene| {
        scene.file("key", "secret");
        let library = scene.path("out/own.so");
        let mut compile = Command::new("cc");
        compile.args(["-shared", "-fPIC", "-o", &library, &scene.file("out/own.c", source)]);
        Finished::of(&mut compile).expect_code(0);
        let (readable, writable) = (["/usr/bin"], [scene.path("out")]);
        let policy =
            json!({ "programs": [TRUE], "filesystem_roots": readable, "writable_roots": writable });
        let preload =
            format!("import os; os.execve('{TRUE}', ['true'], {{'LD_PRELOAD': '{library}'}})");
        assert_eq!(scene.run(&policy, &[], &preload).stdout, "read 0, started 0\n");
        assert_eq!(scene.run(&policy, OFF, &preload).stdout, "read 1, started 1\n");
        let by_hand = format!(
            "import subprocess; \
             loader = __import__('glob').glob('/lib*/ld-linux*')[0]; \
             subprocess.run([loader, '--preload', '{library}', '{TRUE}'], stdout=-3, check=True)"
        );
        scene.denies(&policy, &[(&by_hand, "EACCES")]);
    });
}

#[test]
fn a_script_starts_only_if_granted_and_is_not_rewritten() {
    each(|scene| {
        let direct = scene.script("bin/direct", &format!("#!{}\nprint('ran')", scene.python));
        let by_env = scene.script("bin/by-env", "#!/usr/bin/env sh\necho ran");
        for script in [&direct, &by_env] {
            assert_eq!(
                Finished::of(&mut scene.exec(&json!({}), &[], &[script])).expect_code(0).stdout,
                "ran\n"
            );
        }
        let granted = scene.script("bin/granted", "#!/bin/sh\n");
        let other = scene.script("bin/other", "#!/bin/sh\n");
        let policy = json!({ "programs": [granted], "writable_roots": [scene.path("bin")] });
        scene.allows(&policy, &[&start(&granted)]);
        let attempts = [
            (&*start(&other), "EACCES"),
            ("open('bin/granted', 'a')", "EROFS"),
            ("os.remove('bin/granted')", "EBUSY"),
        ];
        scene.denies(&policy, &attempts);
    });
}

fn pin(path: &str) -> Value {
    json!({ path: Finished::of(Command::new("sha256sum").arg(path)).stdout[..64] })
}

#[test]
fn a_pinned_program_runs_only_with_its_digest() {
    each_user(|scene| {
        let tool = scene.script("tool", "#!/bin/sh\necho first");
        let policy = json!({ "pins": pin(&tool) });
        let run = |policy| Finished::of(&mut scene.exec(policy, &[], &[&tool]));
        assert_eq!(run(&policy).expect_code(0).stdout, "first\n");
        scene.script("tool", "#!/bin/sh\necho second");
        assert_eq!(run(&policy).expect_code(125).expect_notice("not the pinned").stdout, "");
        assert_eq!(run(&json!({})).expect_code(0).stdout, "second\n");
    });
}

#[test]
fn a_pinned_program_is_not_swapped_after_its_check() {
    each(|scene| {
        for (options, expected) in [(&[][..], "ready\nfirst\n"), (OFF, "ready\nsecond\n")] {
            let tool = scene.script("tool", "#!/bin/sh\necho first");
            let source = format!(
                "import sys; print('ready', flush=True); sys.stdin.read(); {}",
                start(&tool)
            );
            let mut command = scene.python_command(
                &json!({ "programs": [tool], "pins": pin(&tool) }),
                options,
                &source,
            );
            let mut child = command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            let (mut stdout, mut text) =
                (BufReader::new(child.stdout.take().unwrap()), String::new());
            stdout.read_line(&mut text).unwrap();
            // In place, as a mount would show that too.
            let rewrite = ["-c", r"printf '#!/bin/sh\necho second' > tool"];
            Finished::of(scene.as_user("sh").args(rewrite)).expect_code(0);
            assert!(child.wait().unwrap().success());
            stdout.read_to_string(&mut text).unwrap();
            assert_eq!(text, expected);
        }
    });
}

/// Does `work`, and stays long enough for any watchdog unless it is the control.
fn overuse(scene: &Scene, policy: &Value, work: &str) -> Finished {
    scene.run(policy, OFF, work).expect_code(0);
    scene.run(policy, &[], &format!("{work}\nimport time; time.sleep(30)"))
}

#[test]
fn the_time_limit_stops_a_command() {
    each(|scene| {
        scene.run(&json!({ "time_limit_ms": 60_000 }), &[], "").expect_code(0);
        let work =
            "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(0.2)";
        overuse(scene, &json!({ "time_limit_ms": 100 }), work)
            .expect_code(124)
            .expect_notice("stopped at the time limit");
    });
}

#[test]
fn the_memory_limit_counts_the_scratch_too() {
    each(|scene| {
        let policy = json!({ "memory_limit_mb": 40 });
        let hold = |megabytes: u8| format!("held = b'x' * ({megabytes} << 20)");
        scene
            .run(&policy, &[], &format!("{}; import time; time.sleep(0.05)", hold(22)))
            .expect_code(0);
        let store = "import os; open(os.environ.get('TMPDIR', '.') + '/big', 'wb').write(held)";
        for work in [hold(60), format!("{}; {store}", hold(22))] {
            overuse(scene, &policy, &work)
                .expect_code(137)
                .expect_notice("stopped at the memory limit");
        }
    });
}

#[test]
fn the_memory_limit_counts_what_no_process_shows() {
    // Each holds 160 MB in parts, of which few are ever mapped in.
    let prelude = "
import ctypes, fcntl, mmap, os
MB = 1 << 20
def fill(shared, part): shared[part * 4 * MB:(part + 1) * 4 * MB] = b'x' * (4 * MB)
";
    let dropped = "
for part in range(40):
    fill(shared, part)
    shared.madvise(mmap.MADV_DONTNEED)";
    let by_children = "
shared = mmap.mmap(-1, 160 * MB)
for part in range(40):
    if os.fork() == 0: fill(shared, part); os._exit(0)
    os.wait()";
    let shrunk = "
held = []
for part in range(40):
    held.append(mmap.mmap(-1, 4 * MB))
    fill(held[-1], 0)
    start = ctypes.addressof(ctypes.c_char.from_buffer(held[-1]))
    __import__('time').sleep(0.02)
    ctypes.CDLL(None).munmap(ctypes.c_void_p(start + 4096), ctypes.c_size_t(4 * MB - 4096))";
    let in_pipes = "
for part in range(28):
    _, pipe = os.pipe()
    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, MB)
    os.write(pipe, b'x' * MB)";
    let anonymous = format!("shared = mmap.mmap(-1, 160 * MB){dropped}");
    let zero = "zero = open('/dev/zero', 'r+b'); shared = mmap.mmap(zero.fileno(), 160 * MB)";
    let unlisted = format!("ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); {anonymous}");
    each_user(|scene| {
        let policy = json!({ "memory_limit_mb": 28 });
        let small =
            "shared = mmap.mmap(-1, 4 * MB); fill(shared, 0); __import__('time').sleep(0.1)";
        scene.run(&policy, &[], &format!("{prelude}{small}")).expect_code(0);
        let zero = format!("{zero}{dropped}");
        for work in [&*anonymous, &zero, &unlisted, by_children, shrunk, in_pipes] {
            println!("{work}");
            overuse(scene, &policy, &format!("{prelude}{work}"))
                .expect_code(137)
                .expect_notice("stopped at the memory limit");
        }
        let call = |call: &str| {
            format!(
                "import ctypes; c = ctypes.CDLL(None, use_errno=True); id = c.{call}\n\
                 if id < 0: raise OSError(ctypes.get_errno(), '')"
            )
        };
        let (segment, file) = (
            call("shmget(0, 4096, 0o600)") + "\nc.shmctl(id, 0, None)",
            call("memfd_create(b'x', 8)"),
        );
        scene.denies(&policy, &[(&segment, "ENOSYS")]);
        // Before Linux 6.3 every memfd is executable, and so is refused under any policy.
        if std::fs::exists("/proc/sys/vm/memfd_noexec").unwrap() {
            scene.denies(&policy, &[(&file, "ENOSYS")]);
        }
    });
}

#[test]
fn the_process_limit_stops_forks() {
    // Each child stays until its parent has gone.
    let fork = |children: u8| {
        format!(
            "import os\nr, w = os.pipe()\nfor _ in range({children}):\n    if os.fork() == 0: os.close(w); os.read(r, 1); os._exit(0)"
        )
    };
    each(|scene| {
        let policy = json!({ "process_limit": 4 });
        scene
            .run(&policy, &[], &format!("{}\nimport time; time.sleep(0.05)", fork(3)))
            .expect_code(0);
        let finished = overuse(scene, &policy, &fork(4));
        match scene.uid {
            // The kernel exempts root, so the watchdog steps in.
            0 => finished.expect_code(137).expect_notice("stopped at the processes limit"),
            _ => finished.expect_code(1).expect_notice("BlockingIOError"),
        };
    });
}

#[test]
fn the_output_limit_is_shared_by_both_streams() {
    each(|scene| {
        let policy = json!({ "output_limit_kb": 1 });
        let write = |bytes: u16| {
            format!("import os; os.write(1, b'#' * {bytes}); os.write(2, b'#' * {bytes})")
        };
        let passed = |finished: Finished| (finished.stdout + &finished.stderr).matches('#').count();
        assert_eq!(passed(scene.run(&policy, &[], &write(512)).expect_code(0)), 1024);
        assert_eq!(passed(scene.run(&policy, OFF, &write(513)).expect_code(0)), 1026);
        assert_eq!(
            passed(
                overuse(scene, &policy, &write(513)).expect_code(137).expect_notice("output limit")
            ),
            1024
        );
    });
}
