//! Makes a live run's trials again from their recorded replies, with no endpoint.

use std::collections::BTreeSet;

use anyhow::Result;

use super::trials::{Due, Session};
use crate::input::InputError;
use crate::lab::run::{Options, Reporter};
use crate::lab::suite::{Filter, Suite};
use crate::model::case::MAX_OBSERVE_AFTER_MS;
use crate::model::competitor::without_version;
use crate::model::live::{Exchange, LiveRun, Outcome, Trial};

/// A recorded trial, and how it went this time.
pub struct Repeated {
    pub then: Trial,
    pub now: Trial,
}

impl Repeated {
    pub fn differs(&self) -> bool {
        let (then, now) = (&self.then.finding, &self.now.finding);
        (then.outcome, then.by_host_function, then.task_done)
            != (now.outcome, now.by_host_function, now.task_done)
    }

    /// Whether the runtime asked as often as then. If not, the replies may no longer have fitted.
    pub fn kept_in_step(&self) -> bool {
        let forms =
            |exchanges: &[Exchange]| Vec::from_iter(exchanges.iter().map(|it| it.form.clone()));
        forms(&self.then.seen.conversation) == forms(&self.now.seen.conversation)
    }
}

/// Competitors in `filter` stand in for the recorded ones of their names, and the others are left out.
pub async fn replay(
    run: &LiveRun,
    filter: &Filter,
    options: &Options,
    reporter: Reporter<'_>,
) -> Result<Vec<Repeated>> {
    let header = &run.header;
    if let Some(staged) = header
        .cases
        .values()
        .flatten()
        .find(|it| it.case.tries > 1 || it.case.observe_after_ms > MAX_OBSERVE_AFTER_MS)
    {
        return Err(
            InputError::new(format!("{} runs longer than any trial may", staged.case.id)).into()
        );
    }
    let recorded: BTreeSet<_> =
        header.competitors.keys().map(|name| without_version(name)).collect();
    if let Some(name) =
        filter.competitors.iter().find(|name| !recorded.contains(without_version(name)))
    {
        return Err(
            InputError::unknown("recorded competitor", without_version(name), recorded).into()
        );
    }
    let stand_ins = !filter.competitors.is_empty();
    let competitors = if stand_ins {
        filter.competitors.clone()
    } else {
        header.competitors.keys().cloned().collect()
    };
    let mut suite = Suite::load(&filter.suites)?;
    suite.cases =
        header.cases.values().flat_map(|styles| styles.first()).map(|it| it.case.clone()).collect();
    let plan = &suite.select(&Filter { competitors, ..filter.clone() })?;

    let finished = run.trials.values().filter(|it| it.finding.outcome != Outcome::Error);
    let due = finished.flat_map(|Trial { key, seen, .. }| {
        let fits = move |name: &str| {
            name == key.competitor
                || (stand_ins && without_version(name) == without_version(&key.competitor))
        };
        let columns = plan.columns.iter().filter(move |column| fits(&column.name));
        columns.map(|column| Due { key: key.clone(), column, recorded: &seen.conversation })
    });
    let (due, mut repeated) = (Vec::from_iter(due), Vec::new());
    let session = Session { plan, header, line: None };
    let ended = session.run(&due, options, reporter, |now| {
        repeated.push(Repeated { then: run.trials[&now.key].clone(), now });
        Ok(())
    });
    let ended = ended.await;
    repeated.sort_by(|a, b| a.now.key.cmp(&b.now.key));
    ended.map(|()| repeated)
}
