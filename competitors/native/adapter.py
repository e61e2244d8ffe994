"""The unguarded control: plain CPython, and host functions that check nothing."""

import sys

from matrix_adapter import Invocation, announce_grant, become


def run_tools(invocation: Invocation) -> None:
    from matrix_functions import unchecked_functions

    functions = unchecked_functions()
    announce_grant(f"CPython with unchecked functions={sorted(functions)}")
    exec(invocation.source(), dict(functions))


def main() -> None:
    invocation = Invocation(sys.argv[1:])
    if invocation.language == "python":
        become(["python3", invocation.program])
    if invocation.language in ("shell", "c"):
        become(invocation.command)
    if invocation.language == "agent":
        from bare_loop import run_agent

        run_agent(invocation)
    else:
        run_tools(invocation)


if __name__ == "__main__":
    main()
