//! One system call of the command, which waits for an answer.

use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::io::{self, IoSliceMut};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat2};
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;
use socket2::{SockAddr, SockAddrStorage};

const LONGEST_PATH: usize = 4096;
const PAGE: usize = 4096;

pub struct Call {
    listener: Arc<OwnedFd>,
    notice: libc::seccomp_notif,
}

impl Call {
    /// None if its process has gone meanwhile.
    pub fn receive(listener: &Arc<OwnedFd>) -> Option<Self> {
        // SAFETY: the record is plain numbers, and the request fills one in.
        unsafe {
            let mut notice: libc::seccomp_notif = std::mem::zeroed();
            let result =
                libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut notice);
            (result == 0).then(|| Call { listener: listener.clone(), notice })
        }
    }

    pub fn number(&self) -> libc::c_long {
        self.notice.data.nr.into()
    }

    pub fn argument(&self, at: usize) -> u64 {
        self.notice.data.args[at]
    }

    /// A file of its thread in /proc.
    pub fn proc(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.notice.pid).into()
    }

    /// As much as is there.
    pub fn memory(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        let (mut bytes, base) = (vec![0; length], address as usize);
        // A part that runs into an absent page is not read at all.
        let first = length.min(PAGE - base % PAGE);
        let parts = [
            RemoteIoVec { base, len: first },
            RemoteIoVec { base: base.checked_add(first)?, len: length - first },
        ];
        let thread = Pid::from_raw(self.notice.pid as i32);
        let length = process_vm_readv(thread, &mut [IoSliceMut::new(&mut bytes)], &parts).ok()?;
        bytes.truncate(length);
        Some(bytes)
    }

    /// The path in an argument, from the folder in another or else from the working folder.
    pub fn path(&self, folder: Option<usize>, at: usize) -> Option<PathBuf> {
        let bytes = self.memory(self.argument(at), LONGEST_PATH)?;
        let path = OsStr::from_bytes(CStr::from_bytes_until_nul(&bytes).ok()?.to_bytes());
        let folder = folder.map(|at| self.argument(at) as i32).filter(|it| *it != libc::AT_FDCWD);
        self.absolute(Some(Path::new(path)).filter(|_| !path.is_empty())?, folder)
    }

    pub fn absolute(&self, path: &Path, folder: Option<i32>) -> Option<PathBuf> {
        if path.is_absolute() {
            return Some(path.to_owned());
        }
        let start =
            fs::read_link(self.proc(&folder.map_or("cwd".into(), |it| format!("fd/{it}")))).ok()?;
        Some(start.join(path)).filter(|it| it.is_absolute())
    }

    /// The second and third arguments of `connect` and `bind`.
    pub fn address(&self) -> Option<SockAddr> {
        let (mut storage, length) = (SockAddrStorage::zeroed(), self.argument(2) as u32);
        let bytes = self.memory(
            self.argument(1),
            Some(length).filter(|it| *it <= storage.size_of())? as usize,
        )?;
        // SAFETY: the storage is plain bytes, of which no more are filled or claimed than it has.
        unsafe {
            storage.view_as::<[u8; 128]>()[..bytes.len()].copy_from_slice(&bytes);
            Some(SockAddr::new(storage, bytes.len() as u32))
        }
    }

    /// What a path leads to for the command, and its real path in there. It is not opened for reading.
    pub fn find(&self, path: &Path) -> io::Result<(OwnedFd, PathBuf)> {
        let within = ResolveFlag::RESOLVE_IN_ROOT | ResolveFlag::RESOLVE_NO_MAGICLINKS;
        let how = OpenHow::new().flags(OFlag::O_PATH | OFlag::O_CLOEXEC).resolve(within);
        let found = openat2(File::open(self.proc("root"))?, path, how)?;
        let real = fs::read_link(format!("/proc/self/fd/{}", found.as_raw_fd()))?;
        Ok((found, real))
    }

    /// Whether what was read by its thread's number was that thread's.
    pub fn is_waiting(&self) -> bool {
        // SAFETY: the request reads the one number.
        unsafe {
            libc::ioctl(
                self.listener.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_ID_VALID,
                &raw const self.notice.id,
            ) == 0
        }
    }

    pub fn let_through(&self) {
        self.respond(0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32);
    }

    /// In place of the kernel.
    pub fn finish(&self, result: io::Result<()>) {
        self.respond(
            result.err().map_or(0, |error| -error.raw_os_error().unwrap_or(libc::EACCES)),
            0,
        );
    }

    fn respond(&self, error: i32, flags: u32) {
        let response = libc::seccomp_notif_resp { id: self.notice.id, val: 0, error, flags };
        // SAFETY: the request reads the one record. It fails only if the process has gone.
        unsafe {
            libc::ioctl(
                self.listener.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_SEND,
                &raw const response,
            )
        };
    }
}
