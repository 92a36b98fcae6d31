"""What public projects count on, though no manual of Torch7 promises it."""

import pytest

import torch7rs as t7


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("x:size():size(1)", 2),
        ("x:dim(1)", 2),
        ("x:size(2, 'more')", 3),
        ("x:t(1, 2):size(1)", 3),
        ("x:clone('weight'):copy(x:sort(2, true))[1][1]", 3),
        ("x:float(x):narrow(2, '2', 1, 0):sum()", 7),
        ("torch.Tensor({1, 2}, 3):sum()", 3),
        ("torch.Tensor(x:max(1)):sum()", 15),
        ("torch.toc(torch.tic(1)) >= 0", True),
    ],
)
def test_surplus_arguments_are_ignored(lua, expression, expected):
    lua.execute("x = torch.range(1, 6):view(2, 3)")
    assert lua.eval(expression) == expected


@pytest.mark.parametrize("call", ["size('wide')", "add(1, 2, 3)", "copy(1, 2)"])
def test_wrong_arguments_are_still_refused(lua, call):
    with pytest.raises(t7.LuaError, match="no form of"):
        lua.execute(f"torch.ones(2):{call}")


def test_a_class_knows_the_size_of_its_elements(lua):
    assert lua.eval("torch.ShortStorage.elementSize(), torch.FloatTensor.elementSize()") == (2, 4)


@pytest.mark.parametrize("layer", ["View", "Reshape"])
def test_a_shape_loses_its_fractions(lua, layer):
    assert lua.eval(f"require('nn').{layer}(13 / 2):forward(torch.ones(4, 2, 3))").shape == (4, 6)


@pytest.mark.parametrize("name", ["nn.Module", "nn.Bilinear", "optim.sgd", "torch.CmdLine"])
def test_a_member_of_a_package_can_be_required(lua, name):
    assert lua.eval(f"require '{name}' == {name}")


def test_a_module_may_differ_from_a_bundled_one_in_case_alone(lua, tmp_path):
    (tmp_path / "Graph.lua").write_text("return 'own'")
    assert lua.require("Graph") == "own"


def test_a_member_that_does_not_exist_cannot(lua):
    with pytest.raises(t7.LuaError, match="not found"):
        lua.require("nn.Nothing")


def test_display_loads_and_says_once_that_it_shows_nothing(run):
    assert run(script="require('display').configure{port = 1}").stderr == ""
    result = run(script="local d = require 'display'; d.image(torch.ones(2, 2)); print(d.plot({}, {win = 7}))")
    assert (result.stdout, result.stderr.count("nothing is shown")) == ("7\n", 1)


def test_strings_format_with_the_percent_operator(run):
    assert run(script="print('%d of %s' % {1, 'two'}, '%.1f' % 3)").stdout == "1 of two\t3.0\n"


def test_a_missing_global_of_penlight_says_where_it_is_from(lua):
    with pytest.raises(t7.LuaError, match="rocks install penlight"):
        lua.execute("opt = lapp '-x'")


def test_nnx_gives_nn_and_names_what_it_lacks(lua):
    lua.execute("require 'nnx'; torch.class('nn.Probe', 'nn.Module')")
    assert lua.eval("torch.type(nn.Probe()), torch.type(nn.Tanh())") == ("nn.Probe", "nn.Tanh")
    with pytest.raises(t7.LuaError, match="install the nnx rock"):
        lua.execute("nn.SpatialFovea()")


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("band()", 0xFFFFFFFF),
        ("bor(2^31, 1, 4)", 0x80000005),
        ("bxor(5, 3)", 6),
        ("bnot(1)", 0xFFFFFFFE),
        ("btest(4, 3)", False),
        ("lshift(1, 32)", 0),
        ("lshift(8, -2)", 2),
        ("rshift(-1, 4)", 0x0FFFFFFF),
        ("arshift(2^31, 40)", 0xFFFFFFFF),
        ("rrotate(1, 1)", 0x80000000),
        ("extract(0xABCD, 4, 8)", 0xBC),
        ("replace(0xABCD, 0x112, 4, 8)", 0xA12D),
    ],
)
def test_bit32(lua, call, expected):
    assert lua.eval(f"require('bit32').{call}") == expected


def test_functions_of_the_bundled_packages_can_be_saved(lua):
    lua.execute("require 'optim'; require 'image'; torch.save('f.t7', {optim = optim, flip = image.hflip})")
    with t7.lua.Runtime() as other:
        other.execute("saved, x = torch.load('f.t7'), torch.Tensor{{1, 2}}")
        assert other.eval("saved.flip(x)").tolist() == [[2, 1]]
        assert other.eval("(saved.optim.sgd(function() return 0, x end, x, {learningRate = 2}))").tolist() == [[-1, -2]]


def test_env_gives_the_globals_of_th(lua):
    assert lua.execute("require 'env'; return type(gnuplot.plot), type(who)") == ("function", "function")


def test_the_debugger_is_the_prompt(run):
    result = run(script="x = 1; require('fb.debugger').enter(); print(x)", stdin="x = x + 1\nexit\n")
    assert result.stdout == "2\n"


@pytest.mark.parametrize("call", ["torch.load('no/x')", "torch.save('no/x', 1)"])
def test_a_missing_file_is_named_without_a_number(lua, call):
    with pytest.raises(t7.LuaError, match=r"no/x: [^(\d]*(\n|$)"):
        lua.execute(call)


@pytest.mark.parametrize(
    ("expression", "sizes"),
    [
        ("torch.Tensor(3, 0)", [3]),
        ("torch.Tensor(2, 0, 3)", [2]),
        ("torch.Tensor(-1)", []),
        ("torch.zeros(3, -1)", [3]),
        ("torch.rand(2, 0)", [2]),
        ("torch.Tensor():resize(2, 3, -1)", [2, 3]),
        ("torch.Tensor(torch.Storage(6), 1, torch.LongStorage{2, 3, 0})", [2, 3]),
    ],
)
def test_a_new_shape_ends_at_the_first_size_that_is_not_positive(lua, expression, sizes):
    assert list(lua.eval(f"{expression}:size()")) == sizes


def test_no_threads_means_one(run):
    assert run(script="torch.setnumthreads(0); print(torch.getnumthreads())").stdout == "1\n"


def test_pairs_has_the_order_that_it_had_in_torch7(lua):
    order = lua.execute("""
        local seen, words = {}, {}
        for word in ('the quick brown fox jumps over a lazy dog again'):gmatch('%a+') do seen[word] = true end
        for word in pairs(seen) do table.insert(words, word) end
        for key in pairs{rnn = 1, criterion = 1, embed = 1, softmax = 1, a_rather_long_key_name = 1} do
           table.insert(words, key)
        end
        return table.concat(words, ' ')
    """)
    assert order == "dog again lazy brown jumps over fox the a quick rnn criterion softmax embed a_rather_long_key_name"
