"""The base of the layers that take a whole sequence in one tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from torch7rs._engine import Tensor
from torch7rs._serial.objects import List, Table
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import check_gradient, tensors
from torch7rs.nn._core.values import Value, describe, is_table, wrong_shape
from torch7rs.nn._layers.recurrent.lowering import lower_sequence
from torch7rs.nn._layers.recurrent.passes import accumulate, after_first, backpropagate, checked_record, run
from torch7rs.nn._layers.recurrent.weights import Cell, Weights

if TYPE_CHECKING:
    from typing_extensions import Self

    from torch7rs.graph import Builder, Variable


# The fields in which a user gives the first state of the next pass.
_GIVEN = ("userPrevOutput", "userPrevCell")
# Tensors that the original classes expect to find.
_SCRATCH = ("cell", "gates", "buffer1", "buffer2", "buffer3", "grad_a_buffer", "grad_c0", "grad_h0", "grad_x")


class SequenceLayer(Module):
    """A layer of rnn or torch-rnn that takes a whole sequence, and has one `weight` with the input's rows first.

    The input is `x`, `[h0, x]` or `[c0, h0, x]`. A state that is not given is zeros, or the last one if it remembers.
    """

    _cell: ClassVar[Cell]
    # The fields that hold the last pass's outputs and cells, and whether those have the batch first.
    _kept: ClassVar[tuple[str, str]]
    _keeps_batch_first: ClassVar[bool]
    _reads_own_pass = True
    _buffers = ("_pass", "_output", "_grad_x", "_hidden", *_SCRATCH)

    def __init__(self, inputs: int, units: int, outputs: int) -> None:
        super().__init__()
        if min(inputs, units, outputs) < 1:
            raise ValueError(f"{self._label}: sizes must be positive, got {inputs} -> {units} -> {outputs}")
        self._add_parameter("weight", inputs + outputs, self._cell.gates * units)
        self._add_parameter("bias", self._cell.gates * units)
        self._set(**{name: Tensor() for name in (*_SCRATCH, *self._first_state())})

    def reset(self, stdv: float | None = None) -> Self:
        """Draw the weights anew. The second gate starts open, so that the state is kept."""
        weights = self._arranged(self.parameters())
        self._fields["weight"].normal(0, self._fields["weight"].size(0) ** -0.5 if stdv is None else stdv)
        weights.bias.zero()
        if self._cell.gates > 1:
            weights.bias.narrow(0, weights.units, weights.units).fill(1)
        return self

    def resetStates(self) -> Self:
        """Start the next sequence from zeros."""
        self._set(**{name: self._fields["weight"].new() for name in self._first_state()})
        return self

    def forget(self) -> Self:
        return self.resetStates()

    def _is_batch_first(self) -> bool:
        raise NotImplementedError

    def _remembers(self) -> bool:
        raise NotImplementedError

    def _first_state(self) -> tuple[str, ...]:
        """The fields that hold the state from which the last pass started. They are empty once it is forgotten."""
        return ("h0", "c0")[: self._cell.states]

    def _arranged(self, parameters: Sequence[Tensor]) -> Weights:
        weight, bias, *projection = parameters
        outputs = projection[0].size(1) if projection else weight.size(1) // self._cell.gates
        inputs = weight.size(0) - outputs
        return Weights(
            self._cell, weight.narrow(0, 0, inputs), weight.narrow(0, inputs, outputs), bias, None, *projection
        )

    def _unpacked(self, input: Value, width: int) -> tuple[Value, list[Value]]:
        """The sequence with time first, and what is given of the state."""
        x, *given = reversed(tensors(input)) if is_table(input) else [input]
        if len(given) > self._cell.states:
            raise TypeError(f"expected a sequence after at most {self._cell.states} states, got {describe(input)}")
        if x.dim() != 3 or x.size(2) != width:
            raise wrong_shape(x, f"(N, T, {width})" if self._is_batch_first() else f"(T, N, {width})")
        return self._swapped(x), given

    def _swapped(self, sequence: Value) -> Value:
        """Between the layer's order and time first."""
        return sequence.transpose(0, 1) if self._is_batch_first() else sequence

    def _carried(self, part: int, batch: int) -> Tensor | None:
        """A part of the state that the input does not give."""
        fields = self._fields
        given: Tensor | None = fields.pop(_GIVEN[part], None)
        if given is not None:
            return given
        first, kept = fields.get(("h0", "c0")[part]), fields.get(self._kept[part])
        if not (self._remembers() and first is not None and first.dim() and kept is not None and kept.dim()):
            return None
        last: Tensor = kept.select(int(self._keeps_batch_first), -1)
        if last.size(0) != batch:
            raise ValueError(f"the remembered state is for a batch of {last.size(0)}, not {batch}: call resetStates()")
        return last

    def _forward(self, input: Value) -> Value:
        fields, weights = self._fields, self._arranged(self.parameters())
        x, given = self._unpacked(input, weights.input.size(0))
        state = [*given, *(self._carried(part, x.size(1)) for part in range(len(given), self._cell.states))]
        record = fields["_pass"] = run(weights, x, state, bool(fields.get("maskzero")))
        for first, kept, sequence in zip(self._first_state(), self._kept, ("outputs", "cells"), strict=False):
            fields[first], steps = record[sequence][0], after_first(record[sequence])
            fields[kept] = steps.transpose(0, 1) if self._keeps_batch_first else steps
        return self._swapped(after_first(record["outputs"])).contiguous()

    def lower(self, graph: Builder, input: Value) -> Variable:
        weights = self._arranged(self.parameters())
        x, given = self._unpacked(input, weights.input.size(0))
        state = [*given, *map(self._get, _GIVEN[len(given) : self._cell.states])]
        x = self._swapped(x)
        return lower_sequence(graph, weights, x, state, bool(self._get("maskzero")), self._is_batch_first())

    def _backward(self, input: Value, gradOutput: Tensor) -> Value:
        fields, weights = self._fields, self._arranged(self.parameters())
        x, given = self._unpacked(input, weights.input.size(0))
        record = checked_record(fields.get("_pass"), x.size(0), x.size(1))
        check_gradient(gradOutput, (*self._swapped(x).shape[:2], weights.widths[0]))
        last = [fields.pop(name, None) for name in ("gradPrevOutput", "userNextGradCell")[: self._cell.states]]
        gradInput, *first = backpropagate(weights, record, self._swapped(gradOutput), last)
        fields.update(zip(("userGradPrevOutput", "userGradPrevCell"), first, strict=False))
        gradInput = self._swapped(gradInput).contiguous()
        return gradInput if isinstance(input, Tensor) else List([*reversed(first[: len(given)]), gradInput])

    def accGradParameters(self, input: Value, gradOutput: Tensor, scale: float = 1) -> None:
        accumulate(self._arranged(self.gradParameters()), self._get("_pass", Table()), scale)

    def accUpdateGradParameters(self, input: Value, gradOutput: Tensor, lr: float) -> None:
        accumulate(self._arranged(self.parameters()), self._get("_pass", Table()), -lr)

    def clearState(self) -> Self:
        self._set(userGradPrevOutput=None, userGradPrevCell=None)
        return super().clearState().resetStates()

    def __str__(self) -> str:
        weights = self._arranged(self.parameters())
        return f"{self._label}({weights.input.size(0)} -> {weights.widths[0]})"
