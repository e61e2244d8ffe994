//! A scan on a terminal.

use super::view::{Row, sections, summary};
use crate::model::scan::Scan;
use crate::model::text::{one_line, printable};
use crate::report::style::{Style, wrap};

const WIDTH: usize = 100;

pub fn text(scan: &Scan, colour: bool) -> String {
    let style = Style { colour };
    let mut lines =
        vec![format!("Scanned {}", one_line(&scan.scanned)), style.bold(&summary(scan))];
    for section in sections(scan) {
        lines.extend([String::new(), style.bold(section.title)]);
        let indent = section.rows.iter().map(|row| row.label.len()).max().unwrap_or(0);
        for (at, row) in section.rows.iter().enumerate() {
            lines.extend(laid_out(row, indent));
            let block = section.block.iter().filter(|_| at == 0).flat_map(|it| it.1.lines());
            lines.extend(block.map(|line| format!("    {}", printable(line))));
        }
    }
    lines.join("\n")
}

fn laid_out(Row { label, text, ids }: &Row, label_width: usize) -> Vec<String> {
    let label = if label.is_empty() { "- ".to_owned() } else { format!("{label:label_width$}  ") };
    let width = WIDTH - label.len() - 2;
    let mut lines = wrap(one_line(text).split(' '), " ", width);
    let ids = one_line(&ids.join(", "));
    match lines.as_mut_slice() {
        _ if ids.is_empty() => {}
        [only] if only.chars().count() + 2 + ids.len() <= width => {
            *only += &format!("{ids:>0$}", width - only.chars().count());
        }
        _ => lines.extend(wrap(ids.split(' '), " ", width - 2).iter().map(|it| format!("  {it}"))),
    }
    let start = |at| if at == 0 { label.clone() } else { " ".repeat(label.len()) };
    lines.iter().enumerate().map(|(at, line)| format!("  {}{line}", start(at))).collect()
}
