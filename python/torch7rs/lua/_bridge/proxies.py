"""The Python faces of the values that stay in Lua."""

from __future__ import annotations

from collections.abc import Iterator, MutableMapping
from typing import Any, NoReturn, Protocol

from ..._engine import LuaReference


class Owner(Protocol):
    """What a proxy needs of the state that its value lives in."""

    helpers: dict[str, LuaReference]

    def call(self, function: LuaReference, *args: object) -> Any: ...
    def ask(self, helper: str, *args: object) -> Any: ...
    def unpack(self, array: LuaReference, count: int) -> list[Any]: ...


class Value:
    """A Lua value that Python can hold and give back, such as a coroutine. One Lua value has one proxy."""

    __module__ = "torch7rs.lua"
    __slots__ = ("__weakref__", "_bridge", "_reference")
    _bridge: Owner
    _reference: LuaReference

    def __init__(self, bridge: Owner, reference: LuaReference) -> None:
        object.__setattr__(self, "_bridge", bridge)
        object.__setattr__(self, "_reference", reference)

    def __repr__(self) -> str:
        return f"<Lua {self._reference.kind} at {self._reference.identity:#x}>"

    def __str__(self) -> str:
        return str(self._bridge.helpers["tostring"].call(self._reference)[0])

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a Lua {self._reference.kind} cannot be pickled or copied; Lua's torch.serialize can save it")


class Function(Value):
    """A Lua function. A call gives None for no result, and a tuple for several."""

    __module__ = "torch7rs.lua"
    __slots__ = ()

    def __call__(self, *args: object) -> Any:
        return self._bridge.call(self._reference, *args)


# A table's own field hides these methods. `keys` and `items` stay, because dict() and others rely on them.
_HIDEABLE_METHODS = frozenset({"clear", "get", "pop", "popitem", "setdefault", "update", "values"})


class Table(Value, MutableMapping[Any, Any]):
    """A live Lua table: a mapping under Lua's keys (arrays count from 1), whose string keys are also attributes.

    Reading and writing go through the metatable, as in Lua. Iteration and `len` cover the table's own keys.
    """

    __module__ = "torch7rs.lua"
    __slots__ = ()
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return True if self is other else NotImplemented

    def __bool__(self) -> bool:
        return bool(self._bridge.helpers["has_keys"].call(self._reference)[0])

    def __len__(self) -> int:
        return int(self._bridge.helpers["keys"].call(self._reference)[1])

    def __iter__(self) -> Iterator[Any]:
        keys, count = self._bridge.helpers["keys"].call(self._reference)
        return iter(self._bridge.unpack(keys, count))

    def __getitem__(self, key: Any) -> Any:
        value = self._bridge.ask("get", self, key)
        if value is None:
            raise KeyError(key)
        return value

    def __setitem__(self, key: Any, value: Any) -> None:
        self._bridge.ask("set", self, key, value)

    def __delitem__(self, key: Any) -> None:
        if self._bridge.ask("rawget", self, key) is None:
            raise KeyError(key)
        self[key] = None

    def __call__(self, *args: object) -> Any:
        return self._bridge.call(self._reference, *args)

    def __getattribute__(self, name: str) -> Any:
        if name in _HIDEABLE_METHODS and (field := self._bridge.ask("rawget", self, name)) is not None:
            return field
        return object.__getattribute__(self, name)

    def __getattr__(self, name: str) -> Any:
        is_special = name.startswith("__") and name.endswith("__")
        value = None if is_special else self._bridge.ask("get", self, name)
        if value is None:
            raise AttributeError(f"the Lua table has no field {name!r}")
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def __delattr__(self, name: str) -> None:
        try:
            del self[name]
        except KeyError:
            raise AttributeError(f"the Lua table has no field {name!r}") from None

    def __dir__(self) -> list[str]:
        return [*object.__dir__(self), *(key for key in self if isinstance(key, str) and key.isidentifier())]
