"""The operations on plain arrays: pointwise, reducing, indexing and joining."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from torch7rs._engine import Tensor
from torch7rs.graph._recorder import Recorder
from torch7rs.graph._sizes import Dim, FreeSize, example, match, same
from torch7rs.graph._variables import Slices, Variable, broadcast, dtype_of

Array: TypeAlias = Variable | Tensor
Operand: TypeAlias = Variable | Tensor | float | FreeSize
PadMode: TypeAlias = Literal["constant", "reflect", "replicate", "circular"]

COMPARISONS = ("less", "less_equal", "equal")


def common_type(*operands: Any) -> str:
    """The one type of the tensors among `operands`. Numbers take it on."""
    types = list(dict.fromkeys(dtype_of(x) for x in operands if isinstance(x, Array)))
    if len(types) > 1:
        raise TypeError(f"{' and '.join(types)} do not mix: convert the input or the model with float() or double()")
    if not types:
        raise TypeError("expected a tensor")
    return types[0]


class Operations(Recorder):
    """Each method records the node of its name, unless it says otherwise. Dimensions and indices count from 0."""

    def pointwise(self, op: str, *operands: Operand, **attributes: Any) -> Variable:
        """Record the operation `op` on operands that broadcast. The operators of a variable come here."""
        dtype = common_type(*operands)
        inputs = [self.constant(x, dtype) for x in operands]
        shape = broadcast(*(x.shape for x in inputs))
        return self.emit(op, inputs, shape, "bool" if op in COMPARISONS else dtype, **attributes)

    def exp(self, x: Array) -> Variable:
        return self.pointwise("exp", x)

    def log(self, x: Array) -> Variable:
        return self.pointwise("log", x)

    def sqrt(self, x: Array) -> Variable:
        return self.pointwise("sqrt", x)

    def sin(self, x: Array) -> Variable:
        return self.pointwise("sin", x)

    def cos(self, x: Array) -> Variable:
        return self.pointwise("cos", x)

    def floor(self, x: Array) -> Variable:
        return self.pointwise("floor", x)

    def tanh(self, x: Array) -> Variable:
        return self.pointwise("tanh", x)

    def sigmoid(self, x: Array) -> Variable:
        return self.pointwise("sigmoid", x)

    def relu(self, x: Array) -> Variable:
        return self.pointwise("relu", x)

    def leaky_relu(self, x: Array, slope: float) -> Variable:
        return self.pointwise("leaky_relu", x, slope=slope)

    def elu(self, x: Array, alpha: float = 1) -> Variable:
        return self.pointwise("elu", x, alpha=alpha)

    def softplus(self, x: Array) -> Variable:
        """`log(1 + exp(x))`, without overflow."""
        return self.pointwise("softplus", x)

    def clamp(self, x: Array, low: float = -math.inf, high: float = math.inf) -> Variable:
        return self.pointwise("clamp", x, low=low, high=high)

    def maximum(self, a: Operand, b: Operand) -> Variable:
        return self.pointwise("maximum", a, b)

    def minimum(self, a: Operand, b: Operand) -> Variable:
        return self.pointwise("minimum", a, b)

    def equal(self, a: Operand, b: Operand) -> Variable:
        """A mask, like the results of `<`, `<=`, `>` and `>=`. `cast` makes numbers of one."""
        return self.pointwise("equal", a, b)

    def where(self, mask: Variable, a: Operand, b: Operand) -> Variable:
        """`a` where the mask is set, and `b` elsewhere. One of them may be a number."""
        dtype = common_type(a, b)
        inputs = [self.cast(mask, "bool"), self.constant(a, dtype), self.constant(b, dtype)]
        return self.emit("where", inputs, broadcast(*(x.shape for x in inputs)), dtype)

    def cast(self, x: Array, to: str | Array) -> Variable:
        """`x` in the type of a tensor, or in one named as by NumPy: "float32", "int64", "bool". Fractions are cut."""
        x, dtype = self.constant(x), to if isinstance(to, str) else dtype_of(to)
        return x if x.dtype == dtype else self.emit("cast", [x], x.shape, dtype)

    def full(self, shape: Sequence[Dim], value: float | FreeSize, dtype: str) -> Variable:
        return self.emit("full", [], shape, dtype, value=value)

    def arange(self, count: Dim) -> Variable:
        """The integers from 0 to `count - 1`."""
        return self.emit("arange", [], (count,), "int64")

    def _reduce(self, op: str, x: Array, dims: int | Sequence[int], keepdim: bool, dtype: str = "") -> Variable:
        x = self.constant(x)
        axes = tuple(sorted({x.axis(dim) for dim in ([dims] if isinstance(dims, int) else dims)}))
        shape = [1 if dim in axes else size for dim, size in enumerate(x.shape) if keepdim or dim not in axes]
        return self.emit(op, [x], shape, dtype, dims=axes, keepdim=keepdim)

    def sum(self, x: Array, dims: int | Sequence[int], keepdim: bool = True) -> Variable:
        """As with a `Tensor`, this and the other reductions keep the dimensions, at size 1."""
        return self._reduce("sum", x, dims, keepdim)

    def mean(self, x: Array, dims: int | Sequence[int], keepdim: bool = True) -> Variable:
        return self._reduce("mean", x, dims, keepdim)

    def max(self, x: Array, dims: int | Sequence[int], keepdim: bool = True) -> Variable:
        return self._reduce("max", x, dims, keepdim)

    def min(self, x: Array, dims: int | Sequence[int], keepdim: bool = True) -> Variable:
        return self._reduce("min", x, dims, keepdim)

    def argmax(self, x: Array, dim: int, keepdim: bool = True) -> Variable:
        """The position of the first largest element."""
        return self._reduce("argmax", x, dim, keepdim, "int64")

    def norm(self, x: Array, p: float, dim: int, keepdim: bool = True) -> Variable:
        """The `p`-norm. Only that for 2 is a node."""
        if p == 2:
            return self._reduce("norm", x, dim, keepdim)
        magnitudes = abs(self.constant(x))
        return self.max(magnitudes, dim, keepdim) if p == math.inf else self.sum(magnitudes**p, dim, keepdim) ** (1 / p)

    def cumsum(self, x: Variable, dim: int) -> Variable:
        return self.emit("cumsum", [x], x.shape, dim=x.axis(dim))

    def topk(self, x: Variable, count: Dim, dim: int, largest: bool = True) -> tuple[Variable, Variable]:
        """The `count` largest or smallest elements, sorted, and their positions. The first of equals comes first."""
        dim = x.axis(dim)
        if not 0 < example(count) <= example(x.shape[dim]):
            raise ValueError(f"cannot take {count} elements of {x.shape[dim]}")
        shape = x.resized(dim, count)
        values, indices = self.emit_node("topk", [x], [(shape, x.dtype), (shape, "int64")], dim=dim, largest=largest)
        return values, indices

    def softmax(self, x: Variable, dim: int, log: bool = False) -> Variable:
        return self.emit("softmax", [x], x.shape, dim=x.axis(dim), log=log)

    def matmul(self, a: Array, b: Array) -> Variable:
        """The product of matrices, or of stacks of them, which broadcast. Also spelt `a @ b`."""
        dtype, a, b = common_type(a, b), self.constant(a), self.constant(b)
        if min(a.dim(), b.dim()) < 2 or not match(a.shape[-1], b.shape[-2]):
            raise ValueError(f"cannot multiply matrices of shapes {a.shape} and {b.shape}")
        return self.emit("matmul", [a, b], (*broadcast(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]), dtype)

    def concat(self, parts: Sequence[Array], dim: int) -> Variable:
        common_type(*parts)
        first, *others = inputs = [self.constant(x) for x in parts]
        dim = first.axis(dim)
        for x in others:
            if x.dim() != first.dim() or not all(map(match, first.resized(dim), x.resized(dim))):
                raise ValueError(f"cannot join shapes {first.shape} and {x.shape} along dimension {dim} (from 0)")
        if not others:
            return first.clone()
        return self.emit("concat", inputs, first.resized(dim, sum(x.shape[dim] for x in inputs)), dim=dim)

    def stack(self, parts: Sequence[Array], dim: int = 0) -> Variable:
        """Join along a new dimension. `Slices(x)` is the reverse, and stacking those keeps their count free."""
        if isinstance(parts, Slices):
            order = list(range(1, parts.stacked.dim()))
            order.insert(parts.stacked.axis(dim), 0)
            return parts.stacked.permute(order).clone()
        first, *others = inputs = [self.constant(x) for x in parts]
        if not all(x.dim() == first.dim() and all(map(match, first.shape, x.shape)) for x in others):
            raise ValueError(f"cannot stack the shapes {', '.join(str(x.shape) for x in inputs)}")
        dim = first.axis(dim, 1)
        shape = (*first.shape[:dim], len(inputs), *first.shape[dim:])
        return self.emit("stack", inputs, shape, common_type(*inputs), dim=dim)

    def flip(self, x: Variable, dim: int) -> Variable:
        return self.emit("flip", [x], x.shape, dim=x.axis(dim))

    def pad(
        self, x: Variable, before: Sequence[Dim], after: Sequence[Dim], mode: PadMode = "constant", value: float = 0
    ) -> Variable:
        """Add margins to the last dimensions, outermost first. Negative amounts crop.

        The node has an amount for every dimension. Modes other than "constant" are for the planes of a batch.
        """
        none = (0,) * (x.dim() - len(before))
        before, after = (*none, *before), (*none, *after)
        shape = [size + a + b for size, a, b in zip(x.shape, before, after, strict=True)]
        if min(map(example, shape)) < 1:
            raise ValueError(f"cropping leaves nothing of shape {x.shape}")
        widest = [max(example(a), example(b)) for a, b in zip(before, after, strict=True)]
        if mode == "reflect" and any(amount >= example(size) for amount, size in zip(widest, x.shape, strict=True)):
            raise ValueError(f"cannot reflect {max(widest)} elements of an input of shape {x.shape}")
        if all(same(amount, 0) for amount in (*before, *after)):
            return x.clone()
        return self.emit("pad", [x], shape, before=before, after=after, mode=mode, value=value)

    def index_select(self, x: Array, dim: int, indices: Array) -> Variable:
        """The slices of `x` that `indices` names. Its dimensions take the place of `dim`."""
        x, indices = self.constant(x), self.cast(indices, "int64")
        dim = x.axis(dim)
        return self.emit("index_select", [x, indices], x.resized(dim, *indices.shape), dim=dim)

    def gather(self, x: Array, dim: int, indices: Array) -> Variable:
        """As `Tensor.gather`: for each element of `indices`, the one of `x` that is there along `dim`."""
        x, indices = self.constant(x), self.cast(indices, "int64")
        dim = x.axis(dim)
        if x.dim() != indices.dim() or not all(map(match, x.resized(dim), indices.resized(dim))):
            raise ValueError(f"indices of shape {indices.shape} do not fit shape {x.shape}")
        return self.emit("gather", [x, indices], indices.shape, dim=dim)

    def masked_select(self, x: Variable, mask: Variable) -> Variable:
        """The elements where the mask is set, as a vector."""
        flat = x.view(-1)
        inputs = [flat, self.cast(mask, "bool").view(flat.shape)]
        return self.emit("masked_select", inputs, (self.unknown_size(flat.shape[0]),))
