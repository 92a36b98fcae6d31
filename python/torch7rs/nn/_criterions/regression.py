"""Criterions that are a squared error against a target made from the given one, and the plain L1 cost."""

from __future__ import annotations

import math

import torch7rs._engine as t7
from torch7rs._engine import Tensor
from torch7rs._serial.objects import register_class
from torch7rs.nn._core.operands import label_vector, positions, rows
from torch7rs.nn._core.values import Value, wrong_shape
from torch7rs.nn._criterions.base import Criterion
from torch7rs.nn._criterions.loss import Reduction, matching_target
from torch7rs.nn._criterions.pointwise import MSECriterion


class _DerivedTarget(MSECriterion):
    def _target_for(self, input: Tensor, target: Value) -> Tensor:
        raise NotImplementedError

    def _forward(self, input: Tensor, target: Value) -> Value:
        return super()._forward(input, self._target_for(input, target))

    def _backward(self, input: Tensor, target: Value) -> Value:
        return super()._backward(input, self._target_for(input, target))


@register_class("nn.WeightedMSECriterion")
class WeightedMSECriterion(_DerivedTarget):
    """`(x - w * y) ** 2`. As in Torch7, `w` weighs the target of a sample, not its error."""

    _buffers = ("buffer",)

    def __init__(self, w: Tensor, *, reduction: Reduction | None = None) -> None:
        super().__init__(reduction=reduction)
        self._set(weight=w.clone())

    def _target_for(self, input: Tensor, target: Value) -> Tensor:
        weight = self._fields["weight"]
        if input.dim() == weight.dim() + 1:
            weight = weight.unsqueeze(0).expand(input.size(0), *weight.shape)
        return t7.cmul(matching_target(input, target), weight)


@register_class("nn.SpatialAutoCropMSECriterion")
class SpatialAutoCropMSECriterion(_DerivedTarget):
    """`MSECriterion` against the middle of target images that may be larger than the input."""

    def _target_for(self, input: Tensor, target: Value) -> Tensor:
        if input.dim() not in (3, 4):
            raise wrong_shape(input, "(C, H, W) or (N, C, H, W)")
        fits = isinstance(target, Tensor) and target.dim() == input.dim()
        if not fits or target.size(-2) < input.size(-2) or target.size(-1) < input.size(-1):
            raise wrong_shape(target, f"{tuple(input.shape)}, or with larger images", "a target")
        middle: Tensor = target
        for dim in (-2, -1):
            middle = middle.narrow(dim, (middle.size(dim) - input.size(dim)) // 2, input.size(dim))
        return middle


@register_class("nn.ClassSimplexCriterion")
class ClassSimplexCriterion(_DerivedTarget):
    """`MSECriterion` against the corner of a regular simplex that stands for each label, from 1 to `nClasses`."""

    def __init__(self, nClasses: int, *, reduction: Reduction | None = None) -> None:
        super().__init__(reduction=reduction)
        if nClasses < 2 or nClasses != int(nClasses):
            raise ValueError(f"nn.ClassSimplexCriterion needs a whole number of classes from 2, not {nClasses}")
        # Unit vectors whose products with each other are all `-1 / (nClasses - 1)`, as a triangular matrix.
        corners = Tensor(nClasses, nClasses)
        for k in range(nClasses - 1):
            remaining = nClasses - 1 - k
            corners[k, k] = math.sqrt(nClasses * remaining / ((nClasses - 1) * (remaining + 1)))
            corners[k + 1 :, k] = -corners[k, k] / remaining
        self._set(nClasses=nClasses, simplex=corners, _target=Tensor(nClasses))

    def _target_for(self, input: Tensor, target: Value) -> Tensor:
        corners: Tensor = self._fields["simplex"]
        return corners.index(0, positions(label_vector(target), len(corners)))

    def getPredictions(self, input: Tensor) -> Tensor:
        """A row of class scores for each sample."""
        return t7.mm(rows(input), self._fields["simplex"].t())

    def getTopPrediction(self, input: Tensor) -> Tensor:
        """The best class of each sample, counted from 1 as labels are."""
        return self.getPredictions(input).max(1)[1].view(-1).add(1)


@register_class("nn.L1Cost")
class L1Cost(Criterion):
    """The sum of `|x|`. There is no target."""

    def _forward(self, input: Tensor, target: Value) -> float:
        return input.norm(1)

    def _backward(self, input: Tensor, target: Value) -> Tensor:
        return t7.sign(input)
