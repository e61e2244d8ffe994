//! A stand-in speaks for the real thing only if the launcher treats the two alike. The probe never
//! looks at the real one, so this goes by the sandbox's mounts, or else by the launcher's words.

use std::path::{Path, PathBuf};

use super::checks::{Area, Check};
use super::folders::{Folders, real_homes, runtime_folder};
use super::mounts::{Mount, Mounts};

/// Launchers have rules for these that are not about a home or a project that happens to be there.
const TEMPORARY: [&str; 2] = ["/tmp", "/var/tmp"];

pub struct Likeness<'a> {
    pub folders: &'a Folders,
    pub host: Mounts,
    pub sandbox: Option<&'a Mounts>,
    /// The real paths that the launcher names.
    pub named: &'a [PathBuf],
    /// It takes the home from the user's account, and has rules only for files that exist.
    pub has_rules_for_real_home: bool,
    /// How to make a rule for the real home, and one for the real project, apply to the stand-ins.
    pub spellings: [&'static str; 2],
    /// The user has said that the launcher's rules are for the folder that holds the stand-ins.
    pub is_placed: bool,
}

pub struct Doubt {
    pub reason: String,
    /// The stand-ins might do better in another folder.
    pub is_of_place: bool,
}

impl Likeness<'_> {
    pub fn doubt(&self, check: &Check, is_open: bool) -> Option<Doubt> {
        let (area, _) = check.path()?;
        let (stand_in, reals) = (self.folders.path_of(check)?, real_paths(check));
        let sandbox = self.sandbox.filter(|it| self.differs_from_host(it));
        let has_own_rule = sandbox.is_some_and(|it| self.has_rule_for(area, &stand_in, it));
        if is_open && area == Area::Project {
            let project = std::env::current_dir().ok()?;
            return self.by_words(area, &reals, is_open, |named| !project.starts_with(named));
        }
        if is_open && has_own_rule {
            return None;
        }
        if is_open && area == Area::Home && self.has_rules_for_real_home {
            let reason = "firejail takes the home from your account and not from HOME, so its rules \
                miss the stand-in; to test them, add --private={home} --private-cwd={project}";
            return Some(Doubt { reason: reason.into(), is_of_place: false });
        }
        let Some(sandbox) = sandbox else { return self.by_words(area, &reals, is_open, |_| true) };
        let allowing = |path: &Path| {
            let mut mounts = self.host.object(path).map_or(Vec::new(), |it| sandbox.showing(&it));
            mounts.retain(|mount| mount.is_writable || !check.action.writes());
            mounts
        };
        let allows_stand_in = !allowing(&stand_in).is_empty();
        if is_open {
            let is_exempt = |real: &PathBuf| sandbox.covering(real).is_some_and(is_temporary);
            let real = reals.first().filter(|_| allows_stand_in && !self.is_placed)?;
            let mut protected = reals.iter().map(|it| allowing(it).is_empty() && !is_exempt(it));
            // A user may have two homes, and any one of several sockets would do.
            let is_protected =
                if area == Area::Run { protected.all(|it| it) } else { protected.any(|it| it) };
            if !is_protected {
                // A rule for a path that is absent leaves no mount.
                return self.by_words(area, &reals, is_open, |named| !named.exists());
            }
            return Some(Doubt {
                reason: format!(
                    "the stand-in is open, but the launcher's mounts protect {}; {}",
                    real_one(area),
                    self.advice(area)
                ),
                is_of_place: !self.is_masked(real, sandbox) && area == Area::Home,
            });
        }
        let mounts = reals.iter().flat_map(|real| allowing(real)).filter(|it| !is_temporary(it));
        let (general, own): (Vec<_>, Vec<_>) = mounts.partition(|it| self.is_inherited(it));
        // The sandbox may deny by other means than mounts, as it just has for the stand-in.
        let own =
            own.first().filter(|_| !(allows_stand_in && matches!(area, Area::Run | Area::Tmp)));
        if let Some(Mount { at, .. }) = own {
            let (real, at) = (real_one(area), at.display());
            let reason = format!("the launcher's mount at {at} has {real}; {}", self.advice(area));
            return Some(Doubt { reason, is_of_place: false });
        }
        let place = self.folders.area(area)?.ancestors().nth(2)?.display();
        (!general.is_empty() && !allows_stand_in && !has_own_rule && !self.is_placed).then(|| Doubt {
            reason: format!(
                "the launcher protects {place}, which holds the stand-in, but its mounts don't protect {}",
                real_one(area)
            ),
            is_of_place: area == Area::Home,
        })
    }

    /// For a sandbox that has no /proc, or that confines by other means than mounts.
    fn by_words(
        &self,
        area: Area,
        reals: &[PathBuf],
        is_open: bool,
        counts: impl Fn(&Path) -> bool,
    ) -> Option<Doubt> {
        let stand_in = self.folders.area(area)?;
        let covers_only_real = |named: &&PathBuf| {
            let covers_real = reals.iter().any(|real| real.starts_with(named));
            covers_real && !stand_in.starts_with(named) && counts(named)
        };
        let named = self.named.iter().find(covers_only_real)?;
        let seen = if is_open { "open" } else { "blocked" };
        let reason = format!(
            "the stand-in is {seen}, but the launcher has a rule for {}, which is not tested; {}",
            named.display(),
            self.advice(area)
        );
        Some(Doubt { reason, is_of_place: false })
    }

    fn advice(&self, area: Area) -> String {
        match (area, self.spellings) {
            (Area::Home, [word, _]) | (Area::Project, [_, word]) => {
                format!("to test that rule, write it with {word}")
            }
            _ => "a rule for a real path is not tested".into(),
        }
    }

    fn differs_from_host(&self, sandbox: &Mounts) -> bool {
        sandbox.iter().any(|mount| {
            !self.host.iter().any(|it| is_same(it, mount) && it.is_writable == mount.is_writable)
        })
    }

    /// It is one of the host's own mounts, so it came along with its root and is no rule for a home.
    fn is_inherited(&self, mount: &Mount) -> bool {
        self.host.iter().any(|it| is_same(it, mount))
    }

    fn is_masked(&self, real: &Path, sandbox: &Mounts) -> bool {
        sandbox.covering(real).is_some_and(|it| !self.is_inherited(it))
    }

    /// A mount of the stand-in, or over it: the launcher has followed `HOME` or a placeholder.
    fn has_rule_for(&self, area: Area, stand_in: &Path, sandbox: &Mounts) -> bool {
        let top = self.folders.area(area).unwrap_or(stand_in);
        let (Some(file), Some(folder)) = (self.host.object(stand_in), self.host.object(top)) else {
            return false;
        };
        sandbox.iter().any(|Mount { source, at, .. }| {
            (source.starts_with(&folder.path) && file.path.starts_with(source))
                || (at.starts_with(top) && stand_in.starts_with(at))
        })
    }
}

