"""The first-order solvers' kernels against NumPy, and the solvers that Python runs in Lua."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import rosen, rosen_der

import torch7rs as t7
from torch7rs import optim


def adam(x, g, s, t):
    s["m"], s["v"] = 0.9 * s["m"] + 0.1 * g, 0.999 * s["v"] + 0.001 * g * g
    return x - 0.1 * np.sqrt(1 - 0.999**t) / (1 - 0.9**t) * s["m"] / (np.sqrt(s["v"]) + 1e-8)


def adamax(x, g, s, t):
    s["m"], s["v"] = 0.9 * s["m"] + 0.1 * g, np.maximum(0.999 * s["v"], abs(g))
    return x - 0.1 / (1 - 0.9**t) * s["m"] / s["v"]


def adagrad(x, g, s, t):
    s["v"] = s["v"] + g * g
    return x - 0.1 * g / (np.sqrt(s["v"]) + 1e-10)


def adadelta(x, g, s, t):
    s["v"] = 0.9 * s["v"] + 0.1 * g * g
    move = np.sqrt((s["m"] + 1e-6) / (s["v"] + 1e-6)) * g
    s["m"] = 0.9 * s["m"] + 0.1 * move * move
    return x - move


def rmsprop(x, g, s, t):
    s["v"] = 0.99 * s["v"] + 0.01 * g * g
    return x - 0.1 * g / (np.sqrt(s["v"]) + 1e-8)


def sgd(x, g, s, t):
    s["m"] = g if t == 1 else 0.9 * s["m"] + 0.1 * g
    return x - 0.1 * s["m"]


def nag(x, g, s, t):
    ahead = x + 0.9 * s["m"]
    s["m"] = 0.9 * s["m"] - 0.1 * g
    return ahead - 0.1 * g


def asgd(x, g, s, t):
    rate = 1e-4 / (1 + 1e-8 * (t - 1)) ** 0.75
    return x * (1 - 1e-4 * rate) - rate * g


def rprop(x, g, s, t):
    agreement = np.sign(g * s["m"]).astype(int)
    s["v"], s["m"] = 0.1 if t == 1 else s["v"] * np.array([1, 1.2, 0.5])[agreement], np.where(agreement < 0, 0, g)
    return x - np.sign(s["m"]) * s["v"]


@pytest.mark.parametrize("rule", [adam, adamax, adagrad, adadelta, rmsprop, sgd, nag, asgd, rprop])
@settings(derandomize=True, max_examples=12, deadline=None)
@given(st.sampled_from([1, 7, 1025, 70_001]), st.sampled_from(["f4", "f8"]), st.sampled_from([1, 2]), st.integers(0, 9))
def test_steps_follow_their_formulas(rule, count, dtype, stride, seed):
    values = np.random.default_rng(seed).normal(size=(4, count * stride)).astype(dtype)[:, ::stride]
    x, expected = t7.from_numpy(values[0]), values[0].astype("f8")
    config, state = {"learningRate": 0.1, "momentum": 0.9}, {"m": 0, "v": 0}
    for step in (1, 2, 3):
        expected = rule(expected, values[step].astype("f8"), state, step)
        getattr(optim, rule.__name__)(lambda _, step=step: (0, t7.from_numpy(values[step])), x, config)
    np.testing.assert_allclose(values[0], expected, rtol=0, atol=1e-5 if dtype == "f4" else 1e-12)


def test_a_gradient_that_overlaps_x_is_read_before_the_step():
    both = t7.Tensor([1, 2, 4])
    optim.sgd(lambda _: (0, both[:2]), both[1:], {"learningRate": 1})
    assert both.tolist() == [1, 1, 2]


CENTRE = t7.Tensor([1.5, -0.5, 2])


def bowl(x, mode=None):
    offset = x - CENTRE
    return offset.dot(offset), offset * 2


@pytest.mark.parametrize(
    ("solver", "config"),
    [(optim.cg, {}), (optim.cmaes, {"sigma": 1, "ftarget": 1e-8}), (optim.de, {"maxFEs": 1501, "maxRegion": 9})],
)
def test_the_iterative_solvers_find_the_minimum(solver, config):
    t7.manualSeed(1)
    best, losses, *_ = solver(bowl, t7.zeros(3), config)
    np.testing.assert_allclose(best.numpy(), CENTRE.numpy(), atol=0.01)
    assert min(losses) == pytest.approx(bowl(best)[0])


def test_cg_spends_a_fractional_budget_as_torch7_does():
    def valley(x):
        return rosen(x.numpy()), t7.Tensor(rosen_der(x.numpy()))

    _, losses, calls = optim.cg(valley, t7.zeros(2), {"maxIter": 50})
    assert (len(losses), calls) == (18, 64)


def test_fista_shrinks_the_minimum():
    def shrink(x, lipschitz):
        x.cmul(t7.sign(x), (t7.abs(x) - 2 / lipschitz).cmax(0))

    params = {"doFistaUpdate": True, "errthres": 1e-12}
    found, history = optim.FistaLS(bowl, lambda x: 2 * x.norm(1), shrink, t7.ones(3), params)
    np.testing.assert_allclose(found.numpy(), [0.5, 0, 1], atol=1e-4)
    assert history[-1]["L"] == params["L"] >= 2


def test_polyinterp_finds_a_cubics_minimum():
    points = t7.Tensor([[x, x**3 - 3 * x, 3 * x**2 - 3] for x in (0, 3)])
    assert optim.polyinterp(points) == pytest.approx(1)
    assert optim.polyinterp(points, -1, 4) == pytest.approx((1, -2))


def test_checkgrad_tells_a_wrong_gradient():
    assert optim.checkgrad(bowl, t7.zeros(3))[0] < 1e-7
    assert optim.checkgrad(lambda x: (bowl(x)[0], bowl(x)[1] * 3), t7.zeros(3))[0] == pytest.approx(0.5)


def test_an_error_in_feval_reaches_the_caller_as_itself():
    with pytest.raises(ZeroDivisionError):
        optim.cg(lambda x: 1 / 0, t7.zeros(3))
