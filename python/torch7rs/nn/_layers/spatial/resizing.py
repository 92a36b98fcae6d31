"""Layers that pad, crop and enlarge images."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar, Literal

from torch7rs._engine import LongStorage, Tensor
from torch7rs._engine import nn as kernels
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import check_gradient
from torch7rs.nn._core.values import Value, wrong_shape
from torch7rs.nn._layers.spatial.planes import PlaneModule, extent, given


class _Padding(PlaneModule):
    _mode: ClassVar[Literal["zero", "reflect", "replicate"]] = "zero"
    # The fields for the amounts before and after each dimension, outermost first.
    _sides: ClassVar[tuple[tuple[str, ...], tuple[str, ...]]]

    def _amounts(self) -> tuple[list[int], list[int]]:
        before, after = ([int(self._fields[name]) for name in names] for names in self._sides)
        return before, after

    def _compute(self, x: Tensor) -> Tensor:
        return kernels.pad(x, *self._amounts(), self._mode)

    def _lower_batch(self, graph: Builder, x: Value) -> Value:
        return graph.pad(x, *self._amounts(), "constant" if self._mode == "zero" else self._mode)

    def _input_gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        return kernels.pad_grad(gradient, *self._amounts(), self._mode)


class _SpatialPadding(_Padding):
    _sides = ("pad_t", "pad_l"), ("pad_b", "pad_r")

    def __init__(
        self, pad_l: int, pad_r: int | None = None, pad_t: int | None = None, pad_b: int | None = None
    ) -> None:
        super().__init__()
        self._set(pad_l=pad_l, pad_r=given(pad_r, pad_l), pad_t=given(pad_t, pad_l), pad_b=given(pad_b, pad_l))

    def __str__(self) -> str:
        (top, left), (bottom, right) = self._amounts()
        return f"{self._label}(l={left}, r={right}, t={top}, b={bottom})"


@register_class("nn.SpatialZeroPadding")
class SpatialZeroPadding(_SpatialPadding):
    """Adds zeros on the left, right, top and bottom. A negative amount crops."""


@register_class("nn.SpatialReflectionPadding")
class SpatialReflectionPadding(_SpatialPadding):
    """Extends an image by its mirror image. A negative amount crops."""

    _mode = "reflect"


@register_class("nn.SpatialReplicationPadding")
class SpatialReplicationPadding(_SpatialPadding):
    """Extends an image by repeating its edges. A negative amount crops."""

    _mode = "replicate"


@register_class("nn.VolumetricReplicationPadding")
class VolumetricReplicationPadding(_Padding):
    """Extends a volume by repeating its faces. A negative amount crops."""

    _axes = "THW"
    _mode = "replicate"
    _sides = ("pfront", "ptop", "pleft"), ("pback", "pbottom", "pright")

    def __init__(
        self,
        pleft: int,
        pright: int | None = None,
        ptop: int | None = None,
        pbottom: int | None = None,
        pfront: int | None = None,
        pback: int | None = None,
    ) -> None:
        super().__init__()
        self._set(pleft=pleft, pright=given(pright, pleft), ptop=given(ptop, pleft), pbottom=given(pbottom, pleft))
        self._set(pfront=given(pfront, pleft), pback=given(pback, pleft))

    def __str__(self) -> str:
        (front, top, left), (back, bottom, right) = self._amounts()
        return f"{self._label}(left={left}, right={right}, top={top}, bottom={bottom}, front={front}, back={back})"


@register_class("nn.ShaveImage")
class ShaveImage(_Padding):
    """Crops `size` pixels from every side. From fast-neural-style, not from `nn`."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self._set(size=size)

    def _amounts(self) -> tuple[list[int], list[int]]:
        amounts = [-int(self._fields["size"])] * 2
        return amounts, amounts


class Resampling(PlaneModule):
    """Gives the planes another size."""

    _mode: ClassVar[Literal["nearest", "linear"]] = "linear"

    def _output_size(self, x: Tensor) -> list[int]:
        raise NotImplementedError

    def _compute(self, x: Tensor) -> Tensor:
        return kernels.resample(x, self._output_size(x), self._mode)

    def _lower_batch(self, graph: Builder, x: Value) -> Value:
        return graph.resize(x, self._output_size(x), self._mode)

    def _input_gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        return kernels.resample_grad(gradient, extent(x), self._mode)


