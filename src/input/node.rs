//! A parsed file as a tree in which every value knows where it was written.

use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::InputError;

#[derive(Debug)]
pub(super) struct Source {
    pub name: String,
    pub text: String,
}

#[derive(Debug, Clone)]
pub struct Node {
    /// Its key in its table. The items of a list share the list's.
    pub key: String,
    pub value: Value,
    pub(super) source: Arc<Source>,
    /// Where the key, or the list item, starts.
    pub(super) start: usize,
    /// Where the value starts.
    pub(super) value_start: usize,
}

#[derive(Debug, Clone)]
pub enum Value {
    Text(String),
    Integer {
        number: i64,
        radix: u32,
    },
    Fraction(f64),
    Boolean(bool),
    List(Vec<Node>),
    /// In the order of the file.
    Table(Vec<Node>),
    /// Something that no key takes, described for an error message.
    Other(&'static str),
}

impl Value {
    /// How [`Value::Other`] describes JSON's `null`.
    pub(super) const NULL: &str = "null";
}

impl Node {
    pub fn from_toml(name: &str, text: String) -> Result<Node, InputError> {
        let source = Arc::new(Source { name: name.to_owned(), text });
        let table = DeTable::parse(&source.text).map_err(|fault| {
            let offset = fault.span().map_or(0, |span| span.start);
            let (before, after) = source.text.split_at_checked(offset).unwrap_or_default();
            let start = before.rfind('\n').map_or(0, |end| end + 1);
            let line = &source.text[start..before.len() + after.find('\n').unwrap_or(after.len())];
            let hint = syntax_hint(fault.message(), line);
            InputError::new(fault.message()).at(name, &source.text, offset).hint(hint)
        })?;
        let root = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
        Ok(Node::convert(&source, "", 0, &root))
    }

    fn convert(source: &Arc<Source>, key: &str, start: usize, parsed: &Spanned<DeValue>) -> Node {
        let value = match parsed.get_ref() {
            DeValue::String(text) => Value::Text(text.to_string()),
            DeValue::Integer(digits) => i64::from_str_radix(digits.as_str(), digits.radix())
                .map_or(Value::Other("a number that is too large"), |number| Value::Integer {
                    number,
                    radix: digits.radix(),
                }),
            DeValue::Boolean(truth) => Value::Boolean(*truth),
            DeValue::Float(digits) => {
                digits.as_str().parse().map_or(Value::Other("a fraction"), Value::Fraction)
            }
            DeValue::Datetime(_) => Value::Other("a date"),
            DeValue::Array(items) => Value::List(
                items
                    .iter()
                    .map(|item| Node::convert(source, key, item.span().start, item))
                    .collect(),
            ),
            DeValue::Table(table) => {
                let mut entries: Vec<Node> = table
                    .iter()
                    .map(|(key, value)| {
                        Node::convert(source, key.get_ref(), key.span().start, value)
                    })
                    .collect();
                entries.sort_by_key(|entry| entry.start);
                Value::Table(entries)
            }
        };
        let value_start = parsed.span().start;
        Node { key: key.to_owned(), value, source: source.clone(), start, value_start }
    }

    /// A node that no file has, whose errors point at this one.
    pub fn stand_in(&self, key: &str, value: Value) -> Node {
        let (source, start, value_start) = (self.source.clone(), self.start, self.value_start);
        Node { key: key.to_owned(), value, source, start, value_start }
    }

    /// Adds an entry to a table. With one of the same key, tables merge, lists join without
    /// repeating an item, and any other value is replaced.
    pub fn merge(&mut self, entry: Node) {
        let Value::Table(entries) = &mut self.value else { return };
        let Some(old) = entries.iter_mut().find(|old| old.key == entry.key) else {
            return entries.push(entry);
        };
        match (&mut old.value, entry.value) {
            (Value::Table(_), Value::Table(new)) => new.into_iter().for_each(|it| old.merge(it)),
            (Value::List(items), Value::List(mut new)) => {
                new.retain(|it| {
                    it.text().is_empty() || items.iter().all(|o| o.text() != it.text())
                });
                items.extend(new);
            }
            (_, value) => *old = Node { value, ..entry },
        }
    }

