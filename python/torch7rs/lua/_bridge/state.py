"""One Lua state, and the conversion of the values that cross to and from it."""

from __future__ import annotations

import atexit
import importlib
import os
import sys
import weakref
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from functools import cache
from typing import Any

from ... import _engine
from ..._engine import LuaReference
from ..._numpy import from_numpy
from ..._serial.objects import BooleanKey, Object
from .proxies import Function, Table, Value

_PACKAGES = os.path.join(os.path.dirname(os.path.dirname(__file__)), "packages")
_VALUES_PER_CALL = 2000  # Lua's C stack holds 8000.
_SCALARS = frozenset({type(None), bool, int, float, str, bytes})
_SHARED = (_engine.Tensor, _engine.Storage, _engine.Generator, _engine.File, LuaReference, str, bytes)
_CONTAINERS = (list, tuple, dict)
_PROXIES: dict[str, type[Value]] = {"table": Table, "function": Function}

# The bridge whose bundled module is calling into Python.
calling_bridge: ContextVar[Bridge] = ContextVar("calling_bridge")


class Opaque:
    """Sends a Python object to Lua as a userdata, even one that would be converted. It comes back as itself."""

    __slots__ = ("value",)

    def __init__(self, value: object) -> None:
        self.value = value


class PythonObject:
    """What Lua holds in an object's place. The bridge holds the object, where Python's collector can see a cycle."""

    __slots__ = ("__weakref__", "_lent")

    def __init__(self, lent: Mapping[PythonObject, object]) -> None:
        self._lent = weakref.proxy(lent)

    def __str__(self) -> str:
        return str(self._lent[self])


@atexit.register
def _flush_files() -> None:
    """A runtime that was never closed may outlive the interpreter."""
    for failure in _engine.flush_lua_files():
        print(f"torch7rs: {failure}", file=sys.stderr)


@cache
def _bundled_files() -> frozenset[str]:
    """As they are spelt. On Windows and macOS, the file system would take a script's own `Graph` for our `graph`."""
    return frozenset(os.path.join(folder, name) for folder, _, names in os.walk(_PACKAGES) for name in names)


def bundled_source(name: str) -> tuple[bytes, str] | None:
    """The source and the chunk name of a bundled Lua module."""
    parts = name.split(".")
    if all(part.isidentifier() for part in parts):
        stem = "/".join(parts)
        for relative in (f"{stem}.lua", f"{stem}/init.lua"):
            path = os.path.join(_PACKAGES, *relative.split("/"))
            if path in _bundled_files():
                with open(path, "rb") as file:
                    return file.read(), f"@[torch7rs]/{relative}"
    return None


def _exports(module_name: str) -> dict[str, Any]:
    module = importlib.import_module(f".._host.{module_name}", __package__)
    return {name: getattr(module, name) for name in module.__all__}


