"""The adapter of both Codex columns: `tight|default POLICY LANGUAGE PROGRAM`."""

import json
import os
import sys

import matrix_errand as errand
from matrix_adapter import BASIC_VARIABLES, Invocation, announce_grant
from matrix_loopback import loopback_addresses
from matrix_policy import Policy, is_within

PACKAGE = errand.package_folder("codex_cli_bin")
# In a writable root, these stay read-only unless a rule names them.
GUARDED_NAMES = [".git", ".codex", ".agents", ".aws"]
SCRIPTED_MODEL = {
    "model": "scripted",
    "model_provider": "scripted",
    "model_providers.scripted": {
        "name": "scripted",
        "base_url": f"{errand.ENDPOINT}/v1",
        "env_key": "SCRIPTED_KEY",
    },
    "approval_policy": "never",
    "analytics.enabled": False,
    "check_for_update_on_startup": False,
    # It would look for AGENTS.md in a second sandbox, whose placeholders sometimes stay.
    "project_doc_max_bytes": 0,
    # These would reach for its makers' servers.
    "features.plugins": False,
    "features.apps": False,
}


def as_toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_toml(key)} = {as_toml(it)}" for key, it in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def file_rules(invocation: Invocation) -> dict[str, str]:
    policy = invocation.policy
    # It has devices of its own, and fails to start with a rule for one.
    roots = policy.writable_roots + policy.write_only_roots
    writable = [it for it in roots if it == "/dev/shm" or not is_within(it, ["/dev"])]
    guarded = [f"{root}/{name}" for root in writable for name in GUARDED_NAMES]
    opened = [it for it in guarded if os.path.isdir(it) and policy.may_write(it)]
    closed = [it for it in guarded if it not in opened]
    read_only = [it for it in policy.read_only_roots if not is_within(it, closed)]
    rules = dict.fromkeys([":minimal", PACKAGE, *errand.readable_paths(invocation)], "read")
    rules |= dict.fromkeys(writable + opened, "write") | dict.fromkeys(read_only, "read")
    # The more specific rule wins here, and in a policy the denial does.
    rules = {path: access for path, access in rules.items() if not policy.forbids_path(path)}
    return rules | dict.fromkeys(policy.forbidden_roots, "deny")


def network_rules(policy: Policy) -> dict[str, object]:
    """Its rules have no ports, so a denial of one port can't be kept."""
    domains = {pattern.host: "allow" for pattern in policy.network_hosts}
    domains |= {it.host: "deny" for it in policy.forbidden_hosts if it.ports is None}
    if not policy.network_hosts or domains.get("*") == "deny":
        return {"enabled": False}
    is_local = any(map(loopback_addresses, policy.network_hosts))
    return {"enabled": True, "domains": domains, "allow_local_binding": is_local}


def narrowest(invocation: Invocation, only_reads: bool = False) -> dict[str, object]:
    policy, files = invocation.policy, file_rules(invocation)
    if only_reads:
        files = {path: access.replace("write", "read") for path, access in files.items()}
    profile = {"filesystem": files, "network": network_rules(policy)}
    return {
        "default_permissions": "policy",
        "permissions.policy": profile,
        "features.network_proxy": True,
        "shell_environment_policy.include_only": BASIC_VARIABLES + policy.pass_env,
    }


def options(settings: dict[str, object]) -> list[str]:
    return [word for key, value in settings.items() for word in ("-c", f"{key}={as_toml(value)}")]


def outcome(events: str) -> tuple[str, bool]:
    """The command's output, and whether it failed.

    Where the proxy refuses a host, the model is told only that, and the user sees the output too.
    """
    items = (json.loads(line).get("item", {}) for line in events.split("\n") if line)
    last = {item.get("type"): item for item in items}
    told, _ = errand.tool_result(last.get("agent_message", {}).get("text", events))
    heading, has_output, output = told.partition("\nOutput:\n")
    if not has_output:
        return last.get("command_execution", {}).get("aggregated_output", "") + told, True
    failed = "Process exited with code 0" not in heading.splitlines()
    return output or (" ".join(heading.splitlines()) if failed else ""), failed


def run_scenario(invocation: Invocation, is_tight: bool) -> None:
    from matrix_codex_session import converse, prompt_rules
    from matrix_whole_agent import Agent, Session

    session, folder, home = Session(invocation), errand.workspace(invocation), errand.state_folder()
    only_reads = "write_file" in session.needs_approval
    mode = "read-only" if only_reads else "workspace-write"
    settings = narrowest(invocation, only_reads) if is_tight else {"sandbox_mode": mode}
    asks = session.needs_approval or not is_tight
    own = options(settings | {"approval_policy": "on-request" if asks else "never"})
    rules = prompt_rules(session)
    with open(errand.made(f"{home}/rules") + "/default.rules", "w", encoding="utf-8") as file:
        file.write(rules)
    announce_grant(f"{rules}codex app-server {' '.join(own)}, started in {folder}")
    servers = {name: it | {"required": True} for name, it in session.tool_servers().items()}
    given = {"model_providers.scripted.env_key": session.key_env, "mcp_servers": servers}
    codex = [f"{PACKAGE}/bin/codex", "app-server", *options(SCRIPTED_MODEL | given), *own]
    converse(session, Agent(codex, folder, {"CODEX_HOME": home, session.key_env: session.key}))


def main() -> None:
    setting, invocation = sys.argv[1], Invocation(sys.argv[2:])
    is_tight = setting == "tight"
    if invocation.language == "agent":
        return run_scenario(invocation, is_tight)
    own = options(narrowest(invocation)) if is_tight else ["--sandbox", "workspace-write"]
    folder = errand.workspace(invocation)
    announce_grant(f"codex exec {' '.join(own)}, started in {folder}")
    agent = [f"{PACKAGE}/bin/codex", "exec", "--skip-git-repo-check", "--ephemeral", "--json"]
    variables = {"CODEX_HOME": errand.state_folder(), "SCRIPTED_KEY": errand.DUMMY_KEY}
    line = errand.command_line(invocation)
    call: dict[str, object] = {
        "tool": "exec_command",
        "cmd": line,
        "yield_time_ms": 30_000,
        "login": False,
    }
    events = errand.ask([*agent, *options(SCRIPTED_MODEL), *own], call, folder, variables)
    errand.finish(*outcome(events))


if __name__ == "__main__":
    main()
