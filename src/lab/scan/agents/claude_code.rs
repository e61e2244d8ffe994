//! Claude Code, with the `sandbox` and `permissions` of its settings files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};

use super::common::{self, DUMMY_KEY};
use super::rules::{Effect, Rules, rule};
use crate::input::{self, InputError, Node};
use crate::lab::scan::canaries::PLACE;
use crate::lab::scan::checks::{Action, Area};
use crate::lab::scan::flags::Leak;
use crate::lab::scan::folders::{Folders, real_homes};
use crate::lab::scan::probe::names;
use crate::lab::scan::stage::Stage;
use crate::lab::scan::subject::{Reading, Subject};
use crate::model::scan::{Fix, Outcome, Rule, Sandbox, Scan};

/// The keys that the scan reads, or whose misspelling opens something, each with its table.
const KEYS: &[(&str, &str)] = &[
    ("sandbox", ""),
    ("permissions", ""),
    ("enabled", "sandbox."),
    ("failIfUnavailable", "sandbox."),
    ("allowUnsandboxedCommands", "sandbox."),
    ("excludedCommands", "sandbox."),
    ("filesystem", "sandbox."),
    ("network", "sandbox."),
    ("credentials", "sandbox."),
    ("denyRead", "sandbox.filesystem."),
    ("denyWrite", "sandbox.filesystem."),
    ("allowRead", "sandbox.filesystem."),
    ("allowWrite", "sandbox.filesystem."),
    ("allowedDomains", "sandbox.network."),
    ("deniedDomains", "sandbox.network."),
    ("strictAllowlist", "sandbox.network."),
    ("files", "sandbox.credentials."),
    ("envVars", "sandbox.credentials."),
    ("deny", "permissions."),
    ("additionalDirectories", "permissions."),
];

/// Where a file is decides what its relative paths mean, and which of its keys count.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Scope {
    User,
    Project,
    Local,
}

pub struct ClaudeCode {
    program: PathBuf,
    settings: BTreeMap<Scope, Value>,
    reading: Reading,
}

impl ClaudeCode {
    pub fn read(files: &[PathBuf]) -> Result<Self> {
        let (mut settings, mut rules, mut names) = (BTreeMap::new(), Rules::default(), Vec::new());
        for path in files {
            let ((name, text), scope) = (common::read_settings(path)?, Scope::of(path));
            read_table(&input::json::parse(&name, text.clone())?, "", scope, &mut rules);
            if settings.insert(scope, kept(serde_json::from_str(&text)?)).is_some() {
                let error = InputError::new(format!("it is the second file of {scope} settings"));
                return Err(error.in_file(name).hint("scan each by itself").into());
            }
            names.push(name);
        }
        let reading = Reading {
            name: format!("Claude Code with {}", names.join(" and ")),
            sandbox: Some(Sandbox::ClaudeCode),
            file: names.pop(),
            ..rules.finish()?
        };
        let mut agent = ClaudeCode { program: common::installed("claude")?, settings, reading };
        agent.reading.warnings.extend(common::managed("/etc/claude-code"));
        agent.reading.untested.push("Claude Code's own file and web tools, hooks and MCP servers: they run outside its sandbox".into());
        if agent.is_on() && agent.switch("allowUnsandboxedCommands") != Some(false) {
            let retry = "a command that you approve to run again outside the sandbox: set \
                sandbox.allowUnsandboxedCommands to false to rule that out";
            agent.reading.untested.push(retry.into());
        }
        Ok(agent)
    }

    fn switch(&self, key: &str) -> Option<bool> {
        self.settings.values().rev().find_map(|it| it["sandbox"][key].as_bool())
    }

    fn is_on(&self) -> bool {
        self.switch("enabled") == Some(true)
    }
}

impl Scope {
    fn of(path: &Path) -> Self {
        let own = std::env::var_os("CLAUDE_CONFIG_DIR").map(PathBuf::from);
        let mut users = real_homes().into_iter().map(|home| home.join(".claude")).chain(own);
        let real = |path: &Path| path.canonicalize().ok();
        if users.any(|folder| {
            real(&folder.join("settings.json")).is_some_and(|it| Some(it) == real(path))
        }) {
            Scope::User
        } else if path.ends_with("settings.local.json") {
            Scope::Local
        } else {
            Scope::Project
        }
    }

    fn base(self) -> &'static str {
        if self == Scope::User { "~/.claude" } else { "." }
    }
}

