"""Lets `pickle` find what 0.1 kept in private modules that have since moved."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

_MOVED = {
    f"torch7rs._{name}": f"torch7rs.{package}.{name}"
    for package, names in {
        "_serial": ("classes", "graph_pickle", "named_tensors", "objects", "pickling", "serialization"),
        "_utils": ("assertions", "cmdline", "tester", "timer"),
    }.items()
    for name in names
}


class _Finder:
    """Comes after Python's own finders, so it is asked only about modules that do not exist."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name not in _MOVED:
            return None
        from importlib.machinery import ModuleSpec

        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """A plain module will do."""

    def exec_module(self, module: ModuleType) -> None:
        from importlib import import_module

        sys.modules[module.__name__] = import_module(_MOVED[module.__name__])


def install() -> None:
    sys.meta_path.append(_Finder())
