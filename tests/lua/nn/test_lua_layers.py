"""Each layer that Lua has a shell of its own for, against Python's class; and refilling, for those and the rest."""

import pytest

import torch7rs as t7
from torch7rs.testing import assert_close

ROWS, IMAGES, VOLUMES, PAIR = "r(3, 4)", "r(2, 2, 6, 5)", "r(2, 2, 4, 5, 4)", "{r(3, 4), r(3, 4)}"

LAYERS = {
    ROWS: """
        Abs() Exp() Log() Square() Sqrt() Power(3) Tanh() Sigmoid() ELU(2) ReLU() ReLU6() LeakyReLU(0.1) PReLU()
        PReLU(4) Threshold(0.5,2) HardTanh(0.2,0.7) Clamp(0.2,0.7) SoftMax() LogSoftMax() MulConstant(3) AddConstant(2)
        Linear(4,2) Linear(4,2,false) BatchNormalization(4) BatchNormalization(4):evaluate() Dropout(0.3)
        Dropout(0.3,true):evaluate() View(2,2) View(-1):setNumInputDims(1) Reshape(2,2) Unsqueeze(2) Replicate(2,2)
        Narrow(2,2,-2) Select(2,-1) Transpose{1,2} Padding(2,-2,nil,7) Padding(1,2,1,0,2) Sum(2) Mean(1) Max(2) Min(1,1)
        Contiguous() SplitTable(2) Concat(2):add(nn.Linear(4,2)):add(nn.Tanh())
        ConcatTable():add(nn.Tanh()):add(nn.Exp())
        Parallel(1,1):add(nn.Tanh()):add(nn.Linear(4,2)):add(nn.Exp()) SoftPlus() Normalize(2) CMul(4) Maxout(4,2,3)
        WeightNorm(nn.Linear(4,2)) CMul(3,1) CMul(12) Mul() CAdd(4) CAdd(3,1) Add(4) Add(1,true)
    """,
    IMAGES: """
        SpatialConvolution(2,3,3,2,1,2,1,0) SpatialConvolutionMM(2,3,2,2) SpatialDilatedConvolution(2,1,2,2,1,1,1,1,2,3)
        SpatialFullConvolution(2,3,3,2,2,2,1,0,1,0) SpatialMaxPooling(2,3):ceil()
        SpatialDilatedMaxPooling(2,2,1,1,0,0,2,2)
        SpatialAveragePooling(3,2,2,1,1,0):setCountExcludePad() SpatialBatchNormalization(2) SpatialDropout(0.4)
        SpatialZeroPadding(1,-1,0,2) SpatialReflectionPadding(1,2,0,1) SpatialReplicationPadding(2) SpatialSoftMax()
        SpatialUpSamplingNearest(2) SpatialUpSamplingBilinear{oheight=7,owidth=9} SpatialCrossMapLRN(3)
        SpatialDepthWiseConvolution(2,2,2,2) Bottle(nn.Linear(5,2))
        DepthConcat(2):add(nn.SpatialConvolution(2,1,3,3)):add(nn.Tanh())
    """,
    VOLUMES: """
        VolumetricConvolution(2,1,2,3,2) VolumetricFullConvolution(2,1,2,3,1,1,2,1,0,1,0,0,1)
        VolumetricMaxPooling(2,2,1) VolumetricAveragePooling(1,2,2)
    """,
    "r(2, 6, 5)": "SpatialConvolution(2,3,3,3) SpatialMaxPooling(2,2) TemporalConvolution(5,2,3,2)",
    "r(3, 1, 4)": "Squeeze() Squeeze(1,2)",
    "torch.Tensor{{3, 1}, {3, 2}}": "LookupTable(4,3) LookupTable(4,3,1,0.5):scaleGradByFreq()",
    PAIR: """
        CAddTable() CMulTable() CSubTable() CDivTable() MM(true) MM(false,true) JoinTable(1,1) SelectTable(-1)
        NarrowTable(2) FlattenTable() ParallelTable():add(nn.Tanh()):add(nn.Linear(4,1)) MapTable(nn.Tanh())
        DotProduct()
    """,
}
# These hand on their input's memory.
PASSING = ("SplitTable", "SelectTable", "NarrowTable", "FlattenTable")

CRITERIONS = {
    ROWS: "AbsCriterion() MSECriterion(false) SmoothL1Criterion() BCECriterion(r(4)) MSECriterion(nil,'none')",
    "torch.Tensor{4, 1, 4}": "ClassNLLCriterion(r(4)) ClassNLLCriterion(nil,false,1) CrossEntropyCriterion()",
}


def cases(groups):
    return [pytest.param(operand, name, id=name) for operand, names in groups.items() for name in names.split()]


@pytest.fixture
def lua(lua):
    lua.execute("""
        r = torch.rand
        function copy(value) return (nn.utils.recursiveCopy(nil, value)) end
        function both(...) torch.save('both.t7', {...}) end
    """)
    return lua


def plain(value):
    return value if isinstance(value, t7.Tensor | int | float) else [plain(item) for item in value]


@pytest.mark.parametrize(("input", "layer"), cases(LAYERS))
def test_a_layer_agrees_with_pythons(lua, input, layer):
    lua.execute(f"""
        local m, x = nn.{layer}, {input}
        torch.save('fresh.t7', m)
        torch.manualSeed(2)
        local y = copy(m:forward(x))
        local g = nn.utils.recursiveAdd(copy(y), y)
        both(x, y, g, m:backward(x, g, 0.5), select(2, m:parameters()) or {{}}, m.train ~= false)
    """)
    *values, is_training = t7.load("both.t7")
    x, y, g, gradInput, gradients = map(plain, values)
    twin = t7.load("fresh.t7")
    twin = twin.training() if is_training else twin.evaluate()
    t7.manualSeed(2)
    assert_close(plain(twin.forward(x)), y)
    assert_close(plain(twin.backward(x, g, 0.5)), gradInput)
    assert_close(twin.gradParameters(), gradients)


