"""Convolution, pooling and normalisation layers: values, initialisation, and the forms that old and GPU files have."""

from math import sqrt

import numpy as np
import pytest
from scipy import ndimage, signal, special

import torch7rs as t7
from torch7rs import nn
from torch7rs.testing import assert_close


def saved_as(layer, name=None, version=None, **changes):
    """`layer` loaded from a file that gave it another class or other fields. `None` removes a field."""
    fields = {**t7.fields(layer.clone()), **changes}
    return t7.deserialize(t7.serialize(t7.Object(name or t7.typename(layer), fields, version)))


def test_arguments_go_width_first():
    layer, x = nn.SpatialConvolution(2, 1, 3, 2, 2, 1, 1, 0), t7.randn(2, 5, 6)
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1)])
    expected = signal.correlate(padded, np.asarray(layer.weight[0]), "valid")[:, :, ::2] + layer.bias[0]
    assert_close(layer.forward(x), expected)
    assert nn.VolumetricConvolution(1, 1, 1, 3, 2).forward(t7.ones(1, 4, 4, 4)).shape == (1, 4, 3, 2)


def test_a_temporal_filter_covers_whole_frames():
    layer, x = nn.TemporalConvolution(3, 2, 2), t7.randn(4, 3)
    assert_close(layer.forward(x), t7.stack([layer.weight @ x[t : t + 2].view(6) + layer.bias for t in range(3)]))


def test_a_full_convolution_stamps_its_filter():
    layer, x = nn.SpatialFullConvolution(1, 1, 2, 2, 2, 2), t7.randn(1, 3, 2)
    assert_close(layer.forward(x)[0], np.kron(x[0], layer.weight[0, 0]) + layer.bias[0])
    assert layer.forward([x, t7.ones(7, 5)]).shape == (1, 7, 5)


def test_a_full_table_and_repeated_local_filters_are_a_plain_convolution():
    plain, x = nn.SpatialConvolution(2, 3, 3, 2, 2, 1), t7.randn(4, 2, 5, 7)
    mapped, local = (
        nn.SpatialConvolutionMap(nn.tables.full(2, 3), 3, 2, 2, 1),
        nn.SpatialConvolutionLocal(2, 3, 7, 5, 3, 2, 2, 1),
    )
    mapped.weight.copy(plain.weight)
    mapped.bias.copy(plain.bias)
    local.weight[:], local.bias[:] = plain.weight, plain.bias.view(3, 1, 1)
    assert_close([mapped.forward(x), local.forward(x)], [plain.forward(x)] * 2)


def test_a_random_table_gives_each_output_different_inputs():
    rows = np.asarray(nn.tables.random(5, 6, 2)).reshape(6, 2, 2)
    assert rows[:, :, 1].tolist() == [[n, n] for n in range(1, 7)]
    assert all(a != b and {a, b} <= {1, 2, 3, 4, 5} for a, b in rows[:, :, 0])


def test_unpooling_puts_maxima_back():
    pooling = nn.SpatialMaxPooling(2, 2)
    model = t7.deserialize(t7.serialize(nn.Sequential().add(pooling).add(nn.SpatialMaxUnpooling(pooling))))
    assert model.forward(t7.Tensor([[[1, 2, 9], [4, 3, 9]]])).tolist() == [[[0, 0, 0], [4, 0, 0]]]
    assert model.get(0).indices.item() == 4


def test_DepthConcat_centres_smaller_outputs():
    model = nn.DepthConcat(1).add(nn.Identity()).add(nn.Narrow(2, 1, 1))
    assert model.forward(t7.Tensor([[1, 2, 3, 4]])).tolist() == [[1, 2, 3, 4], [0, 1, 0, 0]]


def test_batch_normalization_learns_running_statistics():
    layer, x = nn.SpatialBatchNormalization(3, 1e-3, 0.25, False), t7.randn(4, 3, 2, 2) * 2 + 1
    planes = np.asarray(x).swapaxes(0, 1).reshape(3, -1)
    mean, variance = planes.mean(1), planes.var(1)

    def normalized(mean, variance):
        return (np.asarray(x) - mean[:, None, None]) / np.sqrt(variance[:, None, None] + 1e-3)

    assert_close(layer.forward(x), normalized(mean, variance))
    running = mean / 4, 0.75 + planes.var(1, ddof=1) / 4
    assert_close([layer.running_mean, layer.running_var], list(running))
    assert_close(layer.forward(x[:1, :, :1, :1]), normalized(*running)[:1, :, :1, :1])
    assert_close(layer.evaluate().forward(x), normalized(*running))


