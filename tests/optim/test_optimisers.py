"""The optimisers on the Rosenbrock function."""

from collections import UserDict

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

import torch7rs as t7
from torch7rs import optim

START = [-1.2, 1.0, 0.5]
NAMES = ["sgd", "nag", "asgd", "adagrad", "adadelta", "rmsprop", "adam", "adamax", "rprop", "lbfgs"]


def rosenbrock():
    """A `feval` that returns the same gradient tensor every time, as a model's does."""
    gradient = t7.Tensor()

    def feval(x):
        point = x.numpy().copy()
        return float(rosen(point)), gradient.resizeAs(x).copy(t7.Tensor(rosen_der(point)))

    return feval


def run(name, calls, config, state=None, x=None):
    x, feval = t7.Tensor(START) if x is None else x, rosenbrock()
    for _ in range(calls):
        assert getattr(optim, name)(feval, x, config, state)[0] is x
    return x


# Where torch/optim's own Lua, run by LuaJIT on plain arrays of doubles, ends up from START: the optimiser, the number
# of calls, the settings, the point reached, and for L-BFGS the number of evaluations.
RECORDED = [
    ("sgd", 50, {}, [-0.88534035541, 0.79376072397, 0.63360633199], None),
    (
        "sgd",
        50,
        {"momentum": 0.9, "weightDecay": 0.1, "learningRateDecay": 0.01},
        [0.55045727396, 0.30884982372, 0.09027679697],
        None,
    ),
    (
        "sgd",
        50,
        {"learningRate": 0.0001, "momentum": 0.9, "dampening": 0, "nesterov": True},
        [-0.85396390945, 0.74605206603, 0.56907541101],
        None,
    ),
    ("adagrad", 50, {}, [-1.1873695371, 0.98756094912, 0.51256613405], None),
    (
        "adagrad",
        50,
        {"learningRate": 0.1, "learningRateDecay": 0.01, "weightDecay": 0.1},
        [-0.91430521099, 0.84499803333, 0.71741906229],
        None,
    ),
    ("adadelta", 50, {}, [-1.0590123839, 0.89842303732, 0.62817424694], None),
    (
        "adadelta",
        50,
        {"rho": 0.8, "eps": 0.0001, "weightDecay": 0.1},
        [-0.88332463672, 0.83357332726, 0.65241923459],
        None,
    ),
    ("rmsprop", 50, {}, [-0.91239124549, 0.84148195083, 0.71138157594], None),
    (
        "rmsprop",
        50,
        {"alpha": 0.9, "epsilon": 0.001, "initialMean": 1, "weightDecay": 0.1},
        [-0.91845911674, 0.85201329228, 0.72934699873],
        None,
    ),
    ("adam", 50, {}, [-1.1512366215, 0.95346298194, 0.54802562084], None),
    (
        "adam",
        50,
        {
            "learningRate": 0.05,
            "learningRateDecay": 0.01,
            "beta1": 0.8,
            "beta2": 0.99,
            "epsilon": 0.001,
            "weightDecay": 0.1,
        },
        [-0.89371677861, 0.80603814541, 0.65244198594],
        None,
    ),
    ("lbfgs", 1, {}, [-0.42014332119, 0.18806337759, 0.040011702611], 20),
    (
        "lbfgs",
        3,
        {"maxIter": 4, "nCorrection": 2, "learningRate": 0.5},
        [-0.80284898917, 0.67059529784, 0.46050691838],
        12,
    ),
    ("lbfgs", 1, {"lineSearch": optim.lswolfe}, [-0.23867765302, 0.047604285137, -0.0020251241152], 25),
    (
        "lbfgs",
        2,
        {"lineSearch": optim.lswolfe, "maxIter": 5, "maxEval": 50, "learningRate": 20},
        [-0.32712221127, 0.088657974847, -0.0039473718935],
        33,
    ),
    (
        "lbfgs",
        1,
        {"lineSearch": optim.lswolfe, "maxIter": 6, "maxEval": 50, "learningRate": 0.01},
        [-0.90073686823, 0.82146355045, 0.6784543082],
        17,
    ),
]


