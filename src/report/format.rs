//! The formats of `matrix render`.

use super::html::html;
use super::junit::junit;
use super::markdown::{comment, job_summary, markdown};
use super::sink::{Sink, Sources};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// junit.xml, with a test for each cell
    Junit,
    /// summary.md, for a CI job's page
    Summary,
    /// comment.md, the gate in a few lines for a pull request
    Comment,
    /// Pages for GitHub, from README.md
    Markdown,
    /// A static site that needs no network, from index.html
    Html,
}

/// Where a format may have left pages that it no longer writes. No two formats' overlap.
pub struct Territory {
    /// Files and folders, from the report's folder.
    pub places: &'static [&'static str],
    pub extensions: &'static [&'static str],
}

impl Format {
    pub fn render(self, sources: &Sources, sink: &mut Sink) -> anyhow::Result<()> {
        let &Sources { results, comparison, .. } = sources;
        let gate = comparison.map(|comparison| &comparison.diff);
        match self {
            Format::Junit => junit(results, gate, sink),
            Format::Summary => job_summary(results, gate, sink),
            Format::Comment => {
                let why = "these results have no gate; use `run --baseline`, or add --compare OLD";
                sink("comment.md", &comment(gate.ok_or_else(|| anyhow::anyhow!(why))?)?)
            }
            Format::Markdown => markdown(sources, sink),
            Format::Html => html(sources, sink),
        }
    }

    pub fn has_pages(self) -> bool {
        matches!(self, Format::Markdown | Format::Html)
    }

    pub fn shows_gate(self) -> bool {
        !matches!(self, Format::Markdown)
    }

    pub fn territory(self) -> Territory {
        match self {
            Format::Junit | Format::Summary | Format::Comment => {
                Territory { places: &[], extensions: &[] }
            }
            Format::Markdown => Territory {
                places: &[
                    "calibration.md",
                    "cases",
                    "categories",
                    "choices",
                    "competitors",
                    "history.md",
                    "live.md",
                ],
                extensions: &["md"],
            },
            Format::Html => Territory {
                places: &[
                    "assets",
                    "calibration.html",
                    "cases",
                    "categories",
                    "compare.html",
                    "competitors",
                    "history.html",
                    "live.html",
                ],
                extensions: &["html", "css", "js"],
            },
        }
    }
}
