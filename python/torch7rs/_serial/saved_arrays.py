"""NumPy values as the numbers and tensors that a .t7 file can hold."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _engine
from .classes import TENSOR_CLASSES

# Torch7 has no booleans, and bytes are its only unsigned type.
_WIDER = {"bool": "uint8", "uint16": "int32", "uint32": "int64", "uint64": "int64"}


def savable(value: Any) -> Any:
    """A Python number for a scalar, else a tensor of the same values, which shares the array's memory if it can."""
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError("cannot save a masked array without losing its mask: save array.filled() and array.mask")
    stored_as = _WIDER.get(value.dtype.name, value.dtype.name)
    if stored_as not in TENSOR_CLASSES:
        raise TypeError(f"cannot save NumPy values of type {value.dtype}: Torch7 has no such element type")
    if value.ndim == 0:
        return value.item()
    if value.size == 0:
        return TENSOR_CLASSES[stored_as]()
    if value.dtype.name == "uint64" and int(value.max()) >= 2**63:
        raise ValueError(f"cannot save the uint64 value {value.max()}: a LongTensor holds up to 2**63 - 1")
    return _engine.from_buffer(np.require(value, stored_as, ["C", "W", "E"]))
