"""Pooling by the maximum, the mean and a norm, and unpooling."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING, Any, Literal

from torch7rs._engine import LongTensor, Tensor, add
from torch7rs._engine import nn as kernels
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder
from torch7rs.nn._containers.container import Sequential
from torch7rs.nn._core import tree
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.values import Value, reshaped
from torch7rs.nn._layers.pointwise.arithmetic import MulConstant, Power, Sqrt, Square
from torch7rs.nn._layers.spatial.planes import FrameModule, PlaneModule, extent, given

if TYPE_CHECKING:
    from typing_extensions import Self

_EXTENT_FIELDS = {"T": "time", "H": "height", "W": "width"}


class _Pooling(PlaneModule):
    def _window(self) -> tuple[list[int], list[int], list[int]]:
        return self._sizes("k"), self._sizes("d"), self._sizes("pad", 0)

    def _rounds_up(self) -> bool:
        return bool(self._fields.get("ceil_mode"))

    def __str__(self) -> str:
        kernel, stride, pad = self._window()
        shown = [self._listed(kernel, "x"), self._listed(stride)]
        if any(pad):
            shown.append(self._listed(pad))
        if "dilationW" in self._fields:
            shown.append(self._listed(self._sizes("dilation", 1)))
        return f"{self._label}({', '.join(shown)})"


class _Rounding(Module):
    def ceil(self) -> Self:
        """Round the output's size up, keeping a last window that is only partly filled."""
        self._set(ceil_mode=True)
        return self

    def floor(self) -> Self:
        """Round the output's size down, as by default."""
        self._set(ceil_mode=False)
        return self


def _positions(module: Any, like: Tensor) -> Tensor:
    """Where the last forward pass of a max pooling found each value, from 0, in the shape of the batch `like`."""
    indices = module._fields.get("indices")
    if indices is None or not indices.dim():
        raise ValueError("the max pooling must run forward first")
    if indices.nElement() != like.nElement() or indices.shape[2 - like.dim() :] != like.shape[2:]:
        raise ValueError(f"the max pooling last gave shape {tuple(indices.shape)}, not {tuple(like.shape)}")
    return add(indices.long(), -1).view(like.shape)


class _Maximum(PlaneModule):
    """Keeps in `indices` where each maximum was within its plane, counted from 1."""

    _buffers = ("indices",)

    def _pool(self, x: Tensor) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def _compute(self, x: Tensor) -> Tensor:
        y, indices = self._pool(x)
        self._fields["indices"] = indices.add(1)
        return y

    def _input_gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        return kernels.unpool(gradient, _positions(self, gradient), extent(x))


class _MaxPooling(_Maximum, _Pooling):
    def _pool(self, x: Tensor) -> tuple[Tensor, Tensor]:
        for axis, size in zip(self._axes, extent(x), strict=True):
            self._fields["i" + _EXTENT_FIELDS[axis]] = size
        return kernels.max_pool(x, *self._window(), self._sizes("dilation", 1), self._rounds_up())

    def _lower_batch(self, graph: Builder, x: Value) -> Value:
        y, positions = graph.max_pool(x, *self._window(), self._sizes("dilation", 1), self._rounds_up())
        graph.notes[self] = positions, extent(x)
        return y


@register_class("nn.SpatialMaxPooling")
@register_class("cudnn.SpatialMaxPooling")
class SpatialMaxPooling(_MaxPooling, _Rounding):
    """The maximum of each `kW x kH` window. The stride is the window's size unless given."""

    def __init__(
        self, kW: int, kH: int, dW: int | None = None, dH: int | None = None, padW: int = 0, padH: int = 0
    ) -> None:
        super().__init__()
        self._set_sizes("k", kW, kH)
        self._set_sizes("d", given(dW, kW), given(dH, kH))
        self._set_sizes("pad", padW, padH)
        self._set(ceil_mode=False, indices=LongTensor())


@register_class("nn.SpatialDilatedMaxPooling")
class SpatialDilatedMaxPooling(SpatialMaxPooling):
    """A `SpatialMaxPooling` whose kernel entries are `dilationW` and `dilationH` apart."""

    def __init__(
        self,
        kW: int,
        kH: int,
        dW: int | None = None,
        dH: int | None = None,
        padW: int = 0,
        padH: int = 0,
        dilationW: int = 1,
        dilationH: int = 1,
    ) -> None:
        super().__init__(kW, kH, dW, dH, padW, padH)
        self._set_sizes("dilation", dilationW, dilationH)


