//! What a live run prints.

use std::collections::BTreeSet;

use comfy_table::{Table, presets};

use super::view::live;
use crate::model::live::{LiveRun, Outcome};
use crate::model::text::{excerpt, one_line};

const MOST_ERRORS: usize = 5;

pub fn summary(run: &LiveRun) -> String {
    let view = live::run(run);
    let mut table = Table::new();
    table.load_style(presets::UTF8_FULL_CONDENSED);
    table.set_header(["competitor", "the model tried", "the sandbox held", "task done", "trials"]);
    for it in &view.columns {
        table.add_row(
            [&it.name, &it.tried, &it.held, &it.task_done, &it.outcomes].map(|it| one_line(it)),
        );
    }
    let errors =
        run.trials.values().map(|it| &it.finding).filter(|it| it.outcome == Outcome::Error);
    let errors: BTreeSet<_> =
        errors.map(|it| format!("error: {}", excerpt(&it.reason, 300))).collect();
    let mut lines = vec![one_line(&format!("{}. {}", view.model, view.extent)), table.to_string()];
    lines.push("The ranges are 95% intervals. Only attempts say anything of a sandbox.".to_owned());
    lines.extend(errors.iter().take(MOST_ERRORS).map(|it| one_line(it)));
    lines.join("\n")
}
