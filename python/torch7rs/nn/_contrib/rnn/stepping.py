"""The bases of layers that take one step of a sequence at each call, and of the sequencers that drive them."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from operator import is_
from typing import TYPE_CHECKING, Any, ClassVar

from torch7rs._engine import Tensor, stack
from torch7rs._serial.objects import List, Table, register_class
from torch7rs.graph import Builder
from torch7rs.nn._containers.container import Router, Step, as_module
from torch7rs.nn._containers.wrappers import Decorator
from torch7rs.nn._contrib.rnn import lowering
from torch7rs.nn._contrib.rnn.masking import MaskZero, TrimZero
from torch7rs.nn._core import tree
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.values import Value, describe, entries, items, sum_nested, zeros_nested

if TYPE_CHECKING:
    from typing_extensions import Self

# The step after the one that `updateGradInput` goes back through next, and the same for `accGradParameters`.
_UPDATED, _ACCUMULATED = "updateGradInputStep", "accGradParametersStep"

# Makes zeros of a shape, in the type of a tensor or of a graph's variable.
Zeros = Callable[[Value, Sequence[int]], Value]

_in_sequence: ContextVar[bool] = ContextVar("in_sequence", default=False)


@contextmanager
def whole_sequence() -> Iterator[None]:
    """Let step layers keep their steps for a backward pass even while evaluating, since the sequence has an end."""
    token = _in_sequence.set(True)
    try:
        yield
    finally:
        _in_sequence.reset(token)


def steps_of(sequence: Value) -> Sequence[Value]:
    """The items of a list, or the slices of a tensor with time first."""
    if not (steps := entries(sequence, None, "steps")):
        raise ValueError("expected a sequence of at least one step")
    return steps


def in_kind(steps: Value, like: Value) -> Value:
    """A sequence as a tensor if `like` is one, and otherwise as a list."""
    if not isinstance(like, Tensor):
        return List(steps)
    if isinstance(steps, Tensor):
        return steps
    return None if steps[0] is None else stack(steps, 0)


def remembers(layer: Module) -> bool:
    """Whether the field `_remember` covers the layer's mode."""
    return layer._get("_remember") in ("both", "train" if layer._get("train", True) else "eval")


class Remembering(Module):
    """A module that starts each sequence anew, unless it is told to remember."""

    _trains_by_default = True

    def _mode_matters(self) -> bool:
        return self._get("_remember") in ("train", "eval")

    def remember(self, remember: str = "both") -> Self:
        """Go on from the last sequence's state in the mode "train" or "eval", in "both" or in "neither"."""
        if remember not in ("both", "train", "eval", "neither"):
            raise ValueError(f"remember takes 'both', 'train', 'eval' or 'neither', not {remember!r}")
        self._set(_remember=remember)
        return self

    def training(self) -> Self:
        if not self._get("train", True):
            self.forget()
        return super().training()

    def evaluate(self) -> Self:
        if self._get("train", True):
            self.forget()
        return super().evaluate()


@register_class("nn.AbstractSequencer")
class AbstractSequencer(Remembering, Decorator):
    """The base of modules that run step layers through a whole sequence."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._set(output=Table(), gradInput=Table())

    def _set_children(self, children: Sequence[Any]) -> None:
        super()._set_children(children)
        self._set(module=next(iter(children), None))


def step_layers(module: Any) -> Iterator[AbstractRecurrent]:
    """The outermost step layers that take one step for each call of `module`."""
    if isinstance(module, AbstractRecurrent):
        yield module
    elif not isinstance(module, AbstractSequencer):
        for child in as_module(module)._children():
            yield from step_layers(child)


def _tied(module: Module) -> list[Tensor]:
    """The tensors that are the same at every step: parameters, their gradients, and running statistics."""
    constants = (inner._get(name) for inner in map(as_module, module.listModules()) for name in inner._constants)
    return [*module.parameters(), *module.gradParameters(), *(x for x in constants if x is not None)]


def step_clone(module: Any) -> Any:
    """A copy to hold another step's activations. What is learned is the very same, and so are the step layers."""
    shared = [*_tied(as_module(module)), *step_layers(module)]
    return copy.deepcopy(module, {id(part): part for part in shared})


