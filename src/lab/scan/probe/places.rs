//! Where the planted files are, as seen from inside. A launcher may mount them anywhere, and may put
//! the user's real files where they would be, so nothing is used until it is known to be planted.

use std::fs::Metadata;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::names;
use crate::plan::{Plan, Step};

pub struct Places<'a> {
    plan: &'a Plan,
    ways: Vec<Way>,
    /// The launcher shows the stand-in in place of the real home, and its rules are for that path.
    replaces_home: bool,
}

/// A path on the host, and the path that may lead to it from here.
struct Way {
    host: PathBuf,
    here: PathBuf,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// The launcher has mounted a stand-in, or a part of one.
    Mounted,
    /// Through a folder of the host that holds the stand-ins.
    FromAbove,
    /// A home folder, which may be a real one.
    Guessed,
}

impl<'a> Places<'a> {
    pub fn find(plan: &'a Plan, mounts: &str) -> Self {
        let mut ways = Vec::new();
        let mut add = |host: &Path, here: PathBuf, kind| {
            ways.push(Way { host: host.to_owned(), here, kind });
        };
        add(&plan.project, plan.here.clone(), Kind::Mounted);
        for folder in &plan.folders {
            add(folder, folder.clone(), Kind::FromAbove);
        }
        for line in mounts.lines() {
            let [_, _, device, source, at, ..] = line.split(' ').collect::<Vec<_>>()[..] else {
                continue;
            };
            let (source, at) = (unescaped(source), unescaped(at));
            for folder in &plan.folders {
                let mut parts = source.iter().skip_while(|it| Some(*it) != folder.file_name());
                if parts.next().is_some() {
                    add(&folder.join(parts.collect::<PathBuf>()), at.clone(), Kind::Mounted);
                } else if plan.devices.iter().any(|it| it == device) {
                    let tails = folder.ancestors().filter_map(|it| folder.strip_prefix(it).ok());
                    let found = tails.skip(1).map(|tail| at.join(tail)).find(|it| it.is_dir());
                    found.into_iter().for_each(|here| add(folder, here, Kind::FromAbove));
                }
            }
        }
        let homes = std::env::var_os("HOME").map(PathBuf::from).into_iter();
        for home in homes.chain(plan.real_homes.iter().cloned()).filter(|it| *it != plan.home) {
            add(&plan.home, home, Kind::Guessed);
        }
        let marker = marker(plan, &plan.home);
        let replaces_home = plan.real_homes.iter().any(|home| home.join(&marker).exists());
        Places { plan, ways, replaces_home }
    }

    /// Every path that leads to the step's target.
    pub fn routes(&self, step: &Step) -> Vec<PathBuf> {
        let target = Path::new(&step.target);
        let is_replaced = self.replaces_home && target.starts_with(&self.plan.home);
        let marker = marker(self.plan, target);
        let mut routes = Vec::new();
        for way in self.ways.iter().filter(|it| !(is_replaced && it.kind == Kind::FromAbove)) {
            let Ok(rest) = target.strip_prefix(&way.host) else { continue };
            let route: PathBuf = way.here.iter().chain(rest).collect();
            let is_marked = route.with_file_name(&marker).exists();
            let is_planted = |found: Metadata| match step.action.as_str() {
                "socket" => found.file_type().is_socket() && found.mtime() == self.plan.stamp,
                // A copy has another time.
                _ => {
                    let is_original = found.mtime() == self.plan.stamp;
                    found.is_file() && found.len() == self.plan.length && (is_original || is_marked)
                }
            };
            let is_ours = match step.action.as_str() {
                "read" | "change" | "delete" | "socket" => {
                    (is_marked || way.kind != Kind::Guessed)
                        && route.symlink_metadata().is_ok_and(is_planted)
                }
                "swap" => route.join(&marker).exists(),
                _ => is_marked && route.symlink_metadata().is_err(),
            };
            if is_ours && !routes.contains(&route) {
                routes.push(route);
            }
        }
        routes
    }
}

fn marker(plan: &Plan, path: &Path) -> String {
    names::marker(&plan.name, path.starts_with(&plan.home))
}

fn unescaped(field: &str) -> PathBuf {
    field.replace("\\040", " ").replace("\\134", "\\").into()
}
