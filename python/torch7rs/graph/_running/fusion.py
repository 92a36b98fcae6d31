"""Finding the nodes that one pass over a layer's result can compute."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import torch7rs._engine as t7
from torch7rs._engine import Tensor
from torch7rs.graph._nodes import Graph, Node
from torch7rs.graph._running.interpreter import channel_affine
from torch7rs.graph._variables import Variable

_PRODUCTS = ("conv", "conv_transpose", "linear")


@dataclass
class Fusion:
    """`activation(y * scale + shift + residual)`, where `y` is `source`, or what `head` makes of it without its bias.

    The activation clamps to `bounds`, or multiplies negative values by `slopes`. The vectors have a Double for each
    channel: dimension 1 of images, and the last one of anything else.
    """

    source: Variable
    output: Variable
    scale: Tensor
    shift: Tensor
    head: Node | None = None
    padding: Node | None = None
    residual: Variable | None = None
    bounds: tuple[float, float] | None = None
    slopes: Tensor | None = None
    nodes: list[Node] = field(default_factory=list)

    def absorb(self, node: Node) -> bool:
        """Take in a reader of the output, if the formula can hold it."""
        if self.bounds is not None or self.slopes is not None or node.output.shape != self.output.shape:
            return False
        if not (self._activate(node) or (self.residual is None and (self._rescale(node) or self._add(node)))):
            return False
        self.nodes.append(node)
        self.output = node.output
        return True

    def _has_channels(self) -> bool:
        """Whether the operations on dimension 1 work on our channels."""
        return self.output.dim() == 2 or (self.output.dim() == 4 and (self.head is None or self.head.op != "linear"))

    def _activate(self, node: Node) -> bool:
        if node.op == "relu":
            self.bounds = (0, math.inf)
        elif node.op == "clamp":
            self.bounds = (node.attributes["low"], node.attributes["high"])
        elif node.op == "leaky_relu":
            self.slopes = t7.ones_like(self.scale).mul(node.attributes["slope"])
        elif node.op == "prelu" and self._has_channels() and _are_constants(node.inputs[1:]):
            self.slopes = node.inputs[1].value.double().expandAs(self.scale)
        else:
            return False
        return True

    def _rescale(self, node: Node) -> bool:
        others = [x for x in node.inputs if x is not self.output]
        if node.op == "batch_norm" and self._has_channels() and _are_constants(node.inputs[1:]):
            vectors: list[Any] = [None if x is None else x.value.double() for x in others]
            mean, scale, shift = channel_affine(vectors[0], vectors[1], vectors[2], vectors[3], node.attributes["eps"])
            self.scale, self.shift = self.scale * scale, (self.shift - mean) * scale + shift
        elif node.op in ("mul", "add") and len(others) == 1 and isinstance(number := others[0].value, int | float):
            if node.op == "mul" and not math.isfinite(number):  # it would turn the shift of zero into NaN
                return False
            self.scale, self.shift = (
                (self.scale * number, self.shift * number) if node.op == "mul" else (self.scale, self.shift + number)
            )
        else:
            return False
        return True

    def _add(self, node: Node) -> bool:
        others = [x for x in node.inputs if x is not self.output]
        if node.op == "add" and len(others) == 1 and others[0].value is None and others[0].shape == self.output.shape:
            self.residual = others[0]
        return self.residual is not None


def _are_constants(variables: list[Variable | None]) -> bool:
    return all(x is None or isinstance(x.value, Tensor) for x in variables)


def is_float(x: Variable | None) -> bool:
    """Whether it is a tensor of Floats that only the running model knows."""
    return x is not None and x.dtype == "float32" and x.value is None and x.dim() > 0


def fuse(graph: Graph) -> list[Node | Fusion]:
    """The graph's nodes in running order, with each fusion in the place of its last node."""
    readers: dict[Variable, list[Node | None]] = defaultdict(list)
    for node in graph.nodes:
        for x in node.inputs:
            readers[x].append(node)
    for y in graph.outputs:
        readers[y].append(None)
    pads = {node.output: node for node in graph.nodes if node.op == "pad" and len(readers[node.output]) == 1}
    fusions: dict[Node, Fusion] = {}
    for node in graph.nodes:
        if node in fusions or (fusion := _start(node, pads)) is None:
            continue
        while len(after := readers[fusion.output]) == 1 and after[0] and after[0] not in fusions:
            if not fusion.absorb(after[0]):
                break
        fusions.update(dict.fromkeys(fusion.nodes, fusion))
    return [fusions.get(node, node) for node in graph.nodes if node not in fusions or fusions[node].nodes[-1] is node]


def _start(node: Node, pads: dict[Variable, Node]) -> Fusion | None:
    x = next((x for x in node.inputs if x is not None and x.value is None), None)
    if x is None or not is_float(x):
        return None
    takes_images = x.dim() == 4 and node.op != "linear"
    if node.op not in (*_PRODUCTS, "instance_norm"):
        fusion = Fusion(x, x, *_identity(x.shape[1 if takes_images else -1]))
        return fusion if fusion.absorb(node) else None
    if not ((takes_images or node.op == "linear") and _are_constants(node.inputs[1:])):
        return None
    scale, shift = _identity(node.output.shape[1 if takes_images else -1])
    weight, bias = node.inputs[1:]
    if node.op == "instance_norm" and weight is not None:
        scale.copy(weight.value)
    fusion = Fusion(x, node.output, scale, shift if bias is None else shift.copy(bias.value), head=node, nodes=[node])
    if node.op == "conv" and not any(node.attributes["pad"]) and (pad := pads.get(x)) and _is_margin(pad):
        fusion.source, fusion.padding, fusion.nodes = pad.inputs[0], pad, [pad, node]
    return fusion


def _identity(channels: int) -> tuple[Tensor, Tensor]:
    return t7.DoubleTensor(channels).fill(1), t7.DoubleTensor(channels)


def _is_margin(pad: Node) -> bool:
    """Whether a convolution can read it as its own padding."""
    before, after = pad.attributes["before"], pad.attributes["after"]
    is_plain = pad.attributes["mode"] != "constant" or pad.attributes["value"] == 0
    return is_plain and is_float(pad.inputs[0]) and before == after and not any(before[:2]) and min(before) >= 0
