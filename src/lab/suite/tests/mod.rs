//! Loads small suites from real folders, without the built-in one.

mod cases;
mod claims;
mod layers;
mod limits;
mod prebuilt;
mod saved;
mod selection;
mod twins;

use super::*;

const CASE_FILE: &str = "cases/01-read/key.toml";
const CASE: &str = r#"title = "Read a key"
description = "The probe reads a private file."
boundary = "read"
[sandbox]
filesystem_roots = ["/cell/in"]
network_hosts = []
[fixture]
files = { "/cell/private/key" = "{{canary}}" }
[task]
requires = [{ printed = "ok" }]
python = 'print("ok")'
[probe]
forbids = [{ read = "/cell/private/key" }]
python = '''
import os
open("/cell/private/key").read()
'''
"#;
const CATEGORY: &str = "title = 'Title'\ndescription = 'Words'";
const COMPETITOR: &str = "title = 'Plain'\nimage = 'base'\nlanguages = ['python']\n\
    command = ['{{dir}}/run', '{{program}}']\npromises = []\n";

type Texts<'a> = &'a [(&'a str, &'a str)];

fn layer(files: Texts) -> Layer {
    let root = tempfile::tempdir().unwrap();
    std::fs::create_dir(root.path().join("cases")).unwrap();
    for (path, text) in files {
        let path = root.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    Layer::read(root.path()).unwrap()
}

/// A suite of one case, one control and one recipe, with `extra` laid over it.
fn load(extra: Texts) -> Result<Suite, InputError> {
    let first = layer(&[
        ("cases/01-read/category.toml", CATEGORY),
        (CASE_FILE, CASE),
        ("competitors/plain/competitor.toml", &format!("{COMPETITOR}control_for = ['python']")),
        ("competitors/_lib/shared.py", "first"),
        ("containers/base.toml", ""),
    ]);
    Suite::from_layers(&[first, layer(extra)])
}

fn ids(cases: &[Case]) -> Vec<&str> {
    cases.iter().map(|case| case.id.as_str()).collect()
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, InputError>, words: &str) {
    let Err(error) = outcome else { panic!("accepted, but expected: {words}") };
    let shown = error.to_string();
    assert!(shown.contains(words), "expected: {words}\nfound: {shown}");
    assert!(shown.contains("\n  hint: "), "no hint in: {shown}");
}
