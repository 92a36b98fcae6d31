"""Reductions, scans and histograms, against NumPy."""

import itertools

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import torch7rs as t7
from support.forms import check_forms
from support.operands import (
    FLOATS,
    INTEGERS,
    assert_same,
    dims,
    epsilon,
    holding,
    lay_out,
    like,
    operands,
    sample,
    values,
)
from torch7rs.strategies import shapes

# Integers wrap and small whole floats are exact, so the order of the additions cannot show.
SUMMABLE = operands(INTEGERS) | operands(FLOATS, kind="whole")
REAL = operands(FLOATS, kind="real")
POWERS = st.sampled_from([0, 1, 2, 3, 0.5, np.inf])


def widest(a):
    return np.float64 if a.dtype.kind == "f" else np.int64


def totalled(a):
    return a.dtype if a.dtype.kind == "f" else np.int64


def norm(a, power, dim=None):
    a = a.astype(np.float64)
    return np.linalg.norm(a.ravel(), power) if dim is None else np.linalg.norm(a, power, dim, keepdims=True)


@given(x=SUMMABLE, data=st.data())
def test_sums(x, data):
    a, dim = values(x), data.draw(dims(x))
    total = a.sum(dtype=widest(a)).item()
    assert (x.sum(), t7.sum(x), t7.sumall(x), type(x.sum())) == (total, total, total, type(total))
    check_forms(data, "sum", [x, dim], a.sum(dim, a.dtype, keepdims=True), new=a.sum(dim, totalled(a), keepdims=True))
    check_forms(data, "cumsum", [x, dim], a.cumsum(dim, a.dtype), new=a.cumsum(dim, totalled(a)))
    assert_same(t7.sum(x, dim=dim), a.sum(dim, totalled(a), keepdims=True))
    assert_same(t7.cumsum(x), a.cumsum(0, totalled(a)))


@pytest.mark.parametrize("dtype", ["float32", "int16"])
@pytest.mark.parametrize(
    "shape",
    [
        (5001, 33, 3),
        (3, 9001, 5),
        (4100, 2, 15),
        (33, 3, 4100),
        (2, 70, 4100),
        (37, 300, 1),
        (3, 40_000, 1),
        (99, 53, 10),
        (35, 4127, 1),
    ],
)
def test_middle_dimensions_of_every_proportion(shape, dtype):
    a = sample(dtype, shape, "whole")
    x = lay_out(a)
    assert_same(x.sum(1), a.sum(1, totalled(a), keepdims=True))
    largest, places = x.max(1)
    assert_same(largest, a.max(1, keepdims=True))
    assert_same(places, a.argmax(1, keepdims=True))
    assert_same(t7.sum(x[:, :1], x, 1), a.sum(1, dtype, keepdims=True))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
@pytest.mark.parametrize(
    "shape",
    [(301, 3), (5001, 7), (301, 16), (9001, 33), (301, 333), (3, 40_001), (70, 9, 3), (70, 35, 17), (5, 2, 4100)],
)
def test_slices_with_gaps_between_them(shape, dtype):
    whole = lay_out(sample(dtype, (shape[0], shape[1] + 2, *shape[2:]), "whole"))
    for x in (whole[:, 1:-1], whole[:, 2:], whole[::2], whole[-1:].expandAs(whole), whole[:, 1:].transpose(0, 1)):
        a = values(x)
        for dim in range(a.ndim):
            assert_same(x.sum(dim), a.sum(dim, totalled(a), keepdims=True))
            largest, places = x.max(dim)
            assert_same(largest, a.max(dim, keepdims=True))
            assert_same(places, a.argmax(dim, keepdims=True))


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("shape", [(3, 5, 6, 7), (9, 2, 41, 4), (2, 13, 11, 37), (5, 1, 4099, 9), (7, 300, 3, 17)])
def test_gaps_in_any_dimensions(shape, dtype):
    for gaps in itertools.product([0, 2], repeat=3):
        whole = lay_out(sample(dtype, np.add(shape, (0, *gaps)), "whole"))
        cut = whole[:, gaps[0] :, gaps[1] :, gaps[2] :]
        for x, dim in itertools.product([cut, cut.transpose(1, 3)], range(4)):
            a = values(x)
            assert_same(x.sum(dim), a.sum(dim, keepdims=True))
            assert_same(x.min(dim)[1], a.argmin(dim, keepdims=True))


