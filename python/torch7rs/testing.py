"""Assertions for pytest and unittest users. Torch7's own framework is `torch7rs.Tester`."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ._engine import Storage, Tensor
from ._utils.compare import different_types, distances, first_difference, is_number

__all__ = ["assert_close"]

_ARRAY_TYPES = (Tensor, Storage, np.ndarray)
# (rtol, atol) by the width of a float in bytes: PyTorch's defaults.
_TOLERANCES = {2: (1e-3, 1e-5), 4: (1.3e-6, 1e-5), 8: (1e-7, 1e-7)}


def assert_close(
    actual: object,
    expected: object,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_dtype: bool = True,
    msg: str | None = None,
) -> None:
    """Raise `AssertionError` unless `abs(actual - expected) <= atol + rtol * abs(expected)` everywhere.

    Takes numbers, tensors, storages and arrays, and lists, tables and saved objects of them. Shapes must be equal,
    and so must element types unless `check_dtype` is false; nested lists may stand for a tensor of any type.
    With neither tolerance, both follow the element type and integers must be equal; with one, the other is 0.
    """
    __tracebackhide__ = True
    if not all(tolerance is None or tolerance >= 0 for tolerance in (rtol, atol)):
        raise ValueError(f"tolerances must be 0 or more, but rtol={rtol} and atol={atol}")
    tolerances = None if rtol is None and atol is None else (rtol or 0.0, atol or 0.0)
    check = partial(_difference, tolerances=tolerances, equal_nan=equal_nan, check_dtype=check_dtype)
    if difference := first_difference(actual, expected, check):
        raise AssertionError(f"{msg}\n{difference}" if msg else difference)


def _difference(
    actual: Any, expected: Any, *, tolerances: tuple[float, float] | None, equal_nan: bool, check_dtype: bool
) -> str | None:
    pair = (actual, expected)
    arrays = [isinstance(value, _ARRAY_TYPES) for value in pair]
    if not any(arrays) and not all(map(is_number, pair)):
        return None if actual == expected else f"{actual!r} != {expected!r}"
    got, wanted = np.asarray(actual), np.asarray(expected)
    # A mask is both booleans and a ByteTensor.
    if {got.dtype.name, wanted.dtype.name} == {"bool", "uint8"} and any(isinstance(each, Tensor) for each in pair):
        got, wanted = got.astype(np.uint8), wanted.astype(np.uint8)
    if got.dtype.kind not in "biuf" or wanted.dtype.kind not in "biuf":
        return different_types(actual, expected)
    if got.shape != wanted.shape:
        return f"shapes differ: {got.shape} != {wanted.shape}"
    if check_dtype and all(arrays) and got.dtype.name != wanted.dtype.name:
        return f"element types differ: {got.dtype.name} != {wanted.dtype.name}"

    float_widths = [min(array.itemsize, 8) for array in (got, wanted) if array.dtype.kind == "f"]
    rtol, atol = tolerances or (_TOLERANCES[min(float_widths)] if float_widths else (0.0, 0.0))
    got, wanted = np.atleast_1d(got, wanted)
    apart = distances(got, wanted)
    # An infinite expected value must not buy an infinite allowance.
    scale = np.where(np.isfinite(wanted), np.abs(wanted.astype(np.float64)), 0.0)
    close = apart <= atol + rtol * scale
    if equal_nan:
        close |= np.isnan(got) & np.isnan(wanted)
    if close.all():
        return None
    if not any(arrays):
        return f"{actual} is not close to {expected} (rtol={rtol}, atol={atol})"
    worst = tuple(map(int, np.unravel_index(np.argmax(np.where(close, 0, apart)), close.shape)))
    return (
        f"{close.size - np.count_nonzero(close)} of {close.size} elements are not close (rtol={rtol}, atol={atol}). "
        f"The greatest difference is {apart[worst]} at {worst}: {got[worst]}, expected {wanted[worst]}"
    )
