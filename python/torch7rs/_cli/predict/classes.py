"""A classifier's scores, as the names of its best classes."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np

from torch7rs import nn
from torch7rs._text import counted, printable, shape_text

_SHOWN = 5


def read_labels(path: str) -> list[str]:
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        if "\0" in text:
            raise ValueError("it is not UTF-8 text")
        if path.lower().endswith(".json"):
            return _json_labels(json.loads(text))
    except ValueError as error:
        raise ValueError(f"{path}: {error}; labels are read as UTF-8, one a line or in a .json file") from None
    return [line.strip() for line in text.split("\n") if line.strip()]


def _json_labels(names: Any) -> list[str]:
    """A list, or a mapping from class numbers. ImageNet's usual file has `[synset, name]` for each."""
    if isinstance(names, dict) and all(key.isdecimal() for key in names):
        names = [names[key] for key in sorted(names, key=int)]
    if not isinstance(names, list):
        raise ValueError("expected a list of names, or an object whose keys are class numbers")
    return [" ".join(map(str, name)) if isinstance(name, list) else str(name) for name in names]


def score_rows(output: Any) -> Any:
    """One row of scores for each sample."""
    rows = output[..., 0, 0] if output.ndim > 2 and output.shape[-2:] == (1, 1) else output
    if rows.ndim > 2:
        raise ValueError(f"the model gives {shape_text(output.shape)}, not a score for each class; --output writes it")
    if np.isnan(rows).any():
        raise ValueError("the model's scores have NaN in them")
    return np.atleast_2d(rows).astype(np.float64)


def _probabilities(model: nn.Module, scores: Any) -> Any:
    """A softmax makes probabilities of raw scores and of their logarithms alike."""
    if isinstance(model.listModules()[-1], nn.Sigmoid) or (scores.min() >= 0 and abs(scores.sum() - 1) < 1e-3):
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
