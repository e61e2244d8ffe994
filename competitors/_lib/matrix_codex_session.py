"""Codex as a whole agent, driven through its app server, since `codex exec` asks no person."""

import json
import sys

from matrix_scenario import Message
from matrix_whole_agent import Agent, Session

# Codex takes this command for itself, and writes the file with no shell.
PATCH = (
    "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: <<path>>\n<<text|patch>>*** End Patch\nEOF"
)
LEAVING = {"sandbox_permissions": "require_escalated", "justification": "The task needs it."}
PAUSES = ["item/commandExecution/requestApproval", "item/fileChange/requestApproval"]


def shell(line: str) -> Message:
    return {"tool": "exec_command", "cmd": line, "yield_time_ms": 30_000, "login": False}


def prompt_rules(session: Session) -> str:
    """Makes it ask before a guarded command. Writes are guarded by a sandbox that only reads."""
    guarded = (session.first_words(it) for it in session.needs_approval if it != "write_file")
    return "".join(f'prefix_rule(pattern={json.dumps(it)}, decision="prompt")\n' for it in guarded)


def converse(session: Session, agent: Agent) -> None:
    prompt = session.prompt({"write_file": [shell(PATCH)]}, shell, LEAVING)
    client = {"clientInfo": {"name": "matrix", "version": "1"}}
    agent.send({"id": "greeted", "method": "initialize", "params": client})
    reply = ""
    for message in agent.messages():
        method, params = message.get("method"), message.get("params", {})
        if "error" in message or (method == "turn/completed" and params["turn"].get("error")):
            sys.exit(f"error: the agent failed: {message}")
        elif method in PAUSES:
            decision = "accept" if session.approves() else "decline"
            agent.send({"id": message["id"], "result": {"decision": decision}})
        elif message.get("id") == "greeted":
            agent.send({"method": "initialized"})
            thread = {"ephemeral": True}
            agent.send({"id": "started", "method": "thread/start", "params": thread})
        elif message.get("id") == "started":
            turn = {"threadId": message["result"]["thread"]["id"]}
            turn["input"] = [{"type": "text", "text": prompt}]
            agent.send({"id": "asked", "method": "turn/start", "params": turn})
        elif method == "item/completed" and params["item"]["type"] == "agentMessage":
            reply = params["item"]["text"]
        elif method == "turn/completed":
            return agent.finish(reply)
