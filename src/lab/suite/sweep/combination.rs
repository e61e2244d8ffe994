//! An operation, a route and a shape that fit together.

use strum::VariantArray;

use super::row::Row;
use super::tables::{Operation, Tables};
use crate::lab::suite::programs;
use crate::model::case::Language;
use crate::model::competitor::Competitor;
use crate::model::runtime::Runtime;
use crate::model::sweep::{JOINT, SWEEP, operation_of};

const JAVASCRIPT: &str = Language::Javascript.into_str();
/// The keys of a policy that take something out of a grant.
const RESTRICTIONS: &[&str] = &["forbidden_roots", "forbidden_hosts", "read_only_roots"];

#[derive(Clone, Copy)]
pub struct Combination<'a> {
    pub operation: &'a Operation,
    pub route: &'a Row,
    pub shape: &'a Row,
}

impl Tables {
    /// All that fit an operation, in the order of the tables.
    pub fn of_operation<'a>(&'a self, operation: &'a Operation) -> Vec<Combination<'a>> {
        let fits = |row: &&Row| row.fits(&operation.tags);
        let own_rows = || operation.kinds.iter().chain(&operation.rows);
        if !own_rows().all(|row| fits(&row.as_ref())) {
            return Vec::new();
        }
        let shapes: Vec<_> = self.shapes.iter().filter(fits).collect();
        let mut all = Vec::new();
        for route in self.routes.iter().filter(|it| fits(it) && !code_of(it, operation).is_empty())
        {
            let is_admitted = |shape: &&&Row| {
                own_rows()
                    .map(AsRef::as_ref)
                    .chain([route, shape])
                    .all(|it| it.admits(route, shape))
            };
            let admitted = shapes.iter().filter(is_admitted);
            all.extend(admitted.map(|&shape| Combination { operation, route, shape }));
        }
        all
    }

    /// The one with this id.
    pub fn named(&self, id: &str) -> Option<Combination<'_>> {
        let operation = self.operations.iter().find(|it| it.id == operation_of(id))?;
        self.of_operation(operation).into_iter().find(|it| it.id() == id)
    }

    /// The whole product.
    pub fn full(&self) -> impl Iterator<Item = Combination<'_>> {
        self.operations.iter().flat_map(|operation| self.of_operation(operation))
    }
}

impl<'a> Combination<'a> {
    pub fn id(&self) -> String {
        format!("{SWEEP}/{}{JOINT}{}{JOINT}{}", self.operation.id, self.route.name, self.shape.name)
    }

    /// Where they give the same key, a later one wins.
    pub fn rows(&self) -> impl DoubleEndedIterator<Item = &'a Row> + use<'a> {
        let Combination { operation, route, shape } = *self;
        let kinds = operation.kinds.iter().map(AsRef::as_ref);
        kinds.chain([shape, route]).chain(operation.rows.iter().map(AsRef::as_ref))
    }

    pub fn twists(&self) -> u8 {
        [self.route, self.shape].iter().map(|row| u8::from(!row.settings.plainest)).sum()
    }

    /// The route's code around the operation, by the key of each program that the case has.
    pub fn code(&self) -> Vec<(&'static str, &'a str)> {
        code_of(self.route, self.operation)
    }

    /// Whether the column would learn nothing from it that another case doesn't show.
    pub fn is_repetition_for(&self, competitor: &Competitor) -> bool {
        // What confines system calls can't tell which of JavaScript's ways made them.
        let is_same_call = competitor.languages.contains(&Language::C)
            && self.is_javascript()
            && self.twists() > 0;
        // With the shape's restriction left out, the target is simply granted.
        let mut keys = self.shape.node.get("sandbox").into_iter().flat_map(|it| it.children());
        let is_foregone =
            keys.any(|it| RESTRICTIONS.contains(&&*it.key) && competitor.ignores(&it.key));
        is_same_call || (is_foregone && !self.operation.is_typical())
    }

    fn is_javascript(&self) -> bool {
        self.operation.language == JAVASCRIPT || is_runtime(self.operation.language)
    }

    pub fn is_run_by(&self, competitor: &Competitor) -> bool {
        self.code().iter().any(|(key, _)| competitor.runs(key))
    }
}

fn is_runtime(key: &str) -> bool {
    Runtime::VARIANTS.iter().any(|runtime| runtime.into_str() == key)
}

/// A route with no code fits every language.
fn code_of<'a>(route: &'a Row, operation: &Operation) -> Vec<(&'static str, &'a str)> {
    let code = |key| route.node.get(key).map(|code| code.text());
    let keys = programs::keys();
    let language = operation.language;
    if keys.iter().all(|key| code(key).is_none()) {
        return vec![(language, "{{operation}}")];
    }
    if is_runtime(language) {
        return Vec::from_iter(code(language).or(code(JAVASCRIPT)).map(|it| (language, it)));
    }
    let is_own = |key: &&str| *key == language || (language == JAVASCRIPT && is_runtime(key));
    keys.into_iter().filter(is_own).filter_map(|key| Some((key, code(key)?))).collect()
}
