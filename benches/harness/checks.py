"""Compares results across processes. A large result travels as a sample of its elements and the mean of them all."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .inputs import Array
from .rows import Row

SAMPLE_LENGTH = 100_000


@dataclass(frozen=True)
class Digest:
    shape: tuple[int, ...]  # without dimensions of size 1, which only Torch7's reductions keep
    sample: Array
    mean: float


def digest(values: Array, row: Row) -> Digest:
    if row.compare == "magnitudes":
        values = np.abs(values)
    elif row.compare == "moments":
        tail = values.reshape(-1)[-40 * SAMPLE_LENGTH :]
        values = np.array([tail.mean(dtype=np.float64), tail.std(dtype=np.float64)])
    step = values.size // SAMPLE_LENGTH | 1  # odd, so that it visits every column of a power-of-two matrix
    sample = np.asarray(values.flat[::step], np.float64)
    return Digest(values.squeeze().shape, sample, float(values.mean(dtype=np.float64)))


def disagreement(got: Digest, wanted: Digest, tolerance: float) -> str | None:
    if got.shape != wanted.shape:
        return f"shape {got.shape} against {wanted.shape}"
    error = np.abs(np.append(got.sample - wanted.sample, got.mean - wanted.mean)).max()
    allowed = tolerance * np.abs(wanted.sample).max()
    return None if error <= allowed else f"off by {error:.3g}, where {allowed:.3g} is allowed"
