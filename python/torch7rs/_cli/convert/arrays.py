"""Reading and writing the formats that hold only named arrays: safetensors and npz.

Arrays that are read are views of mapped files, so their size does not matter.
"""

from __future__ import annotations

import errno
import json
import math
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import safetensors

from torch7rs._engine import ByteStorage
from torch7rs._text import quoted

Arrays = dict[str, Any]

_SAFETENSORS_TYPES = {
    "BOOL": "?",
    **{f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)},
    **{f"F{8 * size}": f"<f{size}" for size in (2, 4, 8)},
}
_MAX_SAFETENSORS_HEADER = 100_000_000
_MAX_ZIP_NAME = 65535
_NPY_MAGIC = b"\x93NUMPY"
_CHUNK = 1 << 18


class _Scratch:
    """A temporary file for elements that have to be decoded before they can be mapped."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._layouts: dict[str, dict[str, Any]] = {}

    def add(self, name: str, chunks: Iterable[Any], dtype: Any, shape: Any, fortran_order: bool = False) -> None:
        offset = self._file.tell()
        self._file.writelines(chunks)
        if min(shape, default=0) < 0 or self._file.tell() - offset != math.prod(shape) * np.dtype(dtype).itemsize:
            raise ValueError(f"the bytes of {quoted(name)} do not match its shape, {shape}")
        self._file.write(bytes(8 - self._file.tell() % 8))  # Aligns the next, and an empty file cannot be mapped.
        self._layouts[name] = {"shape": shape, "dtype": dtype, "offset": offset, "order": "CF"[fortran_order]}

    def arrays(self) -> Arrays:
        self._file.flush()
        whole = np.memmap(self._file, mode="r+") if self._layouts else None
        return {name: np.ndarray(buffer=whole, **layout) for name, layout in self._layouts.items()}


@contextmanager
def _scratch_in(folder: str | None) -> Iterator[_Scratch]:
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            yield _Scratch(file)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):  # Only the scratch file is written.
            error.filename = f"a scratch file in {folder or tempfile.gettempdir()}"
        raise


def _widened(bfloats: Any) -> Iterator[Any]:
    """A bfloat16 is the upper half of a float32."""
    for start in range(0, len(bfloats), _CHUNK):
        yield bfloats[start : start + _CHUNK].astype(np.uint32) << 16


def read_safetensors(path: str, notes: list[str], scratch_folder: str | None) -> Arrays:
    # The library checks the file. Its NumPy reader would copy each array, and refuses bfloat16, which is common.
    try:
        with safetensors.safe_open(path, "numpy") as file:
            names = sorted(file.keys())
            if metadata := file.metadata():
                notes.append(f"left out the metadata: {', '.join(sorted(metadata))}")
    except (safetensors.SafetensorError, OSError) as error:
        raise ValueError(f"{path} is not a readable safetensors file: {error}") from None
    whole = np.asarray(ByteStorage(path, False))
    start = 8 + int.from_bytes(whole[:8].tobytes(), "little")
    header = json.loads(whole[8:start].tobytes())
    arrays = {}
    with _scratch_in(scratch_folder) as scratch:
        for name in names:
            kind, shape, (first, end) = (header[name][key] for key in ("dtype", "shape", "data_offsets"))
            raw = whole[start + first : start + end]
            if kind == "BF16":
                notes.append(f"widened {quoted(name)} from bfloat16 to float32")
                scratch.add(name, _widened(raw.view("<u2")), np.float32, shape)
            elif kind in _SAFETENSORS_TYPES:
                arrays[name] = raw.view(_SAFETENSORS_TYPES[kind]).reshape(shape)
            else:
                notes.append(f"left out {quoted(name)}: its element type, {kind}, has no counterpart")
        return dict(sorted((arrays | scratch.arrays()).items()))


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(_CHUNK), b"")


def _npy_header(file: IO[bytes]) -> tuple[Any, bool, Any]:
    """The shape, whether the order is Fortran's, and the element type."""
    npy: Any = np.lib.format
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    header: tuple[Any, bool, Any] = read(file)
    return header


def _add_member(archive: zipfile.ZipFile, member: str, scratch: _Scratch) -> str | None:
    """Adds an array, or says why the member is none that we can take. Damage raises."""
    try:
        file = archive.open(member)
    except RuntimeError as error:  # It is encrypted, or compressed in a way that Python lacks.
        return str(error)
    with file:
        if not file.peek(len(_NPY_MAGIC)).startswith(_NPY_MAGIC):  # type: ignore[attr-defined]
            return "it is not an array"
        shape, fortran_order, dtype = _npy_header(file)
        if dtype.hasobject:
            return "it holds pickled objects, and reading those can run code"
        if dtype.kind not in "biuf" or dtype.itemsize > 8:
            return f"its element type, {dtype}, has no counterpart"
        scratch.add(member.removesuffix(".npy"), _chunks(file), dtype, shape, fortran_order)
    return None


def read_npz(path: str, notes: list[str], scratch_folder: str | None) -> Arrays:
    try:
        with zipfile.ZipFile(path) as archive, _scratch_in(scratch_folder) as scratch:
            for member in archive.namelist():
                if not member.endswith("/") and (reason := _add_member(archive, member, scratch)):
                    notes.append(f"left out {quoted(member.removesuffix('.npy'))}: {reason}")
            return scratch.arrays()
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, RuntimeError) as error:
        raise ValueError(f"{path} is not a readable .npz file: {error}") from None


def write_safetensors(path: str, arrays: Arrays) -> None:
    # Not the library's writer, which needs every view copied at once, and would put a file in the place of a pipe.
    kinds = {np.dtype(dtype): kind for kind, dtype in _SAFETENSORS_TYPES.items()}
    widest_first = sorted(arrays.items(), key=lambda entry: -entry[1].itemsize)  # So that all are aligned.
    header, end = {}, 0
    for name, array in widest_first:
        offsets = [end, end := end + array.nbytes]
        header[name] = {"dtype": kinds[array.dtype.newbyteorder("<")], "shape": array.shape, "data_offsets": offsets}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    if len(text) > _MAX_SAFETENSORS_HEADER:
        raise ValueError(f"{len(arrays):,} names need more than the 100 MB that safetensors allows; .npz has room")
    with open(path, "wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for _, array in widest_first:
            flags: Any = ["external_loop", "buffered", "zerosize_ok"]
            chunks: Any = np.nditer(array, flags, order="C", buffersize=_CHUNK)
            file.writelines(np.ascontiguousarray(chunk, array.dtype.newbyteorder("<")).data for chunk in chunks)


def write_npz(path: str, arrays: Arrays) -> None:
    # Not np.savez, which takes the names as keywords and so cannot save one called "file".
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            member = f"{name}.npy"
            if len(member.encode()) > _MAX_ZIP_NAME:
                raise ValueError(f"the name {quoted(name, 60)} is longer than the 65,535 bytes that .npz allows")
            with archive.open(member, "w", force_zip64=True) as file:
                np.lib.format.write_array(file, array, allow_pickle=False)
