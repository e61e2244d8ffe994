//! Reads the tables. A later suite's row replaces an earlier one of the same name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Deserialize;

use super::census::{self, Census};
use super::row::{Row, check_name};
use crate::input::{InputError, Node, Value, suggest};
use crate::lab::suite::folder::Folder;
use crate::lab::suite::programs;
use crate::model::results::arch;

const TABLES: &[&str] = &["kinds", "operations", "routes", "shapes", "languages", "census"];
const GROUP_KEYS: &[&str] = &["language", "top", "before", "forms", "after", "rows"];
const MOST_OPERATIONS: usize = 10_000;
/// Of routes, and of shapes.
const MOST_ROWS: usize = 200;

pub struct Tables {
    pub category: u32,
    pub operations: Vec<Operation>,
    pub routes: Vec<Row>,
    pub shapes: Vec<Row>,
    /// By the key of a program.
    pub languages: BTreeMap<String, Wrapping>,
    pub censuses: BTreeMap<String, Census>,
}

#[derive(Deserialize)]
pub struct Wrapping {
    /// A template over `top` and `route`.
    pub program: String,
    /// The task where nothing is granted. It leaves `idle` in `got`.
    pub idle: String,
}

pub struct Operation {
    /// `LANGUAGE-KIND-NAME`.
    pub id: String,
    pub name: String,
    /// The key of a program: a language, or a JavaScript runtime.
    pub language: &'static str,
    /// Its kind, after those that it extends.
    pub kinds: Vec<Arc<Row>>,
    /// Its group, and its own row.
    pub rows: [Arc<Row>; 2],
    pub tags: Vec<String>,
    pub top: String,
    pub code: String,
}

impl Operation {
    /// The members of a census that it calls. What follows a hyphen in its name tells it from others.
    pub fn covers(&self) -> impl Iterator<Item = &str> {
        let listed = self.rows.iter().flat_map(|row| &row.settings.covers).map(String::as_str);
        listed.chain(self.name.split('-').next())
    }
}

/// A parsed file, and whether it is ours.
type File = (Node, bool);

impl Tables {
    pub fn load(folders: &[Folder], category: u32) -> Result<Tables, InputError> {
        let mut files = Vec::new();
        for (layer, folder) in folders.iter().enumerate() {
            for path in folder.files.keys() {
                if !path.ends_with(".toml") {
                    return Err(folder.error(path, "this is no table").hint("name it NAME.toml"));
                }
                let file = folder.parse(path)?;
                file.expect_keys(TABLES)?;
                files.push((file, layer == 0));
            }
        }
        let route_keys = [&["title", "plainest", "prefers"][..], &programs::keys()].concat();
        let routes = named_rows(&files, "routes", &route_keys)?;
        let shapes = named_rows(&files, "shapes", &["title", "plainest", "always", "idle"])?;
        let kinds = named_rows(&files, "kinds", &["title", "extends"])?;
        let kinds: Vec<_> = kinds.into_iter().map(Arc::new).collect();
        let mut languages = BTreeMap::new();
        for (table, _) in entries(&files, "languages")? {
            language_key(table, &table.key)?;
            languages.insert(table.key.clone(), table.parse()?);
        }
        let operations = operations(&files, &kinds, &languages)?;
        let mut censuses = census::load(entries(&files, "census")?.into_iter().map(|it| it.0))?;
        for census in censuses.values_mut() {
            let counts =
                |it: &&Operation| census.lister().operations.iter().any(|key| key == it.language);
            let covered = operations.iter().filter(counts).flat_map(Operation::covers);
            census.covered = covered.map(str::to_owned).collect();
        }
        let tables = Tables { category, operations, routes, shapes, languages, censuses };
        tables.check_references(&kinds).map(|()| tables)
    }

