"""Matrix products and convolutions. Small whole numbers make them exact in any order, and integers wrap."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal
from scipy.spatial.distance import cdist

import torch7rs as t7
from support.forms import check_forms
from support.operands import FLOATS, NUMERIC, assert_same, epsilon, lay_out, operands, sample, values

TYPES = st.sampled_from(FLOATS) | st.sampled_from(NUMERIC)
SIDES = st.integers(1, 9) | st.sampled_from([15, 16, 17, 33, 64, 97])
SCALES = st.integers(0, 3)


def draw_all(data, dtype, *shapes):
    drawn = [data.draw(operands(dtype, shape, "whole")) for shape in shapes]
    return drawn, [values(x).astype(np.float64) for x in drawn]


def wrapped(a, dtype):
    return np.rint(a).astype(np.int64).astype(dtype)


# name: the shapes of the two factors, their product, and the function that adds it to a tensor.
PRODUCTS = {
    "mm": (lambda m, k, n: [(m, k), (k, n)], np.matmul, "addmm"),
    "mv": (lambda m, k, n: [(m * n, k), (k,)], np.matmul, "addmv"),
    "ger": (lambda m, k, n: [(m * k,), (n,)], np.outer, "addr"),
    "bmm": (lambda m, k, n: [(k % 5 + 1, m, k), (k % 5 + 1, k, n)], np.matmul, "baddbmm"),
}


@pytest.mark.parametrize("name", PRODUCTS)
@given(dtype=TYPES, sides=st.tuples(SIDES, SIDES, SIDES), beta=SCALES, alpha=SCALES, data=st.data())
def test_product(name, dtype, sides, beta, alpha, data):
    shapes, multiply, accumulating = PRODUCTS[name]
    (x, y), (a, b) = draw_all(data, dtype, *shapes(*sides))
    product = multiply(a, b)
    check_forms(data, name, [x, y], wrapped(product, dtype), method=None)
    if name != "ger":
        assert_same(x @ y, wrapped(product, dtype))
    [z], [c] = draw_all(data, dtype, product.shape)
    check_forms(data, accumulating, [z, alpha, x, y], wrapped(c + alpha * product, dtype), method="in place")
    expected = wrapped(beta * c + alpha * product, dtype)
    assert_same(getattr(t7, accumulating)(beta, z, alpha, x, y), expected)
    assert_same(getattr(z.clone(), accumulating)(beta, alpha, x, y), expected)


@given(dtype=TYPES, rows=SIDES | st.just(301), columns=st.sampled_from([255, 256, 257, 1001]), data=st.data())
def test_outer_products_with_long_rows(dtype, rows, columns, data):
    (x, y, z), (a, b, c) = draw_all(data, dtype, (rows,), (columns,), (rows, columns))
    check_forms(data, "ger", [x, y], wrapped(np.outer(a, b), dtype), method=None)
    check_forms(data, "addr", [z, 3, x, y], wrapped(c + 3 * np.outer(a, b), dtype), method="in place")
    assert_same(t7.addr(2, z.contiguous(), 3, x, y), wrapped(2 * c + 3 * np.outer(a, b), dtype))


@given(dtype=TYPES, batch=st.integers(1, 5), m=SIDES, k=SIDES, n=SIDES, data=st.data())
def test_addbmm_sums_over_the_batch(dtype, batch, m, k, n, data):
    (z, x, y), (c, a, b) = draw_all(data, dtype, (m, n), (batch, m, k), (batch, k, n))
    check_forms(data, "addbmm", [z, 2, x, y], wrapped(c + 2 * (a @ b).sum(0), dtype), method="in place")


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("sides", [(301, 530, 270), (3, 20001, 5), (20001, 3, 3), (1, 700, 900), (700, 900, 1)])
def test_large_and_thin_products(dtype, sides):
    m, k, n = sides
    a, b = sample(dtype, (m, k), "real"), sample(dtype, (k, n), "real", seed=1)
    expected = (a.astype(np.float64) @ b).astype(dtype)
    for left, right in [("contiguous",) * 2, ("transposed", "offset"), ("unaligned", "transposed"), ("strided",) * 2]:
        x = lay_out(a, left)
        assert_same(x @ lay_out(b, right), expected, atol=2 * k * epsilon(x))


@pytest.mark.parametrize("dtype", ["float32", "int32", "uint8", "int16"])
@pytest.mark.parametrize(
    "sides",
    [
        (1, 1031, 130),
        (1, 67, 143),
        (1, 2103, 256),
        (1, 1100, 1001),
        (8, 9001, 7),
        (130, 1031, 2),
        (3, 1031, 65),
        (11, 531, 301),
        (4201, 33, 9),
        (401, 403, 23),
        (131, 259, 8),
        (67, 3, 5),
        (30_003, 41, 1),
    ],
)
@pytest.mark.parametrize("layout", ["contiguous", "transposed"])
def test_a_long_sum_is_added_to_a_small_result(dtype, sides, layout):
    m, k, n = sides
    a, b, c = (sample(dtype, shape, "whole", seed) for seed, shape in enumerate([(m, k), (k, n), (m, n)]))
    assert_same(lay_out(c).addmm(2, 3, lay_out(a, layout), lay_out(b)), 2 * c + 3 * (a @ b))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int8"])
@pytest.mark.parametrize(
    "sides",
    [
        *[(16, 301, 259), (64, 700, 301), (101, 530, 77), (50, 90, 1201), (900, 41, 35), (40, 9001, 37)],
        *[(215, 213, 225), (173, 173, 173), (90, 401, 101)],
        *[
            (205, 640, 769),
            (801, 130, 259),
            (129, 131, 1601),
            (211, 1024, 513),
            (305, 323, 225),
            (512, 150, 259),
        ],  # the threads share their copies
    ],
)
@pytest.mark.parametrize("left", ["contiguous", "transposed"])
@pytest.mark.parametrize("right", ["contiguous", "transposed"])
def test_a_product_of_copied_panels_is_added_to_the_result(dtype, sides, left, right):
    m, k, n = sides
    a, b, c = (sample("float64", shape, "whole", seed) for seed, shape in enumerate([(m, k), (k, n), (m, n)]))
    x, y = lay_out(a.astype(dtype), left), lay_out(b.astype(dtype), right)
    for layout in ("contiguous", "transposed"):
        assert_same(lay_out(c.astype(dtype), layout).addmm(2, 3, x, y), wrapped(2 * c + 3 * (a @ b), dtype))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16", "uint8", "int64"])
def test_every_small_width_of_a_product(dtype):
    for width in [*range(1, 67), 127, 128, 129, 130, 257, 385, 16_257]:
        for m, k, n in [(1, 5, width), (1, 600, width % 400), (9, width % 400, 1), (width % 26 + 1, 7, width)]:
            a, b, c = (sample(dtype, shape, "whole", seed) for seed, shape in enumerate([(m, k), (k, n), (m, n)]))
            assert_same(lay_out(a) @ lay_out(b), a @ b)
            assert_same(lay_out(c).addmm(2, lay_out(a, "offset"), lay_out(b, "offset")), c + 2 * (a @ b))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
def test_a_thin_product_writes_its_result_and_nothing_beside_it(dtype, orders):
    rng, margin = np.random.default_rng(0), 32
    widths = [*range(1, 10), 12, 13, 15, 16, 17, 31, 32, 33]
    narrow = [(m, k, n) for m in [*range(1, 15), 65] for k in (2, 16, 17, 101) for n in widths]
    wide = [(m, k, n) for m in (2, 3, 5, 7, 24, 25) for k, n in [(3, 1500), (32, 200), (33, 200), (150, 700)]]
    long_rows = [(m, 1031, 1) for m in range(4, 19)]
    for m, k, n in [*narrow, *wide, *long_rows]:
        a, b = (
            rng.integers(-3, 4, shape).astype(dtype, order)
            for shape, order in zip([(m, k), (k, n)], orders, strict=True)
        )
        memory = np.full(m * n + 2 * margin, 7, dtype)
        out, x, y = map(t7.from_numpy, (memory[margin:-margin].reshape(m, n), a, b))
        t7.mm(out, x, y).addmm(2, x, y)
        assert np.array_equal(memory, np.pad(3 * (a @ b).ravel(), margin, constant_values=7)), (m, k, n)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int8"])
def test_batches_of_every_small_height(dtype):
    """The last row of a matrix may be computed again to fill a block, and must not reach into its neighbours."""
    small = [(5, m, k, n) for m in range(1, 20) for k, n in [(3, 8), (9, 17), (20, 70)]]
    for count, m, k, n in [*small, (1001, 17, 17, 17), (3, 129, 131, 65)]:
        shapes = [(count, m, k), (count, k, n), (count, m, n)]
        a, b, c = (sample(dtype, shape, "whole", seed) for seed, shape in enumerate(shapes))
        assert_same(lay_out(a) @ lay_out(b), a @ b)
        assert_same(lay_out(c).baddbmm(2, lay_out(a), lay_out(b)), c + 2 * (a @ b))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int8"])
@pytest.mark.parametrize("sides", [(2, 3, 3, 12), (953, 3, 3, 12), (4099, 3, 32, 3), (301, 9, 5, 2), (13, 8, 8, 129)])
def test_batches_by_transposed_matrices(sides, dtype):
    count, m, k, n = sides
    shapes = [(count, m, k), (count, n, k), (count, m, n)]
    a, b, c = (sample(dtype, shape, "whole", seed) for seed, shape in enumerate(shapes))
    y, expected = lay_out(b).transpose(1, 2), a @ b.swapaxes(1, 2)
    assert_same(lay_out(a) @ y, expected)
    assert_same(lay_out(a) @ y[0], a @ b[0].T)
    assert_same(lay_out(c).baddbmm(2, lay_out(a, "transposed"), y), c + 2 * expected)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "sides", [(1, 3, 40), (40, 7, 1), (2, 37, 9), (7, 9, 11), (13, 21, 19), (5, 300, 67), (70, 11, 3), (3, 70, 9)]
)
@pytest.mark.parametrize("order", "CF")
def test_an_infinity_reaches_only_its_own_row_and_column(dtype, sides, order):
    """Registers overlap at the end of a row, and what they hold twice must not count even as 0 times infinity."""
    m, k, n = sides
    for nth in range(k):
        a, b, c = (np.ones(shape, dtype, order) for shape in [(m, k), (k, n), (m, n)])
        b[nth, nth % n] = a[nth % m, nth] = np.inf
        expected = (a[:, :, None] * b).sum(1)
        assert_same(t7.from_numpy(a) @ t7.from_numpy(b), expected)
        assert_same(t7.addmm(*map(t7.from_numpy, (c, a, b))), expected + 1)


@pytest.mark.parametrize("side", [3, 100])
def test_a_zero_beta_ignores_what_the_result_held(side):
    ones = t7.ones(side, side)
    assert_same(t7.full((side, side), np.nan).addmm(0, 1, ones, ones), np.full((side, side), float(side)))
    assert_same(t7.full((side,), np.nan).addmv(0, 1, ones, ones[0]), np.full(side, float(side)))


@pytest.mark.parametrize("shape", [(40_001, 3), (3001, 3, 7)])
def test_many_cross_products(shape):
    a, b = sample("float32", shape, "whole"), sample("float32", shape, "whole", 1)
    assert_same(t7.cross(lay_out(a), lay_out(b), 1), np.cross(a, b, axis=1))


@given(dtype=TYPES, m=SIDES, n=SIDES, dim=st.integers(0, 2), data=st.data())
def test_cross_and_match(dtype, m, n, dim, data):
    shape = [m, n]
    shape.insert(dim, 3)
    (x, y), (a, b) = draw_all(data, dtype, shape, shape)
    check_forms(data, "cross", [x, y, dim], wrapped(np.cross(a, b, axis=dim), dtype))
    (x, y), (a, b) = draw_all(data, dtype, (m, 5), (n, 5))
    check_forms(data, "match", [x, y], wrapped(cdist(a, b, "sqeuclidean"), dtype), method=None)


def convolution(name, a, k, mode):
    spatial = int(name[-1])
    if a.ndim == spatial:
        slide = signal.convolve if name.startswith("conv") else signal.correlate
        return slide(a, k, {"V": "valid", "F": "full"}[mode])
    if k.ndim == a.ndim:
        return np.stack([convolution(name, plane, kernel, mode) for plane, kernel in zip(a, k, strict=True)])
    return np.stack([convolution(name, a, bank, mode).sum(0) for bank in k])


@pytest.mark.parametrize("name", ["conv2", "xcorr2", "conv3", "xcorr3"])
@given(dtype=TYPES, mode=st.sampled_from("VF"), banks=st.lists(st.integers(1, 3), max_size=2), data=st.data())
def test_convolution(name, dtype, mode, banks, data):
    kernel = [data.draw(st.integers(1, 5)) for _ in range(int(name[-1]))]
    image = [side + data.draw(st.integers(0, 5)) for side in kernel]
    image[-1] += data.draw(st.sampled_from([0, 11, 60]))
    (x, k), (a, b) = draw_all(data, dtype, banks[-1:] + image, banks + kernel)
    check_forms(data, name, [x, k, mode], wrapped(convolution(name, a, b, mode), dtype), method=None, receiver=False)


@pytest.mark.parametrize("mode", "VF")
@pytest.mark.parametrize(
    ("name", "image", "kernel"),
    [
        ("xcorr2", (301, 517), (5, 5)),
        ("conv2", (70, 90), (31, 40)),
        ("conv2", (17, 30, 37), (19, 17, 3, 3)),
        ("xcorr2", (40, 75, 61), (29, 40, 3, 3)),
        ("xcorr3", (4, 12, 13, 21), (9, 4, 3, 2, 3)),
    ],
)
def test_large_convolution(name, image, kernel, mode):
    a, k = sample("float64", image, "whole"), sample("float64", kernel, "whole", seed=1)
    expected = convolution(name, a, k, mode)
    for dtype in (*FLOATS, "int32"):
        got = getattr(t7, name)(lay_out(a.astype(dtype)), lay_out(k.astype(dtype), "transposed"), mode)
        assert_same(got, wrapped(expected, dtype), atol=1e-3)


@pytest.mark.parametrize("dtype", NUMERIC)
@pytest.mark.parametrize(
    ("m", "k", "n"),
    [
        (1, 21, 131),
        (131, 21, 1),
        (37, 2, 2),
        *((83, k, 1) for k in (5, 6, 7)),
        (30001, 3, 3),
        (19, 4, 4),
        (1, 300, 700),
        (1, 96, 2),
        (1, 30001, 3),
        (4, 107, 1),
        (2, 301, 300),
        (3, 40, 77),
    ],
)
@pytest.mark.parametrize("order", "CF")
def test_thin_products(dtype, m, k, n, order):
    rng = np.random.default_rng(0)
    base, x, y = (rng.integers(0, 4, shape).astype(dtype, order) for shape in [(m, n), (m, k), (k, n)])
    tensors = [t7.from_numpy(a) for a in (base, x, y)]
    assert_same(t7.mm(*tensors[1:]), x @ y)
    assert_same(t7.addmm(2, tensors[0], 3, *tensors[1:]), 2 * base + 3 * (x @ y))
