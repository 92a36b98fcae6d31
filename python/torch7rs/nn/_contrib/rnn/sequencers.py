"""Modules that run step layers through a whole sequence: a list, or a tensor with time first."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from torch7rs._engine import Tensor
from torch7rs._serial.objects import List, Table, register_class
from torch7rs.graph import Builder, Variable
from torch7rs.nn._containers.container import Sequential, Step
from torch7rs.nn._contrib.rnn import lowering
from torch7rs.nn._contrib.rnn.layers import fork
from torch7rs.nn._contrib.rnn.stepping import (
    AbstractRecurrent,
    AbstractSequencer,
    in_kind,
    remembers,
    steps_of,
    whole_sequence,
)
from torch7rs.nn._contrib.rnn.steps import as_step_layer
from torch7rs.nn._core import tree
from torch7rs.nn._core.errors import locate
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.values import Value, describe, entries, items, sum_nested, zeros_nested
from torch7rs.nn._layers.tables.sequences import ReverseTable, ZipTable, stack_steps, unstack_steps
from torch7rs.nn._layers.tables.structure import JoinTable

if TYPE_CHECKING:
    from typing_extensions import Self


@register_class("nn.Sequencer")
class Sequencer(AbstractSequencer):
    """Runs `module` on each step of a list, or of a tensor with time first, and answers in kind.

    Each sequence starts anew unless `remember` says otherwise.
    """

    _buffers = ("_output", "tableoutput", "tablegradinput")

    def __init__(self, module: Module) -> None:
        super().__init__(as_step_layer(module))
        self._set(_remember="neither", _output=Table(), tableoutput=Table(), tablegradInput=Table())

    def _layer(self) -> AbstractRecurrent:
        """Early versions of rnn saved a plain module bare."""
        if not isinstance(self._inner(), AbstractRecurrent):
            self._set_children([as_step_layer(self._inner())])
        layer: AbstractRecurrent = self._inner()
        return layer

    def _forward(self, input: Value) -> Value:
        layer, sequence = self._layer(), input if isinstance(input, Tensor) and input.dim() else steps_of(input)
        if not remembers(self):
            layer.forget()
        try:
            with whole_sequence():
                return in_kind(layer.maxBPTTstep(len(sequence))._forward_sequence(sequence), input)
        except Exception as error:
            raise locate(error, layer, input, self._position(0)) from error.__cause__

    def lower(self, graph: Builder, input: Value) -> Value:
        layer, stacked = self._layer(), stack_steps(graph, input)
        with graph.inside(layer):
            outputs = layer._lower_sequence(graph, stacked)
        return outputs if isinstance(input, Variable) else unstack_steps(outputs)

    def _propagate(self, input: Value, gradOutput: Value, step: Step) -> Value:
        sequence = input if isinstance(input, Tensor) else steps_of(input)
        return in_kind(self._layer()._propagate_sequence(sequence, gradOutput, step), input)


@register_class("nn.Repeater")
class Repeater(Sequencer):
    """Runs `module` for `rho` steps on the same input, and gives the list of its outputs."""

    def __init__(self, module: Module, rho: int) -> None:
        super().__init__(module)
        self.maxBPTTstep(rho)

    def maxBPTTstep(self, rho: int) -> Self:
        """Change the number of steps."""
        self._set(rho=rho)
        self._layer().maxBPTTstep(rho)
        return self

    def _forward(self, input: Value) -> Value:
        self.forget()
        return super()._forward([input] * self._fields["rho"])

    def lower(self, graph: Builder, input: Value) -> Value:
        return super().lower(
            graph, unstack_steps(input, lambda x: x.unsqueeze(0).expand(self._fields["rho"], *x.shape))
        )

    def _propagate(self, input: Value, gradOutput: Value, step: Step) -> Value:
        return sum_nested(super()._propagate([input] * self._fields["rho"], gradOutput, step))


def _directions(forward: Module, backward: Module | None, merge: Module | int | None) -> dict[str, Module]:
    if not isinstance(merge, Module):
        merge = JoinTable(1, merge or 1)
    return {"forwardModule": forward, "backwardModule": backward or forward.clone().reset(), "mergeModule": merge}


def _backwards(sequencer: Module) -> Module:
    return Sequential(ReverseTable(), sequencer, ReverseTable())


@register_class("nn.BiSequencer")
class BiSequencer(AbstractSequencer):
    """Runs `forward` through a list and `backward` through its reverse, and gives `merge` of each step's two outputs.

    `backward` is by default like `forward`, with new weights. `merge` may be the dimensions of a sample to join.
    """

    def __init__(self, forward: Module, backward: Module | None = None, merge: Module | int | None = None) -> None:
        parts = _directions(forward, backward, merge)
        fwdSeq, bwdSeq, mergeSeq = map(Sequencer, parts.values())
        super().__init__(Sequential(fork(fwdSeq, _backwards(bwdSeq)), ZipTable(), mergeSeq))
        self._set(**parts, fwdSeq=fwdSeq, bwdSeq=bwdSeq, mergeSeq=mergeSeq)


@register_class("nn.BiSequencerLM")
class BiSequencerLM(AbstractSequencer):
    """`BiSequencer` for language models: a step's output is made from all the other steps, and not from its own."""

    _buffers = ("_fwdOutput", "_bwdOutput", "_mergeInput", "_mergeGradInput", "_fwdGradInput", "_bwdGradInput")

    def __init__(self, forward: Module, backward: Module | None = None, merge: Module | int | None = None) -> None:
        parts = _directions(forward, backward, merge)
        forward, backward, merge = parts.values()
        fwdSeq, bwdSeq = (Sequencer(m) if isinstance(m, AbstractRecurrent) else m for m in (forward, backward))
        mergeSeq = Sequencer(merge)
        super().__init__(fwdSeq)
        self._set_children([fwdSeq, _backwards(bwdSeq), Sequential(ZipTable(), mergeSeq)])
        self._set(**parts, fwdSeq=fwdSeq, bwdSeq=bwdSeq, mergeSeq=mergeSeq)

    def _set_children(self, children: Sequence[Any]) -> None:
        self._set_items("modules", children)
        self._fields.update(zip(("_fwd", "_bwd", "_merge"), children, strict=False))

    def _forward(self, input: Value) -> Value:
        steps, (forward, backward, merge) = list(entries(input, None, "steps")), self._children()
        if len(steps) < 2:
            raise ValueError(f"expected at least 2 steps, got {describe(input)}")
        before, after = items(self._run(0, forward, steps[:-1])), items(self._run(1, backward, steps[1:]))
        sides = List([List([zeros_nested(before[0]), *before]), List([*after, zeros_nested(after[0])])])
        self._set(_mergeInput=sides)
        return self._run(2, merge, sides)

    def lower(self, graph: Builder, input: Value) -> Value:
        stacked, (forward, backward, merge) = stack_steps(graph, input), self._children()

        def side(module: Module, skipped: int) -> Value:
            def padded(y: Variable) -> Variable:
                edge = lowering.zeros(graph, y, y.resized(0, 1))
                return graph.concat([y, edge] if skipped else [edge, y], 0)

            outputs = graph.call(module, unstack_steps(stacked, lambda x: x.narrow(0, skipped, x.size(0) - 1)))
            return unstack_steps(stack_steps(graph, outputs), padded)

        return graph.call(merge, [side(forward, 0), side(backward, 1)])

    def _propagate(self, input: Value, gradOutput: Value, step: Step) -> Value:
        steps, (forward, backward, merge) = list(entries(input, None, "steps")), self._children()
        before, after = map(items, items(self._step(step, 2, merge, self._fields["_mergeInput"], gradOutput)))
        early = items(self._step(step, 0, forward, steps[:-1], list(before[1:])))
        late = items(self._step(step, 1, backward, steps[1:], list(after[:-1])))
        return in_kind([sum_nested(pair) for pair in zip([*early, None], [None, *late], strict=True)], input)

    def __str__(self) -> str:
        texts = zip(("  fwd  ", "  bwd  ", " merge "), tree.texts_of(self._children()), strict=False)
        return tree.block(self._label, [f"({name}): {text}" for name, text in texts])


