"""Layers that combine the tensors of a list. The element-wise ones need equal element counts, not equal shapes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import accumulate, pairwise
from typing import Any, ClassVar

import torch7rs._engine as t7
from torch7rs._engine import LongStorage, Tensor
from torch7rs._serial.objects import List, Table, register_class
from torch7rs.graph import Builder, Slices
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import shaped_like, sum_to, tensors
from torch7rs.nn._core.values import AnyTensor, Value, axis, describe, example_of, is_table, items, reshaped
from torch7rs.nn._layers.shape import without_dimension


class _Folding(Module):
    """Folds a list from the left with one element-wise operation."""

    _operation: ClassVar[str]  # its name in a graph

    def __init__(self) -> None:
        super().__init__()
        self._set(gradInput=Table())

    def _combine(self, result: Tensor, a: Tensor, b: Tensor) -> Tensor:
        raise NotImplementedError

    def _operands(self, input: Value) -> Sequence[Tensor]:
        return tensors(input)

    def _forward(self, input: Value) -> Tensor:
        first, *others = self._operands(input)
        if any(x.nElement() != first.nElement() for x in others):
            raise ValueError(f"expected tensors with equal element counts, got {describe(input)}")
        if self._fields.get("inplace"):
            result = first.new(first)
        else:
            result = self._combine(first.new(), first, others.pop(0)) if others else first.clone()
        return reduce(lambda total, x: self._combine(total, total, x), others, result)

    def lower(self, graph: Builder, input: Value) -> Value:
        first, *others = map(graph.constant, self._operands(input))
        output = first if self._fields.get("inplace") else first.clone()
        for x in others:  # In place, a later operand may share the first one's memory, and so sees each step.
            alike = example_of(x).shape == example_of(first).shape
            output.copy(graph.pointwise(self._operation, output, x if alike else x.view(first.shape)))
        return output


@register_class("nn.CAddTable")
class CAddTable(_Folding):
    """The sum of a list of tensors. With `inplace` it is written into the first."""

    _operation = "add"

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self._set(inplace=bool(inplace))

    def _combine(self, result: Tensor, a: Tensor, b: Tensor) -> Tensor:
        return result.add(a, b)

    def lower(self, graph: Builder, input: Value) -> Value:
        if isinstance(input, Slices) and not self._fields.get("inplace"):
            return graph.sum(input.stacked, 0, keepdim=False)
        return super().lower(graph, input)

    def _backward(self, input: Value, gradOutput: Tensor) -> list[Tensor]:
        if self._fields.get("inplace"):
            return [reshaped(gradOutput, *x.shape) for x in tensors(input)]
        return [shaped_like(gradOutput, x) for x in tensors(input)]


@register_class("nn.CSubTable")
class CSubTable(_Folding):
    """The first of two tensors minus the second."""

    _operation = "sub"

    def _operands(self, input: Value) -> Sequence[Tensor]:
        return tensors(input, 2)

    def _combine(self, result: Tensor, a: Tensor, b: Tensor) -> Tensor:
        return result.add(a, -1, b)

    def _backward(self, input: Value, gradOutput: Tensor) -> list[Tensor]:
        a, b = tensors(input, 2)
        return [shaped_like(gradOutput, a), shaped_like(gradOutput, b).neg()]


@register_class("nn.CMulTable")
class CMulTable(_Folding):
    """The element-wise product of a list of tensors."""

    _operation = "mul"

    def _combine(self, result: Tensor, a: Tensor, b: Tensor) -> Tensor:
        return result.cmul(a, b)

    def _backward(self, input: Value, gradOutput: Tensor) -> list[Tensor]:
        # Each gradient is `gradOutput` times the factors before its own, and then times those after it.
        factors = tensors(input)
        gradInput = [shaped_like(gradOutput, factors[0])]
        for previous, own in pairwise(factors):
            gradInput.append(shaped_like(gradInput[-1], own).cmul(previous))
        for gradient, later in zip(gradInput[-2::-1], accumulate(factors[:0:-1], t7.cmul), strict=True):
            gradient.cmul(later)
        return gradInput


@register_class("nn.CDivTable")
class CDivTable(_Folding):
    """The first of two tensors divided by the second."""

    _operation = "div"

    def _operands(self, input: Value) -> Sequence[Tensor]:
        return tensors(input, 2)

    def _combine(self, result: Tensor, a: Tensor, b: Tensor) -> Tensor:
        return result.cdiv(a, b)

    def _backward(self, input: Value, gradOutput: Tensor) -> list[Tensor]:
        a, b = tensors(input, 2)
        quotient = shaped_like(gradOutput, a).cdiv(b)
        return [quotient, shaped_like(quotient, b).cdiv(b).cmul(a).neg()]


class _Choosing(_Folding):
    def __init__(self) -> None:
        super().__init__()
        self._set(**{name: Tensor() for name in self._buffers})

    def _backward(self, input: Value, gradOutput: Tensor) -> list[Tensor]:
        chosen, unclaimed, gradInput = self._forward(input), gradOutput.clone(), []
        for x in tensors(input):
            gradInput.append(shaped_like(unclaimed, x).maskedFill(t7.ne(x, chosen), 0))
            unclaimed.maskedFill(t7.eq(x, chosen), 0)
        return gradInput


@register_class("nn.CMaxTable")
class CMaxTable(_Choosing):
    """The element-wise maximum of a list of tensors. The first of equals takes the gradient."""

    _operation = "maximum"
    _buffers = ("maxIdx", "mask", "maxVals", "gradMaxVals")

    def _combine(self, result: Tensor, a: Tensor, b: Tensor) -> Tensor:
        return result.cmax(a, b)


@register_class("nn.CMinTable")
class CMinTable(_Choosing):
    """The element-wise minimum of a list of tensors. The first of equals takes the gradient."""

    _operation = "minimum"
    _buffers = ("minIdx", "mask", "minVals", "gradMaxVals")

    def _combine(self, result: Tensor, a: Tensor, b: Tensor) -> Tensor:
        return result.cmin(a, b)


@register_class("nn.MixtureTable")
class MixtureTable(Module):
    """For `[gates, experts]`, the sum of the experts weighted by the gates, a vector or a batch of vectors.

    The experts are a list, or one tensor that holds them along `dim`: by default 1, or 2 in a batch.
    """

    _buffers = ("_gaterView", "_expert", "_expertView", "_sum", "_expert2", "_expertView2")

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self._set(dim=dim, size=LongStorage(), size2=LongStorage(), batchSize=0, backwardSetup=False, gradInput=Table())

    def _aligned(self, input: Value, stack: Callable[..., Any] = t7.stack) -> tuple[Tensor, Tensor, int]:
        """The gates in a shape that expands to the stacked experts, those, and the dimension they lie along."""
        pair = items(input)
        if len(pair) != 2 or not isinstance(pair[0], AnyTensor) or pair[0].dim() not in (1, 2):
            raise ValueError(f"expected [gates, experts] with gates of shape (E,) or (N, E), got {describe(input)}")
        gates, experts = pair
        dimension = self._get("dim", gates.dim())
        if is_table(experts):
            experts = stack(list(tensors(experts)), dimension - 1)
        dim = axis(experts, dimension)
        shape = [1] * experts.dim()
        shape[0], shape[dim] = gates.size(0) if gates.dim() == 2 else 1, gates.size(-1)
        if shape[dim] != experts.size(dim):
            raise ValueError(f"expected one gate for each of {experts.size(dim)} experts, got {shape[dim]}")
        return reshaped(gates, *shape), experts, dim

    def _forward(self, input: Value) -> Tensor:
        gates, experts, dim = self._aligned(input)
        return without_dimension(t7.cmul(experts, gates.expandAs(experts)).sum(dim), dim)

    def lower(self, graph: Builder, input: Value) -> Value:
        gates, experts, dim = self._aligned(input, graph.stack)
        return graph.sum(experts * gates, dim, keepdim=experts.dim() == 1)

    def _backward(self, input: Value, gradOutput: Tensor) -> list[Value]:
        gates, experts, dim = self._aligned(input)
        given_gates, given_experts = items(input)
        spread = reshaped(gradOutput, *experts.shape[:dim], 1, *experts.shape[dim + 1 :]).expandAs(experts)
        gates_gradient = reshaped(sum_to(t7.cmul(experts, spread), gates.shape), *given_gates.shape)
        experts_gradient = t7.cmul(spread, gates.expandAs(experts))
        if is_table(given_experts):
            return [gates_gradient, [experts_gradient.select(dim, i).clone() for i in range(experts.size(dim))]]
        return [gates_gradient, experts_gradient]


class PairModule(Module):
    """A layer whose input is a list of two tensors."""

    def __init__(self) -> None:
        super().__init__()
        self._set(gradInput=List([Tensor(), Tensor()]))


def _product(a: Tensor, b: Tensor) -> Tensor:
    return t7.mm(a, b) if a.dim() == 2 else t7.bmm(a, b)


def _transposed(x: Tensor, wanted: bool | None = True) -> Tensor:
    return x.transpose(-2, -1) if wanted else x


@register_class("nn.MM")
class MM(PairModule):
    """The product of two matrices or of two batches of matrices, either of them transposed first."""

    def __init__(self, transA: bool = False, transB: bool = False) -> None:
        super().__init__()
        self._set(transA=bool(transA), transB=bool(transB))

    def _factors(self, input: Value) -> tuple[Tensor, Tensor]:
        a, b = tensors(input, 2)
        if a.dim() not in (2, 3) or a.dim() != b.dim():
            raise ValueError(f"expected two matrices or two batches of matrices, got {describe(input)}")
        return _transposed(a, self._get("transA")), _transposed(b, self._get("transB"))

    def _forward(self, input: Value) -> Tensor:
        return _product(*self._factors(input))

    def lower(self, graph: Builder, input: Value) -> Value:
        return graph.matmul(*self._factors(input))

    def _backward(self, input: Value, gradOutput: Tensor) -> list[Tensor]:
        a, b = self._factors(input)
        return [
            _transposed(_product(gradOutput, _transposed(b)), self._get("transA")).contiguous(),
            _transposed(_product(_transposed(a), gradOutput), self._get("transB")).contiguous(),
        ]


@register_class("nn.MV")
class MV(PairModule):
    """The product of a matrix, transposed first with `trans`, and a vector; or of a batch of each."""

    def __init__(self, trans: bool = False) -> None:
        super().__init__()
        self._set(trans=bool(trans))

    def _factors(self, input: Value) -> tuple[Tensor, Tensor]:
        matrix, vector = tensors(input, 2)
        if matrix.dim() not in (2, 3) or vector.dim() != matrix.dim() - 1:
            raise ValueError(f"expected a matrix and a vector, or a batch of each, got {describe(input)}")
        return _transposed(matrix, self._get("trans")), vector.unsqueeze(vector.dim())

    def _forward(self, input: Value) -> Tensor:
        column = _product(*self._factors(input))
        return column.view(column.shape[:-1])

    def lower(self, graph: Builder, input: Value) -> Value:
        return graph.matmul(*self._factors(input)).select(-1, 0)

    def _backward(self, input: Value, gradOutput: Tensor) -> list[Tensor]:
        matrix, column = self._factors(input)
        gradient = gradOutput.unsqueeze(gradOutput.dim())
        return [
            _transposed(_product(gradient, _transposed(column)), self._get("trans")).contiguous(),
            _product(_transposed(matrix), gradient).select(-1, 0),
        ]
