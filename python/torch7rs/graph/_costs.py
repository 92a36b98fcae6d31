"""The size of each layer's output and its multiply-adds, found without running the model."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch7rs.graph._builder import Builder
from torch7rs.graph._nodes import Scope, flattened, nested_map
from torch7rs.graph._sizes import Dim, example, examples
from torch7rs.graph._variables import Variable


@dataclass
class Cost:
    """One call of a layer. `output` has a shape in the place of each tensor. A container counts all that it runs."""

    scope: Scope
    output: Any = None
    multiply_adds: int = 0


def _multiply_adds(op: str, inputs: Sequence[Any], output: Sequence[Dim]) -> int:
    if op in ("linear", "conv"):
        return math.prod(examples([*output, *inputs[1].shape[1:]]))
    if op == "conv_transpose":
        return math.prod(examples([*inputs[0].shape, *inputs[1].shape[1:]]))
    if op == "matmul":
        return math.prod(examples([*output, inputs[0].shape[-1]]))
    if op == "recurrent":
        matrices = [weight for weight in inputs[3:] if weight is not None and weight.dim() == 2]
        return sum(math.prod(examples([*inputs[0].shape[:2], *matrix.shape])) for matrix in matrices)
    return 0


class _Counter(Builder):
    def __init__(self, model: Any) -> None:
        super().__init__(model, None, True)
        self.costs: list[Cost] = []
        self._total, self._repeats = 0, 1

    def call(self, layer: Any, input: Any, name: str | None = None) -> Any:
        cost, before = Cost(self._scope_for(layer, name)), self._total
        self.costs.append(cost)
        output = super().call(layer, input, name)
        cost.output = nested_map(lambda y: examples(getattr(y, "shape", ())), output)
        cost.multiply_adds = self._total - before
        return output

    def emit_node(
        self,
        op: str,
        inputs: Sequence[Variable | None],
        outputs: Sequence[tuple[Sequence[Dim], str]],
        **attributes: Any,
    ) -> list[Variable]:
        self._total += self._repeats * _multiply_adds(op, inputs, outputs[0][0])
        return super().emit_node(op, inputs, outputs, **attributes)

    def scan(self, step: Callable[[Any, Any], tuple[Any, Any]], sequence: Any, state: Any = ()) -> tuple[Any, Any]:
        outer = self._repeats
        self._repeats *= example(flattened(sequence)[0].shape[0])
        try:
            return super().scan(step, sequence, state)
        finally:
            self._repeats = outer


def layer_costs(model: Any, input: Any) -> list[Cost]:
    """The model and then each layer, in running order, for an input of variables.

    Convolutions and matrix products count, as they are defined. A layer that has no lowering counts for nothing.
    """
    counter = _Counter(model)
    counter.call(model, nested_map(lambda x: Variable(x.shape, x.dtype, counter), input))
    return counter.costs
