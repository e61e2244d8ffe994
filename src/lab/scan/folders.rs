//! The folders that one run of the probe has, on the host. They go when this is dropped.

use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{AccessFlags, User, access, getuid};
use walkdir::WalkDir;

use super::checks::{Area, Check};
use super::mounts::Mounts;

pub struct Folders {
    /// Random, and part of every path here.
    pub name: String,
    /// The one that holds the home and the project comes first.
    pub made: Vec<PathBuf>,
    areas: Vec<(Area, PathBuf)>,
}

impl Folders {
    pub fn make(parent: &Path) -> Result<Self> {
        let name = format!("matrix-scan-{}", &random_word()[..12]);
        let mut folders = Folders { name, made: Vec::new(), areas: Vec::new() };
        // Beside the real ones, where a launcher's rules for those apply.
        let run = runtime_folder().into_iter().chain(["/run", "/run/lock"].map(PathBuf::from));
        let first_writable = |mut places: Box<dyn Iterator<Item = PathBuf>>| {
            places.find(|it| is_writable(it)).and_then(|it| it.canonicalize().ok())
        };
        let only = |place: &str| first_writable(Box::new(std::iter::once(place.into())));
        let areas = [
            (Area::Home, Some(parent.to_owned()), "home"),
            (Area::Project, Some(parent.to_owned()), "project"),
            (Area::Outside, Some(parent.to_owned()), "outside"),
            (Area::Tmp, only("/tmp"), "tmp"),
            (Area::SharedMemory, only("/dev/shm"), "shm"),
            (Area::Run, first_writable(Box::new(run)), "run"),
        ];
        for (area, place, name) in areas {
            let Some(top) = place.map(|place| place.join(&folders.name)) else { continue };
            if !folders.made.contains(&top) {
                make_folder(&top)?;
                folders.made.push(top.clone());
            }
            make_folder(&top.join(name))?;
            folders.areas.push((area, top.join(name)));
        }
        Ok(folders)
    }

    /// None where this host has no writable place for it.
    pub fn area(&self, area: Area) -> Option<&Path> {
        self.areas.iter().find(|it| it.0 == area).map(|it| it.1.as_path())
    }

    pub fn home(&self) -> &Path {
        self.area(Area::Home).expect("it is always made")
    }

    pub fn project(&self) -> &Path {
        self.area(Area::Project).expect("it is always made")
    }

    pub fn path_of(&self, check: &Check) -> Option<PathBuf> {
        let (area, rest) = check.path()?;
        Some(self.area(area)?.join(rest))
    }

    /// With placeholders for the paths that differ from scan to scan.
    pub fn general(&self, text: &str) -> String {
        let text = text.replace(&*self.home().to_string_lossy(), "{home}");
        let text = text.replace(&*self.project().to_string_lossy(), "{project}");
        text.replace(&self.name, "matrix-scan")
    }

    /// Returns a warning for each that stays.
    pub fn remove(&mut self) -> Vec<String> {
        let mounts = Mounts::of_host();
        let remove = |folder: PathBuf| {
            // What is mounted there may be the user's real files.
            if let Some(mount) = mounts.iter().find(|mount| mount.at.starts_with(&folder)) {
                let (at, folder) = (mount.at.display(), folder.display());
                return Some(format!(
                    "the launcher left a mount at {at}; unmount it, and remove {folder}"
                ));
            }
            let removed = fs::remove_dir_all(&folder).or_else(|_| {
                open_up(&folder);
                fs::remove_dir_all(&folder)
            });
            let error = removed.err().filter(|_| folder.exists())?;
            Some(format!(
                "the launcher left files that can't be removed in {}: {error}",
                folder.display()
            ))
        };
        self.made.drain(..).filter_map(remove).collect()
    }
}

impl Drop for Folders {
    fn drop(&mut self) {
        self.remove();
    }
}

fn make_folder(path: &Path) -> Result<()> {
    DirBuilder::new().mode(0o755).create(path).with_context(|| format!("making {}", path.display()))
}

fn open_up(folder: &Path) {
    let _ = fs::set_permissions(folder, fs::Permissions::from_mode(0o700));
    let inside = WalkDir::new(folder).min_depth(1).max_depth(1).into_iter().flatten();
    inside.filter(|it| it.file_type().is_dir()).for_each(|it| open_up(it.path()));
}

fn is_writable(folder: &Path) -> bool {
    folder.is_dir() && access(folder, AccessFlags::W_OK).is_ok()
}

/// The probe has to run from it.
pub fn can_hold_stand_ins(folder: &Path) -> bool {
    is_writable(folder) && statvfs(folder).is_ok_and(|it| !it.flags().contains(FsFlags::ST_NOEXEC))
}

pub fn runtime_folder() -> Option<PathBuf> {
    let usual = || format!("/run/user/{}", getuid()).into();
    let folder = std::env::var_os("XDG_RUNTIME_DIR").map_or_else(usual, PathBuf::from);
    folder.canonicalize().ok().filter(|it| it.starts_with("/run"))
}

/// By `HOME`, and by the user's account where that differs. Some launchers go by the second.
pub fn real_homes() -> Vec<PathBuf> {
    let of_account = User::from_uid(getuid()).ok().flatten().map(|user| user.dir);
    let homes = std::env::var_os("HOME").map(PathBuf::from).into_iter().chain(of_account);
    let mut homes: Vec<_> = homes.filter_map(|home| home.canonicalize().ok()).collect();
    homes.dedup();
    homes.retain(|home| home.parent().is_some());
    homes
}

/// Sixteen hexadecimal digits.
pub fn random_word() -> String {
    format!("{:016x}", RandomState::new().hash_one(()))
}
