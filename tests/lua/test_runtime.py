import gc
import runpy
import shutil
import subprocess
import sys
import threading
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import torch7rs as t7


@pytest.mark.parametrize("value", [None, True, False, 0, -7, 2**53, 0.25, "", "caf\u00e9\0", "\udcff"])
def test_plain_values_return_as_they_went(lua, value):
    result = lua.eval("...", value)
    assert (result, type(result)) == (value, type(value))


def test_results_are_none_a_value_or_a_tuple(lua):
    assert lua.execute("local x = 1") is None
    assert lua.eval(b"1 + 1") == 2
    assert lua.eval("1, nil, 'a'") == (1, None, "a")


def test_a_tensor_is_the_same_on_both_sides(lua):
    x = t7.zeros(2)
    assert lua.eval("(...):resize(3, 2):fill(4)", x) is x
    assert (x.shape, x.sum()) == ((3, 2), 24)
    assert lua.execute("local a, b = ...; return rawequal(a, b)", x, x) is True


def test_a_tensor_lives_while_either_side_holds_it(lua):
    lua.globals.kept = t7.ones(1000)
    gc.collect()
    made = lua.eval("kept * 2")
    lua.close()
    assert made.sum() == 2000


def test_numpy_values(lua):
    array = np.zeros(3, np.float32)
    assert lua.execute("local x, n = ...; x:fill(n); return x:type()", array, np.int64(2)) == "torch.FloatTensor"
    assert array.tolist() == [2, 2, 2]


def test_tables_are_live_and_keep_their_identity(lua):
    table = lua.execute("t = {10, 20, name = 'n', [true] = 'yes'}; t.self = t; return t")
    assert table is lua.globals.t is table.self
    assert lua.eval("rawequal(t, ...)", table) is True
    table[3], table.name = 30, "m"
    del table[True]
    assert lua.eval("#t, t.name, t[true]") == (3, "m", None)
    assert list(table)[:3] == [1, 2, 3]
    assert len(table) == 5
    assert "missing" not in table
    assert table.get("missing", 1) == 1
    with pytest.raises(AttributeError, match="missing"):
        _ = table.missing


def test_a_field_hides_a_mapping_method(lua):
    table = lua.eval("{update = function(n) return n + 1 end, keys = 5}")
    assert table.update(1) == 2
    assert dict(table)["keys"] == 5


def test_containers_become_new_tables_with_their_sharing(lua):
    shared = [1, None, 3]
    data = {"a": shared, "b": shared, 2: (4, 5)}
    data["self"] = data
    check = "local t = ...; t.a[1] = 9; return t.b[1], t.a[2], t.a[3], t[2][2], t.self == t"
    assert lua.execute(check, data) == (9, None, 3, 5, True)
    assert shared[0] == 1
    with pytest.raises(t7.LuaError, match="cannot be keys"):
        lua.eval("...", {None: 1})


def test_long_and_deep_containers(lua):
    assert list(lua.eval("...", list(range(20_000))).values()) == list(range(20_000))
    deep = []
    for _ in range(5000):
        deep = [deep]
    assert lua.execute("local t, n = ..., 0; while t[1] do t, n = t[1], n + 1 end; return n", deep) == 5000


def test_callables_are_real_functions(lua):
    lua.globals.f = lua.globals.g = divmod
    assert lua.eval("type(f), f == g, f(7, 2)") == ("function", True, 3, 1)
    assert lua.globals.f is divmod
    assert lua.eval("coroutine.wrap(...)(function(n) return n * 2 end)", lambda double: double(4)) == 8
    assert lua.eval("(...)({x = 1})[1].y", lambda table: [{"y": table.x + 1}]) == 2


def test_other_objects_come_back_as_themselves(lua):
    token = object()
    assert lua.eval("type(...), ...", token) == ("userdata", token)
    assert lua.eval("tostring(...), rawequal(...)", token, token) == (str(token), True)
    assert lua.eval("coroutine.status(...)", lua.eval("coroutine.create(print)")) == "suspended"


