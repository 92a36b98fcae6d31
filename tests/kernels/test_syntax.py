"""Subscripts, operators and iteration do what they do with NumPy arrays."""

import enum
import operator
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices, mutually_broadcastable_shapes

import torch7rs as t7
from support.operands import (
    ALL,
    BLOCKS,
    FLOATS,
    INTEGERS,
    NUMERIC,
    assert_same,
    dtype_of,
    epsilon,
    holding,
    like,
    operands,
    sample,
    values,
    writable,
)
from torch7rs.strategies import shapes

# name: the types, and the kind of value on the right.
OPERATORS = {
    **dict.fromkeys(["add", "sub", "mul", "lt", "le", "gt", "ge", "eq", "ne"], (NUMERIC, "any")),
    **dict.fromkeys(["and_", "or_", "xor"], (INTEGERS, "any")),
    **dict.fromkeys(["lshift", "rshift", "pow"], (INTEGERS, "count")),
    **dict.fromkeys(["truediv", "floordiv", "mod"], (NUMERIC, "divisor")),
}


@st.composite
def large_broadcast(draw):
    shape = draw(st.sampled_from(BLOCKS))
    return draw(st.permutations([shape, tuple(draw(st.sampled_from([1, side])) for side in shape)]))


SHAPE_PAIRS = large_broadcast() | mutually_broadcastable_shapes(num_shapes=2, min_dims=1, max_dims=4, max_side=5).map(
    lambda drawn: drawn.input_shapes
)


def subscripts(shape):
    def forwards(part):
        return slice(part.stop, part.start, -part.step) if isinstance(part, slice) and (part.step or 1) < 0 else part

    parts = basic_indices(shape, allow_newaxis=True).map(lambda key: key if isinstance(key, tuple) else (key,))
    return parts.map(lambda key: tuple(map(forwards, key)))


@pytest.mark.parametrize("name", OPERATORS)
@given(pair=SHAPE_PAIRS, data=st.data())
def test_operator(name, pair, data):
    types, kind = OPERATORS[name]
    x = data.draw(operands(types, pair[0]))
    y = data.draw(like(x, kind, pair[1]))
    a, b, apply = values(x), values(y), getattr(operator, name)
    expected = apply(a, b)
    assert_same(apply(x, y), expected)
    assert_same(apply(x, b.flat[0].item()), apply(a, np.full_like(a, b.flat[0])))
    assert_same(apply(a.flat[0].item(), y), apply(np.full_like(b, a.flat[0]), b))
    in_place = getattr(operator, f"i{name.rstrip('_')}", None)
    if in_place and (expected.shape, expected.dtype) == (a.shape, a.dtype):
        target = data.draw(holding(a))
        assert in_place(target, y) is target
        assert_same(target, expected)


