"""rnn's layers for whole sequences in one tensor, with time first unless the field `batchfirst` is set."""

from __future__ import annotations

from typing import TYPE_CHECKING

from torch7rs._engine import Tensor
from torch7rs._serial.objects import register_class
from torch7rs.nn._containers.container import Sequential
from torch7rs.nn._containers.wrappers import Decorator
from torch7rs.nn._contrib.rnn.layers import fork
from torch7rs.nn._contrib.rnn.stepping import Remembering, remembers
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.values import Value, axis
from torch7rs.nn._layers.recurrent.layer import SequenceLayer
from torch7rs.nn._layers.recurrent.passes import flipped
from torch7rs.nn._layers.recurrent.weights import GRU, lstm
from torch7rs.nn._layers.shape import Transpose
from torch7rs.nn._layers.tables.arithmetic import CAddTable

if TYPE_CHECKING:
    from typing_extensions import Self

    from torch7rs.graph import Builder, Variable


class _Fused(Remembering, SequenceLayer):
    _kept = ("_output", "cell")
    _keeps_batch_first = False

    def __init__(self, inputs: int, units: int, outputs: int) -> None:
        super().__init__(inputs, units, outputs)
        self._set(_remember="neither", batchfirst=False, maskzero=False)

    def maskZero(self) -> Self:
        """Let a step of zeros give zeros, and reset that sample's state."""
        self._set(maskzero=True)
        return self

    def _is_batch_first(self) -> bool:
        return bool(self._fields.get("batchfirst"))

    def _remembers(self) -> bool:
        return remembers(self)


@register_class("nn.SeqLSTM")
class SeqLSTM(_Fused):
    """An LSTM over `(T, N, inputsize)`, or over `[h0, x]` or `[c0, h0, x]`."""

    _cell = lstm("ifoc")

    def __init__(self, inputsize: int, hiddensize: int) -> None:
        super().__init__(inputsize, hiddensize, hiddensize)
        self._set(inputsize=inputsize, hiddensize=hiddensize, outputsize=hiddensize)
        self.reset()


@register_class("nn.SeqLSTMP")
class SeqLSTMP(SeqLSTM):
    """`SeqLSTM` whose output is projected to `outputsize` by `weightO`, before it is fed back."""

    _learned = ("weight", "bias", "weightO")

    def __init__(self, inputsize: int, hiddensize: int, outputsize: int) -> None:
        _Fused.__init__(self, inputsize, hiddensize, outputsize)
        self._set(inputsize=inputsize, hiddensize=hiddensize, outputsize=outputsize)
        self._add_parameter("weightO", hiddensize, outputsize)
        self.reset()

    def reset(self, stdv: float | None = None) -> Self:
        projection = self._fields["weightO"]
        projection.normal(0, sum(projection.shape) ** -0.5 if stdv is None else stdv)
        return super().reset(stdv)


@register_class("nn.SeqGRU")
class SeqGRU(_Fused):
    """A GRU over `(T, N, inputSize)`, or over `[h0, x]`. It resets the state before the product."""

    _cell = GRU

    def __init__(self, inputSize: int, outputSize: int) -> None:
        super().__init__(inputSize, outputSize, outputSize)
        self._set(inputSize=inputSize, outputSize=outputSize, seqLength=1, miniBatch=1)
        self.reset()


@register_class("nn.SeqReverseSequence")
class SeqReverseSequence(Module):
    """Reverses the order along the dimension `dim`."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self._set(dim=dim)

    def _forward(self, input: Tensor) -> Tensor:
        return flipped(input, axis(input, self._fields["dim"]))

    def lower(self, graph: Builder, input: Value) -> Variable:
        return graph.flip(input, axis(input, self._fields["dim"]))

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return self._forward(gradOutput)


@register_class("nn.SeqBRNN")
class SeqBRNN(Decorator):
    """A `SeqLSTM` in each direction of time. Their outputs go to `merge`, which by default adds them."""

    def __init__(self, inputDim: int, hiddenDim: int, batchFirst: bool = False, merge: Module | None = None) -> None:
        forward, backward, merge = SeqLSTM(inputDim, hiddenDim), SeqLSTM(inputDim, hiddenDim), merge or CAddTable()
        module = Sequential(fork(forward, Sequential(SeqReverseSequence(1), backward, SeqReverseSequence(1))), merge)
        if batchFirst:
            module.insert(Transpose((1, 2)), 0).add(Transpose((1, 2)))
        super().__init__(module)
        self._set(module=module, forwardModule=forward, backwardModule=backward, merge=merge, dim=1)
