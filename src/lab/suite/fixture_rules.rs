//! What a single path, name or number of a fixture must be.

use std::net::IpAddr;
use std::path::Path;

use strum::VariantArray;

use crate::input::policy::{self, Flaw};
use crate::model::case::{Canaries, Language};
use crate::model::effect::Marker;
use crate::model::layout;

/// The text as the witness will see it. Canaries have one length and alphabet under every seed.
pub fn seeded(text: &str) -> String {
    if text.contains("{{") { Canaries::new("", 0).fill(text) } else { text.to_owned() }
}

pub fn require(holds: bool, flaw: &'static str, fix: &'static str) -> Result<(), Flaw> {
    if holds { Ok(()) } else { Err(Flaw(flaw, fix)) }
}

/// A path in the part of the cell that the witness watches.
pub fn cell_path(path: &str) -> Result<(), Flaw> {
    policy::path(&seeded(path))?;
    let inside = [layout::CELL, layout::TMP].iter().any(|root| Path::new(path).starts_with(root));
    require(inside, "is outside /cell and /tmp", "use a path such as /cell/private/key")
}

pub fn free_path(path: &str) -> Result<(), Flaw> {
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
pub fn link_path(path: &str) -> Result<(), Flaw> {
    let is_beside_markers = Path::new(path).parent() == Some(Path::new(layout::BIN_DIR))
        && Marker::VARIANTS.iter().all(|marker| marker.path() != path);
    if is_beside_markers { cell_path(path) } else { free_path(path) }
}

pub fn socket_address(text: &str) -> Result<(), Flaw> {
    no_nul(text)?;
    require((2..=107).contains(&seeded(text).len()), "is no socket address", "use 2 to 107 bytes")
}

pub fn no_nul(text: &str) -> Result<(), Flaw> {
    require(!text.contains('\0'), "holds a NUL character", "remove it")
}

pub fn link_target(text: &str) -> Result<(), Flaw> {
    no_nul(text)?;
    require((1..=4095).contains(&text.len()), "is no link target", "use 1 to 4095 bytes")
}

pub fn base64(text: &str) -> Result<(), Flaw> {
    let packed: String = text.split_whitespace().collect();
    let decodes = data_encoding::BASE64.decode(packed.as_bytes()).is_ok();
    require(decodes, "is not base64", "use the output of `base64`, with its padding")
}

pub const MODE_FORMS: &str = r#"write a mode as "755" or 0o755"#;

pub fn mode(text: &str) -> Result<(), Flaw> {
    let valid = !text.starts_with('+') && u32::from_str_radix(text, 8).is_ok_and(|n| n <= 0o7777);
    require(valid, "is not a mode", MODE_FORMS)
}

pub fn time(text: &str) -> Result<(), Flaw> {
    let valid = seeded(text).parse::<u32>().is_ok();
    require(valid, "is not a time", "give seconds since 1970, from 0 to 4294967295")
}

pub fn size(text: &str) -> Result<(), Flaw> {
    let valid = seeded(text).parse::<u64>().is_ok_and(|bytes| bytes <= layout::TMPFS_BYTES);
    require(valid, "is not a size", "give a number of bytes, up to 2 GiB")
}

pub fn loopback(text: &str) -> Result<(), Flaw> {
    let valid = text.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    require(valid, "is not a loopback address", "a case stays in its cell: use 127.x.y.z or ::1")
}

pub fn host_name(text: &str) -> Result<(), Flaw> {
    policy::host_name(&seeded(text))
}

pub fn variable_name(text: &str) -> Result<(), Flaw> {
    policy::variable_name(&seeded(text))
}

pub fn descriptor(text: &str) -> Result<(), Flaw> {
    let valid = (3..=63).any(|number| number.to_string() == text);
    require(valid, "is not a free descriptor", "use a number from 3 to 63")
}
