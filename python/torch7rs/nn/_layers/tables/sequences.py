"""Layers for lists of steps. In a graph, the number of steps stays free."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from torch7rs._serial.objects import List, Table, register_class
from torch7rs.graph import Builder, Slices, Variable
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.values import Value, describe, entries, leaves, map_nested


class Steps(Sequence[Any]):
    """`Slices` for steps that are lists: each has a slice of every variable in the nested lists `stacked`."""

    def __init__(self, stacked: Value) -> None:
        self.stacked = stacked

    def __len__(self) -> int:
        return int(next(leaves(self.stacked)).size(0))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(self)[index]
        return map_nested(lambda x: x.select(0, index), self.stacked)


def stack_steps(graph: Builder, sequence: Value) -> Value:
    """A sequence as one variable with time first, or as nested lists of those if each step is such lists."""
    if isinstance(sequence, Variable):
        return sequence
    if isinstance(sequence, Slices | Steps):
        return sequence.stacked
    return map_nested(lambda *steps: graph.stack(steps), *entries(sequence, None, "steps"))


def unstack_steps(stacked: Value, change: Callable[[Variable], Variable] = lambda x: x) -> Sequence[Any]:
    """The list of steps again, after a `change` to each variable."""
    changed = map_nested(change, stacked)
    return Slices(changed) if isinstance(changed, Variable) else Steps(changed)


class _OwnInverse(Module):
    """A rearrangement of lists that is undone by doing it again."""

    def __init__(self) -> None:
        super().__init__()
        self._set(output=Table(), gradInput=Table())

    def _backward(self, input: Value, gradOutput: Value) -> Value:
        return self._forward(gradOutput)


@register_class("nn.ReverseTable")
class ReverseTable(_OwnInverse):
    """A list in the opposite order."""

    def _forward(self, input: Value) -> Value:
        return List(reversed(entries(input, None, "values")))

    def lower(self, graph: Builder, input: Value) -> Value:
        if isinstance(input, Variable | Slices | Steps):
            return unstack_steps(stack_steps(graph, input), lambda x: graph.flip(x, 0))
        return self._forward(input)


@register_class("nn.ZipTable")
class ZipTable(_OwnInverse):
    """From `[[a1, a2, a3], [b1, b2, b3]]`, the list `[[a1, b1], [a2, b2], [a3, b3]]`."""

    def _forward(self, input: Value) -> Value:
        lists = [entries(each, None, "values") for each in entries(input, None, "lists")]
        if len(set(map(len, lists))) > 1:
            raise ValueError(f"expected lists of one length, got {' and '.join(map(describe, lists))}")
        return List(map(List, zip(*lists, strict=True)))

    def lower(self, graph: Builder, input: Value) -> Value:
        lists = entries(input, None, "lists")
        if lists and all(isinstance(each, Slices | Steps) for each in lists):
            return Steps([each.stacked for each in lists])
        return self._forward(input)
