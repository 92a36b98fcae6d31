"""The base class of layers."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from threading import RLock
from typing import TYPE_CHECKING, Any, ClassVar
from weakref import WeakKeyDictionary

from torch7rs._engine import Tensor
from torch7rs._serial.objects import Table, register_class
from torch7rs.nn._core.component import Component
from torch7rs.nn._core.errors import INSTEAD, child_position, locate
from torch7rs.nn._core.functions import own_function, refusal
from torch7rs.nn._core.nodes import are_nodes, node_for
from torch7rs.nn._core.state import IncompatibleKeys, copy_state, distinct_parameters, named_state
from torch7rs.nn._core.storage import flat_pair, release
from torch7rs.nn._core.summary import html_table
from torch7rs.nn._core.values import Value, cloned_nested, from_arrays, items
from torch7rs.nn._core.walk import children_of, missing_classes, missing_message, walk, with_descendants

if TYPE_CHECKING:
    from typing_extensions import Self

_UNDECIDED = (
    "the model was saved in training mode, where this layer computes something else: "
    "call evaluate() on the model to predict, or training() to keep that mode"
)
_NO_AUTOGRAD = (
    "there is no autograd, so `forward` alone cannot train: "
    "build the model of containers or as a gModule, or define updateGradInput and accGradParameters"
)
# Switches that other libraries read, which here would be fields without effect.
_FOREIGN_SWITCHES = frozenset({"requires_grad", "trainable", "training"})

_locks: WeakKeyDictionary[Module, RLock] = WeakKeyDictionary()


def _gradient_field(name: str) -> str:
    return f"grad{name[0].upper()}{name[1:]}"


def uniform_bound(stdv: float | None, fan_in: float) -> float:
    """How far from 0 Torch7 draws a parameter: for the deviation `stdv`, or by default `1 / sqrt(fan_in)`."""
    return 1 / math.sqrt(fan_in) if stdv is None else stdv * math.sqrt(3)


@register_class("nn.Module")
class Module(Component):
    """A layer. Subclasses define `updateOutput`, and to train `updateGradInput` and `accGradParameters`.

    As in Torch7, the first sets and returns `self.output`, and the second `self.gradInput`. To be exported, a class
    also defines `lower(self, graph, input)`: see `torch7rs.graph.Builder`.
    """

    # Neither is a field, and a module fresh from a file has neither.
    __slots__ = ("_exclusive", "_mode_chosen")
    _mode_chosen: bool
    _exclusive: bool  # Whether threads must take turns. The checks before the first pass set it.

    # The fields that may hold parameters, in order, and other tensors on which the output depends.
    _learned: ClassVar[tuple[str, ...]] = ("weight", "bias")
    _constants: ClassVar[tuple[str, ...]] = ()
    # Whether `evaluate()` changes what the layer computes, and its mode if it has no field `train`.
    _has_modes: ClassVar[bool] = False
    _trains_by_default: ClassVar[bool] = False
    # Whether its forward pass reads fields that the same pass wrote, which another thread's would overwrite.
    _reads_own_pass: ClassVar[bool] = False

    if TYPE_CHECKING:
        weight: Tensor
        bias: Tensor
        gradWeight: Tensor
        gradBias: Tensor

    def __new__(cls, *args: Any, **options: Any) -> Self:
        self = super().__new__(cls)
        self._mode_chosen = True
        return self

    def __init__(self) -> None:
        self._set(output=Tensor(), gradInput=Tensor(), _type=Tensor().type())

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FOREIGN_SWITCHES and isinstance(value, bool) and type(self).__module__.startswith("torch7rs."):
            raise AttributeError(f"setting {name!r} would have no effect on {self._label}: {INSTEAD[name]}")
        if (name in self._learned or name in self._constants) and isinstance(old := self._fields.get(name), Tensor):
            value = from_arrays(value, lambda: old)
        super().__setattr__(name, value)

    def _in_pytorch_style(self) -> bool:
        """Whether the class defines `forward` in place of `updateOutput`."""
        cls = type(self)
        return (
            cls.forward is not Module.forward
            and cls._forward is Module._forward
            and cls.updateOutput is Module.updateOutput
        )

    def _submodules(self) -> list[tuple[str, Module]]:
        """The modules in the fields of a class in PyTorch's style. In Torch7's, a class sees to those itself."""
        fields = self._fields.items() if self._in_pytorch_style() else ()
        return [(name, value) for name, value in fields if isinstance(value, Module)]

    def _held_parts(self) -> list[tuple[str, Any]]:
        return [*super()._held_parts(), *self._submodules()]

    # The built-in layers define these two, and leave storing the result to the methods below.

    def _forward(self, input: Value) -> Value:
        return self._fields.get("output") if type(self).forward is Module.forward else self.forward(input)

    def _backward(self, input: Value, gradOutput: Value) -> Value:
        if self._in_pytorch_style() and self.parameters():
            raise NotImplementedError(_NO_AUTOGRAD)
        return self._fields.get("gradInput")

    def updateOutput(self, input: Value) -> Value:
        """Compute `output` and return it."""
        output = self._fields["output"] = self._forward(input)
        return output

    def updateGradInput(self, input: Value, gradOutput: Value) -> Value:
        """Compute `gradInput`, the gradient with respect to the input of the last forward pass, and return it."""
        return self._keep_gradInput(self._backward(input, gradOutput))

    def _keep_gradInput(self, gradInput: Value) -> Value:
        self._fields["gradInput"] = gradInput
        self.__dict__["_went_backward"] = True
        return gradInput

    def _fields_to_save(self) -> Table:
        # Our layers hand gradients on uncopied. Torch7 would take each for a buffer of its own, and overwrite it.
        if "_went_backward" not in self.__dict__ or self._get("gradInput") is None:
            return self._fields
        return Table(self._fields, gradInput=cloned_nested(self._fields["gradInput"]))

    def accGradParameters(self, input: Value, gradOutput: Value, scale: float = 1) -> None:
        """Add `scale` times the gradient with respect to the parameters to `gradParameters()`."""

    def forward(self, input: Value) -> Value:
        """The output for a tensor or a list of tensors. NumPy arrays are copied to the model's type."""
        try:
            exclusive = self._exclusive
        except AttributeError:
            exclusive = None
        if exclusive is None:
            exclusive = self._exclusive = self._prepare()
        if not isinstance(input, Tensor):
            input = self._accept(input)
        try:
            if not exclusive:
                return self.updateOutput(input)
            with _locks.setdefault(self, RLock()):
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
        if not isinstance(input, Tensor) and are_nodes(input):
            return node_for(self, input)
        return self.forward(input)

    def _accept(self, value: Value) -> Value:
        return from_arrays(value, self._typed_tensor)

    def _typed_tensor(self) -> Tensor | None:
        own = self._own_parameters()
        return own[0] if own else super()._typed_tensor()

    def _in_lua(self) -> bool:
        return not isinstance(self._fields, Table)

    def _check_runnable(self) -> None:
        """Refuse a model with a class that we lack, or with a forward pass that is a saved function."""
        if missing := missing_classes(self):
            raise NotImplementedError(missing_message(missing))
        for path, module in walk(self):
            if own_function(module, "updateOutput") is not None:
                raise locate(refusal(module, "updateOutput"), module, None, ".".join(path))

    def _prepare(self) -> bool:
        """Refuse a model that cannot run before any of it has, and tell whether threads must take turns at it."""
        if self._in_lua():
            return False
        self._check_runnable()
        if undecided := self._undecided_layer():
            raise locate(ValueError(_UNDECIDED), undecided[1], None, undecided[0])
        return any(isinstance(module, Module) and module._reads_own_pass for _, module in walk(self))

    def _mode_matters(self) -> bool:
        return self._has_modes

    def _is_undecided(self) -> bool:
        """Whether the layer is in training mode only because it was saved so, and that makes a difference."""
        if getattr(self, "_mode_chosen", False) or self._in_lua():
            return False
        return bool(self._get("train", self._trains_by_default)) and self._mode_matters()

    def _undecided_layer(self) -> tuple[str, Module] | None:
        """The first layer that waits for `evaluate()` or `training()`, and its position."""
        found = ((path, module) for path, module in walk(self) if isinstance(module, Module))
        return next(((".".join(path), module) for path, module in found if module._is_undecided()), None)

    def _in_training(self) -> bool:
        """The mode, for a layer with `_has_modes`."""
        if not self._get("train", self._trains_by_default):
            return False
        if self._is_undecided():
            raise ValueError(_UNDECIDED)
        return True

    def _instead_of(self, method: str) -> Any:
        if method in ("evaluate", "training"):  # The script chose the mode, once and for all.
            for _, module in walk(self):
                if isinstance(module, Module):
                    module._mode_chosen = True
        return [] if method == "parameters" else super()._instead_of(method)

    def _explained(self, error: Exception, input: Value) -> Exception:
        if missing := missing_classes(self):
            return NotImplementedError(missing_message(missing))
        return locate(error, self, input)

    def accUpdateGradParameters(self, input: Value, gradOutput: Value, lr: float) -> None:
        """Take a step of gradient descent at once, leaving `gradParameters()` as they are."""
        stand_ins = {_gradient_field(name): self._fields.get(name) for name in self._learned}
        kept = {gradient: self._fields.get(gradient) for gradient in stand_ins}
        self._set(**stand_ins)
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
        return [name for name in self._learned if isinstance(x := fields.get(name), Tensor) and x.dim()]

    def _own_parameters(self) -> list[Tensor]:
        return [self._fields[name] for name in self._parameter_names()]

    def _add_parameter(self, name: str, *shape: int) -> None:
        """Create a parameter and its gradient, as zeros."""
        if min(shape) < 1:
            raise ValueError(f"{self._label}: sizes must be positive, but the {name} would have shape {shape}")
        self._set(**{name: Tensor(*shape), _gradient_field(name): Tensor(*shape)})

    def _gradient(self, name: str) -> Tensor:
        """The gradient of a parameter. Published models often had theirs removed, and get new ones."""
        fields, field = self._fields, _gradient_field(name)
        parameter: Tensor = fields[name]
        gradient: Tensor | None = fields.get(field)
        if gradient is None or gradient.nElement() != parameter.nElement():
            gradient = fields[field] = parameter.new(parameter.shape)
            if fields.get("gradInput") is None:
                fields["gradInput"] = parameter.new()
        return gradient

    def _optional_gradient(self, name: str) -> Tensor | None:
        """`_gradient`, or `None` if the layer has no such parameter."""
        return None if self._fields.get(name) is None else self._gradient(name)

    def _skips_gradInput(self) -> bool:
        """Whether `gradInput` alone was set to nil, which is how a first layer is spared computing it."""
        fields = self._fields
        return fields.get("gradInput") is None and fields.get("gradWeight") is not None

    def _reset_uniform(self, stdv: float | None, fan_in: float) -> Self:
        """Torch7's usual initialisation: weight, then bias, uniform within `1 / sqrt(fan_in)`."""
        bound = uniform_bound(stdv, fan_in)
        for name in self._parameter_names():
            self._fields[name].uniform(-bound, bound)
        return self

    def reset(self, stdv: float | None = None) -> Self:
        """Draw the parameters anew, with standard deviation `stdv` if given."""
        return self

    def parameters(self) -> list[Tensor]:
        """The learnable tensors, in Torch7's order."""
        return self._own_parameters() + [x for _, part in self._submodules() for x in part.parameters()]

    def gradParameters(self) -> list[Tensor]:
        """The accumulated gradient of each of `parameters()`."""
        own = [self._gradient(name) for name in self._parameter_names()]
        return own + [gradient for _, part in self._submodules() for gradient in part.gradParameters()]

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

        The layers keep views of them. Called again, it returns the same two. If the weights move away, as they do in
        a conversion or when an overlapping model is flattened, using the two raises.
        """
        return flat_pair(self.parameters(), self.gradParameters())

    def _named_children(self) -> list[tuple[str, Any]]:
        """The modules whose tensors are part of this one's state."""
        return [*((str(index), child) for index, child in enumerate(self._children())), *self._held_parts()]

    def state_dict(self) -> dict[str, Tensor]:
        """The parameters and running statistics under names such as "0.weight". They are not copies."""
        return dict(named_state(self, "", set(map(id, self.parameters()))))

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True) -> IncompatibleKeys:
        """Copy tensors or arrays into those of `state_dict()`. Unless `strict` is false, the names must be the same."""
        return copy_state(state_dict, self.state_dict(), strict)

    def named_parameters(self) -> Iterator[tuple[str, Tensor]]:
        """Each of `parameters()` with its name in `state_dict()`. Tied ones come once."""
        return distinct_parameters(self.state_dict(), self.parameters())

    def share(self, other: Module, *names: str) -> Self:
        """Make the tensors in the fields `names` views of those of `other`."""
        for name in names:
            if self._fields.get(name) is not None:
                mine, theirs = self._fields[name], other._fields[name]
                if not mine.isSetTo(theirs):
                    release([mine])
                mine.set(theirs)
                self._fields["shared"] = other._fields["shared"] = True
        return self

    def clone(self, *names: str) -> Self:
        """A deep copy, which shares the fields `names` with this module."""
        twin = copy.deepcopy(self)
        return twin.share(self, *names) if names else twin

    def _set_mode(self, train: bool) -> Self:
        for _, part in self._held_parts():
            if isinstance(part, Module):
                part.training() if train else part.evaluate()
        self._fields["train"] = train
        self._mode_chosen = True
        return self

    def training(self) -> Self:
        """Switch to training mode."""
        return self._set_mode(True)

    def evaluate(self) -> Self:
        """Switch to evaluation mode: no dropout, and batch normalisation by the running statistics."""
        return self._set_mode(False)

    def eval(self) -> Self:
        """`evaluate()`, by PyTorch's name."""
        return self.evaluate()

    def forget(self) -> Self:
        """Have every recurrent layer inside start a new sequence."""
        for child in self._children():
            if isinstance(child, Module):
                child.forget()
        return self

    def remember(self, remember: str = "both") -> Self:
        """Have rnn's layers inside go on from the last sequence in "train" or "eval" mode, in "both" or "neither"."""
        for child in self._children():
            if isinstance(child, Module):
                child.remember(remember)
        return self

    def _repr_html_(self) -> str:
        return html_table(self)

    def __bool__(self) -> bool:
        return True

    def _children(self) -> Sequence[Any]:
        return items(self._fields.get("modules"))

    def _positions(self) -> Iterator[tuple[str, Any]]:
        yield from ((child_position(index), child) for index, child in enumerate(self._children()))
        yield from super()._positions()

    def listModules(self) -> list[Module]:
        """This module and all inside it, each container before its children."""
        return with_descendants(self)

    def findModules(self, typename: str, container: Module | None = None) -> tuple[list[Module], list[Module]]:
        """The modules of the class `typename`, such as "nn.Linear", and the container of each."""
        pairs = [(self, self if container is None else container)]
        pairs += [(child, parent) for parent in self.listModules() for child in children_of(parent)]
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
