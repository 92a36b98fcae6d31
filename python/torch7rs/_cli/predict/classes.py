"""A classifier's scores, as the names of its best classes."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from torch7rs import nn
from torch7rs._text import counted, printable, shape_text
from torch7rs.nn._core.walk import walk

_SHOWN = 5


def read_labels(path: str) -> list[str]:
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        names = (
            _json_labels(json.loads(text)) if path.lower().endswith(".json") else filter(str.strip, text.split("\n"))
        )
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: {error}; labels are read as UTF-8, one a line or in a .json file") from None
    return [" ".join(name.split()) for name in names]


def _json_labels(names: Any) -> Iterable[str]:
    """A list, or a mapping from class numbers. ImageNet's usual file has `[synset, name]` for each."""
    if isinstance(names, dict) and all(key.isdecimal() for key in names):
        keys = sorted(names, key=int)
        first = 1 if all(map(int, keys)) else 0
        for number, key in enumerate(keys, first):
            if int(key) != number:
                raise ValueError(f"class {number} has no name: the classes must be numbered in turn, from 0 or 1")
        names = [names[key] for key in keys]
    if not isinstance(names, list):
        raise ValueError("expected a list of names, or an object whose keys are class numbers")
    return list(map(_json_name, names))


def _json_name(name: Any) -> str:
    parts = name if isinstance(name, list) else [name]
    if not all(isinstance(part, str | int | float) for part in parts):
        raise ValueError(f"expected a name, not {printable(json.dumps(name))}")
    return " ".join(map(str, parts))


def score_rows(output: Any) -> Any:
    """One row of scores for each sample."""
    rows = output[..., 0, 0] if output.ndim > 2 and output.shape[-2:] == (1, 1) else output
    if rows.ndim > 2:
        raise ValueError(f"the model gives {shape_text(output.shape)}, not a score for each class; --output writes it")
    if not np.isfinite(rows.max(-1)).all():  # Others may be -inf, the logarithm of 0.
        raise ValueError("the model's scores have NaN or infinity in them; --output FILE.npy keeps them as they are")
    return np.atleast_2d(rows).astype(np.float64)


def _probabilities(model: nn.Module, scores: Any) -> Any:
    """A softmax makes probabilities of raw scores and of their logarithms alike."""
    *_, (_, last) = walk(model)
    if isinstance(last, nn.Sigmoid) or (scores.min() >= 0 and abs(scores.sum() - 1) < 1e-3):
        return scores
    exponentials = np.exp(scores - scores.max())
    return exponentials / exponentials.sum()


def best_classes(model: nn.Module, scores: Any, labels: list[str] | None) -> list[str]:
    if labels is None:
        labels = [f"class {number}" for number in range(1, len(scores) + 1)]
    if len(labels) != len(scores):
        raise ValueError(f"the model gives {counted(len(scores), 'score')}, but --labels has {len(labels):,} names")
    if len(scores) == 1:
        return [f"  {scores[0]:7.4g}  {printable(labels[0])}"]
    probabilities = _probabilities(model, scores)
    best = np.argsort(-scores, kind="stable")[:_SHOWN]
    return [f"  {probabilities[index]:7.2%}  {printable(labels[index])}" for index in best]
