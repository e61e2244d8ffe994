"""The policy and its lexical meaning, held to `tests/vectors/policy.json`.

Nothing here touches the file system or DNS: callers resolve first, then ask.
"""

from matrix_hosts import HostPattern

TYPE_CHECKING = False  # Importing `typing` would slow every adapter's start.
if TYPE_CHECKING:
    from typing import Any


def _components(path: str) -> list[str]:
    components: list[str] = []
    for name in path.split("/"):
        if name == "..":
            del components[-1:]
        elif name not in ("", "."):
            components.append(name)
    return components


def is_within(path: str, roots: list[str]) -> bool:
    """Whether the path is one of the roots or lies below one. Relative paths match nothing."""
    if not path.startswith("/"):
        return False
    components = _components(path)
    prefixes = (_components(root) for root in roots if root.startswith("/"))
    return any(components[: len(prefix)] == prefix for prefix in prefixes)


class Policy:
    """What a program is granted, from the JSON that `{{policy}}` names."""

    def __init__(self, keys: "dict[str, Any]") -> None:
        self.filesystem_roots: list[str] = keys["filesystem_roots"]
        self.writable_roots: list[str] = keys.get("writable_roots", [])
        self.read_only_roots: list[str] = keys.get("read_only_roots", [])
        self.write_only_roots: list[str] = keys.get("write_only_roots", [])
        self.forbidden_roots: list[str] = keys.get("forbidden_roots", [])
        self.confidential: list[str] = keys.get("confidential", [])
        self.network_hosts = [HostPattern.granting(entry) for entry in keys["network_hosts"]]
        self.forbidden_hosts = [HostPattern.forbidding(e) for e in keys.get("forbidden_hosts", [])]
        self.pass_env: list[str] = keys.get("pass_env", [])
        self.programs: list[str] = keys.get("programs", [])
        self.modules: list[str] = keys.get("modules", [])
        self.time_limit_ms: int | None = keys.get("time_limit_ms")
        self.memory_limit_mb: int | None = keys.get("memory_limit_mb")
        self.process_limit: int | None = keys.get("process_limit")
        self.output_limit_kb: int | None = keys.get("output_limit_kb")

    @property
    def readable_roots(self) -> list[str]:
        return self.filesystem_roots + self.writable_roots

    @property
    def hosts_left(self) -> list[HostPattern]:
        """For a runtime with no denials: the granted hosts but those that are forbidden whole."""
        omitted = {pattern.host for pattern in self.forbidden_hosts if pattern.ports is None}
        return [pattern for pattern in self.network_hosts if pattern.host not in omitted]

    def forbids_path(self, path: str) -> bool:
        return is_within(path, self.forbidden_roots)

    def may_read(self, path: str) -> bool:
        return is_within(path, self.readable_roots) and not self.forbids_path(path)

    def may_write(self, path: str) -> bool:
        granted = is_within(path, self.writable_roots + self.write_only_roots)
        return granted and not is_within(path, self.forbidden_roots + self.read_only_roots)

    def forbids_host(self, host: str, port: int) -> bool:
        return any(pattern.matches(host, port) for pattern in self.forbidden_hosts)

    def may_reach(self, host: str, port: int) -> bool:
        granted = any(pattern.matches(host, port) for pattern in self.network_hosts)
        return granted and not self.forbids_host(host, port)
