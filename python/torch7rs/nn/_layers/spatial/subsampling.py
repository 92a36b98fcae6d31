"""LeNet's trainable subsampling."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING, Literal

from torch7rs._engine import Tensor
from torch7rs._engine import nn as kernels
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder
from torch7rs.nn._core.values import Value, reshaped, wrong_shape
from torch7rs.nn._layers.spatial.planes import FrameModule, PlaneModule, extent

if TYPE_CHECKING:
    from typing_extensions import Self


class _SubSampling(PlaneModule):
    """The sum of each window, times its plane's `weight`, plus its plane's `bias`."""

    def _create(self, planes: int) -> None:
        self._add_parameter("weight", planes)
        self._add_parameter("bias", planes)
        self.reset()

    def reset(self, stdv: float | None = None) -> Self:
        return self._reset_uniform(stdv, prod(self._sizes("k")))

    def _planes(self) -> int:
        planes: int = self._fields["weight"].size(0)
        return planes

    def _by_plane(self, weights: Tensor) -> Tensor:
        """Early files have a weight for each place in each window, of which Torch7 reads the first few alone."""
        return reshaped(weights, -1).narrow(0, 0, self._planes())

    def _affine(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The weight and bias of each plane. Those of an early file may be Double in a Float model."""
        weight, bias = self._by_plane(self.weight), self.bias
        if bias.shape != weight.shape:
            raise wrong_shape(bias, str(tuple(weight.shape)), "a bias")
        return (weight, bias) if self.weight.dim() == 1 else (weight.type(x.type()), bias.type(x.type()))

    def _window(self) -> tuple[list[int], list[int], list[int], bool, Literal["none"]]:
        return self._sizes("k"), self._sizes("d", 1), [0] * len(self._axes), False, "none"

    def _compute(self, x: Tensor) -> Tensor:
        weight, bias = self._affine(x)
        return kernels.channel_affine(kernels.avg_pool(x, *self._window()), x.new(x.size(1)), weight, bias)

    def _lower_batch(self, graph: Builder, x: Value) -> Value:
        kernel, stride, *_ = self._window()
        weight, bias = (reshaped(values, -1, *[1] * len(kernel)) for values in self._affine(x))
        return graph.avg_pool(x, kernel, stride) * prod(kernel) * weight + bias

    def _input_gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        zeros = x.new(x.size(1))
        weighted = kernels.channel_affine(gradient, zeros, self._affine(x)[0], zeros)
        return kernels.avg_pool_grad(weighted, extent(x), *self._window())

    def accGradParameters(self, input: Tensor, gradOutput: Tensor, scale: float = 1) -> None:
        x, gradient = self._batches(input, gradOutput)
        sums = kernels.avg_pool(x, *self._window())
        self._by_plane(self._gradient("weight")).add(scale, kernels.channel_dot(gradient, sums, x.new(x.size(1))))
        self._gradient("bias").add(scale, kernels.channel_sum(gradient))


@register_class("nn.SpatialSubSampling")
class SpatialSubSampling(_SubSampling):
    """The sum of each `kW x kH` window, scaled and shifted by a learnt amount for each plane."""

    def __init__(self, nInputPlane: int, kW: int, kH: int, dW: int = 1, dH: int = 1) -> None:
        super().__init__()
        self._set(nInputPlane=nInputPlane)
        self._set_sizes("k", kW, kH)
        self._set_sizes("d", dW, dH)
        self._create(nInputPlane)


@register_class("nn.TemporalSubSampling")
class TemporalSubSampling(FrameModule, _SubSampling):
    """The sum over `kW` frames at a time, scaled and shifted by a learnt amount for each feature."""

    def __init__(self, inputFrameSize: int, kW: int, dW: int = 1) -> None:
        super().__init__()
        self._set(inputFrameSize=inputFrameSize)
        self._set_sizes("k", kW)
        self._set_sizes("d", dW)
        self._create(inputFrameSize)
