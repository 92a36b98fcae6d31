"""The layers of imagine-nn, whose Torch7 names begin with `inn.`. Models converted from Caffe hold them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import torch7rs._engine as t7
from torch7rs._engine import ByteTensor, Tensor
from torch7rs._serial.objects import List, register_class
from torch7rs.graph import Builder
from torch7rs.nn._containers.branches import Concat, ConcatTable
from torch7rs.nn._containers.container import Sequential
from torch7rs.nn._core.operands import positions, tensors, whole
from torch7rs.nn._core.values import Value, describe, is_table, items, reshaped, wrong_shape, zeros_nested
from torch7rs.nn._layers.normalization.local import SpatialCrossMapLRN
from torch7rs.nn._layers.pointwise.arithmetic import AddConstant, MulConstant, Power, Square
from torch7rs.nn._layers.pointwise.passing import Contiguous, Identity
from torch7rs.nn._layers.pointwise.rectifiers import InPlaceModule
from torch7rs.nn._layers.shape import View
from torch7rs.nn._layers.spatial import pooling
from torch7rs.nn._layers.spatial.picking import Windows
from torch7rs.nn._layers.spatial.planes import PlaneModule
from torch7rs.nn._layers.tables.arithmetic import CDivTable, PairModule

if TYPE_CHECKING:
    from typing_extensions import Self


__all__ = [
    "ConstAffine",
    "MeanSubtraction",
    "ROIPooling",
    "SpatialAveragePooling",
    "SpatialCrossResponseNormalization",
    "SpatialMaxPooling",
    "SpatialPyramidPooling",
    "SpatialSameResponseNormalization",
]


@register_class("inn.SpatialMaxPooling")
class SpatialMaxPooling(pooling.SpatialMaxPooling):
    """`nn.SpatialMaxPooling` that always rounds the output's size up, as Caffe does."""

    def _rounds_up(self) -> bool:
        return True


@register_class("inn.SpatialAveragePooling")
class SpatialAveragePooling(pooling.SpatialAveragePooling):
    """`nn.SpatialAveragePooling` that always rounds the output's size up, as Caffe does."""

    def _rounds_up(self) -> bool:
        return True

    def _factor(self) -> int:
        # The first version, for the GPU alone, had no `divide` and averaged.
        return super()._factor() if "divide" in self._fields else 1


@register_class("inn.SpatialCrossResponseNormalization")
class SpatialCrossResponseNormalization(SpatialCrossMapLRN):
    """`nn.SpatialCrossMapLRN` under its first name."""


