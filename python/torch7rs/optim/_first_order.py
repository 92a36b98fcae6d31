"""Optimisers that take one step from one gradient.

The arithmetic is the engine's, and Lua's `optim` shares it. As in Torch7, weight decay is added into the gradient
tensor that `feval` returned.
"""

from __future__ import annotations

from torch7rs._engine import ByteTensor, Tensor
from torch7rs._engine import nn as kernels
from torch7rs.optim._calling import Objective, Settings, buffer, evaluate, setting, tables

_ANNEALED = "learningRate learningRateDecay weightDecay"


def _decay(config: Settings) -> float:
    return float(setting(config, "weightDecay", 0))


def _betas(config: Settings) -> tuple[float, float]:
    beta1, beta2 = setting(config, "beta1", 0.9), setting(config, "beta2", 0.999)
    if not (0 <= beta1 < 1 and 0 <= beta2 < 1):
        raise ValueError(f"beta1 and beta2 must be at least 0 and below 1, got {beta1} and {beta2}")
    return beta1, beta2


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
    nesterov = bool(config.get("nesterov"))
    if nesterov and (momentum <= 0 or dampening != 0):
        raise ValueError("nesterov needs a positive momentum and dampening=0 (dampening defaults to the momentum)")

    loss, gradient = evaluate(feval, x)
    decay, decays, rates = _decay(config), config.get("weightDecays"), config.get("learningRates")
    if decays is not None and not decay:
        gradient.addcmul(decays.typeAs(x), x)

    steps = setting(state, "evalCounter", 0)
    rate = _annealed_rate(config, steps)
    uniform_rate = rate if rates is None else 0
    if momentum:
        gain = 1 if state.get("dfdx") is None else 1 - dampening
        kernels.momentum_step(x, gradient, buffer(state, "dfdx", x), decay, uniform_rate, momentum, gain, nesterov)
    else:
        kernels.sgd_step(x, gradient, decay, uniform_rate)
    if rates is not None:
        x.addcmul(-rate, rates.typeAs(x), state["dfdx"] if momentum and not nesterov else gradient)
    state["evalCounter"] = steps + 1
    return x, [loss]


def adagrad(
    feval: Objective, x: Tensor, config: Settings | None = None, state: Settings | None = None
) -> tuple[Tensor, list[float]]:
    """One step of AdaGrad. Settings: `learningRate` (1e-3), `learningRateDecay` (0), `weightDecay` (0)."""
    config, state = tables(config, state, _ANNEALED)
    loss, gradient = evaluate(feval, x)
    squares, deviation = buffer(state, "paramVariance", x), buffer(state, "paramStd", x)
    steps = setting(state, "evalCounter", 0)

    kernels.adagrad_step(x, gradient, squares, deviation, _decay(config), _annealed_rate(config, steps))
    state["evalCounter"] = steps + 1
    return x, [loss]


def adadelta(
    feval: Objective, x: Tensor, config: Settings | None = None, state: Settings | None = None
) -> tuple[Tensor, list[float]]:
    """One step of AdaDelta. Settings: `rho` (0.9), `eps` (1e-6), `weightDecay` (0)."""
    config, state = tables(config, state, "rho eps weightDecay")
    rho, eps = setting(config, "rho", 0.9), setting(config, "eps", 1e-6)
    loss, gradient = evaluate(feval, x)
    squares, deviation = buffer(state, "paramVariance", x), buffer(state, "paramStd", x)
    move, move_squares = buffer(state, "delta", x), buffer(state, "accDelta", x)

    kernels.adadelta_step(x, gradient, squares, deviation, move, move_squares, _decay(config), rho, eps)
    state["evalCounter"] = setting(state, "evalCounter", 0) + 1
    return x, [loss]


def rmsprop(
    feval: Objective, x: Tensor, config: Settings | None = None, state: Settings | None = None
) -> tuple[Tensor, list[float]]:
    """One step of RMSProp.

    Settings: `learningRate` (1e-2), `alpha` (0.99), `epsilon` (1e-8), `weightDecay` (0), `initialMean` (0).
    """
    config, state = tables(config, state, "learningRate alpha epsilon weightDecay initialMean")
    rate, alpha = setting(config, "learningRate", 1e-2), setting(config, "alpha", 0.99)
    loss, gradient = evaluate(feval, x)
    squares, deviation = buffer(state, "m", x, setting(config, "initialMean", 0)), buffer(state, "tmp", x)

    kernels.rmsprop_step(x, gradient, squares, deviation, _decay(config), rate, alpha, setting(config, "epsilon", 1e-8))
    return x, [loss]


