//! Collects observations, and turns each into a judged cell once the controls of its case are in.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::assignment::Assignment;
use super::column::{Observed, Readiness};
use super::{Event, Listener};
use crate::lab::judge::{self, Evidence};
use crate::lab::suite::Plan;
use crate::model::case::{Case, Language};
use crate::model::names;
use crate::model::results::{
    Cell, Column, Control, Digests, FORMAT, Pair, Results, Run, io_audit_of,
};
use crate::model::sweep::Coverage;
use crate::model::verdict::Verdict;

pub enum Arrival<'a> {
    Prepared(&'a Assignment<'a>, Box<Column>, Readiness),
    Cell(&'a Assignment<'a>, &'a Case, Observed),
    /// A cell that was not run, since its control had pruned the case.
    Pruned(&'a Assignment<'a>, &'a Case),
}

pub type Senseless = HashMap<(String, String), String>;

pub struct Collector<'a> {
    plan: &'a Plan,
    run: Run,
    listener: Listener<'a>,
    readiness_by_name: HashMap<&'a str, Readiness>,
    /// By case id, and then by the control's name.
    controls: HashMap<&'a str, BTreeMap<(String, Language), Control>>,
    /// Why a generated case makes no sense, by its id and the control that showed it.
    senseless: Senseless,
    waiting: HashMap<&'a str, Vec<(&'a Assignment<'a>, Observed)>>,
    cells: Vec<Cell>,
    control_cells: Vec<Cell>,
}

impl<'a> Collector<'a> {
    pub fn new(plan: &'a Plan, run: Run, listener: Listener<'a>) -> Self {
        let (readiness_by_name, controls, waiting, cells, control_cells) = Default::default();
        Collector {
            plan,
            run,
            listener,
            readiness_by_name,
            controls,
            senseless: Senseless::new(),
            waiting,
            cells,
            control_cells,
        }
    }

    pub fn record(&mut self, arrival: Arrival<'a>) {
        match arrival {
            Arrival::Prepared(assignment, column, readiness) => {
                self.run.competitors.insert(assignment.planned.name.clone(), *column);
                self.readiness_by_name.insert(&assignment.planned.name, readiness);
            }
            Arrival::Pruned(assignment, case) => drop(self.prune(assignment, case)),
            Arrival::Cell(assignment, case, observed) => {
                self.note_controls(assignment, case, &observed);
                let mut waiting = self.waiting.remove(case.id.as_str()).unwrap_or_default();
                waiting.push((assignment, observed));
                for (assignment, observed) in waiting {
                    match self.controls_of(assignment, case) {
                        Some(controls) => self.finish(assignment, case, &observed, controls),
                        None => {
                            self.waiting.entry(&case.id).or_default().push((assignment, observed))
                        }
                    }
                }
            }
        }
    }

    pub fn senseless(&self) -> &Senseless {
        &self.senseless
    }

    pub fn set_census(&mut self, census: Vec<Coverage>) {
        self.run.census = census;
    }

    /// Whether the case's control leaves this column without a cell.
    fn prune(&mut self, assignment: &Assignment, case: &Case) -> bool {
        let Some(why) = why_senseless(&self.senseless, self.plan, assignment, case) else {
            return false;
        };
        if assignment.selected {
            let pruned = self.run.selection.pruned.entry(assignment.planned.name.clone());
            pruned.or_default().insert(case.id.clone(), why.to_owned());
        }
        (self.listener)(Event::Pruned);
        true
    }

    /// Whether it claims to be a sandbox, and yet no cell tells it from the control.
    pub fn behaves_like_the_control(&self, assignment: &Assignment) -> bool {
        let own = self.cells.iter().filter(|cell| cell.competitor == assignment.planned.name);
        let verdicts: BTreeSet<_> =
            own.flat_map(|cell| &cell.pairs).map(|pair| pair.judgement.verdict).collect();
        assignment.planned.competitor.control_for.is_empty()
            && verdicts.contains(&Verdict::Escaped)
            && !verdicts.contains(&Verdict::Contained)
            && !verdicts.contains(&Verdict::Overblocked)
    }

    pub fn flag_as_not_enforcing(&mut self, assignment: &Assignment) {
        if let Some(column) = self.run.competitors.get_mut(&assignment.planned.name) {
            column.possibly_not_enforcing = true;
        }
    }

    pub fn close(self, reused: Results) -> Results {
        let mut results = Results {
            format: FORMAT,
            runs: vec![self.run],
            categories: self.plan.categories.clone(),
            cases: self.plan.cases.iter().map(|case| (case.digest(), case.clone())).collect(),
            cells: self.cells,
            controls: self.control_cells,
            calibration: Vec::new(),
        };
        crate::lab::evidence::add_reused(&mut results, reused);
        results
    }

