"""Sorting and selection: stable, with NaN as the largest value."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import torch7rs as t7
from support.forms import check_forms
from support.operands import INTEGERS, assert_same, dims, lay_out, operands, sample, values

KINDS = pytest.mark.parametrize("kind", ["any", "whole"])
LENGTH = 200_001
PATTERNS = {
    "ascending": lambda ramp: ramp,
    "descending": lambda ramp: -ramp,
    "ascending until the last": lambda ramp: np.roll(ramp, -1),
    "descending with ties": lambda ramp: -(ramp // 3),
    "equal": np.zeros_like,
    "organ pipe": lambda ramp: np.minimum(ramp, ramp[::-1]),
    "sawtooth": lambda ramp: ramp % 17,
    "a crowd and an outlier": lambda ramp: np.where(
        ramp == 9, -1e30, 1 + ramp * 7919 % 65_521 * np.finfo(ramp.dtype).eps
    ),
    "crowds of every size": lambda ramp: np.exp(np.sin(ramp) ** 9 * 30),
    "half NaN": lambda ramp: np.where(ramp % 2, np.nan, ramp),
    "all NaN": lambda ramp: ramp * np.nan,
    "signed zeros": lambda ramp: np.where(ramp % 3, 0.0, -0.0).astype(ramp.dtype),
}


def stable_order(a, dim, descending):
    if not descending:
        return a.argsort(dim, kind="stable")
    return a.shape[dim] - 1 - np.flip(np.flip(a, dim).argsort(dim, kind="stable"), dim)


def assert_selected(results, a, dim, expected):
    """The right values, at distinct positions that hold them. Which of several equal values is free."""
    chosen, positions = results
    assert_same(chosen, expected)
    assert_same(chosen, np.take_along_axis(a, values(positions), dim))
    assert np.diff(np.sort(values(positions), dim), axis=dim).all()


@KINDS
@given(descending=st.booleans(), data=st.data())
def test_sort(kind, descending, data):
    x = data.draw(operands(kind=kind))
    a, dim = values(x), data.draw(dims(x))
    order = stable_order(a, dim, descending)
    check_forms(data, "sort", [x, dim, descending], (np.take_along_axis(a, order, dim), order), receiver=False)
    assert_same(t7.sort(x, descending=descending)[1], stable_order(a, -1, descending))


@KINDS
@given(largest=st.booleans(), data=st.data())
def test_topk_kthvalue_and_median(kind, largest, data):
    x = data.draw(operands(kind=kind))
    a, dim = values(x), data.draw(dims(x))
    length, ascending = a.shape[dim], np.sort(a, dim)
    k = data.draw(st.integers(1, min(length, 12)) | st.integers(1, length))
    best = (np.flip(ascending, dim) if largest else ascending).take(range(k), dim)
    assert_selected(x.topk(k, dim, largest), a, dim, best)
    assert_selected(t7.topk(x.new(), t7.LongTensor(), x, k, dim, largest, True), a, dim, best)
    assert_selected(x.kthvalue(k, dim), a, dim, ascending.take([k - 1], dim))
    assert_selected(x.median(dim), a, dim, ascending.take([(length - 1) // 2], dim))


@pytest.mark.parametrize("largest", [False, True])
def test_every_topk_of_short_rows_keeps_ties_in_order(largest):
    for length, dtype in itertools.product([*range(1, 35), 47, 64, 65], ["float64", "int64"]):
        a = sample(dtype, (50, length), "whole")
        # These have the last key of all, as the padding of a short row does.
        a.flat[::7] = np.nan if dtype == "float64" else np.iinfo(dtype).min if largest else np.iinfo(dtype).max
        assert_same(lay_out(a).sort(1, largest)[1], stable_order(a, 1, largest))
        for k in range(1, length + 1):
            assert_same(lay_out(a).topk(k, 1, largest, True)[1], stable_order(a, 1, largest)[:, :k])


@given(x=operands(kind="whole"), data=st.data())
def test_mode_is_the_smallest_of_the_most_frequent(x, data):
    a, dim = values(x), data.draw(dims(x))
    candidates = np.unique(a)
    counts = np.stack([(a == candidate).sum(dim, keepdims=True) for candidate in candidates])
    assert_selected(t7.mode(x, dim), a, dim, candidates[counts.argmax(0)])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_inputs_that_defeat_a_naive_pivot(pattern, dtype):
    a = PATTERNS[pattern](np.arange(LENGTH, dtype=dtype))
    x, order = lay_out(a), stable_order(a, 0, False)
    ascending, positions = t7.sort(x)
    assert_same(positions, order)
    assert_same(ascending, a[order])
    np.testing.assert_array_equal(np.signbit(values(ascending))[a[order] == 0], np.signbit(a[a == 0]))
    assert_same(t7.sort(x, True)[1], stable_order(a, 0, True))
    assert_selected(t7.median(x), a, 0, a[order][[LENGTH // 2]])
    assert_selected(t7.topk(x, 1000, 0, True), a, 0, a[order][:-1001:-1])
    assert_same(t7.topk(x, LENGTH // 2, 0, True)[1], stable_order(a, 0, True)[: LENGTH // 2])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_selecting_most_of_a_long_row_of_integers(dtype):
    a = sample(dtype, (2, 70_000), "any")
    x, order = lay_out(a), stable_order(a, 1, False)
    assert_same(x.topk(69_000, 1)[1], order[:, :69_000])
    assert_same(x.kthvalue(69_000, 1)[1], order[:, [68_999]])
