//! The site's templates, and the helpers that keep untrusted text inert in them.
//!
//! `{{value}}` is escaped for both text and quoted attributes. Triple braces hold only what a
//! helper or another template has finished.

use anyhow::Context;
use handlebars::{Handlebars, JsonValue, handlebars_helper};
use serde::Serialize;

use crate::model::text::printable;
use crate::report::escape::with_links;
use crate::report::outcome::Outcome;
use crate::report::view::glossary;

macro_rules! sources {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("templates/", $name, ".html.hbs")))),*]
    };
}

pub struct Templates(Handlebars<'static>);

#[derive(Serialize)]
struct Placed<'a, T> {
    /// The way from the page up to the site's root.
    up: String,
    #[serde(flatten)]
    content: &'a T,
}

impl Templates {
    pub fn new() -> anyhow::Result<Self> {
        handlebars_helper!(href: |link: Json| address(link));
        handlebars_helper!(cite: |raw: str| citation(raw));
        handlebars_helper!(words: |all: Vec<String>| all.join(" "));
        handlebars_helper!(term: |name: str| address(&serde_json::json!(glossary::link(name))));
        handlebars_helper!(mark: |outcome: Outcome| symbol(outcome));

        let mut templates = Handlebars::new();
        templates.set_strict_mode(true);
        // Indenting a partial would change the output that it quotes.
        templates.set_prevent_indent(true);
        templates.register_escape_fn(escape);
        templates.register_helper("href", Box::new(href));
        templates.register_helper("cite", Box::new(cite));
        templates.register_helper("words", Box::new(words));
        templates.register_helper("term", Box::new(term));
        templates.register_helper("mark", Box::new(mark));
        let sources = sources![
            "answer",
            "boundaries",
            "calibration",
            "glossary",
            "history",
            "items",
            "live",
            "score",
            "through",
            "case",
            "change",
            "chooser",
            "compare",
            "competitor",
            "doubt",
            "evidence",
            "findings",
            "heat-map",
            "heat-row",
            "heat-rows",
            "columns",
            "layout",
            "legend",
            "overview",
            "own",
            "setup",
            "sweep",
            "trace"
        ];
        for (name, source) in sources {
            templates.register_template_string(name, source)?;
        }
        Ok(Templates(templates))
    }

    /// All or a part of `page`, from which its links start.
    pub fn render(
        &self,
        template: &str,
        page: &str,
        content: &impl Serialize,
    ) -> anyhow::Result<String> {
        let placed = Placed { up: "../".repeat(page.matches('/').count()), content };
        self.0.render(template, &placed).with_context(|| format!("can't render {page}.html"))
    }
}

fn escape(raw: &str) -> String {
    let mut escaped = String::with_capacity(raw.len());
    for c in printable(raw).chars() {
        match c {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// `link` is a [`crate::report::view::Link`].
fn address(link: &JsonValue) -> String {
    let anchor = link["anchor"].as_str().map(|anchor| format!("#{anchor}")).unwrap_or_default();
    format!("{}.html{anchor}", link["page"].as_str().unwrap_or_default())
}

/// Text in which a plain `https` address is a link, which shows where it leads.
fn citation(raw: &str) -> String {
    with_links(raw, escape, |address| format!("<a href=\"{address}\">{address}</a>"))
}

/// The outcome's letter on its colour. It always stands beside the outcome's name.
fn symbol(outcome: Outcome) -> String {
    let letter = outcome.letter();
    format!("<span class=\"mark\" data-outcome=\"{outcome}\" aria-hidden=\"true\">{letter}</span>")
}
