"""LSTMs and GRUs as step layers. Each is defined by the network of plain layers in its `recurrentModule`.

While that network is the one that rnn builds, a sequencer runs the fused kernels over its weights instead.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import ClassVar

from torch7rs._engine import Tensor, cat, stack
from torch7rs._serial.objects import List, Table, register_class
from torch7rs.graph import Builder, Variable
from torch7rs.nn._containers.container import Step, as_module
from torch7rs.nn._contrib.rnn import networks
from torch7rs.nn._contrib.rnn.masking import MaskZero
from torch7rs.nn._contrib.rnn.stepping import AbstractRecurrent, Zeros, steps_of
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import check_gradient
from torch7rs.nn._core.values import Value, wrong_shape
from torch7rs.nn._layers.pointwise.dropout import Dropout
from torch7rs.nn._layers.recurrent import passes
from torch7rs.nn._layers.recurrent.lowering import lower_sequence
from torch7rs.nn._layers.recurrent.weights import GRU as RESET_BEFORE
from torch7rs.nn._layers.recurrent.weights import Cell, Weights, lstm

_ROUTING = {"Sequential", "ConcatTable", "ParallelTable", "gModule", "Identity", "Reshape"}
_ROUTING |= {"SelectTable", "NarrowTable", "FlattenTable", "SplitTable", "JoinTable"}


def _joined(parts: Sequence[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else cat(parts, 0)


def _stacked(sequence: Value) -> Tensor:
    return sequence if isinstance(sequence, Tensor) else stack(steps_of(sequence), 0)


def _batched(x: Value, dims: int) -> Value:
    """With a batch of one, before the last dimension, if it has fewer than `dims`."""
    return x.unsqueeze(x.dim() - 1) if x is not None and x.dim() < dims else x


class _Fusion:
    """A step layer's linear layers as the weights of one cell, with a module's backward methods over a sequence."""

    def __init__(self, layer: _Gated, linears: Sequence[Module], masks: bool) -> None:
        self.layer, self.masks, self._fields = layer, masks, layer._get("_pass", Table())
        self.of_input = [linear for linear in linears if linear._typename == "nn.Linear"]
        self.of_state = [linear for linear in linears if linear._typename == "nn.LinearNoBias"]

    def _parts(self, method: str) -> list[Sequence[Tensor]]:
        """The input's weights, the state's and the biases, or their gradients."""
        weights, biases = zip(*(getattr(linear, method)() for linear in self.of_input), strict=True)
        return [weights, [getattr(linear, method)()[0] for linear in self.of_state], biases]

    def weights(self) -> Weights:
        input, state, bias = map(_joined, self._parts("parameters"))
        return Weights(self.layer._cell, input.t(), state.t(), bias)

    def updateGradInput(self, sequence: Value, gradOutput: Value) -> Tensor:
        layer, steps, gradient = self.layer, len(sequence), _stacked(gradOutput)
        last, shape = layer._last(), sequence[0].shape[:-1]
        check_gradient(gradient, (steps, *shape, layer._fields["outputSize"]))
        record = passes.checked_record(self._fields, steps, shape[0] if shape else 1)
        later = [_batched(part, 2) for part in layer._gradient_after(last)]
        gradInput, *first = passes.backpropagate(self.weights(), record, _batched(gradient, 3), later)
        layer._pass_gradient_before(last - steps + 1, [part.view(*shape, -1) for part in first])
        record["gradInput"] = gradInput = gradInput.view(steps, *shape, -1)
        return gradInput

    def _add_gradients(self, method: str, scale: float) -> None:
        parts = self._parts(method)
        input, state, bias = totals = list(map(_joined, parts))
        passes.accumulate(Weights(self.layer._cell, input.t(), state.t(), bias), self._fields, scale)
        for pieces, total in zip(parts, totals, strict=True):
            start = 0
            for piece in pieces if len(pieces) > 1 else ():
                piece.copy(total.narrow(0, start, len(piece)))
                start += len(piece)

    def accGradParameters(self, sequence: Value, gradOutput: Value, scale: float) -> None:
        self._add_gradients("gradParameters", scale)

    def accUpdateGradParameters(self, sequence: Value, gradOutput: Value, lr: float) -> None:
        self._add_gradients("parameters", -lr)

    def backward(self, sequence: Value, gradOutput: Value, scale: float) -> Tensor:
        gradInput = self.updateGradInput(sequence, gradOutput)
        self.accGradParameters(sequence, gradOutput, scale)
        return gradInput


class _Gated(AbstractRecurrent):
    _cell: ClassVar[Cell]
    # How many of each layer compute in the network that `_cell` stands for, the linear ones aside.
    _arithmetic: ClassVar[dict[str, int]]

    def _build(self, network: Module, inputSize: int, outputSize: int, rho: int | None, p: float, mono: bool) -> None:
        AbstractRecurrent.__init__(self, network, rho or 9999)
        self._set(inputSize=inputSize, outputSize=outputSize, p=p, mono=bool(mono), zeroTensor=Tensor(), cells=Table())

    def _zero_state(self, input: Value, zeros: Zeros) -> Value:
        if input.dim() not in (1, 2):
            raise wrong_shape(input, f"({self._fields['inputSize']},) or (N, {self._fields['inputSize']})")
        return zeros(input, (*input.shape[:-1], self._fields["outputSize"]))

    def _fusion(self, evaluating: bool = False) -> _Fusion | None:
        """`None` if the network has anything that the kernels lack, such as peepholes, or dropout in training."""
        network = self._fields["recurrentModule"]
        if masks := isinstance(network, MaskZero) and network._fields["nInputDim"] == 1:
            network = network._inner()
        linears, arithmetic = [], Counter[str]()
        for module in as_module(network).listModules():
            name = module._typename.removeprefix("cudnn.").removeprefix("nn.")
            if name.startswith("Linear") and len(module.parameters()) == {"Linear": 2, "LinearNoBias": 1}.get(name):
                linears.append(module)
            elif isinstance(module, Dropout):
                if (not evaluating and module._drops()) or module._evaluation_scale() != 1:
                    return None
            elif name not in _ROUTING:
                arithmetic[name] += 1
        fusion = _Fusion(self, linears, masks)
        return fusion if arithmetic == self._arithmetic and len(fusion.of_input) == len(fusion.of_state) > 0 else None

    def _forward_sequence(self, sequence: Value) -> Value:
        if (fusion := self._fusion()) is None:
            return super()._forward_sequence(sequence)
        x, weights = _stacked(sequence), fusion.weights()
        if x.dim() not in (2, 3) or x.size(-1) != weights.input.size(0):
            raise wrong_shape(x, f"(T, {weights.input.size(0)}) or (T, N, {weights.input.size(0)})", "a sequence")
        state = [_batched(part, 2) for part in self._state_before(self._last() + 1)]
        record = passes.run(weights, _batched(x, 3), state, fusion.masks)
        last = [part.clone().view(*x.shape[1:-1], -1) for part in passes.last_state(weights, record)]
        self._advance(len(x), last, 0)
        self._set(_pass=record, output=last[0])
        return passes.after_first(record["outputs"]).view(*x.shape[:-1], -1)

    def _lower_sequence(self, graph: Builder, stacked: Value) -> Value:
        fusion = self._fusion(evaluating=True)
        if fusion is None or not isinstance(stacked, Variable):
            return super()._lower_sequence(graph, stacked)
        state = [_batched(part, 2) for part in self._given_state()]
        outputs = lower_sequence(graph, fusion.weights(), _batched(stacked, 3), state, fusion.masks)
        return outputs.view(*stacked.shape[:-1], outputs.size(2))

    def _propagate_sequence(self, sequence: Value, gradOutput: Value, step: Step) -> Value:
        if self._get("_pass") and (fusion := self._fusion(evaluating=True)):
            return step(fusion, sequence, gradOutput)
        return super()._propagate_sequence(sequence, gradOutput, step)

    def __str__(self) -> str:
        return f"{self._label}({self._fields['inputSize']} -> {self._fields['outputSize']})"


@register_class("nn.LSTM")
class LSTM(_Gated):
    """One step of an LSTM, whose gates see the cell unless `cell2gate` is off. `p` is the dropout before each gate."""

    _states = ("outputs", "cells")
    _cell = lstm("fico")
    _arithmetic: ClassVar = {"CAddTable": 5, "CMulTable": 3, "Sigmoid": 3, "Tanh": 2}

    def __init__(
        self,
        inputSize: int,
        outputSize: int | None = None,
        rho: int | None = None,
        cell2gate: bool = True,
        p: float = 0,
        mono: bool = False,
    ) -> None:
        builder = networks.Builder(inputSize, outputSize or inputSize, p, mono)
        self._build(builder.lstm(cell2gate), inputSize, builder.units, rho, p, mono)
        self._set(cell2gate=bool(cell2gate), **builder.parts)


@register_class("nn.FastLSTM")
class FastLSTM(LSTM):
    """One step of an LSTM without peepholes, whose gates go input, candidate, forget, output.

    `bn` normalises batches with `eps`, `momentum` and `affine`. In rnn, it and `usenngraph` are class fields.
    """

    _cell = lstm("icfo")
    _arithmetic: ClassVar = {"CAddTable": 2, "CMulTable": 3, "Sigmoid": 3, "Tanh": 2}

    def __init__(
        self,
        inputSize: int,
        outputSize: int | None = None,
        rho: int | None = None,
        eps: float = 1e-5,
        momentum: float = 0.1,
        affine: bool = True,
        p: float = 0,
        mono: bool = False,
        *,
        usenngraph: bool = False,
        bn: bool = False,
    ) -> None:
        builder = networks.Builder(inputSize, outputSize or inputSize, p, mono)
        normalization = (eps, momentum, affine) if bn else None
        network = builder.lstm_graph(normalization) if usenngraph or bn else builder.fast_lstm()
        self._build(network, inputSize, builder.units, rho, p, mono)
        self._set(eps=eps, momentum=momentum, affine=affine, cell2gate=True, **builder.parts)


@register_class("nn.GRU")
class GRU(_Gated):
    """One step of a GRU, which resets the state before the product. `p` is the dropout before each gate."""

    _cell = RESET_BEFORE
    _arithmetic: ClassVar = {"CAddTable": 3, "CMulTable": 3, "Sigmoid": 2, "Tanh": 1, "SAdd": 1}

    def __init__(
        self, inputSize: int, outputSize: int, rho: int | None = None, p: float = 0, mono: bool = False
    ) -> None:
        builder = networks.Builder(inputSize, outputSize, p, mono)
        self._build(builder.gru(), inputSize, outputSize, rho, p, mono)
        self._set(**builder.parts)

    def __str__(self) -> str:
        return f"{super().__str__()[:-1]}, {self._get('p', 0):.2f})"


@register_class("nn.MuFuRu")
class MuFuRu(GRU):
    """A GRU for batches that learns to choose among several `ops` for joining the state with new features."""

    def __init__(
        self, inputSize: int, outputSize: int, ops: Sequence[str] | None = None, rho: int | None = None
    ) -> None:
        ops = List(ops or networks.OPERATIONS)
        self._build(networks.Builder(inputSize, outputSize).mufuru(ops), inputSize, outputSize, rho, 0, False)
        self._set(ops=ops, num_ops=len(ops))

    def __str__(self) -> str:
        return f"{_Gated.__str__(self)} {{ {' '.join(self._items('ops'))} }}"
