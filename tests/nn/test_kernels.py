"""The engine's layer kernels against NumPy. Gradients of linear kernels are held to being their adjoints."""

from itertools import product
from math import ceil, floor, prod

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import torch7rs as t7
from torch7rs._engine import nn as kernels

dims = st.integers(1, 3)
dtypes = st.sampled_from([np.float32, np.float64])


def ints(draw, count, low, high):
    return draw(st.lists(st.integers(low, high), min_size=count, max_size=count))


def values(draw, dtype, *shape):
    return np.random.default_rng(draw(st.integers(0, 2**16))).standard_normal(shape).astype(dtype)


def tensor(draw, array):
    """`array` as a tensor, contiguous or with its dimensions in reverse."""
    return t7.from_numpy(array.copy(order=draw(st.sampled_from("CF"))))


def batch(draw, dtype, size, planes=None):
    return values(draw, dtype, draw(st.integers(1, 3)), planes or draw(st.integers(1, 4)), *size)


def assert_matches(actual, expected, dtype):
    actual = np.asarray(actual)
    assert actual.dtype == dtype and actual.shape == expected.shape and actual.flags.c_contiguous
    tolerance = 1e-4 if dtype == np.float32 else 1e-11
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def assert_adjoint(x, y, of_y, of_x):
    """For a linear `y = f(x)`, the gradient `of_x` that `of_y` gives has `<x, of_x> == <y, of_y>`."""
    of_x = np.asarray(of_x)
    assert of_x.shape == x.shape
    terms = np.asarray(y, float) * of_y
    slack = (1e-5 if x.dtype == np.float32 else 1e-12) * (1 + np.abs(terms).sum())
    assert abs((x.astype(float) * of_x).sum() - terms.sum()) <= slack


def taps(kernel, stride, dilation, output):
    """For each tap of a kernel: its index, and the slices of the padded input that it meets."""
    for tap in product(*map(range, kernel)):
        steps = zip(tap, stride, dilation, output, strict=True)
        yield tap, (..., *(slice(k * d, k * d + (n - 1) * s + 1, s) for k, s, d, n in steps))


