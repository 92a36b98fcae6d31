"""Each operation of the graph in PyTorch's words."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from torch7rs.export._pytorch.statements import Module, Statement, Translator, literal
from torch7rs.export._pytorch.structure import class_of
from torch7rs.export._sizes import Ruler, from_either_end, slice_bounds, whole_scales
from torch7rs.graph import Dim, Graph, Node, Scope, Variable
from torch7rs.graph._sizes import same, same_shape

Code = str | tuple[str, Module]

# Each takes the translator and the node, then source for its inputs, then its attributes by name. It returns an
# expression, perhaps with the module that the expression calls `member`, or with one that does the same.
_OPERATORS: dict[str, Callable[..., Code]] = {}
_CASTS = {"float32": "float", "float64": "double", "int64": "long", "int32": "int", "uint8": "byte", "bool": "bool"}
_PADS = {"constant": "Zero", "reflect": "Reflection", "replicate": "Replication", "circular": "Circular"}


def translate(t: Translator, graph: Graph) -> list[Statement]:
    t.ruler.note(graph.inputs)
    t.latest = graph.inputs[0]
    statements = []
    for node in graph.nodes:
        t.current = node
        attributes = {name: t.rounded(value) for name, value in node.attributes.items()}
        found = _OPERATORS[node.op](t, node, *map(t.name, node.inputs), **attributes)
        code, module = (found, None) if isinstance(found, str) else found
        if module is not None:
            module.note = node.scope.name
        statements.append(Statement([t.name(y) for y in node.outputs], code, _path(node.scope), node.op, module))
        t.ruler.note(node.outputs)
        t.latest = node.output
    return statements


def _path(scope: Scope | None) -> list[Scope]:
    return [] if scope is None else [*_path(scope.parent), scope]


def _operator(op: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return lambda function: _OPERATORS.setdefault(op, function)


def _call(function: str, *arguments: str, **settings: tuple[Any, Any]) -> str:
    """A call. Each of `settings` is a value and its default, and is left out if they agree."""
    named = [
        f"{name}={literal(_short(value))}" for name, (value, default) in settings.items() if _short(value) != default
    ]
    return f"{function}({', '.join([*arguments, *named])})"


def _short(setting: Any) -> Any:
    """One number for a setting that is the same along all dimensions."""
    return setting[0] if isinstance(setting, tuple) and len(set(setting)) == 1 else setting


def _template(code: str, constructor: str = "") -> Callable[..., Code]:
    """An operation whose source is `code` with the inputs and attributes filled in."""

    def write(t: Translator, node: Node, *inputs: str, **attributes: Any) -> Code:
        settings = {name: literal(value) for name, value in attributes.items()}
        filled = code.format(*inputs, **settings)
        return (filled, Module(constructor.format(**settings), node.op)) if constructor else filled

    return write


def _reduction(function: str) -> Callable[..., Code]:
    return lambda t, node, x, dims, keepdim: _call(function, x, dim=(dims, None), keepdim=(keepdim, False))


def _extreme(function: str, bound: str) -> Callable[..., Code]:
    def write(t: Translator, node: Node, a: str, b: str) -> Code:
        numbers = [x.value is not None and not x.dim() for x in node.inputs]
        a, b = (b, a) if numbers[0] else (a, b)
        return f"{a}.clamp({bound}={b})" if any(numbers) else f"{function}({a}, {b})"

    return write


_INFIX = {"add": "+", "sub": "-", "mul": "*", "div": "/", "pow": "**", "matmul": "@"}
_INFIX |= {"less": "<", "less_equal": "<=", "equal": "=="}
_OPERATORS |= {op: _template(f"{{}} {symbol} {{}}") for op, symbol in _INFIX.items()}
_OPERATORS |= {op: _template(f"torch.{op}({{}})") for op in ("abs", "cos", "exp", "floor", "log", "sin", "sqrt")}
_OPERATORS |= {
    "neg": _template("-{}"),
    "relu": _template("F.relu({})", "nn.ReLU()"),
    "tanh": _template("torch.tanh({})", "nn.Tanh()"),
    "sigmoid": _template("torch.sigmoid({})", "nn.Sigmoid()"),
    "softplus": _template("F.softplus({})", "nn.Softplus()"),
    "leaky_relu": _template("F.leaky_relu({}, {slope})", "nn.LeakyReLU({slope})"),
    "elu": _template("F.elu({}, {alpha})", "nn.ELU({alpha})"),
    "where": _template("torch.where({}, {}, {})"),
    "cumsum": _template("{}.cumsum({dim})"),
    "flip": _template("{}.flip({dim})"),
    "gather": _template("{}.gather({dim}, {})"),
    "masked_select": _template("{}[{}]"),
    "pixel_shuffle": _template("F.pixel_shuffle({}, {factor})", "nn.PixelShuffle({factor})"),
    "grid_sample": _template("F.grid_sample({}, {}, align_corners=True)"),
    "lrn": _template(
        "F.local_response_norm({}, {size}, {alpha}, {beta}, {k})",
        "nn.LocalResponseNorm({size}, alpha={alpha}, beta={beta}, k={k})",
    ),
    "maximum": _extreme("torch.maximum", "min"),
    "minimum": _extreme("torch.minimum", "max"),
    "sum": _reduction("torch.sum"),
    "mean": _reduction("torch.mean"),
    "max": _reduction("torch.amax"),
    "min": _reduction("torch.amin"),
    "argmax": _reduction("torch.argmax"),
    "norm": _reduction("torch.linalg.vector_norm"),
    "concat": lambda t, node, *parts, dim: f"torch.cat([{', '.join(parts)}], dim={dim})",
    "stack": lambda t, node, *parts, dim: f"torch.stack([{', '.join(parts)}], dim={dim})",
    "arange": lambda t, node: f"torch.arange({t.size(node.output.shape[0])}, device={t.name(t.latest)}.device)",
    "select": lambda t, node, x, dim, index: _subscript(
        x, dim, t.size(from_either_end(index, node.inputs[0].size(dim)))
    ),
}


def _subscript(x: str, dim: int, index: str) -> str:
    return f"{x}[{':, ' * dim}{index}]"


@_operator("clamp")
def _clamp(t: Translator, node: Node, x: str, low: float, high: float) -> Code:
    code = _call(f"{x}.clamp", min=(low, -math.inf), max=(high, math.inf))
    if math.isinf(high - low) or low == high:
        return x if code.endswith("()") else code
    return code, Module("nn.ReLU6()" if (low, high) == (0, 6) else f"nn.Hardtanh{literal((low, high))}", "clamp")


@_operator("softmax")
def _softmax(t: Translator, node: Node, x: str, dim: int, log: bool) -> Code:
    return f"F.{'log_' * log}softmax({x}, dim={dim})", Module(f"nn.{'Log' * log}Softmax(dim={dim})", "softmax")


@_operator("cast")
def _cast(t: Translator, node: Node, x: str) -> Code:
    dtype = t.dtype(node.output)
    return f"{x}.{_CASTS[dtype]}()" if dtype in _CASTS else f"{x}.to(torch.{dtype})"


@_operator("full")
def _full(t: Translator, node: Node, value: Any) -> Code:
    y, like = node.output, t.name(t.latest)
    dtype = [] if t.dtype(y) == t.dtype(t.latest) else [f"dtype=torch.{t.dtype(y)}"]
    if same(value, 0) or same(value, 1):
        return _call(f"{like}.new_{'ones' if value else 'zeros'}", t.sizes(y.shape), *dtype)
    return _call(f"{like}.new_full", t.sizes(y.shape), t.size(value), *dtype)


@_operator("reshape")
def _reshape(t: Translator, node: Node, x: str) -> Code:
    old, new = node.inputs[0].shape, node.output.shape
    if len(new) == 2 < len(old) and same(old[0], new[0]):
        return f"{x}.flatten(1)", Module("nn.Flatten()", "flatten")
    for method, short, long in (("unsqueeze", old, new), ("squeeze", new, old)):
        for dim, size in enumerate(long):
            if same(size, 1) and same_shape(short, (*long[:dim], *long[dim + 1 :])):
                return f"{x}.{method}({dim})"
    sizes = list(new)
    free = [dim for dim, size in enumerate(new) if not isinstance(size, int)]
    if unseen := [dim for dim in free if not any(same(new[dim], size) for size in old)] or free[: len(free) == 1]:
        sizes[unseen[-1]] = -1
    code = f"{x}.reshape({', '.join(map(t.size, sizes)) or '()'})"
    if len(old) == 2 < len(new) and same(old[0], new[0]) and free in ([], [0]):
        return code, Module(f"nn.Unflatten(1, {literal(new[1:])})", "unflatten")
    return code


@_operator("permute")
def _permute(t: Translator, node: Node, x: str, order: Sequence[int]) -> Code:
    moved = tuple(dim for dim, source in enumerate(order) if dim != source)
    return f"{x}.transpose{moved}" if len(moved) == 2 else f"{x}.permute{literal(order)}"


@_operator("expand")
def _expand(t: Translator, node: Node, x: str) -> Code:
    pairs = zip(node.inputs[0].shape, node.output.shape, strict=True)
    return f"{x}.expand{t.sizes([-1 if same(old, new) else new for old, new in pairs])}"


@_operator("slice")
def _slice(t: Translator, node: Node, x: str, dim: int, start: Dim, step: int) -> Code:
    start, stop = slice_bounds(node)
    bounds = f"{'' if same(start, 0) else t.size(start)}:{'' if stop is None else t.size(stop)}"
    return _subscript(x, dim, bounds if step == 1 else f"{bounds}:{literal(step)}")


@_operator("index_select")
def _index_select(t: Translator, node: Node, x: str, indices: str, dim: int) -> Code:
    if node.inputs[1].dim() == 1:
        return f"{x}.index_select({dim}, {indices})"
    return f"{x}.index_select({dim}, {indices}.flatten()).reshape({t.sizes(node.output.shape)})"


@_operator("topk")
def _topk(t: Translator, node: Node, x: str, dim: int, largest: bool) -> Code:
    # Not torch.topk, which orders equal elements as it likes.
    ordered, count = f"{x}.sort(dim={dim}, descending={bool(largest)}, stable=True)", t.size(node.output.shape[dim])
    if len(node.outputs) == 1:
        return f"{ordered}.values.narrow({dim}, 0, {count})"
    return f"(part.narrow({dim}, 0, {count}) for part in {ordered})"


@_operator("pad")
def _pad(t: Translator, node: Node, x: str, before: Any, after: Any, mode: str, value: float) -> Code:
    dims = node.output.dim()
    first = next(dim for dim in range(dims) if not (same(before[dim], 0) and same(after[dim], 0)))
    first = min(first, 2) if mode != "constant" or dims == 4 else first
    amounts = tuple(amount for dim in reversed(range(first, dims)) for amount in (before[dim], after[dim]))
    code = _call("F.pad", x, t.sizes(amounts), *[f"mode={mode!r}"] * (mode != "constant"), value=(value, 0))
    if first != 2 or dims > 5 or value or not all(isinstance(amount, int) for amount in amounts):
        return code
    return code, Module(f"nn.{_PADS[mode]}Pad{dims - 2}d({literal(_short(amounts))})", "pad")


def _layer(t: Translator, x: str, constructor: str, role: str, functional: str, **tensors: Variable | None) -> Code:
    """A module with these weights, or the functional form if one of them is computed, or is a view of another."""
    held = {name: tensor for name, tensor in tensors.items() if tensor is not None}
    if any(tensor.value is None or tensor in t.views for tensor in held.values()):
        return functional
    return f"member({x})", Module(constructor, role, held)


@_operator("linear")
def _linear(t: Translator, node: Node, x: str, *operands: str) -> Code:
    _, weight, bias = node.inputs
    constructor = _call("nn.Linear", *map(t.size, reversed(weight.shape)), bias=(bias is not None, True))
    return _layer(t, x, constructor, "linear", _call("F.linear", x, *operands), weight=weight, bias=bias)


@_operator("embedding")
def _embedding(t: Translator, node: Node, x: str, table: str, padding: int | None) -> Code:
    weight, settings = node.inputs[1], {"padding_idx": (padding, None)}
    constructor = _call("nn.Embedding", *map(t.size, weight.shape), **settings)
    return _layer(t, x, constructor, "embedding", _call("F.embedding", x, table, **settings), weight=weight)


@_operator("prelu")
def _prelu(t: Translator, node: Node, x: str, slopes: str) -> Code:
    weight = node.inputs[1]
    return _layer(t, x, f"nn.PReLU({t.size(weight.shape[0])})", "prelu", f"F.prelu({x}, {slopes})", weight=weight)


@_operator("conv")
@_operator("conv_transpose")
def _conv(t: Translator, node: Node, x: str, *operands: str, stride: Any, pad: Any, groups: int, **more: Any) -> Code:
    source, weight, bias = node.inputs
    settings = {"stride": (stride, 1), "padding": (pad, 0), "output_padding": (more.get("extra", 0), 0)}
    settings |= {"dilation": (more.get("dilation", 1), 1), "groups": (groups, 1)}
    dims, planes = weight.dim() - 2, (t.size(source.shape[1]), t.size(node.output.shape[1]))
    name = f"nn.{'Conv' if node.op == 'conv' else 'ConvTranspose'}{dims}d"
    constructor = _call(name, *planes, kernel_size=(weight.shape[2:], None), **settings, bias=(bias is not None, True))
    functional = _call(f"F.{node.op}{dims}d", x, *operands, **settings)
    return _layer(t, x, constructor, "conv", functional, weight=weight, bias=bias)


def _filled(shape: tuple[int, ...], dtype: str, value: int = 0) -> Variable:
    """A tensor that PyTorch's module has and the layer lacks."""
    x = Variable(shape, dtype)
    x.value = np.full(shape, value, dtype)
    return x


