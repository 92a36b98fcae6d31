"""What Lua's `require 'nn'` is made of: the list of classes, and calls of their methods with Lua's conventions."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from ... import nn
from ..._engine import Context, LuaReference, Tensor
from ..._models import MODEL_PACKAGES
from ..._serial.objects import List, Object, _registry, class_for
from ...nn._core.errors import first_position
from ...nn._core.storage import FlatLayout
from ...nn._core.values import describe, items
from .._bridge import Opaque
from .nn_views import CONVERTED, Call, Fields, view_of

__all__ = ["classes", "flatten", "raw_functions", "tables"]

tables = {name: getattr(nn.tables, name) for name in nn.tables.__all__}

_LUA_NAMES = {"__init__": "__init", "__str__": "__tostring__"}
_NOT_IN_LUA = frozenset({"gradParameters", "read", "write"})
# A class that changes the helper has its own version of the method, as far as a script can tell.
_HELPERS = {"updateOutput": "_forward", "updateGradInput": "_backward", "parameters": "_parameter_names"}
_NUMERIC = frozenset({"int", "float", "int | None", "float | None"})
_TAKE_LISTS = frozenset({"__init__", "add", "resetSize"})


def flatten(tensors: Any = None) -> Tensor:
    return FlatLayout(items(tensors)).gather()


def _parent_of(name: str, cls: type[Object]) -> str | None:
    """The nearest class with a Torch7 name. That of `cudnn.ReLU` is `nn.ReLU`."""
    names = (base._registration[0] for base in cls.__mro__ if issubclass(base, Object))
    return next((found for found in names if found != name and found.startswith(MODEL_PACKAGES)), None)


def _own_methods(cls: type[Object], parent: type[Object]) -> dict[str, str]:
    def differs(name: str) -> bool:
        return getattr(cls, name, None) is not getattr(parent, name, None)

    return {
        _LUA_NAMES.get(name, name): name
        for name in dir(cls)
        if (name in _LUA_NAMES or not (name.startswith("_") or name in _NOT_IN_LUA))
        and inspect.isfunction(getattr(cls, name, None))
        and (differs(name) or differs(_HELPERS.get(name, name)))
    }


def classes() -> dict[str, dict[str, Any]]:
    """By name: each class's `parent`, `version`, and `methods` (the Python name for each Lua name)."""
    found = {}
    for name, (cls, version) in _registry.items():
        if name.startswith(MODEL_PACKAGES):
            parent = _parent_of(name, cls)
            methods = _own_methods(cls, class_for(parent or "") or Object)
            found[name] = {"parent": parent, "version": version, "methods": methods}
    return found


@cache
def _parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    return list(inspect.signature(function).parameters.values())[1:]


def _number_or_text(text: str) -> float | str:
    try:
        number = float(text)
    except ValueError:
        return text
    return int(number) if number.is_integer() else number


def _call_as_lua(function: Callable[..., Any], module: Any, args: Sequence[Any]) -> Any:
    """A nil takes the default, "3" is a number, and spare arguments are dropped. Keyword-only ones come last."""
    positional, named = [], {}
    for index, parameter in enumerate(_parameters_of(function)):
        value = args[index] if index < len(args) else None
        if parameter.kind is parameter.VAR_POSITIONAL:
            positional += [item for item in args[index:] if item is not None]
            break
        if isinstance(value, str) and parameter.annotation in _NUMERIC:
            value = _number_or_text(value)
        elif value is None and parameter.default is not parameter.empty:
            value = parameter.default
        elif value is None and function.__name__ == "__init__":
            raise TypeError(f"{module._typename}: argument {index + 1} ({parameter.name}) is missing")
        if parameter.kind is parameter.KEYWORD_ONLY:
            named[parameter.name] = value
        elif parameter.kind is not parameter.VAR_KEYWORD:
            positional.append(value)
    return function(module, *positional, **named)


def _position(container: Any, index: Any, count: int) -> int:
    if not (isinstance(index, int) and 1 <= index <= count):
        raise IndexError(f"position {index} is out of range for the {container.size()} modules of {container._label}")
    return index - 1


def _get(cls: Any, container: Any, index: Any = None, *_: Any) -> Any:
    return (cls.get(container, index - 1) if index in range(1, container.size() + 1) else None,)


def _insert(cls: Any, container: Any, module: Any = None, index: Any = None, *_: Any) -> Any:
    return cls.insert(container, module, None if index is None else _position(container, index, container.size() + 1))


def _remove(cls: Any, container: Any, index: Any = None, *_: Any) -> Any:
    count = container.size()
    return cls.remove(container, _position(container, count if index is None else index, count))


def _both_parameter_lists(cls: Any, module: Any, *_: Any) -> tuple[Any, ...]:
    weights = cls.parameters(module)
    return (weights, cls.gradParameters(module)) if weights or issubclass(cls, nn.Container) else ()


def _type(cls: Any, module: Any, name: str | None = None, tensorCache: Any = None, *_: Any) -> Any:
    if tensorCache is not None and CONVERTED not in tensorCache:
        tensorCache[CONVERTED] = Opaque({})
    return cls.type(module, name, None if tensorCache is None else tensorCache[CONVERTED])


# The methods whose arguments or results differ between the two languages, and the class that introduces each.
_ADAPTERS: dict[str, tuple[Any, Callable[..., Any]]] = {
    "get": (nn.Container, _get),
    "insert": (nn.Container, _insert),
    "remove": (nn.Container, _remove),
    "parameters": (nn.Module, _both_parameter_lists),
    "type": (nn.Module | nn.Criterion, _type),
}


def _run_method(call: Call, class_name: str, method: str, receiver: Any = None, *given: Any) -> Any:
    cls: Any = class_for(class_name)
    module, args = call.to_python(receiver), [call.to_python(value) for value in given]
    if not isinstance(module, cls):  # A script may borrow a method for any table that has the fields.
        fields = module._fields if isinstance(module, Object) else module
        if not isinstance(fields, Fields):
            raise TypeError(f"{class_name}.{method} needs its object first, not {describe(module)}: call it with ':'")
        module = view_of(fields, cls, module._typename if isinstance(module, Object) else class_name)
    if method in _TAKE_LISTS:
        args = [List(items(value)) if isinstance(value, Fields) and 1 in value else value for value in args]
    if method in _ADAPTERS and issubclass(cls, _ADAPTERS[method][0]):
        return _ADAPTERS[method][1](cls, module, *args)
    if method == "__init__":
        # Constructors make tensors of the default type, and each Lua state has its own.
        return Context.with_default_type(*call.ask("default_type")).run(_call_as_lua, cls.__init__, module, args)
    return _call_as_lua(getattr(cls, method), module, args)


def _copy_to_lua(call: Call, model: Object) -> Any:
    return call.to_lua(model, adopt=False)


def _entry(action: Callable[..., Any]) -> Opaque:
    """Lua calls it with its accessor of tables, and gets true and the results, or false and a message."""

    def enter(access: LuaReference, *args: Any) -> tuple[Any, ...]:
        call, token = Call(access), first_position.set(1)
        try:
            result = action(call, *args)
            results = result if type(result) is tuple else () if result is None else (result,)
            return (True, *map(call.to_lua, results))
        except Exception as error:
            if error is call.passing_error:  # from a Python function that the script was given
                raise
            return False, str(error) or type(error).__name__
        finally:
            first_position.reset(token)
            call.close()

    return Opaque(enter)


def raw_functions() -> tuple[Opaque, Opaque]:
    """Two functions that take Lua's values unconverted: to run a method, and to copy a Python model."""
    return _entry(_run_method), _entry(_copy_to_lua)
