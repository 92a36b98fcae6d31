"""torch-rnn: character-level language models. Its sequences have the batch first."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from torch7rs._engine import LongTensor, Tensor, multinomial
from torch7rs._engine import nn as kernels
from torch7rs._serial.objects import List, Object, Table, register_class
from torch7rs.nn._containers.container import Sequential
from torch7rs.nn._containers.wrappers import Decorator
from torch7rs.nn._contrib.rnn import cells
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import label_vector, positions
from torch7rs.nn._core.values import Value, items, reshaped, wrong_shape
from torch7rs.nn._criterions.base import Criterion
from torch7rs.nn._layers.linear import Linear
from torch7rs.nn._layers.lookup import LookupTable
from torch7rs.nn._layers.normalization.batch import BatchNormalization
from torch7rs.nn._layers.pointwise.activations import LogSoftMax
from torch7rs.nn._layers.pointwise.dropout import Dropout
from torch7rs.nn._layers.recurrent.layer import SequenceLayer
from torch7rs.nn._layers.recurrent.weights import TANH, lstm
from torch7rs.nn._layers.shape import View

if TYPE_CHECKING:
    from typing_extensions import Self

    from torch7rs.graph import Builder

__all__ = ["LSTM", "LanguageModel", "TemporalAdapter", "TemporalCrossEntropyCriterion", "VanillaRNN"]


class _Layer(SequenceLayer):
    _kept = ("output", "cell")
    _keeps_batch_first = True

    def __init__(self, input_dim: int, hidden_dim: int) -> None:
        super().__init__(input_dim, hidden_dim, hidden_dim)
        self._set(input_dim=input_dim, hidden_dim=hidden_dim, remember_states=False)
        self.reset()

    def _is_batch_first(self) -> bool:
        return True

    def _remembers(self) -> bool:
        return bool(self._fields.get("remember_states"))


@register_class("nn.LSTM")
class LSTM(_Layer):
    """An LSTM over `(N, T, input_dim)`. With the field `remember_states`, each pass goes on from the last."""

    _cell = lstm("ifoc")

    @classmethod
    def _class_of(cls, fields: Table) -> type[Object]:
        return cells.LSTM if cls is LSTM and "recurrentModule" in fields else cls


@register_class("nn.VanillaRNN")
class VanillaRNN(_Layer):
    """`h = tanh(x @ U + h @ V + bias)` over `(N, T, input_dim)`. With `remember_states`, each pass goes on."""

    _cell = TANH


def _merging_view() -> View:
    return View(1, 1, -1).setNumInputDims(3)


def _splitting_view() -> View:
    return View(1, -1).setNumInputDims(2)


class _Temporal(Decorator):
    """Runs the field `net`, whose views merge the batch with time and split them again."""

    _reads_own_pass = True

    def __init__(self, net: Sequential) -> None:
        Module.__init__(self)
        self._set(net=net)

    def _children(self) -> Sequence[Any]:
        return [self._fields["net"]]

    def _set_children(self, children: Sequence[Any]) -> None:
        (self._fields["net"],) = children

    def _position(self, index: int) -> str:
        return "net"

    def _positions(self) -> Iterator[tuple[str, Any]]:
        yield "net", self._fields["net"]

    def _named_children(self) -> list[tuple[str, Any]]:
        return list(self._positions())

    def _views(self) -> tuple[Sequence[View], Sequence[View]]:
        """Those that merge, and those that split."""
        raise NotImplementedError

    def _forward(self, input: Value) -> Value:
        if input.dim() < 2:
            raise wrong_shape(input, "(N, T, ...)")
        (batch, steps), (merging, splitting) = input.shape[:2], self._views()
        for view in merging:
            view.resetSize(batch * steps, -1)
        for view in splitting:
            view.resetSize(batch, steps, -1)
        return super()._forward(input)

    def lower(self, graph: Builder, input: Value) -> Value:
        (batch, steps), (merging, splitting) = input.shape[:2], self._views()
        with graph.inside(self._inner()):
            for module in self._inner()._children():
                if module in merging or module in splitting:
                    input = input.view(*([batch * steps] if module in merging else [batch, steps]), -1)
                else:
                    input = graph.call(module, input)
        return input


@register_class("nn.TemporalAdapter")
class TemporalAdapter(_Temporal):
    """Runs a `module` for batches of vectors on each step of `(N, T, D)`. As in torch-rnn, it lists no parameters."""

    def __init__(self, module: Module) -> None:
        view_in, view_out = _merging_view(), _splitting_view()
        super().__init__(Sequential().add(view_in).add(module).add(view_out))
        self._set(view_in=view_in, view_out=view_out)

    def _views(self) -> tuple[Sequence[View], Sequence[View]]:
        return [self._fields["view_in"]], [self._fields["view_out"]]

    def _learners(self) -> list[Module]:
        return []


@register_class("nn.LanguageModel")
class LanguageModel(_Temporal):
    """From `(N, T)` tokens, counted from 1, to `(N, T, V)` scores for the token after each.

    The settings are keywords or one table: `idx_to_token` (the tokens in order), `model_type` ("lstm" or "rnn"),
    `wordvec_size`, `rnn_size`, `num_layers`, `dropout` and `batchnorm`. Each pass goes on from the last, until
    `resetStates()`.
    """

    def __init__(self, kwargs: Mapping[str, Any] | None = None, /, **more: Any) -> None:
        required = {"idx_to_token", "model_type", "wordvec_size", "rnn_size", "num_layers"}
        defaults = {"dropout": 0, "batchnorm": 0}
        if unknown := more.keys() - {*required, *defaults}:  # A table is a script's options, and holds others too.
            raise TypeError(f"nn.LanguageModel has no setting {min(unknown)!r}")
        settings: dict[str, Any] = {**defaults, **(kwargs or {}), **more}
        if missing := required - settings.keys():
            raise TypeError(f"nn.LanguageModel needs the settings {', '.join(sorted(missing))}")
        if settings["model_type"] not in ("lstm", "rnn"):
            raise ValueError(f"model_type must be 'lstm' or 'rnn', not {settings['model_type']!r}")
        tokens, width, units = List(items(settings["idx_to_token"])), settings["wordvec_size"], settings["rnn_size"]
        net, layers, views_in, views_out = Sequential().add(LookupTable(len(tokens), width)), List(), List(), List()
        for depth in range(settings["num_layers"]):
            layers.append((LSTM if settings["model_type"] == "lstm" else VanillaRNN)(units if depth else width, units))
            layers[-1].remember_states = True
            net.add(layers[-1])
            if settings["batchnorm"]:
                views_in.append(_merging_view())
                views_out.append(_splitting_view())
                net.add(views_in[-1]).add(BatchNormalization(units)).add(views_out[-1])
            if settings["dropout"] > 0:
                net.add(Dropout(settings["dropout"]))
        view1, view2 = _merging_view(), _splitting_view()
        super().__init__(net.add(view1).add(Linear(units, len(tokens))).add(view2))
        self._set(**{name: settings[name] for name in ("model_type", "rnn_size", "num_layers", "dropout")})
        self._set(idx_to_token=tokens, token_to_idx=Table({token: index for index, token in enumerate(tokens, 1)}))
        self._set(vocab_size=len(tokens), wordvec_dim=width, batchnorm=int(settings["batchnorm"]), rnns=layers)
        self._set(view1=view1, view2=view2, bn_view_in=views_in, bn_view_out=views_out)

    def _views(self) -> tuple[Sequence[View], Sequence[View]]:
        fields = self._fields
        return [fields["view1"], *self._items("bn_view_in")], [fields["view2"], *self._items("bn_view_out")]

    def resetStates(self) -> Self:
        """Start the next pass from zeros."""
        return self.forget()

    def encode_string(self, text: str) -> Tensor:
        """The token of each character."""
        tokens = self._fields["token_to_idx"]
        if unknown := [character for character in text if character not in tokens]:
            raise ValueError(f"{unknown[0]!r} is not in the model's vocabulary")
        return LongTensor([tokens[character] for character in text])

    def decode_string(self, encoded: Value) -> str:
        """The text of a vector of tokens."""
        tokens, labels = self._items("idx_to_token"), label_vector(encoded)
        return "".join(tokens[index] for index in positions(labels, len(tokens), "tokens")) if labels.dim() else ""

    def sample(self, length: int = 100, start_text: str = "", temperature: float = 1, sample: bool = True) -> str:
        """`start_text`, continued to `length` characters. Without `sample`, each is the likeliest. It forgets."""
        if temperature <= 0:
            raise ValueError(f"the temperature must be positive, not {temperature}")
        tokens = unread = self.encode_string(start_text).tolist()
        self.resetStates()
        scores = Tensor(self._fields["vocab_size"])
        while len(tokens) < length:
            if unread:
                scores = self.forward(LongTensor([unread]))[0, -1]
            chances = kernels.softmax(scores.double() / temperature, 0, False)
            unread = [1 + (multinomial(chances, 1) if sample else scores.max(0)[1]).item()]
            tokens += unread
        self.resetStates()
        return self.decode_string(tokens)


@register_class("nn.TemporalCrossEntropyCriterion")
class TemporalCrossEntropyCriterion(Criterion):
    """The cross entropy of `(N, T, C)` scores for `(N, T)` classes, of which 0 is left out.

    The sum is divided by N if the field `batch_average` is set, as at first, and by T if `time_average` is.
    """

    _buffers = ("grad_logprobs", "losses")

    def __init__(self) -> None:
        super().__init__()
        self._set(lsm=Sequential().add(_merging_view()).add(LogSoftMax()).add(_splitting_view()))
        self._set(batch_average=True, time_average=False, grad_logprobs=Tensor(), losses=Tensor())

    def _terms(self, input: Tensor, target: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A row of log-probabilities for each step, and columns of its class and of its weight in the loss."""
        if input.dim() != 3:
            raise wrong_shape(input, "(N, T, C)")
        batch, steps, classes = input.shape
        if not isinstance(target, Tensor) or target.shape != (batch, steps):
            raise wrong_shape(target, f"({batch}, {steps})", "a target")
        labels = label_vector(target).clone().view(-1, 1)
        count = (batch if self._get("batch_average") else 1) * (steps if self._get("time_average") else 1)
        weights = input.new(labels.shape).copy(labels.ne(0)).div(count)
        columns = positions(labels.maskedFill(labels.eq(0), 1), classes)
        return kernels.softmax(reshaped(input, -1, classes), 1, True), columns, weights

    def _forward(self, input: Tensor, target: Tensor) -> float:
        logs, columns, weights = self._terms(input, target)
        return -float(logs.gather(1, columns).maskedFill(weights.eq(0), 0).dot(weights))

    def _backward(self, input: Tensor, target: Tensor) -> Tensor:
        logs, columns, weights = self._terms(input, target)
        slopes = logs.new(logs.shape).scatter(1, columns, weights.neg())
        return kernels.softmax_grad(logs, slopes, 1, True).view(input.shape)
