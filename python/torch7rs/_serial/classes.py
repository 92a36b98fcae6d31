"""Torch7's questions about classes: `type`, `isTypeOf` and `factory`."""

from __future__ import annotations

import builtins

from .. import _engine
from .objects import BooleanKey, LuaFunction, Object, blank_object, builtin_typename, registration_for, typename

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# By NumPy's name for the elements.
TENSOR_CLASSES: dict[str, Any] = {
    "uint8": _engine.ByteTensor,
    "int8": _engine.CharTensor,
    "int16": _engine.ShortTensor,
    "int32": _engine.IntTensor,
    "int64": _engine.LongTensor,
    "float16": _engine.HalfTensor,
    "float32": _engine.FloatTensor,
    "float64": _engine.DoubleTensor,
}


def type(obj: object) -> str:
    """The Torch7 class of a value, or else the Lua type that it is saved as: "number", "table", "nil"..."""
    name = typename(obj)
    if name is not None:
        return name
    if obj is None:
        return "nil"
    if builtins.type(obj).__module__ == "numpy" and getattr(obj, "shape", None) == ():
        obj = obj.item()  # type: ignore[attr-defined]
    if isinstance(obj, (bool, BooleanKey)):
        return "boolean"
    if isinstance(obj, (int, float)):
        return "number"
    if isinstance(obj, (str, bytes)):
        return "string"
    if isinstance(obj, (list, tuple, dict)):
        return "table"
    return "function" if isinstance(obj, LuaFunction) or callable(obj) else "userdata"


def _lineage(obj: object) -> list[str]:
    """The names of a value's class and of those it inherits from."""
    names = [typename(obj)]
    for cls in builtins.type(obj).__mro__:
        names.append(vars(cls)["_registration"][0] if "_registration" in vars(cls) else builtin_typename(cls))
    return [name for name in names if name]


def isTypeOf(obj: object, typeSpec: str | builtins.type) -> bool:
    """Whether `obj` is of a class or inherits from it. `typeSpec` is the class, its whole name, or a Lua pattern.

    For example `isTypeOf(x, "torch.*Tensor")`, `isTypeOf(layer, "nn.Module")` or `isTypeOf(layer, t7.nn.Linear)`.
    """
    if isinstance(typeSpec, builtins.type):
        return isinstance(obj, typeSpec)
    if not isinstance(typeSpec, str):
        raise TypeError(f"isTypeOf() needs a class or a string as the type, not {builtins.type(typeSpec).__name__}")
    names = _lineage(obj)
    if typeSpec in names:
        return True
    from .lua_patterns import compile_pattern

    # A match that is the spec itself is a plain name inside a longer one: nn.Linear is not nn.LinearWeightNorm.
    return any(match and match[0] != typeSpec for match in map(compile_pattern(typeSpec).search, names))


def factory(name: str) -> Callable[[], Any] | None:
    """A function that makes an empty object of the class `name`, without its `__init__`; None if there is no such."""
    if not isinstance(name, str):
        raise TypeError(f"factory() needs the name of a class, not {builtins.type(name).__name__}")
    registration = registration_for(name)
    if registration is not None:
        cls, version = registration

        def make() -> Object:
            return blank_object(cls, name, version)

        return make
    built_in = getattr(_engine, name.removeprefix("torch."), None)
    if isinstance(built_in, builtins.type) and builtin_typename(built_in) == name and not name.endswith("File"):
        return built_in
    return None
