"""`nn.compile` predicts as the model does, whatever the engine's plan fuses and whichever method it picks."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import torch7rs as t7
from support.exports import arrays, assert_agrees, predicted, single
from support.networks import random_network
from support.recurrent_cases import chain
from torch7rs import nn
from torch7rs.graph._running import planning


def residual(*body, shortcut=None):
    return chain(nn.ConcatTable().add(chain(*body)).add(shortcut or nn.Identity()), nn.CAddTable())


def conv(planes, filters, size=3, stride=1, pad=None):
    pad = size // 2 if pad is None else pad
    return nn.SpatialConvolution(planes, filters, size, size, stride, stride, pad, pad)


def batch_norm(planes, kind=nn.SpatialBatchNormalization):
    layer = kind(planes)
    layer.running_mean.normal(0, 0.2)
    layer.running_var.uniform(0.5, 2)
    layer.bias.normal()
    return layer


def prelu(planes):
    layer = nn.PReLU(planes)
    layer.weight.uniform(-1, 1)
    return layer


def relative_error(found, wanted):
    assert found.shape == wanted.shape
    return np.linalg.norm(np.asarray(found, float) - wanted.numpy()) / np.linalg.norm(wanted.numpy())


def assert_predicts(model, x, tolerance=1e-5):
    wanted = model.evaluate().forward(x.clone())
    given, compiled = x.float(), nn.compile(model.clone().float())
    before = given.clone()
    found = compiled(given)
    assert relative_error(found, wanted) < tolerance
    assert found.isContiguous() and t7.equal(given, before)


# Each takes images with so many planes, and keeps that number.
AFTER_A_CONVOLUTION = {
    "batch normalisation": batch_norm,
    "instance normalisation": lambda planes: nn.InstanceNormalization(planes),
    "rectifier": lambda planes: nn.ReLU(True),
    "leaky rectifier": lambda planes: nn.LeakyReLU(0.2),
    "learned slopes": prelu,
    "clamp": lambda planes: nn.HardTanh(-0.3, 0.4),
    "tanh": lambda planes: nn.Tanh(),
    "softmax": lambda planes: nn.SpatialSoftMax(),
    "scaling": lambda planes: chain(nn.MulConstant(-3), nn.AddConstant(0.5)),
    "residual": lambda planes: residual(conv(planes, planes), batch_norm(planes)),
    "two residuals": lambda planes: residual(conv(planes, planes), shortcut=conv(planes, planes, 1)),
    "doubling": lambda planes: residual(nn.Identity()),
    "cropped residual": lambda planes: residual(conv(planes, planes, pad=0), shortcut=nn.ShaveImage(1)),
    "reflected": lambda planes: chain(nn.SpatialReflectionPadding(2, 2, 1, 1), conv(planes, planes, pad=0)),
    "replicated": lambda planes: chain(nn.SpatialReplicationPadding(1, 1, 1, 1), conv(planes, planes, pad=0)),
    "max pooling": lambda planes: nn.SpatialMaxPooling(3, 3, 2, 2, 1, 1).ceil(),
    "average pooling": lambda planes: nn.SpatialAveragePooling(3, 3, 2, 2, 1, 1).ceil(),
    "average inside": lambda planes: nn.SpatialAveragePooling(3, 3, 1, 1, 1, 1).setCountExcludePad(),
    "upsampling": lambda planes: nn.SpatialUpSamplingNearest(2),
    "full convolution": lambda planes: nn.SpatialFullConvolution(planes, planes, 3, 3, 2, 2, 1, 1, 1, 1),
    "branches": lambda planes: nn.Concat(2).add(conv(planes, 2, 1)).add(conv(planes, planes - 2)),
}


@pytest.mark.parametrize("first", AFTER_A_CONVOLUTION)
@pytest.mark.parametrize("planes", [3, 19])
def test_each_layer_between_convolutions_and_on_the_input(first, planes):
    layer = AFTER_A_CONVOLUTION[first]
    assert_predicts(
        chain(layer(planes), conv(planes, planes), layer(planes), conv(planes, 9)), t7.randn(2, planes, 9, 11)
    )


@given(st.lists(st.sampled_from(list(AFTER_A_CONVOLUTION)), min_size=2, max_size=3), st.sampled_from([4, 8, 17]))
def test_any_sequence_of_them(names, planes):
    t7.manualSeed(1)
    layers = [AFTER_A_CONVOLUTION[name](planes) for name in names]
    assert_predicts(chain(conv(3, planes), *layers), t7.randn(1, 3, 12, 13), tolerance=1e-4)


@pytest.mark.parametrize("seed", range(150))
def test_a_random_network_in_either_precision(seed):
    model, input = random_network(seed)
    expected = predicted(model, input)
    assert_agrees(arrays(nn.compile(model)(input)), expected)
    assert_agrees(arrays(nn.compile(model.float())(single(input))), expected)
    t7.graph.lower(model, single(input))  # or else both calls were the model's own pass


@pytest.mark.parametrize("shape", [(30,), (1, 30), (13, 30)])
def test_linear_layers(shape):
    middle = batch_norm(70, nn.BatchNormalization) if len(shape) == 2 else nn.Sigmoid()
    model = chain(nn.Linear(30, 70), middle, nn.ReLU(), residual(nn.Linear(70, 70)), nn.Tanh(), nn.Linear(70, 3))
    assert_predicts(model, t7.randn(*shape))


def test_a_deep_network_on_large_pixels_keeps_its_digits():
    layers = [conv(3, 32), *(layer for _ in range(24) for layer in (conv(32, 32).reset(0.083), nn.ReLU()))]
    assert_predicts(chain(*layers), t7.rand(1, 3, 24, 24).mul(255), tolerance=1e-4)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("make", [lambda: conv(32, 32), lambda: nn.SpatialFullConvolution(32, 32, 4, 4, 2, 2, 1, 1)])
def test_a_value_that_is_not_finite_spreads_only_as_far_as_the_kernel(make, bad):
    layer, x = make(), t7.randn(1, 32, 24, 24)
    x[0, 5, 10, 13] = bad
    wanted, gradient = np.isfinite(layer.forward(x).numpy()), t7.ones(layer.output.shape)
    single = layer.clone().float()
    assert 0 < (~wanted[0, 0]).sum() <= 16
    for predict in (single.forward, nn.compile(single)):
        assert (np.isfinite(predict(x.float()).numpy()) == wanted).all()
    layer.backward(x, gradient)
    single.backward(x.float(), gradient.float())
    assert (np.isfinite(single.gradWeight.numpy()) == np.isfinite(layer.gradWeight.numpy())).all()


def test_the_weights_are_those_at_compiling_and_any_size_runs():
    model = chain(conv(3, 16), nn.ReLU(), conv(16, 16)).float().evaluate()
    compiled, inputs = nn.compile(model), [t7.randn(n % 3 + 1, 3, n, 25 - n).float() for n in range(1, 25)]
    wanted = [model.forward(x).double() for x in inputs]
    model.parameters()[0].zero()
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(compiled, inputs * 2))
    assert max(map(relative_error, found, wanted * 2)) < 1e-5


def test_plans_share_packed_weights_and_take_their_own_along_when_they_go(monkeypatch):
    packed, pack = [], planning.Weights
    monkeypatch.setattr(planning, "Weights", lambda *arguments: packed.append(pack(*arguments)) or packed[-1])
    derives_its_weight = nn.SpatialDepthWiseConvolution(2, 2, 3, 3)
    compiled = nn.compile(chain(conv(2, 2), derives_its_weight).float())
    for width in range(3, 33):
        compiled(t7.zeros(1, 2, 3, width).float())
    assert len(packed) == 1 + 30
    references = [sys.getrefcount(weights) for weights in packed[1:]]
    assert sum(count > min(references) for count in references) == 16


def test_results_share_no_memory():
    x = t7.ones(2, 3).float()
    first, second = nn.compile(nn.ConcatTable().add(nn.Identity()).add(nn.View(6)).float())(x)
    first.zero()
    assert x.sum() == second.sum() == 6


def test_a_layer_without_a_lowering_runs_inside_the_plan_and_its_errors_come_out():
    class Root(nn.Module):
        def updateOutput(self, input):
            if input.max() > 1e6:
                raise OverflowError("too large")
            return t7.abs(input).sqrt()

    model = chain(conv(3, 8), Root(), conv(8, 8))
    assert_predicts(model, t7.randn(1, 3, 5, 6))
    with pytest.raises(OverflowError, match="too large"):
        nn.compile(model.float())(t7.randn(1, 3, 5, 6).mul(1e9).float())


@pytest.mark.parametrize("level", ["baseline", "avx2"])
def test_other_instruction_sets(level):
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "linear_layers or deep or (between and 19)"]
    done = subprocess.run(command, env=os.environ | {"TORCH7RS_SIMD": level}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