def test_lua_errors_have_a_line_and_a_traceback(lua):
    with pytest.raises(t7.LuaError, match=r"(?s):2: boom.*traceback"):
        lua.execute("local x = 1\nerror('boom')")
    with pytest.raises(t7.LuaError, match="near"):
        lua.execute("x = = 1")
    assert lua.eval("1") == 1


def test_a_python_exception_comes_back_as_itself(lua):
    problem = KeyError("mine")

    def fail(*_):
        raise problem

    with pytest.raises(KeyError) as caught:
        lua.eval("torch.ones(2):apply(...)", fail)
    assert caught.value is problem
    assert lua.eval("pcall(...)", fail) == (False, problem)


def test_exit_raises_system_exit(lua):
    with pytest.raises(SystemExit) as caught:
        lua.execute("os.exit(3)")
    assert caught.value.code == 3


def test_dofile_and_require(lua, tmp_path):
    (tmp_path / "sum.lua").write_text("#!/usr/bin/env th\nlocal a, b = ...; return b and a + b or {name = a}")
    assert lua.dofile(tmp_path / "sum.lua", 1, 2) == 3
    lua.globals.package.path = f"{tmp_path}/?.lua"
    assert lua.require("sum").name == "sum"
    with pytest.raises(FileNotFoundError):
        lua.dofile(tmp_path / "missing.lua")
    with pytest.raises(t7.LuaError, match="'cltorch' not found: it is compiled OpenCL"):
        lua.require("cltorch")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    "load", ["library = require('ffi').load(...)", "assert(package.loadlib(..., 'PyInit__sfc64'))"]
)
def test_a_native_library_stays_loaded_after_closing(lua, tmp_path, load):
    library = shutil.copy(np.random._sfc64.__file__, tmp_path / "library.so")
    lua.execute(load, library)
    lua.close()
    assert str(library) in Path("/proc/self/maps").read_text()


def test_runtimes_are_independent(lua):
    other = t7.lua.Runtime()
    other.execute("x = 1; torch.setdefaulttensortype('torch.FloatTensor'); torch.DoubleTensor.sum = nil")
    assert other.eval("torch.rand(1):type()") == "torch.FloatTensor"
    assert lua.eval("x, torch.rand(1):type(), torch.ones(2):sum()") == (None, "torch.DoubleTensor", 2)
    assert t7.getdefaulttensortype() == "torch.DoubleTensor"
    with pytest.raises(ValueError, match="another runtime"):
        lua.globals.x = other.eval("{}")


def test_a_dropped_runtime_is_freed_and_a_proxy_keeps_it():
    class Token:
        pass

    lua, token = t7.lua.Runtime(), Token()
    lua.globals.token, lua.globals.double, watch = token, lambda n: 2 * n, weakref.ref(token)
    function = lua.eval("function(n) return double(n) end")
    del lua, token
    gc.collect()
    assert function(2) == 4
    del function
    gc.collect()
    assert watch() is None


def test_a_runtime_that_only_what_it_holds_refers_to_is_freed(tmp_path):
    def start():
        lua = t7.lua.Runtime()
        lua.globals.callback = lambda: lua.eval("1")
        lua.globals.owner = SimpleNamespace(lua=lua)
        lua.execute("f = torch.DiskFile(..., 'w'); f:writeObject(callback())", tmp_path / "a.t7")

    start()
    gc.collect()
    assert t7.load(tmp_path / "a.t7") == 1


