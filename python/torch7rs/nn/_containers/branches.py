"""Containers whose children run side by side."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from torch7rs._engine import LongStorage, Tensor, cat
from torch7rs._serial.objects import List, register_class
from torch7rs.graph import Builder, largest
from torch7rs.nn._containers.container import Router, Step
from torch7rs.nn._core import tree
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.values import AnyTensor, Value, axis, describe, entries, is_table, items, sum_nested, wrong_shape

if TYPE_CHECKING:
    from typing_extensions import Self

_SHARED_FIELDS = ("weight", "bias", "gradWeight", "gradBias")


class _Branches(Router):
    """By default every child gets the whole input, and the result is the list of their outputs."""

    def _inputs(self, input: Value) -> Sequence[Value]:
        """What each child that runs is given."""
        return [input] * self.size()

    def _join(self, outputs: list[Value]) -> Value:
        return outputs

    def _lower_join(self, graph: Builder, outputs: list[Value]) -> Value:
        return outputs

    def _split(self, gradOutput: Value, outputs: list[Value]) -> Sequence[Value]:
        """Each child's share of `gradOutput`."""
        return entries(gradOutput, len(outputs), "gradients")

    def _forward(self, input: Value) -> Value:
        inputs = self._inputs(input)
        modules = self._children()
        return self._join([self._run(index, modules[index], x) for index, x in enumerate(inputs)])

    def lower(self, graph: Builder, input: Value) -> Value:
        modules = self._children()
        return self._lower_join(graph, [graph.call(modules[i], x) for i, x in enumerate(self._inputs(input))])

    def _propagate(self, input: Value, gradOutput: Value, step: Step) -> Value:
        inputs = self._inputs(input)
        modules = self._children()[: len(inputs)]
        gradients = self._split(gradOutput, [module._fields.get("output") for module in modules])
        return [self._step(step, i, module, inputs[i], gradients[i]) for i, module in enumerate(modules)]

    def _collect(self, input: Value, propagated: Value) -> Value:
        return sum_nested(propagated)

    def __str__(self) -> str:
        return tree.fan(self._label, self._children())


@register_class("nn.ConcatTable")
class ConcatTable(_Branches):
    """Gives every module the same input, and returns the list of their outputs."""

    def __init__(self) -> None:
        super().__init__()
        self._set(output=List())


@register_class("nn.ParallelTable")
class ParallelTable(_Branches):
    """Gives the i-th module the i-th item of a list."""

    def __init__(self) -> None:
        super().__init__()
        self._set(output=List(), gradInput=List())

    def _inputs(self, input: Value) -> Sequence[Value]:
        return entries(input, self.size(), "inputs")

    def _collect(self, input: Value, propagated: Value) -> Value:
        return propagated


@register_class("nn.MapTable")
class MapTable(ParallelTable):
    """Applies one module to every item of a list, through clones that share its parameters unless `shared` is false."""

    def __init__(self, module: Module | None = None, shared: bool = True) -> None:
        super().__init__()
        self._set(shared=shared, sharedparams=List(_SHARED_FIELDS))
        if module is not None:
            self.add(module)

    def insert(self, module: Module, index: int | None = None) -> Self:
        if self._get("module") is not None:
            raise ValueError("a MapTable holds a single module")
        return super().insert(module, index)

    def _set_children(self, children: Sequence[Any]) -> None:
        super()._set_children(children)
        self._set(module=children[0] if children else None)

    def resize(self, n: int) -> Self:
        """Keep exactly `n` copies of the module."""
        module = self._fields["module"]
        children = [module, *self._children()[1:n]]
        # The first versions of the class kept the names in `shared`.
        shared = self._get("shared", False)
        names = items(shared if is_table(shared) else self._get("sharedparams", _SHARED_FIELDS)) if shared else ()
        if len(children) < n:
            module.gradParameters()  # gradients that were stripped must exist to be shared
            children += [module.clone(*names) for _ in range(n - len(children))]
        self._set_children(children)
        return self

    def _inputs(self, input: Value) -> Sequence[Value]:
        inputs = entries(input, None, "inputs")
        if len(inputs) > self.size():
            self.resize(len(inputs))
        return inputs

    def lower(self, graph: Builder, input: Value) -> Value:
        clones, module = self._children(), self._fields["module"]
        return [
            graph.call(clones[i] if i < len(clones) else module, x)
            for i, x in enumerate(entries(input, None, "inputs"))
        ]

    def updateParameters(self, learningRate: float) -> None:
        for module in self._members()[: 1 if self._get("shared") else None]:
            module.updateParameters(learningRate)

    def _named_children(self) -> list[tuple[str, Any]]:
        return super()._named_children()[: 1 if self._get("shared") else None]

    def clearState(self) -> Self:
        # Clones that do not share hold parameters of their own.
        if self._get("shared"):
            self._set_children(self._children()[:1])
        return super().clearState()

    def __str__(self) -> str:
        texts = tree.texts_of(self._children()[:1])
        return tree.block(self._label, [texts[0].replace("\n", "\n      ")]) if texts else f"{self._label} {{ }}"


