"""The interpreter's recurrent layers."""

from __future__ import annotations

from typing import Any

import torch7rs._engine as t7
from torch7rs._engine import Tensor
from torch7rs._engine import nn as kernels

# The engine's name for each kind of cell, and where an LSTM's input, forget and output gates and candidate are.
_CELLS: dict[str, Any] = {
    "lstm": ("lstm", (0, 1, 3, 2)),
    "gru": ("gru_reset_after", (0,)),
    "gru_reset_before": ("gru", (0,)),
    "tanh": ("tanh", (0,)),
    "relu": ("relu", (0,)),
}


def run_recurrent(kind: str, batch_first: bool, x: Tensor, h: Any, c: Any, *weights: Any) -> list[Tensor]:
    """The outputs and last state of a "recurrent" node."""
    x = x.transpose(0, 1) if batch_first else x
    (length, batch, _), hidden = x.shape, weights[1].size(1)
    outputs, states = [], []
    for way in range(len(weights) // 4):
        first = [x.new(batch, hidden) if part is None else part[way] for part in ((h, c) if kind == "lstm" else (h,))]
        steps = _sweep(kind, flipped(x, 0) if way else x, first, *weights[4 * way : 4 * way + 4])
        y = steps[0].narrow(0, 1, length)
        outputs.append(flipped(y, 0) if way else y)
        states.append([part[length] for part in steps[: len(first)]])
    y = t7.cat(outputs, 2) if outputs[1:] else outputs[0]
    return [y.transpose(0, 1) if batch_first else y, *(t7.stack(part, 0) for part in zip(*states, strict=True))]


def flipped(x: Tensor, dim: int) -> Tensor:
    """A copy in the opposite order along `dim`."""
    return x.index(dim, t7.arange(x.size(dim) - 1, -1, -1, dtype=t7.LongTensor))


def _sweep(
    kind: str, x: Tensor, state: list[Tensor], input_weight: Tensor, hidden_weight: Tensor, *biases: Tensor | None
) -> tuple[Tensor, Tensor]:
    """The outputs and cells of one direction, each after the first state."""
    gates = t7.mm(x.contiguous().view(-1, x.size(2)), input_weight.t()).view(*x.shape[:2], -1)
    input_bias, hidden_bias = (x.new(gates.size(2)) if bias is None else bias for bias in biases)
    factors, terms, gated = [hidden_weight.t()], [t7.add(input_bias, hidden_bias)], 2 * hidden_weight.size(1)
    if kind.startswith("gru"):
        factors = factors[0].split(gated, 1)
    if kind == "gru":  # The reset gate acts on the candidate's hidden bias too.
        terms[0][gated:] = input_bias[gated:]
        terms.append(hidden_bias[gated:])
    name, order = _CELLS[kind]
    return kernels.recur(name, order, factors, None, gates, terms, state)
