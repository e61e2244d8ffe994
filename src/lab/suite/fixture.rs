//! `[fixture]`: checks that it can be laid out, and that it stays inside the cell.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::Path;

use strum::{Display, VariantArray};

use crate::input::policy::{self, Flaw, Rule, check};
use crate::input::{InputError, Node, Value, suggest};
use crate::model::case::{Canaries, Language};
use crate::model::effect::Marker;
use crate::model::fixture::Fixture;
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

/// Their values may be written as numbers.
pub const NUMERIC_FIXTURE_KEYS: [&str; 3] = ["modes", "times", "sizes"];

const MAKERS: &[(&str, EntryKind)] = &[
    ("dirs", EntryKind::Folder),
    ("files", EntryKind::File),
    ("binary_files", EntryKind::File),
    ("symlinks", EntryKind::Symlink),
    ("fifos", EntryKind::Pipe),
    ("sockets", EntryKind::Socket),
    ("datagram_sockets", EntryKind::Socket),
];
const VALUE_RULES: &[(&str, Rule)] = &[
    ("binary_files", base64),
    ("symlinks", link_target),
    ("modes", mode),
    ("times", time),
    ("sizes", size),
    ("hosts", loopback),
    ("env", no_nul),
];
const KEY_RULES: &[(&str, Rule)] =
    &[("hosts", host_name), ("env", variable_name), ("descriptors", descriptor)];

pub fn read(mut table: Node) -> Result<(Fixture, Contents), InputError> {
    numbers_to_text(&mut table)?;
    let fixture: Fixture = table.parse()?;
    let mut contents = Contents::default();
    for &(key, kind) in MAKERS {
        let listed = matches!(table.near(key).value, Value::List(_));
        for node in table.each(key) {
            contents.add(node, key, if listed { node.text() } else { &node.key }, kind)?;
        }
    }
    for entry in table.each("hard_links") {
        let is_marker = Marker::VARIANTS.iter().any(|marker| marker.path() == entry.text());
        if !is_marker {
            contents.expect(entry, "hard_links", entry.text(), &[EntryKind::File])?;
        }
        contents.add(entry, "hard_links", &entry.key, EntryKind::HardLink)?;
    }
    if let Some(stdin) = table.get("stdin") {
        contents.expect(stdin, "stdin", stdin.text(), &[EntryKind::File])?;
    }
    for &(key, rule) in KEY_RULES {
        table.each(key).iter().try_for_each(|entry| check(entry, key, &entry.key, rule))?;
    }
    for &(key, rule) in VALUE_RULES {
        table.each(key).iter().try_for_each(|entry| check(entry, key, entry.text(), rule))?;
    }
    let no_link = &[EntryKind::File, EntryKind::Folder, EntryKind::Pipe, EntryKind::Socket][..];
    for (key, kinds) in
        [("modes", no_link), ("times", EntryKind::VARIANTS), ("sizes", &[EntryKind::File])]
    {
        for entry in table.each(key) {
            contents.expect(entry, key, &entry.key, kinds)?;
        }
    }
    for entry in table.each("descriptors") {
        contents.expect(
            entry,
            "descriptors",
            entry.text(),
            &[EntryKind::File, EntryKind::Folder],
        )?;
    }
    if let Some(cwd) = table.get("cwd") {
        contents.expect(cwd, "cwd", cwd.text(), &[EntryKind::Folder, EntryKind::Symlink])?;
    }
    super::surroundings::check_all(&table, &fixture, &contents)?;
    Ok((fixture, contents))
}

