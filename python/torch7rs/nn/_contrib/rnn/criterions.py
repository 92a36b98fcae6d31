"""Criterions over sequences, and over batches with padding."""

from __future__ import annotations

from collections.abc import Sequence

from torch7rs._engine import Tensor, div
from torch7rs._serial.objects import Table, register_class
from torch7rs.nn._contrib.rnn.masking import first_tensor, picked, real_rows, spread
from torch7rs.nn._contrib.rnn.stepping import in_kind, steps_of
from torch7rs.nn._core.values import Value, describe, map_nested, zeros_nested
from torch7rs.nn._criterions.base import Criterion


class _Around(Criterion):
    _parts = ("criterion",)

    def __init__(self, criterion: Criterion) -> None:
        super().__init__()
        if not hasattr(criterion, "updateOutput"):
            raise TypeError(f"{self._label} needs a criterion, got {describe(criterion)}")
        self._set(criterion=criterion)

    def _gradient(self, input: Value, target: Value) -> Value:
        """The inner criterion's, which may need what its forward pass leaves."""
        self._fields["criterion"].updateOutput(input, target)
        return self._fields["criterion"].updateGradInput(input, target)

    def __str__(self) -> str:
        return f"{self._label} @ {self._fields['criterion']}"


@register_class("nn.SequencerCriterion")
class SequencerCriterion(_Around):
    """The sum of `criterion` over the steps of an input and a target, or with `sizeAverage` the mean."""

    def __init__(self, criterion: Criterion, sizeAverage: bool = False) -> None:
        super().__init__(criterion)
        self._set(sizeAverage=bool(sizeAverage), clones=Table(), gradInput=Table())

    def _targets(self, target: Value, count: int) -> Sequence[Value]:
        targets = steps_of(target)
        if len(targets) != count:
            raise ValueError(f"expected a target for each of {count} steps, got {describe(target)}")
        return targets

    def _pairs(self, input: Value, target: Value) -> tuple[list[tuple[Value, Value]], int]:
        """Each step's input and target, and what their sum is divided by."""
        steps = steps_of(input)
        pairs = list(zip(steps, self._targets(target, len(steps)), strict=True))
        return pairs, len(steps) if self._get("sizeAverage") else 1

    def _forward(self, input: Value, target: Value) -> Value:
        pairs, count = self._pairs(input, target)
        return sum(self._fields["criterion"].updateOutput(*pair) for pair in pairs) / count

    def _backward(self, input: Value, target: Value) -> Value:
        pairs, count = self._pairs(input, target)
        return in_kind([map_nested(lambda x: div(x, count), self._gradient(*pair)) for pair in pairs], input)


@register_class("nn.RepeaterCriterion")
class RepeaterCriterion(SequencerCriterion):
    """The sum of `criterion` over the steps of an input, all with one target."""

    def __init__(self, criterion: Criterion) -> None:
        super().__init__(criterion)

    def _targets(self, target: Value, count: int) -> Sequence[Value]:
        return [target] * count


@register_class("nn.MaskZeroCriterion")
class MaskZeroCriterion(_Around):
    """`criterion` on those samples of a batch, each of `nInputDim` dimensions, whose input is not all zeros."""

    def __init__(self, criterion: Criterion, nInputDim: int) -> None:
        super().__init__(criterion)
        self._set(nInputDim=nInputDim)

    def _rows(self, input: Value) -> tuple[Tensor, int]:
        x, is_batch = first_tensor(input, self._fields["nInputDim"])
        if not is_batch:
            raise ValueError(f"expected a batch, got {describe(input)}")
        return real_rows(x), x.size(0)

    def _forward(self, input: Value, target: Value) -> Value:
        rows, _ = self._rows(input)
        return self._fields["criterion"].updateOutput(picked(input, rows), picked(target, rows)) if rows.dim() else 0

    def _backward(self, input: Value, target: Value) -> Value:
        rows, batch = self._rows(input)
        if not rows.dim():
            return zeros_nested(input)
        return spread(self._gradient(picked(input, rows), picked(target, rows)), rows, batch)