@pytest.mark.parametrize(("input", "layer"), [case for case in cases(LAYERS) if not case.id.startswith(PASSING)])
def test_a_layer_refills_its_buffers_and_spares_its_input(lua, input, layer):
    assert lua.execute(f"""
        local m, x = nn.{layer}, {input}
        local before = torch.serialize(x)
        local y = m:forward(x)
        local gradInput = m:backward(x, copy(y))
        local other = {input}
        local second = m:forward(other)
        local second_gradInput = m:backward(other, copy(y))
        return rawequal(second, y), rawequal(second_gradInput, gradInput), torch.serialize(x) == before
    """) == (True, True, True)


@pytest.mark.parametrize(("target", "criterion"), cases(CRITERIONS))
def test_a_criterion_agrees_with_pythons(lua, target, criterion):
    lua.execute(
        f"local c, x, t = nn.{criterion}, {ROWS}, {target}; both(c:clone(), x, t, c:forward(x, t), c:backward(x, t))"
    )
    twin, x, t, loss, gradient = t7.load("both.t7")
    assert_close(twin.forward(x, t), loss)
    assert_close(twin.backward(x, t), gradient)


def test_a_python_layer_that_passes_its_input_on_never_writes_there(lua):
    lua.execute("m, x = nn.GradientReversal(), torch.ones(2); m:forward(x); m:forward(torch.zeros(2))")
    assert lua.globals.x.tolist() == [1, 1]


def test_a_convolution_unrolls_its_input_for_a_script_that_looks(lua):
    lua.execute("m = nn.SpatialConvolution(1, 1, 2, 1); m:forward(torch.range(1, 3):view(1, 1, 3))")
    assert lua.eval("rawget(m, 'finput')") is None
    assert lua.eval("m.finput").tolist() == [[1, 2], [2, 3]]


def test_the_jacobian_tells_a_right_gradient_from_a_wrong_one(lua):
    lua.execute("m = nn.Linear(3, 2); wrong = nn.Tanh(); wrong.updateGradInput = nn.Sigmoid.updateGradInput")
    assert lua.eval("nn.Jacobian.testJacobianParameters(m, r(3), m.weight, m.gradWeight)") < 1e-8
    assert lua.eval("nn.Jacobian.testJacobian(wrong, r(3))") > 0.01


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("MSECriterion():forward(x)", "nn.MSECriterion: the target must be a tensor, not a nil"),
        ("BCECriterion():backward(x, {1})", "nn.BCECriterion: the target must be a tensor, not a table"),
        ("AbsCriterion():forward({x}, x)", "nn.AbsCriterion: the input must be a tensor, not a table"),
        ("AbsCriterion():forward(x, x[1])", "nn.AbsCriterion: sizes 2x3 and 3"),
        ("CrossEntropyCriterion():forward(x)", "the target must be a tensor, not a nil"),
        ("ClassNLLCriterion():forward(x, torch.zeros(2))", "nn.ClassNLLCriterion: got 0"),
        ("ParallelCriterion():add(nn.MSECriterion()):forward{x}", "the target must be a table"),
        ("MarginCriterion():forward(x)", "as the target, got nil"),
        ("SpatialConvolution(1, 1, 1, 1):backward(x:view(1, 2, 3))", "expected a tensor, not a nil"),
    ],
)
def test_a_wrong_operand_is_named_in_the_scripts_terms(lua, call, message):
    with pytest.raises(t7.LuaError, match=message):
        lua.execute(f"local x = torch.rand(2, 3); nn.{call}")


def test_a_clone_keeps_a_method_borrowed_from_another(lua):
    lua.execute("""
        local layer = nn.BatchNormalization(2)
        layer.training, layer.accGradParameters = layer.evaluate, nn.Module.accGradParameters
        frozen = layer:clone():training()
        frozen:forward(torch.rand(3, 2))
        frozen:backward(torch.rand(3, 2), torch.ones(3, 2))
    """)
    assert lua.eval("frozen.train, frozen.gradBias:sum()") == (False, 0)


def test_each_step_of_a_recurrent_layer_keeps_its_output(lua):
    lua.execute("""
        require 'rnn'
        local model = nn.Recursor(nn.Sequential():add(nn.LSTM(2, 3)):add(nn.Tanh()))
        first = model:forward(torch.rand(1, 2))
        before = first:clone()
        model:forward(torch.rand(1, 2))
    """)
    assert lua.eval("first:equal(before)")


@pytest.mark.parametrize(
    ("layer", "output", "gradient"),
    [("Max", [2, 3], [0, 1, 1]), ("Average", [1.5, 3], [0.5, 0.5, 1])],
)
def test_a_pooling_that_rounds_up_takes_an_input_smaller_than_its_window(lua, layer, output, gradient):
    lua.execute(f"pool, x = nn.Spatial{layer}Pooling(2, 2, 2, 2):ceil(), torch.range(1, 3):view(1, 1, 3)")
    assert lua.eval("pool:forward(x)").tolist() == [[output]]
    assert lua.eval("pool:backward(x, torch.ones(1, 1, 2))").tolist() == [[gradient]]
