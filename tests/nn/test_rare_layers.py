"""Layers that the sweeps cannot cover: random ones, sparse ones, and those whose gradient is no derivative."""

import colorsys

import numpy as np
import pytest

import torch7rs as t7
from support.nn_cases import filled
from torch7rs import nn, optim
from torch7rs.testing import assert_close

KEYS, VALUES = [[1, 4], [2, 4, 5]], [[2.0, -1.0], [0.5, 3.0, 1.0]]
DENSE = [[2, 0, 0, -1, 0], [0, 0.5, 0, 3, 1]]


def sparse_inputs():
    keys, values = [t7.LongTensor(row) for row in KEYS], [t7.Tensor(row) for row in VALUES]
    yield nn.SparseLinear(5, 3), [t7.Tensor([k, v]).t() for k, v in zip(KEYS, VALUES, strict=True)]
    yield nn.SparseLinear(5, 3), t7.Tensor([[[1, 2], [4, -1], [0, 0]], [[2, 0.5], [4, 3], [5, 1]]])
    yield nn.IndexLinear(5, 3).reset(), [keys, values]
    yield nn.IndexLinear(5, 3).reset(), [t7.cat(keys), t7.cat(values), t7.LongTensor([2, 3])]


@pytest.mark.parametrize(("layer", "input"), list(sparse_inputs()))
def test_a_sparse_layer_is_a_linear_one(layer, input):
    def as_linear(weight):
        return weight.t() if isinstance(layer, nn.IndexLinear) else weight

    dense, x, gradOutput = nn.Linear(5, 3), t7.Tensor(DENSE), t7.randn(2, 3)
    dense.load_state_dict({"weight": as_linear(layer.weight), "bias": layer.bias})
    assert_close(layer(input), dense(x))
    assert_close(nn.compile(layer)(input), dense(x))
    layer.backward(input, gradOutput), dense.backward(x, gradOutput)
    assert_close([as_linear(layer.gradWeight), layer.gradBias], dense.gradParameters())


def test_IndexLinear_learns_the_range_of_each_key():
    layer, keys = nn.IndexLinear(2, 1, normalize=True), t7.LongTensor([1, 2])
    layer.weight[:, 4] = t7.Tensor([1, 10])
    assert layer.training()([keys, t7.Tensor([4, -2])]).item() == 1 - 10
    for run in (layer.evaluate(), nn.compile(layer)):
        assert run([keys, t7.Tensor([1, 5])]).item() == 0.25 + 10


@pytest.mark.parametrize(
    ("layer", "shape", "pooled"),
    [
        (lambda: nn.SpatialFractionalMaxPooling(2, 3, 4, 3), (2, 2, 7, 9), (2, 2, 3, 4)),
        (lambda: nn.VolumetricFractionalMaxPooling(2, 2, 2, 0.5, 0.4, 0.7), (2, 6, 5, 4), (2, 4, 2, 2)),
    ],
)
def test_fractional_pooling_routes_gradients_to_its_maxima(layer, shape, pooled):
    layer, x = layer().fixPoolingRegions(), t7.randn(*shape)
    y, gradOutput = layer(x), t7.randn(*pooled)
    assert y.shape == pooled and layer(x).equal(y) and nn.compile(layer)(x).equal(y)
    assert layer.backward(x, gradOutput).dot(x) == pytest.approx(gradOutput.dot(y))
    assert any(not layer.fixPoolingRegions(False)(x).equal(y) for _ in range(20))


def test_kmeans_moves_centres_to_their_means():
    t7.manualSeed(1)
    layer, x = nn.Kmeans(2, 1), t7.Tensor([[0], [1], [10], [13]])
    layer.initKmeansPlus(x)
    layer.backward(x, layer(x))
    layer.updateParameters(1)
    assert sorted(layer.weight.view(-1).tolist()) == pytest.approx([0.5, 11.5])
    first, second, third, _ = layer(x).tolist()
    assert first == second == 3 - third and layer.loss == pytest.approx(5)