@pytest.mark.parametrize(
    "width",
    [31, 32, 45, 64, 79, 159, 160, 173, 256, 1001, 4095, 4096, 4127, 4159, 8191, 8192, 8223, 16_383, 16_384, 40_000],
)
def test_rows_of_floats_are_added_in_double(width):
    a = np.ones((5, width), np.float32)
    a[:, 0], a[:, -1] = 2.0**40, -(2.0**40)
    assert_same(lay_out(a).sum(1), np.full((5, 1), width - 2, np.float32))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(65, 300), (257, 257), (1025, 70), (771, 2049), (5, 4127), (4127, 5)])
def test_sums_and_norms_that_are_taken_in_parts(shape, dtype):
    a = sample(dtype, shape, "whole")
    x, squares = lay_out(a), np.square(a, dtype=np.float64)
    assert x.norm() == np.sqrt(squares.sum())
    for dim in (0, 1):
        assert_same(x.sum(dim), a.sum(dim, keepdims=True))
        assert_same(x.norm(2, dim), np.sqrt(squares.sum(dim, keepdims=True)).astype(dtype))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_sums_of_every_width_and_number_of_rows(dtype):
    for width, rows in itertools.product([*range(1, 70), 633, 2047, 2048, 2049, 9001], [1, 3, 4, 7, 130]):
        a = sample(dtype, (rows, width), "whole")
        assert_same(lay_out(a).sum(1), a.sum(1, totalled(a), keepdims=True))
        assert_same(lay_out(a).sum(0), a.sum(0, totalled(a), keepdims=True))


@pytest.mark.parametrize("dtype", ["float32", "float64", "uint8"])
def test_many_small_blocks_of_every_width(dtype):
    for width, (blocks, rows) in itertools.product(
        range(2, 70), [(9, 1), (14, 3), (35, 55), (1031, 7), (2, 290), (7, 400)]
    ):
        a = sample(dtype, (blocks, rows + 1, width), "whole")
        for x, b in [(lay_out(a), a), (lay_out(a)[:, 1:], a[:, 1:])]:
            assert_same(x.sum(1), b.sum(1, totalled(a), keepdims=True))
            assert_same(x.max(1)[1], b.argmax(1, keepdims=True))
            if dtype in FLOATS:
                assert_same(x.norm(1, 1), np.abs(b).sum(1, keepdims=True))
                assert_same(x.var(1, True), b.var(1, np.float64, keepdims=True).astype(dtype), 1e-6)


@pytest.mark.parametrize("name", ["min", "max"])
@pytest.mark.parametrize("dtype", FLOATS)
def test_extremes_of_short_rows_with_ties_and_nan(name, dtype):
    for width in range(1, 70):
        a = sample(dtype, (301, width), "whole")
        a.flat[::97] = np.nan
        extremes, places = getattr(lay_out(a), name)(1)
        assert_same(extremes, getattr(a, name)(1, keepdims=True))
        assert_same(places, getattr(a, f"arg{name}")(1, keepdims=True))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("width", [32, 33, 47, 64, 95, 129])
@pytest.mark.parametrize("others", [0, np.inf])
def test_an_extreme_or_nan_at_each_position_of_a_row(dtype, width, others):
    """Infinities of both signs add up to NaN, although the row holds none."""
    for at, (name, value) in itertools.product(range(width), [("max", np.inf), ("min", -np.inf), ("max", np.nan)]):
        a = np.full(width, -others if name == "max" else others, dtype)
        a[at::5] = value
        extreme, place = getattr(lay_out(a), name)(0)
        assert_same(extreme, a[[at]])
        assert place.item() == at


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(3, 7), (9, 131), (301, 333)])
@pytest.mark.parametrize("power", [3, 0.25, -1.5])
def test_other_norms_of_data_with_zeros_and_infinities(dtype, shape, power):
    a, b = sample(dtype, shape, "real"), sample(dtype, shape, "real", 1)
    x, tolerance = lay_out(a), max(epsilon(lay_out(a)), 1e-13)
    assert x.norm(power) == pytest.approx(norm(a, power), rel=1e-12)
    assert x.dist(lay_out(b), power) == pytest.approx(norm(a - b, power), rel=1e-12)
    a[0, 1], a[1, 2], a[2, -1] = 0, -np.inf, np.nan
    for dim in (0, 1):
        assert_same(lay_out(a).norm(power, dim), norm(a, power, dim).astype(dtype), rtol=tolerance)


