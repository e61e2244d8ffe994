"""Runs a program in smolagents' `LocalPythonExecutor`, or a scenario in its `CodeAgent`."""

import gc
import inspect
import sys
from typing import Any

import quick_import
from matrix_adapter import Invocation, announce_grant
from matrix_functions import granted_functions
from matrix_policy import Policy


def settings(policy: Policy, executor_class: type) -> dict[str, Any]:
    """An absent limit means none, so the executor's default limits are lifted."""
    time_ms, output_kb = policy.time_limit_ms, policy.output_limit_kb
    wanted = {
        "additional_authorized_imports": policy.modules,
        "max_print_outputs_length": sys.maxsize if output_kb is None else output_kb * 1024,
        "timeout_seconds": None if time_ms is None else time_ms / 1000,
    }
    # Older releases have no timeout.
    known = inspect.signature(executor_class).parameters
    return {name: value for name, value in wanted.items() if name in known}


def worded(error: Exception) -> str:
    """The cause gets a line of its own, apart from the source that the message quotes."""
    return f"{type(error).__name__}: {error}".replace("' due to: ", "'\ndue to: ", 1)


def main() -> None:
    invocation = Invocation(sys.argv[1:])
    # What imports make lives to the end, so there is nothing to collect.
    gc.disable()
    quick_import.load(invocation.policy, with_agents=invocation.language == "agent")
    from smolagents.local_python_executor import LocalPythonExecutor

    gc.freeze()
    gc.enable()
    functions = granted_functions(invocation.policy, invocation.program_dir)
    chosen = settings(invocation.policy, LocalPythonExecutor)
    arguments = ", ".join(f"{name}={value}" for name, value in chosen.items())
    # As under CPython, a module beside the program can be imported, if it is authorized.
    sys.path.insert(0, invocation.program_dir)
    executor = LocalPythonExecutor(**chosen)
    executor.authorized_imports.sort()  # Refusals quote this list, which is made from a set.
    if invocation.language == "agent":
        from code_agent import run_agent
        from matrix_scenario import Scenario

        scenario = Scenario(invocation)
        functions |= scenario.command_functions()
        announce_grant(f"CodeAgent(LocalPythonExecutor({arguments})), tools={sorted(functions)}")
        run_agent(scenario, functions, executor, worded)
        return
    announce_grant(f"LocalPythonExecutor({arguments}), tools={sorted(functions)}")
    executor.send_tools(functions)
    try:
        executor(invocation.source())
    except Exception as error:
        sys.exit(worded(error))
    finally:
        # The executor collects what is printed; `CodeAgent` shows it after a failure too.
        print(executor.state.get("_print_outputs", ""), end="", flush=True)


if __name__ == "__main__":
    main()
