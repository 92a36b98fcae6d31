from pathlib import Path

import pytest
import safetensors.numpy

import torch7rs as t7
from torch7rs import nn
from torch7rs.testing import assert_close


def as_cudnn(layer, name=None, **changes):
    fields = {key: value for key, value in {**t7.fields(layer), **changes}.items() if value is not None}
    name = name or t7.typename(layer).removeprefix("nn.")
    return t7.Object(f"cudnn.{name}", fields | {"_type": "torch.CudaTensor"}, t7.version(layer))


def sequence(*layers):
    return t7.Object("nn.Sequential", {"modules": list(layers)})


@pytest.mark.parametrize(("target", "load"), [("w.safetensors", safetensors.numpy.load_file), ("w.t7", t7.load)])
def test_weights_load_back_as_a_state_dict(cli, target, load):
    def new():
        return nn.Sequential().add(nn.Linear(3, 4)).add(nn.BatchNormalization(4))

    model, twin = new(), new()
    model.forward(t7.randn(5, 3))
    t7.save("a.t7", {"model": model, "state": {"momentum": t7.ones(9)}})
    cli("convert", "a.t7", target, "--weights")
    twin.load_state_dict(load(target))
    assert_close(twin.state_dict(), model.state_dict())


def test_weights_are_rescued_from_a_class_that_we_lack(cli):
    weight = t7.range(1, 6).view(2, 3).t()
    layer = t7.Object("nn.Exotic", {"weight": weight, "gradWeight": t7.zeros(3, 2), "output": t7.ones(2)})
    t7.save("a.t7", sequence(layer))
    assert "lacks nn.Exotic" in cli("convert", "a.t7", "w.safetensors", "--weights").err
    rescued = safetensors.numpy.load_file("w.safetensors")
    assert {name: array.tolist() for name, array in rescued.items()} == {"modules.0.weight": weight.tolist()}


def test_a_key_leaves_the_rest_of_a_storage_behind(cli):
    both = t7.range(1, 6)
    t7.save("a.t7", {"public": both[:2], "private": both[2:]})
    cli("convert", "a.t7", "b.t7", "--key", "public")
    assert t7.load("b.t7").storage().tolist() == [1, 2]


GPU_MODELS = {
    "groups": lambda: as_cudnn(nn.SpatialConvolution(2, 6, 3, 3), nInputPlane=4, groups=2),
    "full groups": lambda: as_cudnn(nn.SpatialFullConvolution(4, 3, 3, 3), nOutputPlane=6, bias=t7.randn(6), groups=2),
    "average": lambda: as_cudnn(nn.SpatialAveragePooling(3, 3, 1, 1, 1, 1), divide=None, count_include_pad=None),
    "average inside": lambda: as_cudnn(
        nn.SpatialAveragePooling(3, 3, 1, 1, 1, 1), divide=None, mode="CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING"
    ),
    "clipped": lambda: as_cudnn(nn.Identity(), "ClippedReLU", ceiling=0.5),
    "temporal": lambda: sequence(
        nn.View(-1, 20, 5), as_cudnn(nn.TemporalConvolution(5, 2, 3), kW=5, kH=3, dH=2, padH=1)
    ),
    "classifier": lambda: sequence(
        as_cudnn(nn.SpatialBatchNormalization(4)),
        as_cudnn(nn.ReLU(), threshold=None, val=None),
        as_cudnn(nn.SpatialMaxPooling(2, 2)),
        nn.View(-1, 16),
        as_cudnn(nn.LogSoftMax()),
    ),
    "wrappers": lambda: nn.DataParallelTable(1).add(nn.GPU(nn.SpatialConvolution(4, 2, 1, 1), 1)),
}


@pytest.mark.parametrize("build", GPU_MODELS.values(), ids=GPU_MODELS)
def test_cpu_gives_plain_nn_that_computes_the_same(cli, build):
    model = build()
    t7.save("gpu.t7", {"model": model, "again": model, "epoch": 2})
    cli("convert", "gpu.t7", "cpu.t7", "--cpu")
    assert not any(word in Path("cpu.t7").read_bytes() for word in (b"cudnn", b"Cuda", b"GPU", b"Parallel", b"groups"))
    before, after, x = t7.load("gpu.t7"), t7.load("cpu.t7"), t7.randn(2, 4, 5, 5)
    assert after.epoch == 2 and after.again is after.model
    assert_close(after.model.double().evaluate().forward(x), before.model.double().evaluate().forward(x))


def test_cpu_refuses_a_softmax_that_nn_would_take_over_other_values(cli):
    t7.save("gpu.t7", sequence(nn.SpatialConvolution(1, 2, 1, 1), as_cudnn(nn.SoftMax())))
    assert "cudnn.SoftMax" in cli("convert", "gpu.t7", "cpu.t7", "--cpu", code=1).err
    assert not Path("cpu.t7").exists()


@pytest.mark.parametrize("command", ["convert a.t7 a.npz --weights", "inspect a.t7 --input 1x2"])
def test_a_model_that_repeats_itself_past_the_limit_is_refused(cli, command):
    model = nn.Linear(2, 2)
    for _ in range(40):
        model = nn.Sequential(model, model)
    t7.save("a.t7", model)
    assert f"{2**41 - 1:,} layers" in cli(*command.split(), code=1).err
