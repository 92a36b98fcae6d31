"""Convolutions over sequences, images and volumes, plain, dilated and transposed."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING

from torch7rs._engine import Tensor
from torch7rs._engine import nn as kernels
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder, Variable
from torch7rs.nn._core.values import Value, entries, reshaped, wrong_shape, zeros_nested
from torch7rs.nn._layers.linear import Biased
from torch7rs.nn._layers.spatial.planes import FrameModule, PlaneModule, extent, given

if TYPE_CHECKING:
    from typing_extensions import Self


class Convolution(PlaneModule, Biased):
    """Reads the geometry from the fields, old layouts and cudnn's `groups` included."""

    _buffers = ("finput", "fgradInput", "_input", "_gradOutput")
    _is_transposed = False

    def _create(self, nInputPlane: int, nOutputPlane: int) -> None:
        self._set(nInputPlane=nInputPlane, nOutputPlane=nOutputPlane)
        self._add_parameter("weight", *self._stored_shape())
        self._add_parameter("bias", nOutputPlane)
        self.reset()

    def reset(self, stdv: float | None = None) -> Self:
        return self._reset_uniform(stdv, self._planes() * prod(self._sizes("k")))

    def _planes(self) -> int:
        return int(self._fields["nInputPlane"])

    def _groups(self) -> int:
        groups = int(self._get("groups", 1))
        if groups < 1:
            raise ValueError(f"groups must be at least 1, not {groups}")
        return groups

    def _padding(self) -> list[int]:
        both = self._fields.get("padding")
        return self._sizes("pad", 0) if both is None else [int(both)] * len(self._axes)

    def _geometry(self) -> tuple[list[int], list[int], list[int], int]:
        """The last arguments of every convolution kernel."""
        return self._sizes("d", 1), self._padding(), self._sizes("dilation", 1), self._groups()

    def _filter_shape(self) -> tuple[int, ...]:
        return int(self._fields["nOutputPlane"]), self._planes() // self._groups(), *self._sizes("k")

    def _stored_shape(self) -> tuple[int, ...]:
        return self._filter_shape()

    def _weight(self, shape: tuple[int, ...]) -> Tensor:
        """`weight` in the shape that the other fields call for. It may be saved with fewer dimensions."""
        weight: Tensor = self._fields["weight"]
        if weight.shape == shape:
            return weight
        if weight.dim() >= len(shape) or weight.nElement() != prod(shape) or min(shape) < 1:
            raise wrong_shape(weight, str(shape), "a weight")
        return reshaped(weight, *shape)

    def _filters(self, x: Tensor) -> Tensor:
        """The weight as the kernels take it, for the batch `x`."""
        return self._weight(self._filter_shape())

    def _as_stored(self, filters: Tensor) -> Tensor:
        """The reverse of `_filters`, as far as the order of elements goes."""
        return filters

    def _compute(self, x: Tensor) -> Tensor:
        return kernels.conv(x, self._filters(x), self._fields.get("bias"), *self._geometry())

    def _lower_batch(self, graph: Builder, x: Value) -> Value:
        return graph.conv(x, self._filters(x), self._fields.get("bias"), *self._geometry())

    def _input_gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        return kernels.conv_input_grad(gradient, self._filters(x), extent(x), *self._geometry())

    def _filter_gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        narrow, wide = (x, gradient) if self._is_transposed else (gradient, x)
        return kernels.conv_weight_grad(wide, narrow, self._sizes("k"), *self._geometry())

    def _bias_gradient(self, gradient: Tensor) -> Tensor:
        return kernels.channel_sum(gradient)

    def accGradParameters(self, input: Tensor, gradOutput: Tensor, scale: float = 1) -> None:
        x, gradient = self._batches(input, gradOutput)
        total = self._gradient("weight")
        # Filters that are stored as the kernels take them need no gradient of their own size in between.
        if type(self)._filters is Convolution._filters and total.isContiguous():
            total = total.view(self._filter_shape())
            kernels.conv_accumulate(total, None, x, gradient, scale, *self._geometry(), self._is_transposed)
        else:
            total.add(scale, self._as_stored(self._filter_gradient(x, gradient)))
        if self._fields.get("bias") is not None:
            self._gradient("bias").add(scale, self._bias_gradient(gradient))

    def _arguments(self) -> list[str]:
        """What Torch7 prints between the brackets."""
        stride, pad = self._sizes("d", 1), self._padding()
        shown = [f"{self._planes()} -> {int(self._fields['nOutputPlane'])}", self._listed(self._sizes("k"), "x")]
        if any(pad) or set(stride) != {1}:
            shown.append(self._listed(stride))
        if any(pad):
            shown.append(self._listed(pad))
        if "dilationW" in self._fields:
            shown.append(self._listed(self._sizes("dilation", 1)))
        if any(adjustment := self._sizes("adj", 0)):
            shown.append(self._listed(adjustment))
        return shown

    def __str__(self) -> str:
        return f"{self._label}({', '.join(self._arguments())}){self._bias_note()}"


