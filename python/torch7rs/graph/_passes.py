"""Tidying a recorded graph."""

from __future__ import annotations

from collections.abc import Collection

from torch7rs.graph._nodes import Graph, Node, refilled
from torch7rs.graph._sizes import same_shape
from torch7rs.graph._variables import Variable

_ELEMENTWISE = {"add", "mul", "relu", "leaky_relu", "elu", "clamp", "tanh", "sigmoid"}


def simplify(graph: Graph, drop: Collection[str]) -> Graph:
    """Bypass the operations `drop` and views that undo each other, and remove what no output needs."""
    _bypass(graph, drop, {})
    _prune(graph)
    graph.result = refilled(graph.result, graph.outputs)
    return graph


def _bypass(graph: Graph, drop: Collection[str], replaced: dict[Variable, Variable]) -> None:
    producers: dict[Variable, Node] = {}
    kept = []
    for node in graph.nodes:
        node.inputs = [replaced.get(x, x) for x in node.inputs]
        if node.op == "scan":
            _bypass(node.attributes["body"], drop, replaced)
        if node.op in drop or (node.op in ("reshape", "permute") and _fuse_views(node, producers.get(node.inputs[0]))):
            replaced[node.output] = node.inputs[0]
            continue
        for step in _kept_in_batch(node, producers):
            kept.append(step)
            producers.update(dict.fromkeys(step.outputs, step))
    graph.nodes, graph.outputs = kept, [replaced.get(y, y) for y in graph.outputs]


def _fuse_views(node: Node, before: Node | None) -> bool:
    """Make a reshape or permutation read past one of its kind. Returns whether it then does nothing."""
    if before is not None and before.op == node.op:
        node.inputs = [*before.inputs]
        if node.op == "permute":
            node.attributes = {"order": tuple(before.attributes["order"][dim] for dim in node.attributes["order"])}
    if node.op == "permute":
        return list(node.attributes["order"]) == sorted(node.attributes["order"])
    return same_shape(node.inputs[0].shape, node.output.shape)


def _kept_in_batch(node: Node, producers: dict[Variable, Node]) -> list[Node]:
    """The node, moved before the reshapes that take its inputs out of a batch of one.

    Layers on planes put a lone sample into a batch and take it out again. This lets those steps cancel.
    """
    if node.op not in _ELEMENTWISE:
        return [node]
    batch, inputs = (1, *node.output.shape), []
    for x in node.inputs:
        before = producers.get(x)
        if before is not None and before.op == "reshape" and same_shape(before.inputs[0].shape, batch):
            inputs.append(before.inputs[0])
        elif x.dim() or x.value is None:
            return [node]
        else:
            inputs.append(x)
    if not all(same_shape(x.shape, node.output.shape) for x in node.inputs if x.dim()):
        return [node]
    y = Variable(batch, node.output.dtype)
    return [Node(node.op, inputs, [y], node.attributes, node.scope), Node("reshape", [y], node.outputs, {}, node.scope)]


def _prune(graph: Graph) -> list[Variable]:
    """Remove the dead nodes, and return the variables that the rest read from outside, constants aside."""
    needed = dict.fromkeys(graph.outputs)
    kept = []
    for node in reversed(graph.nodes):
        if not any(y in needed for y in node.outputs):
            continue
        if node.op == "scan":
            node.inputs += _prune(node.attributes["body"])
        elif node.op != "opaque":
            while node.outputs[-1] not in needed:
                node.outputs.pop()
        for y in node.outputs:
            needed.pop(y, None)
        needed.update(dict.fromkeys(x for x in node.inputs if x is not None))
        kept.append(node)
    graph.nodes = kept[::-1]
    return [x for x in needed if x.value is None and x not in graph.inputs]
