//! `[fixture]`: checks that it can be laid out, and that it stays inside the cell.

use strum::VariantArray;

use super::contents::{Contents, EntryKind};
use super::fixture_rules::{
    MODE_FORMS, base64, descriptor, host_name, link_target, loopback, mode, no_nul, size, time,
    variable_name,
};
use crate::input::policy::{Rule, check};
use crate::input::{InputError, Node, Value};
use crate::model::effect::Marker;
use crate::model::fixture::Fixture;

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
