"""Caffe's models, for Lua's `loadcaffe`."""

from __future__ import annotations

from typing import Any

from ...._caffe import Layer, translate
from ...._text import printable

__all__ = ["read"]


def read(path: str) -> tuple[list[dict[str, Any]], list[str]]:
    """The layers, and the original's lines about those that it skips. Scripts count on the number of layers."""
    layers, warnings = [], []
    for layer in translate(path):
        if isinstance(layer, Layer):
            if layer.kind == "SoftMax" and not layer.is_old_form:
                break
            layers.append({**vars(layer), "label": printable(layer.name)})
            continue
        if isinstance(layer.type, int):
            warnings.append(f"MODULE {layer.name} UNDEFINED")
        warnings.append(f"warning: module '{layer.name} [type {layer.type}]' not found")
    return layers, [printable(warning) for warning in warnings]
