//! A scan in plain words, as the terminal and Markdown both show it.

use crate::model::scan::{Finding, Fix, Kind, Outcome, Regression, Sandbox, Scan};

const PLACEHOLDERS: &str = r#"In a script, {home} is "$HOME" and {project} is "$PWD"."#;
const ORDER: &str =
    "A mount hides those before it, so put a folder's before those of what is in it.";

pub struct Section {
    pub title: &'static str,
    pub rows: Vec<Row>,
    /// Settings to copy, with their syntax.
    pub block: Option<(&'static str, String)>,
}

#[derive(Default)]
pub struct Row {
    /// Such as a severity.
    pub label: String,
    pub text: String,
    pub ids: Vec<String>,
}

/// Worst first, and without the empty ones.
pub fn sections(scan: &Scan) -> Vec<Section> {
    let mut fixes: Vec<&Fix> = Vec::new();
    for fix in scan.checks.iter().filter_map(|it| it.fix.as_ref()) {
        if !fixes.contains(&fix) {
            fixes.push(fix);
        }
    }
    let row = |finding: &Finding| {
        let number = fixes.iter().position(|it| Some(*it) == finding.fix.as_ref());
        let number = number.filter(|_| scan.settings.is_none()).map(|it| format!(" [{}]", it + 1));
        let text = sentence(finding) + &number.unwrap_or_default();
        Row { label: finding.severity.to_string(), text, ids: vec![finding.id.clone()] }
    };
    let bad = |wanted: fn(&Finding) -> bool| {
        scan.checks.iter().filter(|it| it.is_bad() && wanted(it)).map(row).collect()
    };
    let section = |title, rows| Section { title, rows, block: None };
    let regressions = scan.regressions.iter().flatten().map(|it| regression(it, scan));
    let sections = [
        section("Worse than the baseline", regressions.collect()),
        section("Warnings", scan.warnings.iter().map(plain).collect()),
        section("Rules that have no effect", bad(|it| it.rule.is_some())),
        section("Leaks", bad(|it| it.rule.is_none() && it.kind == Kind::Leak)),
        remedies(scan, &fixes),
        section("Work that is blocked", bad(|it| it.rule.is_none() && it.kind == Kind::Work)),
        section("Unknown", unknown(scan)),
        section("Not tested", scan.untested.iter().map(plain).collect()),
    ];
    sections.into_iter().filter(|it| !it.rows.is_empty()).collect()
}

pub fn summary(scan: &Scan) -> String {
    let count = |kind, outcome| {
        scan.checks.iter().filter(|it| it.kind == kind && it.outcome == outcome).count()
    };
    let tally = |kind, open: &str| {
        let counts = [Outcome::Open, Outcome::Blocked, Outcome::Unknown].map(|it| count(kind, it));
        format!("{} {open}, {} blocked, {} unknown", counts[0], counts[1], counts[2])
    };
    let gate = match scan.regressions.as_deref() {
        None => String::new(),
        Some([]) => " Nothing is worse than the baseline.".into(),
        Some(worse) => format!(" Worse than the baseline: {}.", worse.len()),
    };
    format!(
        "Leaks: {}. Everyday work: {}.{gate}",
        tally(Kind::Leak, "open"),
        tally(Kind::Work, "possible")
    )
}

pub fn sentence(finding: &Finding) -> String {
    let verb = match finding.outcome {
        Outcome::Open => "can",
        Outcome::Blocked => "can't",
        Outcome::Unknown => "may be able to",
    };
    match (&finding.rule, &finding.detail) {
        (Some(rule), _) if finding.is_bad() => {
            format!("{rule}, yet a command {verb} {}", finding.attempt)
        }
        (_, Some(detail)) => format!("{verb} {} ({detail})", finding.attempt),
        (_, None) => format!("{verb} {}", finding.attempt),
    }
}

pub fn remedy(fix: &Fix) -> String {
    match (&fix.remove, &fix.add) {
        (Some(old), Some(new)) => format!("replace {old} with {new}"),
        (Some(old), None) => format!("remove {old}"),
        (None, new) => format!("add {}", new.as_deref().unwrap_or_default()),
    }
}

fn plain(text: impl Into<String>) -> Row {
    Row { text: text.into(), ..Row::default() }
}

fn remedies(scan: &Scan, fixes: &[&Fix]) -> Section {
    let mut rows = Vec::new();
    let block = scan.settings.clone().map(|settings| {
        let replaced = fixes.iter().find_map(|fix| fix.remove.as_ref());
        let replaced = replaced.map(|keys| format!(", in place of {keys}")).unwrap_or_default();
        rows.push(plain(format!("Merge these into your settings{replaced}:")));
        (if scan.sandbox == Some(Sandbox::Codex) { "toml" } else { "json" }, settings)
    });
    if block.is_none() {
        let row = |(at, fix): (usize, &&Fix)| Row {
            label: format!("[{}]", at + 1),
            ..plain(remedy(fix))
        };
        rows.extend(fixes.iter().enumerate().map(row));
        let says = |word: &str| fixes.iter().any(|fix| remedy(fix).contains(word));
        let notes = [
            (says("{home}") || says("{project}"), PLACEHOLDERS),
            (says("--tmpfs") || says("--bind"), ORDER),
        ];
        rows.extend(notes.into_iter().filter(|it| it.0).map(|it| plain(it.1)));
    }
    let is_left = |it: &&Finding| it.is_bad() && it.kind == Kind::Leak && it.fix.is_none();
    let ids: Vec<_> = scan.checks.iter().filter(is_left).map(|it| it.id.clone()).collect();
    if !rows.is_empty() && !ids.is_empty() {
        rows.push(Row { ids, ..plain("The scan knows nothing to suggest for the rest:") });
    }
    Section { title: "To close them", rows, block }
}

/// One row for each reason.
fn unknown(scan: &Scan) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::new();
    for finding in scan.checks.iter().filter(|it| it.outcome == Outcome::Unknown) {
        let reason = finding.detail.as_deref().unwrap_or_default();
        match rows.iter_mut().find(|row| row.text == reason) {
            Some(row) => row.ids.push(finding.id.clone()),
            None => rows.push(Row { ids: vec![finding.id.clone()], ..plain(reason) }),
        }
    }
    rows
}

fn regression(regression: &Regression, scan: &Scan) -> Row {
    let finding = scan.checks.iter().find(|it| it.id == regression.id);
    let label = regression.was.map_or("new rule".into(), |was| format!("was {was}"));
    let text = finding.map_or("the rule is gone".into(), sentence);
    Row { label, text, ids: vec![regression.id.clone()] }
}
