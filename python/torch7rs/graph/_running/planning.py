"""From a graph whose sizes are all known to the engine's plan."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from weakref import WeakSet

from torch7rs._engine import Plan, Step, Tensor, Weights
from torch7rs.graph._constants import Place, place
from torch7rs.graph._nodes import Graph, Node
from torch7rs.graph._running.fusion import Fusion, fuse, is_float
from torch7rs.graph._running.interpreter import run_node, tensor_of
from torch7rs.graph._variables import Variable

# The engine's step sums a window in single precision.
_LARGEST_WINDOW = 4096


class PackedWeights:
    """The weights of one plan. Each is packed once, however many layers use it, or is taken from an `earlier` plan."""

    def __init__(self, earlier: Iterable[PackedWeights]) -> None:
        self._own: dict[tuple[Place, bool], Weights] = {}
        # Weak, since a layer that computes its weight makes a new one for each plan, which must go with that plan.
        self._earlier = WeakSet(earlier)

    def of(self, weight: Tensor, transposed: bool) -> Weights:
        key = place(weight), transposed
        packed = next((each._own[key] for each in (self, *self._earlier) if key in each._own), None)
        self._own[key] = packed or Weights(weight if weight.dim() == 4 else weight[:, :, None, None], transposed)
        return self._own[key]


def plan(graph: Graph, weights: PackedWeights) -> Plan:
    """It runs Float images and linear layers by itself, and calls back for the other nodes."""
    planner = _Planner(graph.inputs, weights)
    for item in fuse(graph):
        if isinstance(item, Fusion):
            planner.add_fusion(item)
        else:
            planner.add_node(item)
    outputs = [planner.value_of(y) for y in graph.outputs]
    return Plan(len(graph.inputs), planner.steps, outputs)


class _Planner:
    """Numbers the values as the engine does: the inputs, and then each step's outputs."""

    def __init__(self, inputs: Sequence[Variable], weights: PackedWeights) -> None:
        self.steps: list[tuple[Step, list[int], int]] = []
        self._weights = weights
        self._values = {x: number for number, x in enumerate(inputs)}
        self._count = len(inputs)

    def _add(self, step: Step, inputs: list[int], outputs: int = 1) -> int:
        self.steps.append((step, inputs, outputs))
        self._count += outputs
        return self._count - outputs

    def value_of(self, x: Variable) -> int:
        return self._values[x] if x.value is None else self._add(Step.host(lambda: [tensor_of(x)]), [])

    def _add_on_images(self, step: Step, inputs: Sequence[Variable], output: Variable, by_rows: bool) -> None:
        """With `by_rows`, each row along the last dimension is an image of one pixel."""
        values = [self._values[x] for x in inputs]
        if by_rows:
            values = [self._add(Step.reshape(_rows(x)), [value]) for x, value in zip(inputs, values, strict=True)]
        value = self._add(step, values)
        self._values[output] = self._add(Step.reshape(output.shape), [value]) if by_rows else value

    def add_fusion(self, fusion: Fusion) -> None:
        head, x, y = fusion.head, fusion.source, fusion.output
        if head is None or head.op == "instance_norm":
            step = Step.affine(fusion, head.attributes["eps"] if head else None)
        else:
            settings, weights = head.attributes, self._weights.of(head.inputs[1].value, head.op == "conv_transpose")
            shapes = (_rows(x), _rows(y)) if head.op == "linear" else (x.shape, y.shape)
            margin = ("constant", settings.get("pad", (0, 0)))
            if fusion.padding:
                margin = (fusion.padding.attributes["mode"], fusion.padding.attributes["before"][2:])
            steps = (settings.get("stride", (1, 1)), settings.get("dilation", (1, 1)))
            step = Step.convolve(weights, shapes, steps, margin, settings.get("groups", 1), fusion)
        by_rows = x.dim() != 4 or (head is not None and head.op == "linear")
        self._add_on_images(step, [x] if fusion.residual is None else [x, fusion.residual], y, by_rows)

    def add_node(self, node: Node) -> None:
        unknown = [x for x in node.inputs if x is not None and x.value is None]
        step = _own_step(node) if len(node.outputs) == 1 and all(map(is_float, [*node.inputs, node.output])) else None
        if step is not None:
            self._add_on_images(step, unknown, node.output, node.op in ("tanh", "sigmoid") and node.output.dim() != 4)
            return
        first = self._add(Step.host(_caller(node)), [self._values[x] for x in unknown], len(node.outputs))
        self._values.update({y: first + number for number, y in enumerate(node.outputs)})


def _rows(x: Variable) -> tuple[int, ...]:
    return math.prod(x.shape[:-1]), x.shape[-1], 1, 1


def _own_step(node: Node) -> Step | None:
    settings, shape = node.attributes, node.output.shape
    if node.op == "reshape":
        return Step.reshape(shape)
    if node.op in ("tanh", "sigmoid"):
        return Step.unary(node.op)
    if node.op == "slice" and settings["step"] == 1:
        return Step.narrow(settings["dim"], settings["start"], shape[settings["dim"]])
    if len(shape) != 4:
        return None
    if node.op == "concat" and settings["dim"] == 1:
        return Step.concatenate()
    if node.op == "resize" and settings["mode"] == "nearest":
        factors, spare = zip(*map(divmod, shape[2:], node.inputs[0].shape[2:]), strict=True)
        return None if any(spare) else Step.upsample(factors)
    if node.op in ("max_pool", "avg_pool") and max(settings.get("dilation", [1])) == 1:
        kernel, stride, pad = (settings[name] for name in ("kernel", "stride", "pad"))
        sizes = zip(node.inputs[0].shape[2:], shape[2:], kernel, stride, pad, strict=True)
        is_inside = all(margin < k and (count - 1) * step - margin < size for size, count, k, step, margin in sizes)
        if is_inside and math.prod(kernel) <= _LARGEST_WINDOW:
            return Step.pool(settings.get("count_pad"), (node.inputs[0].shape, shape), (kernel, stride, pad))
    return None


def _caller(node: Node) -> Callable[..., list[Tensor]]:
    def call(*given: Tensor) -> list[Tensor]:
        remaining = iter(given)
        inputs = [None if x is None else next(remaining) if x.value is None else tensor_of(x) for x in node.inputs]
        return run_node(node, inputs)

    return call
