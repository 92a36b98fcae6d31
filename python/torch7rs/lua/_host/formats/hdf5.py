"""HDF5 files through h5py, for Lua's `hdf5`. Lua names an object by its file's number and its path."""

from __future__ import annotations

import os
from itertools import count
from typing import Any

import numpy as np

from ...._engine import Tensor
from ...._extras import needing
from ...._numpy import from_numpy

with needing("hdf5", "Lua's hdf5 package", "h5py"):
    import h5py

__all__ = ["append", "close", "is_group", "names", "open_file", "read", "read_part", "require_group", "sizes", "write"]

# The objects in use of each open file, by path. A dataset that stays open keeps its cache of chunks.
_files: dict[int, dict[str, Any]] = {}
_numbers = count(1)


def open_file(name: str, mode: str) -> tuple[int, str]:
    """The file's number and its absolute path."""
    path, number = os.path.abspath(os.path.expanduser(name)), next(_numbers)
    try:
        _files[number] = {"/": h5py.File(path, mode)}
    except OSError as error:
        raise OSError(f"cannot open {name}: {os.strerror(error.errno) if error.errno else error}") from None
    return number, path


def close(file: int) -> None:
    if objects := _files.pop(file, None):
        objects["/"].close()


def _find(file: int, path: str = "/") -> Any:
    objects = _files.get(file)
    if objects is None:
        raise ValueError("the HDF5 file is closed")
    if path not in objects:
        if path not in objects["/"]:
            raise ValueError(f"there is no {path} in {objects['/'].filename}")
        objects[path] = objects["/"][path]
    return objects[path]


def is_group(file: int, path: str) -> bool:
    return isinstance(_find(file, path), h5py.Group)


def names(file: int, path: str) -> list[str]:
    return list(_find(file, path))


def sizes(file: int, path: str) -> list[int]:
    return list(_find(file, path).shape or ())


def _tensor(dataset: Any, selection: tuple[slice, ...]) -> Tensor:
    """As in torch-hdf5, an integer's width alone picks the tensor's type, and the bits are kept."""
    kind, width = dataset.dtype.kind, dataset.dtype.itemsize
    if kind not in "biuf":
        raise TypeError(f"{dataset.name} holds {dataset.dtype}, which no tensor can")
    values = np.atleast_1d(dataset[selection])
    if kind == "f":
        return from_numpy(values.astype("f4" if width <= 4 else "f8", copy=False))
    return from_numpy(values.astype("u1" if width == 1 else f"i{width}", copy=False))


def read(file: int, path: str) -> Tensor:
    return _tensor(_find(file, path), ())


def read_part(file: int, path: str, *bounds: float) -> Tensor:
    """`bounds` are the first and the last position in each dimension, counted from 1."""
    dataset = _find(file, path)
    if len(bounds) != 2 * dataset.ndim:
        raise ValueError(f"{path} has {dataset.ndim} dimensions, but {len(bounds) // 2} ranges were given")
    ranges = [slice(int(first) - 1, int(last)) for first, last in zip(bounds[::2], bounds[1::2], strict=True)]
    for part, size in zip(ranges, dataset.shape, strict=True):
        if not 0 <= part.start < part.stop <= size:
            raise IndexError(f"the range {part.start + 1} to {part.stop} is outside 1 to {size} in {path}")
    return _tensor(dataset, tuple(ranges))


def require_group(file: int, path: str) -> None:
    _find(file).require_group(path)
    _find(file).flush()


def write(file: int, path: str, tensor: Tensor, deflate: int | None = None, *chunk: int) -> None:
    """Only a dataset with a `chunk` size can grow. Each write is flushed, since scripts often end without closing."""
    root, values = _find(file), np.asarray(tensor)
    if path in root:
        raise ValueError(f"{path} already exists in {root.filename}")
    options: dict[str, Any] = {} if deflate is None else {"compression": "gzip", "compression_opts": min(deflate, 9)}
    if chunk:
        if len(chunk) != values.ndim:
            raise ValueError(f"the chunks have {len(chunk)} dimensions, but the data has {values.ndim}")
        options.update(chunks=tuple(map(min, chunk, values.shape)), maxshape=(None, *values.shape[1:]))
    root.create_dataset(path, data=values, **options)
    root.flush()


def append(file: int, path: str, tensor: Tensor, *_options: object) -> None:
    dataset, values = _find(file, path), np.asarray(tensor)
    if dataset.chunks is None:
        raise ValueError(f"{path} cannot grow: write it with DataSetOptions():setChunked(...)")
    if values.shape[1:] != dataset.shape[1:]:
        raise ValueError(f"cannot append size {values.shape} to {path}, of size {dataset.shape}")
    end = len(dataset)
    dataset.resize(end + len(values), axis=0)
    dataset[end:] = values
    _find(file).flush()
