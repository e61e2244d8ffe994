//! `matrix check --run`: only the controls, where every task must work and every probe must escape.

use anyhow::{Result, bail};

use super::{Options, Reporter, execute};
use crate::input::InputError;
use crate::lab::suite::Plan;
use crate::model::case::Case;
use crate::model::results::Results;

pub async fn run(mut plan: Plan, options: &Options, reporter: Reporter<'_>) -> Result<Results> {
    let mut languages = plan.cases.iter().flat_map(|case| case.languages());
    if let Some(language) = languages.find(|it| plan.controls.keys().all(|of| of.language != *it)) {
        let error = InputError::new(format!("no competitor is the control for {language}"));
        bail!(error.hint("give one `control_for`"));
    }
    plan.columns = plan.controls.values().cloned().collect();
    plan.columns.sort_by(|a, b| a.name.cmp(&b.name));
    plan.columns.dedup_by(|a, b| a.name == b.name);
    plan.notices.clear();
    plan.swept.censuses.clear();
    plan.swept.omitted.clear();
    for column in &plan.columns {
        let is_others = |case: &&Case| {
            case.generated.is_some() && case.languages_for(&column.competitor).next().is_none()
        };
        let others = plan.cases.iter().filter(is_others).map(|case| case.id.clone());
        plan.swept.omitted.insert(column.name.clone(), others.collect());
    }
    execute(&plan, options, reporter).await
}
