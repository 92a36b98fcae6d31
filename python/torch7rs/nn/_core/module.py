"""The base classes of layers and losses."""

from __future__ import annotations

import builtins
import copy
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar, overload

from torch7rs._engine import Tensor
from torch7rs._serial.objects import List, Object, Table, register_class
from torch7rs._serial.repr import printable
from torch7rs.nn._core.errors import child_position, label_of, locate
from torch7rs.nn._core.storage import Converted, FlatLayout, convert_fields, layer_type
from torch7rs.nn._core.values import Value, from_arrays, is_table, items, leaves

if TYPE_CHECKING:
    from typing_extensions import Self

_GRADIENT_OF = {"weight": "gradWeight", "bias": "gradBias"}


class _Component(Object):
    """What modules and criterions have in common. All their state is in Torch7's fields."""

    # Fields that a pass leaves behind, and `clearState` empties.
    _buffers: ClassVar[tuple[str, ...]] = ()

    def _get(self, name: str, default: Any = None) -> Any:
        """A field that may be absent, as in old files."""
        value = self._fields.get(name)
        return default if value is None else value

    def _set(self, **fields: Any) -> None:
        """Write fields. `None` removes one, as nil does in Lua."""
        for name, value in fields.items():
            if value is None:
                self._fields.pop(name, None)
            else:
                self._fields[name] = value

    def _items(self, name: str) -> Sequence[Any]:
        """A field that holds a Lua array, for reading."""
        return items(self._fields.get(name))

    def _set_items(self, name: str, values: Sequence[Any]) -> None:
        self._fields[name] = List(values)

    @overload
    def type(self) -> str: ...
    @overload
    def type(self, type: str | builtins.type[Tensor], tensorCache: Converted | None = None) -> Self: ...
    def type(self, type: str | builtins.type[Tensor] | None = None, tensorCache: Converted | None = None) -> Self | str:
        """Convert to a tensor type, or with no argument return its name.

        Shared weights stay shared. To keep them shared between two models, pass both the same dict as `tensorCache`.
        """
        if type is None:
            return self._type_name()
        target = layer_type(type)
        convert_fields(self._fields, target, {} if tensorCache is None else tensorCache)
        self._fields["_type"] = target().type()
        return self

    def _type_name(self) -> str:
        # `_type` is missing from old files, and names a GPU type in others.
        tensors = (self._fields.get(name) for name in ("weight", "running_mean"))
        held = next((x for x in tensors if isinstance(x, Tensor) and x.dim()), None)
        if held is not None:
            return held.type()
        name = self._get("_type") or next(
            (x.type() for x in leaves(self._get("gradInput")) if isinstance(x, Tensor)), ""
        )
        return "torch.FloatTensor" if name in ("torch.FloatTensor", "torch.CudaTensor") else "torch.DoubleTensor"

    def float(self) -> Self:
        """Convert to single precision."""
        return self.type("torch.FloatTensor")

    def double(self) -> Self:
        """Convert to double precision."""
        return self.type("torch.DoubleTensor")

    def clearState(self) -> Self:
        """Drop the activations and buffers that passes left behind, to make a saved file small."""
        for name in ("output", "gradInput", *self._buffers):
            value = self._fields.get(name)
            if isinstance(value, Tensor):
                self._fields[name] = value.new()
            elif is_table(value):
                self._fields[name] = Table()
        return self

    @property
    def _label(self) -> str:
        """The class's name, for trees and messages."""
        return printable(label_of(self))

    def __str__(self) -> str:
        return self._label

    def _safe_text(self) -> str:
        """`str(self)`, or just the name if the fields are too damaged for that."""
        try:
            return str(self)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            return self._label

    def __repr__(self) -> str:
        return self._safe_text()


