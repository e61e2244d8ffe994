//! Plans the sandbox's filesystem: an empty, read-only root that gains only what is granted.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use nix::unistd::geteuid;

use super::devices;
use super::placeholder::Placeholder;
use crate::model::confinement::Confinement;
use crate::model::policy::Policy;
use crate::sandbox::audit_file::{MountAccess, MountSummary};
use crate::sandbox::developer;
use crate::sandbox::git_config;
use crate::sandbox::grants::{Grants, follow, real};
use crate::sandbox::paths::PathRules;
use crate::sandbox::programs::Programs;
use crate::sandbox::resolve::{Resolved, resolve};

/// Under `/dev`, which is always the sandbox's own, so that no grant can collide with it.
pub const SCRATCH: &str = "/dev/shm";
pub const SCRATCH_HOME: &str = "/dev/shm/home";
pub const SCRATCH_TMP: &str = "/dev/shm/tmp";

const LIBRARIES: &[&str] = &[
    "/usr/lib",
    "/usr/lib64",
    "/lib",
    "/lib64",
    "/usr/local/lib",
    "/etc/ld.so.cache",
    "/usr/share/zoneinfo",
];
/// The programs in a folder may be links by way of these.
const PROGRAM_LINKS: &[&str] = &["/bin", "/sbin", "/etc/alternatives"];
/// Added when the policy grants a host, and for a developer.
const CERTIFICATES: &[&str] = &[
    "/etc/ssl/certs",
    "/usr/share/ca-certificates",
    "/etc/pki/tls/certs",
    "/etc/pki/ca-trust/extracted",
];

pub enum Mount {
    ReadOnly,
    Writable,
    /// A part of a writable root that is mounted on itself, so that it can't be renamed or removed.
    Pinned,
    /// The same, and read-only.
    Guarded,
    /// A read-only file with this content, in place of whatever the host has.
    Copy(Vec<u8>),
    /// The same where the host's folder isn't there, so that no mount is needed.
    File(Vec<u8>),
    Symlink(PathBuf),
    MaskedFile,
    MaskedFolder,
    Proc,
    Dev,
    Scratch,
    Stream(StandIn),
}

/// What a standard stream is opened from. The paths are the host's.
pub enum StandIn {
    File(PathBuf),
    Copy(Vec<u8>),
    Device(PathBuf),
}

pub struct MountPlan {
    /// By real path, which puts a parent before what lies in it.
    pub mounts: BTreeMap<PathBuf, Mount>,
    pub rules: PathRules,
    /// Where `HOME` and `TMPDIR` are, inside.
    pub home: PathBuf,
    pub tmp: PathBuf,
    placeholders: Vec<Placeholder>,
}

impl MountPlan {
    pub fn new(confinement: &Confinement, programs: &Programs, hosts_file: String) -> Result<Self> {
        let policy = &confinement.policy;
        let has_certificates = confinement.developer || !policy.network_hosts.is_empty();
        let certificates = CERTIFICATES.iter().filter(|_| has_certificates);
        let system =
            LIBRARIES.iter().chain(certificates).filter_map(|path| resolve(path.as_ref()).ok());
        let links = PROGRAM_LINKS.iter().filter(|_| !programs.folders.is_empty());
        let links = links.filter_map(|path| resolve(path.as_ref()).ok());
        let links =
            links.filter(|it| it.real.starts_with("/etc") || programs.is_in_folder(&it.real));
        let mut readable = follow(&confinement.runtime_roots)?;
        readable.extend(system.chain(links).chain(programs.folders.iter().cloned()));
        let Grants { rules, granted, read_only, forbidden } = Grants::resolve(policy, readable)?;

        let own = [("/proc", Mount::Proc), ("/dev", Mount::Dev), (SCRATCH, Mount::Scratch)];
        let mounts = own.into_iter().map(|(path, mount)| (path.into(), mount)).collect();
        let (home, tmp) = (SCRATCH_HOME.into(), SCRATCH_TMP.into());
        let mut plan = MountPlan { mounts, rules, home, tmp, placeholders: Vec::new() };
        let home =
            confinement.developer.then(|| plan.add_private_folders(policy)).transpose()?.flatten();
        for grant in &granted {
            plan.grant(&grant.real)?;
        }
        for Resolved { real, .. } in &programs.executables {
            let copy = programs.copies.get(real);
            if copy.is_some() || !programs.is_in_folder(real) {
                plan.add_executable(real, copy)?;
            }
        }
        let paths = granted.iter().chain(&programs.executables).chain(&home);
        for (link, target) in paths.flat_map(|path| &path.links) {
            if plan.is_own(link) && !plan.rules.is_forbidden(link) {
                plan.mounts.insert(link.clone(), Mount::Symlink(target.clone()));
            }
        }
        plan.add_hosts_file(
            hosts_file + if confinement.developer { "127.0.0.1 sandbox\n" } else { "" },
        );
        let included = git_config::included_by(&plan.rules.read_only);
        for path in &read_only {
            plan.guard(path, &included)
                .with_context(|| format!("read_only_roots: {}", path.real.display()))?;
        }
        for path in &forbidden {
            plan.mask(path).with_context(|| format!("forbidden_roots: {}", path.real.display()))?;
        }
        if confinement.developer {
            let held = plan.placeholders.iter().map(|it| it.path.as_path());
            let files = developer::git_files(&plan.home, held)
                .into_iter()
                .chain(developer::accounts(&plan.home));
            for (path, text) in files {
                if plan.is_own(&path) && !plan.mounts.contains_key(&path) {
                    plan.mounts.insert(path, Mount::File(text.into_bytes()));
                }
            }
        }
        Ok(plan)
    }

