import copy
import multiprocessing
import operator
import pickle

import numpy as np
import pytest
from hypothesis import given

import torch7rs as t7
from torch7rs._serial.pickling import restore_tensor_v1
from torch7rs.strategies import ALL_TYPES, shapes, tensors
from torch7rs.testing import assert_close


def out_of_band(value, transport=lambda buffer: buffer):
    buffers = []
    data = pickle.dumps(value, 5, buffer_callback=buffers.append)
    return pickle.loads(data, buffers=map(transport, buffers))


COPIES = {
    "protocol-2": lambda value: pickle.loads(pickle.dumps(value, 2)),
    "protocol-5": lambda value: pickle.loads(pickle.dumps(value, 5)),
    "read-only-buffers": lambda value: out_of_band(value, lambda buffer: memoryview(bytes(buffer))),
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
}
every_copy = pytest.mark.parametrize("duplicate", COPIES.values(), ids=COPIES)


@every_copy
@given(x=tensors(ALL_TYPES, shapes(min_side=0)))
def test_a_copy_is_equal_and_owns_its_memory(duplicate, x):
    for value in (x, x.storage()) if x.dim() else (x, t7.FloatStorage()):
        result = duplicate(value)
        assert type(result) is type(value)
        assert_close(result, value, atol=0, equal_nan=True)
        assert not np.shares_memory(result, value)
        assert len(result.resize(5000)) == 5000


def test_out_of_band_data_is_not_copied():
    x = t7.rand(100, 100)
    assert len(pickle.dumps(x, 5, buffer_callback=lambda _: None)) < 200
    assert np.shares_memory(out_of_band(x), x)


def test_a_view_ships_only_its_own_elements():
    assert len(pickle.dumps(t7.zeros(1000, 1000)[:10, 3])) < 300


def test_a_pickled_tensor_can_still_grow():
    x = t7.ones(3)
    pickle.dumps(x, 5)
    assert len(x.resize(100_000)) == 100_000


def test_a_pickle_from_a_big_endian_machine_loads():
    assert restore_tensor_v1("Short", (2,), "big", b"\x00\x01\x01\x00").tolist() == [1, 256]


def test_deepcopy_keeps_views_of_one_storage_together():
    x = t7.zeros(3, 3)
    whole, column = copy.deepcopy([x, x[:, 1]])
    column.fill(1)
    assert (whole.tolist(), x.sum()) == ([[0, 1, 0]] * 3, 0)


@every_copy
def test_a_copied_generator_goes_on_from_the_same_place(duplicate):
    generator = t7.Generator()
    t7.manualSeed(generator, 7)
    t7.randn(generator, 3)  # An odd count leaves a normal value waiting.
    twin = duplicate(generator)
    assert t7.randn(twin, 5).equal(t7.randn(generator, 5))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_workers_compute_after_the_parent_used_its_threads(method):
    t7.setnumthreads(2)
    matrices = [t7.rand(400, 400) for _ in range(2)]
    expected = [x @ x for x in matrices]
    with multiprocessing.get_context(method).Pool(2) as pool:
        results = pool.starmap_async(operator.matmul, [(x, x) for x in matrices]).get(timeout=120)
    assert_close(results, expected)
