"""`nn.compile`: a model frozen for predicting."""

from __future__ import annotations

import copy
import threading
from functools import lru_cache
from typing import Any

from torch7rs._engine import Tensor
from torch7rs.graph._interpreter import run
from torch7rs.graph._lowering import lower
from torch7rs.graph._nodes import Graph, LoweringError, flattened, nested_map, refilled
from torch7rs.graph._variables import Variable, dtype_of

_KEPT_PLANS = 16


class _Signature:
    """An input without its elements. Equal ones are served by the same graph."""

    def __init__(self, input: Any) -> None:
        self.example = nested_map(lambda x: Variable(x.shape, dtype_of(x)) if isinstance(x, Tensor) else x, input)
        self._text = repr(self.example)

    def __hash__(self) -> int:
        return hash(self._text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Signature) and self._text == other._text


class Compiled:
    """What `compile` returns. Call it as you would the model's `forward`."""

    def __init__(self, model: Any) -> None:
        if not hasattr(type(model), "evaluate"):
            raise TypeError(f"expected a module, got a value of type {type(model).__name__}")
        self._model = copy.deepcopy(model).evaluate().clearState()
        self._turn = threading.Lock()
        self._graph_for = lru_cache(_KEPT_PLANS)(self._lower)

    def _lower(self, signature: _Signature) -> Graph | None:
        try:
            with self._turn:
                return lower(self._model, signature.example, eager=True)
        except LoweringError:
            return None

    def __call__(self, input: Any) -> Any:
        input = self._model._accept(input)
        graph = self._graph_for(_Signature(input))
        if graph is None:
            return self._forward(input)
        given = [x for x in flattened(input) if isinstance(x, Tensor)]
        try:
            outputs = run(graph, given)
        except LoweringError:
            return self._forward(input)
        # The caller may write into what it gets, which must not reach the input, the weights or another output.
        taken = [x.storage() for x in (*given, *(x.value for x in graph.constants())) if isinstance(x, Tensor)]
        results = []
        for y, variable in zip(outputs, graph.outputs, strict=True):
            shared = any(y.storage() is storage for storage in taken)
            taken.append(y.storage())
            results.append(y[0] if not variable.dim() else y.clone() if shared else y.contiguous())
        return refilled(graph.result, results)

    def _forward(self, input: Any) -> Any:
        """The model's own pass, for one whose sizes depend on the elements."""
        with self._turn:
            output = _copied(self._model.forward(_copied(input)))
            self._model.clearState()
        return output


def _copied(value: Any) -> Any:
    return nested_map(lambda x: x.clone() if isinstance(x, Tensor) else x, value)


def compile(model: Any) -> Compiled:
    """A callable that predicts as `model.evaluate().forward` does, from the weights as they are now.

    It takes any input size that the model takes, keeps no activations, and several threads may call it at once.
    """
    return Compiled(model)
