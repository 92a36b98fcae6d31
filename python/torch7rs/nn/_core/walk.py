"""Visiting every module of a model, those of unknown classes included."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from torch7rs._serial.objects import Object
from torch7rs._text import listed, printable
from torch7rs.nn._core.errors import child_position
from torch7rs.nn._core.values import items


def is_known(module: object) -> bool:
    """Whether `module` is of a class that can run."""
    return hasattr(type(module), "updateOutput")


def children_of(module: Any) -> Sequence[Any]:
    """The modules of a container. One of an unknown class is taken to keep them where all of Torch7's do."""
    if not isinstance(module, Object):
        raise TypeError(f"expected a module, got a value of type {type(module).__name__}")
    own = getattr(type(module), "_children", None)
    return items(module._fields.get("modules") if own is None else own(module))


def with_descendants(module: Any) -> list[Any]:
    """`listModules`, which a child may define in its own way or lack."""
    found = [module]
    for child in children_of(module):
        found += [child, *child.listModules()[1:]] if hasattr(type(child), "listModules") else with_descendants(child)
    return found


def _positions(module: Object) -> list[tuple[str, Any]]:
    if own := getattr(type(module), "_positions", None):
        return list(own(module))
    return [(child_position(index), child) for index, child in enumerate(children_of(module))]


def walk(model: Object) -> Iterator[tuple[Sequence[str], Object]]:
    """Each use of a module, with the steps that lead to it. They are only valid until the next."""
    seen = {}
    # Each entry has the number of steps to its container, so that a long path is not copied at every level.
    pending: list[tuple[int, list[str], Any]] = [(0, [], model)]
    path: list[str] = []
    while pending:
        depth, step, module = pending.pop()
        if not isinstance(module, Object):
            continue
        path[depth:] = step
        yield path, module
        if id(module) not in seen:
            seen[id(module)] = module
            with suppress(LookupError, TypeError):  # damaged fields are reported when the model runs
                pending += reversed([(len(path), [step], child) for step, child in _positions(module)])


def missing_classes(model: Object) -> dict[str, list[str]]:
    """The classes that keep `model` from running, each with the positions where it sits ("" is the model itself)."""
    missing: dict[str, list[str]] = {}
    for path, module in walk(model):
        if not is_known(module):
            missing.setdefault(module._typename, []).append(".".join(path))
    return missing


def missing_message(missing: dict[str, list[str]]) -> str:
    """What to tell the user about the result of `missing_classes`."""
    return "\n".join(
        [
            "the model uses classes that torch7rs lacks:",
            *(f"  {printable(name)} at {listed(positions) or 'the top'}" for name, positions in missing.items()),
            "Supply each as a subclass of torch7rs.nn.Module that defines updateOutput, decorated with "
            f"@torch7rs.register_class({next(iter(missing))!r}), and load the file again.",
        ]
    )
