import numpy as np
import pytest

import torch7rs as t7

TYPES = ["Byte", "Char", "Short", "Int", "Long", "Float", "Double", "Half"]


@pytest.fixture
def lua(lua):
    lua.execute("x = torch.range(1, 24):view(2, 3, 4); m = x[1]; v = m[1]")
    return lua


X = np.arange(1.0, 25).reshape(2, 3, 4)
M, V = X[0], X[0, 0]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("x[{2, 3, 4}]", 24),
        ("x[{-1, {2, -1}}]", X[-1, 1:]),
        ("x[{{}, {2}, 3}]", X[:, 1:2, 2]),
        ("x[{'2', '1'}]", X[1, 0]),
        ("x['2']", X[1]),
        ("x[torch.LongStorage{1, 2, 3}]", 7),
        ("x[x:gt(21)]", [22, 23, 24]),
        ("10 - v", 10 - V),
        ("v - '1' + v", 2 * V - 1),
        ("-v % 3", -V % 3),
        ("v * v / 2", 15),
        ("m * v", M @ V),
        ("2 * m * m:t()", 2 * M @ M.T),
        ("#x", [2, 3, 4]),
        ("torch.Tensor(x:transpose(1, 3):totable())", X.T),
        ("torch.zeros('2', 1)", [[0], [0]]),
        ("torch.split({1, 2, 3, 4}, v, 3)[2]", [4]),
        ("#v.chunk({1, 2, 3, 4}, v, 2)", 2),
        ("torch.multinomialAlias(torch.LongTensor(2), torch.multinomialAliasSetup(torch.Tensor{0, 1}))", [2, 2]),
        ("torch.multinomialAliasSetup(torch.Tensor{0.1, 0.9})[1][1]", 2),
        ("v:select(2, 3)", 3),
        ("x:select(1, 2, 1)", X[1]),
        ("require 'sys.fpath' == sys.fpath", 1),
        ("x[2]:data()[1]", 14),
        ("tonumber(x:cdata().size[1]) + x:cdata().storage.data[3]", 7),
    ],
)
def test_expressions(lua, expression, expected):
    np.testing.assert_array_equal(np.asarray(lua.eval(expression)), np.asarray(expected, float), strict=False)


def test_assignments(lua):
    lua.execute("x[2] = '0'; x[{1, {}, -1}] = torch.IntTensor{7, 8, 9}; x[{1, 1, 1}] = 5; x[x:eq(2)] = -1")
    expected = X.copy()
    expected[1], expected[0, :, -1], expected[0, 0, :2] = 0, [7, 8, 9], [5, -1]
    np.testing.assert_array_equal(lua.globals.x, expected)


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("local _ = x[{1, 1, 1, 1}]", "too many indices"),
        ("local _ = x[{{2, 1}}]", "ends before"),
        ("local _ = x[{{0 / 0}}]", "out of range"),
        ("local _ = x[{v}]", "number or a table"),
        ("x[1] = {}", "cannot assign a table"),
        ("x.label = 1", "cannot set the field label"),
        ("local _ = x * x", "3D and 3D"),
        ("local _ = 1 / x", "needs a number"),
        ("torch.Tensor{{1, 2}, {3}}", "invalid tensor sizes"),
        ("torch.Tensor{1, 'a'}", "invalid element"),
        ("local t = {}; t[1] = t; torch.Tensor(t)", "nested more than"),
        ("x:map(v, print)", "size mismatch"),
        ("x:map(x:float(), print)", "DoubleTensor expected"),
        ("x:apply()", "function expected"),
        ("torch.class('A', 'Missing')", "invalid parent"),
        ("torch.newmetatable('A'); torch.newmetatable('A', 'A')", "inherit from itself"),
        ("torch.setdefaulttensortype('torch.File')", "not the name of a tensor type"),
        ("torch.save('missing/a.t7', 1)", "missing/a.t7"),
        ("torch.load('missing.t7')", "1: missing.t7"),
        ("torch.inverse(torch.zeros(2, 2))", "1: inverse: the matrix is singular"),
        ("torch.multinomialAliasSetup(3)", "1: no form of multinomialAliasSetup"),
        ("torch.split({}, v, 0)", "1: split: "),
        ("torch.deserialize('not a saved value')", "1: this is not a Torch7 file"),
    ],
)
def test_mistakes_are_strings_at_the_scripts_line(lua, statement, words):
    succeeded, message = lua.eval(f"pcall(function() {statement} end)")
    assert not succeeded
    assert message.startswith("(lua):1: ")
    assert words in message


