"""Layers that build lists of tensors and take them apart. Positions in a list count from 1."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import torch7rs._engine as t7
from torch7rs._engine import LongStorage, Tensor
from torch7rs._serial.objects import Table, register_class
from torch7rs.graph import Builder, Slices
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import check_gradient, tensors
from torch7rs.nn._core.values import Value, describe, is_table, items, leaves, map_nested, zeros_nested
from torch7rs.nn._layers.reductions import AlongDimension


def _entries(input: Value) -> Sequence[Any]:
    if not is_table(input):
        raise TypeError(f"expected a list, got {describe(input)}")
    return items(input)


def _gradients(gradOutput: Value, count: int) -> Sequence[Any]:
    if not is_table(gradOutput) or len(found := items(gradOutput)) != count:
        raise ValueError(f"expected a list of {count} gradients, got {describe(gradOutput)}")
    return found


@register_class("nn.JoinTable")
class JoinTable(AlongDimension):
    """Concatenates a list of tensors along `dimension` of a sample of `nInputDims` dimensions."""

    def __init__(self, dimension: int, nInputDims: int | None = None) -> None:
        super().__init__(dimension, nInputDims)
        self._set(size=LongStorage(), gradInput=Table())

    def _forward(self, input: Value) -> Tensor:
        parts = tensors(input)
        return t7.cat(list(parts), self._axis(parts[0]))

    def lower(self, graph: Builder, input: Value) -> Value:
        if isinstance(input, Slices):
            first: Value = input[0]
            dim = self._axis(first)
            return graph.stack(input, dim).view(first.resized(dim, input.stacked.size(0) * first.size(dim)))
        parts = tensors(input)
        return graph.concat(parts, self._axis(parts[0]))

    def _backward(self, input: Value, gradOutput: Tensor) -> list[Tensor]:
        parts = tensors(input)
        dim, shape = self._axis(parts[0]), parts[0].shape
        sizes = [part.size(dim) if part.dim() else 0 for part in parts]
        check_gradient(gradOutput, (*shape[:dim], sum(sizes), *shape[dim + 1 :]))
        spans = zip(accumulate(sizes), sizes, strict=True)
        return [gradOutput.narrow(dim, end - size, size).clone() if size else gradOutput.new() for end, size in spans]


@register_class("nn.SplitTable")
class SplitTable(AlongDimension):
    """The slices along `dimension` of a sample of `nInputDims` dimensions, as a list of views."""

    def _forward(self, input: Tensor) -> list[Any]:
        dim = self._axis(input)
        return [input.select(dim, i) for i in range(input.size(dim))]

    def lower(self, graph: Builder, input: Value) -> Value:
        return Slices(input, self._axis(input))

    def _backward(self, input: Tensor, gradOutput: Value) -> Tensor:
        dim = self._axis(input)
        gradients = list(_gradients(gradOutput, input.size(dim)))
        if not isinstance(gradients[0], Tensor):  # the slices of a vector are numbers
            return input.new(gradients)
        return t7.stack(gradients, dim).view(input.shape)


@register_class("nn.SelectTable")
class SelectTable(Module):
    """The item `index` of a list, counted from the end if negative, or the entry of a dict under a string."""

    def __init__(self, index: int | str) -> None:
        super().__init__()
        self._set(index=index, gradInput=Table())

    def _position(self, entries: Sequence[Any]) -> int:
        index: int = self._fields["index"]
        if not 0 < abs(index) <= len(entries):
            raise IndexError(f"index {index} (counted from 1) is out of range for a list of {len(entries)}")
        return index - 1 if index > 0 else index

    def _forward(self, input: Value) -> Value:
        key = self._fields["index"]
        if isinstance(key, str):
            if not isinstance(input, Mapping) or key not in input:
                raise ValueError(f"expected a dict with the key {key!r}")
            return input[key]
        entries = _entries(input)
        return entries[self._position(entries)]

    def lower(self, graph: Builder, input: Value) -> Value:
        index = self._fields["index"]
        if isinstance(input, Slices) and isinstance(index, int) and index:
            return input[index - (index > 0)]
        return self._forward(input)

    def _backward(self, input: Value, gradOutput: Value) -> Value:
        key = self._fields["index"]
        if isinstance(key, str):
            return Table({name: gradOutput if name == key else zeros_nested(value) for name, value in input.items()})
        entries = _entries(input)
        gradInput = zeros_nested(entries)
        gradInput[self._position(entries)] = gradOutput
        return gradInput

    def __str__(self) -> str:
        return f"{self._label}({self._fields['index']})"


@register_class("nn.NarrowTable")
class NarrowTable(Module):
    """`length` items of a list, from `offset` on."""

    def __init__(self, offset: int, length: int = 1) -> None:
        super().__init__()
        self._set(offset=offset, length=length, output=Table(), gradInput=Table())

    def _span(self, entries: Sequence[Any]) -> slice:
        offset, length = self._fields["offset"], self._get("length", 1)
        if not 1 <= offset <= len(entries) or length < 1:
            raise IndexError(f"offset {offset} (counted from 1), length {length} is not in a list of {len(entries)}")
        return slice(offset - 1, offset - 1 + length)

    def _forward(self, input: Value) -> list[Any]:
        entries = _entries(input)
        return list(entries[self._span(entries)])

    def lower(self, graph: Builder, input: Value) -> Value:
        return self._forward(input)

    def _backward(self, input: Value, gradOutput: Value) -> Value:
        entries = _entries(input)
        span, gradInput = self._span(entries), zeros_nested(entries)
        gradInput[span] = _gradients(gradOutput, len(entries[span]))
        return gradInput


@register_class("nn.FlattenTable")
class FlattenTable(Module):
    """The tensors of nested lists, in one list."""

    _buffers = ("input_map",)

    def __init__(self) -> None:
        super().__init__()
        self._set(output=Table(), gradInput=Table(), input_map=Table())

    def _forward(self, input: Value) -> list[Any]:
        return list(leaves(_entries(input)))

    def lower(self, graph: Builder, input: Value) -> Value:
        return self._forward(input)

    def _backward(self, input: Value, gradOutput: Value) -> Value:
        gradients = iter(_gradients(gradOutput, len(self._forward(input))))
        return map_nested(lambda _: next(gradients), input)
