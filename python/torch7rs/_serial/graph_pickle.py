"""Pickling tables and objects at any depth, with their sharing, cycles and tied storages.

`pickle` recurses, and a bare tensor pickles only its own elements. So a graph is pickled flat: first `_Blanks`,
which loads as empty nodes and as views of whole storages, then `_Contents`, which fills the nodes. Both refer to
a node by its number in the pickler's `_Ledger`, so two graphs in one pickle also keep what they share.
"""

from __future__ import annotations

import pickle
import threading
from operator import getitem
from typing import Any
from weakref import ref

from .._engine import Storage, Tensor
from .graph import SCALARS, blank, is_node, put_together, take_apart
from .objects import Object, class_for
from .pickle_names import stored

VERSION = 2

# A node's number, the names of its Python attributes, and how many parts it has.
_Layout = tuple[list[int], list[tuple[str, ...]], list[int]]


@stored
def load_root(version: int, root: Any) -> Any:
    if version > VERSION:
        raise pickle.UnpicklingError(f"this pickle has layout {version}, from a newer torch7rs: upgrade to read it")
    return root


@stored
def load_blank(cls: type | str) -> Any:
    return blank((class_for(cls) or Object) if isinstance(cls, str) else cls)


@stored
def load_blanks(ledger: dict[int, Any], start: int, recipes: list[Any]) -> Any:
    for number, recipe in enumerate(recipes, start):
        ledger[number] = recipe[0](*recipe[1:]) if type(recipe) is tuple else load_blank(recipe)
    return ledger[start]


@stored
def load_parts(ledger: dict[int, Any], layout: _Layout, parts: list[Any], links: list[int]) -> None:
    for position in links:
        parts[position] = ledger[parts[position]]
    end = 0
    for number, names, count in zip(*layout, strict=True):
        put_together(ledger[number], names, parts[end : (end := end + count)])


@stored
def loaded(root: Any, contents: object) -> None:
    """Nothing is left to do: loading the contents filled the nodes."""


# Only pickles of layout 1 name these two.
load_contents = put_together


@stored
def load_view(cls: Any, storage: Storage, offset: int, sizes: tuple[int, ...], strides: tuple[int, ...]) -> Any:
    return cls(storage, offset, sizes, strides)


class _Call:
    """Loads as `function(*arguments)`."""

    __slots__ = ("_reduced",)

    def __init__(self, function: Any, *arguments: Any) -> None:
        self._reduced = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduced


class _Ledger:
    """The nodes and tensors that one pickler has met. It lives in that pickler's memo, and loads as a dict."""

    __slots__ = ("__weakref__", "numbers", "times_pickled", "values")

    def __init__(self) -> None:
        self.numbers: dict[int, int] = {}
        self.values: list[Any] = []
        self.times_pickled = 0

    def __reduce__(self) -> tuple[Any, ...]:
        self.times_pickled += 1
        return load_root, (VERSION, {})

    def enter(self, value: Any) -> int:
        number = self.numbers[id(value)] = len(self.values)
        self.values.append(value)
        return number


class _Ledgers(threading.local):
    """This thread's ledgers, oldest first. There are several while one pickler runs inside another."""

    def __init__(self) -> None:
        self._live: list[ref[_Ledger]] = []

    def newest(self) -> _Ledger | None:
        while self._live:
            if (ledger := self._live[-1]()) is not None:
                return ledger
            self._live.pop()
        return None

    def new(self) -> _Ledger:
        ledger = _Ledger()
        self._live = [*(live for live in self._live if live() is not None), ref(ledger)]
        return ledger


_ledgers = _Ledgers()


def _recipe(value: Any) -> Any:
    """What `load_blanks` makes a value from."""
    cls = type(value)
    if isinstance(value, Tensor):
        if not value.dim():
            return (cls,)
        return cls, value.storage(), value.storageOffset(), tuple(value.shape), tuple(value.stride().totable())
    # Our layers go by their Torch7 name, which outlives the private module that defines them.
    if issubclass(cls, Object) and cls.__module__.startswith("torch7rs.") and class_for(cls._registration[0]) is cls:
        return cls._registration[0]
    return cls


class _Contents:
    """The parts of the nodes that a root adds to a ledger, in one flat list."""

    __slots__ = ("_layout", "_ledger", "_links", "_parts")

    def __init__(self) -> None:
        self._layout: _Layout = [], [], []
        self._parts: list[Any] = []
        self._links: list[int] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return (load_parts, (self._ledger, self._layout, self._parts, self._links)) if self._parts else (tuple, ())

    def collect(self, ledger: _Ledger, root: Any) -> None:
        self._ledger = ledger
        values, parts, (numbers, all_names, counts) = ledger.values, self._parts, self._layout
        number = ledger.enter(root)
        while number < len(values):  # The ledger grows: this is a breadth-first search.
            if not isinstance(values[number], Tensor):
                names, own_parts = take_apart(values[number])
                numbers.append(number)
                all_names.append(names)
                counts.append(len(own_parts))
                for part in own_parts:
                    if type(part) is tuple:
                        part = self._within_tuple(part)
                    elif type(part) not in SCALARS and (link := self._number(part)) is not None:
                        self._links.append(len(parts))
                        part = link
                    parts.append(part)
            number += 1

    def _number(self, value: Any) -> int | None:
        """The number of a node or a tensor. Anything else is left to `pickle`."""
        number = self._ledger.numbers.get(id(value))
        if number is None and (isinstance(value, Tensor) or is_node(value, "__reduce__")):
            return self._ledger.enter(value)
        return number

    def _within_tuple(self, value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(self._within_tuple, value))
        number = self._number(value)
        return value if number is None else _Call(getitem, self._ledger, number)


class _Blanks:
    """Loads as the root, after making it and whatever else it adds to the ledger.

    Nothing tells us which pickler is asking, so it is first shown `probe`, the newest ledger. A pickler that
    has to pickle it has not met it before, and gets a ledger of its own.
    """

    __slots__ = ("_root", "_times_pickled", "contents", "probe")

    def __init__(self, root: Any) -> None:
        self._root = root
        self.contents = _Contents()
        self.probe = _ledgers.newest() or _Ledger()
        self._times_pickled = self.probe.times_pickled

    def __reduce__(self) -> tuple[Any, ...]:
        ledger = self.probe if self.probe.times_pickled == self._times_pickled else _ledgers.new()
        if id(self._root) in ledger.numbers:
            return getitem, (ledger, ledger.numbers[id(self._root)])
        start = len(ledger.values)
        self.contents.collect(ledger, self._root)
        return load_blanks, (ledger, start, list(map(_recipe, ledger.values[start:])))


def reduce_graph(root: Any) -> tuple[Any, ...]:
    blanks = _Blanks(root)
    # The contents are state, not arguments, so that a foreign object among them may refer back to the root.
    return getitem, ((blanks.probe, blanks), 1), blanks.contents, None, None, loaded
