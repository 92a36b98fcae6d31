"""Optimisers that take one step from one gradient.

As in Torch7, weight decay is added into the gradient tensor that `feval` returned.
"""

from __future__ import annotations

import math

from torch7rs._engine import Tensor
from torch7rs.optim._calling import Objective, Settings, buffer, evaluate, setting, tables

_ANNEALED = "learningRate learningRateDecay weightDecay"


def _decayed_gradient(feval: Objective, x: Tensor, config: Settings) -> tuple[float, Tensor]:
    loss, gradient = evaluate(feval, x)
    if decay := config.get("weightDecay"):
        gradient.add(decay, x)
    return loss, gradient


def _annealed_rate(config: Settings, steps: int) -> float:
    return float(setting(config, "learningRate", 1e-3) / (1 + steps * setting(config, "learningRateDecay", 0)))


def sgd(
    feval: Objective, x: Tensor, config: Settings | None = None, state: Settings | None = None
) -> tuple[Tensor, list[float]]:
    """One step of stochastic gradient descent.

    Settings: `learningRate` (1e-3), `learningRateDecay` (0), `weightDecay` (0), `momentum` (0), `dampening` (equal
    to `momentum`), `nesterov` (False), and the tensors `learningRates` and `weightDecays`, one value a parameter.
    """
    config, state = tables(config, state, f"{_ANNEALED} momentum dampening nesterov learningRates weightDecays")
    momentum = setting(config, "momentum", 0)
    dampening = setting(config, "dampening", momentum)
    nesterov = config.get("nesterov")
    if nesterov and (momentum <= 0 or dampening != 0):
        raise ValueError("nesterov needs a positive momentum and dampening=0 (dampening defaults to the momentum)")

    loss, direction = _decayed_gradient(feval, x, config)
    decays = config.get("weightDecays")
    if decays is not None and not config.get("weightDecay"):
        direction.addcmul(decays.typeAs(x), x)

    if momentum:
        if state.get("dfdx") is None:
            velocity = state["dfdx"] = direction.clone()
        else:
            velocity = buffer(state, "dfdx", x).mul(momentum).add(1 - dampening, direction)
        direction = direction.add(momentum, velocity) if nesterov else velocity

    steps = setting(state, "evalCounter", 0)
    rates = config.get("learningRates")
    if rates is None:
        x.add(-_annealed_rate(config, steps), direction)
    else:
        x.addcmul(-_annealed_rate(config, steps), rates.typeAs(x), direction)
    state["evalCounter"] = steps + 1
    return x, [loss]


def adagrad(
    feval: Objective, x: Tensor, config: Settings | None = None, state: Settings | None = None
) -> tuple[Tensor, list[float]]:
    """One step of AdaGrad. Settings: `learningRate` (1e-3), `learningRateDecay` (0), `weightDecay` (0)."""
    config, state = tables(config, state, _ANNEALED)
    loss, gradient = _decayed_gradient(feval, x, config)
    squares, deviation = buffer(state, "paramVariance", x), buffer(state, "paramStd", x)
    steps = setting(state, "evalCounter", 0)

    squares.addcmul(gradient, gradient)
    x.addcdiv(-_annealed_rate(config, steps), gradient, deviation.sqrt(squares).add(1e-10))
    state["evalCounter"] = steps + 1
    return x, [loss]


def adadelta(
    feval: Objective, x: Tensor, config: Settings | None = None, state: Settings | None = None
) -> tuple[Tensor, list[float]]:
    """One step of AdaDelta. Settings: `rho` (0.9), `eps` (1e-6), `weightDecay` (0)."""
    config, state = tables(config, state, "rho eps weightDecay")
    rho, eps = setting(config, "rho", 0.9), setting(config, "eps", 1e-6)
    loss, gradient = _decayed_gradient(feval, x, config)
    squares, deviation = buffer(state, "paramVariance", x), buffer(state, "paramStd", x)
    move, move_squares = buffer(state, "delta", x), buffer(state, "accDelta", x)

    squares.mul(rho).addcmul(1 - rho, gradient, gradient)
    deviation.add(squares, eps).sqrt()
    move.add(move_squares, eps).sqrt().cdiv(deviation).cmul(gradient)
    move_squares.mul(rho).addcmul(1 - rho, move, move)
    x.csub(move)
    state["evalCounter"] = setting(state, "evalCounter", 0) + 1
    return x, [loss]


def rmsprop(
    feval: Objective, x: Tensor, config: Settings | None = None, state: Settings | None = None
) -> tuple[Tensor, list[float]]:
    """One step of RMSProp.

    Settings: `learningRate` (1e-2), `alpha` (0.99), `epsilon` (1e-8), `weightDecay` (0), `initialMean` (0).
    """
    config, state = tables(config, state, "learningRate alpha epsilon weightDecay initialMean")
    alpha = setting(config, "alpha", 0.99)
    loss, gradient = _decayed_gradient(feval, x, config)
    squares, deviation = buffer(state, "m", x, setting(config, "initialMean", 0)), buffer(state, "tmp", x)

    squares.mul(alpha).addcmul(1 - alpha, gradient, gradient)
    deviation.sqrt(squares).add(setting(config, "epsilon", 1e-8))
    x.addcdiv(-setting(config, "learningRate", 1e-2), gradient, deviation)
    return x, [loss]


def adam(
    feval: Objective, x: Tensor, config: Settings | None = None, state: Settings | None = None
) -> tuple[Tensor, list[float]]:
    """One step of Adam.

    Settings: `learningRate` (1e-3), `learningRateDecay` (0), `beta1` (0.9), `beta2` (0.999), `epsilon` (1e-8),
    `weightDecay` (0).
    """
    config, state = tables(config, state, f"{_ANNEALED} beta1 beta2 epsilon")
    beta1, beta2 = setting(config, "beta1", 0.9), setting(config, "beta2", 0.999)
    if not (0 <= beta1 < 1 and 0 <= beta2 < 1):
        raise ValueError(f"beta1 and beta2 must be at least 0 and below 1, got {beta1} and {beta2}")
    loss, gradient = _decayed_gradient(feval, x, config)
    mean, squares, deviation = buffer(state, "m", x), buffer(state, "v", x), buffer(state, "denom", x)
    steps = setting(state, "t", 0)

    mean.mul(beta1).add(1 - beta1, gradient)
    squares.mul(beta2).addcmul(1 - beta2, gradient, gradient)
    deviation.sqrt(squares).add(setting(config, "epsilon", 1e-8))
    # Both averages start from zero, which biases them towards it during the first steps.
    rate = _annealed_rate(config, steps) * math.sqrt(1 - beta2 ** (steps + 1)) / (1 - beta1 ** (steps + 1))
    x.addcdiv(-rate, mean, deviation)
    state["t"] = steps + 1
    return x, [loss]
