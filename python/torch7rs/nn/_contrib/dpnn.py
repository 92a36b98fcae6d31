"""Element-Research's dpnn, whose `Inception` makes up OpenFace."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch7rs._engine as t7
from torch7rs._engine import FloatTensor, IntTensor, LongTensor, Tensor
from torch7rs._engine import nn as kernels
from torch7rs._serial.objects import class_for, register_class
from torch7rs.graph import Builder, example, largest
from torch7rs.nn._containers.branches import Concat, DepthConcat
from torch7rs.nn._containers.container import Sequential, Step
from torch7rs.nn._containers.wrappers import Decorator
from torch7rs.nn._contrib.nnx.resampling import SpatialReSampling
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import left_by_forward
from torch7rs.nn._core.values import Value, axis, items, reshaped, wrong_shape
from torch7rs.nn._layers.normalization.batch import SpatialBatchNormalization
from torch7rs.nn._layers.pointwise.rectifiers import ReLU
from torch7rs.nn._layers.shape import without_dimension
from torch7rs.nn._layers.spatial.convolutions import SpatialConvolution
from torch7rs.nn._layers.spatial.planes import PlaneModule, extent, given
from torch7rs.nn._layers.spatial.pooling import SpatialMaxPooling


@register_class("nn.Inception")
class Inception(Decorator):
    """Branches joined along the planes: a reduction and a convolution for each kernel size, then a pooling.

    `config` or the keywords give `inputSize`, and the lists `outputSize` and `reduceSize`. One more `reduceSize` than
    kernels follows the pooling, and a second adds a branch of its own. Optional: `kernelSize` (5, 3), `kernelStride`,
    `reduceStride`, `transfer` (a `ReLU`), `batchNorm`, `padding` (true), `pool`, `poolSize` (3), `poolStride`.
    """

    _SETTINGS = ("inputSize", "outputSize", "reduceSize", "batchNorm", "transfer", "pool")

    def __init__(self, config: Mapping[str, Any] | None = None, **settings: Any) -> None:
        defaults = {"kernelSize": [5, 3], "kernelStride": [1, 1], "reduceStride": [], "padding": True}
        defaults |= {"poolSize": 3, "poolStride": 1, "transfer": ReLU()}
        if unknown := settings.keys() - {*defaults, *self._SETTINGS}:
            raise TypeError(f"nn.Inception has no setting {min(unknown)!r}")
        chosen = {**defaults, **(config or {}), **settings}
        if missing := [name for name in self._SETTINGS[:3] if name not in chosen]:
            raise TypeError(f"nn.Inception needs the setting {missing[0]!r}")
        chosen.setdefault("pool", SpatialMaxPooling(*[chosen["poolSize"]] * 2, *[chosen["poolStride"]] * 2))
        self._set(**{name: chosen.get(name) for name in (*defaults, *self._SETTINGS)})
        branches, windows = DepthConcat(2), self._items("kernelSize")
        for i, kernel in enumerate(windows):
            sizes = self._nth("reduceSize", i), self._nth("outputSize", i), kernel, self._nth("kernelStride", i) or 1
            branches.add(
                self._extended(self._reduced(Sequential(), i), *sizes, kernel // 2 if chosen["padding"] else 0)
            )
        branches.add(self._reduced(Sequential().add(chosen["pool"]), len(windows)))
        if self._nth("reduceSize", len(windows) + 1):
            branches.add(self._reduced(Sequential(), len(windows) + 1))
        super().__init__(branches)
        self._set(module=branches)  # where dpnn looked before 2017

    def _nth(self, name: str, index: int) -> Any:
        """An entry of a list that may have holes."""
        values = self._fields[name]
        return values.get(index + 1) if isinstance(values, Mapping) else dict(enumerate(values)).get(index)

    def _extended(
        self, branch: Sequential, inputs: int, outputs: int, kernel: int, stride: int, pad: int
    ) -> Sequential:
        branch.add(SpatialConvolution(inputs, outputs, kernel, kernel, stride, stride, pad))
        if self._get("batchNorm"):
            branch.add(SpatialBatchNormalization(outputs))
        return branch.add(self._fields["transfer"].clone())

    def _reduced(self, branch: Sequential, index: int) -> Sequential:
        planes, stride = self._nth("reduceSize", index), self._nth("reduceStride", index) or 1
        return self._extended(branch, self._fields["inputSize"], planes, 1, stride, 0) if planes else branch

    def _forward(self, input: Value) -> Value:
        return _like(super()._forward(_batched(input)), input)

    def lower(self, graph: Builder, input: Value) -> Value:
        return _like(super().lower(graph, _batched(input)), input)

    def _propagate(self, input: Value, gradOutput: Value, step: Step) -> Value:
        return super()._propagate(_batched(input), _batched(gradOutput), step)

    def _collect(self, input: Value, propagated: Value) -> Value:
        return None if propagated is None else _like(propagated, input)


def _batched(x: Value) -> Value:
    return x.unsqueeze(0) if x.dim() == 3 else x


def _like(batch: Value, input: Value) -> Value:
    return batch.select(0, 0) if input.dim() == 3 else batch


@register_class("nn.FireModule")
class FireModule(Decorator):
    """SqueezeNet's block, on a batch: `s1x1` planes by 1x1 filters, and from those `e1x1` by 1x1 and `e3x3` by 3x3.

    `activation` names the class that follows each step.
    """

    def __init__(self, nInputPlane: int, s1x1: int, e1x1: int, e3x3: int, activation: str = "ReLU") -> None:
        transfer = class_for(f"nn.{activation}")
        if transfer is None or not issubclass(transfer, Module):
            raise ValueError(f"nn.FireModule: there is no activation nn.{activation}")
        squeeze = SpatialConvolution(nInputPlane, s1x1, 1, 1)
        expand = Concat(2).add(SpatialConvolution(s1x1, e1x1, 1, 1)).add(SpatialConvolution(s1x1, e3x3, 3, 3, 1, 1, 1))
        super().__init__(Sequential().add(squeeze).add(transfer()).add(expand).add(transfer()))
        self._set(nInputPlane=nInputPlane, s1x1=s1x1, e1x1=e1x1, e3x3=e3x3, activation=activation)
        self._set(module=self._inner(), squeeze=squeeze, expand=expand)

    def __str__(self) -> str:
        text = "{} inputPlanes: {nInputPlane} -> Squeeze Planes: {s1x1} -> Expand: {e1x1}(1x1) + {e3x3}(3x3)"
        return f"{text.format(self._label, **self._fields)}, activation: {self._fields['activation']}"


@register_class("nn.Serial")
class Serial(Decorator):
    """Runs `module` unchanged. In Torch7 it trims the module, and converts it to `tensortype`, when saving."""

    def __init__(self, module: Module, tensortype: str | None = None) -> None:
        super().__init__(module)
        self._set(tensortype=tensortype)


@register_class("nn.ArgMax")
class ArgMax(Module):
    """The position, from 1, of the largest value along `dim` of a sample of `nInputDim` dimensions.

    It is a `LongTensor` unless `asLong` is false.
    """

    _buffers = ("_value", "_indices")

    def __init__(self, dim: int = 1, nInputDim: int = 9999, asLong: bool = True) -> None:
        super().__init__()
        self._set(dim=dim, nInputDim=nInputDim, asLong=asLong, output=LongTensor() if asLong else Tensor())

    def _axis(self, input: Tensor) -> int:
        return axis(input, self._fields["dim"] + (input.dim() > self._fields["nInputDim"]))

    def _forward(self, input: Tensor) -> Tensor:
        found = without_dimension(input.max(self._axis(input))[1], self._axis(input)).add(1)
        return found if self._get("asLong") else found.typeAs(input)

    def lower(self, graph: Builder, input: Value) -> Value:
        found = graph.argmax(input, self._axis(input), input.dim() == 1) + 1
        return found if self._get("asLong") else graph.cast(found, input)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return t7.zeros_like(input)


@register_class("nn.Clip")
class Clip(Module):
    """`x` limited to the range from `minval` to `maxval`. The gradient passes unchanged."""

    _buffers = ("_mask", "_byte")

    def __init__(self, minval: float, maxval: float) -> None:
        super().__init__()
        self._set(minval=minval, maxval=maxval)

    def _forward(self, input: Tensor) -> Tensor:
        return t7.clamp(input, self._fields["minval"], self._fields["maxval"])

    def lower(self, graph: Builder, input: Value) -> Value:
        return graph.clamp(input, self._fields["minval"], self._fields["maxval"])

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return gradOutput


@register_class("nn.SpatialFeatNormalization")
class SpatialFeatNormalization(PlaneModule):
    """Subtracts a fixed `mean` from each plane, and divides by a fixed `std`."""

    _constants = ("mean", "std")

    def __init__(self, mean: Tensor, std: Tensor | None = None) -> None:
        super().__init__()
        if mean.dim() != 1:
            raise wrong_shape(mean, "(C,)", "a mean")
        self._set(mean=Tensor(len(mean)).copy(mean), noOfFeats=len(mean))
        self._set(std=t7.ones(len(mean)) if std is None else Tensor(len(mean)).copy(std))

    def _planes(self) -> int:
        return len(self._fields["mean"])

    def _by_plane(self, name: str) -> Tensor:
        return reshaped(self._fields[name], -1, 1, 1)

    def _compute(self, x: Tensor) -> Tensor:
        return (x - self._by_plane("mean")) / self._by_plane("std")

    def _lower_batch(self, graph: Builder, x: Value) -> Value:
        return self._compute(x)

    def _input_gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        return gradient / self._by_plane("std")


class _Masking(Module):
    """Multiplies by a random `noise` in training, and passes its input on in evaluation."""

    _buffers = ("noise",)
    _has_modes = True

    def __init__(self, p: float) -> None:
        super().__init__()
        self.setp(p)
        self._set(train=True)

    def setp(self, p: float) -> None:
        """Set how much is dropped."""
        if not 0 <= p < 1:
            raise ValueError(f"{self._label} needs 0 <= p < 1, got {p}")
        self._set(p=p)

    def _draw(self, input: Tensor) -> Value:
        raise NotImplementedError

    def _forward(self, input: Tensor) -> Value:
        if self._in_training():
            self._set(noise=self._draw(input))
        return self._backward(input, input)

    def lower(self, graph: Builder, input: Value) -> Value:
        return input.clone()

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Value:
        return gradOutput * self._fields["noise"] if self._in_training() else gradOutput.clone()


@register_class("nn.TotalDropout")
class TotalDropout(_Masking):
    """Zeroes its whole input with probability `p` in training."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__(p)

    def _draw(self, input: Tensor) -> Value:
        return t7.bernoulli(1 - self._fields["p"])

    def __str__(self) -> str:
        return f"{self._label}({self._fields['p']:f})"


