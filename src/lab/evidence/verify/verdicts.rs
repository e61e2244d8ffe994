//! Judges a bundle's observations again.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use crate::bundle::{CASE, MANIFEST, VALIDATOR};
use crate::lab::evidence::Record;
use crate::lab::judge::{self, Evidence};
use crate::model::case::Case;
use crate::model::competitor::Competitor;
use crate::model::results::Pair;
use crate::model::verdict::{Judgement, Validator, Verdict};

pub fn evidence<'a>(
    case: &'a Case,
    competitor: &'a Competitor,
    (seed, repeat): (u64, u32),
    pair: &'a Pair,
) -> Evidence<'a> {
    let (observed, fault) = (pair.observed.as_ref(), pair.fault.as_deref());
    Evidence { case, language: pair.language, competitor, seed, repeat, observed, fault }
}

/// What doesn't follow, by the file that claims it.
pub fn flaws(record: &Record) -> Vec<(&'static str, String)> {
    let Record { cell, case, run, rules, commands, .. } = record;
    let Some(judge) = judge::rules(run.judge) else {
        return vec![(MANIFEST, format!("there is no revision {} of the judge", run.judge))];
    };
    let mut flaws = Vec::new();
    let mut compare = |what: String, claimed: &Judgement, due: Judgement| {
        if !claimed.agrees_with(&due) {
            let [claimed, due] =
                [claimed, &due].map(|it| format!("{} ({})", it.verdict, it.reason));
            let flaw = format!("{what} is given as {claimed}, but the observations make it {due}");
            flaws.push((MANIFEST, flaw));
        }
    };
    for pair in &cell.pairs {
        let due = (judge.pair)(evidence(case, rules, (run.seed, run.repeat), pair), &pair.control);
        compare(format!("the verdict in {}", pair.language), &pair.judgement, due);
    }
    let due = (judge.cell)(&cell.pairs, cell.fault.as_deref());
    compare("the verdict".to_owned(), &cell.judgement, due);

    let languages = case.languages_for(rules).filter(|language| commands.contains_key(language));
    let claims = [
        (case.digest() == cell.digests.case && case.id == cell.case, CASE, "it is another case"),
        (case.sandbox == cell.sandbox, MANIFEST, "`sandbox` is not the case's"),
        (
            languages.eq(cell.pairs.iter().map(|pair| pair.language)),
            MANIFEST,
            "`pairs` is not one for each language that the case and the competitor share",
        ),
        (judge::promised(case, rules) == cell.promised, MANIFEST, "`promised` does not follow"),
        (restates(&cell.validator, &cell.judgement), VALIDATOR, "not the verdict's"),
    ];
    let false_claims = claims.into_iter().filter(|(holds, ..)| !holds);
    flaws.extend(false_claims.map(|(_, file, what)| (file, what.to_owned())));
    flaws
}

/// Its wording is free, short of naming another verdict.
fn restates(validator: &Validator, judgement: &Judgement) -> bool {
    let Validator { message, failure_reason, .. } = validator.clone();
    let named = serde_json::from_value::<Verdict>(message.clone().into());
    named.ok().is_none_or(|verdict| verdict == judgement.verdict)
        && *validator == Validator { message, failure_reason, ..judge::snapshot(judgement) }
}

/// A sentence for each revision that judged. A later one than ours is no damage, but can't be checked.
pub fn revisions(revisions: impl IntoIterator<Item = u32>) -> Result<Vec<String>> {
    let ours = judge::REVISION;
    let sentence = |revision: u32| match revision.cmp(&ours) {
        std::cmp::Ordering::Equal => Ok(format!("judged by revision {ours}, the current one")),
        std::cmp::Ordering::Less => Ok(format!(
            "judged by revision {revision}, and checked by its rules; revision {ours} is stricter"
        )),
        std::cmp::Ordering::Greater => bail!(
            "revision {revision} of the judge is from a later release, and this matrix has revision {ours}; upgrade matrix"
        ),
    };
    BTreeSet::from_iter(revisions).into_iter().map(sentence).collect()
}
