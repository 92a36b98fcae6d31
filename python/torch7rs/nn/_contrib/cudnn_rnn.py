"""cudnn's recurrent layers. The fields `mode` and `numDirections` say what one computes, whatever its class."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar

from torch7rs._engine import Tensor, cat, stack
from torch7rs._serial.objects import List, Table, register_class
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import check_gradient
from torch7rs.nn._core.values import Value, wrong_shape
from torch7rs.nn._layers.recurrent import passes
from torch7rs.nn._layers.recurrent.lowering import lower_layer
from torch7rs.nn._layers.recurrent.weights import GRU_RESET_AFTER, RELU, TANH, Cell, Weights, lstm

if TYPE_CHECKING:
    from typing_extensions import Self

    from torch7rs.graph import Builder, Variable

_CELLS = {
    "CUDNN_LSTM": lstm("ifco"),
    "CUDNN_GRU": GRU_RESET_AFTER,
    "CUDNN_RNN_TANH": TANH,
    "CUDNN_RNN_RELU": RELU,
}


def _in_direction(sequence: Tensor, direction: int) -> Tensor:
    return passes.flipped(sequence) if direction else sequence


@register_class("cudnn.RNN")
class RNN(Module):
    """`numLayers` recurrent layers over `(T, N, inputSize)`, or `(N, T, inputSize)` with `batchFirst`.

    `dropout` acts between the layers in training. The first state is in the fields `hiddenInput` and `cellInput`, or
    with `rememberStates` it is the last one, from `hiddenOutput` and `cellOutput`. This class's own cell is ReLU.
    """

    _mode: ClassVar[str] = "CUDNN_RNN_RELU"
    _directions: ClassVar[int] = 1
    _has_modes = _reads_own_pass = True
    _buffers = ("_passes", "_input", "_gradOutput", "reserve", "dropoutStates")

    def __init__(
        self,
        inputSize: int,
        hiddenSize: int,
        numLayers: int,
        batchFirst: bool = False,
        dropout: float = 0,
        rememberStates: bool = False,
    ) -> None:
        super().__init__()
        if min(inputSize, hiddenSize, numLayers) < 1 or not 0 <= dropout < 1:
            raise ValueError(f"{self._label} needs positive sizes and 0 <= dropout < 1")
        self._set(inputSize=inputSize, hiddenSize=hiddenSize, numLayers=numLayers, numDirections=self._directions)
        self._set(batchFirst=bool(batchFirst), dropout=dropout, rememberStates=bool(rememberStates), train=True)
        self._set(mode=self._mode, bidirectional=f"CUDNN_{'UNI' if self._directions == 1 else 'BI'}DIRECTIONAL")
        self._set(datatype="CUDNN_DATA_FLOAT", inputMode="CUDNN_LINEAR_INPUT", seed=0x01234567, sync=True)
        self._set(seqLength=1, miniBatch=1, inputPacked=False, reserve=Tensor())
        self._set(hiddenOutput=Tensor(), cellOutput=Tensor(), gradHiddenInput=Tensor(), gradCellInput=Tensor())
        self._add_parameter("weight", sum(self._lengths()))
        self.reset()

    def reset(self, stdv: float | None = None) -> Self:
        """Draw the parameters anew, uniformly within `stdv`."""
        bound = self._fields["hiddenSize"] ** -0.5 if stdv is None else stdv
        self._fields["weight"].uniform(-bound, bound)
        return self

    def resetStates(self) -> Self:
        """Start the next sequence from zeros."""
        empty = self._fields["weight"].new
        self._set(hiddenInput=None, cellInput=None, gradHiddenOutput=None, gradCellOutput=None)
        self._set(hiddenOutput=empty(), cellOutput=empty())
        return self

    def forget(self) -> Self:
        return self.resetStates() if self._get("rememberStates") else self

    def weights(self) -> list[list[Tensor]]:
        """For each layer and direction, views of each gate's matrix for the input, and then of each for the state."""
        return [self._by_gate(each.input.t(), each.state.t()) for each in self._arranged(self._fields["weight"])]

    def biases(self) -> list[list[Tensor]]:
        """Views of the bias that goes with each of `weights()`."""
        return [self._by_gate(each.bias, each.state_bias) for each in self._arranged(self._fields["weight"])]

    def _by_gate(self, *parameters: Value) -> list[Tensor]:
        return [gate for parameter in parameters for gate in parameter.view(self._cell().gates, -1)]

    def _mode_matters(self) -> bool:
        return bool(self._get("dropout")) and self._fields["numLayers"] > 1

    def _cell(self) -> Cell:
        mode, input_mode = self._fields["mode"], self._get("inputMode", "CUDNN_LINEAR_INPUT")
        if mode not in _CELLS or input_mode != "CUDNN_LINEAR_INPUT":
            raise ValueError(f"expected one of {', '.join(_CELLS)} with a linear input, got {mode!r}, {input_mode!r}")
        return _CELLS[mode]

    def _lengths(self) -> Iterator[int]:
        """The parts of `weight`: two matrices for each layer and direction, and after all of those two biases each."""
        layers, directions, units = self._fields["numLayers"], self._get("numDirections", 1), self._fields["hiddenSize"]
        width = self._cell().gates * units
        for nth in range(layers * directions):
            yield width * (self._fields["inputSize"] if nth < directions else directions * units)
            yield width * units
        for _ in range(2 * layers * directions):
            yield width

    def _arranged(self, flat: Tensor) -> list[Weights]:
        cell, parts, start = self._cell(), [], 0
        for length in self._lengths():
            if flat.dim() != 1 or start + length > flat.size(0):
                raise ValueError(f"a weight of shape {tuple(flat.shape)} is too small for the layers")
            parts.append(flat.narrow(0, start, length))
            start += length
        half = len(parts) // 2
        matrices = [part.view(cell.gates * self._fields["hiddenSize"], -1).t() for part in parts[:half]]
        return [Weights(cell, *matrices[at : at + 2], *parts[half + at : half + at + 2]) for at in range(0, half, 2)]

    def _time_first(self, sequence: Tensor) -> Tensor:
        return sequence.transpose(0, 1) if self._get("batchFirst") else sequence

    def _sequence(self, input: Value) -> Tensor:
        width = self._fields["inputSize"]
        if input.dim() != 3 or input.size(2) != width:
            raise wrong_shape(input, f"(N, T, {width})" if self._get("batchFirst") else f"(T, N, {width})")
        return self._time_first(input)

    def _state_shape(self, batch: int) -> tuple[int, int, int]:
        return self._fields["numLayers"] * self._get("numDirections", 1), batch, self._fields["hiddenSize"]

    def _states(self, names: tuple[str, str], batch: int) -> list[list[Tensor | None]]:
        """For each layer and direction, its part of the two fields."""
        shape, parts = self._state_shape(batch), [self._fields.get(name) for name in names[: self._cell().states]]
        for name, part in zip(names, parts, strict=False):
            if part is not None and part.shape != shape:
                raise wrong_shape(part, str(shape), f"a {name}")
        return [[None if part is None else part[nth] for part in parts] for nth in range(shape[0])]

    def _set_states(self, names: tuple[str, str], states: Sequence[Sequence[Tensor]]) -> None:
        self._fields.update(zip(names, (stack(parts, 0) for parts in zip(*states, strict=True)), strict=False))

    def _forward(self, input: Tensor) -> Tensor:
        x, directions, kept = self._sequence(input), self._get("numDirections", 1), 1 - self._get("dropout", 0)
        if self._get("rememberStates"):
            for first, last in (("hiddenInput", "hiddenOutput"), ("cellInput", "cellOutput")):
                state = self._get(last, Tensor())
                self._set(**{first: state if state.shape == self._state_shape(x.size(1)) else None})
        layers, records = self._arranged(self._fields["weight"]), List()
        states = self._states(("hiddenInput", "cellInput"), x.size(1))
        for nth in range(0, len(layers), directions):
            noise = x.new(x.shape).bernoulli(kept).div(kept) if nth and kept < 1 and self._in_training() else None
            x, outputs = x if noise is None else x * noise, []
            for direction in range(directions):
                record = passes.run(layers[nth + direction], _in_direction(x, direction), states[nth + direction])
                outputs.append(_in_direction(passes.after_first(record["outputs"]), direction))
                record["noise"] = noise
                records.append(record)
            x = cat(outputs, 2) if directions > 1 else outputs[0]
        self._set(_passes=records)
        self._set_states(("hiddenOutput", "cellOutput"), list(map(passes.last_state, layers, records)))
        return self._time_first(x).contiguous()

    def lower(self, graph: Builder, input: Variable) -> Variable:
        layers, directions = self._arranged(self._fields["weight"]), self._get("numDirections", 1)
        names = () if self._get("rememberStates") else ("hiddenInput", "cellInput")[: self._cell().states]
        for nth in range(0, len(layers), directions):
            if nth and self._get("dropout"):
                input = graph.dropout(input, self._fields["dropout"])
            state = [None if part is None else part.narrow(0, nth, directions) for part in map(self._get, names)]
            input = lower_layer(graph, layers[nth : nth + directions], input, state, bool(self._get("batchFirst")))
        return input

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        (steps, batch, _), directions = self._sequence(input).shape, self._get("numDirections", 1)
        layers, records = self._arranged(self._fields["weight"]), self._items("_passes")
        passes.checked_record(records[0] if records else None, steps, batch)
        check_gradient(gradOutput, (*input.shape[:2], directions * self._fields["hiddenSize"]))
        gradient, last = self._time_first(gradOutput), self._states(("gradHiddenOutput", "gradCellOutput"), batch)
        first: list[Sequence[Tensor]] = [()] * len(layers)
        for nth in reversed(range(0, len(layers), directions)):
            terms = []
            for direction, share in enumerate(gradient.chunk(directions, 2)):
                at, share = nth + direction, _in_direction(share, direction)
                term, *first[at] = passes.backpropagate(layers[at], records[at], share, last[at])
                terms.append(_in_direction(term, direction))
            gradient = terms[0].add(terms[1]) if directions > 1 else terms[0]
            if (noise := records[nth].get("noise")) is not None:
                gradient.cmul(noise)
        self._set_states(("gradHiddenInput", "gradCellInput"), first)
        return self._time_first(gradient).contiguous()

    def accGradParameters(self, input: Tensor, gradOutput: Tensor, scale: float = 1) -> None:
        layers = self._arranged(self._gradient("weight"))
        for gradients, record in zip(layers, self._items("_passes") or [Table()], strict=True):
            passes.accumulate(gradients, record, scale)

    def __str__(self) -> str:
        fields = self._fields
        return f"{self._label}({fields['inputSize']} -> {fields['hiddenSize']}, {fields['numLayers']} layers)"


@register_class("cudnn.RNNReLU")
class RNNReLU(RNN):
    """`RNN` with ReLU."""


@register_class("cudnn.RNNTanh")
class RNNTanh(RNN):
    """`RNN` with tanh."""

    _mode = "CUDNN_RNN_TANH"


@register_class("cudnn.LSTM")
class LSTM(RNN):
    """`RNN` with LSTM cells."""

    _mode = "CUDNN_LSTM"


@register_class("cudnn.GRU")
class GRU(RNN):
    """`RNN` with GRU cells, whose reset gate acts after the state's product."""

    _mode = "CUDNN_GRU"


@register_class("cudnn.BLSTM")
class BLSTM(LSTM):
    """`LSTM` in both directions of time. Each layer's two outputs are joined."""

    _directions = 2


@register_class("cudnn.BGRU")
class BGRU(GRU):
    """`GRU` in both directions of time. Each layer's two outputs are joined."""

    _directions = 2
