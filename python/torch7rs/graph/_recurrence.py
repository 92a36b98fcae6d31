"""The interpreter's recurrent layers."""

from __future__ import annotations

from typing import Any

import torch7rs._engine as t7
from torch7rs._engine import Tensor


def run_recurrent(kind: str, batch_first: bool, x: Tensor, h: Any, c: Any, *weights: Any) -> list[Tensor]:
    """The outputs and last state of a "recurrent" node."""
    x = x.transpose(0, 1) if batch_first else x
    (length, batch, width), hidden, directions = x.shape, weights[1].size(1), len(weights) // 4
    h, c = (x.new(directions, batch, hidden) if part is None else part.clone() for part in (h, c))
    y = x.new(length, batch, directions, hidden)
    for way in range(directions):
        input_weight, hidden_weight, input_bias, hidden_bias = weights[4 * way : 4 * way + 4]
        from_input = _affine(x.contiguous().view(-1, width), input_weight, input_bias).view(length, batch, -1)
        for time in reversed(range(length)) if way else range(length):
            h[way] = y[time, :, way] = _step(kind, from_input[time], h[way], c[way], hidden_weight, hidden_bias)
    y = y.view(length, batch, -1)
    return [y.transpose(0, 1) if batch_first else y, h, c]


def _affine(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    y = t7.mm(x, weight.t())
    return y if bias is None else y.add(bias.unsqueeze(0).expandAs(y))


def _step(kind: str, from_input: Tensor, h: Tensor, c: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """The next `h`. An LSTM's `c` is updated in place."""
    hidden = h.size(1)
    if kind.startswith("gru"):

        def from_state(state: Tensor, rows: slice) -> Tensor:
            return _affine(state, weight[rows], None if bias is None else bias[rows])

        gates, last = slice(2 * hidden), slice(2 * hidden, None)
        reset, update = from_state(h, gates).add(from_input[:, gates]).sigmoid().chunk(2, 1)
        recalled = from_state(h, last).cmul(reset) if kind == "gru" else from_state(t7.cmul(h, reset), last)
        candidate = recalled.add(from_input[:, last]).tanh()
        return candidate.addcmul(update, t7.add(h, -1, candidate))
    total = _affine(h, weight, bias).add(from_input)
    if kind != "lstm":
        return total.tanh() if kind == "tanh" else total.cmax(0)
    admit, forget, candidate, show = total.chunk(4, 1)
    c.cmul(forget.sigmoid()).addcmul(admit.sigmoid(), candidate.tanh())
    return t7.tanh(c).cmul(show.sigmoid())
