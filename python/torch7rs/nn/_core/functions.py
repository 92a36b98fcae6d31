"""Functions that a script put in a layer's own fields, where Lua finds them before the class's methods."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from types import FunctionType, MethodType
from typing import Any

from torch7rs._serial.bytecode import is_empty
from torch7rs._serial.objects import LuaFunction, Object
from torch7rs._text import printable
from torch7rs.nn._core.errors import label_of

# Lua has one method for both lists.
_FIELD_OF = {"gradParameters": "parameters"}


def own_function(module: Object, name: str) -> object | None:
    """The function in the field `name`, if there is one that Python cannot run in the method's place."""
    value = module._fields.get(name)
    return value if isinstance(value, LuaFunction | FunctionType | MethodType) else None


def refusal(module: Object, name: str) -> NotImplementedError:
    """The error for running a method whose place a function has taken."""
    return NotImplementedError(
        f"this {printable(label_of(module))} has its own function in the field {name!r}, which Python does not run: "
        f"define the method in a subclass, or use the class's own after `del layer[{name!r}]`"
    )


def replaceable(method: Callable[..., Any]) -> Callable[..., Any]:
    """`method`, giving way to a function in the field of its name: an empty one is honoured, any other refused."""
    field = _FIELD_OF.get(method.__name__, method.__name__)

    @wraps(method)
    def guarded(self: Any, *args: Any, **options: Any) -> Any:
        if field not in self._fields or (function := own_function(self, field)) is None:
            return method(self, *args, **options)
        if not (isinstance(function, LuaFunction) and is_empty(function.bytecode)):
            raise refusal(self, field)
        return self._instead_of(field)

    return guarded
