"""A `repr` of object graphs whose cost does not depend on their size, depth or sharing."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._engine import Storage, Tensor
from .._text import printable, quoted, shape_text
from .objects import LuaFunction, Object, class_label, typename

MAX_VALUES = 2000
MAX_ENTRIES = 100
MAX_DEPTH = 20


def size_text(tensor: Tensor) -> str:
    return printable(shape_text(tensor.size().totable())) or "empty"


def bounded_repr(root: object) -> str:
    """Like Python's `repr` of lists and dicts, with tensors and models summarised and `...` for what is left out."""
    budget = MAX_VALUES
    ancestors: list[int] = []

    def entries(owner: object, items: Iterable[Any], keyed: bool = False) -> str:
        if id(owner) in ancestors or len(ancestors) == MAX_DEPTH:
            return "..."
        ancestors.append(id(owner))
        parts: list[str] = []
        for item in items:
            if budget <= 0 or len(parts) == MAX_ENTRIES:
                parts.append("...")
                break
            parts.append(f"{show(item[0])}: {show(item[1])}" if keyed else show(item))
        ancestors.pop()
        return ", ".join(parts)

    def show(value: object) -> str:
        nonlocal budget
        budget -= 1
        if isinstance(value, (str, bytes)):
            return quoted(value)
        if isinstance(value, list):
            return f"[{entries(value, value)}]"
        if isinstance(value, tuple):
            return f"({entries(value, value)}{',' if len(value) == 1 else ''})"
        if isinstance(value, dict):
            return f"{{{entries(value, value.items(), keyed=True)}}}"
        if isinstance(value, Object):
            if value is not root and type(value).__repr__ is not Object.__repr__:  # A model, which shows itself better.
                return f"<{class_label(value)}>"
            return f"{class_label(value)}({{{entries(value, value._fields.items(), keyed=True)}}})"
        if isinstance(value, LuaFunction):
            return f"<Lua function, {len(value.bytecode)} bytes of bytecode>"
        if isinstance(value, Tensor):
            return f"<{typename(value)} {size_text(value)}>"
        if isinstance(value, Storage):
            return f"<{typename(value)} {value.size()}>"
        return repr(value)

    return show(root)
