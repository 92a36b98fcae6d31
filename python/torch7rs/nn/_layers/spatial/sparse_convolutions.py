"""Convolutions that connect only some planes, or that do not share their filters across the image."""

from __future__ import annotations

from collections import Counter
from math import prod, sqrt
from typing import TYPE_CHECKING

from torch7rs._engine import LongTensor, Tensor, arange, bmm, uniform
from torch7rs._engine import nn as kernels
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder
from torch7rs.nn._core.values import Value, reshaped, wrong_shape
from torch7rs.nn._layers.spatial.convolutions import Convolution, FullConvolution, SpatialConvolution
from torch7rs.nn._layers.spatial.planes import FrameModule, PlaneModule, extent, given

if TYPE_CHECKING:
    from typing_extensions import Self


def _connections(table: Tensor) -> list[tuple[int, int]]:
    """The (input plane, output plane) of each filter, from 0."""
    if table.dim() != 2 or table.size(1) != 2:
        raise wrong_shape(table, "(K, 2)", "a connection table")
    if not table.min() >= 1:
        raise ValueError(f"a connection table counts planes from 1, but holds {table.min()}")
    return [(int(source) - 1, int(target) - 1) for source, target in table.tolist()]


@register_class("nn.SpatialConvolutionMap")
class SpatialConvolutionMap(Convolution):
    """A convolution with one filter for each row (input plane, output plane) of `conMatrix`: see `nn.tables`."""

    def __init__(self, conMatrix: Tensor, kW: int, kH: int, dW: int = 1, dH: int = 1) -> None:
        super().__init__()
        sources, targets = zip(*_connections(conMatrix), strict=True)
        self._set(connTable=conMatrix, nInputPlane=max(sources) + 1, nOutputPlane=max(targets) + 1)
        self._set_sizes("k", kW, kH)
        self._set_sizes("d", dW, dH)
        self._add_parameter("weight", len(sources), kH, kW)
        self._add_parameter("bias", max(targets) + 1)
        self.reset()

    def reset(self, stdv: float | None = None) -> Self:
        if stdv is not None:
            return super().reset(stdv)
        targets = [target for _, target in _connections(self._fields["connTable"])]
        bounds = {target: 1 / sqrt(count * prod(self._sizes("k"))) for target, count in Counter(targets).items()}
        for filter, target in zip(self._fields["weight"], targets, strict=True):
            filter.uniform(-bounds[target], bounds[target])
        bias = self._get("bias", ())
        for target in range(len(bias)):
            bias[target] = uniform(-bounds.get(target, 0), bounds.get(target, 0))
        return self

    def _batch(self, x: Value, planes: int | None = None, what: str = "an input") -> Value:
        # A random table need not use the last planes, so there may be more than `nInputPlane`.
        enough = planes is not None and x.dim() >= 3 and x.size(-3) >= planes
        return super()._batch(x, None if enough else planes, what)

    def _slots(self, inputs: int) -> Tensor:
        """Where each filter goes among the `nOutputPlane * inputs` of a dense convolution."""
        connections, outputs = _connections(self._fields["connTable"]), self._fields["nOutputPlane"]
        if any(source >= inputs or target >= outputs for source, target in connections):
            raise ValueError(f"connTable names a plane beyond the {inputs} inputs and {outputs} outputs")
        return LongTensor([target * inputs + source for source, target in connections])

    def _filters(self, x: Tensor) -> Tensor:
        slots, kernel = self._slots(int(x.size(1))), self._sizes("k")
        weight = self._weight((len(slots), *kernel))
        dense = weight.new(int(self._fields["nOutputPlane"]) * x.size(1), *kernel).indexAdd(0, slots, weight)
        return dense.view(-1, x.size(1), *kernel)

    def _as_stored(self, filters: Tensor) -> Tensor:
        return filters.view(-1, *extent(filters)).index(0, self._slots(filters.size(1)))

    def __str__(self) -> str:
        return self._label


