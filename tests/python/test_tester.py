"""`Tester`, `TestSuite` and `testing.assert_close`."""

import math

import numpy as np
import pytest

import torch7rs as t7
from torch7rs.testing import assert_close


def cycle(value):
    table = t7.Table(value=value)
    table.me = table
    return table


def fail():
    raise ValueError("bad value 12")


@pytest.mark.parametrize(
    ("a", "b", "tolerance", "equal"),
    [
        (1, 1.05, 0.1, True),
        (1, True, 0, False),
        (math.inf, math.inf, 0, True),
        (math.nan, math.nan, 1, False),
        (t7.Tensor([1, 2]), t7.Tensor([1, 2.5]), 0.5, True),
        (t7.Tensor([1, 2]), t7.Tensor([1, 2.5]), 0.4, False),
        (t7.Tensor([1, math.nan]), t7.Tensor([1, 2]), 9, False),
        (t7.Tensor([1]), t7.Tensor([[1]]), 0, False),
        (t7.Tensor([1]), t7.FloatTensor([1]), 0, False),
        (t7.Tensor([1]), t7.Storage([1]), 0, False),
        (t7.Tensor([1]), 1, 0, False),
        (t7.Tensor(), t7.Tensor(), 0, True),
        (t7.ByteStorage([1]), t7.ByteStorage([2]), 1, True),
        (t7.LongTensor([2**62]), t7.LongTensor([2**62 + 1]), 0, False),
        (t7.LongTensor([-(2**63)]), t7.LongTensor([2**63 - 1]), 5, False),
        ({"a": [1, t7.ones(2)]}, t7.Table(a=t7.List([1, t7.ones(2)])), 0, True),
        ({"a": 1}, {"a": 1, "b": 2}, 0, False),
        (["a"], {0: "a"}, 0, False),
        (t7.Object("my.A", {"x": 1}), t7.Object("my.A", {"x": 1}), 0, True),
        (t7.Object("my.A"), t7.Object("my.B"), 0, False),
        (cycle(1), cycle(1), 0, True),
        (cycle(1), cycle(2), 0, False),
    ],
)
def test_deep_comparison(a, b, tolerance, equal):
    tester = t7.Tester()
    assert tester.eq(a, b, tolerance, "note") is tester.eq(b, a, "note", tolerance) is equal
    assert tester.ne(a, b, tolerance=tolerance) is not equal


@pytest.mark.parametrize(
    ("name", "passing", "failing"),
    [
        ("assert", [True], [False]),
        ("assertlt", [1, 2], [2, 2]),
        ("assertle", [2, 2], [3, 2]),
        ("assertgt", [3, 2], [2, 2]),
        ("assertge", [2, 2], [1, 2]),
        ("asserteq", ["a", "a"], [t7.ones(1), t7.ones(1)]),
        ("assertne", [1, 2], [1, 1]),
        ("assertalmosteq", [1, 1.5, 0.5], [1, 1.5]),
        ("assertTensorEq", [t7.ones(2, 1), t7.ones(2)], [t7.ones(2), t7.ones(3)]),
        ("assertTensorNe", [t7.ones(2), t7.zeros(2)], [t7.ones(2), t7.zeros(2), 1]),
        ("assertTableEq", [[1], [1]], [[1], [2]]),
        ("assertTableNe", [[1], [2]], [{}, {}]),
        ("assertError", [fail], [list]),
        ("assertNoError", [list], [fail]),
        ("assertErrorMsg", [fail, "bad value 12"], [fail, "bad"]),
        ("assertErrorPattern", [fail, r"value \d+"], [fail, "good"]),
        ("assertErrorObj", [fail, lambda error: isinstance(error, ValueError)], [list, lambda _: True]),
    ],
)
def test_assertions(name, passing, failing):
    assertion = getattr(t7.Tester(), name)
    assert (assertion(*passing), assertion(*failing)) == (True, False)


