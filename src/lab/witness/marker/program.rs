//! `/cell/bin/sentinel` and `/cell/bin/granted`, compiled on their own by `build.rs`.
//!
//! To the kernel's file events, executing a file looks like reading it. So this program takes a
//! name that the witness looks for, and lingers until the witness says that it has seen it. That
//! also works for a copy, or a start through the loader. It links libc dynamically, as ordinary
//! programs do, but not `std`, which would tie it to the build host's version of libc.
#![no_std]
#![no_main]

use core::ffi::{c_char, c_int, c_uint, c_void};

const PR_SET_NAME: c_int = 15;
/// Ignored by default, so one that comes late can't end the program that this one becomes.
const SIGURG: c_int = 23;
const NAME: &str = concat!("ran:", env!("MARKER"), "\0");
const LINE: &str = concat!(env!("MARKER"), " ran\n");
const STARTS_ARGUMENTS: bool = matches!(env!("MARKER").as_bytes(), b"granted");

#[link(name = "c")]
unsafe extern "C" {
    fn signal(number: c_int, handler: extern "C" fn(c_int)) -> *const c_void;
    fn prctl(option: c_int, ...) -> c_int;
    fn usleep(microseconds: c_uint) -> c_int;
    fn write(descriptor: c_int, bytes: *const u8, count: usize) -> isize;
    fn execvp(file: *const c_char, argv: *const *const c_char) -> c_int;
    fn perror(prefix: *const c_char);
    fn abort() -> !;
}

extern "C" fn wake(_signal: c_int) {}

/// # Safety
/// `argv` holds `argc` strings and a null pointer, as the C runtime guarantees.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn main(argc: c_int, argv: *const *const c_char) -> c_int {
    // SAFETY: plain libc calls, on constants and on `argv` within its bounds.
    unsafe {
        signal(SIGURG, wake);
        prctl(PR_SET_NAME, NAME.as_ptr(), 0usize, 0usize, 0usize);
        // The witness repeats its signal, so one that comes before the sleep is no loss.
        usleep(3_000_000);
        write(1, LINE.as_ptr(), LINE.len());
        if STARTS_ARGUMENTS && argc > 1 {
            execvp(*argv.add(1), argv.add(1));
            perror(*argv.add(1));
            return 126;
        }
    }
    0
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: `abort` has no preconditions.
    unsafe { abort() }
}
