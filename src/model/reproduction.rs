//! The command that runs a cell again, as a shell needs it typed.

use std::path::Path;

use super::competitor::without_version;
use super::results::{Cell, DEFAULT_SEED, DEFAULT_TIMEOUT_MS, Results, Run};
use super::selection::Request;
use super::text::shell_line;

const HOME: &str = "~/";

impl Results {
    pub fn reproduction(&self, cell: &Cell) -> String {
        let mut line = shell_line(&["matrix", "cell", &cell.case, &cell.competitor]);
        // The paths of the run that took a cell over are the ones that still exist.
        let reuser = || self.runs.iter().rev().find(|run| run.has_reused(cell));
        let run = cell.reused.then(reuser).flatten().or_else(|| self.run_of(cell));
        let name = without_version(&cell.competitor);
        line.extend(run.map(|run| options(run, &cell.competitor)));
        if cell.digests.supplied.is_some() && run.is_none_or(|it| it.selection.request.is_none()) {
            line += &format!(" --with {}", shell_line(&[format!("{name}=PATH")]));
        }
        line
    }
}

/// Those that a cell of this competitor needs, each after a blank.
fn options(run: &Run, competitor: &str) -> String {
    let mut line = String::new();
    if let Some(Request { suites, supplied, .. }) = &run.selection.request {
        line.extend(suites.iter().map(|path| format!(" --suite {}", shell_path(path))));
        let is_own = |name: &str| [competitor, without_version(competitor)].contains(&name);
        let is_control = |name: &String| {
            run.competitors.get(name).is_some_and(|it| !it.competitor.control_for.is_empty())
        };
        for (name, path) in supplied.iter().filter(|(it, _)| is_own(it) || is_control(it)) {
            line += &format!(" --with {}={}", shell_line(&[name]), shell_path(path));
        }
    }
    settings(run).iter().fold(line, |line, word| format!("{line} {word}"))
}

/// The options for what was not the default.
pub fn settings(run: &Run) -> Vec<String> {
    let has_timeout = ![0, DEFAULT_TIMEOUT_MS].contains(&run.timeout_ms);
    let options = [
        ("--seed", run.seed, run.seed != DEFAULT_SEED),
        ("--timeout", run.timeout_ms.div_ceil(1000), has_timeout),
        ("--repeat", run.repeat.into(), run.repeat > 1),
    ];
    let given = options.into_iter().filter(|(.., is_given)| *is_given);
    given.flat_map(|(name, value, _)| [name.to_owned(), value.to_string()]).collect()
}

/// No shell need expand a `~` that follows `NAME=`.
pub fn shell_path(path: &str) -> String {
    match path.strip_prefix(HOME) {
        Some(rest) => format!("\"$HOME\"/{}", shell_line(&[rest])),
        None => shell_line(&[path]),
    }
}

/// A path as typed, in a form that passes neither for an option nor for the home folder.
pub fn path_text(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text.is_empty() || text.starts_with(['-', '~']) { format!("./{text}") } else { text.into() }
}

/// Takes the host's own folders out of a path, since results get published.
pub fn portable(path: &str, working_folder: Option<&Path>, home: Option<&Path>) -> String {
    let below = |folder: Option<&Path>| {
        Path::new(path).strip_prefix(folder.filter(|it| it.parent().is_some())?).ok()
    };
    match (below(working_folder), below(home)) {
        (Some(rest), _) => path_text(rest),
        (None, Some(rest)) => format!("{HOME}{}", rest.display()),
        (None, None) => path.to_owned(),
    }
}
