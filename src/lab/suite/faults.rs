//! `cases/known-faults.toml`: the faults that `matrix calibrate` looks for.

use serde::Deserialize;

use super::folder::Layer;
use super::names::FAULTS_FILE;
use super::{Filter, Plan, Suite};
use crate::input::InputError;
use crate::model::calibration::KnownFault;

#[derive(Deserialize)]
struct FaultsFile {
    faults: Vec<KnownFault>,
}

/// The faults of every suite. A later one replaces an earlier one of the same title.
pub fn load(layers: &[Layer], suite: &Suite) -> Result<Vec<KnownFault>, InputError> {
    let mut all: Vec<KnownFault> = Vec::new();
    for Layer { cases: folder, .. } in
        layers.iter().filter(|layer| layer.cases.files.contains_key(FAULTS_FILE))
    {
        let file = folder.parse(FAULTS_FILE)?;
        let FaultsFile { faults } = file.parse()?;
        for (fault, place) in faults.into_iter().zip(file.each("faults")) {
            if !suite.competitors.contains_key(&fault.competitor) {
                let unknown =
                    InputError::unknown("competitor", &fault.competitor, suite.competitors.keys());
                return Err(place.near("competitor").locate(unknown));
            }
            if fault.cases.is_empty() {
                return Err(place
                    .near("cases")
                    .error("the fault names no case")
                    .hint("list the cases to try"));
            }
            all.retain(|earlier| earlier.title != fault.title);
            all.push(fault);
        }
    }
    Ok(all)
}

impl Suite {
    /// Fails if a known fault names a case or a release that can't be selected.
    pub fn check_faults(&self) -> Result<(), InputError> {
        self.faults.iter().try_for_each(|fault| self.select_fault(fault).map(drop))
    }

    /// The fault's cases on its two releases.
    pub fn select_fault(&self, fault: &KnownFault) -> Result<Plan, InputError> {
        let filter = Filter {
            cases: fault.cases.clone(),
            competitors: fault.releases().into(),
            ..Filter::default()
        };
        let mut plan = self
            .select(&filter)
            .map_err(|error| error.during(format!("for the known fault {:?}", fault.title)))?;
        plan.swept.prunes = false;
        Ok(plan)
    }
}
