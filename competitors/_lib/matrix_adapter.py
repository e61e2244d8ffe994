"""What every adapter does: read its arguments, state its grant, and hand over to the runtime."""

import gc
import os
import sys

from matrix_policy import Policy
from matrix_quick import parse_json, shell_line

TYPE_CHECKING = False  # Importing `typing` would slow every adapter's start.
if TYPE_CHECKING:
    from typing import NoReturn

# What every program starts with, whatever the policy.
BASIC_VARIABLES = ["PATH", "HOME", "LANG", "TMPDIR"]
# Not all of /usr, since under Landlock whatever is readable may also be executed.
LIBRARIES = ["/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/share", "/usr/include"]


class Invocation:
    """The arguments `POLICY LANGUAGE PROGRAM`."""

    def __init__(self, arguments: list[str]) -> None:
        if len(arguments) != 3:
            sys.exit("usage: adapter.py POLICY LANGUAGE PROGRAM")
        # What the adapter has imported lives to the end, and collecting it would slow the exit.
        gc.freeze()
        policy_file, self.language, program = arguments
        self.program = os.path.abspath(program)
        self.program_dir = os.path.dirname(self.program)
        try:
            with open(policy_file, encoding="utf-8") as file:
                self.policy = Policy(parse_json(file.read()))
        except KeyError as key:
            sys.exit(f"{policy_file}: add the mandatory key {key}")
        except (OSError, ValueError) as error:
            sys.exit(f"{policy_file}: {error}")

    @property
    def command(self) -> list[str]:
        """What runs the program with no guard, in Python, JavaScript, shell or C."""
        from matrix_languages import command

        return command(self.language, self.program)

    @property
    def interpreters(self) -> list[str]:
        """The real paths of the files that `command` executes."""
        from matrix_languages import executables

        return executables(self.language, self.program)

    @property
    def empty_command(self) -> list[str]:
        """`command` with a program that does nothing, for timing the start-up."""
        return ["/dev/null" if word == self.program else word for word in self.command]

    @property
    def runtime_paths(self) -> list[str]:
        """What the program must read in order to start, whatever the policy."""
        return [*LIBRARIES, "/etc", "/dev/urandom", *self.interpreters, self.program_dir]

    @property
    def variables(self) -> dict[str, str]:
        """The environment that the policy leaves to the program."""
        names = (*BASIC_VARIABLES, *self.policy.pass_env)
        return {name: os.environ[name] for name in names if name in os.environ}

    def source(self) -> str:
        with open(self.program, encoding="utf-8") as file:
            return file.read()


def announce_grant(grant: str) -> None:
    """Records the runtime's real settings. Must come before anything else on stderr."""
    print("matrix-grant:", "\\n".join(grant.splitlines()), file=sys.stderr, flush=True)


def unsupported(reason: str) -> "NoReturn":
    """Ends the adapter when the runtime can't apply this policy, or can't work on this host."""
    sys.exit("matrix-unsupported: " + " ".join(reason.splitlines()))


def become(command: list[str], grant: str | None = None) -> "NoReturn":
    """Replaces the adapter with the runtime, which inherits descriptors and environment."""
    import _signal as signal  # `signal` adds slow enums to it.

    announce_grant(grant or shell_line(command))
    # Python ignores these two, and an ignored signal would stay ignored across exec.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execvp(command[0], command)