@pytest.mark.parametrize(("name", "calls", "settings", "point", "evaluations"), RECORDED)
def test_follows_torch_optim(name, calls, settings, point, evaluations):
    config = dict(settings)
    np.testing.assert_allclose(run(name, calls, config).numpy(), point, rtol=0, atol=1e-8)
    assert config.get("funcEval") == evaluations


def settings_for(name):
    return {"sgd": {"momentum": 0.9, "learningRate": 1e-4}, "lbfgs": {"maxIter": 2, "nCorrection": 3}}.get(name, {})


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("calls", [1, 4])
def test_a_saved_state_resumes(name, calls):
    config = settings_for(name)
    saved = t7.deserialize(t7.serialize({"x": run(name, calls, config), "config": config}))
    assert run(name, 3, saved.config, x=saved.x).equal(run(name, calls + 3, settings_for(name)))


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("sgd", "dfdx evalCounter"),
        ("adagrad", "paramVariance paramStd evalCounter"),
        ("adadelta", "paramVariance paramStd delta accDelta evalCounter"),
        ("rmsprop", "m tmp"),
        ("adam", "m v denom t"),
        ("lbfgs", "funcEval nIter d t old_dirs old_stps Hdiag g_old f_old"),
    ],
)
def test_a_separate_state_gets_torch7s_keys(name, keys):
    config, state = settings_for(name), UserDict()
    x = run(name, 2, config, state)
    assert config == settings_for(name)
    assert set(state) == set(keys.split())
    assert x.equal(run(name, 2, config))


@pytest.mark.parametrize("name", NAMES)
def test_the_first_loss_is_from_before_the_step(name):
    assert getattr(optim, name)(rosenbrock(), t7.Tensor(START))[1][0] == rosen(START)


def test_sgd_with_a_rate_and_a_decay_for_each_parameter():
    rates, decays, start = np.array([1, 0, 2.0]), np.array([3, 1, 0.0]), np.array(START)
    x = run("sgd", 1, {"learningRates": t7.FloatTensor(rates), "weightDecays": t7.Tensor(decays)})
    np.testing.assert_allclose(x.numpy(), start - 1e-3 * rates * (rosen_der(start) + decays * start))


def test_lbfgs_takes_the_steps_of_dense_bfgs():
    x, pairs = np.array(START), []
    for _ in range(8):
        gradient = rosen_der(x)
        inverse = np.eye(3) * (pairs[-1][0] @ pairs[-1][1] / (pairs[-1][1] @ pairs[-1][1]) if pairs else 1)
        for move, change in pairs[-3:]:
            projection = np.eye(3) - np.outer(move, change) / (move @ change)
            inverse = projection @ inverse @ projection.T + np.outer(move, move) / (move @ change)
        move = -0.5 * inverse @ gradient / (1 if pairs else abs(gradient).sum())
        x = x + move
        if move @ (change := rosen_der(x) - gradient) > 1e-10:
            pairs.append((move, change))
    found = run("lbfgs", 1, {"maxIter": 8, "nCorrection": 3, "learningRate": 0.5})
    np.testing.assert_allclose(found.numpy(), x, rtol=1e-9)


def test_lbfgs_with_a_line_search_descends_to_the_minimum():
    config = {"maxIter": 200, "lineSearch": optim.lswolfe}
    x, losses, calls = optim.lbfgs(rosenbrock(), t7.Tensor(START), config)
    np.testing.assert_allclose(x.numpy(), 1, atol=1e-4)
    assert losses == sorted(losses, reverse=True)
    assert calls == config["funcEval"] < 100