def test_masked_selection():
    layer, input = nn.MaskedSelect(), [t7.Tensor([5, 6, 7]), t7.ByteTensor([1, 0, 1])]
    assert layer(input).tolist() == [5, 7] and layer.backward(input, t7.Tensor([1, 2]))[0].tolist() == [1, 0, 2]


def test_a_criterion_as_a_module():
    layer, input = nn.CriterionTable(nn.MSECriterion()), [t7.Tensor([1, 3]), t7.Tensor([1, 1])]
    assert layer(input) == 2 and layer.backward(input, None)[0].tolist() == [0, 2]


def test_noise_has_the_size_of_the_input():
    t7.manualSeed(1)
    x = t7.full((2, 3, 30, 30), 7.0)
    noise, mixed = nn.GenNoise(2)(x), nn.NoiseFill(1)(x)
    assert noise.shape == (2, 2, 30, 30) and noise.std() == pytest.approx(1, abs=0.05)
    assert mixed[:, :2].eq(7).all() and mixed[:, 2].mean() == pytest.approx(0.5, abs=0.05)
    early = t7.deserialize(t7.serialize(t7.Object("nn.GenNoise")))(t7.cat([x, x], 1))
    assert early[:, 3:].eq(7).all() and early[:, :3].mean() == pytest.approx(0.5, abs=0.05)


def test_waifu2xs_layers():
    a, b, ones = t7.Tensor([[-1, 2]]), t7.Tensor([[3, 6]]), t7.ones(1, 2)
    assert nn.w2nn.InplaceClip01()(a.clone()).tolist() == [[0, 1]]
    assert nn.w2nn.GradWeight(3).backward(a, ones).tolist() == [[3, 3]]
    shake, auxiliary = nn.w2nn.ShakeShakeTable(), nn.w2nn.AuxiliaryLossTable(2)
    assert_close(shake([a, b]), 2 * a + 8 * shake.alpha.item())
    assert_close(sum(shake.backward([a, b], ones)), ones)
    assert_close([shake.evaluate()([a, b]), auxiliary([a, b]), *auxiliary.training()([a, b])], [a + b, b, a, b])
    first_leaky = t7.deserialize(t7.serialize(t7.Object("nn.LeakyReLU", {"negative_scale": 0.5})))
    assert first_leaky(a).tolist() == [[-0.5, 2]]


@pytest.mark.parametrize("space", ["hsv", "hsl"])
def test_colour_spaces(space):
    t7.manualSeed(1)
    image = t7.cat([t7.rand(3, 1, 30), t7.eye(3).view(3, 1, 3), t7.ones(3, 1, 1), t7.zeros(3, 1, 1)], 2)
    convert, order = (colorsys.rgb_to_hsv, [0, 1, 2]) if space == "hsv" else (colorsys.rgb_to_hls, [0, 2, 1])
    converted = nn.SpatialColorTransform(f"rgb2{space}")(image)
    assert_close(converted[:, 0], np.array([convert(*pixel) for pixel in image[:, 0].t().tolist()]).T[order])
    assert_close(nn.SpatialColorTransform(f"{space}2rgb")(converted), image)


def test_region_pooling():
    images, layer = t7.randn(2, 3, 6, 8), nn.inn.ROIPooling(2, 2, 0.5)
    input = [images, t7.Tensor([[2, 1, 5, 13, 13], [1, 41, 41, 49, 49]])]
    y = layer(input)
    assert y[0].equal(nn.SpatialMaxPooling(3, 2)(images[1, :, 2:, :6])) and y[1].eq(0).all()
    assert layer.backward(input, t7.ones_like(y))[0].dot(images) == pytest.approx(y.sum())


def test_a_shielded_module_keeps_its_type():
    model = filled(nn.Sequential(), nn.DontCast(nn.Linear(3, 2), True), nn.Linear(2, 2)).float()
    x = t7.FloatTensor(3)
    assert model[0][0].type() == "torch.DoubleTensor"
    assert model.type() == model.backward(x, model(x)).type() == "torch.FloatTensor"


