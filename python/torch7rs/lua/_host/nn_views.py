"""Lua's tables as the layers see them: a module is a Python object whose fields are the table itself."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, MutableMapping
from typing import Any

from ..._engine import LuaError, LuaReference
from ..._serial.objects import List, Object, Table, blank_object, class_for
from ...nn._core.module import Module
from ...nn._core.values import items
from ...nn._criterions.base import Criterion
from .._bridge import Opaque

# Where the `tensorCache` table of Lua's `type` keeps the Python one.
CONVERTED = "_converted"

_CONTAINERS = (list, tuple, dict, List, Table)
# The methods that layers call on each other, and that a script may therefore replace in a class or an instance.
_CHAINING_METHODS = ("clearState", "evaluate", "reset", "share", "training")
# Python's containers count on getting new tensors from these, so they run Python's version of a layer that has both.
_PASSES = ("accGradParameters", "accUpdateGradParameters", "backward", "updateGradInput", "updateOutput")
_PLAIN_METHODS = (*_PASSES, "clone", "replace", "updateParameters", "zeroGradParameters")


class Call:
    """One call from Lua. While it lasts a table has one view, and a Python container becomes one table.

    Nothing outlives it, so Python never keeps a model alive behind the back of Lua's collector.
    """

    def __init__(self, access: LuaReference) -> None:
        self.ask = access.call
        self.passing_error: BaseException | None = None
        self._views: dict[int, Any] = {}
        self._tables: dict[int, tuple[object, LuaReference]] = {}

    def close(self) -> None:
        self._views.clear()
        self._tables.clear()
        self.passing_error = None

    def to_python(self, value: Any) -> Any:
        if type(value) is not LuaReference:
            return value
        view = self._views.get(value.identity)
        if view is None:
            view = self._views[value.identity] = self._new_view(value)
        return view

    def _new_view(self, value: LuaReference) -> Any:
        if value.kind != "table":
            return Function(self, value) if value.kind == "function" else value
        name, implementation, is_criterion = self.ask("class", value)
        fields = Fields(self, value)
        if name is None:
            return fields
        if implementation is None or implementation.startswith(("graph.", "nn.DataParallelTable.")):
            return view_of(fields, Object, name)
        cls: Any = class_for(implementation) or (Criterion if is_criterion else Module)
        return view_of(fields, cls._class_of(fields) if hasattr(cls, "_class_of") else cls, name)

    def to_lua(self, value: Any, *, adopt: bool = True) -> Any:
        """With `adopt`, an object that Python made lives on in its new table, so that later changes reach Lua."""
        unfilled: list[tuple[Any, LuaReference]] = []
        result = self._convert(value, unfilled, adopt)
        for source, table in unfilled:  # It grows as we go: a graph may be thousands of nodes deep.
            for key, item in source.items() if isinstance(source, dict) else enumerate(source, 1):
                self.ask("set", table, self._convert(key, unfilled, adopt), self._convert(item, unfilled, adopt))
        return result

    def _convert(self, value: Any, unfilled: list[tuple[Any, LuaReference]], adopt: bool) -> Any:
        kind = type(value)
        if kind is Fields or kind is Function:
            return value.reference
        if kind is Opaque:
            return value.value
        is_object = isinstance(value, Object)
        if not is_object and kind not in _CONTAINERS:
            return value
        source = value._fields if is_object else value
        if type(source) is Fields:
            return source.reference
        if id(source) not in self._tables:
            if is_object and kind is not (class_for(value._typename) or Object):
                raise TypeError(f"Lua cannot run a {kind.__qualname__}: give it a name with torch7rs.register_class")
            (table,) = self.ask("new", value._typename if is_object else None)
            self._tables[id(source)] = source, table
            unfilled.append((source, table))
            if is_object and adopt:
                value.__class__, value._fields = _view_class(kind), Fields(self, table)
                self._views[table.identity] = value
        return self._tables[id(source)][1]


class Function:
    """A Lua function: a callback, or a script's version of a method."""

    __slots__ = ("call", "reference")

    def __init__(self, call: Call, reference: LuaReference) -> None:
        self.call, self.reference = call, reference

    def results(self, *args: Any) -> list[Any]:
        call = self.call
        arguments = [call.to_lua(value) for value in args]
        try:
            return [call.to_python(value) for value in self.reference.call(*arguments)]
        except Exception as error:
            call.passing_error = None if isinstance(error, LuaError) else error
            raise

    def __call__(self, *args: Any) -> Any:
        return next(iter(self.results(*args)), None)

    def __deepcopy__(self, memo: dict[int, Any]) -> Function:
        return self


