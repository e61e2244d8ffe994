//! Results of any size in little memory: cells and cases wait on the shelf, and come back by case.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::Result;
use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize};

use super::shelf::Text;
use crate::model::case::Case;
use crate::model::place::{Categorised, Place, Placed};
use crate::model::results::{Cell, Results};

pub type Index = Results<CellEntry, CaseEntry>;

pub struct CellEntry {
    category: u32,
    case: Box<str>,
    competitor: Box<str>,
    arch: Box<str>,
    run: Box<str>,
    case_digest: Box<str>,
    controls: Box<[Box<str>]>,
    text: Text,
}

pub struct CaseEntry {
    id: Box<str>,
    category: u32,
    text: Text,
}

/// What a results file is written from.
pub trait AsJson {
    fn as_json(&self) -> Result<Cow<'_, [u8]>>;
}

impl<T: Serialize> AsJson for T {
    fn as_json(&self) -> Result<Cow<'_, [u8]>> {
        Ok(serde_json::to_vec(self)?.into())
    }
}

impl AsJson for CellEntry {
    fn as_json(&self) -> Result<Cow<'_, [u8]>> {
        self.text.bytes()
    }
}

impl AsJson for CaseEntry {
    fn as_json(&self) -> Result<Cow<'_, [u8]>> {
        self.text.bytes()
    }
}

fn shelved(value: &impl Serialize) -> Text {
    Text::keep(serde_json::to_vec(value).expect("model types serialise"))
}

impl<'de> Deserialize<'de> for CellEntry {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        let cell = Cell::deserialize(source)?;
        let Place { category, case, competitor, arch, run, case_digest } = cell.place();
        let [case, competitor, arch, run, case_digest] =
            [case, competitor, arch, run, case_digest].map(Box::from);
        let (controls, text) = (cell.controls().map(Box::from).collect(), shelved(&cell));
        Ok(CellEntry { category, case, competitor, arch, run, case_digest, controls, text })
    }
}

impl<'de> Deserialize<'de> for CaseEntry {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        let case = Case::deserialize(source)?;
        Ok(CaseEntry { text: shelved(&case), category: case.category, id: case.id.into() })
    }
}

impl Placed for CellEntry {
    fn place(&self) -> Place<'_> {
        let CellEntry { category, case, competitor, arch, run, case_digest, .. } = self;
        Place { category: *category, case, competitor, arch, run, case_digest }
    }

    fn controls(&self) -> impl Iterator<Item = &str> {
        self.controls.iter().map(|it| &**it)
    }
}

impl Categorised for CaseEntry {
    fn category(&self) -> u32 {
        self.category
    }
}

impl CellEntry {
    pub fn load(&self) -> Result<Cell> {
        Ok(serde_json::from_slice(&self.text.bytes()?)?)
    }
}

impl CaseEntry {
    pub fn load(&self) -> Result<Case> {
        Ok(serde_json::from_slice(&self.text.bytes()?)?)
    }
}

impl Index {
    /// All of it, in memory.
    pub fn load(&self) -> Result<Results> {
        let mut whole = self.without_cells();
        let (cells, controls) = (self.cells.iter().collect(), self.controls.iter().collect());
        let cases = self.cases.keys().map(String::as_str).collect();
        self.fill(&mut whole, &Entries { cells, controls, cases })?;
        Ok(whole)
    }

    /// Hands over each case's cells and controls, with every run.
    pub fn by_case(&self, mut take: impl FnMut(&Results) -> Result<()>) -> Result<()> {
        let mut part = self.without_cells();
        self.entries_by_case().values().try_for_each(|entries| {
            self.fill(&mut part, entries)?;
            take(&part)
        })
    }

    /// Like `by_case`, with what `other` has of the same case.
    pub fn beside(&self, other: &Index, mut take: impl FnMut(&Results, &Results)) -> Result<()> {
        let (own, others) = (self.entries_by_case(), other.entries_by_case());
        let (mut part, mut others_part) = (self.without_cells(), other.without_cells());
        let none = Entries::default();
        for case in others.keys().chain(own.keys().filter(|case| !others.contains_key(*case))) {
            self.fill(&mut part, own.get(case).unwrap_or(&none))?;
            other.fill(&mut others_part, others.get(case).unwrap_or(&none))?;
            take(&part, &others_part);
        }
        Ok(())
    }

    fn without_cells(&self) -> Results {
        Results {
            format: self.format,
            runs: self.runs.clone(),
            categories: self.categories.clone(),
            calibration: self.calibration.clone(),
            ..Results::default()
        }
    }

    fn entries_by_case(&self) -> IndexMap<&str, Entries<'_>> {
        fn add<T>(list: &mut Vec<T>, item: T) {
            // Most lists stay at one item, where `push` would make room for four.
            list.reserve_exact(usize::from(list.is_empty()));
            list.push(item);
        }
        let mut by_case = IndexMap::<_, Entries>::new();
        for cell in &self.cells {
            add(&mut by_case.entry(&*cell.case).or_default().cells, cell);
        }
        for control in &self.controls {
            add(&mut by_case.entry(&*control.case).or_default().controls, control);
        }
        for (digest, case) in &self.cases {
            add(&mut by_case.entry(&*case.id).or_default().cases, digest);
        }
        by_case
    }

    fn fill(&self, part: &mut Results, entries: &Entries) -> Result<()> {
        let load = |cells: &[&CellEntry]| cells.iter().map(|it| it.load()).collect::<Result<_>>();
        (part.cells, part.controls) = (load(&entries.cells)?, load(&entries.controls)?);
        let named = entries.cells.iter().chain(&entries.controls).map(|it| &*it.case_digest);
        let digests = named.chain(entries.cases.iter().copied());
        let cases: BTreeMap<_, _> = digests.filter_map(|it| self.cases.get_key_value(it)).collect();
        let load = |(digest, case): (&String, &CaseEntry)| Ok((digest.clone(), case.load()?));
        part.cases = cases.into_iter().map(load).collect::<Result<_>>()?;
        Ok(())
    }
}

#[derive(Default)]
struct Entries<'a> {
    cells: Vec<&'a CellEntry>,
    controls: Vec<&'a CellEntry>,
    /// By digest.
    cases: Vec<&'a str>,
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::super::results_file::{load, load_as, save};
    use super::*;

    #[test]
    fn shelved_results_come_back_as_they_were() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/report-results.json");
        let (whole, index): (_, Index) = (load(&path).unwrap(), load_as(&path).unwrap());
        assert!(matches!(index.cells[0].text, Text::Shelved { .. }));
        assert_eq!(index.load().unwrap(), whole);

        let copy = tempfile::NamedTempFile::new().unwrap();
        save(copy.path(), &index).unwrap();
        assert_eq!(load(copy.path()).unwrap(), whole);

        let mut seen = 0;
        let count = |part: &Results| {
            let own = |it: &&Cell| it.case == part.cells[0].case;
            assert!(part.every_cell().eq(whole.every_cell().filter(own)));
            assert!(part.every_cell().all(|it| part.case_of(it) == whole.case_of(it)));
            seen += part.cells.len();
            Ok(())
        };
        index.by_case(count).unwrap();
        assert_eq!(seen, whole.cells.len());
    }
}
