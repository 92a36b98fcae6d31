"""Where the results of `predict` go."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from torch7rs._cli.failures import blaming
from torch7rs._serial.atomic import atomic_path


def is_array(path: str) -> bool:
    return path.lower().endswith(".npy")


def is_folder(output: str) -> bool:
    return os.path.isdir(output) or not os.path.splitext(output)[1]


def names_in(folder: str, inputs: Sequence[str], suffix: str) -> dict[str, str]:
    """Each input's file in `folder`. Names that only some file systems tell apart count as the same."""
    taken: dict[str, str] = {}
    targets = {path: os.path.join(folder, Path(path).stem + suffix) for path in inputs}
    for path, target in targets.items():
        if (first := taken.setdefault(unicodedata.normalize("NFC", target).casefold(), path)) != path:
            raise ValueError(f"{first} and {path} would both be written to {target}; rename one, or run them apart")
    return targets


def stacked(results: Sequence[tuple[str, Any]]) -> Any:
    """A row for each input, in place of the batch of one that its output may have."""
    rows = [(path, y[0] if y.ndim > 1 and len(y) == 1 else y) for path, y in results]
    examples = {row.shape: path for path, row in rows}
    if len(examples) > 1:
        first, second, *_ = examples.values()
        raise ValueError(f"the results of {first} and {second} differ in size; give --size, or a folder as --output")
    return np.stack([row for _, row in rows])


def write_array(path: str, array: Any) -> None:
    with blaming(path), atomic_path(path) as temporary, open(temporary, "wb") as file:
        np.save(file, array)