@register_class("inn.SpatialSameResponseNormalization")
class SpatialSameResponseNormalization(Sequential):
    """`x / (1 + alpha * s) ** beta`, where `s` is the mean square of `size x size` neighbours in the same plane."""

    def __init__(self, size: int = 3, alpha: float = 5e-5, beta: float = 0.75) -> None:
        super().__init__()
        self._set(size=size, alpha=alpha, beta=beta)
        divisor = Sequential().add(Square()).add(pooling.SpatialAveragePooling(size, size, 1, 1, size // 2, size // 2))
        divisor.add(MulConstant(alpha, True)).add(AddConstant(1, True)).add(Power(beta))
        self.add(ConcatTable().add(Identity()).add(divisor)).add(CDivTable())


@register_class("inn.SpatialPyramidPooling")
class SpatialPyramidPooling(Concat):
    """One vector of the maxima over several grids, each given as (width, height), whatever the size of the image."""

    def __init__(self, *levels: Sequence[Any]) -> None:
        super().__init__(1)
        if len(levels) == 1 and is_table(items(levels[0])[0]):
            levels = tuple(items(levels[0]))
        self._set_items("pyr", [List(items(level)) for level in levels])
        for level in self._items("pyr"):
            flattening = View(-1).setNumInputDims(3)
            self.add(
                Sequential().add(pooling.SpatialAdaptiveMaxPooling(*items(level))).add(flattening).add(Contiguous())
            )

    def _dimension(self) -> int:
        return -1


@register_class("inn.ConstAffine")
class ConstAffine(InPlaceModule):
    """Multiplies each of `nOutputPlane` features or planes of a batch by a fixed `a`, and adds a fixed `b`."""

    _constants = ("a", "b")

    def __init__(self, nOutputPlane: int, inplace: bool = False) -> None:
        super().__init__()
        self._set(a=t7.ones(nOutputPlane), b=t7.zeros(nOutputPlane), inplace=bool(inplace))

    def reset(self, stdv: float | None = None) -> Self:
        self._fields["a"].fill(1)
        self._fields["b"].zero()
        return self

    def _by_plane(self, name: str, x: Tensor) -> Tensor:
        values = self._fields[name]
        if x.dim() not in (2, 4) or x.size(1) != values.nElement():
            raise wrong_shape(x, f"(N, {values.nElement()}) or (N, {values.nElement()}, H, W)")
        return reshaped(values, 1, -1, *[1] * (x.dim() - 2))

    def _forward(self, input: Tensor) -> Tensor:
        a, b = (self._by_plane(name, input).expandAs(input) for name in "ab")
        return self._destination(input).cmul(input, a).add(b)

    def lower(self, graph: Builder, input: Value) -> Value:
        return self._written(input, input * self._by_plane("a", input) + self._by_plane("b", input))

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return t7.cmul(self._by_plane("a", input).expandAs(input), gradOutput)


@register_class("inn.MeanSubtraction")
class MeanSubtraction(PlaneModule):
    """Subtracts the fixed image `mean`."""

    _constants = ("mean",)

    def __init__(self, mean: Tensor) -> None:
        super().__init__()
        self._set(mean=mean)

    def _compute(self, x: Tensor) -> Tensor:
        mean = self._fields["mean"]
        if mean.dim() == 4:  # Torch7 leaves it repeated over the last batch.
            mean = mean.select(0, 0)
        if mean.nElement() != math.prod(x.shape[1:]):
            raise wrong_shape(x, f"{tuple(mean.shape)} or a batch of those")
        return x - reshaped(mean, *map(int, x.shape[1:]))

    def _lower_batch(self, graph: Builder, x: Value) -> Value:
        return self._compute(x)

    def _input_gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        return gradient


@register_class("inn.ROIPooling")
class ROIPooling(PairModule):
    """Fast R-CNN's pooling of `[images, regions]`: the maxima over a grid of `H x W` in each region.

    A region is a row (image, left, top, right, bottom), counted from 1, which `spatial_scale` takes to these images.
    """

    _buffers = ("indices", "gradInput_boxes", "gradInput_rois")

    def __init__(self, W: int, H: int, spatial_scale: float = 1) -> None:
        super().__init__()
        self._set(W=W, H=H, spatial_scale=spatial_scale, indices=Tensor(), v2=True)

    def setSpatialScale(self, scale: float) -> Self:
        """Set the factor from the regions' coordinates to the images'."""
        self._set(spatial_scale=scale)
        return self

    def _spans(self, first: float, last: float, count: int, size: int) -> list[tuple[int, int]]:
        """The cells along one side, cut to the image. Version 2 rounds their edges, so that they do not overlap."""
        exact = bool(self._get("v2"))
        start, end = (_rounded((edge - 1) * self._fields["spatial_scale"]) for edge in (first, last))
        length = max(end - start + (not exact), 1)
        lower, upper = (_rounded, _rounded) if exact else (math.floor, math.ceil)
        edges = [(lower(i * length / count), upper((i + 1) * length / count)) for i in range(count)]
        return [(min(max(start + a, 0), size), min(max(start + b, 0), size)) for a, b in edges]

    def _regions(self, input: Value) -> Iterator[tuple[int, Windows, Tensor]]:
        """For each region: its image, its cells, and the mask of those that hold no pixel and give 0."""
        images, regions = tensors(input, 2)
        if images.dim() != 4 or regions.dim() != 2 or regions.size(1) != 5:
            raise ValueError(f"expected inputs of shapes (N, C, H, W) and (R, 5), got {describe(input)}")
        numbers = positions(whole(regions[:, 0]), len(images), "the regions' images").tolist()
        for number, (_, left, top, right, bottom) in zip(numbers, regions.tolist(), strict=True):
            rows = self._spans(top, bottom, self._fields["H"], images.size(2))
            columns = self._spans(left, right, self._fields["W"], images.size(3))
            empty = ByteTensor([[a >= b or c >= d for c, d in columns] for a, b in rows])
            filled = ([(a, b) if a < b else (0, 1) for a, b in spans] for spans in (rows, columns))
            yield number, Windows(*filled), empty.view(1, 1, *empty.shape).expand(1, images.size(1), *empty.shape)

    def _forward(self, input: Value) -> Tensor:
        images = tensors(input, 2)[0]
        return t7.cat(
            [cells.maxima(images[i : i + 1]).maskedFill(empty, 0) for i, cells, empty in self._regions(input)], 0
        )

    def _backward(self, input: Value, gradOutput: Tensor) -> Value:
        images, gradInput = tensors(input, 2)[0], zeros_nested(input)
        for (i, cells, empty), gradient in zip(self._regions(input), gradOutput.split(1, 0), strict=True):
            gradInput[0][i].add(cells.gradient(images[i : i + 1], gradient.clone().maskedFill(empty, 0)))
        return gradInput


def _rounded(value: float) -> int:
    """The nearest integer, with halves going away from zero as in C."""
    return int(math.copysign(abs(value) + 0.5, value))
