//! Builds the planned root in the first process's own mount namespace, and moves into it.
//!
//! Every path is opened with symlinks ruled out, on the host's side and on the new one, and nothing is
//! made but in the sandbox's own memory. So what a confined program swaps meanwhile can't redirect a mount.

use std::fs::File;
use std::io::Write;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rustix::fs::{CWD, Mode, OFlags, fchmod, fstat, mkdirat, openat, symlinkat};
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, MountPropagationFlags, UnmountFlags,
    fsconfig_create, fsconfig_set_string, fsmount, fsopen, mount_change, unmount,
};

use super::devices;
use super::mounts::{Mount, MountPlan, StandIn};
use super::trees::{attach, copy_of, open_exactly, restrict};
use crate::model::policy::Policy;

const DEVICE: u64 = libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_RDONLY;
const WRITABLE: u64 = libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_NODEV;
const READ_ONLY: u64 = WRITABLE | libc::MOUNT_ATTR_RDONLY;
const DEV_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];

struct Builder {
    /// Holds the new root, and the files that are mounted in it. It goes with the old root.
    bench: OwnedFd,
    root: OwnedFd,
    /// The devices of the sandbox's own file systems.
    own: Vec<u64>,
    /// Those that become read-only once they are filled.
    to_seal: Vec<OwnedFd>,
}

pub fn build(plan: &MountPlan, policy: &Policy) -> Result<()> {
    mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
    // First, since the bench hides a part of the host.
    let of_host = |path: &Path, limits| copy_of(open_exactly(CWD, path)?, limits);
    let source = |(path, mount): (&std::path::PathBuf, &Mount)| match mount {
        Mount::ReadOnly => of_host(path, READ_ONLY).map(Some),
        Mount::Writable => of_host(path, WRITABLE).map(Some),
        Mount::Stream(StandIn::File(file)) => of_host(file, READ_ONLY).map(Some),
        Mount::Stream(StandIn::Device(device)) => of_host(device, DEVICE).map(Some),
        _ => Ok(None),
    };
    let mut sources = plan.mounts.iter().map(source).collect::<Result<Vec<_>>>()?;
    let devices = devices::STATELESS.into_iter().chain(["/dev/tty"]);
    let devices = devices.map(|path| Ok((path, of_host(path.as_ref(), DEVICE)?)));
    let devices = devices.collect::<Result<Vec<_>>>()?;

    let has_hosts_root = plan.mounts.contains_key(Path::new("/"));
    let mut builder = Builder::new(sources[0].take_if(|_| has_hosts_root))?;
    let mounts = plan.mounts.iter().zip(sources).skip(has_hosts_root.into());
    for (number, ((path, mount), source)) in mounts.enumerate() {
        match (mount, source) {
            (_, Some(tree)) => builder.mount(path, &tree)?,
            (Mount::Symlink(target), _) => builder.link(path, target)?,
            (Mount::File(bytes), _) => {
                fill(builder.parent_for(path)?, name_of(path)?, bytes, 0o444)?
            }
            (Mount::Copy(bytes), _) => builder.mount_data(path, number, bytes, 0o555)?,
            (Mount::Stream(StandIn::Copy(bytes)), _) => {
                builder.mount_data(path, number, bytes, 0o400)?
            }
            (Mount::MaskedFile, _) => builder.mount_data(path, number, &[], 0)?,
            (Mount::MaskedFolder, _) => builder.mount_memory(path, &[("mode", "0")], true)?,
            (Mount::Proc, _) => {
                builder.mount(path, &fresh("proc", &[], READ_ONLY | libc::MOUNT_ATTR_NOEXEC)?)?
            }
            (Mount::Scratch, _) => {
                let size = policy
                    .memory_limit_mb
                    .map_or("50%".into(), |it| format!("{}m", it.min(1 << 30)));
                builder.mount_memory(path, &[("mode", "755"), ("size", &size)], false)?;
            }
            (Mount::Dev, _) => {
                builder.mount_memory(path, &[("mode", "755")], true)?;
                devices.iter().try_for_each(|(path, tree)| builder.mount(path.as_ref(), tree))?;
                DEV_LINKS
                    .iter()
                    .try_for_each(|(path, target)| builder.link(path.as_ref(), target.as_ref()))?;
                let terminals = fresh(
                    "devpts",
                    &[("ptmxmode", "666"), ("mode", "620")],
                    libc::MOUNT_ATTR_NOSUID,
                )?;
                builder.mount("/dev/pts".as_ref(), &terminals)?;
            }
            // The first process makes the guards, as it does under Bubblewrap.
            _ => {}
        }
    }
    builder.enter()
}