@pytest.mark.parametrize("length", range(1, 7))
def test_running_sums_of_short_rows(length):
    a = sample("float32", (9001, length), "whole")
    assert_same(lay_out(a).cumsum(1), a.cumsum(1))


@given(x=operands(), data=st.data())
def test_products(x, data):
    a, dim = values(x), data.draw(dims(x))
    if a.dtype.kind == "f":
        a = np.where(a < 0, -1, 1).astype(a.dtype)
        a.flat[:: a.size // 20 + 1] *= 2
    else:
        a |= 1  # a product of odd numbers never wraps to zero
    x = data.draw(holding(a))
    assert x.prod() == a.prod(dtype=widest(a)).item()
    check_forms(
        data, "prod", [x, dim], a.prod(dim, a.dtype, keepdims=True), new=a.prod(dim, totalled(a), keepdims=True)
    )
    check_forms(data, "cumprod", [x, dim], a.cumprod(dim, a.dtype), new=a.cumprod(dim, totalled(a)))


@pytest.mark.parametrize("name", ["min", "max"])
@pytest.mark.parametrize("kind", ["any", "whole", "real"])
@given(data=st.data())
def test_extremes_give_the_first_and_propagate_nan(name, kind, data):
    x = data.draw(operands(kind=kind))
    a, dim = values(x), data.draw(dims(x))
    np.testing.assert_array_equal(getattr(x, name)(), getattr(a, name)().item())
    expected = getattr(a, name)(dim, keepdims=True), getattr(a, f"arg{name}")(dim, keepdims=True)
    check_forms(data, name, [x, dim], expected, receiver=False)


@pytest.mark.parametrize("name", ["var", "std"])
@given(x=REAL, biased=st.booleans(), data=st.data())
def test_spread(name, x, biased, data):
    a, dim, tolerance = values(x), data.draw(dims(x)), 64 * epsilon(x)
    assume(biased or a.shape[dim] > 1)
    reference = getattr(a.astype(np.longdouble), name)
    assert getattr(x, name)(biased) == pytest.approx(float(reference(ddof=1 - biased)), abs=tolerance)
    expected = reference(dim, ddof=1 - biased, keepdims=True).astype(a.dtype)
    check_forms(data, name, [x, dim, biased], expected, atol=tolerance)


@given(x=REAL, data=st.data())
def test_mean(x, data):
    a, dim, tolerance = values(x), data.draw(dims(x)), 64 * epsilon(x)
    assert x.mean() == pytest.approx(float(a.mean(dtype=np.longdouble)), abs=tolerance)
    check_forms(data, "mean", [x, dim], a.mean(dim, np.longdouble, keepdims=True).astype(a.dtype), atol=tolerance)


@given(x=operands(FLOATS), data=st.data())
def test_nan_and_infinity_reach_the_sum(x, data):
    a = values(x)
    a = np.where(np.isfinite(a), np.sign(a), a)
    x, dim = data.draw(holding(a)), data.draw(dims(x))
    np.testing.assert_equal(x.sum(), float(a.sum()))
    assert_same(x.sum(dim), a.sum(dim, keepdims=True))
    assert_same(x.cumsum(dim), a.cumsum(dim))


@given(x=REAL, power=POWERS, data=st.data())
def test_norms(x, power, data):
    y, dim = data.draw(like(x, "real")), data.draw(dims(x))
    a, tolerance = values(x), max(64 * epsilon(x), 1e-11)
    assert x.norm(power) == pytest.approx(norm(a, power), rel=tolerance)
    check_forms(data, "norm", [x, power, dim], norm(a, power, dim).astype(a.dtype), rtol=tolerance)
    assert x.dist(y, power) == pytest.approx(norm(a - values(y), power), rel=tolerance)


@given(x=operands(FLOATS, shapes(min_dims=2), "real"), power=st.sampled_from([1, 2, 3]), data=st.data())
def test_renorm(x, power, data):
    a, dim, limit = values(x), data.draw(dims(x)), 1.25
    slices = np.moveaxis(a, dim, 0)
    norms = norm(slices.reshape(len(slices), -1), power, 1)
    scaled = slices.reshape(len(slices), -1) * np.where(norms > limit, limit / (norms + 1e-7), 1)
    expected = np.moveaxis(scaled.reshape(slices.shape), 0, dim).astype(a.dtype)
    check_forms(data, "renorm", [x, power, dim, limit], expected, method="in place", rtol=16 * epsilon(x))


@given(x=SUMMABLE, data=st.data())
def test_dot_and_trace_accumulate_in_64_bits(x, data):
    y = data.draw(like(x, "whole"))
    a = values(x).astype(widest(values(x)))
    assert x.dot(y) == (a * values(y)).sum().item()
    if a.ndim == 2:
        assert x.trace() == a.trace().item()


@given(x=operands(kind="divisor"), data=st.data())
def test_one_element_decides_all_any_and_equal(x, data):
    a = values(x)
    assert x.equal(data.draw(holding(a)))
    assert data.draw(holding(a.astype(np.int64).astype(np.uint8))).all()
    assert not lay_out(np.zeros(a.shape, np.uint8)).any()
    a.flat[data.draw(st.sampled_from([0, a.size // 2, a.size - 1]))] = 0
    assert not x.equal(data.draw(holding(a)))
    assert not data.draw(holding(a.astype(np.uint8))).all()
    assert data.draw(holding((a == 0).astype(np.uint8))).any()


@pytest.mark.parametrize("layout", ["contiguous", "transposed", "strided"])
@pytest.mark.parametrize("place", [0, 255, 256, 200_000, -1])
def test_a_search_that_may_stop_early_misses_nothing(place, layout):
    a = np.zeros((701, 601), np.uint8)
    zeros = lay_out(a, layout)
    assert not zeros.any() and zeros.equal(lay_out(a))
    a.flat[place] = 1
    assert lay_out(a, layout).any() and not lay_out(1 - a, layout).all() and not zeros.equal(lay_out(a))


@given(x=operands(FLOATS, kind="whole"), bins=st.sampled_from([1, 2, 8, 64]), data=st.data())
def test_histograms(x, bins, data):
    a = values(x)

    def histogram(numbers):
        return np.histogram(numbers, bins, (-1, 3))[0].astype(a.dtype)

    check_forms(data, "histc", [x, bins, -1, 3], histogram(a))
    if a.ndim == 2 and len(a) < 300:
        check_forms(data, "bhistc", [x, bins, -1, 3], np.stack([histogram(row) for row in a]))


def test_a_histogram_defaults_to_the_range_of_its_data():
    a = sample("float64", (5000,), "real")
    assert_same(t7.histc(lay_out(a)), np.histogram(a, 100)[0].astype(np.float64))
    assert t7.histc(t7.ones(4), 3).tolist() == [0, 4, 0]


def test_more_elements_than_32_bits_count():
    length = 2**31 + 5
    x = t7.from_numpy(np.zeros(length, np.uint8))  # pages that are only read take no memory
    x[-2] = 9
    assert (x.nElement(), x.sum(), x.max(0)[1].item()) == (length, 9, length - 2)
    assert x.narrow(0, length - 3, 3).tolist() == [0, 9, 0]


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
def test_running_sums_down_a_few_columns(dtype):
    for rows, columns in itertools.product([1, 2, 3, 4, 5, 101], range(2, 10)):
        a = sample(dtype, (3, rows, columns), "whole")
        assert_same(lay_out(a).cumsum(1), a.cumsum(1, totalled(a)))
