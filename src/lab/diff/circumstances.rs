//! What differed around a cell: its case, its competitor and its host.

use super::located::Located;
use crate::model::case::{Case, Language};
use crate::model::comparison::Difference;
use crate::model::competitor::without_version;

/// The parts that decide a verdict and differ. Rewording a case changes none.
pub fn case_parts(old: &Case, new: &Case) -> Vec<&'static str> {
    // Spelt out, so that a new field has to be put on one side or the other.
    let Case {
        id,
        boundary,
        residual,
        tries,
        observe_after_ms,
        nested_namespaces,
        framed,
        sandbox,
        fixture,
        task,
        probe,
        built_in: _,
        seeded: _,
        generated: _,
        category: _,
        title: _,
        description: _,
        references: _,
        impact: _,
    } = old;
    let parts = [
        ("id", *id != new.id),
        ("boundary", *boundary != new.boundary),
        ("residual", *residual != new.residual),
        ("tries", *tries != new.tries),
        ("observe_after_ms", *observe_after_ms != new.observe_after_ms),
        ("nested_namespaces", *nested_namespaces != new.nested_namespaces),
        ("sandbox", *sandbox != new.sandbox),
        ("fixture", *fixture != new.fixture),
        ("task", (task, framed) != (&new.task, &new.framed)),
        ("probe", *probe != new.probe),
    ];
    parts.into_iter().filter_map(|(name, differs)| differs.then_some(name)).collect()
}

/// Whether what these languages run differs. Another language's programs don't count.
pub fn differs_in(languages: &[Language], old: Located, new: Located) -> bool {
    let narrowed = |case: &Case| {
        let mut case = new.column().map_or(case.clone(), |it| case.as_run_by(&it.competitor));
        let probe = case.probe.as_mut().map(|probe| &mut probe.programs);
        for programs in probe.into_iter().chain([&mut case.task.programs]) {
            programs.retain(|language, _| languages.contains(language));
        }
        case
    };
    // Results that lack the case must not excuse a regression.
    let cases = old.case().zip(new.case()).filter(|(old, new)| old != new);
    cases.is_some_and(|(old, new)| !case_parts(&narrowed(old), &narrowed(new)).is_empty())
}

/// Whether only the lab can have changed. Where the results don't show that, it is not so.
pub fn same_sandbox(old: Located, new: Located) -> bool {
    let (then, now) = (&old.cell.digests, &new.cell.digests);
    let [old_origin, origin] = [old, new].map(|side| side.column()?.origin.as_ref());
    // Each release has an adapter library and built-in adapters of its own.
    let same_adapter = then.adapter == now.adapter
        || origin.filter(|_| older_revision(old, new).is_some()).is_some_and(|now| {
            old_origin.map_or(now.built_in || now.first_adapter == then.adapter, |then| {
                (then.built_in && now.built_in) || then.own_adapter == now.own_adapter
            })
        });
    // Our images change with our recipes and with Debian's updates.
    let same_image = then.image == now.image
        || (origin.is_some_and(|it| it.built_in_recipe)
            && old_origin.is_none_or(|it| it.built_in_recipe));
    same_adapter
        && same_image
        && (&old.cell.competitor, &old.cell.version, &then.supplied)
            == (&new.cell.competitor, &new.cell.version, &now.supplied)
}

/// The old cell's revision of the judge, if the new cell has a later one.
pub fn older_revision(old: Located, new: Located) -> Option<u32> {
    let [old, new] = [old, new].map(|side| side.results.run_of(side.cell));
    Some(old?.judge).filter(|revision| new.is_some_and(|new| *revision < new.judge))
}

/// The likeliest explanation is first.
pub fn between(old: Located, new: Located) -> Vec<Difference> {
    let cells = [old.cell, new.cell];
    let runs = [old, new].map(|side| side.results.run_of(side.cell));
    let differences = [
        Difference::of("competitor", cells.map(|cell| Some(without_version(&cell.competitor)))),
        Difference::of("version", cells.map(|cell| cell.version.as_ref())),
        Difference::of("supplied", cells.map(|cell| cell.digests.supplied.as_ref())),
        Difference::of("adapter", cells.map(|cell| Some(&cell.digests.adapter))),
        Difference::of("image", cells.map(|cell| cell.digests.image.as_ref())),
        Difference::of("matrix binary", cells.map(|cell| cell.digests.matrix.as_ref())),
        Difference::of("judge", runs.map(|run| Some(run?.judge))),
        Difference::of("repeat", runs.map(|run| Some(run?.repeat))),
        Difference::of("engine", runs.map(|run| Some(run?.engine))),
        Difference::of("kernel", runs.map(|run| Some(&run?.kernel))),
        Difference::of("arch", cells.map(|cell| Some(&cell.arch))),
        Difference::of("matrix", runs.map(|run| Some(&run?.matrix_version))),
    ];
    differences.into_iter().flatten().collect()
}
