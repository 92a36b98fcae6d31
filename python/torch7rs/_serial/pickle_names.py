"""The names under which stored pickles know this package's private modules, wherever their code lives now."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import TypeVar

    _Function = TypeVar("_Function", bound=Callable[..., object])

_HOMES = {
    f"torch7rs._{name}": f"torch7rs.{package}.{name}"
    for package, names in {
        "_serial": ("classes", "graph_pickle", "named_tensors", "objects", "pickling", "serialization"),
        "_utils": ("assertions", "cmdline", "tester", "timer"),
    }.items()
    for name in names
}


def stored(function: _Function) -> _Function:
    """For a function that pickles call as they load. Its name and arguments are fixed: a new layout gets a new one."""
    function.__module__ = next(name for name, home in _HOMES.items() if home == function.__module__)
    return function


def _home_of(name: str) -> str | None:
    package, _, module = name.rpartition(".")
    # A pickled class or function of these is public, so the package has it.
    is_public = package in ("torch7rs.nn", "torch7rs.optim") and module.startswith("_") and not module.startswith("__")
    return package if is_public else _HOMES.get(name)


class _Finder:
    """Comes after Python's own finders, so it is asked only about modules that do not exist."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if (home := _home_of(name)) is None:
            return None
        from importlib.machinery import ModuleSpec

        return ModuleSpec(name, self, origin=home)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """A plain module will do."""

    def exec_module(self, module: ModuleType) -> None:
        from importlib import import_module

        sys.modules[module.__name__] = import_module(module.__spec__.origin)  # type: ignore[arg-type, union-attr]


def install() -> None:
    sys.meta_path.append(_Finder())
