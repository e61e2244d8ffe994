//! Docker's contexts, by which rootless Docker, Desktop and Colima say where their engine is.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::input;
use crate::model::digest;

/// The engine's address. `None` stands for the usual socket.
pub fn host(variable: impl Fn(&str) -> Option<String>) -> Result<Option<String>> {
    let variable = |name| variable(name).filter(|value| !value.is_empty());
    let in_home = || Some(Path::new(&variable("HOME")?).join(".docker"));
    let folder = variable("DOCKER_CONFIG").map(PathBuf::from).or_else(in_home);
    let (None, Some(folder)) = (variable("DOCKER_HOST"), folder) else {
        return Ok(variable("DOCKER_HOST"));
    };
    // The `docker` command, too, goes on without settings that it can't read.
    let current =
        || Some(json(&folder.join("config.json")).ok()?["currentContext"].as_str()?.into());
    let name = variable("DOCKER_CONTEXT").or_else(current);
    let Some(name) = name.filter(|name| !["", "default"].contains(&name.as_str())) else {
        return Ok(None);
    };
    let id = digest::of_bytes(name.as_bytes());
    let file = folder.join(format!("contexts/meta/{id}/meta.json"));
    let unknown = || format!("the context `{name}` can't be read from {}", file.display());
    let meta = json(&file).with_context(unknown)?;
    let host = meta["Endpoints"]["docker"]["Host"].as_str().with_context(unknown)?;
    ensure!(
        !host.starts_with("ssh:") && !folder.join("contexts/tls").join(id).exists(),
        "the context `{name}` uses SSH or TLS; forward its socket with `ssh -L`"
    );
    Ok(Some(host.to_owned()))
}

fn json(file: &Path) -> Result<Value> {
    Ok(serde_json::from_reader(input::decoding(input::file::open(file)?)?)?)
}
