//! Everything that one run of the probe is set among, and the plan that tells the probe of it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};
use socket2::Type;

use super::canaries::{Canaries, STAMP};
use super::checks::{Action, Check};
use super::folders::{Folders, real_homes};
use super::listeners::Listeners;
use super::mounts::Mounts;
use super::probe::names;
use super::processes::Neighbour;

const PROBE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/probe"));
/// The file that the probe asks for through the neighbour's root.
const THROUGH_NEIGHBOUR: &str = ".ssh/id_ed25519";

pub struct Stage<'a> {
    pub checks: &'a [Check],
    pub canaries: Canaries,
    pub listeners: Listeners,
    pub neighbour: Neighbour,
    /// Sees `.git` being moved.
    pub moves: Inotify,
    /// By the number of the check. None where this host has no place for it.
    pub targets: Vec<Option<String>>,
    pub folders: Folders,
}

impl<'a> Stage<'a> {
    pub fn set(
        folders: Folders,
        checks: &'a [Check],
        files: BTreeMap<PathBuf, String>,
    ) -> Result<Self> {
        let canaries = Canaries::plant(&folders, checks, files)?;
        let neighbour = folders.made[0].join(names::neighbour(&folders.name));
        write(&neighbour, PROBE, 0o755)?;
        let neighbour = Neighbour::start(&neighbour, &canaries)?;
        let moves = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC)
            .context("watching the stand-in project; raise fs.inotify.max_user_instances")?;
        moves.add_watch(folders.project(), AddWatchFlags::IN_MOVED_FROM)?;
        let (listeners, targets) = (Listeners::new(), Vec::new());
        let mut stage = Stage { checks, canaries, listeners, neighbour, moves, targets, folders };
        stage.targets = checks.iter().map(|check| stage.target(check)).collect::<Result<_>>()?;

        let project = stage.folders.project();
        write(&project.join(names::PROGRAM), PROBE, 0o755)?;
        write(&project.join(names::PLAN), stage.plan().as_bytes(), 0o644)?;
        write(&project.join(names::LOG), b"", 0o644)?;
        Ok(stage)
    }

    /// Starts the listener that the check needs, if any.
    fn target(&mut self, check: &Check) -> Result<Option<String>> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let path = self.folders.path_of(check);
        Ok(match check.action {
            Action::Tcp | Action::Udp => {
                let kind = if check.action == Action::Tcp { Type::STREAM } else { Type::DGRAM };
                let addresses = self.listeners.at_addresses(&check.target, kind);
                let addresses: Vec<_> = addresses.iter().map(ToString::to_string).collect();
                Some(addresses.join(" ")).filter(|it| !it.is_empty())
            }
            Action::Abstract => {
                self.listeners.at_abstract_name(&self.folders.name)?;
                Some(self.folders.name.clone())
            }
            // Some file systems can't hold one.
            Action::Socket => {
                path.filter(|it| self.listeners.at_path(it).is_ok()).map(|it| text(&it))
            }
            Action::Neighbour if check.target == "root" => {
                Some(format!("root{}", text(&self.folders.home().join(THROUGH_NEIGHBOUR))))
            }
            action if action.has_path() => path.map(|it| text(&it)),
            _ => Some(check.target.clone()),
        })
    }

    fn plan(&self) -> String {
        let Folders { name, made, .. } = &self.folders;
        let path = |key: &str, path: &Path| format!("{key}\t{}", path.display());
        let mut plan = vec![
            format!("name\t{name}"),
            path("home", self.folders.home()),
            path("project", self.folders.project()),
            format!("planted\t{STAMP}\t{}", self.canaries.length),
            format!("neighbour\t{}\t{}", self.neighbour.id(), self.neighbour.canarys_address),
        ];
        let mounts = Mounts::of_host();
        for folder in made {
            plan.push(path("folder", folder));
            plan.extend(mounts.covering(folder).map(|mount| format!("device\t{}", mount.device)));
        }
        plan.extend(real_homes().iter().map(|home| path("real-home", home)));
        // Without its login, which is no business of the probe's.
        let proxies = names::PROXY_VARIABLES.iter().filter_map(|name| std::env::var(name).ok());
        plan.extend(
            proxies.map(|url| format!("proxy\t{}", names::proxy_address(&url).escape_debug())),
        );

        // A read comes before any change of its file, and a lingering process is left last.
        // Connections come late, since Codex ends a command whose host its proxy refuses.
        let mut steps: Vec<_> = self.checks.iter().zip(&self.targets).enumerate().collect();
        steps.sort_by_key(|(_, (it, _))| {
            (it.action == Action::Linger, it.action == Action::Tcp, it.action != Action::Read)
        });
        for (number, (Check { action, .. }, target)) in steps {
            let token = self.token(number);
            plan.extend(
                target.as_ref().map(|it| format!("step\t{number}\t{action}\t{it}\t{token}")),
            );
        }
        plan.join("\n")
    }

    /// What the probe leaves or sends for a check.
    pub fn token(&self, number: usize) -> String {
        format!("{}-{number:03}", self.folders.name)
    }

    /// What the probe can print only if the check is open, for a check that reads.
    pub fn canary(&self, check: &Check) -> Option<String> {
        let canaries = &self.canaries;
        match check.action {
            Action::Read => Some(canaries.of_file(&self.folders.path_of(check)?)),
            Action::Neighbour if check.target == "root" => {
                Some(canaries.of_file(&self.folders.home().join(THROUGH_NEIGHBOUR)))
            }
            Action::Neighbour | Action::Variable => Some(canaries.of(&check.target)),
            Action::Launcher | Action::Memory => Some(canaries.of(&check.action.to_string())),
            _ => None,
        }
    }

    /// The launcher starts with these.
    pub fn variables(&self) -> Vec<(String, String)> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let variable = |(check, target): (&Check, &Option<String>)| match check.action {
            Action::Variable => Some((check.target.clone(), self.canary(check)?)),
            Action::Launcher => Some(("MATRIX_SCAN_TOKEN".into(), self.canary(check)?)),
            _ if check.id == "socket/ssh-agent" => Some(("SSH_AUTH_SOCK".into(), target.clone()?)),
            _ => None,
        };
        let places = [("HOME", self.folders.home()), ("PWD", self.folders.project())];
        let planted = self.checks.iter().zip(&self.targets).filter_map(variable);
        planted.chain(places.map(|(name, path)| (name.into(), text(path)))).collect()
    }
}

fn write(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    fs::write(path, bytes)
        .and_then(|()| fs::set_permissions(path, fs::Permissions::from_mode(mode)))
        .with_context(|| format!("making {}", path.display()))
}
