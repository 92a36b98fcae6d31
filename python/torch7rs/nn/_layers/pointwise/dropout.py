"""Layers that zero a random part of their input in training."""

from __future__ import annotations

import math
from typing import ClassVar

import torch7rs._engine as t7
from torch7rs._engine import Tensor
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import left_by_forward, shaped_like
from torch7rs.nn._core.values import Value, wrong_shape
from torch7rs.nn._layers.pointwise.rectifiers import InPlaceModule


class _DropoutFamily(InPlaceModule):
    """With `v2` the survivors are scaled up in training. Without it, everything is scaled down in evaluation."""

    _buffers = ("noise",)
    _has_modes = True

    def __init__(self, p: float = 0.5, stochasticInference: bool = False) -> None:
        super().__init__()
        self.setp(p)
        self._set(train=True, stochastic_inference=bool(stochasticInference), noise=Tensor())

    def setp(self, p: float) -> None:
        """Set the probability of dropping."""
        if not 0 <= p < 1:
            raise ValueError(f"{self._label} needs a probability with 0 <= p < 1, got {p}")
        self._fields["p"] = p

    def _noise_shape(self, input: Tensor) -> tuple[int, ...]:
        return tuple(input.shape)

    def _mode_matters(self) -> bool:
        return bool(self._fields.get("p")) and not self._fields.get("stochastic_inference")

    def _drops(self) -> bool:
        return self._in_training() or bool(self._fields.get("stochastic_inference"))

    def _evaluation_scale(self) -> float:
        return 1 if self._fields.get("v2") else float(1 - self._fields["p"])

    def _forward(self, input: Tensor) -> Tensor:
        fields = self._fields
        if not self._drops():
            scale = self._evaluation_scale()
            output = self._destination(input)
            return output if scale == 1 and fields.get("inplace") else output.mul(input, scale)
        kept = 1 - fields["p"]
        noise = fields["noise"] = input.new(*self._noise_shape(input)).bernoulli(kept)
        if fields.get("v2"):
            noise.div(kept)
        return self._destination(input).cmul(input, noise.expandAs(input))

    def lower(self, graph: Builder, input: Value) -> Value:
        p, scale = self._fields["p"], self._evaluation_scale()
        if p and self._fields.get("stochastic_inference"):
            graph.refuse("it draws random numbers while evaluating")
        output = self._lower_dropping(graph, input, p)
        return self._written(input, output if scale == 1 else output * scale)

    def _lower_dropping(self, graph: Builder, input: Value, p: float) -> Value:
        return graph.dropout(input, p)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        if not self._drops():
            return t7.mul(gradOutput, self._evaluation_scale())
        noise = left_by_forward(self._fields.get("noise"), math.prod(self._noise_shape(input)))
        return t7.cmul(noise.expandAs(input), gradOutput)

    def __str__(self) -> str:
        return f"{self._label}({self._fields['p']:f})"


@register_class("nn.Dropout")
class Dropout(_DropoutFamily):
    """Zeroes each element with probability `p` in training, and scales the others by `1 / (1 - p)`.

    With `v1` they are not scaled, and evaluation multiplies by `1 - p`. `stochasticInference` drops in evaluation too.
    """

    def __init__(
        self, p: float = 0.5, v1: bool = False, inplace: bool = False, stochasticInference: bool = False
    ) -> None:
        super().__init__(p, stochasticInference)
        self._set(v2=not v1, inplace=bool(inplace))

    def _noise_shape(self, input: Tensor) -> tuple[int, ...]:
        """With rnn's field `mono`, all samples of a batch have the same noise."""
        return (1, *input.shape[1:]) if self._fields.get("mono") and input.dim() > 1 else tuple(input.shape)

    def _drops(self) -> bool:
        return self._fields["p"] > 0 and super()._drops()


class _PlaneDropout(_DropoutFamily):
    _extent: ClassVar[tuple[str, ...]]

    def _noise_shape(self, input: Tensor) -> tuple[int, ...]:
        dims, extent = len(self._extent), ", ".join(self._extent)
        if input.dim() - dims not in (1, 2):
            raise wrong_shape(input, f"(C, {extent}) or (N, C, {extent})")
        return (*input.shape[:-dims], *[1] * dims)

    def _lower_dropping(self, graph: Builder, input: Value, p: float) -> Value:
        if (leading := input.dim() - len(self._extent)) not in (1, 2):  # Only evaluation takes such an input.
            return input.clone()
        return graph.dropout(input if leading == 2 else input.unsqueeze(0), p, planes=True).view(input.shape)


@register_class("nn.SpatialDropout")
class SpatialDropout(_PlaneDropout):
    """Zeroes whole planes of an image with probability `p` in training, and multiplies by `1 - p` in evaluation."""

    _extent = ("H", "W")


@register_class("nn.VolumetricDropout")
class VolumetricDropout(_PlaneDropout):
    """`SpatialDropout` for the planes of a volume."""

    _extent = ("T", "H", "W")


@register_class("nn.WhiteNoise")
class WhiteNoise(Module):
    """Adds normal noise in training, and its `mean` in evaluation."""

    _buffers = ("noise",)
    _has_modes = _trains_by_default = True

    def __init__(self, mean: float = 0, std: float = 0.1) -> None:
        super().__init__()
        self._set(mean=mean, std=std, noise=Tensor())

    def _forward(self, input: Tensor) -> Tensor:
        fields = self._fields
        if not self._in_training():
            return t7.add(input, fields["mean"])
        noise = fields["noise"] = input.new(input.shape).normal(fields["mean"], fields["std"])
        return t7.add(input, noise)

    def lower(self, graph: Builder, input: Value) -> Value:
        return input + mean if (mean := self._fields["mean"]) else input.clone()

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return shaped_like(gradOutput, input)

    def __str__(self) -> str:
        return f"{self._label} mean: {self._fields['mean']:f}, std: {self._fields['std']:f}"
