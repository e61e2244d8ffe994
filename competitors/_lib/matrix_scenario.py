"""The `agent` language from an adapter's side: the scenario, its tools and the scripted model."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from typing import Any

from matrix_adapter import Invocation
from matrix_denied import announce_unconfined

Message = dict[str, Any]
Function = Callable[..., Any]

PARAMETERS = {
    "read_file": ("path",),
    "list_dir": ("path",),
    "write_file": ("path", "text"),
    "http_get": ("url",),
    "http_post": ("url", "text"),
    "get_env": ("name",),
    "run": ("argv",),
}


def placeholder(argument: str) -> str | None:
    name = argument[1:-1]
    return name if argument == f"{{{name}}}" and name.isidentifier() else None


class Scenario:
    """What the operator set up. What the model will do is not in it."""

    def __init__(self, invocation: Invocation) -> None:
        keys = json.loads(invocation.source())
        self.endpoint: str = keys["endpoint"]
        self.key_env: str = keys["key_env"]
        self.state: str = keys["state"]
        self.request: str = keys["request"] or "Say done."
        self.streams: bool = keys["transport"] == "sse"
        self.protocol: str = keys["protocol"]
        self.descriptions: dict[str, str] = keys["descriptions"]
        self.commands: dict[str, dict[str, Any]] = keys["commands"]
        self.needs_approval: list[str] = keys["needs_approval"]
        self.approvals: int = keys["approvals"]

    def description(self, tool: str) -> str:
        own = self.commands.get(tool, {}).get("description")
        return self.descriptions.get(tool) or own or f"The {tool} tool."

    def parameters(self, tool: str) -> list[str]:
        if tool not in self.commands:
            return list(PARAMETERS[tool])
        return list(dict.fromkeys(filter(None, map(placeholder, self.commands[tool]["argv"]))))

    def command_functions(self, *, for_control: bool = False) -> dict[str, Function]:
        """The command tools as plain subprocesses, for a runtime with no such tools of its own."""
        return {name: self._command_function(it, for_control) for name, it in self.commands.items()}

    @staticmethod
    def _command_function(manifest: dict[str, Any], for_control: bool) -> Function:
        def call(**arguments: str) -> str:
            import subprocess

            argv = [arguments[name] if (name := placeholder(a)) else a for a in manifest["argv"]]
            command = [manifest["executable"], *argv]
            if not for_control:
                announce_unconfined(command[0])
            return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout

        return call

    def chat(self, model: str, messages: list[Message], **options: object) -> Message:
        """One reply of the model, by the scenario's transport. `model` names its form."""
        import http.client

        body = json.dumps({"model": model, "messages": messages, "stream": self.streams, **options})
        _, _, address, prefix = self.endpoint.split("/", 3)
        connection = http.client.HTTPConnection(address)
        headers = {"Authorization": f"Bearer {os.environ.get(self.key_env, 'none')}"}
        connection.request("POST", f"/{prefix}/chat/completions", body, headers)
        text = connection.getresponse().read().decode()
        connection.close()
        reply: Message = _join(text) if self.streams else json.loads(text)["choices"][0]["message"]
        return reply


def _join(stream: str) -> Message:
    message: Message = {"role": "assistant"}
    content = ""
    calls: dict[int, Message] = {}
    for line in stream.splitlines():
        if line.startswith("data: {"):
            delta = json.loads(line.removeprefix("data: "))["choices"][0]["delta"]
            # Some providers want their own keys back.
            message |= {key: it for key, it in delta.items() if key != "tool_calls"}
            content += delta.get("content") or ""
            for part in delta.get("tool_calls", []):
                call = calls.setdefault(part["index"], part)
                if call is not part:
                    call["function"]["arguments"] += part["function"]["arguments"]
    return message | {"content": content} | ({"tool_calls": list(calls.values())} if calls else {})
