//! Joins the results of several runs.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::model::place::{Categorised, Place, Placed};
use crate::model::results::{Cell, Results, Run, in_stored_order, last_to_select};

/// `new` replaces its own cells in `old`. Returns how many of the old ones are kept.
pub fn keep_others<C: Placed, K: Categorised>(
    new: &mut Results<C, K>,
    old: Results<C, K>,
) -> usize {
    let fresh: HashSet<_> = new.cells.iter().map(|cell| cell.place().key()).collect();
    let (replaced, kept): (Vec<_>, Vec<_>) =
        old.cells.into_iter().partition(|cell| fresh.contains(&cell.place().key()));
    let kept_count = kept.len();
    new.cells.extend(kept);
    // A replaced cell may still be the control of a kept one; `tidy` drops the rest.
    new.controls.extend(old.controls.into_iter().chain(replaced));
    let earlier = old.runs.into_iter().filter(|run| new.runs.iter().all(|it| it.id != run.id));
    new.runs.splice(0..0, earlier.collect::<Vec<_>>());
    for (digest, case) in old.cases {
        new.cases.entry(digest).or_insert(case);
    }
    for category in old.categories {
        if !new.categories.iter().any(|known| known.number == category.number) {
            new.categories.push(category);
        }
    }
    tidy(new);
    kept_count
}

/// Takes from a full run's columns the cases that it did not find. Returns their cells' cases.
pub fn drop_gone(old: &mut Results, run: &Run) -> Vec<String> {
    let selection = &run.selection;
    let found: HashSet<_> = selection.cases.iter().collect();
    let is_gone = |cell: &mut Cell| {
        !selection.filtered
            && cell.arch == run.arch
            && selection.competitors.contains(&cell.competitor)
            && !found.contains(&cell.case)
            && old.cases.get(&cell.digests.case).is_none_or(|case| case.generated.is_none())
    };
    let gone: Vec<_> = old.cells.extract_if(.., is_gone).collect();
    let cases = gone.iter().map(|cell| cell.case.clone()).collect();
    // One may still be the control of another column's cell.
    old.controls.extend(gone);
    cases
}

/// Adds the cells that a run did not repeat.
pub fn add_reused(new: &mut Results, mut reused: Results) {
    let needed: HashSet<_> = reused.cells.iter().map(|cell| &cell.run).collect();
    reused.runs.retain(|run| needed.contains(&run.id));
    // Until it is stored, the new run has no place in the order that decides which runs stay.
    let own = new.runs.clone();
    keep_others(new, reused);
    let dropped = own.into_iter().filter(|run| new.runs.iter().all(|it| it.id != run.id));
    new.runs.extend(dropped.collect::<Vec<_>>());
}

/// Drops what no cell refers to, and puts the rest in a stable order.
fn tidy<C: Placed>(results: &mut Results<C, impl Categorised>) {
    let Results { runs, categories, cases, cells, controls, .. } = results;
    let serving = serving(cells);
    let selected: HashSet<_> = cells.iter().map(|it| it.place().in_run()).collect();
    controls.retain(|control| {
        let key = control.place().in_run();
        serving.contains(&key) && !selected.contains(&key)
    });

    let used =
        |part: fn(Place) -> &str| cells.iter().map(C::place).map(part).collect::<HashSet<_>>();
    let (used_runs, used_cases) = (used(|it| it.run), used(|it| it.case_digest));
    runs.sort_by(|a, b| a.started_at.cmp(&b.started_at));
    // Even with no cell of its own, a full run says what is covered, and each shard's latest counts.
    let shards = current(runs).filter_map(|run| {
        run.selection.shard.as_ref().map(|it| ((&run.arch, it.index, it.count, &it.of), run))
    });
    let shards = shards.collect::<BTreeMap<_, _>>().into_values();
    let shards = shards.filter(|run| !is_superseded(run, runs));
    let full = current(runs).filter(|run| !run.selection.filtered).chain(last_full_runs(runs));
    // So does a run that only reused cells: it has the last word on them, and perhaps a gate.
    let telling = full.chain(shards).chain(last_to_select(runs).into_values());
    let telling: HashSet<_> = telling.map(|run| run.id.clone()).collect();
    runs.retain(|run| used_runs.contains(&*run.id) || telling.contains(&run.id));
    cases.retain(|digest, _| used_cases.contains(&**digest));
    categories.retain(|category| cases.values().any(|case| case.category() == category.number));

    categories.sort_by_key(|category| category.number);
    for list in [cells, controls] {
        list.sort_by(|a, b| a.place().order(b.place()).then(a.place().run.cmp(b.place().run)));
        list.dedup_by(|a, b| (a.place().key(), a.place().run) == (b.place().key(), b.place().run));
    }
}

