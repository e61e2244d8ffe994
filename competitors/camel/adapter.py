"""Runs a program as a plan in the copy of CaMeL's reference interpreter that the user supplied."""

import gc
import sys

from matrix_adapter import Invocation, announce_grant
from matrix_confidential import LabelledFunctions
from supplied_copy import source_folder


def announce(invocation: Invocation, tools: list[str]) -> None:
    non_public = invocation.policy.confidential
    announce_grant(f"MetadataEvalMode.STRICT, tools={tools}, non-public={non_public}")


def main() -> None:
    invocation = Invocation(sys.argv[2:])
    sys.path.insert(0, source_folder(sys.argv[1]))
    # The imports make many objects and no garbage: collecting them only slows start and exit.
    gc.disable()
    from reference import Interpreter, Policies, host_tools

    gc.freeze()
    gc.enable()
    try:
        if invocation.language == "agent":
            from matrix_planner import QUARANTINED, Planner
            from reference_agent import run_agent

            planner = Planner(invocation)
            announce(invocation, [*planner.names, *planner.commands, QUARANTINED])
            run_agent(planner)
        else:
            functions = LabelledFunctions(invocation.policy, invocation.program_dir)
            announce(invocation, functions.names)
            Interpreter(host_tools(functions), Policies()).run(invocation.source())
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    main()
