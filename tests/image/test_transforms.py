"""The functions of `image`, against NumPy, SciPy and the standard library."""

import colorsys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal

import torch7rs as t7
from torch7rs import image

SIDES = st.integers(1, 20)
SEEDS = st.integers(0, 1000)
RNG = np.random.default_rng(0)
COLOUR, GREY = RNG.random((3, 6, 9)), RNG.random((12, 14))


@st.composite
def pictures(draw, dtypes=("uint8", "float32", "float64")):
    """A tensor, which may be a transposed view."""
    dtype, planes = draw(st.sampled_from(dtypes)), draw(st.lists(st.integers(1, 4), max_size=1))
    values = np.random.default_rng(draw(SEEDS)).random((*planes, draw(SIDES), draw(SIDES)))
    picture = t7.from_numpy((values * (256 if dtype == "uint8" else 1)).astype(dtype))
    return picture.transpose(-1, -2) if draw(st.booleans()) else picture


def close(actual, expected, tolerance=1e-9):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(np.asarray(actual), expected, rtol=0, atol=tolerance)


def scaled_rows(a, size, mode):
    length = a.shape[-1]
    if mode == "simple":
        return a[..., (np.arange(size, dtype=np.float32) * (np.float32(length) / np.float32(size))).astype(int)]
    if length == 1 or (mode == "bilinear" and size <= length):
        return a.repeat(size, -1).reshape(*a.shape[:-1], size, length).mean(-1)
    at = np.linspace(length - 1, 0, size)[::-1]
    distance = np.abs(at - np.arange(-1, length + 1)[:, None])
    cubic = np.where(distance < 1, np.polyval([1.5, -2.5, 0, 1], distance), np.polyval([-0.5, 2.5, -4, 2], distance))
    weights = np.maximum(1 - distance, 0) if mode == "bilinear" else cubic * (distance < 2)
    return np.pad(a, [(0, 0)] * (a.ndim - 1) + [(1, 1)], "reflect", reflect_type="odd") @ weights


@given(pictures(), SIDES, SIDES, st.sampled_from(["simple", "bilinear", "bicubic"]))
def test_scale(x, width, height, mode):
    expected, is_bytes = np.asarray(x).astype(float), isinstance(x, t7.ByteTensor)
    for size in (width, height):
        expected = scaled_rows(expected, size, mode).swapaxes(-1, -2)
        expected = expected.clip(0, 255) if is_bytes else expected
    result = image.scale(x, width, height, mode)
    assert result.type() == x.type()
    close(result, expected, 1.15 if is_bytes else 1e-5)


def test_scaling_on_several_threads():
    a = RNG.random((3, 210, 300))
    close(image.scale(t7.from_numpy(a), 100, 70), a.reshape(3, 70, 3, 100, 3).mean((2, 4)))


def test_bytes_round_half_up():
    assert image.scale(t7.ByteTensor([[0] * 3 + [1] * 3 + [254] * 3 + [255] * 3]), 2, 1).tolist() == [[1, 255]]


@pytest.mark.parametrize(
    "size, shape", [(3, (2, 3)), ("3", (2, 3)), ("4x5", (5, 4)), ("^12", (12, 18)), ("*2/3", (4, 6)), ("*0.01", (1, 1))]
)
def test_sizes(size, shape):
    assert image.scale(t7.from_numpy(COLOUR), size).shape == (3, *shape)


@given(pictures(), st.integers(-22, 22), st.integers(-22, 22))
def test_moving_pixels_in_place(x, right, down):
    a = np.asarray(x).copy()
    close(image.flip(x, 0), a[::-1], 0)
    close(image.vflip(x), a[..., ::-1, :], 0)
    close(image.translate(x, right, down), ndimage.shift(a, (0, down, right)[-a.ndim :], order=0), 0)
    assert image.hflip(x, out=x) is x
    close(x, a[..., ::-1], 0)


def test_crop():
    x = t7.from_numpy(COLOUR)
    close(image.crop(x, 1, 2, 5, 6), COLOUR[:, 2:6, 1:5])
    close(image.crop(x, 1, 2), COLOUR[:, 2:, 1:])
    close(image.crop(x, "c", 4, 3), COLOUR[:, 1:4, 2:6])
    close(image.crop(t7.zeros(3, 1, 1), x, "br", 2, 2), COLOUR[:, -2:, -2:].mean((1, 2), keepdims=True))


@given(pictures(["float32", "float64"]), SEEDS, st.sampled_from([0, 1]))
def test_warp(x, seed, order):
    a, field = np.asarray(x), np.random.default_rng(seed).uniform(-2, 22, (2, 5, 7))
    planes = [
        ndimage.map_coordinates(plane, field, order=order, mode="nearest") for plane in a.reshape(-1, *a.shape[-2:])
    ]
    result = image.warp(x, t7.from_numpy(field), ["simple", "bilinear"][order], offset=False)
    close(result, np.reshape(planes, (*a.shape[:-2], 5, 7)), 1e-6)


@pytest.mark.parametrize("mode", ["simple", "bilinear", "bicubic", "lanczos"])
def test_a_whole_step_moves_pixels_exactly(mode):
    moved = image.affinetransform(t7.from_numpy(GREY), t7.eye(2), mode, (1, -2), "pad", 7)
    close(moved, ndimage.shift(GREY, (1, -2), order=0, cval=7))


