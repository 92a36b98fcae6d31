"""Seeded input arrays. They are described here and drawn in each library's process, so that all see the same data."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
TIMES = "\N{MULTIPLICATION SIGN}"
TORCH7_NAMES = {
    "uint8": "Byte",
    "int16": "Short",
    "int32": "Int",
    "int64": "Long",
    "float16": "Half",
    "float32": "Float",
    "float64": "Double",
    "bool": "mask",
}


@dataclass(frozen=True)
class Input:
    shape: tuple[int, ...]
    dtype: str
    low: float = 0
    high: float = 1
    structure: Literal["", "positive definite", "sorted", "half zero", "result"] = ""

    def __str__(self) -> str:
        return f"{TIMES.join(map(_abbreviate, self.shape))} {TORCH7_NAMES[self.dtype]} {self.structure}".strip()


def floats(*shape: int, low: float = 0, high: float = 1) -> Input:
    return Input(shape, "float32", low, high)


def doubles(*shape: int, low: float = 0, high: float = 1) -> Input:
    return Input(shape, "float64", low, high)


def octets(*shape: int) -> Input:
    return Input(shape, "uint8", high=256)


def indices(*shape: int, below: int) -> Input:
    return Input(shape, "int64", high=below)


def half_set_mask(*shape: int) -> Input:
    return Input(shape, "bool", high=2)


def positive_definite(order: int) -> Input:
    return Input((order, order), "float64", -1, 1, "positive definite")


def result_like(operand: Input) -> Input:
    return Input(operand.shape, operand.dtype, structure="result")


@lru_cache(maxsize=4)
def draw(spec: Input, seed: int) -> Array:
    """The array for `spec`. Neighbouring rows share it, so copy it before use."""
    if spec.structure == "result":
        return np.zeros(spec.shape, spec.dtype)
    rng = np.random.default_rng(seed)
    dtype: Any = np.dtype(spec.dtype)
    values: Array
    if dtype.kind == "f":
        # In (low, high], so that a logarithm never sees zero.
        values = rng.random(spec.shape, dtype=np.promote_types(dtype, np.float32)).astype(dtype, copy=False)
        values *= spec.low - spec.high
        values += spec.high
    else:
        values = rng.integers(int(spec.low), int(spec.high), spec.shape, dtype=dtype)
    if spec.structure == "half zero":
        values[rng.random(spec.shape) < 0.5] = 0
    if spec.structure == "sorted":
        values.sort()
    if spec.structure == "positive definite":
        # Shifted past the spectral radius. A product would wake NumPy's threads in another library's process.
        order = spec.shape[0]
        values = (values + values.T) / 2 + 2 * np.sqrt(order) * np.eye(order)
    return values


def _abbreviate(length: int) -> str:
    return f"{length >> 20}M" if length % (1 << 20) == 0 else str(length)
