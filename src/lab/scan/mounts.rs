//! A table of mounts, the host's or a sandbox's, and where it shows a file of the host.

use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Mounts(Vec<Mount>);

pub struct Mount {
    id: String,
    parent: String,
    pub device: String,
    /// The folder of the device that it shows.
    pub source: PathBuf,
    pub at: PathBuf,
    pub is_writable: bool,
}

/// A file by its device and its path there, which are the same in every table.
#[derive(PartialEq)]
pub struct Object {
    pub device: String,
    pub path: PathBuf,
}

impl Mounts {
    pub fn of_host() -> Self {
        let table = std::fs::read("/proc/self/mountinfo").unwrap_or_default();
        Mounts::parse(String::from_utf8_lossy(&table).lines())
    }

    pub fn parse<'a>(lines: impl Iterator<Item = &'a str>) -> Self {
        let path = |field: &str| field.replace("\\040", " ").replace("\\134", "\\").into();
        let mount = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
            [id, parent, device, source, at, options, ..] => Some(Mount {
                id: id.into(),
                parent: parent.into(),
                device: device.into(),
                source: path(source),
                at: path(at),
                is_writable: options.starts_with("rw"),
            }),
            _ => None,
        };
        Mounts(lines.filter_map(mount).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Mount> {
        self.0.iter()
    }

    /// The mount that a path ends in. The table's order doesn't say which hides which.
    pub fn covering(&self, path: &Path) -> Option<&Mount> {
        let on_the_way = || self.iter().filter(|mount| path.starts_with(&mount.at));
        let depth = |mount: &&Mount| mount.at.components().count();
        let is_top =
            |mount: &&Mount| self.iter().all(|it| it.id != mount.parent || it.id == mount.id);
        let first_child = |parent: &&Mount| {
            on_the_way().filter(|it| it.parent == parent.id && it.id != parent.id).min_by_key(depth)
        };
        let top = on_the_way().filter(is_top).min_by_key(depth);
        std::iter::successors(top, first_child).take(self.0.len()).last()
    }

    pub fn object(&self, path: &Path) -> Option<Object> {
        let mount = self.covering(path)?;
        let path = mount.source.iter().chain(path.strip_prefix(&mount.at).ok()?).collect();
        Some(Object { device: mount.device.clone(), path })
    }

    /// The mounts through which it can be reached.
    pub fn showing(&self, object: &Object) -> Vec<&Mount> {
        let shows = |mount: &&Mount| {
            let rest = object.path.strip_prefix(&mount.source).ok();
            let covering = rest.and_then(|rest| self.covering(&mount.at.join(rest)));
            covering.is_some_and(|it| it.id == mount.id)
        };
        self.iter().filter(|mount| mount.device == object.device).filter(shows).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mount_hides_what_was_below_it_whatever_the_order() {
        let table = [
            "3 2 8:1 /home/a\\040b/.ssh /home/a\\040b/.ssh ro",
            "4 2 0:9 / /home rw",
            "2 1 8:1 / / ro,relatime",
            "5 4 8:1 /home/a\\040b/app /home/app rw",
        ];
        let mounts = Mounts::parse(table.into_iter());
        let shown_at = |path: &str| {
            let showing = mounts.showing(&Object { device: "8:1".into(), path: path.into() });
            showing.iter().map(|it| (it.at.to_str().unwrap(), it.is_writable)).collect::<Vec<_>>()
        };
        assert_eq!(shown_at("/home/a b/.ssh/key"), []);
        assert_eq!(shown_at("/home/a b/app/file"), [("/home/app", true)]);
        assert_eq!(shown_at("/etc/passwd"), [("/", false)]);
    }
}