class _Joining(_Branches):
    """Joins the children's outputs along the dimension that `_dimension` names."""

    def _dimension(self) -> int:
        return int(self._fields["dimension"])

    def _axis(self, outputs: list[Value]) -> int:
        if not outputs:
            raise ValueError("there are no modules to run")
        if not all(isinstance(y, AnyTensor) and y.dim() == outputs[0].dim() for y in outputs):
            raise ValueError(f"the modules must give tensors of equally many dimensions, but gave {describe(outputs)}")
        return axis(outputs[0], self._dimension())

    def _join(self, outputs: list[Value]) -> Value:
        return cat(outputs, self._axis(outputs))

    def _lower_join(self, graph: Builder, outputs: list[Value]) -> Value:
        return graph.concat(outputs, self._axis(outputs))

    def _joined_shape(self, outputs: list[Value], dim: int) -> tuple[int, ...]:
        sizes = zip(*(y.shape for y in outputs), strict=True)
        return tuple(sum(column) if d == dim else max(column) for d, column in enumerate(sizes))

    def _split(self, gradOutput: Value, outputs: list[Value]) -> Sequence[Value]:
        """The part of a joined tensor that belongs to each output. A smaller output sits in the middle."""
        dim = self._axis(outputs)
        shape = self._joined_shape(outputs, dim)
        if not isinstance(gradOutput, Tensor) or gradOutput.shape != shape:
            raise wrong_shape(gradOutput, str(shape), "a gradOutput")
        windows = []
        for y, end in zip(outputs, accumulate(y.size(dim) for y in outputs), strict=True):
            window = gradOutput
            for d, size in enumerate(y.shape):
                window = window.narrow(d, end - size if d == dim else (shape[d] - size) // 2, size)
            windows.append(window)
        return windows


@register_class("nn.Concat")
class Concat(_Joining):
    """Gives every module the same input, and joins their outputs along `dimension`, counted from 1."""

    def __init__(self, dimension: int) -> None:
        super().__init__()
        self._set(dimension=dimension, outputSize=LongStorage())


@register_class("nn.DepthConcat")
class DepthConcat(Concat):
    """A `Concat` that pads smaller outputs with zeros, evenly on both sides."""

    def _join(self, outputs: list[Value]) -> Value:
        joined = outputs[0].new(*self._joined_shape(outputs, self._axis(outputs))) if outputs else None
        for window, y in zip(self._split(joined, outputs), outputs, strict=True):
            window.copy(y)
        return joined

    def _lower_join(self, graph: Builder, outputs: list[Value]) -> Value:
        dim, padded = self._axis(outputs), []
        shape = [largest(*sizes) for sizes in zip(*(y.shape for y in outputs), strict=True)]
        for y in outputs:
            spare = [0 if d == dim else shape[d] - size for d, size in enumerate(y.shape)]
            padded.append(graph.pad(y, [n // 2 for n in spare], [n - n // 2 for n in spare]))
        return graph.concat(padded, dim)


@register_class("nn.Parallel")
class Parallel(_Joining):
    """Gives the i-th module the i-th slice along `inputDimension`, and joins the outputs along `outputDimension`."""

    def __init__(self, inputDimension: int, outputDimension: int) -> None:
        super().__init__()
        self._set(inputDimension=inputDimension, outputDimension=outputDimension)

    def _dimension(self) -> int:
        return int(self._fields["outputDimension"])

    def _inputs(self, input: Value) -> Sequence[Value]:
        dim = axis(input, self._fields["inputDimension"])
        if input.size(dim) > self.size():
            raise ValueError(f"expected at most {self.size()} slices, one for each module, got {input.size(dim)}")
        return [input.select(dim, index) for index in range(input.size(dim))]

    def _collect(self, input: Value, propagated: Value) -> Value:
        gradInput = input.new(input.shape)
        for window, gradient in zip(self._inputs(gradInput), propagated, strict=True):
            if gradient is not None:
                window.copy(gradient)
        return gradInput
