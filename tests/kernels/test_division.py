"""Whole quotients and remainders are exact, although floating-point division or a reciprocal finds them."""

import numpy as np
import pytest

import torch7rs as t7
from support.operands import FLOATS, INTEGERS, assert_same, lay_out, values


def every_pair(dividends, divisors):
    return [grid.ravel() for grid in np.meshgrid(dividends, divisors[divisors != 0])]


def near_powers_of_two(dtype):
    limits = np.iinfo(dtype)
    near = {sign * (1 << bits) + step for bits in range(limits.bits) for sign in (1, -1) for step in range(-2, 3)}
    return np.array(sorted(n for n in near if limits.min <= n <= limits.max), dtype)


def check_integers(a, b):
    """`b` is an array like `a`, or one number."""
    x, y = lay_out(a), lay_out(b) if b.ndim else b.item()
    names = ("cdiv", "cfmod", "cremainder") if b.ndim else ("div", "fmod", "remainder")
    for name, expected in zip(names, [(a - np.fmod(a, b)) // b, np.fmod(a, b), a % b], strict=True):
        assert_same(getattr(t7, name)(x, y), expected)
    assert_same(x // y, a // b)
    assert_same(x % y, a % b)


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_every_pair_of_bytes(dtype):
    every = np.arange(256).astype(dtype)
    check_integers(*every_pair(every, every))
    for divisor in every[1:]:
        check_integers(every, divisor)


def test_every_short_over_a_number():
    for divisor in np.array([1, -1, 3, 7, -41, 255, 10_000, 32_767, -32_768], np.int16):
        check_integers(np.arange(1 << 16).astype(np.int16), divisor)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_beside_powers_of_two(dtype):
    check_integers(*every_pair(near_powers_of_two(dtype), near_powers_of_two(dtype)))


@pytest.mark.parametrize("dtype", ["int16", "int32"])
def test_the_outermost_multiples_of_a_number(dtype):
    """The error of a reciprocal grows with the dividend, and shows first just before a multiple."""
    limits, edges = np.iinfo(dtype), near_powers_of_two(dtype)
    drawn = (2 ** np.random.default_rng(0).uniform(1, limits.bits - 1, 300)).astype(dtype)
    for divisor in np.concatenate([edges[edges != 0], drawn, -drawn]):
        multiples = (limits.max // abs(int(divisor)) - np.arange(3)) * abs(int(divisor))
        beside = (multiples[:, None] + [-1, 0, 1]).ravel().astype(dtype)
        check_integers(np.concatenate([beside, -beside, edges]), divisor)


@pytest.mark.parametrize(("dtype", "bits"), [("int16", 15), ("int32", 31), *(("int64", n) for n in (50, 51, 53, 63))])
def test_integers_beside_a_multiple_of_the_divisor(dtype, bits):
    rng, top = np.random.default_rng(0), (1 << bits) - 2
    divisors = (2 ** rng.uniform(0, bits - 1, 30_000)).astype(dtype)
    multiples = rng.integers(top // 2, top, len(divisors), dtype) // divisors * divisors
    signs = rng.choice([-1, 1], (2, len(divisors))).astype(dtype)
    for step in (-1, 0, 1):
        check_integers(signs[0] * (multiples + step), signs[1] * divisors)


def float_pairs(dtype):
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    special = np.array([0, 0.1, 1, 3, limits.smallest_subnormal, limits.tiny, limits.max, np.inf, np.nan], dtype)
    yield [grid.ravel() for grid in np.meshgrid(*[np.concatenate([special, -special])] * 2)]
    yield np.frombuffer(rng.bytes(40_000 * limits.bits // 8), dtype).reshape(2, -1)
    for scale in (1, limits.tiny, limits.smallest_subnormal * 99):
        divisors = (rng.uniform(-9, 9, 20_000) * scale).astype(dtype)
        multiples = divisors * np.rint(2 ** rng.uniform(0, limits.nmant + 3, len(divisors))).astype(dtype)
        for toward in (-np.inf, multiples, np.inf):
            yield np.nextafter(multiples, toward), divisors * rng.choice([-1, 1], len(divisors)).astype(dtype)


@pytest.mark.parametrize("dtype", FLOATS)
def test_remainders_of_floats_are_exact(dtype):
    for a, b in float_pairs(dtype):
        x, y = lay_out(a), lay_out(b)
        for got, expected in [(t7.cfmod(x, y), np.fmod(a, b)), (x % y, a % b), (x // y, a // b)]:
            assert_same(got, expected)
            zeros = expected == 0
            np.testing.assert_array_equal(np.signbit(values(got)[zeros]), np.signbit(expected[zeros]))
