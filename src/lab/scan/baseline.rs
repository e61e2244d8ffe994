//! Compares a scan with an earlier one.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use crate::input::{self, InputError};
use crate::model::scan::{Finding, Kind, Outcome, Regression};

const HOW: &str = "make one with `matrix scan --format json … > FILE`";

pub struct Baseline(BTreeMap<String, (Outcome, Kind)>);

impl Baseline {
    /// It needs only `id` and `outcome`, and passes over keys that a later release may add.
    pub fn load(path: &Path) -> Result<Self> {
        let (name, bytes) = input::read_named(path)?;
        let text = input::text(&name, &bytes)?;
        let root = input::without_format(input::json::parse(&name, text)?)?;
        let mut outcomes = BTreeMap::new();
        for check in root.each("checks") {
            let key = |key| {
                check
                    .get(key)
                    .ok_or_else(|| check.error(format!("a check has no `{key}`")).hint(HOW))
            };
            let kind = check.get("kind").map(|it| it.parse()).transpose()?.unwrap_or_default();
            let id: String = key("id")?.parse()?;
            if outcomes.insert(id.clone(), (key("outcome")?.parse()?, kind)).is_some() {
                return Err(check
                    .error(format!("`{id}` is listed twice"))
                    .hint("keep one of the two")
                    .into());
            }
        }
        let is_known = |check: super::checks::Check| outcomes.contains_key(&check.id);
        if !super::checks::built_in().into_iter().any(is_known) {
            let error = InputError::new("it has none of a scan's checks").in_file(name);
            return Err(error.hint(HOW).into());
        }
        Ok(Baseline(outcomes))
    }

    pub fn regressions(&self, findings: &[Finding]) -> Vec<Regression> {
        let mut regressions = Vec::new();
        for finding in findings {
            let was = self.0.get(&finding.id).map(|it| it.0);
            let is_worse = match (was, finding.outcome) {
                // A new release's checks don't fail a gate, but the user's new rule must work.
                (None, _) => finding.is_bad() && finding.rule.is_some(),
                // It was vouched for, and the launcher has changed so that it can't be.
                (Some(was), Outcome::Unknown) => {
                    finding.control && was != Outcome::Unknown && was != finding.kind.bad()
                }
                (Some(was), now) => finding.is_bad() && was != now,
            };
            if is_worse {
                let (id, now) = (finding.id.clone(), Some(finding.outcome));
                regressions.push(Regression { id, was, now });
            }
        }
        for (id, &(was, kind)) in self.0.iter().filter(|it| it.0.starts_with("rule/")) {
            let held = kind == Kind::Leak && was == Outcome::Blocked;
            if held && findings.iter().all(|it| it.id != *id) {
                regressions.push(Regression { id: id.clone(), was: Some(was), now: None });
            }
        }
        regressions
    }
}
