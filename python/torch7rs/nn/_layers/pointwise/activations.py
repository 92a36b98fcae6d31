"""Smooth activations and the softmaxes."""

from __future__ import annotations

from typing import ClassVar

import torch7rs._engine as t7
from torch7rs._engine import Tensor
from torch7rs._engine import nn as kernels
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import left_by_forward
from torch7rs.nn._core.values import Value, axis, wrong_shape
from torch7rs.nn._layers.pointwise.rectifiers import InPlaceModule


def softplus(x: Tensor) -> Tensor:
    """`log(1 + exp(x))`, without overflow."""
    return t7.abs(x).neg().exp().log1p().add(t7.cmax(x, 0))


def _output_of(module: Module, input: Tensor) -> Tensor:
    return left_by_forward(module._fields.get("output"), input.nElement())


@register_class("nn.Tanh")
@register_class("cudnn.Tanh")
class Tanh(InPlaceModule):
    """The hyperbolic tangent."""

    def _forward(self, input: Tensor) -> Tensor:
        return self._destination(input).tanh(input)

    def lower(self, graph: Builder, input: Value) -> Value:
        return self._written(input, graph.tanh(input))

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return kernels.tanh_grad(_output_of(self, input), gradOutput)


@register_class("nn.Sigmoid")
@register_class("cudnn.Sigmoid")
class Sigmoid(InPlaceModule):
    """`1 / (1 + exp(-x))`."""

    def _forward(self, input: Tensor) -> Tensor:
        return self._destination(input).sigmoid(input)

    def lower(self, graph: Builder, input: Value) -> Value:
        return self._written(input, graph.sigmoid(input))

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return kernels.sigmoid_grad(_output_of(self, input), gradOutput)


@register_class("nn.LogSigmoid")
class LogSigmoid(Module):
    """The logarithm of `Sigmoid`."""

    _buffers = ("buffer",)

    def _forward(self, input: Tensor) -> Tensor:
        return softplus(t7.neg(input)).neg()

    def lower(self, graph: Builder, input: Value) -> Value:
        return -graph.softplus(-input)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return t7.neg(input).sigmoid().cmul(gradOutput)


@register_class("nn.TanhShrink")
class TanhShrink(Module):
    """`x - tanh(x)`."""

    def __init__(self) -> None:
        super().__init__()
        self._set(tanh=Tanh())  # Torch7 runs this layer through it

    def _forward(self, input: Tensor) -> Tensor:
        return t7.tanh(input).neg().add(input)

    def lower(self, graph: Builder, input: Value) -> Value:
        return input - graph.tanh(input)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return t7.tanh(input).pow(2).cmul(gradOutput)


@register_class("nn.SoftPlus")
class SoftPlus(Module):
    """`log(1 + exp(beta * x)) / beta`, which is taken to be `x` once `beta * x` exceeds 20."""

    def __init__(self, beta: float = 1) -> None:
        super().__init__()
        self._set(beta=beta, threshold=20)

    def _forward(self, input: Tensor) -> Tensor:
        beta = self._get("beta", 1)
        scaled = t7.mul(input, beta)
        return kernels.step(scaled, self._get("threshold", 20), softplus(scaled).div(beta), input)

    def lower(self, graph: Builder, input: Value) -> Value:
        beta, threshold = self._get("beta", 1), self._get("threshold", 20)
        output = graph.softplus(input) if beta == 1 else graph.softplus(input * beta) / beta
        # From 20 on, the curve is the line to nine digits.
        return output if threshold >= 20 else graph.where(input * beta <= threshold, output, input)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        scaled = t7.mul(input, self._get("beta", 1))
        return kernels.step(scaled, self._get("threshold", 20), t7.sigmoid(scaled), 1).cmul(gradOutput)


@register_class("nn.SoftSign")
class SoftSign(Module):
    """`x / (1 + |x|)`."""

    _buffers = ("temp", "tempgrad")

    def _forward(self, input: Tensor) -> Tensor:
        return t7.cdiv(input, t7.abs(input).add(1))

    def lower(self, graph: Builder, input: Value) -> Value:
        return input / (abs(input) + 1)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return t7.abs(input).add(1).pow(-2).cmul(gradOutput)


@register_class("nn.GatedLinearUnit")
class GatedLinearUnit(Module):
    """The first half of dimension `dim` (by default the last) times the sigmoid of the second half."""

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self._set(dim=dim)

    def _halves(self, input: Tensor) -> tuple[Tensor, Tensor, int]:
        dim = axis(input, self._get("dim", -1))
        if input.size(dim) % 2:
            raise ValueError(f"the dimension to halve must have an even size, got {input.size(dim)}")
        values, gates = input.chunk(2, dim)
        return values, t7.sigmoid(gates), dim

    def _forward(self, input: Tensor) -> Tensor:
        values, gates, _ = self._halves(input)
        return gates.cmul(values)

    def lower(self, graph: Builder, input: Value) -> Value:
        values, gates = input.chunk(2, axis(input, self._get("dim", -1)))
        return values * graph.sigmoid(gates)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        values, gates, dim = self._halves(input)
        passed = t7.cmul(gates, gradOutput)
        return t7.cat([passed, gates.neg().add(1).cmul(values).cmul(passed)], dim)


class SoftMaxFamily(Module):
    """A layer that normalises along the dimension of classes."""

    _log: ClassVar[bool] = False

    def _classes(self, input: Tensor) -> int:
        """The dimension to normalise: samples have 1 or 3 dimensions, and batches 2 or 4."""
        dims = input.dim()
        if not 1 <= dims <= 4:
            raise wrong_shape(input, "(C,), (N, C), (C, H, W) or (N, C, H, W)")
        return 1 - dims % 2

    def _forward(self, input: Tensor) -> Tensor:
        return kernels.softmax(input, self._classes(input), self._log)

    def lower(self, graph: Builder, input: Value) -> Value:
        return graph.softmax(input, self._classes(input), self._log)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return kernels.softmax_grad(_output_of(self, input), gradOutput, self._classes(input), self._log)


@register_class("nn.SoftMax")
class SoftMax(SoftMaxFamily):
    """Probabilities from scores, along the first dimension of a sample of 1 or 3 dimensions."""


@register_class("nn.SpatialSoftMax")
@register_class("cudnn.SpatialSoftMax")
class SpatialSoftMax(SoftMaxFamily):
    """`SoftMax` over the planes of an image, at each position."""


@register_class("nn.LogSoftMax")
class LogSoftMax(SoftMaxFamily):
    """The logarithm of `SoftMax`."""

    _log = True


@register_class("nn.SpatialLogSoftMax")
@register_class("cudnn.SpatialLogSoftMax")
class SpatialLogSoftMax(SoftMaxFamily):
    """The logarithm of `SpatialSoftMax`."""

    _log = True


@register_class("nn.SoftMin")
class SoftMin(SoftMaxFamily):
    """`SoftMax` of `-x`."""

    _buffers = ("mininput",)

    def _forward(self, input: Tensor) -> Tensor:
        return super()._forward(t7.neg(input))

    def lower(self, graph: Builder, input: Value) -> Value:
        return super().lower(graph, -input)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return super()._backward(input, gradOutput).neg()
