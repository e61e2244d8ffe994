//! What each column of a plan has to run.

use std::collections::{BTreeSet, HashSet};

use crate::lab::suite::{Plan, PlannedColumn};
use crate::model::case::{Case, Language};
use crate::model::job::{Job, Work};
use crate::model::policy::Policy;

/// The cases and languages that one column has to run.
pub struct Assignment<'a> {
    pub planned: &'a PlannedColumn,
    /// False for one that runs only as the control of others.
    pub selected: bool,
    pub languages: BTreeSet<Language>,
    pub cases: Vec<&'a Case>,
}

impl<'a> Assignment<'a> {
    /// Controls come first, since every other verdict waits for them.
    pub fn of_plan(plan: &'a Plan) -> Vec<Self> {
        let spoken =
            |planned: &PlannedColumn| planned.competitor.languages.iter().copied().collect();
        let selected = |planned| Assignment {
            planned,
            selected: true,
            languages: spoken(planned),
            cases: plan.cases_of(planned).collect(),
        };
        let mut assignments: Vec<_> = plan.columns.iter().map(selected).collect();
        for (language, planned) in plan.needed_controls() {
            match assignments.iter_mut().find(|assignment| assignment.planned.name == planned.name)
            {
                Some(assignment) => _ = assignment.languages.insert(language),
                None => assignments.push(Assignment {
                    planned,
                    selected: false,
                    languages: [language].into(),
                    cases: Vec::new(),
                }),
            }
        }
        let mut serving = HashSet::new();
        for assignment in assignments.iter().filter(|assignment| assignment.selected) {
            for case in assignment.cases.iter().filter(|case| case.generated.is_some()) {
                serving.extend(assignment.controls_of(plan, case).map(|it| (&it.name, &case.id)));
            }
        }
        for assignment in assignments.iter_mut().filter(|assignment| !assignment.selected) {
            let is_needed = |case: &&Case| match case.generated {
                Some(_) => serving.contains(&(&assignment.planned.name, &case.id)),
                None => assignment.languages_of(case).next().is_some(),
            };
            assignment.cases = plan.cases.iter().filter(is_needed).collect();
        }
        assignments.sort_by_key(|assignment| assignment.planned.competitor.control_for.is_empty());
        assignments
    }

    pub fn languages_of(&self, case: &Case) -> impl Iterator<Item = Language> {
        case.languages_for(&self.planned.competitor).filter(|it| self.languages.contains(it))
    }

    /// The control of each pair that it runs of this case.
    pub fn controls_of<'p>(
        &self,
        plan: &'p Plan,
        case: &Case,
    ) -> impl Iterator<Item = &'p PlannedColumn> {
        self.languages_of(case).filter_map(|it| plan.control_of(&self.planned.competitor, it))
    }

    /// Whether it is another release of its control's runtime, which may do what the control can't.
    pub fn may_outdo_its_control(&self, plan: &Plan, case: &Case) -> bool {
        let is_same_runtime =
            |control: &PlannedColumn| control.competitor.image == self.planned.competitor.image;
        self.planned.version.is_some() && self.controls_of(plan, case).any(is_same_runtime)
    }

    /// A job that starts its programs in these languages under this policy.
    pub fn job(
        &self,
        languages: impl Iterator<Item = Language>,
        policy: &Policy,
        work: Work,
    ) -> Job {
        let competitor = &self.planned.competitor;
        Job {
            commands: languages.map(|it| (it, self.planned.command(it, policy))).collect(),
            command_is_grant: !competitor.arguments.is_empty()
                || !competitor.command_for.is_empty(),
            nested_namespaces: competitor.nested_namespaces,
            scripted_model: competitor.scripted_model,
            work,
            ..Job::default()
        }
    }
}
