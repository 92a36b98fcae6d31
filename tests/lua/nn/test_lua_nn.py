"""Lua's `require 'nn'`: modules as plain tables, containers, and what scripts build on them."""

import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import torch7rs as t7
from torch7rs import nn
from torch7rs.testing import assert_close

EXAMPLES = Path(__file__).parents[3] / "examples"

SCALE = """
    local Scale, parent = torch.class('nn.Scale', 'nn.Module')
    function Scale:__init(factor)
       parent.__init(self)
       self.factor, self.gradFactor = torch.Tensor{factor}, torch.zeros(1)
    end
    function Scale:updateOutput(input) return self.output:mul(input, self.factor[1]) end
    function Scale:updateGradInput(_, gradOutput) return self.gradInput:mul(gradOutput, self.factor[1]) end
    function Scale:accGradParameters(input, gradOutput, scale) self.gradFactor:add(scale * input:dot(gradOutput)) end
    function Scale:parameters() return {self.factor}, {self.gradFactor} end
    function Scale:__tostring__() return 'times ' .. self.factor[1] end
    function Scale:type(name, cache) self.converted = name; return parent.type(self, name, cache) end
    function Scale:write(file) parent.write(self, file); file:writeInt(7) end
    function Scale:read(file) parent.read(self, file); self.extra = file:readInt() end
"""


def convnet():
    branches = nn.ConcatTable().add(nn.SpatialConvolution(2, 2, 3, 3, 1, 1, 1, 1)).add(nn.Identity())
    model = nn.Sequential().add(branches).add(nn.CAddTable()).add(nn.SpatialBatchNormalization(2)).add(nn.ReLU())
    return model.add(nn.SpatialMaxPooling(2, 2)).add(nn.View(8)).add(nn.GPU(nn.Linear(8, 3), 1))


def test_every_class_is_there(lua):
    assert lua.eval("nn.LSTM, nn.Sequencer") == (None, None)
    lua.execute("require 'rnn'; torch.getmetatable('nn.gModule')")
    classes = [name for name in nn.__all__ if isinstance(getattr(nn, name), type) and name != "Node"]
    assert [name for name in classes if name not in lua.globals.nn] == []
    assert lua.eval("cudnn, nngraph, graph") == (None, None, None)


def test_a_module_is_a_plain_table(lua):
    lua.execute("m = nn.Linear(3, 2)")
    assert set(lua.globals.m) == {"weight", "bias", "gradWeight", "gradBias", "output", "gradInput", "_type"}
    assert lua.eval("type(m), torch.type(m), torch.isTypeOf(m, 'nn.Module')") == ("table", "nn.Linear", True)
    lua.execute("m.weight = torch.ones(2, 3); m.bias = nil")
    assert lua.eval("m:forward(torch.ones(3))").tolist() == [3, 3]


def test_a_saved_model_runs_and_trains_alike_in_both_languages(lua):
    model, x, gradient = convnet(), t7.randn(5, 2, 4, 4), t7.randn(5, 3)
    t7.save("model.t7", model)
    lua.execute("m = torch.load('model.t7')")
    assert_close(lua.eval("m:forward(...)", x), model.forward(x))
    assert_close(lua.eval("m:backward(...)", x, gradient), model.backward(x, gradient))
    lua.execute("m:updateParameters(0.1); torch.save('back.t7', m:clone():clearState())")
    model.updateParameters(0.1)
    assert_close(t7.load("back.t7").evaluate().forward(x), model.evaluate().forward(x))


def test_a_python_model_arrives_with_the_same_tensors(lua):
    model, x = convnet().evaluate(), t7.randn(5, 2, 4, 4)
    lua.globals.m = model
    lua.execute("m:get(1):get(1).weight:fill(0.5)")
    assert model.get(0).get(0).weight.min() == 0.5
    assert_close(lua.eval("m:forward(...)", x), model.forward(x))


