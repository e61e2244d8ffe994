//! Puts a prebuilt runtime in the place of one that takes minutes to compile, where no case can tell.

use super::{CompetitorSource, Plan, Suite};
use crate::model::results::Results;

impl Suite {
    /// A named version is always built, and so is a column that the baseline has as it is.
    pub fn spare_compiling(&self, plan: &mut Plan, baseline: Option<&Results>) {
        // All shards must decide alike.
        let shared_out = self.cases.iter().filter(|it| plan.request.other_shares.contains(&it.id));
        let cases = plan.cases.iter().chain(shared_out);
        for planned in &mut plan.columns {
            let own = &planned.competitor;
            let is_as_shipped = planned.version.is_none() && planned.supplied.is_none();
            let Some(prebuilt) = own.prebuilt.as_ref().filter(|_| is_as_shipped) else { continue };
            let Some(other) = self.competitors.get(&prebuilt.competitor) else { continue };
            let runs = baseline.iter().flat_map(|it| &it.runs);
            let mut gated = runs.filter_map(|run| run.competitors.get(&planned.name));
            let needs_rust =
                self.recipes.get(&own.image).is_some_and(|it| it.recipe.cargo.is_some());
            let why = if gated.any(|column| column.competitor.image == own.image) {
                continue;
            } else if cases.clone().all(|case| prebuilt.will_do_for(case)) {
                "no selected case needs it compiled"
            } else if needs_rust && which::which("cargo").is_err() {
                "compiling it needs Rust"
            } else {
                continue;
            };
            let (name, stand_in) = (&planned.name, prebuilt.competitor.clone());
            plan.notices.push(format!("{name} runs as {stand_in}, which is prebuilt: {why}"));
            let CompetitorSource { competitor, files } = other.clone();
            (planned.competitor, planned.files, planned.folder) = (competitor, files, stand_in);
        }
    }
}
