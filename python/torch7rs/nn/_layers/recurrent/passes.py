"""Forward and backward over a sequence with time first.

All steps' inputs go through one product, and then the engine runs the loop over time.
"""

from __future__ import annotations

from collections.abc import Sequence

from torch7rs._engine import Tensor, arange, mm, tanh
from torch7rs._engine import nn as kernels
from torch7rs._serial.objects import Table
from torch7rs.nn._core.values import reshaped, wrong_shape
from torch7rs.nn._layers.recurrent.weights import GRU, GRU_RESET_AFTER, Weights


def is_padding(x: Tensor, leading: int) -> Tensor:
    """A mask over the `leading` dimensions of `x`, true where all the rest is zeros."""
    shape = x.shape[:leading] or (1,)
    return reshaped(x.ne(0), *shape, -1).max(len(shape))[0].eq(0).view(*shape)


def flipped(x: Tensor, dim: int = 0) -> Tensor:
    """A copy in the opposite order along `dim`."""
    return x.index(dim, arange(x.size(dim) - 1, -1, -1, dtype="torch.LongTensor"))


def _rows(sequence: Tensor) -> Tensor:
    return reshaped(sequence, -1, sequence.size(2))


def _or_zeros(state: Sequence[Tensor | None], weights: Weights, batch: int, what: str) -> list[Tensor]:
    whole = []
    for part, width in zip(state, weights.widths, strict=True):
        if part is not None and part.shape != (batch, width):
            raise wrong_shape(part, f"({batch}, {width})", what)
        whole.append(weights.state.new(batch, width) if part is None else part)
    return whole


def run(weights: Weights, x: Tensor, state: Sequence[Tensor | None], masks: bool = False) -> Table:
    """Run over `x` from `state`, where `None` is zeros. With `masks`, a step of zeros gives zeros and resets the state.

    Returns the record of the pass, whose `outputs` and `cells` start with that state.
    """
    cell, (steps, batch, _) = weights.cell, x.shape
    mask = is_padding(x, 2) if masks else None
    x = _rows(x)
    gates = mm(x, weights.input).view(steps, batch, -1)
    state = _or_zeros(state, weights, batch, "a state")
    outputs, cells = kernels.recur(cell.name, cell.order, weights.factors(), mask, gates, weights.biases(), state)
    return Table(x=x, mask=mask, gates=gates, outputs=outputs, cells=cells)


def after_first(sequence: Tensor) -> Tensor:
    """A record's `outputs` or `cells`, without the state that they started from."""
    return sequence.narrow(0, 1, sequence.size(0) - 1)


def last_state(weights: Weights, record: Table) -> list[Tensor]:
    return [record[name][-1] for name in ("outputs", "cells")[: weights.cell.states]]


def checked_record(record: Table | None, steps: int, batch: int) -> Table:
    if not record or record["gates"].shape[:2] != (steps, batch):
        raise ValueError("backward needs a forward pass on the same input first")
    return record


def backpropagate(weights: Weights, record: Table, gradient: Tensor, last: Sequence[Tensor | None]) -> list[Tensor]:
    """From the gradients of the outputs and the `last` state, those of the input and then of the first state."""
    cell, gates = weights.cell, record["gates"]
    steps, batch, _ = gates.shape
    last = _or_zeros(last, weights, batch, "a state's gradient")
    left = record.get("mask"), gates, record["outputs"], record["cells"]
    sums, second, *first = kernels.recur_grad(cell.name, cell.order, weights.factors(), *left, gradient, last)
    record.update(gradSums=sums, gradSecond=second)
    return [mm(_rows(sums), weights.input.t()).view(steps, batch, -1), *first[: cell.states]]


def accumulate(gradients: Weights, record: Table, scale: float) -> None:
    """After `backpropagate`: add `scale` times the parameters' gradients, in one product for each matrix."""
    if "gradSums" not in record:
        raise ValueError("updateGradInput must run before accGradParameters")
    cell, units, steps = gradients.cell, gradients.units, record["gates"].size(0)
    sums, before = _rows(record["gradSums"]), _rows(record["outputs"].narrow(0, 0, steps))
    first, *second = gradients.factors()
    gradients.input.addmm(scale, record["x"].t(), sums)
    first.addmm(scale, before.t(), sums.narrow(1, 0, first.size(1)))
    totals = sums.sum(0).view(-1)
    gradients.bias.add(scale, totals)
    if cell == GRU:
        second[0].addmm(scale, _rows(after_first(record["cells"])).t(), sums.narrow(1, 2 * units, units))
    elif cell == GRU_RESET_AFTER:
        second[0].addmm(scale, before.t(), _rows(record["gradSecond"]))
        totals.narrow(0, 2 * units, units).copy(_rows(record["gradSecond"]).sum(0))
    elif second:
        hidden = tanh(after_first(record["cells"])).cmul(record["gates"].narrow(2, cell.order[2] * units, units))
        second[0].addmm(scale, _rows(hidden).t(), _rows(record["gradSecond"]))
    if gradients.state_bias is not None:
        gradients.state_bias.add(scale, totals)
