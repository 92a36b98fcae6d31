"""The documented error of each vector function over its whole range, and the accuracy of long Float sums."""

import numpy as np
import pytest

import torch7rs as t7
from support.operands import FLOATS, lay_out, values

COUNT = 20_000
pytestmark = pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="the reference needs a wider long double")

# name: the reference and the bound in units in the last place.
UNARY = {
    "exp": (np.exp, 2),
    "log": (np.log, 2),
    "log1p": (np.log1p, 4),
    "sin": (np.sin, 4),
    "cos": (np.cos, 4),
    "tan": (np.tan, 4),
    "tanh": (np.tanh, 4),
    "sinh": (np.sinh, 4),
    "cosh": (np.cosh, 4),
    "asin": (np.arcsin, 4),
    "acos": (np.arccos, 4),
    "atan": (np.arctan, 4),
    "sigmoid": (lambda a: 1 / (1 + np.exp(-a)), 4),
}


def special_values(dtype):
    limits = np.finfo(dtype)
    whole = [0, 1, 2, 3, 2.0**limits.nmant + 1, 2.0 ** (limits.nmant + 1)]
    magnitudes = np.array([*whole, 0.5, limits.smallest_subnormal, limits.tiny, limits.max, np.inf, np.nan], dtype)
    return np.concatenate([magnitudes, -magnitudes])


def any_bits(rng, dtype):
    numbers = np.frombuffer(rng.bytes(COUNT * np.dtype(dtype).itemsize), dtype)
    return np.where(np.isnan(numbers), np.nan, numbers)  # quiet NaNs only: C's pow treats the others differently


def arguments(dtype):
    """Every exponent, the ranges where results change fastest, and the neighbours of each delicate point."""
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    thresholds = np.log(np.array([limits.max, limits.tiny, limits.smallest_subnormal], np.float64))
    quarter_turns = np.concatenate([np.arange(1, 2000), np.rint(10 ** rng.uniform(3, 16, 4000))]) * (np.pi / 2)
    delicate = np.concatenate([thresholds, quarter_turns, [1, 0.5, 2**0.5, 2**-0.5]]).astype(dtype)
    parts = [
        special_values(dtype),
        any_bits(rng, dtype),
        *(rng.uniform(-reach, reach, COUNT) for reach in (1, 4, 25, -1.01 * thresholds[2])),
        rng.choice([-1, 1], COUNT) * 10 ** rng.uniform(-12, 12, COUNT),
        rng.choice([-1, 1], COUNT) + rng.uniform(-1, 1, COUNT) * 10 ** rng.uniform(-16, 0, COUNT),
        limits.tiny * rng.uniform(-1, 1, 200),
        *(sign * np.nextafter(delicate, toward) for sign in (1, -1) for toward in (-np.inf, delicate, np.inf)),
    ]
    return np.concatenate([part.astype(dtype) for part in parts])


def pairs(dtype):
    rng, special = np.random.default_rng(1), special_values(dtype)
    reach = -1.01 * np.log(float(np.finfo(dtype).smallest_subnormal))
    bases = np.concatenate([np.abs(any_bits(rng, dtype)), 1 + rng.uniform(-1, 1, COUNT) ** 9]).astype(dtype)
    parts = [
        [grid.ravel() for grid in np.meshgrid(special, special)],
        (any_bits(rng, dtype), any_bits(rng, dtype)),
        rng.uniform(-4, 4, (2, COUNT)),
        (rng.uniform(-9, 9, COUNT), rng.integers(-40, 40, COUNT)),
        # Powers that land anywhere between underflow and overflow, where an error in the logarithm is magnified most.
        (bases, rng.uniform(-reach, reach, len(bases)) / np.log(bases)),
    ]
    return [np.concatenate([part[side].astype(dtype) for part in parts]) for side in (0, 1)]


def assert_within_ulps(result, exact, bound, *inputs):
    __tracebackhide__ = True
    got = values(result)
    limits, rounded = np.finfo(got.dtype), exact.astype(got.dtype)
    # Infinity counts as the number after the largest, so that overflow is judged like any other rounding.
    beyond = np.ldexp(np.longdouble(1), limits.maxexp)
    unit = np.spacing(np.minimum(np.abs(rounded), np.nextafter(limits.max, 0, dtype=got.dtype)))
    errors = np.abs(got.astype(np.longdouble).clip(-beyond, beyond) - exact.clip(-beyond, beyond)) / unit
    errors[np.isnan(got) | np.isnan(exact)] = np.inf
    errors[np.isnan(got) & np.isnan(exact)] = 0
    errors[(exact == 0) & (np.signbit(got) != np.signbit(exact))] = np.inf
    worst = errors.argmax()
    where = [a[worst] for a in inputs]
    assert errors[worst] <= bound, f"{errors[worst]:.2f} ULP at {where}: {got[worst]!r}, not {rounded[worst]!r}"


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", UNARY)
def test_error_bound(name, dtype):
    (reference, bound), a = UNARY[name], arguments(dtype)
    assert_within_ulps(getattr(t7, name)(lay_out(a)), reference(a.astype(np.longdouble)), bound, a)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("name", "reference"), [("cpow", np.power), ("atan2", np.arctan2)])
def test_error_bound_with_two_arguments(name, reference, dtype):
    a, b = pairs(dtype)
    assert_within_ulps(getattr(t7, name)(lay_out(a), lay_out(b)), reference(a.astype(np.longdouble), b), 4, a, b)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("exponent", [0, 1, 2, 3, -1, -2, 0.5, -0.5, 1.75, 31, np.inf])
