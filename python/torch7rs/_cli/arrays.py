"""Reading and writing the formats that hold only named arrays: safetensors and npz."""

from __future__ import annotations

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from torch7rs._repr import quoted

Arrays = dict[str, Any]

_SAFETENSORS_TYPES = {
    "BOOL": "?",
    **{f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)},
    **{f"F{8 * size}": f"<f{size}" for size in (2, 4, 8)},
}
_MAX_ZIP_NAME = 65535


def read_safetensors(path: str, notes: list[str]) -> Arrays:
    # The library's NumPy reader refuses bfloat16, which is common, so take the raw bytes.
    try:
        stored = dict(safetensors.deserialize(Path(path).read_bytes()))  # type: ignore[no-untyped-call, unused-ignore]
        with safetensors.safe_open(path, "numpy") as file:
            if metadata := file.metadata():
                notes.append(f"left out the metadata: {', '.join(sorted(metadata))}")
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is not a valid safetensors file: {error}") from None
    arrays = {}
    for name, entry in sorted(stored.items()):
        if entry["dtype"] == "BF16":  # The upper half of a float32.
            notes.append(f"widened {quoted(name)} from bfloat16 to float32")
            flat = (np.frombuffer(entry["data"], "<u2").astype(np.uint32) << 16).view(np.float32)
        elif entry["dtype"] in _SAFETENSORS_TYPES:
            flat = np.frombuffer(entry["data"], _SAFETENSORS_TYPES[entry["dtype"]])
        else:
            notes.append(f"left out {quoted(name)}: its element type, {entry['dtype']}, has no counterpart")
            continue
        arrays[name] = flat.reshape(entry["shape"])
    return arrays


def read_npz(path: str, notes: list[str]) -> Arrays:
    arrays = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.namelist():
                with archive.open(member) as file:
                    array = np.lib.format.read_array(file, allow_pickle=False)
                name = member.removesuffix(".npy")
                if array.dtype.kind in "biuf" and array.dtype.itemsize <= 8:
                    arrays[name] = array
                else:
                    notes.append(f"left out {quoted(name)}: its element type, {array.dtype}, has no counterpart")
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, RuntimeError) as error:
        raise ValueError(f"{path} is not a readable .npz file: {error}") from None
    return arrays


def write_safetensors(path: str, arrays: Arrays) -> None:
    try:
        safetensors.numpy.save_file({name: np.require(array, None, "C") for name, array in arrays.items()}, path)
    except safetensors.SafetensorError as error:
        raise OSError(f"could not write the safetensors file: {error}") from None


def write_npz(path: str, arrays: Arrays) -> None:
    # Not np.savez, which takes the names as keywords and so cannot save one called "file".
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            member = f"{name}.npy"
            if len(member.encode()) > _MAX_ZIP_NAME:
                raise ValueError(f"the name {quoted(name, 60)} is longer than the 65,535 bytes that .npz allows")
            with archive.open(member, "w", force_zip64=True) as file:
                np.lib.format.write_array(file, array, allow_pickle=False)
