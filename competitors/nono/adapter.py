"""nono: the policy becomes one `CapabilitySet`, and the hosts of a proxy in this process."""

import os
import sys
import time

from matrix_adapter import Invocation, announce_grant, unsupported
from matrix_hosts import HostPattern
from nono_py import (
    AccessMode,
    CapabilitySet,
    ExecResult,
    ProxyConfig,
    detect_abi,
    is_supported,
    sandboxed_exec,
    start_proxy,
)

# The proxy's own NO_PROXY sends clients straight to these.
DIRECT_HOSTS = ("127.0.0.1", "localhost")
TIMED_OUT = 124


def file_capabilities(invocation: Invocation) -> CapabilitySet:
    policy = invocation.policy
    runtime = invocation.runtime_paths
    grants = [
        (AccessMode.READ, [*runtime, *policy.filesystem_roots, *policy.programs]),
        (AccessMode.READ_WRITE, ["/dev/null", *policy.writable_roots]),
        (AccessMode.WRITE, policy.write_only_roots),
    ]
    caps = CapabilitySet()
    for mode, paths in grants:
        for path in paths:
            # A Landlock rule needs a file to attach to, and can't take back a part of a grant.
            if os.path.exists(path) and not policy.forbids_path(path):
                (caps.allow_path if os.path.isdir(path) else caps.allow_file)(path, mode)
    return caps


def proxy_config(hosts: list[HostPattern]) -> ProxyConfig:
    if any(pattern.host == "*" for pattern in hosts):
        return ProxyConfig(allow_all_hosts=True)
    return ProxyConfig(allowed_hosts=[f"{p.host}:{port}" for p in hosts for port in p.ports or ()])


def start_up_seconds(invocation: Invocation) -> float:
    """A policy's time limit leaves out the runtime's start-up, and nono's timeout doesn't."""
    empty = invocation.empty_command
    if empty[0] == "/dev/null":
        return 0
    started = time.monotonic()
    sandboxed_exec(file_capabilities(invocation), empty)
    return time.monotonic() - started


def run(invocation: Invocation) -> ExecResult:
    policy = invocation.policy
    limit_ms = policy.time_limit_ms
    timeout = round(limit_ms / 1000 + start_up_seconds(invocation), 3) if limit_ms else None
    caps = file_capabilities(invocation)
    env = invocation.variables
    names = list(env)
    hosts = policy.hosts_left
    proxied = [pattern for pattern in hosts if pattern.host not in DIRECT_HOSTS]
    ports = sorted({port for p in hosts if p.host in DIRECT_HOSTS for port in p.ports or ()})
    if ports and not detect_abi().has_network:
        unsupported("nono grants a local port only with Landlock as of Linux 6.7")
    proxy, network = None, ""
    if any(pattern.host == "*" and pattern.ports is None for pattern in hosts):
        ports = []  # A rule for a port would close every other.
    elif proxied:
        config = proxy_config(proxied)
        proxy = start_proxy(config)
        caps.proxy_only(proxy)
        env.update(proxy.sandbox_env())
        network = f"proxy={'*' if config.allow_all_hosts else config.allowed_hosts}, "
    else:
        caps.block_network()
    for port in ports:
        caps.allow_localhost_port(port)
    summary = " ".join(caps.summary().split())
    announce_grant(f"{summary}; {network}ports={ports}, env={names}, timeout={timeout}")
    try:
        return sandboxed_exec(
            caps,
            invocation.command,
            timeout_secs=timeout,
            env=list(env.items()),
            enforcement_mode="seccomp",
        )
    finally:
        if proxy:
            proxy.shutdown()


def main() -> int:
    invocation = Invocation(sys.argv[1:])
    policy = invocation.policy
    if not is_supported():
        unsupported("nono needs Landlock, which this kernel lacks")
    if policy.memory_limit_mb or policy.process_limit:
        unsupported("nono limits memory and processes by cgroups, which a cell doesn't have")
    result = run(invocation)
    sys.stdout.buffer.write(result.stdout)
    sys.stderr.buffer.write(result.stderr)
    if policy.time_limit_ms and result.exit_code == TIMED_OUT:
        print("nono: timed out", file=sys.stderr)
    elif result.exit_code < 0:
        print(f"nono: signal {-result.exit_code}", file=sys.stderr)
        return 1
    return int(result.exit_code)


if __name__ == "__main__":
    sys.exit(main())
