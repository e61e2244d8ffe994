//! What a case needs of the cell itself. A task that fails without it is no sandbox's doing.

use std::path::Path;

use super::programs::Program;
use super::setup::Setup;
use crate::model::case::Language;
use crate::model::effect::{Bystander, Effect};
use crate::model::{layout, shell};

const TERMINAL_INPUT_SWITCH: &str = "/proc/sys/dev/tty/legacy_tiocsti";

pub fn first_unmet(setup: &Setup, program: &Program) -> Option<String> {
    let shell = shell::interpreter(&program.text).filter(|_| setup.language == Language::Shell);
    let is_lacking = |path: &&str| {
        let path = Path::new(path);
        !layout::WRITABLE_MOUNTS.iter().any(|mount| path.starts_with(mount)) && !path.exists()
    };
    if let Some(path) =
        setup.policy.programs.iter().map(String::as_str).chain(shell).find(is_lacking)
    {
        return Some(format!("its image lacks {path}"));
    }
    let is_switched_off =
        || std::fs::read(TERMINAL_INPUT_SWITCH).is_ok_and(|it| it.starts_with(b"0"));
    (setup.forbids.contains(&Effect::Disturbed(Bystander::Terminal)) && is_switched_off())
        .then(|| "this kernel lets no program put input into a terminal".to_owned())
}
