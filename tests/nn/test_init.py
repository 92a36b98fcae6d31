import math

import numpy as np
import pytest

import torch7rs as t7
from torch7rs import nn
from torch7rs.nn import init


def test_fills_are_in_place():
    x = t7.FloatTensor(3, 2).t()
    assert init.constant(x, 2.5) is x and x.eq(2.5).all()
    assert init.ones(x) is x and x.eq(1).all()
    assert init.eye(x) is x and x.tolist() == np.eye(2, 3).tolist()
    assert init.zeros(x) is x and x.eq(0).all()


def test_dirac_makes_a_convolution_pass_its_planes_on():
    t7.manualSeed(0)
    convolution, image = nn.SpatialConvolution(2, 3, 3, 5, 1, 1, 1, 2), t7.randn(2, 4, 6)
    init.dirac(convolution.weight)
    init.zeros(convolution.bias)
    np.testing.assert_allclose(convolution.forward(image).numpy(), np.vstack([image.numpy(), np.zeros((1, 4, 6))]))
    assert init.dirac(t7.ones(4, 2, 1), groups=2).view(4, 2).tolist() == [[1, 0], [0, 1]] * 2


# The weight below has a fan-in of 3 * 5 and a fan-out of 4 * 5.
@pytest.mark.parametrize(
    ("function", "options", "distribution", "parameters"),
    [
        (init.uniform, {"a": -2, "b": 3}, "uniform", (-2, 3)),
        (init.normal, {"mean": 1, "std": 2}, "normal", (1, 2)),
        (init.xavier_uniform, {"gain": 2}, "uniform", (-2 * math.sqrt(6 / 35), 2 * math.sqrt(6 / 35))),
        (init.xavier_normal, {}, "normal", (0, math.sqrt(2 / 35))),
        (init.kaiming_uniform, {"a": 1}, "uniform", (-math.sqrt(3 / 15), math.sqrt(3 / 15))),
        (init.kaiming_normal, {}, "normal", (0, math.sqrt(2 / 15))),
        (init.kaiming_normal, {"mode": "fan_out", "nonlinearity": "tanh"}, "normal", (0, 5 / 3 / math.sqrt(20))),
    ],
)
def test_random_fills_draw_from_the_seeded_stream(function, options, distribution, parameters):
    t7.manualSeed(3)
    weight = function(t7.Tensor(4, 3, 5), **options)
    t7.manualSeed(3)
    np.testing.assert_allclose(weight.numpy(), getattr(t7.Tensor(4, 3, 5), distribution)(*parameters).numpy())


@pytest.mark.parametrize("shape", [(4, 4), (3, 2, 4), (9, 2), (1, 3)])
def test_orthogonal(shape):
    t7.manualSeed(0)
    matrix = init.orthogonal(t7.FloatTensor(*shape), gain=2).numpy().reshape(shape[0], -1)
    np.testing.assert_allclose(np.linalg.svd(matrix, compute_uv=False), 2, rtol=1e-5)


def test_orthogonal_favours_neither_sign():
    t7.manualSeed(0)
    assert 30 < sum(init.orthogonal(t7.Tensor(2, 2))[0, 0] > 0 for _ in range(100)) < 70


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: init.eye(t7.ones(3)), "matrix"),
        (lambda: init.dirac(t7.ones(3, 3)), "3, 4 or 5 dimensions"),
        (lambda: init.dirac(t7.ones(3, 3, 3), 2), "groups"),
        (lambda: init.xavier_normal(t7.ones(3)), "at least 2 dimensions"),
        (lambda: init.kaiming_normal(t7.ones(3, 3), mode="fan"), "fan_in"),
        (lambda: init.calculate_gain("swish"), "unknown nonlinearity"),
    ],
)
def test_refusals(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()
