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
