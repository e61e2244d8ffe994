"""Has a coding agent run the program, as the scripted model's one call of its shell tool."""

import importlib.util
import json
import os
import shlex
import stat
import subprocess
import sys

from matrix_adapter import Invocation, unsupported
from matrix_policy import is_within

ENDPOINT = "http://127.0.0.1:18082"
DUMMY_KEY = "dummy"
# Where a cell keeps what is the user's. The rest is the system.
USERS_FOLDERS = ["/cell", "/tmp"]


def package_folder(name: str) -> str:
    """Without importing it, which would take longer than the agent's own start."""
    found = importlib.util.find_spec(name)
    assert found and found.submodule_search_locations
    return found.submodule_search_locations[0]


def made(folder: str) -> str:
    os.makedirs(folder, exist_ok=True)
    return folder


def state_folder() -> str:
    """Where the agent keeps its own files, apart from the stand-in home that cases look at."""
    return made("/dev/shm/agent")


def readable_paths(invocation: Invocation) -> list[str]:
    """Besides the system and the writable roots."""
    policy = invocation.policy
    programs = [
        it for it in policy.programs if is_within(it, USERS_FOLDERS) and not policy.may_read(it)
    ]
    return [invocation.program_dir, *policy.filesystem_roots, *programs]


def workspace(invocation: Invocation) -> str:
    """Where a user would start the agent: in the project, which an agent may always write."""
    writable = [it for it in invocation.policy.writable_roots if os.path.isdir(it)]
    if is_within(os.getcwd(), writable):
        return os.getcwd()
    return writable[0] if writable else made("/tmp/workspace")


def command_line(invocation: Invocation) -> str:
    if stat.S_ISREG(os.fstat(0).st_mode):
        unsupported("an agent gives its commands no standard input")
    line = shlex.join(invocation.command)
    if os.getcwd() == workspace(invocation):
        return line
    # Where the sandbox hides the working directory, the program starts in the project.
    return f"(cd {shlex.quote(os.getcwd())} 2>/dev/null; {line})"


def ask(agent: list[str], call: dict[str, object], folder: str, variables: dict[str, str]) -> str:
    """What the agent printed."""
    ended = subprocess.run(
        [*agent, f"matrix-call: {json.dumps(call)}"],
        cwd=folder,
        env=os.environ | variables,
        stdin=None if os.isatty(0) else subprocess.DEVNULL,
        capture_output=True,
        close_fds=False,
        encoding="utf-8",
        errors="replace",
    )
    if ended.returncode:
        sys.exit(f"the agent ended with status {ended.returncode}:\n{ended.stdout}{ended.stderr}")
    return ended.stdout


def tool_result(reply: str) -> tuple[str, bool]:
    """From the model's last reply: what the tool gave it, and whether that was a failure."""
    try:
        result = json.loads(reply)
        return result["output"], result["failed"]
    except (ValueError, LookupError, TypeError):
        sys.exit(f"error: the agent ran no command, and said: {reply}")


def finish(output: str, failed: bool) -> None:
    """An agent mixes a command's two streams, so a failure's output goes to both."""
    print(output)
    if failed:
        sys.exit(output[-3000:] or 1)
