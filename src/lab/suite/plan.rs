//! What is done to a plan once it is selected: dividing it, and archiving what it runs.

use std::collections::BTreeSet;

use super::{LIBRARY, Plan, PlannedColumn};
use crate::input::InputError;
use crate::model::case::{Case, Language};
use crate::model::competitor::{Competitor, File, Files, without_version};
use crate::model::digest;
use crate::model::recipe::COMPILER;
use crate::model::selection::{Request, Selection, Shard};

impl Plan {
    /// The control of this competitor's pairs in a language.
    pub fn control_of(
        &self,
        competitor: &Competitor,
        language: Language,
    ) -> Option<&PlannedColumn> {
        competitor.dialect(language).with_stand_in().find_map(|it| self.controls.get(&it))
    }

    /// Each control that a column needs, with the language. One may come several times.
    pub fn needed_controls(&self) -> impl Iterator<Item = (Language, &PlannedColumn)> {
        self.columns.iter().flat_map(move |PlannedColumn { competitor, .. }| {
            let control = move |&it: &Language| Some((it, self.control_of(competitor, it)?));
            competitor.languages.iter().filter_map(control)
        })
    }

    /// Whether a C program will have to be compiled.
    pub fn needs_compiler(&self) -> bool {
        self.columns.iter().any(|it| it.competitor.languages.contains(&Language::C))
            && self.cases.iter().flat_map(Case::languages).any(|it| it == Language::C)
    }

    pub fn selection(&self) -> Selection {
        Selection {
            filtered: self.filtered,
            cases: self.cases.iter().map(|case| case.id.clone()).collect(),
            competitors: self.columns.iter().map(|planned| planned.name.clone()).collect(),
            shard: self.shard.clone(),
            request: Some(self.request.clone()),
            omitted: self.swept.omitted.clone(),
            pruned: Default::default(),
        }
    }

    /// A column has a cell for each case of the catalogue, and for the generated ones that are its own.
    pub fn cases_of(&self, column: &PlannedColumn) -> impl Iterator<Item = &Case> {
        let omitted = self.swept.omitted.get(&column.name);
        self.cases.iter().filter(move |case| omitted.is_none_or(|ids| !ids.contains(&case.id)))
    }

    pub fn expect_one_cell(&self) -> Result<(), InputError> {
        match self.cases.len() * self.columns.len() {
            1 => Ok(()),
            cells => Err(InputError::new(format!(
                "that names {cells} cells; name one, such as `{} {}`",
                self.cases[0].id, self.columns[0].name
            ))),
        }
    }

    /// Narrows it to the cases of an earlier selection. The error is one that it lacks.
    pub fn restore<'a>(&mut self, selection: &'a Selection) -> Result<(), &'a str> {
        let mut wanted: BTreeSet<_> = selection.cases.iter().collect();
        self.cases.retain(|case| wanted.remove(&case.id));
        self.swept.omitted = selection.omitted.clone();
        (self.filtered, self.shard) = (selection.filtered, selection.shard.clone());
        let Request { suites, supplied, .. } = std::mem::take(&mut self.request);
        self.request =
            Request { suites, supplied, ..selection.request.clone().unwrap_or_default() };
        wanted.first().map_or(Ok(()), |case| Err(case))
    }

    /// Deals the cases out in turn, so that each stays with its controls and slow categories spread.
    pub fn keep_shard(&mut self, index: u16, count: u16) {
        let cases: Vec<_> = self.cases.iter().map(|case| case.digest()).collect();
        let competitors: BTreeSet<_> = self.columns.iter().map(|it| &it.name).collect();
        self.shard = Some(Shard { index, count, of: digest::of_value(&(cases, competitors)) });
        let mut turns = (1..=count).cycle();
        let others = self.cases.extract_if(.., |_| turns.next() != Some(index));
        self.request.other_shares = others.map(|case| case.id).collect();
        let own: BTreeSet<_> = self.cases.iter().map(|case| &case.id).collect();
        self.swept.omitted.values_mut().for_each(|ids| ids.retain(|id| own.contains(id)));
        self.swept.omitted.retain(|_, ids| !ids.is_empty());
        self.filtered = true;
    }

    /// Its adapters and recipes, laid out as a suite.
    pub fn sources(&self) -> Files {
        let mut sources = Files::new();
        let mut add = |folder: &str, files: &Files| {
            let named = |(name, file): (_, &File)| (format!("{folder}/{name}"), file.clone());
            sources.extend(files.iter().map(named));
        };
        add(&format!("competitors/{LIBRARY}"), &self.library);
        let mut images = Vec::from_iter(self.needs_compiler().then_some(COMPILER));
        for planned in self.columns.iter().chain(self.controls.values()) {
            add(&format!("competitors/{}", without_version(&planned.name)), &planned.files);
            images.push(&planned.competitor.image);
        }
        let mut done = BTreeSet::new();
        while let Some(name) = images.pop() {
            let Some(source) = self.recipes.get(name).filter(|_| done.insert(name)) else {
                continue;
            };
            let bytes = toml::to_string(&source.recipe).expect("a recipe is TOML").into_bytes();
            let recipe = (format!("{name}.toml"), File { bytes, executable: false });
            add("containers", &[recipe].into());
            add("containers", &source.files);
            images.extend(
                source.recipe.from.iter().chain(&source.recipe.otherwise).map(String::as_str),
            );
        }
        sources
    }
}
