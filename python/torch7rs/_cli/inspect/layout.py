"""Finding saved fields with which a model cannot run on any input."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from torch7rs._cli.models import LAYER_ERRORS, dtype_for
from torch7rs._engine import Tensor
from torch7rs.graph import Variable, lower
from torch7rs.nn import Module, Sequential, SpatialBatchNormalization
from torch7rs.nn._core.walk import walk
from torch7rs.nn._layers.pointwise.rectifiers import InPlaceModule
from torch7rs.nn._layers.spatial.planes import PlaneModule

# A made-up input can be refused for its own sake. These are the complaints about the layer.
_ABOUT_FIELDS = re.compile("is missing|has no field|expected a (weight|bias)|the layer needs is empty")
_SIDE = 64


def check_layout(model: Module) -> None:
    """Lower each innermost layer by itself, which reads its fields as a pass would, but computes nothing."""
    layers = {id(layer): (".".join(path), layer) for path, layer in walk(model) if isinstance(layer, Module)}
    innermost = [(position, layer) for position, layer in layers.values() if not layer._named_children()]
    # A wrapper such as `WeightNorm` counts as innermost, and fills in the fields of the layer that it holds.
    managed = {id(child) for _, layer in innermost for _, child in layer._positions()}
    for position, layer in innermost:
        if id(layer) not in managed and (fault := _fault(layer)):
            raise ValueError(f"{fault}, at {position}" if position else fault)
    for position, layer in layers.values():
        if type(layer) is Sequential:
            _check_planes(layer, position)


def _check_planes(chain: Module, position: str) -> None:
    """Follow the number of planes along the layers whose effect on it is the same for every input."""
    planes: Any = None
    for step, layer in chain._positions():
        if isinstance(layer, SpatialBatchNormalization):
            needed: int | None = layer["running_mean"].nElement()
        elif isinstance(layer, PlaneModule) and layer._axes == "HW":
            needed = layer._planes()
        elif isinstance(layer, InPlaceModule):
            needed = None
        else:
            planes = None
            continue
        if planes and needed and planes != needed:
            place = ".".join(filter(None, (position, step)))
            raise ValueError(f"{layer._label} takes {needed} planes but is given {planes}, at {place}")
        if planes := needed or planes:
            try:
                planes = lower(layer, Variable((2, planes, _SIDE, _SIDE), dtype_for(layer))).outputs[0].shape[1]
            except LAYER_ERRORS:
                planes = None


def _fault(layer: Module) -> str | None:
    fault = None
    for shape in _likely_shapes(layer._fields):
        try:
            lower(layer, Variable(shape, dtype_for(layer)))
        except LAYER_ERRORS as error:
            fault = fault or (str(error) if _ABOUT_FIELDS.search(str(error)) else None)
        else:
            return None
    return fault


def _likely_shapes(fields: Any) -> Iterator[tuple[int, ...]]:
    widths = [fields.get("nInputPlane")]
    for name in ("running_mean", "weight"):
        if isinstance(held := fields.get(name), Tensor):
            widths += reversed(held.shape[:2])
    for width in dict.fromkeys(width for width in [*widths, _SIDE] if isinstance(width, int) and width > 0):
        yield from ((2, width, *[_SIDE] * axes) for axes in (2, 0, 3))
        yield 2, _SIDE, width
