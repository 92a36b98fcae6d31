"""Taking tables and objects apart and putting them together, for `copy` and `pickle`. Nothing here recurses."""

from __future__ import annotations

import copy
from contextlib import suppress
from types import MemberDescriptorType
from typing import Any, TypeVar

from ._objects import Node, Object, Table

_T = TypeVar("_T")

SCALARS = frozenset({type(None), bool, int, float, str, bytes})


def is_node(value: object, protocol_method: str) -> bool:
    """Whether `value` is ours to take apart: a subclass that overrides the method has its own way."""
    cls = type(value)
    if isinstance(value, Node):
        return getattr(cls, protocol_method) is getattr(Node, protocol_method)
    return cls is list or cls is dict


def blank(cls: type[_T]) -> _T:
    """An empty instance, made without running any of a subclass's code."""
    base: Any = next(base for base in (list, dict, Object, object) if issubclass(cls, base))
    node: _T = base.__new__(cls)
    return node


def _attributes(node: Any) -> dict[str, Any]:
    attributes = dict(getattr(node, "__dict__", ()))
    for base in type(node).__mro__[:-1]:
        for name, member in vars(base).items():
            if type(member) is MemberDescriptorType:
                with suppress(AttributeError):  # A slot that was never set.
                    attributes[name] = member.__get__(node)
    return attributes


def take_apart(node: Any) -> tuple[tuple[str, ...], list[Any]]:
    """The names of a node's Python attributes, and their values followed by its items, or its keys and values."""
    attributes = {} if type(node) is Table or type(node) is list else _attributes(node)
    parts = list(attributes.values())
    if isinstance(node, dict):
        parts += [part for entry in node.items() for part in entry]
    elif isinstance(node, list):
        parts += node
    return tuple(attributes), parts


def put_together(node: Any, names: tuple[str, ...], parts: list[Any]) -> None:
    """The reverse of `take_apart`."""
    for name, value in zip(names, parts, strict=False):
        object.__setattr__(node, name, value)
    items = parts[len(names) :]
    if isinstance(node, dict):
        node.update(zip(items[::2], items[1::2], strict=True))
    elif isinstance(node, list):
        node[:] = items


def shallow_copy(node: _T) -> _T:
    twin = blank(type(node))
    put_together(twin, *take_apart(node))
    if isinstance(twin, Object):
        twin._fields = Table(twin._fields)
    return twin


def deep_copy(root: _T, memo: dict[int, Any]) -> _T:
    pending: list[Any] = []
    originals = memo.setdefault(id(memo), [])  # As `copy` does: an id in the memo must not be reused.

    def start(node: Any) -> Any:
        memo[id(node)] = blank(type(node))
        originals.append(node)
        pending.append(node)
        return memo[id(node)]

    def twin_of(value: Any) -> Any:
        if type(value) in SCALARS:
            return value
        if id(value) not in memo and is_node(value, "__deepcopy__"):
            return start(value)
        return copy.deepcopy(value, memo)

    twin: _T = start(root)
    while pending:
        node = pending.pop()
        names, parts = take_apart(node)
        put_together(memo[id(node)], names, [twin_of(part) for part in parts])
    return twin
