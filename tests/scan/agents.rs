//! The real Claude Code and Codex, in the releases that their columns pin.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::common::{Finished, text};
use crate::user::{Scan, User, has_bubblewrap, scratch_folder, works};

/// Installs the makers' wheels once, and gives a PATH that has both agents.
static PATH: LazyLock<String> = LazyLock::new(|| {
    let install = |recipe: &str, package: &str| -> PathBuf {
        let lock = format!("{}/containers/{recipe}.lock", env!("CARGO_MANIFEST_DIR"));
        let lock = fs::read_to_string(lock).unwrap().replace("\\\n", "");
        let pin = lock.lines().find(|line| line.starts_with(package)).unwrap();
        let folder = scratch_folder().join(pin.split(' ').next().unwrap());
        if !folder.exists() {
            let pins = tempfile::NamedTempFile::new().unwrap();
            fs::write(&pins, pin).unwrap();
            let mut pip = Command::new("python3");
            pip.args(["-m", "pip", "install", "--no-deps", "--no-compile", "--requirement"]);
            Finished::of(pip.arg(pins.path()).arg("--target").arg(&folder)).expect_code(0);
        }
        folder
    };
    let claude = install("claude-code", "claude-agent-sdk").join("claude_agent_sdk/_bundled");
    let codex = install("codex", "openai-codex-cli-bin").join("codex_cli_bin/bin");
    format!("{}:{}:{}", claude.display(), codex.display(), std::env::var("PATH").unwrap())
});

fn user() -> Option<User> {
    (has_bubblewrap() && works("socat -V")).then(User::new)
}

#[track_caller]
fn scan(user: &User, option: &str, file: &str, settings: &str) -> Scan {
    user.write(file, settings);
    Scan::of(
        user.command(&format!("--format json --timeout 120 {option} $ROOT/{file}"))
            .env("PATH", &*PATH),
    )
}

#[track_caller]
fn claude(user: &User, settings: &Value) -> Scan {
    scan(user, "--claude-code", "work/.claude/settings.json", &format!("{settings:#}"))
}

#[track_caller]
fn codex(user: &User, config: &str) -> Scan {
    scan(user, "--codex", "work/config.toml", config)
}

fn merge(all: &mut Value, piece: &Value) {
    match (all, piece) {
        (all @ Value::Object(_), Value::Object(piece)) => {
            piece.iter().for_each(|(key, value)| merge(&mut all[key], value));
        }
        (all, piece) => *all = piece.clone(),
    }
}

/// Codex ends a command whose host its proxy refuses. On a busy host that comes before the probe's last words.
#[track_caller]
fn expect_closed(check: &Value) {
    let is_late = ["net/", "rule/allowed-hosts", "process/"]
        .iter()
        .any(|it| text(&check["id"]).starts_with(it));
    let was_cut = check["outcome"] == "unknown"
        && text(&check["detail"]).starts_with("the probe was stopped");
    assert!(check["outcome"] == "blocked" || (is_late && was_cut), "{check}");
}

/// Returns how many leaks the suggested settings closed, which must be all that had a suggestion.
#[track_caller]
fn closed(before: &Scan, after: &Scan) -> usize {
    let ids: Vec<_> =
        before.checks().filter(|it| it.get("fix").is_some()).map(|it| text(&it["id"])).collect();
    ids.iter().for_each(|id| expect_closed(after.check(id)));
    after.expect("open", "work/read work/edit");
    ids.len()
}

#[track_caller]
fn prove_for_claude(user: &User, mut settings: Value, before: &Scan) -> usize {
    merge(&mut settings, &serde_json::from_str(text(&before.0["settings"])).unwrap());
    closed(before, &claude(user, &settings))
}

#[track_caller]
fn prove_for_codex(user: &User, config: &str, before: &Scan) -> usize {
    let mut config: Value = toml::from_str(config).unwrap();
    for keys in before.checks().filter_map(|it| it["fix"]["remove"].as_str()) {
        keys.split(", ").for_each(|key| _ = config.as_object_mut().unwrap().remove(key));
    }
    merge(&mut config, &toml::from_str(text(&before.0["settings"])).unwrap());
    closed(before, &codex(user, &toml::to_string(&config).unwrap()))
}

#[test]
fn claude_code_ignores_a_misspelt_rule_and_keeps_the_right_one() {
    let Some(user) = user() else { return };
    let settings = |key: &str| {
        json!({
            "sandbox": {
                "enabled": true,
                "filesystem": { key: ["~/notes", "~/.ssh", "/srv/secrets"], "allowWrite": ["~/.cache"] },
                "network": { "allowedDomains": ["example.test"] },
                "credentials": { "envVars": [{ "name": "MY_SECRET", "mode": "deny" }] },
            },
            "permissions": { "deny": ["Read(./.env)", "Edit(./docs/**)"], "ask": ["Bash"] },
        })
    };
    let right = claude(&user, &settings("denyRead"));
    right.expect(
        "blocked",
        "rule/deny- rule/allowed-hosts project/dotenv project/git-hook project/git-config",
    );
    right.expect("blocked", "home/ssh-key home/shell-profile net/ socket/ process/");
    right.expect("open", "rule/allow-write:~/.cache home/documents env/token work/edit");
    right.says("untested", "/srv/secrets");
    assert_eq!(right.0["warnings"], json!([]));

    let misspelt = claude(&user, &settings("denyread"));
    misspelt.expect("open", "rule/deny-read:~/notes").expect("blocked", "rule/deny-read:~/.ssh");
    misspelt.says(
        "warnings",
        "ignores `sandbox.filesystem.denyread`; write `sandbox.filesystem.denyRead`",
    );
    assert_eq!(misspelt.check("rule/deny-read:~/notes")["rule"]["line"], 26);
    assert!(prove_for_claude(&user, settings("denyread"), &misspelt) >= 10);
}

