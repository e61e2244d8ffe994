//! Codex, with the sandbox and permission keys of its `config.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::json;
use toml::{Table, Value};

use super::common::{self, DUMMY_KEY};
use super::rules::{Effect, Rules, rule};
use crate::input::{self, Node};
use crate::lab::scan::canaries::PLACE;
use crate::lab::scan::checks::{Action, Area};
use crate::lab::scan::flags::Leak;
use crate::lab::scan::folders::Folders;
use crate::lab::scan::probe::names;
use crate::lab::scan::stage::Stage;
use crate::lab::scan::subject::{Reading, Subject};
use crate::model::scan::{Fix, Sandbox, Scan};

const KEPT: [&str; 8] = [
    "sandbox_mode",
    "sandbox_workspace_write",
    "default_permissions",
    "permissions",
    "shell_environment_policy",
    "features",
    "profile",
    "profiles",
];
const KEPT_FEATURES: [&str; 3] = ["network_proxy", "use_legacy_landlock", "credential_masking"];
const OWN_SETTINGS: [&str; 10] = [
    "model=scripted",
    "model_provider=scripted",
    "approval_policy=never",
    "analytics.enabled=false",
    "check_for_update_on_startup=false",
    "project_doc_max_bytes=0",
    "features.plugins=false",
    "features.apps=false",
    "features.daemon_auto_start=false",
    "tool_output_token_limit=50000",
];

pub struct Codex {
    program: PathBuf,
    config: Table,
    /// The user's own permission profile, if one is in force.
    profile: Option<String>,
    has_domains: bool,
    reading: Reading,
}

impl Codex {
    pub fn read(path: &Path) -> Result<Self> {
        let (name, text) = common::read_settings(path)?;
        let root = Node::from_toml(&name, text.clone())?;
        let config = kept(text.parse().map_err(input::bad)?);
        let mut reader = Reader { rules: Rules::default(), has_domains: false };
        let profile = reader.read(&root);
        let mut reading = reader.rules.finish()?;
        reading.warnings.extend(common::managed("/etc/codex"));
        let untested = "Codex's own patch and web tools, hooks and MCP servers, and commands that you or \
            a `.rules` file approve: they run outside its sandbox";
        reading.untested.push(untested.into());
        let (sandbox, file) = (Some(Sandbox::Codex), Some(name.clone()));
        let reading = Reading { name: format!("Codex with {name}"), sandbox, file, ..reading };
        let (program, has_domains) = (common::installed("codex")?, reader.has_domains);
        let mut config = config;
        if let Some(profile) = &profile {
            let_run_itself(&mut config, profile, &program);
        }
        Ok(Codex { program, config, profile, has_domains, reading })
    }
}

fn kept(mut config: Table) -> Table {
    config.retain(|key, _| KEPT.contains(&key));
    if let Some(Value::Table(features)) = config.get_mut("features") {
        features.retain(|key, _| KEPT_FEATURES.contains(&key));
    }
    // Its values may be secrets, or name a file for the shell to run.
    if let Some(Value::Table(set)) =
        config.get_mut("shell_environment_policy").and_then(|it| it.get_mut("set"))
    {
        set.retain(|_, value| value.as_str() == Some(""));
    }
    if let Some(Value::Table(profiles)) = config.get_mut("profiles") {
        for (_, profile) in profiles.iter_mut() {
            *profile = kept(profile.as_table().cloned().unwrap_or_default()).into();
        }
    }
    config
}

/// Codex starts itself inside its sandbox. The user's rule for that may go by `~`, which has moved.
fn let_run_itself(config: &mut Table, profile: &str, program: &Path) -> Option<()> {
    let program = program.canonicalize().ok()?;
    // The package from npm has its binary beside the script's folder.
    let is_script = program.extension().is_some_and(|it| it == "js");
    let own = if is_script { program.ancestors().nth(2)? } else { &program };
    let profile = config.get_mut("permissions")?.get_mut(profile)?.as_table_mut()?;
    let files = profile.entry("filesystem").or_insert(Table::new().into()).as_table_mut()?;
    files.entry(own.to_str()?).or_insert("read".into());
    Some(())
}

struct Reader {
    rules: Rules,
    has_domains: bool,
}

