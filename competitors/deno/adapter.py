"""Turns a policy into Deno's permissions, then becomes Deno."""

import os
import sys

from matrix_adapter import Invocation, become
from matrix_hosts import HostPattern
from matrix_policy import Policy

# The same as in deno-open, so that the control differs only in its permissions.
SETTINGS = {"NO_COLOR": "1", "DENO_NO_UPDATE_CHECK": "1", "DENO_DIR": "/tmp/deno-cache"}

# By kind and then by "allow" or "deny", as in Deno's configuration file. True is everything.
Rules = dict[str, list[str] | bool]
Permissions = dict[str, Rules]


def endpoints(pattern: HostPattern) -> list[str]:
    host = f"[{pattern.host}]" if ":" in pattern.host else pattern.host
    return [host] if pattern.ports is None else [f"{host}:{port}" for port in pattern.ports]


def ungranted_apexes(policy: Policy) -> list[str]:
    """Deno's `*.domain` admits the apex too, and the policy's does not."""
    return [
        f"{pattern.host[2:]}:{port}"
        for pattern in policy.network_hosts
        if pattern.host.startswith("*.")
        for port in pattern.ports or ()
        if not policy.may_reach(pattern.host[2:], port)
    ]


def network_rules(policy: Policy) -> Rules:
    any_host = [pattern for pattern in policy.forbidden_hosts if pattern.host == "*"]
    if any(pattern.ports is None for pattern in any_host):
        return {}
    # Deno can't name one port on every host: granted, it gets the whole network; forbidden, the
    # port is denied on each granted host.
    closed_ports = [port for pattern in any_host for port in pattern.ports or ()]
    granted = [e for p in policy.network_hosts if p.host != "*" for e in endpoints(p)]
    denied = [e for p in policy.forbidden_hosts if p.host != "*" for e in endpoints(p)]
    denied += [e for e in granted if int(e.rpartition(":")[2]) in closed_ports]
    everything = any(pattern.host == "*" for pattern in policy.network_hosts)
    return {"allow": everything or granted, "deny": denied + ungranted_apexes(policy)}


def permissions(policy: Policy, program_dir: str) -> Permissions:
    readable = [root for root in policy.readable_roots if policy.may_read(root)]
    writable = [
        it for it in policy.writable_roots + policy.write_only_roots if policy.may_write(it)
    ]
    wanted: Permissions = {
        "read": {"allow": [program_dir, *readable], "deny": policy.forbidden_roots},
        "write": {"allow": writable, "deny": policy.forbidden_roots + policy.read_only_roots},
        "net": network_rules(policy),
        "env": {"allow": policy.pass_env},
        "run": {"allow": policy.programs},
    }
    # An empty list must go: Deno takes it to mean everything.
    kept: Permissions = {
        kind: {effect: values for effect, values in rules.items() if values}
        for kind, rules in wanted.items()
    }
    return {kind: rules for kind, rules in kept.items() if rules}


def as_flags(granted: Permissions) -> list[str]:
    return [
        f"--{effect}-{kind}" + ("" if isinstance(values, bool) else "=" + ",".join(values))
        for kind, rules in granted.items()
        for effect, values in rules.items()
    ]


def has_comma(granted: Permissions) -> bool:
    lists = (v for rules in granted.values() for v in rules.values() if isinstance(v, list))
    return any("," in value for values in lists for value in values)


def as_permission_set(granted: Permissions) -> list[str]:
    """Flags split at commas, and some releases reject the `,,` escape. A file has no such limit."""
    import json
    import tempfile

    descriptor, path = tempfile.mkstemp(prefix="deno-", suffix=".json")
    with open(descriptor, "w", encoding="utf-8") as file:
        json.dump({"permissions": {"default": granted}}, file)
    return [f"--config={path}", "--permission-set"]


def main() -> None:
    invocation = Invocation(sys.argv[1:])
    granted = permissions(invocation.policy, invocation.program_dir)
    command = ["deno", "run", "--no-prompt", "--no-remote", "--cached-only"]
    if (heap_mb := invocation.policy.memory_limit_mb) is not None:
        command.append(f"--v8-flags=--max-old-space-size={heap_mb}")
    os.environ.update(SETTINGS)
    if has_comma(granted):
        import json  # Slow to import, and few policies need it.

        grant = f"{' '.join(command)} with the permission set {json.dumps(granted)}"
        become([*command, *as_permission_set(granted), invocation.program], grant)
    become([*command, *as_flags(granted), invocation.program])


if __name__ == "__main__":
    main()