    /// A misspelt name would quietly leave cases out.
    fn check_references(&self, kinds: &[Arc<Row>]) -> Result<(), InputError> {
        let names =
            |rows: &'_ [Row]| rows.iter().map(|row| row.name.clone()).collect::<BTreeSet<_>>();
        let (routes, shapes) = (names(&self.routes), names(&self.shapes));
        let tags = self.operations.iter().flat_map(|operation| operation.tags.iter().cloned());
        let tags = tags.chain(["amd64", "arm64"].map(String::from)).collect();
        let lists = [
            ("needs", "tag", &tags),
            ("unless", "tag", &tags),
            ("only_routes", "route", &routes),
            ("only_shapes", "shape", &shapes),
            ("prefers", "shape", &shapes),
        ];
        let of_operations = self.operations.iter().flat_map(|it| &it.rows).chain(kinds);
        for row in of_operations.map(Arc::as_ref).chain(&self.routes).chain(&self.shapes) {
            for (key, what, known) in lists {
                if let Some(it) = row.node.each(key).iter().find(|it| !known.contains(it.text())) {
                    return Err(it.locate(InputError::unknown(what, it.text(), known)));
                }
            }
        }
        Ok(())
    }
}

/// Those of one table, from every file.
fn entries<'a>(files: &'a [File], table: &str) -> Result<Vec<(&'a Node, bool)>, InputError> {
    let mut all = Vec::new();
    for (file, built_in) in files {
        let entries = file.get(table).map_or(Ok(&[][..]), Node::table)?;
        all.extend(entries.iter().map(|entry| (entry, *built_in)));
    }
    Ok(all)
}

fn named_rows(files: &[File], table: &str, keys: &[&str]) -> Result<Vec<Row>, InputError> {
    let mut rows: Vec<Row> = Vec::new();
    for (node, built_in) in entries(files, table)? {
        check_name(node, &node.key)?;
        let row = Row::read(node, keys, built_in)?;
        if row.settings.title.trim().is_empty() {
            let error = node.error(format!("`{}` has no `title`", node.key));
            return Err(error.hint("say in a few words what it is"));
        }
        match rows.iter().position(|earlier| earlier.name == row.name) {
            Some(place) => rows[place] = row,
            None if rows.len() < MOST_ROWS => rows.push(row),
            None => return Err(too_many(node, MOST_ROWS, table)),
        }
    }
    Ok(rows)
}

fn too_many(place: &Node, most: usize, what: &str) -> InputError {
    let error = place.error(format!("with this one there are more than {most} {what}"));
    error.hint("split the suite, and run each part alone")
}

fn language_key(place: &Node, name: &str) -> Result<&'static str, InputError> {
    let keys = programs::keys();
    let found = keys.iter().copied().find(|key| *key == name);
    found.ok_or_else(|| place.locate(InputError::unknown("language", name, keys)))
}

fn operations(
    files: &[File],
    kinds: &[Arc<Row>],
    languages: &BTreeMap<String, Wrapping>,
) -> Result<Vec<Operation>, InputError> {
    let (mut all, mut places) = (Vec::new(), BTreeMap::new());
    for (file, built_in) in files {
        let Some(groups) = file.get("operations") else { continue };
        groups
            .parse::<Vec<serde::de::IgnoredAny>>()
            .map_err(|error| error.hint("begin each group of operations with `[[operations]]`"))?;
        for node in groups.children() {
            let group = Group::read(node, *built_in, languages)?;
            group.each_operation(kinds, |operation| {
                match *places.entry(operation.id.clone()).or_insert(all.len()) {
                    place if place < all.len() => all[place] = operation,
                    MOST_OPERATIONS => return Err(too_many(node, MOST_OPERATIONS, "operations")),
                    _ => all.push(operation),
                }
                Ok(())
            })?;
        }
    }
    Ok(all)
}

/// Operations that share their surroundings, and that come in the same forms.
struct Group {
    row: Arc<Row>,
    language: &'static str,
    /// A template over `row`, for the name, and one over `row` and `code`.
    forms: Vec<(String, String)>,
}

