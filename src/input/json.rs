//! JSON in which a repeated key is an error, since two readers may settle it differently.
//!
//! `serde_json` judges the syntax and bounds the depth. `jsonc_parser` tells where each key stands.

use std::collections::HashSet;
use std::sync::Arc;

use jsonc_parser::common::Ranged;
use jsonc_parser::{ast, parse_to_ast};

use super::node::{Source, TOO_DEEP, pasting_hint};
use super::{InputError, Node, Value};

#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error(transparent)]
    Syntax(#[from] serde_json::Error),
    #[error("duplicate key `{key}`")]
    DuplicateKey { key: String, offset: usize },
}

/// For JSON that no person wrote, such as a model's.
pub fn value(text: &str) -> Result<serde_json::Value, JsonError> {
    read(text).map(|(value, _)| value)
}

pub fn parse(name: &str, text: String) -> Result<Node, InputError> {
    let source = Arc::new(Source { name: name.to_owned(), text });
    let (_, tree) = read(&source.text).map_err(|fault| explain(fault, &source))?;
    let root = node(&source, "", tree.start(), &tree);
    match root.value {
        Value::Table(_) => Ok(root),
        _ => Err(root.error("the file is not a JSON object").hint("write `{ \"key\": value }`")),
    }
}

fn read(text: &str) -> Result<(serde_json::Value, ast::Value<'_>), JsonError> {
    let value = serde_json::from_str(text)?;
    let parsed = parse_to_ast(text, &Default::default(), &Default::default());
    let tree = parsed.ok().and_then(|parsed| parsed.value);
    let tree = tree.ok_or_else(|| <serde_json::Error as serde::de::Error>::custom("not JSON"))?;
    match repeated_key(&tree) {
        None => Ok((value, tree)),
        Some(it) => {
            Err(JsonError::DuplicateKey { key: it.name.as_str().into(), offset: it.start() })
        }
    }
}

fn repeated_key<'a>(tree: &'a ast::Value<'a>) -> Option<&'a ast::ObjectProp<'a>> {
    match tree {
        ast::Value::Array(list) => list.elements.iter().find_map(repeated_key),
        ast::Value::Object(table) => {
            let mut keys = HashSet::new();
            table.properties.iter().find_map(|entry| match keys.insert(entry.name.as_str()) {
                true => repeated_key(&entry.value),
                false => Some(entry),
            })
        }
        _ => None,
    }
}

fn explain(fault: JsonError, Source { name, text }: &Source) -> InputError {
    let message = fault.to_string();
    let syntax = match fault {
        JsonError::Syntax(syntax) => syntax,
        JsonError::DuplicateKey { offset, .. } => {
            return InputError::new(message).at(name, text, offset).hint("keep one of the two");
        }
    };
    let offset =
        text.split_inclusive('\n').take(syntax.line().saturating_sub(1)).map(str::len).sum();
    let message = message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
    let line = text[offset..].lines().next().unwrap_or_default();
    let hint = pasting_hint(line).or(message.contains("recurs").then_some(TOO_DEEP)).unwrap_or(
        "the file must be one JSON object: double quotes, no comments, no comma before `]` or `}`",
    );
    InputError::new(message).at(name, text, offset).hint(hint)
}

fn node(source: &Arc<Source>, key: &str, start: usize, tree: &ast::Value) -> Node {
    let item = |item: &ast::Value| node(source, key, item.start(), item);
    let entry = |it: &ast::ObjectProp| node(source, it.name.as_str(), it.start(), &it.value);
    let value = match tree {
        ast::Value::Array(list) => Value::List(list.elements.iter().map(item).collect()),
        ast::Value::Object(table) => Value::Table(table.properties.iter().map(entry).collect()),
        ast::Value::StringLit(text) => Value::Text(text.value.to_string()),
        ast::Value::BooleanLit(truth) => Value::Boolean(truth.value),
        ast::Value::NumberLit(number) => match whole(number.value) {
            Some(number) => Value::Integer { number, radix: 10 },
            None if number.value.contains('.') => {
                number.value.parse().map_or(Value::Other("a fraction"), Value::Fraction)
            }
            None => Value::Other("a fraction, or a number that is too large"),
        },
        ast::Value::NullKeyword(_) => Value::Other(Value::NULL),
    };
    Node { key: key.to_owned(), value, source: source.clone(), start, value_start: tree.start() }
}

/// JSON has one kind of number, and some writers spell 2000 as `2000.0`.
fn whole(number: &str) -> Option<i64> {
    let is_exact = |float: &f64| float.fract() == 0.0 && float.abs() < 1e15;
    number.parse().ok().or_else(|| number.parse().ok().filter(is_exact).map(|float| float as i64))
}