    /// An empty /tmp and home where the host has its own, unless those are granted. Returns the home.
    fn add_private_folders(&mut self, policy: &Policy) -> Result<Option<Resolved>> {
        let home =
            std::env::home_dir().filter(|it| it.is_absolute()).and_then(|it| resolve(&it).ok());
        let is_usable = |it: &Resolved| {
            it.missing_from.is_none() && it.real.parent().is_some() && !it.real.starts_with("/dev")
        };
        let home = home.filter(is_usable);
        let read = real(&follow(&policy.filesystem_roots)?);
        let is_granted =
            |path: &Path| self.rules.may_write(path) || read.iter().any(|it| it == path);
        let is_readable = |path: &Path| read.iter().any(|root| path.starts_with(root));
        let mut private: Vec<_> =
            [PathBuf::from("/tmp")].into_iter().filter(|it| !is_granted(it)).collect();
        if !private.is_empty() || self.rules.may_write("/tmp".as_ref()) {
            self.tmp = "/tmp".into();
        }
        if let Some(Resolved { real, .. }) = &home {
            private.extend((!is_granted(real) && !is_readable(real)).then(|| real.clone()));
            self.home = real.clone();
        }
        for folder in private {
            // Landlock's leave to read a folder holds for the mounts in it too.
            if let Some(root) = self.rules.write_only.iter().find(|root| root.starts_with(&folder))
            {
                bail!(
                    "write_only_roots: with `developer`, {} can't lie in {}",
                    root.display(),
                    folder.display()
                );
            }
            self.mounts.insert(folder, Mount::Scratch);
        }
        Ok(home)
    }

    /// It is in a folder that the sandbox has made, and none of the host's.
    fn is_own(&self, path: &Path) -> bool {
        matches!(self.holder(path), None | Some(Mount::Scratch))
    }

    /// The mount through which `path` is seen.
    pub fn holder(&self, path: &Path) -> Option<&Mount> {
        path.ancestors().find_map(|ancestor| self.mounts.get(ancestor))
    }

    fn grant(&mut self, path: &Path) -> Result<()> {
        ensure!(
            path != Path::new(SCRATCH),
            "{SCRATCH} is the sandbox's own scratch; grant a folder inside it"
        );
        let mount = match (self.holder(path), self.rules.may_write(path)) {
            // The sandbox's own stand in for the host's, which would undo its isolation.
            (Some(Mount::Proc | Mount::Dev), _) => return Ok(()),
            (Some(Mount::Writable), _) | (Some(Mount::ReadOnly), false) => return Ok(()),
            (_, true) => Mount::Writable,
            (_, false) => Mount::ReadOnly,
        };
        self.mounts.insert(path.to_owned(), mount);
        Ok(())
    }

    /// Read-only even inside a writable root, or its content could be changed to any program's.
    fn add_executable(&mut self, path: &Path, copy: Option<&Vec<u8>>) -> Result<()> {
        ensure!(
            !self.rules.is_forbidden(path),
            "{} must be executed, but is in forbidden_roots",
            path.display()
        );
        match (copy, self.holder(path)) {
            (None, Some(Mount::ReadOnly)) => return Ok(()),
            (Some(bytes), _) => self.mounts.insert(path.to_owned(), Mount::Copy(bytes.clone())),
            (None, _) => self.mounts.insert(path.to_owned(), Mount::ReadOnly),
        };
        Ok(())
    }

    fn add_hosts_file(&mut self, text: String) {
        let path = Path::new("/etc/hosts");
        let mount = match self.holder(path) {
            _ if self.rules.is_forbidden(path) => return,
            None => Mount::File(text.into_bytes()),
            Some(Mount::ReadOnly) if path.symlink_metadata().is_ok_and(|it| it.is_file()) => {
                Mount::Copy(text.into_bytes())
            }
            Some(_) => return,
        };
        self.mounts.insert(path.to_owned(), mount);
    }

