//! A scan for a job's summary or a pull request.

use super::view::{Row, sections, summary};
use crate::model::scan::Scan;
use crate::report::escape;

pub fn markdown(scan: &Scan) -> String {
    let mut page = format!("# Scan of {}\n\n{}\n", escape::code(&scan.scanned), summary(scan));
    for section in sections(scan) {
        page += &format!("\n## {}\n\n", section.title);
        for (at, row) in section.rows.iter().enumerate() {
            page += &item(row);
            if let Some((syntax, settings)) = section.block.as_ref().filter(|_| at == 0) {
                page += &format!("\n{}\n\n", escape::block(syntax, settings));
            }
        }
    }
    page
}

fn item(Row { label, text, ids }: &Row) -> String {
    let label =
        if label.is_empty() { String::new() } else { format!("**{}** ", escape::text(label)) };
    let ids: Vec<_> = ids.iter().map(|id| escape::code(id)).collect();
    let ids = if ids.is_empty() { String::new() } else { format!(" ({})", ids.join(", ")) };
    format!("- {label}{}{ids}\n", escape::text(text))
}