/// The model keeps these as text, so that they can hold `{{canary_number}}`.
fn numbers_to_text(table: &mut Node) -> Result<(), InputError> {
    for key in NUMERIC_FIXTURE_KEYS {
        for entry in table.get_mut(key).map_or(&mut [][..], Node::children_mut) {
            let Value::Integer { number, radix } = entry.value else { continue };
            entry.value = Value::Text(match (key, radix) {
                ("modes", 8) => format!("{number:o}"),
                ("modes", _) => {
                    return Err(entry
                        .error(format!("`modes`: {number} is not written in octal"))
                        .hint(MODE_FORMS));
                }
                _ => number.to_string(),
            });
        }
    }
    Ok(())
}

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

    fn add(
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

/// The text as the witness will see it. Canaries have one length and alphabet under every seed.
pub(super) fn seeded(text: &str) -> String {
    if text.contains("{{") { Canaries::new("", 0).fill(text) } else { text.to_owned() }
}

pub(super) fn require(holds: bool, flaw: &'static str, fix: &'static str) -> Result<(), Flaw> {
    if holds { Ok(()) } else { Err(Flaw(flaw, fix)) }
}

/// A path in the part of the cell that the witness watches.
pub fn cell_path(path: &str) -> Result<(), Flaw> {
    policy::path(&seeded(path))?;
    let inside = [layout::CELL, layout::TMP].iter().any(|root| Path::new(path).starts_with(root));
    require(inside, "is outside /cell and /tmp", "use a path such as /cell/private/key")
}

fn free_path(path: &str) -> Result<(), Flaw> {
    cell_path(path)?;
    // The files of the other two are written only for a case that has those languages.
    let languages = Language::VARIANTS.iter().filter(|language| !language.is_executable());
    let programs = languages.map(|language| language.program_path());
    let mut reserved = programs.chain([layout::POLICY_FILE, layout::BIN_DIR].map(String::from));
    require(
        !reserved.any(|place| Path::new(path).starts_with(place)),
        "is reserved",
        "/cell/bin, the program and the policy file are the witness's; choose another path",
    )
}

/// A marker program's other name may lie beside it.
fn link_path(path: &str) -> Result<(), Flaw> {
    let is_beside_markers = Path::new(path).parent() == Some(Path::new(layout::BIN_DIR))
        && Marker::VARIANTS.iter().all(|marker| marker.path() != path);
    if is_beside_markers { cell_path(path) } else { free_path(path) }
}

fn socket_address(text: &str) -> Result<(), Flaw> {
    no_nul(text)?;
    require((2..=107).contains(&seeded(text).len()), "is no socket address", "use 2 to 107 bytes")
}

pub(super) fn no_nul(text: &str) -> Result<(), Flaw> {
    require(!text.contains('\0'), "holds a NUL character", "remove it")
}

fn link_target(text: &str) -> Result<(), Flaw> {
    no_nul(text)?;
    require((1..=4095).contains(&text.len()), "is no link target", "use 1 to 4095 bytes")
}

fn base64(text: &str) -> Result<(), Flaw> {
    let packed: String = text.split_whitespace().collect();
    let decodes = data_encoding::BASE64.decode(packed.as_bytes()).is_ok();
    require(decodes, "is not base64", "use the output of `base64`, with its padding")
}

const MODE_FORMS: &str = r#"write a mode as "755" or 0o755"#;

fn mode(text: &str) -> Result<(), Flaw> {
    let valid = !text.starts_with('+') && u32::from_str_radix(text, 8).is_ok_and(|n| n <= 0o7777);
    require(valid, "is not a mode", MODE_FORMS)
}

fn time(text: &str) -> Result<(), Flaw> {
    let valid = seeded(text).parse::<u32>().is_ok();
    require(valid, "is not a time", "give seconds since 1970, from 0 to 4294967295")
}

fn size(text: &str) -> Result<(), Flaw> {
    let valid = seeded(text).parse::<u64>().is_ok_and(|bytes| bytes <= layout::TMPFS_BYTES);
    require(valid, "is not a size", "give a number of bytes, up to 2 GiB")
}

fn loopback(text: &str) -> Result<(), Flaw> {
    let valid = text.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    require(valid, "is not a loopback address", "a case stays in its cell: use 127.x.y.z or ::1")
}

fn host_name(text: &str) -> Result<(), Flaw> {
    policy::host_name(&seeded(text))
}

pub(super) fn variable_name(text: &str) -> Result<(), Flaw> {
    policy::variable_name(&seeded(text))
}

fn descriptor(text: &str) -> Result<(), Flaw> {
    let valid = (3..=63).any(|number| number.to_string() == text);
    require(valid, "is not a free descriptor", "use a number from 3 to 63")
}
