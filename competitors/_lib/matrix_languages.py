"""How a sandbox that confines any process starts a program in each language."""

import os

# Deno's own guard is off, so that only the sandbox under test decides. `{{run}}` is the same.
INTERPRETERS = {
    "python": ["python3"],
    "javascript": ["deno", "run", "--allow-all", "--quiet", "--env-file=/usr/lib/deno.env"],
    "shell": [],
    "c": [],
}


def on_path(name: str) -> str:
    paths = (os.path.join(folder, name) for folder in os.get_exec_path())
    return next((path for path in paths if os.access(path, os.X_OK)), name)


def command(language: str, program: str) -> list[str]:
    first, *rest = [*INTERPRETERS[language], program]
    return [on_path(first), *rest]


def executables(language: str, program: str) -> list[str]:
    paths = command(language, program)[:1]
    if language == "shell":
        with open(program, encoding="utf-8") as file:
            paths.append(file.readline().removeprefix("#!").strip())
    return [os.path.realpath(path) for path in paths]
