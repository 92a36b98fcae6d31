"""The Python forms of Lua's tables, objects and functions, and the registry of classes."""

from __future__ import annotations

import sys
from itertools import count

from .._text import printable

TYPE_CHECKING = False  # Importing `typing` would take longer than importing this whole package.
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any, ClassVar, TypeVar

    _Class = TypeVar("_Class", bound="type[Object]")
    _Self = TypeVar("_Self")

_ENGINE_CLASS_ENDINGS = ("Tensor", "Storage", "File", "Generator")
_UTILITY_CLASSES = ("Timer", "Tester", "CmdLine")
_ABSENT = object()

_registry: dict[str, tuple[type[Object], int]] = {}
_ranks = count()

# By prefix, such as "nn.", or by a name without one: the module to import, which registers those classes.
providers: dict[str, str] = {}
# Each may say why an object has no field of some name.
missing_field_hints: list[Callable[[Object, str], str | None]] = []


def _is_special(name: str) -> bool:
    """Python and NumPy probe for names like `__array_interface__`, which a file must not be able to supply."""
    return name.startswith("__") and name.endswith("__")


class Node:
    """A value with an identity, in a graph that may be cyclic and thousands of levels deep.

    Its `repr`, copying and pickling walk the graph, and are installed by `protocols`.
    """

    __slots__ = ()
    __hash__ = object.__hash__


class List(Node, list["Any"]):  # type: ignore[misc]
    """A Lua table with exactly the keys 1..n, as a list that counts from 0 and hashes by identity."""

    __module__ = "torch7rs"
    __slots__ = ()


class Table(Node, dict["Any", "Any"]):  # type: ignore[misc]
    """A Lua table, as a dict that hashes by identity. String keys are also attributes."""

    __module__ = "torch7rs"
    __slots__ = ("_was_list",)  # Set if a file held it with the keys 1..n and no sign that it is a mapping.

    def copy(self) -> Table:
        """A shallow copy, whose keys are attributes too."""
        from copy import copy

        return copy(self)

    def __getattr__(self, name: str) -> Any:
        if name in self and not _is_special(name):
            return self[name]
        raise AttributeError(f"the table has no key {name!r}", name=name, obj=self)

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def __delattr__(self, name: str) -> None:
        if self.pop(name, _ABSENT) is _ABSENT:
            raise AttributeError(f"the table has no key {name!r}")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(key for key in self if isinstance(key, str) and key.isidentifier())]


class BooleanKey:
    """A boolean key of a table that also has the key 1 or 0, which Python would take for the same."""

    __module__ = "torch7rs"
    __slots__ = ("_value",)

    def __init__(self, value: bool) -> None:
        self._value = value

    def __bool__(self) -> bool:
        return self._value

    def __repr__(self) -> str:
        return f"t7.{self.__reduce__()}"

    def __reduce__(self) -> str:
        return "TRUE" if self._value else "FALSE"


TRUE = BooleanKey(True)
FALSE = BooleanKey(False)


class LuaFunction(Node):
    """A saved Lua function: opaque `bytecode` and its `upvalues`, written back as they came and never run."""

    __module__ = "torch7rs"
    __slots__ = ("_tag", "bytecode", "upvalues")

    def __init__(self, bytecode: bytes, upvalues: Any = None) -> None:
        self._tag = 8  # Which of the format's three layouts the upvalues have; 8 is the current one.
        self.bytecode = bytecode
        self.upvalues = Table() if upvalues is None else upvalues


class _DeclaredField:
    """Reads a field without the failed lookup that comes before `__getattr__`, and supplies its default."""

    __slots__ = ("default", "name")

    def __init__(self, name: str, *default: Any) -> None:
        self.name = name
        self.default = default

    def __get__(self, obj: Object | None, owner: type | None = None) -> Any:
        if obj is not None:
            try:
                return obj._fields[self.name]
            except KeyError:
                pass
        if self.default:
            return self.default[0]
        raise AttributeError(self.name)


