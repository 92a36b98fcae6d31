"""The assertions of `Tester`. Each records its outcome and returns whether it passed."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from .._engine import Storage, Tensor
from .compare import different_types, distances, first_difference, is_number


def _split_options(
    options: tuple[float | str, ...], tolerance: float | None, message: str, default: float = 0
) -> tuple[float, str]:
    """The tolerance and the message, which Torch7 takes in either order."""
    for option in options:
        if isinstance(option, str):
            if message:
                raise TypeError(f"got two messages: {message!r} and {option!r}")
            message = option
        elif not is_number(option):
            raise TypeError(f"expected a tolerance or a message, not {type(option).__name__}")
        elif tolerance is not None:
            raise TypeError(f"got two tolerances: {tolerance} and {option}")
        else:
            tolerance = option
    if tolerance is not None and not tolerance >= 0:
        raise ValueError(f"a tolerance must be 0 or more, not {tolerance}")
    return default if tolerance is None else tolerance, message


def _array_difference(first: Any, second: Any, tolerance: float) -> str | None:
    kind = "Storage" if isinstance(first, Storage) else "Tensor"
    left, right = np.asarray(first), np.asarray(second)
    if left.dtype != right.dtype:
        return f"The {kind.lower()}s have different types: {left.dtype} and {right.dtype}"
    if left.shape != right.shape:
        return f"The {kind.lower()}s have different sizes: {left.shape} and {right.shape}"
    largest = distances(left, right).max(initial=0).item()
    if largest <= tolerance:
        return None
    return f"{kind}EQ(==) violation: max diff={largest:.14g}, tolerance={tolerance:.14g}"


def _leaf_difference(first: Any, second: Any, tolerance: float) -> str | None:
    first, second = (value.item() if isinstance(value, np.generic) else value for value in (first, second))
    if is_number(first) and is_number(second):
        if first == second or abs(first - second) <= tolerance:
            return None
        return f"EQ failed: {first} ~= {second}" + (f" with tolerance={tolerance}" if tolerance else "")
    for kind in (Tensor, Storage, np.ndarray, bool):
        if isinstance(first, kind) != isinstance(second, kind):
            return f"EQ failed: {different_types(first, second)}"
    if isinstance(first, Tensor | Storage | np.ndarray):
        return _array_difference(first, second, tolerance)
    return None if first == second else f"EQ failed: {first!r} ~= {second!r}"


def _require(kind: Any, noun: str, *values: object) -> None:
    for value in values:
        if not isinstance(value, kind):
            raise TypeError(f"expected {noun}, not {type(value).__name__}")


def _error_of(function: Callable[[], object]) -> Exception | None:
    _require(Callable, "a function to call", function)
    try:
        function()
    except Exception as error:
        return error
    return None


def _same(a: object, b: object) -> bool:
    """Lua's `==`: tensors and storages are equal only to themselves."""
    by_identity = Tensor | Storage | np.ndarray
    return a is b if isinstance(a, by_identity) or isinstance(b, by_identity) else bool(a == b)


