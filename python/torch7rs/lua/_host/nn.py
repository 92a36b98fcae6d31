"""The layers that Lua's `nn` leaves to Python: their classes, and calls of their methods with Lua's conventions."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from ... import nn
from ..._engine import Context, LuaReference
from ..._models import MODEL_PACKAGES
from ..._serial.objects import List, Object, _registry, class_for
from ...nn._core.errors import called_from_lua
from ...nn._core.values import describe, items
from .._bridge import Opaque
from .nn_views import CONVERTED, Call, Fields, view_of

__all__ = ["class_names", "describe_class", "raw_functions", "tables"]

tables = {name: getattr(nn.tables, name) for name in nn.tables.__all__}

_LUA_NAMES = {"__init__": "__init", "__str__": "__tostring__"}
_NOT_IN_LUA = frozenset({"gradParameters", "lower", "read", "write"})
# A class that changes one of its parent's helpers has its own version of the methods that use it, as far as a
# script can tell. Most helpers serve the passes.
_PASSES = ("__init__", "__str__", "accGradParameters", "reset", "updateGradInput", "updateOutput")
_OF_PARTS = ("clearState", "evaluate", "training")
_OF_CHILDREN = (*_OF_PARTS, "forget", "parameters", "remember", "share", "updateParameters", "zeroGradParameters")
_USERS = {
    "_backward_pass": ("backward",),
    "_children": (*_PASSES, *_OF_CHILDREN),
    "_learned": ("parameters",),
    "_parameter_names": ("parameters",),
    "_parts": _OF_PARTS,
}
_NOT_HELPERS = frozenset({"_buffers", "_python_attributes", "_registration", "_registration_rank"})
_RECURRENT_PACKAGES = ("torch7rs.nn._contrib.rnn", "torch7rs.nn._contrib.torch_rnn")
# torch-rnn has a class of this name too, which files may hold. A script builds one only after `require 'rnn'`.
_BUILT_AS = {"nn.LSTM": nn.LSTM}
_NUMERIC = frozenset({"int", "float", "int | None", "float | None"})
_TAKE_LISTS = frozenset({"__init__", "add", "resetSize"})


def class_names() -> list[str]:
    return [name for name in _registry if name.startswith(MODEL_PACKAGES)]


def _parent_of(name: str, cls: type[Object]) -> str | None:
    """The nearest class with a Torch7 name. That of `cudnn.SpatialCrossMapLRN` is `nn.SpatialCrossMapLRN`."""
    names = (base._registration[0] for base in cls.__mro__ if issubclass(base, Object))
    return next((found for found in names if found != name and found.startswith(MODEL_PACKAGES)), None)


def _own_methods(cls: type[Object], parent: type[Object]) -> dict[str, str]:
    def differs(name: str) -> bool:
        return inspect.getattr_static(cls, name, None) is not inspect.getattr_static(parent, name, None)

    helpers = {name for name in dir(parent) if name.startswith("_") and name[1] != "_"} - _NOT_HELPERS
    changed = {method for helper in filter(differs, helpers) for method in _USERS.get(helper, _PASSES)}
    if hasattr(cls, "_class_of"):  # The fields may pick another class.
        changed |= {*_PASSES, *_OF_CHILDREN}
    if differs("gradParameters"):
        changed.add("parameters")
    return {
        _LUA_NAMES.get(name, name): name
        for name in dir(cls)
        if (name in _LUA_NAMES or not (name.startswith("_") or name in _NOT_IN_LUA))
        and inspect.isfunction(getattr(cls, name, None))
        and (name in changed or differs(name))
    }


def describe_class(name: str) -> dict[str, Any] | None:
    """A layer's `parent`, `version`, `methods` (the Python name for each Lua name) and the `buffers` that it clears."""
    cls: Any = class_for(name)
    if cls is None or not issubclass(cls, nn.Module | nn.Criterion):
        return None
    parent = _parent_of(name, cls)
    base = class_for(parent or "") or Object
    methods = _own_methods(cls, base) | (_own_methods(_BUILT_AS[name], base) if name in _BUILT_AS else {})
    return {
        "parent": parent,
        "version": _registry[name][1],
        "methods": methods,
        "derives_fields": "_before_saving" in dir(cls),
        "buffers": list(cls._buffers),
        "is_recurrent": name.startswith("nn.") and cls.__module__.startswith(_RECURRENT_PACKAGES),
    }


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


def _both_parameter_lists(cls: Any, module: Any, *_: Any) -> tuple[Any, ...]:
    weights = cls.parameters(module)
    return (weights, cls.gradParameters(module)) if weights or issubclass(cls, nn.Container) else ()


def _type(cls: Any, module: Any, name: str | None = None, tensorCache: Any = None, *_: Any) -> Any:
    if tensorCache is not None and CONVERTED not in tensorCache:
        tensorCache[CONVERTED] = Opaque({})
    return cls.type(module, name, None if tensorCache is None else tensorCache[CONVERTED])


# The methods whose arguments or results differ between the two languages.
_ADAPTERS: dict[str, Callable[..., Any]] = {"parameters": _both_parameter_lists, "type": _type}


def _run_method(call: Call, class_name: str, method: str, receiver: Any = None, *given: Any) -> Any:
    cls: Any = class_for(class_name)
    module, args = call.to_python(receiver), [call.to_python(value) for value in given]
    if method == "__init__":
        cls = _BUILT_AS.get(class_name, cls)
    elif isinstance(module, Object) and hasattr(cls, "_class_of"):
        cls = cls._class_of(module._fields)
    if not isinstance(module, cls):  # A script may borrow a method for any table that has the fields.
        fields = module._fields if isinstance(module, Object) else module
        if not isinstance(fields, Fields):
            raise TypeError(f"{class_name}.{method} needs its object first, not {describe(module)}: call it with ':'")
        module = view_of(fields, cls, module._typename if isinstance(module, Object) else class_name)
    if method in _TAKE_LISTS:
        args = [List(items(value)) if isinstance(value, Fields) and 1 in value else value for value in args]
    if method in _ADAPTERS:
        return _ADAPTERS[method](cls, module, *args)
    if method == "__init__":
        # Constructors make tensors of the default type, and each Lua state has its own.
        return Context.with_default_type(*call.ask("default_type")).run(_call_as_lua, cls.__init__, module, args)
    return _call_as_lua(getattr(cls, method), module, args)


def _copy_to_lua(call: Call, model: Object) -> Any:
    return call.to_lua(model, adopt=False)


def _entry(action: Callable[..., Any]) -> Opaque:
    """Lua calls it with its accessor of tables, and gets true and the results, or false and a message."""

    def enter(access: LuaReference, *args: Any) -> tuple[Any, ...]:
        call, token = Call(access), called_from_lua.set(True)
        try:
            result = action(call, *args)
            results = result if type(result) is tuple else () if result is None else (result,)
            return (True, *map(call.to_lua, results))
        except Exception as error:
            if error is call.passing_error:  # from a Python function that the script was given
                raise
            return False, str(error).replace("got None", "got nil") or type(error).__name__
        finally:
            called_from_lua.reset(token)
            call.close()

    return Opaque(enter)


def raw_functions() -> tuple[Opaque, Opaque]:
    """Two functions that take Lua's values unconverted: to run a method, and to copy a Python model."""
    return _entry(_run_method), _entry(_copy_to_lua)
