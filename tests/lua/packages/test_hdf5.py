"""`hdf5` against h5py."""

import sys

import h5py
import numpy as np
import pytest

import torch7rs as t7


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "i4", "i8", "f4", "f8"])
def test_h5py_reads_what_lua_writes(lua, dtype):
    values = np.arange(6, dtype=dtype).reshape(2, 3)
    script = """
        local file, x = require('hdf5').open('out.h5', 'w'), ...
        file:write('/a/b', {turned = x:t()})
        file:write('rows', x, hdf5.DataSetOptions():setChunked(1, 9):setDeflate())
        file:append('rows', x:t():clone():t())
        file:close()"""
    lua.execute(script, t7.from_numpy(values))
    with h5py.File("out.h5") as file:
        assert (file["rows"].dtype, file["rows"].chunks, file["rows"].compression) == (dtype, (1, 3), "gzip")
        np.testing.assert_array_equal(file["a/b/turned"], values.T)
        np.testing.assert_array_equal(file["rows"], np.vstack([values, values]))


@pytest.fixture
def file(lua):
    with h5py.File("in.h5", "w") as made:
        made.update(grid=np.arange(12, dtype=">u4").reshape(3, 4), one=2.5, flags=[True, False], text="a", none=[])
    lua.execute("file = require('hdf5').open('in.h5', 'r+')")
    yield
    lua.execute("file:close()")


@pytest.mark.parametrize(
    ("call", "kind", "values"),
    [
        ("'grid'):partial({2, 3}, 4", t7.IntTensor, [[7], [11]]),
        ("'one'):all(", t7.DoubleTensor, [2.5]),
        ("'flags'):all(", t7.ByteTensor, [1, 0]),
        ("'none'):all(", t7.DoubleTensor, []),
    ],
)
def test_lua_reads_what_h5py_writes(lua, file, call, kind, values):
    tensor = lua.eval(f"file:read({call})")
    assert (type(tensor), tensor.tolist()) == (kind, values)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("file:read('absent')", "there is no /absent in"),
        ("file:read('text'):all()", "no tensor can"),
        ("file:read('grid'):partial({3, 4}, 1)", "3 to 4 is outside 1 to 3"),
        ("file:write('grid', torch.ones(1))", "already exists"),
        ("file:append('grid', torch.ones(1, 4))", "cannot grow"),
        ("file:close(); file:all()", "is closed"),
        ("hdf5.open('absent.h5', 'r')", "absent.h5: No such file"),
    ],
)
def test_refusals_name_their_cause(lua, file, call, message):
    with pytest.raises(t7.lua.LuaError, match=message):
        lua.execute(call)


def test_a_missing_h5py_is_named_with_its_command(lua, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    monkeypatch.delitem(sys.modules, "torch7rs.lua._host.formats.hdf5", raising=False)
    with pytest.raises(t7.lua.LuaError, match=r'pip install "\.\[hdf5\]"'):
        lua.require("hdf5")
