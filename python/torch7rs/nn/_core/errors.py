"""Saying where in a model something went wrong."""

from __future__ import annotations

from contextvars import ContextVar
from dataclasses import dataclass

from torch7rs._engine import DoubleTensor, FloatTensor, Tensor
from torch7rs._serial.objects import Object
from torch7rs._serial.pickling import element_name
from torch7rs._text import printable
from torch7rs.nn._core.values import Value, describe

# Set while Lua calls a module, which then follows Lua's conventions.
called_from_lua: ContextVar[bool] = ContextVar("called_from_lua", default=False)

_FREEZING = "give the optimiser only the layers that should learn, as in model[-1:].getParameters()"
# What to write for a name that a module has in other libraries.
INSTEAD = {
    **dict.fromkeys(("freeze", "requires_grad", "requires_grad_", "trainable"), _FREEZING),
    "append": "call add()",
    "children": "a container is the list of its modules",
    "cuda": "models run on the CPU, without conversion",
    "named_modules": "call listModules()",
    "to": "call float() or double()",
    "train": "call training()",
    "training": "call evaluate() or training()",
    "zero_grad": "call zeroGradParameters()",
}


@dataclass
class _Location:
    position: str
    layer: str
    cause: str


def first_position() -> int:
    """What the first child of a container is called in trees and messages."""
    return int(called_from_lua.get())


def child_position(index: int, field: str = "modules") -> str:
    """The expression that reaches a container's child."""
    return f"{field}[{index + first_position()}]"


def label_of(module: object) -> str:
    """The Torch7 name of a module's class. A subclass that is not registered goes by its Python name."""
    unregistered = "_registration" not in vars(type(module))
    if not isinstance(module, Object) or (unregistered and module._typename == module._registration[0]):
        return type(module).__name__
    return module._typename


def locate(error: Exception, module: Object, input: Value, position: str = "") -> Exception:
    """The error to raise for one that came out of `module`, which sits at `position` in its container.

    Each container on the way out adds its own step, so the message ends up with the whole path.
    """
    location: _Location | None = getattr(error, "_layer_location", None)
    if location is None:
        error = _clarified(error, module, input)
        if len(error.args) != 1 or not isinstance(error.args[0], str):
            return error
        cause = error.args[0]
        if input is not None and not (isinstance(input, Tensor) and str(tuple(input.shape)) in cause):
            cause += "" if describe(input) in cause else f" (the input was {describe(input)})"
        location = vars(error)["_layer_location"] = _Location("", printable(label_of(module)), cause)
    location.position = ".".join(filter(None, (position, location.position)))
    where = f" at {location.position}" if location.position else ""
    error.args = (f"{location.layer}{where}: {location.cause}",)
    return error


def _clarified(error: Exception, module: Object, input: Value) -> Exception:
    """Layers use their input and fields without asking first. Name the cause where that is what failed."""
    if isinstance(error, AttributeError) and error.name and error.obj is input and not isinstance(input, Tensor):
        clearer: Exception = TypeError(f"expected a tensor, got {describe(input)}")
    elif isinstance(error, KeyError) and error.args and isinstance(error.args[0], str):
        if not _raised_by_layer(error) or error.args[0] in module._fields:
            return error
        clearer = ValueError(f"the field {error.args[0]!r} is missing")
    elif isinstance(error, TypeError) and (mismatch := _type_mismatch(str(error), module, input)):
        clearer = TypeError(mismatch)
    else:
        return error
    return clearer.with_traceback(error.__traceback__)


def _type_mismatch(message: str, module: Object, input: Value) -> str | None:
    """A kernel's complaint of mixed types in the layer's terms, if it is about the input and the parameters."""
    typed_tensor = getattr(type(module), "_typed_tensor", None)
    held = typed_tensor(module) if typed_tensor and isinstance(input, Tensor) else None
    if held is None or held.type() == input.type() or not (held.type() in message and input.type() in message):
        return None
    own, given = element_name(held), element_name(input)
    otherwise = f", or the layer with .{given.lower()}()" if isinstance(input, FloatTensor | DoubleTensor) else ""
    return f"it computes in {own}, but got {describe(input)}: convert the input with .{own.lower()}(){otherwise}"


def _raised_by_layer(error: Exception) -> bool:
    traceback = error.__traceback__
    while traceback is not None and traceback.tb_next is not None:
        traceback = traceback.tb_next
    return traceback is not None and traceback.tb_frame.f_globals["__name__"].startswith("torch7rs.")
