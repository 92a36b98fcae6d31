"""Memory shared with NumPy, and NumPy's functions applied to tensors."""

import ctypes
import gc
from collections import deque

import numpy as np
import pytest
from hypothesis import assume, given
from numpy.testing import assert_array_equal

import torch7rs as t7
from torch7rs.strategies import ALL_TYPES, WRITABLE_LAYOUTS, tensors

DTYPES = {
    "u1": "Byte",
    "i1": "Char",
    "i2": "Short",
    "i4": "Int",
    "i8": "Long",
    "f2": "Half",
    "f4": "Float",
    "f8": "Double",
}
EXPORTS = [np.asarray, lambda x: x.numpy(), np.from_dlpack, lambda x: np.asarray(memoryview(x))]
IMPORTS = [t7.from_numpy, t7.from_dlpack]


def read_only():
    array = np.arange(4.0)
    array.flags.writeable = False
    return array


UNSHAREABLE = {
    "read-only": read_only,
    "reversed": lambda: np.arange(4.0)[::-1],
    "byte-swapped": lambda: np.arange(4.0).astype(np.dtype("f8").newbyteorder()),
    "uint16": lambda: np.array([1, 65535], "u2"),
    "odd-stride": lambda: np.array([(1.5, 0), (2.5, 0)], [("value", "f8"), ("pad", "u1")])["value"],
}


@pytest.mark.parametrize("export", EXPORTS)
@given(x=tensors(ALL_TYPES))
def test_every_export_is_a_view(export, x):
    assume(export is not np.from_dlpack or x.numpy().flags.aligned)  # The next test has that case.
    array = export(x)
    assert array.shape == x.shape
    assert_array_equal(array, x.tolist())
    assert np.shares_memory(array, np.asarray(x.storage()))


@given(tensors(t7.FloatTensor, layout="unaligned"))
def test_dlpack_takes_unaligned_memory_only_as_a_copy(x):
    with pytest.raises(BufferError, match="aligned"):
        np.from_dlpack(x)
    assert_array_equal(np.from_dlpack(x, copy=True), x.numpy())


@pytest.mark.parametrize("share", IMPORTS)
@given(x=tensors(ALL_TYPES, layout=WRITABLE_LAYOUTS))
def test_a_round_trip_keeps_type_and_memory(share, x):
    back = share(x.numpy())
    assert (type(back), back.shape) == (type(x), x.shape)
    back.copy(t7.ones(x.shape))
    assert (x.numpy() == 1).all()


@pytest.mark.parametrize("export", EXPORTS)
def test_an_array_outlives_its_tensor(export):
    array = export(t7.full((1000, 1000), 3.0))
    gc.collect()
    t7.full((1000, 1000), 4.0)
    assert (array == 3).all()


@pytest.mark.parametrize("share", IMPORTS)
def test_a_tensor_outlives_its_array(share):
    x = share(np.full((1000, 1000), 3.0))
    gc.collect()
    np.full((1000, 1000), 4.0)
    assert x.min() == x.max() == 3


@pytest.mark.parametrize("export", EXPORTS)
def test_exported_memory_does_not_move(export):
    x = t7.ones(4)
    array = export(x)
    with pytest.raises(BufferError):
        x.resize(100_000)
    assert x.tolist() == array.tolist() == [1] * 4
    del array
    assert x.resize(100_000).shape == (100_000,)


def test_borrowed_memory_does_not_move():
    with pytest.raises(BufferError):
        t7.from_numpy(np.ones(4)).resize(100)


@pytest.mark.parametrize("make", UNSHAREABLE.values(), ids=UNSHAREABLE)
def test_what_cannot_be_shared_is_refused_but_can_be_copied(make):
    for share in IMPORTS:
        with pytest.raises((ValueError, TypeError, BufferError)):
            share(make())
    assert t7.tensor(make()).tolist() == t7.DoubleTensor(make()).tolist() == make().tolist()


def test_from_numpy_takes_only_arrays():
    with pytest.raises(TypeError, match="not list"):
        t7.from_numpy([1, 2])


def test_dlpack_works_with_legacy_producers():
    class Legacy:
        def __init__(self, inner):
            self.inner = inner

        def __dlpack__(self, stream=None):
            return self.inner.__dlpack__()

        def __dlpack_device__(self):
            return self.inner.__dlpack_device__()

    array, x = np.arange(3.0), t7.range(1, 3)
    assert np.shares_memory(t7.from_dlpack(Legacy(array)).numpy(), array)
    assert np.shares_memory(np.from_dlpack(Legacy(x)), x.numpy())


def test_the_empty_tensor_is_an_empty_vector():
    assert [export(t7.FloatTensor()).shape for export in EXPORTS] == [(0,)] * len(EXPORTS)
    assert t7.from_numpy(np.empty((0, 3))).dim() == 0


def test_array_copies_only_when_asked():
    x = t7.ones(2)
    assert np.shares_memory(x.__array__(), x.numpy())
    assert not np.shares_memory(x.__array__(copy=True), x.numpy())
    assert x.__array__(np.int32).dtype == np.int32
    with pytest.raises(ValueError, match="without a copy"):
        x.__array__(np.int32, copy=False)


