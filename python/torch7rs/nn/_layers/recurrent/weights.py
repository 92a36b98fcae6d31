"""The kinds of cell, and the one arrangement of parameters that every package's layers are seen through."""

from __future__ import annotations

from typing import Literal, NamedTuple

from torch7rs._engine import Tensor, add


class Cell(NamedTuple):
    """What a step computes. A GRU's gates go reset, update, candidate."""

    name: Literal["lstm", "gru", "gru_reset_after", "tanh", "relu"]
    gates: int
    # For an LSTM, where the input, forget and output gates and the candidate are.
    order: tuple[int, ...] = (0,)

    @property
    def states(self) -> int:
        """The output, and an LSTM's cell."""
        return 2 if self.name == "lstm" else 1


def lstm(order: str) -> Cell:
    """The LSTM whose gates go in this `order` of their initials, such as "ifoc"."""
    return Cell("lstm", 4, tuple(map(order.index, "ifoc")))


GRU = Cell("gru", 3)
GRU_RESET_AFTER = Cell("gru_reset_after", 3)
TANH = Cell("tanh", 1)
RELU = Cell("relu", 1)


class Weights(NamedTuple):
    """A layer's parameters, or their gradients. The matrices have a column for each unit of each gate."""

    cell: Cell
    input: Tensor
    state: Tensor
    bias: Tensor
    state_bias: Tensor | None = None
    projection: Tensor | None = None

    @property
    def units(self) -> int:
        return self.state.size(1) // self.cell.gates

    @property
    def widths(self) -> tuple[int, ...]:
        """The width of each part of the state."""
        return (self.state.size(0), self.units)[: self.cell.states]

    def factors(self) -> list[Tensor]:
        """The matrices that each step multiplies by."""
        if self.cell.gates == 3:
            return self.state.split(2 * self.units, 1)
        return [self.state] if self.projection is None else [self.state, self.projection]

    def biases(self) -> list[Tensor]:
        """The gates' bias, and the one that a reset gate acts on."""
        if self.state_bias is None:
            return [self.bias]
        if self.cell != GRU_RESET_AFTER:
            return [add(self.bias, self.state_bias)]
        gates, candidate = self.state_bias.split(2 * self.units)
        bias = self.bias.clone()
        bias.narrow(0, 0, 2 * self.units).add(gates)
        return [bias, candidate]
