//! The rows' own variables, each of which has a value for the task and one for the probe.

use std::cell::Cell;
use std::collections::HashMap;

use super::row::Row;
use crate::input::{InputError, MAX_BYTES, Node, Value};

/// Bounds a variable that names itself.
const MOST_DEPTH: usize = 16;

#[derive(Clone, Copy)]
pub enum Side {
    Task,
    Probe,
}

pub struct Variables<'a> {
    by_side: [HashMap<&'a str, &'a str>; 2],
    /// The bytes that may still be read from values.
    room: Cell<usize>,
}

impl<'a> Variables<'a> {
    pub fn of(rows: impl Iterator<Item = &'a Row>) -> Self {
        let mut by_side = [HashMap::new(), HashMap::new()];
        for Row { settings, .. } in rows {
            for (all, own) in by_side.iter_mut().zip([&settings.task, &settings.probe]) {
                all.extend(settings.variables.iter().chain(own).map(|(name, it)| (&**name, &**it)));
            }
        }
        Variables { by_side, room: Cell::new(MAX_BYTES) }
    }

    /// Fills every key and text. Other tags, such as `{{canary}}`, are left for the case's reader.
    pub fn fill(&self, node: &Node, side: Side) -> Result<Node, InputError> {
        let text = |template: &str| {
            let mut filled = String::new();
            self.write(template, side, 0, &mut filled).map(|()| filled).ok_or_else(|| {
                node.error(
                    "the variables here name each other in a circle, or give more than 1 MiB",
                )
                .hint("define each in terms of simpler ones")
            })
        };
        let children = || node.children().iter().map(|it| self.fill(it, side));
        let mut filled = node.stand_in(&text(&node.key)?, Value::Table(Vec::new()));
        match &node.value {
            Value::Text(template) => filled.value = Value::Text(text(template)?),
            Value::List(_) => filled.value = Value::List(children().collect::<Result<_, _>>()?),
            Value::Table(_) => children().try_for_each(|child| child.map(|it| filled.merge(it)))?,
            other => filled.value = other.clone(),
        }
        Ok(filled)
    }

    fn write(&self, mut rest: &str, side: Side, depth: usize, filled: &mut String) -> Option<()> {
        self.room.set(self.room.get().checked_sub(rest.len()).filter(|_| depth < MOST_DEPTH)?);
        while let Some((before, after)) = rest.split_once("{{") {
            let tag = after.split_once("}}");
            *filled += before;
            match tag.and_then(|(name, after)| Some((self.find(name, side)?, after))) {
                Some(((template, side), after)) => {
                    self.write(template, side, depth + 1, filled)?;
                    rest = after;
                }
                None => (*filled, rest) = (std::mem::take(filled) + "{{", after),
            }
        }
        *filled += rest;
        Some(())
    }

    /// `task.path` is the task's `path`, whichever side asks.
    fn find(&self, name: &str, side: Side) -> Option<(&'a str, Side)> {
        let (side, name) = match name.split_once('.') {
            Some(("task", name)) => (Side::Task, name),
            Some(("probe", name)) => (Side::Probe, name),
            _ => (side, name),
        };
        Some((self.by_side[side as usize].get(name)?, side))
    }
}
