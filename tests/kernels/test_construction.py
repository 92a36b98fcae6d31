"""Functions that build a tensor, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import torch7rs as t7
from support.forms import check_forms
from support.operands import ALL, FLOATS, NUMERIC, SHAPES, assert_same, dims, lay_out, like, operands, sample, values
from torch7rs.strategies import shapes

SIDES = st.sampled_from([1, 2, 3, 5, 16, 33, 300])
MATRICES = operands(shape=st.tuples(SIDES, SIDES))
OFFSETS = st.integers(-6, 6)


@given(dtype=st.sampled_from(NUMERIC), shape=SHAPES, number=st.integers(0, 100))
def test_constant_tensors(dtype, shape, number):
    full = t7.full(shape, number, dtype=dtype)
    assert_same(full, np.full(shape, number, dtype))
    assert_same(t7.ones_like(full), np.ones(shape, dtype))
    assert_same(t7.ones(*shape, dtype=dtype), np.ones(shape, dtype))
    # Each of these may be given the block that the last line freed.
    assert_same(type(full)(*shape), np.zeros(shape, dtype))
    assert_same(t7.zeros(shape, dtype=dtype), np.zeros(shape, dtype))
    assert_same(t7.zeros_like(full), np.zeros(shape, dtype))


@given(x=operands(ALL, shapes()))
def test_data_is_copied(x):
    a = values(x)
    for source in (np.asarray(x), a.tolist(), a.astype(a.dtype.newbyteorder()), np.flip(np.flip(a).copy())):
        built = type(x)(source)
        assert_same(built, a)
        assert not np.shares_memory(np.asarray(built), source)
    assert_same(t7.tensor(a), a)


@given(start=st.integers(-50, 50), step=st.sampled_from([1, 3, -2, 0.25]), count=st.sampled_from([1, 2, 17, 70001]))
def test_range_includes_its_end_and_arange_does_not(start, step, count):
    expected = start + step * np.arange(count, dtype=np.float64)
    assert_same(t7.range(start, expected[-1], step), expected)
    assert_same(t7.arange(start, expected[-1] + step, step, dtype="float64"), expected)
    assert_same(t7.arange(count, dtype="int32"), np.arange(count, dtype=np.int32))


@pytest.mark.parametrize("start", [2**52 - 999, 2**53 - 300, -(2**60) - 1])
def test_a_range_of_huge_integers_is_rounded_only_once(start):
    expected = start + 3 * np.arange(301)
    for dtype in ("int64", "float64"):
        assert_same(t7.arange(start, start + 901, 3, dtype=dtype), expected.astype(dtype))


@given(ends=st.tuples(st.floats(-5, 5), st.floats(-5, 5)), steps=st.integers(2, 2000), dtype=st.sampled_from(FLOATS))
def test_linspace_and_logspace(ends, steps, dtype):
    tolerance = 64 * np.finfo(dtype).eps
    assert_same(t7.linspace(*ends, steps, dtype=dtype), np.linspace(*ends, steps, dtype=dtype), atol=tolerance)
    for base in (10, 2):
        expected = np.logspace(*ends, steps, base=base, dtype=dtype)
        assert_same(t7.logspace(*ends, steps=steps, base=base, dtype=dtype), expected, rtol=tolerance)


@given(rows=SIDES, columns=SIDES, dtype=st.sampled_from(NUMERIC))
def test_eye(rows, columns, dtype):
    assert_same(t7.eye(rows, columns, dtype=dtype), np.eye(rows, columns, dtype=dtype))


@given(x=MATRICES, offset=OFFSETS, data=st.data())
def test_triangles_and_diagonals(x, offset, data):
    a = values(x)
    check_forms(data, "tril", [x, offset], np.tril(a, offset))
    check_forms(data, "triu", [x, offset], np.triu(a, offset))
    check_forms(data, "diag", [x[0], offset], np.diag(a[0], offset))
    if -a.shape[0] < offset < a.shape[1]:
        check_forms(data, "diag", [x, offset], np.diag(a, offset))


@pytest.mark.parametrize("shape", [(301, 333), (3, 50_001), (50_001, 3)])
def test_triangles_that_are_shared_between_threads(shape):
    t7.setnumthreads(3)
    a = np.random.default_rng(0).random(shape)
    for offset in (0, 2, -2, 299, -300, 40_000, -40_000):
        assert_same(t7.tril(t7.from_numpy(a), offset), np.tril(a, offset))
        assert_same(t7.triu(t7.from_numpy(a), offset), np.triu(a, offset))
    for offset, kept in [(2**63 - 1, a), (-(2**63), 0 * a)]:
        assert_same(t7.tril(t7.from_numpy(a), offset), kept)
        assert_same(t7.triu(t7.from_numpy(a), offset), a - kept)


@given(x=operands(), extra=st.integers(1, 3), data=st.data())
def test_cat_and_stack(x, extra, data):
    dim, shape = data.draw(dims(x)), list(x.shape)
    shape[dim] = extra
    y, twin = data.draw(like(x, shape=shape)), data.draw(like(x))
    a, b = values(x), values(y)
    check_forms(data, "cat", [x, y, dim], np.concatenate([a, b], dim))
    assert_same(t7.cat([y, x.new(), x, y], dim), np.concatenate([b, a, b], dim))
    assert_same(t7.cat(x, twin), np.concatenate([a, values(twin)], -1))
    assert_same(t7.stack([x, twin], dim), np.stack([a, values(twin)], dim))


@given(x=operands(shape=shapes(max_dims=3)), data=st.data())
def test_repeat(x, data):
    counts = data.draw(st.lists(st.integers(1, 9), min_size=x.dim(), max_size=4))
    check_forms(data, "repeatTensor", [x, *counts], np.tile(values(x), counts), receiver=False)


@pytest.mark.parametrize("shape", [(1024,), (1025,), (41, 43), (3, 9001)])
def test_repeat_of_a_long_tile(shape):
    a = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    assert_same(t7.from_numpy(a).repeatTensor(17, 3), np.tile(a, (17, 3)))


def test_totable_as_a_function():
    assert t7.totable(t7.range(1, 4).view(2, 2).t()) == [[1, 3], [2, 4]]
    assert (t7.totable(t7.LongStorage([5, 6])), t7.totable(t7.Tensor())) == ([5, 6], [])
    with pytest.raises(TypeError, match="a tensor or a storage, not list"):
        t7.totable([1])


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
@pytest.mark.parametrize("rows", [1, 3, 17, 4001])
def test_cat_of_rows_of_every_short_width(dtype, rows):
    for width in range(1, 35):
        arrays = [sample(dtype, (rows, columns), "real", seed) for seed, columns in enumerate([width, 7, 41])]
        assert_same(t7.cat([lay_out(a) for a in arrays], 1), np.concatenate(arrays, 1))


def test_a_list_is_data_when_no_keywords_are_forwarded():
    assert t7.FloatTensor([3, 4], **{}).tolist() == t7.ones(1).new([3, 4], **{}).tolist() == [3, 4]
