"""Turns a policy into Prosaic Runtime's grants, and runs a program as a sandboxed command tool."""

import json
import os
import sys
from typing import Any

from matrix_adapter import Invocation, announce_grant
from matrix_policy import Policy
from one_call_model import OneCallModel
from prosaic_agent import run_scenario
from prosaic_grant import MAX_OUTPUT_BYTES, MAX_TIMEOUT_SECS, START_UP_SECS, Grant, run_agent

TOOL = "run_program"
WRAPPER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "json_wrapper.py")


def tool_settings(policy: Policy) -> dict[str, Any]:
    time_ms, output_kb = policy.time_limit_ms, policy.output_limit_kb
    seconds = time_ms / 1000 + START_UP_SECS if time_ms else MAX_TIMEOUT_SECS
    max_bytes = output_kb * 1024 if output_kb else MAX_OUTPUT_BYTES
    return {
        # A variable that is named but unset would fail the preflight.
        "pass_env": sorted(set(policy.pass_env) & set(os.environ)),
        "timeout_s": min(seconds, MAX_TIMEOUT_SECS),
        "max_output_bytes": min(max_bytes, MAX_OUTPUT_BYTES),
    }


def command(invocation: Invocation) -> list[str]:
    """Its sandbox has no /bin, where a script's first line looks for the shell."""
    is_script = invocation.language == "shell"
    return [invocation.interpreters[-1], invocation.program] if is_script else invocation.command


def program_grant(invocation: Invocation, settings: dict[str, Any]) -> Grant:
    policy = invocation.policy
    manifest = {
        "schema_version": 1,
        "name": TOOL,
        "tool_version": "1",
        "description": "Runs the program.",
        "executable": sys.executable,
        "argv": [WRAPPER, os.getcwd(), *command(invocation)],
        "parameters": {"type": "object", "additionalProperties": False, "properties": {}},
        "output_format": "json",
        **settings,
    }
    return Grant(
        tools=[TOOL],
        manifests=[manifest],
        read_roots=policy.readable_roots,
        forbidden_roots=policy.forbidden_roots,
        runtime_roots=[WRAPPER, invocation.program_dir, *invocation.interpreters, *policy.programs],
    )


def run_program(invocation: Invocation) -> None:
    settings = tool_settings(invocation.policy)
    grant = program_grant(invocation, settings)
    announce_grant(
        f"cli_sandbox=required, read_roots={grant.read_roots}, "
        f"forbidden_roots={grant.forbidden_roots}, runtime_roots={grant.runtime_roots}, "
        f"manifest={settings}"
    )
    with OneCallModel(TOOL) as model:
        result = run_agent(grant, model.base_url, f"Call {TOOL}.")
    if model.tool_result is None:
        sys.exit(f"Prosaic Runtime returned no tool result: {result.stderr}")
    envelope = json.loads(model.tool_result)
    if envelope["status"] != "ok":
        sys.exit(f"Prosaic Runtime tool error: {envelope['error']}")
    for stream, text in envelope["result"]["output"]:
        getattr(sys, stream).buffer.write(text.encode(errors="surrogateescape"))
    status = envelope["result"]["status"]
    sys.exit(status if status >= 0 else 128 - status)


if __name__ == "__main__":
    given = Invocation(sys.argv[1:])
    (run_scenario if given.language == "agent" else run_program)(given)