@pytest.mark.parametrize("length", [1e-9, 1e-3, 10])
def test_the_line_search_meets_the_strong_wolfe_conditions(length):
    feval, x = rosenbrock(), t7.Tensor(START)
    loss, gradient = feval(x)
    direction = -gradient
    slope = gradient.dot(direction)
    new_loss, new_gradient, x, taken, _ = optim.lswolfe(feval, x, length, direction, loss, gradient, slope)
    np.testing.assert_allclose(x.numpy(), START + taken * direction.numpy())
    assert new_loss == rosen(x.numpy()) <= loss + 1e-4 * taken * slope
    assert abs(new_gradient.dot(direction)) <= -0.9 * slope


def test_lbfgs_stops_at_a_minimum():
    assert optim.lbfgs(rosenbrock(), t7.ones(3))[1:] == ([0], 1)


@pytest.mark.parametrize("name", NAMES)
def test_refusals_leave_x_alone(name):
    x, step, state = t7.ones(2), getattr(optim, name), settings_for(name)
    with pytest.raises(TypeError, match="loss and a gradient"):
        step(lambda x: 1.0, x)
    with pytest.raises(ValueError, match="gradient has 3 elements, but x has 2"):
        step(lambda x: (1.0, t7.ones(3)), x)
    with pytest.raises(TypeError, match=r"gradient is a torch\.FloatTensor"):
        step(lambda x: (1.0, x.float()), x)
    run(name, 1, state)
    with pytest.raises(ValueError, match=r"the state's .* has 3 elements, but x has 2"):
        step(rosenbrock(), x, state)
    assert x.tolist() == [1, 1]


def test_nesterov_needs_momentum_without_dampening():
    with pytest.raises(ValueError, match="dampening=0"):
        run("sgd", 1, {"nesterov": True, "momentum": 0.9})


@pytest.mark.parametrize(
    ("solver", "key", "meant"),
    [
        (optim.sgd, "lr", "learningRate"),
        (optim.sgd, "weight_decay", "weightDecay"),
        (optim.sgd, "Momentum", "momentum"),
        (optim.adam, "betas", "beta1' and 'beta2"),
        (optim.adam, "eps", "epsilon"),
        (optim.rmsprop, "learningrate", "learningRate"),
        (optim.adagrad, "lr_decay", "learningRateDecay"),
        (optim.asgd, "lr", "eta0"),
        (optim.asgd, "lambd", "lambda"),
        (optim.rprop, "lr", "stepsize"),
        (optim.rprop, "etas", "etaplus' and 'etaminus"),
        (optim.rprop, "step_sizes", "stepsizemin' and 'stepsizemax"),
        (optim.lbfgs, "history_size", "nCorrection"),
    ],
)
def test_a_misspelt_setting_is_refused(solver, key, meant):
    x = t7.ones(2)
    with pytest.raises(ValueError, match=f"'{key}'.*'{meant}'"):
        solver(lambda x: (0, t7.ones(2)), x, {key: 1})
    assert x.tolist() == [1, 1]
    assert solver(lambda x: (0, t7.ones(2)), x, {"epoch": 1, 2: 3})[0].lt(1).all()


@pytest.mark.parametrize(
    ("solver", "key"),
    [(optim.adadelta, "lr"), (optim.adam, "amsgrad"), (optim.rmsprop, "centered"), (optim.sgd, "maximize")],
)
def test_a_setting_that_only_pytorch_has_is_refused_unless_it_is_off(solver, key):
    with pytest.raises(ValueError, match=f"no setting '{key}', nor one like it.*weightDecay"):
        solver(lambda x: (0, t7.ones(2)), t7.ones(2), {key: True})
    assert solver(lambda x: (0, t7.ones(2)), t7.ones(2), {key: False})[0].lt(1).all()


def test_the_gradient_may_be_x_itself():
    assert optim.sgd(lambda x: (0, x), t7.ones(1), {"learningRate": 0.25, "weightDecay": 1})[0].item() == 0.5
