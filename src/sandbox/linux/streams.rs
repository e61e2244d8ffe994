//! Decides what the command gets for each standard stream.
//!
//! A descriptor leads past the mounts, and Landlock doesn't guard a file's mode, times, owner or
//! attributes. So the command gets no file of the host's that it could change: it gets the same
//! one opened through a read-only mount, or a pipe.

use std::fs::{File, Metadata};
use std::io::{self, IsTerminal, PipeWriter, Read, Seek, SeekFrom};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::Result;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::unistd::geteuid;

use super::channel::Reopening;
use super::devices;
use super::mounts::{Mount, MountPlan, StandIn};

/// A copy is held in memory.
const LARGEST_COPY: u64 = 16 << 20;
/// The major number of `/dev/tty` and `/dev/ptmx`, which are another device each time that they are opened.
const TERMINAL_ALIASES: u64 = 5;

/// A pipe or terminal from the command, and the stream that it is passed on to.
pub struct Output {
    pub from: File,
    pub to: File,
}

pub struct Streams {
    /// What the first process is given as stdin, stdout and stderr.
    pub given: [OwnedFd; 3],
    pub reopenings: Vec<Reopening>,
    pub outputs: Vec<Output>,
    /// A file given as stdin, whose position must follow that of its stand-in.
    pub input: Option<File>,
    /// Or one that has to be passed on through a pipe.
    pub feed: Option<(File, PipeWriter)>,
}

impl Streams {
    /// Those in `relayed` become a terminal of the sandbox's own.
    pub fn plan(plan: &mut MountPlan, counts_output: bool, relayed: &[u8]) -> Result<Self> {
        let mut planner =
            Planner { plan, relayed, reopenings: Vec::new(), outputs: Vec::new(), feed: None };
        let (stdin, input) = planner.input(Stream::of(0, io::stdin())?)?;
        let (out, err) = (Stream::of(1, io::stdout())?, Stream::of(2, io::stderr())?);
        let are_one_file = out.metadata.is_file() && is_same(&out.metadata, &err.metadata);
        let stdout = planner.output(out, counts_output)?;
        // One pipe for both keeps their order.
        let stderr = if are_one_file && !planner.outputs.is_empty() {
            stdout.try_clone()?
        } else {
            planner.output(err, counts_output)?
        };
        let Planner { reopenings, outputs, feed, .. } = planner;
        Ok(Streams { given: [stdin, stdout, stderr], reopenings, outputs, input, feed })
    }
}

struct Planner<'a> {
    plan: &'a mut MountPlan,
    relayed: &'a [u8],
    reopenings: Vec<Reopening>,
    outputs: Vec<Output>,
    feed: Option<(File, PipeWriter)>,
}

impl Planner<'_> {
    fn input(&mut self, mut stream: Stream) -> Result<(OwnedFd, Option<File>)> {
        if self.relayed.contains(&0) {
            return Ok((io::pipe()?.0.into(), None));
        }
        if !stream.exposes_a_file(self.plan) {
            return Ok((self.as_it_is(stream), None));
        }
        let (pipe, feed) = io::pipe()?;
        if stream.flags.intersects(OFlag::O_WRONLY | OFlag::O_PATH) {
            // It can't be read outside, so it must not be inside.
            return Ok((pipe.into(), None));
        }
        if let Some((stand_in, position)) = stream.seekable_stand_in()? {
            self.reopen(&stream, stand_in, OFlag::O_RDONLY, Some(position));
            return Ok((pipe.into(), Some(stream.file)));
        }
        self.feed = Some((stream.file, feed));
        Ok((pipe.into(), None))
    }

    fn output(&mut self, stream: Stream, is_counted: bool) -> Result<OwnedFd> {
        if self.relayed.contains(&stream.number) {
            return Ok(io::pipe()?.1.into());
        }
        if !is_counted && !stream.exposes_a_file(self.plan) {
            return Ok(self.as_it_is(stream));
        }
        let (from, pipe) = io::pipe()?;
        self.outputs.push(Output { from: OwnedFd::from(from).into(), to: stream.file });
        Ok(pipe.into())
    }

    /// A device stays that device, so that a terminal is still one.
    fn as_it_is(&mut self, stream: Stream) -> OwnedFd {
        let flags = stream.flags & (OFlag::O_ACCMODE | OFlag::O_NONBLOCK | OFlag::O_PATH);
        if stream.is_own() && stream.metadata.file_type().is_char_device() {
            let device = stream.metadata.rdev();
            let is_it = |path: &&str| std::fs::metadata(path).is_ok_and(|it| it.rdev() == device);
            // Its mount can be opened both ways, which must be no more than the stream allows.
            let is_whole_terminal = stream.file.is_terminal()
                && flags.contains(OFlag::O_RDWR)
                && nix::sys::stat::major(device) != TERMINAL_ALIASES;
            if let Some(path) = devices::STATELESS.into_iter().find(is_it) {
                let (number, path, flags) = (stream.number, path.to_owned(), flags.bits());
                self.reopenings.push(Reopening { number, path, flags, position: None });
            } else if is_whole_terminal && let Some(path) = stream.mountable_path() {
                self.reopen(&stream, StandIn::Device(path.to_owned()), flags, None);
            }
        }
        stream.file.into()
    }

    fn reopen(&mut self, stream: &Stream, stand_in: StandIn, flags: OFlag, position: Option<u64>) {
        let (number, path) = (stream.number, format!("/dev/.streams/{}", stream.number));
        self.plan.mounts.insert(path.clone().into(), Mount::Stream(stand_in));
        self.reopenings.push(Reopening { number, path, flags: flags.bits(), position });
    }
}

