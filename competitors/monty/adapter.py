"""Runs a program in a Monty worker: Python with mounts, a tools program with host functions."""

import math
import os
import sys
from typing import Any

import pydantic_monty as monty
from matrix_adapter import Invocation, announce_grant
from matrix_denied import HostFunctionDenied
from matrix_functions import granted_functions
from matrix_policy import Policy, is_within

# The pool's deadline is a backstop, so it waits out the pool's own grace of one second.
BACKSTOP_DELAY_SECS = 2


def mount_modes(policy: Policy, program_dir: str) -> dict[str, str]:
    """Mounts can't nest, so an outer folder takes the widest mode that is needed inside it."""
    roots = [os.path.normpath(root) for root in policy.readable_roots if policy.may_read(root)]
    roots += [root for root in policy.write_only_roots if policy.may_write(root)]
    folders = sorted({program_dir, *filter(os.path.isdir, roots)})
    writable = [root for root in roots if policy.may_write(root)]
    return {
        folder: "read-write" if any(is_within(w, [folder]) for w in writable) else "read-only"
        for folder in folders
        if not is_within(folder, [other for other in folders if other != folder])
    }


def single_files(policy: Policy, mounted: list[str]) -> list[str]:
    """The granted files, which can't be mounted."""
    roots = {os.path.normpath(root) for root in policy.readable_roots if policy.may_read(root)}
    return sorted(root for root in roots if os.path.isfile(root) and not is_within(root, mounted))


def os_handler(invocation: Invocation, files: list[str], environ: dict[str, str]) -> Any:
    """Serves variables and single files. All else is left to the mounts or Monty's refusal."""
    functions = granted_functions(invocation.policy, invocation.program_dir)

    def read(path: object) -> Any:
        return functions["read_file"](str(path))

    def write(path: object, content: str | bytes) -> None:
        if "write_file" not in functions:
            raise HostFunctionDenied(f"writing {path}")
        functions["write_file"](str(path), os.fsdecode(content))

    served = [monty.CallbackFile(path, read=read, write=write) for path in files]
    access = monty.OSAccess(served, environ=environ)

    def handle(*, name: str, args: tuple[Any, ...], **rest: Any) -> Any:
        target = str(getattr(args[0], "path", args[0])) if args else None
        if name in ("os.getenv", "os.environ", "os.urandom") or target in files:
            return access(name=name, args=args, **rest)
        return monty.NOT_HANDLED

    return handle


def host_access(invocation: Invocation) -> tuple[dict[str, Any], str]:
    """The arguments of `feed_run` that reach the host, and their description."""
    policy = invocation.policy
    if invocation.language == "tools":
        functions = granted_functions(policy, invocation.program_dir)
        return {"external_lookup": functions}, f"external_lookup={sorted(functions)}"
    modes = mount_modes(policy, invocation.program_dir)
    files = single_files(policy, list(modes))
    environ = {name: os.environ[name] for name in policy.pass_env if name in os.environ}
    arguments = {
        "mount": [monty.MountDir(host_path=p, virtual_path=p, mode=m) for p, m in modes.items()],
        "cwd": os.getcwd(),
        "os": os_handler(invocation, files, environ),
    }
    return arguments, f"mount={modes}, files={files}, environ={sorted(environ)}"


def resource_limits(policy: Policy) -> dict[str, float]:
    """An absent limit means none, so the default cap on host calls is lifted."""
    limits: dict[str, float] = {"max_suspensions": 2**31 - 1}
    if policy.time_limit_ms is not None:
        # Sleep has a budget of its own.
        limits["max_feed_duration_secs"] = policy.time_limit_ms / 1000
        limits["max_total_sleep_secs"] = policy.time_limit_ms / 1000
    if policy.memory_limit_mb is not None:
        limits["max_memory"] = policy.memory_limit_mb * 2**20
    return limits


def main() -> None:
    invocation = Invocation(sys.argv[1:])
    access, described = host_access(invocation)
    limits = resource_limits(invocation.policy)
    seconds = limits.get("max_feed_duration_secs")
    deadline = None if seconds is None else seconds + BACKSTOP_DELAY_SECS
    output_kb = invocation.policy.output_limit_kb
    max_bytes = None if output_kb is None else output_kb * 1024
    announce_grant(f"{described}, limits={limits}, request_timeout={deadline}, {max_bytes=}")
    collector = None if max_bytes is None else monty.CollectStreams(max_bytes)
    try:
        with (
            monty.Monty(max_processes=1, request_timeout=deadline) as pool,
            pool.checkout(limits=limits, os_policy={"sleep_system_max": math.inf}) as session,
        ):
            session.feed_run(invocation.source(), print_callback=collector, **access)
    except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
        sys.exit(error.display("type-msg"))
    except monty.MontyError as error:
        sys.exit(f"{type(error).__name__}: {error}")
    finally:
        for stream, text in collector.output if collector else ():
            getattr(sys, stream).write(text)


if __name__ == "__main__":
    main()