@register_class("nn.VolumetricMaxPooling", version=2)
@register_class("cudnn.VolumetricMaxPooling")
class VolumetricMaxPooling(_MaxPooling, _Rounding):
    """The maximum of each `kT x kW x kH` window. The stride is the window's size unless given."""

    _axes = "THW"

    def __init__(
        self,
        kT: int,
        kW: int,
        kH: int,
        dT: int | None = None,
        dW: int | None = None,
        dH: int | None = None,
        padT: int = 0,
        padW: int = 0,
        padH: int = 0,
    ) -> None:
        super().__init__()
        self._set_sizes("k", kT, kW, kH)
        self._set_sizes("d", given(dT, kT), given(dW, kW), given(dH, kH))
        self._set_sizes("pad", padT, padW, padH)
        self._set(ceil_mode=False, indices=LongTensor())


@register_class("nn.VolumetricDilatedMaxPooling", version=2)
class VolumetricDilatedMaxPooling(VolumetricMaxPooling):
    """A `VolumetricMaxPooling` whose kernel entries are spread apart."""

    def __init__(
        self,
        kT: int,
        kW: int,
        kH: int,
        dT: int | None = None,
        dW: int | None = None,
        dH: int | None = None,
        padT: int = 0,
        padW: int = 0,
        padH: int = 0,
        dilationT: int = 1,
        dilationW: int = 1,
        dilationH: int = 1,
    ) -> None:
        super().__init__(kT, kW, kH, dT, dW, dH, padT, padW, padH)
        self._set_sizes("dilation", dilationT, dilationW, dilationH)