@register_class("nn.RecurrentAttention")
class RecurrentAttention(AbstractSequencer):
    """For `nStep` steps, `action` looks at the last output and `rnn` takes `[input, that action]`. Gives the outputs.

    The first action sees zeros of `hiddenSize`. With the field `forwardActions`, each step gives `[output, action]`.
    """

    _buffers = ("actions", "gradHidden", "_outputs")

    def __init__(self, rnn: Module, action: Module, nStep: int, hiddenSize: Sequence[int]) -> None:
        super().__init__(rnn)
        self._set_children([as_step_layer(rnn), as_step_layer(action)])
        self._set(nStep=nStep, hiddenSize=List(items(hiddenSize)), forwardActions=False, gradInput=Tensor())
        self._set(actions=Table(), gradHidden=Table())

    def _set_children(self, children: Sequence[Any]) -> None:
        self._set_items("modules", children)
        self._fields.update(zip(("rnn", "action"), children, strict=False))

    def _attend(self, run: Callable[[int, Any, Value], Value], input: Value, zeros: Value) -> tuple[List, List]:
        """The outputs, after those `zeros`, and the actions."""
        (rnn, action), outputs, actions = self._children(), List([zeros]), List()
        for _ in range(self._fields["nStep"]):
            actions.append(run(1, action, outputs[-1]))
            outputs.append(run(0, rnn, [input, actions[-1]]))
        return outputs, actions

    def _forward(self, input: Tensor) -> Value:
        for layer in self._children():
            layer.forget().maxBPTTstep(self._fields["nStep"])
        with whole_sequence():
            outputs, actions = self._attend(self._run, input, input.new(input.size(0), *self._items("hiddenSize")))
        self._set(_outputs=outputs, actions=actions)
        return self._result(outputs, actions)

    def lower(self, graph: Builder, input: Variable) -> Value:
        zeros = lowering.zeros(graph, input, (input.size(0), *self._items("hiddenSize")))
        with lowering.stepping(graph, {}):
            return self._result(*self._attend(lambda _, layer, x: graph.call(layer, x), input, zeros))

    def _result(self, outputs: List, actions: List) -> Value:
        return List(map(List, zip(outputs[1:], actions, strict=True)) if self._get("forwardActions") else outputs[1:])

    def _propagate(self, input: Tensor, gradOutput: Value, step: Step) -> Value:
        (rnn, action), outputs, actions = self._children(), self._items("_outputs"), self._items("actions")
        if not outputs:
            raise ValueError("forward must run before backward")
        rnn._rewind()
        action._rewind()
        terms, later = [], None
        for now, given in reversed(list(enumerate(entries(gradOutput, len(actions), "gradients")))):
            # An action learns from its reward, so it gets no gradient through `rnn`.
            of_output, of_action = items(given) if self._get("forwardActions") else (given, zeros_nested(actions[now]))
            terms.append(items(self._step(step, 0, rnn, [input, actions[now]], sum_nested([of_output, later])))[0])
            later = self._step(step, 1, action, outputs[now], of_action)
        return sum_nested(terms)

    def __str__(self) -> str:
        return tree.listing(self._label, self._children())