def _affine(x: Variable, weight: Variable | None, bias: Variable | None) -> dict[str, Variable]:
    if weight is None and bias is None:
        return {}
    pairs = ("weight", weight, 1), ("bias", bias, 0)
    return {name: _filled(x.shape[1:2], x.dtype, value) if given is None else given for name, given, value in pairs}


@_operator("batch_norm")
def _batch_norm(t: Translator, node: Node, x: str, *operands: str, eps: float, momentum: float) -> Code:
    source, mean, variance, weight, bias = node.inputs
    affine, settings = _affine(source, weight, bias), {"eps": (eps, 1e-5), "momentum": (momentum, 0.1)}
    name = f"nn.BatchNorm{max(source.dim() - 2, 1)}d"
    constructor = _call(name, t.size(source.shape[1]), **settings, affine=(bool(affine), True))
    functional = _call("F.batch_norm", x, *operands, "self.training", **settings)
    statistics = {"running_mean": mean, "running_var": variance, "num_batches_tracked": _filled((), "int64")}
    return _layer(t, x, constructor, "bn", functional, **affine, **statistics)


@_operator("instance_norm")
def _instance_norm(t: Translator, node: Node, x: str, weight: str, bias: str, eps: float) -> Code:
    source, affine = node.inputs[0], _affine(*node.inputs)
    name = f"nn.InstanceNorm{source.dim() - 2}d"
    constructor = _call(name, t.size(source.shape[1]), eps=(eps, 1e-5), affine=(bool(affine), False))
    functional = _call("F.instance_norm", x, f"weight={weight}", f"bias={bias}", eps=(eps, 1e-5))
    return _layer(t, x, constructor, "norm", functional, **affine)