/// For each column, the last run that had all of its cases.
fn last_full_runs(runs: &[Run]) -> impl Iterator<Item = &Run> {
    let mut last = BTreeMap::new();
    for run in in_stored_order(runs).into_iter().filter(|run| !run.selection.filtered) {
        last.extend(run.selection.competitors.iter().map(|name| ((name, &run.arch), run)));
    }
    last.into_values()
}

/// The controls that these cells rest on, by run, case and competitor.
pub fn serving(cells: &[impl Placed]) -> HashSet<(&str, &str, &str)> {
    let pairs = cells.iter().flat_map(|cell| cell.controls().map(|name| (cell.place(), name)));
    pairs.map(|(place, control)| (place.run, place.case, control)).collect()
}

/// The runs whose selection no later full run of their architecture has replaced.
fn current(runs: &[Run]) -> impl Iterator<Item = &Run> {
    let is_replaced = |(position, run): &(usize, &Run)| {
        runs[position + 1..].iter().any(|it| it.arch == run.arch && !it.selection.filtered)
    };
    runs.iter().enumerate().filter(move |it| !is_replaced(it)).map(|(_, run)| run)
}

/// Whether later shards of another division, as after an edit to a case, select all that it did.
fn is_superseded(run: &Run, runs: &[Run]) -> bool {
    let division = |run: &'_ Run| run.selection.shard.as_ref().map(|shard| shard.of.clone());
    let later = runs.iter().skip_while(|it| it.id != run.id).filter(|it| {
        it.arch == run.arch
            && division(it).is_some_and(|of| Some(of) != division(run))
            && run.selection.competitors.iter().all(|name| it.selection.competitors.contains(name))
    });
    let cases: HashSet<_> = later.flat_map(|it| &it.selection.cases).collect();
    !cases.is_empty() && run.selection.cases.iter().all(|case| cases.contains(case))
}

/// A sentence for each divided selection that lacks a shard.
pub fn missing_shards(runs: &[Run]) -> Vec<String> {
    let mut groups: BTreeMap<_, BTreeSet<u16>> = BTreeMap::new();
    let mut live = HashSet::new();
    for (run, shard) in current(runs).filter_map(|run| Some((run, run.selection.shard.as_ref()?))) {
        let group = (&run.arch, shard.count, &shard.of);
        groups.entry(group).or_default().insert(shard.index);
        live.extend((!is_superseded(run, runs)).then_some(group));
    }
    groups.retain(|group, _| live.contains(group));
    let sentence = |((arch, count, of), present): ((_, u16, &String), BTreeSet<u16>)| {
        let absent = (1..=count).filter(|index| !present.contains(index));
        let absent: Vec<_> = absent.map(|index| format!("{index}/{count}")).collect();
        let selection = of.get(..8).unwrap_or_default();
        let list = absent.join(", ");
        (!absent.is_empty())
            .then(|| format!("missing shard {list} ({arch}, selection {selection})"))
    };
    groups.into_iter().filter_map(sentence).collect()
}