def test_error_bound_of_a_fixed_power(exponent, dtype):
    a = np.concatenate([special_values(dtype), arguments(dtype)[::11]])
    exact = np.power(a.astype(np.longdouble), np.full(a.shape, exponent, np.longdouble))
    assert_within_ulps(t7.pow(lay_out(a), exponent), exact, 4, a)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", UNARY)
def test_an_element_does_not_depend_on_its_neighbours(name, dtype):
    a, function = arguments(dtype), getattr(t7, name)
    order = np.random.default_rng(2).permutation(len(a))
    np.testing.assert_array_equal(values(function(lay_out(a[order]))), values(function(lay_out(a)))[order])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ["exp", "sigmoid"])
@pytest.mark.parametrize("place", [0, 4095, 4096, 9000])
def test_one_extreme_argument_changes_no_other_result(name, dtype, place):
    limit = -np.log(np.finfo(dtype).tiny)
    a, function = np.linspace(1 - limit, limit - 1, 9001).astype(dtype), getattr(t7, name)
    expected = values(function(lay_out(a))).copy()
    a[place], expected[place] = -1e9, 0
    np.testing.assert_array_equal(values(function(lay_out(a))), expected)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("place", [0, 4095, 4096, 9000])
@pytest.mark.parametrize("gap", [0.0, -0.0, np.nan])
def test_one_zero_or_nan_changes_no_other_logarithm_or_power(gap, place, dtype):
    a = np.linspace(0.01, 90, 9001).astype(dtype)
    holed = np.where(np.arange(len(a)) == place, gap, a).astype(dtype)
    for function, reference in [(t7.log, np.log), *((lambda x, p=p: x**p,) * 2 for p in (1.75, 4, 5, -3))]:
        expected = values(function(lay_out(a)))
        expected[place] = reference(holed[place])
        got = values(function(lay_out(holed)))
        np.testing.assert_array_equal(got, expected)
        assert np.isnan(gap) or np.signbit(got[place]) == np.signbit(expected[place])


def test_float_sums_of_a_hundred_million_elements():
    row = np.random.default_rng(0).random(10_000, np.float32)
    x, exact = lay_out(row[None]).expand(10_000, 10_000), row.astype(np.float64)
    assert x.sum() == pytest.approx(exact.sum() * 10_000, rel=1e-6)
    assert x.std(True) == pytest.approx(exact.std(), rel=1e-6)
    np.testing.assert_allclose(values(x.mean(0))[0], exact, rtol=2e-6)


@pytest.mark.parametrize("shape", [(4_000_000, 1), (1_000_000, 3), (50_000, 64)])
@pytest.mark.parametrize("layout", ["contiguous", "transposed"])
def test_float_statistics_of_data_with_a_large_mean(shape, layout):
    a = 10_000 + np.random.default_rng(0).random(shape, np.float32)
    x, exact = lay_out(a, layout), a.astype(np.float64)
    assert x.mean() == pytest.approx(exact.mean(), rel=1e-6)
    assert x.std() == pytest.approx(exact.std(ddof=1), rel=1e-5)
    assert x.norm() == pytest.approx(np.sqrt(np.square(exact).sum()), rel=1e-6)
    assert x.dot(x) == pytest.approx(np.square(exact).sum(), rel=1e-6)
    np.testing.assert_allclose(values(x.sum(0))[0], exact.sum(0), rtol=1e-6)
    np.testing.assert_allclose(values(x.cumsum(0)[-1:])[0], exact.sum(0), rtol=1e-6)
    np.testing.assert_allclose(values(x.std(0))[0], exact.std(0, ddof=1), rtol=1e-5)


def test_float_sums_of_long_rows():
    a = np.random.default_rng(0).uniform(1e4, 1e4 + 1, (50, 4099)).astype(np.float32)
    a[0] = np.where(np.arange(4099) < 2049, 2.0**127, -(2.0**127))  # the total fits, but no pair does
    assert_within_ulps(t7.from_numpy(a).sum(1)[:, 0], a.astype(np.longdouble).sum(1), 1, a[:, 0])


def test_every_fraction_of_a_float_has_the_correctly_rounded_root():
    a = np.arange(127 << 23, 129 << 23, dtype=np.uint32).view(np.float32)
    # Neighbouring blocks are taken by different methods.
    for start in (0, 64):
        assert np.array_equal(values(t7.sqrt(t7.from_numpy(a[start:]))), np.sqrt(a[start:]))


@pytest.mark.parametrize("dtype", FLOATS)
def test_square_roots_are_correctly_rounded(dtype):
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    whole = rng.integers(1 << limits.nmant // 2, 2 << limits.nmant // 2, COUNT).astype(dtype)
    # The roots of n(n ± 1 ULP) lie just beside the midpoint of two neighbours.
    steps = np.arange(COUNT) * limits.eps
    roots = np.concatenate([rng.uniform(1, 2, COUNT), 1 + steps, 2 - steps]).astype(dtype)
    beside_ties = [roots * np.nextafter(roots, toward) for toward in (0, 4)]
    sparse = np.where(rng.random(COUNT) < 0.5, rng.choice([0.0, -0.0], COUNT), whole).astype(dtype)
    exponents = [*range(limits.minexp - limits.nmant, limits.minexp + 142, 7), limits.maxexp - 4, limits.maxexp - 3]
    scaled = [(rng.uniform(1, 4, 1000) * 2.0**exponent).astype(dtype) for exponent in exponents]
    for a in [arguments(dtype), whole**2, whole**2 + 2, sparse, *beside_ties, *scaled]:
        for ordered in (a, a[::-1]):
            got, expected = values(t7.sqrt(lay_out(ordered))), np.sqrt(ordered)
            np.testing.assert_array_equal(got, expected)
            np.testing.assert_array_equal(np.signbit(got[expected == 0]), np.signbit(expected[expected == 0]))
