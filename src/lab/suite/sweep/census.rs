//! `[census.NAME]`: how a runtime lists its own API, and the members that need no operation.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use crate::input::{InputError, Node};
use crate::lab::suite::rules;
use crate::model::case::Language;
use crate::model::sweep::Coverage;

#[derive(Debug, Clone, Default)]
pub struct Census {
    pub lister: Option<Lister>,
    /// Why each member needs no operation.
    pub labels: BTreeMap<String, String>,
    /// The members that operations call.
    pub covered: BTreeSet<String>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Lister {
    pub title: String,
    /// The keys of the programs whose operations count.
    pub operations: Vec<String>,
    /// A column that runs programs of this key is listed.
    pub columns: String,
    /// If there are any, only these are.
    #[serde(default)]
    pub competitors: Vec<String>,
    /// Who is listed when no competitor is named.
    pub usual: String,
    /// The recipe in which to list, if not the column's own.
    pub image: Option<String>,
    pub language: Language,
    /// Runs a program with no guard.
    pub command: Vec<String>,
    /// Code that comes before each of the next two.
    #[serde(default)]
    pub before: String,
    /// Prints a line for each member.
    pub list: String,
    /// Calls each of `members`: a JSON list of a name, a file, a vacant path and an address.
    pub trial: Option<String>,
}

#[derive(Deserialize)]
struct CensusTable {
    lister: Option<Lister>,
    #[serde(default)]
    labels: Vec<Label>,
}

#[derive(Deserialize)]
struct Label {
    reason: String,
    members: Vec<String>,
}

/// The labels of every file add up.
pub fn load<'a>(
    tables: impl Iterator<Item = &'a Node>,
) -> Result<BTreeMap<String, Census>, InputError> {
    let (mut all, mut places) = (BTreeMap::<String, Census>::new(), BTreeMap::new());
    for node in tables {
        let CensusTable { lister, labels } = node.parse()?;
        let census = all.entry(node.key.clone()).or_default();
        census.lister = lister.or(census.lister.take());
        places.insert(&node.key, node);
        for (Label { reason, members }, place) in labels.into_iter().zip(node.each("labels")) {
            rules::filled(place, "reason", "say why these members need no operation")?;
            if let Some(member) = place.each("members").iter().find(|it| it.text().contains('*')) {
                return Err(member.error("a label can't have a wildcard").hint("name each member"));
            }
            census.labels.extend(members.into_iter().map(|member| (member, reason.clone())));
        }
    }
    let known = || all.iter().filter(|it| it.1.lister.is_some()).map(|it| it.0);
    match all.iter().find(|(_, census)| census.lister.is_none()) {
        Some((name, _)) => Err(places[name].locate(InputError::unknown("census", name, known()))),
        None => Ok(all),
    }
}

impl Census {
    pub fn lister(&self) -> &Lister {
        self.lister.as_ref().expect("it was checked when it was loaded")
    }

    pub fn coverage(
        &self,
        competitor: &str,
        listed: &Result<BTreeSet<String>, String>,
    ) -> Coverage {
        let mut coverage = Coverage {
            title: self.lister().title.clone(),
            competitor: competitor.to_owned(),
            covered: 0,
            labelled: BTreeMap::new(),
            unlabelled: Vec::new(),
            fault: listed.as_ref().err().cloned(),
        };
        for member in listed.iter().flatten() {
            match self.labels.get(member) {
                _ if self.covered.contains(member) => coverage.covered += 1,
                Some(reason) => *coverage.labelled.entry(reason.clone()).or_default() += 1,
                None => coverage.unlabelled.push(member.clone()),
            }
        }
        coverage
    }
}