def test_positions_count_from_one(lua):
    lua.execute("m = nn.Sequential():add(nn.Tanh()):add(nn.ReLU()):insert(nn.Linear(2, 2), 1); m:remove(2)")
    assert lua.eval("m:size(), m:get(1) == m.modules[1], m:get(0), m:get(3)") == (2, True, None, None)
    assert lua.eval("tostring(m)") == (
        "nn.Sequential {\n  [input -> (1) -> (2) -> output]\n  (1): nn.Linear(2 -> 2)\n  (2): nn.ReLU\n}"
    )
    assert lua.eval("m:findModules('nn.ReLU')[1] == m:get(2), #m:listModules()") == (True, 3)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (
            "nn.Sequential():add(nn.Tanh()):add(nn.Linear(3, 2)):forward(torch.ones(4))",
            "In 2 module of nn.Sequential:\nlinear: size mismatch",
        ),
        ("nn.Sequential():insert(nn.Tanh(), 0)", "position 0 is out of range"),
        ("nn.Sequential():add(3)", "a container holds modules"),
        ("nn.Linear(3)", "argument 2 (outputSize) is missing"),
        ("nn.Tanh().forward(torch.ones(2))", "call it with ':'"),
        ("nn.Tanh():cuda()", "require 'cutorch' first"),
    ],
)
def test_errors_are_strings_at_the_scripts_line(lua, statement, message):
    ok, error = lua.eval(f"pcall(function()\n{statement} end)")
    assert ok is False
    assert error.startswith("(lua):2: ")
    assert message in error


def test_a_python_exception_comes_back_as_itself(lua):
    def refuse(*_):
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        lua.execute("local m = nn.Tanh(); m.updateOutput = ...; nn.Sequential():add(m):forward(torch.ones(1))", refuse)


def test_nil_takes_the_default(lua):
    lua.execute("criterion = nn.ClassNLLCriterion(nil, false)")
    assert lua.eval("criterion:forward(torch.Tensor{{-1, -2}, {-3, -4}}, torch.Tensor{2, 1})") == (5, 2)
    assert lua.eval("nn.Sum(1, nil, true):forward(torch.Tensor{1, 3})[1]") == 2


def test_a_numeric_string_is_a_number_where_one_is_expected(lua):
    assert lua.eval("nn.Linear('3', '2').weight").shape == (2, 3)
    assert lua.eval("nn.Dropout('0.25').p, nn.SelectTable('1').index") == (0.25, "1")


def test_a_scripts_container(lua):
    lua.execute("""
        local Residual = torch.class('nn.Residual', 'nn.Container')
        function Residual:updateOutput(x) return x + self:rethrowErrors(self:get(1), 1, 'updateOutput', x) end
        m = nn.Residual():add(nn.Linear(2, 2))
        nn.Module.flatten((m:parameters())):fill(1)
    """)
    assert lua.eval("m:forward(torch.ones(2))").tolist() == [4, 4]


def test_tables_go_in_and_out(lua):
    lua.execute("m = nn.ParallelTable():add(nn.Identity()):add(nn.SplitTable(1)); y = m:forward{{a = 1}, torch.eye(2)}")
    assert lua.eval("y == m.output, y[1].a, #y[2], y[2][2][2]") == (True, 1, 2, 1)
    assert lua.eval("#nn.MapTable(nn.Linear(1, 1)):forward{torch.ones(1), torch.ones(1), torch.ones(1)}") == 3


def test_the_default_tensor_type_is_the_runtimes(lua):
    lua.execute("torch.setdefaulttensortype('torch.FloatTensor')")
    assert lua.eval("nn.Linear(2, 2).weight:type(), nn.Cosine(2, 2).weight:type()") == ("torch.FloatTensor",) * 2
    assert lua.eval("nn.tables.full(2, 2):type()") == "torch.FloatTensor"
    assert t7.getdefaulttensortype() == "torch.DoubleTensor"


def test_other_threads_keep_their_default_type_during_a_constructor(lua):
    seen = []

    def reset(*_):
        with ThreadPoolExecutor(1) as other:
            seen.extend([t7.Tensor().type(), other.submit(t7.Tensor).result().type()])

    lua.execute("torch.setdefaulttensortype('torch.FloatTensor'); nn.Cosine.reset = ...; nn.Cosine(2, 2)", reset)
    assert seen == ["torch.FloatTensor", "torch.DoubleTensor"]


def test_a_failed_constructor_leaves_pythons_default_type(lua):
    assert lua.execute("torch.setdefaulttensortype('torch.FloatTensor'); return (pcall(nn.Cosine, 2))") is False
    assert t7.Tensor().type() == "torch.DoubleTensor"