@register_class("nn.SpatialConvolutionLocal")
class SpatialConvolutionLocal(Convolution):
    """A locally connected layer: a convolution of `iH x iW` images with other filters at every position."""

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        iW: int,
        iH: int,
        kW: int,
        kH: int,
        dW: int = 1,
        dH: int = 1,
        padW: int = 0,
        padH: int | None = None,
    ) -> None:
        super().__init__()
        self._set(nInputPlane=nInputPlane, nOutputPlane=nOutputPlane)
        self._set_sizes("i", iW, iH)
        self._set_sizes("k", kW, kH)
        self._set_sizes("d", dW, dH)
        self._set_sizes("pad", padW, padH := given(padH, padW))
        self._set_sizes("o", (iW + 2 * padW - kW) // dW + 1, (iH + 2 * padH - kH) // dH + 1)
        self._add_parameter("weight", *self._filter_shape())
        self._add_parameter("bias", nOutputPlane, *self._sizes("o"))
        self.reset()

    def _filter_shape(self) -> tuple[int, ...]:
        return *self._sizes("o"), *super()._filter_shape()

    def _filters(self, x: Tensor) -> Tensor:
        """A matrix for each position: `positions x nOutputPlane x patch`."""
        shape, weight = self._filter_shape(), self._fields["weight"]
        # Torch7 takes any shape of the right size.
        weight = weight if weight.nElement() == prod(shape) else self._weight(shape)
        return reshaped(weight, shape[0] * shape[1], shape[2], -1)

    def _windows(self, padded: Tensor) -> Tensor:
        """A view of the patches: `oH x oW x N x C x kH x kW`."""
        (kH, kW), (dH, dW) = self._sizes("k"), self._sizes("d", 1)
        windows = padded.unfold(2, kH, dH).unfold(3, kW, dW).permute(2, 3, 0, 1, 4, 5)
        if list(windows.shape[:2]) != self._sizes("o"):
            raise ValueError(f"oH and oW are {self._sizes('o')}, but the other fields give {list(windows.shape[:2])}")
        return windows

    def _checked(self, x: Value) -> Value:
        if extent(x) != self._sizes("i"):
            raise wrong_shape(x, f"(N, {', '.join(map(str, [self._planes(), *self._sizes('i')]))})")
        return x

    def _padded(self, x: Tensor) -> Tensor:
        return kernels.pad(self._checked(x), self._padding(), self._padding(), "zero")

    def _patches(self, x: Tensor) -> Tensor:
        return reshaped(self._windows(self._padded(x)), prod(self._sizes("o")), x.size(0), -1)

    def _compute(self, x: Tensor) -> Tensor:
        y = bmm(self._patches(x), self._filters(x).transpose(1, 2)).permute(1, 2, 0)
        y = reshaped(y, x.size(0), -1, *self._sizes("o"))
        bias = self._fields.get("bias")
        return y if bias is None else y.add(reshaped(bias, 1, *y.shape[1:]).expandAs(y))

    def _lower_batch(self, graph: Builder, x: Value) -> Value:
        padded = graph.pad(self._checked(x), self._padding(), self._padding())
        sample = [int(size) for size in padded.shape[1:]]
        places = self._windows(arange(prod(sample), dtype=LongTensor).view(1, *sample))
        patches = graph.index_select(padded.view(x.size(0), -1), 1, reshaped(places, prod(self._sizes("o")), -1))
        y = patches.transpose(0, 1) @ graph.parameter(self._filters(x)).transpose(1, 2)
        y, bias = y.permute(1, 2, 0).view(x.size(0), -1, *self._sizes("o")), self._fields.get("bias")
        return y if bias is None else y + reshaped(bias, *y.shape[1:])

    def _input_gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        padded = self._padded(x).zero()
        windows = self._windows(padded)
        patches = bmm(_by_position(gradient), self._filters(x)).view(windows.shape)
        # Patches overlap, but one kernel entry of all of them does not.
        for row in range(windows.size(4)):
            for column in range(windows.size(5)):
                windows[..., row, column].add(patches[..., row, column])
        return kernels.pad_grad(padded, self._padding(), self._padding(), "zero")

    def _filter_gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        return bmm(_by_position(gradient).transpose(1, 2), self._patches(x))

    def _bias_gradient(self, gradient: Tensor) -> Tensor:
        return gradient.sum(0)

    def _arguments(self) -> list[str]:
        planes, *rest = super()._arguments()
        return [planes, self._listed(self._sizes("i"), "x"), *rest]


def _by_position(gradient: Tensor) -> Tensor:
    """`N x C x H x W` as `positions x N x C`."""
    return reshaped(gradient.permute(2, 3, 0, 1), -1, gradient.size(0), gradient.size(1))


@register_class("nn.SpatialFullConvolutionMap")
class SpatialFullConvolutionMap(SpatialConvolutionMap, FullConvolution):
    """A transposed convolution with one filter for each row (input plane, output plane) of `conMatrix`."""

    def _filters(self, x: Tensor) -> Tensor:
        return super()._filters(x).transpose(0, 1)

    def _as_stored(self, filters: Tensor) -> Tensor:
        return super()._as_stored(filters.transpose(0, 1).contiguous())


@register_class("nn.SpatialDepthWiseConvolution")
class SpatialDepthWiseConvolution(SpatialConvolution):
    """Convolves each of `nInputPlane` planes by itself with `nOutputPlane` filters, giving their product of planes."""

    def _create(self, nInputPlane: int, nOutputPlane: int) -> None:
        self._set(nInputPlane=nInputPlane, nOutputPlane=nOutputPlane)
        self._add_parameter("weight", nOutputPlane, nInputPlane * prod(self._sizes("k")))
        self._add_parameter("bias", nOutputPlane, nInputPlane)
        self.reset()

    def _groups(self) -> int:
        return self._planes()

    def _filters(self, x: Tensor) -> Tensor:
        weight = self._weight((int(self._fields["nOutputPlane"]), self._planes(), *self._sizes("k")))
        return reshaped(weight.transpose(0, 1), -1, 1, *self._sizes("k"))

    def _as_stored(self, filters: Tensor) -> Tensor:
        return filters.view(self._planes(), int(self._fields["nOutputPlane"]), -1).transpose(0, 1)

    def _biases(self) -> Tensor | None:
        return None if self._get("bias") is None else reshaped(self.bias.t(), -1)

    def _compute(self, x: Tensor) -> Tensor:
        return kernels.conv(x, self._filters(x), self._biases(), *self._geometry())

    def _lower_batch(self, graph: Builder, x: Value) -> Value:
        return graph.conv(x, self._filters(x), self._biases(), *self._geometry())

    def _bias_gradient(self, gradient: Tensor) -> Tensor:
        return self._as_stored(super()._bias_gradient(gradient))


@register_class("nn.TemporalRowConvolution")
class TemporalRowConvolution(FrameModule, Convolution):
    """Convolves each feature of a `T x inputFrameSize` sequence by itself. With `featFirst`, time is last."""

    def __init__(self, inputFrameSize: int, kW: int, dW: int = 1, featFirst: bool = False) -> None:
        super().__init__()
        self._set(inputFrameSize=inputFrameSize, featFirst=bool(featFirst))
        self._set_sizes("k", kW)
        self._set_sizes("d", dW)
        self._add_parameter("weight", *self._filter_shape())
        self._add_parameter("bias", inputFrameSize)
        self.reset()

    def _planes(self) -> int:
        return int(self._fields["inputFrameSize"])

    def _groups(self) -> int:
        return self._planes()

    def _filter_shape(self) -> tuple[int, ...]:
        return self._planes(), 1, *self._sizes("k")

    def _batch(self, x: Tensor, planes: int | None = None, what: str = "an input") -> Tensor:
        return PlaneModule._batch(self, x, planes, what) if self._get("featFirst") else super()._batch(x, planes, what)

    def _unbatch(self, y: Tensor, input: Tensor) -> Tensor:
        return PlaneModule._unbatch(self, y, input) if self._get("featFirst") else super()._unbatch(y, input)

    def __str__(self) -> str:
        stride = f", {self._fields['dW']}" if self._fields["dW"] != 1 else ""
        return f"{self._label}({self._planes()}, {self._fields['kW']}{stride}){self._bias_note()}"
