"""Ways to initialise weights. Each fills a tensor in place and returns it; the random ones draw from Torch7's stream.

A weight is taken to be ``outputs x inputs x kernel...``, as in `Linear` and the convolutions.
"""

from __future__ import annotations

import math
from typing import Literal

import torch7rs._engine as t7
from torch7rs._engine import Tensor

__all__ = [
    "calculate_gain",
    "constant",
    "dirac",
    "eye",
    "kaiming_normal",
    "kaiming_uniform",
    "normal",
    "ones",
    "orthogonal",
    "uniform",
    "xavier_normal",
    "xavier_uniform",
    "zeros",
]

_GAINS = {
    **dict.fromkeys(("linear", "conv1d", "conv2d", "conv3d", "sigmoid"), 1.0),
    "tanh": 5 / 3,
    "relu": math.sqrt(2),
    "selu": 3 / 4,
}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor that keeps the variance steady through a nonlinearity. `param` is the slope of "leaky_relu"."""
    if nonlinearity == "leaky_relu":
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    if nonlinearity not in _GAINS:
        raise ValueError(f"unknown nonlinearity {nonlinearity!r}; choose from {', '.join(_GAINS)} and leaky_relu")
    return _GAINS[nonlinearity]


def constant(tensor: Tensor, value: float) -> Tensor:
    """Fill with `value`."""
    return tensor.fill(value)


def ones(tensor: Tensor) -> Tensor:
    """Fill with 1."""
    return tensor.fill(1)


def zeros(tensor: Tensor) -> Tensor:
    """Fill with 0."""
    return tensor.zero()


def eye(tensor: Tensor) -> Tensor:
    """Make a matrix the identity, so that a `Linear` passes on as many inputs as it can."""
    if tensor.dim() != 2:
        raise ValueError(f"eye needs a matrix, got shape {tuple(tensor.shape)}")
    return tensor.copy(t7.eye(*tensor.shape))


def dirac(tensor: Tensor, groups: int = 1) -> Tensor:
    """Put a 1 at the centre of the kernels, so that a convolution passes on as many planes as it can."""
    if not 3 <= tensor.dim() <= 5:
        raise ValueError(f"dirac needs a weight of 3, 4 or 5 dimensions, got shape {tuple(tensor.shape)}")
    outputs, inputs, *kernel = tensor.shape
    if groups < 1 or outputs % groups:
        raise ValueError(f"{outputs} output planes do not divide into {groups} groups")
    centres = tensor.zero()
    for size in kernel:
        centres = centres.select(2, size // 2)
    centres.copy(t7.eye(outputs // groups, inputs).repeatTensor(groups, 1))
    return tensor


def uniform(tensor: Tensor, a: float = 0, b: float = 1) -> Tensor:
    """Draw uniformly between `a` and `b`."""
    return tensor.uniform(a, b)


def normal(tensor: Tensor, mean: float = 0, std: float = 1) -> Tensor:
    """Draw from a normal distribution."""
    return tensor.normal(mean, std)


def _fans(tensor: Tensor) -> tuple[int, int]:
    """How many inputs each output sees, and how many outputs each input reaches."""
    if tensor.dim() < 2:
        raise ValueError(f"a weight needs at least 2 dimensions here, got shape {tuple(tensor.shape)}")
    return tensor.nElement() // tensor.size(0), tensor.nElement() // tensor.size(1)


def _uniform_with_deviation(tensor: Tensor, std: float) -> Tensor:
    return tensor.uniform(-std * math.sqrt(3), std * math.sqrt(3))


def xavier_uniform(tensor: Tensor, gain: float = 1) -> Tensor:
    """Draw uniformly with the deviation ``gain * sqrt(2 / (fan_in + fan_out))`` (Glorot and Bengio, 2010)."""
    return _uniform_with_deviation(tensor, gain * math.sqrt(2 / sum(_fans(tensor))))


def xavier_normal(tensor: Tensor, gain: float = 1) -> Tensor:
    """As `xavier_uniform`, from a normal distribution."""
    return tensor.normal(0, gain * math.sqrt(2 / sum(_fans(tensor))))


def _kaiming_deviation(tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    if mode not in ("fan_in", "fan_out"):
        raise ValueError(f"mode must be 'fan_in' or 'fan_out', got {mode!r}")
    fan_in, fan_out = _fans(tensor)
    return calculate_gain(nonlinearity, a) / math.sqrt(fan_in if mode == "fan_in" else fan_out)


def kaiming_uniform(
    tensor: Tensor, a: float = 0, mode: Literal["fan_in", "fan_out"] = "fan_in", nonlinearity: str = "leaky_relu"
) -> Tensor:
    """Draw uniformly with the deviation ``gain / sqrt(fan)`` (He et al., 2015). `a` is the rectifier's slope."""
    return _uniform_with_deviation(tensor, _kaiming_deviation(tensor, a, mode, nonlinearity))


def kaiming_normal(
    tensor: Tensor, a: float = 0, mode: Literal["fan_in", "fan_out"] = "fan_in", nonlinearity: str = "leaky_relu"
) -> Tensor:
    """As `kaiming_uniform`, from a normal distribution."""
    return tensor.normal(0, _kaiming_deviation(tensor, a, mode, nonlinearity))


def orthogonal(tensor: Tensor, gain: float = 1) -> Tensor:
    """Make the rows orthogonal and of length `gain`, or the columns if they are fewer (Saxe et al., 2013).

    All dimensions after the first count as columns.
    """
    columns, rows = _fans(tensor)[0], tensor.size(0)
    draws = t7.DoubleTensor(rows, columns).normal()
    q, r = t7.qr(draws.t() if rows < columns else draws)
    # QR leaves each column's sign free; taking it from R makes every orthogonal matrix equally likely.
    q.cmul(t7.diag(r).sign().mul(gain).view(1, -1).expandAs(q))
    return tensor.copy(q.t() if rows < columns else q)
