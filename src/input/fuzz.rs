use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::fuzz::{JSON_TOKENS, config, mutated};

const JSON: &str = r#"{"a": ["b, c", "]\"", 12, true, null], "d": {"a": [], "e": [[{}]]},
 "f:": -3, "g": "a longer text, in which most edits leave the syntax whole"}"#;

fn same(node: &Node, expected: &serde_json::Value) -> bool {
    match &node.value {
        Value::Text(text) => *expected == json!(text),
        Value::Boolean(truth) => *expected == json!(truth),
        Value::Integer { number, .. } => expected.as_f64() == Some(*number as f64),
        Value::Fraction(_) | Value::Other(_) => {
            expected.is_null() || (expected.is_number() && !expected.is_i64())
        }
        Value::List(items) => expected.as_array().is_some_and(|all| {
            all.len() == items.len() && items.iter().zip(all).all(|(item, it)| same(item, it))
        }),
        Value::Table(entries) => expected.as_object().is_some_and(|all| {
            all.len() == entries.len() && entries.iter().all(|entry| same(entry, &all[&entry.key]))
        }),
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn the_json_tree_holds_what_serde_reads(bytes in mutated(Just(JSON), JSON_TOKENS)) {
        let Ok(text) = text("p", &bytes) else { return Ok(()) };
        let expected = serde_json::from_str::<serde_json::Value>(&text);
        match (json::parse("p", text), expected) {
            (Ok(tree), expected) => prop_assert!(same(&tree, &expected.unwrap())),
            (Err(error), Ok(value)) if value.is_object() => {
                prop_assert!(error.to_string().contains("duplicate key"), "{error}");
            }
            (Err(error), _) => prop_assert!(error.to_string().starts_with("p:")),
        }
    }
}
