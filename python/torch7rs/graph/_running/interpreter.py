"""Running a graph whose sizes are all known, node by node, with the engine's tensor functions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import torch7rs._engine as t7
from torch7rs._engine import Tensor
from torch7rs._engine import nn as kernels
from torch7rs.graph._nodes import Graph, Node
from torch7rs.graph._running.recurrence import flipped, run_recurrent
from torch7rs.graph._variables import TENSOR_TYPES, Variable

# Each takes the node, then its inputs, then its attributes by name. The elements that it returns are put in the shape
# of the node's outputs afterwards.
_KERNELS: dict[str, Callable[..., Any]] = {}


def run(graph: Graph, inputs: Sequence[Tensor], outer: dict[Variable, Tensor] | None = None) -> list[Tensor]:
    """The outputs for these inputs, which are left alone. A number is a tensor of one element."""
    values = {**(outer or {}), **dict(zip(graph.inputs, inputs, strict=True))}
    last_reader: dict[Variable, Node | None] = {x: node for node in graph.nodes for x in node.inputs}
    last_reader.update(dict.fromkeys(graph.outputs))
    for node in graph.nodes:
        arguments = [None if x is None else values[x] if x.value is None else tensor_of(x) for x in node.inputs]
        values.update(zip(node.outputs, run_node(node, arguments), strict=True))
        for x in node.inputs:
            if last_reader[x] is node:
                values.pop(x, None)
    return [values[y] if y.value is None else tensor_of(y) for y in graph.outputs]


def run_node(node: Node, inputs: Sequence[Tensor | None]) -> list[Tensor]:
    """The outputs of one node, which may be views of its inputs. Those include the constants: see `tensor_of`."""
    try:
        results = _KERNELS[node.op](node, *inputs, **node.attributes)
    except (IndexError, ValueError) as error:
        if node.op != "scan":
            error.args = (f"{node.scope}: {error}",)
        raise
    listed = [results] if isinstance(results, Tensor) else results
    return [_shaped(x, y.shape) for x, y in zip(listed, node.outputs, strict=False)]


def tensor_of(constant: Variable) -> Tensor:
    """The value of a constant as a tensor."""
    value = constant.value
    return value if isinstance(value, Tensor) else TENSOR_TYPES[constant.dtype](1).fill(value)


def _shaped(x: Tensor, shape: Sequence[int]) -> Tensor:
    return x if x.shape == shape else x.contiguous().view(*shape or (1,))


def _expanded(x: Tensor, shape: Sequence[int]) -> Tensor:
    if x.shape == shape or not shape:
        return x
    return _shaped(x, (*[1] * (len(shape) - x.dim()), *x.shape)).expand(*shape)


def _kernel(op: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return lambda function: _KERNELS.setdefault(op, function)


def _pointwise(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda node, *inputs, **settings: function(*(_expanded(x, node.output.shape) for x in inputs), **settings)


def _reduction(function: Callable[[Tensor, int], Tensor]) -> Callable[..., Tensor]:
    return lambda node, x, dims, keepdim: reduce(function, dims, x)


_POINTWISE: dict[str, Callable[..., Tensor]] = {
    **{op: getattr(t7, op) for op in ("abs", "neg", "exp", "log", "sqrt", "sin", "cos", "floor", "tanh", "sigmoid")},
    "add": t7.add,
    "sub": lambda a, b: t7.add(a, -1, b),
    "mul": t7.cmul,
    "div": t7.cdiv,
    "maximum": t7.cmax,
    "minimum": t7.cmin,
    "less": t7.lt,
    "less_equal": t7.le,
    "equal": t7.eq,
    "where": t7.where,
    "expand": lambda x: x,
    "relu": lambda x: kernels.step(x, 0, 0, x),
    "leaky_relu": lambda x, slope: kernels.leak(x, x, slope),
    "elu": lambda x, alpha: kernels.elu(x, alpha),
    "softplus": lambda x: t7.abs(x).neg().exp().log1p().add(t7.cmax(x, 0)),
    "clamp": lambda x, low, high: t7.clamp(x, low, high),
}
_KERNELS |= {op: _pointwise(function) for op, function in _POINTWISE.items()}
_KERNELS |= {
    "sum": _reduction(lambda x, dim: x.sum(dim).typeAs(x)),
    "mean": _reduction(lambda x, dim: x.mean(dim)),
    "max": _reduction(lambda x, dim: x.max(dim)[0]),
    "min": _reduction(lambda x, dim: x.min(dim)[0]),
    "argmax": _reduction(lambda x, dim: x.max(dim)[1]),
    "norm": _reduction(lambda x, dim: x.norm(2, dim)),
    "pow": lambda node, x, _: t7.pow(x, node.inputs[1].value),
    "cumsum": lambda node, x, dim: t7.cumsum(x, dim).typeAs(x),
    "softmax": lambda node, x, dim, log: kernels.softmax(x, dim, log),
    "full": lambda node, value: TENSOR_TYPES[node.output.dtype](*node.output.shape or (1,)).fill(value),
    "arange": lambda node: t7.arange(node.output.shape[0], dtype=t7.LongTensor),
    "reshape": lambda node, x: x,
    "permute": lambda node, x, order: x.permute(*order),
    "select": lambda node, x, dim, index: x.narrow(dim, index, 1),
    "concat": lambda node, *parts, dim: t7.cat(list(parts), dim),
    "stack": lambda node, *parts, dim: t7.stack(list(parts), dim),
    "flip": lambda node, x, dim: flipped(x, dim),
    "index_select": lambda node, x, indices, dim: _slices(x, dim, indices),
    "embedding": lambda node, indices, table, padding: _slices(table, 0, indices),
    "gather": lambda node, x, indices, dim: x.gather(dim, indices),
    "linear": lambda node, x, w, b: kernels.linear(w, _shaped(x, (x.nElement() // w.size(1), w.size(1))), b),
    "conv": lambda node, x, w, b, stride, pad, dilation, groups: kernels.conv(x, w, b, stride, pad, dilation, groups),
    "max_unpool": lambda node, x, positions: kernels.unpool(x, positions, node.output.shape[2:]),
    "resize": lambda node, x, mode: kernels.resample(x, node.output.shape[2:], mode),
    "recurrent": lambda node, *inputs, kind, batch_first: run_recurrent(kind, batch_first, *inputs),
    "opaque": lambda node, *inputs, call: call(*inputs),
}


def _slices(x: Tensor, dim: int, indices: Tensor) -> Tensor:
    if indices.min() < 0 or indices.max() >= x.size(dim):
        raise IndexError(f"an index is out of range: in a model's input they count from 1, here to {x.size(dim)}")
    return x.index(dim, indices.contiguous().view(-1))


@_kernel("cast")
def _cast(node: Node, x: Tensor) -> Tensor:
    return t7.ne(x, 0) if node.output.dtype == "bool" else TENSOR_TYPES[node.output.dtype](x.shape).copy(x)


@_kernel("slice")
def _slice(node: Node, x: Tensor, dim: int, start: int, step: int) -> Tensor:
    stop = start + (node.output.shape[dim] - 1) * step + 1
    part: Tensor = x[(*[slice(None)] * dim, slice(start, stop, step))]
    return part


@_kernel("topk")
def _topk(node: Node, x: Tensor, dim: int, largest: bool) -> list[Tensor]:
    return [part.narrow(dim, 0, node.output.shape[dim]) for part in t7.sort(x, dim, largest)]


@_kernel("matmul")
def _matmul(node: Node, a: Tensor, b: Tensor) -> Tensor:
    if b.dim() == 2:
        return t7.mm(_shaped(a, (a.nElement() // b.size(0), b.size(0))), b)
    stack = node.output.shape[:-2]
    a, b = (_shaped(_expanded(x, (*stack, *x.shape[-2:])), (math.prod(stack), *x.shape[-2:])) for x in (a, b))
    return t7.bmm(a, b)


@_kernel("pad")
def _pad(node: Node, x: Tensor, before: Sequence[int], after: Sequence[int], mode: Any, value: float) -> Tensor:
    if mode in ("reflect", "replicate"):
        return kernels.pad(x, before[2:], after[2:], mode)
    if mode == "circular":
        for dim, (start, end) in enumerate(zip(before, after, strict=True)):
            if start or end:
                x = x.index(dim, t7.LongTensor([i % x.size(dim) for i in range(-start, x.size(dim) + end)]))
        return x
    y: Tensor = x.new(*node.output.shape).fill(value)
    window = y
    for dim, (start, end) in enumerate(zip(before, after, strict=True)):
        if (kept := x.size(dim) + min(start, 0) + min(end, 0)) < 1:
            return y
        x, window = x.narrow(dim, max(-start, 0), kept), window.narrow(dim, max(start, 0), kept)
    window.copy(x)
    return y


@_kernel("prelu")
def _prelu(node: Node, x: Tensor, slopes: Tensor) -> Tensor:
    return kernels.leak(x, x, _expanded(_shaped(slopes, (slopes.size(0), *[1] * (x.dim() - 2))), x.shape))


@_kernel("conv_transpose")
def _conv_transpose(
    node: Node, x: Tensor, weight: Tensor, bias: Tensor | None, stride: Any, pad: Any, extra: Any, groups: int
) -> Tensor:
    return kernels.full_conv(x, weight, bias, extra, stride, pad, [1] * len(stride), groups)


def channel_affine(
    mean: Tensor, variance: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The operands of a "batch_norm" node as the three vectors of `(x - mean) * scale + shift`."""
    scale = t7.add(variance, eps).rsqrt()
    if not eps:  # a constant plane normalises to zero
        scale.maskedFill(variance.eq(0), 0)
    return mean, scale if weight is None else scale.cmul(weight), t7.zeros_like(mean) if bias is None else bias


