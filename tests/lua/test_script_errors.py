"""What the user sees when a script fails."""

import pytest

import torch7rs as t7


def failure(lua, source):
    with pytest.raises(t7.LuaError) as caught:
        lua.execute(source)
    return str(caught.value)


def test_a_traceback_has_the_scripts_frames_and_the_functions_that_they_call(run):
    result = run(
        script="""require 'nn'
        local Mine = torch.class('nn.Mine', 'nn.Module')
        local function check(x) if x then error('no good') end end
        function Mine:updateOutput(x) check(x) end
        local net = nn.Sequential():add(nn.Tanh()):add(nn.ConcatTable():add(nn.Mine()))
        net:forward(torch.ones(2))"""
    )
    assert result.stderr.splitlines() == [
        "torch7rs: main.lua:6: ",
        "In 2 module of nn.Sequential:",
        "In 1 module of nn.ConcatTable:",
        "main.lua:3: no good",
        "stack traceback:",
        "\t[C]: in function 'error'",
        "\tmain.lua:3: in function 'check'",
        "\tmain.lua:4: in function <main.lua:4>",
        "\t[C]: in function 'forward'",
        "\tmain.lua:6: in main chunk",
    ]


@pytest.mark.parametrize(
    "statement",
    [
        "nn.SelectTable(1):forward(nil)",
        "nn.Sequential():add(nn.SelectTable(1)):forward(nil)",
        "nn.Linear(3, 2):forward(torch.ones(4))",
        "torch.load('missing.t7')",
        "torch.ones(2):apply(function(x) return x .. {} end)",
        "require('threads').Threads(1, function() require('nn').SelectTable(1):forward(nil) end)",
        "local pool = require('threads').Threads(1); pool:addjob(function() end, function() x() end); pool:dojob()",
    ],
)
def test_a_fault_inside_a_bundled_package_is_at_the_scripts_line(lua, statement):
    message = failure(lua, f"require 'nn'\n{statement}")
    assert message.startswith("(lua):2: ")
    assert message.endswith("\t(lua):2: in main chunk")
    assert "torch7rs" not in message and "(thread)" not in message


@pytest.mark.parametrize("call", ["f()", "m.updateOutput = f; nn.Sequential():add(m):forward()"])
def test_endless_recursion_has_a_short_traceback(lua, call):
    message = failure(lua, f"require 'nn'; local m = nn.Tanh()\nlocal function f() return 1 + f() end\n{call}")
    assert "(lua):2: stack overflow\nstack traceback:" in message
    assert message.endswith("(lua):2: in function 'f'\n\t...")


def test_our_frames_are_shown_on_request(run, monkeypatch):
    monkeypatch.setenv("TORCH7RS_TRACEBACK", "full")
    assert "[torch7rs]/nn/" in run(script="require('nn').SelectTable(1):forward(nil)").stderr


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("require 'qtwidget'", "needs Qt"),
        ("require 'itorch'", "needs a display server"),
        ("require 'libcustn'", "compiled CUDA code"),
        ("require('cutorch').getState()", "compiled CUDA code"),
        ("error('libcudart.so.8.0: cannot open shared object file')", "compiled CUDA code"),
        ("error('./libroi.so: undefined symbol: THCudaTensor_data')", "compiled CUDA code"),
    ],
)
def test_what_cannot_be_given_is_said_in_one_line(lua, statement, cause):
    (line,) = failure(lua, statement).splitlines()
    assert line.startswith("(lua):1: ") and cause in line


def test_a_scripts_own_module_may_have_the_name_of_an_absent_one(run, tmp_path, monkeypatch):
    monkeypatch.setenv("LUA_PATH", "elsewhere/?.lua")
    (tmp_path / "display.lua").write_text("return 'mine'")
    assert run(script="print(require 'display', (pcall(require, 'qt')))").stdout == "mine\tfalse\n"