class _UpSampling(Resampling):
    def __init__(self, scale: int | None) -> None:
        super().__init__()
        self._set(scale_factor=_whole_scale(self, scale), inputSize=LongStorage(4), outputSize=LongStorage(4))

    def _output_size(self, x: Tensor) -> list[int]:
        fields, scale = self._fields, self._fields.get("scale_factor")
        if scale is None:
            return [int(fields["oheight"]), int(fields["owidth"])]
        return [side * int(scale) if scale == int(scale) else int(side * scale) for side in extent(x)]


@register_class("nn.SpatialUpSamplingNearest")
class SpatialUpSamplingNearest(_UpSampling):
    """Repeats every pixel `scale` times in both directions."""

    _mode = "nearest"


@register_class("nn.SpatialUpSamplingBilinear")
class SpatialUpSamplingBilinear(_UpSampling):
    """Interpolates with the corners aligned, by a whole factor or to `{"oheight": ..., "owidth": ...}`."""

    def __init__(self, params: int | Mapping[str, int]) -> None:
        super().__init__(None if isinstance(params, Mapping) else params)
        if isinstance(params, Mapping):
            self._set(oheight=params["oheight"], owidth=params["owidth"])

    def __str__(self) -> str:
        names = ("oheight", "owidth") if self._get("scale_factor") is None else ("scale_factor",)
        return f"{self._label}({', '.join(str(int(self._fields[name])) for name in names)})"


@register_class("nn.UpSampling")
class UpSampling(Module):
    """Enlarges a batch of images or volumes by a whole factor. `mode` is "nearest", or "linear" with aligned corners.

    A linear one also takes `{"oheight": ..., "owidth": ...}`, with `"odepth"` for volumes.
    """

    _SIZES = ("odepth", "oheight", "owidth")

    def __init__(self, params: int | Mapping[str, int], mode: str = "nearest") -> None:
        super().__init__()
        if mode not in ("nearest", "linear", "bilinear", "trilinear"):
            raise ValueError(f'nn.UpSampling: the mode is "nearest" or "linear", not {mode!r}')
        self._set(mode=mode if mode == "nearest" else "linear", inputSize=LongStorage(5), outputSize=LongStorage(5))
        if not isinstance(params, Mapping):
            self._set(scale_factor=_whole_scale(self, params))
        elif mode == "nearest" or "oheight" not in params or "owidth" not in params:
            raise ValueError("nn.UpSampling needs a factor, or in a linear mode both oheight and owidth")
        else:
            self._set(**{name: params.get(name) for name in self._SIZES})

    def _enlarged(self, x: Tensor) -> list[int]:
        if x.dim() not in (4, 5):
            raise wrong_shape(x, "(N, C, H, W) or (N, C, T, H, W)")
        if (scale := self._get("scale_factor")) is not None:
            return [side * int(scale) for side in extent(x)]
        return [int(self._fields[name]) for name in self._SIZES[2 - x.dim() :]]

    def _forward(self, input: Tensor) -> Tensor:
        return kernels.resample(input, self._enlarged(input), self._fields["mode"])

    def lower(self, graph: Builder, input: Value) -> Value:
        return graph.resize(input, self._enlarged(input), self._fields["mode"])

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        check_gradient(gradOutput, (*input.shape[:2], *self._enlarged(input)))
        return kernels.resample_grad(gradOutput, extent(input), self._fields["mode"])

    def __str__(self) -> str:
        sizes = "x".join(str(self._fields[name]) for name in self._SIZES if name in self._fields)
        return f"{self._label}({sizes or str(self._fields['scale_factor']) + 'x'}, {self._fields['mode']})"


def _whole_scale(module: Module, scale: int | None) -> int | None:
    if scale is not None and (scale < 1 or scale != int(scale)):
        raise ValueError(f"{module._label}: the scale must be a whole number from 1, not {scale}")
    return scale
