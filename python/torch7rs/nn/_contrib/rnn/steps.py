"""Step layers made of any modules."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from numbers import Real
from typing import TYPE_CHECKING, Any

from torch7rs._engine import LongStorage, Tensor
from torch7rs._serial.objects import List, Table, register_class
from torch7rs.graph import Builder
from torch7rs.nn._containers.container import Router, Sequential, Step, as_module
from torch7rs.nn._contrib.rnn import lowering
from torch7rs.nn._contrib.rnn.layers import CopyGrad, each
from torch7rs.nn._contrib.rnn.masking import first_tensor
from torch7rs.nn._contrib.rnn.stepping import AbstractRecurrent, Zeros, step_clone, step_layers
from torch7rs.nn._core import tree
from torch7rs.nn._core.errors import child_position, locate
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.values import Value, is_table, items, leaves, map_nested, wrong_shape
from torch7rs.nn._layers.pointwise.activations import Sigmoid
from torch7rs.nn._layers.pointwise.arithmetic import Add
from torch7rs.nn._layers.tables.arithmetic import CAddTable

if TYPE_CHECKING:
    from typing_extensions import Self

# Layers that treat each row of a matrix alone, and so can take all steps as one batch.
_BY_ROWS = {"Sequential", "Linear", "LinearNoBias", "Dropout", "Identity", "CAddTable", "CMulTable"}
_BY_ROWS |= {"Tanh", "Sigmoid", "ReLU", "SoftMax", "LogSoftMax"}


def _works_by_rows(module: Any) -> bool:
    name, fields = module._typename.removeprefix("nn."), module._fields
    if name == "JoinTable":
        return (fields["dimension"], fields.get("nInputDims")) in ((1, 1), (2, None))
    return name in _BY_ROWS or (name in ("MaskZero", "TrimZero") and fields["nInputDim"] == 1)


@register_class("nn.Recursor")
class Recursor(AbstractRecurrent):
    """Makes a step layer of any `module`, so that it can go back through time. Step layers inside keep their states."""

    def __init__(self, module: Module, rho: int = 9999999) -> None:
        super().__init__(module, rho)
        self._set(module=module)

    def _feeds_back(self, step: int) -> bool:
        return False

    def _stack(self) -> Sequence[Any]:
        """The members of a stack of step layers. Each can take the whole sequence in turn, and so be fused."""
        module = self._fields["recurrentModule"]
        members = module._children() if type(module) is Sequential else ()
        return members if any(isinstance(member, AbstractRecurrent) for member in members) else ()

    def _stages(self) -> Sequence[AbstractRecurrent]:
        """A step layer for each member of the stack."""
        if not (members := self._stack()):
            return ()
        clones = self._clones(checks=True)
        if clones.get("members") != members:
            clones.update(members=List(members), stages=List(map(as_step_layer, members)))
        return items(clones["stages"])

    def _forward_sequence(self, sequence: Value) -> Value:
        if not (stages := self._stages()):
            return super()._forward_sequence(sequence)
        inputs = List()
        for index, stage in enumerate(stages):
            inputs.append(sequence)
            try:
                sequence = stage.maxBPTTstep(self._fields["rho"])._forward_sequence(sequence)
            except Exception as error:
                raise locate(error, stage, sequence, f"recurrentModule.{child_position(index)}") from error.__cause__
        self._advance(len(sequence), [sequence[-1]], 0)
        self._set(_pass=inputs)
        return sequence

    def _propagate_sequence(self, sequence: Value, gradOutput: Value, step: Step) -> Value:
        if not (inputs := self._items("_pass")):
            return super()._propagate_sequence(sequence, gradOutput, step)
        for stage, input in zip(reversed(self._stages()), reversed(inputs), strict=True):
            gradOutput = stage._propagate_sequence(input, gradOutput, step)
        return gradOutput

    def _lower_sequence(self, graph: Builder, stacked: Value) -> Value:
        module = self._fields["recurrentModule"]
        if members := self._stack():
            with graph.inside(module):
                for stage, member in zip(map(as_step_layer, members), members, strict=True):
                    with graph.inside(stage) if stage is member else nullcontext():
                        stacked = stage._lower_sequence(graph, stacked)
            return stacked
        if all(x.dim() == 3 for x in leaves(stacked)) and all(map(_works_by_rows, as_module(module).listModules())):
            steps, batch, _ = next(leaves(stacked)).shape
            rows = graph.call(module, map_nested(lambda x: x.view(steps * batch, x.size(2)), stacked))
            return map_nested(lambda y: y.view(steps, batch, y.size(1)), rows)
        return super()._lower_sequence(graph, stacked)


def as_step_layer(module: Any) -> AbstractRecurrent:
    return module if isinstance(module, AbstractRecurrent) else Recursor(module)


@register_class("nn.Recurrence")
class Recurrence(AbstractRecurrent):
    """A step layer whose `recurrentModule` takes `[input, last output]`, with zeros of `outputSize` at first.

    `outputSize` is a number, sizes, or a list of sizes. One sample of the input has `nInputDim` dimensions.
    """

    def __init__(self, recurrentModule: Module, outputSize: Any, nInputDim: int, rho: int = 9999) -> None:
        super().__init__(recurrentModule, rho)
        sizes = List([outputSize]) if isinstance(outputSize, int) else outputSize
        self._set(module=recurrentModule, outputSize=sizes, nInputDim=nInputDim, typeTensor=Tensor())

    def _zero_state(self, input: Value, zeros: Zeros) -> Value:
        x, is_batch = first_tensor(input, self._fields["nInputDim"])
        like = next(iter(self.parameters()), x)

        def of_size(size: Value) -> Value:
            if is_table(size) and not isinstance(items(size)[0], Real):
                return [of_size(part) for part in items(size)]
            return zeros(like, (*x.shape[:is_batch], *(items(size) if is_table(size) else size)))

        return of_size(self._fields["outputSize"])


@register_class("nn.Recurrent")
class Recurrent(AbstractRecurrent):
    """`transfer(merge([input(x), feedback(last output)]))`, and at the first step `transfer(start(input(x)))`.

    Sizes for `start` stand for a learned bias. `transfer` is a sigmoid by default, and `merge` a sum.
    """

    _members_by_field = ("startModule", "inputModule", "feedbackModule", "transferModule", "mergeModule")

    def __init__(
        self,
        start: Any,
        input: Module,
        feedback: Module,
        transfer: Module | None = None,
        rho: int | None = None,
        merge: Module | None = None,
    ) -> None:
        Router.__init__(self)
        if not isinstance(start, Module):
            start = Add(LongStorage(list(items(start))) if is_table(start) else start)
        self._set(rho=rho or 99999, _gradOutputs=Table())
        self._set_children([start, input, feedback, transfer or Sigmoid(), merge or CAddTable()])
        self._restart()

    def _set_children(self, children: Sequence[Any]) -> None:
        _, input, feedback, transfer, merge = children
        self._set_items("modules", children)
        self._fields.update(zip(self._members_by_field, children, strict=True))
        self._set(recurrentModule=Sequential(each(input, feedback), merge, transfer))
        self._set(initialModule=self._initial_module())

    def _initial_module(self) -> Module:
        self._drop_clones()
        start, input, _, transfer, _ = self._children()
        return Sequential(step_clone(input), start, step_clone(transfer))

    def _drop_clones(self) -> None:
        self._set(sharedClones=Table({2: self._fields["recurrentModule"]}), _clones=None)

    def _module_at(self, step: int, depth: int) -> Any:
        if step > 1:
            return super()._module_at(step, depth)
        if "initial" not in self._clones(checks=True):
            self._fields["initialModule"] = self._clones()["initial"] = self._initial_module()
        return self._fields["initialModule"]

    def _feeds_back(self, step: int) -> bool:
        return step > 1

    def _zero_state(self, input: Value, zeros: Zeros) -> Value:
        raise ValueError("the last step's output is missing: call forget()")

    def _given_state(self) -> list[Value]:
        return [None, None]

    def lower(self, graph: Builder, input: Value) -> Value:
        """The state is the output, and a flag that is 0 before the first step."""
        start, input_module, feedback, transfer, merge = self._children()
        if any(step_layers(Sequential(start, feedback, merge))):
            graph.refuse("it has a step layer that sits out some of the steps")
        states, x = lowering.states_in(graph), graph.call(input_module, input)
        total = graph.call(start, x.clone())
        if self in states:
            last, started = states[self]
            total = graph.where(started > 0, graph.call(merge, [x, graph.call(feedback, last)]), total)
        output = graph.call(transfer, total)
        states[self] = [output, graph.full((1,), 1, output.dtype)]
        return output

    def maskZero(self, nInputDim: int) -> Self:
        """Refused, since the first step is unlike the others."""
        raise TypeError("nn.Recurrent cannot reset its state, since its first step differs: use nn.Recurrence")

    trimZero = maskZero

    def __str__(self) -> str:
        texts = zip(self._members_by_field, tree.texts_of(self._children()), strict=False)
        return tree.block(self._label, [f"({name.removesuffix('Module')}): {text}" for name, text in texts])


@register_class("nn.NormStabilizer")
class NormStabilizer(AbstractRecurrent):
    """Passes a batch on, and adds the gradient of `beta` times the mean squared change of its norms between steps."""

    def __init__(self, beta: float = 1) -> None:
        super().__init__(CopyGrad(), 99999)
        self._set(beta=beta)

    def _feeds_back(self, step: int) -> bool:
        return False

    def _forward(self, input: Tensor) -> Value:
        if input.dim() != 2:
            raise wrong_shape(input, "(N, D)")
        return super()._forward(input)

    lower = AbstractRecurrent.lower

    def _propagate(self, input: Tensor, gradOutput: Tensor, step: Step) -> Value:
        now, outputs, norms = self._step_to_undo(), self._history("outputs"), input.norm(2, 1)
        changes = sum(norms - outputs[other].norm(2, 1) for other in (now - 1, now + 1) if other in outputs)
        slopes = (changes / norms).maskedFill(norms.eq(0), 0).mul(2 * self._fields["beta"] / input.size(0))
        return super()._propagate(input, gradOutput + input * slopes, step)

    def __str__(self) -> str:
        return self._label
