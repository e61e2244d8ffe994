"""Imports smolagents without the packages behind its hub, its images and its display.

They take nine tenths of its start, and no part of its guard uses them.
"""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from matrix_policy import Policy

NEVER_USED = ["huggingface_hub", "PIL", "requests", "rich.markdown", "rich.syntax"]
ONLY_FOR_AGENTS = ["jinja2"]


class Unused:
    def __init__(self, *_: object, **__: object) -> None:
        raise RuntimeError("the adapter left this class out; see quick_import.py")


class StandIn(ModuleType):
    def __getattr__(self, name: str) -> type:
        if name.startswith("__"):
            raise AttributeError(name)
        return type(name, (Unused,), {})


class StandIns:
    """A finder and loader of modules."""

    def __init__(self, names: list[str]) -> None:
        self._prefixes = tuple(f"{name}." for name in names)

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        is_left_out = f"{name}.".startswith(self._prefixes)
        return ModuleSpec(name, self, is_package=True) if is_left_out else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return StandIn(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def could_tell(policy: Policy) -> bool:
    """A program reaches those parts of an authorized package that anyone has imported."""
    tops = {name.partition(".")[0] for name in policy.modules}
    found = [importlib.util.find_spec(top) for top in tops if top.isidentifier()]
    return bool(tops & {"*", "sys"}) or any(it and it.submodule_search_locations for it in found)


def load(policy: Policy, with_agents: bool) -> None:
    """Later imports of its modules find them loaded. Where this can't be done, they load it all."""
    package = importlib.util.find_spec("smolagents")
    if package is None or could_tell(policy):
        return
    finder = StandIns(NEVER_USED if with_agents else NEVER_USED + ONLY_FOR_AGENTS)
    sys.meta_path.insert(0, finder)
    # Its `__init__` would import every module.
    sys.modules["smolagents"] = importlib.util.module_from_spec(package)
    is_loaded = False
    try:
        importlib.import_module(f"smolagents.{'agents' if with_agents else 'local_python_executor'}")
        is_loaded = True
    except Exception:  # Another release may need more of them.
        pass
    sys.meta_path.remove(finder)
    for name, module in list(sys.modules.items()):
        if isinstance(module, StandIn) or (not is_loaded and name.startswith("smolagents")):
            del sys.modules[name]
