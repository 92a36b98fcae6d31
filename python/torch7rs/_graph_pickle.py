"""Pickling tables and objects at any depth, with their sharing, cycles and tied storages.

`pickle` recurses, and a bare tensor pickles only its own elements. So a graph is pickled through stand-ins: one
per node, which loads as an empty node, and one per tensor, which loads as a view of the whole storage. A flat
list of `_Contents` then fills the nodes. A value keeps its stand-in for as long as a pickler remembers it, so
two graphs in one pickle also keep what they share.

Pickles name `load_root`, `load_blank`, `load_view`, `load_contents` and `loaded`: these must stay as they are.
"""

from __future__ import annotations

import pickle
import threading
from typing import Any
from weakref import WeakValueDictionary

from ._engine import Storage, Tensor
from ._graph import SCALARS, blank, is_node, put_together, take_apart
from ._objects import Object, class_for

VERSION = 1


def load_root(version: int, root: Any) -> Any:
    if version > VERSION:
        raise pickle.UnpicklingError(f"this pickle has layout {version}, from a newer torch7rs: upgrade to read it")
    return root


def load_blank(cls: type | str) -> Any:
    return blank((class_for(cls) or Object) if isinstance(cls, str) else cls)


def load_view(cls: Any, storage: Storage, offset: int, sizes: tuple[int, ...], strides: tuple[int, ...]) -> Any:
    return cls(storage, offset, sizes, strides)


def load_contents(node: Any, names: tuple[str, ...], parts: list[Any]) -> None:
    put_together(node, names, parts)


def loaded(root: Any, contents: list[None]) -> None:
    """Nothing is left to do: loading the contents filled the nodes."""


class _StandIn:
    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __reduce__(self) -> tuple[Any, ...]:
        value, cls = self.value, type(self.value)
        if isinstance(value, Tensor):
            if not value.dim():
                return cls, ()
            return load_view, (cls, value.storage(), value.storageOffset(), tuple(value.size()), tuple(value.stride()))
        # Our layers go by their Torch7 name, which outlives the private module that defines them.
        if issubclass(cls, Object) and cls.__module__.startswith("torch7rs."):
            name = cls._registration[0]
            return load_blank, (name if class_for(name) is cls else cls,)
        return load_blank, (cls,)


class _Contents:
    __slots__ = ("__weakref__", "stand_in")

    def __init__(self, value: Any) -> None:
        self.stand_in = _StandIn(value)

    def __reduce__(self) -> tuple[Any, ...]:
        value = self.stand_in.value
        names, parts = ((), []) if isinstance(value, Tensor) else take_apart(value)
        return load_contents, (self.stand_in, names, [_reference(part) for part in parts])


class _InUse(threading.local):
    def __init__(self) -> None:
        self.by_id: WeakValueDictionary[int, _Contents] = WeakValueDictionary()


_in_use = _InUse()


def _reference(value: Any) -> Any:
    if type(value) in SCALARS:
        return value
    if type(value) is tuple:
        return tuple(map(_reference, value))
    contents = _in_use.by_id.get(id(value))
    return value if contents is None else contents.stand_in


def reduce_graph(root: Any) -> tuple[Any, ...]:
    found: dict[int, _Contents] = {}
    by_id = _in_use.by_id
    pending = [root]
    while pending:
        value = pending.pop()
        if type(value) is tuple:
            pending += value
        elif id(value) not in found and (value is root or isinstance(value, Tensor) or is_node(value, "__reduce__")):
            found[id(value)] = by_id.setdefault(id(value), _Contents(value))
            if not isinstance(value, Tensor):
                pending += [part for part in take_apart(value)[1] if type(part) not in SCALARS]
    # The contents are state, not arguments, so that a foreign object among them may refer back to the root.
    return load_root, (VERSION, found[id(root)].stand_in), list(found.values()), None, None, loaded
