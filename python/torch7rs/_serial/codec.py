"""What the engine's reader and writer call for the values that are Python's to define."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from .objects import (
    FALSE,
    TRUE,
    BooleanKey,
    List,
    LuaFunction,
    Object,
    Table,
    blank_object,
    class_for,
    class_label,
    is_built_in,
    typename,
)

__all__ = [
    "FALSE",
    "TRUE",
    "List",
    "Table",
    "create_function",
    "create_object",
    "describe",
    "fill",
    "has_reader",
    "note_list",
    "was_list",
]

_WAS_LIST = vars(Table)["_was_list"]  # The slot itself: as an attribute, a key of the file's could stand in for it.


def create_object(class_name: str, version: int) -> Object:
    return blank_object(class_for(class_name) or Object, class_name, version)


def create_function(tag: int, bytecode: bytes) -> LuaFunction:
    function = LuaFunction(bytecode)
    function._tag = tag
    return function


def fill(obj: Object | LuaFunction, values: list[Any]) -> None:
    """Give a new object the values of its body."""
    if isinstance(obj, LuaFunction):
        if not isinstance(values[0], (List, Table)):
            raise ValueError(f"the upvalues of a function must be a table, not {_kind(values[0])}")
        obj.upvalues = values[0]
    elif obj._typename == "tds.Vec":
        obj._fields.update(enumerate(values, 1))
    elif obj._typename == "tds.Hash":
        _fill_hash(obj._fields, values[::2], values[1::2])
    elif not values:  # A torch.Timer has no body.
        pass
    elif isinstance(values[-1], Table):  # A header before it only repeats some of the fields.
        obj._fields = values[-1]
        if (choose := getattr(type(obj), "_class_of", None)) is not None:  # Two packages may use one name.
            obj.__class__ = choose(obj._fields)
    elif isinstance(values[-1], List):
        obj._fields.update(enumerate(values[-1], 1))
    else:
        raise ValueError(
            f"the body of {obj._typename!r} is {_kind(values[-1])}, not a table of fields: "
            "if the class has its own layout, give it a read(file, version) with torch7rs.register_class"
        )


def _kind(value: object) -> str:
    return "nil" if value is None else f"of type {typename(value) or type(value).__name__}"


def _fill_hash(table: Table, keys: list[Any], values: list[Any]) -> None:
    numbers = {key for key in keys if type(key) is int}
    for key, value in zip(keys, values, strict=True):
        if key is None or (isinstance(key, float) and key != key):
            raise ValueError("a key of a tds.Hash is nil or NaN")
        if isinstance(key, bool) and key in numbers:
            key = TRUE if key else FALSE
        if value is not None:
            table[key] = value


def has_reader(class_name: str) -> bool:
    return callable(getattr(class_for(class_name), "read", None))


def note_list(table: Table) -> None:
    """Have a table that was read with the keys 1..n written back as it came."""
    _WAS_LIST.__set__(table, True)


def was_list(table: dict[Any, Any]) -> bool:
    with suppress(AttributeError):
        return isinstance(table, Table) and _WAS_LIST.__get__(table)
    return False


def describe(value: Any) -> tuple[Any, ...]:
    """How to save a value that the engine does not know."""
    if isinstance(value, Object):
        if not value._typename:
            raise TypeError(f"cannot save this {class_label(value)}: name its Torch7 class with register_class")
        if is_built_in(value._typename):
            raise ValueError(f"cannot save an Object as {value._typename}, which is built in and has no fields")
        return "object", value._typename, value._version, _body(value)
    if isinstance(value, LuaFunction):
        if not isinstance(value.upvalues, (list, tuple, dict)):
            raise TypeError(f"the upvalues of a function must be a list or a dict, not {type(value.upvalues).__name__}")
        return "function", value._tag, value.bytecode, value.upvalues
    if isinstance(value, BooleanKey):
        return "value", bool(value)
    if isinstance(value, bytearray):
        return "value", bytes(value)
    if isinstance(value, int):  # A subclass, such as an IntEnum.
        return "value", int(value)
    numpy = sys.modules.get("numpy")
    if numpy is not None and isinstance(value, (numpy.ndarray, numpy.generic)):
        from .saved_arrays import savable

        return "value", savable(value)
    raise TypeError(
        f"cannot save a value of type {type(value).__qualname__}: a .t7 file holds None, booleans, numbers, strings, "
        "lists, tuples, dicts, tensors, storages, NumPy arrays and torch7rs.Object"
    )


def _body(obj: Object) -> list[Any] | None:
    if callable(getattr(type(obj), "write", None)):
        return None
    stored: Mapping[Any, Any] = obj._fields_to_save()
    fields = stored if isinstance(stored, dict) else dict(stored)
    if obj._typename == "tds.Vec":
        if fields.keys() != set(range(1, len(fields) + 1)):
            raise ValueError(f"a tds.Vec of {len(fields)} entries must have the keys 1 to {len(fields)}")
        return [fields[key] for key in range(1, len(fields) + 1)]
    if obj._typename == "tds.Hash":
        if any(key is None or (isinstance(key, float) and key != key) for key in fields):
            raise ValueError("None and NaN cannot be keys of a tds.Hash")
        return [part for entry in fields.items() if entry[1] is not None for part in entry]
    if obj._typename == "torch.Timer":
        if fields:
            raise ValueError("a torch.Timer is saved without fields, but this one has some")
        return []
    if obj._typename == "nn.GPU":
        return [[fields.get("_type"), fields.get("device")], fields]
    if obj._typename == "nn.DataParallelTable" and obj._version >= 2:
        return [fields.get("gpuAssignments", []), fields]
    return [fields]
