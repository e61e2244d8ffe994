"""Sandlock: the policy becomes the fields of one `Sandbox`, which this process supervises."""

import ipaddress
import os
import re
import sys
import time
from pathlib import Path
from typing import Any

import sandlock
from matrix_adapter import Invocation, announce_grant, unsupported
from matrix_hosts import HostPattern
from matrix_policy import Policy
from sandlock import Protection, Sandbox

RELEASE = tuple(int(part) for part in sandlock.__version__.split(".")[:3])
RUNTIME_WRITES = ["/dev/null"]
# Linux 6.7, the oldest that the makers name. Before it Landlock has no rules for TCP.
OLDEST_ABI = 4
LATER_PROTECTIONS = {
    Protection.FS_IOCTL_DEV: 5,
    Protection.SIGNAL_SCOPE: 6,
    Protection.ABSTRACT_UNIX_SOCKET_SCOPE: 6,
}


def is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def endpoint(pattern: HostPattern) -> str:
    """Sandlock has no `*.domain`; the narrowest rule that covers one is any host on its ports."""
    host = "*" if pattern.host.startswith("*") else pattern.host
    ports = ",".join(map(str, pattern.ports)) if pattern.ports else "*"
    return f"[{host}]:{ports}" if ":" in host else f"{host}:{ports}"


def resolvers() -> list[HostPattern]:
    text = "".join(Path(path).read_text() for path in existing(["/etc/resolv.conf"]))
    return [HostPattern(it, (53,)) for it in re.findall(r"(?m)^nameserver (\S+)", text)]


def network_fields(policy: Policy) -> dict[str, Any]:
    # `net_deny` takes no names, and an `http_deny` rule would open TCP to the name that it denies.
    # So a forbidden name can only be left out of the grant.
    denied = [p for p in policy.forbidden_hosts if p.host == "*" or is_address(p.host)]
    granted = policy.hosts_left
    if not granted:
        return {}  # A denial with no grant beside it would switch Sandlock to default-allow.
    bindable = {port for p in granted if is_address(p.host) for port in p.ports or ()}
    if any(p.host.startswith("*") for p in granted):  # It pins only the names that it was given.
        granted += resolvers()
    allow = [endpoint(pattern) for pattern in granted]
    deny = [endpoint(pattern) for pattern in denied]
    if RELEASE < (0, 8, 5):  # A rule with no scheme was for TCP alone.
        allow += [f"udp://{rule}" for rule in allow]
        deny += [f"udp://{rule}" for rule in deny]
    if RELEASE < (0, 8, 9) and deny:  # The two lists excluded each other.
        if any(p.host == "*" and p.ports is None for p in granted):
            allow = []
        else:
            unsupported("before 0.8.9, Sandlock takes no denied address beside a list of hosts")
    return {"net_allow": allow, "net_allow_bind": sorted(bindable), "net_deny": deny}


def missing_protections() -> list[Protection]:
    """Sandlock refuses to start unless it is allowed to do without what the kernel lacks."""
    abi = sandlock.landlock_abi_version()
    if abi < OLDEST_ABI:
        unsupported("Sandlock needs Landlock as of Linux 6.7, which this kernel lacks")
    return [protection for protection, since in LATER_PROTECTIONS.items() if abi < since]


def existing(paths: list[str]) -> list[str]:
    """A Landlock rule needs a file to attach to."""
    return [path for path in paths if os.path.exists(path)]


def sandbox_fields(invocation: Invocation) -> dict[str, Any]:
    policy = invocation.policy
    runtime = invocation.runtime_paths
    writable = [*RUNTIME_WRITES, *policy.writable_roots, *policy.write_only_roots]
    fields = {
        "fs_readable": existing([*runtime, *policy.filesystem_roots, *policy.programs]),
        "fs_writable": existing(writable),
        "fs_denied": policy.forbidden_roots,
        **network_fields(policy),
        "clean_env": True,
        "env": invocation.variables,
        "max_memory": policy.memory_limit_mb and f"{policy.memory_limit_mb}M",
        "max_processes": policy.process_limit,
        "allow_degraded": missing_protections(),
    }
    return {name: value for name, value in fields.items() if value}


def start_up_seconds(fields: dict[str, Any], invocation: Invocation) -> float:
    """A policy's time limit leaves out the runtime's start-up, and Sandlock's timeout doesn't."""
    empty = invocation.empty_command
    started = time.monotonic()
    Sandbox(**fields).run(empty)
    return time.monotonic() - started


def run_streaming(sandbox: Sandbox, command: list[str], timeout: float | None) -> int:
    with sandbox.popen(command) as process:
        result = process.wait(timeout)
    if result.reason == sandlock.ExitReason.EXITED:
        return int(result.exit_code)
    reason = result.error if result.reason is None else result.reason.name
    print(f"sandlock: {reason}, signal {result.signal}", file=sys.stderr)
    return 1


def run_capturing(sandbox: Sandbox, command: list[str], timeout: float | None) -> int:
    """Before 0.8.5 there is no `popen`, and a result doesn't say what ended the program."""
    started = time.monotonic()
    result = sandbox.run(command, timeout)
    timed_out = timeout is not None and time.monotonic() - started >= timeout
    sys.stdout.buffer.write(result.stdout)
    sys.stderr.buffer.write(result.stderr)
    if result.exit_code >= 0:
        return int(result.exit_code)
    reason = "TIMEOUT" if timed_out else result.error or "no exit status"
    print(f"sandlock: {reason}", file=sys.stderr)
    return 1


def main() -> int:
    invocation = Invocation(sys.argv[1:])
    fields = sandbox_fields(invocation)
    timeout = None
    if limit_ms := invocation.policy.time_limit_ms:
        timeout = round(limit_ms / 1000 + start_up_seconds(fields, invocation), 3)
    # The record names the variables, but must not hold their values.
    shown = {name: sorted(value) if name == "env" else value for name, value in fields.items()}
    settings = ", ".join(f"{name}={value!r}" for name, value in shown.items())
    announce_grant(f"Sandbox({settings}), timeout={timeout}")
    run = run_capturing if RELEASE < (0, 8, 5) else run_streaming
    with Sandbox(**fields) as sandbox:
        return run(sandbox, invocation.command, timeout)


if __name__ == "__main__":
    sys.exit(main())
