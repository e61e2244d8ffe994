use super::*;

#[test]
fn the_built_in_suite_is_the_project_s_folders() {
    let built_in = Suite::load(&[]).unwrap();
    let on_disk = Layer::read(env!("CARGO_MANIFEST_DIR").as_ref()).unwrap();
    let on_disk = Suite::from_layers(&[on_disk]).unwrap();
    assert!(!built_in.cases.is_empty());
    assert!(built_in.cases == on_disk.cases);
    assert!(built_in.recipes == on_disk.recipes && built_in.library == on_disk.library);
    for (name, source) in &on_disk.competitors {
        assert!(built_in.competitors[name].files == source.files, "{name}");
    }
}

#[test]
fn a_later_suite_adds_and_replaces() {
    let suite = load(&[
        (CASE_FILE, &CASE.replace("Read a key", "Replaced")),
        ("cases/01-read/added.toml", CASE),
        ("cases/01-read/README.md", ""),
        ("cases/10-all/category.toml", CATEGORY),
        ("cases/10-all/a.toml", CASE),
        ("competitors/plain/competitor.toml", COMPETITOR),
        ("competitors/plain/run", "#!/bin/sh"),
        ("competitors/plain/__pycache__/a.pyc", ""),
        ("competitors/_lib/more.py", ""),
        ("containers/base.toml", "lock = 'a.lock'\ncopy = { host = '/opt/host' }"),
        ("containers/a.lock", ""),
        ("containers/host/Cargo.toml", "[package]"),
        ("containers/hostile", ""),
    ])
    .unwrap();
    assert_eq!(ids(&suite.cases), ["read/added", "read/key", "all/a"]);
    assert_eq!(suite.cases[1].title, "Replaced");
    assert_eq!(Vec::from_iter(suite.competitors.keys()), ["plain"]);
    let files = suite.competitors["plain"].files.iter();
    let modes: Vec<_> = files.map(|(name, file)| (name.as_str(), file.executable)).collect();
    assert_eq!(modes, [("competitor.toml", false), ("run", true)]);
    assert_eq!(Vec::from_iter(suite.library.keys()), ["more.py", "shared.py"]);
    assert_eq!(Vec::from_iter(suite.recipes["base"].files.keys()), ["a.lock", "host/Cargo.toml"]);
}

#[test]
fn our_later_categories_give_way_to_a_suite_s_numbers_and_slugs() {
    let theirs = ["19-mine", "20-work", "24-egress"];
    let files =
        theirs.map(|it| [format!("cases/{it}/category.toml"), format!("cases/{it}/own.toml")]);
    let files = files.iter().flat_map(|[category, case]| [(&**category, CATEGORY), (case, CASE)]);
    let suite = Suite::from_layers(&[Layer::built_in(), layer(&Vec::from_iter(files))]).unwrap();
    let number = |id: &str| suite.cases.iter().find(|it| it.id == id).unwrap().category;
    assert_eq!(["mine/own", "work/own", "egress/own"].map(number), [19, 20, 24]);
    assert_eq!(["work/venv", "egress/redirect", "system/trace"].map(number), [20, 24, 22]);
    assert_eq!(["later/append", "home/dotenv-read"].map(number), [25, 26]);
    assert_eq!(suite.cases.len(), Suite::load(&[]).unwrap().cases.len() + theirs.len());
}

#[test]
fn misplaced_files_are_refused() {
    for (path, words) in [
        ("cases/01-write/a.toml", "number or slug is taken"),
        ("cases/02-read/a.toml", "number or slug is taken"),
        ("cases/02-write/a.toml", "has no category.toml"),
        ("cases/write/a.toml", "use a number and a slug"),
        ("cases/a.toml", "this is no case file"),
        ("cases/01-read/a.txt", "this is no case file"),
        ("cases/01-read/a b.toml", "can't be a name"),
        ("competitors/new/adapter.py", "competitor.toml: this file is missing"),
        ("competitors/all/competitor.toml", "selects every competitor"),
    ] {
        assert_refused(load(&[(path, CASE)]), words);
    }
}

#[test]
fn mistakes_in_a_competitor_are_refused() {
    let read = |text: String| load(&[("competitors/zed/competitor.toml", &text)]);
    for (old, new, words) in [
        ("'base'", "'bse'", ":2: unknown image `bse`"),
        ("'python'", "'pyhton'", "did you mean `python`?"),
        ("[]", "['files']", ":5: `promises` can't be `files`"),
        ("{{dir}}", "{{folder}}", ":4: unknown template variable `folder`"),
        ("{{dir}}", "--read={{filesystem_roots}}", ":4: `filesystem_roots` can't be filled in"),
    ] {
        assert_refused(read(COMPETITOR.replace(old, new)), words);
    }
    for (line, words) in [
        ("cannot_grant = ['forbidden_roots']", "a restriction can't be waived"),
        ("lacks = ['[']", "is not a regular expression"),
        ("control_for = ['python']", "`plain` and `zed` both claim"),
        ("control_for = ['tools']", "which it doesn't run"),
        ("exceptions = [{ cases = ['['], reason = 'a', source = 'b' }]", "is not a glob"),
        ("exceptions = [{ case = ['a'] }]", "did you mean `cases`?"),
        ("arguments = { pass_env = ['-e'] }", "add the word \"{{pass_env}}\""),
        ("arguments = { pas_env = ['-e'] }", "did you mean `pass_env`?"),
        ("before = { '2' = { '--gone' = '' } }", "`--gone` is no word of the command"),
        ("before = { 'a b' = {} }", "is not a version"),
    ] {
        assert_refused(read(format!("{COMPETITOR}{line}")), words);
    }
}

#[test]
fn mistakes_in_a_recipe_are_refused() {
    for (text, words) in [
        ("from = 'child'", "base from child from base"),
        ("lock = 'a.lock'", "there is no `a.lock`"),
        ("otherwise = 'chlid'", "did you mean `child`?"),
        ("copy = { '../cases' = '/a' }", "there is no `../cases`"),
        ("copy = { 'child.toml' = 'a' }", "is not an absolute path"),
        ("pip = ['a=={{version}}']", "has no default"),
        ("pip = ['a=={{verison}}']", "did you mean `version`?"),
    ] {
        let files = [("containers/base.toml", text), ("containers/child.toml", "from = 'base'")];
        assert_refused(load(&files), words);
    }
}