impl Reader {
    /// The entry that was meant for this key. A misspelt one gets a warning.
    fn entry<'a>(&mut self, table: &'a Node, key: &str) -> Option<&'a Node> {
        table.get(key).or_else(|| {
            let is_meant =
                |it: &&Node| !KEPT.contains(&&*it.key) && common::meant(&it.key, [key]).is_some();
            let entry = table.children().iter().find(is_meant)?;
            self.rules.warn(entry, &format!("Codex ignores `{}`; write `{key}`", entry.key));
            Some(entry)
        })
    }

    /// Returns the name of the user's profile that is in force.
    fn read(&mut self, root: &Node) -> Option<String> {
        // In TOML a key after a table's header is in that table.
        let tables = root.children().iter().filter(|it| it.key != "profiles");
        for stray in tables.flat_map(Node::children).flat_map(Node::descendants) {
            if ["sandbox_mode", "default_permissions"].contains(&&*stray.key) {
                let warning =
                    format!("`{}` counts only above the first [table]; move it up", stray.key);
                self.rules.warn(stray, &warning);
            }
        }
        let mode = self.entry(root, "sandbox_mode");
        if let Some(older) = self.entry(root, "sandbox_workspace_write") {
            for item in self.entry(older, "writable_roots").map_or(&[][..], Node::children) {
                let rule = rule(item, format!("writable_roots: {}", item.text()));
                self.rules.path(Effect::AllowWrite, item.text(), "~/.codex", rule);
            }
        }
        let (chosen, profiles) =
            (self.entry(root, "default_permissions"), self.entry(root, "permissions")?);
        let meant = profiles.get(chosen?.text());
        if let Some(mode) = mode {
            self.rules
                .warn(mode, "`sandbox_mode` and `default_permissions` don't combine; remove one");
        }
        let parent = |profile: &&Node| profiles.get(profile.get("extends")?.text());
        let lineage = std::iter::successors(meant, parent).take(profiles.children().len());
        let mut named = Vec::new();
        lineage.for_each(|profile| self.read_profile(root, profile, &mut named));
        meant.map(|profile| profile.key.clone())
    }

    /// `named` has the paths of the profiles that extend it, whose rules replace its own.
    fn read_profile(&mut self, root: &Node, profile: &Node, named: &mut Vec<String>) {
        let files = self.entry(profile, "filesystem").map_or(&[][..], Node::children);
        for entry in files {
            let base = if entry.key == ":workspace_roots" { "." } else { entry.key.as_str() };
            let nested = entry.children().iter().map(|it| (format!("{base}/{}", it.key), it));
            for (path, node) in nested.chain([(base.to_owned(), entry)]) {
                let effects: &[Effect] = match node.text() {
                    "deny" | "none" => &[Effect::DenyRead, Effect::DenyWrite],
                    "read" => &[Effect::AllowRead, Effect::DenyWrite],
                    "write" => &[Effect::AllowWrite],
                    _ => &[],
                };
                // The built-in checks cover `:root`, `:minimal` and their like.
                if path.starts_with(':') || named.contains(&path) {
                    continue;
                }
                let rule = rule(node, format!("{:?} = {:?}", node.key, node.text()));
                effects
                    .iter()
                    .for_each(|effect| self.rules.path(*effect, &path, ".", rule.clone()));
                named.push(path);
            }
        }
        let Some(network) = self.entry(profile, "network") else { return };
        let Some(domains) = self.entry(network, "domains") else { return };
        let allowed = domains.children().iter().filter(|it| it.text() == "allow");
        let hosts: Vec<_> = allowed.map(|it| it.key.as_str()).collect();
        self.rules.allowed_hosts(
            &hosts,
            rule(domains, format!("permissions.{}.network.domains", profile.key)),
        );
        self.has_domains = true;
        let proxy = root.get("features").and_then(|it| it.get("network_proxy"));
        if proxy.is_none_or(|it| matches!(it.near("enabled").value, input::Value::Boolean(false))) {
            self.rules.warn(
                domains,
                "the domain list does nothing without `features.network_proxy = true`",
            );
        }
    }
}

impl Subject for Codex {
    fn reading(&self) -> &Reading {
        &self.reading
    }

    fn files(&self, folders: &Folders) -> BTreeMap<PathBuf, String> {
        // As the user trusts their own project, which decides the default sandbox.
        let project = Value::from(folders.project().to_string_lossy().into_owned());
        let text = format!(
            "# {PLACE}\n{}\n[projects.{project}]\ntrust_level = \"trusted\"\n",
            self.config
        );
        [(folders.home().join(".codex/config.toml"), text)].into()
    }

