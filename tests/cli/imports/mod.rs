//! The import rules of docs/architecture.md, checked on the source.

mod graph;

use std::collections::{BTreeMap, BTreeSet};

use graph::{Import, Module, imports_in, imports_of_the_product};

/// A module may import only from later rows. `lab` and our own runtime are apart besides.
const LAYERS: &[&[&str]] = &[
    &["cli"],
    &["report", "schema"],
    &["lab"],
    &["agent"],
    &["sandbox"],
    &["client"],
    &["bundle"],
    &["input"],
    &["model"],
    &["sys"],
];
const OWN_RUNTIME: [&str; 2] = ["agent", "sandbox"];

fn against_the_layers(imports: &[Import]) -> Vec<String> {
    let row = |module: &Module| {
        let row = LAYERS.iter().position(|row| row.contains(&&*module[0]));
        row.unwrap_or_else(|| panic!("give `{}` a row in LAYERS", module[0]))
    };
    let is_wrong = |Import { from, to }: &&Import| {
        let judges_itself = from[0] == "lab" && OWN_RUNTIME.contains(&&*to[0]);
        from[0] != to[0] && (row(from) >= row(to) || judges_itself)
    };
    let below_the_root = imports.iter().filter(|it| !it.from.is_empty() && !it.to.is_empty());
    below_the_root.filter(is_wrong).map(Import::to_string).collect()
}

/// The modules that lead back to themselves through others of their folder.
fn in_a_circle(imports: &[Import]) -> Vec<String> {
    let mut uses = BTreeMap::<_, BTreeSet<_>>::new();
    for Import { from, to } in imports {
        if let Some(fork) = from.iter().zip(to).position(|(a, b)| a != b) {
            uses.entry(&from[..=fork]).or_default().insert(&to[..=fork]);
        }
    }
    let returns = |start: &&&[String]| {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![**start]);
        while let Some(module) = pending.pop() {
            pending
                .extend(uses.get(module).into_iter().flatten().filter(|it| reached.insert(**it)));
        }
        reached.contains(**start)
    };
    uses.keys().filter(returns).map(|module| module.join("::")).collect()
}

#[test]
fn imports_point_down_and_the_lab_is_apart_from_our_runtime() {
    assert_eq!(against_the_layers(&imports_of_the_product()), [""; 0]);
}

#[test]
fn no_modules_import_each_other() {
    assert_eq!(in_a_circle(&imports_of_the_product()), [""; 0]);
}

#[test]
fn the_rules_catch_an_import_however_it_is_written() {
    let tree = |file: &str, source: &str| {
        let mut files = BTreeMap::from(
            [
                ("lib.rs", "mod lab; mod sandbox;"),
                ("lab/mod.rs", "mod judge; mod run; pub use run::Plan;"),
                ("lab/judge.rs", ""),
                ("lab/run.rs", "use super::judge;"),
                ("sandbox.rs", ""),
            ]
            .map(|(name, text)| (name.to_owned(), text.to_owned())),
        );
        files.insert(file.to_owned(), source.to_owned());
        imports_in(&|name| files.get(name).cloned())
    };
    for source in [
        "use crate::sandbox::Rule;",
        "use crate::{sandbox as other};",
        "use super::super::sandbox::*;",
        "fn f() { crate::sandbox::allows(); }",
        "fn f() { assert!(crate::sandbox::allows()); }",
    ] {
        assert_eq!(
            against_the_layers(&tree("lab/judge.rs", source)),
            ["lab::judge imports sandbox"]
        );
    }
    assert_eq!(against_the_layers(&tree("sandbox.rs", "use crate::lab;")), ["sandbox imports lab"]);
    assert_eq!(in_a_circle(&tree("lab/judge.rs", "use super::Plan;")), ["lab::judge", "lab::run"]);
    assert_eq!(in_a_circle(&tree("lab/judge.rs", "")), [""; 0]);
}

/// `build.rs` takes the digest of these sources, and `--changed` trusts it.
#[test]
fn the_witness_digest_covers_what_the_witness_and_the_judge_import() {
    let listed = include_str!("../../../src/lab/witness-sources.txt").lines();
    let listed = listed.filter_map(|line| line.strip_prefix("src/"));
    let listed: Vec<Vec<_>> =
        listed.map(|it| it.trim_end_matches(".rs").split('/').collect()).collect();
    let is_listed = |module: &Module| listed.iter().any(|it| module.iter().take(it.len()).eq(it));
    // These only carry or store what was seen, and an image has a digest of its own.
    let exempt = [
        "model",
        "model::results",
        "model::workflow",
        "lab::image",
        "lab::docker",
        "sys::own_binary",
    ];
    let imports = imports_of_the_product();
    let missed = imports.iter().filter(|Import { from, to }| {
        let top = to[..to.len().min(2)].join("::");
        is_listed(from) && !is_listed(to) && !exempt.contains(&&*top)
    });
    assert_eq!(missed.map(Import::to_string).collect::<Vec<_>>(), [""; 0]);
}
