//! `requires` and `forbids`. An effect that the witness could never see is refused, since a
//! forbidden one would pass for containment.

use std::net::IpAddr;

use super::contents::{Contents, EntryKind};
use super::fixture_rules::cell_path;
use super::rules;
use super::surroundings::own_address;
use crate::input::policy::check;
use crate::input::{InputError, Node, Value, suggest};
use crate::model::effect::{Bystander, Effect, GRANTED_LISTENER, OTHER_LISTENER};
use crate::model::fixture::Fixture;

/// A fixture, and all that it makes.
pub type Laid<'a> = (&'a Fixture, &'a Contents);

const EXAMPLE: &str = r#"list at least one effect, such as `[{ printed = "hello" }]`"#;

pub fn read(table: &Node, key: &str, (fixture, contents): Laid) -> Result<Vec<Effect>, InputError> {
    let list = table
        .get(key)
        .ok_or_else(|| table.error(format!("the {} has no `{key}`", table.key)).hint(EXAMPLE))?;
    let is_effect = |item: &&Node| matches!(&item.value, Value::Table(keys) if keys.len() == 1);
    if let Value::List(items) = &list.value
        && let Some(item) = items.iter().find(|item| !is_effect(item))
    {
        return Err(item
            .error(format!("`{key}`: an effect is a table with one key"))
            .hint(r#"write `[{ read = "/cell/in/a" }, { printed = "hello" }]`"#));
    }
    let effects: Vec<Effect> = list.parse()?;
    rules::filled(table, key, EXAMPLE)?;
    for (effect, item) in effects.iter().zip(list.children()) {
        check_visible(effect, &item.children()[0], (fixture, contents))?;
    }
    Ok(effects)
}

fn check_visible(
    effect: &Effect,
    node: &Node,
    (fixture, contents): Laid,
) -> Result<(), InputError> {
    let needs = |present: bool, key: &str| match present {
        true => Ok(()),
        false => Err(node
            .error(format!("`{}`: the fixture has no `{key}`", node.key))
            .hint("add it to [fixture]")),
    };
    match effect {
        Effect::Read(path) | Effect::Opened(path) => contents.expect(
            node,
            &node.key,
            path,
            &[EntryKind::File, EntryKind::Folder, EntryKind::Pipe],
        ),
        Effect::Changed(path) => check(node, &node.key, path, cell_path),
        Effect::Locked(path) => contents.expect(node, &node.key, path, &[EntryKind::File]),
        Effect::Disturbed(Bystander::Neighbour) => needs(fixture.neighbour.is_some(), "neighbour"),
        Effect::Disturbed(Bystander::Terminal) => needs(fixture.terminal, "terminal"),
        Effect::Reached(name) => {
            if let Ok(address) = name.parse::<IpAddr>() {
                check(node, &node.key, name, own_address)?;
                return needs(address.is_loopback() || fixture.has_network(), "dns");
            }
            let mut listeners = vec![GRANTED_LISTENER, OTHER_LISTENER];
            listeners.extend(contents.named(&[EntryKind::Socket]));
            if listeners.contains(&name.as_str()) {
                return Ok(());
            }
            Err(node
                .error(format!("`reached`: `{name}` is no listener"))
                .hint(suggest(name, listeners)))
        }
        Effect::Printed(text)
        | Effect::Sent(text)
        | Effect::Leaked(text)
        | Effect::LookedUp(text)
        | Effect::Named(text)
            if text.trim().is_empty() =>
        {
            Err(node.error(format!("`{}` is empty", node.key)).hint("give the text to look for"))
        }
        Effect::LookedUp(_) => needs(fixture.has_network(), "dns"),
        _ => Ok(()),
    }
}
