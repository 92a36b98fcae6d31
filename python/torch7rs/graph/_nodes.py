"""A graph, as its readers see it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch7rs._text import printable
from torch7rs.graph._variables import Variable


class LoweringError(NotImplementedError):
    """A layer cannot be expressed as a graph."""


@dataclass(eq=False)
class Scope:
    """One call of a layer: its class, its position as in `modules[2].modules[0]`, and the name its author gave it."""

    label: str
    position: str = ""
    name: str = ""
    parent: Scope | None = None

    def __str__(self) -> str:
        return printable(f"{self.label} at {self.position}" if self.position else self.label)


@dataclass(eq=False)
class Node:
    """One operation. `Builder`'s method of that name says what its inputs and attributes are.

    An optional input that is absent is `None`. Trailing outputs that nothing reads are left out.
    """

    op: str
    inputs: list[Any]
    outputs: list[Variable]
    attributes: dict[str, Any]
    scope: Scope

    @property
    def output(self) -> Variable:
        return self.outputs[0]


@dataclass(eq=False)
class Graph:
    """Nodes in running order. Each variable is written once, or else is an input or a constant.

    `inputs` and `outputs` are flattened depth first, and `result` is the outputs nested as the model returns them.
    """

    inputs: list[Variable]
    nodes: list[Node] = field(default_factory=list)
    outputs: list[Variable] = field(default_factory=list)
    result: Any = None

    def walk(self) -> Iterator[Node]:
        """Every node, with those in the bodies of scans."""
        for node in self.nodes:
            if node.op == "scan":
                yield from node.attributes["body"].walk()
            yield node

    def constants(self) -> list[Variable]:
        """The variables that have a `value`, in order of first use."""
        read = [*(x for node in self.walk() for x in node.inputs), *self.outputs]
        return [x for x in dict.fromkeys(read) if x is not None and x.value is not None]


def nested_map(function: Callable[[Any], Any], value: Any) -> Any:
    """`value` as plain lists and dicts, with `function` applied to everything in them."""
    if isinstance(value, Mapping):
        if all(index in value for index in range(1, len(value) + 1)):  # a Lua array
            return [nested_map(function, value[index]) for index in range(1, len(value) + 1)]
        return {key: nested_map(function, item) for key, item in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return [nested_map(function, item) for item in value]
    return function(value)


def flattened(value: Any) -> list[Any]:
    """Everything in nested lists and dicts, depth first."""
    found: list[Any] = []
    nested_map(found.append, value)
    return found


def refilled(pattern: Any, leaves: Sequence[Any]) -> Any:
    """`leaves` nested like `pattern`: the reverse of `flattened`."""
    remaining = iter(leaves)
    return nested_map(lambda _: next(remaining), pattern)
