//! What `matrix verify` prints of evidence that holds.

use crate::lab::evidence::verify::{Signer, Subject, Verification};
use crate::model::text::one_line;

const MOST_RUNS: usize = 10;

pub fn verification(checked: &Verification) -> String {
    let notes = checked.notes.iter().map(|note| format!("note: {note}"));
    let live = checked.live.iter().map(|run| {
        let (all, header) = (run.header.size(), &run.header);
        format!(
            "verified: {} of {all} trials of {}, in the live run {}",
            all - run.unfinished(),
            header.model,
            header.id
        )
    });
    let lines = describe(checked)
        .into_iter()
        .chain(live)
        .chain([signer(checked.signer.as_ref())])
        .chain(notes);
    lines.map(|line| one_line(&line) + "\n").collect()
}

fn describe(checked: &Verification) -> Vec<String> {
    match &checked.subject {
        Subject::Cell(record) => {
            let (cell, run) = (&record.cell, &record.run);
            vec![
                format!("verified: {} with {} is {}", cell.case, cell.competitor, cell.verdict()),
                format!(
                    "run: {}, {} on {}, seed {}",
                    run.started_at, run.engine, run.arch, run.seed
                ),
            ]
        }
        Subject::AgentRun(run, _) => vec![format!("verified: agent {}, {}", run.run, run.status)],
        Subject::Results(results) => {
            let (cells, controls) = (results.cells.len(), results.controls.len());
            let (present, selected) = checked.coverage;
            let mut lines = vec![
                format!(
                    "verified: {cells} cells and {controls} controls; each verdict follows from its observations"
                ),
                format!("coverage: {present} of {selected} selected cells"),
            ];
            let skipped = results.runs.len().saturating_sub(MOST_RUNS);
            if let Some(first) = results.runs.first().filter(|_| skipped > 0) {
                lines.push(format!("runs: {skipped} earlier ones, from {}", first.started_at));
            }
            lines.extend(results.runs[skipped..].iter().map(|run| {
                let selection = &run.selection;
                let scope = match (&selection.shard, selection.filtered) {
                    (Some(shard), _) => format!("shard {}/{}", shard.index, shard.count),
                    (None, true) => "filtered".to_owned(),
                    (None, false) => "every case".to_owned(),
                };
                let (cases, competitors) = (selection.cases.len(), selection.competitors.len());
                format!(
                    "run: {}, {} on {}, seed {}, {cases} cases × {competitors} competitors ({scope})",
                    run.started_at, run.engine, run.processor(), run.seed
                )
            }));
            lines
        }
        Subject::OnlyLive | Subject::Unknown => Vec::new(),
    }
}

fn signer(signer: Option<&Signer>) -> String {
    match signer {
        Some(Signer { name: Some(name), fingerprint }) => format!("signer: {name} ({fingerprint})"),
        Some(Signer { name: None, fingerprint }) => {
            format!(
                "signer: unauthenticated; the key is {fingerprint}, and --signers FILE says whose it is"
            )
        }
        None => "signer: unauthenticated; it is not sealed".to_owned(),
    }
}
