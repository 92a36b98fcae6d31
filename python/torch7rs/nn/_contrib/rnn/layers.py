"""The small layers that rnn builds its cells from, and shorthand for building them."""

from __future__ import annotations

from functools import reduce
from typing import TYPE_CHECKING

from torch7rs._engine import Tensor, add, mul
from torch7rs._serial.objects import register_class
from torch7rs.nn._containers.branches import ConcatTable, ParallelTable
from torch7rs.nn._core.module import Module
from torch7rs.nn._layers.linear import Linear
from torch7rs.nn._layers.pointwise.passing import Identity

if TYPE_CHECKING:
    from torch7rs.graph import Builder, Variable


def fork(*modules: Module) -> ConcatTable:
    return reduce(ConcatTable.add, modules, ConcatTable())


def each(*modules: Module) -> ParallelTable:
    return reduce(ParallelTable.add, modules, ParallelTable())


@register_class("nn.LinearNoBias")
class LinearNoBias(Linear):
    """`Linear` without a bias."""

    def __init__(self, inputSize: int, outputSize: int) -> None:
        super().__init__(inputSize, outputSize, bias=False)

    def _bias_note(self) -> str:
        return ""


@register_class("nn.SAdd")
class SAdd(Module):
    """`x + addend`, or with `negate` its negative."""

    def __init__(self, addend: float, negate: bool = False) -> None:
        super().__init__()
        self._set(addend=addend, negate=bool(negate))

    def _forward(self, input: Tensor) -> Tensor:
        output = add(input, self._fields["addend"])
        return output.neg() if self._get("negate") else output

    def lower(self, graph: Builder, input: Variable) -> Variable:
        addend: float = self._fields["addend"]
        return -addend - input if self._get("negate") else input + addend

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return mul(gradOutput, -1 if self._get("negate") else 1)


@register_class("nn.CopyGrad")
class CopyGrad(Identity):
    """Passes its input on, and a copy of the gradient back."""

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return gradOutput.clone()