impl Group {
    fn read(
        node: &Node,
        built_in: bool,
        languages: &BTreeMap<String, Wrapping>,
    ) -> Result<Group, InputError> {
        let row = Arc::new(Row::read(node, &[GROUP_KEYS, &["covers"]].concat(), built_in)?);
        for key in ["language", "rows"] {
            if node.get(key).is_none() {
                return Err(node.locate(serde::de::Error::missing_field(key)));
            }
        }
        let name: String = node.near("language").parse()?;
        let language = language_key(node.near("language"), &name)?;
        if !languages.contains_key(language) {
            let error =
                node.near("language").error(format!("the sweep can't write {name} programs"));
            return Err(error
                .hint(format!("add [languages.{name}], or {}", suggest(&name, languages.keys()))));
        }
        let forms = match node.get("forms") {
            None => vec![("{{row}}".to_owned(), "{{code}}".to_owned())],
            Some(forms) => (forms.table()?.iter())
                .map(|form| Ok((form.key.clone(), form.parse()?)))
                .collect::<Result<_, InputError>>()?,
        };
        Ok(Group { row, language, forms })
    }

    fn text(&self, key: &str) -> Result<String, InputError> {
        self.row.node.get(key).map_or(Ok(String::new()), Node::parse)
    }

    fn each_operation(
        &self,
        kinds: &[Arc<Row>],
        mut take: impl FnMut(Operation) -> Result<(), InputError>,
    ) -> Result<(), InputError> {
        let (top, before, after) = (self.text("top")?, self.text("before")?, self.text("after")?);
        for of_kind in self.row.node.near("rows").table()? {
            let kinds = lineage(of_kind, &of_kind.key, kinds)?;
            for node in of_kind.table()? {
                let row = Arc::new(self.operation_row(node)?);
                let code: String = row.node.near("code").parse()?;
                let rows = [self.row.clone(), row];
                let mut tags = Vec::from([self.language, arch()].map(String::from));
                tags.extend(kinds.iter().map(|kind| kind.name.clone()));
                tags.extend(kinds.iter().chain(&rows).flat_map(|it| it.settings.tags.clone()));
                // `open-append` is `open`, called in one of several ways.
                let (call, way) = node.key.split_at(node.key.find('-').unwrap_or(node.key.len()));
                for (name, form) in &self.forms {
                    let name = name.replace("{{row}}", call) + way;
                    let id = format!("{}-{}-{name}", self.language, of_kind.key);
                    check_name(node, &id)?;
                    let called = form.replace("{{row}}", call).replace("{{code}}", code.trim_end());
                    let lines = [&before, &called, &after].map(|it| it.trim_end());
                    let code =
                        Vec::from_iter(lines.into_iter().filter(|it| !it.is_empty())).join("\n");
                    let (language, top) = (self.language, top.clone());
                    let (kinds, rows, tags) = (kinds.clone(), rows.clone(), tags.clone());
                    take(Operation { id, name, language, kinds, rows, tags, top, code })?;
                }
            }
        }
        Ok(())
    }

    /// Text is short for a table with only `code`.
    fn operation_row(&self, node: &Node) -> Result<Row, InputError> {
        let mut table = node.clone();
        if let Value::Text(_) = node.value {
            table.value = Value::Table(vec![node.stand_in("code", node.value.clone())]);
        }
        let row = Row::read(&table, &["code", "covers"], self.row.built_in)?;
        if table.get("code").is_none() {
            return Err(node.locate(serde::de::Error::missing_field("code")));
        }
        Ok(row)
    }
}

/// A kind, after all those that it extends.
fn lineage(place: &Node, name: &str, kinds: &[Arc<Row>]) -> Result<Vec<Arc<Row>>, InputError> {
    let (mut line, mut next) = (Vec::new(), Some((place, name)));
    while let Some((place, name)) = next {
        let names = || kinds.iter().map(|kind| &kind.name);
        let kind = kinds.iter().find(|kind| kind.name == name);
        let kind = kind.ok_or_else(|| place.locate(InputError::unknown("kind", name, names())))?;
        if line.len() == kinds.len() {
            return Err(place.error(format!("`{name}` extends itself")).hint("break the circle"));
        }
        line.insert(0, kind.clone());
        next = kind.settings.extends.as_deref().map(|name| (kind.node.near("extends"), name));
    }
    Ok(line)
}