@register_class("nn.SpatialConvolution")
@register_class("cudnn.SpatialConvolution")
class SpatialConvolution(Convolution):
    """A convolution of `nInputPlane x H x W` images. Sizes go width first: kernel, stride, then padding."""

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        kW: int,
        kH: int,
        dW: int = 1,
        dH: int = 1,
        padW: int = 0,
        padH: int | None = None,
    ) -> None:
        super().__init__()
        self._set_sizes("k", kW, kH)
        self._set_sizes("d", dW, dH)
        self._set_sizes("pad", padW, given(padH, padW))
        self._create(nInputPlane, nOutputPlane)


@register_class("nn.SpatialConvolutionMM")
class SpatialConvolutionMM(SpatialConvolution):
    """A `SpatialConvolution` whose weight is a matrix, with a row for each output plane."""

    def _stored_shape(self) -> tuple[int, ...]:
        rows, *rest = self._filter_shape()
        return rows, prod(rest)


@register_class("nn.SpatialDilatedConvolution")
@register_class("cudnn.SpatialDilatedConvolution")
class SpatialDilatedConvolution(SpatialConvolution):
    """A `SpatialConvolution` whose kernel entries are `dilationW` and `dilationH` apart."""

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        kW: int,
        kH: int,
        dW: int = 1,
        dH: int = 1,
        padW: int = 0,
        padH: int | None = None,
        dilationW: int = 1,
        dilationH: int = 1,
    ) -> None:
        super().__init__(nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH)
        self._set_sizes("dilation", dilationW, dilationH)


@register_class("nn.VolumetricConvolution")
@register_class("cudnn.VolumetricConvolution")
class VolumetricConvolution(Convolution):
    """A convolution of `nInputPlane x T x H x W` volumes. Sizes go time, width, height."""

    _axes = "THW"

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        kT: int,
        kW: int,
        kH: int,
        dT: int = 1,
        dW: int = 1,
        dH: int = 1,
        padT: int = 0,
        padW: int | None = None,
        padH: int | None = None,
    ) -> None:
        super().__init__()
        padW = given(padW, padT)
        self._set_sizes("k", kT, kW, kH)
        self._set_sizes("d", dT, dW, dH)
        self._set_sizes("pad", padT, padW, given(padH, padW))
        self._create(nInputPlane, nOutputPlane)


@register_class("nn.VolumetricDilatedConvolution")
class VolumetricDilatedConvolution(VolumetricConvolution):
    """A `VolumetricConvolution` whose kernel entries are spread apart."""

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        kT: int,
        kW: int,
        kH: int,
        dT: int = 1,
        dW: int = 1,
        dH: int = 1,
        padT: int = 0,
        padW: int | None = None,
        padH: int | None = None,
        dilationT: int = 1,
        dilationW: int = 1,
        dilationH: int = 1,
    ) -> None:
        super().__init__(nInputPlane, nOutputPlane, kT, kW, kH, dT, dW, dH, padT, padW, padH)
        self._set_sizes("dilation", dilationT, dilationW, dilationH)


@register_class("nn.TemporalConvolution")
class TemporalConvolution(FrameModule, Convolution):
    """A convolution over `kW` frames at a time of a `T x inputFrameSize` sequence."""

    def __init__(self, inputFrameSize: int, outputFrameSize: int, kW: int, dW: int = 1) -> None:
        super().__init__()
        self._set(inputFrameSize=inputFrameSize, outputFrameSize=outputFrameSize)
        self._set_sizes("k", kW)
        self._set_sizes("d", dW)
        self._add_parameter("weight", outputFrameSize, inputFrameSize * kW)
        self._add_parameter("bias", outputFrameSize)
        self.reset()

    def _planes(self) -> int:
        return int(self._fields["inputFrameSize"])

    def _filters(self, x: Tensor) -> Tensor:
        return self._weight((int(self._fields["outputFrameSize"]), *self._sizes("k"), self._planes())).transpose(1, 2)

    def _as_stored(self, filters: Tensor) -> Tensor:
        return filters.transpose(1, 2)

    def __str__(self) -> str:
        return self._label


