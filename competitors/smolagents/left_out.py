"""Spares a runtime the import of packages that its guard never uses."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType


class Unused:
    def __init__(self, *_: object, **__: object) -> None:
        raise RuntimeError("the adapter left this class out; see quick_import.py")


class StandIn(ModuleType):
    def __getattr__(self, name: str) -> type:
        if name.startswith("__"):
            raise AttributeError(name)
        return type(name, (Unused,), {})


class LeftOut:
    """Importing these packages gives stand-ins, but only within its `with` block."""

    def __init__(self, names: list[str]) -> None:
        self._prefixes = tuple(f"{name}." for name in names)

    def __enter__(self) -> None:
        sys.meta_path.insert(0, self)

    def __exit__(self, *_: object) -> None:
        sys.meta_path.remove(self)
        for name, module in list(sys.modules.items()):
            if isinstance(module, StandIn):
                del sys.modules[name]

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        is_left_out = f"{name}.".startswith(self._prefixes)
        return ModuleSpec(name, self, is_package=True) if is_left_out else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return StandIn(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass
