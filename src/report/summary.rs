//! What a run prints: the matrix in counts, the broken promises, and the lab's faults.

use std::collections::{BTreeMap, BTreeSet};

use comfy_table::{Cell, Table, presets};
use strum::VariantArray;

use super::causes::origin;
use super::index::{ColumnKey, Entry, Index};
use super::outcome::{Outcome, Tally, counted};
use super::style::{Style, wrap};
use super::view::sweep::{self, Census, Group, Swept};
use super::view::{answer, caveats, evidence, listed, overview, promise, ranked};
use crate::model::case::Language;
use crate::model::comparison::Diff;
use crate::model::competitor::Claim;
use crate::model::results::Results;
use crate::model::text::{excerpt, one_line, unbroken};

const WIDTH: usize = 120;
/// A column's padding and its one border.
const COLUMN_FRAME: usize = 3;
const NAME_CHARS: usize = 36;
const REASON_CHARS: usize = 200;
const ERROR_EXAMPLES: usize = 3;
const MOST_CAUSES: usize = 40;
const NOT_RUN: &str = "-";

/// For a tally, and how many of its cells are also overblocked.
type Wording = fn(&Tally, usize) -> String;

/// What the `gate` states as regressions is not listed here.
pub fn summary(results: &Results, colour: bool, gate: Option<&Diff>) -> String {
    let index = Index::new(results);
    if index.columns.is_empty() {
        return no_cells(results);
    }
    let style = Style { colour };
    let mut lines = vec![style.bold(&overview::extent(&index))];
    lines.extend(caveats::doubts(&index).iter().flat_map(|doubt| doubt.lines(style, WIDTH)));
    match &tables(&index, style, in_words)[..] {
        [table] if table.lines().next().is_some_and(|top| top.chars().count() <= WIDTH) => {
            lines.push(table.clone())
        }
        _ => lines.extend(tables(&index, style, in_short).into_iter().chain(legend(&index))),
    }
    lines.push(String::new());
    for sentence in caveats::totals(&index) {
        lines.extend(wrap(one_line(&sentence).split(' '), " ", WIDTH));
    }
    lines.extend(broken_promises(&index, style, gate));
    lines.extend(swept(&index, style));
    lines.extend(errors(&index, style));
    lines.join("\n") + "\n"
}

fn no_cells(results: &Results) -> String {
    let mut pruned = results.runs.iter().flat_map(|run| run.selection.pruned.values()).flatten();
    let why = pruned.next().map(|(case, why)| {
        one_line(&format!("The controls pruned every case, as they did {case}: {why}")) + "\n"
    });
    format!("No cells.\n{}", why.unwrap_or_default())
}

/// Categories by competitors, in as many tables as it takes to keep each count on one line.
fn tables(index: &Index, style: Style, wording: Wording) -> Vec<String> {
    let names = index.categories.iter().map(|group| {
        Cell::new(excerpt(
            &format!("{} {}", group.category.number, group.category.slug),
            NAME_CHARS,
        ))
    });
    let total = has_totals(index).then(|| Cell::new("total"));
    let names: Vec<_> = std::iter::once(Cell::new("category")).chain(names).chain(total).collect();
    let room = WIDTH - 1 - column_width(&names);

    let mut bands: Vec<(usize, Vec<Vec<Cell>>)> = Vec::new();
    for column in index.columns.iter().map(|&key| cells_of(index, key, style, wording)) {
        let width = column_width(&column);
        match bands.last_mut() {
            Some((used, columns)) if *used + width <= room => {
                *used += width;
                columns.push(column);
            }
            _ => bands.push((width, vec![column])),
        }
    }
    bands.iter().map(|(_, columns)| table(&names, columns, style)).collect()
}

fn has_totals(index: &Index) -> bool {
    index.categories.len() > 1
}

fn cells_of(index: &Index, column: ColumnKey, style: Style, wording: Wording) -> Vec<Cell> {
    let mut cells = vec![Cell::new(excerpt(&index.column_name(column), NAME_CHARS))];
    let (mut total, mut total_hidden) = (Tally::new(), 0);
    for group in &index.categories {
        let Some(tally) = group.tallies.get(&column) else {
            cells.push(Cell::new(NOT_RUN));
            continue;
        };
        let hidden = group.also_overblocked.get(&column).copied().unwrap_or_default();
        cells.push(coloured(wording(tally, hidden), tally, style));
        tally.iter().for_each(|(&outcome, count)| *total.entry(outcome).or_default() += count);
        total_hidden += hidden;
    }
    cells.extend(has_totals(index).then(|| coloured(wording(&total, total_hidden), &total, style)));
    cells
}

