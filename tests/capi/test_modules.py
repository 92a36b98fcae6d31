"""C modules and the FFI, on the engine's tensors."""

import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import torch7rs as t7

PRELUDE = """
    local library = ...
    package.cpath, ffi = library, require 'ffi'
    require 'probe'
    package.cpath = ''
    ffi.cdef 'double checked(double); void leave_a_thread();'
    native = ffi.load(library)
"""


@pytest.fixture(scope="module")
def lua(library):
    with t7.lua.Runtime() as runtime:
        runtime.execute(PRELUDE, library)
        yield runtime


@st.composite
def views(draw):
    sizes = draw(st.lists(st.integers(1, 3), min_size=1, max_size=4))
    x = t7.zeros(*(size + draw(st.integers(0, 1)) for size in sizes))
    return x[tuple(slice(size) for size in sizes)].permute(*draw(st.permutations(range(len(sizes)))))


@given(views(), st.data())
def test_the_loop_macros_walk_any_view(lua, x, data):
    y = t7.zeros(x.nElement(), 2)[:, 1]
    lua.globals.probe.number(x, y)
    expected = np.arange(x.nElement()).reshape(x.shape)
    assert np.array_equal(x, expected) and np.array_equal(y, expected.ravel())
    dim = data.draw(st.integers(0, x.ndim - 1))
    lua.globals.probe.accumulate(x, dim)
    assert np.array_equal(x, expected.cumsum(dim))


def test_a_struct_follows_what_python_does(lua):
    x = t7.ones(2)
    lua.execute("struct = (...):cdata()", x)
    x.resize(30, 40).fill(5)
    assert lua.eval("struct.nDimension, tonumber(struct.size[1]), struct.storage.data[1199]") == (2, 40, 5)
    x.set()
    assert lua.eval("struct.nDimension, struct.storage == nil") == (0, True)


def test_bytes_that_c_can_write_are_never_a_mask(lua):
    x = t7.ones(3)
    mask = x.gt(0)
    lua.execute("struct = (...):cdata()", mask)
    t7.gt(x, 0, out=mask)
    lua.execute("struct.storage.data[1] = 200")
    assert np.asarray(mask).tolist() == [1, 200, 1]


def test_a_storage_grows_through_its_allocator_and_survives_a_refusal(lua):
    lua.execute("storage = probe.counted_storage(2):resize(4)")
    assert lua.eval("probe.blocks(true)") == 1
    with pytest.raises(t7.LuaError, match="allocator gave no memory"):
        lua.execute("storage:resize(100)")
    assert lua.globals.storage.tolist() == [7, 7, 0, 0]
    lua.execute("storage = nil; collectgarbage(); collectgarbage()")
    assert lua.eval("probe.blocks()") == 0


def test_a_storage_over_an_address_shares_it_and_cannot_grow(lua):
    lua.execute(
        "floats = ffi.new('float[2]', 1, 2); over = torch.FloatStorage(2, tonumber(ffi.cast('intptr_t', floats)))"
    )
    assert lua.execute("over[2] = 5; return over[1], floats[1]") == (1, 5)
    for code, message in [("over:resize(3)", "cannot grow"), ("torch.FloatStorage(2, 0)", "no address")]:
        with pytest.raises(t7.LuaError, match=message):
            lua.execute(code)


def test_a_retained_tensor_comes_back_from_its_address_under_its_own_class_only(lua):
    address = lua.execute("local x = torch.Tensor{1, 2}; x:retain(); return torch.pointer(x)")
    lua.execute("collectgarbage(); collectgarbage()")
    with pytest.raises(t7.LuaError, match=r"torch\.DoubleTensor, not a torch\.IntTensor"):
        lua.eval("torch.pushudata(..., 'torch.IntTensor')", address)
    assert lua.eval("torch.pushudata(..., 'torch.DoubleTensor')", address).tolist() == [1, 2]


def test_free_never_ends_the_reference_of_lua(lua):
    assert lua.execute("local x = torch.ones(9); x:free(); x:free(); torch.zeros(9); return x:sum()") == 9


def test_a_class_of_c_is_known_by_its_pointer(lua):
    lua.execute("cell = probe.Cell(3); twin = torch.pushudata(torch.pointer(cell), 'probe.Cell')")
    assert lua.eval("torch.type(twin), twin:get(), torch.isequal(cell, twin)") == ("probe.Cell", 3, True)


@pytest.mark.parametrize("function", ["probe.check", "native.checked"])
@pytest.mark.parametrize("wrapper", ["", "coroutine.wrap"])
def test_an_error_keeps_its_message_in_coroutines_and_compiled_loops(lua, function, wrapper):
    loop = f"function() local sum = 0; for i = 500, -1, -1 do sum = sum + {function}(i) end end"
    ok, message = lua.eval(f"{wrapper}(function() return pcall({loop}) end)()")
    assert not ok and "-1.0 is negative" in message


def test_threads_without_lua_take_views_of_one_tensor(lua):
    lua.execute("x = torch.Tensor(probe.counted_storage(6), 1, torch.LongStorage{3, 2}):fill(1); collectgarbage()")
    assert lua.execute("probe.view_in_threads(x); return probe.blocks()") == 1
    assert lua.execute("x = nil; collectgarbage(); collectgarbage(); return probe.blocks()") == 0


def test_a_library_stays_loaded_under_its_thread(command, library, tmp_path):
    (tmp_path / "main.lua").write_text("""
        local ffi = require 'ffi'
        ffi.cdef 'void leave_a_thread();'
        ffi.load(...).leave_a_thread()
        collectgarbage()
        sys.sleep(0.1)
    """)
    done = command("run", tmp_path / "main.lua", library)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_cpu_library_serves_cuda_tensors_in_place_of_its_cuda_twin(library):
    with t7.lua.Runtime() as lua:
        lua.execute("require 'cutorch'" + PRELUDE, library)
        lua.execute("torch.DoubleTensor.accumulate, package.loaded.libprobe = probe.accumulate, probe")
        lua.execute("require 'libcuprobe'; x = torch.ones(3):cudaDouble(); x:accumulate(0)")
        assert lua.globals.x.tolist() == [1, 2, 3]


def test_the_headers_are_also_cpp(flags):
    source = "#include <lua.hpp>\n#include <luaT.h>\n#include <TH/THTensor.h>\nTHFloatTensor *x = THFloatTensor_new();"
    options = ["-Wall", "-Werror", "-fsyntax-only", "-x", "c++", *(flag for flag in flags if flag.startswith("-I"))]
    subprocess.run(["c++", *options, "-"], input=source, text=True, check=True)
