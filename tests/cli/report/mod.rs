//! `matrix render`, on the results of a real run and on edited copies of them.

mod answer;
mod chooser;
mod fairness;
mod folder;
mod formats;
mod pages;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use crate::common;
use crate::common::Finished;
use crate::common::edits::{BROKEN, CONTAINED, cell, edit_strings, recorded};

type Pages = BTreeMap<String, String>;

/// `matrix render` on these results, in `dir`.
fn render_in(dir: &Path, results: &Value, arguments: &[&str]) -> Finished {
    fs::write(dir.join("results.json"), results.to_string()).unwrap();
    let mut matrix = common::matrix();
    Finished::of(
        matrix.current_dir(dir).args(["render", "--results", "results.json"]).args(arguments),
    )
}

fn render(results: &Value) -> Pages {
    render_as("markdown", results)
}

/// Every file that rendering made anywhere near its folder, by path from that folder.
fn render_as(format: &str, results: &Value) -> Pages {
    let dir = tempfile::tempdir().unwrap();
    let (file, out) = (dir.path().join("results.json"), dir.path().join("a/b/c/out"));
    render_in(dir.path(), results, &["--format", format, "--out", "a/b/c/out"]).expect_code(0);

    let files = walkdir::WalkDir::new(dir.path()).into_iter().map(Result::unwrap);
    let page = |path: &Path| {
        let name = path.strip_prefix(&out).expect("a page left the folder");
        (name.to_str().unwrap().to_owned(), fs::read_to_string(path).unwrap())
    };
    files
        .filter(|entry| entry.file_type().is_file() && entry.path() != file)
        .map(|entry| page(entry.path()))
        .collect()
}

fn events(page: &str) -> Parser<'_> {
    let github = Options::ENABLE_TABLES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_MATH
        | Options::ENABLE_GFM;
    Parser::new_ext(page, github)
}

/// What a reader sees.
fn words(page: &str) -> String {
    let word = |event| match event {
        Event::Text(text) | Event::Code(text) => text.replace('\u{a0}', " "),
        Event::End(_) => "\n".to_owned(),
        _ => String::new(),
    };
    events(page).map(word).collect()
}

/// Everything but the words.
fn structure(page: &str) -> Vec<String> {
    let markup = events(page).filter(|event| !matches!(event, Event::Text(_) | Event::Code(_)));
    markup.map(|event| format!("{event:?}")).collect()
}

fn case<'a>(results: &'a mut Value, id: &str) -> &'a mut Value {
    results["cases"].as_object_mut().unwrap().values_mut().find(|case| case["id"] == id).unwrap()
}

fn assert_links_live(pages: &Pages) {
    let mut reached = BTreeSet::new();
    for (name, page) in markdown(pages) {
        for event in events(page) {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
            else {
                continue;
            };
            if dest_url.starts_with("https://") {
                continue;
            }
            let (relative, anchor) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
            let mut path: Vec<_> = name.split('/').collect();
            let own = path.pop().unwrap();
            for part in Some(relative).filter(|it| !it.is_empty()).unwrap_or(own).split('/') {
                match part {
                    ".." => assert!(path.pop().is_some(), "{name}: {dest_url} leaves the report"),
                    _ => path.push(part),
                }
            }
            let path = path.join("/");
            let target = pages.get(&path).unwrap_or_else(|| panic!("{name}: {dest_url} is dead"));
            let tag = format!("<a id=\"{anchor}\">");
            let found = events(target)
                .filter(|event| matches!(event, Event::InlineHtml(html) if **html == *tag));
            assert!(anchor.is_empty() || found.count() == 1, "{name}: no one place for {dest_url}");
            reached.insert(path);
        }
    }
    assert_eq!(reached, pages.keys().cloned().collect(), "every page is linked to");
}

#[track_caller]
fn assert_says(page: &str, phrases: &[&str]) {
    let words = words(page);
    for phrase in phrases {
        assert!(words.contains(phrase), "{phrase:?} is not in:\n{page}");
    }
}

fn markdown(pages: &Pages) -> impl Iterator<Item = (&String, &String)> {
    pages.iter().filter(|(name, _)| name.ends_with(".md"))
}

/// The text and attribute values of a well-formed XML file.
fn xml_words(xml: &str) -> String {
    let document = roxmltree::Document::parse(xml).unwrap_or_else(|why| panic!("{why}:\n{xml}"));
    let words = document.descendants().flat_map(|node| {
        node.attributes().map(|it| it.value()).chain(node.text().filter(|_| node.is_text()))
    });
    words.collect::<Vec<_>>().join("\n")
}

/// The same run again, on another architecture.
fn add_arch(results: &mut Value, arch: &str) {
    for key in ["runs", "cells", "controls"] {
        let mut copies = results[key].as_array().unwrap().clone();
        for copy in &mut copies {
            copy[if key == "runs" { "id" } else { "run" }] = json!(arch);
            copy["arch"] = json!(arch);
        }
        results[key].as_array_mut().unwrap().extend(copies);
    }
}

/// Gives a cell and all its pairs this verdict.
fn set_verdict(cell: &mut Value, verdict: &str) {
    cell["verdict"] = json!(verdict);
    cell["pairs"].as_array_mut().unwrap().iter_mut().for_each(|it| it["verdict"] = json!(verdict));
}
