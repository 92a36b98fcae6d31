"""Poolings without a fixed grid of windows over the planes: fractional, of the k largest, and across features."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import torch7rs._engine as t7
from torch7rs._engine import LongTensor, Tensor
from torch7rs._engine import nn as kernels
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder, example
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import check_gradient, left_by_forward
from torch7rs.nn._core.values import Value, axis, reshaped, wrong_shape
from torch7rs.nn._layers.spatial.planes import PlaneModule, extent

if TYPE_CHECKING:
    from typing_extensions import Self


class _FractionalMaxPooling(PlaneModule):
    _buffers = ("indices",)

    def _configure(self, window: Sequence[int], output: Sequence[float]) -> None:
        """Both go from the innermost dimension outward."""
        whole = min(output) >= 1
        if min(window) < 2 or not (whole or (min(output) > 0 and max(output) < 1)):
            raise ValueError(f"{self._label} needs windows of 2 or more, and output sizes or else ratios below 1")
        for letter, size, amount in zip(reversed(self._axes), window, output, strict=True):
            self._set(**{f"poolSize{letter}": size, f"{'out' if whole else 'ratio'}{letter}": amount})
        self._set(newRandomPool=False)

    def fixPoolingRegions(self, fixed: bool = True) -> Self:
        """Keep the windows from one pass to the next, as long as the numbers of samples and planes stay."""
        self._set(newRandomPool=fixed)
        return self

    def _kept_samples(self, x: Tensor) -> Tensor | None:
        samples: Tensor | None = self._get("randomSamples")
        fits = samples is not None and samples.shape == (x.size(0), x.size(1), len(self._axes))
        return samples if fits and self._get("newRandomPool") else None

    def _corners(self, samples: Tensor, sizes: Sequence[int]) -> Tensor:
        """For each output, which it takes of all the windows that fit in its plane."""
        planes = samples.size(0) * samples.size(1)
        corners: Tensor = LongTensor(planes, 1)
        shape = list(samples.shape[:2])
        for dim, (letter, size, window) in enumerate(zip(self._axes, sizes, self._sizes("poolSize"), strict=True)):
            ratio, last = self._get(f"ratio{letter}"), size - window
            count = int(self._fields[f"out{letter}"] if ratio is None else size * ratio)
            if not 1 <= count <= last + 1:
                raise ValueError(f"{count} windows of {window} do not fit a size of {size}")
            offsets, step = reshaped(samples.select(2, -1 - dim), planes, 1), last / max(count - 1, 1)
            starts = ((offsets + t7.arange(count).typeAs(samples)) * step).long() - (offsets * step).long()
            starts[:, -1] = last
            corners = (corners.unsqueeze(2) * (last + 1) + starts.unsqueeze(1)).view(planes, -1)
            shape.append(count)
        return corners.view(*shape)

    def _compute(self, x: Tensor) -> Value:
        if (samples := self._kept_samples(x)) is None:
            samples = self._fields["randomSamples"] = x.new(*x.shape[:2], len(self._axes)).uniform()
        corners, ones = self._corners(samples, extent(x)), [1] * len(self._axes)
        maxima = kernels.max_pool(x, self._sizes("poolSize"), ones, [0] * len(ones), ones, False)
        y, indices = (_flat(dense).gather(2, _flat(corners)).view(corners.shape) for dense in maxima)
        self._fields["indices"] = indices.add(1)
        return y

    def _lower_batch(self, graph: Builder, x: Value) -> Value:
        if (samples := self._kept_samples(x)) is None:
            graph.refuse("it draws random numbers while evaluating")
        corners = self._corners(samples, [int(size) for size in extent(x)])
        dense, _ = graph.max_pool(x, self._sizes("poolSize"), 1)
        return graph.gather(_flat(dense), 2, _flat(corners)).view(corners.shape)

    def _input_gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        indices = left_by_forward(self._get("indices"), gradient.nElement())
        return kernels.unpool(gradient, t7.add(indices.long(), -1).view(gradient.shape), extent(x))

    def __str__(self) -> str:
        letters = self._axes[::-1]
        output = "x".join(f"{self._get(f'out{letter}') or self._fields[f'ratio{letter}']:g}" for letter in letters)
        return f"{self._label}({output}, {','.join(str(self._fields[f'poolSize{letter}']) for letter in letters)})"


def _flat(x: Value) -> Value:
    return x.view(x.size(0), x.size(1), -1)


@register_class("nn.SpatialFractionalMaxPooling")
class SpatialFractionalMaxPooling(_FractionalMaxPooling):
    """Max pooling over windows at random steps, in either mode. `outW` and `outH` are sizes, or ratios below 1."""

    def __init__(self, poolSizeW: int, poolSizeH: int, outW: float, outH: float) -> None:
        super().__init__()
        self._configure((poolSizeW, poolSizeH), (outW, outH))


@register_class("nn.VolumetricFractionalMaxPooling")
class VolumetricFractionalMaxPooling(_FractionalMaxPooling):
    """`SpatialFractionalMaxPooling` for volumes, which as in Torch7 are `C x H x W x T` here."""

    _axes = "HWT"

    def __init__(self, poolSizeT: int, poolSizeW: int, poolSizeH: int, outT: float, outW: float, outH: float) -> None:
        super().__init__()
        self._configure((poolSizeT, poolSizeW, poolSizeH), (outT, outW, outH))


@register_class("nn.TemporalDynamicKMaxPooling")
class TemporalDynamicKMaxPooling(Module):
    """The largest values of each feature of a sequence, in order: `minK`, or the share `factor` if that is more."""

    _buffers = ("indices",)

    def __init__(self, minK: int, factor: float = 0) -> None:
        super().__init__()
        self._set(minK=minK, factor=factor)

    def _count(self, x: Value) -> int:
        if x.dim() not in (2, 3):
            raise wrong_shape(x, "(T, C) or (N, T, C)")
        factor = self._fields["factor"]
        count = max(int(self._fields["minK"]), math.ceil(factor * int(x.size(-2))) if factor else 0)
        if count > example(x.size(-2)):
            raise ValueError(f"a sequence of {x.size(-2)} frames is too short to keep {count}")
        return count

    def _frames(self, x: Tensor) -> Tensor:
        count = self._count(x)
        return x.sort(-2, True)[1].narrow(-2, 0, count).sort(-2)[0]

    def _forward(self, input: Tensor) -> Tensor:
        return input.gather(-2, self._frames(input))

    def lower(self, graph: Builder, input: Value) -> Value:
        count = self._count(input)
        frames, _ = graph.topk(graph.cast(graph.topk(input, count, -2)[1], input), count, -2, largest=False)
        return graph.gather(input, -2, frames)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        frames = self._frames(input)
        check_gradient(gradOutput, frames.shape)
        return t7.zeros_like(input).scatter(-2, frames, gradOutput)


@register_class("nn.FeatureLPPooling")
class FeatureLPPooling(PlaneModule):
    """The `power`-norm of each `width` features, `stride` apart. Features come first, or second with `batch_mode`."""

    def __init__(self, width: int, stride: int, power: float, batch_mode: bool = False) -> None:
        super().__init__()
        if min(width, stride) < 1:
            raise ValueError(f"nn.FeatureLPPooling needs a positive width and stride, got {width} and {stride}")
        self._set(width=width, stride=stride, power=power, batch_mode=bool(batch_mode))

    def _batch(self, x: Tensor, planes: int | None = None, what: str = "an input") -> Tensor:
        """The features as the rows of one image."""
        dim = axis(x, 2 if self._get("batch_mode") else 1)
        return reshaped(x, x.size(0) if dim else 1, 1, x.size(dim), math.prod(x.shape[dim + 1 :]))

    def _unbatch(self, y: Tensor, input: Tensor) -> Tensor:
        dim = bool(self._get("batch_mode"))
        return y.view(*input.shape[:dim], y.size(2), *input.shape[dim + 1 :])

    def _window(self) -> tuple[list[int], list[int], list[int], bool, Literal["none"]]:
        return [int(self._fields["width"]), 1], [int(self._fields["stride"]), 1], [0, 0], False, "none"

    def _compute(self, x: Tensor) -> Tensor:
        power = self._fields["power"]
        return kernels.avg_pool(t7.pow(x, power), *self._window()).pow(1 / power)

    def _lower_batch(self, graph: Builder, x: Value) -> Value:
        power, (kernel, stride, *_) = self._fields["power"], self._window()
        return (graph.avg_pool(x**power, kernel, stride) * kernel[0]) ** (1 / power)

    def _input_gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        power, norms = self._fields["power"], self._compute(x)
        shares = kernels.step(t7.abs(norms), 0, 0, t7.pow(norms, 1 - power).cmul(gradient))
        return kernels.avg_pool_grad(shares, extent(x), *self._window()).cmul(t7.pow(x, power - 1))

    def __str__(self) -> str:
        fields = self._fields
        batch = " batch" if self._get("batch_mode") else ""
        return f"{self._label}(w{fields['width']} s{fields['stride']} power {fields['power']}{batch})"
