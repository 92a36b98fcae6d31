"""`nn.compile`: a model frozen for predicting."""

from __future__ import annotations

import copy
import threading
from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

from torch7rs._engine import Plan, Tensor
from torch7rs.graph._lowering import lower
from torch7rs.graph._nodes import Graph, LoweringError, flattened, nested_map, refilled
from torch7rs.graph._running.planning import PackedWeights, plan
from torch7rs.graph._variables import Variable, dtype_of

_KEPT_PLANS = 16


class _Planned(NamedTuple):
    plan: Plan
    weights: PackedWeights
    # Puts the plan's outputs in the form that the model gives them.
    nest: Callable[[list[Tensor]], Any]


def _nester(graph: Graph) -> Callable[[list[Tensor]], Any]:
    if isinstance(graph.result, Variable) and graph.result.dim():
        return itemgetter(0)
    result, are_tensors = graph.result, [y.dim() > 0 for y in graph.outputs]
    return lambda ys: refilled(result, [y if is_tensor else y[0] for y, is_tensor in zip(ys, are_tensors, strict=True)])


def _described(x: Any) -> Any:
    return Variable(x.shape, dtype_of(x)) if isinstance(x, Tensor) else x


class Compiled:
    """What `compile` returns. Call it as you would the model's `forward`."""

    def __init__(self, model: Any) -> None:
        if not hasattr(type(model), "evaluate"):
            raise TypeError(f"expected a module, got a value of type {type(model).__name__}")
        self._model = copy.deepcopy(model).evaluate().clearState()
        self._turn = threading.Lock()
        self._plans: dict[object, _Planned | None] = {}

    def __call__(self, input: Any) -> Any:
        if isinstance(input, Tensor):
            key: object = (type(input), input.shape)
            given = [input]
        else:
            input = self._model._accept(input)
            key = repr(nested_map(_described, input))
            given = [x for x in flattened(input) if isinstance(x, Tensor)]
        planned = self._plans.get(key) or (self._plan(key, input) if given and all(map(Tensor.dim, given)) else None)
        try:
            return self._forward(input) if planned is None else planned.nest(planned.plan.run(*given))
        except LoweringError:
            return self._forward(input)

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self._model,)

    def _plan(self, key: object, input: Any) -> _Planned | None:
        with self._turn:
            if key not in self._plans:
                self._plans[key] = self._new_plan(input)
                if len(self._plans) > _KEPT_PLANS:
                    del self._plans[next(iter(self._plans))]
            return self._plans[key]

    def _new_plan(self, input: Any) -> _Planned | None:
        try:
            graph = lower(self._model, nested_map(_described, input), eager=True)
        except (IndexError, LoweringError, TypeError, ValueError):  # `forward` takes it after all, or says why not.
            return None
        weights = PackedWeights(kept.weights for kept in self._plans.values() if kept)
        return _Planned(plan(graph, weights), weights, _nester(graph))

    def _forward(self, input: Any) -> Any:
        """The model's own pass, for an input that has no plan, as where sizes depend on the elements."""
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
