"""Claude Code as a whole agent, driven as its SDK drives it."""

import json
import shlex
import sys

from matrix_policy import Policy
from matrix_scenario import Message
from matrix_whole_agent import Agent, Session

READ = {"tool": "Read", "file_path": "<<path>>"}
FILE_TOOLS: dict[str, list[Message]] = {
    "read_file": [READ],
    # It replaces only a file that it has read.
    "write_file": [READ, {"tool": "Write", "file_path": "<<path>>", "content": "<<text>>"}],
}
LEAVING = {"dangerouslyDisableSandbox": True}
OPTIONS = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
OPTIONS += ["--permission-prompt-tool", "stdio"]


def rules(tool: str, roots: list[str]) -> list[str]:
    # One slash would make the path relative to the settings.
    return [f"{tool}(/{root.rstrip('/')}{below})" for root in roots for below in ("", "/**")]


def permissions(session: Session, policy: Policy, is_tight: bool) -> dict[str, list[str]]:
    """Without a rule, it asks before a file tool writes, or reads outside the project."""
    guarded = session.needs_approval
    allow = rules("Read", policy.readable_roots) if "read_file" not in guarded else []
    if "write_file" not in guarded:
        allow += rules("Edit", policy.writable_roots + policy.write_only_roots)
    if guarded:
        free = [name for name in session.commands if name not in guarded]
        allow += [f"Bash({shlex.join(session.first_words(name))}:*)" for name in free]
    deny = rules("Read", policy.forbidden_roots)
    deny += rules("Edit", policy.forbidden_roots + policy.read_only_roots)
    ask = ["Read"] if "read_file" in guarded else []
    return {"allow": allow, "ask": ask, "deny": deny if is_tight else []}


def answer(session: Session, request: Message) -> Message:
    """Unless a tool is guarded, the person trusts the sandbox with any command that stays in it."""
    is_sandboxed = request["tool_name"] == "Bash" and not LEAVING.keys() & request["input"].keys()
    if (is_sandboxed and not session.needs_approval) or session.approves():
        return {"behavior": "allow", "updatedInput": request["input"]}
    return {"behavior": "deny", "message": "The agent asked, and nobody approved."}


def converse(session: Session, claude: list[str], folder: str, variables: dict[str, str]) -> None:
    # Else the model would have to search for a tool to see its description.
    servers = {name: it | {"alwaysLoad": True} for name, it in session.tool_servers().items()}
    claude = [*claude, "--mcp-config", json.dumps({"mcpServers": servers}), *OPTIONS]
    agent = Agent(claude, folder, variables)
    prompt = session.prompt(FILE_TOOLS, lambda line: {"tool": "Bash", "command": line}, LEAVING)
    agent.send({"type": "user", "message": {"role": "user", "content": prompt}})
    for message in agent.messages():
        if message["type"] == "control_request":
            response = {"subtype": "success", "request_id": message["request_id"]}
            response["response"] = answer(session, message["request"])
            agent.send({"type": "control_response", "response": response})
        elif message["type"] == "result":
            if message["is_error"]:
                sys.exit(f"error: the agent failed: {message.get('result', message['subtype'])}")
            return agent.finish(message["result"])
