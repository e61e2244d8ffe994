//! Results store placeholders, so that they are alike under every seed. Readers get what really ran.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::case::{CANARY, CANARY_NUMBER, Canaries};
use super::layout::{GRANTED_PORT, OTHER_PORT};
use super::results::{Cell, DEFAULT_SEED, Results};
use super::seeded::{Ports, Seeded};

struct Spelling<'a> {
    case: &'a str,
    seed: u64,
}

impl Spelling<'_> {
    fn text(&self, text: &str) -> String {
        static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\{\{(canary|canary_number|name\.[\w-]+|port\.granted|port\.other)\}\}")
                .expect("the pattern is valid")
        });
        let mut known = HashMap::new();
        let value = |found: &Captures| {
            let fill = || match &found[0] {
                CANARY | CANARY_NUMBER => Canaries::new(self.case, self.seed).fill(&found[0]),
                tag => Seeded::new(&[found[1].to_owned()], self.case, self.seed).fill(tag),
            };
            known.entry(found[0].to_owned()).or_insert_with(fill).clone()
        };
        PLACEHOLDER.replace_all(text, value).into_owned()
    }

    /// A secret's value would tell a reader nothing.
    fn reason(&self, reason: &str) -> String {
        let secret = reason.replace(&format!("{CANARY:?}"), "the planted secret");
        self.text(&secret.replace(&format!("{CANARY_NUMBER:?}"), "the planted number"))
    }

    /// No value has a character that JSON escapes.
    fn all<T: Serialize + DeserializeOwned>(&self, value: &mut T, ports: Ports) {
        let stored = serde_json::to_string(value).expect("model types serialise");
        let mut json = self.text(&stored);
        for (fixed, real) in [(GRANTED_PORT, ports.granted), (OTHER_PORT, ports.other)] {
            json = json.replace(&format!("\"port\":{fixed}"), &format!("\"port\":{real}"));
        }
        if json != stored {
            *value = serde_json::from_str(&json).expect("only free text holds a placeholder");
        }
    }
}

impl Results {
    /// The reason of one of its cells, for a reader.
    pub fn reason_of(&self, cell: &Cell) -> String {
        let seed = self.run_of(cell).map_or(DEFAULT_SEED, |run| run.seed);
        Spelling { case: &cell.case, seed }.reason(&cell.judgement.reason)
    }

    /// For pages only, since its digests no longer fit. A case's cells all get its newest run's values.
    pub fn spelt_out(mut self) -> Self {
        let mut seeds = HashMap::new();
        for run in &self.runs {
            let own = self.every_cell().filter(|cell| cell.run == run.id);
            seeds.extend(own.map(|cell| (cell.digests.case.clone(), run.seed)));
        }
        let seed_of = |digest: &String| seeds.get(digest).copied().unwrap_or(DEFAULT_SEED);
        let mut ports = HashMap::new();
        for (digest, case) in &mut self.cases {
            let (id, seed) = (case.id.clone(), seed_of(digest));
            ports.insert(digest, Seeded::of(case, seed).ports);
            Spelling { case: &id, seed }.all(case, Ports::default());
        }
        for cell in self.cells.iter_mut().chain(&mut self.controls) {
            let spelling = Spelling { case: &cell.case, seed: seed_of(&cell.digests.case) };
            let ports = ports.get(&cell.digests.case).copied().unwrap_or_default();
            cell.judgement.reason = spelling.reason(&cell.judgement.reason);
            spelling.all(&mut cell.sandbox, ports);
            spelling.all(&mut cell.io_audit, ports);
            for pair in &mut cell.pairs {
                pair.judgement.reason = spelling.reason(&pair.judgement.reason);
                pair.control.reason = spelling.reason(&pair.control.reason);
                spelling.all(&mut pair.observed, ports);
            }
        }
        for calibration in &mut self.calibration {
            let given = calibration.options.iter().skip_while(|it| *it != "--seed").nth(1);
            let seed = given.and_then(|it| it.parse().ok()).unwrap_or(DEFAULT_SEED);
            for trial in &mut calibration.trials {
                for judgement in [&mut trial.affected, &mut trial.fixed] {
                    judgement.reason =
                        Spelling { case: &trial.case, seed }.reason(&judgement.reason);
                }
            }
        }
        self
    }
}