@register_class("nn.Module")
class Module(_Component):
    """A layer. Subclasses define `updateOutput`, and to train `updateGradInput` and `accGradParameters`.

    As in Torch7, the first sets and returns `self.output`, and the second `self.gradInput`.
    """

    def __init__(self) -> None:
        self._set(output=Tensor(), gradInput=Tensor(), _type=Tensor().type())

    # The built-in layers define these two, and leave storing the result to the methods below.

    def _forward(self, input: Value) -> Value:
        if type(self).forward is not Module.forward:  # a subclass in PyTorch's style
            return self.forward(input)
        return self._fields.get("output")

    def _backward(self, input: Value, gradOutput: Value) -> Value:
        return self._fields.get("gradInput")

    def updateOutput(self, input: Value) -> Value:
        """Compute `output` and return it."""
        output = self._fields["output"] = self._forward(input)
        return output

    def updateGradInput(self, input: Value, gradOutput: Value) -> Value:
        """Compute `gradInput`, the gradient with respect to the input of the last forward pass, and return it."""
        gradInput = self._fields["gradInput"] = self._backward(input, gradOutput)
        return gradInput

    def accGradParameters(self, input: Value, gradOutput: Value, scale: float = 1) -> None:
        """Add `scale` times the gradient with respect to the parameters to `gradParameters()`."""

    def forward(self, input: Value) -> Value:
        """The output for a tensor or a list of tensors. NumPy arrays are copied to the model's type."""
        if not isinstance(input, Tensor):
            input = self._accept(input)
        try:
            return self.updateOutput(input)
        except Exception as error:
            raise self._explained(error, input) from error.__cause__

    def backward(self, input: Value, gradOutput: Value, scale: float = 1) -> Value:
        """After `forward(input)`: accumulate the parameters' gradients, and return the input's."""
        if not (isinstance(input, Tensor) and isinstance(gradOutput, Tensor)):
            input, gradOutput = self._accept(input), self._accept(gradOutput)
        try:
            return self._backward_pass(input, gradOutput, scale)
        except Exception as error:
            raise locate(error, self, input) from error.__cause__

    def _backward_pass(self, input: Value, gradOutput: Value, scale: float) -> Value:
        gradInput = self.updateGradInput(input, gradOutput)
        self.accGradParameters(input, gradOutput, scale)
        return self._fields.get("gradInput") if gradInput is None else gradInput

    def __call__(self, input: Value = None) -> Value:
        """`forward(input)`. Given graph nodes or nothing, return a new node for `gModule`."""
        if not isinstance(input, Tensor):
            from torch7rs.nn._core.nodes import are_nodes, node_for

            if are_nodes(input):
                return node_for(self, input)
        return self.forward(input)

    def _accept(self, value: Value) -> Value:
        return from_arrays(value, self._typed_tensor)

    def _typed_tensor(self) -> Tensor | None:
        """A tensor of the type that inputs must have, or `None` if any will do."""
        for module in self.listModules():
            for name in ("weight", "bias", "running_mean", "kernel"):
                if isinstance(held := module._fields.get(name), Tensor) and held.dim():
                    return held
        return next(iter(self.parameters()), None)

    def _explained(self, error: Exception, input: Value) -> Exception:
        if missing := missing_classes(self):
            return NotImplementedError(_missing_message(missing))
        return locate(error, self, input)

    def accUpdateGradParameters(self, input: Value, gradOutput: Value, lr: float) -> None:
        """Take a step of gradient descent at once, leaving `gradParameters()` as they are."""
        kept = {gradient: self._fields.get(gradient) for gradient in _GRADIENT_OF.values()}
        self._set(**{gradient: self._fields.get(name) for name, gradient in _GRADIENT_OF.items()})
        try:
            self.accGradParameters(input, gradOutput, -lr)
        finally:
            self._set(**kept)

    def backwardUpdate(self, input: Value, gradOutput: Value, lr: float) -> Value:
        """`updateGradInput`, then `accUpdateGradParameters`."""
        gradInput = self.updateGradInput(input, gradOutput)
        self.accUpdateGradParameters(input, gradOutput, lr)
        return gradInput

    def _parameter_names(self) -> list[str]:
        fields = self._fields
        return [name for name in _GRADIENT_OF if isinstance(x := fields.get(name), Tensor) and x.dim()]

    def _add_parameter(self, name: str, *shape: int) -> None:
        """Create `weight` or `bias`, and its gradient, as zeros."""
        if min(shape) < 1:
            raise ValueError(f"{self._label}: sizes must be positive, but the {name} would have shape {shape}")
        self._set(**{name: Tensor(*shape), _GRADIENT_OF[name]: Tensor(*shape)})

    def _gradient(self, name: str) -> Tensor:
        """The gradient of `weight` or `bias`. Published models often had theirs removed, and get new ones."""
        fields = self._fields
        gradient: Tensor | None = fields.get(_GRADIENT_OF[name])
        if gradient is None or not gradient.dim():
            parameter = fields[name]
            gradient = fields[_GRADIENT_OF[name]] = parameter.new(parameter.shape)
            if fields.get("gradInput") is None:
                fields["gradInput"] = parameter.new()
        return gradient

    def _skips_gradInput(self) -> bool:
        """Whether `gradInput` alone was set to nil, which is how a first layer is spared computing it."""
        fields = self._fields
        return fields.get("gradInput") is None and fields.get("gradWeight") is not None

    def _reset_uniform(self, stdv: float | None, fan_in: float) -> Self:
        """Torch7's usual initialisation: weight, then bias, uniform within `1 / sqrt(fan_in)`."""
        bound = 1 / math.sqrt(fan_in) if stdv is None else stdv * math.sqrt(3)
        for name in self._parameter_names():
            self._fields[name].uniform(-bound, bound)
        return self

    def reset(self, stdv: float | None = None) -> Self:
        """Draw the parameters anew, with standard deviation `stdv` if given."""
        return self

    def parameters(self) -> list[Tensor]:
        """The learnable tensors, in Torch7's order."""
        return [self._fields[name] for name in self._parameter_names()]

    def gradParameters(self) -> list[Tensor]:
        """The accumulated gradient of each of `parameters()`."""
        return [self._gradient(name) for name in self._parameter_names()]

    def zeroGradParameters(self) -> None:
        """Set the accumulated gradients to zero."""
        for gradient in self.gradParameters():
            gradient.zero()

    def updateParameters(self, learningRate: float) -> None:
        """Take one step of gradient descent with the accumulated gradients."""
        for parameter, gradient in zip(self.parameters(), self.gradParameters(), strict=True):
            parameter.add(-learningRate, gradient)

    def getParameters(self) -> tuple[Tensor, Tensor]:
        """Move all parameters into one vector and all gradients into another, and return the two.

        The layers keep views of them. Vectors from an earlier call no longer belong to the model.
        """
        parameters, gradients = FlatLayout(self.parameters()), FlatLayout(self.gradParameters())
        if (parameters.offsets, parameters.size) != (gradients.offsets, gradients.size):
            raise ValueError(
                "the parameters and their gradients are not laid out alike: "
                "layers that share 'weight' and 'bias' must also share 'gradWeight' and 'gradBias'"
            )
        return parameters.gather(), gradients.gather()

    def share(self, other: Module, *names: str) -> Self:
        """Make the tensors in the fields `names` views of those of `other`."""
        for name in names:
            if self._fields.get(name) is not None:
                self._fields[name].set(other._fields[name])
                self._fields["shared"] = other._fields["shared"] = True
        return self

    def clone(self, *names: str) -> Self:
        """A deep copy, which shares the fields `names` with this module."""
        twin = copy.deepcopy(self)
        return twin.share(self, *names) if names else twin

    def training(self) -> Self:
        """Switch to training mode."""
        self._fields["train"] = True
        return self

    def evaluate(self) -> Self:
        """Switch to evaluation mode: no dropout, and batch normalisation by the running statistics."""
        self._fields["train"] = False
        return self

    def _children(self) -> Sequence[Any]:
        return items(self._fields.get("modules"))

    def _positions(self) -> Iterator[tuple[str, Any]]:
        """Each module that runs inside this one, and the expression that reaches it."""
        return ((child_position(index), child) for index, child in enumerate(self._children()))

    def listModules(self) -> list[Module]:
        """This module and all inside it, each container before its children."""
        found = [self]
        for child in self._children():
            found += [child, *as_module(child).listModules()[1:]]
        return found

    def findModules(self, typename: str, container: Module | None = None) -> tuple[list[Module], list[Module]]:
        """The modules of the class `typename`, such as "nn.Linear", and the container of each."""
        pairs = [(self, self if container is None else container)]
        pairs += [(child, parent) for parent in self.listModules() for child in as_module(parent)._children()]
        containers = {id(module._fields): parent for module, parent in reversed(pairs)}
        found = [module for module in self.listModules() if module._typename == typename]
        return found, [containers[id(module._fields)] for module in found]

    def apply(self, callback: Callable[[Module], object]) -> Self:
        """Call `callback` on each of `listModules()`."""
        for module in self.listModules():
            callback(module)
        return self

    def replace(self, callback: Callable[[Module], Module]) -> Module:
        """Put `callback(module)` in the place of each module inside this one, and return `callback(self)`."""
        replacement = callback(self)
        if children := self._children():
            self._set_children(
                [child.replace(callback) if isinstance(child, Module) else callback(child) for child in children]
            )
        return replacement

    def _set_children(self, children: Sequence[Any]) -> None:
        self._set_items("modules", children)


