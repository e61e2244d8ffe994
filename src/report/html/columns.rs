//! The columns of the two maps, and what readers must know of some competitors.

use serde::Serialize;

use crate::report::index::{ColumnKey, Index};
use crate::report::names;

#[derive(Serialize)]
pub struct ColumnHead<'a> {
    competitor: &'a str,
    page: String,
    /// Only where there are several architectures.
    arch: Option<&'a str>,
    /// A control, whose probes are meant to escape.
    unguarded: bool,
    /// It is possibly not enforcing.
    doubted: bool,
}

pub fn heads<'a>(index: &Index<'a>) -> Vec<ColumnHead<'a>> {
    let head = |&(competitor, arch): &ColumnKey<'a>| ColumnHead {
        competitor,
        page: names::competitor_page(competitor),
        arch: index.several_arches.then_some(arch),
        unguarded: index.is_unguarded(competitor),
        doubted: index.doubts.contains_key(&(competitor, arch)),
    };
    index.columns.iter().map(head).collect()
}
