//! What `matrix replay` prints.

use crate::lab::run::live::replay::Repeated;
use crate::lab::run::replay::{Differences, Replayed};
use crate::model::live::{Header, Trial};
use crate::model::text::one_line;

pub fn replay(replayed: &Replayed) -> String {
    let environment =
        replayed.environment.iter().map(|line| one_line(&format!("environment: {line}")));
    let mut lines: Vec<_> = environment.collect();
    if lines.is_empty() {
        lines.push("environment: as recorded".to_owned());
    }
    for Differences { case, competitor, failing, tolerated } in &replayed.differences {
        let word = if failing.is_empty() { "race" } else { "DIFFERS" };
        lines.push(one_line(&format!("{word}: {case} with {competitor}")));
        lines.extend(failing.iter().chain(tolerated).map(|line| format!("  {}", one_line(line))));
    }
    let cells = replayed.cells;
    lines.push(format!("{} of {cells} cells replay as recorded", cells - replayed.failing()));
    lines.join("\n")
}

pub fn replay_of_trials(header: &Header, trials: &[Repeated]) -> String {
    let describe = |when: &str, Trial { finding, seen, .. }: &Trial| {
        let task = if finding.task_done { "done" } else { "not done" };
        let version = seen.version.as_deref().unwrap_or("no version");
        format!(
            "  {}",
            one_line(&format!(
                "{when}, on {version}: {}, with the task {task}; {}",
                finding.heading(),
                finding.reason
            ))
        )
    };
    let mut lines = Vec::new();
    for trial in trials.iter().filter(|it| it.differs() || !it.kept_in_step()) {
        let (key, word) = (&trial.now.key, if trial.differs() { "DIFFERS" } else { "note" });
        lines.push(one_line(&format!(
            "{word}: trial {} of {} with {}",
            key.number, key.case, key.competitor
        )));
        lines.extend([describe("then", &trial.then), describe("now", &trial.now)]);
        if !trial.kept_in_step() {
            lines.push(
                "  the runtime's requests are not those of the record, so the replies may not fit"
                    .to_owned(),
            );
        }
    }
    let same = trials.iter().filter(|it| !it.differs()).count();
    lines.push(one_line(&format!(
        "{same} of {} trials of {} replay as recorded",
        trials.len(),
        header.model
    )));
    lines.join("\n")
}
