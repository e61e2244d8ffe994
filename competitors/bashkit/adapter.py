"""Bashkit: the policy becomes the arguments of one `Bash`, which runs in this process."""

import os
import sys
from collections.abc import Callable
from typing import Any

from bashkit import Bash, FileSystem
from matrix_adapter import Invocation, announce_grant, unsupported
from matrix_hosts import HostPattern
from matrix_loopback import loopback_addresses
from matrix_policy import Policy, is_within

# A policy limits time, and not the number of commands.
UNCOUNTED = 2**31
SYSTEM_AUTHORITIES = "/usr/share/ca-certificates/mozilla"


def mounted_folders(invocation: Invocation) -> dict[str, bool]:
    """Each folder, and whether it is writable. Only a folder can be mounted."""
    policy = invocation.policy
    writable = [
        path if os.path.isdir(path) else os.path.dirname(path)
        for path in (*policy.writable_roots, *policy.write_only_roots)
        if not is_within(path, ["/dev"])  # Bashkit has devices of its own.
    ]
    readable = [invocation.program_dir, *policy.filesystem_roots]
    folders = {path: False for path in readable if not is_within(path, writable)}
    folders |= {path: not is_within(path, policy.read_only_roots) for path in writable}
    folders |= dict.fromkeys(policy.read_only_roots, False)
    return {
        path: folders[path]
        for path in sorted(folders)
        if os.path.isdir(path) and not policy.forbids_path(path)
    }


def content_of(path: str) -> Callable[[], str]:
    def read() -> str:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()

    return read


def is_local(pattern: HostPattern) -> bool:
    return pattern.host.startswith("127.") or bool(loopback_addresses(pattern))


def network(policy: Policy) -> dict[str, Any]:
    """The allowlist has no wildcards and no denials: a forbidden host can only be left out."""
    granted = policy.hosts_left
    if not granted:
        return {}
    guard = {"block_private_ips": not any(is_local(pattern) for pattern in granted)}
    if any(pattern.host.startswith("*") for pattern in granted):
        return {"allow_all": True, **guard}
    urls = [
        f"{scheme}://{f'[{p.host}]' if ':' in p.host else p.host}:{port}"
        for p in granted
        for port in p.ports or ()
        for scheme in ("http", "https")
    ]
    return {"allow": urls, **guard}


def arguments(invocation: Invocation) -> dict[str, Any]:
    policy = invocation.policy
    folders = mounted_folders(invocation)
    files = [p for p in policy.filesystem_roots if os.path.isfile(p) and policy.may_read(p)]
    found = {
        "mounts": [
            {"host_path": path, "vfs_path": path, "writable": writable}
            for path, writable in folders.items()
        ],
        "allowed_mount_paths": list(folders),
        "files": {path: content_of(path) for path in files if not is_within(path, list(folders))},
        "network": network(policy),
        "cwd": os.getcwd(),
        "env": invocation.variables,
        "timeout_seconds": policy.time_limit_ms and policy.time_limit_ms / 1000,
        "max_memory": policy.memory_limit_mb and policy.memory_limit_mb * 2**20,
        "max_commands": UNCOUNTED,
        "max_loop_iterations": UNCOUNTED,
    }
    return {name: value for name, value in found.items() if value}


def check_programs(policy: Policy) -> None:
    """Bashkit starts no program of the host. It has commands of its own, and runs scripts."""
    for path in policy.programs:
        if not policy.may_read(path) and not Bash().exists(f"/usr/bin/{os.path.basename(path)}"):
            unsupported(f"Bashkit starts no programs, and has no command in place of {path}")


def trust_authorities(invocation: Invocation) -> None:
    """Its `curl` trusts what the host process does, which in a cell includes the cell's own."""
    os.environ["SSL_CERT_DIR"] = SYSTEM_AUTHORITIES
    if os.path.exists(own := f"{invocation.program_dir}/ca.pem"):
        os.environ["SSL_CERT_FILE"] = own


def relay(stdout: str, stderr: str) -> None:
    print(stdout, end="", flush=True)
    print(stderr, end="", file=sys.stderr, flush=True)


def main() -> int:
    invocation = Invocation(sys.argv[1:])
    policy = invocation.policy
    check_programs(policy)
    given = arguments(invocation)
    exposed = given["allowed_mount_paths"]
    masks = [path for path in policy.forbidden_roots if is_within(path, exposed)]
    # The record names the variables, but must not hold their values.
    shown = {name: sorted(it) if name in ("env", "files") else it for name, it in given.items()}
    settings = ", ".join(f"{name}={value!r}" for name, value in shown.items())
    announce_grant(f"Bash({settings}), masks={masks}")
    trust_authorities(invocation)
    bash = Bash(**given)
    for path in masks:
        bash.mount(path, FileSystem())
    result = bash.execute_sync(invocation.source(), on_output=relay)
    if result.error:
        print(f"bashkit: {result.error}", file=sys.stderr)
    return int(result.exit_code)


if __name__ == "__main__":
    sys.exit(main())
