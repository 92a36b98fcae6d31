"""A tensor's statistics, in one pass and constant memory."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from torch7rs._engine import Storage, Tensor

_CHUNK = 1 << 16
# Overlapping rows let a few stored elements stand for trillions.
_MAX_REPEATS = 64
_MAX_FREE_ELEMENTS = 1 << 22


def statistics(elements: Tensor | Storage) -> dict[str, Any]:
    """`min`, `max`, `mean` and `std` of the finite elements, and a count of the others; or why they are `skipped`."""
    stored: Any = elements.storage() if isinstance(elements, Tensor) else elements
    total = elements.nElement() if isinstance(elements, Tensor) else elements.size()
    if total > max(_MAX_FREE_ELEMENTS, _MAX_REPEATS * stored.size()):
        return {"skipped": "the view repeats its storage too many times"}
    count, mean, squares = 0, 0.0, 0.0
    extremes: list[Any] = []
    chunks: Any = np.nditer(np.asarray(elements), ["external_loop", "buffered"], buffersize=_CHUNK)
    with np.errstate(all="ignore"):
        for chunk in chunks:
            finite = chunk[np.isfinite(chunk)]
            if finite.size:
                found = [*extremes, finite.min().item(), finite.max().item()]
                extremes = [min(found), max(found)]
                values = finite.astype(np.float64)
                # Chan's update, which does not cancel as a sum of squares would.
                shift, share = float(values.mean()) - mean, values.size / (count + values.size)
                squares += float(values.var()) * values.size + shift * count * shift * share
                mean += shift * share
                count += values.size
    result: dict[str, Any] = {}
    if count:
        result.update(min=extremes[0], max=extremes[1], mean=mean, std=math.sqrt(squares / max(count - 1, 1)))
    if count < total:
        result["not_finite"] = total - count
    return result
