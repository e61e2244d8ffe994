"""Imports smolagents without the packages behind its hub, its images and its display.

They take nine tenths of its start, and no part of its guard uses them.
"""

import importlib
import importlib.util
import sys

from left_out import LeftOut
from matrix_policy import Policy

NEVER_USED = ["huggingface_hub", "PIL", "requests", "rich.markdown"]
ONLY_FOR_AGENTS = ["jinja2", "rich.syntax"]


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
    if with_agents:
        importlib.import_module("importlib.resources")  # It counts on `requests` to import this.
    # Its `__init__` would import every module.
    sys.modules["smolagents"] = importlib.util.module_from_spec(package)
    try:
        with LeftOut(NEVER_USED if with_agents else NEVER_USED + ONLY_FOR_AGENTS):
            part = "agents" if with_agents else "local_python_executor"
            importlib.import_module(f"smolagents.{part}")
    except Exception:  # Another release may need more of them.
        for name in [name for name in sys.modules if name.startswith("smolagents")]:
            del sys.modules[name]
