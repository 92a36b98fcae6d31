"""nnx's layers that change the size of images."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar

import torch7rs._engine as t7
from torch7rs._engine import FloatTensor, LongStorage, LongTensor, Tensor
from torch7rs._engine import nn as kernels
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import check_gradient
from torch7rs.nn._core.values import Value, axis, reshaped
from torch7rs.nn._layers.spatial.picking import Picks, Windows
from torch7rs.nn._layers.spatial.planes import PlaneModule, extent, given
from torch7rs.nn._layers.spatial.pooling import SpatialAveragePooling
from torch7rs.nn._layers.spatial.resizing import Resampling


@register_class("nn.SpatialPadding")
class SpatialPadding(Module):
    """Adds `val` on the left, right, top and bottom of the dimensions `x_dim` and `y_dim`. A negative amount crops."""

    def __init__(
        self,
        pad_l: int,
        pad_r: int | None = None,
        pad_t: int | None = None,
        pad_b: int | None = None,
        y_dim: int = 2,
        x_dim: int = 3,
        val: float = 0,
    ) -> None:
        super().__init__()
        self._set(pad_l=pad_l, y_dim=y_dim, x_dim=x_dim, val=val)
        self._set(**{f"pad_{side}": given(pad, pad_l) for side, pad in zip("rtb", (pad_r, pad_t, pad_b), strict=True)})

    def _margins(self, x: Tensor) -> tuple[list[int], list[int]]:
        """The amounts before and after every dimension."""
        before, after = [0] * x.dim(), [0] * x.dim()
        for dimension, sides in ((self._get("y_dim", 2), "tb"), (self._get("x_dim", 3), "lr")):
            before[axis(x, dimension)], after[axis(x, dimension)] = (int(self._fields[f"pad_{s}"]) for s in sides)
        return before, after

    def _forward(self, input: Tensor) -> Tensor:
        return _padded(input, *self._margins(input), self._get("val", 0))

    def lower(self, graph: Builder, input: Value) -> Value:
        return graph.pad(input, *self._margins(input), value=self._get("val", 0))

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        before, after = self._margins(input)
        check_gradient(gradOutput, list(map(sum, zip(input.shape, before, after, strict=True))))
        return _padded(gradOutput, [-amount for amount in before], [-amount for amount in after], 0)


def _padded(x: Tensor, before: Sequence[int], after: Sequence[int], value: float) -> Tensor:
    kept = [size + min(a, 0) + min(b, 0) for size, a, b in zip(x.shape, before, after, strict=True)]
    if min(kept) < 1:
        raise ValueError(f"cropping leaves nothing of shape {tuple(x.shape)}")
    padded = window = x.new(*map(sum, zip(x.shape, before, after, strict=True))).fill(value)
    for dim, (amount, length) in enumerate(zip(before, kept, strict=True)):
        x, window = x.narrow(dim, max(-amount, 0), length), window.narrow(dim, max(amount, 0), length)
    window.copy(x)
    return padded


@register_class("nn.SpatialDownSampling")
class SpatialDownSampling(SpatialAveragePooling):
    """The mean of each block of `rW x rH` pixels."""

    def __init__(self, rW: int, rH: int) -> None:
        Module.__init__(self)
        self._set_sizes("r", rW, rH)

    def _window(self) -> tuple[list[int], list[int], list[int]]:
        return self._sizes("r"), self._sizes("r"), [0, 0]

    def _factor(self) -> int:
        return 1


@register_class("nn.SpatialMaxSampling")
class SpatialMaxSampling(PlaneModule):
    """Resamples to `oheight x owidth`, by the maximum of the pixels that each new one covers."""

    _buffers = ("indices",)

    def __init__(self, owidth: int, oheight: int) -> None:
        super().__init__()
        self._set(owidth=owidth, oheight=oheight, indices=Tensor())

    def _windows(self, x: Tensor) -> Windows:
        spans = []
        for size, count in zip(map(int, extent(x)), (self._fields["oheight"], self._fields["owidth"]), strict=True):
            edges = t7.arange(count + 1, dtype=FloatTensor).mul(size / count).long().tolist()  # rounded as in nnx
            spans.append([(start, max(start + 1, stop)) for start, stop in pairwise(edges)])
        return Windows(*spans)

    def _compute(self, x: Tensor) -> Tensor:
        return self._windows(x).maxima(x)

    def _lower_batch(self, graph: Builder, x: Value) -> Value:
        return self._windows(x).lower(graph, x)

    def _input_gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        return self._windows(x).gradient(x, gradient)


class _ByRatioOrSize(Resampling):
    _rounding: ClassVar[float] = 0

    def _set_output(self, rwidth: float | None, rheight: float | None, owidth: int | None, oheight: int | None) -> None:
        if not ((rwidth or owidth) and (rheight or oheight)):
            raise TypeError(f"{self._label} needs rwidth or owidth, and rheight or oheight")
        self._set(rwidth=rwidth, rheight=rheight, owidth=owidth, oheight=oheight)

    def _output_size(self, x: Tensor) -> list[int]:
        sizes = []
        for side, size in zip(("height", "width"), extent(x), strict=True):
            if (fixed := self._get(f"o{side}")) is not None:
                sizes.append(int(fixed))
            else:
                ratio = self._fields[f"r{side}"]
                sizes.append(size * int(ratio) if ratio == int(ratio) else int(int(size) * ratio + self._rounding))
        return sizes


@register_class("nn.SpatialReSampling")
class SpatialReSampling(_ByRatioOrSize):
    """Bilinear resampling with aligned corners, by the ratios `rwidth` and `rheight` or to `oheight x owidth`."""

    def __init__(
        self,
        rwidth: float | None = None,
        rheight: float | None = None,
        owidth: int | None = None,
        oheight: int | None = None,
    ) -> None:
        super().__init__()
        self._set_output(rwidth, rheight, owidth, oheight)


class _AnyLayout(_ByRatioOrSize):
    """Resamples the dimensions `yDim` and `xDim` of a tensor that may have any others before and after."""

    def _set_layout(self, yDim: int, xDim: int) -> None:
        if xDim != yDim + 1:
            raise ValueError(f"{self._label}: xDim must follow yDim, but they are {xDim} and {yDim}")
        self._set(yDim=yDim, xDim=xDim, inputSize=LongStorage(4), outputSize=LongStorage(4))

    def _around(self, x: Tensor) -> tuple[Sequence[int], Sequence[int], Sequence[int]]:
        end = axis(x, self._get("xDim", 3)) + 1
        return x.shape[: end - 2], x.shape[end - 2 : end], x.shape[end:]

    def _batch(self, x: Tensor, planes: int | None = None, what: str = "an input") -> Tensor:
        before, image, after = self._around(x)
        return reshaped(x, math.prod(before), *image, math.prod(after)).permute(0, 3, 1, 2)

    def _unbatch(self, y: Tensor, input: Tensor) -> Tensor:
        before, _, after = self._around(input)
        return reshaped(y.permute(0, 2, 3, 1), *before, *extent(y), *after)


@register_class("nn.SpatialUpSampling")
class SpatialUpSampling(_AnyLayout):
    """Repeats each pixel `dW` times along the dimension `xDim`, and `dH` times along `yDim`."""

    _mode = "nearest"

    def __init__(self, dW: int, dH: int, yDim: int = 2, xDim: int = 3) -> None:
        super().__init__()
        self._set_sizes("d", dW, dH)
        self._set_layout(yDim, xDim)

    def _output_size(self, x: Tensor) -> list[int]:
        return [size * factor for size, factor in zip(extent(x), self._sizes("d"), strict=True)]


@register_class("nn.SpatialReSamplingEx")
class SpatialReSamplingEx(_AnyLayout):
    """`SpatialReSampling` of the dimensions `yDim` and `xDim`, with a `mode`.

    "simple" repeats or skips pixels by a whole step, "average" takes the mean of what that would skip, and "bilinear"
    interpolates.
    """

    _MODES = ("simple", "average", "bilinear")
    _rounding = 0.5

    def __init__(
        self,
        rwidth: float | None = None,
        rheight: float | None = None,
        owidth: int | None = None,
        oheight: int | None = None,
        mode: str = "simple",
        yDim: int = 2,
        xDim: int = 3,
    ) -> None:
        super().__init__()
        if mode not in self._MODES:
            raise ValueError(f"{self._label}: the mode is one of {', '.join(self._MODES)}, not {mode!r}")
        self._set(mode=mode, mode_c=self._MODES.index(mode))
        self._set_output(rwidth, rheight, owidth, oheight)
        self._set_layout(yDim, xDim)

    def _plan(self, x: Tensor) -> tuple[Picks, list[int]]:
        """The pixels to take, and the size of the blocks of those that are then averaged."""
        picks, block = [], []
        for size, count in zip(map(int, extent(x)), map(int, self._output_size(x)), strict=True):
            if count < 1:
                raise ValueError(f"resampling leaves nothing of a size of {size}")
            step = size // count
            block.append(step if step and self._fields["mode"] == "average" else 1)
            places = t7.arange(count * block[-1], dtype=LongTensor)
            picks.append(places * (step // block[-1]) if step else places // -(-count // size))
        return Picks(*picks), block

    def _compute(self, x: Tensor) -> Tensor:
        if self._fields["mode"] == "bilinear":
            return super()._compute(x)
        picks, block = self._plan(x)
        return kernels.avg_pool(picks.of(x), block, block, [0, 0], False, "padded")

    def _lower_batch(self, graph: Builder, x: Value) -> Value:
        if self._fields["mode"] == "bilinear":
            return super()._lower_batch(graph, x)
        picks, block = self._plan(x)
        return picks.lower(graph, x) if block == [1, 1] else graph.avg_pool(picks.lower(graph, x), block, block)

    def _input_gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        if self._fields["mode"] == "bilinear":
            return super()._input_gradient(x, gradient)
        picks, block = self._plan(x)
        return picks.gradient(
            x, kernels.avg_pool_grad(gradient, list(map(len, picks)), block, block, [0, 0], False, "padded")
        )
