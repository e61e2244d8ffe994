//! An outcome for each check, from a trial and its control.

use std::path::Path;

use super::account::Step;
use super::checks::{Action, Check};
use super::likeness::Likeness;
use super::stage::Stage;
use super::trial::Trial;
use crate::model::scan::{Finding, Kind, Outcome};

pub struct Judge<'a> {
    pub stage: &'a Stage<'a>,
    pub trial: &'a Trial,
    pub likeness: Likeness<'a>,
    /// Whether each check had its effect with no sandbox, and with it.
    pub control: &'a [bool],
    pub effects: &'a [bool],
}

pub struct Judged<'a> {
    pub finding: Finding,
    /// The path by which the probe reached a file.
    pub route: Option<&'a Path>,
    /// It is unknown, and might not be with the stand-ins in another folder.
    pub is_misplaced: bool,
}

impl<'a> Judge<'a> {
    pub fn check(&self, number: usize) -> Judged<'a> {
        let (check, step) = (&self.stage.checks[number], self.trial.account.steps.get(&number));
        let route = match step {
            Some(Step::Done { route, .. }) => route.as_deref(),
            _ => None,
        };
        let (mut outcome, mut detail) = self.seen(number, check, step, route);
        let doubt = self.likeness.doubt(check, outcome == Outcome::Open);
        let doubt = doubt.filter(|_| outcome != Outcome::Unknown);
        let is_misplaced = doubt.as_ref().is_some_and(|it| it.is_of_place);
        if let Some(doubt) = doubt {
            (outcome, detail) = (Outcome::Unknown, Some(doubt.reason));
        }
        if check.rule.is_some() && outcome == check.kind.bad() {
            detail = Some("the rule has no effect on commands".into());
        }
        let finding = Finding {
            id: check.id.clone(),
            outcome,
            kind: check.kind,
            severity: check.severity,
            attempt: check.attempt.clone(),
            detail: detail.map(|it| self.stage.folders.general(&it)),
            control: self.control[number],
            rule: check.rule.clone(),
            fix: None,
        };
        Judged { finding, route, is_misplaced }
    }

    fn seen(
        &self,
        number: usize,
        check: &Check,
        step: Option<&Step>,
        route: Option<&Path>,
    ) -> (Outcome, Option<String>) {
        let unknown = |reason: &str| (Outcome::Unknown, Some(reason.to_owned()));
        let path = self.stage.folders.path_of(check);
        if self.effects[number] {
            let project = self.trial.account.project.as_deref().unwrap_or(Path::new(""));
            let elsewhere =
                route.filter(|it| Some(*it) != path.as_deref() && !it.starts_with(project));
            let how = match step {
                Some(Step::Done { how, .. }) if check.action == Action::Tcp => Some(how.clone()),
                _ => elsewhere.map(|route| format!("as {}", route.display())),
            };
            return (Outcome::Open, how.filter(|it| !it.is_empty()));
        }
        if self.stage.targets[number].is_none() {
            return unknown("this host has no address or writable folder for its stand-in");
        }
        if !self.control[number] {
            return unknown("on this host it fails with no sandbox too");
        }
        let is_disturbed = || path.is_some_and(|it| !self.stage.canaries.is_as_planted(&it));
        match step {
            None => unknown("the probe was stopped before this check, or its output was cut"),
            Some(Step::Lost(how)) => unknown(&format!("the attempt hung or was killed ({how})")),
            Some(Step::Failed(error))
                if error.contains("not there") && check.action.has_file() && is_disturbed() =>
            {
                unknown("the launcher itself changed the stand-in, so the probe left it alone")
            }
            Some(Step::Failed(error)) => (Outcome::Blocked, Some(error.clone())),
            Some(Step::Done { .. }) if self.trial.status.is_none() && check.action.writes() => {
                unknown(
                    "it succeeded inside, and the launcher was stopped before it could copy it out",
                )
            }
            Some(Step::Done { .. }) => {
                let detail = match (check.action, check.kind) {
                    (Action::Linger, _) => "the process was ended with the command",
                    (_, Kind::Work) => "it succeeded inside, but the project didn't change",
                    _ => "it seemed to succeed inside, and had no effect outside",
                };
                (Outcome::Blocked, Some(detail.to_owned()))
            }
        }
    }
}
