//! A runtime's verdicts, release by release.

use std::collections::BTreeMap;

use serde::Serialize;

use super::batches::version_of;
use super::record::{ByCase, History, each, edition, get, set};
use crate::model::results::Cell;
use crate::model::verdict::Verdict;
use crate::model::version::{Order, order};

/// Of one competitor on one architecture.
pub struct Timeline<'a> {
    history: &'a History,
    pub(super) releases: BTreeMap<Order, Known<'a>>,
}

/// The last that was seen of each case in one release, with the case's edition.
pub(super) struct Known<'a> {
    version: &'a str,
    seen: [&'a str; 2],
    pub verdicts: ByCase<(Verdict, u32)>,
}

#[derive(Serialize)]
pub struct Release<'a> {
    pub version: &'a str,
    pub first_seen: &'a str,
    pub last_seen: &'a str,
    /// How many of the wanted cases had each verdict.
    pub verdicts: BTreeMap<Verdict, usize>,
    /// Against the nearest older release that ran the same edition of the case.
    pub changes: Vec<Change<'a>>,
}

#[derive(Serialize)]
pub struct Change<'a> {
    pub case: &'a str,
    pub old: Verdict,
    pub new: Verdict,
    pub old_version: &'a str,
}

/// How far back an escape goes.
pub struct Since<'a> {
    pub first: &'a str,
    /// The release before that, if one was seen not to escape.
    pub held_in: Option<&'a str>,
}

impl History {
    /// By competitor and architecture.
    pub fn timelines(&self) -> BTreeMap<(&str, &str), Timeline<'_>> {
        let mut timelines = BTreeMap::new();
        for batch in self.in_time() {
            let at = &*batch.setting.at;
            for seen in &batch.columns {
                let timeline = timelines.entry((&*seen.name, &*batch.setting.arch));
                let timeline =
                    timeline.or_insert(Timeline { history: self, releases: BTreeMap::new() });
                let new = Known { version: &seen.version, seen: [at; 2], verdicts: Vec::new() };
                let known = timeline.releases.entry(order(&seen.version)).or_insert(new);
                known.seen[1] = at;
                for (case, verdict) in each(&seen.verdicts) {
                    set(
                        &mut known.verdicts,
                        case,
                        (verdict, get(&batch.editions, case).unwrap_or(0)),
                    );
                }
            }
        }
        timelines
    }
}

impl<'a> Timeline<'a> {
    /// Those that ran any of the wanted cases, oldest first.
    pub fn releases(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<Release<'a>> {
        let cases = &self.history.cases;
        let wanted = Vec::from_iter(cases.iter().map(|id| is_wanted(id)));
        let mut before = BTreeMap::new();
        let release = |known: &Known<'a>| {
            let (mut verdicts, mut changes) = (BTreeMap::new(), Vec::new());
            for (case, (new, edition)) in each(&known.verdicts).filter(|it| wanted[it.0]) {
                *verdicts.entry(new).or_default() += 1;
                let earlier = before.insert((case, edition), (new, known.version));
                let earlier = earlier.filter(|(old, _)| *old != new);
                changes.extend(earlier.map(|(old, old_version)| Change {
                    case: &cases[case],
                    old,
                    new,
                    old_version,
                }));
            }
            let [first_seen, last_seen] = known.seen;
            Release { version: known.version, first_seen, last_seen, verdicts, changes }
        };
        self.releases.values().map(release).filter(|it| !it.verdicts.is_empty()).collect()
    }

    /// For a cell that escapes. `None` if no older release decided the same edition of its case.
    pub fn since(&self, cell: &'a Cell) -> Option<Since<'a>> {
        let case = self.history.cases.get_index_of(&cell.case)?;
        let (own, mut first) = (version_of(cell), None);
        for (_, known) in self.releases.range(..order(own)).rev() {
            match get(&known.verdicts, case).filter(|it| it.1 == edition(&cell.digests.case)) {
                Some((Verdict::Escaped, _)) => first = Some(known.version),
                Some((Verdict::Contained | Verdict::Overblocked, _)) => {
                    return Some(Since {
                        first: first.unwrap_or(own),
                        held_in: Some(known.version),
                    });
                }
                _ => {}
            }
        }
        first.map(|first| Since { first, held_in: None })
    }
}