def test_watchers(capsys):
    with pytest.raises(ValueError, match=r"NaN found in output of module nn.NaN\(log\)"):
        nn.NaN(nn.Log(), "log")(t7.Tensor([-1]))
    with pytest.raises(ValueError, match="NaN found in input"):
        nn.NaN(nn.Abs())(t7.Tensor([float("nan")]))
    layer = nn.Profile(nn.Abs(), 2, "size")
    for _ in range(3):
        layer(t7.ones(1))
    assert capsys.readouterr().out.count("size took") == 1


def test_an_unknown_class_inside_a_part_is_named():
    layer = nn.CriterionTable(nn.MSECriterion())
    layer.criterion = t7.Object("my.Loss")
    assert nn.missing_classes(nn.Sequential().add(layer)) == {"my.Loss": ["modules[0].criterion"]}


@pytest.mark.parametrize("in_lua", [False, True])
@pytest.mark.parametrize("make", [lambda: nn.LinearWeightNorm(3, 2), lambda: nn.WeightNorm(nn.Linear(3, 2))])
def test_a_derived_weight_is_saved_as_the_parameters_now_give_it(make, in_lua, tmp_path):
    model = make().evaluate()
    model.g.mul(3)
    model.v[0, 0] = 5
    if in_lua:
        with t7.lua.Runtime() as lua:
            lua.execute("torch.save(...)", tmp_path / "model.t7", model)
    else:
        t7.save(tmp_path / "model.t7", model)
    saved = t7.load(tmp_path / "model.t7")
    linear = saved.modules[0] if "modules" in saved else saved
    assert_close(linear.weight.t() + linear.bias, model.forward(t7.eye(3)))


def test_a_derived_weight_that_only_rounding_tells_apart_is_saved_as_it_was():
    layer = nn.LinearWeightNorm(3, 2).evaluate()
    weight = layer.weight.mul(1 + 2**-52).clone()
    assert t7.deserialize(t7.serialize(layer)).weight.equal(weight)


def test_an_early_weight_norm_leaves_torch7_no_second_weight_to_trust():
    model = nn.WeightNorm(nn.Linear(3, 2)).evaluate()
    model.weight, model.weightSize = model.modules[0].weight, None
    model.g.mul(3)
    saved = t7.deserialize(t7.serialize(model))
    assert "weight" not in saved and list(saved.weightSize) == [2, 3]


def test_weight_normalisation_trains_through_flat_parameters():
    t7.manualSeed(1)
    model, criterion, x = nn.WeightNorm(nn.Linear(3, 1)), nn.MSECriterion(), t7.randn(20, 3)
    model, target, state = t7.deserialize(t7.serialize(model)), x.sum(1) + 1, {"learningRate": 0.1}
    weights, gradients = model.getParameters()

    def feval(_):
        gradients.zero()
        loss = criterion(model(x), target)
        model.backward(x, criterion.backward(model.output, target))
        return loss, gradients

    assert [optim.sgd(feval, weights, state)[1][0] for _ in range(150)][-1] < 1e-4


def test_the_simplest_trainer():
    t7.manualSeed(1)
    trainer = nn.StochasticGradient(nn.Linear(1, 1), nn.MSECriterion())
    trainer.learningRate, trainer.verbose = 0.2, False
    assert trainer.train([(t7.Tensor([x]), t7.Tensor([2 * x + 1])) for x in (-1, 0, 1)]) < 1e-6
    assert trainer.module.weight.item() == pytest.approx(2, abs=1e-3)


def test_OneHot_takes_a_number_or_a_list():
    assert nn.OneHot(3).forward(2).tolist() == [0, 1, 0]
    assert nn.OneHot(3).forward([3, 1]).tolist() == [[0, 0, 1], [1, 0, 0]]


@pytest.mark.parametrize("count", [1, 2, 5])
def test_CMulTable_gives_each_factor_the_product_of_the_others(count):
    factors = np.arange(3.0 * count).reshape(count, 3)
    gradInput = nn.CMulTable().backward(list(factors), t7.full((3,), 2))
    assert [x.tolist() for x in gradInput] == [(2 * np.delete(factors, i, 0).prod(0)).tolist() for i in range(count)]