class Assertions(ABC):
    @abstractmethod
    def _record(self, passed: object, message: str, violation: str) -> bool:
        """Count one assertion, and return whether it passed."""

    @abstractmethod
    def _warn(self, warning: str) -> None:
        """Add a warning to the report."""

    def assert_(self, condition: object, message: str = "") -> bool:
        """Check that `condition` is true. This is Torch7's `assert`, which is a keyword in Python."""
        return self._record(condition, message, f"BOOL violation condition={condition}")

    def eq(
        self, got: object, expected: object, *options: float | str, tolerance: float | None = None, message: str = ""
    ) -> bool:
        """Check that two values have the same contents: tables recursively, numbers within the tolerance (0)."""
        tolerance, message = _split_options(options, tolerance, message)
        difference = first_difference(got, expected, partial(_leaf_difference, tolerance=tolerance))
        return self._record(difference is None, message, difference or "")

    def ne(
        self, got: object, unexpected: object, *options: float | str, tolerance: float | None = None, message: str = ""
    ) -> bool:
        """Check the opposite of `eq`."""
        tolerance, message = _split_options(options, tolerance, message)
        difference = first_difference(got, unexpected, partial(_leaf_difference, tolerance=tolerance))
        return self._record(difference, message, f"NE failed: the values are equal, tolerance={tolerance:.14g}")

    assertGeneralEq = eq
    assertGeneralNe = ne

    def assertlt(self, a: Any, b: Any, message: str = "") -> bool:
        """Check that `a < b`."""
        return self._record(a < b, message, f"LT failed: {a} >= {b}")

    def assertgt(self, a: Any, b: Any, message: str = "") -> bool:
        """Check that `a > b`."""
        return self._record(a > b, message, f"GT failed: {a} <= {b}")

    def assertle(self, a: Any, b: Any, message: str = "") -> bool:
        """Check that `a <= b`."""
        return self._record(a <= b, message, f"LE failed: {a} > {b}")

    def assertge(self, a: Any, b: Any, message: str = "") -> bool:
        """Check that `a >= b`."""
        return self._record(a >= b, message, f"GE failed: {a} < {b}")

    def asserteq(self, a: object, b: object, message: str = "") -> bool:
        """Check that `a == b`. As in Lua, a tensor is equal only to itself: `eq` compares contents."""
        return self._record(_same(a, b), message, f"EQ failed: {a!r} ~= {b!r}")

    def assertne(self, a: object, b: object, message: str = "") -> bool:
        """Check the opposite of `asserteq`."""
        return self._record(not _same(a, b), message, f"NE failed: {a!r} == {b!r}")

    def assertalmosteq(
        self, a: float, b: float, *options: float | str, tolerance: float | None = None, message: str = ""
    ) -> bool:
        """Check that two numbers differ by at most the tolerance (1e-16)."""
        tolerance, message = _split_options(options, tolerance, message, default=1e-16)
        violation = f"ALMOST_EQ failed: {a} ~= {b} with tolerance={tolerance}"
        return self._record(a == b or abs(a - b) <= tolerance, message, violation)

    def assertTensorEq(
        self, a: Tensor, b: Tensor, *options: float | str, tolerance: float | None = None, message: str = ""
    ) -> bool:
        """Like `eq` for tensors, but equal elements in different shapes pass, with a warning."""
        _require(Tensor, "a tensor", a, b)
        passed = self.eq(*_flattened_if_needed(a, b), *options, tolerance=tolerance, message=message)
        if passed and a.shape != b.shape:
            self._warn(f"The tensors have the same elements but the sizes {a.shape} and {b.shape}; eq would fail.")
        return passed

    def assertTensorNe(
        self, a: Tensor, b: Tensor, *options: float | str, tolerance: float | None = None, message: str = ""
    ) -> bool:
        """Check the opposite of `assertTensorEq`."""
        _require(Tensor, "a tensor", a, b)
        return self.ne(*_flattened_if_needed(a, b), *options, tolerance=tolerance, message=message)

    def assertTableEq(
        self, a: object, b: object, *options: float | str, tolerance: float | None = None, message: str = ""
    ) -> bool:
        """`eq` for two tables or lists."""
        _require(Mapping | list | tuple, "a table or a list", a, b)
        return self.eq(a, b, *options, tolerance=tolerance, message=message)

    def assertTableNe(
        self, a: object, b: object, *options: float | str, tolerance: float | None = None, message: str = ""
    ) -> bool:
        """`ne` for two tables or lists."""
        _require(Mapping | list | tuple, "a table or a list", a, b)
        return self.ne(a, b, *options, tolerance=tolerance, message=message)

    def assertNoError(self, function: Callable[[], object], message: str = "") -> bool:
        """Check that `function()` raises nothing."""
        error = _error_of(function)
        return self._record(error is None, message, f"ERROR violation: err={error!r}")

    def assertErrorObj(
        self, function: Callable[[], object], accepts: Callable[[Exception], object], message: str = ""
    ) -> bool:
        """Check that `function()` raises an exception for which `accepts` is true."""
        error = _error_of(function)
        return self._record(error is not None and accepts(error), message, f"ERROR violation: err={error!r}")

    def assertError(self, function: Callable[[], object], message: str = "") -> bool:
        """Check that `function()` raises."""
        return self.assertErrorObj(function, lambda _: True, message)

    def assertErrorMsg(self, function: Callable[[], object], text: str, message: str = "") -> bool:
        """Check that `function()` raises an exception with exactly this text."""
        return self.assertErrorObj(function, lambda error: str(error) == text, message)

    def assertErrorPattern(self, function: Callable[[], object], pattern: str, message: str = "") -> bool:
        """Check that `function()` raises an exception whose text has a match of the regular expression."""
        return self.assertErrorObj(function, lambda error: re.search(pattern, str(error)), message)


def _flattened_if_needed(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    if a.shape != b.shape and a.nElement() == b.nElement():
        return a.contiguous().view(-1), b.contiguous().view(-1)
    return a, b


setattr(Assertions, "assert", Assertions.assert_)
