"""Runs in an image's Python, from outside the image: `describe ROOT`, `compile ROOT` or
`bytecode ROOT FOLDER PLACE`.
"""

import importlib.util
import json
import marshal
import os
import py_compile
import site
import sys
import warnings

UNCHECKED_HASH_FLAGS = (1).to_bytes(4, "little")


def in_image(path: str, root: str) -> str:
    return "/" + os.path.relpath(path, root)


def glibc_minor() -> "int | None":
    try:
        return int(str(os.confstr("CS_GNU_LIBC_VERSION")).split(".")[1])
    except (OSError, ValueError, IndexError):
        return None


def describe(root: str) -> None:
    folder = in_image(site.getsitepackages()[0], root)
    print(json.dumps({"version": sys.version_info[:3], "glibc": glibc_minor(), "site": folder}))


def is_compiled(source: str, real: str) -> bool:
    with open(real, "rb") as file:
        digest = importlib.util.source_hash(file.read())
    try:
        with open(importlib.util.cache_from_source(source), "rb") as file:
            return file.read(16) == importlib.util.MAGIC_NUMBER + UNCHECKED_HASH_FLAGS + digest
    except OSError:
        return False


def real_file(path: str, root: str) -> "str | None":
    """Debian's `sitecustomize.py`, which every start imports, is a link into `/etc`."""
    if os.path.islink(path) and os.path.isabs(target := os.readlink(path)):
        path = root + target
    real = os.path.realpath(path)
    return real if real.startswith(f"{root}/") and os.path.isfile(real) else None


def compile_folder(top: str, root: str) -> None:
    for folder, _, names in os.walk(top):
        # Seen from here, a symlink may lead out of the image.
        if os.path.realpath(f"{folder}/__pycache__") != f"{folder}/__pycache__":
            continue
        for source in (f"{folder}/{name}" for name in names if name.endswith(".py")):
            real = real_file(source, root)
            if real is None or is_compiled(source, real):
                continue
            # Unchecked bytecode survives new timestamps. It is written by rename, which leaves a
            # hard-linked parent alone. A file that does not compile is reported and passed over.
            py_compile.compile(
                real,
                cfile=importlib.util.cache_from_source(source),
                dfile=in_image(source, root),
                invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH,
            )


def compile_all(root: str) -> None:
    warnings.simplefilter("ignore")
    for top in [os.path.dirname(os.__file__), *site.getsitepackages()]:
        compile_folder(top, root)


def print_bytecode(_root: str, top: str, place: str) -> None:
    """That of a folder which cells have at `place`, by file name and in hexadecimal."""
    compiled = {}
    for folder, _, names in os.walk(top):
        for source in (f"{folder}/{name}" for name in names if name.endswith(".py")):
            name = os.path.relpath(source, top)
            with open(source, "rb") as file:
                text = file.read()
            try:
                code = compile(text, f"{place}/{name}", "exec", dont_inherit=True)
            except (SyntaxError, ValueError):
                continue  # The cell that imports it will say so.
            head = importlib.util.MAGIC_NUMBER + UNCHECKED_HASH_FLAGS
            bytecode = head + importlib.util.source_hash(text) + marshal.dumps(code)
            compiled[importlib.util.cache_from_source(name)] = bytecode.hex()
    print(json.dumps(compiled))


if __name__ == "__main__":
    actions = {"describe": describe, "compile": compile_all, "bytecode": print_bytecode}
    actions[sys.argv[1]](*sys.argv[2:])  # type: ignore[operator]
