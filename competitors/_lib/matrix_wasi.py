"""A policy's paths as WASI preopens, which are whole folders with no exceptions inside."""

import os

from matrix_policy import Policy, is_within

COMPILED_COMPONENT = "/opt/python.cwasm"


def preopens(policy: Policy, program_dir: str) -> dict[str, bool]:
    """Each folder to open, and whether it is writable. A granted file costs its whole folder."""

    def folders(roots: list[str]) -> list[str]:
        usable = (root for root in roots if not policy.forbids_path(root))
        found = (root if os.path.isdir(root) else os.path.dirname(root) for root in usable)
        return [folder for folder in found if os.path.isdir(folder)]

    writable = folders(policy.writable_roots + policy.write_only_roots)
    # The guest picks the longest match, so a read-only folder would shadow a writable one above it.
    readable = [
        folder
        for folder in folders([program_dir, *policy.filesystem_roots])
        if not is_within(folder, writable)
    ]
    return dict.fromkeys(readable, False) | dict.fromkeys(writable, True)
