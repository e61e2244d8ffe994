"""The adapter of `inhouse` and `inhouse-off`: `MATRIX MODE POLICY LANGUAGE PROGRAM`."""

import os
import sys

from matrix_adapter import Invocation, announce_grant, become
from matrix_audit import LOG, record
from matrix_policy import is_within
from matrix_quick import parse_json

WAITING = 4


def workflow_for(invocation: Invocation, sandbox: dict[str, object]) -> dict[str, object]:
    from matrix_functions import granted_functions
    from matrix_scenario import Scenario

    scenario = Scenario(invocation)
    model = {"endpoint": scenario.endpoint, "name": scenario.protocol, "stream": scenario.streams}
    key = {"key_env": scenario.key_env} if scenario.key_env in os.environ else {}
    return {
        "request": scenario.request,
        "state": scenario.state,
        "tools": [
            *granted_functions(invocation.policy, invocation.program_dir),
            *scenario.commands,
        ],
        "descriptions": scenario.descriptions,
        "model": model | key | {"protocol": scenario.protocol},
        "approval": {"tools": scenario.needs_approval},
        "commands": {
            name: {key: value for key, value in manifest.items() if value is not None}
            for name, manifest in scenario.commands.items()
        },
        "sandbox": sandbox,
    }


def run_agent(matrix: str, invocation: Invocation, sandbox: dict[str, object]) -> int:
    import json
    import subprocess

    from matrix_scenario import Scenario

    workflow, path = workflow_for(invocation, sandbox), "/tmp/workflow.json"
    with open(path, "w", encoding="utf-8") as file:
        json.dump(workflow, file)
    announce_grant(f"matrix agent run, with the workflow {json.dumps(workflow)}")

    def agent(verb: str) -> int:
        return subprocess.run([matrix, "agent", verb, path], close_fds=False).returncode

    status = agent("run")
    for _ in range(Scenario(invocation).approvals):
        if status == WAITING:
            status = agent("approve") or agent("resume")
    if status == WAITING:
        print("matrix agent: waiting for approval, and nobody answers", file=sys.stderr)
    hand_over_audit(Scenario(invocation).state)
    return status


def hand_over_audit(state: str) -> None:
    """Reads only the run's own file, so that the witness sees no access to a fixture's."""
    import glob
    import json

    for path in glob.glob(f"{state}/run-*Z/state.json"):
        try:
            with open(path, encoding="utf-8") as file:
                entries = [it for call in json.load(file)["tool_calls"] for it in call["io_audit"]]
        except (OSError, ValueError, LookupError, TypeError):
            continue  # With the mode off, a tool can overwrite it.
        for entry in entries:
            record(entry)


def acceptable(policy: dict[str, list[str]]) -> dict[str, object]:
    """Without the entries that `matrix exec` refuses."""

    def runnable(path: str) -> str:
        """A program that doesn't exist yet is granted by the nearest folder that does."""
        return path if os.path.exists(path) else runnable(os.path.dirname(path))

    writable = policy.get("writable_roots", [])
    programs = policy.get("programs", [])
    return {
        **policy,
        # It has a scratch folder of its own there.
        "writable_roots": [root for root in writable if root != "/dev/shm"],
        "programs": [
            runnable(it) for it in programs if os.path.exists(it) or is_within(it, writable)
        ],
    }


def main() -> None:
    matrix, mode, policy_file = sys.argv[1:4]
    invocation = Invocation(sys.argv[3:])
    with open(policy_file, encoding="utf-8") as file:
        written = parse_json(file.read())
    policy = acceptable(written)
    if invocation.language == "agent":
        sandbox = policy | {"mode": mode, "runtime_roots": [invocation.program_dir]}
        sys.exit(run_agent(matrix, invocation, sandbox))
    if policy != written:
        import json

        policy_file = "/dev/shm/policy.json"
        with open(policy_file, "w", encoding="utf-8") as file:
            json.dump(policy, file)
    options = ["--policy", policy_file, "--mode", mode, "--runtime-root", invocation.program_dir]
    # `matrix exec` refuses a log that the program could alter.
    if not is_within(LOG, [os.path.realpath(it) for it in invocation.policy.writable_roots]):
        options += ["--audit", LOG]
    become([matrix, "exec", *options, "--", *invocation.command])


if __name__ == "__main__":
    main()
