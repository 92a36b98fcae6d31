"""Modules made of modules: the base class, and the one that chains them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from operator import index as as_index
from typing import TYPE_CHECKING, Any

from torch7rs._engine import Tensor
from torch7rs._serial.objects import Object, register_class
from torch7rs.graph import Builder
from torch7rs.nn._core import tree
from torch7rs.nn._core.errors import child_position, locate
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.values import Value, describe

if TYPE_CHECKING:
    from typing_extensions import Self

# One of the backward methods, applied to (child, its input, its gradOutput). Returns the child's gradInput.
Step = Callable[[Any, Value, Value], Value]


@register_class("nn.Container")
class Container(Module):
    """A module that holds others in `modules`, and acts as the list of them. Positions count from 0."""

    if TYPE_CHECKING:
        modules: list[Any]

    def __init__(self) -> None:
        super().__init__()
        self._set_items("modules", [])

    def add(self, module: Module) -> Self:
        """Append `module`, and return the container."""
        return self.insert(module)

    def insert(self, module: Module, index: int | None = None) -> Self:
        """Put `module` at position `index`, by default at the end, and return the container."""
        children = list(self._children())
        position = len(children) if index in (None, len(children)) else self._checked(index)
        children.insert(position, _checked_module(module))
        self._set_children(children)
        return self

    def remove(self, index: int = -1) -> Module:
        """Take out the module at `index`, by default the last, and return it."""
        children = list(self._children())
        removed: Module = children.pop(self._checked(index))
        self._set_children(children)
        return removed

    def get(self, index: int) -> Any:
        """The module at `index`."""
        return self._children()[self._checked(index)]

    def size(self) -> int:
        """The number of modules."""
        return len(self._children())

    def __len__(self) -> int:
        return self.size()

    def __iter__(self) -> Iterator[Any]:
        return iter(list(self._children()))

    def __contains__(self, key: Any) -> bool:
        return key in (self._children() if isinstance(key, Object) else self._fields)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return self._sliced(key)
        return self._fields[key] if isinstance(key, str) else self.get(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, str):
            self._fields[key] = value
        else:
            children = list(self._children())
            children[self._checked(key)] = _checked_module(value)
            self._set_children(children)

    def __delitem__(self, key: Any) -> None:
        if isinstance(key, str):
            del self._fields[key]
        else:
            self.remove(key)

    def _sliced(self, span: slice) -> Sequential:
        raise TypeError(f"only a Sequential can be sliced, not {self._label}: for a list, use list(model)[a:b]")

    def _checked(self, index: Any) -> int:
        count, index = len(self._children()), as_index(index)
        if not -count <= index < count:
            raise IndexError(f"position {index} is out of range for the {count} modules of {self._label}")
        position: int = index
        return position

    def _members(self) -> list[Module]:
        return [child if isinstance(child, Module) else as_module(child) for child in self._children()]

    def _learners(self) -> list[Module]:
        """The children whose parameters are this module's."""
        return self._members()

    def applyToModules(self, function: Callable[[Module], object]) -> None:
        """Call `function` on each child."""
        for module in self._children():
            function(module)

    def parameters(self) -> list[Tensor]:
        return [parameter for module in self._learners() for parameter in module.parameters()]

    def gradParameters(self) -> list[Tensor]:
        return [gradient for module in self._learners() for gradient in module.gradParameters()]

    def zeroGradParameters(self) -> None:
        for module in self._learners():
            module.zeroGradParameters()

    def updateParameters(self, learningRate: float) -> None:
        for module in self._learners():
            module.updateParameters(learningRate)

    def reset(self, stdv: float | None = None) -> Self:
        for module in self._members():
            module.reset() if stdv is None else module.reset(stdv)
        return self

    def share(self, other: Module, *names: str) -> Self:
        mine, theirs = self._members(), other._children()
        if len(mine) != len(theirs):
            raise ValueError(f"cannot share between containers of {len(mine)} and {len(theirs)} modules")
        for module, twin in zip(mine, theirs, strict=True):
            module.share(as_module(twin), *names)
        return self

    def training(self) -> Self:
        for module in self._members():
            module.training()
        return super().training()

    def evaluate(self) -> Self:
        for module in self._members():
            module.evaluate()
        return super().evaluate()

    def clearState(self) -> Self:
        for module in self._members():
            module.clearState()
        return super().clearState()

    def __str__(self) -> str:
        return tree.listing(self._label, self._children())


def _checked_module(module: Any) -> Object:
    if not isinstance(module, Object):
        raise TypeError(f"a container holds modules, not {describe(module)}")
    return module