def test_open_files_are_written_out_when_python_exits(tmp_path):
    program = """
import atexit, ctypes
atexit.register(lambda: lua.execute("f:writeObject(8)"))
import torch7rs as t7
lua = t7.lua.Runtime()
ctypes.pythonapi.Py_IncRef(ctypes.py_object(lua))  # It outlives the interpreter.
lua.globals.callback = lambda: 7
lua.execute("f = torch.DiskFile('a.t7', 'w'); f:writeObject(callback())")
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True, timeout=60)
    file = t7.DiskFile(tmp_path / "a.t7")
    assert (file.readObject(), file.readObject()) == (7, 8)


@pytest.mark.parametrize("direction", ["argument", "result"])
@pytest.mark.parametrize("wrap", [lambda array: array, t7.from_numpy])
def test_the_collector_counts_numpy_arrays(lua, direction, wrap):
    arrays = []

    def fresh():
        array = np.empty(10**6)
        arrays.append(weakref.ref(array))
        return wrap(array)

    call = lua.eval("function(x) if type(x) == 'function' then x() end end")
    for _ in range(100):
        call(fresh() if direction == "argument" else fresh)
    assert sum(array() is not None for array in arrays) < 20


def collections_during(lua, work):
    lua.execute("""
        collectgarbage()
        collections = 0
        local function watch()
           getmetatable(newproxy(true)).__gc = function() collections = collections + 1; watch() end
        end
        if not watching then watching = true; watch() end
    """)
    work()
    return lua.globals.collections


def test_an_array_that_is_lent_again_and_again_counts_once(lua):
    array, call = np.empty(2 * 10**7), lua.eval("function(x) end")
    call(array)
    assert collections_during(lua, lambda: [call(array) for _ in range(100)]) <= 2


def test_collections_grow_rarer_as_luas_heap_grows(lua):
    churn = lua.eval("function() for i = 1, 200 do local x = torch.Tensor(1e6) end end")
    beside_nothing = collections_during(lua, churn)
    lua.execute("kept = {}; for i = 1, 1e6 do kept[i] = {} end")
    assert 0 < collections_during(lua, churn) < beside_nothing / 3


def test_garbage_stays_small_beside_the_tensors_that_are_kept(lua):
    lua.execute("kept = torch.ByteTensor(4e8)")
    churn = lua.eval("function() for i = 1, 200 do local x = torch.ByteTensor(8e6) end end")
    assert collections_during(lua, churn) >= 16  # at most 100 MB between two


def test_a_string_too_long_for_lua_is_an_error(lua):
    with pytest.raises(t7.LuaError, match="too many for a Lua string"):
        lua.execute("torch.CharStorage(2 ^ 31):string()")


def test_a_pure_lua_package_on_the_path_replaces_ours_unless_it_is_in_the_working_folder(lua, tmp_path):
    (tmp_path / "xlua.lua").write_text("return 'theirs'")
    assert lua.require("xlua") != "theirs"
    lua.execute("package.loaded.xlua = nil; package.path = ... .. '/?.lua;' .. package.path", tmp_path)
    assert lua.require("xlua") == "theirs"


def test_a_subscript_handler_that_is_set_raw_gets_every_key(lua):
    lua.execute("""
        local class = torch.getmetatable('torch.IntTensor')
        rawset(class, '__index__', function(_, key) return key, true end)
        rawset(class, '__newindex__', function(_, key, value) seen = key + value; return true end)
        x = torch.IntTensor(1)
        x[5] = 2
    """)
    assert lua.eval("x[9], x.size, seen") == (9, "size", 7)


def test_lua_52_compatibility(lua):
    assert lua.eval("table.pack(1, nil).n, #setmetatable({}, {__len = function() return 3 end})") == (2, 3)
    assert lua.eval("os.execute('exit 3')") == (None, "exit", 3)


def test_a_second_thread_is_refused_only_while_it_runs(lua):
    outcomes = []

    def enter():
        try:
            outcomes.append(lua.eval("1"))
        except RuntimeError:
            outcomes.append("refused")

    def from_another_thread():
        thread = threading.Thread(target=enter)
        thread.start()
        thread.join()

    lua.eval("(...)()", from_another_thread)
    from_another_thread()
    assert outcomes == ["refused", 1]


def test_a_closed_runtime_refuses(lua):
    table = lua.eval("{1}")
    lua.close()
    with pytest.raises(RuntimeError, match="closed"):
        table[1]


def test_example(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "call_lua.py"), run_name="__main__")
    assert capsys.readouterr().out.startswith("torch.LongStorage [2, 3]\na * b: the largest element is 14\n")


def test_small_views_do_not_pile_up_their_large_arrays(lua):
    consume, arrays = lua.eval("function(x) return x:sum() end"), []
    for _ in range(100):
        array = np.zeros(10**6)
        arrays.append(weakref.ref(array))
        consume(array[:2])
    assert sum(array() is not None for array in arrays) < 50