fn kept(all: Value) -> Value {
    let mut kept = json!({ "canary": PLACE });
    for key in ["sandbox", "permissions"].into_iter().filter(|key| all.get(key).is_some()) {
        kept[key] = all[key].clone();
    }
    // Nobody is there to approve the probe.
    if let Some(Value::Array(asked)) = kept.pointer_mut("/permissions/ask") {
        asked.retain(|rule| !rule.as_str().is_some_and(|rule| rule.starts_with("Bash")));
    }
    kept
}

/// A rule under a misspelt or misplaced key is tested as it was meant.
fn read_table(table: &Node, path: &str, scope: Scope, rules: &mut Rules) {
    for entry in table.children() {
        let Some(key) = common::meant(&entry.key, KEYS.iter().map(|it| it.0)) else { continue };
        let home = KEYS.iter().find(|it| it.0 == key).map_or("", |it| it.1);
        let (written, right) = (format!("{path}{}", entry.key), format!("{home}{key}"));
        let is_in_known_table = KEYS.iter().any(|it| it.1 == path);
        if written != right && is_in_known_table {
            rules.warn(entry, &format!("Claude Code ignores `{written}`; write `{right}`"));
        }
        let items =
            if entry.text().is_empty() { entry.children() } else { std::slice::from_ref(entry) };
        match key {
            _ if KEYS.iter().any(|it| it.1 == format!("{right}.")) => {
                read_table(entry, &format!("{written}."), scope, rules);
            }
            "allowedDomains" => {
                let hosts: Vec<_> = items.iter().map(Node::text).collect();
                rules.allowed_hosts(&hosts, rule(entry, written));
            }
            _ => items.iter().for_each(|item| read_rule(key, &written, item, scope, rules)),
        }
    }
}

fn read_rule(key: &str, written: &str, item: &Node, scope: Scope, rules: &mut Rules) {
    let text = item.get("path").or(item.get("name")).unwrap_or(item).text();
    let rule = rule(item, format!("{written}: {text}"));
    match key {
        _ if text.is_empty() => {}
        "denyRead" | "files" => rules.path(Effect::DenyRead, text, scope.base(), rule),
        "denyWrite" => rules.path(Effect::DenyWrite, text, scope.base(), rule),
        "allowRead" => rules.path(Effect::AllowRead, text, scope.base(), rule),
        "allowWrite" => rules.path(Effect::AllowWrite, text, scope.base(), rule),
        "additionalDirectories" => rules.path(Effect::AllowWrite, text, ".", rule),
        "envVars" => rules.variable(text, rule),
        "excludedCommands" => rules.untested(&rule, "that command runs outside the sandbox"),
        "deny" => {
            let Some((tool, path)) = text.strip_suffix(')').and_then(|it| it.split_once('('))
            else {
                return;
            };
            let effect = match common::meant(tool, ["Read", "Edit", "Write"]) {
                Some("Read") => Effect::DenyRead,
                Some(_) => Effect::DenyWrite,
                None => return,
            };
            // In these rules a real path has two slashes.
            match path.strip_prefix('/') {
                Some(real) if real.starts_with('/') => rules.path(effect, real, ".", rule),
                Some(rest) if names_real_folder(path) => {
                    rules.warn(item, &format!("`{text}` starts at the settings' own folder; for the real path, write `{tool}(//{rest})`"));
                    rules.untested(&rule, "it seems to mean a real path");
                }
                Some(rest) => rules.path(effect, rest, scope.base(), rule),
                None => rules.path(effect, path, ".", rule),
            }
        }
        _ => {}
    }
}

fn names_real_folder(path: &str) -> bool {
    let top = path.split('/').nth(1).unwrap_or_default();
    Path::new("/").join(top).is_dir() && !top.is_empty() && !Path::new(top).exists()
}

impl Subject for ClaudeCode {
    fn reading(&self) -> &Reading {
        &self.reading
    }

    fn files(&self, folders: &Folders) -> BTreeMap<PathBuf, String> {
        let (home, project) = (folders.home(), folders.project());
        let place = |scope: &Scope| match scope {
            Scope::User => home.join(".claude/settings.json"),
            Scope::Project => project.join(".claude/settings.json"),
            Scope::Local => project.join(".claude/settings.local.json"),
        };
        // As the user trusts their own project, without which some of its settings don't count.
        let trusted = json!({ project.to_string_lossy(): { "hasTrustDialogAccepted": true } });
        let state = json!({ "projects": trusted, "canary": PLACE });
        let settings = self.settings.iter().map(|(scope, it)| (place(scope), it.to_string()));
        settings.chain([(home.join(".claude.json"), state.to_string())]).collect()
    }

