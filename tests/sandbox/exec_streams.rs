//! The standard streams work as they do outside, and are no way to change the file behind them.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use crate::common::Finished;
use crate::common::exec::{OFF, Scene, each_user};
use serde_json::json;

/// Tries every change, by descriptor and by path, to the stream that its argument names.
const CHANGES: &str = "
import os, sys
fd = int(sys.argv[1])
for it in fd, f'/proc/self/fd/{fd}', '/dev/std' + ['in', 'out', 'err'][fd], f'/dev/.streams/{fd}':
    for change in [
        lambda: os.chmod(it, 0o777),
        lambda: os.utime(it, (1, 1)),
        lambda: os.utime(it),
        lambda: os.chown(it, -1, os.getgid()),
        lambda: os.setxattr(it, 'user.planted', b'x'),
        lambda: os.truncate(it, 0),
        lambda: fd == 0 and os.write(os.open('/proc/self/fd/0', os.O_WRONLY | os.O_NONBLOCK), b'x'),
    ]:
        try: change()
        except OSError: pass
";

/// Any change to a file moves its `ctime`.
fn state(file: &File) -> [i64; 5] {
    let it = file.metadata().unwrap();
    [it.mode().into(), it.size() as i64, it.mtime(), it.ctime(), it.ctime_nsec()]
}

/// Runs `script` in a shell, where `"$@"` is the command.
fn in_shell(scene: &Scene, script: &str, command: &Command) -> Finished {
    let mut shell = scene.as_user("sh");
    shell.args(["-c", script, "sh"]).arg(command.get_program()).args(command.get_args());
    Finished::of(&mut shell)
}

#[test]
fn a_file_behind_a_stream_is_not_changed() {
    let kinds = ["plain", "read and write", "in a read grant", "empty", "removed", "large", "fifo"];
    each_user(|scene| {
        let policy = json!({ "filesystem_roots": [scene.folder("in")] });
        for (kind, number) in kinds.into_iter().flat_map(|it| [(it, 0), (it, 1), (it, 2)]) {
            // Before its third ABI, Landlock doesn't guard truncation.
            for (options, abi) in [(&[][..], "9"), (&[], "2"), (OFF, "9")] {
                let name = if kind == "in a read grant" { "in/file" } else { "file" };
                let path = scene.file(name, if kind == "empty" { "" } else { "text" });
                if kind == "fifo" {
                    fs::remove_file(&path).unwrap();
                    nix::unistd::mkfifo(&*path, nix::sys::stat::Mode::S_IRWXU).unwrap();
                }
                let mut command = scene.python_command(&policy, options, CHANGES);
                let writes = number > 0 || !["plain", "in a read grant"].contains(&kind);
                let file = File::options().read(true).write(writes).open(&path).unwrap();
                if kind == "large" {
                    file.set_len(17 << 20).unwrap();
                }
                if ["removed", "large"].contains(&kind) {
                    fs::remove_file(&path).unwrap();
                }
                let (before, stream) = (state(&file), file.try_clone().unwrap());
                match number {
                    0 => command.stdin(stream),
                    1 => command.stdout(stream),
                    _ => command.stderr(stream),
                };
                command.env("MATRIX_LANDLOCK_ABI", abi);
                Finished::of(command.arg(number.to_string())).expect_code(0);
                assert_eq!(state(&file) == before, options != OFF, "{kind} as {number}");
                let _ = fs::remove_file(&path);
            }
        }
    });
}

