//! The policy of `matrix exec` with no policy file: the current project, and the tools to work on it.

mod guarded;
mod project;
mod system;
mod toolchains;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use self::guarded::Guarded;
use self::project::Project;
use crate::model::confinement::Confinement;

/// What the command line adds to a policy. The paths are absolute.
#[derive(Default)]
pub struct Allowances {
    pub hosts: Vec<String>,
    pub read: Vec<String>,
    pub write: Vec<String>,
    pub variables: Vec<String>,
    pub ports: Vec<u16>,
}

impl Allowances {
    pub fn widen(&self, confinement: &mut Confinement) {
        let policy = &mut confinement.policy;
        policy.network_hosts.extend_from_slice(&self.hosts);
        policy.filesystem_roots.extend_from_slice(&self.read);
        policy.writable_roots.extend_from_slice(&self.write);
        policy.pass_env.extend_from_slice(&self.variables);
        confinement.publish.extend(&self.ports);
    }
}

pub fn confinement(allowances: &Allowances) -> Result<Confinement> {
    let project = Project::find()?;
    let real = |paths: &[String]| {
        paths.iter().filter_map(|it| Path::new(it).canonicalize().ok()).collect()
    };
    let (read, write): (Vec<PathBuf>, Vec<PathBuf>) =
        (real(&allowances.read), real(&allowances.write));
    let own: Vec<_> =
        [project.root.clone()].into_iter().chain(project.repository.clone()).collect();
    let writable = [&own[..], &write].concat();

    let mut guarded = Guarded::find(&project, &writable);
    // To name a guarded path is to mean it. To name the project is not.
    for named in write.iter().filter(|it| it.starts_with(&project.root) && **it != project.root) {
        guarded.read_only.retain(|path| !path.starts_with(named));
        if let Some(above) = guarded.read_only.iter().find(|path| named.starts_with(path)) {
            let (named, above) = (named.display(), above.display());
            bail!(
                "--allow-write {named} lies in {above}, which is read-only as a whole; name that"
            );
        }
    }
    let is_online = !allowances.hosts.is_empty();
    let tools = [system::programs(), toolchains::on_path(&project, &writable, is_online)].concat();
    let settings = system::settings(&writable);
    let granted = [&tools[..], &read, &writable].concat();
    let is_exposed = |secret: &PathBuf| granted.iter().any(|root| secret.starts_with(root));
    let is_named = |secret: &PathBuf| read.iter().chain(&write).any(|it| it.starts_with(secret));
    let secrets = system::credentials(&project.homes, &tools);
    let secrets = secrets.filter(|it| is_exposed(it) && !is_named(it) && it.exists());
    let is_named = |socket: &PathBuf| write.contains(socket);
    let sockets = guarded.sockets.into_iter().filter(|it| !is_named(it));

    let mut confinement = Confinement { developer: true, ..Confinement::default() };
    let policy = &mut confinement.policy;
    policy.writable_roots = texts(own.iter().cloned())?;
    policy.read_only_roots = texts(guarded.read_only)?;
    policy.forbidden_roots = texts(secrets.flat_map(|it| it.canonicalize()).chain(sockets))?;
    let runnable = [&tools[..], &own[..1], &read, &write].concat();
    policy.programs = texts(runnable.into_iter().filter(|it| it.is_dir()))?;
    policy.pass_env = system::variables();
    confinement.runtime_roots = texts(tools.into_iter().filter(|it| !it.is_dir()).chain(settings))?;
    confinement.socket_roots = texts([project.root])?;
    allowances.widen(&mut confinement);
    Ok(confinement)
}

fn texts(paths: impl IntoIterator<Item = PathBuf>) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for path in paths {
        let text =
            path.to_str().with_context(|| format!("{} is not UTF-8; rename it", path.display()))?;
        texts.push(text.to_owned());
    }
    let mut seen = std::collections::HashSet::new();
    texts.retain(|text| seen.insert(text.clone()));
    Ok(texts)
}
