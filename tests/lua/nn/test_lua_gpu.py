"""cutorch, cunn and cudnn, whose one device is the CPU."""

import pytest

import torch7rs as t7
from torch7rs.testing import assert_close


@pytest.fixture
def lua(lua):
    lua.require("cudnn")
    lua.execute("host = torch.range(1, 6):view(2, 3):float(); x = host:cuda()")
    return lua


@pytest.mark.parametrize(
    ("expression", "name"),
    [
        ("x + x", "CudaTensor"),
        ("x[1]", "CudaTensor"),
        ("x[{{}, {1, 2}}]", "CudaTensor"),
        ("torch.cat({x, x}, 1)", "CudaTensor"),
        ("x:index(1, torch.CudaTensor{2})", "CudaTensor"),
        ("select(2, x:max(1))", "CudaLongTensor"),
        ("x:gt(2)", "CudaByteTensor"),
        ("x:storage()", "CudaStorage"),
        ("x:size()", "LongStorage"),
        ("x:float()", "FloatTensor"),
        ("host:clone():copy(x)", "FloatTensor"),
        ("torch.deserialize(torch.serialize(x:long():cudaLong()))", "CudaLongTensor"),
        ("nn.Linear(3, 2):cuda():forward(x)", "CudaTensor"),
        ("nn.Normalize(2):cuda():forward(x)", "CudaTensor"),
        ("cudnn.GRU(3, 2, 1).weight", "CudaTensor"),
        ("torch.setdefaulttensortype('torch.CudaTensor') or torch.zeros(2)", "CudaTensor"),
    ],
)
def test_the_class_of_a_result(lua, expression, name):
    assert lua.eval(f"torch.type({expression})") == f"torch.{name}"


def test_a_conversion_copies(lua):
    lua.execute("x:float():zero(); host:cuda():zero()")
    assert lua.eval("x:sum(), host:sum(), x:cuda() == x") == (21, 21, True)


def test_the_device_draws_from_its_own_generator(lua):
    lua.execute("torch.manualSeed(3); first = torch.uniform(); torch.manualSeed(3); nn.Dropout():cuda():forward(x)")
    assert lua.eval("torch.uniform() == first")


def test_a_file_has_cudas_classes_only_where_cutorch_is_loaded(lua):
    lua.execute("torch.save('x.t7', x[2])")
    assert lua.eval("torch.load('x.t7'):type()") == "torch.CudaTensor"
    assert t7.load("x.t7").tolist() == [4, 5, 6]
    assert b"Cuda" not in t7.serialize(t7.load("x.t7"))
    with t7.lua.Runtime() as other:
        assert other.eval("torch.load('x.t7'):type(), torch.type(...)", lua.globals.x) == ("torch.FloatTensor",) * 2


def test_a_converted_model_gives_the_same_in_both_languages(lua):
    lua.execute("""
        local m = nn.Sequential():add(nn.SpatialConvolutionMM(1, 2, 2, 2)):add(nn.ReLU()):add(nn.SpatialCrossMapLRN(3))
        m:add(cudnn.SpatialAveragePooling(2, 1))
        m = nn.DataParallelTable(1):add(cudnn.convert(m, cudnn):cuda(), {1}):evaluate()
        y = m:forward(host:view(1, 1, 2, 3))
        torch.save('m.t7', m)
        back = cudnn.convert(m:get(1), nn):float()
    """)
    input = lua.globals.host.view(1, 1, 2, 3)
    assert_close(t7.load("m.t7").forward(input), lua.globals.y)
    assert_close(lua.eval("back:forward(...)", input), lua.globals.y)
    assert lua.eval("torch.type(back:get(4))") == "nn.SpatialAveragePooling"


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("torch.gather(x, 2, C{{1}, {3}})", [[1], [6]]),
        ("torch.gather(C(), x, 2, C{{1}, {3}})", [[1], [6]]),
        ("x:scatter(2, C{{1}, {3}}, 0)", [[0, 2, 3], [4, 5, 0]]),
        ("torch.maskedSelect(x, x:gt(4):cuda())", [5, 6]),
        ("select(2, torch.max(C(), C(), x, 2))", [[3], [3]]),
        ("select(2, C():min(C(), x, 2))", [[1], [1]]),
        ("select(2, torch.sort(C(), C(), x[1], true))", [3, 2, 1]),
        ("select(2, torch.topk(C(), C(), x, 1, 2, true))", [[3], [3]]),
        ("torch.multinomial(C(), C{0, 1, 0}, 1)", [2]),
        ("x:cmul(x:gt(4))", [[0, 0, 0], [0, 5, 6]]),
        ("torch.cmul(x:gt(4), x / 2)", [[0, 0, 0], [0, 2.5, 3]]),
        ("C{{1}, {2.5}} - select(2, x:max(2))", [[-2], [-0.5]]),
        ("select(2, x:max(2)):eq(C{{3}, {3.5}}):cuda()", [[1], [0]]),
    ],
)
def test_indices_and_masks_may_be_floats(lua, expression, expected):
    name, result = lua.execute(f"local C = torch.CudaTensor; local y = {expression}; return y:type(), y")
    assert (name, result.tolist()) == ("torch.CudaTensor", expected)


def test_float_indices_go_into_the_given_tensor(lua):
    assert lua.execute("local i = x.new(); torch.max(x.new(), i, x, 1); return i").tolist() == [[2, 2, 2]]


@pytest.mark.parametrize("call", ["x:gt(2):cmul(x)", "host:cmul(host:gt(2))", "torch.gather(host, 1, host)"])
def test_a_mask_never_loses_fractions_and_the_host_stays_strict(lua, call):
    with pytest.raises(t7.LuaError, match=r"does not mix|no form of"):
        lua.execute(call)


def test_half_precision_computes_in_single(lua):
    lua.execute("m = nn.Linear(3, 2):cuda(); want = m:forward(x):clone(); m:type('torch.CudaHalfTensor')")
    for input in ("host:cudaHalf()", "torch.CudaHalfTensor(2, 3):copy(host)"):
        assert_close(lua.eval(f"m:forward({input})"), lua.globals.want)


def test_the_cross_entropy_of_a_volume_is_that_of_its_voxels(lua):
    lua.execute("""
        local scores, labels = torch.randn(1, 3, 2, 2, 2):cuda(), torch.Tensor(1, 2, 2, 2):random(3):cuda()
        loss, gradient = cudnn.VolumetricCrossEntropyCriterion():cuda()(scores, labels)
        flat_loss, flat_gradient = nn.CrossEntropyCriterion():cuda()(scores:view(3, 8):t(), labels:view(8))
    """)
    assert lua.globals.loss == pytest.approx(lua.globals.flat_loss, rel=1e-5)
    assert_close(lua.globals.gradient.view(3, 8).t(), lua.globals.flat_gradient)
