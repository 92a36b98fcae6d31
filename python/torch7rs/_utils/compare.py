"""Deep comparison of tensors, storages, tables and objects, for `Tester` and `testing.assert_close`."""

from __future__ import annotations

import reprlib
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._serial.objects import LuaFunction, Object, fields, typename

LeafCheck = Callable[[Any, Any], str | None]
"""Says how two values that are not both containers differ, or returns None if they agree."""


def first_difference(first: object, second: object, check_leaves: LeafCheck) -> str | None:
    """Describe the shallowest difference between two values, which may be cyclic, or return None if there is none."""
    queue = deque([(first, second, "")])
    visited: set[tuple[int, int]] = set()
    while queue:
        left, right, location = queue.popleft()
        left_entries, right_entries = _entries(left), _entries(right)
        prefix = f"At table location {location}: " if location else ""
        if left_entries is None or right_entries is None:
            if difference := check_leaves(left, right):
                return prefix + difference
            continue
        if (id(left), id(right)) in visited:
            continue
        visited.add((id(left), id(right)))
        # A list counts from 0 and a table's keys do not, so one never stands for the other unless both are empty.
        if _kind(left) != _kind(right) and (left_entries or right_entries or typename(left) != typename(right)):
            return prefix + different_types(left, right)
        for key in {**left_entries, **right_entries}:
            inner = f"{location}.{key}" if location else str(key)
            if key not in right_entries:
                return f"Entry {inner} missing in second table (is {reprlib.repr(left_entries[key])} in first)"
            if key not in left_entries:
                return f"Entry {inner} missing in first table (is {reprlib.repr(right_entries[key])} in second)"
            queue.append((left_entries[key], right_entries[key], inner))
    return None


def _entries(value: object) -> Mapping[Any, Any] | None:
    if isinstance(value, Object):
        return fields(value)
    if isinstance(value, LuaFunction):
        return {"bytecode": value.bytecode, "upvalues": value.upvalues}
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return value if isinstance(value, Mapping) else None


def _kind(container: object) -> object:
    if isinstance(container, Mapping):
        return dict
    return list if isinstance(container, list | tuple) else typename(container) or type(container)


def different_types(first: object, second: object) -> str:
    names = [typename(value) or type(value).__name__ for value in (first, second)]
    return f"values have different types (first: {names[0]}, second: {names[1]})"


def is_number(value: object) -> bool:
    return isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)


def distances(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """`abs(first - second)` without wrapping or rounding integers. Equal infinities are 0 apart, and NaN stays NaN."""
    first, second = np.atleast_1d(first, second)
    result: NDArray[Any]
    if np.result_type(first, second).kind in "biu":
        result = np.maximum(first, second).astype(np.uint64) - np.minimum(first, second).astype(np.uint64)
    else:
        with np.errstate(invalid="ignore", over="ignore"):
            result = np.where(first == second, 0.0, np.abs(first.astype(np.float64) - second.astype(np.float64)))
    return result