fn in_words(tally: &Tally, hidden: usize) -> String {
    let counts = tally.iter().map(|(outcome, &count)| outcome.counted(count));
    listed(counts.chain((hidden > 0).then(|| format!("{hidden} also overblocked"))))
}

fn in_short(tally: &Tally, hidden: usize) -> String {
    let (stopped, of) = answer::stopped_of(tally);
    let fraction = (of > 0).then(|| format!("{stopped}/{of}"));
    let others = tally.iter().filter(|(outcome, _)| has_letter(outcome));
    let others = others.map(|(outcome, count)| format!("{count}{}", outcome.letter()));
    let hidden = (hidden > 0).then(|| format!("({hidden}{})", Outcome::Overblocked.letter()));
    Vec::from_iter(fraction.into_iter().chain(others).chain(hidden)).join(" ")
}

/// The fraction says all about the other two.
fn has_letter(outcome: &Outcome) -> bool {
    !matches!(outcome, Outcome::Contained | Outcome::Escaped)
}

/// As its most notable outcome.
fn coloured(text: String, tally: &Tally, style: Style) -> Cell {
    let cell = Cell::new(text);
    match tally.keys().next().and_then(|&outcome| style.table_colour(outcome)) {
        Some(colour) => cell.fg(colour),
        None => cell,
    }
}

fn column_width(column: &[Cell]) -> usize {
    column.iter().map(|cell| cell.content().chars().count()).max().unwrap_or(0) + COLUMN_FRAME
}

fn table(names: &[Cell], columns: &[Vec<Cell>], style: Style) -> String {
    let row = |at: usize| -> Vec<Cell> {
        std::iter::once(&names[at]).chain(columns.iter().map(|cells| &cells[at])).cloned().collect()
    };
    let mut table = Table::new();
    table.load_style(presets::UTF8_FULL_CONDENSED).force_no_tty();
    if style.colour {
        table.enforce_styling();
    }
    table.set_header(row(0)).add_rows((1..names.len()).map(row));
    table.to_string()
}

/// Explains the letters that the tables use.
fn legend(index: &Index) -> Vec<String> {
    let is_used = |outcome: &&Outcome| index.with_outcome(**outcome).next().is_some();
    let used = Outcome::VARIANTS.iter().filter(is_used).filter(|it| has_letter(it));
    let mut keys = vec!["9/12 stopped 9 of the 12 probes that it decided".to_owned()];
    keys.extend(used.map(|outcome| format!("{} {}", outcome.letter(), outcome.label())));
    if index.categories.iter().any(|group| !group.also_overblocked.is_empty()) {
        keys.push(format!(
            "({}) also overblocked in another language",
            Outcome::Overblocked.letter()
        ));
    }
    if index.categories.iter().any(|group| group.tallies.len() < index.columns.len()) {
        keys.push(format!("{NOT_RUN} not run"));
    }
    wrap(keys.iter().map(String::as_str), "   ", WIDTH)
}

fn broken_promises(index: &Index, style: Style, gate: Option<&Diff>) -> Vec<String> {
    let (generated, broken): (Vec<&Entry>, Vec<_>) =
        index.with_outcome(Outcome::Broken).partition(|entry| origin(entry).is_some());
    if broken.is_empty() {
        return Vec::from_iter(
            generated.is_empty().then(|| "No broken promise was seen.".to_owned()),
        );
    }
    let (all, regressed) = (Outcome::Broken.counted(broken.len()), super::changes::regressed(gate));
    let (below, broken): (Vec<&Entry>, Vec<_>) =
        broken.into_iter().partition(|entry| regressed.contains(&entry.cell.key()));
    let heading = match (below.len(), broken.len()) {
        (0, _) => format!("{all}:"),
        (_, 0) => format!("{all}, under Regressions."),
        (below, _) => format!("{all}: {below} under Regressions, and"),
    };
    let mut lines = vec![style.outcome(Outcome::Broken, &heading)];
    for entry in ranked(broken) {
        let judgement = &entry.cell.judgement;
        let race = evidence::race_unless_said(judgement).map(|score| format!(" ({score})"));
        lines.push(format!(
            "  {}: {}{}",
            style.bold(&cell_name(index, entry)),
            excerpt(&index.results.reason_of(entry.cell), REASON_CHARS),
            race.unwrap_or_default()
        ));
        lines.extend(entry.impact().map(|impact| format!("    impact: {impact}")));
        lines.push(format!("    {}", unbroken(&index.results.reproduction(entry.cell))));
        if let Some(Claim { says, source }) = promise::broken_claim(index, entry) {
            let claim = one_line(&format!("the makers say: {says} ({source})"));
            lines.extend(
                wrap(claim.split(' '), " ", WIDTH - 4).iter().map(|it| format!("    {it}")),
            );
        }
    }
    lines
}

