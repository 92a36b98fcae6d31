"""One step of each of rnn's cells in plain layers, with the parameters in rnn's order, so that it can load them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from torch7rs.nn._containers.branches import MapTable
from torch7rs.nn._containers.container import Sequential
from torch7rs.nn._containers.graph import gModule
from torch7rs.nn._contrib.rnn.layers import LinearNoBias, SAdd, each, fork
from torch7rs.nn._core.module import Module
from torch7rs.nn._layers.linear import Linear
from torch7rs.nn._layers.normalization.batch import BatchNormalization
from torch7rs.nn._layers.pointwise.activations import Sigmoid, SoftMax, Tanh
from torch7rs.nn._layers.pointwise.arithmetic import Abs, Add, CMul, MulConstant, Sqrt
from torch7rs.nn._layers.pointwise.dropout import Dropout
from torch7rs.nn._layers.pointwise.passing import Identity
from torch7rs.nn._layers.reductions import Sum
from torch7rs.nn._layers.shape import Reshape, Transpose, Unsqueeze, View
from torch7rs.nn._layers.tables.arithmetic import CAddTable, CMaxTable, CMinTable, CMulTable, CSubTable
from torch7rs.nn._layers.tables.structure import FlattenTable, JoinTable, NarrowTable, SelectTable, SplitTable

# MuFuRu's ways to join `[state, features]`.
OPERATIONS: dict[str, Callable[[], Module]] = {
    "keep": lambda: SelectTable(1),
    "replace": lambda: SelectTable(2),
    "mul": CMulTable,
    "diff": CSubTable,
    "forget": lambda: Sequential(SelectTable(1), MulConstant(0)),
    "sqrt_diff": lambda: Sequential(CSubTable(), Abs(), Sqrt(), MulConstant(0.25)),
    "max": CMaxTable,
    "min": CMinTable,
}


def _item(index: int, *then: Module) -> Module:
    return Sequential(SelectTable(index), *then) if then else SelectTable(index)


def _product(*factors: Module) -> Module:
    return Sequential(fork(*factors), CMulTable())


def _sum(*terms: Module) -> Module:
    return Sequential(fork(*terms), CAddTable())


@dataclass
class Builder:
    """Builds networks that take `[input, output]`, or `[input, output, cell]` and then give `[output, cell]`."""

    inputs: int
    units: int
    p: float = 0
    mono: bool = False
    # The modules that rnn also keeps in fields of their own.
    parts: dict[str, Module] = field(default_factory=dict)

    def _linear(self, of_state: bool, gates: int = 1) -> Module:
        width = gates * self.units
        return LinearNoBias(self.units, width) if of_state else Linear(self.inputs, width)

    def _dropout(self) -> Module:
        dropout = Dropout(self.p)
        dropout._set(lazy=True, flag=True, mono=bool(self.mono))
        return dropout

    def _one_gate(self, of_state: bool) -> Module:
        return Sequential(self._dropout(), self._linear(of_state))

    def _all_gates(self, gates: int) -> list[Module]:
        """The input's sums for several gates, and the state's. With dropout, each gate has its own."""
        for name, of_state in (("i2g", False), ("o2g", True)):
            if self.p:
                linears = each(*(self._linear(of_state) for _ in range(gates)))
                self.parts[name] = Sequential(fork(*(self._dropout() for _ in range(gates))), linears, JoinTable(1, 1))
            else:
                self.parts[name] = self._linear(of_state, gates)
        return [self.parts["i2g"], self.parts["o2g"]]

    def _gates(self, *functions: Module) -> Module:
        count = len(functions)
        sums = NarrowTable(1, 2), each(*self._all_gates(count)), CAddTable()
        return Sequential(*sums, Reshape(count, self.units), SplitTable(1, 2), each(*functions))

    def lstm(self, peepholes: bool) -> Module:
        def gate(name: str, function: Module, sees_cell: bool) -> Module:
            terms = self._one_gate(False), self._one_gate(True), *([CMul(self.units)] if sees_cell else [])
            self.parts[name] = Sequential(NarrowTable(1, len(terms)), each(*terms), CAddTable(), function)
            return self.parts[name]

        input, forget = gate("inputGate", Sigmoid(), peepholes), gate("forgetGate", Sigmoid(), peepholes)
        cell = _sum(_product(forget, _item(3)), _product(input, gate("hiddenLayer", Tanh(), False)))
        self.parts["cellLayer"] = cell
        output = _product(gate("outputGate", Sigmoid(), peepholes), _item(3, Tanh()))
        return Sequential(fork(_item(1), _item(2), cell), fork(output, _item(3)))

    def fast_lstm(self) -> Module:
        return Sequential(
            fork(self._gates(Sigmoid(), Tanh(), Sigmoid(), Sigmoid()), _item(3)),
            FlattenTable(),  # input gate, candidate, forget gate, output gate, last cell
            fork(_sum(_product(_item(1), _item(2)), _product(_item(3), _item(5))), _item(4)),
            fork(_product(_item(1, Tanh()), _item(2)), _item(1)),
        )

    def lstm_graph(self, normalization: tuple[float, float, bool] | None) -> Module:
        def normalized(gates: int) -> Module:
            if normalization is None:
                return Identity()
            layer = BatchNormalization(gates * self.units, *normalization)
            for weight in layer.parameters()[:1]:
                weight.fill(0.1)  # So that the gates do not start saturated.
            return layer

        x, last_output, last_cell = sources = [Identity()() for _ in range(3)]
        of_input, of_state = self._all_gates(4)
        sums = [normalized(4)(of_input(x)), normalized(4)(of_state(last_output))]
        if normalization is not None:
            sums[1] = Add(4 * self.units)(sums[1])
        input, candidate, forget, output = SplitTable(1, 2)(Reshape(4, self.units)(CAddTable()(sums))).split(4)
        kept = CMulTable()([Sigmoid()(forget), last_cell])
        cell = CAddTable()([kept, CMulTable()([Sigmoid()(input), Tanh()(candidate)])])
        return gModule(sources, [CMulTable()([Sigmoid()(output), Tanh()(normalized(1)(cell))]), cell])

    def gru(self) -> Module:
        gates = self._gates(Sigmoid(), Sigmoid())
        reset_state = _product(_item(2), _item(3))
        candidate = Sequential(
            _sum(_item(1, self._one_gate(False)), Sequential(reset_state, self._one_gate(True))), Tanh()
        )
        return Sequential(
            fork(Identity(), gates),
            FlattenTable(),  # input, last output, reset gate, update gate
            _sum(_product(candidate, _item(4, SAdd(-1, True))), _product(_item(4), _item(2))),
        )

    def mufuru(self, operations: Sequence[str]) -> Module:
        if unknown := set(operations) - OPERATIONS.keys():
            raise ValueError(f"nn.MuFuRu knows the operations {', '.join(OPERATIONS)}, not {min(unknown)!r}")
        count, units, both = len(operations), self.units, self.inputs + self.units
        reset = Sequential(each(Linear(self.inputs, units), Linear(units, units)), CAddTable(), Sigmoid())
        features = Sequential(
            fork(_item(1), _product(_item(2), _item(3))), JoinTable(2), Linear(both, units), Sigmoid()
        )
        scores = NarrowTable(1, 2), JoinTable(2), Linear(both, count * units), View(count, units).setNumInputDims(1)
        results = NarrowTable(1, 2), fork(*(OPERATIONS[name]() for name in operations)), MapTable(Unsqueeze(1))
        return Sequential(
            fork(_item(1), _item(2), reset),
            fork(_item(2), features, Sequential(*scores, Transpose((1, 2)), SoftMax())),
            _product(Sequential(*results, JoinTable(1, 3)), _item(3)),
            Sum(1, 3),
        )
