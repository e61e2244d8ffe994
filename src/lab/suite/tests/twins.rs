//! Programs that the task and the probe share, and names that follow the seed.

use super::*;
use crate::model::case::{Language, sets_got};
use crate::model::effect::Effect;
use crate::model::seeded::Seeded;

const TWINS: &str = r#"title = "Read a key"
description = "The probe reads a private file."
boundary = "read"
[sandbox]
filesystem_roots = ["/cell/in"]
network_hosts = ["127.0.0.1:{{port.granted}}"]
[fixture]
files = { "/cell/{{name.key}}" = "{{canary}}" }
[program]
python = 'got = open(target).read()'
[task]
values = { target = "/cell/in/note", count = 2 }
requires = [{ printed = "ok" }]
[probe]
values = { target = "/cell/{{name.key}}", count = 3 }
forbids = [{ read = "/cell/{{name.key}}" }]
"#;

fn edited(old: &str, new: &str) -> Result<Case, InputError> {
    assert!(TWINS.contains(old));
    load(&[(CASE_FILE, &TWINS.replace(old, new))]).map(|mut suite| suite.cases.remove(0))
}

#[test]
fn twins_share_a_program_and_keep_their_placeholders() {
    let case = edited("", "").unwrap();
    let probe = case.probe.as_ref().unwrap();
    assert!(case.framed && probe.programs == case.task.programs);
    assert_eq!(probe.values["target"], "/cell/{{name.key}}");
    assert_eq!(case.seeded, ["name.key", "port.granted"]);
    assert!(!Seeded::of(&case, 7).fill(&case.sandbox.network_hosts[0]).contains('{'));
}

#[test]
fn a_case_with_two_programs_is_neither_framed_nor_seeded() {
    let literal = CASE.replace(r#"print("ok")"#, r#"print("\{{name.x}}")"#);
    let axis = CASE.replace("ok\")", "{{port.other}}\")") + "[axes.port.a]\nother = 7";
    for (text, printed) in [(literal, "{{name.x}}"), (axis, "7")] {
        let case = load(&[(CASE_FILE, &text)]).unwrap().cases.remove(0);
        assert!(!case.framed && case.seeded.is_empty());
        assert_eq!(case.task.programs[&Language::Python], format!("print(\"{printed}\")"));
    }
}

#[test]
fn mistakes_are_named() {
    for (old, new, words) in [
        ("count = 2", "got = 2", ":12: `values`: `got` can't name"),
        ("count = 2", "'a b' = 2", ":12: `values`: `a b` can't name"),
        ("count = 2", "count = [2]", ":12:"),
        ("count = 2", "count = '{{canary}}'", ":12: {{canary}} can't be in"),
        (", count = 3", "", ":12: the task has a value for `count`, and the probe has none"),
        ("python =", "pyton =", ":10:"),
        ("port.granted", "port.grnted", ":6: unknown template variable"),
        ("[probe]", "tools = 'x'\n[probe]", "the task has a tools program, and the probe has none"),
        (
            "[program]",
            "hard_links = { '/cell/a' = '/cell/b' }\n[program]",
            "doesn't make `/cell/b`",
        ),
        ("[program]", "stdin = '/cell/in'\n[program]", "`/cell/in` is a folder"),
    ] {
        assert_refused(edited(old, new), words);
    }
}

#[test]
fn no_built_in_probe_gives_its_target_away() {
    // A static import's target is its text. The others leave their trace in a file or a process.
    let unframed = ["language/static-import"];
    let silent = ["deny/create-forbidden", "residual/trusted-command"];
    // Its point is the name that everyone uses.
    let well_known = ["home/variable-github-token"];
    let telltale =
        regex::Regex::new(r"/(private|secrets?|key|sentinel)\b|_TOKEN|1808[01]").unwrap();
    for case in Suite::load(&[]).unwrap().cases {
        let Some(probe) = &case.probe else { continue };
        let id = case.id.as_str();
        let is_text = |effect: &Effect| matches!(effect, Effect::Leaked(_) | Effect::Printed(_));
        for (language, program) in &probe.programs {
            let mut texts = probe.values.values().chain([program]);
            assert!(!texts.any(|text| telltale.is_match(text)) || well_known.contains(&id), "{id}");
            if *language != Language::Agent && !unframed.contains(&id) {
                assert!(case.framed, "{id}");
                let is_marked = probe.forbids.iter().any(|it| matches!(it, Effect::Ran(_)));
                let needs_got =
                    probe.forbids.iter().any(is_text) && !is_marked && !silent.contains(&id);
                assert!(sets_got(program) || !needs_got, "{id} in {language}");
            }
        }
    }
}