class Bridge:
    """Python's collector cannot see into Lua, so what Lua holds refers to the bridge only weakly."""

    def __init__(self) -> None:
        self.state = _engine.LuaState()
        self._proxies: weakref.WeakValueDictionary[int, Value] = weakref.WeakValueDictionary()
        self._lent: weakref.WeakKeyDictionary[PythonObject, object] = weakref.WeakKeyDictionary()
        self._stand_ins: weakref.WeakValueDictionary[int, PythonObject] = weakref.WeakValueDictionary()
        this = weakref.ref(self)

        def invoke(function: Callable[..., object], *args: object) -> tuple[Any, ...]:
            bridge = this()
            return bridge._invoke(function, args) if bridge else ()

        def attempt(function: Callable[..., object], *args: object) -> tuple[Any, ...]:
            bridge = this()
            return bridge._attempt(function, args) if bridge else (False, "the runtime is closed")

        boot = bundled_source("torch._python")
        assert boot is not None
        named = self.state.load(*boot).call(self.state.engine(), invoke, attempt, bundled_source, _exports)
        self.helpers: dict[str, LuaReference] = dict(zip(named[::2], named[1::2], strict=True))

    def close(self, *, wait: bool) -> None:
        """Free the state. With `wait`, its threads first get a little time for their jobs."""
        try:
            if self.state.is_idle():
                self.helpers["finish"].call(wait)
        finally:
            self.state.close()

    def call(self, function: LuaReference, *args: object) -> Any:
        """Call Lua with Python values. No result is None, and several are a tuple."""
        results = function.call(*self.to_lua(args))
        if len(results) == 1:
            return self.to_python(results[0])
        return tuple(map(self.to_python, results)) or None

    def ask(self, helper: str, *args: object) -> Any:
        """Call one of the helpers that `torch/_python.lua` returns."""
        return self.call(self.helpers[helper], *args)

    def unpack(self, array: LuaReference, count: int) -> list[Any]:
        """The first `count` items of a Lua array."""
        items: list[Any] = []
        for start in range(0, count, _VALUES_PER_CALL):
            items += self.helpers["unpack"].call(array, start + 1, min(count, start + _VALUES_PER_CALL))
        return [self.to_python(item) for item in items]

    def to_python(self, value: Any) -> Any:
        if type(value) is not LuaReference:
            return self._lent[value] if type(value) is PythonObject else value
        proxy = self._proxies.get(value.identity)
        if proxy is None:
            (original,) = self.helpers["original"].call(value)
            if original is not None:
                return self.to_python(original)
            proxy = self._proxies[value.identity] = _PROXIES.get(value.kind, Value)(self, value)
        return proxy

    def to_lua(self, values: Iterable[object]) -> list[Any]:
        """Convert values that cross together. Containers become new tables, which keep their sharing and cycles."""
        tables: dict[int, LuaReference] = {}
        unfilled: list[Any] = []
        converted = [value if type(value) in _SCALARS else self._convert(value, tables, unfilled) for value in values]
        for container in unfilled:  # It grows as we go, so depth costs no recursion.
            entries = container.items() if isinstance(container, dict) else enumerate(container, 1)
            flat = [self._convert(part, tables, unfilled) for entry in entries for part in entry]
            for start in range(0, len(flat), _VALUES_PER_CALL):
                self.helpers["fill"].call(tables[id(container)], *flat[start : start + _VALUES_PER_CALL])
        return converted

    def _convert(self, value: Any, tables: dict[int, LuaReference], unfilled: list[Any]) -> Any:
        if type(value) in _SCALARS or isinstance(value, _SHARED):
            return value
        if isinstance(value, Value):
            return value._reference
        if isinstance(value, _CONTAINERS):
            if id(value) not in tables:
                (tables[id(value)],) = self.helpers["new_table"].call()
                unfilled.append(value)
            return tables[id(value)]
        if isinstance(value, Opaque):
            return value.value
        if isinstance(value, Object):
            return self.helpers["from_object"].call(value, value._typename)[0]
        if callable(value) and not isinstance(value, BaseException):
            return self.helpers["as_function"].call(self._lend(value), id(value))[0]
        value = _plain_value(value)
        return value if type(value) in _SCALARS or isinstance(value, (*_SHARED, BaseException)) else self._lend(value)

    def _lend(self, value: object) -> PythonObject:
        stand_in = self._stand_ins.get(id(value))
        if stand_in is None:
            stand_in = self._stand_ins[id(value)] = PythonObject(self._lent)
            self._lent[stand_in] = value
        return stand_in

    def _invoke(self, function: Callable[..., object], args: tuple[object, ...]) -> tuple[Any, ...]:
        result = self.to_python(function)(*map(self.to_python, args))
        return tuple(self.to_lua(result if type(result) is tuple else (result,)))

    def _attempt(self, function: Callable[..., object], args: tuple[object, ...]) -> tuple[Any, ...]:
        """Call a part of the bundled library: scripts expect its failures to be strings."""
        token = calling_bridge.set(self)
        try:
            return (True, *self._invoke(function, args))
        except Exception as error:
            if isinstance(error, OSError) and error.filename and error.strerror:
                return False, f"{error.filename}: {error.strerror}"
            return False, str(error) or type(error).__name__
        finally:
            calling_bridge.reset(token)


def _plain_value(value: object) -> object:
    """The number, string or tensor that a value stands for, or else the value itself."""
    if isinstance(value, BooleanKey):
        return bool(value)
    if isinstance(value, int | float):  # A subclass, such as NumPy's float64.
        return float(value)
    if isinstance(value, bytearray):
        return bytes(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if numpy := sys.modules.get("numpy"):
        if isinstance(value, numpy.generic):
            return value.item()
        if isinstance(value, numpy.ndarray):
            return _shared(value)
    return value


def _shared(array: Any) -> _engine.Tensor:
    """A tensor over an array. A view keeps all of its base alive, so Lua's collector must count all of it."""
    base, view = array.base, array[...]
    if type(base) is type(array) and base.flags.writeable and base.flags.forc and not base.dtype.hasobject:
        weakref.finalize(view, id, from_numpy(base.ravel("K").view("uint8")))
    return from_numpy(view)
