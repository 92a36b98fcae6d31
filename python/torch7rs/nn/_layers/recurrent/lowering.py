"""Recurrent layers in a graph: one operation where there is one for the cell, and otherwise a scan."""

from __future__ import annotations

from collections.abc import Sequence

from torch7rs._engine import Tensor, cat
from torch7rs.graph import Builder, Cell, Variable
from torch7rs.nn._core.values import Value
from torch7rs.nn._layers.recurrent.weights import GRU, GRU_RESET_AFTER, Weights

_STANDARD_ORDER = (0, 1, 3, 2)


def _standard(weights: Weights) -> Cell:
    """The weights as the graph takes them: a row for each unit, and an LSTM's candidate before its output gate."""
    order = weights.cell.order

    def reordered(x: Tensor) -> Tensor:
        if len(order) == 1 or order == _STANDARD_ORDER:
            return x
        gates = x.chunk(4)
        return cat([gates[order[gate]] for gate in _STANDARD_ORDER], 0)

    return Cell(reordered(weights.input.t()), reordered(weights.state.t()), reordered(weights.bias), weights.state_bias)


def lower_layer(
    graph: Builder, directions: Sequence[Weights], x: Variable, state: Sequence[Value], batch_first: bool = False
) -> Variable:
    """The outputs of a layer in one or two directions. Each part of `state` has them first, or is `None`."""
    cell = directions[0].cell
    kind: Value = {GRU: "gru_reset_before", GRU_RESET_AFTER: "gru"}.get(cell, cell.name)
    return graph.recurrent(kind, x, [_standard(weights) for weights in directions], state, batch_first)[0]


def lower_padding(graph: Builder, x: Variable, leading: int) -> Variable:
    """A mask over the `leading` dimensions of `x`, true where all the rest is zeros."""
    rest = range(leading, x.dim())
    return graph.equal(graph.max(abs(x), rest, keepdim=False) if rest else x, 0)


def lower_sequence(
    graph: Builder, weights: Weights, x: Variable, state: Sequence[Value], masks: bool, batch_first: bool = False
) -> Variable:
    """The outputs that `passes.run` computes."""
    if not masks and weights.projection is None:
        first = [None if part is None else graph.constant(part).unsqueeze(0) for part in state]
        return lower_layer(graph, [weights], x, first, batch_first)
    if batch_first:
        return _scanned(graph, weights, x.transpose(0, 1), state, masks).transpose(0, 1)
    return _scanned(graph, weights, x, state, masks)


def _scanned(graph: Builder, weights: Weights, x: Variable, state: Sequence[Value], masks: bool) -> Variable:
    cell, factors = weights.cell, [graph.parameter(factor.t()) for factor in weights.factors()]

    def step(given: list[Variable], last: list[Variable]) -> tuple[Variable, list[Variable]]:
        sums, *padding = given
        recalled = graph.linear(last[0], factors[0])
        if cell == GRU:
            reset, keep = graph.sigmoid(sums.narrow(1, 0, 2 * weights.units) + recalled).chunk(2, 1)
            candidate = graph.tanh(sums.chunk(3, 1)[2] + graph.linear(reset * last[0], factors[1]))
            new = [candidate + keep * (last[0] - candidate)]
        else:
            input, forget, output, candidate = map((sums + recalled).chunk(4, 1).__getitem__, cell.order)
            memory = graph.sigmoid(forget) * last[1] + graph.sigmoid(input) * graph.tanh(candidate)
            hidden = graph.sigmoid(output) * graph.tanh(memory)
            new = [hidden if weights.projection is None else graph.linear(hidden, factors[1]), memory]
        new = [graph.where(padding[0], 0, part) if masks else part for part in new]
        return new[0], new

    parts = zip(state, weights.widths, strict=True)
    first = [graph.full((x.size(1), width), 0, x.dtype) if part is None else part for part, width in parts]
    sums = graph.linear(x, weights.input.t(), weights.bias)
    outputs: Variable = graph.scan(step, [sums, lower_padding(graph, x, 2).unsqueeze(2)] if masks else [sums], first)[0]
    return outputs