def as_module(child: Any) -> Module:
    """`child`, or for a class that we lack a stand-in over the same fields, so that its model can still be handled."""
    if isinstance(child, Module):
        return child
    stand_in = Module.__new__(Container if "modules" in _checked_module(child)._fields else Module)
    stand_in._fields, stand_in._typename = child._fields, child._typename
    return stand_in


def _update(module: Any, input: Value, gradOutput: Value) -> Value:
    return module.updateGradInput(input, gradOutput)


class Router(Container):
    """A container that only routes values to and from its children, so that one routine serves all backward methods."""

    def _propagate(self, input: Value, gradOutput: Value, step: Step) -> Value:
        """Apply `step` to each child with its share of the input and the gradient."""
        raise NotImplementedError

    def _collect(self, input: Value, propagated: Value) -> Value:
        """Make `gradInput` of what `_propagate` returned."""
        return propagated

    def _position(self, index: int) -> str:
        return child_position(index)

    def _run(self, index: int, module: Any, input: Value) -> Value:
        try:
            return module.updateOutput(input)
        except Exception as error:
            raise locate(error, module, input, self._position(index)) from error.__cause__

    def _step(self, step: Step, index: int, module: Any, input: Value, gradOutput: Value) -> Value:
        try:
            return step(module, input, gradOutput)
        except Exception as error:
            raise locate(error, module, input, self._position(index)) from error.__cause__

    def _backward(self, input: Value, gradOutput: Value) -> Value:
        return self._collect(input, self._propagate(input, gradOutput, _update))

    def _keeps_backward_methods(self) -> bool:
        """Whether neither half of the backward pass is replaced, so that the children can run both at once."""
        cls, fields = type(self), self._fields
        inherited = cls.updateGradInput is Router.updateGradInput and cls.accGradParameters is Router.accGradParameters
        return inherited and "updateGradInput" not in fields and "accGradParameters" not in fields

    def _backward_pass(self, input: Value, gradOutput: Value, scale: float) -> Value:
        if not self._keeps_backward_methods():
            return super()._backward_pass(input, gradOutput, scale)
        propagated = self._propagate(input, gradOutput, lambda module, x, gradient: module.backward(x, gradient, scale))
        return self._keep_gradInput(self._collect(input, propagated))

    def accGradParameters(self, input: Value, gradOutput: Value, scale: float = 1) -> None:
        self._accumulate("accGradParameters", input, gradOutput, scale)

    def accUpdateGradParameters(self, input: Value, gradOutput: Value, lr: float) -> None:
        self._accumulate("accUpdateGradParameters", input, gradOutput, lr)

    def _accumulate(self, method: str, input: Value, gradOutput: Value, factor: float) -> None:
        def step(module: Any, x: Value, gradient: Value) -> Value:
            getattr(module, method)(x, gradient, factor)
            return module._fields.get("gradInput")

        self._propagate(input, gradOutput, step)


def _has_no_output(module: Any) -> bool:
    output = module._fields.get("output")
    return output is None or (isinstance(output, Tensor) and not output.dim())


@register_class("nn.Sequential")
class Sequential(Router):
    """Feeds each module's output to the next."""

    def __init__(self, *modules: Module) -> None:
        super().__init__()
        if modules:
            self._set_children([_checked_module(module) for module in modules])

    def _set_children(self, children: Sequence[Any]) -> None:
        super()._set_children(children)
        if children:
            self._set(output=children[-1]._fields.get("output"), gradInput=children[0]._fields.get("gradInput"))
        else:
            self._set(output=Tensor(), gradInput=Tensor())

    def _forward(self, input: Value) -> Value:
        for index, module in enumerate(self._children()):
            input = self._run(index, module, input)
        return input

    def lower(self, graph: Builder, input: Value) -> Value:
        for module in self._children():
            input = graph.call(module, input)
        return input

    def _propagate(self, input: Value, gradOutput: Value, step: Step) -> Value:
        modules = self._children()
        if len(modules) > 1 and _has_no_output(modules[0]):
            raise ValueError("forward must run before backward")
        for index in range(len(modules) - 1, -1, -1):
            x = modules[index - 1]._fields.get("output") if index else input
            gradOutput = self._step(step, index, modules[index], x, gradOutput)
        return gradOutput

    def _sliced(self, span: slice) -> Sequential:
        part = Sequential()
        part._set_children(self._children()[span])
        part._set(train=self._get("train"), _type=self.type())
        return part

    def __str__(self) -> str:
        return tree.chain(self._label, self._children())