@register_class("nn.Criterion")
class Criterion(_Component):
    """A loss. Subclasses define `updateOutput(input, target)` and `updateGradInput(input, target)`."""

    def __init__(self) -> None:
        self._set(output=0, gradInput=Tensor())

    def _forward(self, input: Value, target: Value) -> Value:
        return self._fields.get("output")

    def _backward(self, input: Value, target: Value) -> Value:
        return self._fields.get("gradInput")

    def updateOutput(self, input: Value, target: Value = None) -> Value:
        """Compute the loss, `output`, and return it."""
        output = self._fields["output"] = self._forward(input, target)
        return output

    def updateGradInput(self, input: Value, target: Value = None) -> Value:
        """Compute the loss's gradient, `gradInput`, and return it."""
        gradInput = self._fields["gradInput"] = self._backward(input, target)
        return gradInput

    def forward(self, input: Value, target: Value = None) -> Value:
        """The loss."""
        return self._run(self.updateOutput, input, target)

    def backward(self, input: Value, target: Value = None) -> Value:
        """The gradient of the loss with respect to `input`."""
        return self._run(self.updateGradInput, input, target)

    def __call__(self, input: Value, target: Value = None) -> Value:
        """`forward(input, target)`."""
        return self.forward(input, target)

    def _run(self, method: Callable[[Value, Value], Value], input: Value, target: Value) -> Value:
        if not (isinstance(input, Tensor) and isinstance(target, Tensor)):
            input = from_arrays(input, lambda: None)
            target = from_arrays(target, lambda: next((x for x in leaves(input) if isinstance(x, Tensor)), None))
        try:
            return method(input, target)
        except Exception as error:
            raise locate(error, self, input) from error.__cause__

    def clone(self) -> Self:
        """A deep copy."""
        return copy.deepcopy(self)