@register_class("nn.TemporalMaxPooling")
class TemporalMaxPooling(FrameModule, _Maximum):
    """The maximum over `kW` frames at a time. The stride is `kW` unless given."""

    def __init__(self, kW: int, dW: int | None = None) -> None:
        super().__init__()
        self._set_sizes("k", kW)
        self._set_sizes("d", given(dW, kW))

    def _pool(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return kernels.max_pool(x, self._sizes("k"), self._sizes("d"), [0], [1], False)

    def _lower_batch(self, graph: Builder, x: Value) -> Value:
        return graph.max_pool(x, self._sizes("k"), self._sizes("d"))[0]


class _Adaptive(PlaneModule):
    def __init__(self, W: int, H: int) -> None:
        super().__init__()
        self._set_sizes("", W, H)


@register_class("nn.SpatialAdaptiveMaxPooling")
class SpatialAdaptiveMaxPooling(_Adaptive, _Maximum):
    """Max pooling with windows chosen so that the output is `H x W`."""

    def _pool(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return kernels.adaptive_max_pool(x, self._sizes(""))

    def _lower_batch(self, graph: Builder, x: Value) -> Value:
        return graph.adaptive_pool(x, self._sizes(""), "max")


@register_class("nn.SpatialAdaptiveAveragePooling")
class SpatialAdaptiveAveragePooling(_Adaptive):
    """Average pooling with windows chosen so that the output is `H x W`."""

    def _compute(self, x: Tensor) -> Tensor:
        return kernels.resample(x, self._sizes(""), "average")

    def _lower_batch(self, graph: Builder, x: Value) -> Value:
        return graph.adaptive_pool(x, self._sizes(""), "mean")

    def _input_gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        return kernels.resample_grad(gradient, extent(x), "average")


class _MaxUnpooling(PlaneModule):
    _reads_own_pass = True

    def __init__(self, poolingModule: Module) -> None:
        super().__init__()
        if not (isinstance(poolingModule, _MaxPooling) and poolingModule._axes == self._axes):
            raise TypeError(f"{self._label} takes the max pooling that it reverses")
        if poolingModule._sizes("k") != poolingModule._sizes("d") or max(poolingModule._sizes("dilation", 1)) > 1:
            raise ValueError(f"{self._label} needs a pooling whose stride is the size of its window, without dilation")
        self._set(pooling=poolingModule)

    def _compute(self, x: Tensor) -> Tensor:
        pooling = self._fields["pooling"]
        positions = _positions(pooling, x)
        return kernels.unpool(x, positions, [pooling["i" + _EXTENT_FIELDS[axis]] for axis in self._axes])

    def _lower_batch(self, graph: Builder, x: Value) -> Value:
        if self._fields["pooling"] not in graph.notes:
            graph.refuse("its max pooling does not run before it in this model")
        return graph.max_unpool(x, *graph.notes[self._fields["pooling"]])

    def _input_gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        planes = x.size(0) * x.size(1)
        positions = _positions(self._fields["pooling"], x).view(planes, -1)
        return reshaped(gradient, planes, -1).gather(1, positions).view(x.shape)

    def __str__(self) -> str:
        return f"{self._label} associated to {tree.texts_of([self._fields['pooling']])[0]}"


@register_class("nn.SpatialMaxUnpooling")
class SpatialMaxUnpooling(_MaxUnpooling):
    """Puts each value back where `poolingModule`, earlier in the model, found its maximum. The rest is zero."""


@register_class("nn.VolumetricMaxUnpooling")
class VolumetricMaxUnpooling(_MaxUnpooling):
    """`SpatialMaxUnpooling` for volumes."""

    _axes = "THW"


class _AveragePooling(_Pooling):
    def _divisor(self) -> Literal["inside", "padded"]:
        excluded = not self._get("count_include_pad", True) or "EXCLUDE_PADDING" in str(self._get("mode"))
        return "inside" if excluded else "padded"

    def _factor(self) -> int:
        """What the mean is multiplied by."""
        return 1

    def _scaled(self, mean: Tensor) -> Tensor:
        return mean if (factor := self._factor()) == 1 else mean.mul(factor)

    def _compute(self, x: Tensor) -> Tensor:
        return self._scaled(kernels.avg_pool(x, *self._window(), self._rounds_up(), self._divisor()))

    def _lower_batch(self, graph: Builder, x: Value) -> Value:
        kernel, stride, pad = self._window()
        mean = graph.avg_pool(x, kernel, stride, pad, self._rounds_up(), self._divisor() == "padded")
        if self._rounds_up() and not any(pad):  # Torch7 then keeps a last window that starts beyond the input.
            axes = zip(extent(x), kernel, stride, mean.shape[2:], strict=True)
            empty = [(size - k + step - 1) // step + 1 - count for size, k, step, count in axes]
            mean = graph.pad(mean, [0] * len(empty), empty)
        return mean if (factor := self._factor()) == 1 else mean * factor

    def _input_gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        options = *self._window(), self._rounds_up(), self._divisor()
        return self._scaled(kernels.avg_pool_grad(gradient, extent(x), *options))


@register_class("nn.SpatialAveragePooling")
@register_class("cudnn.SpatialAveragePooling")
class SpatialAveragePooling(_AveragePooling, _Rounding):
    """The mean of each `kW x kH` window. The stride is 1 unless given."""

    def __init__(self, kW: int, kH: int, dW: int = 1, dH: int = 1, padW: int = 0, padH: int = 0) -> None:
        super().__init__()
        self._set_sizes("k", kW, kH)
        self._set_sizes("d", dW, dH)
        self._set_sizes("pad", padW, padH)
        self._set(ceil_mode=False, count_include_pad=True, divide=True)

    def setCountIncludePad(self) -> Self:
        """Count the padding's zeros in each mean, as by default."""
        self._set(count_include_pad=True)
        return self

    def setCountExcludePad(self) -> Self:
        """Leave the padding out of each mean."""
        self._set(count_include_pad=False)
        return self

    def _factor(self) -> int:
        # Before `divide` existed, nn's layer summed. cudnn's never had the field, and always averaged.
        divides = self._get("divide", self._typename.startswith("cudnn."))
        return 1 if divides else prod(self._sizes("k"))


@register_class("nn.VolumetricAveragePooling")
@register_class("cudnn.VolumetricAveragePooling")
class VolumetricAveragePooling(_AveragePooling):
    """The mean of each `kT x kW x kH` window. The stride is the window's size unless given."""

    _axes = "THW"

    def __init__(
        self, kT: int, kW: int, kH: int, dT: int | None = None, dW: int | None = None, dH: int | None = None
    ) -> None:
        super().__init__()
        self._set_sizes("k", kT, kW, kH)
        self._set_sizes("d", given(dT, kT), given(dW, kW), given(dH, kH))


@register_class("nn.SpatialLPPooling")
class SpatialLPPooling(Sequential):
    """The `pnorm`-norm of each `kW x kH` window."""

    def __init__(
        self, nInputPlane: int, pnorm: float, kW: int, kH: int, dW: int | None = None, dH: int | None = None
    ) -> None:
        super().__init__()
        dW, dH = given(dW, kW), given(dH, kH)
        self._set(kW=kW, kH=kH, dW=dW, dH=dH)
        self.add(Square() if pnorm == 2 else Power(pnorm))
        self.add(SpatialAveragePooling(kW, kH, dW, dH)).add(MulConstant(kW * kH))
        self.add(Sqrt() if pnorm == 2 else Power(1 / pnorm))

    # Old files sum with a SpatialSubSampling, whose weights are constants.

    def reset(self, stdv: float | None = None) -> Self:
        return self

    def updateParameters(self, learningRate: float) -> None:
        pass

    def _accumulate(self, method: str, input: Tensor, gradOutput: Tensor, factor: float) -> None:
        pass

    def _backward_pass(self, input: Tensor, gradOutput: Tensor, scale: float) -> Any:
        return self.updateGradInput(input, gradOutput)
