"""NumPy's names, keywords and list operands, against NumPy."""

import operator
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import torch7rs as t7
from support.operands import ALL, FLOATS, INTEGERS, NUMERIC, assert_same, dims, like, operands, values
from torch7rs.strategies import shapes

WHOLE = operands(shape=shapes(), kind="whole")
ANY = operands(shape=shapes())


def axes(x):
    return st.none() | dims(x) | st.lists(st.integers(0, x.dim() - 1), unique=True).map(tuple)


def assert_like(got, expected, **tolerance):
    """NumPy's scalar is a Python number here."""
    if expected.ndim:
        assert_same(got, expected, **tolerance)
    else:
        assert type(got) is type(expected.item())
        np.testing.assert_allclose(got, expected.item(), **tolerance)


@pytest.mark.parametrize("name", ["sum", "prod", "max", "min", "any", "all"])
@given(x=WHOLE, keepdims=st.booleans(), data=st.data())
def test_exact_reductions_over_axes(name, x, keepdims, data):
    a, axis = values(x), data.draw(axes(x))
    wide = {"dtype": np.float64 if a.dtype.kind == "f" else np.int64} if name in ("sum", "prod") else {}
    expected = getattr(a, name)(axis=axis, keepdims=keepdims, **wide)
    expected = expected.astype(a.dtype) if wide and a.dtype.kind == "f" else expected
    assert_like(getattr(x, name)(axis=axis, keepdims=keepdims), expected, rtol=1e-6 * (name == "prod"))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["mean", "median", "var", "std"])
@given(x=WHOLE, keepdims=st.booleans(), data=st.data())
def test_statistics_over_axes(name, x, keepdims, data):
    keywords = {"axis": data.draw(axes(x)), "keepdims": keepdims}
    if name in ("var", "std"):
        keywords |= data.draw(st.sampled_from([{}, {"ddof": 1}, {"ddof": 2}]))
    expected = getattr(np, name)(values(x), **keywords)
    assert_like(getattr(t7, name)(x, **keywords), expected, rtol=1e-5, atol=1e-6)


@given(x=operands(FLOATS, shapes(), "real"), data=st.data())
def test_norms_and_running_totals_take_an_axis(x, data):
    a, axis = values(x), data.draw(dims(x))
    assert_like(x.norm(axis=axis), np.linalg.norm(a.astype(float), axis=axis).astype(a.dtype), rtol=1e-5)
    assert_same(x.cumsum(axis=axis), a.cumsum(axis), atol=1e-5)


def test_the_edges_of_axes():
    x, empty = t7.Tensor([[1, np.nan, 3], [4, 5, 6]]), t7.Tensor()
    assert_same(x.median(axis=1), np.array([np.nan, 5]))
    assert (empty.sum(axis=0), empty.prod(axis=None), empty.all(axis=0)) == (0, 1, True)
    assert t7.max(x[1:], axis=0, out=empty) is empty and empty.tolist() == [4, 5, 6]
    with pytest.raises(ValueError, match="repeated"):
        x.sum(axis=(0, -2))
    with pytest.raises(IndexError, match="axis 2"):
        x.sum(axis=2)


@pytest.mark.parametrize("name", ["argmax", "argmin"])
@given(x=operands(), data=st.data())
def test_positions_of_extremes(name, x, data):
    ours, theirs, axis = getattr(x, name), getattr(values(x), name), data.draw(dims(x))
    assert ours() == theirs()
    for got in (ours(axis), ours(axis=axis), ours(dim=axis)):
        assert_like(got, theirs(axis))
    assert_same(ours(axis, keepdims=True), theirs(axis, keepdims=True))


@given(x=ANY, data=st.data())
def test_argsort(x, data):
    axis = data.draw(dims(x))
    assert_same(x.argsort(), values(x).argsort(kind="stable"))
    assert_same(t7.argsort(x, axis=axis), values(x).argsort(axis, kind="stable"))


@given(x=operands(ALL))
def test_categories_and_attributes(x):
    a = values(x)
    for name in ("isnan", "isinf", "isfinite"):
        assert_same(getattr(t7, name)(x), getattr(np, name)(a))
    assert (x.ndim, x.dtype, x.nbytes, x.tobytes()) == (a.ndim, a.dtype, a.nbytes, a.tobytes())
    assert x.__array_interface__["data"] == np.asarray(x).__array_interface__["data"]
    assert_same(x.T, a.T)
    np.testing.assert_array_equal(list(reversed(x)), a[::-1])
    assert_same(x.flatten(), a.flatten())
    assert x.T.storage() is x.storage() is not x.flatten().storage()


@given(x=operands(), data=st.data())
def test_flatten_from_a_dimension_and_joins_by_axis(x, data):
    a, axis = values(x), data.draw(st.integers(-x.ndim, x.ndim - 1))
    assert_same(x.flatten(axis), a.reshape(*a.shape[:axis], -1))
    assert_same(t7.cat([x, x], axis=axis), np.concatenate([a, a], axis=axis))
    assert_same(t7.stack([x, x], axis=axis), np.stack([a, a], axis=axis))


@given(x=operands(kind="count"), dtype=st.sampled_from([*ALL, bool, float, np.int32]))
def test_astype(x, dtype):
    converted = x.astype(dtype)
    assert converted.dtype == dtype and converted is not x
    assert_same(converted, values(x).astype(dtype))
    assert t7.tensor(values(x).tolist(), dtype).dtype == dtype
    assert_same(t7.tensor(values(x).tolist(), dtype), values(x).astype(dtype))
    assert converted.astype(dtype, copy=False) is converted