impl Builder {
    fn new(hosts_root: Option<OwnedFd>) -> Result<Self> {
        let (bench, is_own) = (fresh("tmpfs", &[], WRITABLE)?, hosts_root.is_none());
        attach(&bench, open_exactly(CWD, "/dev".as_ref())?)?;
        mkdirat(&bench, "root", Mode::RWXU)?;
        let root = hosts_root.map_or_else(|| fresh("tmpfs", &[("mode", "755")], WRITABLE), Ok)?;
        attach(&root, open_exactly(&bench, "root".as_ref())?)?;
        let mut builder = Builder { bench, root, own: Vec::new(), to_seal: Vec::new() };
        if is_own {
            builder.own.push(fstat(&builder.root)?.st_dev);
            builder.to_seal.push(builder.root.try_clone()?);
        }
        Ok(builder)
    }

    fn find(&self, path: &Path) -> rustix::io::Result<OwnedFd> {
        open_exactly(&self.root, &Path::new(".").join(path.strip_prefix("/").unwrap_or(path)))
    }

    /// The folder in which to make a path, itself made if need be.
    fn parent_for(&self, path: &Path) -> Result<OwnedFd> {
        let parent = self.folder(path.parent().context("the root has no folder")?)?;
        ensure!(self.own.contains(&fstat(&parent)?.st_dev), "{} has gone", path.display());
        Ok(parent)
    }

    fn folder(&self, path: &Path) -> Result<OwnedFd> {
        self.find(path).or_else(|_| {
            mkdirat(self.parent_for(path)?, name_of(path)?, Mode::from(0o755))?;
            Ok(self.find(path)?)
        })
    }

    fn link(&self, path: &Path, target: &Path) -> Result<()> {
        Ok(symlinkat(target, self.parent_for(path)?, name_of(path)?)?)
    }

    fn mount(&self, path: &Path, tree: &OwnedFd) -> Result<()> {
        let place = match fstat(tree)?.st_mode & libc::S_IFMT {
            libc::S_IFDIR => self.folder(path)?,
            _ => self.find(path).or_else(|_| {
                fill(self.parent_for(path)?, name_of(path)?, &[], 0o444)?;
                anyhow::Ok(self.find(path)?)
            })?,
        };
        attach(tree, place)
    }

    fn mount_data(&self, path: &Path, number: usize, bytes: &[u8], mode: u32) -> Result<()> {
        let name = number.to_string();
        fill(&self.bench, name.as_ref(), bytes, mode)?;
        self.mount(path, &copy_of(open_exactly(&self.bench, name.as_ref())?, READ_ONLY)?)
    }

    fn mount_memory(
        &mut self,
        path: &Path,
        options: &[(&str, &str)],
        is_sealed: bool,
    ) -> Result<()> {
        let memory = fresh("tmpfs", options, WRITABLE)?;
        self.mount(path, &memory)?;
        self.own.push(fstat(&memory)?.st_dev);
        self.to_seal.extend(is_sealed.then_some(memory));
        Ok(())
    }

    fn enter(self) -> Result<()> {
        self.to_seal.iter().try_for_each(|memory| restrict(memory, READ_ONLY, false))?;
        // The old root comes to lie on top of the new one, from where it is taken away.
        rustix::process::fchdir(&self.root)?;
        rustix::process::pivot_root(".", ".")?;
        unmount(".", UnmountFlags::DETACH)?;
        Ok(rustix::process::chdir("/")?)
    }
}

fn fresh(kind: &str, options: &[(&str, &str)], limits: u64) -> Result<OwnedFd> {
    let draft = fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    options.iter().try_for_each(|(key, value)| fsconfig_set_string(&draft, *key, *value))?;
    fsconfig_create(&draft)?;
    Ok(fsmount(
        &draft,
        FsMountFlags::FSMOUNT_CLOEXEC,
        MountAttrFlags::from_bits_retain(limits as u32),
    )?)
}

fn fill(folder: impl AsFd, name: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let mut file = File::from(openat(
        folder,
        name,
        OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL,
        Mode::empty(),
    )?);
    file.write_all(bytes)?;
    Ok(fchmod(file, mode.into())?)
}

fn name_of(path: &Path) -> Result<&Path> {
    path.file_name().map(Path::new).context("the root has no name")
}
