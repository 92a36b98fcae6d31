"""Operands for kernel tests: any type and layout, at sizes that reach the vector, tiled and threaded paths."""

import math

import numpy as np
from hypothesis import strategies as st

import torch7rs as t7
from torch7rs.strategies import LAYOUTS, WRITABLE_LAYOUTS, shapes, tensors

FLOATS = ("float64", "float32")
INTEGERS = ("int64", "int32", "int16", "int8", "uint8")
NUMERIC = FLOATS + INTEGERS
ALL = (*NUMERIC, "float16")

# Either side of the vector widths, the driver's tile, and the sizes at which work is split between threads.
EDGES = [edge + step for edge in (4, 8, 16, 32, 64, 128, 256, 1024, 2048, 8192, 40960, 65536) for step in (-1, 0, 1)]
BLOCKS = [(17, 65), (64, 64), (3, 1025), (1025, 3), (257, 259), (2, 40001), (30001, 3), (41, 43, 45), (700, 33, 3)]
SHAPES = st.one_of(shapes(), st.sampled_from(EDGES).map(lambda length: (length,)), st.sampled_from(BLOCKS))
LARGEST_DRAWN = 40  # Hypothesis chooses each element up to here; beyond, it chooses a seed
PADDING = 101


def sample(dtype, shape, kind="any", seed=0):
    """An array of one `kind` of values.

    "any" covers the type, infinities and NaN included. "whole" is small whole numbers: arithmetic on them is exact in
    any order, and ties are common. "divisor" is those without zero, and "count" those from 0 up. "real" is in [-1, 1].
    """
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if kind in ("whole", "divisor", "count"):
        numbers = rng.integers(0 if dtype.kind == "u" or kind == "count" else -4, 5, shape)
        return np.where((numbers == 0) & (kind == "divisor"), 3, numbers).astype(dtype)
    if dtype.kind != "f":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    numbers = rng.uniform(-1, 1, shape)
    if kind == "any":
        numbers *= 10.0 ** rng.integers(-3, 4, shape)
        limits = np.finfo(dtype)
        specials = [0.0, -0.0, np.inf, -np.inf, np.nan, limits.max, limits.smallest_subnormal, 0.5, -1.5, 2.5]
        numbers.flat[rng.integers(numbers.size, size=10)] = rng.choice(specials, 10)
    return numbers.astype(dtype)


def lay_out(array, layout="contiguous"):
    """A tensor with a copy of `array`. An expanded one repeats the first slice, so read its values back."""
    shape, dtype = array.shape, array.dtype
    if layout == "expanded":
        return lay_out(array[:1]).expand(shape)
    if layout == "unaligned":
        tensor = t7.from_numpy(np.frombuffer(bytearray(array.nbytes + 1), dtype, offset=1).reshape(shape))
    else:
        offset = 3 if layout in ("offset", "strided") else 0
        strides, extent = [0] * len(shape), 2 if layout == "strided" else 1
        for dim in range(len(shape)) if layout == "transposed" else reversed(range(len(shape))):
            strides[dim] = extent
            extent *= shape[dim] + (layout == "strided")
        memory = t7.full((extent + 2 * offset,), PADDING, dtype=dtype)
        tensor = type(memory)(memory.storage(), offset, shape, strides)
    np.asarray(tensor)[...] = array
    return tensor


@st.composite
def operands(draw, dtype=NUMERIC, shape=SHAPES, kind="any", layouts=LAYOUTS):
    dtype = draw(st.sampled_from(dtype)) if isinstance(dtype, tuple) else np.dtype(dtype).name
    shape = draw(shape) if isinstance(shape, st.SearchStrategy) else tuple(shape)
    if kind == "any" and math.prod(shape) <= LARGEST_DRAWN:
        return draw(tensors(np.dtype(dtype), shape, layout=layouts))
    return lay_out(sample(dtype, shape, kind, draw(st.integers(0, 999))), draw(st.sampled_from(layouts)))


def writable(dtype=NUMERIC, shape=SHAPES, kind="any"):
    return operands(dtype, shape, kind, WRITABLE_LAYOUTS)


def like(x, kind="any", shape=None):
    return operands(dtype_of(x), shape or x.shape, kind)


def holding(array):
    """Tensors with exactly these values."""
    return st.sampled_from(WRITABLE_LAYOUTS).map(lambda layout: lay_out(array, layout))


def dims(x):
    return st.integers(-x.dim(), x.dim() - 1)


def dtype_of(x):
    return np.asarray(x).dtype


def values(x):
    """A row-major copy that NumPy made, so that no kernel under test had a part in it."""
    return np.array(np.asarray(x), order="C")


def assert_same(tensor, expected, rtol=0.0, atol=0.0):
    """The same type, shape and values, where NaN equals NaN and a mask is bytes. No elements means the empty tensor."""
    __tracebackhide__ = True
    assert isinstance(tensor, t7.Tensor)
    got = np.asarray(tensor)
    got, expected = (array.view(np.uint8) if array.dtype == bool else array for array in (got, expected))
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape if expected.size else (0,))
    if expected.size == 0 or (got == expected).all():
        return
    if rtol or atol:
        np.testing.assert_allclose(got, expected, rtol=rtol, atol=atol)
    else:
        np.testing.assert_array_equal(got, expected)


def epsilon(x):
    return float(np.finfo(dtype_of(x)).eps)