@pytest.mark.parametrize("name", TYPES)
def test_apply_and_map_follow_each_view(lua, name):
    result = lua.execute(
        """
        local a = x:type(...):transpose(1, 3)
        local b, c = x:type(...):clone():view(4, 6):t(), torch.Tensor{1}:type(...):expand(24)
        local n = 0
        a:apply(function(e) n = n + 1; if n > 1 then return e + n end end)
        return a:map2(b, c, function(p, q, r) return p + q + r end):double()
        """,
        f"torch.{name}Tensor",
    )
    expected = X.T.ravel() + np.r_[0, 2:25] + X.reshape(4, 6).T.ravel() + 1
    np.testing.assert_array_equal(np.asarray(result).ravel(), expected)


@pytest.mark.parametrize("change", ["big:resize(2e6)", "big:storage():resize(0)", "big:set()"])
def test_apply_survives_a_resize_in_the_callback(lua, change):
    source = f"""
        local big, total = torch.ones(3e5), 0
        big:apply(function(e)
           if total == 0 then {change}; collectgarbage(); collectgarbage(); torch.zeros(3e5) end
           total = total + e
           return 2
        end)
        return total
    """
    assert lua.execute(source) == 300_000


def test_a_tensor_whose_storage_shrank_is_refused(lua):
    lua.execute("x:storage():resize(1)")
    assert lua.eval("pcall(x.apply, x, print)")[0] is False
    assert lua.eval("pcall(x.totable, x)")[0] is False


def test_a_tensor_class_can_take_its_own_subscripts(lua):
    lua.execute("""
        local class = torch.getmetatable('torch.DoubleTensor')
        local original = class.__index__
        function class.__index__(self, key) return original(self, key == 0 and 1 or key) end
    """)
    assert lua.eval("v[0], v[2], v:sum()") == (1, 2, 10)


def test_classes_inherit_methods_operators_and_subscripts(lua):
    lua.execute("""
        local Base = torch.class('Base')
        function Base:__init(n) self.n = n end
        function Base.__add__(a, b) return (tonumber(a) or a.n) + b.n end
        function Base:__lt__(other) return self.n < other.n end
        function Base:__index__(key) return 'twice', key == 2 end
        local Child, parent = torch.class('Child', 'Base')
        function Child:__init() parent.__init(self, 5) end
    """)
    assert lua.eval("1 + Child(), Base(1) < Child(), Child()[2], Child()[3]") == (6, True, "twice", None)
    assert lua.eval("torch.isTypeOf(Child(), Base), torch.isTypeOf(Child(), 'Bas')") == (True, False)
    assert lua.eval("tostring(Child()), torch.id(Child()) == torch.typename2id('Child')") == ("Child", True)


def test_closures_and_instances_round_trip(lua):
    source = """
        local class = torch.class('Box')
        function class:get() return self.value end
        local count, box = 0, Box()
        box.value, box.self, box.unwritable = v, box, print
        torch.save('a.t7', {box = box, add = function() count = count + 1 end, get = function() return count end})
        local copy = torch.load('a.t7')
        copy.add()
        return copy.get(), count, copy.box:get():sum(), copy.box.self == copy.box, copy.box.unwritable
    """
    assert lua.execute(source) == (1, 0, 10, True, None)
    assert t7.load("a.t7").box.value.sum() == 10


