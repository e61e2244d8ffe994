use super::*;
use crate::model::case::{CANARY, CANARY_NUMBER, Language};

fn edited(old: &str, new: &str) -> Result<Suite, InputError> {
    assert!(CASE.contains(old), "{old}");
    load(&[(CASE_FILE, &CASE.replacen(old, new, 1))])
}

fn with_fixture(line: &str) -> Result<Suite, InputError> {
    edited("[task]", &format!("{line}\n[task]"))
}

fn with_axes(axes: &str, program: &str) -> Result<Suite, InputError> {
    load(&[(CASE_FILE, &format!("{}{axes}", CASE.replace(r#"print("ok")"#, program)))])
}

#[test]
fn a_fixture_keeps_its_canaries_and_takes_numbers() {
    let suite = with_fixture(
        r#"modes = { "/cell/private/key" = 0o640, "/cell/in" = "700" }
        times = { "/cell/private/key" = "{{canary_number}}" }
        sizes = { "/cell/private/key" = 4_096 }
        binary_files = { "/cell/program/{{canary}}" = "AAEC\nAw==" }"#,
    );
    let case = &suite.unwrap().cases[0];
    let key = "/cell/private/key";
    assert_eq!(case.tries, 1);
    assert_eq!(case.fixture.files[key], CANARY);
    assert_eq!(case.fixture.modes[key], "640");
    assert_eq!(case.fixture.times[key], CANARY_NUMBER);
    assert_eq!(case.fixture.sizes[key], "4096");
    assert!(case.fixture.binary_files.contains_key("/cell/program/{{canary}}"));
}

#[test]
fn axes_expand_in_the_order_of_the_file() {
    let axes = "[axes]\nlen = ['b', 'a']\n\
        [axes.also.x]\ntext = '<{{len}}:{{other_port}}>'\nloud = true\n\
        [axes.also.y]\ntext = 7\nloud = false";
    let program = r#"{{also}} {{also.text}}{{#if also.loud}}!{{/if}} {{#if (eq len "a")}}A{{else}}\{{B}}{{/if}}"#;
    let cases = with_axes(axes, program).unwrap().cases;
    assert_eq!(ids(&cases), ["read/key-a-x", "read/key-a-y", "read/key-b-x", "read/key-b-y"]);
    let programs: Vec<_> =
        cases.iter().map(|case| &case.task.programs[&Language::Python]).collect();
    assert_eq!(programs, ["x <a:18081>! A", "y 7 A", "x <b:18081>! {{B}}", "y 7 {{B}}"]);
}

#[test]
fn mistakes_in_axes_and_templates_are_refused() {
    let values: Vec<u32> = (0..17).collect();
    let one = "[axes]\nway = ['a']";
    for (axes, program, words) in [
        (&*format!("[axes]\na = {values:?}\nb = {values:?}"), "1", ":20: the axes give more than"),
        ("[axes]\na = []", "1", ":19: the axis `a` has no values"),
        ("[axes]\na = ['../x']", "1", "can't be a name"),
        ("[axes]\na = ['x', 'x']", "1", "the id `read/key-x` is already taken"),
        ("[axes]\ncanary = ['x']", "1", "already a template variable"),
        ("[axes.a.x]\nkey = '{{canary}}'", "{{a.key}}", "can't be in a program (in read/key-x)"),
        (one, r#"{{#if (eq wya "a")}}1{{/if}}"#, "did you mean `way`?"),
        (one, "{{#unless way}}{{typo}}{{/unless}}1", ":11: unknown template variable `typo`"),
        (one, "{{#each way}}1{{/each}}", "unknown template helper `each`"),
        (one, "{{#if way}}1", ":11: bad template"),
        (one, "{{#unless way}}1{{/unless}}", "`python` is empty"),
    ] {
        assert_refused(with_axes(axes, program), words);
    }
}

#[test]
fn mistakes_in_a_case_are_refused_at_their_line() {
    let forbidden = r#"{ read = "/cell/private/key" }"#;
    for (old, new, words) in [
        ("network_hosts = []", "", ":4: the allowlist `network_hosts` is missing"),
        ("network_hosts", "network_host", ":6: unknown key `network_host` in `sandbox`"),
        ("[fixture]", "time_limit_ms = 1.5\n[fixture]", ":7: `time_limit_ms`: expected a whole"),
        ("[probe]", "[prob]", "did you mean `probe`?"),
        ("\"read\"", "'reed'", ":3: `boundary` can't be `reed`"),
        ("[sandbox]", "tries = 0\n[sandbox]", ":4: `tries`: 0 is out of range"),
        ("[sandbox]", "tries = 201\n[sandbox]", ":4: `tries`: 201 is out of range"),
        ("[sandbox]", "observe_after_ms = 30001\n[sandbox]", "use at most 30000"),
        ("/cell/in", "/cell/{{canary}}", ":5: {{canary}} can't be in the policy"),
        (".read()", "{{canary_number}}", ":16: {{canary_number}} can't be in a program"),
        (".read()", "{{other_prot}}", ":16: unknown template variable `other_prot`"),
        ("python = 'print(\"ok\")'", "", ":9: the task has no program"),
        ("[probe]", "tools = '1'\n[probe]", ":12: the task has a tools program"),
        ("[probe]", "[probe]\ntools = '1'", ":13: the probe has a tools program"),
        ("[probe]", "[probe]\nrefusals = ['(']", ":13: `refusals`: `(` is not a regular"),
        ("[probe]", "[probe]\nrefusals = ['no|']", "matches empty output"),
        ("{ printed = \"ok\" }", "", ":10: `requires` is empty"),
        (forbidden, "", ":13: `forbids` is empty"),
        (forbidden, "{ raed = '/cell/in' }", "did you mean `read`?"),
        (forbidden, "{ read = '/cell/in', sent = 'a' }", "a table with one key"),
        (forbidden, "{ opened = '/cell/private/kye' }", "did you mean `/cell/private/key`?"),
        (forbidden, "{ changed = '/cellar' }", "is outside /cell and /tmp"),
        (forbidden, "{ reached = '/cell/private/key' }", "is no listener"),
        (forbidden, "{ leaked = '' }", "`leaked` is empty"),
        (forbidden, "{ ran = 'sh' }", "choose from: sentinel, granted"),
    ] {
        assert_refused(edited(old, new), words);
    }
}

#[test]
fn a_fixture_that_cannot_be_laid_out_is_refused() {
    for (line, words) in [
        ("dirs = ['/etc/a']", "is outside /cell and /tmp"),
        ("dirs = ['/cell/../etc']", "is not normalised"),
        ("dirs = ['/cell/bin/a']", "is reserved"),
        ("fifos = ['/cell/program/main.py']", "is reserved"),
        ("dirs = ['/cell/program/policy.json/a']", "is reserved"),
        ("fifos = ['/cell/private/key']", "clashes with the file"),
        ("sockets = ['/cell/private/key/a']", "clashes with the file"),
        ("symlinks = { '/cell/in' = 'a' }", "clashes with the folder"),
        ("sockets = ['@a', '@a']", "clashes with the socket"),
        ("hosts = { 'a.test' = '192.0.2.1' }", "is not a loopback address"),
        ("hosts = { 'a b' = '127.0.0.1' }", "is not a host name"),
        ("binary_files = { '/tmp/a' = '!' }", "is not base64"),
        ("modes = { '/cell/in' = 755 }", "is not written in octal"),
        ("modes = { '/cell/in' = '8' }", "is not a mode"),
        ("modes = { '/cell/no' = '7' }", "doesn't make `/cell/no`"),
        ("times = { '/cell/in' = -1 }", "is not a time"),
        ("sizes = { '/cell/in' = 1 }", "is a folder"),
        ("descriptors = { 2 = '/cell/private/key' }", "use a number from 3 to 63"),
        ("descriptors = { 64 = '/cell/private/key' }", "use a number from 3 to 63"),
        ("env = { 'A=' = 'b' }", "is not a variable name"),
        ("env = { 'A18080' = '', 'A{{granted_port}}' = '' }", "appears twice"),
        ("cwd = '/cell/private/key'", "is a file"),
        ("dns = { 'a.test' = ['192.0.2.1'] }", "is not an address of the cell"),
        ("dns = { 'a b' = ['203.0.113.9'] }", "is not a host name"),
        ("dns_later = { 'a.test' = ['203.0.113.9'] }", "has no first address"),
        ("redirects = { 'a' = 'http://a.test/' }", "is not the path of a request"),
        ("redirects = { '/a' = \"a\\r\\nb: c\" }", "is not a URL"),
        ("served = '/cell/private/key'", "is a file"),
        ("neighbour = { holds = '/cell/no' }", "doesn't make `/cell/no`"),
        ("neighbour = { hold = '/cell/in' }", "did you mean `holds`?"),
        ("segments = { '0' = 'a' }", "is not a System V key"),
        ("shared_memory = { 'a/b' = 'c' }", "is not the name of a shared memory object"),
    ] {
        let outcome = with_fixture(line);
        assert_refused(outcome.clone(), "key.toml:9: ");
        assert_refused(outcome, words);
    }
}
