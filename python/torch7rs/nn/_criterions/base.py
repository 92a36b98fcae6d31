"""The base class of losses."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING

from torch7rs._engine import Tensor
from torch7rs._serial.objects import register_class
from torch7rs.nn._core.component import Component
from torch7rs.nn._core.errors import locate
from torch7rs.nn._core.values import Value, from_arrays, leaves

if TYPE_CHECKING:
    from typing_extensions import Self


@register_class("nn.Criterion")
class Criterion(Component):
    """A loss. Subclasses define `updateOutput(input, target)` and `updateGradInput(input, target)`."""

    def __init__(self) -> None:
        self._set(output=0, gradInput=Tensor())

    def _forward(self, input: Value, target: Value) -> Value:
        return self._fields.get("output")

    def _backward(self, input: Value, target: Value) -> Value:
        return self._fields.get("gradInput")

    def updateOutput(self, input: Value, target: Value = None) -> Value:
        """Compute the loss, `output`, and return it."""
        output = self._fields["output"] = self._forward(input, target)
        return output

    def updateGradInput(self, input: Value, target: Value = None) -> Value:
        """Compute the loss's gradient, `gradInput`, and return it."""
        gradInput = self._fields["gradInput"] = self._backward(input, target)
        return gradInput

    def forward(self, input: Value, target: Value = None) -> Value:
        """The loss."""
        return self._run(self.updateOutput, input, target)

    def backward(self, input: Value, target: Value = None) -> Value:
        """The gradient of the loss with respect to `input`."""
        return self._run(self.updateGradInput, input, target)

    def __call__(self, input: Value, target: Value = None) -> Value:
        """`forward(input, target)`."""
        return self.forward(input, target)

    def _run(self, method: Callable[[Value, Value], Value], input: Value, target: Value) -> Value:
        if not (isinstance(input, Tensor) and isinstance(target, Tensor)):
            input = from_arrays(input, lambda: None)
            target = from_arrays(target, lambda: next((x for x in leaves(input) if isinstance(x, Tensor)), None))
        try:
            return method(input, target)
        except Exception as error:
            raise locate(error, self, input) from error.__cause__

    def clone(self) -> Self:
        """A deep copy."""
        return copy.deepcopy(self)
