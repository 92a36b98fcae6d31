"""`convert --weights`: a model's parameters and running statistics."""

from __future__ import annotations

from typing import Any

from torch7rs._cli.models import check_repeats, explaining
from torch7rs._engine import Tensor
from torch7rs._serial.named_tensors import named_tensors
from torch7rs._text import listed
from torch7rs.nn import missing_classes

_USUAL_FIELDS = ("weight", "bias", "running_mean", "running_var", "running_std")


def weights_of(model: Any, notes: list[str]) -> dict[str, Tensor]:
    """Its `state_dict`. Only a class knows which of its fields are learned, so without one the field names decide."""
    if missing := missing_classes(model):
        notes.append(
            f"torch7rs lacks {listed(list(missing))}: kept the fields called {', '.join(_USUAL_FIELDS)}, "
            "under their paths in the model"
        )
        tensors = named_tensors(model).items()
        weights = {name: x for name, x in tensors if name.rpartition(".")[2] in _USUAL_FIELDS and x.dim()}
    else:
        with explaining("cannot list the model's weights"):
            check_repeats(model)
            weights = model.state_dict()
    if not weights:
        raise ValueError("the model has no parameters or running statistics")
    return weights
