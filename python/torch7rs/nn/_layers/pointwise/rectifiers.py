"""Activations made of straight pieces, and ELU."""

from __future__ import annotations

import torch7rs._engine as t7
from torch7rs._engine import Tensor
from torch7rs._engine import nn as kernels
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import left_by_forward, sum_to
from torch7rs.nn._core.values import Value, reshaped, wrong_shape


class InPlaceModule(Module):
    """A layer that overwrites its input when its `inplace` field is set."""

    def _destination(self, input: Tensor) -> Tensor:
        """The tensor to write the output into. Layers keep their own tensor object, even over shared memory."""
        return input.new(input) if self._fields.get("inplace") else input.new()

    def _written(self, input: Value, output: Value) -> Value:
        """The result of `lower`. In place it replaces the input, for whatever reads that later."""
        return input.copy(output) if self._fields.get("inplace") else output


@register_class("nn.Threshold")
class Threshold(InPlaceModule):
    """`x` where it exceeds `threshold`, and `value` elsewhere."""

    def __init__(self, threshold: float = 1e-6, value: float = 0, inplace: bool = False) -> None:
        super().__init__()
        self._set(threshold=threshold, val=value, inplace=bool(inplace))
        self._levels()

    def _levels(self) -> tuple[float, float]:
        fields = self._fields
        threshold, value = fields.get("threshold", 0), fields.get("val", 0)
        if value > threshold and fields.get("inplace"):
            raise ValueError(f"in place, the value ({value}) must not exceed the threshold ({threshold})")
        return threshold, value

    def _forward(self, input: Tensor) -> Tensor:
        threshold, value = self._levels()
        return kernels.step(input, threshold, value, input, out=self._destination(input))

    def lower(self, graph: Builder, input: Value) -> Value:
        threshold, value = self._levels()
        output = graph.where(input <= threshold, value, input) if threshold or value else graph.relu(input)
        return self._written(input, output)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return kernels.step(input, self._fields.get("threshold", 0), 0, gradOutput)


@register_class("nn.ReLU")
@register_class("cudnn.ReLU")
class ReLU(Threshold):
    """`max(0, x)`."""

    def __init__(self, inplace: bool = False) -> None:
        super().__init__(0, 0, inplace)


@register_class("nn.LeakyReLU")
class LeakyReLU(InPlaceModule):
    """`x` where it is positive, and `negval * x` elsewhere."""

    def __init__(self, negval: float = 0.01, inplace: bool = False) -> None:
        super().__init__()
        if isinstance(negval, bool):  # Torch7 accepts a lone flag, and ignores it
            negval = 0.01
        # A negative slope would erase the sign that the backward pass reads.
        self._set(negval=negval, inplace=bool(inplace) and negval >= 0)

    def _slope(self) -> float:
        # waifu2x had a class of this name first.
        return float(self._fields["negative_scale" if "negative_scale" in self._fields else "negval"])

    def _forward(self, input: Tensor) -> Tensor:
        return kernels.leak(input, input, self._slope(), out=self._destination(input))

    def lower(self, graph: Builder, input: Value) -> Value:
        return self._written(input, graph.leaky_relu(input, self._slope()))

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return kernels.leak(input, gradOutput, self._slope())

    def __str__(self) -> str:
        return f"{self._label}({self._slope():g})"


@register_class("nn.PReLU")
class PReLU(Module):
    """`LeakyReLU` with a learned slope: one for all, or one for each of `nOutputPlane` planes."""

    def __init__(self, nOutputPlane: int = 0) -> None:
        super().__init__()
        self._set(nOutputPlane=nOutputPlane or 0)
        self._add_parameter("weight", nOutputPlane or 1)
        self._fields["weight"].fill(0.25)

    def _slopes(self, input: Tensor) -> Tensor:
        """The weight, shaped so that it expands to `input`."""
        weight = self._fields["weight"]
        shape = [1] * input.dim()
        if planes := self._get("nOutputPlane", 0):
            dim = int(input.dim() > 1)
            if input.size(dim) != planes:
                raise wrong_shape(input, f"({planes},) or (N, {planes}, ...)")
            shape[dim] = planes
        return reshaped(weight, *shape)

    def _forward(self, input: Tensor) -> Tensor:
        return self._backward(input, input)

    def lower(self, graph: Builder, input: Value) -> Value:
        slopes = self._slopes(input).view(-1)
        return graph.prelu(input, slopes) if input.dim() > 1 else graph.prelu(input.unsqueeze(0), slopes).select(0, 0)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return kernels.leak(input, gradOutput, self._slopes(input).expandAs(input))

    def accGradParameters(self, input: Tensor, gradOutput: Tensor, scale: float = 1) -> None:
        terms = t7.cmin(input, 0).cmul(gradOutput)
        self._gradient("weight").add(scale, sum_to(terms, self._slopes(input).shape))