class FullConvolution(Convolution):
    """The transpose of a convolution: each direction uses the other's kernel.

    The input may be `[x, target]`, where the size of `target` decides among the output sizes that the stride allows.
    """

    _is_transposed = True

    def _create_full(self, nInputPlane: int, nOutputPlane: int) -> None:
        self._adjustment(None)
        self._set(ones=Tensor(), finput=Tensor(), fgradInput=Tensor())
        self._create(nInputPlane, nOutputPlane)

    def _filter_shape(self) -> tuple[int, ...]:
        return self._planes(), int(self._fields["nOutputPlane"]) // self._groups(), *self._sizes("k")

    def _adjustment(self, target: Tensor | None) -> list[int]:
        """What is added to each output size."""
        stride, adjustment = self._sizes("d", 1), self._sizes("adj", 0)
        if not all(0 <= extra < step for extra, step in zip(adjustment, stride, strict=True)):
            raise ValueError(f"each adjustment must be below its stride, but they are {adjustment} and {stride}")
        if target is None:
            return adjustment
        if target.dim() < len(stride):
            raise wrong_shape(target, f"(..., {', '.join(self._axes)})", "a target")
        sizes = zip(target.shape[-len(stride) :], self._padding(), self._sizes("k"), stride, strict=True)
        return [(size + 2 * pad - kernel) % step for size, pad, kernel, step in sizes]

    def _forward(self, input: Value) -> Tensor:
        input, target = (input, None) if isinstance(input, Tensor) else entries(input, 2, "inputs")
        x = self._batch(input, self._planes())
        y = kernels.full_conv(x, self._filters(x), self._get("bias"), self._adjustment(target), *self._geometry())
        return self._unbatch(y, input)

    def lower(self, graph: Builder, input: Value) -> Value:
        input, target = (input, None) if isinstance(input, Variable) else entries(input, 2, "inputs")
        x, extra = self._batch(input, self._planes()), self._adjustment(target)
        stride, pad, _, groups = self._geometry()
        if target is None:
            return self._unbatch(
                graph.conv_transpose(x, self._filters(x), self._get("bias"), stride, pad, extra, groups), input
            )
        # The adjustment follows the target's size, so the largest output is made and then cropped.
        most = [step - 1 for step in stride]
        y = graph.conv_transpose(x, self._filters(x), self._get("bias"), stride, pad, most, groups)
        return self._unbatch(graph.pad(y, [0] * len(most), [a - b for a, b in zip(extra, most, strict=True)]), input)

    def _backward(self, input: Value, gradOutput: Tensor) -> Value:
        if isinstance(input, Tensor):
            return super()._backward(input, gradOutput)
        x, target = entries(input, 2, "inputs")
        return [super()._backward(x, gradOutput), zeros_nested(target)]

    def _batches(self, input: Value, gradOutput: Tensor) -> tuple[Tensor, Tensor]:
        return super()._batches(input if isinstance(input, Tensor) else entries(input, 2, "inputs")[0], gradOutput)

    def _input_gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        return kernels.conv(gradient, self._filters(x), None, *self._geometry())


@register_class("nn.SpatialFullConvolution")
@register_class("cudnn.SpatialFullConvolution")
class SpatialFullConvolution(FullConvolution):
    """A transposed convolution. The output's width is `(W - 1) * dW - 2 * padW + kW + adjW`."""

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        kW: int,
        kH: int,
        dW: int = 1,
        dH: int = 1,
        padW: int = 0,
        padH: int = 0,
        adjW: int = 0,
        adjH: int = 0,
    ) -> None:
        super().__init__()
        self._set_sizes("k", kW, kH)
        self._set_sizes("d", dW, dH)
        self._set_sizes("pad", padW, padH)
        self._set_sizes("adj", adjW, adjH)
        self._create_full(nInputPlane, nOutputPlane)


@register_class("nn.VolumetricFullConvolution")
@register_class("cudnn.VolumetricFullConvolution")
class VolumetricFullConvolution(FullConvolution):
    """A transposed convolution of volumes."""

    _axes = "THW"

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        kT: int,
        kW: int,
        kH: int,
        dT: int = 1,
        dW: int = 1,
        dH: int = 1,
        padT: int = 0,
        padW: int = 0,
        padH: int = 0,
        adjT: int = 0,
        adjW: int = 0,
        adjH: int = 0,
    ) -> None:
        super().__init__()
        self._set_sizes("k", kT, kW, kH)
        self._set_sizes("d", dT, dW, dH)
        self._set_sizes("pad", padT, padW, padH)
        self._set_sizes("adj", adjT, adjW, adjH)
        self._create_full(nInputPlane, nOutputPlane)

    # Files from before `adjW` keep the output planes first, and call the padding `pW`.

    def _padding(self) -> list[int]:
        return self._sizes("pad" if "padW" in self._fields else "p", 0)

    def _filters(self, x: Tensor) -> Tensor:
        if "adjW" in self._fields:
            return super()._filters(x)
        inputs, outputs, *kernel = self._filter_shape()
        return self._weight((outputs, inputs, *kernel)).transpose(0, 1)

    def _as_stored(self, filters: Tensor) -> Tensor:
        return filters if "adjW" in self._fields else filters.transpose(0, 1)