@given(x=operands(FLOATS), data=st.data())
def test_float_division_and_power_of_any_values(x, data):
    y = data.draw(like(x))
    a, b = values(x), values(y)
    assert_same(x / y, a / b)
    assert_same(x // y, a // b)
    assert_same(x % y, a % b)
    power = (a.astype(np.longdouble) ** b).astype(a.dtype)
    assert_same(x**y, power, rtol=5 * epsilon(x), atol=np.finfo(a.dtype).tiny)


def test_floor_division_where_the_rounded_quotient_ends_in_a_half():
    a = np.random.default_rng(0).uniform(-(2**23), 2**23, 1000).astype(np.float32) * np.float32(0.7)
    assert_same(t7.from_numpy(a) // 0.7, a // np.float32(0.7))


@given(x=operands(INTEGERS), number=st.floats(-100, 100))
def test_a_float_operand_makes_integers_double(x, number):
    a = values(x).astype(np.float64)
    assert_same(x + number, a + number)
    assert_same(number * x, number * a)


@given(x=operands())
def test_unary_operators(x):
    a = values(x)
    assert_same(-x, -a)
    assert_same(abs(x), abs(a))
    if a.dtype.kind != "f":
        assert_same(~x if a.dtype != np.uint8 else x ^ 255, ~a)


@given(x=operands(ALL, shapes()), data=st.data())
def test_basic_subscripts_give_views(x, data):
    key = data.draw(subscripts(tuple(x.shape)))
    expected = values(x)[key]
    if expected.ndim == 0:
        assert type(x[key]) is type(expected.item())
        np.testing.assert_equal(x[key], expected.item())
    else:
        assert_same(x[key], expected)
        assert expected.size == 0 or x[key].storage() is x.storage()


@given(x=writable(shape=shapes()), data=st.data())
def test_assignment_to_basic_subscripts(x, data):
    key, a = data.draw(subscripts(tuple(x.shape))), values(x)
    x[key] = a[key] = 7
    assert_same(x, a)
    if a[key].ndim and a[key].size:
        source = data.draw(like(x, shape=a[key].shape[data.draw(st.integers(0, a[key].ndim - 1)) :]))
        x[key], a[key] = source, values(source)
        assert_same(x, a)


@given(x=writable(), as_numpy=st.booleans(), data=st.data())
def test_mask_subscripts(x, as_numpy, data):
    a = values(x)
    chosen = sample("int8", a.shape[: data.draw(st.integers(1, a.ndim))], seed=a.size) > 0
    mask = chosen if as_numpy else data.draw(holding(chosen.astype(np.uint8)))
    assert_same(x[mask], a[chosen])
    x[mask] = a[chosen] = 7
    assert_same(x, a)
    if chosen.any():
        source = data.draw(like(x, shape=a[chosen].shape))
        x[mask], a[chosen] = source, values(source)
        assert_same(x, a)


@given(x=writable(shape=shapes()), as_list=st.booleans(), data=st.data())
def test_index_subscripts(x, as_list, data):
    a, dim = values(x), data.draw(st.integers(0, x.dim() - 1))
    positions = data.draw(st.lists(st.integers(-a.shape[dim], a.shape[dim] - 1), min_size=1, max_size=8))
    leading = (slice(None),) * dim
    key = (*leading, positions if as_list else t7.LongTensor(positions))
    assert_same(x[key], a[(*leading, positions)])
    assert x[key].storage() is not x.storage()
    source = data.draw(like(x, shape=x[key].shape))
    x[key], a[(*leading, positions)] = source, values(source)
    assert_same(x, a)


def test_an_index_subscript_may_be_assigned_its_own_tensor():
    x = t7.LongTensor([2, 0, 3, 1])
    assert x[x].tolist() == [3, 2, 1, 0]
    x[x] = x
    assert x.tolist() == [0, 1, 2, 3]
    x[t7.LongTensor([[1], [2], [3]])] = x[:3].view(3, 1)
    assert x.tolist() == [0, 0, 1, 2]


@given(x=operands(ALL, shapes()))
def test_iteration_and_lists(x):
    a = values(x)
    assert len(x) == len(a)
    np.testing.assert_array_equal(np.array([np.asarray(row) for row in x], dtype_of(x)), a)
    np.testing.assert_equal(x.tolist(), a.tolist())
    np.testing.assert_equal(x.totable(), a.tolist())


class Level(enum.IntEnum):
    TWO = 2


class ArrayOfOne:
    ndim = 0

    def __len__(self):
        return 0

    def item(self):
        return 2


class Position:
    def __index__(self):
        return 2


@pytest.mark.parametrize(
    "two",
    [np.int64(2), np.uint8(2), np.array(2), Level.TWO, Position(), ArrayOfOne()],
    ids=lambda two: type(two).__name__,
)
def test_whatever_stands_for_an_int_is_one(two):
    a = np.arange(27).reshape(3, 3, 3)
    x = t7.from_numpy(a)
    assert_same(x[two, ..., two], a[2, ..., 2])
    assert_same(x * two, a * 2)
    assert_same(x.sum(two), a.sum(2, keepdims=True))
    assert t7.zeros([two, two]).shape == (2, 2)


@pytest.mark.parametrize(
    "half", [np.float64(0.5), np.float16(0.5), np.array(0.5), Fraction(1, 2), Decimal("0.5")], ids=repr
)
def test_whatever_stands_for_a_float_is_one(half):
    x = t7.ones(2)
    x[0] = half
    assert (x * half).tolist() == x.mul(half).tolist() == [0.25, 0.5]
    with pytest.raises(TypeError, match="subscript"):
        x[half]


@pytest.mark.parametrize("other", [1j, np.complex128(1), np.ones(1), None], ids=repr)
def test_what_is_no_real_number_is_refused(other):
    with pytest.raises(TypeError, match="fill"):
        t7.ones(2).fill(other)


@pytest.mark.parametrize("exponent", [-1, [1, -1], t7.IntTensor([1, -1])])
def test_a_negative_power_of_integers_is_refused_as_in_numpy(exponent):
    with pytest.raises(ValueError, match="negative power"):
        t7.IntTensor([2, 3]) ** exponent


def test_mixed_types_are_told_the_conversion_that_loses_nothing():
    for x, y in [(t7.LongTensor(1), t7.FloatTensor(1)), (t7.FloatTensor(1), t7.LongTensor(1))]:
        with pytest.raises(TypeError, match=r"the LongTensor with \.float\(\)"):
            x + y


def test_a_long_vector_as_a_list():
    assert t7.arange(2**20 + 3, dtype=t7.IntTensor).tolist() == list(range(2**20 + 3))
