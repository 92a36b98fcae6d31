"""What a file may hold besides weights: a mode, functions of its own, and other versions of a class."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import torch7rs as t7
from support.nn_cases import filled, unpooled
from torch7rs import nn
from torch7rs._serial.bytecode import is_empty
from torch7rs.testing import assert_close

# `function() end`, stripped: from LuaJIT 2.0 and 2.1, and from 2.0 on a big-endian machine.
EMPTY = [
    bytes.fromhex(dump)
    for dump in (
        "1b4c4a0102 0b 00000100000001 47000100 00",
        "1b4c4a020a 0b 00000100000001 4b000100 00",
        "1b4c4a0103 0b 00000100000001 00010047 00",
    )
]


def loaded(model):
    return t7.deserialize(t7.serialize(model))


def dumped(source, strip=False):
    lua = t7.lua.Runtime()
    return bytes(lua.eval(f"torch.ByteTensor{{string.dump({source}, {str(strip).lower()}):byte(1, -1)}}").tolist())


@pytest.mark.parametrize("layer", [nn.Dropout, nn.RReLU, lambda: nn.BatchNormalization(3)])
def test_a_model_saved_while_training_waits_for_a_mode(layer):
    built, x = filled(nn.Sequential(), nn.ReLU(True), layer()), t7.randn(4, 3)
    model, given = loaded(built), x.clone()
    saved = t7.serialize(model)
    for waiting in (model, model.clone(), pickle.loads(pickle.dumps(model)), model[:2]):
        with pytest.raises(ValueError, match=r"at modules\[1\]: .*evaluate\(\).*training\(\)"):
            waiting(given)
    with pytest.raises(ValueError, match="training mode"):
        model[1].updateOutput(given)
    assert given.equal(x) and t7.serialize(model) == saved
    for ready in (built, built.clone(), model.clone().training(), model.evaluate(), loaded(model)):
        assert ready(x.clone()).shape == x.shape


def test_the_mode_is_not_asked_for_where_it_makes_no_difference():
    model = filled(nn.Sequential(), nn.Linear(3, 3), nn.Dropout(0), nn.Dropout(0.5, stochasticInference=True))
    assert loaded(model.training())(t7.ones(3)).shape == (3,)


def test_an_unknown_class_is_named_before_anything_runs():
    model, x = filled(nn.Sequential(), nn.ReLU(True), t7.Object("nn.Odd")), t7.Tensor([-1])
    with pytest.raises(NotImplementedError, match=r"nn.Odd at modules\[1\]"):
        model(x)
    assert x.item() == -1


@pytest.mark.parametrize("strip", [False, True])
def test_which_functions_are_empty(strip):
    for source in ("function() end", "function(self, x, ...) return end", "function(self) return nil end"):
        assert is_empty(dumped(source, strip)), source
    for body in ("return x", "return true", "print(x)", "local y; return x", "return function() end", "return ..."):
        assert not is_empty(dumped(f"function(x, ...) {body} end", strip)), body


def test_damaged_bytecode_is_not_empty():
    assert not any(is_empty(dump[:length]) for dump in EMPTY for length in range(len(dump)))


@pytest.mark.parametrize("bytecode", EMPTY)
@pytest.mark.parametrize("frozen", [lambda: nn.Linear(3, 3), lambda: nn.Sequential().add(nn.Linear(3, 3))])
def test_an_empty_function_freezes_a_layer(bytecode, frozen):
    model, x = filled(nn.Sequential(), nn.Linear(3, 3), frozen()), t7.ones(3)
    model[1]["accGradParameters"] = t7.LuaFunction(bytecode)
    model = loaded(model)
    model.backward(x, model(x))
    assert [bool(gradient.ne(0).any()) for gradient in model.gradParameters()] == [True, True, False, False]


def test_other_empty_methods_are_honoured():
    model = filled(nn.Sequential(), nn.Linear(3, 300), nn.Dropout())
    model[0]["parameters"] = model[1]["evaluate"] = t7.LuaFunction(EMPTY[0])
    model = loaded(model).evaluate()
    assert model.parameters() == model.gradParameters() == []
    assert model(t7.ones(3)).eq(0).any()


@pytest.mark.parametrize("method", ["updateOutput", "updateGradInput", "accGradParameters", "backward"])
@pytest.mark.parametrize("function", [lambda: t7.LuaFunction(dumped("function(self, x) return x end")), lambda: loaded])
def test_any_other_function_is_refused(method, function):
    model, x = filled(nn.Sequential(), nn.Linear(3, 3)), t7.ones(3)
    model[0][method] = function()
    with pytest.raises(NotImplementedError, match=rf"nn.Linear at modules\[0\]: .*'{method}'"):
        model.backward(x, model(x))
    del model[0][method]
    assert model.backward(x, model(x)).shape == (3,)


def test_backward_calls_a_container_subclass():
    class Doubling(nn.Decorator):
        def updateGradInput(self, input, gradOutput):
            return super().updateGradInput(input, gradOutput) * 2

    model, x = nn.Sequential().add(Doubling(nn.Identity())), t7.ones(1)
    assert model.backward(x, model(x)).item() == 2


def test_one_picture_is_normalised_by_its_own_statistics():
    x = t7.randn(1, 2, 4, 4).add(5)
    expected = nn.InstanceNormalization(2, affine=False)(x)
    assert_close(nn.SpatialBatchNormalization(2, affine=False)(x), expected)
    assert_close(expected.view(2, -1).mean(1), t7.zeros(2, 1), atol=1e-12)


def test_a_disabled_instance_normalisation_does_nothing():
    layer, x = nn.InstanceNormalization(2, disabled=True), t7.randn(2, 3, 3)
    assert layer(x).equal(x) and layer.backward(x, x).equal(x) and not layer.gradWeight.ne(0).any()


@pytest.mark.parametrize(("shape", "samples"), [((4,), 1), ((2, 4), 2), ((2, 3, 4), 1), ((2, 3, 2, 2), 2)])
def test_cudnns_softmax_covers_a_sample(shape, samples):
    x = t7.randn(*shape)
    expected = nn.SoftMax()(x.view(samples, -1)).view(*shape)
    assert_close(loaded(t7.Object("cudnn.SoftMax"))(x), expected)
    assert_close(loaded(t7.Object("cudnn.LogSoftMax"))(x), expected.log())


def test_an_early_subsampling_runs_and_flattens():
    layer, x = nn.SpatialSubSampling(3, 2, 2, 2, 2), t7.randn(3, 4, 4)
    layer.weight, layer.bias = t7.full((3, 2, 2), 0.25), t7.zeros(3)
    assert_close(layer(x), nn.SpatialAveragePooling(2, 2, 2, 2)(x))
    assert_close(layer(x.float()).double(), layer(x), atol=1e-6)
    assert layer.backward(x, layer.output).shape == x.shape and len(layer.getParameters()[1]) == 15


def test_nan_is_passed_on():
    x = t7.Tensor([[[float("nan"), 1]]])
    for layer in (nn.ReLU(), nn.Threshold(), nn.HardTanh(), nn.LeakyReLU(), nn.SpatialMaxPooling(2, 1)):
        assert layer(x).ne(layer.output)[0, 0, 0], layer


def test_threads_can_share_a_model_that_unpools():
    model, pictures = unpooled(nn.SpatialMaxPooling(2, 2), nn.SpatialMaxUnpooling), list(t7.randn(32, 4, 64, 64))
    expected = [model(x) for x in pictures]
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(model, pictures)), expected, rtol=0, atol=0)


def test_a_type_checker_refuses_a_misspelt_method(tmp_path):
    pytest.importorskip("mypy")
    script = tmp_path / "script.py"
    script.write_text(
        "import torch7rs as t7\n"
        "model, layer = t7.nn.Sequential(), t7.nn.SpatialConvolution(1, 1, 3, 3)\n"
        "width: int = layer.kW + layer.weight.size(0) + len(model.modules) + t7.load('f').forward(1)\n"
        "model.forwrad(t7.ones(1))\n"
    )
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", str(script)]
    report = subprocess.run(command, capture_output=True, text=True).stdout
    assert report.count("error:") == 1 and "script.py:4: error" in report


def test_saved_gradients_share_no_memory():
    """Torch7 writes into each module's `gradInput`, so one that is another's would spoil its backward pass."""
    model, x = filled(nn.ConcatTable(), nn.SelectTable(1), nn.SelectTable(2)), [t7.ones(2), t7.ones(2)]
    model = filled(nn.Sequential(), model, nn.CAddTable(True))
    expected = model.backward(x, model(x))
    saved = loaded(model)
    storages = [gradient.storage() for module in saved.listModules() for gradient in module.gradInput]
    assert len(set(map(id, storages))) == len(storages) == 10
    assert_close(list(saved.gradInput), expected)