@pytest.mark.parametrize(
    "call",
    [
        np.round,
        np.sort,
        np.exp,
        np.cumsum,
        np.transpose,
        np.size,
        np.add.reduce,
        lambda x: np.sum(x, axis=0),
        lambda x: np.clip(x, 0, 1),
        lambda x: np.average(x, weights=x),
        lambda x: np.block([[x, x], [x, x]]),
        lambda x: np.concatenate(deque([x, x])),
        lambda x: x + np.ones(2),
        lambda x: np.ones(2) - x,
        lambda x: x @ np.eye(2),
        lambda x: x > np.ones(2),
    ],
)
def test_numpy_sees_an_array_and_changes_nothing(call):
    values = [[2.5, 0.25], [-1.75, 3.5]]
    x = t7.tensor(values)
    result, expected = call(x), call(np.array(values))
    assert type(result) is type(expected)
    assert_array_equal(result, expected)
    assert x.tolist() == values


def test_numpy_writes_into_a_tensor_when_told_to():
    x = same = t7.zeros(2)
    np.add([1, 2], 1, out=x)
    x += np.array([10, 20])
    assert x is same
    assert x.tolist() == [12, 23]


def test_matplotlib_shows_a_tensor():
    from matplotlib.figure import Figure

    x = t7.rand(4, 5)
    assert_array_equal(Figure().subplots().imshow(x).get_array(), x.numpy())


@pytest.mark.parametrize(("code", "name"), DTYPES.items())
def test_tensor_keeps_an_arrays_type_and_copies_it(code, name):
    array = np.array([1, 2], code)
    x = t7.tensor(array)
    assert x.type() == t7.tensor([1], dtype=np.dtype(code)).type() == f"torch.{name}Tensor"
    assert not np.shares_memory(x.numpy(), array)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ([0.5, 1], t7.FloatTensor),
        ([2**60 + 1], t7.LongTensor),
        ([True], t7.ByteTensor),
        ((1, 2), t7.LongTensor),
        ([], t7.FloatTensor),
    ],
)
def test_tensor_infers_a_type_from_python_values(data, expected):
    t7.setdefaulttensortype("torch.FloatTensor")
    x = t7.tensor(data)
    assert (type(x), x.tolist()) == (expected, list(data))


@pytest.mark.parametrize("dtype", [None, t7.FloatTensor, np.int16, "torch.LongTensor"])
@pytest.mark.parametrize("rows", [1, 3, 2000])
@pytest.mark.parametrize("row", [[1, 2], (1, 2.0), [np.int32(1), 2], [True, 2], np.array([1, 2]), range(1, 3)])
def test_tensor_reads_short_and_long_lists_as_numpy_does(row, rows, dtype):
    expected = t7.from_numpy(np.array([row] * rows))
    expected = expected if dtype is None else expected.type(dtype=dtype)
    x = t7.tensor([row] * rows, dtype)
    assert (type(x), x.tolist()) == (type(expected), expected.tolist())


@pytest.mark.parametrize(
    "change", [np.transpose, np.flipud, lambda a: a.astype(">i4"), lambda a: np.broadcast_to(a, (2, 2, 3))]
)
def test_tensor_copies_an_array_of_any_layout(change):
    array = change(np.arange(6, dtype=np.int32).reshape(2, 3))
    x = t7.tensor(array)
    assert (type(x), x.tolist(), x.isContiguous()) == (t7.IntTensor, array.tolist(), True)


@pytest.mark.parametrize("data", [[300], [0.5], np.array([300]), np.array([0.5])])
def test_tensor_refuses_values_that_the_chosen_type_would_change(data):
    with pytest.raises(ValueError, match="cannot hold"):
        t7.tensor(data, t7.ByteTensor)


def test_tensor_copies_a_tensor():
    x = t7.range(1, 3)
    assert t7.tensor(x).storage() is not x.storage()
    assert t7.tensor(x, dtype=t7.IntTensor).equal(t7.IntTensor([1, 2, 3]))


@pytest.mark.parametrize(
    ("data", "error"),
    [(3.0, ValueError), (["a"], TypeError), ([1j], TypeError), ([[1], [2, 3]], ValueError), ([2**63], ValueError)],
)
def test_tensor_refuses_what_it_cannot_hold(data, error):
    with pytest.raises(error):
        t7.tensor(data)


def test_a_refused_buffer_has_no_owner_to_release():
    fields = (ctypes.c_size_t * 10)(*[7] * 10)  # a Py_buffer, whose second field is the owner
    with pytest.raises(BufferError, match="not contiguous"):
        ctypes.pythonapi.PyObject_GetBuffer(ctypes.py_object(t7.ones(2, 3).t()), fields, 0)
    assert fields[1] == 0


def test_from_dlpack_copies_when_asked():
    array = np.arange(4.0)
    for source in (array, array[::-1], read_only()):
        copied = t7.from_dlpack(source, copy=True, device="cpu")
        assert_array_equal(copied, source)
        assert not np.shares_memory(copied.resize(100), source)
    assert np.shares_memory(t7.from_dlpack(array, copy=False), array)
    with pytest.raises(ValueError, match="cuda"):
        t7.from_dlpack(array, device="cuda")