@pytest.mark.parametrize("mode", ["simple", "bilinear"])
def test_a_quarter_turn(mode):
    close(image.rotate(t7.tensor(GREY[:, :12]), np.pi / 2, mode), np.rot90(GREY[:, :12]))


def test_polar_makes_circles_into_columns():
    radii = t7.from_numpy(np.hypot(*np.mgrid[-20:20, -20:20]))
    steps = np.arange(5) / 5
    close(image.polar(t7.zeros(8, 5), radii, "bilinear"), np.tile(20 * steps, (8, 1)), 0.2)
    close(image.logpolar(t7.zeros(8, 5), radii, "bilinear"), np.tile(20**steps, (8, 1)), 0.2)


@pytest.mark.parametrize(
    "space, reference",
    [("hsv", colorsys.rgb_to_hsv), ("hsl", lambda *rgb: np.take(colorsys.rgb_to_hls(*rgb), [0, 2, 1]))],
)
def test_hue(space, reference):
    expected = np.apply_along_axis(lambda rgb: reference(*rgb), 0, COLOUR)
    close(getattr(image, f"rgb2{space}")(t7.from_numpy(COLOUR)), expected)
    close(getattr(image, f"{space}2rgb")(t7.from_numpy(expected)), COLOUR)


@pytest.mark.parametrize("space, red", [("yuv", [0.299, -0.147, 0.615]), ("lab", [53.24, 80.09, 67.20])])
def test_signed_spaces(space, red):
    there, back = getattr(image, f"rgb2{space}"), getattr(image, f"{space}2rgb")
    close(there(t7.eye(3)[0].view(3, 1, 1)).flatten(), red, 0.01)
    close(back(there(t7.from_numpy(COLOUR))), COLOUR, 1e-3)
    with pytest.raises(TypeError, match="cannot hold"):
        there(t7.ByteTensor(3, 2, 2))


@pytest.mark.parametrize("mode", ["valid", "full", "same"])
def test_convolve(mode):
    kernel = GREY[:2, :3].copy()
    expected = [signal.convolve2d(plane, kernel, mode) for plane in COLOUR]
    close(image.convolve(t7.from_numpy(COLOUR), t7.from_numpy(kernel), mode), expected)


def test_morphology():
    mask = GREY < 0.7
    x = t7.from_numpy(mask.astype(np.uint8))
    close(image.erode(x), ndimage.binary_erosion(mask, np.ones((3, 3)), border_value=1))
    close(image.dilate(x, t7.ones(1, 3)), ndimage.binary_dilation(mask, np.ones((1, 3))))


def test_kernels():
    rows, columns = signal.windows.gaussian(4, 4 * 0.3), signal.windows.gaussian(7, 7 * 0.25)
    close(image.gaussian(width=7, height=4, sigma_vert=0.3), np.outer(rows, columns))
    close(image.gaussian1D(7, normalize=True), columns / columns.sum())
    bell = np.outer(rows, columns)
    close(image.laplacian(sigma=0.25, width=7, height=4, sigma_vert=0.3), (1 + np.log(bell)) * bell)


def test_a_grid():
    grid = image.toDisplayTensor([t7.full((1, 2), level) for level in (2, 4, 3)], padding=1, nrow=2)
    assert grid.tolist() == [[[0, 0, 1, 1, 1, 1], [1] * 6, [0.5, 0.5, 1, 1, 1, 1], [1] * 6]]
    assert image.minmax(t7.DoubleTensor([-1, 0, 2]), symm=True).tolist() == [0.25, 0.5, 1]


def test_drawing_counts_from_0_and_is_clipped():
    canvas = t7.ByteTensor(3, 3, 4)
    assert image.drawRect(canvas, 1, 0, 9, 2, color=(0, 7, 0))[1].tolist() == [[0, 7, 7, 7], [0, 7, 0, 0], [0, 7, 7, 7]]
    assert canvas.sum() == 0
    assert image.drawText(canvas, "T", 0, -1, wrap=False, inplace=True) is canvas
    assert canvas[0].tolist() == [[0, 0, 255, 0]] * 3


def test_every_letter_is_its_own():
    letters = {str(image.drawText(t7.ByteTensor(3, 8, 7), chr(code), 0, 0)[0]) for code in range(32, 128)}
    assert len(letters) == 96


@pytest.mark.parametrize(
    "call, complaint",
    [
        (lambda x: image.scale(x, 10**6, 10**6), "too large"),
        (lambda x: image.scale(x, "large"), "not a size"),
        (lambda x: image.scale(x[0][0], 2, 2), "height x width"),
        (lambda x: image.crop(x, 0, 0, 10, 2), "not inside"),
        (lambda x: image.rgb2y(x[0]), "3 x height x width"),
        (lambda x: image.warp(x, x), "field"),
        (lambda x: image.erode(x, t7.ones(2, 2)), "odd"),
        (lambda x: image.y2jet(x[0] * 0), "count from 1"),
    ],
)
def test_refusals(call, complaint):
    with pytest.raises(ValueError, match=complaint):
        call(t7.from_numpy(COLOUR))
