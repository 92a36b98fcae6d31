"""Random numbers: Torch7's Mersenne Twister stream, element for element, and the distributions that it should give."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import torch7rs as t7
from support.operands import FLOATS, NUMERIC, SHAPES, assert_same, dtype_of, epsilon, holding, values, writable

SEEDS = st.integers(0, 2**32 - 1)
# The generator refills its state every 624 numbers.
FILLED = SHAPES | st.sampled_from([(623,), (624,), (625,), (1249,)])
MODULI = {"uint8": 2**8, "int8": 2**7, "int16": 2**15, "int32": 2**31, "float32": 2**24 + 1}
DRAWS = 50_000
SIGNIFICANCE = 1e-3


def stream(seed, count):
    """Seeds the default generator, and returns what it should give. NumPy's legacy generator is the same MT19937."""
    t7.manualSeed(seed)
    return np.random.RandomState(seed).randint(0, 2**32, count, np.uint32).astype(np.int64)


def normals(numbers):
    angle, u = 2 * np.pi * (numbers[::2] / 2**32), numbers[1::2] / 2**32
    radius = np.sqrt(-2 * np.log1p(-u))
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1).ravel()


# name: the types, the arguments, and the value for a number of the stream scaled into [0, 1).
TRANSFORMS = {
    "uniform": (FLOATS, (-2, 6), lambda u: -2 + u * 8),
    "exponential": (FLOATS, (1.5,), lambda u: -np.log1p(-u) / 1.5),
    "cauchy": (FLOATS, (0, 2), lambda u: 2 * np.tan(np.pi * (u - 0.5))),
    "bernoulli": (NUMERIC, (0.3,), lambda u: u <= 0.3),
    "geometric": (NUMERIC, (0.6,), lambda u: 1 + np.floor(np.log1p(-u) / np.log(0.6))),
}


@given(seed=SEEDS, x=writable(shape=FILLED, kind="whole"), skipped=st.integers(0, 3))
def test_integers_follow_the_stream_in_row_major_order(seed, x, skipped):
    count, dtype = x.nElement(), dtype_of(x)
    head, first, second, [last] = np.split(stream(seed, skipped + 2 * count + 1), skipped + count * np.arange(3))
    assert [t7.random() for _ in head] == head.tolist()
    assert_same(x.random(), (first % MODULI.get(dtype.name, 2**32)).astype(dtype).reshape(x.shape))
    assert_same(x.random(3, 100), (3 + second % 98).astype(dtype).reshape(x.shape))
    assert (t7.random(), t7.initialSeed()) == (last, seed)


@pytest.mark.parametrize("name", TRANSFORMS)
@given(seed=SEEDS, data=st.data())
def test_each_element_takes_one_number(name, seed, data):
    types, arguments, transform = TRANSFORMS[name]
    x = data.draw(writable(types, FILLED, "whole"))
    numbers = stream(seed, x.nElement() + 2)
    expected = transform(numbers / 2**32)
    rtol = 8 * epsilon(x) if name in ("exponential", "cauchy") else 0
    assert_same(getattr(x, name)(*arguments), expected[:-2].astype(dtype_of(x)).reshape(x.shape), rtol=rtol)
    assert getattr(t7, name)(*arguments) == pytest.approx(float(expected[-2]), rel=1e-14)
    assert t7.random() == numbers[-1]


@given(seed=SEEDS, x=writable(FLOATS, FILLED, "whole"), skipped=st.integers(0, 3))
def test_normals_come_in_pairs_across_calls(seed, x, skipped):
    count, tolerance = x.nElement(), 64 * epsilon(x)
    expected = normals(stream(seed, 2 * count + 6))
    assert [t7.normal() for _ in range(skipped)] == pytest.approx(expected[:skipped], abs=1e-14)
    first, second = expected[skipped : skipped + 2 * count].reshape(2, *x.shape)
    assert_same(x.normal(1, 2), (1 + 2 * first).astype(dtype_of(x)), atol=tolerance)
    assert_same(x.logNormal(0, 0.5), np.exp(second / 2).astype(dtype_of(x)), rtol=tolerance)
    assert t7.normal() == pytest.approx(expected[skipped + 2 * count], abs=1e-14)


