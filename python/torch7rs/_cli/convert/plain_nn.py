"""`convert --cpu`: `cudnn` layers and GPU wrappers as the `nn` layers that compute the same."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import Any

from torch7rs import nn
from torch7rs._cli.models import explaining
from torch7rs._engine import Tensor
from torch7rs._serial.named_tensors import Homes, contents
from torch7rs._serial.objects import Object, class_for, registration_for
from torch7rs._text import listed
from torch7rs.nn._core.walk import walk
from torch7rs.nn._layers.spatial.planes import PlaneModule

_TYPE_FIELDS = ("_type", "intype", "outtype", "moduleType")
_GPU_TYPE = re.compile(r"torch\.(?:Cuda|Cl)(\w*)Tensor")
_SOFTMAXES = ("cudnn.SoftMax", "cudnn.LogSoftMax")
# The tensors that a grouped convolution has a part of for each group, along their first dimension.
_GROUPED = ("weight", "bias", "gradWeight", "gradBias")


def to_plain_nn(values: list[Any]) -> None:
    """Replace the layers wherever they are in `values`, so that whatever shared one shares its replacement."""
    with explaining("--cpu cannot convert the model"):
        wrappers = [x for x in Homes(values).containers if isinstance(x, nn.GPU | nn.DataParallelTable)]
        _substitute(values, {id(wrapper): _unwrapped(wrapper) for wrapper in wrappers})
        objects = [x for x in Homes(values).containers if isinstance(x, Object)]
        for layer in objects:
            _name_host_types(layer)
        over_planes = {id(layer) for layer in _softmaxes_over_planes(objects)}
        layers = [x for x in objects if x._typename.startswith("cudnn.")]
        plain = {id(layer): None if id(layer) in over_planes else _plain(layer) for layer in layers}
    if lacking := sorted({layer._typename for layer in layers if plain[id(layer)] is None}):
        raise ValueError(
            f"nn has no layer that computes what {listed(lacking)} does here. Without --cpu the tensors still move to "
            "the CPU, and torch7rs runs and exports the model"
        )
    _substitute(values, plain)


def _substitute(root: list[Any], replacements: dict[int, Any]) -> None:
    for container in Homes(root).containers:
        held = contents(container)
        for key, value in list(held.items() if isinstance(held, dict) else enumerate(held)):
            if id(value) in replacements:
                held[key] = replacements[id(value)]


def _unwrapped(layer: Any) -> Any:
    return _unwrapped(layer._inner()) if isinstance(layer, nn.GPU | nn.DataParallelTable) else layer


def _name_host_types(layer: Object) -> None:
    for field in _TYPE_FIELDS:
        if isinstance(name := layer._fields.get(field), str) and (found := _GPU_TYPE.fullmatch(name)):
            layer[field] = f"torch.{found[1] or 'Float'}Tensor"


def _softmaxes_over_planes(objects: list[Object]) -> Iterator[Object]:
    """cudnn's softmax covers a whole sample, and nn's one position. They agree on rows, and on planes of one pixel.

    The saved output tells which a layer was given. Failing that, the layers before it do. `objects` is outermost first.
    """
    seen: set[int] = set()
    for model in objects:
        if id(model) in seen or not isinstance(model, nn.Module):
            continue
        has_planes = False
        for _, layer in walk(model):
            seen.add(id(layer))
            if isinstance(layer, PlaneModule | nn.Linear | nn.View | nn.Reshape):
                has_planes = isinstance(layer, PlaneModule)
            elif layer._typename in _SOFTMAXES:
                if isinstance(output := layer._fields.get("output"), Tensor) and output.dim():
                    has_planes = output.dim() > 2 and math.prod(output.shape[-2:]) > 1
                if has_planes:
                    yield layer


def _plain(layer: Any) -> Any:
    """The replacement of a `cudnn` layer, or `None` if nn has none."""
    name = layer._typename.removeprefix("cudnn.")
    if name == "ClippedReLU":
        return nn.Clamp(0, layer["ceiling"]).type(layer.type())
    if name == "TemporalConvolution":
        return _temporal(layer)
    if name == "VolumetricAveragePooling" and (any(layer._window()[2]) or layer._rounds_up()):
        return None
    if not (class_for(f"nn.{name}") is type(layer) or layer._typename in _SOFTMAXES):
        return None
    twin = _twin(layer, f"nn.{name}")
    if name == "ReLU":
        twin._set(threshold=0, val=0)
    elif name == "SpatialAveragePooling":
        twin._set(divide=layer._factor() == 1, count_include_pad=layer._divisor() == "padded")
    elif isinstance(layer, nn.BatchNormalization) and layer._is_old():
        twin._version = 1  # By which Torch7 knows to convert `running_std`.
    if name.endswith("Pooling"):
        twin._set(ceil_mode=layer._rounds_up(), mode=None)
        twin._fields.update({f"pad{axis}": pad for axis, pad in zip(layer._axes, layer._window()[2], strict=True)})
    return _by_groups(twin) if layer._get("groups", 1) > 1 else twin


def _twin(layer: Object, name: str) -> Any:
    """An object of the class `name` with the fields of `layer`."""
    registration = registration_for(name)
    assert registration is not None
    twin = registration[0].__new__(registration[0])
    Object.__init__(twin, name, layer._fields, registration[1])
    return twin


def _by_groups(layer: Any) -> Any:
    """A grouped convolution as one convolution for each share of the planes."""
    groups, dims = layer._groups(), len(layer._axes) + 1
    inputs, outputs = layer["nInputPlane"] // groups, layer["nOutputPlane"] // groups
    branches = nn.ConcatTable()
    for group in range(groups):
        part = _twin(layer, layer._typename)
        part._set(groups=None, nInputPlane=inputs, nOutputPlane=outputs)
        for field in _GROUPED:
            if isinstance(whole := layer._get(field), Tensor) and whole.dim():
                share = whole.size(0) // groups
                part[field] = whole.narrow(0, group * share, share)
        branches.add(nn.Sequential().add(nn.Narrow(-dims, group * inputs + 1, inputs)).add(part.clearState()))
    return nn.Sequential().add(branches).add(nn.JoinTable(1, dims)).type(layer.type())


def _temporal(layer: Any) -> Any:
    convolution = _twin(layer, "nn.TemporalConvolution")
    convolution._set(kW=layer["kH"], dW=layer._get("dH", 1), kH=None, dH=None, padH=None, padW=None)
    for field in ("weight", "gradWeight"):
        if isinstance(held := layer._get(field), Tensor) and held.dim():
            convolution[field] = held.view(held.size(0), -1)
    if not (pad := layer._get("padH", 0)):
        return convolution
    return nn.Sequential().add(nn.Padding(1, -pad, 2)).add(nn.Padding(1, pad, 2)).add(convolution).type(layer.type())
