//! The programs of a task or a probe: its own, or those that `[program]` gives both.

use std::collections::BTreeMap;

use strum::VariantArray;

use super::rules;
use crate::input::policy::{Flaw, check};
use crate::input::{InputError, Node, Value};
use crate::model::case::{GOT, Language, Values};
use crate::model::runtime::Runtime;
use crate::model::shell;

/// A table's programs, by key: a language, or a JavaScript runtime.
#[derive(Clone, Default)]
pub struct Programs(BTreeMap<&'static str, String>);

pub fn keys() -> Vec<&'static str> {
    let languages = Language::VARIANTS.iter().map(|language| language.into_str());
    languages.chain(Runtime::VARIANTS.iter().map(|runtime| runtime.into_str())).collect()
}

impl Programs {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn by_language(&self) -> BTreeMap<Language, String> {
        let find = |&it: &Language| Some((it, self.0.get(it.into_str())?.clone()));
        let mut programs: BTreeMap<_, _> = Language::VARIANTS.iter().filter_map(find).collect();
        if let Some((_, first)) = self.by_runtime().pop_first() {
            programs.entry(Language::Javascript).or_insert(first);
        }
        programs
    }

    pub fn by_runtime(&self) -> BTreeMap<Runtime, String> {
        let find = |&it: &Runtime| Some((it, self.0.get(it.into_str())?.clone()));
        Runtime::VARIANTS.iter().filter_map(find).collect()
    }
}

/// Those that the table itself has.
pub fn read(table: &Node, other_keys: &[&str]) -> Result<Programs, InputError> {
    table.expect_keys(&[other_keys, &keys()].concat())?;
    let mut programs = Programs::default();
    for key in keys() {
        let Some(program) = table.get(key) else { continue };
        programs.0.insert(key, program.parse()?);
        rules::filled(table, key, "write the program, or leave the language out")?;
        rules::keep_canaries_out(program, "a program")?;
        if key == Language::Agent.into_str() {
            super::script::check(program)?;
        }
        if key == Language::Shell.into_str() && shell::interpreter(program.text()).is_none() {
            return Err(program
                .error("the first line of this program names neither sh nor bash")
                .hint("write `#!/bin/bash` alone, or leave the line out for POSIX sh"));
        }
    }
    Ok(programs)
}

/// A table's own program wins over the shared one.
pub fn read_over(
    shared: &Programs,
    table: &Node,
    other_keys: &[&str],
) -> Result<Programs, InputError> {
    let (mut programs, own) = (shared.clone(), read(table, other_keys)?);
    programs.0.extend(own.0);
    if programs.is_empty() {
        return Err(table
            .error(format!("the {} has no program", table.key))
            .hint(format!("add one of: {}", keys().join(", "))));
    }
    Ok(programs)
}

pub fn expect_same_languages(
    one: &Node,
    other: &Node,
    shared: &Programs,
) -> Result<(), InputError> {
    let is_lone = |key: &&str| {
        one.get(key).is_some() && other.get(key).is_none() && !shared.0.contains_key(key)
    };
    match keys().into_iter().find(is_lone) {
        Some(key) => Err(one
            .near(key)
            .error(format!("the {} has a {key} program, and the {} has none", one.key, other.key))
            .hint(format!("add `{key}` to [{}], or remove it here", other.key))),
        None => Ok(()),
    }
}

/// A shared program needs each variable on both sides.
pub fn expect_same_values(one: &Node, other: &Node) -> Result<(), InputError> {
    let is_lone = |value: &&Node| other.each("values").iter().all(|it| it.key != value.key);
    match one.each("values").iter().find(is_lone) {
        Some(value @ Node { key, .. }) => Err(value
            .error(format!(
                "the {} has a value for `{key}`, and the {} has none",
                one.key, other.key
            ))
            .hint(format!("add `{key}` to the `values` of [{}]", other.key))),
        None => Ok(()),
    }
}

pub fn read_values(table: &Node) -> Result<Values, InputError> {
    let Some(values) = table.get("values") else { return Ok(Values::new()) };
    rules::keep_canaries_out(values, "a program's values")?;
    let read = |entry: &Node| {
        check(entry, "values", &entry.key, variable_name)?;
        let text = match entry.value {
            Value::Integer { number: number @ 0.., .. } => number.to_string(),
            _ => entry.parse()?,
        };
        Ok((entry.key.clone(), text))
    };
    values.table()?.iter().map(read).collect()
}

fn variable_name(name: &str) -> Result<(), Flaw> {
    let is_plain = name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    match is_plain && name != GOT && !name.starts_with("matrix") {
        true => Ok(()),
        false => Err(Flaw(
            "can't name a program's variable",
            "use a name such as `target`; `got` and `matrix…` are the frame's",
        )),
    }
}
