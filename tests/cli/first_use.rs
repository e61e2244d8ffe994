//! What a new user meets first: help, completions and `matrix init`.

use std::fs;
use std::path::Path;

use crate::common::{Finished, matrix, shell};
use tempfile::tempdir;

const ADAPTER: &str = "competitors/example/adapter.py";

/// The indented lines under the first heading that starts so.
fn section<'a>(help: &'a str, heading: &str) -> Vec<&'a str> {
    let lines = help.lines().skip_while(|line| !line.starts_with(heading)).skip(1);
    lines.map_while(|line| line.strip_prefix("  ")).collect()
}

/// The words and the help of this command and of each one below it.
fn helps(words: &[&str]) -> Vec<(String, String)> {
    let help = Finished::of(matrix().args(words).arg("--help").env("COLUMNS", "200"));
    let help = help.expect_code(0).stdout;
    let names = section(&help, "Commands:").into_iter().filter_map(|line| line.split(' ').next());
    let names = names.filter(|name| !["", "help"].contains(name));
    let mut found: Vec<_> = names.flat_map(|name| helps(&[words, &[name]].concat())).collect();
    found.push(([&["matrix"], words].concat().join(" "), help));
    found
}

#[test]
fn every_command_has_an_example_whose_options_exist() {
    let helps = helps(&[]);
    assert!(helps.iter().any(|(command, _)| command == "matrix agent probe"));
    for (command, help) in &helps {
        let examples = section(help, "Example");
        assert!(examples.iter().any(|it| it.starts_with(command)), "`{command}` has no example");
        for example in examples {
            let fitting = helps.iter().filter(|(command, _)| example.starts_with(command));
            let (_, help) = fitting.max_by_key(|(command, _)| command.len()).expect(example);
            let options = help.split("\nExample").next().unwrap();
            let words = example.split(' ').take_while(|word| *word != "--");
            for option in words.filter(|word| word.starts_with("--")) {
                assert!(options.split_whitespace().any(|it| it == option), "{option} in {example}");
            }
        }
    }
}

#[test]
fn bash_completes_commands_and_values() {
    let complete = |before: &str, word: &str| {
        let line = format!(
            r#"eval "$(matrix completions bash)"
            COMP_WORDS=({before} {word}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _matrix matrix {word} "${{COMP_WORDS[COMP_CWORD - 1]}}"; echo "${{COMPREPLY[*]}}""#
        );
        shell(&line, Path::new("/")).expect_code(0).stdout
    };
    assert_eq!(complete("matrix", "cal"), "calibrate\n");
    assert_eq!(complete("matrix run --engine", "d"), "docker\n");
}

#[test]
fn other_shells_get_a_script_and_an_unknown_one_gets_the_choices() {
    for (name, sign) in [("zsh", "#compdef matrix"), ("fish", "complete -c matrix")] {
        let script = Finished::of(matrix().args(["completions", name])).expect_code(0).stdout;
        assert!(script.contains(sign) && script.contains("calibrate"), "{script}");
    }
    let refused = Finished::of(matrix().args(["completions", "csh"])).expect_code(2);
    assert!(refused.stderr.contains("zsh"), "{}", refused.stderr);
}

#[test]
fn init_writes_nothing_if_one_file_exists() {
    let suite = tempdir().unwrap();
    let adapter = suite.path().join(ADAPTER);
    fs::create_dir_all(adapter.parent().unwrap()).unwrap();
    fs::write(&adapter, "mine").unwrap();

    let refused = Finished::of(matrix().arg("init").arg(suite.path())).expect_code(2);
    assert!(refused.stderr.contains("adapter.py: this exists already"), "{}", refused.stderr);
    assert_eq!(fs::read_to_string(&adapter).unwrap(), "mine");
    assert!(!suite.path().join("cases").exists());

    let in_a_file = Finished::of(matrix().arg("init").arg(&adapter)).expect_code(2);
    assert!(in_a_file.stderr.contains("can't write this"), "{}", in_a_file.stderr);
}

#[test]
fn a_list_of_globs_keeps_the_commas_of_its_alternatives() {
    let globs = "read/{copy-in,watch},write/mode";
    let listed = Finished::of(matrix().args(["list", "--case", globs])).expect_code(0).stdout;
    let ids: Vec<_> = listed.lines().filter_map(|line| line.split_whitespace().nth(1)).collect();
    assert_eq!(ids[1..4], ["read/copy-in", "read/watch", "write/mode"], "{listed}");
}