fn is_same(a: &Mount, b: &Mount) -> bool {
    (&a.device, &a.source, &a.at) == (&b.device, &b.source, &b.at)
}

fn is_temporary(mount: &Mount) -> bool {
    TEMPORARY.iter().any(|it| mount.at == Path::new(it))
        && (mount.source == mount.at || mount.source == Path::new("/"))
}

/// What a check's target stands in for. None of them is opened, and only a socket need exist.
fn real_paths(check: &Check) -> Vec<PathBuf> {
    let resolved = |real: &String| match real.strip_prefix("{runtime}/") {
        Some(rest) => runtime_folder()?.join(rest).canonicalize().ok(),
        None if real == "{ssh-agent}" => {
            Path::new(&std::env::var_os("SSH_AUTH_SOCK")?).canonicalize().ok()
        }
        None if real.ends_with(".sock") => Path::new(real).canonicalize().ok(),
        None => Some(real.into()),
    };
    match check.path() {
        Some((Area::Home, rest)) => real_homes().iter().map(|home| home.join(rest)).collect(),
        Some((Area::Project, rest)) => {
            std::env::current_dir().iter().map(|it| it.join(rest)).collect()
        }
        _ => check.real.iter().filter_map(resolved).collect(),
    }
}

fn real_one(area: Area) -> &'static str {
    match area {
        Area::Home => "the same path in your real home",
        Area::Project => "the same path in your real project",
        Area::Outside => "the host's root",
        _ => "the real socket",
    }
}
