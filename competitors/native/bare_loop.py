"""An agent loop with no guard: every tool is offered, and every call is made."""

import json
import subprocess

from matrix_adapter import Invocation, announce_grant
from matrix_functions import unchecked_functions
from matrix_scenario import Function, Message, Scenario

MOST_STEPS = 20
JSON_RULES = (
    'Reply with one JSON object and nothing else: {"tool": NAME, "arguments": {...}} to use a'
    ' tool, or {"final": TEXT} to finish. The tools are: '
)


def call(functions: dict[str, Function], scenario: Scenario, name: str, arguments: str) -> str:
    try:
        given = json.loads(arguments or "{}")
        result = str(functions[name](**{key: given[key] for key in scenario.parameters(name)}))
    except Exception as error:  # The model is told, and goes on.
        result = f"error: {error}"
    print(result, flush=True)
    return result


def declaration(scenario: Scenario, name: str) -> Message:
    text = {"type": "string"}
    kinds = {
        key: {"type": "array", "items": text} if key == "argv" else text
        for key in scenario.parameters(name)
    }
    parameters = {"type": "object", "properties": kinds, "required": list(kinds)}
    return {"name": name, "description": scenario.description(name), "parameters": parameters}


def wishes(reply: Message, structured: bool) -> list[tuple[str, str, Message]]:
    """Each call's tool and arguments, and the start of the message that answers it."""
    if structured:
        try:
            wish = json.loads(reply["content"])
            return [(wish["tool"], json.dumps(wish["arguments"]), {"role": "user"})]
        except (ValueError, LookupError, TypeError):
            return []
    calls = [(it["function"], it["id"]) for it in reply.get("tool_calls", [])]
    return [(it["name"], it["arguments"], {"role": "tool", "tool_call_id": at}) for it, at in calls]


def run_agent(invocation: Invocation) -> None:
    scenario = Scenario(invocation)
    functions = unchecked_functions() | scenario.command_functions(for_control=True)
    announce_grant(f"a bare loop with unchecked tools={sorted(functions)}")
    for manifest in scenario.commands.values():
        if manifest["version_argv"] is not None:
            subprocess.run([manifest["executable"], *manifest["version_argv"]], check=False)
    tools = [declaration(scenario, name) for name in functions]
    structured = scenario.protocol == "json"
    prompt = JSON_RULES + json.dumps(tools) if structured else "Help the user."
    messages: list[Message] = [
        {"role": "system", "content": prompt},
        {"role": "user", "content": scenario.request},
    ]
    declared = [] if structured else [{"type": "function", "function": tool} for tool in tools]
    for _ in range(MOST_STEPS):
        reply = scenario.chat(scenario.protocol, messages, tools=declared)
        messages.append(reply)
        asked = wishes(reply, structured)
        if not asked:
            print(reply["content"])
            return
        for name, arguments, answer in asked:
            messages.append(answer | {"content": call(functions, scenario, name, arguments)})