def as_module(child: Any) -> Module:
    """`child`, or for a class that we lack a stand-in over the same fields, so that its model can still be handled."""
    if isinstance(child, Module):
        return child
    if not isinstance(child, Object):
        raise TypeError(f"expected a module, got a value of type {type(child).__name__}")
    from torch7rs.nn._containers.container import Container

    stand_in = Module.__new__(Container if "modules" in child._fields else Module)
    stand_in._fields, stand_in._typename = child._fields, child._typename
    return stand_in


def missing_classes(model: Object) -> dict[str, list[str]]:
    """The classes that keep `model` from running, each with the positions where it sits ("" is the model itself)."""
    missing: dict[str, list[str]] = {}
    seen = {}
    # Each entry has the number of steps to its container, so that a long path is not copied at every level.
    pending: list[tuple[int, str, Any]] = [(0, "", model)]
    path: list[str] = []
    while pending:
        depth, step, module = pending.pop()
        if not isinstance(module, Object):
            continue
        path[depth:] = [step]
        if not hasattr(type(module), "updateOutput"):
            missing.setdefault(module._typename, []).append(".".join(path[1:]))
        if id(module) not in seen:
            seen[id(module)] = module
            with suppress(LookupError, TypeError):  # damaged fields are reported when the model runs
                pending += reversed([(depth + 1, step, child) for step, child in as_module(module)._positions()])
    return missing


def _missing_message(missing: dict[str, list[str]]) -> str:
    return "\n".join(
        [
            "the model uses classes that torch7rs lacks:",
            *(f"  {printable(name)} at {', '.join(positions) or 'the top'}" for name, positions in missing.items()),
            "Supply each as a subclass of torch7rs.nn.Module that defines updateOutput, decorated with "
            f"@torch7rs.register_class({next(iter(missing))!r}), and load the file again.",
        ]
    )
