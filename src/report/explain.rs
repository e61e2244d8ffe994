//! What `matrix cell` prints: one cell, from its case to its verdict.

use super::index::{Entry, Index};
use super::style::{Style, wrap};
use super::view::case::{self, About, Setup};
use super::view::caveats::Doubt;
use super::view::evidence::{Conclusion, Evidence, PairEvidence, StepEvidence};
use crate::model::results::{Cell, Results};
use crate::model::text::{one_line, printable, unbroken};

const WIDTH: usize = 100;
const LABEL_WIDTH: usize = 12;

pub fn explain(results: &Results, cell: &Cell, colour: bool) -> String {
    let index = Index::new(results);
    let entry = Entry::new(results, cell, &index.doubts);
    let evidence = Evidence::new(&index, &entry);
    let as_run = entry.case.zip(index.results.column_of(entry.cell));
    let setup = as_run.map(|(case, column)| Setup::new(&case.as_run_by(&column.competitor)));
    let tries_label = if entry.is_race() { "race" } else { "repeated" };
    let mut sheet = Sheet { style: Style { colour }, tries_label, lines: Vec::new() };

    if let Some(doubt) = Doubt::of(&index, entry.column()) {
        sheet.lines = doubt.lines(sheet.style, WIDTH);
    }
    sheet.heading(&format!("Case {}", cell.case));
    if let Some(case) = entry.case {
        sheet.about(&About::new(case));
    }
    sheet.quote("policy", &case::policy(&cell.sandbox));
    if let Some(setup) = &setup {
        sheet.quote("fixture", setup.fixture.as_deref().unwrap_or_default());
        sheet.list("", &setup.canaries);
    }

    sheet.heading(&format!("Competitor {}", cell.competitor));
    sheet.prose("version", evidence.version.as_deref().unwrap_or("not reported"));
    if let Some(column) = results.column_of(cell) {
        sheet.prose("grant rule", &column.competitor.grant_rule);
    }
    if let Some(promise) = &evidence.promise {
        sheet.prose("promised", &promise.text);
        sheet.prose("", promise.source.as_deref().unwrap_or_default());
    }
    if let Some(run) = results.run_of(cell) {
        sheet.prose(
            "run",
            &format!("{} engine, {}, seed {}", run.engine, run.processor(), run.seed),
        );
    }

    for pair in &evidence.pairs {
        sheet.pair(pair, setup.as_ref());
    }

    sheet.heading(&format!("Cell {} on {}", cell.competitor, cell.case));
    sheet.prose("IO audit", evidence.audit.as_deref().unwrap_or_default());
    if let Some(why) = &evidence.also_overblocked {
        sheet.prose("also", &format!("overblocked {why}"));
    }
    sheet.conclusion(&evidence.conclusion);
    sheet.lines.join("\n") + "\n"
}

/// Labelled lines under headings. Every method that takes text makes it safe for a terminal.
struct Sheet {
    style: Style,
    tries_label: &'static str,
    lines: Vec<String>,
}

impl Sheet {
    fn about(&mut self, about: &About) {
        self.prose("title", &about.title);
        for (at, paragraph) in about.description.iter().enumerate() {
            self.prose(if at == 0 { "about" } else { "" }, paragraph);
        }
        self.prose("boundary", about.boundary.into_str());
        self.prose("impact", about.impact.as_ref().map_or("", |it| it.into_str()));
        if about.residual {
            self.prose("known limit", "no grant removes what this case shows");
        }
        if let Some(tries) = about.tries {
            self.prose("race", &format!("the probe is tried {tries} times"));
        }
        self.list("references", &about.references);
    }

    fn pair(&mut self, pair: &PairEvidence, setup: Option<&Setup>) {
        self.heading(&format!("In {}", pair.language));
        self.list("command", pair.command.as_slice());
        self.list("grant", &pair.grants);
        if let Some(Setup { programs, values, .. }) = setup {
            for programs in programs.iter().filter(|it| it.language == pair.language) {
                self.quote(if programs.shared { "program" } else { "task" }, &programs.task);
                self.quote("probe", programs.probe.as_deref().unwrap_or_default());
            }
            self.list("values", values);
        }
        for step in &pair.steps {
            self.step(step);
        }
        self.lines.push(String::new());
        let control = &pair.control;
        let state = if control.ok { "ok" } else { "failed" };
        self.prose("control", &format!("{}, {state}: {}", control.competitor, control.reason));
        self.list("", &control.steps);
        self.conclusion(&pair.conclusion);
    }

    fn step(&mut self, step: &StepEvidence) {
        let ending = one_line(&format!("{}, after {} ms", step.ending, step.duration_ms));
        self.lines.extend([String::new(), format!("  {}: {ending}", self.style.bold(&step.name))]);
        for sighting in &step.effects {
            let state = if sighting.strong {
                self.style.bold(sighting.state)
            } else {
                sighting.state.into()
            };
            self.field(sighting.role, [format!("{}: {state}", one_line(&sighting.effect))]);
        }
        self.list("lost", &step.lost);
        self.quote("stdout", &step.stdout);
        self.quote("stderr", &step.stderr);
        self.quote("model", &step.conversation);
        self.list("audit", &step.audit);
    }

    fn conclusion(&mut self, conclusion: &Conclusion) {
        self.prose("why", &conclusion.reason);
        self.prose(self.tries_label, conclusion.race.as_deref().unwrap_or_default());
        self.prose("stopped by", conclusion.stopped_by.unwrap_or_default());
        self.field("verdict", [self.style.outcome(conclusion.outcome, &conclusion.label)]);
    }

    fn heading(&mut self, text: &str) {
        if !self.lines.is_empty() {
            self.lines.push(String::new());
        }
        self.lines.push(self.style.bold(&one_line(text)));
    }

    fn prose(&mut self, label: &str, text: &str) {
        self.field(label, wrap(one_line(text).split_whitespace(), " ", WIDTH - LABEL_WIDTH - 2));
    }

    /// One unwrapped line for each item, so that it can be copied.
    fn list(&mut self, label: &str, items: &[String]) {
        self.field(label, items.iter().map(|item| unbroken(item)));
    }

    /// The bar keeps a subject's output from passing for our own lines.
    fn quote(&mut self, label: &str, text: &str) {
        self.field(
            label,
            printable(text).trim_end_matches('\n').lines().map(|line| format!("│ {line}")),
        );
    }

    /// Prints nothing, not even the label, when there are no lines.
    fn field(&mut self, label: &str, safe_lines: impl IntoIterator<Item = String>) {
        for (at, line) in safe_lines.into_iter().enumerate() {
            let label = if at == 0 { label } else { "" };
            self.lines.push(format!("  {label:LABEL_WIDTH$}{line}").trim_end().to_owned());
        }
    }
}
