"""Pickling bare tensors, storages and generators."""

from __future__ import annotations

import sys

from .. import _engine
from .._engine import Generator, Storage, Tensor
from .._numpy import TYPE_CODES
from .pickle_names import stored

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    _Reduced = tuple[Callable[..., object], tuple[object, ...]]


def element_name(value: Tensor | Storage) -> str:
    """`"Float"` for a `FloatTensor` or a `FloatStorage`."""
    return type(value).__name__.removesuffix("Tensor").removesuffix("Storage")


@stored
def restore_tensor_v1(element: str, shape: tuple[int, ...], byteorder: str, data: Any) -> Tensor:
    import numpy as np

    dtype = np.dtype(("<" if byteorder == "little" else ">") + TYPE_CODES[element])
    array = np.frombuffer(data, dtype).reshape(shape)
    # Data from inside the pickle is copied, so that the tensor owns its memory and can grow.
    out_of_band = not isinstance(data, bytes | bytearray)
    if out_of_band and array.size and array.flags.writeable and dtype.isnative:
        return _engine.from_buffer(array)
    tensor_type: type[Tensor] = getattr(_engine, f"{element}Tensor")
    return tensor_type(array)


@stored
def restore_storage_v1(element: str, size: int, byteorder: str, data: Any) -> Storage:
    storage_type: type[Storage] = getattr(_engine, f"{element}Storage")
    return restore_tensor_v1(element, (size,), byteorder, data).storage() if size else storage_type()


@stored
def restore_mask_v1(restore: Callable[..., Tensor | Storage], arguments: tuple[object, ...]) -> Tensor | Storage:
    return _engine.set_mask(restore(*arguments), True)


@stored
def restore_generator_v1(state: Tensor) -> Generator:
    generator = Generator()
    _engine.setRNGState(generator, state)
    return generator


def _payload(contiguous: Tensor | Storage, protocol: int) -> object:
    from pickle import PickleBuffer

    raw = PickleBuffer(contiguous).raw()
    return PickleBuffer(raw) if protocol >= 5 else raw.tobytes()


def _keeping_mask(value: Tensor | Storage, reduced: _Reduced) -> _Reduced:
    return (restore_mask_v1, reduced) if _engine.is_mask(value) else reduced


def reduce_tensor(self: Tensor, protocol: int) -> _Reduced:
    data = _payload(self.contiguous(), protocol)
    return _keeping_mask(self, (restore_tensor_v1, (element_name(self), tuple(self.shape), sys.byteorder, data)))


def reduce_storage(self: Storage, protocol: int) -> _Reduced:
    data = _payload(self, protocol)
    return _keeping_mask(self, (restore_storage_v1, (element_name(self), len(self), sys.byteorder, data)))


def reduce_generator(self: Generator, protocol: int) -> _Reduced:
    return restore_generator_v1, (_engine.getRNGState(self),)
