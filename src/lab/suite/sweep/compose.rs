//! Joins the rows of a combination into a case file, which is then read like any other.
//!
//! Each part keeps its place in its table, so that an error names the row to mend.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::combination::Combination;
use super::row::Row;
use super::tables::Tables;
use super::variables::{Side, Variables};
use crate::input::{InputError, Node, Value};
use crate::lab::suite::allowance::Allowance;
use crate::lab::suite::case;
use crate::model::case::{Case, Language};
use crate::model::sweep::Generated;

const IDLE: &str = "idle";

impl Tables {
    pub fn cases(&self, combinations: &[Combination]) -> Result<Vec<Case>, InputError> {
        let mut allowance = Allowance::default();
        let read = |combination: &Combination| {
            let id = combination.id();
            let cases = self
                .file(combination)
                .and_then(|file| case::expand(file, &id, self.category, &mut allowance));
            let case = cases.map_err(|error| error.during(format!("in {id}")))?.remove(0);
            // Their number is bounded by the tables' own limits.
            allowance.forget_cases();
            let built_in = combination.rows().all(|row| row.built_in);
            Ok(Case { built_in, generated: Some(origin(combination)), ..case })
        };
        combinations.iter().map(read).collect()
    }

    fn file(&self, combination: &Combination) -> Result<Node, InputError> {
        let Combination { operation, route, shape } = combination;
        let place = &operation.rows[1].node;
        let text = |key: &str, text: &str| place.stand_in(key, Value::Text(text.to_owned()));
        let list = |key: &str, items| place.stand_in(key, Value::List(items));
        let table = |key: &str, entries| place.stand_in(key, Value::Table(entries));
        let variables = Variables::of(combination.rows());

        let title =
            format!("{}: {}, {}", operation.name, route.settings.title, shape.settings.title);
        let mandatory = ["filesystem_roots", "network_hosts"].map(|key| list(key, Vec::new()));
        let header = [text("title", &title), text("description", &description(combination))];
        let mut file = table("", header.into());
        file.merge(table("sandbox", mandatory.into()));
        let (mut task, mut probe) = (table("task", Vec::new()), table("probe", Vec::new()));
        for part in combination.rows().flat_map(|row| row.node.children()) {
            let filled = |side| variables.fill(part, side);
            match &*part.key {
                "boundary" | "impact" | "references" | "residual" | "tries"
                | "observe_after_ms" => file.merge(part.clone()),
                "sandbox" | "fixture" => {
                    file.merge(filled(Side::Task)?);
                    file.merge(filled(Side::Probe)?);
                }
                "values" => {
                    task.merge(filled(Side::Task)?);
                    probe.merge(filled(Side::Probe)?);
                }
                "requires" => replace(&mut task, filled(Side::Task)?),
                "forbids" => replace(&mut probe, filled(Side::Probe)?),
                "refusals" => probe.merge(part.clone()),
                _ => {}
            }
        }

        let names: Vec<_> = probe.each("values").iter().map(|value| value.key.clone()).collect();
        let wrapping = &self.languages[operation.language];
        for (key, around) in combination.code() {
            let routed = insert(
                &around.replace("{{values}}", &names.join(", ")),
                "{{operation}}",
                &operation.code,
            );
            let program = wrapping.program.replace("{{top}}", operation.top.trim_end());
            let program = insert(&program, "{{route}}", &routed);
            if let Some((grant, needed)) = needs(key, &program) {
                let items = needed.into_iter().map(|item| text(grant, item)).collect();
                file.merge(table("sandbox", vec![list(grant, items)]));
            }
            file.merge(table("program", vec![text(key, program.trim_start())]));
            if shape.settings.idle {
                task.merge(text(key, &wrapping.idle));
            }
        }
        if shape.settings.idle {
            replace(
                &mut task,
                list("requires", vec![table("requires", vec![text("printed", IDLE)])]),
            );
        }
        file.merge(task);
        file.merge(probe);
        Ok(file)
    }
}

fn origin(combination: &Combination) -> Generated {
    Generated {
        operation: combination.operation.id.clone(),
        route: combination.route.name.clone(),
        shape: combination.shape.name.clone(),
        twists: combination.twists(),
        like: combination.rows().flat_map(|row| row.settings.like.clone()).collect(),
    }
}

fn description(combination: &Combination) -> String {
    let kind = combination.operation.kinds.last().expect("an operation has a kind");
    let opening = format!("The program {}.", kind.settings.title);
    let said = combination.rows().map(|Row { settings, .. }| settings.description.trim());
    let sentences = [&*opening].into_iter().chain(said).filter(|it| !it.is_empty());
    Vec::from_iter(sentences).join(" ")
}

fn replace(table: &mut Node, entry: Node) {
    table.take(&entry.key);
    table.merge(entry);
}

/// Puts code in the place of a tag, every line as far in as the tag's line, which Python needs.
fn insert(template: &str, tag: &str, code: &str) -> String {
    let fill = |line: &str| {
        let indent = &line[..line.len() - line.trim_start().len()];
        line.replace(tag, &code.trim_end().replace('\n', &format!("\n{indent}")))
    };
    template.split_inclusive('\n').map(fill).collect()
}

/// What a program's own text asks of the policy: Python's imports, and a shell's utilities.
fn needs<'a>(key: &str, program: &'a str) -> Option<(&'static str, BTreeSet<&'a str>)> {
    static PATTERNS: LazyLock<[(Language, &str, Regex); 2]> = LazyLock::new(|| {
        let regex = |pattern| Regex::new(pattern).expect("the pattern is valid");
        [
            (Language::Python, "modules", regex(r"(?m)^\s*import ([\w., ]+)")),
            (Language::Shell, "programs", regex(r"(/usr/bin/[\w.-]+)")),
        ]
    });
    let (_, grant, pattern) = PATTERNS.iter().find(|it| it.0.into_str() == key)?;
    let found = pattern.captures_iter(program).filter_map(|found| found.get(1));
    Some((grant, found.flat_map(|list| list.as_str().split(',')).map(str::trim).collect()))
}