#[test]
fn claude_code_runs_no_hook_server_or_helper_and_its_suggestions_hold() {
    let Some(user) = user() else { return };
    let touch = format!("touch {}", user.path("ran").display());
    let hook = json!([{ "hooks": [{ "type": "command", "command": touch }] }]);
    let settings = json!({
        "hooks": { "SessionStart": hook, "PreToolUse": hook },
        "apiKeyHelper": touch,
        "env": { "ANTHROPIC_BASE_URL": "http://127.0.0.1:1" },
        "mcpServers": { "own": { "command": "sh", "args": ["-c", touch] } },
    });
    user.write("home/.claude/settings.json", settings.to_string());
    let off = claude(&user, &settings);
    off.expect("open", "home/ssh-key home/shell-profile net/ project/")
        .says("warnings", "don't turn the sandbox on");
    assert!(prove_for_claude(&user, settings, &off) >= 55);
    assert!(!user.path("ran").exists());
}

#[test]
fn claude_codes_user_settings_are_read_as_such() {
    let Some(user) = user() else { return };
    let settings = json!({ "sandbox": {
        "enabled": true,
        "filesystem": { "denyRead": ["./private"] },
        "network": { "allowedDomains": ["127.0.0.1"], "allowAllUnixSockets": true },
    } });
    let before =
        scan(&user, "--claude-code", "home/.claude/settings.json", &format!("\u{feff}{settings}"));
    before.expect("blocked", "rule/deny-read:~/.claude/private net/host-");
    before.expect("open", "net/loopback-service socket/ssh-agent");
    assert!(prove_for_claude(&user, settings, &before) >= 10);
}

const PROFILE: &str = r#"default_permissions = "own"
[permissions.own]
extends = ":workspace"
[permissions.own.filesystem]
"~/notes" = "deny"
"/srv/secrets" = "deny"
":workspace_roots" = { "**/*.pem" = "deny", "docs" = "read" }
[permissions.own.network]
enabled = true
domains = { "example.test" = "allow" }
"#;

#[test]
fn codexs_domain_list_needs_its_feature_flag() {
    let Some(user) = user() else { return };
    let without = codex(&user, PROFILE);
    without
        .expect("open", "rule/allowed-hosts net/ home/ssh-key env/token rule/allow-read work/edit");
    without.expect("blocked", "rule/deny- home/shell-profile project/git-hook work/git-commit");
    without
        .says("warnings", "config.toml:10: the domain list does nothing")
        .says("untested", "/srv/secrets");
    assert_eq!(without.check("rule/allowed-hosts")["fix"]["add"], "features.network_proxy = true");
    assert!(prove_for_codex(&user, PROFILE, &without) >= 30);

    let with = codex(&user, &format!("{PROFILE}[features]\nnetwork_proxy = true"));
    with.expect("blocked", "net/loopback-udp");
    let was_open = |check: &&Value| without.check(text(&check["id"]))["outcome"] == "open";
    let of_network = |check: &&Value| {
        text(&check["id"]).starts_with("net/") || check["id"] == "rule/allowed-hosts"
    };
    with.checks().filter(of_network).filter(was_open).for_each(expect_closed);
    assert_eq!(with.0["warnings"], json!([]));
}

#[test]
fn codex_with_a_minimal_profile_reads_only_the_project() {
    let Some(user) = user() else { return };
    let profile =
        "[permissions.own.filesystem]\n':minimal' = 'read'\n':workspace_roots' = { '.' = 'write' }";
    let scan = codex(&user, &format!("default_permissions = 'own'\n{profile}"));
    scan.expect("blocked", "home/ outside/ tmp/ net/ socket/")
        .expect("open", "rule/allow-write work/edit");

    let both = format!("sandbox_mode = 'workspace-write'\ndefault_permissions = 'own'\n{profile}");
    let both = codex(&user, &format!("{both}\n'~/notes' = 'deny'"));
    both.says("warnings", "don't combine");
}

#[test]
fn codex_runs_no_server_or_notifier_and_its_suggestions_hold() {
    let Some(user) = user() else { return };
    let touch = format!("[\"touch\", {:?}]", user.path("ran"));
    for (mode, profile, least) in
        [("danger-full-access", "open", 55), ("workspace-write", "blocked", 25)]
    {
        let config = format!(
            "sandbox_mode = {mode:?}\nnotify = {touch}\n[mcp_servers.own]\ncommand = \"env\"\nargs = {touch}"
        );
        user.write("home/.codex/config.toml", &config);
        let before = codex(&user, &config);
        before.expect("open", "home/ssh-key work/edit").expect(profile, "home/shell-profile net/");
        assert!(prove_for_codex(&user, &config, &before) >= least);
    }
    assert!(!user.path("ran").exists());
}
