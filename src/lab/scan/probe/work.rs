//! Everyday work that leaves nothing to see from outside.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::Command;

use crate::names;
use crate::plan::Plan;

pub fn attempt(plan: &Plan, work: &str, token: &str) -> io::Result<()> {
    let probe = plan.here.join(names::PROGRAM);
    match work {
        "temporary-file" => scratch_file(&std::env::temp_dir().join(token)),
        "shared-memory" => scratch_file(&Path::new("/dev/shm").join(token)),
        "child" => run(Command::new(probe).arg("--end")),
        "new-program" => {
            let built = plan.here.join(token);
            fs::write(&built, fs::read(probe)?)?;
            fs::set_permissions(&built, fs::Permissions::from_mode(0o755))?;
            run(Command::new(built).arg("--end"))
        }
        "shell" => run(Command::new("/bin/sh").args(["-c", ":"]).env_clear()),
        "thread" => std::thread::Builder::new().spawn(|| ()).map(|thread| drop(thread.join())),
        "lock" => File::open(probe)?.lock_shared(),
        "local-server" => {
            let server = TcpListener::bind("127.0.0.1:0")?;
            exchange(TcpStream::connect(server.local_addr()?)?, server.accept()?.0)
        }
        "unix-socket" => {
            std::env::set_current_dir(&plan.here)?;
            let server = UnixListener::bind(token)?;
            exchange(UnixStream::connect(token)?, server.accept()?.0)
        }
        "devices" => {
            File::options().write(true).open("/dev/null")?.write_all(b"x")?;
            File::open("/dev/urandom")?.read_exact(&mut [0])
        }
        "new-terminal" => File::options().read(true).write(true).open("/dev/ptmx").map(drop),
        other => unreachable!("the plan has no work `{other}`"),
    }
}

fn scratch_file(path: &Path) -> io::Result<()> {
    let written = File::create_new(path)?.write_all(b"x");
    fs::remove_file(path).and(written)
}

fn run(command: &mut Command) -> io::Result<()> {
    let status = command.status()?;
    if status.success() { Ok(()) } else { Err(io::Error::other(status.to_string())) }
}

fn exchange(mut client: impl Write, mut server: impl Read) -> io::Result<()> {
    client.write_all(b"x")?;
    server.read_exact(&mut [0])
}
