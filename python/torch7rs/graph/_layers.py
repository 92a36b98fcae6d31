"""What the graph asks of a layer, and the stand-in for a layer that has no lowering."""

from __future__ import annotations

import copy
import threading
from collections.abc import Sequence
from typing import Any

from torch7rs._engine import Tensor
from torch7rs._serial.objects import Object
from torch7rs.graph._nodes import LoweringError, flattened, nested_map
from torch7rs.graph._sizes import examples
from torch7rs.graph._variables import TENSOR_TYPES, Variable, dtype_of

# Each lowering method, and the methods of the forward pass that it mirrors.
_MIRRORS = {"lower": ("forward", "updateOutput", "_forward"), "_lower_batch": ("_compute", "_pool")}


def label_of(layer: Any) -> str:
    return str(layer._label if hasattr(type(layer), "_label") else getattr(layer, "_typename", type(layer).__name__))


def check_lowering(layer: Any) -> None:
    """Refuse a layer without a `lower`, or whose forward pass is not the one that its `lower` was written for."""
    if not isinstance(layer, Object):
        raise TypeError(f"expected a module, got a value of type {type(layer).__name__}")
    if fault := _class_fault(type(layer)):
        raise LoweringError(fault)
    for name in _MIRRORS["lower"]:
        if layer._fields.get(name) is not None or name in getattr(layer, "__dict__", ()):
            raise LoweringError(f"this instance has its own {name}, which its class's lower method does not describe")


def _class_fault(cls: type) -> str | None:
    advice = "define lower(self, graph, input) beside its forward pass"
    if not callable(getattr(cls, "lower", None)):
        return f"the class has no lowering: {advice}"
    for lowering, mirrored in _MIRRORS.items():
        for base in cls.__mro__:
            if lowering in vars(base) or "lower" in vars(base):
                break
            if overridden := [name for name in mirrored if name in vars(base)]:
                return f"{base.__name__} overrides {overridden[0]}, so an inherited lowering does not apply: {advice}"
    return None


def positions_in(layer: Any) -> dict[int, str]:
    """By `id`, where the layers that `layer` holds are: `modules[2]`, or the name of a field."""
    found = [*layer._positions()] if hasattr(type(layer), "_positions") else []
    found += [(str(name), value) for name, value in layer._fields.items() if isinstance(value, Object)]
    return {id(child): position for position, child in reversed(found)}


class EagerCall:
    """Runs a layer's own forward pass on the tensors of a node. Calls from several threads take turns."""

    # One for all, as two nodes may run the same layer, or one a part of the other's.
    _turn = threading.RLock()

    def __init__(self, layer: Any, input: Any) -> None:
        self._layer, self._input = layer, nested_map(lambda leaf: leaf, input)
        self.inputs = [leaf for leaf in flattened(self._input) if isinstance(leaf, Variable)]
        # The shapes of the results are found by trying. Ones are valid as indices too.
        self.trial_inputs = [TENSOR_TYPES[x.dtype](*examples(x.shape) or (1,)).fill(1) for x in self.inputs]
        try:
            self.trial_output = self._run(copy.deepcopy(layer), self.trial_inputs)
        except Exception as error:
            raise LoweringError(f"it has no lowering, and fails on a trial input: {error}") from error
        if not all(isinstance(leaf, Tensor) for leaf in flattened(self.trial_output)):
            raise LoweringError("it has no lowering, and returns something other than tensors")
        self._signature = self._describe(self.trial_output)

    def take_trial(self) -> tuple[list[Tensor], Any]:
        """The tensors that went into the trial and what came out, which are then let go."""
        return vars(self).pop("trial_inputs"), vars(self).pop("trial_output")

    def _run(self, layer: Any, tensors: Sequence[Tensor]) -> Any:
        given = iter(tensors)

        def argument(leaf: Any) -> Any:
            if not isinstance(leaf, Variable):
                return leaf
            return next(given) if leaf.dim() else next(given)[0]

        return layer.forward(nested_map(argument, self._input))

    @staticmethod
    def _describe(output: Any) -> Any:
        return nested_map(lambda leaf: isinstance(leaf, Tensor) and (dtype_of(leaf), tuple(leaf.shape)), output)

    def __call__(self, *tensors: Tensor) -> list[Tensor]:
        with self._turn:
            output = self._run(self._layer, [x.clone() for x in tensors])
            if self._describe(output) != self._signature:
                raise LoweringError("it has no lowering, and the size of its output depends on the elements")
            results = [x.clone() for x in flattened(output)]
            self._layer.clearState()
        return results