def check_convolution(draw, dtype, x, weight, stride, pad, dilation, groups):
    outputs, inputs, *kernel = weight.shape
    size = list(x.shape[2:])
    padded = np.pad(x.astype(float), [(0, 0), (0, 0), *((p, p) for p in pad)])
    output = [
        (n - d * (k - 1) - 1) // s + 1 for n, k, s, d in zip(padded.shape[2:], kernel, stride, dilation, strict=True)
    ]
    assume(min(output) > 0)
    bias = values(draw, dtype, outputs) if draw(st.booleans()) else None
    of_y = values(draw, dtype, len(x), outputs, *output)

    y, of_padded, of_weight = np.zeros(of_y.shape), np.zeros(padded.shape), np.zeros(weight.shape)
    for group, (tap, window) in product(range(groups), taps(kernel, stride, dilation, output)):
        ins, outs = (slice(group * n, (group + 1) * n) for n in (inputs, outputs // groups))
        filters, seen = weight[(outs, slice(None), *tap)].astype(float), padded[:, ins][window]
        y[:, outs] += np.einsum("oc,nc...->no...", filters, seen)
        of_padded[:, ins][window] += np.einsum("oc,no...->nc...", filters, of_y[:, outs])
        others = [0, *range(2, x.ndim)]
        of_weight[(outs, slice(None), *tap)] = np.tensordot(of_y[:, outs], seen, (others, others))
    if bias is not None:
        y += bias.reshape(-1, *[1] * len(size))
    of_x = of_padded[(..., *(slice(p, p + n) for p, n in zip(pad, size, strict=True)))]

    geometry = stride, pad, dilation, groups
    x, weight, of_y = (tensor(draw, array) for array in (x, weight, of_y))
    assert_matches(kernels.conv(x, weight, None if bias is None else tensor(draw, bias), *geometry), y, dtype)
    assert_matches(kernels.conv_input_grad(of_y, weight, size, *geometry), of_x, dtype)
    assert_matches(kernels.conv_weight_grad(x, of_y, kernel, *geometry), of_weight, dtype)


@given(st.data(), dims, dtypes)
def test_convolution(data, n, dtype):
    draw = data.draw
    groups, inputs, outputs = ints(draw, 3, 1, 3)
    x = batch(draw, dtype, ints(draw, n, 1, 8), groups * inputs)
    weight = values(draw, dtype, groups * outputs, inputs, *ints(draw, n, 1, 3))
    check_convolution(draw, dtype, x, weight, ints(draw, n, 1, 3), ints(draw, n, 0, 3), ints(draw, n, 1, 2), groups)


@given(st.data(), dtypes, st.sampled_from([1, 3, 3, 5]), st.sampled_from([1, 1, 2]))
def test_convolution_as_networks_use_it(data, dtype, side, step):
    """Enough planes and pixels to fill vector registers and leave remainders."""
    draw = data.draw
    inputs, outputs = ints(draw, 2, 1, 70)
    x = batch(draw, dtype, ints(draw, 2, 5, 20), inputs)
    weight = values(draw, dtype, outputs, inputs, side, side) / dtype(inputs**0.5 * side)
    pad = draw(st.sampled_from([0, side // 2]))
    check_convolution(draw, dtype, x, weight, [step] * 2, [pad] * 2, [1, 1], 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("x", "weight", "stride", "pad", "dilation", "groups"),
    [
        pytest.param((3, 7, 12, 12), (33, 7, 5, 5), 1, 0, 1, 1, id="gapless"),
        pytest.param((2, 14, 9, 11), (122, 7, 3, 3), 2, 3, 2, 2, id="gapless, strided and grouped"),
        pytest.param((2, 6, 5, 6, 7), (17, 6, 2, 3, 3), 1, 1, 1, 1, id="volumes"),
        pytest.param((2, 9, 1500), (19, 9, 4), 1, 2, 3, 1, id="more positions than one product takes"),
        pytest.param((1, 40, 60, 70), (16, 40, 3, 3), 1, 1, 1, 1, id="several bands"),
        pytest.param((2, 262, 4, 5), (250, 131, 3, 3), 1, 1, 1, 2, id="weights beyond the cache"),
        pytest.param((1, 6, 3000), (16, 6, 61), 1, 0, 1, 1, id="too large to be gapless"),
    ],
)
@settings(max_examples=2)
@given(data=st.data())
def test_convolution_in_each_layout(data, dtype, x, weight, stride, pad, dilation, groups):
    draw, geometry = data.draw, [[setting] * (len(x) - 2) for setting in (stride, pad, dilation)]
    x = values(draw, dtype, *x) / dtype(prod(x[2:]) ** 0.5)
    check_convolution(draw, dtype, x, values(draw, dtype, *weight) / dtype(weight[0] ** 0.5), *geometry, groups)


@pytest.mark.parametrize("filters", [1, 16])
def test_an_infinite_pixel_reaches_only_the_weights_that_read_it(filters):
    x = t7.ones(1, 6, 20, 20)
    x[0, 0, 5, 0] = float("inf")
    found = np.asarray(kernels.conv_weight_grad(x, t7.ones(1, filters, 18, 18), [3, 3], [1, 1], [0, 0], [1, 1], 1))
    expected = np.full(found.shape, 18.0 * 18)
    expected[:, 0, :, 0] = np.inf
    np.testing.assert_array_equal(found, expected)


def pooled_length(length, kernel, stride, pad, dilation, up):
    count = (ceil if up else floor)((length + 2 * pad - dilation * (kernel - 1) - 1) / stride) + 1
    return count - 1 if (count - 1) * stride >= length + pad else count


def lengths(draw, n, low, high):
    """Spatial sizes. The last may be long enough to fill registers."""
    return [*ints(draw, n - 1, low, high), draw(st.integers(low, high) | st.integers(high, 8 * high))]


def pooling(draw, n, most_dilation):
    """A geometry, and for each dimension the positions in every window, padding included."""
    kernel, stride, dilation = ints(draw, n, 1, 4), ints(draw, n, 1, 3), ints(draw, n, 1, most_dilation)
    up = draw(st.booleans())
    # Torch7 itself is at fault for a window that starts past the end, which a stride above the kernel allows.
    stride = [min(s, k) if up else s for s, k in zip(stride, kernel, strict=True)]
    pad = [draw(st.integers(0, k // 2)) for k in kernel]
    size = [d * (k - 1) + more for k, d, more in zip(kernel, dilation, lengths(draw, n, 1, 6), strict=True)]
    windows = [
        [[i * s - p + j * d for j in range(k)] for i in range(pooled_length(length, k, s, p, d, up))]
        for length, k, s, p, d in zip(size, kernel, stride, pad, dilation, strict=True)
    ]
    return size, kernel, stride, pad, dilation, up, windows


def adaptive_windows(size, output):
    return [[range(i * n // m, ceil((i + 1) * n / m)) for i in range(m)] for n, m in zip(size, output, strict=True)]


def over_windows(x, windows, reduce):
    """`reduce(N x C x values, their flat positions, the window)` for each window."""
    size, planes = x.shape[2:], x.reshape(*x.shape[:2], -1)
    results = []
    for window in product(*windows):
        inside = [[i for i in taps if 0 <= i < length] for taps, length in zip(window, size, strict=True)]
        flat = np.ravel_multi_index(np.ix_(*inside), size).ravel()
        results.append(reduce(planes[..., flat], flat, window))
    return np.stack(results, -1).reshape(*x.shape[:2], *map(len, windows))


def check_maxima(draw, x, windows, y, indices):
    assert_matches(y, over_windows(x, windows, lambda seen, flat, _: seen.max(-1)), x.dtype)
    positions = over_windows(x, windows, lambda seen, flat, _: flat[seen.argmax(-1)])
    np.testing.assert_array_equal(np.asarray(indices), positions, strict=True)
    of_y = values(draw, x.dtype, *positions.shape)
    of_x = np.zeros((*x.shape[:2], prod(x.shape[2:])))
    np.add.at(of_x, (*np.indices(positions.shape)[:2], positions), of_y)
    assert_matches(kernels.unpool(tensor(draw, of_y), indices, list(x.shape[2:])), of_x.reshape(x.shape), x.dtype)


@given(st.data(), dims, dtypes)
def test_max_pooling_takes_the_first_of_ties(data, n, dtype):
    size, *geometry, windows = pooling(data.draw, n, 2)
    x = batch(data.draw, dtype, size).round()
    x[x == -1] = data.draw(st.sampled_from([-1, -np.inf, np.nan]))
    check_maxima(data.draw, x, windows, *kernels.max_pool(tensor(data.draw, x), *geometry))


@pytest.mark.parametrize(("kernel", "stride", "pad"), [(2, 2, 0), (3, 2, 1), (3, 1, 1), (3, 3, 0), (5, 2, 2)])
@settings(max_examples=2)
@given(st.data(), dtypes, st.sampled_from([-np.inf, np.nan]))
def test_max_pooling_of_every_small_width(kernel, stride, pad, data, dtype, extreme):
    for width in range(kernel, 38):
        x = values(data.draw, dtype, 1, 2, 6, width).round()
        x[x < 0] = extreme
        starts = (range(-pad, size + pad - kernel + 1, stride) for size in (6, width))
        windows = [[range(start, start + kernel) for start in side] for side in starts]
        found = kernels.max_pool(t7.from_numpy(x), [kernel] * 2, [stride] * 2, [pad] * 2, [1, 1], False)
        check_maxima(data.draw, x, windows, *found)


@given(st.data(), dims, dtypes)
def test_adaptive_max_pooling(data, n, dtype):
    size, output = lengths(data.draw, n, 1, 7), ints(data.draw, n, 1, 5)
    x = batch(data.draw, dtype, size)
    check_maxima(data.draw, x, adaptive_windows(size, output), *kernels.adaptive_max_pool(tensor(data.draw, x), output))


@given(st.data(), dims, dtypes, st.sampled_from(["padded", "inside", "none"]))
def test_average_pooling(data, n, dtype, divisor):
    draw = data.draw
    size, kernel, stride, pad, _, up, windows = pooling(draw, n, 1)
    x = batch(draw, dtype, size)

    def mean(seen, flat, window):
        padded = prod(sum(i < length + p for i in taps) for taps, length, p in zip(window, size, pad, strict=True))
        return seen.sum(-1, dtype=float) / {"padded": padded, "inside": len(flat), "none": 1}[divisor]

    y = over_windows(x, windows, mean)
    assert_matches(kernels.avg_pool(tensor(draw, x), kernel, stride, pad, up, divisor), y, dtype)
    of_y = values(draw, dtype, *y.shape)
    assert_adjoint(x, y, of_y, kernels.avg_pool_grad(tensor(draw, of_y), size, kernel, stride, pad, up, divisor))


def resampled(x, output, mode):
    if mode == "average":
        return over_windows(x, adaptive_windows(x.shape[2:], output), lambda seen, *_: seen.mean(-1, dtype=float))
    for axis, (n, m) in enumerate(zip(x.shape[2:], output, strict=True), 2):
        at = np.arange(m) * n // m if mode == "nearest" else np.linspace(0, n - 1, m)
        x = np.apply_along_axis(lambda line, at=at: np.interp(at, np.arange(len(line)), line), axis, x)
    return x


@given(st.data(), dims, dtypes, st.sampled_from(["nearest", "linear", "average"]))
def test_resampling(data, n, dtype, mode):
    draw = data.draw
    size, output = lengths(draw, n, 1, 5), lengths(draw, n, 1, 8)
    x = batch(draw, dtype, size)
    y = resampled(x, output, mode)
    assert_matches(kernels.resample(tensor(draw, x), output, mode), y, dtype)
    of_y = values(draw, dtype, *y.shape)
    assert_adjoint(x, y, of_y, kernels.resample_grad(tensor(draw, of_y), size, mode))


@given(st.data(), dims, dtypes, st.sampled_from([("zero", "constant"), ("reflect", "reflect"), ("replicate", "edge")]))
def test_padding_and_cropping(data, n, dtype, modes):
    draw, (mode, numpy_mode) = data.draw, modes
    size, before, after = lengths(draw, n, 5, 8), ints(draw, n, -2, 4), ints(draw, n, -2, 4)
    x = batch(draw, dtype, size)
    sides = list(zip(before, after, strict=True))
    y = np.pad(x, [(0, 0), (0, 0), *((max(a, 0), max(b, 0)) for a, b in sides)], numpy_mode)
    y = y[(..., *(slice(max(-a, 0), b if b < 0 else None) for a, b in sides))]
    assert_matches(kernels.pad(tensor(draw, x), before, after, mode), y, dtype)
    of_y = values(draw, dtype, *y.shape)
    assert_adjoint(x, y, of_y, kernels.pad_grad(tensor(draw, of_y), before, after, mode))


@pytest.mark.parametrize(("before", "after"), [(-7, 4), (4, -7), (-5, 5), (9, -9), (0, 0)])
@pytest.mark.parametrize(("mode", "numpy_mode"), [("zero", "constant"), ("replicate", "edge")])
def test_cropping_past_the_input_into_the_other_margin(before, after, mode, numpy_mode):
    x, kept = np.arange(1.0, 51).reshape(1, 2, 5, 5), slice(9 - before, 14 + after)
    y = np.pad(x, [(0, 0), (0, 0), (9, 9), (9, 9)], numpy_mode)[..., kept, kept]
    assert_matches(kernels.pad(t7.from_numpy(x), [before] * 2, [after] * 2, mode), y, x.dtype)
    of_y = np.ones(y.shape)
    assert_adjoint(x, y, of_y, kernels.pad_grad(t7.from_numpy(of_y), [before] * 2, [after] * 2, mode))


@pytest.mark.parametrize("shape", [(9, 131, 7, 7), (2, 3, 150, 170), (5, 77, 41), (2, 3, 9, 21, 23)])
def test_stencils_over_many_groups_of_planes(shape):
    x, n = np.random.default_rng(0).standard_normal(shape), len(shape) - 2
    padded = np.pad(x, [(0, 0), (0, 0), *[(1, 2)] * n], "reflect")
    assert_matches(kernels.pad(t7.from_numpy(x), [1] * n, [2] * n, "reflect"), padded, x.dtype)
    assert_adjoint(x, padded, padded, kernels.pad_grad(t7.from_numpy(padded), [1] * n, [2] * n, "reflect"))
    doubled = x[np.ix_(range(shape[0]), range(shape[1]), *(np.arange(2 * size) // 2 for size in shape[2:]))]
    assert_matches(kernels.resample(t7.from_numpy(x), doubled.shape[2:], "nearest"), doubled, x.dtype)
    assert_matches(kernels.resample_grad(t7.from_numpy(doubled), shape[2:], "nearest"), 2**n * x, x.dtype)


@given(st.data(), st.integers(0, 3), dtypes, st.sampled_from([1, 2, 3, 40]), st.sampled_from([1, 3, 4, 50, 300]))
def test_statistics_of_planes(data, n, dtype, samples, planes):
    draw = data.draw
    x = values(draw, dtype, samples, planes, *ints(draw, n, 1, 6))
    other = values(draw, dtype, *x.shape)
    vectors = [values(draw, dtype, x.shape[1]) for _ in range(3)]
    mean, scale, shift = (vector.reshape(-1, *[1] * n) for vector in vectors)
    rest, exact, given = (0, *range(2, x.ndim)), x.astype(float), tensor(draw, x)
    for actual, expected in zip(kernels.channel_moments(given), (exact.mean(rest), exact.var(rest)), strict=True):
        assert_matches(actual, expected, dtype)
    assert_matches(kernels.channel_sum(given), exact.sum(rest), dtype)
    vectors = [tensor(draw, vector) for vector in vectors]
    assert_matches(
        kernels.channel_dot(tensor(draw, other), given, vectors[0]), (other * (exact - mean)).sum(rest), dtype
    )
    assert_matches(kernels.channel_affine(given, *vectors), (exact - mean) * scale + shift, dtype)


def test_the_variance_survives_a_large_mean():
    x = (np.random.default_rng(0).standard_normal((8, 1, 500)) + 1e4).astype(np.float32)
    assert kernels.channel_moments(t7.from_numpy(x))[1].item() == pytest.approx(x.astype(float).var(), rel=1e-3)


def check_softmax(draw, dtype, x, dim, log):
    shifted = x.astype(float) - x.max(dim, keepdims=True)
    logs = shifted - np.log(np.exp(shifted).sum(dim, keepdims=True))
    p, of_y = np.exp(logs), values(draw, dtype, *x.shape)
    y = kernels.softmax(tensor(draw, x), dim, log)
    assert_matches(y, logs if log else p, dtype)
    of_x = of_y - p * of_y.sum(dim, keepdims=True) if log else p * (of_y - (p * of_y).sum(dim, keepdims=True))
    assert_matches(kernels.softmax_grad(y, tensor(draw, of_y), dim, log), of_x, dtype)


@given(st.data(), st.integers(1, 4), dtypes, st.booleans(), st.sampled_from([0, 1000]))
def test_softmax(data, n, dtype, log, offset):
    draw = data.draw
    x, dim = values(draw, dtype, *lengths(draw, n, 1, 11)) + dtype(offset), draw(st.integers(0, n - 1))
    check_softmax(draw, dtype, x, dim, log)


@given(st.data(), dtypes, st.booleans(), st.sampled_from([15, 16, 67, 1031]), st.integers(1, 34))
def test_softmax_of_many_short_rows(data, dtype, log, rows, classes):
    check_softmax(data.draw, dtype, values(data.draw, dtype, rows, classes), 1, log)


@given(st.data(), dims, dtypes, st.booleans(), st.booleans())
def test_step(data, n, dtype, low_is_number, in_place):
    draw = data.draw
    x = values(draw, dtype, *ints(draw, n, 1, 20)).round()
    below = -3.0 if low_is_number else values(draw, dtype, *x.shape)
    given = tensor(draw, x)
    y = kernels.step(given, 1, below if low_is_number else tensor(draw, below), given, out=given if in_place else None)
    assert (y is given) == in_place
    np.testing.assert_array_equal(np.asarray(y), np.where(x <= 1, below, x))


@given(st.data(), dims, dtypes, st.booleans(), st.booleans())
def test_leak(data, n, dtype, slope_is_number, in_place):
    draw = data.draw
    x = values(draw, dtype, *ints(draw, n, 1, 20)).round()
    slope = -0.3 if slope_is_number else values(draw, dtype, *x.shape)
    given, other = tensor(draw, x), x if in_place else values(draw, dtype, *x.shape)
    leaking = given if in_place else tensor(draw, other)
    y = kernels.leak(given, leaking, slope if slope_is_number else tensor(draw, slope), out=given if in_place else None)
    assert (y is given) == in_place
    np.testing.assert_array_equal(np.asarray(y), np.where(x <= 0, other * slope, other))


IMAGE, FILTERS, ONE, ZERO = (1, 2, 4, 4), (3, 2, 3, 3), [1, 1], [0, 0]
REFUSALS = {
    "other planes": lambda z: kernels.conv(z(1, 3, 4, 4), z(*FILTERS), None, ONE, ZERO, ONE, 1),
    "short bias": lambda z: kernels.conv(z(*IMAGE), z(*FILTERS), z(2), ONE, ZERO, ONE, 1),
    "stride of 0": lambda z: kernels.conv(z(*IMAGE), z(*FILTERS), None, ZERO, ZERO, ONE, 1),
    "too few strides": lambda z: kernels.conv(z(*IMAGE), z(*FILTERS), None, [1], ZERO, ONE, 1),
    "negative padding": lambda z: kernels.conv(z(*IMAGE), z(*FILTERS), None, ONE, [-1, 0], ONE, 1),
    "kernel beyond the image": lambda z: kernels.conv(z(*IMAGE), z(*FILTERS), None, ONE, ZERO, [2, 2], 1),
    "overflowing dilation": lambda z: kernels.conv(z(*IMAGE), z(*FILTERS), None, ONE, ZERO, [2**62, 2**63 - 1], 1),
    "no groups": lambda z: kernels.conv(z(*IMAGE), z(*FILTERS), None, ONE, ZERO, ONE, 0),
    "uneven groups": lambda z: kernels.conv(z(1, 4, 4, 4), z(*FILTERS), None, ONE, ZERO, ONE, 2),
    "empty input": lambda z: kernels.conv(t7.Tensor(), z(*FILTERS), None, ONE, ZERO, ONE, 1),
    "gradient of another size": lambda z: kernels.conv_input_grad(
        z(1, 3, 5, 5), z(*FILTERS), [4, 4], ONE, ZERO, ONE, 1
    ),
    "gradient of another batch": lambda z: kernels.conv_weight_grad(
        z(*IMAGE), z(2, 3, 2, 2), [3, 3], ONE, ZERO, ONE, 1
    ),
    "empty window": lambda z: kernels.max_pool(z(*IMAGE), ZERO, ONE, ZERO, ONE, False),
    "window of padding": lambda z: kernels.max_pool(z(*IMAGE), [2, 2], ONE, [3, 3], ONE, False),
    "window beyond the image": lambda z: kernels.avg_pool(z(*IMAGE), [5, 5], ONE, ZERO, False, "padded"),
    "pooled gradient too large": lambda z: kernels.avg_pool_grad(z(*IMAGE), [4, 4], [2, 2], ONE, ZERO, False, "none"),
    "index past the plane": lambda z: kernels.unpool(z(*IMAGE), z(*IMAGE).fill(16).long(), [4, 4]),
    "negative index": lambda z: kernels.unpool(z(*IMAGE), z(*IMAGE).fill(-1).long(), [4, 4]),
    "too few indices": lambda z: kernels.unpool(z(*IMAGE), z(1, 2, 2, 2).long(), [4, 4]),
    "no output": lambda z: kernels.resample(z(*IMAGE), ZERO, "linear"),
    "reflecting too far": lambda z: kernels.pad(z(*IMAGE), [4, 0], ZERO, "reflect"),
    "cropping everything": lambda z: kernels.pad(z(*IMAGE), [-2, 0], [-2, 0], "zero"),
    "padded gradient too small": lambda z: kernels.pad_grad(z(*IMAGE), [3, 0], [3, 0], "zero"),
    "short vector": lambda z: kernels.channel_affine(z(*IMAGE), z(2), z(1), z(2)),
    "factors of other shapes": lambda z: kernels.channel_dot(z(1, 2, 3, 3), z(*IMAGE), z(2)),
    "no such dimension": lambda z: kernels.softmax(z(3), 1, False),
    "short softmax gradient": lambda z: kernels.softmax_grad(z(3), z(2), 0, False),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_arguments_that_do_not_fit_are_refused(name):
    with pytest.raises((ValueError, IndexError)):
        REFUSALS[name](t7.zeros)


def test_a_result_too_large_to_hold_is_refused():
    with pytest.raises((ValueError, MemoryError)):
        kernels.pad(t7.zeros(*IMAGE), [2**40, 2**40], ZERO, "zero")
