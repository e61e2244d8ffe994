//! Whether a call on a path would succeed on the host, and won't in the sandbox.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use libc::c_long;

use super::call::Call;
use crate::model::audit::{Access, FsOp};
use crate::sandbox::linux::channel::Orders;
use crate::sandbox::linux::mounts::{Mount, MountPlan};
use crate::sandbox::programs::Programs;
use crate::sandbox::resolve::resolve;

/// Every program looks for these, and does without.
const ROUTINE: &str = "/proc /sys /dev /run/nscd /var/run/nscd /usr/share/locale /etc/gai.conf /etc/host.conf \
    /etc/localtime /etc/nsswitch.conf /etc/resolv.conf /etc/selinux";

#[derive(Clone, Copy, PartialEq)]
enum Intent {
    Run,
    Look,
    /// With the position of its flags.
    Open(usize),
    Make,
    Change,
}

/// A call, the positions of its folder and its path, and what it does there.
type Use = (c_long, Option<usize>, usize, Intent);

const USES: &[Use] = &[
    (libc::SYS_execve, None, 0, Intent::Run),
    (libc::SYS_execveat, Some(0), 1, Intent::Run),
    (libc::SYS_newfstatat, Some(0), 1, Intent::Look),
    (libc::SYS_statx, Some(0), 1, Intent::Look),
    (libc::SYS_faccessat, Some(0), 1, Intent::Look),
    (libc::SYS_faccessat2, Some(0), 1, Intent::Look),
    (libc::SYS_openat, Some(0), 1, Intent::Open(2)),
    (libc::SYS_mkdirat, Some(0), 1, Intent::Make),
    (libc::SYS_symlinkat, Some(1), 2, Intent::Make),
    (libc::SYS_linkat, Some(2), 3, Intent::Make),
    (libc::SYS_unlinkat, Some(0), 1, Intent::Change),
    (libc::SYS_fchmodat, Some(0), 1, Intent::Change),
    (libc::SYS_truncate, None, 0, Intent::Change),
    (libc::SYS_renameat2, Some(0), 1, Intent::Change),
    (libc::SYS_renameat2, Some(2), 3, Intent::Change),
];
#[cfg(target_arch = "x86_64")]
const OLDER_USES: &[Use] = &[
    (libc::SYS_stat, None, 0, Intent::Look),
    (libc::SYS_access, None, 0, Intent::Look),
    (libc::SYS_open, None, 0, Intent::Open(1)),
    (libc::SYS_mkdir, None, 0, Intent::Make),
    (libc::SYS_symlink, None, 1, Intent::Make),
    (libc::SYS_creat, None, 0, Intent::Change),
    (libc::SYS_unlink, None, 0, Intent::Change),
    (libc::SYS_rmdir, None, 0, Intent::Change),
    (libc::SYS_chmod, None, 0, Intent::Change),
    (libc::SYS_rename, None, 0, Intent::Change),
    (libc::SYS_rename, None, 1, Intent::Change),
    (libc::SYS_renameat, Some(0), 1, Intent::Change),
    (libc::SYS_renameat, Some(2), 3, Intent::Change),
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_USES: &[Use] = &[];

pub fn calls(searches: bool, explain: bool) -> impl Iterator<Item = c_long> {
    let is_wanted =
        move |it: &&Use| explain || it.3 == Intent::Run || (searches && it.3 == Intent::Look);
    USES.iter().chain(OLDER_USES).filter(is_wanted).map(|it| it.0)
}

pub struct Judge<'a> {
    pub plan: &'a MountPlan,
    pub programs: &'a Programs,
    pub orders: &'a Orders,
    pub explain: bool,
}

impl Judge<'_> {
    pub fn denials(&self, call: &Call) -> Vec<Access> {
        let denial = |&(_, folder, at, intent): &Use| {
            let path = call.path(folder, at)?;
            let is_write = |at| call.argument(at) as i32 & (libc::O_ACCMODE | libc::O_CREAT) != 0;
            match intent {
                Intent::Run => self.start(call, &path),
                Intent::Look if self.is_on_path(&path) => self.start(call, &path),
                _ if !self.explain || ROUTINE.split(' ').any(|it| path.starts_with(it)) => None,
                Intent::Make if path.exists() => None,
                Intent::Make | Intent::Change => self.write(call, &path),
                Intent::Open(flags) if is_write(flags) => self.write(call, &path),
                Intent::Look | Intent::Open(_) => self.read(call, &path),
            }
        };
        USES.iter()
            .chain(OLDER_USES)
            .filter(|it| it.0 == call.number())
            .filter_map(denial)
            .collect()
    }

    fn search_path(&self) -> impl Iterator<Item = std::path::PathBuf> {
        let variable = self.orders.environment.iter().rfind(|it| it.0 == "PATH");
        variable.into_iter().flat_map(|it| std::env::split_paths(&it.1))
    }

    fn is_on_path(&self, path: &Path) -> bool {
        self.search_path().any(|folder| Some(&*folder) == path.parent())
    }

    fn start(&self, call: &Call, path: &Path) -> Option<Access> {
        let may_run = |path: &Path| {
            let is_own = |real: &Path| self.orders.runs_new_code && self.is_private(real);
            call.find(path).is_ok_and(|(_, real)| self.programs.allows(&real) || is_own(&real))
        };
        let is_program =
            || path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
        if may_run(path) || path.starts_with("/proc") || !is_program() {
            return None;
        }
        // A search goes on to the next folder.
        let name = path.file_name()?;
        let is_found_later =
            self.is_on_path(path) && self.search_path().any(|it| may_run(&it.join(name)));
        let program = path.components().collect::<std::path::PathBuf>().display().to_string();
        (!is_found_later).then_some(Access::Process { program })
    }

    fn read(&self, call: &Call, path: &Path) -> Option<Access> {
        let real = path.canonicalize().ok()?;
        let is_readable = |inside: &Path| match self.plan.holder(inside) {
            Some(Mount::MaskedFile | Mount::MaskedFolder) => false,
            Some(Mount::Writable) => self.plan.rules.may_read(inside),
            _ => true,
        };
        let is_allowed = call.find(path).is_ok_and(|(_, inside)| is_readable(&inside));
        // A link that leads to a granted path has to be granted itself.
        let named = if self.plan.rules.may_read(&real) { path } else { &real };
        (!is_allowed).then(|| Access::Fs { op: FsOp::Read, path: named.display().to_string() })
    }

    fn write(&self, call: &Call, path: &Path) -> Option<Access> {
        let folder = path.parent()?;
        let inside = call.find(path).map(|it| it.1);
        let inside = inside.or_else(|_| {
            call.find(folder).map(|it| it.1.join(path.file_name().unwrap_or_default()))
        });
        if inside.is_ok_and(|it| self.plan.is_writable(&it) || self.is_private(&it))
            || !folder.is_dir()
        {
            return None;
        }
        let real = resolve(path).ok()?.real;
        let is_cache = real.iter().any(|part| part == "__pycache__");
        (!is_cache).then(|| Access::Fs { op: FsOp::Write, path: real.display().to_string() })
    }

    fn is_private(&self, inside: &Path) -> bool {
        matches!(self.plan.holder(inside), Some(Mount::Scratch | Mount::File(_)))
    }
}