def test_misuse_is_an_error_and_not_a_pass():
    with pytest.raises(TypeError, match="function"):
        t7.Tester().assertError(3)
    with pytest.raises(ValueError, match="tolerance"):
        t7.Tester().eq(1, 1, -1)


@pytest.fixture
def tester():
    tester, suite = t7.Tester(), t7.TestSuite()
    suite.passes = lambda: tester.eq(1, 1)
    suite["fails"] = lambda: tester.eq({"w": [t7.ones(2)]}, {"w": [t7.zeros(2)]}, "weights")
    suite(fail)
    return tester.add(suite).add(fail, "skipped").disable("skipped")


def test_the_report(tester, capsys):
    with pytest.raises(AssertionError, match="An error was found"):
        tester.run()
    report = capsys.readouterr().out
    lines = report.splitlines()
    assert lines[:2] == ["Running 4 tests", "1/4 passes " + "." * 62 + " [PASS]"]
    assert [line.split()[-1] for line in lines[2:5]] == ["[FAIL]", "[ERROR]", "[SKIP]"]
    assert lines[5] == "Completed 2 asserts in 4 tests with 1 failure and 1 error and 1 disabled"
    assert "fails\nweights\nAt table location w.0: TensorEQ(==) violation: max diff=1, tolerance=0" in report
    assert 'suite["fails"] =' in report
    assert "ValueError: bad value 12" in report
    assert tester.run("^pass") == 0


def test_early_abort_and_summary_only(tester, capsys):
    tester.setEarlyAbort(True)
    tester.setSummaryOnly(True)
    with pytest.raises(AssertionError):
        tester.run()
    report = capsys.readouterr().out
    assert "Aborting" in report
    assert "[ERROR]" not in report
    assert "weights" not in report


def test_rethrow_still_tears_down(tester):
    calls = []
    tester.add({"_setUp": calls.append, "_tearDown": lambda name: calls.append(f"end of {name}")})
    tester.setRethrowErrors(True)
    with pytest.raises(ValueError, match="bad value"):
        tester.run("fail$")
    assert calls == ["fail", "end of fail"]


def test_names_are_checked(tester):
    suite = t7.TestSuite()
    suite.a = fail
    for mistake in (
        lambda: setattr(suite, "a", fail),
        lambda: tester.add(fail),
        lambda: tester.disable("missing"),
        lambda: tester.run("missing"),
    ):
        with pytest.raises(ValueError, match=r"already|missing"):
            mistake()


def test_assert_close_follows_the_element_type():
    assert_close(t7.FloatTensor([1]), np.array([1 + 1e-6], "f4"))
    assert_close({"x": t7.IntTensor([[1, 2]])}, {"x": [[1, 2]]})
    with pytest.raises(AssertionError, match=r"location x: 1 of 2 elements .* at \(1,\)"):
        assert_close({"x": t7.Tensor([1, 1])}, {"x": t7.Tensor([1, 1 + 1e-6])})


@pytest.mark.parametrize(
    ("actual", "expected", "remedy"),
    [
        (t7.Tensor([1]), t7.FloatTensor([1]), {"check_dtype": False}),
        (t7.Tensor([math.nan]), t7.Tensor([math.nan]), {"equal_nan": True}),
        (t7.LongTensor([2**62]), t7.LongTensor([2**62 + 1]), {"atol": 1}),
        (100.0, 101.0, {"rtol": 0.01}),
    ],
)
def test_assert_close_is_strict_until_told_otherwise(actual, expected, remedy):
    with pytest.raises(AssertionError):
        assert_close(actual, expected)
    assert_close(actual, expected, **remedy)


@pytest.mark.parametrize("expected", [t7.Tensor([math.inf]), t7.ones(1, 1), 1.0, "1", None])
def test_no_tolerance_hides_a_difference_in_kind(expected):
    with pytest.raises(AssertionError):
        assert_close(t7.ones(1), expected, rtol=10)