def test_a_scripts_layer_works_inside_containers(lua):
    lua.execute(SCALE + "m = nn.Sequential():add(nn.Scale(3)):add(nn.Square()); w, dw = m:getParameters()")
    x = t7.Tensor([1, 2])
    assert lua.eval("m:forward(...)", x).tolist() == [9, 36]
    assert lua.eval("m:backward(..., torch.ones(2))", x).tolist() == [18, 36]
    assert (lua.globals.w.tolist(), lua.globals.dw.tolist()) == ([3], [30])
    assert "(1): times 3" in lua.eval("tostring(m)")
    assert lua.eval("m:clone():get(1).extra") == 7
    assert lua.eval("m:float():get(1).converted, m:get(1).factor:type()") == ("torch.FloatTensor",) * 2


def test_a_subclass_of_a_layer_calls_its_parent(lua):
    lua.execute("""
        local Doubled, parent = torch.class('nn.Doubled', 'nn.Linear')
        function Doubled:reset() self.weight:fill(1); self.bias:zero() end
        function Doubled:updateOutput(input) return parent.updateOutput(self, input):mul(2) end
    """)
    assert lua.eval("nn.Sequential():add(nn.Doubled(3, 1)):forward(torch.ones(3))[1]") == 6


def test_a_method_replaced_in_one_instance_freezes_it(lua):
    lua.execute("""
        m = nn.Sequential():add(nn.Linear(2, 2)):add(nn.Linear(2, 1))
        m:get(1).accGradParameters = function() end
        m:zeroGradParameters()
        m:backward(torch.ones(2), m:forward(torch.ones(2)):clone():fill(1))
    """)
    assert lua.eval("m:get(1).gradBias:norm(), m:get(2).gradBias:norm()") == (0, 1)


def test_a_script_may_define_one_of_our_classes(lua):
    lua.execute("torch.class('nn.ShaveImage', 'nn.Module').updateOutput = function() return 'mine' end")
    assert lua.eval("nn.Sequential():add(nn.ShaveImage()):forward(torch.ones(1))") == "mine"


def test_a_shared_clone_shares_what_it_is_asked_to(lua):
    lua.execute(
        "require 'dpnn'; a = nn.Sequential():add(nn.Linear(2, 2)); b, c = a:sharedClone(), a:sharedClone(false)"
    )
    shares = "a:get(1)[...]:isSetTo(b:get(1)[...]), a:get(1)[...]:isSetTo(c:get(1)[...])"
    assert (lua.eval(shares, "weight"), lua.eval(shares, "gradBias")) == ((True, False), (True, True))


def test_sharing_survives_clone_conversion_and_flattening(lua):
    lua.execute("""
        a = nn.Linear(2, 2)
        b = a:clone('weight', 'bias', 'gradWeight', 'gradBias')
        local cache = {}
        a:float(cache); b:float(cache)
        w = nn.Sequential():add(a):add(b):getParameters():fill(4)
    """)
    assert lua.eval("w:nElement(), b.weight[1][1], select('#', nn.Tanh():parameters())") == (6, 4, 0)


def test_an_old_batch_normalisation_is_saved_in_todays_form(lua):
    fields = {"running_mean": t7.zeros(1), "running_std": t7.Tensor([0.5]), "eps": 0, "train": False}
    t7.save("old.t7", t7.Object("cudnn.SpatialBatchNormalization", fields, 1))
    lua.execute("m = torch.load('old.t7')")
    assert lua.eval("m.running_var[1], m.running_std, m:forward(torch.ones(1, 1, 1, 1)):sum()") == (4, None, 0.5)


def test_a_graph_built_in_lua_runs_in_both_languages(lua):
    lua.execute("""
        require 'nngraph'
        local x, y = nn.Identity()(), - nn.Linear(2, 2) - nn.Tanh()
        local first, second = nn.SplitTable(1)(x):annotate{name = 'rows'}:split(2)
        local product = {first, y} - nn.CMulTable()
        g = nn.gModule({x, y.children[1]}, {nn.CAddTable(){product, second}, y})
        torch.save('graph.t7', g)
    """)
    inputs, gradients = [t7.randn(2, 2), t7.randn(2)], [t7.randn(2), t7.randn(2)]
    graph = t7.load("graph.t7")
    hidden = graph.findModules("nn.Linear")[0][0].forward(inputs[1]).clone().tanh()
    expected = [inputs[0][0] * hidden + inputs[0][1], hidden]
    assert_close(list(lua.eval("unpack(g:forward(...))", inputs)), expected)
    assert_close(graph.forward(inputs), expected)
    assert_close(list(lua.eval("unpack(g:backward(...))", inputs, gradients)), list(graph.backward(inputs, gradients)))