@given(x=operands(), data=st.data())
def test_where(x, data):
    y, condition = data.draw(like(x, shape=x.shape[-1:])), data.draw(operands(NUMERIC, x.shape, "count"))
    a, b, c = values(x), values(y), values(condition)
    assert_same(t7.where(condition, x, y), np.where(c, a, b))
    assert_same(t7.where(condition > 1, 3, x), np.where(c > 1, 3, a))
    assert_same(t7.where(condition, x, 0.5), np.where(c, a, 0.5))
    assert_same(t7.where(condition, 1, 0), np.where(c, 1, 0))
    for got, expected in zip(t7.where(condition), np.where(c), strict=True):
        assert_same(got, expected)
    assert_same(t7.where(condition, y, y, out=t7.zeros_like(x)), np.where(c, b, b))


@given(x=operands(FLOATS), error=st.sampled_from([0, 1e-7, 1e-3]), equal_nan=st.booleans())
def test_allclose(x, error, equal_nan):
    y = x * (1 + error)
    assert t7.allclose(x, y, equal_nan=equal_nan) == np.allclose(values(x), values(y), equal_nan=equal_nan)
    assert x.allclose(0, atol=2) == np.allclose(values(x), 0, atol=2)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "eq", "ne", "lt", "ge"])
@given(x=WHOLE, data=st.data())
def test_a_list_is_data(name, x, data):
    apply, a, b = getattr(operator, name), values(x), values(data.draw(like(x, "whole", x.shape[-1:])))
    assert_same(apply(x, b.tolist()), apply(a, b))
    assert_same(apply(tuple(b.tolist()), x), apply(b, a))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_a_list_that_integers_cannot_hold(dtype):
    x = t7.tensor([1, 2], dtype)
    assert_same(x * [2.0, 0.5], np.array([2.0, 1.0]))
    assert (x < [2**40, 0]).tolist() == [1, 0]
    with pytest.raises(TypeError, match="DoubleTensor"):
        x *= [2.0, 0.5]
    x += [1, 2]
    assert (x @ [1, 1], [[1, 0]] @ x == [2]) == (6, True)


def test_other_libraries_see_the_elements():
    picture = t7.randint(256, (3, 4, 5), dtype="uint8").permute(1, 2, 0)
    for x in (picture, picture.contiguous(), picture[..., 0] > 99):
        assert_same(x, np.array(Image.fromarray(x)).astype(np.uint8).clip(0, x.max()))
    large = t7.zeros(10**6)
    assert sys.getsizeof(large) > 8 * 10**6 < sys.getsizeof(large.storage())
    assert sys.getsizeof(large[:1].expand(10**6)) < 200


def test_lua_sees_none_of_it():
    lua = t7.lua.Runtime()
    assert lua.eval("torch.where or torch.argmax or torch.isnan or torch.Tensor().flatten") is None
    assert lua.eval("torch.ByteTensor(300, 1):fill(1):sum(1)").tolist() == [[44]]
    assert lua.eval("(pcall(torch.any, torch.ByteTensor(2, 2), 1))") is False


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["sum", "mean", "var", "std", "any", "all"])
@given(x=WHOLE, keepdim=st.booleans(), data=st.data())
def test_pytorchs_keepdim(name, x, keepdim, data):
    dim, unbiased = data.draw(dims(x)), {"ddof": 1} if name in ("var", "std") else {}
    expected = getattr(np, name)(values(x), axis=dim, keepdims=keepdim, **unbiased)
    got = getattr(x, name)(dim=dim, keepdim=keepdim)
    assert np.shape(got) == expected.shape
    np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", ["max", "min"])
@given(x=WHOLE, keepdim=st.booleans(), data=st.data())
def test_extremes_with_keepdim_give_positions_too(name, x, keepdim, data):
    a, dim = values(x), data.draw(dims(x))
    found, places = getattr(x, name)(dim=dim, keepdim=keepdim)
    assert_like(found, getattr(a, name)(dim, keepdims=keepdim))
    assert_like(places, getattr(a, "arg" + name)(dim, keepdims=keepdim))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(x=operands(INTEGERS, shapes(), "whole"))
def test_statistics_of_integers_are_doubles(x):
    a = values(x)
    np.testing.assert_allclose([x.mean(), x.var(), x.std()], [a.mean(), a.var(ddof=1), a.std(ddof=1)], atol=1e-9)
    assert_same(x.mean(0), a.mean(0, keepdims=True), atol=1e-9)
    assert_same(x.std(0), a.std(0, ddof=1, keepdims=True), atol=1e-9)


@given(x=operands(shape=shapes()))
def test_clamp_with_one_bound(x):
    assert_same(t7.clamp(x, min=1), np.maximum(values(x), 1))
    assert_same(t7.clamp(x, max=1), np.minimum(values(x), 1))


def test_squeeze_takes_an_axis_and_expand_keeps_a_size_of_minus_one():
    assert t7.ones(1, 3, 1).squeeze(axis=-1).shape == (1, 3)
    assert t7.ones(3, 1).expand(-1, 4).shape == (3, 4)


def test_argsort_does_not_take_no_axis_for_the_last():
    with pytest.raises(TypeError):
        t7.ones(2, 2).argsort(axis=None)
