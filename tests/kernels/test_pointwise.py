"""Element-wise functions, comparisons and conversion, against NumPy."""

import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import torch7rs as t7
from support.forms import check_forms
from support.operands import (
    ALL,
    FLOATS,
    INTEGERS,
    NUMERIC,
    assert_same,
    dtype_of,
    epsilon,
    holding,
    lay_out,
    like,
    operands,
    sample,
    values,
    writable,
)


def round_half_away(a):
    whole = np.trunc(a)
    return np.where(np.abs(a - whole) >= 0.5, whole + np.sign(a), whole)


def divide(a, b):
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def convert(a, dtype):
    """Torch7 reaches Half through Float, so a Double is rounded twice. NumPy rounds it once."""
    return (a.astype(np.float32) if dtype == "float16" else a).astype(dtype)


def shift_left(a, n):
    return a * 2**n if a.dtype.kind == "f" else a << n


def shift_right(a, n):
    return a / 2**n if a.dtype.kind == "f" else a >> n


EXACT = {
    "abs": (np.abs, NUMERIC),
    "neg": (np.negative, FLOATS),
    "ceil": (np.ceil, FLOATS),
    "floor": (np.floor, FLOATS),
    "trunc": (np.trunc, FLOATS),
    "round": (round_half_away, FLOATS),
    "frac": (lambda a: a - np.trunc(a), FLOATS),
    "sqrt": (np.sqrt, FLOATS),
    "cinv": (np.reciprocal, FLOATS),
}
ROUNDED = {
    **{name: getattr(np, name) for name in ["exp", "log", "log1p", "sin", "cos", "tan", "sinh", "cosh", "tanh"]},
    **{"asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "sigmoid": expit, "rsqrt": lambda a: 1 / np.sqrt(a)},
}
# (name with a tensor, name with a number): reference, types, and the kinds of value on the left and right.
BINARY = {
    ("add", "add"): (np.add, NUMERIC, "any", "any"),
    ("csub", "csub"): (np.subtract, NUMERIC, "any", "any"),
    ("cmul", "mul"): (np.multiply, NUMERIC, "any", "any"),
    ("cdiv", "div"): (divide, NUMERIC, "any", "divisor"),
    ("cfmod", "fmod"): (np.fmod, NUMERIC, "any", "divisor"),
    ("cmod", "mod"): (np.fmod, NUMERIC, "whole", "divisor"),
    ("cremainder", "remainder"): (np.remainder, NUMERIC, "whole", "divisor"),
    ("cmax", "cmax"): (np.maximum, NUMERIC, "any", "any"),
    ("cmin", "cmin"): (np.minimum, NUMERIC, "any", "any"),
    ("clshift", "lshift"): (shift_left, NUMERIC, "any", "count"),
    ("crshift", "rshift"): (shift_right, NUMERIC, "any", "count"),
    ("cbitand", "bitand"): (np.bitwise_and, INTEGERS, "any", "any"),
    ("cbitor", "bitor"): (np.bitwise_or, INTEGERS, "any", "any"),
    ("cbitxor", "bitxor"): (np.bitwise_xor, INTEGERS, "any", "any"),
}
COMPARISONS = ["lt", "le", "gt", "ge", "eq", "ne"]
CONVERSIONS = dict(zip(ALL, ["double", "float", "long", "int", "short", "char", "byte", "half"], strict=True))


@pytest.mark.parametrize("name", EXACT)
@given(data=st.data())
def test_exact_function(name, data):
    reference, types = EXACT[name]
    x = data.draw(operands(types))
    check_forms(data, name, [x], reference(values(x)), method="in place")


@pytest.mark.parametrize("name", ROUNDED)
@given(x=operands(FLOATS), data=st.data())
def test_rounded_function(name, x, data):
    expected = ROUNDED[name](values(x).astype(np.float64)).astype(dtype_of(x))
    tolerance = {"rtol": 6 * epsilon(x), "atol": np.finfo(dtype_of(x)).tiny}
    check_forms(data, name, [x], expected, method="in place", **tolerance)


@pytest.mark.parametrize("names", BINARY, ids="-".join)
@given(data=st.data())
def test_binary_function(names, data):
    reference, types, left, right = BINARY[names]
    x = data.draw(operands(types, kind=left))
    y = data.draw(like(x, right))
    a, b = values(x), values(y)
    check_forms(data, names[0], [x, y], reference(a, b), method="in place")
    check_forms(data, names[1], [x, b.flat[0].item()], reference(a, np.full_like(a, b.flat[0])), method="in place")


@given(x=operands(kind="whole"), scale=st.integers(0, 3), data=st.data())
def test_scaled_functions(x, scale, data):
    y, z = data.draw(like(x, "whole")), data.draw(like(x, "divisor"))
    a, b, c = values(x), values(y), values(z)
    check_forms(data, "add", [x, scale, y], a + scale * b, method="in place")
    check_forms(data, "csub", [x, scale, y], a - scale * b, method="in place")
    check_forms(data, "addcmul", [x, scale, y, z], a + scale * b * c, method="in place")
    check_forms(data, "addcdiv", [x, scale, y, z], a + divide(scale * b, c), method="in place")
    assert_same(t7.add(x, y, alpha=scale), a + scale * b)
    assert_same(t7.addcmul(x, y, z, value=scale), a + scale * b * c)
    assert_same(t7.sign(x), np.sign(a))


@given(x=operands(INTEGERS), data=st.data())
def test_integer_power_wraps_and_remainder_does_not(x, data):
    exponent, y = data.draw(like(x, "count")), data.draw(like(x))
    check_forms(data, "cpow", [x, exponent], values(x) ** values(exponent), method="in place")
    check_forms(data, "pow", [x, 3], values(x) ** 3, method="in place")
    divisor = values(y) | 1
    assert_same(t7.cremainder(x, lay_out(divisor)), values(x) % divisor)
    assert_same(t7.cdiv(x, lay_out(divisor)), divide(values(x), divisor))


@given(x=operands(FLOATS, kind="real"), exponent=st.sampled_from([2, 3, 0.5, -0.5, -1, -2, 1, 0, 1.75]), data=st.data())
def test_float_functions_of_two_values(x, exponent, data):
    y = data.draw(like(x, "real"))
    a, b, rtol = values(x), values(y), 8 * epsilon(x)
    check_forms(data, "pow", [x, exponent], a**exponent, method="in place", rtol=rtol)
    check_forms(data, "cpow", [x, y], a**b, method="in place", rtol=rtol)
    check_forms(data, "atan2", [x, y], np.arctan2(a, b), method="in place", rtol=rtol)
    check_forms(data, "lerp", [x, y, 0.25], a + 0.25 * (b - a), method="in place", atol=rtol)
    assert_same(t7.pow(1.5, x), 1.5**a, rtol=rtol)


@given(x=operands(), low=st.integers(0, 50), width=st.integers(0, 50), data=st.data())
def test_clamp(x, low, width, data):
    check_forms(data, "clamp", [x, low, low + width], values(x).clip(low, low + width), method="in place")


@pytest.mark.parametrize("name", COMPARISONS)
@given(kind=st.sampled_from(["any", "whole"]), data=st.data())
def test_comparison(name, kind, data):
    x = data.draw(operands(kind=kind))
    y = data.draw(like(x, kind))
    a, b, reference = values(x), values(y), getattr(operator, name)
    check_forms(data, name, [x, y], reference(a, b), receiver=False)
    check_forms(data, name, [x, b.flat[0].item()], reference(a, b.flat[0]), receiver=False)
    assert_same(getattr(t7, name)(x.new(), x, y), reference(a, b).astype(a.dtype))


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("name", COMPARISONS)
def test_integers_compare_with_the_exact_number(name, dtype):
    limits = np.iinfo(dtype)
    a = np.array([limits.min, limits.min + 1, 0, 1, 2, limits.max - 1, limits.max], dtype)
    for number in [0.5, -0.5, 1.0, 300, -300, 2**63 - 1, 2.0**63, -(2.0**63), 1e30, np.inf, -np.inf, np.nan]:
        expected = np.array([getattr(operator, name)(element, number) for element in a.tolist()])
        assert_same(getattr(lay_out(a), name)(number), expected)


@given(dtype=st.sampled_from(NUMERIC), sides=st.tuples(*[st.sampled_from([1, 2, 3, 17, 41])] * 3), data=st.data())
def test_shapes_pair_up_in_row_major_order(dtype, sides, data):
    p, q, r = sides
    x, y = data.draw(operands(dtype, (p * q, r))), data.draw(operands(dtype, (r, p, q)))
    check_forms(data, "add", [x, y], values(x) + values(y).reshape(x.shape), method="in place")
    target = data.draw(writable(dtype, (q, r * p)))
    assert_same(target.copy(y), values(y).reshape(q, r * p))


@pytest.mark.parametrize("target", ALL)
@given(x=operands(ALL), data=st.data())
def test_conversion(target, x, data):
    a = values(x)
    if a.dtype.kind == "f" and target in INTEGERS:
        # What an integer cannot hold has no defined result.
        a = np.where((a > np.iinfo(target).min - 1.0) & (a.astype(np.float64) < np.iinfo(target).max), a, 1)
        x = data.draw(holding(a))
    converted = getattr(x, CONVERSIONS[target])()
    assert_same(converted, convert(a, target))
    assert (converted is x) == (a.dtype == target)
    assert_same(data.draw(writable(target, x.shape)).copy(x), convert(a, target))


def test_every_half_converts_and_ties_round_to_even():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    assert_same(lay_out(halves).float(), halves.astype(np.float32))
    finite = np.unique(halves[np.isfinite(halves)].astype(np.float64))
    for dtype in FLOATS:
        ties = ((finite[1:] + finite[:-1]) / 2).astype(dtype)
        near = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
        assert_same(lay_out(near).half(), convert(near, "float16"))


@given(x=writable(), number=st.integers(0, 100))
def test_fill_and_zero(x, number):
    assert_same(x.fill(number), np.full(x.shape, number, dtype_of(x)))
    assert_same(x.zero(), np.zeros(x.shape, dtype_of(x)))


@pytest.mark.parametrize("layout", ["contiguous", "transposed", "unaligned"])
def test_callbacks_visit_in_row_major_order(layout):
    a, b = sample("float64", (5, 7), "whole"), sample("float64", (7, 5), "whole", seed=1)
    x, y, seen = lay_out(a, layout), lay_out(b, "strided"), []
    assert_same(x.apply(seen.append), a)
    assert seen == a.ravel().tolist()
    b = b.reshape(a.shape)
    assert_same(x.map(y, lambda u, v: u + v), a + b)
    assert_same(x.map2(y, y, lambda u, v, w: u - v * w), a + b - b * b)
