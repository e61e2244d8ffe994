//! Shortens pages for a reader who can't filter them, and a repository that has to hold them.

use std::collections::HashMap;

use super::arches::{self, Heading};
use super::case::{Brief, CasePage, Named, Section};
use super::{Finding, Link, Page, audit};
use crate::model::text::printable;
use crate::report::index::{Entry, Index};
use crate::report::names;
use crate::report::outcome::Outcome;

/// The most that a step shows of its audit, and of each of its outputs.
const AUDIT_ENTRIES: usize = 12;
const OUTPUT_BYTES: usize = 1500;

/// Says once what is the same on every architecture. `name` is the page's.
pub fn fold(index: &Index, name: &str, page: &mut Page) {
    match page {
        Page::Overview(page) => {
            let headings = arches::headings_of_all(index);
            page.columns = links(&headings);
            page.rows.iter_mut().for_each(|row| keep(index, &headings, &mut row.tallies));
            page.broken.iter_mut().for_each(|group| fold_findings(&mut group.findings));
        }
        Page::Category(page) => {
            let group = index.categories.iter().filter(|group| group.page == name);
            let cases: Vec<_> = group.flat_map(|it| it.cases.values()).map(Vec::as_slice).collect();
            let headings = arches::headings(index, &cases);
            page.columns = links(&headings);
            page.rows.iter_mut().for_each(|row| keep(index, &headings, &mut row.squares));
        }
        Page::Competitor(page) => {
            page.anomalies.iter_mut().for_each(|group| fold_findings(&mut group.findings));
        }
        Page::Case(page) => {
            if let Some(entries) = index.categories.iter().find_map(|it| it.cases.get(&*page.id)) {
                fold_case(index, entries, page);
            }
        }
        _ => {}
    }
}

fn links(headings: &[Heading]) -> Vec<Link> {
    headings.iter().map(|heading| Link::competitor(heading.column.0, &heading.name)).collect()
}

fn keep<T>(index: &Index, headings: &[Heading], one_per_column: &mut Vec<T>) {
    let mut columns = index.columns.iter();
    one_per_column.retain(|_| {
        columns.next().is_some_and(|column| headings.iter().any(|it| it.column == *column))
    });
}

fn fold_findings(findings: &mut Vec<Finding>) {
    findings.dedup_by(|later, first| {
        let same = (&later.case.page, &later.reason, &later.race, &later.reproduction)
            == (&first.case.page, &first.reason, &first.race, &first.reproduction);
        if let (true, Some(arches), Some(arch)) = (same, &mut first.arch, &later.arch) {
            arches.extend([", ", arch]);
        }
        same
    });
}

fn fold_case(index: &Index, entries: &[Entry], page: &mut CasePage) {
    let anchor = |entry: &Entry| names::cell_anchor(&entry.cell.competitor, &entry.cell.arch);
    let headings = arches::headings(index, &[entries]);
    // By anchor: the name that a cell goes by, and the cells that it stands for.
    let mut shown = HashMap::new();
    for own in entries.chunk_by(|a, b| a.cell.competitor == b.cell.competitor) {
        let heading = |entry: &Entry| headings.iter().find(|it| it.column == entry.column());
        let folded: Vec<_> = own.iter().filter(|entry| heading(entry).is_none()).collect();
        for entry in own {
            shown.extend(heading(entry).map(|it| (anchor(entry), (&it.name, folded.clone()))));
        }
    }
    for edition in &mut page.editions {
        edition.cells.retain_mut(|section| {
            let Some((name, folded)) = shown.get(&section.anchor) else { return false };
            section.competitor.text.clone_from(name);
            section.also_for = folded.iter().map(|entry| anchor(entry)).collect();
            section.also_on = folded.iter().map(|entry| entry.cell.arch.clone()).collect();
            true
        });
        let never_ran = |Section { evidence, .. }: &mut Section| {
            evidence.pairs.is_empty() && evidence.conclusion.outcome == Outcome::Unsupported
        };
        page.no_program.extend(edition.cells.extract_if(.., never_ran));
    }
    page.verdicts.retain_mut(|row| {
        let anchor = row.square.verdict.anchor.clone().unwrap_or_default();
        let Some((name, _)) = shown.get(&anchor) else { return false };
        row.competitor.text.clone_from(name);
        !page.no_program.iter().any(|section| section.anchor == anchor)
    });
    gather_briefs(page);
}

/// An abridged cell's section would only repeat its row, and its row is often another cell's too.
fn gather_briefs(page: &mut CasePage) {
    let mut sections = HashMap::new();
    for edition in &mut page.editions {
        let abridged = edition.cells.extract_if(.., |section| section.evidence.abridged);
        sections.extend(abridged.map(|section| (section.anchor.clone(), section)));
    }
    for row in std::mem::take(&mut page.verdicts) {
        let Some(section) = row.square.verdict.anchor.as_ref().and_then(|it| sections.remove(it))
        else {
            page.verdicts.push(row);
            continue;
        };
        page.brief_reproduction.get_or_insert(section.evidence.reproduction);
        let anchors = std::iter::once(section.anchor).chain(section.also_for).collect();
        let cell = Named { anchors, name: row.competitor.text };
        let alike = |brief: &&mut Brief| {
            (&brief.square.verdict.text, &brief.square.note, &brief.reason)
                == (&row.square.verdict.text, &row.square.note, &row.reason)
        };
        match page.briefs.iter_mut().find(alike) {
            Some(brief) => brief.cells.push(cell),
            None => page.briefs.push(Brief {
                cells: vec![cell],
                square: row.square,
                reason: row.reason,
            }),
        }
    }
}

/// Cuts long audits and outputs to about `bytes` in all, and says so where it does.
pub fn abridge(page: &mut CasePage, bytes: usize) {
    let sections = page.editions.iter_mut().flat_map(|edition| &mut edition.cells);
    let pairs = sections.flat_map(|section| &mut section.evidence.pairs);
    let steps: Vec<_> = pairs.flat_map(|pair| &mut pair.steps).collect();
    // A step has an audit and, as a rule, at most two outputs.
    let share = bytes / steps.len().max(1) / 3;
    for step in steps {
        shorten_audit(&mut step.audit, share);
        for text in [&mut step.stdout, &mut step.stderr, &mut step.conversation] {
            // Spelling out a control character lengthens it, so that comes first.
            *text = without_middle(&printable(text), share.min(OUTPUT_BYTES));
        }
    }
}

/// Entries outside the policy are the last to go.
fn shorten_audit(lines: &mut Vec<String>, bytes: usize) {
    if lines.len() <= AUDIT_ENTRIES && lines.iter().map(String::len).sum::<usize>() <= bytes {
        return;
    }
    lines.sort_by_key(|line| audit::is_inside(line));
    let mut used = 0;
    let fits = |line: &&String| {
        used += line.len();
        used <= bytes
    };
    let kept = lines.iter().take(AUDIT_ENTRIES).take_while(fits).count();
    let cut = lines.split_off(kept);
    let outside = cut.iter().filter(|line| !audit::is_inside(line)).count();
    lines.push(format!("{} more in results.json, {outside} of them outside the policy", cut.len()));
}

/// Most of what is kept is the end, where a refusal is.
fn without_middle(text: &str, bytes: usize) -> String {
    const NOTE: &str = "\n[… results.json has more …]\n";
    if text.len() <= bytes + NOTE.len() {
        return text.to_owned();
    }
    let start = &text[..text.floor_char_boundary(bytes / 3)];
    let end = &text[text.ceil_char_boundary(text.len() - bytes * 2 / 3)..];
    format!("{start}{NOTE}{end}")
}
