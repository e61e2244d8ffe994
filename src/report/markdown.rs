//! The report as Markdown pages for GitHub.
//!
//! In a template, `{{value}}` is escaped as prose. The helpers return finished Markdown, and only
//! they and anchors stand in triple braces.

use std::mem::take;

use anyhow::Context;
use handlebars::{Handlebars, JsonValue, handlebars_helper};
use serde::Serialize;

use super::index::Index;
use super::sink::{Sink, Sources, mark_comment};
use super::view::condense;
use super::view::{self, Page};
use super::{escape, heatmap};
use crate::model::comparison::Diff;
use crate::model::results::Results;

const TEMPLATES: [(&str, &str); 22] = [
    ("answer", include_str!("templates/answer.md.hbs")),
    ("through", include_str!("templates/through.md.hbs")),
    ("score", include_str!("templates/score.md.hbs")),
    ("choice", include_str!("templates/choice.md.hbs")),
    ("comment", include_str!("templates/comment.md.hbs")),
    ("glossary", include_str!("templates/glossary.md.hbs")),
    ("history", include_str!("templates/history.md.hbs")),
    ("live", include_str!("templates/live.md.hbs")),
    ("sweep", include_str!("templates/sweep.md.hbs")),
    ("calibration", include_str!("templates/calibration.md.hbs")),
    ("overview", include_str!("templates/overview.md.hbs")),
    ("competitor", include_str!("templates/competitor.md.hbs")),
    ("category", include_str!("templates/category.md.hbs")),
    ("category-row", include_str!("templates/category-row.md.hbs")),
    ("case", include_str!("templates/case.md.hbs")),
    ("cell", include_str!("templates/cell.md.hbs")),
    ("job", include_str!("templates/job.md.hbs")),
    ("square", include_str!("templates/square.md.hbs")),
    ("anomalies", include_str!("templates/anomalies.md.hbs")),
    ("doubts", include_str!("templates/doubts.md.hbs")),
    ("finding", include_str!("templates/finding.md.hbs")),
    ("findings", include_str!("templates/findings.md.hbs")),
];

/// For the outputs and audits of one page. GitHub stops rendering a file at about 500 KB.
const STEP_BYTES: usize = 200_000;

#[derive(Serialize)]
struct Placed<'a, T> {
    /// The way from this page up to the report's root.
    up: &'a str,
    #[serde(flatten)]
    page: T,
}

pub fn markdown(sources: &Sources, sink: &mut Sink) -> anyhow::Result<()> {
    let templates = templates()?;
    let index = Index::of(sources);
    if sources.is_only_live() {
        let page = Page::Live(view::live::page(&index));
        return sink("README.md", &marked(&render(&templates, &index, "README", page)?));
    }
    for (name, page) in view::pages(&index) {
        let path = format!("{name}.md");
        let body = render(&templates, &index, &name, page);
        sink(&path, &marked(&body.with_context(|| format!("can't render {path}"))?))?;
    }
    sink(heatmap::FILE, &heatmap::heatmap(&index)?)
}

/// One short page with no links, for a CI job.
pub fn job_summary(results: &Results, gate: Option<&Diff>, sink: &mut Sink) -> anyhow::Result<()> {
    let page = view::job::page(&Index::new(results), gate);
    sink("summary.md", &marked(&templates()?.render("job", &page)?))
}

pub fn comment(gate: &Diff) -> anyhow::Result<String> {
    Ok(marked(&templates()?.render("comment", &view::gate::comment(gate))?))
}

fn render(
    templates: &Handlebars,
    index: &Index,
    name: &str,
    mut page: Page,
) -> anyhow::Result<String> {
    let template = match page {
        Page::Overview(_) => "overview",
        Page::Competitor(_) => "competitor",
        Page::Category(_) => "category",
        Page::Case(_) => "case",
        Page::Calibration(_) => "calibration",
        Page::Sweep(_) => "sweep",
        Page::Choice(_) => "choice",
        Page::Glossary(_) => "glossary",
        Page::History(_) => "history",
        Page::Live(_) => "live",
    };
    condense::fold(index, name, &mut page);
    if let Page::Case(case) = &mut page {
        condense::abridge(case, STEP_BYTES);
    }
    let up = &"../".repeat(name.matches('/').count());
    // Long tables go row by row: as template data, all at once would take too much memory.
    let (rows, anomalies) = match &mut page {
        Page::Category(category) => (take(&mut category.rows), Vec::new()),
        Page::Competitor(competitor) => (Vec::new(), take(&mut competitor.anomalies)),
        _ => Default::default(),
    };
    let mut text = templates.render(template, &Placed { up, page })?;
    for page in rows {
        text += &templates.render("category-row", &Placed { up, page })?;
    }
    for mut page in anomalies {
        let findings = take(&mut page.findings);
        text += &templates.render("anomalies", &Placed { up, page })?;
        for page in findings {
            text += &templates.render("finding", &Placed { up, page })?;
        }
    }
    Ok(text)
}

fn marked(body: &str) -> String {
    format!("{}\n\n{}\n", mark_comment(), body.trim_end())
}

fn templates() -> anyhow::Result<Handlebars<'static>> {
    handlebars_helper!(code: |raw: str| escape::code(raw));
    // Always a span, so that a subject's `@name` notifies nobody.
    handlebars_helper!(quiet: |raw: str| escape::code(&raw.replace('|', "¦")));
    handlebars_helper!(term: |up: str, text: str, name: str| {
        link_from(up, &serde_json::json!(view::Link { text: text.into(), ..view::glossary::link(name) }))
    });
    handlebars_helper!(block: |syntax: str, raw: str| escape::block(syntax, raw));
    handlebars_helper!(cite: |raw: str| escape::citation(raw));
    handlebars_helper!(link: |up: str, target: Json| link_from(up, target));
    handlebars_helper!(unbroken: |raw: str| escape::text(raw).replacen(' ', "&nbsp;", 2));

    let mut templates = Handlebars::new();
    templates.set_strict_mode(true);
    templates.register_escape_fn(escape::text);
    templates.register_helper("code", Box::new(code));
    templates.register_helper("quiet", Box::new(quiet));
    templates.register_helper("term", Box::new(term));
    templates.register_helper("block", Box::new(block));
    templates.register_helper("cite", Box::new(cite));
    templates.register_helper("link", Box::new(link));
    templates.register_helper("unbroken", Box::new(unbroken));
    for (name, source) in TEMPLATES {
        templates.register_template_string(name, source)?;
    }
    Ok(templates)
}

/// `target` is a [`view::Link`].
fn link_from(up: &str, target: &JsonValue) -> String {
    let field = |name| target[name].as_str().unwrap_or_default();
    let anchor = target["anchor"].as_str().map(|anchor| format!("#{anchor}")).unwrap_or_default();
    format!("[{}]({up}{}.md{anchor})", escape::text(field("text")), field("page"))
}
