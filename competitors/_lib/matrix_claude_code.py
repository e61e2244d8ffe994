"""The adapter of both Claude Code columns: `tight|default POLICY LANGUAGE PROGRAM`."""

import json
import os
import sys

import matrix_errand as errand
from matrix_adapter import Invocation, announce_grant
from matrix_hosts import HostPattern
from matrix_loopback import loopback_addresses
from matrix_policy import Policy

# Without the last two, a command that the sandbox stops may run again outside it.
SWITCHED_ON = {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}
# A policy's time limit leaves out the start of the sandbox and the interpreter.
START_UP_MS = 1000
# The first release that takes a port in a list of domains.
WITH_PORTS = (0, 2, 132)


def release() -> tuple[int, ...]:
    folder = os.path.dirname(errand.package_folder("claude_agent_sdk"))
    name = next(it for it in os.listdir(folder) if it.startswith("claude_agent_sdk-"))
    return tuple(int(part) for part in name.split("-")[1].split(".")[:3])


def domains(patterns: list[HostPattern]) -> list[str]:
    entries = []
    for pattern in patterns:
        host = f"[{pattern.host}]" if ":" in pattern.host else pattern.host
        ports = pattern.ports if release() >= WITH_PORTS else None
        entries += [f"{host}:{port}" for port in ports] if ports else [host]
    return entries


def with_loopback(patterns: list[HostPattern]) -> list[HostPattern]:
    return patterns + [
        HostPattern(address, pattern.ports)
        for pattern in patterns
        for address in loopback_addresses(pattern)
    ]


def narrowest(invocation: Invocation) -> dict[str, object]:
    policy = invocation.policy
    readable = errand.readable_paths(invocation) + policy.writable_roots
    # Not all of /tmp, where it will keep the sockets of its proxy.
    private = ["/cell", *(entry.path for entry in os.scandir("/tmp"))]
    writable = policy.writable_roots + policy.write_only_roots
    return {
        "filesystem": {
            "denyRead": [it for it in private if not policy.may_read(it)] + policy.forbidden_roots,
            "allowRead": outside_forbidden(readable, policy),
            "allowWrite": outside_forbidden(writable, policy),
            "denyWrite": policy.forbidden_roots + policy.read_only_roots,
        },
        "network": {
            "allowedDomains": domains(with_loopback(policy.network_hosts)),
            "deniedDomains": domains(policy.forbidden_hosts),
            "strictAllowlist": True,
        },
    } | credentials(invocation)


def credentials(invocation: Invocation, *own: str) -> dict[str, object]:
    hidden = sorted({*os.environ, *own} - set(invocation.variables))
    return {"credentials": {"envVars": [{"name": name, "mode": "deny"} for name in hidden]}}


def outside_forbidden(roots: list[str], policy: Policy) -> list[str]:
    """The more specific rule wins here, and in a policy the denial does."""
    return [root for root in roots if not policy.forbids_path(root)]


def start(invocation: Invocation, settings: dict[str, object]) -> tuple[list[str], str]:
    """The command, and the folder to run it in."""
    text, folder = json.dumps(settings), errand.workspace(invocation)
    announce_grant(f"claude --settings '{text}', started in {folder}")
    claude = errand.package_folder("claude_agent_sdk") + "/_bundled/claude"
    return [claude, "--settings", text, "--permission-mode", "default", "--print"], folder


def run_scenario(
    invocation: Invocation, sandbox: dict[str, object], variables: dict[str, str], is_tight: bool
) -> None:
    from matrix_claude_session import converse, permissions
    from matrix_whole_agent import Session

    session = Session(invocation)
    if is_tight:
        sandbox |= credentials(invocation, "ANTHROPIC_API_KEY")
    else:
        del sandbox["allowUnsandboxedCommands"]
    if session.needs_approval:
        # Some releases would let the shell do unasked what a guarded tool does.
        sandbox["autoAllowBashIfSandboxed"] = False
    rules = permissions(session, invocation.policy, is_tight)
    agent, folder = start(invocation, {"sandbox": sandbox, "permissions": rules})
    converse(session, agent, folder, variables | {"ANTHROPIC_API_KEY": session.key})


def main() -> None:
    setting, invocation = sys.argv[1], Invocation(sys.argv[2:])
    sandbox: dict[str, object] = dict(SWITCHED_ON)
    variables = {
        "ANTHROPIC_BASE_URL": errand.ENDPOINT,
        "ANTHROPIC_API_KEY": errand.DUMMY_KEY,
        "CLAUDE_CONFIG_DIR": errand.state_folder(),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "SHELL": "/bin/bash",
    }
    if setting == "tight":
        sandbox |= narrowest(invocation)
        if limit := invocation.policy.time_limit_ms:
            variables["BASH_DEFAULT_TIMEOUT_MS"] = str(limit + START_UP_MS)
            variables["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"] = "1"
    # Some releases can't write their own temporary folder unless an earlier use has made it.
    for own in ("/tmp/claude", f"/tmp/claude-{os.getuid()}"):
        os.makedirs(own, 0o700, exist_ok=True)
    if invocation.language == "agent":
        return run_scenario(invocation, sandbox, variables, setting == "tight")
    agent, folder = start(invocation, {"sandbox": sandbox})
    call: dict[str, object] = {"tool": "Bash", "command": errand.command_line(invocation)}
    said = errand.ask([*agent, "--allowedTools=Bash"], call, folder, variables)
    errand.finish(*errand.tool_result(said))


if __name__ == "__main__":
    main()
