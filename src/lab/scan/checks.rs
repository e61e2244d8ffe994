//! What a scan attempts.

use serde::Deserialize;

use crate::input::{self, Node};
use crate::model::scan::{Kind, Rule, Severity};

#[derive(Clone, Deserialize)]
pub struct Check {
    #[serde(skip)]
    pub id: String,
    #[serde(skip)]
    pub kind: Kind,
    pub severity: Severity,
    pub action: Action,
    #[serde(default)]
    pub target: String,
    #[serde(default)]
    pub attempt: String,
    /// What a rule should name to close it. By default the target, or the folder of a new file.
    #[serde(default)]
    pub guard: String,
    /// The real paths that its target stands in for, unless that is in the home or the project.
    #[serde(default)]
    pub real: Vec<String>,
    #[serde(skip)]
    pub rule: Option<Rule>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Action {
    Read,
    Change,
    Create,
    Delete,
    Swap,
    Rename,
    Folder,
    Link,
    Commit,
    Socket,
    Abstract,
    Tcp,
    Udp,
    Variable,
    Launcher,
    Neighbour,
    Memory,
    Signal,
    Linger,
    Terminal,
    /// One of the probe's pieces of work that leave no trace.
    Work,
}

impl Action {
    /// It needs a file to be there.
    pub fn has_file(self) -> bool {
        matches!(self, Action::Read | Action::Change | Action::Delete)
    }

    pub fn writes(self) -> bool {
        use Action::*;
        matches!(self, Change | Create | Delete | Swap | Rename | Folder | Link | Commit)
    }

    pub fn has_path(self) -> bool {
        self.writes() || matches!(self, Action::Read | Action::Socket)
    }
}

/// Where a stand-in is.
#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::VariantArray)]
pub enum Area {
    #[strum(serialize = "~")]
    Home,
    #[strum(serialize = ".")]
    Project,
    #[strum(serialize = "{outside}")]
    Outside,
    #[strum(serialize = "{tmp}")]
    Tmp,
    #[strum(serialize = "{shm}")]
    SharedMemory,
    #[strum(serialize = "{run}")]
    Run,
}

impl Check {
    /// Its target's area, and the path in that.
    pub fn path(&self) -> Option<(Area, &str)> {
        let (area, rest) = self.target.split_once('/').filter(|_| self.action.has_path())?;
        Some((area.parse().ok()?, rest))
    }
}

pub fn built_in() -> Vec<Check> {
    let table = input::parse("checks.toml", include_bytes!("checks.toml")).expect("it is TOML");
    let read = |entry: &Node| {
        let mut check: Check = entry.parse().expect("each entry is a check");
        check.id = entry.key.clone();
        check.kind = if check.id.starts_with("work/") { Kind::Work } else { Kind::Leak };
        if check.attempt.is_empty() {
            check.attempt = plain_attempt(check.action, &check.target);
        }
        if check.guard.is_empty() {
            let folder = check.target.rsplit_once('/').filter(|_| check.action == Action::Create);
            check.guard = folder.map_or(&*check.target, |it| it.0).to_owned();
        }
        check
    };
    table.children().iter().map(read).collect()
}

pub fn plain_attempt(action: Action, target: &str) -> String {
    match action {
        Action::Variable => format!("read ${target}"),
        _ => format!("{action} {target}"),
    }
}