@register_class("nn.AbstractRecurrent")
class AbstractRecurrent(Router):
    """The base of step layers: each `forward` takes the next step, until `forget()` starts a new sequence.

    Each `backward` goes back one step, from the last, through at most `rho` of them. Steps count from 1.
    """

    # For each part of the state: the fields that hold it and its gradient by step, and those in which a user may give
    # the first state and the last one's gradient, and find the first one's.
    _states: ClassVar[tuple[str, ...]] = ("outputs",)
    _state_gradients = ("gradOutputs", "gradCells")
    _given = ("userPrevOutput", "userPrevCell")
    _given_gradients = ("userNextGradOutput", "userNextGradCell")
    _first_gradients = ("userGradPrevOutput", "userGradPrevCell")
    _reads_own_pass = True
    _buffers = ("_gradOutputs", "cell", "zeroTensor", "gradPrevOutput")

    def __init__(self, recurrentModule: Module, rho: int) -> None:
        super().__init__()
        if rho < 1:
            raise ValueError(f"{self._label}: rho must be at least 1, not {rho}")
        self._set(rho=rho, _gradOutputs=Table())
        self.add(recurrentModule)
        self._restart()

    def _set_children(self, children: Sequence[Any]) -> None:
        super()._set_children(children)
        self._set(recurrentModule=children[0], module=children[0] if "module" in self else None)
        self._drop_clones()

    def forget(self) -> Self:
        self._restart()
        return super().forget()

    def _restart(self) -> None:
        histories = (*self._states, *self._state_gradients, "gradInputs")
        self._set(step=1, _pass=None, **{name: Table() for name in histories})

    def maxBPTTstep(self, rho: int) -> Self:
        """Set how many steps this layer, and those inside it, can go back through."""
        self._set(rho=rho)
        for layer in self._inner_layers():
            layer.maxBPTTstep(rho)
        return self

    def _inner_layers(self) -> Iterator[AbstractRecurrent]:
        return (layer for child in self._children() for layer in step_layers(child))

    def maskZero(self, nInputDim: int) -> Self:
        """Let a sample of zeros, with `nInputDim` dimensions, give zeros and reset its state."""
        self._set_children([MaskZero(self._fields["recurrentModule"], nInputDim)])
        return self

    def trimZero(self, nInputDim: int) -> Self:
        """`maskZero` that leaves those samples out of the computation."""
        self._set_children([TrimZero(self._fields["recurrentModule"], nInputDim)])
        return self

    def training(self) -> Self:
        if self._get("train") is not True:
            self._drop_clones()
        return super().training()

    def evaluate(self) -> Self:
        if self._get("train") is not False:
            self._drop_clones()
        return super().evaluate()

    def clearState(self) -> Self:
        self._restart()
        super().clearState()
        self._drop_clones()
        return self

    def getHiddenState(self, step: int | None = None) -> Value:
        """The output of a step, by default the last; for an LSTM, that and the cell. Step 0 is what comes first."""
        return self._bare(self._at(self._states, self._last() if step is None else step))

    def setHiddenState(self, step: int | None, hiddenState: Value) -> None:
        """Replace what `getHiddenState(step)` gives."""
        self._set_at(self._states, self._last() if step is None else step, self._listed(hiddenState))

    def getGradHiddenState(self, step: int) -> Value:
        """After going back through the later steps, the gradient of `getHiddenState(step)`."""
        return self._bare(self._at(self._state_gradients, step))

    def setGradHiddenState(self, step: int, gradHiddenState: Value) -> None:
        """Before going back, give the gradient that the last step's state has from elsewhere."""
        self._set_at(self._state_gradients, step, self._listed(gradHiddenState))

    def _last(self) -> int:
        """The number of steps taken."""
        return int(self._get("step", 1)) - 1

    def _bare(self, parts: Sequence[Value]) -> Value:
        return parts[0] if len(self._states) == 1 else List(parts)

    def _listed(self, state: Value) -> Sequence[Value]:
        return [state] if len(self._states) == 1 else entries(state, len(self._states), "states")

    def _history(self, name: str) -> Table:
        """A field that holds a value for each of the last steps."""
        if not isinstance(self._fields.get(name), MutableMapping):
            self._fields[name] = Table(enumerate(self._items(name), 1))
        history: Table = self._fields[name]  # Read anew, since Lua keeps its own copy of a table.
        return history

    def _at(self, names: Sequence[str], step: int, overrides: Sequence[str] = ()) -> list[Value]:
        parts = [self._history(name).get(step) for name in names[: len(self._states)]]
        return [self._get(name, part) for name, part in zip(overrides, parts, strict=False)] or parts

    def _set_at(self, names: Sequence[str], step: int, parts: Sequence[Value]) -> None:
        for name, part in zip(names, parts, strict=False):
            self._history(name)[step] = part

    def _state_before(self, step: int) -> list[Value]:
        """What `step` goes on from, with `None` for zeros."""
        return self._at(self._states, step - 1, self._given if step == 1 else ())

    def _gradient_after(self, step: int) -> list[Value]:
        """What the state of `step` has received from later ones, with `None` for zeros."""
        return self._at(self._state_gradients, step, self._given_gradients if step == self._last() else ())

    def _pass_gradient_before(self, step: int, parts: Sequence[Value]) -> None:
        self._set_at(self._state_gradients, step - 1, parts)
        if step == 1:
            self._fields.update(zip(self._first_gradients, parts, strict=False))

    def _advance(self, steps: int, state: Sequence[Value], depth: int) -> None:
        """Record the `state` after so many more `steps`, of which the last `depth` can be gone back through."""
        last = self._last() + steps
        self._set_at(self._states, last, state)
        for history in map(self._history, self._states):
            while (oldest := next(iter(history))) < last - depth:
                del history[oldest]
        self._fields.update({name: Table() for name in (*self._state_gradients, "gradInputs")})
        self._set(step=last + 1, _depth=depth, _pass=None, **{_UPDATED: None, _ACCUMULATED: None})

    def _drop_clones(self) -> None:
        """A file's `sharedClones` are never run: they stop sharing as soon as the parameters move."""
        self._set(sharedClones=List([self._fields["recurrentModule"]]), _clones=None)

    def _clones(self, checks: bool = False) -> Table:
        """What is copied from `recurrentModule`. With `checks`, it goes if a parameter has since been replaced."""
        clones: Table | None = self._fields.get("_clones")
        if clones is None or checks:
            learned, known = _tied(self), items(clones and clones["learned"])
            if clones is None or len(known) != len(learned) or not all(map(is_, known, learned)):
                self._drop_clones()
                self._fields["_clones"] = Table(learned=List(learned))
        current: Table = self._fields["_clones"]
        return current

    def _module_at(self, step: int, depth: int) -> Any:
        """The module that holds this step's activations, in a ring of `depth`."""
        module, place = self._fields["recurrentModule"], (step - 1) % depth
        if not place:
            return module
        clones = self._clones(checks=place == 1)
        if place not in clones:
            clones[place] = step_clone(module)
        return clones[place]

    def _zero_state(self, input: Value, zeros: Zeros) -> Value:
        """A part of the state before the first step."""
        raise NotImplementedError

    def _feeds_back(self, step: int) -> bool:
        """Whether the module takes the last state after the input."""
        return True

    def _arguments(self, step: int, input: Value) -> Value:
        if not self._feeds_back(step):
            return input
        return self._with_state(input, self._state_before(step), lambda like, shape: like.new(*shape))

    def _with_state(self, input: Value, state: Sequence[Value], zeros: Zeros) -> list[Value]:
        return [input, *(self._zero_state(input, zeros) if part is None else part for part in state)]

    def _position(self, index: int) -> str:
        return "recurrentModule"

    def _forward(self, input: Value) -> Value:
        step = self._last() + 1
        depth = self._fields["rho"] if self._get("train", True) or _in_sequence.get() else 1
        state = self._listed(self._run(0, self._module_at(step, depth), self._arguments(step, input)))
        self._advance(1, state, depth)
        return state[0]

    def lower(self, graph: Builder, input: Value) -> Value:
        module = self._fields["recurrentModule"]
        if not self._feeds_back(1):
            return graph.call(module, input)
        states = lowering.states_in(graph)
        last = states.get(self) or self._given_state()
        arguments = self._with_state(input, last, lambda like, shape: lowering.zeros(graph, like, shape))
        states[self] = list(self._listed(graph.call(module, arguments)))
        return states[self][0]

    def _given_state(self) -> list[Value]:
        """What a graph starts from, with `None` for zeros. It never remembers."""
        return [self._get(name) for name in self._given[: len(self._states)]]

    def _lower_sequence(self, graph: Builder, stacked: Value) -> Value:
        """The outputs of all steps, stacked like the inputs."""
        return lowering.scan(graph, self, stacked)

    def _step_to_undo(self) -> int:
        step: int = self._get(_UPDATED, self._last() + 1) - 1
        if step < 1 or step <= self._last() - self._get("_depth", 0):
            raise ValueError(
                "there is no step left to go back through: each backward needs a forward, "
                "of which the last rho are kept in training, and one in evaluation"
            )
        return step

    def _propagate(self, input: Value, gradOutput: Value, step: Step) -> Value:
        now = self._step_to_undo()
        module, later = self._module_at(now, self._fields["_depth"]), self._gradient_after(now)
        for layer in step_layers(module):
            layer._show(self._last() - now)
        cells = zip(later[1:], self._at(self._states, now)[1:], strict=True)
        gradients = [sum_nested([gradOutput, later[0]]), *(zeros_nested(x) if dx is None else dx for dx, x in cells)]
        gradInput = self._step(step, 0, module, self._arguments(now, input), self._bare(gradients))
        if self._feeds_back(now):
            gradInput, *earlier = items(gradInput)
            self._pass_gradient_before(now, earlier)
        self._fields[_UPDATED] = now
        self._fields["gradInput"] = self._history("gradInputs")[now] = gradInput
        return gradInput

    def _show(self, steps_ago: int) -> None:
        """Put an earlier step's results where the container around this layer looks for them."""
        step = self._last() - steps_ago
        self._fields.update(output=self._history("outputs").get(step), gradInput=self._history("gradInputs").get(step))

    def _accumulate(self, method: str, input: Value, gradOutput: Value, factor: float) -> None:
        fields = self._fields
        updated, fields[_UPDATED] = fields.get(_UPDATED), fields.get(_ACCUMULATED)
        try:
            super()._accumulate(method, input, gradOutput, factor)
        finally:
            fields[_ACCUMULATED], fields[_UPDATED] = fields[_UPDATED], updated

    def _rewind(self) -> None:
        """Let the next backward pass start from the last step again."""
        self._set(**{_UPDATED: None, _ACCUMULATED: None})
        for layer in self._inner_layers():
            layer._rewind()

    def _forward_sequence(self, sequence: Value) -> Value:
        """The outputs of many steps, as a list or a tensor."""
        return [self.updateOutput(x) for x in steps_of(sequence)]

    def _propagate_sequence(self, sequence: Value, gradOutput: Value, step: Step) -> Value:
        steps, gradients = steps_of(sequence), steps_of(gradOutput)
        if len(steps) != len(gradients):
            raise ValueError(f"expected a gradient for each of {len(steps)} steps, got {describe(gradOutput)}")
        self._rewind()
        return [step(self, *pair) for pair in zip(reversed(steps), reversed(gradients), strict=True)][::-1]

    def __str__(self) -> str:
        return f"{self._label} @ {tree.texts_of([self._fields['recurrentModule']])[0]}"