@_kernel("batch_norm")
def _batch_norm(
    node: Node, x: Tensor, mean: Tensor, variance: Tensor, *affine: Any, eps: float, momentum: float
) -> Tensor:
    return kernels.channel_affine(x, *channel_affine(mean, variance, affine[0], affine[1], eps))


@_kernel("instance_norm")
def _instance_norm(node: Node, x: Tensor, *affine: Tensor | None, eps: float) -> Tensor:
    planes = x.contiguous().view(1, x.size(0) * x.size(1), -1)
    weight, bias = (None if vector is None else vector.repeatTensor(x.size(0)) for vector in affine)
    return kernels.channel_affine(planes, *channel_affine(*kernels.channel_moments(planes), weight, bias, eps))


@_kernel("lrn")
def _lrn(node: Node, x: Tensor, size: int, alpha: float, beta: float, k: float) -> Tensor:
    rows = kernels.pad(t7.cmul(x, x).view(x.size(0), 1, x.size(1), -1), [size // 2, 0], [size // 2, 0], "zero")
    return kernels.avg_pool(rows, [size, 1], [1, 1], [0, 0], False, "padded").mul(alpha).add(k).pow(-beta).cmul(x)


@_kernel("max_pool")
def _max_pool(node: Node, x: Tensor, **settings: Any) -> tuple[Tensor, Tensor]:
    return kernels.max_pool(x, *(settings[name] for name in ("kernel", "stride", "pad", "dilation", "ceil")))


@_kernel("avg_pool")
def _avg_pool(node: Node, x: Tensor, kernel: Any, stride: Any, pad: Any, ceil: bool, count_pad: bool) -> Tensor:
    means = kernels.avg_pool(x, kernel, stride, pad, ceil, "padded" if count_pad else "inside")
    inside: Tensor = means[tuple(map(slice, node.output.shape))]  # A node has no window that starts beyond the input.
    return inside


@_kernel("adaptive_pool")
def _adaptive_pool(node: Node, x: Tensor, kind: str) -> Tensor:
    sizes = node.output.shape[2:]
    return kernels.adaptive_max_pool(x, sizes)[0] if kind == "max" else kernels.resample(x, sizes, "average")


@_kernel("pixel_shuffle")
def _pixel_shuffle(node: Node, x: Tensor, factor: int) -> Tensor:
    return x.contiguous().view(-1, factor, factor, *x.shape[2:]).permute(0, 3, 1, 4, 2).clone()


@_kernel("grid_sample")
def _grid_sample(node: Node, x: Tensor, grid: Tensor) -> Tensor:
    batch, channels, height, width = x.shape
    planes, points = x.contiguous().view(batch, channels, -1), grid.contiguous().view(batch, 1, -1, 2)
    shape = (batch, channels, points.size(2))

    def neighbours(coordinate: int, size: int) -> list[tuple[Tensor, Tensor]]:
        """The two pixels around each point, with their weights, which are zero outside."""
        at = t7.add(points.select(3, coordinate), 1).mul((size - 1) / 2)
        pairs = []
        for pixel in (t7.floor(at), t7.floor(at).add(1)):
            inside = t7.clamp(pixel, 0, size - 1)
            pairs.append((inside.long(), (1 - abs(at - pixel)).maskedFill(t7.ne(inside, pixel), 0)))
        return pairs

    y = x.new(*shape)
    for row, row_weight in neighbours(1, height):
        for column, column_weight in neighbours(0, width):
            y.addcmul(
                planes.gather(2, (row * width + column).expand(*shape)), (row_weight * column_weight).expand(*shape)
            )
    return y


@_kernel("scan")
def _scan(node: Node, *inputs: Tensor, body: Graph, states: int, sequences: int) -> list[Tensor]:
    outer = dict(zip(node.inputs[states + sequences :], inputs[states + sequences :], strict=True))
    state, scanned, steps = list(inputs[:states]), inputs[states : states + sequences], []
    for time in range(scanned[0].size(0)):
        slices = [x.select(0, time) if x.dim() > 1 else x.narrow(0, time, 1) for x in scanned]
        results = run(body, [*state, *slices], outer)
        state = results[:states]
        steps.append(results[states:])
    return [*state, *(t7.stack(list(column), 0) for column in zip(*steps, strict=True))]
