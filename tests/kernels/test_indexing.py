"""Gathering and scattering by index and by mask, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import torch7rs as t7
from support.forms import check_forms
from support.operands import assert_same, dims, holding, lay_out, like, operands, values, writable

GENERATORS = st.integers(0, 999).map(np.random.default_rng)
DENSITIES = st.sampled_from([0.5, 0.02, 0.98, 0, 1])


def along(dim, a, positions):
    return (slice(None),) * (dim % a.ndim) + (positions,)


def some_count(data, length):
    return data.draw(st.sampled_from([length, 1, length // 2 + 1, 2 * length + 1]))


@given(x=operands(), rng=GENERATORS, data=st.data())
def test_index(x, rng, data):
    a, dim = values(x), data.draw(dims(x))
    positions = rng.integers(a.shape[dim], size=some_count(data, a.shape[dim]))
    index, expected = data.draw(holding(positions)), a.take(positions, dim)
    assert_same(x.index(dim, index), expected)
    result = data.draw(holding(np.zeros_like(expected)))
    assert result.index(x, dim, index) is result
    assert_same(result, expected)


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
@pytest.mark.parametrize("shape", [(8, 9), (9, 9), (11, 3), (34, 48), (67, 97), (20_003, 7)])
def test_columns_are_picked_from_any_number_of_rows(shape, dtype):
    rng = np.random.default_rng(0)
    a = rng.integers(256, size=shape).astype(dtype)
    for count in (4, 5, 13):
        positions = rng.integers(shape[1], size=count)
        assert_same(lay_out(a).index(1, lay_out(positions)), a[:, positions])


@given(x=writable(kind="whole"), rng=GENERATORS, data=st.data())
def test_index_writes_apply_repeated_positions_in_order(x, rng, data):
    a, dim = values(x), data.draw(dims(x))
    positions = rng.integers(a.shape[dim], size=some_count(data, a.shape[dim]))
    index, key = data.draw(holding(positions)), along(dim, a, positions)
    source = data.draw(like(x, "whole", a[key].shape))
    np.add.at(a, key, values(source))
    assert x.indexAdd(dim, index, source) is x
    assert_same(x, a)
    a[key] = values(source)
    assert_same(x.indexCopy(dim, index, source), a)
    a[key] = 9
    assert_same(x.indexFill(dim, index, 9), a)


@pytest.mark.parametrize(("shape", "dim"), [((7, 64), 0), ((301, 333), 0), ((3, 7, 65), 1), ((301, 7), 1)])
def test_many_writes_to_few_positions_keep_their_order(shape, dim):
    rng = np.random.default_rng(0)
    a, positions = rng.random(shape, np.float32), rng.integers(shape[dim], size=3001)
    key = along(dim, a, positions)
    x, b = lay_out(a), rng.random(a[key].shape, np.float32)
    np.add.at(a, key, b)
    assert_same(x.indexAdd(dim, lay_out(positions), lay_out(b)), a)
    a[key] = b
    assert_same(x.indexCopy(dim, lay_out(positions), lay_out(b)), a)


@given(x=operands(), rng=GENERATORS, data=st.data())
def test_gather_by_an_index_that_every_lane_shares(x, rng, data):
    a, dim = values(x), data.draw(dims(x)) % x.dim()
    positions = rng.integers(a.shape[dim], size=some_count(data, a.shape[dim]))
    lane = np.expand_dims(positions, [other for other in range(a.ndim) if other != dim])
    expected = a.take(positions, dim)
    check_forms(data, "gather", [x, dim, data.draw(holding(lane)).expand(expected.shape)], expected)


@given(x=writable(), rng=GENERATORS, data=st.data())
def test_gather_and_scatter(x, rng, data):
    a, dim = values(x), data.draw(dims(x))
    shape = list(a.shape)
    shape[dim] = some_count(data, a.shape[dim])
    positions = rng.integers(a.shape[dim], size=shape)
    index, source = data.draw(holding(positions)), data.draw(like(x, shape=shape))
    check_forms(data, "gather", [x, dim, index], np.take_along_axis(a, positions, dim))
    np.put_along_axis(a, positions, values(source), dim)
    assert x.scatter(dim, index, source) is x
    assert_same(x, a)
    np.put_along_axis(a, positions, 9, dim)
    assert_same(x.scatter(dim, index, 9), a)


@given(x=writable(), density=DENSITIES, rng=GENERATORS, data=st.data())
def test_masks(x, density, rng, data):
    a = values(x)
    chosen = rng.random(a.shape) < density
    mask, source = data.draw(holding(chosen.astype(np.uint8))), data.draw(like(x))
    assert_same(x.maskedSelect(mask), a[chosen])
    assert_same(x.new().maskedSelect(source, mask), values(source)[chosen])
    a[chosen] = values(source).ravel()[: chosen.sum()]
    assert x.maskedCopy(mask, source) is x
    assert_same(x, a)
    a[chosen] = 9
    assert_same(x.maskedFill(mask, 9), a)


@given(x=operands() | operands(kind="whole"))
def test_nonzero(x):
    assert_same(t7.nonzero(x), np.argwhere(values(x)))


@pytest.mark.parametrize("density", [0.001, 0.5, 0.99, 1])
@pytest.mark.parametrize(
    "shape", [(2049,), (70_001,), (301, 233), (23_001, 3), (3, 5, 7, 601), (9001, 1, 2), (7, 6, 5, 4, 11)]
)
def test_long_masks_of_any_density(shape, density):
    rng = np.random.default_rng(0)
    chosen, a = rng.random(shape) < density, rng.random(shape) + 1
    mask = lay_out(chosen.astype(np.uint8))
    for dtype in ("uint8", "float32", "float64"):
        assert_same(lay_out((a * 99).astype(dtype)).maskedSelect(mask), (a * 99).astype(dtype)[chosen])
    for layout in ("contiguous", "transposed", "strided"):
        assert_same(lay_out(a * chosen, layout).nonzero(), np.argwhere(chosen))


def test_an_index_may_be_the_tensor_that_is_written():
    a = np.random.default_rng(0).permutation(100)
    index = lay_out(a)
    assert_same(t7.index(index, t7.range(0, 99).long() * 1000, 0, index), a * 1000)
    index = lay_out(a)
    assert_same(t7.gather(index, t7.range(0, 99).long() * 1000, 0, index), a * 1000)
    for write in (t7.LongTensor.indexCopy, t7.LongTensor.scatter):
        x = lay_out(a)
        assert_same(write(x, 0, x, lay_out(a * 1000)), np.arange(100) * 1000)
    x = lay_out(a)
    assert_same(x.indexAdd(0, x, lay_out(a * 1000)), a + np.arange(100) * 1000)


@pytest.mark.parametrize("length", [5, 100, 100_001])
@pytest.mark.parametrize("bad", [-1, 7])
def test_one_bad_position_at_the_end_changes_nothing(length, bad):
    x, index, result = t7.ones(7), t7.LongTensor(length), t7.zeros(length)
    index[-1] = bad
    for call in (
        lambda: result.index(x, 0, index),
        lambda: x.indexFill(0, index, 0),
        lambda: x.gather(0, index),
        lambda: x.view(7, 1).expand(7, 2).gather(0, index.view(length, 1).expand(length, 2)),
        lambda: result.gather(x, 0, index),
        lambda: x.scatter(0, index, 0),
    ):
        with pytest.raises(IndexError, match=f"index {bad} is out of range 0 to 6"):
            call()
    assert (x.sum(), result.sum()) == (7, 0)


@pytest.mark.parametrize("length", [5, 64, 2048, 100_001])
@pytest.mark.parametrize("flag", [2, 128, 255])
def test_a_mask_holds_only_zero_and_one(length, flag):
    x = t7.ones(length)
    for at in (0, length // 2, -1):
        mask = t7.ByteTensor(length).fill(1)
        mask[at] = flag
        for call in (x.maskedSelect, lambda mask: x.maskedCopy(mask, x * 2), lambda mask: x.maskedFill(mask, 2)):
            with pytest.raises(ValueError, match="only 0 and 1"):
                call(mask)
    assert x.sum() == length


@pytest.mark.parametrize("count", [1, 8, 9, 5001])
@pytest.mark.parametrize("width", [33, 301])
def test_rows_of_a_source_beyond_the_cache(width, count):
    rows = 1_100_000 // width
    a = np.arange(rows * width, dtype=np.int32).reshape(rows, width)
    picked = np.append(np.random.default_rng(0).integers(0, rows, count - 1), rows - 1)
    assert_same(t7.from_numpy(a).index(0, t7.from_numpy(picked)), a[picked])


@pytest.mark.parametrize("count", [1, 2, 3, 4, 7, 13])
def test_tasks_that_begin_inside_a_block_of_any_short_width(count):
    picked = np.random.default_rng(0).integers(0, 5, count)
    for width in range(1, 35):
        a = np.arange(4099 * 5 * width, dtype=np.int32).reshape(4099, 5, width)
        assert_same(t7.from_numpy(a).index(1, t7.from_numpy(picked)), a[:, picked])
