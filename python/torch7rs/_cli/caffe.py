"""A Caffe model as an `nn.Sequential`, for the commands that read one."""

from __future__ import annotations

from typing import Any

from torch7rs import nn
from torch7rs._caffe import Layer, Skipped, translate
from torch7rs._text import quoted


def _build(layer: Layer) -> Any:
    module = getattr(nn, layer.kind)(*layer.arguments).float()
    module.name = layer.name
    if layer.kind == "View":
        module.setNumInputDims(3)
    if layer.rounds_up:
        module.ceil()
    if layer.weight is not None:
        module.weight = layer.weight.float().contiguous()
        module.gradWeight = module.weight.new(module.weight.size()).zero()
        if layer.bias is None:
            module.noBias()
        else:
            module.bias.copy(layer.bias)
    if layer.groups > 1:  # Torch7's nn has no groups.
        module.groups, module._typename = layer.groups, "cudnn.SpatialConvolution"
    return module


def read_caffe(path: str) -> nn.Sequential:
    """The whole model, its softmax included, or an error if a chain of layers would compute something else."""
    model = nn.Sequential()
    for layer in translate(path):
        if isinstance(layer, Skipped):
            if layer.computes:
                raise ValueError(f"nn has no counterpart of the layer {quoted(layer.name)}, of type {layer.type!r}")
        elif layer.branches:
            raise ValueError(f"the model branches at the layer {quoted(layer.name)}: only a chain can be converted")
        else:
            model.add(_build(layer))
    model.float().evaluate()
    return model
