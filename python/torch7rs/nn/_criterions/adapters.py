"""A criterion as a module, and modules inside a criterion."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from torch7rs._serial.objects import List, Table, register_class
from torch7rs.graph import Builder
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import tensors
from torch7rs.nn._core.values import Value, entries, zeros_nested
from torch7rs.nn._criterions.base import Criterion
from torch7rs.nn._criterions.pointwise import AbsCriterion, MSECriterion

if TYPE_CHECKING:
    from typing_extensions import Self


_ERRORS: dict[type, Callable[[Value], Value]] = {AbsCriterion: abs, MSECriterion: lambda error: error * error}


@register_class("nn.CriterionTable")
class CriterionTable(Module):
    """For `[input, target]`, the loss of `criterion`, a number. Its gradient does not depend on `gradOutput`."""

    _parts = ("criterion",)

    def __init__(self, criterion: Criterion) -> None:
        super().__init__()
        self._set(criterion=criterion, gradInput=List([criterion.gradInput]))

    def _forward(self, input: Value) -> Value:
        return self._fields["criterion"].updateOutput(*entries(input, None, "an input and a target"))

    def lower(self, graph: Builder, input: Value) -> Value:
        criterion = self._fields["criterion"]
        if type(criterion) not in _ERRORS or criterion.reduction == "none":
            graph.refuse(f"there is no lowering for the loss of {criterion}")
        x, target = tensors(input, 2)
        losses = _ERRORS[type(criterion)](x - target.view(x.shape)).view(-1)
        return (graph.mean if criterion.reduction == "mean" else graph.sum)(losses, 0, keepdim=False)

    def _backward(self, input: Value, gradOutput: Value) -> list[Value]:
        x, *rest = entries(input, None, "an input and a target")
        return [self._fields["criterion"].updateGradInput(x, *rest), *zeros_nested(rest)]

    def _fields_to_save(self) -> Table:
        # Torch7 returns this list as it is, and relies on it holding the criterion's own tensor.
        return Table(self._fields, gradInput=List([self._fields["criterion"]["gradInput"]]))


@register_class("nn.ModuleCriterion")
class ModuleCriterion(Criterion):
    """`criterion`, after `inputModule` has run on the input and `targetModule` on the target. Neither is trained."""

    _parts = ("criterion", "inputModule", "targetModule")

    def __init__(
        self,
        criterion: Criterion,
        inputModule: Module | None = None,
        targetModule: Module | None = None,
        castTarget: bool = True,
    ) -> None:
        super().__init__()
        self._set(criterion=criterion, inputModule=inputModule, targetModule=targetModule, castTarget=castTarget)

    def clearState(self) -> Self:
        self._set(input=None, target=None)
        return super().clearState()

    def _through(self, name: str, value: Value) -> Value:
        module = self._get(f"{name}Module")
        if module is not None:
            value = self._fields[name] = module.forward(value)
        return value

    def _left(self, name: str, value: Value) -> Value:
        """What `_through` gave in the forward pass, if there was one."""
        return self._fields[name] if name in self._fields else self._through(name, value)

    def _forward(self, input: Value, target: Value) -> Value:
        return self._fields["criterion"].updateOutput(self._through("input", input), self._through("target", target))

    def _backward(self, input: Value, target: Value) -> Value:
        gradient = self._fields["criterion"].updateGradInput(self._left("input", input), self._left("target", target))
        module = self._get("inputModule")
        return gradient if module is None else module.updateGradInput(input, gradient)
