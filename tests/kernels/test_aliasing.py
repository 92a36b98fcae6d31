"""A result may share memory with its inputs in any way: the answer is that of inputs copied first."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import torch7rs as t7
from support.operands import assert_same, lay_out, sample, values

# Each takes a result and two inputs, all square matrices of one size.
CALLS = {
    "copy": lambda r, x, y: r.copy(x),
    "assign": lambda r, x, y: r.__setitem__(..., x),
    "add": t7.add,
    "+=": lambda r, x, y: r.__iadd__(x),
    "+= row": lambda r, x, y: r.__iadd__(x[0]),
    "addcmul": lambda r, x, y: r.addcmul(2, x, y),
    "abs": lambda r, x, y: t7.abs(r, x),
    "lt": t7.lt,
    "cumsum": lambda r, x, y: t7.cumsum(r, x, 0),
    "sum": lambda r, x, y: t7.sum(r[:1], x, 0),
    "max": lambda r, x, y: t7.max(r[:, :1], t7.LongTensor(), x, 1),
    "sort": lambda r, x, y: t7.sort(r, t7.LongTensor(), x, 0),
    "tril": lambda r, x, y: t7.tril(r, x),
    "cat": lambda r, x, y: t7.cat(r, x[1:], y[:1], 0),
    "mm": t7.mm,
    "addmm": lambda r, x, y: r.addmm(x, y),
    "mv": lambda r, x, y: t7.mv(r[0], x, y[0]),
    "ger": lambda r, x, y: t7.ger(r, x[0], y[1]),
    "xcorr2": lambda r, x, y: t7.xcorr2(r[1:, 1:], x, y[:2, :2]),
    "index": lambda r, x, y: r.index(x, 0, backwards(x)),
    "indexCopy": lambda r, x, y: r.indexCopy(1, backwards(x), x),
    "indexAdd": lambda r, x, y: r.indexAdd(0, backwards(x), x),
    "gather": lambda r, x, y: t7.gather(r, x, 1, backwards(x)[None].expandAs(x)),
    "scatter": lambda r, x, y: r.scatter(1, backwards(x)[None].expandAs(x), x),
    "maskedCopy": lambda r, x, y: r.maskedCopy(y.gt(0), x),
}
PLACES = st.tuples(st.integers(0, 2), st.integers(0, 2), st.booleans())


def backwards(x):
    return t7.LongTensor(list(reversed(range(len(x)))))


def window(whole, side, place):
    row, column, transposed = place
    view = whole[row : row + side, column : column + side]
    return view.t() if transposed else view


@pytest.mark.parametrize("name", CALLS)
@given(
    dtype=st.sampled_from(["float64", "float32", "int16"]),
    side=st.sampled_from([2, 5, 33, 260]),
    places=st.tuples(PLACES, PLACES, PLACES),
    one_storage=st.booleans(),
)
def test_overlapping_windows(name, dtype, side, places, one_storage):
    memory = sample(dtype, (side + 2, side + 2), "whole")
    expected, whole = lay_out(memory), t7.from_numpy(memory)
    r, x, y = (window(whole if one_storage else t7.from_numpy(memory), side, place) for place in places)
    CALLS[name](window(expected, side, places[0]), lay_out(values(x)), lay_out(values(y)))
    CALLS[name](r, x, y)
    assert_same(expected, memory)


@pytest.mark.parametrize("length", [5, 1025, 200_001])
@pytest.mark.parametrize("shift", [1, 17])
def test_shifted_vectors(length, shift):
    a = sample("float32", (length + shift,), "whole")
    x = lay_out(a)
    x[shift:].add(x[:length])
    x[:length].cmul(x[shift:])
    a[shift:] += a[:length]
    a[:length] *= a[shift:]
    assert_same(x, a)


RESIZING = {
    "sum": lambda r, x: t7.sum(r, x, 0),
    "std": lambda r, x: t7.std(r, x, 1),
    "cat": lambda r, x: t7.cat(r, x, x, 0),
    "diag": t7.diag,
    "repeatTensor": lambda r, x: t7.repeatTensor(r, x, 2, 3),
    "reshape": lambda r, x: t7.reshape(r, x.t(), 2, x.nElement() // 2),
    "mm": lambda r, x: t7.mm(r, x, x.t()),
    "conv2": lambda r, x: t7.conv2(r, x, x[:2, :2], "F"),
    "histc": lambda r, x: t7.histc(r, x, 1000),
    "topk": lambda r, x: t7.topk(r, t7.LongTensor(), x, 2)[0],
    "maskedSelect": lambda r, x: r.maskedSelect(x, x.gt(0)),
}


@pytest.mark.parametrize("name", RESIZING)
@pytest.mark.parametrize("shape", [(6, 4), (300, 250)])
def test_a_result_that_is_its_input_and_changes_size(name, shape):
    x = lay_out(sample("float64", shape, "whole"))
    expected = values(RESIZING[name](x.new(), x))
    assert RESIZING[name](x, x) is x
    assert_same(x, expected)


def test_indices_that_are_the_result():
    order = np.random.default_rng(0).permutation(70_001)
    x, y = lay_out(order), lay_out(order)
    assert_same(t7.gather(x, x, 0, x), order[order])
    assert_same(y.scatter(0, y, t7.arange(len(order), dtype="int64")), order.argsort())


def test_an_expanded_tensor_added_to_itself_doubles_at_each_element():
    one = t7.ones(1)
    expanded = one.expand(40)
    expanded.add(expanded)
    assert one.item() == 2.0**40
