"""Views share their storage and show what NumPy's show; copies do not share."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

import torch7rs as t7
from support.operands import ALL, assert_same, dims, lay_out, operands, sample, values
from torch7rs.strategies import shapes

SMALL = operands(ALL, shapes())


def assert_view(view, x, expected):
    assert view.storage() is x.storage()
    assert_same(view, expected)


@given(x=SMALL, data=st.data())
def test_narrow_select_and_sub(x, data):
    a, dim = values(x), data.draw(dims(x))
    start = data.draw(st.integers(0, a.shape[dim] - 1))
    length = data.draw(st.integers(1, a.shape[dim] - start))
    assert_view(x.narrow(dim, start, length), x, a.take(range(start, start + length), dim))
    if a.ndim == 1:
        np.testing.assert_equal(x.select(dim, start), a[start].item())
    else:
        assert_view(x.select(dim, start), x, a.take(start, dim))
    first = data.draw(st.integers(0, len(a) - 1))
    assert_view(x.sub(first, -1), x, a[first:])
    assert_view(x.sub(0, first), x, a[: first + 1])


@given(x=SMALL, data=st.data())
def test_transpose_and_permute(x, data):
    a, first, second = values(x), data.draw(dims(x)), data.draw(dims(x))
    order = data.draw(st.permutations(range(a.ndim)))
    assert_view(x.transpose(first, second), x, a.swapaxes(first, second))
    assert_view(x.permute(*order), x, a.transpose(order))


@given(x=SMALL, step=st.integers(1, 4), data=st.data())
def test_unfold(x, step, data):
    a, dim = values(x), data.draw(dims(x)) % x.dim()
    size = data.draw(st.integers(1, a.shape[dim]))
    windows = sliding_window_view(a, size, dim)
    assert_view(x.unfold(dim, size, step), x, windows.take(range(0, windows.shape[dim], step), dim))


@given(x=SMALL, count=st.integers(1, 4), data=st.data())
def test_unsqueeze_expand_and_squeeze(x, count, data):
    a, dim = values(x), data.draw(st.integers(-x.dim() - 1, x.dim()))
    thin = x.unsqueeze(dim)
    assert_view(thin, x, np.expand_dims(a, dim))
    assert_view(thin.squeeze(dim), x, a)
    repeated = np.expand_dims(a, dim).repeat(count, dim)
    assert_view(thin.expand(*repeated.shape), x, repeated)
    assert_view(thin.expandAs(lay_out(repeated)), x, repeated)
    if a.size > 1:
        assert_view(thin.squeeze(), x, a.squeeze())
    else:
        np.testing.assert_equal([thin.squeeze(), thin.item()], [a.item()] * 2)


@given(x=SMALL, count=st.integers(1, 7), data=st.data())
def test_split_and_chunk(x, count, data):
    a, dim = values(x), data.draw(dims(x))
    for pieces, size in [(x.split(count, dim), count), (x.chunk(count, dim), math.ceil(a.shape[dim] / count))]:
        for piece, expected in zip(pieces, np.split(a, range(size, a.shape[dim], size), dim), strict=True):
            assert_view(piece, x, expected)


@given(x=operands(ALL), data=st.data())
def test_contiguous_clone_view_and_reshape(x, data):
    a = values(x)
    assert x.isContiguous() == np.asarray(x).flags.c_contiguous
    packed, clone = x.contiguous(), x.clone()
    assert (packed is x) == x.isContiguous()
    assert clone.isContiguous() and clone.storage() is not x.storage()
    assert_same(clone, a)
    shape = data.draw(st.permutations(a.shape))
    for sizes in (shape, [tuple(shape)], [t7.LongStorage(shape)], [-1, *shape[1:]]):
        assert_view(packed.view(*sizes), packed, a.reshape(shape))
    if a.dtype != np.float16:
        assert_same(x.reshape(*shape), a.reshape(shape))
        assert x.reshape(*shape).storage() is not x.storage()


@given(x=SMALL)
def test_the_layout_describes_the_view(x):
    a = np.asarray(x)
    assert (x.size(), x.dim(), x.nElement(), x.elementSize()) == (a.shape, a.ndim, a.size, a.itemsize)
    assert x.stride() == [stride // a.itemsize for stride in a.strides]
    rebuilt = type(x)(x.storage(), x.storageOffset(), x.size(), x.stride())
    assert rebuilt.isSetTo(x) and x.new().set(x).isSetTo(x)
    assert_view(rebuilt, x, values(x))


@given(x=operands(ALL, shapes(), layouts=("contiguous",)), shape=shapes())
def test_resize_keeps_the_leading_elements(x, shape):
    before, storage = values(x).ravel(), x.storage()
    assert x.resize(*shape) is x
    assert x.shape == shape and x.isContiguous() and x.storage() is storage
    np.testing.assert_array_equal(values(x).ravel()[: before.size], before[: x.nElement()])


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
@pytest.mark.parametrize("count", [7, 104, 9001])
def test_many_tiny_matrices_are_gathered_in_order(dtype, count):
    for rows, columns in [(2, 2), (2, 6), (3, 3), (3, 9), (4, 8), (5, 7), (2, 23), (23, 2)]:
        for shape, order in [((count, columns, rows), (0, 2, 1)), ((rows, count, columns), (1, 0, 2))]:
            a = sample(dtype, shape, "whole")
            x, expected = lay_out(a).permute(*order), a.transpose(order)
            assert_same(x.contiguous(), expected)
            assert_same(x + x.clone(), expected + expected)
