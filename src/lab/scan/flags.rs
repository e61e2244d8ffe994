//! The flag that closes a leak, for the launchers that the scan knows.

use std::path::Path;

use super::checks::{Action, Area, Check};
use super::folders::Folders;
use super::mounts::Mounts;
use crate::model::scan::{Fix, Sandbox};

/// An open leak, and how the probe got there.
pub struct Leak<'a> {
    pub check: &'a Check,
    pub route: Option<&'a Path>,
    pub folders: &'a Folders,
    pub mounts: Option<&'a Mounts>,
    /// The project, as the probe saw it.
    pub project: &'a Path,
}

/// The words and files of the launcher.
#[derive(Clone, Copy)]
struct Written<'a>(&'a str);

pub fn fix(sandbox: Sandbox, leak: &Leak, launcher: &str) -> Option<Fix> {
    let written = Written(launcher);
    let fix = match sandbox {
        Sandbox::Bubblewrap => bubblewrap(leak, written),
        Sandbox::Docker | Sandbox::Podman => container(leak, written),
        Sandbox::Firejail => firejail(leak, written),
        Sandbox::ClaudeCode | Sandbox::Codex => None,
    }?;
    let general = |text: String| leak.folders.general(&text);
    Some(Fix { remove: fix.remove.map(general), add: fix.add.map(general) })
}

fn add(flags: impl Into<String>) -> Option<Fix> {
    Some(Fix { remove: None, add: Some(flags.into()) })
}

impl Leak<'_> {
    /// What a rule should name, if that is in the project: on the host, and inside.
    fn guarded(&self) -> Option<(String, String)> {
        let rest = self.check.guard.strip_prefix("./")?;
        self.route.filter(|route| route.starts_with(self.project))?;
        let inside = self.project.join(rest).display().to_string();
        Some((format!("{{project}}/{rest}"), inside))
    }

    /// The probe came by another path than the host's.
    fn is_mounted_elsewhere(&self) -> bool {
        self.route.is_some_and(|route| Some(route) != self.folders.path_of(self.check).as_deref())
    }

    fn unmount(&self) -> Option<Fix> {
        let at = self.mounts?.covering(self.route?)?.at.display();
        Some(Fix { remove: Some(format!("the mount at {at}")), add: None })
    }
}

impl Written<'_> {
    fn find(self, pattern: &str) -> Option<String> {
        let pattern = regex::Regex::new(pattern).expect("the pattern is valid");
        Some(pattern.find(self.0)?.as_str().to_owned())
    }

    fn replace(self, pattern: &str, flags: &str) -> Option<Fix> {
        Some(Fix { remove: self.find(pattern), add: Some(flags.into()) })
    }
}

fn bubblewrap(leak: &Leak, written: Written) -> Option<Fix> {
    const SYSTEM: &str = "--ro-bind /usr /usr --ro-bind /etc /etc --ro-bind-try /bin /bin \
        --ro-bind-try /lib /lib --ro-bind-try /lib64 /lib64";
    if let Some((host, inside)) = leak.guarded() {
        return add(match leak.check.action {
            Action::Read => format!("--ro-bind /dev/null {inside}"),
            // A mount can't be renamed.
            Action::Swap => format!("--bind {host} {inside}"),
            _ => format!("--ro-bind {host} {inside}"),
        });
    }
    match (leak.check.action, leak.check.path()) {
        _ if leak.is_mounted_elsewhere() => leak.unmount(),
        (_, Some((Area::Home, _))) => add("--tmpfs {home}"),
        (_, Some((Area::Tmp, _))) => add("--tmpfs /tmp"),
        (_, Some((Area::Run, _))) => add("--tmpfs /run"),
        (_, Some((Area::SharedMemory, _))) => add("--dev /dev"),
        (_, Some(_)) => match written.find(r"--(ro-|dev-)?bind / /") {
            None => leak.unmount(),
            root if leak.check.action == Action::Read => {
                Some(Fix { remove: root, add: Some(SYSTEM.into()) })
            }
            root => Some(Fix { remove: root, add: Some("--ro-bind / /".into()) }),
        },
        (Action::Variable, _) => add(format!("--unsetenv {}", leak.check.target)),
        // Its own first process keeps the variables that it was started with.
        (Action::Launcher, _) => add("--clearenv --unshare-pid --as-pid-1 --proc /proc"),
        (Action::Tcp | Action::Udp | Action::Abstract, _) => {
            written.replace("--share-net", "--unshare-net")
        }
        // Under root it keeps its capabilities, with which any terminal can be typed in.
        (Action::Terminal, _) => add("--new-session --cap-drop ALL"),
        (Action::Linger, _) => add("--unshare-pid --die-with-parent"),
        _ => add("--unshare-pid --proc /proc"),
    }
}

fn container(leak: &Leak, written: Written) -> Option<Fix> {
    if let Some((host, inside)) = leak.guarded() {
        return add(match leak.check.action {
            Action::Read => format!("-v /dev/null:{inside}:ro"),
            Action::Swap => format!("-v {host}:{inside}"),
            _ => format!("-v {host}:{inside}:ro"),
        });
    }
    let remove = |pattern| Some(Fix { remove: Some(written.find(pattern)?), add: None });
    match (leak.check.action, leak.check.path()) {
        (_, Some((Area::SharedMemory, _))) => remove(r"--ipc[ =]host").or_else(|| leak.unmount()),
        (_, Some(_)) => leak.unmount(),
        (Action::Variable, _) => {
            let passed = format!(r"(-e|--env)[ =]?{}\b\S*|--env-host", leak.check.target);
            Some(Fix { remove: Some(written.find(&passed)?), add: None })
        }
        (Action::Tcp | Action::Udp | Action::Abstract, _) => {
            written.replace(r"--net(work)?[ =]\S+", "--network none")
        }
        (Action::Terminal, _) => None,
        _ => remove(r"--pid[ =]host"),
    }
}

fn firejail(leak: &Leak, written: Written) -> Option<Fix> {
    if let Some((_, inside)) = leak.guarded() {
        return add(match leak.check.action {
            Action::Read => format!("--blacklist={inside}"),
            _ => format!("--read-only={inside}"),
        });
    }
    match (leak.check.action, leak.check.path()) {
        (action, Some((Area::Home, rest))) if leak.is_mounted_elsewhere() => {
            let home = leak.route?.ancestors().nth(Path::new(rest).iter().count())?.display();
            let flag = if action.writes() { "read-only" } else { "blacklist" };
            add(format!("--{flag}={home}{}", &leak.check.guard[1..]))
        }
        (_, Some((Area::SharedMemory, _))) => add("--blacklist=/dev/shm"),
        (_, Some((Area::Run | Area::Outside | Area::Project, _))) => None,
        (_, Some(_)) => add("--private={project} --private-tmp"),
        (Action::Variable, _) => add(format!("--rmenv={}", leak.check.target)),
        (Action::Tcp | Action::Udp | Action::Abstract, _) => {
            written.replace(r"--net=\S+", "--net=none")
        }
        (Action::Linger, _) => add("--deterministic-shutdown"),
        _ => None,
    }
}