@_operator("dropout")
def _dropout(t: Translator, node: Node, x: str, p: float, planes: bool) -> Code:
    return f"member({x})", Module(f"nn.Dropout{f'{node.output.dim() - 2}d' * planes}({literal(p)})", "dropout")


@_operator("max_pool")
@_operator("avg_pool")
def _pool(t: Translator, node: Node, x: str, kernel: Any, stride: Any, pad: Any, ceil: bool, **more: Any) -> Code:
    settings = {"stride": (stride, _short(kernel)), "padding": (pad, 0), "dilation": (more.get("dilation", 1), 1)}
    settings |= {"ceil_mode": (ceil, False), "count_include_pad": (more.get("count_pad", True), True)}
    settings |= {"return_indices": (len(node.outputs) > 1, False)}
    name = f"nn.{node.op[:3].capitalize()}Pool{len(kernel)}d"
    return f"member({x})", Module(_call(name, literal(_short(kernel)), **settings), "pool")


@_operator("adaptive_pool")
def _adaptive_pool(t: Translator, node: Node, x: str, kind: str) -> Code:
    sizes = node.output.shape[2:]
    name = f"nn.Adaptive{'Max' if kind == 'max' else 'Avg'}Pool{len(sizes)}d"
    return f"member({x})", Module(f"{name}({literal(_short(sizes))})", "pool")


