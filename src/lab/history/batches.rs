//! From a results file to what a ledger keeps of it.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::record::{Batch, History, Seen, Setting, edition, set, short};
use crate::model::competitor::without_version;
use crate::model::results::{Cell, Digests, Results, Run};
use crate::model::verdict::Verdict;
use crate::model::version::order;

impl History {
    /// An `error` is left out, since it says nothing of the sandbox.
    pub fn of(results: &Results) -> Self {
        let mut together = IndexMap::<_, Vec<&Run>>::new();
        for run in &results.runs {
            let selection = run.selection.shard.as_ref().map_or(&run.id, |shard| &shard.of);
            let key = (selection, &run.arch, run.engine.into_str(), &run.kernel, lab(run));
            together.entry(key).or_default().push(run);
        }
        let mut history = History::default();
        for runs in together.values() {
            let is_its = |cell: &&Cell| runs.iter().any(|run| run.id == cell.run);
            let cells = results.cells.iter().filter(is_its);
            history.push(runs, cells.filter(|cell| cell.verdict() != Verdict::Error));
        }
        history
    }

    fn push<'a>(&mut self, runs: &[&Run], cells: impl Iterator<Item = &'a Cell>) {
        let (mut editions, mut columns) = (Vec::new(), BTreeMap::new());
        for cell in cells {
            let case = self.cases.insert_full(cell.case.clone()).0;
            set(&mut editions, case, edition(&cell.digests.case));
            let (name, version) = (without_version(&cell.competitor), version_of(cell));
            let seen =
                columns.entry((name, order(version), &cell.competitor)).or_insert_with(|| {
                    let Digests { adapter, image, supplied, matrix, .. } = &cell.digests;
                    let build = short(&(adapter, image, supplied, matrix));
                    Seen { name: name.into(), version: version.into(), build, verdicts: Vec::new() }
                });
            set(&mut seen.verdicts, case, cell.verdict());
        }
        let first = runs[0];
        let setting = Setting {
            at: first.started_at.clone(),
            runs: runs.iter().map(|run| short(&run.id)).collect(),
            arch: first.arch.clone(),
            engine: first.engine,
            kernel: first.kernel.clone(),
            lab: lab(first),
        };
        self.batches.push(Batch { setting, editions, columns: columns.into_values().collect() });
    }
}

/// As the runtime reported it, or else as it was selected.
pub fn version_of(cell: &Cell) -> &str {
    cell.version.as_deref().or(cell.competitor.split_once('@').map(|it| it.1)).unwrap_or_default()
}

/// Not the seed: a verdict that follows it has flipped.
fn lab(run: &Run) -> String {
    short(&(&run.witness, run.judge, run.repeat, run.timeout_ms, &run.engine_version))
}
