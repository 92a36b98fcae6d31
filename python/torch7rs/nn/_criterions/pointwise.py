"""Criterions with a loss for each element. The target has as many elements as the input, in any shape."""

from __future__ import annotations

import math
from typing import ClassVar, Literal

import torch7rs._engine as t7
from torch7rs._engine import Tensor
from torch7rs._engine import nn as kernels
from torch7rs._serial.objects import register_class
from torch7rs.nn._core.values import Value
from torch7rs.nn._criterions.loss import ReducingCriterion, Reduction, matching_target
from torch7rs.nn._layers.pointwise.activations import Sigmoid, softplus

_Kind = Literal["absolute", "squared", "smooth", "binary"]


def _complement(x: Tensor) -> Tensor:
    return t7.neg(x).add(1)


class _Distance(ReducingCriterion):
    """A loss that the engine has a kernel for."""

    _distance: ClassVar[_Kind]

    def _operands(self, input: Tensor, target: Value) -> tuple[Tensor, Tensor, _Kind, Reduction, Tensor | None]:
        target = matching_target(input, target)
        weights = self._class_weights("weights", input, target.size(-1)) if target.dim() else None
        return input, target, self._distance, self.reduction, weights

    def _forward(self, input: Tensor, target: Value) -> Value:
        return kernels.pointwise_loss(*self._operands(input, target))

    def _backward(self, input: Tensor, target: Value) -> Tensor:
        return kernels.pointwise_loss_grad(*self._operands(input, target))


@register_class("nn.AbsCriterion")
class AbsCriterion(_Distance):
    """`|x - y|`."""

    _distance = "absolute"


@register_class("nn.MSECriterion")
class MSECriterion(_Distance):
    """`(x - y) ** 2`."""

    _distance = "squared"


@register_class("nn.SmoothL1Criterion")
class SmoothL1Criterion(_Distance):
    """`(x - y) ** 2 / 2` for errors below 1, and `|x - y| - 1/2` for the others."""

    _distance = "smooth"


@register_class("nn.DistKLDivCriterion")
class DistKLDivCriterion(ReducingCriterion):
    """`y * (log(y) - x)`: the Kullback-Leibler divergence of log-probabilities `x` from probabilities `y`."""

    def _losses(self, input: Tensor, target: Value) -> Tensor:
        target = matching_target(input, target)
        return kernels.step(target, 0, 0, t7.log(target).csub(input).cmul(target)).view(input.shape)

    def _slopes(self, input: Tensor, target: Value) -> Tensor:
        return t7.zeros_like(input).csub(t7.cmax(matching_target(input, target), 0))


class _BinaryCriterion(ReducingCriterion):
    """Yes-or-no decisions, with optional `weights` along the last dimension of the target."""

    def __init__(self, weights: Value = None, sizeAverage: bool = True, *, reduction: Reduction | None = None) -> None:
        super().__init__(sizeAverage, reduction=reduction)
        self._set_weights("weights", weights)

    def _spread(self, name: str, input: Tensor, target: Tensor) -> Tensor | None:
        """The weights in the field `name`, one for each element."""
        weights = self._class_weights(name, input, target.size(-1))
        return None if weights is None else weights.unsqueeze(0).expand(target.nElement() // len(weights), len(weights))

    def _weighted(self, values: Tensor, target: Tensor) -> Tensor:
        weights = self._spread("weights", values, target)
        return values if weights is None else values.cmul(weights)


@register_class("nn.BCECriterion")
class BCECriterion(_Distance, _BinaryCriterion):
    """Binary cross-entropy of probabilities: `-y * log(x) - (1 - y) * log(1 - x)`."""

    _distance = "binary"


class _LogitCriterion(_BinaryCriterion):
    def _shares(self, input: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """How much each element counts as a yes, and as a no."""
        boost = self._spread("pos_weight", input, target)
        return target if boost is None else t7.cmul(target, boost), _complement(target)

    def _losses(self, input: Tensor, target: Value) -> Tensor:
        target = matching_target(input, target)
        yes, no = self._shares(input, target)
        return self._weighted(softplus(t7.neg(input)).cmul(yes).addcmul(softplus(input), no), target)

    def _slopes(self, input: Tensor, target: Value) -> Tensor:
        target = matching_target(input, target)
        yes, no = self._shares(input, target)
        return self._weighted(t7.sigmoid(input).cmul(no).addcmul(-1, t7.neg(input).sigmoid(), yes), target)


@register_class("nn.MultiLabelSoftMarginCriterion")
class MultiLabelSoftMarginCriterion(_LogitCriterion):
    """`BCECriterion` of `sigmoid(x)`."""

    def __init__(self, weights: Value = None, sizeAverage: bool = True, *, reduction: Reduction | None = None) -> None:
        super().__init__(weights, sizeAverage, reduction=reduction)
        self._set(sigmoid=Sigmoid())  # Torch7 runs this criterion through it


@register_class("nn.BCEWithLogitsCriterion")
class BCEWithLogitsCriterion(_LogitCriterion):
    """`BCECriterion` of `sigmoid(x)`, accurate for any score. `pos_weight` multiplies the loss where `y` is 1."""

    def __init__(
        self,
        weights: Value = None,
        sizeAverage: bool = True,
        pos_weight: Value = None,
        *,
        reduction: Reduction | None = None,
    ) -> None:
        super().__init__(weights, sizeAverage, reduction=reduction)
        self._set_weights("pos_weight", [pos_weight] if isinstance(pos_weight, int | float) else pos_weight)

    def _class_weights(self, name: str, input: Tensor, classes: int) -> Tensor | None:
        weights: Tensor | None = self._fields.get(name)
        if weights is not None and weights.shape == (1,):  # one weight serves all classes
            return weights.typeAs(input)
        return super()._class_weights(name, input, classes)


@register_class("nn.PoissonNLLCriterion")
class PoissonNLLCriterion(ReducingCriterion):
    """The negative log-likelihood of counts `y`: `exp(x) - y * x`, or without `log_input`, `x - y * log(x + eps)`.

    `full` adds Stirling's approximation of `log(y!)` where `y > 1`.
    """

    def __init__(
        self, log_input: bool = True, full: bool = False, eps: float = 1e-8, *, reduction: Reduction | None = None
    ) -> None:
        super().__init__(reduction=reduction)
        self._set(log_input=log_input, full=full, eps=eps)

    def _losses(self, input: Tensor, target: Value) -> Tensor:
        target = matching_target(input, target)
        if self._fields["log_input"]:
            losses = t7.exp(input).addcmul(-1, target, input)
        else:
            losses = t7.addcmul(input, -1, target, t7.add(input, self._fields["eps"]).log())
        if self._get("full"):
            stirling = t7.log(target).cmul(t7.add(target, 0.5)).csub(target).add(math.log(2 * math.pi) / 2)
            losses.add(kernels.step(target, 1, 0, stirling))
        return losses

    def _slopes(self, input: Tensor, target: Value) -> Tensor:
        target = matching_target(input, target)
        if self._fields["log_input"]:
            return t7.exp(input).csub(target)
        return t7.ones_like(input).addcdiv(-1, target, t7.add(input, self._fields["eps"]))
