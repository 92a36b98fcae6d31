"""Each operation of the graph in ONNX's operators."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import helper

from torch7rs.export._onnx.writer import Writer, element_type
from torch7rs.export._sizes import from_either_end, slice_bounds, whole_scales
from torch7rs.graph import Dim, Graph, Node, Variable, largest, smallest
from torch7rs.graph._builder import end_padding
from torch7rs.graph._sizes import same

# Each takes the writer and the node, then its inputs, then its attributes by name, and returns the outputs' names.
_OPERATORS: dict[str, Callable[..., str | list[str]]] = {}
_END = 2**63 - 1
# ONNX's operator for each kind of cell, and where its gates are among ours.
_CELLS = {
    "lstm": ("LSTM", [0, 3, 1, 2]),
    "gru": ("GRU", [1, 0, 2]),
    "gru_reset_before": ("GRU", [1, 0, 2]),
    "tanh": ("RNN", [0]),
    "relu": ("RNN", [0]),
}


def translate(w: Writer, graph: Graph) -> None:
    for node in graph.nodes:
        w.current = node
        names = _OPERATORS[node.op](w, node, *node.inputs, **node.attributes)
        w.declare(node.outputs, [names] if isinstance(names, str) else names)


def _operator(op: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return lambda function: _OPERATORS.setdefault(op, function)


def _plain(op: str) -> Callable[..., str]:
    return lambda w, node, *inputs: w.op(op, *inputs)


def _reduction(op: str) -> Callable[..., str]:
    return lambda w, node, x, dims, keepdim: w.op(op, x, axes=dims, keepdims=int(keepdim))


_SAME_NAME = "abs add cos div equal exp floor less log mul neg pow relu sigmoid sin softplus sqrt sub tanh where"
_OPERATORS |= {op: _plain(op.capitalize()) for op in _SAME_NAME.split()}
_OPERATORS |= {
    "maximum": _plain("Max"),
    "minimum": _plain("Min"),
    "less_equal": _plain("LessOrEqual"),
    "matmul": _plain("MatMul"),
    "masked_select": _plain("Compress"),
    "mean": _reduction("ReduceMean"),
    "max": _reduction("ReduceMax"),
    "min": _reduction("ReduceMin"),
    "norm": _reduction("ReduceL2"),
    "sum": lambda w, node, x, dims, keepdim: w.op("ReduceSum", x, w.literal(dims), keepdims=int(keepdim)),
    "argmax": lambda w, node, x, dims, keepdim: w.op("ArgMax", x, axis=dims[0], keepdims=int(keepdim)),
    "cumsum": lambda w, node, x, dim: w.op("CumSum", x, w.literal(dim)),
    "leaky_relu": lambda w, node, x, slope: w.op("LeakyRelu", x, alpha=float(slope)),
    "elu": lambda w, node, x, alpha: w.op("Elu", x, alpha=float(alpha)),
    "softmax": lambda w, node, x, dim, log: w.op("LogSoftmax" if log else "Softmax", x, axis=dim),
    "dropout": lambda w, node, x, p, planes: w.name(x),
    "cast": lambda w, node, x: w.op("Cast", x, to=element_type(node.output.dtype)),
    "arange": lambda w, node: w.op("Range", w.literal(0), w.scalar(node.output.shape[0]), w.literal(1)),
    "permute": lambda w, node, x, order: w.op("Transpose", x, perm=order),
    "concat": lambda w, node, *parts, dim: w.op("Concat", *parts, axis=dim),
    "flip": lambda w, node, x, dim: _cut(w, x, dim, -1, -_END, -1),
    "slice": lambda w, node, x, dim, start, step: _cut(w, x, dim, *slice_bounds(node), step),
    "select": lambda w, node, x, dim, index: w.op("Gather", x, w.scalar(from_either_end(index, x.size(dim))), axis=dim),
    "gather": lambda w, node, x, indices, dim: w.op("GatherElements", x, indices, axis=dim),
    "embedding": lambda w, node, indices, table, padding: _index_select(w, node, table, indices, 0),
    "pixel_shuffle": lambda w, node, x, factor: w.op("DepthToSpace", x, blocksize=int(factor), mode="CRD"),
    "grid_sample": lambda w, node, x, grid: w.op("GridSample", x, grid, align_corners=1),
}


def _cut(w: Writer, x: Variable | str, dim: int, start: Dim, stop: Dim | None, step: int = 1) -> str:
    bounds = w.sizes([start]), w.sizes([_END if stop is None else stop])
    return w.op("Slice", x, *bounds, w.literal([dim]), None if step == 1 else w.literal([step]))


@_operator("stack")
def _stack(w: Writer, node: Node, *parts: Variable, dim: int) -> str:
    return w.op("Concat", *(w.op("Unsqueeze", x, w.literal([dim])) for x in parts), axis=dim)


@_operator("clamp")
def _clamp(w: Writer, node: Node, x: Variable, low: float, high: float) -> str:
    return w.op("Clip", x, *(None if math.isinf(bound) else w.literal(bound, x.dtype) for bound in (low, high)))


@_operator("full")
def _full(w: Writer, node: Node, value: Any) -> str:
    y = node.output
    if isinstance(value, int | float):
        element = w.literal(value, y.dtype)
    else:
        element = w.op("Cast", w.scalar(value), to=element_type(y.dtype))
    return w.op("Expand", element, w.sizes(y.shape)) if y.dim() else element


@_operator("reshape")
def _reshape(w: Writer, node: Node, x: Variable) -> str:
    # 0 copies the input's size and -1 stands for the rest, which usually makes the shape a constant.
    sizes = list(node.output.shape)
    for dim, size in enumerate(sizes[: x.dim()]):
        if not isinstance(size, int) and same(size, x.shape[dim]):
            sizes[dim] = 0
    if free := [dim for dim, size in enumerate(sizes) if not isinstance(size, int)]:
        sizes[free[-1]] = -1
    return w.op("Reshape", x, w.sizes(sizes))


@_operator("expand")
def _expand(w: Writer, node: Node, x: Variable) -> str:
    sizes = [1 if same(old, new) else new for old, new in zip(x.shape, node.output.shape, strict=True)]
    return w.op("Expand", x, w.sizes(sizes))


@_operator("topk")
def _topk(w: Writer, node: Node, x: Variable, dim: int, largest: bool) -> list[str]:
    return w.ops("TopK", [x, w.sizes([node.output.shape[dim]])], 2, axis=dim, largest=int(largest))


@_operator("index_select")
def _index_select(w: Writer, node: Node, x: Variable, indices: Variable, dim: int) -> str:
    checked = w.name(indices)
    if indices.value is None:
        # Gather would count a negative index from the end, and so quietly accept input that counts from 0.
        checked = w.op("Where", w.op("Less", checked, w.literal(0)), w.literal(2**31 - 1), checked)
    return w.op("Gather", x, checked, axis=dim)


@_operator("pad")
def _pad(
    w: Writer, node: Node, x: Variable, before: Sequence[Dim], after: Sequence[Dim], mode: str, value: float
) -> str:
    y, margins = w.name(x), [largest(amount, 0) for amount in (*before, *after)]
    if mode == "circular":
        for dim, (size, start, end) in enumerate(zip(x.shape, before, after, strict=True)):
            if not (same(start, 0) and same(end, 0)):
                places = w.op("Range", w.scalar(-start), w.scalar(size + end), w.literal(1))
                y = w.op("Gather", y, w.op("Mod", places, w.scalar(size)), axis=dim)
        return y
    if not all(same(margin, 0) for margin in margins):
        filler = w.literal(value, x.dtype) if value else None
        y = w.op("Pad", y, w.sizes(margins), filler, mode="edge" if mode == "replicate" else mode)
    # Runtimes disagree on negative pads, so cropping is a step of its own.
    for dim, (start, end) in enumerate(zip(before, after, strict=True)):
        first, dropped = largest(-start, 0), smallest(end, 0)
        if not (same(first, 0) and same(dropped, 0)):
            stop = (dropped or None) if isinstance(dropped, int) else first + node.output.shape[dim]
            y = _cut(w, y, dim, first, stop)
    return y


@_operator("linear")
def _linear(w: Writer, node: Node, x: Variable, weight: Variable, bias: Variable | None) -> str:
    if x.dim() == 2:
        return w.op("Gemm", x, weight, bias, transB=1)
    y = w.op("MatMul", x, w.op("Transpose", weight, perm=[1, 0]))
    return y if bias is None else w.op("Add", y, bias)


def _window(weight: Variable, stride: Sequence[int], pad: Sequence[int], groups: int) -> dict[str, Any]:
    return {"kernel_shape": weight.shape[2:], "strides": stride, "pads": [*pad, *pad], "group": groups}


@_operator("conv")
def _conv(w: Writer, node: Node, *inputs: Variable, dilation: Sequence[int], **settings: Any) -> str:
    return w.op("Conv", *inputs, dilations=dilation, **_window(inputs[1], **settings))


@_operator("conv_transpose")
def _conv_transpose(w: Writer, node: Node, *inputs: Variable, extra: Sequence[int], **settings: Any) -> str:
    return w.op("ConvTranspose", *inputs, output_padding=extra, **_window(inputs[1], **settings))


def _affine(w: Writer, x: Variable, weight: Variable | None, bias: Variable | None) -> list[str]:
    pairs = (weight, 1), (bias, 0)
    return [w.literal([neutral] * x.shape[1], x.dtype) if given is None else w.name(given) for given, neutral in pairs]


@_operator("batch_norm")
def _batch_norm(
    w: Writer, node: Node, x: Variable, mean: Variable, variance: Variable, *affine: Any, eps: float, momentum: float
) -> str:
    settings = {"epsilon": float(eps), "momentum": 1.0 - momentum}
    return w.op("BatchNormalization", x, *_affine(w, x, *affine), mean, variance, **settings)


@_operator("instance_norm")
def _instance_norm(w: Writer, node: Node, x: Variable, *affine: Any, eps: float) -> str:
    return w.op("InstanceNormalization", x, *_affine(w, x, *affine), epsilon=float(eps))


@_operator("lrn")
def _lrn(w: Writer, node: Node, x: Variable, size: int, alpha: float, beta: float, k: float) -> str:
    return w.op("LRN", x, size=size, alpha=float(alpha), beta=float(beta), bias=float(k))


@_operator("prelu")
def _prelu(w: Writer, node: Node, x: Variable, slopes: Variable) -> str:
    shape = [-1, *[1] * (x.dim() - 2)]
    if slopes.value is None:
        return w.op("PRelu", x, w.op("Reshape", slopes, w.literal(shape)))
    return w.op("PRelu", x, w.weight(slopes.value.numpy().reshape(shape), slopes.name))


# Runtimes and versions of ONNX disagree on the last window of `ceil_mode`, so it becomes more padding at the end.


@_operator("max_pool")
def _max_pool(w: Writer, node: Node, x: Variable, **settings: Any) -> list[str]:
    kernel, stride, pad, dilation, ceil = (settings[name] for name in ("kernel", "stride", "pad", "dilation", "ceil"))
    axes = zip(kernel, stride, pad, dilation, strict=True)
    ends = [end_padding((k - 1) * gap + 1, step, margin, ceil) for k, step, margin, gap in axes]
    window: dict[str, Any] = {"kernel_shape": kernel, "strides": stride, "dilations": dilation, "pads": [*pad, *ends]}
    if any(end >= k for end, k in zip(ends, kernel, strict=True)):  # which ONNX Runtime refuses, also with dilation
        window |= {"pads": [*pad, *pad], "ceil_mode": int(ceil)}
    outputs = w.ops("MaxPool", [x], len(node.outputs), **window)
    # ONNX counts positions through the whole batch.
    return [outputs[0], *(w.op("Mod", places, w.sizes([math.prod(x.shape[2:])])) for places in outputs[1:])]


@_operator("avg_pool")
def _avg_pool(
    w: Writer, node: Node, x: Variable, kernel: Any, stride: Any, pad: Any, ceil: bool, count_pad: bool
) -> str:
    ends = [end_padding(*axis, ceil) for axis in zip(kernel, stride, pad, strict=True)]
    source, pads, counted = w.name(x), [*pad, *ends], count_pad and any(pad)
    if counted and ends != list(pad):  # The layer's padding counts, and what rounding up adds does not.
        source = w.op("Pad", source, w.literal([0, 0, *pad] * 2))
        pads, counted = [*[0] * len(pad), *(end - margin for end, margin in zip(ends, pad, strict=True))], False
    return w.op("AveragePool", source, kernel_shape=kernel, strides=stride, pads=pads, count_include_pad=int(counted))


@_operator("adaptive_pool")
def _adaptive_pool(w: Writer, node: Node, x: Variable, kind: str) -> str:
    sizes, counts, pool = x.shape[2:], node.output.shape[2:], "MaxPool" if kind == "max" else "AveragePool"
    if set(counts) == {1}:
        return w.op(f"Global{pool}", x)
    if all(isinstance(size, int) and not size % count for size, count in zip(sizes, counts, strict=True)):
        window = [size // count for size, count in zip(sizes, counts, strict=True)]
        return w.op(pool, x, kernel_shape=window, strides=window)
    y = w.name(x)
    for dim, (size, count) in enumerate(zip(sizes, counts, strict=True), 2):
        spans = [_cut(w, y, dim, i * size // count, ((i + 1) * size + count - 1) // count) for i in range(count)]
        y = w.op("Concat", *(w.op(f"Reduce{kind.capitalize()}", span, axes=[dim]) for span in spans), axis=dim)
    return y


@_operator("max_unpool")
def _max_unpool(w: Writer, node: Node, x: Variable, positions: Variable) -> str:
    shape, flat = node.output.shape, w.literal([0, 0, -1])
    zeros = w.op("Expand", w.literal(0, x.dtype), w.sizes([*shape[:2], math.prod(shape[2:])]))
    planes = w.op("ScatterElements", zeros, w.op("Reshape", positions, flat), w.op("Reshape", x, flat), axis=2)
    return w.op("Reshape", planes, w.sizes(shape))


@_operator("resize")
def _resize(w: Writer, node: Node, x: Variable, mode: str) -> str:
    scales = whole_scales(node)
    target = [w.literal([1, 1, *scales], "float32")] if scales else [None, w.sizes(node.output.shape)]
    if mode == "nearest":
        return w.op("Resize", x, None, *target, coordinate_transformation_mode="asymmetric", nearest_mode="floor")
    return w.op("Resize", x, None, *target, coordinate_transformation_mode="align_corners", mode="linear")


@_operator("recurrent")
def _recurrent(
    w: Writer, node: Node, x: Variable, h: Any, c: Any, *weights: Any, kind: str, batch_first: bool
) -> list[str]:
    (op, order), hidden, directions = _CELLS[kind], weights[1].shape[1], len(weights) // 4

    def stacked(part: int) -> Any:
        """One of a cell's four tensors, for all directions and in ONNX's order of gates."""
        arrays = [np.zeros(len(order) * hidden, x.dtype) if v is None else v.value.numpy() for v in weights[part::4]]
        return np.stack([array.reshape(len(order), hidden, -1)[order] for array in arrays])

    prefix = node.scope.position and f"{node.scope.position}."
    matrices = [w.weight(stacked(i).reshape(directions, len(order) * hidden, -1), prefix + "WR"[i]) for i in (0, 1)]
    bias = w.weight(np.hstack([stacked(2), stacked(3)]).reshape(directions, -1), f"{prefix}B")
    settings: dict[str, Any] = {"hidden_size": hidden, "direction": "bidirectional" if directions == 2 else "forward"}
    if op == "GRU":
        settings["linear_before_reset"] = int(kind == "gru")
    elif op == "RNN":
        settings["activations"] = [kind.capitalize()] * directions
    steps = w.op("Transpose", x, perm=[1, 0, 2]) if batch_first else x
    y, *state = w.ops(op, [steps, *matrices, bias, None, h, c], len(node.outputs), **settings)
    y = w.op("Transpose", y, perm=[2, 0, 1, 3] if batch_first else [0, 2, 1, 3])
    return [w.op("Reshape", y, w.literal([0, 0, directions * hidden])), *state]


@_operator("scan")
def _scan(w: Writer, node: Node, *inputs: Variable, body: Graph, states: int, sequences: int) -> list[str]:
    def described(names: Sequence[str], variables: Sequence[Variable]) -> list[Any]:
        return [
            helper.make_tensor_value_info(
                name, element_type(x.dtype), [n if isinstance(n, int) else None for n in x.shape]
            )
            for name, x in zip(names, variables, strict=True)
        ]

    with w.subgraph() as nodes:
        given = [w.unique("state" if i < states else "step") for i in range(len(body.inputs))]
        w.declare(body.inputs, given)
        translate(w, body)
        w.current = node
        returned = [w.op("Identity", y) for y in body.outputs]
    step = helper.make_graph(nodes, w.unique("body"), described(given, body.inputs), described(returned, body.outputs))
    return w.ops("Scan", inputs[: states + sequences], len(node.outputs), body=step, num_scan_inputs=sequences)