def test_common_layers_never_reach_python(tmp_path):
    script = """if True:
        import sys, torch7rs as t7
        t7.lua.Runtime().execute('''
            require 'nngraph'
            torch.class('nn.Mine', 'nn.Identity')
            local x = nn.SpatialConvolution(1, 2, 3, 3)()
            local y = x - nn.SpatialBatchNormalization(2) - nn.ReLU(true) - nn.View(8) - nn.Linear(8, 2) - nn.Mine()
            local m = nn.gModule({x}, {y}):float():clone()
            m:getParameters()
            local input, criterion = torch.rand(3, 1, 4, 4):float(), nn.CrossEntropyCriterion():float()
            criterion:forward(m:forward(input), torch.ones(3))
            m:backward(input, criterion:backward(m.output, torch.ones(3)))
        ''')
        print("torch7rs.nn" in sys.modules)
    """
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "False\n"


def test_loading_draws_four_numbers_as_in_torch7():
    t7.manualSeed(5)
    expected = t7.rand(5)[4]
    with t7.lua.Runtime() as lua:
        assert lua.execute("torch.manualSeed(5); require 'nn'; return torch.rand(1)[1]") == expected


def test_a_decorators_own_gradient_is_used_by_backward(lua):
    lua.execute("""
        local Doubled, parent = torch.class('nn.Doubled', 'nn.Decorator')
        function Doubled:updateGradInput(x, g) return parent.updateGradInput(self, x, g * 2) end
        m = nn.Sequential():add(nn.Doubled(nn.Identity()))
    """)
    assert lua.eval("m:backward(torch.ones(1), m:forward(torch.ones(1)))[1]") == 2


@pytest.mark.parametrize("layer", ["nn.Linear(2, 2)", "nn.BatchNormalization(2)", "nn.Cosine(2, 2)"])
def test_an_empty_function_from_luajit_2_0_freezes_a_layer(lua, layer):
    foreign = b"\x1bLJ\x01\x02\x0b\x00\x00\x01\x00\x00\x00\x01G\x00\x01\x00\x00"
    lua.execute(f"m = {layer}; m.accGradParameters = function() end; torch.save('m.t7', m)")
    own, saved = lua.eval("torch.CharStorage():string(string.dump(m.accGradParameters))"), Path("m.t7").read_bytes()
    before, after = saved.split(len(own).to_bytes(4, "little") + bytes(memoryview(own)))
    Path("m.t7").write_bytes(before + len(foreign).to_bytes(4, "little") + foreign + after)
    lua.execute("m = torch.load('m.t7'):clone(); local x = torch.eye(2); m:backward(x, m:forward(x) + x)")
    assert lua.eval("m.gradWeight:norm(), m.gradInput:dim()") == (0, 2)


def test_flattening_refuses_a_tensor_with_gaps(lua):
    ok, error = lua.eval("pcall(nn.Module.flatten, {torch.ones(3, 3):narrow(2, 1, 2)})")
    assert not ok and "not compact" in error
    lua.execute("x = torch.range(1, 6):view(2, 3); a, b = x:select(2, 1), x:narrow(2, 2, 2)")
    assert lua.eval("nn.Module.flatten{a, b}").tolist() == [1, 2, 3, 4, 5, 6]


def test_the_hessians_diagonal(lua):
    lua.execute("""
        nn.hessian.enable()
        m, x = nn.Sequential():add(nn.Linear(2, 1)), torch.Tensor{2, 3}
        m:initDiagHessianParameters()
        m:get(1).weight:fill(4)
        m:forward(x)
        m:updateDiagHessianInput(x, torch.ones(1))
        m:accDiagHessianParameters(x, torch.ones(1))
    """)
    assert lua.eval("m.diagHessianInput").tolist() == [16, 16]
    assert lua.eval("select(3, m:getParameters())").tolist() == [4, 9, 1]


