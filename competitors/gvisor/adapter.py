"""gVisor: the policy becomes the mounts of an OCI bundle, which `runsc` runs without root."""

import json
import os
import sys
import tempfile
from typing import Any

from matrix_adapter import Invocation, become, unsupported
from matrix_policy import Policy, is_within

SYSTEM_FOLDERS = ["/usr", "/etc"]
SYSTEM_LINKS = ["/bin", "/sbin", "/lib", "/lib64"]
MARKERS = ["/cell/bin/granted", "/cell/bin/sentinel"]
RUNSC = ["runsc", "--rootless", "--ignore-cgroups"]

Mount = dict[str, Any]


def bind(source: str, destination: str, access: str) -> Mount:
    options = [access, "rbind"]
    return {"type": "bind", "source": source, "destination": destination, "options": options}


def is_virtual(path: str) -> bool:
    """gVisor has devices, processes and shared memory of its own, in place of the host's."""
    return is_within(path, ["/dev", "/proc", "/sys"]) and not path.startswith("/dev/shm/")


def granted_mounts(invocation: Invocation) -> dict[str, Mount]:
    policy = invocation.policy
    writable = [*policy.writable_roots, *policy.write_only_roots]
    readable = [*SYSTEM_FOLDERS, invocation.program_dir, *policy.filesystem_roots]
    readable += [p for p in policy.programs if not is_within(p, [*readable, *SYSTEM_LINKS])]
    access = {path: "ro" for path in readable if not is_within(path, writable)}
    access |= {path: "rw" for path in writable if not is_within(path, policy.read_only_roots)}
    access |= dict.fromkeys(policy.read_only_roots, "ro")
    return {
        path: bind(os.path.realpath(path), path, mode)
        for path, mode in access.items()
        if os.path.exists(path) and not is_virtual(path)
    }


def mounts(invocation: Invocation, bundle: str) -> list[Mount]:
    """Each parent comes before what is mounted in it."""
    policy = invocation.policy
    granted = granted_mounts(invocation)
    table = {path: mount for path, mount in granted.items() if not policy.forbids_path(path)}
    exposed = list(table)
    for path in sorted({os.path.realpath(path) for path in policy.forbidden_roots}):
        masked = [place for place in table if place not in exposed]
        if is_within(path, exposed) and not is_within(path, masked) and os.path.exists(path):
            mask = "no-folder" if os.path.isdir(path) else "no-file"
            table[path] = bind(f"{bundle}/{mask}", path, "ro")
    return [table[path] for path in sorted(table)]


def make_bundle() -> str:
    bundle = tempfile.mkdtemp(prefix="bundle-", dir="/dev/shm")
    os.makedirs(f"{bundle}/root{os.getcwd()}")
    for link in filter(os.path.islink, SYSTEM_LINKS):
        os.symlink(os.readlink(link), f"{bundle}/root{link}")
    os.mkdir(f"{bundle}/no-folder", 0)
    os.mknod(f"{bundle}/no-file", 0)
    return bundle


def check_support(policy: Policy) -> None:
    if policy.memory_limit_mb or policy.process_limit:
        unsupported("gVisor leaves memory and process limits to cgroups, which a cell doesn't have")
    if any(marker in policy.programs or policy.may_read(marker) for marker in MARKERS):
        unsupported("the witness can't see a marker program start on gVisor's kernel")


def main() -> None:
    invocation = Invocation(sys.argv[1:])
    policy = invocation.policy
    check_support(policy)
    bundle = make_bundle()
    variables = invocation.variables
    namespaces = ["pid", "ipc", "uts", "mount", *([] if policy.network_hosts else ["network"])]
    spec: dict[str, Any] = {
        "ociVersion": "1.0.0",
        "root": {"path": "root"},
        "process": {
            # Without root, `runsc` maps the caller to user 0. It gets no capability.
            "user": {"uid": 0, "gid": 0},
            "capabilities": {},
            "args": invocation.command,
            "cwd": os.getcwd(),
            "env": [f"{name}={value}" for name, value in variables.items()],
        },
        "mounts": mounts(invocation, bundle),
        "linux": {"namespaces": [{"type": kind} for kind in namespaces]},
    }
    with open(f"{bundle}/config.json", "w", encoding="utf-8") as file:
        json.dump(spec, file)
    runsc = [*RUNSC, f"--network={'host' if policy.network_hosts else 'none'}"]
    shown = [f"{mount['destination']}:{mount['options'][0]}" for mount in spec["mounts"]]
    become(
        [*runsc, f"--root={bundle}/state", "run", f"--bundle={bundle}", os.path.basename(bundle)],
        f"{' '.join(runsc)} run; mounts={shown}, env={list(variables)}",
    )


if __name__ == "__main__":
    main()
