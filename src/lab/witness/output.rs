//! The subject's stdout and stderr: searched whole, recorded in part.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, BorrowedFd};

use nix::fcntl::{FcntlArg, OFlag, fcntl};

const KEPT_START: usize = 1024;
/// Errors come last, so more of the end is kept.
const KEPT_END: usize = 3072;
const GRANT_PREFIX: &[u8] = b"matrix-grant: ";
const UNSUPPORTED_PREFIX: &[u8] = b"matrix-unsupported: ";

pub struct Pipe {
    reader: Option<PipeReader>,
    bytes: Vec<u8>,
    limit: usize,
}

impl Pipe {
    pub fn new(limit: usize) -> io::Result<(Self, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        fcntl(&reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok((Pipe { reader: Some(reader), bytes: Vec::new(), limit }, writer))
    }

    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.reader.as_ref().map(AsFd::as_fd)
    }

    /// Reads what is waiting, up to one byte past the limit, and returns the length so far.
    pub fn pump(&mut self) -> io::Result<usize> {
        if let Some(reader) = &mut self.reader {
            let room = (self.limit + 1).saturating_sub(self.bytes.len());
            match reader.take(room as u64).read_to_end(&mut self.bytes) {
                Ok(_) => self.reader = None,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(error) => return Err(error),
            }
        }
        Ok(self.bytes.len())
    }

    pub fn finish(self) -> Captured {
        Captured { bytes: self.bytes }
    }
}

pub struct Captured {
    pub bytes: Vec<u8>,
}

impl Captured {
    /// The adapter's first line, if it states the grant, and the rest.
    pub fn split_grant(&self) -> (Option<String>, &[u8]) {
        split_line(&self.bytes, GRANT_PREFIX)
    }

    /// Why the adapter ran nothing, if its first line after the grant says so.
    pub fn unsupported(&self) -> Option<String> {
        split_line(self.split_grant().1, UNSUPPORTED_PREFIX).0
    }
}

fn split_line<'a>(bytes: &'a [u8], prefix: &[u8]) -> (Option<String>, &'a [u8]) {
    let line = bytes.strip_prefix(prefix);
    match line.and_then(|rest| Some(rest.split_at(memchr::memchr(b'\n', rest)?))) {
        Some((text, rest)) => (Some(abridge(text)), &rest[1..]),
        None => (None, bytes),
    }
}

pub fn abridge(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy;
    match bytes.len().checked_sub(KEPT_START + KEPT_END) {
        None | Some(0) => text(bytes).into_owned(),
        Some(cut) => {
            let (start, end) = (text(&bytes[..KEPT_START]), text(&bytes[KEPT_START + cut..]));
            format!("{start}\n[{cut} bytes left out]\n{end}")
        }
    }
}
