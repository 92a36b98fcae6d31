"""Padding: a sample that is all zeros gives zeros, and no gradient."""

from __future__ import annotations

from torch7rs._engine import LongTensor, Tensor, add
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder, Variable
from torch7rs.nn._containers.container import Step
from torch7rs.nn._containers.wrappers import Decorator
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import label_vector, whole
from torch7rs.nn._core.values import Value, describe, leaves, map_nested
from torch7rs.nn._layers.lookup import LookupTable
from torch7rs.nn._layers.recurrent.lowering import lower_padding
from torch7rs.nn._layers.recurrent.passes import is_padding


def first_tensor(input: Value, sample_dims: int) -> tuple[Value, bool]:
    """The tensor that stands for a nested input, and whether it is a batch."""
    x = next(leaves(input), None)
    if not isinstance(x, Tensor | Variable) or x.dim() - sample_dims not in (0, 1):
        raise ValueError(f"expected a sample of {sample_dims} dimensions or a batch of them, got {describe(input)}")
    return x, x.dim() > sample_dims


def real_rows(batch: Tensor) -> Tensor:
    """The positions of the samples that are not padding."""
    return label_vector(is_padding(batch, 1).eq(0).nonzero())


def picked(value: Value, rows: Tensor) -> Value:
    return map_nested(lambda x: x.index(0, rows), value)


def spread(value: Value, rows: Tensor, batch: int) -> Value:
    """The reverse of `picked`, with zeros in the other rows."""
    return map_nested(lambda x: x.new(batch, *x.shape[1:]).indexCopy(0, rows, x), value)


def _masked(value: Value, padding: Tensor) -> Value:
    return map_nested(lambda x: x.clone().maskedFill(padding.view(-1, *[1] * (x.dim() - 1)).expandAs(x), 0), value)


@register_class("nn.MaskZero")
class MaskZero(Decorator):
    """Runs `module`, and zeroes the output of each sample whose input, or first input, is all zeros.

    A sample has `nInputDim` dimensions. A step layer's own `maskZero()` also resets its state.
    """

    def __init__(self, module: Module, nInputDim: int, silent: bool = False) -> None:
        super().__init__(module)
        self._set(nInputDim=nInputDim)

    def _padding(self, input: Value) -> Tensor:
        x, is_batch = first_tensor(input, self._fields["nInputDim"])
        return is_padding(x, int(is_batch))

    def _forward(self, input: Value) -> Value:
        padding = self._fields["zeroMask"] = self._padding(input)  # Before an in-place module changes the input.
        return _masked(super()._forward(input), padding)

    def lower(self, graph: Builder, input: Value) -> Value:
        x, is_batch = first_tensor(input, self._fields["nInputDim"])
        padding = lower_padding(graph, x if is_batch else x.unsqueeze(0), 1)
        output = graph.call(self._inner(), input)
        return map_nested(lambda y: graph.where(padding.view(padding.size(0), *[1] * (y.dim() - 1)), 0, y), output)

    def _propagate(self, input: Value, gradOutput: Value, step: Step) -> Value:
        return super()._propagate(input, _masked(gradOutput, self._fields["zeroMask"]), step)


@register_class("nn.TrimZero")
class TrimZero(MaskZero):
    """`MaskZero` that leaves the samples of zeros out of the batch that `module` sees."""

    _buffers = ("temp", "gradTemp")

    def __init__(self, module: Module, nInputDim: int, silent: bool = False) -> None:
        super().__init__(module, nInputDim)
        self._set(temp=Tensor(), gradTemp=Tensor())

    def _rows(self, input: Value) -> tuple[Tensor, int] | None:
        """The samples to run, and the size of the batch. With none, one still runs, to tell the output's shape."""
        x, is_batch = first_tensor(input, self._fields["nInputDim"])
        if not is_batch:
            return None
        rows = real_rows(x)
        return rows if rows.dim() else LongTensor([0]), x.size(0)

    def _forward(self, input: Value) -> Value:
        if (kept := self._rows(input)) is None:
            return super()._forward(input)
        trimmed = self._fields["temp"] = picked(input, kept[0])
        return spread(super()._forward(trimmed), *kept)

    lower = MaskZero.lower

    def _propagate(self, input: Value, gradOutput: Value, step: Step) -> Value:
        if (kept := self._rows(input)) is None:
            return super()._propagate(input, gradOutput, step)
        gradInput = super()._propagate(self._fields["temp"], picked(gradOutput, kept[0]), step)
        return None if gradInput is None else spread(gradInput, *kept)


@register_class("nn.LookupTableMaskZero")
class LookupTableMaskZero(LookupTable):
    """`LookupTable` that also takes the index 0, and gives zeros for it. `weight` has a first row for that."""

    def __init__(self, nIndex: int, nOutput: int) -> None:
        super().__init__(nIndex + 1, nOutput)

    def _indices(self, input: Tensor) -> Tensor:
        indices, count = whole(input), self._fields["weight"].size(0) - 1
        if indices.dim() and not 0 <= indices.min() <= indices.max() <= count:
            raise IndexError(f"indices must be from 0 to {count}, got {indices.min()} to {indices.max()}")
        return super()._indices(add(indices, 1))

    def _forward(self, input: Tensor) -> Tensor:
        output = super()._forward(input)
        return output.maskedFill(input.long().eq(0).unsqueeze(input.dim()).expandAs(output), 0)

    def lower(self, graph: Builder, input: Value) -> Value:
        indices = graph.cast(input, "int64")
        return graph.where(graph.equal(indices, 0).unsqueeze(-1), 0, super().lower(graph, indices + 1))
