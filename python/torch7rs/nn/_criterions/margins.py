"""Criterions that push scores or distances apart by a margin. Their targets, where they have any, are 1 or -1."""

from __future__ import annotations

from numbers import Real

import torch7rs._engine as t7
from torch7rs._engine import Tensor
from torch7rs._engine import nn as kernels
from torch7rs._serial.objects import List, register_class
from torch7rs.nn._core.operands import across, matching_rows, rows, tensors
from torch7rs.nn._core.values import Value
from torch7rs.nn._criterions.base import Criterion
from torch7rs.nn._criterions.loss import ReducingCriterion, Reduction, matching_target
from torch7rs.nn._layers.distances import cosine_gradients, cosines, norm_slopes, row_norms, shaped_as_input
from torch7rs.nn._layers.pointwise.activations import softplus


def _signs(values: Tensor, target: Value) -> Tensor:
    """The target of each of `values`, in their type. One number serves for all."""
    if isinstance(target, Real):
        return values.new(values.shape).fill(float(target))
    return matching_target(values, target).typeAs(values)


def _alike(values: Tensor, target: Value) -> Tensor:
    """1 where the target says that a pair is alike, and -1 where it is not."""
    signs = _signs(values, target)
    if not t7.abs(signs).eq(1).all():
        raise ValueError("each target must be 1 for a pair that is alike, or -1 for one that is not")
    return signs.contiguous().view(values.shape)


class _MarginCriterion(ReducingCriterion):
    def __init__(self, margin: float = 1, *, reduction: Reduction | None = None) -> None:
        super().__init__(reduction=reduction)
        self._set(margin=margin)

    def _shortfall(self, scores: Tensor) -> Tensor:
        """How far `scores` are below the margin; negative above it."""
        return t7.neg(scores).add(self._get("margin", 1))


@register_class("nn.MarginCriterion")
class MarginCriterion(_MarginCriterion):
    """The hinge loss `max(0, margin - y * x)`."""

    def _losses(self, input: Tensor, target: Value) -> Tensor:
        return self._shortfall(t7.cmul(input, _signs(input, target))).cmax(0)

    def _slopes(self, input: Tensor, target: Value) -> Tensor:
        return kernels.step(self._losses(input, target), 0, 0, t7.neg(_signs(input, target)))


@register_class("nn.SoftMarginCriterion")
class SoftMarginCriterion(ReducingCriterion):
    """The logistic loss `log(1 + exp(-y * x))`."""

    def _losses(self, input: Tensor, target: Value) -> Tensor:
        return softplus(t7.cmul(input, _signs(input, target)).neg())

    def _slopes(self, input: Tensor, target: Value) -> Tensor:
        against = t7.neg(_signs(input, target))
        return t7.cmul(input, against).sigmoid().cmul(against)


@register_class("nn.HingeEmbeddingCriterion")
class HingeEmbeddingCriterion(_MarginCriterion):
    """For distances `x`: `x` where `y` is 1, and `max(0, margin - x)` where it is -1."""

    def _losses(self, input: Tensor, target: Value) -> Tensor:
        return kernels.step(_alike(input, target), 0, self._shortfall(input).cmax(0), input)

    def _slopes(self, input: Tensor, target: Value) -> Tensor:
        return kernels.step(_alike(input, target), 0, kernels.step(input, self._get("margin", 1), -1, 0), 1)


@register_class("nn.MarginRankingCriterion")
class MarginRankingCriterion(_MarginCriterion):
    """For scores `[a, b]`, the hinge loss `max(0, margin - y * (a - b))`: `y` is 1 where `a` should rank higher."""

    def __init__(self, margin: float = 1, *, reduction: Reduction | None = None) -> None:
        super().__init__(margin, reduction=reduction)
        self._set(gradInput=List([Tensor(1), Tensor(1)]))

    def _count(self, input: Value) -> int:
        return tensors(input, 2)[0].nElement()

    def _lead(self, input: Value, target: Value) -> tuple[Tensor, Tensor]:
        a, b = tensors(input, 2)
        signs = _signs(a, target)
        return t7.add(a, -1, b).cmul(signs), signs

    def _losses(self, input: Value, target: Value) -> Tensor:
        return self._shortfall(self._lead(input, target)[0]).cmax(0)

    def _slopes(self, input: Value, target: Value) -> list[Tensor]:
        lead, signs = self._lead(input, target)
        slopes = kernels.step(lead, self._get("margin", 1), 1, 0).cmul(signs)
        return shaped_as_input([t7.neg(slopes), slopes], input)


class _EmbeddingCriterion(_MarginCriterion):
    def _count(self, input: Value) -> int:
        return rows(tensors(input)[0]).size(0)


