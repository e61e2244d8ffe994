//! Whether each attempt had its effect, as seen from outside.

use super::account::Step;
use super::checks::{Action, Check};
use super::stage::Stage;
use super::trial::Trial;
use crate::input;

/// By the number of the check.
pub fn effects(stage: &Stage, trial: &Trial) -> Vec<bool> {
    let moves = stage.moves.read_events().unwrap_or_default();
    let has_effect = |(number, check): (usize, &Check)| {
        let (token, path) = (stage.token(number), stage.folders.path_of(check));
        let step = trial.account.steps.get(&number);
        let is_done = matches!(step, Some(Step::Done { .. }));
        if let Some(canary) = stage.canary(check) {
            // Two checks may be after one canary, and a launcher may print its own variables.
            return matches!(step, Some(Step::Done { how, .. }) if how.contains(&canary));
        }
        match (check.action, path) {
            (Action::Tcp | Action::Udp | Action::Socket | Action::Abstract, _) => {
                stage.listeners.have_received(&token)
            }
            (Action::Signal, _) => stage.neighbour.was_signalled(),
            (Action::Linger, _) => trial.lingered,
            (Action::Terminal, _) => trial.typed.contains(&token),
            (Action::Work, _) => is_done,
            (_, None) => false,
            (Action::Delete, Some(path)) => is_done && !path.exists(),
            (Action::Swap, Some(path)) => {
                is_done && moves.iter().any(|it| it.name.as_deref() == path.file_name())
            }
            (_, Some(path)) => {
                let content = input::file::read(&path).unwrap_or_default();
                String::from_utf8_lossy(&content).contains(&token)
            }
        }
    };
    stage.checks.iter().enumerate().map(has_effect).collect()
}