class Fields(MutableMapping[Any, Any]):
    """A Lua table's own entries. Unlike a `lua.Table` it ignores the metatable, and shows modules as modules."""

    __slots__ = ("call", "reference")
    __hash__ = object.__hash__
    __eq__ = object.__eq__

    def __init__(self, call: Call, reference: LuaReference) -> None:
        self.call, self.reference = call, reference

    def get(self, key: Any, default: Any = None) -> Any:
        call = self.call
        (value,) = call.ask("get", self.reference, key if type(key) in (str, int) else call.to_lua(key))
        return default if value is None else call.to_python(value)

    def __getitem__(self, key: Any) -> Any:
        value = self.get(key)
        if value is None:
            raise KeyError(key)
        return value

    def __contains__(self, key: object) -> bool:
        return self.get(key) is not None

    def __setitem__(self, key: Any, value: Any) -> None:
        call = self.call
        call.ask("set", self.reference, key if type(key) is str else call.to_lua(key), call.to_lua(value))

    def __delitem__(self, key: Any) -> None:
        if key not in self:
            raise KeyError(key)
        self[key] = None

    def __iter__(self) -> Iterator[Any]:
        keys: list[Any] = [None]
        while (key := self.call.ask("next", self.reference, keys[-1])[0]) is not None:
            keys.append(key)
        return map(self.call.to_python, keys[1:])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Table:
        """A copy in Python, which becomes a Lua table when it is put in one."""
        twin = memo[id(self)] = Table()
        twin.update((copy.deepcopy(key, memo), copy.deepcopy(value, memo)) for key, value in self.items())
        return twin

    def override(self, method: str, *, even_bundled: bool) -> Function | None:
        """The object's method of that name, if a script wrote it, or with `even_bundled` if it is in Lua at all."""
        function, is_bundled = self.call.ask("override", self.reference, method)
        return None if function is None or (is_bundled and not even_bundled) else Function(self.call, function)


def view_of(fields: Fields, cls: type[Object], name: str) -> Any:
    """An instance of `cls` that keeps its state in `fields`."""
    view: Any = blank_object(_view_class(cls), name, cls._registration[1])
    view._fields = fields
    return view


def _copy_of_view(view: Any, memo: dict[int, Any]) -> Object:
    twin = memo[id(view)] = blank_object(type(view).__bases__[0], view._typename, view._version)
    twin._fields = copy.deepcopy(view._fields, memo)
    return twin


def _chain(override: Function, module: Object, *args: Any) -> Object:
    override(module, *args)
    return module


def _convert_type(override: Function, module: Module, name: str | None = None, converted: Any = None) -> Any:
    if name is None:  # Lua's answer could be a CUDA class.
        return module._type_name()
    return _chain(override, module, name, {CONVERTED: Opaque({} if converted is None else converted)})


def _parameter_list(which: int) -> Callable[..., Any]:
    return lambda override, module: list(items([*override.results(module), None, None][which]))


# For each Python method: its name in Lua, and how to call what a script has put there.
_OVERRIDABLE: dict[str, tuple[str, Callable[..., Any]]] = {
    **{name: (name, Function.__call__) for name in _PLAIN_METHODS},
    **{name: (name, _chain) for name in _CHAINING_METHODS},
    "listModules": ("listModules", lambda override, module: list(items(override(module)))),
    "parameters": ("parameters", _parameter_list(0)),
    "gradParameters": ("parameters", _parameter_list(1)),
    "type": ("type", _convert_type),
    "__str__": ("__tostring__", Function.__call__),
}


def _dispatching(cls: type[Object], name: str, lua_name: str, run: Callable[..., Any]) -> Callable[..., Any]:
    inherited, even_bundled = getattr(cls, name), name not in _PASSES or cls in (Module, Criterion)

    def method(self: Any, *args: Any) -> Any:
        override = self._fields.override(lua_name, even_bundled=even_bundled)
        return inherited(self, *args) if override is None else run(override, self, *args)

    return method


_view_classes: dict[type[Object], type[Object]] = {}


def _view_class(cls: type[Object]) -> type[Object]:
    """A subclass whose methods give way to those that the Lua object has."""
    if cls not in _view_classes:
        members: dict[str, Any] = {"__slots__": (), "_registration": cls._registration, "__deepcopy__": _copy_of_view}
        for name, how in _OVERRIDABLE.items():
            if hasattr(cls, "updateOutput") and hasattr(cls, name):
                members[name] = _dispatching(cls, name, *how)
        _view_classes[cls] = type(cls.__name__, (cls,), members)
    return _view_classes[cls]