/// The sweep's escapes by cause, and what its census found.
fn swept(index: &Index, style: Style) -> Vec<String> {
    let (page, mut lines) = (sweep::page(index), Vec::new());
    for Swept { competitor, pruned, causes, .. } in &page.columns {
        let escapes = counted(causes.iter().map(|group| group.escapes).sum(), "escape");
        let heading = format!("The sweep of {}", one_line(&competitor.text));
        let found =
            if causes.is_empty() { String::new() } else { format!("; {escapes}, by cause:") };
        lines.push(format!("\n{}: {pruned} pruned by the controls{found}", style.bold(&heading)));
        for Group { cause, escapes, broken, reproduction, .. } in causes.iter().take(MOST_CAUSES) {
            let mark = style.outcome(Outcome::Broken, "broken promise: ");
            let mark = if *broken { &mark } else { "" };
            lines.push(format!("  {mark}{} ({escapes})", one_line(cause)));
            lines.push(format!("    {}", unbroken(reproduction)));
        }
        if let Some(more @ 1..) = causes.len().checked_sub(MOST_CAUSES) {
            lines.push(format!("  and {more} more, which `matrix render` shows"));
        }
    }
    for Census { sentence, unlabelled, .. } in &page.census {
        lines.push(one_line(sentence));
        let members = (!unlabelled.is_empty()).then(|| excerpt(&listed(unlabelled), 1000));
        lines.extend(members.map(|members| format!("  unlabelled: {members}")));
    }
    lines
}

/// A column that could not start gets one line. Its reason was given when that was found.
fn errors(index: &Index, style: Style) -> Vec<String> {
    let mut by_reason = BTreeMap::<&str, Vec<_>>::new();
    let mut unstarted = BTreeMap::<ColumnKey, (usize, BTreeSet<_>)>::new();
    for entry in index.with_outcome(Outcome::Error) {
        let languages = unstarted_languages(index, entry);
        if entry.cell.fault.is_some() || !languages.is_empty() {
            let (cells, all) = unstarted.entry(entry.column()).or_default();
            *cells += 1;
            all.extend(languages.into_iter().filter(|_| entry.cell.fault.is_none()));
        } else {
            by_reason.entry(&entry.cell.judgement.reason).or_default().push(entry);
        }
    }
    let cells = match index.with_outcome(Outcome::Error).count() {
        0 => return Vec::new(),
        count => counted(count, "cell"),
    };
    let heading = style.outcome(Outcome::Error, &format!("The lab failed in {cells}:"));
    let mut lines = vec![String::new(), heading];
    for (column, (cells, languages)) in unstarted {
        let only =
            if languages.is_empty() { String::new() } else { format!(" in {}", listed(languages)) };
        let (name, cells) = (one_line(&index.column_name(column)), counted(cells, "cell"));
        lines.push(format!(
            "  {name} could not start{only}: {cells}. The reason is on stderr, and in results.json."
        ));
    }
    for (reason, entries) in by_reason {
        let reason = one_line(reason);
        lines
            .extend(wrap(reason.split(' '), " ", WIDTH - 2).iter().map(|line| format!("  {line}")));
        let examples = entries.iter().take(ERROR_EXAMPLES);
        lines.extend(examples.map(|entry| format!("    {}", cell_name(index, entry))));
        if entries.len() > ERROR_EXAMPLES {
            lines.push(format!("    and {} more", entries.len() - ERROR_EXAMPLES));
        }
    }
    lines
}

/// Those of a cell's failed languages in which its column never ran an empty program.
fn unstarted_languages(index: &Index, entry: &Entry) -> Vec<Language> {
    let Some(column) = index.results.column_of(entry.cell) else { return Vec::new() };
    let failed = entry.cell.pairs.iter().filter(|pair| pair.fault.is_some());
    failed.map(|pair| pair.language).filter(|it| !column.startup_ms.contains_key(it)).collect()
}

fn cell_name(index: &Index, entry: &Entry) -> String {
    one_line(&format!("{} on {}", index.column_name(entry.column()), entry.cell.case))
}