class Object(Node):
    """An instance of a Torch7 class. Its fields read and write as `obj.weight` or `obj["weight"]`.

    `Object("my.Class", {"size": 3})` makes one of any class. In a subclass, every attribute that is not a
    slot or a property is a field and is saved; a plain class attribute is the default of the field it names.
    """

    __module__ = "torch7rs"
    __slots__ = ("__weakref__", "_fields", "_typename", "_version")

    _fields: Table
    _typename: str
    _version: int
    _registration: ClassVar[tuple[str, int]] = ("", 1)
    _registration_rank: ClassVar[int]
    _python_attributes: ClassVar[frozenset[str]] = frozenset({"__class__", *__slots__})

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name, value in list(vars(cls).items()):
            if not (name.startswith("_") or callable(value) or hasattr(type(value), "__get__")):
                setattr(cls, name, _DeclaredField(name, value))
        members = {name: value for base in reversed(cls.__mro__) for name, value in vars(base).items()}
        for name in vars(cls).get("__annotations__", ()):
            if name not in members and not _is_special(name):
                setattr(cls, name, _DeclaredField(name))
        cls._python_attributes = frozenset(name for name, value in members.items() if hasattr(type(value), "__set__"))

    def __new__(cls: type[_Self], *args: Any, **options: Any) -> _Self:
        self: Any = object.__new__(cls)
        name, number = self._registration
        _set_fields(self, Table())
        _set_typename(self, name)
        _set_version(self, number)
        return self  # type: ignore[no-any-return]

    def __init__(
        self, typename: str | None = None, fields: Mapping[Any, Any] | None = None, version: int | None = None
    ) -> None:
        if typename is not None:
            self._typename = _checked_name(typename)
        if version is not None:
            self._version = _checked_version(version)
        if fields is not None:
            self._fields.update(fields)

    def __getattr__(self, name: str) -> Any:
        if name in self._python_attributes:
            return object.__getattribute__(self, name)  # An empty slot or a property: let its own error through.
        if name[-2:] != "__" or not _is_special(name):
            try:
                return self._fields[name]
            except KeyError:
                pass
        hints = filter(None, (hint(self, name) for hint in missing_field_hints))
        message = "; ".join([f"{class_label(self)} has no field {name!r}", *hints])
        raise AttributeError(message, name=name, obj=self)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._python_attributes:
            object.__setattr__(self, name, value)
        else:
            self._fields[name] = value

    def __delattr__(self, name: str) -> None:
        if name in self._python_attributes:
            object.__delattr__(self, name)
        elif self._fields.pop(name, _ABSENT) is _ABSENT:
            raise AttributeError(f"{class_label(self)} has no field {name!r}")

    def _fields_to_save(self) -> Table:
        return self._fields

    def __getitem__(self, key: Any) -> Any:
        return self._fields[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._fields[key] = value

    def __delitem__(self, key: Any) -> None:
        del self._fields[key]

    def __contains__(self, key: Any) -> bool:
        return key in self._fields

    def __dir__(self) -> list[str]:
        return list({*super().__dir__(), *(key for key in self._fields if isinstance(key, str) and key.isidentifier())})

    if not TYPE_CHECKING:
        __iter__ = None  # Or Python would iterate by asking for the fields 0, 1, ...


_set_fields = vars(Object)["_fields"].__set__
_set_typename = vars(Object)["_typename"].__set__
_set_version = vars(Object)["_version"].__set__


def class_label(obj: Object) -> str:
    """What messages call the object's class, registered or not."""
    return printable(obj._typename) or type(obj).__qualname__


def _checked_name(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"a class name is a string such as 'nn.Foo', not {type(name).__name__}")
    if not name:
        raise ValueError("a class name cannot be empty")
    return name


def _checked_version(number: object) -> int:
    if not isinstance(number, int) or isinstance(number, bool):
        raise TypeError(f"a class version is an int, not {type(number).__name__}")
    if not 0 <= number < 2**31:
        raise ValueError(f"a class version is from 0 to 2**31 - 1, not {number}")
    return number


def is_built_in(name: str) -> bool:
    """Whether the engine reads and writes the class `name` itself."""
    on_host = name.removeprefix("torch.").removeprefix("Cuda").removeprefix("Cl")
    return (
        name.startswith("torch.")
        and name.endswith(("Tensor", "Storage", "Generator"))
        and hasattr(sys.modules.get("torch7rs._engine"), on_host)
    )


def _import_provider(name: str) -> None:
    if provider := providers.get(name[: name.find(".") + 1] or name):
        __import__(provider)


def register_class(name: str, version: int = 1) -> Callable[[_Class], _Class]:
    """Class decorator: objects of the Torch7 class `name` load as this subclass of `Object`.

    Loading never calls `__init__`. A class may define `read(file, version)` and `write(file)` for a body of its
    own. It may be registered under several names; new instances take the one that is written first.
    """
    registration = _checked_name(name), _checked_version(version)
    if is_built_in(name):
        raise ValueError(f"{name} is built in and cannot be registered")
    rank = next(_ranks)  # Stacked decorators are made from the top down, but applied from the bottom up.

    def register(cls: _Class) -> _Class:
        if not (isinstance(cls, type) and issubclass(cls, Object)) or cls is Object:
            raise TypeError(f"register_class({name!r}) needs a subclass of torch7rs.Object, not {cls!r}")
        if not cls.__module__.startswith("torch7rs."):
            _import_provider(name)  # Now, so that a later import does not replace the user's class with ours.
        if rank <= vars(cls).get("_registration_rank", rank):
            cls._registration, cls._registration_rank = registration, rank
        _registry[name] = cls, version
        return cls

    return register


def registration_for(name: str) -> tuple[type[Object], int] | None:
    """The class registered under `name` and the version it was registered with."""
    if name not in _registry:
        _import_provider(name)
    return _registry.get(name)


def class_for(name: str) -> type[Object] | None:
    """The class registered under `name`, or None."""
    registration = registration_for(name)
    return registration[0] if registration else None


def blank_object(cls: type[Object], name: str, version: int) -> Object:
    """An object without fields, made without calling `__init__`."""
    obj = Object.__new__(cls)
    _set_typename(obj, name)
    _set_version(obj, version)
    return obj


def builtin_typename(cls: type) -> str | None:
    """Torch7's name for one of this package's own classes: tensors, storages, files and utilities."""
    name = cls.__name__
    ours = cls.__module__.partition(".")[0] == "torch7rs" and not issubclass(cls, Object)
    return f"torch.{name}" if ours and (name.endswith(_ENGINE_CLASS_ENDINGS) or name in _UTILITY_CLASSES) else None


def fields(obj: Object) -> Table:
    """The table of an object's fields. Changing it changes the object."""
    if not isinstance(obj, Object):
        raise TypeError(f"fields() needs a torch7rs.Object, not {type(obj).__name__}")
    return obj._fields


def typename(obj: object) -> str | None:
    """The Torch7 class of a value, such as "torch.FloatTensor" or "nn.Linear", or None if it has none."""
    if isinstance(obj, Object):
        return obj._typename or None
    return next(filter(None, map(builtin_typename, type(obj).__mro__)), None)


def version(obj: object) -> int | None:
    """The version of a value's Torch7 class, as loaded or registered, or None if it has no class."""
    if isinstance(obj, Object):
        return obj._version
    return 1 if typename(obj) else None
