import os
import struct
import sys

import numpy as np
import pytest

import torch7rs as t7
from support.t7_format import Writer


@pytest.fixture
def path(tmp_path):
    t7.save(tmp_path / "x.t7", t7.range(1, 5000).float())  # The elements start at an odd byte.
    return tmp_path / "x.t7"


def test_a_mapped_tensor_computes_and_changes_without_touching_the_file(path):
    before, x = path.read_bytes(), t7.load(path, mmap=True)
    assert x.mul(2).sum() == np.asarray(x).sum(dtype=float) == 5000 * 5001
    assert (x.view(50, 100) @ t7.ones(100).float())[0] == 100 * 101
    assert path.read_bytes() == before


def test_saving_over_the_mapped_file_is_safe(path):
    x = t7.load(path, mmap=True)
    t7.save(path, {"padding": "moves the elements", "x": x})
    assert t7.load(path).x.equal(x)
    t7.save(path, None)
    assert x.equal(t7.range(1, 5000).float())
    del x
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs sparse files")
def test_a_file_larger_than_memory_opens(tmp_path):
    count = 2**36
    header = bytes(Writer().header("torch.FloatStorage").run("q", count))
    with open(tmp_path / "huge.t7", "wb") as file:
        file.write(header)
        file.seek(len(header) + 4 * (count - 1))
        file.write(struct.pack("<f", 2.5))
    storage = t7.load(tmp_path / "huge.t7", mmap=True)
    assert (storage.size(), storage[0], storage[count - 1]) == (count, 0, 2.5)


@pytest.mark.parametrize("shared", [False, True])
def test_a_storage_maps_a_raw_file(tmp_path, shared):
    path = tmp_path / "raw"
    np.arange(4, dtype=np.int32).tofile(path)
    storage = t7.IntStorage(str(path), shared)
    assert storage.totable() == [0, 1, 2, 3]
    storage[1] = 9
    assert np.fromfile(path, np.int32).tolist() == [0, 9 if shared else 1, 2, 3]


def test_only_a_shared_mapping_creates_or_grows_its_file(tmp_path):
    path = tmp_path / "raw"
    with pytest.raises(FileNotFoundError):
        t7.DoubleStorage(str(path))
    t7.DoubleStorage(str(path), True, 3).fill(1.5)
    assert np.fromfile(path).tolist() == [1.5] * 3
    with pytest.raises((ValueError, OSError)):
        t7.DoubleStorage(str(path), False, 4)


@pytest.mark.skipif(sys.platform != "linux", reason="named shared memory needs Linux")
def test_storages_of_one_name_share_memory():
    name = f"torch7rs-test-{os.getpid()}"
    first = t7.IntStorage(name, True, 3, True)
    t7.IntStorage(f"/{name}", sharedMem=True)[1] = 7
    assert first.tolist() == [0, 7, 0]
    assert os.path.exists(f"/dev/shm/{name}")
    del first
    assert not os.path.exists(f"/dev/shm/{name}")
    with pytest.raises(ValueError, match="is a path"):
        t7.IntStorage("../name", True, 3, True)
