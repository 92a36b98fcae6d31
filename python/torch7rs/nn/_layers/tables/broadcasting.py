"""Layers that pair one tensor with every item of a list."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch7rs._engine as t7
from torch7rs._engine import Tensor
from torch7rs._serial.objects import Table, register_class
from torch7rs.graph import Builder
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import shaped_like
from torch7rs.nn._core.values import Value, describe, entries, is_table, items, sum_nested


class _OneToMany(Module):
    def __init__(self) -> None:
        super().__init__()
        self._set(output=Table(), gradInput=Table())

    def _operands(self, input: Value) -> tuple[Any, Sequence[Any]]:
        pair = items(input) if is_table(input) else ()
        if len(pair) != 2 or not is_table(pair[1]):
            raise TypeError(f"expected [tensor, list], got {describe(input)}")
        return pair[0], items(pair[1])


@register_class("nn.CAddTensorTable")
class CAddTensorTable(_OneToMany):
    """For `[x, [a, b, ...]]`, the list `[x + a, x + b, ...]`."""

    def _forward(self, input: Value) -> list[Tensor]:
        x, terms = self._operands(input)
        return [t7.add(x, term) for term in terms]

    def lower(self, graph: Builder, input: Value) -> Value:
        x, terms = self._operands(input)
        return [x + term.view(x.shape) for term in terms]

    def _backward(self, input: Value, gradOutput: Value) -> list[Value]:
        x, terms = self._operands(input)
        gradients = entries(gradOutput, len(terms), "gradients")
        return [shaped_like(sum_nested(gradients), x), list(map(shaped_like, gradients, terms))]


@register_class("nn.ZipTableOneToMany")
class ZipTableOneToMany(_OneToMany):
    """For `[x, [a, b, ...]]`, the list `[[x, a], [x, b], ...]`."""

    def __init__(self) -> None:
        super().__init__()
        self._set(gradInputEl=Tensor())

    def _forward(self, input: Value) -> list[Value]:
        x, others = self._operands(input)
        return [[x, other] for other in others]

    def lower(self, graph: Builder, input: Value) -> Value:
        return self._forward(input)

    def _backward(self, input: Value, gradOutput: Value) -> list[Value]:
        count = len(self._operands(input)[1])
        pairs = [entries(pair, 2, "gradients") for pair in entries(gradOutput, count, "pairs of gradients")]
        return [sum_nested([first for first, _ in pairs]), [second for _, second in pairs]]
