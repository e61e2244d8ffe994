//! Loads, validates, expands and selects cases, competitors and recipes.

mod allowance;
mod arguments;
mod axes;
mod case;
mod catalogue;
mod column;
mod competitor;
mod contents;
mod effects;
pub mod example;
mod faults;
mod fixture;
mod fixture_rules;
mod folder;
mod names;
mod origin;
mod plan;
mod prebuilt;
mod programs;
mod recipe;
mod rules;
mod script;
mod seeded;
mod select;
mod shapes;
mod spelling;
mod surroundings;
pub mod sweep;
mod swept;
mod template;
#[cfg(test)]
mod tests;
pub mod trial;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use case::CaseFile;
pub use column::PlannedColumn;
pub use competitor::ALL;
pub use fixture::NUMERIC_FIXTURE_KEYS;
pub use names::LIBRARY;
pub use origin::is_shipped;
pub use rules::case_glob;
pub use select::{Filter, Plan};

use crate::input::InputError;
use crate::model::calibration::KnownFault;
use crate::model::case::{Case, Category};
use crate::model::competitor::{Competitor, Files};
use crate::model::recipe::Recipes;
use folder::Layer;

#[derive(Debug, Clone)]
pub struct Suite {
    pub categories: Vec<Category>,
    /// By category, then id.
    pub cases: Vec<Case>,
    pub competitors: BTreeMap<String, CompetitorSource>,
    pub recipes: Recipes,
    /// The content of `competitors/_lib`.
    pub library: Files,
    pub faults: Vec<KnownFault>,
    pub sweep: Option<sweep::Sweep>,
}

/// A competitor with the content of its folder.
#[derive(Debug, Clone)]
pub struct CompetitorSource {
    pub competitor: Competitor,
    pub files: Files,
}

impl Suite {
    /// The built-in suite, with each `extra` folder laid over it in turn.
    pub fn load(extra: &[PathBuf]) -> Result<Suite, InputError> {
        let mut layers = vec![Layer::built_in()];
        for path in extra {
            layers.push(Layer::read(path)?);
        }
        Suite::from_layers(&layers)
    }

    /// [`Suite::load`] and [`Suite::select`] in one.
    pub fn load_selection(extra: &[PathBuf], filter: &Filter) -> Result<(Suite, Plan), InputError> {
        let suite = Suite::load(extra)?;
        suite.select(filter).map(|plan| (suite, plan))
    }

    fn from_layers(layers: &[Layer]) -> Result<Suite, InputError> {
        spelling::check(layers)?;
        let mut allowance = allowance::Allowance::default();
        let (categories, cases) = catalogue::load(layers, &mut allowance)?;
        let recipes = recipe::load(layers)?;
        let competitors = competitor::load(layers, &recipes, &mut allowance)?;
        let library =
            layers.iter().flat_map(|layer| layer.competitors.below(names::LIBRARY)).collect();
        let (sweep, faults) = (sweep::Sweep::find(layers, &categories)?, Vec::new());
        let mut suite = Suite { categories, cases, competitors, recipes, library, faults, sweep };
        suite.faults = faults::load(layers, &suite)?;
        Ok(suite)
    }
}
