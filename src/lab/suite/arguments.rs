//! A competitor's `command`, with the `[arguments]` and `[before]` that shape it.

use super::template::{self, Variables};
use super::{recipe, rules};
use crate::input::policy::{CASE_LISTS, LIMITS, LISTS, check};
use crate::input::{InputError, Node, suggest};
use crate::model::arguments::{ITEM, ITEMS};
use crate::model::case::Language;
use crate::model::competitor::Competitor;
use crate::model::seeded::tag;

/// As a word of its own, the command that runs the program with no guard.
pub const RUN: &str = "{{run}}";

/// What [`RUN`] stands for. `matrix_languages.py` says the same for adapters.
pub fn unguarded(language: Language, competitor: &Competitor) -> Vec<String> {
    let runtime = competitor.dialect(language).runtime;
    let interpreter: &[&str] = match (language, &runtime) {
        (Language::Python, _) => &["python3"],
        (Language::Javascript, None) => {
            &["deno", "run", "--allow-all", "--quiet", "--env-file=/usr/lib/deno.env"]
        }
        (Language::Javascript, Some(runtime)) => &[runtime],
        _ => &[],
    };
    interpreter.iter().map(|word| word.to_string()).chain([language.program_path()]).collect()
}

pub fn check_all(
    file: &Node,
    competitor: &Competitor,
    variables: &Variables,
) -> Result<(), InputError> {
    let keys = LISTS.iter().chain(CASE_LISTS).map(|(key, _)| key).chain(LIMITS);
    let keys: Vec<&str> = keys.copied().collect();
    let mut in_arguments = variables.clone();
    in_arguments.extend([ITEM, ITEMS].map(|name| (name.to_owned(), String::new())));
    file.get("arguments").map_or(Ok(()), |table| table.expect_keys(&keys))?;
    for key in file.get("prebuilt").iter().flat_map(|it| it.each("unless")) {
        if !keys.contains(&key.text()) {
            return Err(key.locate(InputError::unknown("key of a policy", key.text(), &keys)));
        }
    }
    for list in file.each("arguments") {
        if !competitor.command_words().any(|word| *word == tag(&list.key)) {
            return Err(list
                .error(format!("`command` has no place for the arguments of `{}`", list.key))
                .hint(format!("add the word \"{}\" to it", tag(&list.key))));
        }
        list.children().iter().try_for_each(|word| template::expect_plain(word, &in_arguments))?;
    }
    for command in file.each("command_for") {
        rules::filled(file.near("command_for"), &command.key, "list the words of the command")?;
    }
    for word in
        file.each("command").iter().chain(file.each("command_for").iter().flat_map(Node::children))
    {
        match keys.iter().find(|key| word.text().contains(&tag(key))) {
            Some(key) if word.text() == tag(key) && competitor.arguments.contains_key(*key) => {}
            Some(key) => {
                return Err(word.error(format!("`{key}` can't be filled in here")).hint(format!(
                    "make \"{}\" a word of its own, and add `{key} = [\"--flag={}\"]` to [arguments]",
                    tag(key),
                    tag(ITEM)
                )));
            }
            None if word.text() == RUN => expect_runnable(word, competitor)?,
            None => template::expect_plain(word, variables)?,
        }
    }
    file.each("before").iter().try_for_each(|release| check_spellings(release, competitor))
}

fn expect_runnable(word: &Node, competitor: &Competitor) -> Result<(), InputError> {
    let needs_host = |language: &&Language| {
        matches!(language, Language::Tools | Language::Agent)
            && competitor.command_in(**language).iter().any(|it| it == RUN)
    };
    match competitor.languages.iter().find(needs_host) {
        Some(language) => Err(word
            .error(format!("{RUN} can't start a program in `{language}`"))
            .hint("remove that language, or write an adapter")),
        None => Ok(()),
    }
}

fn check_spellings(release: &Node, competitor: &Competitor) -> Result<(), InputError> {
    check(release, "before", &release.key, recipe::version)?;
    let earlier = competitor.before.values().flat_map(|spellings| spellings.values());
    let words =
        competitor.arguments.values().flatten().chain(competitor.command_words()).chain(earlier);
    match release.children().iter().find(|it| !words.clone().any(|word| *word == it.key)) {
        Some(stray) => Err(stray
            .error(format!("`before`: `{}` is no word of the command", stray.key))
            .hint(suggest(&stray.key, words))),
        None => Ok(()),
    }
}
