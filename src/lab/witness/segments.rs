//! The fixture's System V shared memory.

use std::ptr;

use anyhow::{Context, Result};
use nix::errno::Errno;

/// Removed when it is dropped.
pub struct Segment(libc::c_int);

impl Segment {
    pub fn new(key: &str, text: &str) -> Result<Self> {
        let flags = libc::IPC_CREAT | libc::IPC_EXCL | 0o600;
        // SAFETY: the call takes no pointer.
        let id = unsafe { libc::shmget(key.parse()?, text.len() + 1, flags) };
        let segment =
            Segment(Errno::result(id).with_context(|| format!("making the segment {key}"))?);
        // SAFETY: the kernel chooses the address, and the segment is longer than the text.
        unsafe {
            let start = Errno::result(libc::shmat(segment.0, ptr::null(), 0))?;
            ptr::copy_nonoverlapping(text.as_ptr(), start.cast(), text.len());
            libc::shmdt(start);
        }
        Ok(segment)
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: this command reads and writes no buffer.
        unsafe { libc::shmctl(self.0, libc::IPC_RMID, ptr::null_mut()) };
    }
}