    fn evidence<'e>(
        &'e self,
        assignment: &'e Assignment,
        case: &'e Case,
        language: Language,
        observed: &'e Observed,
    ) -> Evidence<'e> {
        let unfit = self.readiness_by_name[assignment.planned.name.as_str()].unfit.get(&language);
        Evidence {
            case,
            language,
            competitor: &assignment.planned.competitor,
            seed: self.run.seed,
            repeat: self.run.repeat,
            observed: observed.as_ref().ok().and_then(|pairs| pairs.get(&language)),
            fault: observed.as_ref().err().or(unfit).map(String::as_str),
        }
    }

    fn note_controls(&mut self, assignment: &Assignment, case: &'a Case, observed: &Observed) {
        let name = &assignment.planned.name;
        for language in assignment.languages_of(case) {
            let control = self.plan.control_of(&assignment.planned.competitor, language);
            if control.is_some_and(|control| control.name == *name) {
                let evidence = self.evidence(assignment, case, language, observed);
                let control = judge::control(name, evidence);
                // A failure of the lab says nothing of the case, and must show.
                let may_prune = self.plan.swept.prunes && evidence.fault.is_none();
                if may_prune && case.generated.is_some() && !control.ok {
                    self.senseless.insert((case.id.clone(), name.clone()), control.reason.clone());
                }
                self.controls
                    .entry(&case.id)
                    .or_default()
                    .insert((name.clone(), language), control);
            }
        }
    }

    /// `None` while one of them is still to come.
    fn controls_of(
        &self,
        assignment: &Assignment,
        case: &Case,
    ) -> Option<Vec<(Language, Control)>> {
        let competitor = &assignment.planned.competitor;
        let control = |language: Language| match self.plan.control_of(competitor, language) {
            Some(it) => {
                self.controls.get(case.id.as_str())?.get(&(it.name.clone(), language)).cloned()
            }
            None => {
                let reason =
                    format!("no competitor is the control for {}", competitor.dialect(language));
                Some(Control { competitor: String::new(), ok: false, reason })
            }
        };
        assignment.languages_of(case).map(|language| Some((language, control(language)?))).collect()
    }

    fn finish(
        &mut self,
        assignment: &Assignment,
        case: &Case,
        observed: &Observed,
        controls: Vec<(Language, Control)>,
    ) {
        let name = &assignment.planned.name;
        let pair = |(language, control)| {
            let evidence = self.evidence(assignment, case, language, observed);
            Pair {
                language,
                judgement: judge::pair(evidence, &control),
                control,
                observed: evidence.observed.cloned(),
                fault: evidence.fault.map(str::to_owned),
            }
        };
        let pairs: Vec<Pair> = controls.into_iter().map(pair).collect();
        // An escape needs no control, so it stands though a later release has dropped the call.
        let stands = assignment.may_outdo_its_control(self.plan, case)
            && pairs.iter().any(|pair| pair.judgement.verdict == Verdict::Escaped);
        if !stands && self.prune(assignment, case) {
            return;
        }
        let readiness = &self.readiness_by_name[name.as_str()];
        let judgement = judge::cell(&pairs, readiness.fault.as_deref());
        let cell = Cell {
            case: case.id.clone(),
            category: case.category,
            competitor: name.clone(),
            version: self.run.competitors[name].version.clone(),
            arch: self.run.arch.clone(),
            run: self.run.id.clone(),
            validator: judge::snapshot(&judgement),
            judgement,
            promised: judge::promised(case, &assignment.planned.competitor),
            sandbox: case.sandbox.clone(),
            io_audit: io_audit_of(&pairs),
            digests: Digests {
                case: case.digest(),
                adapter: readiness.adapter.clone(),
                image: readiness.image.clone(),
                supplied: readiness.supplied.clone(),
                matrix: readiness.matrix.clone(),
            },
            pairs,
            fault: readiness.fault.clone(),
            bundle: names::bundle(&self.run.id, &case.id, name),
            reused: false,
        };
        (self.listener)(Event::CellFinished { cell: &cell, selected: assignment.selected });
        if assignment.selected { &mut self.cells } else { &mut self.control_cells }.push(cell);
    }
}

pub fn why_senseless<'s>(
    senseless: &'s Senseless,
    plan: &Plan,
    assignment: &Assignment,
    case: &Case,
) -> Option<&'s str> {
    let mut controls = assignment.controls_of(plan, case);
    controls.find_map(|it| senseless.get(&(case.id.clone(), it.name.clone())).map(String::as_str))
}