struct Stream {
    number: u8,
    file: File,
    metadata: Metadata,
    flags: OFlag,
    /// What the kernel calls it, which for a pipe or a socket is no path.
    name: PathBuf,
}

impl Stream {
    fn of(number: u8, stream: impl AsFd) -> Result<Self> {
        let file = File::from(stream.as_fd().try_clone_to_owned()?);
        let flags = OFlag::from_bits_retain(fcntl(&file, FcntlArg::F_GETFL)?);
        let name = std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
        Ok(Stream { number, metadata: file.metadata()?, file, flags, name })
    }

    fn is_own(&self) -> bool {
        self.metadata.uid() == geteuid().as_raw()
    }

    /// Whether the command could change, through it, a file that it may not change.
    fn exposes_a_file(&self, plan: &MountPlan) -> bool {
        let kind = self.metadata.file_type();
        let is_file =
            kind.is_file() || kind.is_block_device() || (kind.is_fifo() && self.name.is_absolute());
        let is_changeable = self.is_own() || self.metadata.mode() & 0o022 != 0;
        is_file && is_changeable && !self.path().is_some_and(|path| plan.is_writable(path))
    }

    fn path(&self) -> Option<&Path> {
        let found = self.name.symlink_metadata().ok()?;
        (self.name.is_absolute() && is_same(&found, &self.metadata)).then_some(&self.name)
    }

    /// Only if the sandbox can open it too, which has none of root's privileges.
    fn mountable_path(&self) -> Option<&Path> {
        let may_search = |folder: &Path| {
            let bit = |it: &Metadata| if it.uid() == geteuid().as_raw() { 0o100 } else { 0o001 };
            folder.metadata().is_ok_and(|it| it.mode() & bit(&it) != 0)
        };
        let needed = if self.metadata.is_file() { 0o400 } else { 0o600 };
        let may_open = self.is_own() && self.metadata.mode() & needed == needed;
        self.path().filter(|path| may_open && path.ancestors().skip(1).all(may_search))
    }

    /// With the position from which to read it.
    fn seekable_stand_in(&mut self) -> io::Result<Option<(StandIn, u64)>> {
        let (true, Ok(position)) = (self.metadata.is_file(), self.file.stream_position()) else {
            return Ok(None);
        };
        // A file of /proc has no length, and its content depends on who opens it.
        if let Some(path) = self.mountable_path().filter(|_| self.metadata.len() > 0) {
            return Ok(Some((StandIn::File(path.to_owned()), position)));
        }
        if self.metadata.len() > LARGEST_COPY {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        self.file.rewind()?;
        (&self.file).take(LARGEST_COPY + 1).read_to_end(&mut bytes)?;
        self.file.seek(SeekFrom::Start(position))?;
        Ok((bytes.len() as u64 <= LARGEST_COPY).then_some((StandIn::Copy(bytes), position)))
    }
}

fn is_same(one: &Metadata, other: &Metadata) -> bool {
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}