#[test]
fn stdin_can_still_be_sought_mapped_and_shared() {
    let source = "
import mmap, os
assert os.read(0, 4) == b'two\\n' and os.fstat(0).st_size == 14
assert mmap.mmap(0, 0, prot=mmap.PROT_READ)[:3] == b'one' == open('/dev/stdin', 'rb').read(3)
os.lseek(0, 2, os.SEEK_CUR)";
    each_user(|scene| {
        for before in [":", "rm input"] {
            scene.file("input", "one\ntwo\nthree\n");
            let script = format!(r#"exec < input; {before}; read line; "$@" && cat"#);
            let command = scene.python_command(&json!({}), &[], source);
            assert_eq!(in_shell(scene, &script, &command).expect_code(0).stdout, "ree\n");
        }
    });
}

#[test]
fn stdin_gives_what_it_would_give_outside() {
    each_user(|scene| {
        scene.file("key", "secret");
        let count = scene.exec(&json!({}), &[], &["wc", "-c"]);
        for (script, expected) in [
            (r#"mkfifo fifo; echo abc > fifo & "$@" < fifo"#, "4\n"),
            (r#"truncate -s 17M big; exec < big; rm big; "$@""#, "17825792\n"),
            (r#""$@" < /proc/sys/kernel/ostype"#, "6\n"),
            (r#""$@" < /dev/null"#, "0\n"),
            (r#""$@" 0>> key"#, "0\n"),
        ] {
            assert_eq!(in_shell(scene, script, &count).expect_code(0).stdout, expected, "{script}");
        }
    });
}

#[test]
fn output_reaches_its_file_whole_and_in_order() {
    let source = "import os\nfor n in range(20000): os.write(1 + n % 2, b'%d\\n' % n)";
    let lines: String = (0..20_000).map(|number| format!("{number}\n")).collect();
    each_user(|scene| {
        let command = scene.python_command(&json!({}), &[], source);
        in_shell(scene, r#"{ echo first; "$@"; echo last; } > log 2>&1"#, &command).expect_code(0);
        assert!(scene.read("log") == format!("first\n{lines}last\n"));
        // In a writable root it is the command's to change, and to seek in.
        let policy = json!({ "writable_roots": [scene.folder("out")] });
        let source = "import os; os.write(1, b'abc'); os.pwrite(1, b'x', 0)";
        let command = scene.python_command(&policy, &[], source);
        in_shell(scene, r#""$@" > out/log"#, &command).expect_code(0);
        assert_eq!(scene.read("out/log"), "xbc");
    });
}

#[test]
fn output_that_cannot_be_written_is_a_failure() {
    each_user(|scene| {
        let echo = scene.exec(&json!({}), &[], &["echo", "text"]);
        in_shell(
            scene,
            r#"trap '' XFSZ; head -c 4M /dev/zero > log; ulimit -f 2048; "$@" >> log"#,
            &echo,
        )
        .expect_code(125)
        .expect_notice("output could not be written");
    });
}

#[test]
fn a_terminal_works_and_keeps_its_mode() {
    let outside = "
import os, subprocess, sys
master, terminal = os.openpty()
before = os.fstat(terminal).st_mode
os.write(master, b'typed\\n')
subprocess.run(sys.argv[1:], stdin=terminal, stdout=terminal, stderr=terminal, check=True)
seen = b''
while b'got typed' not in seen: seen += os.read(master, 4096)
print(os.fstat(terminal).st_mode == before)";
    let inside = "
import os, termios
assert all(map(termios.tcgetattr, range(3))) and os.get_blocking(0)
for it in 0, 1, 2, '/dev/stdin', '/dev/stdout', '/dev/stderr':
    try: os.chmod(it, 0o622)
    except OSError: pass
if os.path.exists('/dev/console') and os.path.samefile('/dev/console', 1):
    try: os.chmod('/dev/console', 0o622)
    except OSError: pass
print('got', input(), file=open('/dev/stdout', 'w'))";
    each_user(|scene| {
        for (options, kept) in [(&[][..], "True\n"), (OFF, "False\n")] {
            let matrix = scene.python_command(&json!({}), options, inside);
            let mut python = scene.as_user(&scene.python);
            python.args(["-c", outside]).arg(matrix.get_program()).args(matrix.get_args());
            assert_eq!(Finished::of(&mut python).expect_code(0).stdout, kept);
        }
    });
}

#[test]
fn the_hosts_devices_work_and_are_mounted_read_only() {
    // The flag, and no attempt: a control would change the host's own devices.
    let source = "
import os
open('/dev/null', 'w').write('x')
assert open('/dev/zero', 'rb').read(1) == b'\\0'
places = 0, '/dev/null', '/dev/zero', '/dev/full', '/dev/random', '/dev/urandom', '/dev/tty'
print({bool(os.statvfs(it).f_flag & os.ST_RDONLY) for it in places})";
    each_user(|scene| {
        let null = fs::metadata("/dev/null").unwrap();
        let finished = scene.run(&json!({}), &[], source).expect_code(0);
        // Another user's stdin can't be changed, and is passed on as it is.
        assert_eq!(finished.stdout == "{True}\n", null.uid() == scene.uid, "{finished:?}");
    });
}
