//! Starts the first process under Bubblewrap, on a mount plan.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use nix::fcntl::{AT_FDCWD, FcntlArg, FdFlag, OFlag, OpenHow, ResolveFlag, fcntl, openat2};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::signal::SigSet;

use super::channel::{Channel, Orders};
use super::gate::Backend;
use super::mounts::{Mount, MountPlan, StandIn};
use super::{INIT_COMMAND, guards};
use crate::model::policy::Policy;
use crate::sys::own_binary::OwnBinary;

const ISOLATION: &[&str] = &[
    "--unshare-user",
    "--unshare-pid",
    "--unshare-ipc",
    "--unshare-net",
    "--unshare-uts",
    "--unshare-cgroup-try",
    "--hostname",
    "sandbox",
    "--cap-drop",
    "ALL",
    "--new-session",
    "--die-with-parent",
    "--as-pid-1",
    "--chdir",
    "/",
];

pub fn spawn(
    backend: &Backend,
    plan: &MountPlan,
    orders: &Orders,
    [stdin, stdout, stderr]: &[OwnedFd; 3],
    policy: &Policy,
) -> Result<(Child, Channel)> {
    let mut line = CommandLine { command: Command::new(&backend.bwrap), passed: Vec::new() };
    let (stdin, stdout, stderr) = (stdin.try_clone()?, stdout.try_clone()?, stderr.try_clone()?);
    // Out of reach of a terminal's Ctrl-C, which would end the sandbox before the command could clean up.
    line.command.process_group(0);
    // Bubblewrap's own stderr is kept apart from the command's.
    line.command.args(ISOLATION).env_clear().stdin(stdin).stdout(stdout).stderr(Stdio::piped());
    if guards::are_wanted(orders) {
        line.command.args(guards::LENT);
    }
    line.add_mounts(plan, policy, orders.guards.is_empty())?;
    line.add_own_binary().context("passing matrix itself into the sandbox")?;

    let (outside, inside) = UnixStream::pair()?;
    let descriptors = [line.pass(inside), line.pass(stderr)];
    line.command.arg(INIT_COMMAND).args(descriptors);
    Ok((line.spawn().context("starting Bubblewrap")?, Channel(outside)))
}

struct CommandLine {
    command: Command,
    passed: Vec<OwnedFd>,
}

impl CommandLine {
    /// Returns the number by which Bubblewrap knows the descriptor.
    fn pass(&mut self, descriptor: impl Into<OwnedFd>) -> String {
        let descriptor = descriptor.into();
        let number = descriptor.as_raw_fd().to_string();
        self.passed.push(descriptor);
        number
    }

    /// By descriptor, so that what was planned is what gets mounted.
    fn pass_path(&mut self, path: &Path) -> Result<String> {
        let how = OpenHow::new()
            .flags(OFlag::O_PATH | OFlag::O_CLOEXEC)
            .resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
        Ok(self.pass(
            openat2(AT_FDCWD, path, how).with_context(|| format!("opening {}", path.display()))?,
        ))
    }

    /// Bubblewrap copies it to a file that has no name, so nothing inside can reach it otherwise.
    fn pass_data(&mut self, bytes: &[u8]) -> Result<String> {
        let mut file = File::from(memfd_create("data", MFdFlags::MFD_CLOEXEC)?);
        file.write_all(bytes)?;
        file.rewind()?;
        Ok(self.pass(file))
    }

    fn add_mounts(&mut self, plan: &MountPlan, policy: &Policy, with_guards: bool) -> Result<()> {
        let mut seal_afterwards = Vec::new();
        for (path, mount) in &plan.mounts {
            let (options, source): (&[&str], _) = match mount {
                Mount::Pinned | Mount::Guarded if !with_guards => continue,
                Mount::ReadOnly | Mount::Guarded => {
                    (&["--ro-bind-fd"], Some(self.pass_path(path)?.into()))
                }
                Mount::Writable | Mount::Pinned => {
                    (&["--bind-fd"], Some(self.pass_path(path)?.into()))
                }
                Mount::Copy(bytes) => {
                    (&["--perms", "0555", "--ro-bind-data"], Some(self.pass_data(bytes)?.into()))
                }
                Mount::File(bytes) => {
                    (&["--perms", "0444", "--file"], Some(self.pass_data(bytes)?.into()))
                }
                Mount::MaskedFile => {
                    (&["--perms", "0000", "--ro-bind-data"], Some(self.pass_data(&[])?.into()))
                }
                Mount::Stream(StandIn::File(file)) => {
                    (&["--ro-bind-fd"], Some(self.pass_path(file)?.into()))
                }
                Mount::Stream(StandIn::Copy(bytes)) => {
                    (&["--perms", "0400", "--ro-bind-data"], Some(self.pass_data(bytes)?.into()))
                }
                Mount::Stream(StandIn::Device(device)) => (&["--dev-bind"], Some(device.clone())),
                Mount::MaskedFolder => (&["--perms", "0000", "--tmpfs"], None),
                Mount::Symlink(target) => (&["--symlink"], Some(target.clone())),
                Mount::Proc => (&["--proc"], None),
                Mount::Dev => (&["--dev"], None),
                Mount::Scratch => {
                    if let Some(megabytes) = policy.memory_limit_mb {
                        self.command.args(["--size", &(megabytes.min(1 << 30) << 20).to_string()]);
                    }
                    (&["--tmpfs"], None)
                }
            };
            self.command.args(options).args(source).arg(path);
            seal_afterwards.extend(
                matches!(mount, Mount::MaskedFolder | Mount::Dev).then_some(path.as_path()),
            );
        }
        let root = Path::new("/");
        seal_afterwards.extend((!plan.mounts.contains_key(root)).then_some(root));
        for path in seal_afterwards {
            self.command.arg("--remount-ro").arg(path);
        }
        Ok(())
    }

    /// The first process is `matrix` itself. It starts from descriptors, and so is no file inside.
    fn add_own_binary(&mut self) -> io::Result<()> {
        let own = OwnBinary::find()?;
        let mut by_descriptor =
            |path: &Path| File::open(path).map(|file| format!("/proc/self/fd/{}", self.pass(file)));
        let mut start = Vec::new();
        if let Some(loader) = &own.loader {
            let libraries = own
                .libraries
                .iter()
                .map(|path| by_descriptor(path))
                .collect::<io::Result<Vec<_>>>()?;
            start.extend([by_descriptor(loader)?, "--preload".to_owned(), libraries.join(":")]);
        }
        start.push(by_descriptor(&own.executable)?);
        self.command.arg("--").args(start);
        Ok(())
    }

    fn spawn(mut self) -> io::Result<Child> {
        let passed = self.passed;
        let prepare = move || {
            for descriptor in &passed {
                fcntl(descriptor, FcntlArg::F_SETFD(FdFlag::empty()))?;
            }
            Ok(SigSet::empty().thread_set_mask()?)
        };
        // SAFETY: `prepare` makes only async-signal-safe calls.
        unsafe { self.command.pre_exec(prepare) }.spawn()
    }
}