def test_instance_normalization_ignores_the_rest_of_the_batch():
    layer, x = nn.InstanceNormalization(2, 0).evaluate(), t7.randn(3, 2, 4, 4)
    y = np.asarray(layer.forward(x))
    assert_close(y.std((2, 3)), np.tile(layer.weight, (3, 1)))
    assert_close(layer.forward(x[1]), y[1])


def test_response_normalization_sums_neighbouring_planes():
    x = t7.randn(6, 2, 2)
    sums = ndimage.uniform_filter1d(np.asarray(x) ** 2, 3, axis=0, mode="constant")
    assert_close(nn.SpatialCrossMapLRN(3, 0.5, 0.75, 2).forward(x), np.asarray(x) / (2 + 0.5 * sums) ** 0.75)


@pytest.mark.parametrize("shape", [(3,), (3, 5)])
def test_contrastive_normalization_is_right_at_the_borders(shape):
    kernel, flat = t7.ones(*shape), t7.full((2, 4, 6), 5.0)
    assert_close(nn.SpatialSubtractiveNormalization(2, kernel).forward(flat), t7.zeros(2, 4, 6), atol=1e-12)
    assert kernel.min() == 1


@pytest.mark.parametrize(
    ("build", "fan_in"),
    [
        (lambda: nn.Linear(5, 2), 5),
        (lambda: nn.SpatialConvolutionMM(2, 3, 4, 5), 40),
        (lambda: nn.VolumetricFullConvolution(2, 3, 2, 3, 1), 12),
        (lambda: nn.TemporalConvolution(4, 2, 3), 12),
        (lambda: nn.SpatialSubSampling(4, 2, 3), 6),
        (lambda: nn.SpatialConvolutionMap(nn.tables.full(2, 3), 3, 3), 18),
    ],
)
def test_weights_and_then_biases_are_drawn_uniformly(build, fan_in):
    t7.manualSeed(5)
    weights, _ = build().getParameters()
    t7.manualSeed(5)
    assert_close(weights, t7.Tensor(len(weights)).uniform(-1 / sqrt(fan_in), 1 / sqrt(fan_in)))


@pytest.mark.parametrize(
    "changes",
    [
        lambda _: {"name": "cudnn.SpatialConvolution", "_type": "torch.CudaTensor", "groups": 1},
        lambda _: {"padding": 1, "padW": None, "padH": None, "dW": None, "dH": None, "_type": None},
        lambda layer: {"weight": layer.weight.view(4, -1), "gradWeight": layer.gradWeight.view(4, -1)},
        lambda _: {"gradWeight": None, "gradBias": None, "gradInput": None},
        lambda _: {"output": t7.ones(9), "gradInput": t7.ones(7, 7), "finput": t7.ones(2)},
    ],
    ids=["cudnn", "old", "matrix", "stripped", "stale"],
)
def test_published_forms_of_a_convolution_train_alike(changes):
    layer, x = nn.SpatialConvolution(2, 4, 3, 3, 1, 1, 1, 1), t7.randn(2, 2, 4, 5)
    twin = saved_as(layer, **changes(layer))
    shape = twin.weight.shape
    for _ in range(2):
        assert_close(twin.backward(x, twin.forward(x)), layer.backward(x, layer.forward(x)))
    assert_close(twin.getParameters()[1], layer.getParameters()[1])
    assert twin.weight.shape == shape


def test_groups_split_the_planes():
    halves, x = [nn.SpatialConvolution(2, 3, 2, 2) for _ in range(2)], t7.randn(4, 3, 3)
    joined = {name: t7.cat([half[name] for half in halves], 0) for name in ("weight", "bias")}
    grouped = saved_as(halves[0], "cudnn.SpatialConvolution", groups=2, nInputPlane=4, nOutputPlane=6, **joined)
    assert_close(grouped.forward(x), t7.cat([halves[0].forward(x[:2]), halves[1].forward(x[2:])], 0))


def test_average_pooling_without_divide_sums_unless_it_is_cudnns():
    layer, x = nn.SpatialAveragePooling(2, 2), t7.ones(1, 2, 2)
    assert saved_as(layer, divide=None).forward(x).item() == 4
    assert saved_as(layer, "cudnn.SpatialAveragePooling", divide=None).forward(x).item() == 1


