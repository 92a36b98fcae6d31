"""nnx's activations."""

from __future__ import annotations

import torch7rs._engine as t7
from torch7rs._engine import Tensor
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import shaped_like
from torch7rs.nn._core.values import Value, wrong_shape
from torch7rs.nn._layers.pointwise.activations import SoftMaxFamily


@register_class("nn.Minus")
class Minus(Module):
    """`-x`."""

    def _forward(self, input: Tensor) -> Tensor:
        return t7.neg(input)

    def lower(self, graph: Builder, input: Value) -> Value:
        return -input

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return t7.neg(gradOutput)


@register_class("nn.MultiSoftMax")
class MultiSoftMax(SoftMaxFamily):
    """`SoftMax` along the last of 2 or 3 dimensions."""

    _buffers = ("_input", "_output", "_gradInput", "_gradOutput")

    def __init__(self) -> None:
        super().__init__()
        self._set(**{name: Tensor() for name in self._buffers})

    def _classes(self, input: Tensor) -> int:
        if input.dim() not in (2, 3):
            raise wrong_shape(input, "(N, C) or (N, M, C)")
        return input.dim() - 1


@register_class("nn.SaturatedLU")
class SaturatedLU(Module):
    """`x` from `threshold` to `threshold2`, `value` below that range and `value2` above it."""

    def __init__(self, threshold: float = -1, value: float = -1, threshold2: float = 1, value2: float = 1) -> None:
        super().__init__()
        self._set(threshold=threshold, val=value, threshold2=threshold2, val2=value2)

    def _forward(self, input: Tensor) -> Tensor:
        fields = self._fields
        output = input.clone().maskedFill(t7.lt(input, fields["threshold"]), fields["val"])
        return output.maskedFill(t7.gt(output, fields["threshold2"]), fields["val2"])

    def lower(self, graph: Builder, input: Value) -> Value:
        fields = self._fields
        output = graph.where(input < fields["threshold"], fields["val"], input)
        return graph.where(output > fields["threshold2"], fields["val2"], output)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        outside = t7.lt(input, self._fields["threshold"]) | t7.gt(input, self._fields["threshold2"])
        return shaped_like(gradOutput, input).maskedFill(outside, 0)
