"""Torch7's unit-test framework: collecting tests, running them and the report."""

from __future__ import annotations

import re
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from typing import Any, TypeVar

from . import assertions

_Function = TypeVar("_Function", bound=Callable[..., object])
_WIDTH = 80
_HOOKS = ("_setUp", "_tearDown")


class TestSuite:
    """Named test functions, which refuses to define a name twice.

    Add one with `suite.name = function`, `suite["name"] = function`, or the suite as a decorator.
    """

    __module__ = "torch7rs"
    __test__ = False  # Or pytest would collect this class.

    def __setitem__(self, name: str, test: Callable[..., object]) -> None:
        if name in vars(self):
            raise ValueError(f"Test {name} is already defined.")
        if not isinstance(name, str):
            raise TypeError(f"a test's name is a string, not {type(name).__name__}")
        if not callable(test) or isinstance(test, TestSuite):
            raise TypeError(f"a TestSuite holds only functions, not {type(test).__name__}")
        vars(self)[name] = test

    def __setattr__(self, name: str, test: Callable[..., object]) -> None:
        self[name] = test

    def __call__(self, test: _Function) -> _Function:
        self[test.__name__] = test
        return test

    def __getitem__(self, name: str) -> Callable[..., object]:
        test: Callable[..., object] = vars(self)[name]
        return test

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))


