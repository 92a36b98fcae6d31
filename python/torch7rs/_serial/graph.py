"""Taking tables and objects apart and putting them together, for `copy` and `pickle`. Nothing here recurses."""

from __future__ import annotations

import copy
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from types import MemberDescriptorType
from typing import Any, TypeVar

from .._engine import Storage, Tensor
from .objects import List, Node, Object, Table

_T = TypeVar("_T")

SCALARS = frozenset({type(None), bool, int, float, str, bytes})
_PLAIN: frozenset[type] = frozenset({Table, List, dict, list})


def is_node(value: object, protocol_method: str) -> bool:
    """Whether `value` is ours to take apart: a subclass that overrides the method has its own way."""
    cls = type(value)
    return cls in _PLAIN or (
        isinstance(value, Node) and getattr(cls, protocol_method) is getattr(Node, protocol_method)
    )


def blank(cls: type[_T]) -> _T:
    """An empty instance, made without running any of a subclass's code."""
    if cls in _PLAIN:
        return cls()
    base: Any = next(base for base in (list, dict, Object, object) if issubclass(cls, base))
    node: _T = base.__new__(cls)
    return node


@lru_cache(maxsize=256)
def _slots(cls: type) -> list[tuple[str, Any]]:
    members = (member for base in cls.__mro__[:-1] for member in vars(base).items())
    return [(name, member) for name, member in members if type(member) is MemberDescriptorType]


def _attributes(node: Any) -> dict[str, Any]:
    cls: type = type(node)
    attributes = dict(node.__dict__) if cls.__dictoffset__ else {}
    for name, slot in _slots(cls):
        with suppress(AttributeError):  # A slot that was never set.
            attributes[name] = slot.__get__(node)
    return attributes


def take_apart(node: Any) -> tuple[tuple[str, ...], list[Any]]:
    """The names of a node's Python attributes, and their values followed by its items, or its keys and values."""
    # Looking for a table's one attribute is slow, and it matters only with the keys 1..n.
    is_plain = type(node) in _PLAIN and not (type(node) is Table and 1 in node)
    attributes = {} if is_plain else _attributes(node)
    parts = list(attributes.values())
    if isinstance(node, dict):
        parts += chain.from_iterable(node.items())
    elif isinstance(node, list):
        parts += node
    return tuple(attributes), parts


def put_together(node: Any, names: tuple[str, ...], parts: list[Any]) -> None:
    """The reverse of `take_apart`."""
    items = iter(parts)
    for name in names:
        object.__setattr__(node, name, next(items))
    if isinstance(node, dict):
        for key in items:
            node[key] = next(items)
    elif isinstance(node, list):
        node[:] = items


def storages_of(root: Node) -> list[Storage]:
    """Each storage that `root` reaches, once."""
    met: dict[int, Any] = {}
    pending: list[Any] = [root]
    while pending:
        value = pending.pop()
        if id(value) not in met:
            met[id(value)] = value
            if isinstance(value, Tensor):
                pending.append(value.storage())
            elif is_node(value, "__reduce__"):
                pending += take_apart(value)[1]
    return [value for value in met.values() if isinstance(value, Storage)]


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