@register_class("nn.RReLU")
class RReLU(InPlaceModule):
    """`LeakyReLU` whose slopes are drawn between `lower` and `upper` in training, and are their mean otherwise."""

    _buffers = ("noise",)
    _has_modes = True

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, inplace: bool = False) -> None:
        super().__init__()
        if not 0 <= lower <= upper:
            raise ValueError(f"nn.RReLU needs 0 <= lower <= upper, got {lower} and {upper}")
        self._set(lower=lower, upper=upper, noise=Tensor(), train=True, inplace=bool(inplace))

    def _slopes(self, input: Tensor) -> Tensor:
        fields = self._fields
        if self._in_training():
            return left_by_forward(fields.get("noise"), input.nElement())
        return kernels.step(input, 0, (fields["lower"] + fields["upper"]) / 2, 1)

    def _forward(self, input: Tensor) -> Tensor:
        fields = self._fields
        if self._in_training():
            # Only the elements that leak draw a number, which keeps the random stream in step with Torch7's.
            leaks = t7.le(input, 0)
            noise = fields["noise"] = t7.ones_like(input)
            if count := int(leaks.sum()):
                noise.maskedCopy(leaks, input.new(count).uniform(fields["lower"], fields["upper"]))
        return self._destination(input).cmul(input, self._slopes(input))

    def lower(self, graph: Builder, input: Value) -> Value:
        return self._written(input, graph.leaky_relu(input, (self._fields["lower"] + self._fields["upper"]) / 2))

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return t7.cmul(self._slopes(input), gradOutput)

    def __str__(self) -> str:
        return f"{self._label} (l:{self._fields['lower']:f}, u:{self._fields['upper']:f})"


@register_class("nn.ELU")
class ELU(InPlaceModule):
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""

    def __init__(self, alpha: float = 1, inplace: bool = False) -> None:
        super().__init__()
        self._set(alpha=alpha, inplace=bool(inplace))

    def _forward(self, input: Tensor) -> Tensor:
        return kernels.elu(input, self._fields["alpha"], out=self._destination(input))

    def lower(self, graph: Builder, input: Value) -> Value:
        return self._written(input, graph.elu(input, self._fields["alpha"]))

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        output = left_by_forward(self._fields.get("output"), input.nElement())
        return kernels.elu_grad(output, gradOutput, self._fields["alpha"])

    def __str__(self) -> str:
        return f"{self._label} (alpha:{self._fields['alpha']:f})"


class _Clipping(InPlaceModule):
    def _bounds(self) -> tuple[float, float]:
        return self._get("min_val", -1), self._get("max_val", 1)

    def _forward(self, input: Tensor) -> Tensor:
        return self._destination(input).clamp(input, *self._bounds())

    def lower(self, graph: Builder, input: Value) -> Value:
        return self._written(input, graph.clamp(input, *self._bounds()))

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return kernels.clamp_grad(input, gradOutput, *self._bounds())


@register_class("nn.HardTanh")
class HardTanh(_Clipping):
    """`x` limited to the range from `min_value` to `max_value`."""

    def __init__(self, min_value: float = -1, max_value: float = 1, inplace: bool = False) -> None:
        super().__init__()
        if not min_value < max_value:
            raise ValueError(f"{self._label} needs min_value < max_value, got {min_value} and {max_value}")
        self._set(min_val=min_value, max_val=max_value, inplace=bool(inplace))


@register_class("nn.Clamp")
class Clamp(HardTanh):
    """`HardTanh` under another name."""


@register_class("nn.ReLU6")
class ReLU6(_Clipping):
    """`x` limited to the range from 0 to 6."""

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self._set(inplace=bool(inplace))

    def _bounds(self) -> tuple[float, float]:
        return 0, 6


class _Shrink(Module):
    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self._fields["lambda"] = lambd

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return kernels.step(t7.abs(input), self._fields["lambda"], 0, gradOutput)


@register_class("nn.HardShrink")
class HardShrink(_Shrink):
    """`x` where its magnitude exceeds `lambd`, and 0 elsewhere."""

    def _forward(self, input: Tensor) -> Tensor:
        return self._backward(input, input)

    def lower(self, graph: Builder, input: Value) -> Value:
        return graph.where(abs(input) <= self._fields["lambda"], 0, input)


@register_class("nn.SoftShrink")
class SoftShrink(_Shrink):
    """`x` moved towards 0 by `lambd`, stopping there."""

    def _forward(self, input: Tensor) -> Tensor:
        limit = self._fields["lambda"]
        return t7.clamp(input, -limit, limit).neg().add(input)

    def lower(self, graph: Builder, input: Value) -> Value:
        limit = self._fields["lambda"]
        return input - graph.clamp(input, -limit, limit)
