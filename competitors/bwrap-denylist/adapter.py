"""Bubblewrap as a deny list: the whole root read-only, then writable roots, then masks."""

import os
import sys

from matrix_adapter import Invocation, become
from matrix_policy import Policy, is_within

ISOLATION = ["--unshare-user", "--unshare-pid", "--new-session", "--die-with-parent"]
WHOLE_ROOT = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]


def real_paths(paths: list[str]) -> list[str]:
    return sorted({os.path.realpath(path) for path in paths})


def mask(path: str) -> list[str]:
    if os.path.isdir(path):
        return ["--perms", "0000", "--tmpfs", path, "--remount-ro", path]
    return ["--ro-bind", "/dev/null", path]


def bind(root: str) -> list[str]:
    """A plain bind would make a granted device unusable."""
    return ["--dev-bind-try" if is_within(root, ["/dev"]) else "--bind-try", root, root]


def mounts(policy: Policy) -> list[str]:
    writable = real_paths(policy.writable_roots + policy.write_only_roots)
    options = [word for root in writable for word in bind(root)]
    for root in real_paths(policy.read_only_roots):
        options += ["--ro-bind-try", root, root]
    masked: list[str] = []
    for path in real_paths(policy.forbidden_roots):
        # An absent path needs a mask only where the program could create it.
        if not is_within(path, masked) and (os.path.exists(path) or is_within(path, writable)):
            options += mask(path)
            masked.append(path)
    return options


def main() -> None:
    invocation = Invocation(sys.argv[1:])
    options = [*ISOLATION, *WHOLE_ROOT, *mounts(invocation.policy)]
    become(["bwrap", *options, "--", *invocation.command])


if __name__ == "__main__":
    main()