@pytest.mark.parametrize("shape", [(7, 3), (2, 7, 3)])
def test_cudnns_temporal_convolution_keeps_time_in_its_height(shape):
    layer, x = nn.TemporalConvolution(3, 4, 2, 3), t7.randn(*shape)
    as_image = {"nInputPlane": 1, "nOutputPlane": 4, "kW": 3, "kH": 2, "dW": 1, "dH": 3, "padW": 0, "padH": 1}
    twin = saved_as(layer, "cudnn.TemporalConvolution", groups=1, **as_image)
    padded = nn.Sequential().add(nn.Padding(1, -1, 2)).add(nn.Padding(1, 1, 2)).add(layer)
    assert_close(twin.forward(x), padded.forward(x))
    assert_close(twin.backward(x, twin.output), padded.backward(x, padded.output))
    assert_close(twin.gradParameters(), padded.gradParameters())


def test_cudnns_clipped_relu_stops_at_its_ceiling():
    layer, x = saved_as(nn.Identity(), "cudnn.ClippedReLU", ceiling=20, inplace=False), t7.Tensor([-1, 7, 25])
    assert layer.forward(x).tolist() == [0, 7, 20]
    assert layer.backward(x, t7.ones(3)).tolist() == [0, 1, 0]


@pytest.mark.parametrize("shape", [(3, 2, 2, 4), (2, 3, 2, 2, 4)])
def test_cudnns_volumetric_softmaxes_normalise_the_planes(shape):
    x = t7.randn(*shape)
    for name, reference in ("SoftMax", special.softmax), ("LogSoftMax", special.log_softmax):
        layer = saved_as(nn.Identity(), f"cudnn.Volumetric{name}")
        assert_close(layer.forward(x), reference(np.asarray(x), axis=-4))


def test_an_old_batch_normalization_trains_in_its_own_layout():
    layer, x = nn.BatchNormalization(3), t7.randn(6, 3)
    old = saved_as(layer, version=1, running_var=None, running_std=(layer.running_var + layer.eps) ** -0.5).training()
    assert_close(old.forward(x), layer.forward(x))
    assert_close(old.evaluate().forward(x), layer.evaluate().forward(x))
    assert "running_var" not in old and t7.version(old) == 1


def test_device_wrappers_run_their_first_module():
    layer, x = nn.Linear(3, 2), t7.randn(4, 3)
    replicated = nn.DataParallelTable(1).add(layer, 1).add(nn.Linear(3, 2), 2)
    for wrapper in (saved_as(replicated), saved_as(replicated, version=3), saved_as(nn.GPU(layer, 2))):
        assert_close(wrapper.forward(x), layer.forward(x))
        assert_close(wrapper.parameters(), layer.parameters())


@pytest.mark.parametrize(
    ("build", "changes"),
    [
        (lambda: nn.SpatialConvolution(2, 3, 3, 2), {"kW": 2, "kH": 3}),
        (lambda: nn.SpatialConvolution(2, 3, 3, 2), {"nOutputPlane": 4}),
        (lambda: nn.SpatialConvolution(2, 3, 3, 2), {"dW": 0}),
        (lambda: nn.SpatialConvolution(2, 3, 3, 2), {"groups": 0}),
        (lambda: nn.SpatialConvolutionMM(2, 3, 3, 2), {"kH": 3}),
        (lambda: nn.SpatialFullConvolution(2, 3, 3, 2), {"adjW": 5}),
        (lambda: nn.SpatialConvolutionMap(nn.tables.full(2, 3), 2, 2), {"nOutputPlane": 2}),
        (lambda: nn.SpatialConvolutionLocal(2, 3, 4, 4, 2, 2), {"dW": 2}),
        (lambda: nn.SpatialMaxPooling(2, 2), {"kW": -1}),
        (lambda: nn.SpatialBatchNormalization(2), {"running_var": None}),
    ],
)
def test_fields_that_contradict_each_other_are_an_error(build, changes):
    layer = build()
    with pytest.raises(ValueError, match=rf"^{t7.typename(layer)}: "):
        saved_as(layer, **changes).forward(t7.ones(2, 2, 4, 4))


def test_a_wrong_image_is_told_what_would_fit():
    with pytest.raises(ValueError, match=r"\(3, H, W\) or \(N, 3, H, W\), got \(8, 8, 3\)"):
        nn.SpatialConvolution(3, 4, 3, 3).forward(t7.ones(8, 8, 3))
    with pytest.raises(ValueError, match=r"\(N, 3\) when training, got \(3,\)"):
        nn.BatchNormalization(3).forward(t7.ones(3))