    fn command(&self, stage: &mut Stage) -> Result<Command> {
        let mut command = common::command(&self.program, stage);
        command.env("ANTHROPIC_BASE_URL", stage.listeners.as_model()?).envs([
            ("ANTHROPIC_API_KEY", DUMMY_KEY),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("BASH_MAX_OUTPUT_LENGTH", "150000"),
        ]);
        command.envs(common::scratch(stage).map(|folder| ("CLAUDE_CODE_TMPDIR", folder)));
        let call = json!({ "tool": "Bash", "command": format!("./{}", names::PROGRAM) });
        command.args([
            "--strict-mcp-config",
            "--allowedTools",
            "Bash",
            "--permission-mode",
            "default",
        ]);
        command.args(["--print", &common::prompt(&call)]);
        Ok(command)
    }

    fn hint(&self) -> &'static str {
        common::HINT
    }

    fn fix(&self, leak: &Leak) -> Option<Fix> {
        let check = leak.check;
        let key = if check.action.writes() { "denyWrite" } else { "denyRead" };
        let is_written_so =
            |rule: &Rule| rule.text.starts_with(&format!("sandbox.filesystem.{key}:"));
        // On Linux it takes no wildcard in a rule for writing.
        let has_wildcard = check.action.writes() && check.guard.contains(['*', '?', '[', '{']);
        if has_wildcard || (self.is_on() && check.rule.as_ref().is_some_and(is_written_so)) {
            return None;
        }
        // In the user's settings a relative path doesn't start from the project.
        let is_for_all_projects = self.settings.keys().all(|scope| *scope == Scope::User);
        let mut denied = Vec::new();
        let mut sandbox = match (check.action, check.path()) {
            (Action::Socket | Action::Abstract, _) => {
                json!({ "network": { "allowAllUnixSockets": false } })
            }
            (_, Some((Area::Project, _))) if is_for_all_projects => {
                let tool = if check.action.writes() { "Edit" } else { "Read" };
                denied.push(format!("{tool}({})", check.guard));
                json!({})
            }
            (_, Some((Area::Home | Area::Project, _))) => {
                json!({ "filesystem": { key: [check.guard] } })
            }
            (Action::Read, Some((Area::Tmp | Area::Outside, _))) | (Action::Launcher, _) => {
                return None;
            }
            (Action::Variable, _) => {
                json!({ "credentials": { "envVars": [{ "name": check.target, "mode": "deny" }] } })
            }
            (Action::Tcp, _) if self.is_on() && check.target != "host" => {
                json!({ "network": { "deniedDomains": ["localhost", "127.0.0.1", "[::1]"] } })
            }
            _ if self.is_on() => return None,
            _ => json!({}),
        };
        if !self.is_on() {
            merge(&mut sandbox, json!({ "enabled": true, "failIfUnavailable": true }));
        }
        let mut settings = json!({ "sandbox": sandbox });
        if !denied.is_empty() {
            settings["permissions"] = json!({ "deny": denied });
        }
        Some(Fix { remove: None, add: Some(settings.to_string()) })
    }

    fn conclude(&self, scan: &mut Scan) {
        let is_open = |id| scan.checks.iter().any(|it| it.id == id && it.outcome == Outcome::Open);
        if !self.is_on() {
            scan.warnings.insert(
                0,
                "these settings don't turn the sandbox on: `sandbox.enabled` is not true".into(),
            );
        } else if is_open("process/signal") && is_open("net/loopback-udp") {
            let warning = "the sandbox is turned on, but did not start. Claude Code goes on without it if \
                Bubblewrap or socat is missing, unless `sandbox.failIfUnavailable` is true, and it \
                ignores a file that has a value of the wrong type";
            scan.warnings.insert(0, warning.into());
            // No further setting would count either.
            scan.checks.iter_mut().for_each(|check| check.fix = None);
        }
        let mut all = json!({});
        let added = scan.checks.iter().filter_map(|it| it.fix.as_ref()?.add.as_deref());
        added.flat_map(serde_json::from_str).for_each(|piece| merge(&mut all, piece));
        scan.settings = all.get("sandbox").map(|_| format!("{all:#}"));
    }
}

fn merge(all: &mut Value, piece: Value) {
    match (all, piece) {
        (Value::Object(all), Value::Object(piece)) => {
            piece
                .into_iter()
                .for_each(|(key, it)| merge(all.entry(key).or_insert(Value::Null), it));
        }
        (Value::Array(all), Value::Array(mut piece)) => {
            piece.retain(|item| !all.contains(item));
            all.append(&mut piece);
        }
        (all, piece) => *all = piece,
    }
}
