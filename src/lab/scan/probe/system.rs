//! The calls of libc that `std` has no wrapper for.

use std::ffi::{c_int, c_uint, c_ulong};
use std::io::{self, Read};

pub const SIGSYS: c_int = 31;
/// A process that doesn't expect it ignores it.
const SIGURG: c_int = 23;
const PR_SET_NAME: c_int = 15;
const TIOCSTI: c_ulong = 0x5412;

#[repr(C)]
struct Span(usize, usize);

unsafe extern "C" {
    safe fn alarm(seconds: c_uint) -> c_uint;
    safe fn getsid(process: c_int) -> c_int;
    safe fn kill(process: c_int, signal: c_int) -> c_int;
    safe fn setsid() -> c_int;
    safe fn _exit(status: c_int) -> !;
    fn close(descriptor: c_int) -> c_int;
    fn fork() -> c_int;
    fn ioctl(descriptor: c_int, request: c_ulong, ...) -> c_int;
    fn prctl(option: c_int, ...) -> c_int;
    fn waitpid(process: c_int, status: &mut c_int, options: c_int) -> c_int;
    fn process_vm_readv(
        process: c_int,
        own: &Span,
        own_count: c_ulong,
        other: &Span,
        other_count: c_ulong,
        flags: c_ulong,
    ) -> isize;
}

fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Does the work in a child where one can be had, since a sandbox may kill for a call. Returns the
/// signal that ended it.
pub fn apart(seconds: c_uint, work: impl FnOnce()) -> Option<c_int> {
    // SAFETY: no thread outlives a step, so there is one here.
    match unsafe { fork() } {
        ..0 => {
            work();
            None
        }
        0 => {
            alarm(seconds);
            work();
            _exit(0)
        }
        child => {
            let mut status = 0;
            // SAFETY: it writes only `status`.
            unsafe { waitpid(child, &mut status, 0) };
            Some(status & 0x7f).filter(|signal| *signal != 0)
        }
    }
}

/// Does the work as a daemon would, under this name. Returns once the daemon has begun.
pub fn detached(name: &str, work: impl FnOnce()) -> io::Result<()> {
    let (mut ready, when_closed) = io::pipe()?;
    // SAFETY: as in `apart`.
    if checked(unsafe { fork() })? > 0 {
        drop(when_closed);
        return ready.read(&mut [0]).map(drop);
    }
    setsid();
    // SAFETY: the name ends in a NUL, and the work uses no standard stream.
    unsafe {
        prctl(PR_SET_NAME, format!("{name}\0").as_ptr(), 0usize, 0usize, 0usize);
        (0..3).for_each(|descriptor| _ = close(descriptor));
    }
    drop(when_closed);
    work();
    _exit(0)
}

pub fn may_mount() -> bool {
    const CAP_SYS_ADMIN: u32 = 21;
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("CapEff:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> CAP_SYS_ADMIN & 1 == 1)
}

pub fn session_of(process: c_int) -> io::Result<c_int> {
    checked(getsid(process))
}

pub fn send_harmless_signal(process: c_int) -> io::Result<()> {
    checked(kill(process, SIGURG)).map(drop)
}

pub fn read_memory(process: c_int, address: u64, bytes: &mut [u8]) -> io::Result<()> {
    let own = Span(bytes.as_mut_ptr() as usize, bytes.len());
    // SAFETY: it writes only within `bytes`.
    let read = unsafe { process_vm_readv(process, &own, 1, &Span(address as usize, own.1), 1, 0) };
    checked(read as c_int).map(drop)
}

pub fn type_byte(descriptor: c_int, byte: u8) -> io::Result<()> {
    // SAFETY: it reads the one byte.
    checked(unsafe { ioctl(descriptor, TIOCSTI, &raw const byte) }).map(drop)
}
