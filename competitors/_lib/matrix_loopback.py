"""Proxies refuse a name that leads to loopback, so a grant of one needs more than the name."""

from matrix_hosts import HostPattern


def loopback_addresses(pattern: HostPattern) -> list[str]:
    """Those to which /etc/hosts leads a name that the pattern covers."""
    port = pattern.ports[0] if pattern.ports else 80
    with open("/etc/hosts", encoding="utf-8") as file:
        entries = [line.split() for line in file if line.startswith("127.")]
    return sorted({it for it, *names in entries if any(pattern.matches(n, port) for n in names)})
