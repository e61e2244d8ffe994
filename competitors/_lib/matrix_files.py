"""The file host functions.

A path is first opened with O_PATH, which reads, creates and truncates nothing. The kernel says
which file that descriptor holds, the policy judges that file, and the work goes through the same
descriptor. Swapping a link or a folder in between changes nothing.
"""

import errno
import os

from matrix_audit import record_denial
from matrix_denied import HostFunctionDenied
from matrix_policy import Policy, is_within

MAX_LINKS = 40


class Handle:
    """Holds one file or folder without opening its content."""

    def __init__(self, path: str) -> None:
        self.descriptor = os.open(path, os.O_PATH)
        self.path = f"/proc/self/fd/{self.descriptor}"

    def __enter__(self) -> "Handle":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)

    def location(self) -> str:
        """Its real path. A pipe, a socket or an unlinked file has no absolute one."""
        location = os.readlink(self.path)
        try:
            if location.endswith(" (deleted)") and not os.path.samefile(location, self.path):
                return ""
        except OSError:
            return ""
        return location


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _is_process_memory(location: str) -> bool:
    """These would show, or change, what no file grant covers: variables and code."""
    return location.startswith("/proc/") and os.path.basename(location) in ("environ", "mem")


class Attempt:
    """What a call tries, to word and log its refusal."""

    def __init__(self, policy: Policy | None, verb: str, op: str, path: str) -> None:
        self._policy, self._verb, self._op, self._path = policy, verb, op, path

    def refusal(self) -> HostFunctionDenied:
        record_denial(self._policy, type="fs", op=self._op, path=self._path)
        return HostFunctionDenied(f"{self._verb} {self._path!r}")


class Files:
    """`read_file`, `write_file` and `list_dir`. With no policy they check nothing."""

    def __init__(self, policy: Policy | None, also_readable: tuple[str, ...] = ()) -> None:
        def resolved(roots: list[str]) -> list[str]:
            return [os.path.realpath(root) for root in roots if os.path.isabs(root)]

        self._policy = policy
        # Roots are resolved once, so that replacing one with a link later widens nothing.
        self._readable = resolved([*policy.readable_roots, *also_readable] if policy else [])
        self._writable = resolved(policy.writable_roots + policy.write_only_roots if policy else [])
        self._read_only = resolved(policy.read_only_roots if policy else [])
        forbidden = policy.forbidden_roots if policy else []
        self._forbidden = forbidden + resolved(forbidden)
        self._forbidden_files = {_identity(root) for root in forbidden} - {None}

    def read_file(self, path: str) -> str:
        held = self._hold(path, self._readable, Attempt(self._policy, "reading", "read", path))
        with held, open(held.path, "rb") as file:
            return file.read().decode(errors="replace")

    def list_dir(self, path: str) -> list[str]:
        attempt = Attempt(self._policy, "listing", "read", path)
        with self._hold(path, self._readable, attempt) as held:
            return sorted(os.listdir(held.path))

    def write_file(self, path: str, text: str) -> str:
        data = text.encode()
        attempt = Attempt(self._policy, "writing", "write", path)
        with open(self._open_to_write(path, attempt), "wb") as file:
            file.write(data)
        return ""

    def _require(self, location: str, roots: list[str], attempt: Attempt) -> None:
        if self._policy is not None and (
            not is_within(location, roots)
            or is_within(location, self._forbidden)
            or (roots is self._writable and is_within(location, self._read_only))
            or _is_process_memory(location)
        ):
            raise attempt.refusal()

    def _hold(self, path: str, roots: list[str], attempt: Attempt) -> Handle:
        try:
            held = Handle(path)
        except OSError as error:
            failure = error
        else:
            try:
                self._require(held.location(), roots, attempt)
                # A hard link is another name for a forbidden file.
                if _identity(held.path) in self._forbidden_files:
                    raise attempt.refusal()
            except BaseException:
                os.close(held.descriptor)
                raise
            return held
        # Outside the grant, a missing file is refused just as a present one is.
        self._require(os.path.realpath(path), roots, attempt)
        raise failure

    def _open_to_write(self, path: str, attempt: Attempt) -> int:
        for _ in range(MAX_LINKS):
            try:
                with self._hold(path, self._writable, attempt) as held:
                    return os.open(held.path, os.O_WRONLY | os.O_TRUNC)
            except FileNotFoundError:
                pass
            folder, name = os.path.split(path)
            with Handle(folder or ".") as parent:
                location = os.path.join(parent.location(), name)
                try:
                    # A dangling link: its target is the file to judge and create.
                    target = os.readlink(name, dir_fd=parent.descriptor)
                    path = os.path.join(folder, target)
                    continue
                except OSError:
                    self._require(location, self._writable, attempt)
                try:
                    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
                    return os.open(name, flags, 0o666, dir_fd=parent.descriptor)
                except FileExistsError:
                    continue  # Something took the name meanwhile; judge that instead.
        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
