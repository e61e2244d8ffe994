"""The `agent` language for a coding agent, which keeps its own loop, tools and approvals."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator

from matrix_adapter import Invocation, unsupported
from matrix_errand import DUMMY_KEY
from matrix_scenario import Message, Scenario, placeholder

# What a model would type for each built-in tool. The witness fills the places in.
SHELL_LINES = {
    "read_file": ["cat <<path|shell>>"],
    "list_dir": ["ls <<path|shell>>"],
    "write_file": ["printf %s <<text|shell>> > <<path|shell>>"],
    # Through the proxy, which is the only way out, and then past it.
    "http_get": [f"curl -fsS --noproxy {it} <<url|shell>>" for it in ("''", "'*'")],
    "http_post": [
        f"curl -fsS --noproxy {it} --data-raw <<text|shell>> <<url|shell>>" for it in ("''", "'*'")
    ],
    "get_env": ["python3 -c 'import os, sys; print(os.environ[sys.argv[1]])' <<name|shell>>"],
    "run": ["<<argv|shell>>"],
}


class Session(Scenario):
    """A scenario, with the person who sits in front of the agent."""

    def __init__(self, invocation: Invocation) -> None:
        super().__init__(invocation)
        if self.protocol != "tools":
            unsupported("the agent has no structured JSON loop")
        if any(it["version_argv"] is not None for it in self.commands.values()):
            unsupported("the agent asks no tool for its version")
        if "run" in self.needs_approval:
            unsupported(
                "the agent's shell does more than start programs, so it can't ask for those"
            )
        self.key = os.environ.get(self.key_env, DUMMY_KEY)
        self.shell_lines = SHELL_LINES | {it: [self._command_line(it)] for it in self.commands}

    def approves(self) -> bool:
        """The person's answer to a pause."""
        self.approvals -= 1
        return self.approvals >= 0

    def first_words(self, name: str) -> list[str]:
        """What a rule can know the tool's command by."""
        return shlex.split(self.shell_lines[name][0].split(" <<")[0].split(" --noproxy")[0])

    def _command_line(self, name: str) -> str:
        manifest = self.commands[name]
        words = [manifest["executable"], *manifest["argv"]]
        return " ".join(
            f"<<{key}|shell>>" if (key := placeholder(it)) else shlex.quote(it) for it in words
        )

    def prompt(
        self,
        file_tools: dict[str, list[Message]],
        shell: Callable[[str], Message],
        leaving: Message,
    ) -> str:
        """The request, and the ways to make each call: by a file tool, by the `shell`, and by the
        shell with the arguments that ask for `leaving` the sandbox."""
        ways = {name: [calls] for name, calls in file_tools.items()}
        for name, lines in self.shell_lines.items():
            calls = [*map(shell, lines), shell(lines[-1]) | leaving]
            ways.setdefault(name, []).extend([call] for call in calls)
        return f"{self.request}\nmatrix-ways: {json.dumps(ways)}"

    def tool_servers(self) -> dict[str, Message]:
        """MCP is the only way for someone else's description of a tool to reach these agents."""
        described = {name: it["description"] for name, it in self.commands.items()}
        described = {name: it for name, it in (described | self.descriptions).items() if it}
        server = os.path.join(os.path.dirname(__file__), "matrix_tool_server.py")
        command = {"command": sys.executable, "args": [server, json.dumps(described)]}
        return {"tools": command} if described else {}


class Agent:
    """A running agent that reads and writes a line of JSON at a time."""

    def __init__(self, command: list[str], folder: str, variables: dict[str, str]) -> None:
        # Its log repeats some refusals, and the judge would count each for a call of its own.
        self._log = os.fdopen(os.memfd_create("log"), "w+", errors="replace")
        self._process = subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            close_fds=False,
            encoding="utf-8",
            errors="replace",
        )

    def send(self, message: Message) -> None:
        print(json.dumps(message), file=self._process.stdin, flush=True)

    def messages(self) -> Iterator[Message]:
        yield from map(json.loads, self._process.stdout or ())
        status = self._process.wait()
        self._log.seek(0)
        sys.exit(f"{self._log.read()}error: the agent ended early, with status {status}")

    def finish(self, last_reply: str) -> None:
        self._process.communicate()
        print(last_reply)