def test_a_function_from_another_lua_is_kept(lua):
    t7.save("old.t7", {"f": t7.LuaFunction(b"\x1bLJ\x01 old"), "n": 1})
    assert lua.execute("t = torch.load('old.t7'); torch.save('new.t7', t); return t.n, (pcall(t.f))") == (1, False)
    assert t7.load("new.t7").f.bytecode == b"\x1bLJ\x01 old"


def test_a_failed_save_leaves_the_old_file(lua, tmp_path):
    lua.execute("torch.save('a.t7', 'old')")
    with pytest.raises(t7.LuaError, match="Unwritable"):
        lua.execute("torch.save('a.t7', {x, print})")
    assert [path.name for path in tmp_path.iterdir()] == ["a.t7"]
    assert t7.load("a.t7") == "old"


def test_the_write_hook_replaces_tensors_once(lua):
    source = """
        local file = torch.MemoryFile()
        file:writeObject({v, {v}}, nil, function(value) return torch.isTensor(value) and value:float() or value end)
        local copy = file:seek(1):readObject()
        return copy[1]:type(), copy[1] == copy[2][1]
    """
    assert lua.execute(source) == ("torch.FloatTensor", True)


def test_a_tensor_writes_and_reads_its_own_body(lua):
    source = """
        local file, copy, storage = torch.MemoryFile():binary(), torch.Tensor(), torch.LongStorage()
        m:t():write(file)
        x:size():write(file)
        copy:read(file:seek(1))
        storage:read(file)
        return copy:equal(m:t()), storage[3]
    """
    assert lua.execute(source) == (True, 4)


SQUARE = "a = torch.Tensor{{4, 1, 2}, {1, 5, 3}, {2, 3, 6}}; b = torch.Tensor{{1, 2}, {3, 4}, {5, 7}}"


@pytest.mark.parametrize(
    ("name", "arguments", "strides"),
    [
        ("inverse", "a", [(1, 3)]),
        ("potrf", "a", [(1, 3)]),
        ("gesv", "b, a", [(1, 3), (1, 3)]),
        ("qr", "b", [(1, 3), (2, 1)]),
        ("svd", "b", [(1, 3), (1,), (2, 1)]),
        ("symeig", "a, 'V'", [(1,), (1, 3)]),
    ],
)
def test_linear_algebra_has_torch7s_strides_and_pythons_values(lua, name, arguments, strides):
    lua.execute(SQUARE)
    results = lua.eval(f"{{torch.{name}({arguments})}}").values()
    expected = getattr(t7, name)(*lua.eval(f"{{{arguments}}}").values())
    assert [tuple(x.stride()) for x in results] == strides
    t7.testing.assert_close(list(results), list(expected) if len(strides) > 1 else [expected])


def test_a_result_that_is_an_input_or_part_of_a_tensor_keeps_its_strides(lua):
    lua.execute("a = torch.Tensor{{1, 2}, {0, 1}}; both = torch.zeros(2, 2, 2)")
    lua.execute("torch.inverse(both[2], a); torch.inverse(a, a)")
    assert lua.globals.both.tolist() == [[[0, 0], [0, 0]], [[1, -2], [0, 1]]]
    assert lua.eval("a:view(4)").tolist() == [1, -2, 0, 1]


@pytest.mark.parametrize(
    "route",
    [
        "t:add(0)",
        "(torch.sort(t, torch.LongTensor(), v))",
        "same(t)",
        "same({t})[1]",
        "keep(t) and collectgarbage() and keep()",
        "coroutine.wrap(same)(t)",
    ],
)
def test_a_tensor_made_in_lua_comes_back_as_the_same_value(lua, route):
    kept = []
    lua.globals.same = lambda value: value
    lua.globals.keep = lambda *values: kept.extend(values) or kept[0]
    assert lua.execute(f"local t = v:clone(); return rawequal(t, {route})") is True
