"""waifu2x's layers, whose Torch7 names begin with `w2nn.`."""

from __future__ import annotations

from collections.abc import Sequence

import torch7rs._engine as t7
from torch7rs._engine import Tensor
from torch7rs._serial.objects import Table, register_class
from torch7rs.graph import Builder
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import left_by_forward, shaped_like, sum_to, tensors
from torch7rs.nn._core.values import Value, describe, map_nested, zeros_nested
from torch7rs.nn._layers.pointwise import rectifiers
from torch7rs.nn._layers.tables.arithmetic import PairModule

__all__ = ["AuxiliaryLossTable", "GradWeight", "InplaceClip01", "LeakyReLU", "ScaleTable", "ShakeShakeTable"]


@register_class("w2nn.LeakyReLU")
class LeakyReLU(rectifiers.LeakyReLU):
    """`x` where it is positive, and `negative_scale * x` elsewhere."""

    def __init__(self, negative_scale: float = 0.333) -> None:
        Module.__init__(self)
        self._set(negative_scale=negative_scale, negative=Tensor())


@register_class("w2nn.InplaceClip01")
class InplaceClip01(Module):
    """Limits its input to the range from 0 to 1, in place. The gradient passes unchanged."""

    def _forward(self, input: Tensor) -> Tensor:
        return input.new(input).clamp(0, 1)

    def lower(self, graph: Builder, input: Value) -> Value:
        return input.copy(graph.clamp(input, 0, 1))

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return gradOutput


@register_class("w2nn.GradWeight")
class GradWeight(Module):
    """Passes on a copy of its input, and multiplies the gradient by `constant`."""

    def __init__(self, constant: float) -> None:
        super().__init__()
        self._set(constant_scalar=constant)

    def _forward(self, input: Tensor) -> Tensor:
        return input.clone()

    def lower(self, graph: Builder, input: Value) -> Value:
        return input.clone()

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return t7.mul(gradOutput, self._fields["constant_scalar"])


@register_class("w2nn.ScaleTable")
class ScaleTable(PairModule):
    """For `[x, factors]`, each plane of a batch times its factor, from a tensor of `N x C x 1 x 1`."""

    _buffers = ("grad_tmp", "scale")

    def __init__(self) -> None:
        super().__init__()
        self._set(grad_tmp=Tensor(), scale=Tensor())

    def _operands(self, input: Value) -> Sequence[Tensor]:
        x, factors = pair = tensors(input, 2)
        if x.dim() != factors.dim() or x.dim() < 2 or x.size(1) != factors.size(1):
            raise ValueError(f"expected planes and a factor for each, got {describe(input)}")
        return pair

    def _forward(self, input: Value) -> Tensor:
        x, factors = self._operands(input)
        return t7.cmul(x, factors.expandAs(x))

    def lower(self, graph: Builder, input: Value) -> Value:
        x, factors = self._operands(input)
        return x * factors

    def _backward(self, input: Value, gradOutput: Tensor) -> list[Tensor]:
        x, factors = self._operands(input)
        return [t7.cmul(factors.expandAs(x), gradOutput), sum_to(t7.cmul(x, gradOutput), factors.shape)]


@register_class("w2nn.ShakeShakeTable")
class ShakeShakeTable(Module):
    """The sum of two batches. Training weighs them at random for each sample, and their gradients at random again."""

    _has_modes = True
    _buffers = ("alpha", "beta", "first", "second")

    def __init__(self) -> None:
        super().__init__()
        self._set(train=True, **{name: Tensor() for name in self._buffers})

    def _forward(self, input: Value) -> Tensor:
        a, b = tensors(input, 2)
        if not self._in_training():
            return t7.add(a, b)
        alpha = a.new(len(a)).uniform()
        self._set(alpha=alpha, beta=a.new(len(a)).uniform())
        return t7.addcmul(a, _by_sample(alpha, a), t7.add(b, -1, a)).mul(2)

    def lower(self, graph: Builder, input: Value) -> Value:
        a, b = tensors(input, 2)
        return a + b

    def _backward(self, input: Value, gradOutput: Tensor) -> list[Tensor]:
        if not self._in_training():
            return [gradOutput.clone(), gradOutput.clone()]
        first = t7.cmul(gradOutput, _by_sample(left_by_forward(self._get("beta"), len(gradOutput)), gradOutput))
        return [first, gradOutput - first]


def _by_sample(factors: Tensor, batch: Tensor) -> Tensor:
    return factors.view(-1, *[1] * (batch.dim() - 1)).expandAs(batch)


@register_class("w2nn.AuxiliaryLossTable")
class AuxiliaryLossTable(Module):
    """Gives all of a list of outputs in training, and only item `i`, counted from 1, in evaluation."""

    _has_modes = True
    _buffers = ("output_table", "output_tensor")

    def __init__(self, i: int = 1) -> None:
        super().__init__()
        self._set(i=i, gradInput=Table(), output_table=Table(), output_tensor=Tensor())

    def _chosen(self, input: Value) -> Tensor:
        outputs, number = tensors(input), self._fields["i"]
        if not 1 <= number <= len(outputs):
            raise IndexError(f"index {number} (counted from 1) is out of range for a list of {len(outputs)}")
        chosen: Tensor = outputs[number - 1]
        return chosen

    def _forward(self, input: Value) -> Value:
        return [x.clone() for x in tensors(input)] if self._in_training() else self._chosen(input).clone()

    def lower(self, graph: Builder, input: Value) -> Value:
        return self._chosen(input).clone()

    def _backward(self, input: Value, gradOutput: Value) -> Value:
        if self._in_training():
            return map_nested(shaped_like, gradOutput, input)
        gradInput = zeros_nested(input)
        self._chosen(gradInput).copy(gradOutput)
        return gradInput
