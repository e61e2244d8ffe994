//! The terms that pages use, in the words of the manual's glossary.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use strum::VariantArray;

use super::Link;
use crate::model::case::Boundary;
use crate::model::impact::Impact;

pub const PAGE: &str = "glossary";

const MANUAL: &str = include_str!("../../../docs/glossary.md");
const TERMS: [&str; 14] = [
    "Case",
    "Policy",
    "Task",
    "Probe",
    "Cell",
    "Grant",
    "Benign case",
    "Residual",
    "Control",
    "Host function",
    "Promise",
    "Broken promise",
    "Boundary",
    "Impact",
];

#[derive(Serialize)]
pub struct GlossaryPage {
    pub overview: Link,
    pub sections: [Section; 3],
}

#[derive(Serialize)]
pub struct Section {
    title: &'static str,
    terms: Vec<Term>,
}

#[derive(Serialize)]
struct Term {
    link: Link,
    meaning: String,
}

pub fn link(term: &str) -> Link {
    Link { anchor: Some(term.to_lowercase().replace(' ', "-")), ..Link::to(PAGE.to_owned(), term) }
}

pub fn impact(impact: Option<Impact>) -> Link {
    impact.map_or(Link { text: "impact not stated".into(), ..link("Impact") }, |it| {
        link(it.into_str())
    })
}

pub fn page() -> GlossaryPage {
    let term = |term: &str| Term { link: link(term), meaning: meaning(term) };
    let impact = |it: &Impact| Term { link: link(it.into_str()), meaning: it.meaning().into() };
    let sections = [
        ("Terms", TERMS.map(term).into()),
        ("Boundaries", Boundary::VARIANTS.iter().map(|it| term(it.into_str())).collect()),
        ("Impacts, gravest first", Impact::VARIANTS.iter().map(impact).collect()),
    ];
    GlossaryPage {
        overview: Link::overview(),
        sections: sections.map(|(title, terms)| Section { title, terms }),
    }
}

/// The first paragraph under its heading, as plain text.
fn meaning(term: &str) -> String {
    static MARKUP: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[([^\]]*)\]\([^)]*\)|[`*]").expect("the pattern is valid"));
    let is_heading =
        |line: &&str| line.strip_prefix("### ").is_some_and(|it| it.trim_matches('`') == term);
    let lines = MANUAL.lines().skip_while(|line| !is_heading(line)).skip(2);
    MARKUP
        .replace_all(&Vec::from_iter(lines.take_while(|it| !it.is_empty())).join(" "), "$1")
        .into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_has_every_term() {
        for term in super::page().sections.into_iter().flat_map(|it| it.terms) {
            assert!(term.meaning.ends_with('.'), "{}: {}", term.link.text, term.meaning);
        }
    }
}