    fn mask(&mut self, forbidden: &Resolved) -> Result<()> {
        // Nothing can be mounted on a symlink, so the command could put its own file there.
        if let Some((link, _)) = forbidden.links.iter().find(|(link, _)| self.rules.may_write(link))
        {
            let link = link.display();
            bail!(
                "the symlink {link} lies in a writable root and could be replaced; forbid its target instead"
            );
        }
        let (path, is_absent) = place_for(forbidden);
        match (self.holder(path), is_absent) {
            (Some(Mount::Proc | Mount::Dev), _) => {
                bail!("the sandbox has its own /proc and /dev, which can't be masked")
            }
            (Some(Mount::Writable | Mount::Pinned), true) => {
                self.placeholders.push(Placeholder::hold(path, None).context("holding its place")?);
            }
            (Some(Mount::Writable | Mount::Pinned | Mount::ReadOnly | Mount::Guarded), false) => {}
            // It isn't in the sandbox, and nothing in there can make it.
            _ => return Ok(()),
        }
        self.pin_parents(path);
        self.mounts.insert(
            path.to_owned(),
            if path.is_dir() { Mount::MaskedFolder } else { Mount::MaskedFile },
        );
        Ok(())
    }

    fn guard(&mut self, read_only: &Resolved, included_by_git: &[PathBuf]) -> Result<()> {
        for (link, _) in &read_only.links {
            self.pin_parents(link);
            self.pin(link);
        }
        let (path, is_absent) = place_for(read_only);
        if !self.is_writable(path) {
            return Ok(());
        }
        if is_absent {
            let is_others = path
                .parent()
                .and_then(|it| it.metadata().ok())
                .is_some_and(|it| it.uid() != geteuid().as_raw());
            match Placeholder::hold(path, git_config::inert_content(path, included_by_git)) {
                Ok(held) => self.placeholders.push(held),
                // Nor can the command make it.
                Err(error) if error.kind() == ErrorKind::ReadOnlyFilesystem => return Ok(()),
                Err(error) if error.kind() == ErrorKind::PermissionDenied && is_others => {
                    return Ok(());
                }
                Err(error) => return Err(error).context("holding its place"),
            }
        }
        self.pin_parents(path);
        self.mounts.insert(path.to_owned(), Mount::Guarded);
        Ok(())
    }

    /// A mount point can't be renamed. Otherwise the path would be unprotected in the next run.
    fn pin_parents(&mut self, path: &Path) {
        path.ancestors().skip(1).for_each(|parent| self.pin(parent));
    }

    fn pin(&mut self, path: &Path) {
        if self.is_writable(path) {
            self.mounts.entry(path.to_owned()).or_insert(Mount::Pinned);
        }
    }

    /// The caller's, if it is granted.
    pub fn working_directory(&self) -> PathBuf {
        let current = std::env::current_dir().ok();
        let exists_inside = |path: &PathBuf| match self.holder(path) {
            Some(holder) => {
                (self.rules.may_read(path) || self.rules.may_write(path))
                    && !matches!(holder, Mount::Proc | Mount::Dev | Mount::Scratch)
            }
            None => self.mounts.keys().any(|mount| mount.starts_with(path)),
        };
        current.filter(exists_inside).unwrap_or_else(|| self.home.clone())
    }

    pub fn is_writable(&self, path: &Path) -> bool {
        matches!(self.holder(path), Some(Mount::Writable | Mount::Pinned))
    }

    /// The host's devices, as they are called inside, if the command would own any.
    pub fn own_devices(&self) -> Vec<String> {
        let is_device = |mount: &Mount| matches!(mount, Mount::Stream(StandIn::Device(_)));
        let streams = self.mounts.iter().filter(|(_, mount)| is_device(mount));
        let mut own: Vec<_> = streams.map(|(path, _)| path.display().to_string()).collect();
        let user = geteuid().as_raw();
        let is_own = |path| std::fs::metadata(path).is_ok_and(|it| it.uid() == user);
        if !own.is_empty() || devices::STATELESS.into_iter().any(is_own) {
            own.extend(devices::STATELESS.into_iter().chain(devices::TERMINALS).map(String::from));
        }
        own
    }

    /// The paths of the mounts of one kind.
    pub fn paths(&self, is_wanted: impl Fn(&Path, &Mount) -> bool) -> Vec<OsString> {
        self.mounts
            .iter()
            .filter(|(path, mount)| is_wanted(path, mount))
            .map(|it| it.0.into())
            .collect()
    }

    pub fn summary(&self) -> Vec<MountSummary> {
        let access = |mount: &Mount| match mount {
            Mount::ReadOnly | Mount::Guarded => Some(MountAccess::Read),
            Mount::Writable | Mount::Pinned => Some(MountAccess::Write),
            Mount::Copy(_) | Mount::File(_) => Some(MountAccess::Copy),
            Mount::MaskedFile | Mount::MaskedFolder => Some(MountAccess::Masked),
            Mount::Proc | Mount::Dev | Mount::Scratch => Some(MountAccess::Private),
            Mount::Symlink(_) | Mount::Stream(_) => None,
        };
        let line = |(path, mount): (&PathBuf, _)| {
            Some(MountSummary { path: path.display().to_string(), access: access(mount)? })
        };
        self.mounts.iter().filter_map(line).collect()
    }
}

/// What to mount on, and whether it has to be made: the path, or the first part of it that is absent.
fn place_for(path: &Resolved) -> (&Path, bool) {
    let held = path.real.ancestors().find(|path| Placeholder::is_at(path));
    let absent = held.or(path.missing_from.as_deref());
    (absent.unwrap_or(&path.real), absent.is_some())
}