@dataclass
class _Outcome:
    asserts: int = 0
    failed: bool = False
    raised: bool = False
    warned: bool = False
    skipped: bool = False

    def label(self) -> str:
        return "SKIP" if self.skipped else "ERROR" if self.raised else "FAIL" if self.failed else "PASS"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def _as_names(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _test_frames() -> str:
    """The calls between the tester's runner and its assertion, as in a traceback."""

    def is_ours(frame: traceback.FrameSummary) -> bool:
        return frame.filename in (__file__, assertions.__file__)

    innermost_first = dropwhile(is_ours, reversed(traceback.extract_stack()))
    frames = list(takewhile(lambda frame: not is_ours(frame), innermost_first))
    return "".join(traceback.format_list(frames[::-1]))


class Tester(assertions.Assertions):
    """Runs test functions, counts their assertions and prints a report. A failed assertion does not end its test."""

    __module__ = "torch7rs"
    __test__ = False

    def __init__(self) -> None:
        self.errors: list[str] = []
        self.warnings: list[str] = []
        self._tests: dict[str, Callable[..., object]] = {}
        self._disabled: set[str] = set()
        self._early_abort = self._rethrow = self._summary_only = False
        self._name, self._outcome = "", _Outcome()

    def setEarlyAbort(self, earlyAbort: bool) -> None:
        """Stop after the first test that fails."""
        self._early_abort = earlyAbort

    def setRethrowErrors(self, rethrowErrors: bool) -> None:
        """Let a test's exception out of `run`, and raise `AssertionError` at the first failed assertion."""
        self._rethrow = rethrowErrors

    def setSummaryOnly(self, summaryOnly: bool) -> None:
        """Leave the details of failures out of the report."""
        self._summary_only = summaryOnly

    def add(self, tests: Callable[..., object] | TestSuite | Mapping[str, Any], name: str | None = None) -> Tester:
        """Add a function, a `TestSuite` or a dict of functions.

        `_setUp` and `_tearDown` are no tests: they run around each one, and are passed its name.
        """
        if isinstance(tests, TestSuite | Mapping):
            if name is not None:
                raise TypeError("a suite of tests takes no name")
            named = {key: tests[key] for key in tests}
        else:
            named = {name or getattr(tests, "__name__", "unknown"): tests}
        for key, test in named.items():
            if not callable(test) or isinstance(test, TestSuite):
                raise TypeError(f"test {key} must be a function, not {type(test).__name__}")
            if key in self._tests:
                raise ValueError(f"Test with name {key} already exists!")
        self._tests.update(named)
        return self

    def disable(self, testNames: str | Iterable[str]) -> Tester:
        """Report these tests as skipped instead of running them."""
        names = _as_names(testNames)
        for name in names:
            if name not in self._tests:
                raise ValueError(f"Unrecognized test {name!r}")
        self._disabled.update(names)
        return self

    def run(self, testNames: str | Iterable[str] | None = None) -> int:
        """Run the tests whose names match one of these regular expressions, or all, in the order they were added.

        Prints the report, then returns 0, or raises `AssertionError` if a test failed.
        """
        outcomes = {name: _Outcome() for name in self._select(testNames)}
        self.errors, self.warnings = [], []
        print(f"Running {_counted(len(outcomes), 'test')}")
        total = str(len(outcomes))
        for position, (name, outcome) in enumerate(outcomes.items(), 1):
            self._run_one(name, outcome)
            heading = f"{position:{len(total)}}/{total} {name} "
            print(f"{heading:.<{_WIDTH - 7}} [{outcome.label()}]", flush=True)
            if self._early_abort and (outcome.failed or outcome.raised) and position < len(outcomes):
                print("Aborting on first error, not all tests have been executed")
                break
        self._report(list(outcomes.values()))
        if self.errors:
            raise AssertionError("An error was found while running tests!")
        return 0

    def _select(self, patterns: str | Iterable[str] | None) -> list[str]:
        names = [name for name in self._tests if name not in _HOOKS]
        if patterns is None:
            return names
        chosen: set[str] = set()
        for pattern in _as_names(patterns):
            matches = [name for name in names if name == pattern or re.search(pattern, name)]
            if not matches:
                raise ValueError(f"Couldn't find test {pattern!r}")
            chosen.update(matches)
        return [name for name in names if name in chosen]

    def _run_one(self, name: str, outcome: _Outcome) -> None:
        if name in self._disabled:
            outcome.skipped = True
            return
        self._name, self._outcome = name, outcome
        try:
            self._call_hook("_setUp", name)
            try:
                self._tests[name]()
            finally:
                self._call_hook("_tearDown", name)
        except Exception:
            if self._rethrow:
                raise
            outcome.raised = True
            self.errors.append(f"{name}\n Function call failed\n{traceback.format_exc()}")
        finally:
            self._name, self._outcome = "", _Outcome()

    def _call_hook(self, hook: str, name: str) -> None:
        if hook in self._tests:
            self._tests[hook](name)

    def _report(self, outcomes: list[_Outcome]) -> None:
        findings = [
            _counted(sum(outcome.failed for outcome in outcomes), "failure"),
            _counted(sum(outcome.raised for outcome in outcomes), "error"),
        ]
        if warned := sum(outcome.warned for outcome in outcomes):
            findings.append(_counted(warned, "warning"))
        if skipped := sum(outcome.skipped for outcome in outcomes):
            findings.append(f"{skipped} disabled")
        asserts = _counted(sum(outcome.asserts for outcome in outcomes), "assert")
        print(f"Completed {asserts} in {_counted(len(outcomes), 'test')} with {' and '.join(findings)}")
        if not self._summary_only and (self.errors or self.warnings):
            rule = "-" * _WIDTH
            print(rule, *(f"{section}\n{rule}" for section in self.errors + self.warnings), sep="\n")

    def _record(self, passed: object, message: str, violation: str) -> bool:
        if not isinstance(message, str):
            raise TypeError(f"a message is a string, not {type(message).__name__}")
        self._outcome.asserts += 1
        if passed:
            return True
        text = f"{message}\n{violation}" if message else violation
        if self._rethrow:
            raise AssertionError(text)
        self._outcome.failed = True
        self.errors.append(f"{self._name}\n{text}\n{_test_frames()}")
        return False

    def _warn(self, warning: str) -> None:
        self._outcome.warned = True
        self.warnings.append(f"{self._name}\n{warning}\n{_test_frames()}")
