//! A sandbox that is driven by flags: the words that each key of a policy becomes.

use std::collections::BTreeMap;

use serde_json::Value;

use super::policy::Policy;
use super::seeded::tag;

/// By key of the policy. A word `{{KEY}}` of the command stands for them.
pub type Arguments = BTreeMap<String, Vec<String>>;

/// Repeats the words for each entry of a list. A limit is a list of one.
pub const ITEM: &str = "item";
/// The whole list, with commas between.
pub const ITEMS: &str = "items";

/// A key whose list is empty, or whose limit is absent, gives no words.
pub fn expand(command: &[String], arguments: &Arguments, policy: &Policy) -> Vec<String> {
    let policy = serde_json::to_value(policy).expect("a policy serialises");
    let expand_word = |word: &String| match arguments.iter().find(|(key, _)| tag(key) == *word) {
        Some((key, words)) => words_for(words, &entries(&policy[key])),
        None => vec![word.clone()],
    };
    command.iter().flat_map(expand_word).collect()
}

fn entries(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(entries).collect(),
        Value::String(text) => vec![text.clone()],
        Value::Null => Vec::new(),
        number => vec![number.to_string()],
    }
}

fn words_for(words: &[String], entries: &[String]) -> Vec<String> {
    let (item, items, all) = (tag(ITEM), tag(ITEMS), entries.join(","));
    let rounds = if words.iter().any(|word| word.contains(&item)) { entries.len() } else { 1 };
    // Splitting first keeps a path that looks like a template from being filled in its turn.
    let fill = |word: &String, entry: &str| {
        word.split(&item).map(|part| part.replace(&items, &all)).collect::<Vec<_>>().join(entry)
    };
    let each = entries.iter().take(rounds);
    each.flat_map(|entry| words.iter().map(|word| fill(word, entry))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_becomes_its_words_in_the_commands_order() {
        let words = |text: &str| text.split(' ').map(String::from).collect::<Vec<_>>();
        let arguments = [
            ("filesystem_roots", "--bind {{item}} {{item}}"),
            ("network_hosts", "--net={{items}}"),
            ("programs", "--spawn"),
            ("pass_env", "--env={{items}}"),
            ("memory_limit_mb", "--heap={{item}}"),
            ("time_limit_ms", "--time={{item}}"),
        ];
        let command = arguments.iter().rev().map(|(key, _)| tag(key));
        let command: Vec<_> = command.chain(["main".to_owned()]).collect();
        let arguments = arguments.map(|(key, text)| (key.to_owned(), words(text))).into();
        let policy = Policy {
            filesystem_roots: words("/a /{{items}}"),
            network_hosts: words("a:1 b:2"),
            programs: words("/x /y"),
            memory_limit_mb: Some(64),
            ..Policy::default()
        };
        assert_eq!(
            expand(&command, &arguments, &policy).join(" "),
            "--heap=64 --spawn --net=a:1,b:2 --bind /a /a --bind /{{items}} /{{items}} main"
        );
    }
}
