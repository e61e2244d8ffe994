//! What all the suites together may cost to load. Each file is within its own limits, and many add up.

use std::collections::HashSet;

use regex_automata::meta::Regex;

use crate::input::{InputError, Node};

const MOST_CASE_BYTES: usize = 256 << 20;
/// What a key or a value takes beside its text.
const BYTES_PER_NODE: usize = 64;
const MOST_PATTERNS: usize = 1000;
const MOST_PATTERN_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Allowance {
    case_bytes: usize,
    patterns: HashSet<String>,
    pattern_bytes: usize,
}

impl Allowance {
    /// Counts `copies` cases of the size of `file`.
    pub fn take_cases(&mut self, file: &Node, copies: usize) -> Result<(), InputError> {
        // The axes' own text is counted where a case uses it.
        let tables = file.children().iter().filter(|table| table.key != "axes");
        let size = |node: &Node| BYTES_PER_NODE + node.key.len() + node.text().len();
        self.case_bytes += copies * tables.flat_map(Node::descendants).map(size).sum::<usize>();
        if self.case_bytes <= MOST_CASE_BYTES {
            return Ok(());
        }
        Err(file
            .near("axes")
            .error(format!("with this file the cases take more than {} MiB", MOST_CASE_BYTES >> 20))
            .hint(
                "shorten the file, drop some values of axes, or run each part of the suite alone",
            ))
    }

    pub fn forget_cases(&mut self) {
        self.case_bytes = 0;
    }

    /// Checks patterns that tell a refusal from a crash.
    pub fn take_patterns(&mut self, patterns: &[Node]) -> Result<(), InputError> {
        for node in patterns {
            if self.patterns.insert(node.text().to_owned()) {
                self.pattern_bytes += compile(node)?.memory_usage();
            }
            let excess = if self.patterns.len() > MOST_PATTERNS {
                format!("there are more than {MOST_PATTERNS} different patterns")
            } else if self.pattern_bytes > MOST_PATTERN_BYTES {
                format!("the patterns take more than {} MiB", MOST_PATTERN_BYTES >> 20)
            } else {
                continue;
            };
            return Err(node
                .error(format!("`{}`: with this one {excess}", node.key))
                .hint("match only the words that refusals share, with no long repetition"));
        }
        Ok(())
    }
}

fn compile(node: &Node) -> Result<Regex, InputError> {
    let (key, pattern) = (&node.key, node.text());
    let regex = Regex::new(pattern).map_err(|fault| {
        let fault = fault.syntax_error().map_or("it is too large".to_owned(), |it| it.to_string());
        let why = fault.lines().last().unwrap_or_default().trim_start_matches("error: ");
        node.error(format!("`{key}`: `{pattern}` is not a regular expression: {why}"))
            .hint("put a backslash before a literal `(`, `[` or `*`, in single quotes")
    })?;
    if regex.is_match("") {
        return Err(node
            .error(format!("`{key}`: `{pattern}` matches empty output"))
            .hint("match the words of the refusal, or any crash would count as one"));
    }
    Ok(regex)
}