    /// The entries of a table or the items of a list.
    pub fn children(&self) -> &[Node] {
        match &self.value {
            Value::List(nodes) | Value::Table(nodes) => nodes,
            _ => &[],
        }
    }

    pub fn children_mut(&mut self) -> &mut [Node] {
        match &mut self.value {
            Value::List(nodes) | Value::Table(nodes) => nodes,
            _ => &mut [],
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.children().iter().find(|entry| entry.key == key)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        self.children_mut().iter_mut().find(|entry| entry.key == key)
    }

    /// The children of the entry `key`; none if it is absent.
    pub fn each(&self, key: &str) -> &[Node] {
        self.get(key).map_or(&[], Node::children)
    }

    /// The entry `key`, or else this table: the best place for an error about that key.
    pub fn near(&self, key: &str) -> &Node {
        self.get(key).unwrap_or(self)
    }

    /// Removes an entry from a table.
    pub fn take(&mut self, key: &str) -> Option<Node> {
        let Value::Table(entries) = &mut self.value else { return None };
        let index = entries.iter().position(|entry| entry.key == key)?;
        Some(entries.remove(index))
    }

    /// Its text; empty for a value of another type.
    pub fn text(&self) -> &str {
        match &self.value {
            Value::Text(text) => text,
            _ => "",
        }
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(self.value, Value::Other(Value::NULL))
    }

    /// This node and all below it.
    pub fn descendants(&self) -> Vec<&Node> {
        std::iter::once(self).chain(self.children().iter().flat_map(Node::descendants)).collect()
    }

    /// The name of its file, and its line there, from 1.
    pub fn place(&self) -> (&str, usize) {
        let before = self.source.text.as_bytes().iter().take(self.start);
        (&self.source.name, before.filter(|byte| **byte == b'\n').count() + 1)
    }

    pub fn error(&self, message: impl Into<String>) -> InputError {
        self.locate(InputError::new(message))
    }

    /// Points an error that has no place yet at this node.
    pub fn locate(&self, error: InputError) -> InputError {
        error.at(&self.source.name, &self.source.text, self.start)
    }

    /// Like [`Node::locate`], for a line (from 0) of this node's text as it stands in the file.
    pub fn locate_line(&self, error: InputError, line: usize) -> InputError {
        let Source { name, text } = &*self.source;
        let written = text.get(self.value_start..).unwrap_or_default();
        let Some(body) = written.strip_prefix("'''").or_else(|| written.strip_prefix("\"\"\""))
        else {
            return self.locate(error);
        };
        let body = body.strip_prefix('\n').unwrap_or(body);
        let skipped: usize = body.split_inclusive('\n').take(line).map(str::len).sum();
        error.at(name, text, text.len() - body.len() + skipped)
    }
}

pub(super) const TOO_DEEP: &str = "lists and tables are nested too deeply; close each one";

fn syntax_hint(message: &str, line: &str) -> &'static str {
    if let Some(hint) = pasting_hint(line) {
        hint
    } else if message.contains("escape") {
        "backslashes are literal between single quotes: '…' or '''…'''"
    } else if message.contains("recurs") {
        TOO_DEEP
    } else if message.contains("duplicate") {
        "keep one of the two"
    } else {
        "the file must be TOML: `key = \"text\"`, `key = [\"a\", \"b\"]`, `[table]`"
    }
}

/// Names the faults that pasting brings and the eye misses.
pub(super) fn pasting_hint(line: &str) -> Option<&'static str> {
    let invisible =
        |c: char| !c.is_ascii() && (c.is_whitespace() || "\u{200b}\u{feff}".contains(c));
    if line.contains(invisible) {
        Some("this line has a no-break or invisible space; type it again with plain blanks")
    } else if line.contains(['“', '”', '‘', '’']) {
        Some("use straight quotes")
    } else {
        line.starts_with("```").then_some("remove the Markdown fence")
    }
}
