//! The user's toolchains: each folder of PATH, and what its programs need beside it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::project::Project;
use super::system;
use crate::sandbox::git_config::in_home;
use crate::sandbox::resolve::Resolver;

/// A folder that has one of these is a toolchain and nothing else.
const SIGNS: [&str; 6] = ["pyvenv.cfg", "conda-meta", "pkg/tool", "lib/jvm.cfg", "shims", "Cellar"];
/// Of any other folder that holds a `bin`, only these.
const BESIDE_BIN: [&str; 5] = ["lib", "lib64", "libexec", "include", "share"];
/// A project's virtualenv links to these, which are on no PATH.
const INTERPRETERS: [&str; 1] = ["~/.local/share/uv/python"];

struct Finder<'a> {
    project: &'a Project,
    writable: &'a [PathBuf],
    resolver: Resolver,
    system: Vec<PathBuf>,
    /// Each as it is named, and as it really is.
    found: Vec<(PathBuf, PathBuf)>,
}

pub fn on_path(project: &Project, writable: &[PathBuf], is_online: bool) -> Vec<PathBuf> {
    let (resolver, system) = (Resolver::default(), system::programs());
    let mut finder = Finder { project, writable, resolver, system, found: Vec::new() };
    let path = std::env::var_os("PATH").unwrap_or_default();
    for folder in std::env::split_paths(&path).filter(|folder| folder.is_absolute()) {
        let folder: PathBuf = folder.components().collect();
        if folder == system::cargo_home().join("bin") {
            finder.add(
                std::env::var_os("RUSTUP_HOME").map_or_else(|| in_home("~/.rustup"), PathBuf::from),
            );
            // Read-only, Cargo could download nothing. With a network it gets an empty one of its own.
            let caches = ["registry", "git"].into_iter().filter(|_| !is_online);
            caches.for_each(|cache| _ = finder.add(system::cargo_home().join(cache)));
        }
        if finder.add_programs(&folder) {
            finder.follow_links(&folder);
        }
    }
    INTERPRETERS.into_iter().for_each(|folder| _ = finder.add(in_home(folder)));
    finder.found.into_iter().map(|found| found.0).collect()
}

impl Finder<'_> {
    /// Returns whether the folder is new, and granted.
    fn add_programs(&mut self, folder: &Path) -> bool {
        let is_bin = ["bin", "sbin", "shims", "condabin"].iter().any(|name| folder.ends_with(name));
        let prefix = folder.parent().filter(|_| is_bin && self.real_if_new(folder).is_some());
        let Some(prefix) = prefix else {
            return !folder.join(".git").exists() && self.add(folder.to_owned());
        };
        let is_personal = self.holds_home(prefix) || prefix.ends_with(".local");
        let is_whole =
            SIGNS.iter().any(|sign| prefix.join(sign).exists()) || prefix.ends_with(".volta");
        if !is_personal && is_whole && self.add(prefix.to_owned()) {
            return true;
        }
        let beside: &[&str] = match prefix {
            _ if prefix.ends_with(".local") => &["lib"],
            // The scripts of another project, or of the home.
            _ if is_personal || prefix.join(".git").exists() => &[],
            _ => &BESIDE_BIN,
        };
        let is_granted = self.add(folder.to_owned());
        beside.iter().filter(|_| is_granted).for_each(|name| _ = self.add(prefix.join(name)));
        is_granted
    }

    /// Installers such as pipx put only a link on PATH.
    fn follow_links(&mut self, folder: &Path) {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        for link in entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_symlink())) {
            let is_program =
                |it: fs::Metadata| it.is_file() && it.permissions().mode() & 0o111 != 0;
            let Some(program) = self.real_if_new(&link.path()) else { continue };
            match program.parent() {
                _ if !program.metadata().is_ok_and(is_program) => {}
                Some(bin) if bin.ends_with("bin") => _ = self.add_programs(bin),
                _ => _ = self.add(link.path()),
            }
        }
    }

    fn add(&mut self, path: PathBuf) -> bool {
        let real = self.real_if_new(&path);
        real.map(|real| self.found.push((path, real))).is_some()
    }

    /// None if it is absent, granted already, too wide, or at the mercy of a confined program.
    fn real_if_new(&mut self, path: &Path) -> Option<PathBuf> {
        let is_in =
            |roots: &[PathBuf], path: &Path| roots.iter().any(|root| path.starts_with(root));
        let is_in_home = is_in(&self.project.homes, path);
        if is_in(&self.system, path) && !is_in_home {
            return None;
        }
        let resolved = self.resolver.resolve(path).ok().filter(|it| it.missing_from.is_none())?;
        let real = resolved.real;
        let is_planted = resolved.links.iter().any(|link| is_in(self.writable, &link.0));
        let is_known = self.found.iter().any(|it| real.starts_with(&it.1))
            || (is_in(&self.system, &real) && !is_in_home);
        let is_wide = self.holds_home(&real)
            || self.project.root.starts_with(&real)
            || real == Path::new("/tmp");
        let is_plain = !path.iter().any(|part| part == "..");
        (is_plain && !is_planted && !is_known && !is_wide && !is_in(self.writable, &real))
            .then_some(real)
    }

    fn holds_home(&self, folder: &Path) -> bool {
        folder.parent().is_none() || self.project.homes.iter().any(|home| home.starts_with(folder))
    }
}