@register_class("nn.SpatialRegionDropout")
class SpatialRegionDropout(_Masking):
    """In training, zeroes the share `p` of the images along one of their four edges, and scales up the rest."""

    def __init__(self, p: float = 0.2) -> None:
        super().__init__(p)
        self._set(noise=Tensor())

    def _draw(self, input: Tensor) -> Tensor:
        if input.dim() not in (3, 4):
            raise wrong_shape(input, "(C, H, W) or (N, C, H, W)")
        p, edge = self._fields["p"], int(t7.random(4))  # top, bottom, left or right
        noise, dim = input.new(input.shape).fill(1 / (1 - p)), -2 if edge <= 2 else -1
        if count := int(input.size(dim) * p):
            noise.narrow(dim, 0 if edge % 2 else input.size(dim) - count, count).zero()
        self._set(regionType=edge)
        return noise

    def __str__(self) -> str:
        return f"{self._label} p: {self._fields['p']:f}"


@register_class("nn.SpatialUniformCrop")
class SpatialUniformCrop(PlaneModule):
    """Crops each image to `oheight x owidth`: at random in training, and near the centre in evaluation.

    With `scale`, a (least, greatest) factor, training crops at a random size and resamples.
    """

    _has_modes = _trains_by_default = _reads_own_pass = True

    def __init__(
        self, oheight: int, owidth: int | None = None, scale: Sequence[float] | Mapping[str, float] | None = None
    ) -> None:
        super().__init__()
        self._set(oheight=oheight, owidth=given(owidth, oheight), scale=scale)
        if scale is not None:
            self._set(scaler=SpatialReSampling(owidth=given(owidth, oheight), oheight=oheight))

    def _size(self, x: Tensor, factor: float = 1) -> list[int]:
        size = [math.ceil(factor * self._fields[name]) for name in ("oheight", "owidth")]
        if any(wanted > example(side) for wanted, side in zip(size, extent(x), strict=True)):
            raise ValueError(f"cannot crop {size[0]} x {size[1]} from images of {x.size(2)} x {x.size(3)}")
        return size

    def _middle(self, x: Value) -> Value:
        for dim, size in enumerate(self._size(x), 2):
            x = x.narrow(dim, largest((x.size(dim) - size + 1) // 2 - 1, 0), size)
        return x

    def _draw(self, x: Tensor) -> None:
        """Fill `coord` with the corner of each crop, counted from 1, and `scales` with its factor."""
        scale = self._get("scale")
        corners, factors = IntTensor(len(x), 2), FloatTensor(len(x)).fill(1)
        for i in range(len(x)):
            if scale is not None:
                factors[i] = t7.uniform(*((scale["min"], scale["max"]) if "min" in scale else items(scale)))
            for dim, size in enumerate(self._size(x, factors[i])):
                corners[i, dim] = max(1, math.ceil(t7.uniform(0.01, max(0.01, x.size(dim + 2) - size))))
        self._set(coord=corners, scales=factors)

    def _crops(self, x: Tensor) -> Iterator[Tensor]:
        corners = left_by_forward(self._get("coord"), 2 * len(x)).long().tolist()
        for i, (top, left) in enumerate(corners):
            height, width = self._size(x, self._fields["scales"][i])
            yield x.narrow(0, i, 1).narrow(2, top - 1, height).narrow(3, left - 1, width)

    def _compute(self, x: Tensor) -> Value:
        if not self._in_training():
            return self._middle(x).clone()
        self._draw(x)
        return t7.cat([kernels.resample(crop, self._size(x), "linear") for crop in self._crops(x)], 0)

    def _lower_batch(self, graph: Builder, x: Value) -> Value:
        return self._middle(x).clone()

    def _input_gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        gradInput = t7.zeros_like(x)
        if not self._in_training():
            self._middle(gradInput).copy(gradient)
            return gradInput
        for crop, share in zip(self._crops(gradInput), gradient.split(1, 0), strict=True):
            crop.copy(kernels.resample_grad(share, extent(crop), "linear"))
        return gradInput
