"""nnx's layers that treat each pixel by itself."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch7rs._engine as t7
from torch7rs._engine import DoubleTensor, Tensor, image
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder
from torch7rs.nn._containers.container import Container, Sequential, Step
from torch7rs.nn._containers.wrappers import Decorator
from torch7rs.nn._core.module import Module, uniform_bound
from torch7rs.nn._core.values import Value, reshaped, wrong_shape
from torch7rs.nn._layers.spatial.convolutions import Convolution
from torch7rs.nn._layers.spatial.planes import PlaneModule, given

if TYPE_CHECKING:
    from typing_extensions import Self


_MATRICES = {
    "rgb2y": [[0.299, 0.587, 0.114]],
    "rgb2yuv": [[0.299, 0.587, 0.114], [-0.14713, -0.28886, 0.436], [0.615, -0.51499, -0.10001]],
    "yuv2rgb": [[1, 0, 1.13983], [1, -0.39465, -0.58060], [1, 2.03211, 0]],
}


@register_class("nn.SpatialLinear")
class SpatialLinear(Convolution):
    """A `Linear` from `fanin` planes to `fanout` at each pixel."""

    def __init__(self, fanin: int = 1, fanout: int = 1) -> None:
        super().__init__()
        self._set(fanin=fanin, fanout=fanout, weightDecay=0)
        self._add_parameter("weight", fanout, fanin)
        self._add_parameter("bias", fanout)
        self.reset()

    def reset(self, stdv: float | None = None) -> Self:
        outputs, inputs = self.weight.shape
        bound = uniform_bound(stdv, outputs)
        drawn = DoubleTensor(outputs, inputs + 1).uniform(-bound, bound)  # each row's bias follows it
        self.weight.copy(drawn[:, :-1])
        self.bias.copy(drawn[:, -1])
        return self

    def _planes(self) -> int:
        return self.weight.size(1)

    def _sizes(self, prefix: str, default: int | None = None) -> list[int]:
        return super()._sizes(prefix, given(default, 1))

    def _filter_shape(self) -> tuple[int, ...]:
        return *self.weight.shape, 1, 1

    def __str__(self) -> str:
        return f"{self._label}({self.weight.size(1)} -> {self.weight.size(0)})"


@register_class("nn.SpatialClassifier")
class SpatialClassifier(Decorator):
    """Runs `classifier` on the planes of each pixel of an image. Without `spatialOutput`, it gives a row for each.

    As in Torch7, `parameters()` leaves the classifier's out, but `updateParameters` trains them.
    """

    _buffers = ("inputF", "inputT", "outputF", "outputT", "gradOutputF", "gradOutputT", "gradInputF", "gradInputT")

    def __init__(self, classifier: Module | None = None) -> None:
        Container.__init__(self)
        self._set_children([Sequential() if classifier is None else classifier])
        self._set(spatialOutput=True, **{name: Tensor() for name in self._buffers})

    def _children(self) -> Sequence[Any]:
        return [self._fields["classifier"]]

    def _set_children(self, children: Sequence[Any]) -> None:
        (self._fields["classifier"],) = children
        super()._set_children(children)

    def add(self, module: Module) -> Self:
        """Append `module` to the classifier."""
        self._inner().add(module)
        return self

    def parameters(self) -> list[Tensor]:
        return []

    def gradParameters(self) -> list[Tensor]:
        return []

    def _shaped(self, scores: Value, input: Value) -> Value:
        return _as_images(scores, input) if self._get("spatialOutput") else scores

    def _forward(self, input: Value) -> Value:
        return self._shaped(super()._forward(_as_pixels(input)), input)

    def lower(self, graph: Builder, input: Value) -> Value:
        return self._shaped(super().lower(graph, _as_pixels(input)), input)

    def _propagate(self, input: Value, gradOutput: Value, step: Step) -> Value:
        gradient = _as_pixels(gradOutput) if self._get("spatialOutput") else gradOutput
        return super()._propagate(_as_pixels(input), gradient, step)

    def _collect(self, input: Value, propagated: Value) -> Value:
        return None if propagated is None else _as_images(propagated, input)


def _as_pixels(x: Tensor) -> Tensor:
    if x.dim() not in (3, 4):
        raise wrong_shape(x, "(C, H, W) or (N, C, H, W)")
    return reshaped(x.transpose(-3, -2).transpose(-2, -1), -1, x.size(-3))


def _as_images(pixels: Tensor, like: Tensor) -> Tensor:
    planes_last = reshaped(pixels, *like.shape[:-3], *like.shape[-2:], pixels.size(1))
    return planes_last.transpose(-2, -1).transpose(-3, -2).contiguous()


@register_class("nn.SpatialColorTransform")
class SpatialColorTransform(PlaneModule):
    """Changes the colour space: "rgb2yuv", "yuv2rgb" or "rgb2y".

    "rgb2hsl", "hsl2rgb", "rgb2hsv", "hsv2rgb", "rgb2nrgb" and "rgb2y+nrgb" run forward only, as in Torch7.
    """

    _parts = ("linear",)
    _CURVED = ("rgb2hsl", "hsl2rgb", "rgb2hsv", "hsv2rgb", "rgb2nrgb", "rgb2y+nrgb")

    def __init__(self, transform: str) -> None:
        super().__init__()
        if transform not in (*_MATRICES, *self._CURVED):
            raise ValueError(f"{self._label}: {transform!r} is not one of {', '.join([*_MATRICES, *self._CURVED])}")
        self._set(transform=transform, islinear=transform in _MATRICES)
        if matrix := _MATRICES.get(transform):
            linear = self._fields["linear"] = SpatialLinear(3, len(matrix))
            linear.weight.copy(Tensor(matrix))
            linear.bias.zero()

    def _planes(self) -> int:
        return 3

    def _compute(self, x: Tensor) -> Value:
        if self._get("islinear"):
            return self._fields["linear"].updateOutput(x)
        if (transform := self._fields["transform"]) not in self._CURVED:
            raise ValueError(f"there is no transform {transform!r}")
        converters = [image.rgb2y, image.rgb2nrgb] if transform == "rgb2y+nrgb" else [getattr(image, transform)]
        return t7.stack([t7.cat([convert(picture) for convert in converters], 0) for picture in x], 0)

    def _lower_batch(self, graph: Builder, x: Value) -> Value:
        if not self._get("islinear"):
            graph.refuse(f"there is no lowering for {self._fields['transform']!r}")
        return graph.call(self._fields["linear"], x)

    def _input_gradient(self, x: Tensor, gradient: Tensor) -> Value:
        if not self._get("islinear"):
            raise NotImplementedError(f"{self._fields['transform']!r} has no gradient")
        return self._fields["linear"].updateGradInput(x, gradient)

    def __str__(self) -> str:
        return f"{self._label}({self._fields['transform']})"