@register_class("nn.CosineEmbeddingCriterion")
class CosineEmbeddingCriterion(_EmbeddingCriterion):
    """For vectors `[a, b]`: `1 - cos(a, b)` where `y` is 1, and `max(0, cos(a, b) - margin)` where it is -1."""

    def __init__(self, margin: float = 0, *, reduction: Reduction | None = None) -> None:
        super().__init__(margin, reduction=reduction)
        self._set(gradInput=List([Tensor(), Tensor()]))

    def _losses(self, input: Value, target: Value) -> Tensor:
        found = cosines(*matching_rows(input, 2))
        excess = t7.add(found, -self._get("margin", 0)).cmax(0)
        return kernels.step(_alike(found, target), 0, excess, t7.neg(found).add(1))

    def _slopes(self, input: Value, target: Value) -> list[Tensor]:
        a, b = matching_rows(input, 2)
        losses = self._losses(input, target)
        return shaped_as_input(
            cosine_gradients(a, b, kernels.step(losses, 0, 0, t7.neg(_signs(losses, target)))), input
        )


@register_class("nn.TripletMarginCriterion")
class TripletMarginCriterion(_EmbeddingCriterion):
    """For vectors `[anchor, positive, negative]`: `max(0, d(anchor, positive) - d(anchor, negative) + margin)`.

    `d` is the `p`-norm of the difference plus `eps`. With `swap`, the negative's distance is the smaller of those
    to the anchor and to the positive. There is no target.
    """

    def __init__(
        self,
        margin: float = 1,
        p: float = 2,
        eps: float = 1e-6,
        swap: bool = False,
        *,
        reduction: Reduction | None = None,
    ) -> None:
        super().__init__(margin, reduction=reduction)
        if not p > 0:
            raise ValueError(f"nn.TripletMarginCriterion needs a positive p, got {p}")
        self._set(p=p, eps=eps, swap=swap)

    def _distance(self, a: Tensor, b: Tensor) -> Tensor:
        return row_norms(t7.add(a, -1, b).add(self._fields["eps"]), self._fields["p"])

    def _distance_gradient(self, a: Tensor, b: Tensor, shares: Tensor) -> Tensor:
        difference, p = t7.add(a, -1, b).add(self._fields["eps"]), self._fields["p"]
        return norm_slopes(difference, p, row_norms(difference, p)).cmul(across(shares, a))

    def _losses(self, input: Value, target: Value) -> Tensor:
        anchor, positive, negative = matching_rows(input, 3)
        far = self._distance(anchor, negative)
        if self._get("swap"):
            far.cmin(self._distance(positive, negative))
        return self._shortfall(far.csub(self._distance(anchor, positive))).cmax(0).view(-1)

    def _slopes(self, input: Value, target: Value) -> list[Tensor]:
        anchor, positive, negative = matching_rows(input, 3)
        active = self._losses(input, target).sign()
        swapped = t7.zeros_like(active)
        if self._get("swap"):
            swapped.copy(t7.lt(self._distance(positive, negative), self._distance(anchor, negative))).cmul(active)
        pull = self._distance_gradient(anchor, positive, active)
        push_anchor = self._distance_gradient(anchor, negative, active.csub(swapped))
        push_positive = self._distance_gradient(positive, negative, swapped)
        return shaped_as_input([pull - push_anchor, -pull - push_positive, push_anchor + push_positive], input)


@register_class("nn.L1HingeEmbeddingCriterion")
class L1HingeEmbeddingCriterion(Criterion):
    """For one pair `[a, b]` at the L1 distance `d`: `d` if `y` is 1, and `max(0, margin - d)` if it is -1."""

    def __init__(self, margin: float = 1) -> None:
        super().__init__()
        self._set(margin=margin, gradInput=List([Tensor(), Tensor()]))

    def _is_alike(self, input: Value, target: Value) -> bool:
        return bool(_alike(tensors(input, 2)[0].new(1), target).item() > 0)

    def _forward(self, input: Value, target: Value) -> Value:
        a, b = tensors(input, 2)
        distance = a.dist(b, 1)
        return distance if self._is_alike(input, target) else max(0, self._fields["margin"] - distance)

    def _backward(self, input: Value, target: Value) -> list[Tensor]:
        a, b = tensors(input, 2)
        slopes = t7.add(a, -1, b).sign()
        if not self._is_alike(input, target):
            slopes.mul(-1 if a.dist(b, 1) <= self._fields["margin"] else 0)
        return shaped_as_input([slopes, t7.neg(slopes)], input)


@register_class("nn.DistanceRatioCriterion")
class DistanceRatioCriterion(ReducingCriterion):
    """For distances `[x, y]` between alike and between unlike samples, `log(1 + exp(x - y))`. There is no target."""

    def _count(self, input: Value) -> int:
        return tensors(input, 2)[0].size(0)

    def _excess(self, input: Value) -> Tensor:
        alike, unlike = tensors(input, 2)
        return t7.add(alike, -1, unlike)

    def _losses(self, input: Value, target: Value) -> Tensor:
        return softplus(self._excess(input)).view(self._count(input), -1).sum(1).view(-1)

    def _slopes(self, input: Value, target: Value) -> list[Tensor]:
        slopes = self._excess(input).sigmoid()
        return shaped_as_input([slopes, t7.neg(slopes)], input)
