//! What a fixture makes, so that other keys can be checked against it.

use std::collections::BTreeMap;

use strum::{Display, VariantArray};

use super::fixture_rules::{free_path, link_path, socket_address};
use crate::input::policy::check;
use crate::input::{InputError, Node, suggest};
use crate::model::layout;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum EntryKind {
    Folder,
    File,
    Symlink,
    #[strum(serialize = "hard link")]
    HardLink,
    #[strum(serialize = "named pipe")]
    Pipe,
    Socket,
}

/// Everything that exists once a fixture is laid out, by path or `@name`.
pub struct Contents(BTreeMap<String, EntryKind>);

impl Default for Contents {
    fn default() -> Self {
        let folders = [layout::CELL, layout::TMP].iter().chain(layout::STANDARD_DIRS);
        Contents(folders.map(|path| (path.to_string(), EntryKind::Folder)).collect())
    }
}

impl Contents {
    pub fn named(&self, kinds: &[EntryKind]) -> Vec<&str> {
        let wanted = self.0.iter().filter(|(_, kind)| kinds.contains(kind));
        wanted.map(|(path, _)| path.as_str()).collect()
    }

    /// Fails unless `path`, a value of `key`, is there as one of `kinds`.
    pub fn expect(
        &self,
        place: &Node,
        key: &str,
        path: &str,
        kinds: &[EntryKind],
    ) -> Result<(), InputError> {
        match self.0.get(path) {
            Some(kind) if kinds.contains(kind) => Ok(()),
            Some(kind) => Err(place
                .error(format!("`{key}`: `{path}` is a {kind}"))
                .hint(format!("name a {} of the fixture by its own path", kinds[0]))),
            None => Err(place
                .error(format!("`{key}`: the fixture doesn't make `{path}`"))
                .hint(format!("add it to [fixture], or {}", suggest(path, self.named(kinds))))),
        }
    }

    pub fn add(
        &mut self,
        place: &Node,
        key: &str,
        path: &str,
        kind: EntryKind,
    ) -> Result<(), InputError> {
        let mut claims = vec![(path, kind)];
        if kind == EntryKind::Socket {
            check(place, key, path, socket_address)?;
        }
        if kind != EntryKind::Socket || !path.starts_with('@') {
            check(
                place,
                key,
                path,
                if kind == EntryKind::HardLink { link_path } else { free_path },
            )?;
            let parents = path.match_indices('/').skip(1).map(|(end, _)| &path[..end]);
            claims.extend(parents.map(|parent| (parent, EntryKind::Folder)));
        }
        for (claimed, kind) in claims {
            match self.0.insert(claimed.to_owned(), kind) {
                None => {}
                Some(EntryKind::Folder) if kind == EntryKind::Folder => {}
                Some(earlier) => {
                    return Err(place
                        .error(format!("`{key}`: `{path}` clashes with the {earlier} `{claimed}`"))
                        .hint("give each path one use, and put things only in real folders"));
                }
            }
        }
        Ok(())
    }
}
