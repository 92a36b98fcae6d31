"""Layers that reduce one dimension. It counts from 1 within a sample of `nInputDims` dimensions."""

from __future__ import annotations

import torch7rs._engine as t7
from torch7rs._engine import Tensor
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.values import Value, axis, reshaped
from torch7rs.nn._layers.shape import without_dimension


class AlongDimension(Module):
    """A layer that works along the dimension in its field `dimension`."""

    def __init__(self, dimension: int = 1, nInputDims: int | None = None) -> None:
        super().__init__()
        self._set(dimension=dimension, nInputDims=nInputDims)

    def _axis(self, input: Tensor) -> int:
        return axis(input, self._fields["dimension"], self._fields.get("nInputDims"))


def _with_dimension(gradOutput: Tensor, input: Tensor, dim: int) -> Tensor:
    """`gradOutput` with the reduced dimension back in place, at size 1."""
    return reshaped(gradOutput, *input.shape[:dim], 1, *input.shape[dim + 1 :])


@register_class("nn.Sum")
class Sum(AlongDimension):
    """The sum along `dimension`, or with `sizeAverage` the mean. Without `squeeze`, the dimension stays."""

    _buffers = ("_gradOutput",)

    def __init__(
        self, dimension: int = 1, nInputDims: int | None = None, sizeAverage: bool = False, squeeze: bool = True
    ) -> None:
        super().__init__(dimension, nInputDims)
        self._set(sizeAverage=bool(sizeAverage), squeeze=squeeze)

    def _averages(self) -> bool:
        return bool(self._get("sizeAverage"))

    def _forward(self, input: Tensor) -> Tensor:
        dim = self._axis(input)
        output = input.mean(dim) if self._averages() else input.sum(dim)
        return without_dimension(output, dim) if self._get("squeeze", True) else output

    def lower(self, graph: Builder, input: Value) -> Value:
        keep = input.dim() == 1 or not self._get("squeeze", True)
        return (graph.mean if self._averages() else graph.sum)(input, self._axis(input), keep)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        dim = self._axis(input)
        spread = _with_dimension(gradOutput, input, dim).expandAs(input)
        return t7.div(spread, input.size(dim)) if self._averages() else spread.clone()


@register_class("nn.Mean")
class Mean(Sum):
    """The mean along `dimension`."""

    def __init__(self, dimension: int = 1, nInputDims: int | None = None) -> None:
        super().__init__(dimension, nInputDims, True)

    def _averages(self) -> bool:
        return bool(self._get("sizeAverage", True))  # old files lack the field


class _Extreme(AlongDimension):
    _buffers = ("_indices", "_output")

    def _find(self, input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def _forward(self, input: Tensor) -> Tensor:
        dim = self._axis(input)
        return without_dimension(self._find(input, dim)[0], dim)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        dim = self._axis(input)
        return t7.zeros_like(input).scatter(dim, self._find(input, dim)[1], _with_dimension(gradOutput, input, dim))


@register_class("nn.Max")
class Max(_Extreme):
    """The largest value along `dimension`. The first of equals takes the gradient."""

    def _find(self, input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
        return input.max(dim)

    def lower(self, graph: Builder, input: Value) -> Value:
        return graph.max(input, self._axis(input), input.dim() == 1)


@register_class("nn.Min")
class Min(_Extreme):
    """The smallest value along `dimension`. The first of equals takes the gradient."""

    def _find(self, input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
        return input.min(dim)

    def lower(self, graph: Builder, input: Value) -> Value:
        return graph.min(input, self._axis(input), input.dim() == 1)
