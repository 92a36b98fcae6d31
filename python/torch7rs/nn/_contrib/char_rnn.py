"""char-rnn's one class. Its networks are graphs of plain `nn`, which take a token and the last state."""

from __future__ import annotations

from typing import TYPE_CHECKING

from torch7rs._engine import Tensor, eye
from torch7rs._serial.objects import register_class
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import label_vector, positions
from torch7rs.nn._core.storage import layer_type
from torch7rs.nn._core.values import wrong_shape
from torch7rs.nn._layers.lookup import lower_one_hot

if TYPE_CHECKING:
    from torch7rs.graph import Builder, Variable

__all__ = ["OneHot"]


@register_class("OneHot")
class OneHot(Module):
    """For each of a vector of indices, counted from 1, a row of `outputSize` zeros with a one at that index."""

    def __init__(self, outputSize: int) -> None:
        super().__init__()
        self._set(outputSize=outputSize, _eye=eye(outputSize))

    def _forward(self, input: Tensor) -> Tensor:
        if input.dim() != 1:
            raise wrong_shape(input, "(N,)")
        width = self._fields["outputSize"]
        columns = positions(label_vector(input), width, "indices")
        return layer_type(self.type())(input.size(0), width).scatter(1, columns.view(-1, 1), 1)

    def lower(self, graph: Builder, input: Variable) -> Variable:
        if input.dim() != 1:
            raise wrong_shape(input, "(N,)")
        return graph.cast(lower_one_hot(graph, input, self._fields["outputSize"]), layer_type(self.type())())

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return gradOutput.new(input.shape)
