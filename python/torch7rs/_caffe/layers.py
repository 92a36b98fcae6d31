"""From each of Caffe's layers to the name and the arguments of `nn`'s."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from torch7rs._caffe.schema import read_layers
from torch7rs._engine import Tensor
from torch7rs._numpy import from_numpy

# The old form numbers its types.
_OLD_TYPES = {
    **{4: "Convolution", 6: "Dropout", 14: "InnerProduct", 15: "LRN", 17: "Pooling", 18: "ReLU", 19: "Sigmoid"},
    **{20: "Softmax", 21: "SoftmaxWithLoss", 23: "TanH", 1: "Accuracy", 8: "Flatten", 22: "Split", 36: "Silence"},
    **{5: "Data", 9: "HDF5Data", 12: "ImageData", 24: "WindowData", 29: "MemoryData", 32: "DummyData"},
}
_PASSING = ("Split", "Flatten")
_IDLE = ("Input", "Accuracy", "Silence", *_PASSING)


@dataclass
class Layer:
    """`nn.<kind>(*arguments)`, and what to do to it then."""

    kind: str
    arguments: list[Any] = field(default_factory=list)
    weight: Tensor | None = None
    bias: Tensor | None = None
    groups: int = 1
    rounds_up: bool = False
    name: str = ""
    is_old_form: bool = False
    # Whether it reads something else than the output of the layer before it.
    branches: bool = False


class Skipped(NamedTuple):
    """A layer without a counterpart. It `computes` unless it only feeds, routes or scores the model."""

    name: str
    type: str | int
    computes: bool


def _blob(blob: Any, dimensions: int) -> Tensor:
    shape = list(blob.shape.dim) or [blob.num, blob.channels, blob.height, blob.width]
    values = np.frombuffer(bytearray().join(blob.doubles or blob.floats), "<f8" if blob.doubles else "<f4")
    sizes = shape[-dimensions:]
    if len(sizes) < dimensions or not 0 < len(values) == math.prod(sizes) == math.prod(shape):
        raise ValueError(f"it has {len(values)} weights for the shape {shape}")
    return from_numpy(values.reshape(sizes))


def _parameters(source: Any, dimensions: int) -> tuple[Tensor, Tensor | None]:
    if not source.blobs:
        raise ValueError("it has no weights")
    return _blob(source.blobs[0], dimensions), _blob(source.blobs[1], 1) if len(source.blobs) > 1 else None


def _width_and_height(settings: Any, name: str, default: int) -> list[int]:
    both = getattr(settings, name) or [default]
    return [getattr(settings, f"{name}_w", 0) or both[-1], getattr(settings, f"{name}_h", 0) or both[0]]


def _decimal(number: float) -> float:
    """The shortest decimal that gives this single-precision number, which is what its author wrote."""
    return float(str(np.float32(number)))


def _convolution(source: Any) -> Layer | None:
    settings, (weight, bias) = source.convolution, _parameters(source, 4)
    outputs, inputs, height, width = weight.shape
    groups, dilation = settings.group or 1, _width_and_height(settings, "dilation", 1)
    if outputs % groups:
        raise ValueError(f"its {outputs} filters do not divide into {groups} groups")
    arguments = [inputs * groups, outputs, width, height]
    arguments += _width_and_height(settings, "stride", 1) + _width_and_height(settings, "pad", 0)
    if dilation == [1, 1]:
        return Layer("SpatialConvolution", arguments, weight, bias, groups)
    return Layer("SpatialDilatedConvolution", arguments + dilation, weight, bias) if groups == 1 else None


def _pooling(source: Any) -> Layer | None:
    settings = source.pooling
    method = {0: "Max", 1: "Average"}.get(settings.pool)
    if method is None:
        return None
    if settings.is_global:
        return Layer(f"SpatialAdaptive{method}Pooling", [1, 1])
    window = [
        _width_and_height(settings, name, default) for name, default in (("kernel", 0), ("stride", 1), ("pad", 0))
    ]
    return Layer(
        f"Spatial{method}Pooling", [size for pair in window for size in pair], rounds_up=not settings.rounds_down
    )


def _linear(source: Any) -> Layer:
    weight, bias = _parameters(source, 2)
    if hasattr(source, "product") and source.product.is_transposed:
        weight = weight.t()
    return Layer("Linear", [weight.size(1), weight.size(0)], weight, bias)


def _rectifier(source: Any) -> Layer:
    slope = source.relu.negative_slope
    return Layer("LeakyReLU", [_decimal(slope), True]) if slope else Layer("ReLU", [True])


def _response_normalization(source: Any) -> Layer | None:
    settings = source.lrn
    arguments = [settings.size, *map(_decimal, (settings.alpha, settings.beta, settings.k))]
    return None if settings.is_within_channel else Layer("SpatialCrossMapLRN", arguments)


_TRANSLATIONS: dict[str, Callable[[Any], Layer | None]] = {
    "Convolution": _convolution,
    "Dropout": lambda source: Layer("Dropout", [_decimal(source.dropout.ratio)]),
    "InnerProduct": _linear,
    "LRN": _response_normalization,
    "Pooling": _pooling,
    "ReLU": _rectifier,
    "Sigmoid": lambda _: Layer("Sigmoid"),
    "Softmax": lambda _: Layer("SoftMax"),
    "SoftmaxWithLoss": lambda _: Layer("SoftMax"),
    "TanH": lambda _: Layer("Tanh"),
}


def _is_along_planes(source: Any, is_flat: bool) -> bool:
    """Whether a softmax or a product works on the only axis that `nn`'s can. The old form has no other."""
    axes = {getattr(source, name).axis for name in ("product", "softmax") if hasattr(source, name)}
    return axes <= ({1, -1} if is_flat else {1})


def translate(path: str) -> Iterator[Layer | Skipped]:
    """The layers of a `.caffemodel` in order, with a `View` named `torch_view` where planes become a vector."""
    is_flat, awaits_view, latest = False, False, set[str]()
    for source in read_layers(path):
        kind = str(_OLD_TYPES.get(source.type, source.type))
        try:
            layer = _TRANSLATIONS[kind](source) if kind in _TRANSLATIONS else None
        except ValueError as error:
            raise ValueError(f"cannot read the layer {source.name!r} of {path}: {error}") from None
        follows = not latest or not source.bottom or source.bottom[0] in latest
        awaits_view |= kind == "Flatten"
        if layer is None or not _is_along_planes(source, is_flat or awaits_view):
            if kind in _PASSING and latest and follows:
                latest.update(source.top)
            yield Skipped(source.name, source.type, not (kind in _IDLE or kind.endswith("Data")))
            continue
        if (layer.kind == "Linear" or awaits_view) and not is_flat:
            is_flat = True
            yield Layer("View", [-1], name="torch_view")
        layer.name, layer.is_old_form, layer.branches = source.name, isinstance(source.type, int), not follows
        latest = set(source.top)
        yield layer