def test_a_patch_may_call_the_kernel_of_the_layer_that_it_replaces(lua):
    lua.execute("""
        function nn.Tanh:updateOutput(x)
           x.THNN.Tanh_updateOutput(x:cdata(), self.output:cdata())
           x.THNN.SoftShrink_updateOutput(self.output:clone():cdata(), self.output:cdata(), 0.25)
           return self.output
        end
    """)
    assert lua.eval("nn.Tanh():forward(torch.Tensor{100, -100})").tolist() == [0.75, -0.75]


def test_stochastic_gradient_fits_a_line(lua):
    lua.execute("""
        print = function() end
        local data = {size = function(self) return #self end}
        for x = -2, 2 do data[#data + 1] = {torch.Tensor{x}, torch.Tensor{3 * x + 1}} end
        m = nn.Linear(1, 1)
        local trainer = nn.StochasticGradient(m, nn.MSECriterion())
        trainer.learningRate = 0.05
        trainer:train(data)
    """)
    assert lua.eval("m.weight[1][1], m.bias[1]") == pytest.approx((3, 1), abs=1e-3)


def test_utils(lua):
    lua.execute("x = {torch.ones(2), {torch.ones(1)}}; y = nn.utils.recursiveResizeAs({1, {}, 3}, x)")
    lua.execute("nn.utils.recursiveAdd(nn.utils.recursiveFill(y, 1), 2, x)")
    assert lua.eval("#y, y[2][1][1], nn.utils.recursiveCopy(nil, y)[1][2]") == (2, 3, 3)
    assert lua.eval("nn.utils.recursiveType(x, 'torch.FloatTensor')[2][1]:type()") == "torch.FloatTensor"
    assert lua.eval("nn.utils.addSingletonDimension(torch.ones(2), 2)").shape == (2, 1)
    assert lua.eval("nn.utils.contiguousView(nil, torch.ones(2, 3):t(), 6)").shape == (6,)
    assert lua.eval("nn.utils.clear({a = torch.ones(2)}, 'a').a:dim()") == 0


def test_python_keeps_no_model_alive(lua):
    gc.disable()
    try:
        lua.execute("""
            models = setmetatable({nn.Sequential():add(nn.Cosine(2, 2))}, {__mode = 'v'})
            models[1]:forward(torch.ones(2))
        """)
        lua.execute("collectgarbage(); collectgarbage()")
    finally:
        gc.enable()
    assert lua.eval("#models") == 0


def test_the_digits_examples_continue_each_other(tmp_path):
    def run(*words):
        return subprocess.run([sys.executable, *words], capture_output=True, text=True, check=True, cwd=tmp_path).stdout

    in_python = (EXAMPLES / "train_digits.py", "--epochs")
    in_lua = ("-m", "torch7rs", "run", EXAMPLES / "train_digits.lua", "-epochs")
    run(*in_python, "0")
    assert "epoch 2: loss" in run(*in_lua, "2")
    assert "continuing after epoch 2" in run(*in_python, "3")
    assert "continuing after epoch 3" in run(*in_lua, "6")
    checkpoint = t7.load(tmp_path / "digits/checkpoint.t7")
    assert checkpoint["accuracy"] >= 0.97
    assert checkpoint["state"]["t"] == 6 * 45
    assert (tmp_path / "digits/log.txt").read_text().count("held-out accuracy") == 5


def test_a_recurrent_model_from_python_runs_without_the_real_rnn(lua):
    model, steps = nn.Sequencer(nn.Recurrent(2, nn.Linear(3, 2), nn.Linear(2, 2))), t7.randn(4, 5, 3)
    t7.save("m.t7", nn.Sequential().add(model).add(nn.Sequencer(nn.FastLSTM(2, 2))))
    expected = t7.load("m.t7").training().forward(steps)
    assert_close(lua.eval("torch.load('m.t7'):forward(...)", steps), expected)


def test_workers_run_models(lua):
    lua.execute("""
        local pool = require('threads').Threads(2, function() require 'cunn' end)
        require 'cunn'
        local model = nn.Sequential():add(nn.Linear(3, 2)):add(nn.SoftPlus()):cuda()
        expected, outputs = model:forward(torch.ones(3):cuda()):clone(), {}
        for i = 1, 2 do
           pool:addjob(function() return model:forward(torch.ones(3):cuda()) end, function(y) outputs[i] = y end)
        end
        pool:terminate()
    """)
    assert lua.eval("outputs[1]:equal(expected), outputs[2]:type()") == (True, "torch.CudaTensor")
