"""The NumPy side of tensors and storages. NumPy itself is imported on first use."""

from __future__ import annotations

from . import _engine
from ._engine import Storage, Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterator
    from typing import Any

    import numpy as np
    from numpy.typing import DTypeLike, NDArray

TYPE_CODES = {
    "Byte": "u1",
    "Char": "i1",
    "Short": "i2",
    "Int": "i4",
    "Long": "i8",
    "Half": "f2",
    "Float": "f4",
    "Double": "f8",
}

# By NumPy's kind and width. Unsigned types that Torch7 lacks take the next type that holds their values.
_TENSOR_TYPES: dict[str, type[Tensor]] = {
    **{code: getattr(_engine, f"{element}Tensor") for element, code in TYPE_CODES.items()},
    "b1": _engine.ByteTensor,
    "u2": _engine.IntTensor,
    "u4": _engine.LongTensor,
    "u8": _engine.LongTensor,
}


def _is_boolean(dtype: object) -> bool:
    """Without importing NumPy, which a tensor of plain data does not need."""
    return dtype in (bool, "bool", "?") or getattr(dtype, "__name__", "") in ("bool", "bool_")


def from_numpy(array: NDArray[Any]) -> Tensor:
    """A tensor that shares the array's memory and keeps it alive. Booleans give a mask.

    An array that cannot be shared (read-only, reversed, byte-swapped, of a type that Torch7 lacks) is refused;
    `tensor(array)` copies it instead.
    """
    import numpy as np

    if not isinstance(array, np.ndarray):
        raise TypeError(f"from_numpy expects a NumPy array, not {type(array).__name__}; tensor(data) copies other data")
    return _engine.from_buffer(array)


def tensor(data: Any, dtype: type[Tensor] | str | DTypeLike | None = None) -> Tensor:
    """A new tensor that holds a copy of `data`: nested sequences, an array, a tensor or a storage.

    Without `dtype`, arrays and tensors keep their element type. Python floats give the default tensor type,
    ints a `LongTensor` and bools a mask, as does `dtype=bool`.
    """
    if dtype is not None and _is_boolean(dtype):
        return tensor(data).ne(0)
    if (copied := _engine.copy_plain(data, dtype)) is not None:
        return copied

    import numpy as np

    chosen = None if dtype is None else type(_engine.empty(0, dtype=dtype))
    if isinstance(data, Tensor):
        return data.clone() if chosen is None else chosen(data.shape).copy(data)
    array = np.asarray(data)
    inferred = _TENSOR_TYPES.get(f"{array.dtype.kind}{array.itemsize}")
    if inferred is None:
        raise TypeError(f"tensor expects real numbers of at most 64 bits, but the data has NumPy type {array.dtype}")
    if array.ndim == 0:
        raise ValueError(f"there are no scalar tensors: write tensor([{array}])")
    if inferred is _engine.DoubleTensor and isinstance(data, list | tuple):
        inferred = Tensor
    if chosen is None and array.dtype == bool:
        return inferred(array).ne(0)
    return (chosen or inferred)(array)


def in_place(target: Tensor, operation: str, array: object) -> Tensor:
    """`target += array` and the like, by NumPy's rules. `operation` is the special method's name."""
    import numpy as np

    elements = numpy(target)
    is_logical = operation in ("__iand__", "__ior__", "__ixor__") and np.asarray(array).dtype == bool
    if elements.dtype != bool or is_logical:
        getattr(elements, operation)(array)
        return target
    getattr(elements.view(np.uint8), operation)(array)
    return _engine.set_mask(target, False)


def dtype(self: Tensor) -> np.dtype[Any]:
    """The type that NumPy sees, which is `bool` for a mask."""
    import numpy as np

    return np.dtype(bool if _engine.is_mask(self) else TYPE_CODES[type(self).__name__.removesuffix("Tensor")])


def astype(self: Tensor, dtype: type[Tensor] | DTypeLike, *, copy: bool = True) -> Tensor:
    """A copy of another type. `bool` gives a mask. With `copy=False`, a tensor of that type is returned itself."""
    if _is_boolean(dtype):
        return self if _engine.is_mask(self) and not copy else self.ne(0)
    converted = _engine.empty(0, dtype=dtype)
    if not copy and converted.dtype == self.dtype:
        return self
    return converted.resizeAs(self).copy(self)


def tobytes(self: Tensor) -> bytes:
    """The elements' bytes, in row-major order."""
    return memoryview(self.contiguous()).tobytes()


def __array_interface__(self: Tensor) -> dict[str, Any]:
    array = numpy(self)
    # The array keeps the memory from moving, for as long as the description is held.
    return {**array.__array_interface__, "__ref": array}


def numpy(self: Tensor | Storage) -> NDArray[Any]:
    """A NumPy array that shares this memory and keeps it alive."""
    import numpy as np

    return np.asarray(memoryview(self))


def to_numpy(self: Tensor) -> NDArray[Any]:
    """`numpy()`, by the name that Matplotlib looks for. Otherwise it would take a matrix for a list of its rows."""
    return numpy(self)


def __reversed__(self: Tensor | Storage) -> Iterator[Any]:
    return (self[index] for index in reversed(range(len(self))))


def __array__(self: Tensor | Storage, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
    shared = numpy(self)
    array = shared.astype(shared.dtype if dtype is None else dtype, copy=bool(copy))
    if copy is False and array is not shared:
        raise ValueError(f"cannot convert {shared.dtype} to {array.dtype} without a copy")
    return array


def _as_arrays(value: Any) -> Any:
    """`value` with every tensor and storage in it seen as an array."""
    if isinstance(value, Tensor | Storage):
        return numpy(value)
    if isinstance(value, list):
        return [_as_arrays(item) for item in value]
    if isinstance(value, tuple):
        return tuple(_as_arrays(item) for item in value)
    return value


def _keywords_as_arrays(keywords: dict[str, Any]) -> dict[str, Any]:
    return {name: _as_arrays(value) for name, value in keywords.items()}


def __array_ufunc__(self: Tensor | Storage, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
    return getattr(ufunc, method)(*_as_arrays(inputs), **_keywords_as_arrays(keywords))


def __array_function__(
    self: Tensor | Storage,
    function: Callable[..., Any],
    types: Collection[type],
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
) -> Any:
    # Left alone, np.round(x) would call x.round(), which works in place.
    import numpy as np

    arguments, keywords = _as_arrays(arguments), _keywords_as_arrays(keywords)
    if any(kind is not np.ndarray and not issubclass(kind, Tensor | Storage) for kind in types):
        return function(*arguments, **keywords)
    # No second dispatch: it would come back here for ever if a tensor sits in some other container.
    return np.empty(0).__array_function__(function, (np.ndarray,), arguments, keywords)


def install() -> None:
    """Give the engine's tensors and storages their NumPy methods."""
    for owner in (Tensor, Storage):
        for method in (numpy, __reversed__, __array__, __array_ufunc__, __array_function__):
            setattr(owner, method.__name__, method)
    for conversion in (astype, to_numpy, tobytes):
        setattr(Tensor, conversion.__name__, conversion)
    for getter in (dtype, __array_interface__):
        setattr(Tensor, getter.__name__, property(getter))