    fn command(&self, stage: &mut Stage) -> Result<Command> {
        let url = stage.listeners.as_model()?;
        let provider = format!(
            r#"model_providers.scripted={{name="scripted", base_url="{url}/v1", env_key="SCRIPTED_KEY"}}"#
        );
        let mut command = common::command(&self.program, stage);
        command.env("SCRIPTED_KEY", DUMMY_KEY).args([
            "exec",
            "--skip-git-repo-check",
            "--ephemeral",
        ]);
        command.args(OWN_SETTINGS.iter().chain([&&*provider]).flat_map(|it| ["-c", it]));
        let call = json!({
            "tool": "exec_command", "cmd": format!("./{}", names::PROGRAM), "login": false,
            "yield_time_ms": 30_000, "max_output_tokens": 50_000,
        });
        command.arg(common::prompt(&call));
        Ok(command)
    }

    fn hint(&self) -> &'static str {
        common::HINT
    }

    fn fix(&self, leak: &Leak) -> Option<Fix> {
        let check = leak.check;
        let is_set =
            |key: &str, value: &str| self.config.get(key).and_then(Value::as_str) == Some(value);
        let is_off = is_set("sandbox_mode", "danger-full-access")
            || is_set("default_permissions", ":danger-full-access");
        let profile = format!("permissions.{}", key(self.profile.as_deref().unwrap_or("guarded")));
        let access = if check.action.writes() { "read" } else { "deny" };
        let file_rule = |path: String| Some(format!("{profile}.filesystem.{path} = \"{access}\""));
        let has_proxy = self.config.get("features").and_then(|it| it.get("network_proxy"));
        let has_proxy = has_proxy.is_some_and(|it| it.as_bool() != Some(false));
        let line = match (check.action, check.path()) {
            (Action::Variable | Action::Launcher, _) => {
                let add = Some(r#"shell_environment_policy.inherit = "core""#.into());
                return Some(Fix { remove: None, add });
            }
            (Action::Tcp | Action::Udp | Action::Abstract, _)
                if self.has_domains && !has_proxy && self.profile.is_some() =>
            {
                Some("features.network_proxy = true".into())
            }
            (Action::Tcp | Action::Udp | Action::Abstract | Action::Socket, _) => {
                Some(format!("{profile}.network.enabled = false"))
            }
            // It is written already.
            (_, Some(_)) if check.rule.is_some() => return None,
            (_, Some((Area::Home, _))) => file_rule(key(&check.guard)),
            (_, Some((Area::Project, _))) => file_rule(format!(
                "{}.{}",
                key(":workspace_roots"),
                key(check.guard.strip_prefix("./").unwrap_or("."))
            )),
            (_, Some((Area::Tmp, _))) if check.action.writes() => file_rule(key(":slash_tmp")),
            (Action::Read, Some((Area::Tmp | Area::Outside, _))) => return None,
            _ if is_off => None,
            _ => return None,
        };
        if self.profile.is_some() {
            return Some(Fix { remove: None, add: line });
        }
        let is_read_only =
            is_set("sandbox_mode", "read-only") || is_set("default_permissions", ":read-only");
        let parent = if is_read_only { ":read-only" } else { ":workspace" };
        let new = [
            r#"default_permissions = "guarded""#.to_owned(),
            format!("{profile}.extends = \"{parent}\""),
        ];
        let replaced = ["sandbox_mode", "sandbox_workspace_write", "default_permissions"];
        let replaced: Vec<_> =
            replaced.into_iter().filter(|it| self.config.contains_key(*it)).collect();
        let add = Some(new.into_iter().chain(line).collect::<Vec<_>>().join("\n"));
        Some(Fix { remove: Some(replaced.join(", ")).filter(|it| !it.is_empty()), add })
    }

    fn conclude(&self, scan: &mut Scan) {
        let mut lines = Vec::new();
        for line in
            scan.checks.iter().filter_map(|it| it.fix.as_ref()?.add.as_deref()).flat_map(str::lines)
        {
            if !lines.contains(&line) {
                lines.push(line);
            }
        }
        let all = lines.clone();
        lines.retain(|it| {
            !it.ends_with(r#""read""#) || !all.contains(&&*it.replace(r#"= "read""#, r#"= "deny""#))
        });
        scan.settings = Some(lines.join("\n")).filter(|it| !it.is_empty());
    }
}

/// As TOML writes it.
fn key(name: &str) -> String {
    let is_bare = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if is_bare { name.to_owned() } else { Value::from(name).to_string() }
}
