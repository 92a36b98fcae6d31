"""A two-layer LSTM in Float with the same weights in torch7rs and in PyTorch. Each function returns what is timed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .inputs import Array

LAYERS = 2
LEARNING_RATE = 1e-5  # small enough for the gates not to saturate over many steps with one gradient


def _weights(units: int) -> Iterator[tuple[Array, Array]]:
    """Each layer's matrix of `gates x units x (input + state)` and its bias, with the gates in PyTorch's order."""
    rng = np.random.default_rng(0)
    for _ in range(LAYERS):
        yield rng.normal(0, units**-0.5, (4, units, 2 * units)), rng.uniform(-0.5, 0.5, (4, units))


def _gradient(x: Any) -> Array:
    return np.random.default_rng(1).standard_normal(tuple(x.shape), np.float32)


def ours(t7: Any, x: Any, trains: bool) -> Callable[[], Any]:
    units, model, order = x.shape[2], t7.nn.Sequential(), [0, 1, 3, 2]
    for weight, bias in _weights(units):
        layer = t7.nn.SeqLSTM(units, units).float()
        np.asarray(layer.weight)[...] = weight[order].reshape(4 * units, -1).T
        np.asarray(layer.bias)[...] = bias[order].ravel()
        model.add(layer)
    if not trains:
        predict = model.evaluate().forward
        return lambda: predict(x)
    gradient = t7.tensor(_gradient(x))

    def step() -> Any:
        model.zeroGradParameters()
        model.forward(x)
        gradInput = model.backward(x, gradient)
        model.updateParameters(LEARNING_RATE)
        return gradInput

    return step


def pytorch(torch: Any, x: Any, trains: bool) -> Callable[[], Any]:
    units = x.shape[2]
    model = torch.nn.LSTM(units, units, LAYERS)
    for parameters, (weight, bias) in zip(model.all_weights, _weights(units), strict=True):
        values = *np.split(weight.reshape(4 * units, -1), 2, 1), bias.ravel(), 0
        for parameter, value in zip(parameters, values, strict=True):
            parameter.detach().numpy()[...] = value
    if not trains:
        predict = torch.inference_mode()(model.eval())
        return lambda: predict(x)[0]
    gradient, optimiser = torch.tensor(_gradient(x)), torch.optim.SGD(model.parameters(), LEARNING_RATE)

    def step() -> Any:
        optimiser.zero_grad()
        x.requires_grad_().grad = None
        model(x)[0].backward(gradient)
        optimiser.step()
        return x.grad

    return step
