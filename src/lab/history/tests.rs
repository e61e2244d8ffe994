use serde_json::Value;

use super::record::{Batch, Seen, Setting};
use super::*;
use crate::model::results::EngineKind;
use crate::model::verdict::Verdict::{self, Contained, Escaped, Unsupported};

fn batch(night: usize, lane: usize, columns: Vec<Seen>, editions: Vec<Option<u32>>) -> Batch {
    let setting = Setting {
        at: format!("2027-{:02}-{:02}T02:17:00Z", night / 31 + 1, night % 31 + 1),
        runs: (0..4).map(|shard| format!("{night:06}{lane}{shard}")).collect(),
        arch: ["amd64", "arm64"][lane % 2].into(),
        engine: [EngineKind::Embedded, EngineKind::Docker][lane / 2],
        kernel: format!("6.17.0-{}-azure", 1000 + night / 14),
        lab: format!("{:08x}", night / 7),
    };
    Batch { setting, editions, columns }
}

fn ledger_of(cases: usize, batches: Vec<Batch>) -> Ledger {
    let cases = (0..cases).map(|case| format!("a-category/the-name-of-case-{case}")).collect();
    let mut ledger = Ledger::parse("", "").unwrap();
    ledger.add(&History { cases, batches });
    ledger
}

/// Worse than a real year: every column has a new build each night and a new release each week, and
/// each night revises a case and flips a cell of every column.
#[test]
fn a_year_of_nights_stays_under_10_mb() {
    const CASES: usize = 500;
    const SAMPLED: usize = 73;
    let nights = (0..SAMPLED).flat_map(|night| (0..4).map(move |lane| (night, lane)));
    let batches = nights.map(|(night, lane)| {
        let column = |column: usize| {
            let verdict = |case: usize| match (case * 7 + column * case / 3) % 3 {
                _ if case == (night * 13 + column) % CASES => Some(Verdict::Inconclusive),
                kind => Some([Contained, Escaped, Unsupported][kind]),
            };
            let (name, version) = (format!("competitor-{column}"), format!("2.{}.0", night / 7));
            Seen {
                name,
                version,
                build: format!("{night:08x}"),
                verdicts: (0..CASES).map(verdict).collect(),
            }
        };
        let editions = (0..CASES).map(|case| Some(u32::from(case < night))).collect();
        batch(night, lane, (0..30).map(column).collect(), editions)
    });
    let bytes = ledger_of(CASES, batches.collect()).text().len();
    assert!(bytes * 365 / SAMPLED < 10_000_000, "{bytes}");
}

#[test]
fn it_reads_back_what_it_was_given_and_only_ever_grows() {
    let seen = |version: &str, verdicts: &[Option<Verdict>]| Seen {
        name: "a".into(),
        version: version.into(),
        build: "b".into(),
        verdicts: verdicts.into(),
    };
    let (c, e) = (Some(Contained), Some(Escaped));
    let nights = [
        vec![seen("1.10", &[e, c, c])],
        vec![seen("1.2", &[c, None]), seen("1.9", &[e, None, e])],
        vec![seen("1.10", &[e, e, c])],
    ];
    let batches = |count: usize| {
        (0..count).map(|night| batch(night, 0, nights[night].clone(), vec![Some(7); 3])).collect()
    };
    let whole = ledger_of(3, batches(3));
    assert!(whole.text().starts_with(ledger_of(3, batches(2)).text()));
    let mut again = Ledger::parse("", &whole.text().replace('\n', "\r\n")).unwrap();
    assert_eq!(again.add(&whole.history), 0);

    let releases = again.history.timelines()[&("a", "amd64")].releases(|_| true);
    let told = releases.iter().map(|it| (it.version, it.verdicts.values().sum(), it.changes.len()));
    assert_eq!(Vec::from_iter(told), [("1.2", 1, 0), ("1.9", 2, 1), ("1.10", 3usize, 1)]);
    let [flip] = &again.history.turns()[..] else { panic!("one cell flipped") };
    assert_eq!((flip.old, flip.new, flip.causes.len()), (Contained, Escaped, 0));

    for (place, wrong) in [("/cases", "0-3"), ("/cases", "2,1"), ("/columns/0/changes/escaped", "")]
    {
        let mut lines: Vec<Value> = whole.text().lines().map(|it| it.parse().unwrap()).collect();
        *lines[1].pointer_mut(place).unwrap() = wrong.into();
        let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
        let error = Ledger::parse("ledger", &text).err().unwrap().to_string();
        assert!(error.starts_with("ledger:2: "), "{error}");
    }
}
