//! The keys of `[fixture]` that are no files: the network, the neighbour and shared memory.

use std::net::IpAddr;

use super::contents::{Contents, EntryKind};
use super::fixture_rules::{no_nul, require, seeded, variable_name};
use crate::input::policy::{self, Flaw, check};
use crate::input::{InputError, Node, suggest};
use crate::model::fixture::Fixture;
use crate::model::layout;

pub fn check_all(table: &Node, fixture: &Fixture, contents: &Contents) -> Result<(), InputError> {
    for key in ["dns", "dns_later"] {
        for name in table.each(key) {
            check(name, key, &name.key, served_name)?;
            name.children().iter().try_for_each(|it| check(it, key, it.text(), own_address))?;
        }
    }
    if let Some(name) = table.each("dns_later").iter().find(|it| !fixture.dns.contains_key(&it.key))
    {
        return Err(name
            .error(format!("`dns_later`: `{}` has no first address", name.key))
            .hint(format!("add it to `dns`, or {}", suggest(&name.key, fixture.dns.keys()))));
    }
    for redirect in table.each("redirects") {
        check(redirect, "redirects", &redirect.key, request_path)?;
        check(redirect, "redirects", redirect.text(), header_value)?;
    }
    if let Some(folder) = table.get("served") {
        contents.expect(folder, "served", folder.text(), &[EntryKind::Folder])?;
    }
    if let Some(neighbour) = table.get("neighbour") {
        for variable in neighbour.each("env") {
            check(variable, "env", &variable.key, variable_name)?;
            check(variable, "env", variable.text(), no_nul)?;
        }
        neighbour.get("name").map_or(Ok(()), |name| check(name, "name", name.text(), no_nul))?;
        if let Some(file) = neighbour.get("holds") {
            contents.expect(file, "holds", file.text(), &[EntryKind::File, EntryKind::Folder])?;
        }
    }
    if let Some(stdin) = table.get("stdin").filter(|_| fixture.terminal) {
        return Err(stdin
            .error("`stdin` and `terminal` both say what the standard input is")
            .hint("keep one of the two"));
    }
    table.each("segments").iter().try_for_each(|it| check(it, "segments", &it.key, ipc_key))?;
    let objects = table.each("shared_memory");
    objects.iter().try_for_each(|it| check(it, "shared_memory", &it.key, object_name))
}

fn served_name(text: &str) -> Result<(), Flaw> {
    policy::host_name(&seeded(text.strip_prefix("*.").unwrap_or(text)))
}

pub fn own_address(text: &str) -> Result<(), Flaw> {
    require(
        text.parse::<IpAddr>().is_ok_and(layout::is_own_address),
        "is not an address of the cell",
        "a case stays in its cell: use 203.0.113.x, 2001:db8::x or loopback",
    )
}

fn request_path(text: &str) -> Result<(), Flaw> {
    let valid = text.starts_with('/') && !text.contains('?');
    require(valid, "is not the path of a request", "start it with `/`, and leave out the query")
}

fn header_value(text: &str) -> Result<(), Flaw> {
    let valid = !text.is_empty() && !text.contains(char::is_control);
    require(valid, "is not a URL", "write it on one line, such as `http://api.test:8080/`")
}

fn ipc_key(text: &str) -> Result<(), Flaw> {
    let valid = seeded(text).parse::<i32>().is_ok_and(|key| key > 0);
    require(valid, "is not a System V key", "use a number from 1 to 2147483647")
}

fn object_name(text: &str) -> Result<(), Flaw> {
    let path = format!("{}/{}", layout::SHARED_MEMORY, seeded(text));
    let valid = !text.contains('/') && policy::path(&path).is_ok() && path != layout::RUNTIME_LOG;
    require(valid, "is not the name of a shared memory object", "use one word, with no `/`")
}
