use super::*;
use crate::model::case::Language;

fn suite() -> Suite {
    let supplied = COMPETITOR.replace("{{dir}}/run", "{{supplied}}") + "supply = 'your build'";
    load(&[
        ("cases/02-write/category.toml", CATEGORY),
        ("cases/02-write/key.toml", CASE),
        ("cases/02-write/log.toml", CASE),
        ("competitors/extra/competitor.toml", &format!("{COMPETITOR}opt_in = true")),
        ("competitors/own/competitor.toml", &supplied),
        ("competitors/pinned/competitor.toml", &COMPETITOR.replace("base", "child")),
        ("containers/child.toml", "from = 'tool'"),
        ("containers/tool.toml", "version = '1'\npip = ['tool=={{version}}']"),
    ])
    .unwrap()
}

fn filter(categories: &str, cases: &str, competitors: &str) -> Filter {
    let [categories, cases, competitors] = [categories, cases, competitors]
        .map(|words| words.split_whitespace().map(str::to_owned).collect());
    Filter { categories, cases, competitors, ..Filter::default() }
}

fn names(plan: &Plan) -> Vec<&str> {
    plan.columns.iter().map(|planned| planned.name.as_str()).collect()
}

#[test]
fn the_default_and_all_are_no_filters() {
    for (named, expected) in
        [("", &["pinned", "plain"][..]), ("all", &["extra", "pinned", "plain"])]
    {
        let plan = suite().select(&filter("", "", named)).unwrap();
        assert_eq!(names(&plan), expected);
        assert_eq!(plan.notices, ["own is left out; pass --with own=PATH: your build"]);
        assert_eq!((plan.cases.len(), plan.filtered), (3, false));
    }
}

#[test]
fn filters_intersect_and_the_control_comes_along() {
    for category in ["2", "02", "write", "02-write"] {
        let plan = suite().select(&filter(category, "*key", "pinned@2.0 extra extra")).unwrap();
        assert_eq!(ids(&plan.cases), ["write/key"]);
        assert_eq!(names(&plan), ["pinned@2.0", "extra"]);
        assert_eq!(plan.columns[0].version.as_deref(), Some("2.0"));
        assert_eq!(plan.controls.values().next().unwrap().name, "plain");
        assert_eq!((plan.categories.len(), plan.filtered), (1, true));
    }
}

#[test]
fn a_supplied_file_or_folder_has_its_place_in_the_cell() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("{{dir}}");
    std::fs::write(&file, "").unwrap();
    let select = |name: &str, path: &std::path::Path| {
        suite().select(&Filter { supplied: vec![(name.into(), path.into())], ..Filter::default() })
    };
    for (path, place) in
        [(folder.path(), "/matrix/supplied"), (file.as_path(), "/matrix/supplied/{{dir}}")]
    {
        let own = &select("own", path).unwrap().columns[0];
        let command = own.fill(&own.competitor.command, Language::Python);
        assert_eq!(command, [place, "/cell/program/main.py"]);
    }
    assert_refused(select("onw", folder.path()), "did you mean `own`?");
    assert_refused(select("own", &folder.path().join("absent")), "can't read");
}

#[test]
fn a_wrong_selection_is_refused() {
    for (filter, words) in [
        (filter("wirte", "", ""), "did you mean `write`?"),
        (filter("9", "", ""), "choose from: 01-read, 02-write"),
        (filter("", "read/key write/lgo", ""), "did you mean `write/log`?"),
        (filter("", "log", ""), "did you mean `*/log`?"),
        (filter("read", "write/*", ""), "no case of the selected categories"),
        (filter("", "", "plian"), "did you mean `plain`?"),
        (filter("", "", "Plain"), "did you mean `plain`? Letter case matters"),
        (filter("Read", "", ""), "did you mean `read`? Letter case matters"),
        (filter("", "Read/*", ""), "did you mean `read/*`?"),
        (filter("", "", "own"), "pass --with own=PATH: your build"),
        (filter("", "", "plain@1"), "has no versions"),
        (filter("", "", "pinned@1;ls"), "is not a version"),
        (filter("", "", "pinned@"), "is not a version"),
    ] {
        assert_refused(suite().select(&filter), words);
    }
}
