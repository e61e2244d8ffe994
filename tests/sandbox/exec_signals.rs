//! Signals reach the command, and a shell on a terminal has job control.

use std::process::Child;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::common::Finished;
use crate::common::exec::{SYSTEM_PYTHON, each_user};
use crate::common::lab::wait_until;

pub fn send(to: &Child, signal: Signal) {
    kill(Pid::from_raw(to.id() as i32), signal).unwrap();
}

#[test]
fn a_command_and_its_children_clean_up() {
    each_user(|scene| {
        scene.developer();
        scene.script("app/child", "#!/bin/sh\ntrap 'sleep 0.1; mv up cleaned; exit 3' INT TERM\ntouch up\nwhile :; do sleep 0.05; done");
        for (command, signal, code) in [
            ("./child", Signal::SIGINT, 3),
            ("./child", Signal::SIGTERM, 3),
            ("sh -c './child; :'", Signal::SIGTERM, 143),
        ] {
            let mut matrix = scene
                .shell_command(&format!("exec matrix exec -- {command}"))
                .stderr(std::process::Stdio::null())
                .spawn()
                .unwrap();
            wait_until("the command runs", || scene.has("app/up"));
            send(&matrix, signal);
            assert_eq!(matrix.wait().unwrap().code(), Some(code));
            std::fs::remove_file(scene.path("app/cleaned")).unwrap();
        }
    });
}

#[test]
fn a_command_that_ignores_a_signal_is_ended_by_the_next() {
    each_user(|scene| {
        scene.developer();
        let mut matrix = scene
            .shell_command("exec matrix exec -- sh -c 'trap \"\" INT; touch up; sleep 600'")
            .spawn()
            .unwrap();
        wait_until("the command runs", || scene.has("app/up"));
        wait_until("it is ended", || {
            send(&matrix, Signal::SIGINT);
            matrix.try_wait().unwrap().is_some()
        });
        assert_eq!(matrix.wait().unwrap().code(), Some(130));
        assert!(!scene.has("app/.envrc"));
    });
}

/// Plays the user at a terminal. Afterwards it prints what is waiting as input there.
const USER: &str = r#"
import fcntl, os, signal, struct, sys, termios, time
signal.alarm(60)
screen, line = os.openpty()
before = termios.tcgetattr(line)
def resize(columns):
    fcntl.ioctl(screen, termios.TIOCSWINSZ, struct.pack('4H', 24, columns, 0, 0))
def ask(keys, answer):
    os.write(screen, keys)
    seen = b''
    while answer not in seen:
        seen += os.read(screen, 4096)
resize(80)
child = os.fork()
if not child:
    os.login_tty(line)
    os.execv(sys.argv[1], ['matrix', 'exec', '--', 'bash', '--norc'])
ask(b'', b'bash-')
ask(b'sh -c "echo $((6*7)); exec sleep 600"\n', b'42')
ask(b'\x1a', b'Stopped')
ask(b'kill %1; sh -c "echo $((6*8)); exec sleep 600"\n', b'48')
ask(b'\x03', b'bash-')
resize(132)
ask(b'until stty size | grep 132$; do sleep 0.1; done\n', b'24 132')
inject = "import fcntl, termios; [fcntl.ioctl(0, termios.TIOCSTI, b'#') for _ in range(9)]"
os.write(screen, f'python3 -c "{inject}" 2>/dev/null; exit 5\n'.encode())
assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 5
assert termios.tcgetattr(line) == before
os.write(screen, b'typed\n')
print(os.read(line, 100).decode(), end='')
"#;

#[test]
fn a_shell_has_job_control_and_cannot_type_outside() {
    each_user(|scene| {
        scene.developer();
        let mut user = scene.as_user(SYSTEM_PYTHON);
        user.args(["-c", USER])
            .arg(&scene.matrix)
            .current_dir(scene.path("app"))
            .env("PATH", "/usr/bin:/bin");
        assert_eq!(Finished::of(&mut user).expect_code(0).stdout, "typed\n");
    });
}
