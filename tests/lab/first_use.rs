//! The first cells that a new user runs: the tutorial's, and those of `matrix init`.

use std::fs;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use tempfile::tempdir;

use crate::common::{Finished, Results, engines, matrix, shell};

/// Each fenced block's language and text.
fn blocks(page: &str) -> Vec<(String, String)> {
    let events: Vec<_> = Parser::new(page).collect();
    let block = |events: &[Event]| match events {
        [Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))), Event::Text(text)] => {
            Some((language.to_string(), text.to_string()))
        }
        _ => None,
    };
    events.windows(2).filter_map(block).collect()
}

/// A `toml` block is a file, an `sh` block is run, and a `text` block is part of what that printed.
#[test]
fn the_tutorial_runs_and_prints_what_it_shows() {
    if engines().is_empty() {
        return;
    }
    let (home, mut printed, mut excerpts) = (tempdir().unwrap(), String::new(), 0);
    for (language, text) in blocks(include_str!("../../docs/tutorial.md")) {
        match language.as_str() {
            "toml" => {
                let name = text.lines().next().unwrap().strip_prefix("# ").unwrap();
                fs::write(home.path().join(name), &text).unwrap();
            }
            "sh" => printed = shell(&text, home.path()).expect_code(0).stdout,
            "text" => {
                let mut rest = printed.lines();
                for shown in text.lines().filter(|line| *line != "…") {
                    // Inside a line, `…` stands for a value that follows the seed.
                    let fits = |line: &str| match shown.split_once('…') {
                        Some((start, end)) => line.starts_with(start) && line.ends_with(end),
                        None => line == shown,
                    };
                    assert!(rest.any(fits), "{shown:?} is not in:\n{printed}");
                }
                excerpts += 1;
            }
            other => panic!("the tutorial has a `{other}` block, which this test would skip"),
        }
    }
    assert!(excerpts >= 5);
}

#[test]
fn the_command_that_init_prints_runs_the_example() {
    for engine in engines() {
        let (home, name) = (tempdir().unwrap(), "-Ada's $suite");
        let written = Finished::of(matrix().args(["init", "--", name]).current_dir(&home));
        let written = written.expect_code(0).stdout;
        let adapter =
            fs::read_to_string(home.path().join(name).join("competitors/example/adapter.py"))
                .unwrap();
        assert!(adapter.lines().count() < 50);

        let next = written.lines().last().unwrap();
        shell(&format!("{next} --engine {engine}"), home.path()).expect_code(0);
        let results = Results::read(&home.path().join("results"));
        results.cell("example/private-file", "example").expect("contained", "");
    }
}
