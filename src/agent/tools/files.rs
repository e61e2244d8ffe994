//! The built-in file tools. A path is resolved, judged, and then opened with symlinks ruled out,
//! so what is opened is what was judged, whatever is swapped meanwhile.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2};
use nix::sys::stat::{Mode, mkdirat};

use super::{MOST_BYTES, deny};
use crate::model::audit::{Access, FsOp};
use crate::model::policy::Policy;
use crate::sandbox::audit::AuditLog;
use crate::sandbox::grants::{Grants, follow, real};
use crate::sandbox::paths::PathRules;
use crate::sandbox::resolve::Resolver;

pub struct Files {
    rules: PathRules,
    programs: Vec<PathBuf>,
    /// The folders and symlinks that lead to the roots.
    on_the_way: BTreeSet<PathBuf>,
}

impl Files {
    pub fn new(policy: &Policy) -> Result<Self> {
        let Grants { mut rules, granted, .. } = Grants::resolve(policy, Vec::new())?;
        // The controller's own /proc has the key, and its memory.
        rules.forbidden.push("/proc".into());
        let steps =
            granted.iter().flat_map(|root| root.links.iter().map(|it| &it.0).chain([&root.real]));
        let on_the_way = steps.flat_map(|path| path.ancestors()).map(Path::to_owned).collect();
        Ok(Files { rules, programs: real(&follow(&policy.programs)?), on_the_way })
    }

    /// The real path, if the access is allowed.
    fn judge(&self, path: &str, op: FsOp, audit: &AuditLog) -> Result<PathBuf> {
        ensure!(Path::new(path).is_absolute(), "{path} is not an absolute path");
        let mut resolver = Resolver::default();
        let real = resolver.resolve(path.as_ref()).ok().map(|resolved| resolved.real);
        let allowed = |real: &PathBuf| match op {
            FsOp::Read => self.rules.may_read(real),
            _ => self.rules.may_write(real) && !self.programs.contains(real),
        };
        // A path that strays and comes back, like a failure to resolve, would tell what exists outside.
        let is_known = |step: &PathBuf| {
            self.on_the_way.contains(step)
                || self.rules.may_read(step)
                || self.rules.may_write(step)
        };
        let real = real.filter(allowed).filter(|_| resolver.visited().all(is_known));
        real.ok_or_else(|| deny(audit, Access::Fs { op, path: path.to_owned() }))
    }

    /// Each is made in a parent that is open, so that no symlink is followed.
    fn make_folders(&self, folder: &Path) -> Result<()> {
        let (Some(parent), Some(name)) = (folder.parent(), folder.file_name()) else {
            return Ok(());
        };
        if folder.symlink_metadata().is_err() && self.rules.may_write(folder) {
            self.make_folders(parent)?;
            let how = OpenHow::new()
                .flags(OFlag::O_PATH | OFlag::O_CLOEXEC)
                .resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
            mkdirat(openat2(AT_FDCWD, parent, how)?, name, Mode::from_bits_truncate(0o777))?;
        }
        Ok(())
    }

    fn open(&self, path: &str, op: FsOp, flags: OFlag, audit: &AuditLog) -> Result<File> {
        let real = self.judge(path, op, audit)?;
        if flags.contains(OFlag::O_CREAT) {
            self.make_folders(real.parent().unwrap_or(&real))?;
        }
        let mode = Mode::from_bits_truncate(if flags.contains(OFlag::O_CREAT) { 0o666 } else { 0 });
        let flags = flags | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK | OFlag::O_NOCTTY;
        ensure!(
            real.symlink_metadata().ok().is_none_or(|it| it.is_file() || it.is_dir()),
            "{path} is no file or folder"
        );
        let file = File::from(openat2(
            AT_FDCWD,
            &real,
            OpenHow::new().flags(flags).mode(mode).resolve(ResolveFlag::RESOLVE_NO_SYMLINKS),
        )?);
        ensure!(
            flags.contains(OFlag::O_DIRECTORY) || file.metadata()?.is_file(),
            "{path} is not a file"
        );
        audit.allowed(Access::Fs { op, path: real.display().to_string() });
        Ok(file)
    }

    pub fn read(&self, path: &str, audit: &AuditLog) -> Result<String> {
        let mut bytes = Vec::new();
        self.open(path, FsOp::Read, OFlag::O_RDONLY, audit)?
            .take(MOST_BYTES + 1)
            .read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MOST_BYTES, "{path} is larger than 1 MiB");
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn list(&self, path: &str, audit: &AuditLog) -> Result<String> {
        const MOST_NAMES: usize = 10_000;
        let folder = self.open(path, FsOp::Read, OFlag::O_DIRECTORY, audit)?;
        let entries =
            fs::read_dir(format!("/proc/self/fd/{}", folder.as_raw_fd()))?.take(MOST_NAMES + 1);
        let mut names = entries
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect::<Result<Vec<_>>>()?;
        ensure!(names.len() <= MOST_NAMES, "{path} has more than {MOST_NAMES} entries");
        names.sort();
        Ok(names.join("\n"))
    }

    pub fn write(&self, path: &str, text: &str, audit: &AuditLog) -> Result<String> {
        let mut file =
            self.open(path, FsOp::Write, OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_TRUNC, audit)?;
        file.write_all(text.as_bytes())?;
        Ok(format!("wrote {} bytes", text.len()))
    }
}
