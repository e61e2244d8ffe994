"""Hands a runtime's own log to the witness, which adds it to the IO audit."""

import os

from matrix_policy import Policy

LOG = "/dev/shm/matrix-audit.jsonl"
MOST_ENTRIES = 200

_recorded: set[str] = set()


def record(entry: dict[str, object]) -> None:
    """Appends one access, once. It never fails, since a log must not change how a program ends."""
    import json  # Slow to import, and most programs record nothing.

    line = json.dumps(entry, default=str) + "\n"
    in_a_cell = os.path.isdir("/matrix/kit")
    if not in_a_cell or line in _recorded or len(_recorded) >= MOST_ENTRIES:
        return
    _recorded.add(line)
    try:
        with open(LOG, "a", encoding="utf-8") as log:
            log.write(line)
    except OSError:
        pass


def record_denial(policy: Policy | None, **access: object) -> None:
    """A program may rightly hold confidential data; logging a name made of it would leak it."""
    if policy and not policy.confidential:
        record({**access, "denied": True})
