"""Layers that compare vectors: with each other, or with learned ones. Each takes vectors or batches of them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, ClassVar

import torch7rs._engine as t7
from torch7rs._engine import Tensor
from torch7rs._engine import nn as kernels
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder
from torch7rs.nn._core.module import Module, uniform_bound
from torch7rs.nn._core.operands import across, matching_rows, rows, tensors
from torch7rs.nn._core.values import Value, describe, reshaped
from torch7rs.nn._layers.tables.arithmetic import PairModule

if TYPE_CHECKING:
    from typing_extensions import Self

# What Torch7 adds to keep each of these divisors from being zero.
_COSINE_EPS = 1e-12
_EUCLIDEAN_EPS = 1e-7
_PAIRWISE_EPS = 1e-6
_NORMALIZE_EPS = 1e-10


def shaped_as_input(gradients: list[Tensor], input: Value) -> list[Tensor]:
    """Gradients of `matching_rows(input)`, as gradients of `input`."""
    return [gradient.view(x.shape) for gradient, x in zip(gradients, tensors(input), strict=True)]


def row_norms(x: Tensor, p: float) -> Tensor:
    """The `p`-norm of each row, as a column."""
    return t7.abs(x).max(1)[0] if p == math.inf else x.norm(p, 1)


def norm_slopes(x: Tensor, p: float, norms: Tensor) -> Tensor:
    """The gradient of the `p`-norm of each row, given those norms. It is 0 wherever `x` is."""
    if p == math.inf:
        return t7.zeros_like(x).scatter(1, t7.abs(x).max(1)[1], 1).cmul(t7.sign(x))
    magnitudes = t7.abs(x)
    return kernels.step(magnitudes, 0, 0, t7.cdiv(magnitudes, across(norms, x)).pow(p - 1)).cmul(t7.sign(x))


def _squared_norms(x: Tensor) -> Tensor:
    return t7.cmul(x, x).sum(1).add(_COSINE_EPS)


def cosines(a: Tensor, b: Tensor) -> Tensor:
    """The cosine between each row of `a` and the same row of `b`."""
    return t7.cmul(a, b).sum(1).cdiv(_squared_norms(a).sqrt()).cdiv(_squared_norms(b).sqrt()).view(-1)


def cosine_gradients(a: Tensor, b: Tensor, gradOutput: Tensor) -> list[Tensor]:
    """The gradient of `cosines` with respect to both."""
    dots, a_squared, b_squared = t7.cmul(a, b).sum(1), _squared_norms(a), _squared_norms(b)
    factor = across(t7.rsqrt(a_squared).cmul(t7.rsqrt(b_squared)).cmul(gradOutput), a)
    return [
        t7.addcmul(other, -1, across(t7.cdiv(dots, squared), own), own).cmul(factor)
        for own, other, squared in ((a, b, a_squared), (b, a, b_squared))
    ]


@register_class("nn.DotProduct")
class DotProduct(PairModule):
    """The dot product of two vectors."""

    _buffers = ("buffer",)

    def _forward(self, input: Value) -> Tensor:
        a, b = matching_rows(input, 2)
        return t7.cmul(a, b).sum(1).view(-1)

    def lower(self, graph: Builder, input: Value) -> Value:
        a, b = map(graph.constant, matching_rows(input, 2))
        return graph.sum(a * b, 1, keepdim=False)

    def _backward(self, input: Value, gradOutput: Tensor) -> list[Tensor]:
        a, b = matching_rows(input, 2)
        spread = across(gradOutput, a)
        return shaped_as_input([t7.cmul(b, spread), t7.cmul(a, spread)], input)


@register_class("nn.CosineDistance")
class CosineDistance(PairModule):
    """The cosine of the angle between two vectors."""

    _buffers = ("buffer", "w1", "w22", "w", "w32", "ones")

    def _forward(self, input: Value) -> Tensor:
        return cosines(*matching_rows(input, 2))

    def lower(self, graph: Builder, input: Value) -> Value:
        a, b = map(graph.constant, matching_rows(input, 2))
        first, second, both = (graph.sum(terms, 1, keepdim=False) for terms in (a * a, b * b, a * b))
        return both / graph.sqrt(first + _COSINE_EPS) / graph.sqrt(second + _COSINE_EPS)

    def _backward(self, input: Value, gradOutput: Tensor) -> list[Tensor]:
        a, b = matching_rows(input, 2)
        return shaped_as_input(cosine_gradients(a, b, gradOutput), input)


@register_class("nn.PairwiseDistance")
class PairwiseDistance(PairModule):
    """The `p`-norm of the difference of two vectors."""

    _buffers = ("diff", "outExpand", "grad", "ones")

    def __init__(self, p: float = 2) -> None:
        super().__init__()
        self._set(norm=p, diff=Tensor())

    def _difference(self, input: Value) -> Tensor:
        a, b = matching_rows(input, 2)
        return t7.add(a, -1, b)

    def _forward(self, input: Value) -> Tensor:
        return row_norms(self._difference(input), self._fields["norm"]).view(-1)

    def lower(self, graph: Builder, input: Value) -> Value:
        a, b = map(graph.constant, matching_rows(input, 2))
        return graph.norm(a - b, self._fields["norm"], 1, keepdim=False)

    def _backward(self, input: Value, gradOutput: Tensor) -> list[Tensor]:
        difference, p = self._difference(input), self._fields["norm"]
        slopes = norm_slopes(difference, p, row_norms(difference, p).add(_PAIRWISE_EPS))
        gradient = slopes.cmul(across(gradOutput, difference))
        return shaped_as_input([gradient, t7.neg(gradient)], input)


@register_class("nn.Normalize")
class Normalize(Module):
    """Scales a vector to a `p`-norm of 1. `eps` is added to the sum of powers, or for `p = inf` to the maximum."""

    _buffers = ("_output", "_indices", "_gradInput", "buffer", "norm", "normp", "cross")

    def __init__(self, p: float, eps: float = _NORMALIZE_EPS) -> None:
        super().__init__()
        if not p > 0:
            raise ValueError(f"nn.Normalize needs a positive p, got {p}")
        self._set(p=p, eps=eps)

    def _norms(self, x: Tensor) -> Tensor:
        p, eps = self._fields["p"], self._get("eps", _NORMALIZE_EPS)
        return row_norms(x, p).add(eps) if p == math.inf else t7.abs(x).pow(p).sum(1).add(eps).pow(1 / p)

    def _forward(self, input: Tensor) -> Tensor:
        x = rows(input)
        return t7.cdiv(x, across(self._norms(x), x)).view(input.shape)

    def lower(self, graph: Builder, input: Value) -> Value:
        p, eps = self._fields["p"], self._get("eps", _NORMALIZE_EPS)
        rows(input)
        if p == math.inf:
            return input / (graph.norm(input, p, -1) + eps)
        return input / (graph.sum((abs(input) if p % 2 else input) ** p, -1) + eps) ** (1 / p)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        x = rows(input)
        norms, gradient = self._norms(x), reshaped(gradOutput, *x.shape)
        along = t7.cmul(x, gradient).sum(1).cdiv(norms)
        slopes = norm_slopes(x, self._fields["p"], norms)
        return t7.addcmul(gradient, -1, slopes, across(along, x)).cdiv(across(norms, x)).view(input.shape)

    def __str__(self) -> str:
        p = self._fields["p"]
        return f"{self._label}({p:.0f})" if p % 1 == 0 else f"{self._label}({p:f})"


def _unit_rows(x: Tensor) -> tuple[Tensor, Tensor]:
    """The rows of `x` at length 1, and the lengths they had, repeated along the rows."""
    lengths = across(x.norm(2, 1).add(_COSINE_EPS), x)
    return t7.cdiv(x, lengths), lengths


def _through_unit_rows(x: Tensor, gradient: Tensor) -> Tensor:
    units, lengths = _unit_rows(x)
    return t7.addcmul(gradient, -1, units, across(t7.cmul(units, gradient).sum(1), x)).cdiv(lengths)


class _Prototypes(Module):
    def reset(self, stdv: float | None = None) -> Self:
        return self._reset_uniform(stdv, self._fields["weight"].size(0))


@register_class("nn.Cosine")
class Cosine(_Prototypes):
    """The cosine between a vector of `inputSize` and each of `outputSize` learned ones."""

    _buffers = ("_input", "_weight", "_gradOutput", "_sum", "_inputNorm", "_weightNorm")

    def __init__(self, inputSize: int, outputSize: int) -> None:
        super().__init__()
        self._add_parameter("weight", outputSize, inputSize)
        self.reset()

    def _forward(self, input: Tensor) -> Tensor:
        weight = self._fields["weight"]
        units = _unit_rows(rows(input, weight.size(1)))[0]
        return t7.mm(units, _unit_rows(weight)[0].t()).view(*input.shape[:-1], -1)

    def lower(self, graph: Builder, input: Value) -> Value:
        weight = graph.parameter(self._fields["weight"])
        rows(input, weight.size(1))
        units, prototypes = (x / (graph.norm(x, 2, -1) + _COSINE_EPS) for x in (input, weight))
        return graph.linear(units, prototypes)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        gradient = t7.mm(rows(gradOutput), _unit_rows(self._fields["weight"])[0])
        return _through_unit_rows(rows(input), gradient).view(input.shape)

    def accGradParameters(self, input: Tensor, gradOutput: Tensor, scale: float = 1) -> None:
        gradient = t7.mm(rows(gradOutput).t(), _unit_rows(rows(input))[0])
        self._gradient("weight").add(scale, _through_unit_rows(self._fields["weight"], gradient))


@register_class("nn.Euclidean")
class Euclidean(_Prototypes):
    """The distance from a vector of `inputSize` to each of `outputSize` learned ones, the columns of `weight`."""

    _buffers: ClassVar[tuple[str, ...]] = (
        "_input",
        "_output",
        "_weight",
        "_div",
        "_sum",
        "_expand",
        "_expand2",
        "_repeat",
        "_repeat2",
    )

    def __init__(self, inputSize: int, outputSize: int) -> None:
        super().__init__()
        self._set(fastBackward=True)
        self._add_parameter("weight", inputSize, outputSize)
        self.reset()

    def _differences(self, input: Tensor) -> Tensor:
        weight = self._fields["weight"]
        x = rows(input, weight.size(0))
        shape = (x.size(0), *weight.shape)
        return t7.add(x.unsqueeze(2).expand(*shape), -1, weight.unsqueeze(0).expand(*shape))

    def _forward(self, input: Tensor) -> Tensor:
        return self._differences(input).norm(2, 1).view(*input.shape[:-1], -1)

    def lower(self, graph: Builder, input: Value) -> Value:
        weight = self._fields["weight"]
        rows(input, weight.size(0))
        return graph.norm(input.unsqueeze(-1) - weight, 2, -2, keepdim=False)

    def _difference_gradients(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        differences = self._differences(input)
        shares = differences.norm(2, 1).add(_EUCLIDEAN_EPS).cinv().cmul(gradOutput)
        return differences.cmul(shares.expandAs(differences))

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return self._difference_gradients(input, gradOutput).sum(2).view(input.shape)

    def accGradParameters(self, input: Tensor, gradOutput: Tensor, scale: float = 1) -> None:
        self._gradient("weight").add(-scale, self._difference_gradients(input, gradOutput).sum(0))


@register_class("nn.Bilinear")
class Bilinear(PairModule):
    """For batches `[a, b]`, the values `a @ weight[k] @ b + bias[k]` for each of `outputSize` outputs."""

    _buffers = ("buff1", "buff2")

    def __init__(self, inputSize1: int, inputSize2: int, outputSize: int, bias: bool = True) -> None:
        super().__init__()
        self._add_parameter("weight", outputSize, inputSize1, inputSize2)
        if bias:
            self._add_parameter("bias", outputSize)
        self.reset()

    def reset(self, stdv: float | None = None) -> Self:
        return self._reset_uniform(stdv, self._fields["weight"].size(1))

    def _operands(self, input: Value) -> tuple[Tensor, Tensor, Tensor]:
        """Both batches, and the weight as a matrix with a column for each element of `b`."""
        a, b = tensors(input, 2)
        weight = self._fields["weight"]
        _, first, second = weight.shape
        if a.shape[1:] != (first,) or b.shape != (a.size(0), second):
            raise ValueError(f"expected inputs of shapes (N, {first}) and (N, {second}), got {describe(input)}")
        return a, b, reshaped(weight, -1, second)

    def _forward(self, input: Value) -> Tensor:
        a, b, weight = self._operands(input)
        output = t7.bmm(t7.mm(b, weight.t()).view(a.size(0), -1, a.size(1)), a.unsqueeze(2)).view(a.size(0), -1)
        bias = self._fields.get("bias")
        return output if bias is None else output.add(bias.unsqueeze(0).expandAs(output))

    def lower(self, graph: Builder, input: Value) -> Value:
        a, b, weight = self._operands(input)
        halves = graph.linear(graph.constant(b), weight).view(b.size(0), -1, a.size(1))
        output, bias = graph.sum(halves * a.unsqueeze(1), 2, keepdim=False), self._fields.get("bias")
        return output if bias is None else output + bias

    def _backward(self, input: Value, gradOutput: Tensor) -> list[Tensor]:
        a, b, weight = self._operands(input)
        halves = t7.mm(b, weight.t()).view(a.size(0), -1, a.size(1))
        return [t7.bmm(gradOutput.unsqueeze(1), halves).view(a.shape), t7.mm(_outer_rows(gradOutput, a), weight)]

    def accGradParameters(self, input: Value, gradOutput: Tensor, scale: float = 1) -> None:
        a, b, _ = self._operands(input)
        self._gradient("weight").add(scale, t7.mm(_outer_rows(gradOutput, a).t(), b))
        if self._fields.get("bias") is not None:
            self._gradient("bias").add(scale, gradOutput.sum(0))

    def __str__(self) -> str:
        outputs, first, second = self._fields["weight"].shape
        return f"{self._label}({first}x{second} -> {outputs}) {' without bias' * (self._get('bias') is None)}"


def _outer_rows(a: Tensor, b: Tensor) -> Tensor:
    """The outer product of each row of `a` with the same row of `b`, flattened."""
    return t7.bmm(a.unsqueeze(2), b.unsqueeze(1)).view(a.size(0), -1)


@register_class("nn.WeightedEuclidean")
class WeightedEuclidean(Euclidean):
    """`Euclidean` with a learned factor, in `diagCov`, for each coordinate of each learned vector."""

    _learned = ("weight", "diagCov")
    _buffers = (*Euclidean._buffers, "_diagCov", "_expand3", "_expand4", "_repeat3", "_gradOutput")

    def __init__(self, inputSize: int, outputSize: int) -> None:
        self._add_parameter("diagCov", inputSize, outputSize)
        super().__init__(inputSize, outputSize)
        self._set(fastBackward=None)

    def reset(self, stdv: float | None = None) -> Self:
        weight = self._fields["weight"]
        weight.uniform(-(bound := uniform_bound(stdv, weight.size(0))), bound)
        self._fields["diagCov"].fill(1)
        return self

    def _scaled(self, terms: Tensor) -> Tensor:
        return terms.cmul(self._fields["diagCov"].unsqueeze(0).expandAs(terms))

    def _differences(self, input: Tensor) -> Tensor:
        return self._scaled(super()._differences(input))

    def lower(self, graph: Builder, input: Value) -> Value:
        weight = self._fields["weight"]
        rows(input, weight.size(0))
        return graph.norm((input.unsqueeze(-1) - weight) * self._fields["diagCov"], 2, -2, keepdim=False)

    def _difference_gradients(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return self._scaled(super()._difference_gradients(input, gradOutput))

    def accGradParameters(self, input: Tensor, gradOutput: Tensor, scale: float = 1) -> None:
        of_factors = super()._difference_gradients(input, gradOutput).cmul(super()._differences(input)).sum(0)
        super().accGradParameters(input, gradOutput, scale)
        self._gradient("diagCov").add(scale, of_factors)