def adam(
    feval: Objective, x: Tensor, config: Settings | None = None, state: Settings | None = None
) -> tuple[Tensor, list[float]]:
    """One step of Adam.

    Settings: `learningRate` (1e-3), `learningRateDecay` (0), `beta1` (0.9), `beta2` (0.999), `epsilon` (1e-8),
    `weightDecay` (0).
    """
    config, state = tables(config, state, f"{_ANNEALED} beta1 beta2 epsilon")
    betas, epsilon = _betas(config), setting(config, "epsilon", 1e-8)
    loss, gradient = evaluate(feval, x)
    mean, squares, deviation = buffer(state, "m", x), buffer(state, "v", x), buffer(state, "denom", x)
    steps = setting(state, "t", 0)

    rate = _annealed_rate(config, steps)
    kernels.adam_step(x, gradient, mean, squares, deviation, _decay(config), rate, *betas, epsilon, steps + 1)
    state["t"] = steps + 1
    return x, [loss]


def adamax(
    feval: Objective, x: Tensor, config: Settings | None = None, state: Settings | None = None
) -> tuple[Tensor, list[float]]:
    """One step of AdaMax.

    Settings: `learningRate` (2e-3), `beta1` (0.9), `beta2` (0.999), `epsilon` (1e-38), `weightDecay` (0).
    """
    config, state = tables(config, state, "learningRate beta1 beta2 epsilon weightDecay")
    rate, betas, epsilon = setting(config, "learningRate", 2e-3), _betas(config), setting(config, "epsilon", 1e-38)
    loss, gradient = evaluate(feval, x)
    mean, peak, count = buffer(state, "m", x), buffer(state, "u", x), setting(state, "t", 0) + 1

    kernels.adamax_step(x, gradient, mean, peak, _decay(config), rate, *betas, epsilon, count)
    state["t"] = count
    return x, [loss]


def nag(
    feval: Objective, x: Tensor, config: Settings | None = None, state: Settings | None = None
) -> tuple[Tensor, list[float]]:
    """One step of Nesterov's accelerated gradient, which calls `feval` after moving by the momentum.

    Settings: `learningRate` (1e-3), `learningRateDecay` (0), `weightDecay` (0), `momentum` (0.9), and the tensor
    `learningRates`.
    """
    config, state = tables(config, state, f"{_ANNEALED} momentum learningRates")
    momentum, decay, steps = setting(config, "momentum", 0.9), _decay(config), setting(state, "evalCounter", 0)
    if momentum <= 0:
        raise ValueError(f"nag needs a positive momentum, got {momentum}")
    velocity = buffer(state, "dfdx", x)
    loss, gradient = evaluate(feval, x.add(momentum, velocity))
    if (rates := config.get("learningRates")) is not None:
        gradient, decay = gradient.add(decay, x).clone().cmul(rates.typeAs(x)), 0

    kernels.nag_step(x, gradient, velocity, decay, _annealed_rate(config, steps), momentum)
    state["evalCounter"] = steps + 1
    return x, [loss]


def asgd(
    feval: Objective, x: Tensor, config: Settings | None = None, state: Settings | None = None
) -> tuple[Tensor, list[float], Tensor]:
    """One step of averaged gradient descent. Also returns the average of `x` since step `t0`.

    Settings: `eta0` (1e-4), `lambda` (1e-4), `alpha` (0.75), `t0` (1e6).
    """
    config, state = tables(config, state, "eta0 lambda alpha t0")
    first_rate, shrinkage = setting(config, "eta0", 1e-4), setting(config, "lambda", 1e-4)
    loss, gradient = evaluate(feval, x)
    average, count = buffer(state, "ax", x), setting(state, "t", 0) + 1

    kernels.asgd_step(
        x, gradient, average, 0, setting(state, "eta_t", first_rate), shrinkage, setting(state, "mu_t", 1)
    )
    rate = first_rate / (1 + shrinkage * first_rate * count) ** setting(config, "alpha", 0.75)
    state.update(t=count, eta_t=rate, mu_t=1 / max(1, count - setting(config, "t0", 1e6)))
    return x, [loss], average


def rprop(
    feval: Objective, x: Tensor, config: Settings | None = None, state: Settings | None = None
) -> tuple[Tensor, list[float]]:
    """`niter` (1) steps of Rprop, which uses only the gradient's signs.

    Settings: `stepsize` (0.1), `etaplus` (1.2), `etaminus` (0.5), `stepsizemin` (1e-6), `stepsizemax` (50).
    """
    config, state = tables(config, state, "stepsize etaplus etaminus stepsizemin stepsizemax niter")
    factors = setting(config, "etaplus", 1.2), setting(config, "etaminus", 0.5)
    limits = setting(config, "stepsizemin", 1e-6), setting(config, "stepsizemax", 50)
    losses = []
    for _ in range(int(setting(config, "niter", 1))):
        loss, gradient = evaluate(feval, x)
        if state.get("delta") is None:
            state["stepsize"] = x.new(x.size()).fill(setting(config, "stepsize", 0.1))
            # Torch7 cannot resume a state that lacks its scratch tensors. It sizes them itself.
            state.update({name: ByteTensor() for name in ("psign", "nsign", "zsign", "dminmax")}, sign=x.new())
        kernels.rprop_step(x, gradient, buffer(state, "delta", x), buffer(state, "stepsize", x), 0, *factors, *limits)
        losses.append(loss)
    return x, losses
