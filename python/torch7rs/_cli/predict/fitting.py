"""Finding the shape in which a model takes a picture: colour or grey, in a batch or alone, and at what size."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from torch7rs._cli.models import LAYER_ERRORS, dtype_for
from torch7rs._engine import Tensor
from torch7rs._text import shape_text
from torch7rs.graph import Variable, lower
from torch7rs.graph._sizes import examples
from torch7rs.nn import Linear, Reshape, View
from torch7rs.nn._core.walk import walk

_LEADING_SIZES = ((1, 3), (3,), (1, 1), (1,))
# Pooling rounds, so that a model takes a few neighbouring sides. Among them, these are the ones it was trained on.
_USUAL_SIDES = (224, 227, 299, 256, 128, 96, 64, 32, 28)
_MAX_SIDE = 512
# A model that takes pictures of any size may still need multiples of its strides.
_MAX_STRIDE = 32


class Fit(NamedTuple):
    input: tuple[int, ...]
    output: tuple[int, ...]

    @property
    def gives_planes(self) -> bool:
        return len(self.output) > 2 and self.output[-2:] != (1, 1)

    @property
    def splits_the_picture(self) -> bool:
        """A `View` that is given too much makes a batch of it, and the model then gives several rows of nonsense."""
        return len(self.output) == 2 and self.output[0] > 1


class Fitter:
    """Tries shapes by lowering the model, which computes nothing."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._trials: dict[tuple[int, ...], Fit | str] = {}

    def fit(self, size: tuple[int, int], may_resize: bool) -> Fit:
        if fit := self._whole_fit(size) or (self._only_fit if may_resize else None):
            return fit
        if self._only_fit is not None:
            only = shape_text(self._only_fit.input[-2:])
            raise ValueError(f"the model takes pictures of {only}, not {shape_text(size)}; leave out --size")
        if fit := next((x for x in self._trials_at(size) if isinstance(x, Fit)), None):
            if not may_resize:  # At the size that the user chose, the rows are the model's own doing.
                return fit
            rows = f"{fit.output[0]} rows for one picture of {shape_text(size)}"
            raise ValueError(f"the model gives {rows}; give the size that it was trained on as --size")
        first = next((layer["nInputPlane"] for _, layer in walk(self._model) if "nInputPlane" in layer), 3)
        cause = self._trial((1, 1 if first == 1 else 3, *size))
        raise ValueError(f"the model does not take a picture of {shape_text(size)} (--size resizes): {cause}")

    def _trial(self, shape: tuple[int, ...]) -> Fit | str:
        """The fit, or why there is none."""
        if shape not in self._trials:
            try:
                graph = lower(self._model, Variable(shape, dtype_for(self._model)), eager=True)
                self._trials[shape] = Fit(shape, examples(graph.outputs[0].shape))
            except LAYER_ERRORS as error:
                self._trials[shape] = str(error)
        return self._trials[shape]

    def _trials_at(self, size: tuple[int, ...]) -> Iterator[Fit | str]:
        return (self._trial((*leading, *size)) for leading in _LEADING_SIZES)

    def _whole_fit(self, size: tuple[int, ...]) -> Fit | None:
        return next((x for x in self._trials_at(size) if isinstance(x, Fit) and not x.splits_the_picture), None)

    @cached_property
    def _only_fit(self) -> Fit | None:
        """The fit of a model that takes one size alone."""
        if not any(isinstance(layer, Linear | Reshape | View) for _, layer in walk(self._model)):
            return None
        squares = ((side, side) for side in (*_USUAL_SIDES, *range(1, _MAX_SIDE + 1)))
        fit = next(filter(None, map(self._whole_fit, (*self._saved_sizes(), *squares))), None)
        if fit is None:
            return None
        *leading, height, width = fit.input
        larger = (self._trial((*leading, 2 * height + more, 2 * width + more)) for more in range(_MAX_STRIDE))
        return None if any(isinstance(x, Fit) and not x.splits_the_picture for x in larger) else fit

    def _saved_sizes(self) -> Iterator[tuple[int, ...]]:
        """A model that was saved straight from training still has a gradient of its input's size."""
        for _, layer in islice(walk(self._model), 2):
            if isinstance(gradient := layer._fields.get("gradInput"), Tensor) and gradient.dim() > 2:
                yield tuple(gradient.shape[-2:])
