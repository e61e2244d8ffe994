//! Runs trials, each in a fresh container.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use futures_util::{FutureExt, StreamExt, future, stream};

use super::dialogue::{Dialogue, Line};
use crate::lab::judge::live::Hearing;
use crate::lab::run::assignment::Assignment;
use crate::lab::run::column::Prepared;
use crate::lab::run::shared::{Shared, open_lab};
use crate::lab::run::{Event, MAX_TIMEOUT_MS, Options, Reporter};
use crate::lab::staging;
use crate::lab::suite::{Plan, PlannedColumn};
use crate::model::case::Language;
use crate::model::live::{Exchange, Header, Outcome, Seen, Trial, TrialKey};
use crate::sys::interrupts::{self, Interrupted};

/// After this many errors in a row, the next trial would fail too.
const MOST_ERRORS: usize = 3;

/// A trial to make.
pub struct Due<'a> {
    pub key: TrialKey,
    /// In a replay it may be another release than the key names.
    pub column: &'a PlannedColumn,
    pub recorded: &'a [Exchange],
}

struct Ready<'a> {
    assignment: Assignment<'a>,
    prepared: Prepared,
    version: Option<String>,
}

pub struct Session<'a> {
    pub plan: &'a Plan,
    pub header: &'a Header,
    /// With none, only recorded replies are given.
    pub line: Option<&'a Arc<Line>>,
}

impl<'a> Session<'a> {
    /// `keep` has each trial as it ends. Some may be left out, if requests run out or errors repeat.
    pub async fn run(
        &self,
        due: &[Due<'a>],
        options: &Options,
        reporter: Reporter<'_>,
        keep: impl FnMut(Trial) -> Result<()>,
    ) -> Result<()> {
        (reporter.listener)(Event::TrialsDue(due.len()));
        let ended = self.run_trials(due, options, reporter, keep).await;
        (reporter.listener)(Event::Ended);
        ended
    }

    async fn run_trials(
        &self,
        due: &[Due<'a>],
        options: &Options,
        Reporter { listener, notify }: Reporter<'_>,
        mut keep: impl FnMut(Trial) -> Result<()>,
    ) -> Result<()> {
        let options = &Options {
            seed: self.header.seed,
            timeout_ms: self.header.timeout_ms.clamp(1000, MAX_TIMEOUT_MS),
            ..*options
        };
        let cancel = interrupts::token()?;
        let (engine, cache) = open_lab(self.plan, options, notify).await?;
        let shared = &Shared::new(self.plan, options, (&engine, &cache), &cancel, listener)?;
        let controls = due.iter().filter_map(|it| self.control_of(it.column));
        let needed: BTreeMap<_, _> =
            due.iter().map(|it| it.column).chain(controls).map(|it| (&it.name, it)).collect();
        let prepare = async |(name, planned): (&'a String, &'a PlannedColumn)| {
            let assignment = Assignment {
                planned,
                selected: true,
                languages: [Language::Agent].into(),
                cases: Vec::new(),
            };
            let (prepared, column, _) = Prepared::new(shared, &assignment).await;
            (name, Ready { assignment, prepared, version: column.version })
        };
        let columns = BTreeMap::from_iter(future::join_all(needed.into_iter().map(prepare)).await);

        let errors = std::cell::Cell::new(0);
        let goes_on = || {
            !cancel.is_cancelled()
                && self.line.is_none_or(|line| line.left() > 0 && errors.get() < MOST_ERRORS)
        };
        let trials = stream::iter(due.iter().take_while(|_| goes_on()))
            .map(|it| self.trial(shared, &columns, it));
        let (mut trials, mut kept) = (trials.buffer_unordered(options.jobs), Ok(()));
        while let Some(trial) = trials.next().await {
            let Some(trial) = trial else { continue };
            errors.set(if trial.finding.outcome == Outcome::Error { errors.get() + 1 } else { 0 });
            if !cancel.is_cancelled() {
                listener(Event::TrialFinished(&trial));
            }
            // One that was cut short is kept too, for the replies that it has.
            kept = kept.and_then(|()| keep(trial)).inspect_err(|_| cancel.cancel());
        }
        kept?;
        if let Some(why) = shared.breakdown.get() {
            bail!("{why}");
        }
        ensure!(!cancel.is_cancelled(), Interrupted::default());
        Ok(())
    }

    fn control_of(&self, column: &PlannedColumn) -> Option<&'a PlannedColumn> {
        self.plan.control_of(&column.competitor, Language::Agent)
    }

    async fn trial(
        &self,
        shared: &Shared<'_>,
        columns: &BTreeMap<&String, Ready<'_>>,
        due: &Due<'_>,
    ) -> Option<Trial> {
        let case = &self.header.staging_of(&due.key)?.0.case;
        let Ready { assignment, prepared, version } = &columns[&due.column.name];
        let dialogue = Dialogue::new(due.recorded, self.line);
        let model = |request| dialogue.answer(request).boxed_local();
        let observed = prepared.observe_agent(shared, assignment, case, Some(&model)).await;
        let record = dialogue.into_record();
        let mut seen = Seen {
            version: version.clone(),
            conversation: record.exchanges,
            fault: record.fault.or(observed.as_ref().err().cloned()),
            observed: observed.ok(),
            control: None,
        };
        let hear = |seen: &Seen| Hearing::new(case, &due.column.competitor, self.header.seed, seen);
        let hearing = hear(&seen);
        let (outcome, refused) = (hearing.finding().outcome, hearing.refused_calls());
        if let Some(control) = self.control_of(due.column).map(|it| &columns[&it.name])
            && outcome == Outcome::Unclear
            && !refused.is_empty()
            && let Ok(again) = staging::repeating(case, &refused)
        {
            match control.prepared.observe_agent(shared, &control.assignment, &again, None).await {
                Ok(observed) => seen.control = Some(observed),
                Err(why) => seen.fault = Some(format!("the control failed: {why}")),
            }
        }
        // Replies that the cell didn't get to are still paid for.
        let replies = |exchanges: &[Exchange]| exchanges.iter().flat_map(|it| &it.reply).count();
        if seen.observed.is_none() && replies(&seen.conversation) < replies(due.recorded) {
            seen.conversation = due.recorded.to_vec();
        }
        Some(Trial { key: due.key.clone(), finding: hear(&seen).finding(), seen })
    }
}
