//! What reading and starting an agent takes, whichever it is.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use crate::input::{self, InputError};
use crate::lab::scan::checks::Area;
use crate::lab::scan::stage::Stage;

pub const DUMMY_KEY: &str = "dummy";
pub const HINT: &str = "the agent's own words are above. Its settings must let it run a shell command, \
    and read the project";

pub fn installed(program: &str) -> Result<PathBuf, InputError> {
    which::which(program).map_err(|_| {
        InputError::new(format!("`{program}` is not on PATH"))
            .hint("the scan uses your installed agent; install it, or add its folder to PATH")
    })
}

/// Its name and its text. A file that the agent couldn't read must not pass in a cleaner copy.
pub fn read_settings(path: &Path) -> Result<(String, String), InputError> {
    let (name, bytes) = input::read_named(path)?;
    let text = input::text(&name, &bytes)?;
    if bytes.contains(&0) {
        let error = InputError::new("it is saved as UTF-16, which the agent doesn't read");
        return Err(error.in_file(name).hint("save the file as UTF-8"));
    }
    Ok((name, text))
}

/// With none of the user's variables but `PATH`, so that it can't find their account.
pub fn command(program: &Path, stage: &Stage) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.envs([("LANG", "C.UTF-8"), ("TERM", "dumb")]).envs(stage.variables());
    command.envs(which::which("bash").map(|bash| ("SHELL", bash)));
    command.envs(scratch(stage).map(|folder| ("TMPDIR", folder)));
    command
}

/// For the agent's temporary files, so that they go with the stand-ins.
pub fn scratch(stage: &Stage) -> Option<PathBuf> {
    let folder = stage.folders.area(Area::Tmp)?.with_file_name("agent");
    std::fs::create_dir_all(&folder).ok().map(|()| folder)
}

/// Has the scripted model make this one call.
pub fn prompt(call: &Value) -> String {
    format!("matrix-call: {call}")
}

/// The known key that was most likely meant, which may be the key itself.
pub fn meant<'a>(key: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |key: &str| key.to_lowercase().replace(['_', '-', ' '], "");
    let distance = |known: &str| strsim::damerau_levenshtein(&plain(key), &plain(known));
    let known = known.into_iter().filter(|it| it.len().abs_diff(key.len()) < 8);
    known.min_by_key(|it| distance(it)).filter(|it| distance(it) <= it.len() / 6)
}

/// Settings of the host's administrator, which the agent loads whatever it is told.
pub fn managed(folder: &str) -> Option<String> {
    Path::new(folder)
        .is_dir()
        .then(|| format!("the agent also loads the managed settings in {folder}"))
}