@given(seed=SEEDS, length=st.integers(1, 700))
def test_randperm(seed, length):
    order = np.arange(length, dtype=np.float64)
    for i, number in enumerate(stream(seed, length - 1)):
        j = i + number % (length - i)
        order[i], order[j] = order[j], order[i]
    assert_same(t7.randperm(length), order)


@given(seed=SEEDS, rows=st.integers(1, 3), classes=st.integers(2, 40), replace=st.booleans(), data=st.data())
def test_multinomial(seed, rows, classes, replace, data):
    weights = np.random.default_rng(seed).random((rows, classes))
    x, count = data.draw(holding(weights)), data.draw(st.integers(1, classes))
    shares, expected = stream(seed, (rows, count)) / 2**32, np.zeros((rows, count), np.int64)
    for row, column in np.ndindex(rows, count):
        chosen = expected[row, column] = np.searchsorted(
            weights[row].cumsum() / weights[row].sum(), shares[row, column]
        )
        weights[row, chosen] *= replace
    assert_same(t7.multinomial(x, count, replace), expected)


@pytest.mark.parametrize("replace", [True, False])
def test_multinomial_of_many_rows_draws_as_each_row_would_in_turn(replace):
    weights = t7.rand(3001, 37, dtype=t7.FloatTensor)
    weights[weights < 0.3] = 0
    t7.setnumthreads(3)
    t7.manualSeed(1)
    together, after = t7.multinomial(weights, 5, replace), t7.random()
    t7.manualSeed(1)
    assert together.tolist() == [t7.multinomial(row, 5, replace).tolist() for row in weights]
    assert t7.random() == after and weights.gather(1, together).min() > 0


@given(seed=SEEDS, used=st.integers(0, 700))
def test_generators_are_independent_and_their_state_restores(seed, used):
    generator, [next_default] = t7.Generator(), stream(1, 1)
    t7.manualSeed(generator, seed)
    t7.randn(generator, 2 * used + 1)  # leaves half a pair waiting
    state = t7.getRNGState(generator)
    expected = values(t7.randn(generator, 700))
    assert t7.random() == next_default
    t7.setRNGState(state)
    assert_same(t7.randn(700), expected)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("name", "arguments", "distribution"),
    [
        ("uniform", (-1, 3), stats.uniform(-1, 4)),
        ("normal", (2, 3), stats.norm(2, 3)),
        ("exponential", (4,), stats.expon(scale=1 / 4)),
        ("cauchy", (1, 2), stats.cauchy(1, 2)),
        ("logNormal", (1, 0.5), stats.lognorm(0.5, scale=np.e)),
    ],
)
def test_continuous_goodness_of_fit(name, arguments, distribution, dtype):
    drawn = getattr(t7.empty(DRAWS, dtype=dtype), name)(*arguments)
    assert stats.kstest(values(drawn), distribution.cdf).pvalue > SIGNIFICANCE


SHARES = [0.1, 0.4, 0.05, 0.25, 0.2]
DISCRETE = {
    "random": (lambda: t7.LongTensor(DRAWS).random(0, 6), [1 / 7] * 7),
    "randint": (lambda: t7.randint(0, 7, (DRAWS,)), [1 / 7] * 7),
    "bernoulli": (lambda: t7.ByteTensor(DRAWS).bernoulli(0.2), [0.8, 0.2]),
    "bernoulli by element": (lambda: t7.ByteTensor(DRAWS).bernoulli(t7.linspace(0, 0.5, DRAWS)), [0.75, 0.25]),
    "geometric": (lambda: t7.LongTensor(DRAWS).geometric(0.25).clamp(1, 3) - 1, [3 / 4, 3 / 16, 1 / 16]),
    "multinomial": (lambda: t7.multinomial(t7.tensor(SHARES) * 7, DRAWS, True), SHARES),
    "alias": (lambda: t7.multinomialAlias(t7.LongTensor(DRAWS), t7.multinomialAliasSetup(t7.tensor(SHARES))), SHARES),
    "randperm": (lambda: t7.tensor([t7.randperm(5)[3] for _ in range(2000)]), [1 / 5] * 5),
}


@pytest.mark.parametrize("name", DISCRETE)
def test_discrete_goodness_of_fit(name):
    draw, shares = DISCRETE[name]
    counts = np.bincount(values(draw()).astype(np.int64))
    assert stats.chisquare(counts, counts.sum() * np.array(shares)).pvalue > SIGNIFICANCE
