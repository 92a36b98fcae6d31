"""Every backward pass against finite differences of its forward pass."""

import random

import pytest

import torch7rs as t7
from support.nn_cases import COMBINATIONS, IMAGES, LAYERS, LOSSES, ROWS, flat, mapped
from torch7rs import nn

STEP = 1e-6
PROBES = 16  # elements tried in each tensor


def total_variation(x):
    corner = x[..., :-1, :-1]
    return ((corner - x[..., :-1, 1:]) ** 2 + (corner - x[..., 1:, :-1]) ** 2).sum() / 2


# These pass their input on, and send back the gradient of something else: the function given here.
REDIRECTING = {
    "GradientReversal": ((0.5,), ROWS, lambda x, g: -0.5 * x.dot(g)),
    "L1Penalty": ((0.3, True), ROWS, lambda x, g: x.dot(g) + 0.3 * abs(x).mean()),
    "TotalVariation": ((0.2,), IMAGES, lambda x, g: x.dot(g) + 0.2 * total_variation(x)),
    "TVLoss": ((0.2,), IMAGES, lambda x, g: x.dot(g) + 0.2 * total_variation(x)),
    "Clip": ((-9, 9), ROWS, lambda x, g: x.dot(g)),
    "NoiseFill": ((0,), IMAGES, lambda x, g: x.dot(g)),
    "ZeroGrad": ((), ROWS, lambda x, g: 0),
    "DummyGradOutput": ((), ROWS, lambda x, g: 0),
}
# These are random, or their gradient is no derivative or has another form. test_rare_layers.py has them.
APART = "CriterionTable GenNoise IndexLinear Kmeans MaskedSelect SparseLinear"
APART += " SpatialFractionalMaxPooling VolumetricFractionalMaxPooling"
ABSTRACT = {nn.Module, nn.Criterion, nn.Container, nn.AbstractRecurrent, nn.AbstractSequencer}


def assert_is_gradient(gradient, objective, x, tolerance=1e-6):
    assert gradient.shape == x.shape
    elements, slopes = x.view(-1), gradient.contiguous().view(-1)
    for i in random.Random(0).sample(range(len(elements)), min(PROBES, len(elements))):
        middle = elements[i]
        elements[i] = middle + STEP
        above = objective()
        elements[i] = middle - STEP
        below = objective()
        elements[i] = middle
        assert slopes[i] == pytest.approx((above - below) / (2 * STEP), rel=tolerance, abs=tolerance), f"element {i}"


def assert_are_input_gradients(gradInput, objective, input, tolerance):
    for x, gradient in zip(flat(input), flat(gradInput), strict=True):
        if isinstance(x, t7.LongTensor):
            assert gradient.shape == x.shape and gradient.eq(0).all()
        else:
            assert_is_gradient(gradient, objective, x, tolerance)


@pytest.mark.parametrize("mode", ["training", "evaluate"])
@pytest.mark.parametrize("case", LAYERS, ids=lambda case: case.name)
def test_layer(case, mode):
    layer, input, _ = case.make()
    getattr(layer, mode)()

    def forward():
        t7.manualSeed(1)  # the same noise each time
        given = mapped(t7.Tensor.clone, input)  # in-place layers overwrite it
        return given, layer.forward(given)

    gradOutput = mapped(lambda y: t7.randn(y.shape), forward()[1])

    def objective():
        return sum(y.dot(g) for y, g in zip(flat(forward()[1]), flat(gradOutput), strict=True))

    layer.zeroGradParameters()
    layer.backward(forward()[0], gradOutput, 0.25)
    gradInput = layer.backward(forward()[0], gradOutput, 0.75)  # scaled gradients add up
    assert_are_input_gradients(gradInput, objective, input, case.tolerance)
    for parameter, gradient in zip(layer.parameters(), layer.gradParameters(), strict=True):
        assert_is_gradient(gradient, objective, parameter, case.tolerance)


@pytest.mark.parametrize("name", REDIRECTING)
def test_layer_that_redirects_its_gradient(name):
    arguments, shape, objective = REDIRECTING[name]
    t7.manualSeed(7)
    layer, x, gradOutput = getattr(nn, name)(*arguments), t7.randn(*shape), t7.randn(*shape)
    assert layer.forward(x).equal(x)
    assert_is_gradient(layer.backward(x, gradOutput), lambda: objective(x, gradOutput), x)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("case", LOSSES, ids=lambda case: case.name)
def test_criterion(case, reduction):
    criterion, input, target = case.make()
    criterion.reduction = reduction

    def objective():
        loss = criterion.forward(input, target)
        return loss.sum() if reduction == "none" else loss

    assert_are_input_gradients(criterion.backward(input, target), objective, input, case.tolerance)


@pytest.mark.parametrize("case", COMBINATIONS, ids=lambda case: case.name)
def test_combined_criterions(case):
    criterion, input, target = case.make()
    gradInput = criterion.backward(input, target)
    assert_are_input_gradients(gradInput, lambda: criterion.forward(input, target), input, case.tolerance)


def test_every_exported_class_has_a_case():
    exported = {getattr(nn, name) for name in nn.__all__}
    wanted = {cls for cls in exported if isinstance(cls, type) and issubclass(cls, nn.Module | nn.Criterion)}
    covered = {type(case.build()) for case in LOSSES + COMBINATIONS} | {getattr(nn, name) for name in REDIRECTING}
    covered |= {getattr(nn, name) for name in APART.split()}
    for case in LAYERS:
        layer = case.build()
        covered |= {type(module) for module in layer.listModules() if type(module).__name__ in case.name}
    assert sorted(cls.__name__ for cls in wanted - covered - ABSTRACT) == []
