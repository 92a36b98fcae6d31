"""The layers of texture_nets. Its `InstanceNormalization` is with the batch normalisations."""

from __future__ import annotations

from typing import Any

import torch7rs._engine as t7
from torch7rs._engine import LongTensor, Tensor
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.values import Value, wrong_shape
from torch7rs.nn._layers.pointwise.passing import TotalVariation, ZeroGrad
from torch7rs.nn._layers.spatial.picking import Picks
from torch7rs.nn._layers.spatial.planes import extent
from torch7rs.nn._layers.spatial.resizing import SpatialZeroPadding

_RANDOM = "it draws random numbers while evaluating"


@register_class("nn.SpatialCircularPadding")
class SpatialCircularPadding(SpatialZeroPadding):
    """Extends an image as if it were tiled."""

    def _picks(self, x: Tensor) -> Picks:
        sides = zip(extent(x), *self._amounts(), strict=True)
        return Picks(*(t7.arange(-before, size + after, dtype=LongTensor) % size for size, before, after in sides))

    def _compute(self, x: Tensor) -> Tensor:
        return self._picks(x).of(x)

    def _lower_batch(self, graph: Builder, x: Value) -> Value:
        return graph.pad(x, *self._amounts(), "circular")

    def _input_gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        return self._picks(x).gradient(x, gradient)


@register_class("nn.TVLoss")
class TVLoss(TotalVariation):
    """`TotalVariation` under the name that texture_nets and neural-style gave it."""


@register_class("nn.DummyGradOutput")
class DummyGradOutput(ZeroGrad):
    """`ZeroGrad` under the name that texture_nets gave it."""


class _Noise(Module):
    """Noise times the field `mult`, drawn in either mode."""

    def _shape(self, x: Value, planes: int) -> tuple[Any, ...]:
        if x.dim() < 2:
            raise wrong_shape(x, "(N, C, ...)")
        return x.size(0), int(planes), *x.shape[2:]

    def _lower_noise(self, graph: Builder, x: Value, planes: int) -> Value:
        if self._get("mult", 1):
            graph.refuse(_RANDOM)
        return graph.full(self._shape(x, planes), 0, x.dtype)


@register_class("nn.GenNoise")
class GenNoise(_Noise):
    """`num_planes` planes of normal noise, of the size of the input's, times the field `mult`.

    The first models have no `num_planes`. Their layer puts uniform noise in the first three planes of its input.
    """

    _EARLY_PLANES = 3

    def __init__(self, num_planes: int) -> None:
        super().__init__()
        self._set(num_planes=num_planes, mult=1)

    def _is_early(self) -> bool:
        return "num_planes" not in self._fields

    def _forward(self, input: Tensor) -> Tensor:
        if self._is_early():
            output = input.clone()
            output[:, : self._EARLY_PLANES].uniform()
            return output
        return input.new(*self._shape(input, self._fields["num_planes"])).normal(0, 1).mul(self._get("mult", 1))

    def lower(self, graph: Builder, input: Value) -> Value:
        if self._is_early():
            graph.refuse(_RANDOM)
        return self._lower_noise(graph, input, self._fields["num_planes"])

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return gradOutput if self._is_early() else t7.zeros_like(input)


@register_class("nn.NoiseFill")
class NoiseFill(_Noise):
    """Replaces the last `num_noise_channels` planes with uniform noise times `mult`. The gradient passes whole."""

    def __init__(self, num_noise_channels: int) -> None:
        super().__init__()
        self._set(num_noise_channels=num_noise_channels, mult=1)

    def _counts(self, x: Tensor) -> tuple[int, int]:
        """How many planes are kept, and how many replaced."""
        replaced = int(self._fields["num_noise_channels"])
        if x.dim() < 2 or x.size(1) < replaced:
            raise wrong_shape(x, f"(N, C, ...) with at least {replaced} planes")
        return x.size(1) - replaced, replaced

    def _forward(self, input: Tensor) -> Tensor:
        output, (kept, replaced) = input.clone(), self._counts(input)
        if replaced:
            output.narrow(1, kept, replaced).uniform().mul(self._get("mult", 1))
        return output

    def lower(self, graph: Builder, input: Value) -> Value:
        kept, replaced = self._counts(input)
        parts = [input.narrow(1, 0, kept)] if kept else []
        return graph.concat([*parts, self._lower_noise(graph, input, replaced)] if replaced else parts, 1)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return gradOutput