@_operator("max_unpool")
def _max_unpool(t: Translator, node: Node, x: str, positions: str) -> Code:
    t.helpers["max_unpool"] = None
    return f"max_unpool({x}, {positions}, {t.sizes(node.output.shape[2:])})"


@_operator("resize")
def _resize(t: Translator, node: Node, x: str, mode: str) -> Code:
    sizes, scales = node.output.shape[2:], whole_scales(node)
    settings = [f"scale_factor={literal(_short(tuple(scales)))}" if scales else f"size={t.sizes(sizes)}"]
    if mode == "linear":
        settings += [f"mode={('linear', 'bilinear', 'trilinear')[len(sizes) - 1]!r}", "align_corners=True"]
    code = _call("F.interpolate", x, *settings)
    if scales or all(isinstance(size, int) for size in sizes):
        return code, Module(_call("nn.Upsample", *settings), "upsample")
    return code


@_operator("recurrent")
def _recurrent(t: Translator, node: Node, x: str, h: str, c: str, *_: str, kind: str, batch_first: bool) -> Code:
    weights, dtype = node.inputs[3:], node.output.dtype
    (rows, width), hidden = weights[0].shape, weights[1].shape[1]
    names = [f"{name}_l0{way}" for way in ("", "_reverse") for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")]
    tensors = {name: _filled((rows,), dtype) if v is None else v for name, v in zip(names, weights, strict=False)}
    role = {"lstm": "lstm", "tanh": "rnn", "relu": "rnn"}.get(kind, "gru")
    name = f"nn.{role.upper()}"
    if kind == "gru_reset_before":
        t.helpers[name := "ResetFirstGRU"] = None
    settings = {"batch_first": (batch_first, False), "bidirectional": (len(weights) > 4, False)}
    constructor = _call(name, literal(width), literal(hidden), *["nonlinearity='relu'"] * (kind == "relu"), **settings)
    if kind != "lstm" or h == c == "None":
        state = [] if h == "None" else [h]
    else:
        given = h if c == "None" else c
        state = [f"({', '.join(f'torch.zeros_like({given})' if part == 'None' else part for part in (h, c))})"]
    code = _call("member", x, *state)
    if len(node.outputs) == 1:
        code += "[0]"
    elif kind == "lstm":
        t.helpers["flat"] = None
        code = f"flat({code}){'[:2]' * (len(node.outputs) == 2)}"
    return code, Module(constructor, role, tensors)


@_operator("scan")
def _scan(t: Translator, node: Node, *inputs: str, body: Graph, states: int, sequences: int) -> Code:
    outer, t.ruler = t.ruler, Ruler(t.ruler)
    statements = translate(t, body)
    t.ruler, t.helpers["scan"] = outer, None
    given, returned = [t.name(x) for x in body.inputs], [t.result(y, statements) for y in body.outputs]
    own = {*given, *(name for statement in statements for name in statement.targets)}
    read = [*(name for statement in statements for name in statement.reads), *returned]
    shared = [name for name in dict.fromkeys(read) if name not in own]
    step = class_of(t, statements, [*given, *shared], returned, "Step", as_tuple=True)
    step.role = "step"
    lists = (f"[{', '.join(names)}]" for names in (inputs[:states], inputs[states : states + sequences]))
    return _call("scan", "member", *lists, *shared) + "[0]" * (len(node.outputs) == 1), step
