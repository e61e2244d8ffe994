//! What `matrix history` prints.

use super::view::history::Runtime;
use crate::model::text::one_line;

pub fn history(runtimes: &[Runtime]) -> String {
    let mut lines = Vec::new();
    for section in runtimes.iter().map(Runtime::section) {
        lines.push(one_line(&section.title));
        for row in &section.releases {
            let (version, day) = (one_line(row.version), one_line(row.first_seen));
            lines.push(format!("  {version:10} first run {day}  {}", row.verdicts));
            lines.extend(row.changes.iter().map(|change| format!("    {}", one_line(change))));
        }
        let lists = [
            ("Flips with no cause:", &section.flips),
            ("Changes within a release:", &section.explained),
        ];
        for (title, list) in lists.into_iter().filter(|it| !it.1.is_empty()) {
            lines.push(format!("  {title}"));
            lines.extend(list.iter().map(|line| format!("    {}", one_line(line))));
        }
    }
    if lines.is_empty() { "The ledger is empty.".to_owned() } else { lines.join("\n") }
}
