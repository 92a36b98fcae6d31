"""What criterions share: reducing a loss for each element or sample to one number, and combining criterions."""

from __future__ import annotations

from collections.abc import Iterator
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

import torch7rs._engine as t7
from torch7rs._engine import DoubleStorage, Tensor
from torch7rs._serial.objects import Table, register_class
from torch7rs.nn._core.values import Value, describe, entries, is_table, items, map_nested, sum_nested, zeros_nested
from torch7rs.nn._criterions.base import Criterion

if TYPE_CHECKING:
    from typing_extensions import Self

Reduction = Literal["none", "mean", "sum"]


class ReducingCriterion(Criterion):
    """A criterion whose loss is the mean or the sum of many, or with `reduction="none"` the tensor of them.

    Without a reduction, `backward` gives the gradient of their sum.
    """

    def __init__(self, sizeAverage: bool = True, *, reduction: Reduction | None = None) -> None:
        super().__init__()
        if isinstance(sizeAverage, str):
            raise TypeError(f"{self._label}: sizeAverage is True or False; write reduction={sizeAverage!r}")
        averages = sizeAverage is None or sizeAverage
        self.reduction = reduction if reduction is not None else "mean" if averages else "sum"

    @property
    def reduction(self) -> Reduction:
        """Either "none", or "mean" or "sum" as Torch7's field `sizeAverage` says."""
        fields = self._fields
        return _checked(fields.get("reduction") or ("mean" if fields.get("sizeAverage", True) else "sum"))

    @reduction.setter
    def reduction(self, reduction: Reduction) -> None:
        self._set(sizeAverage=_checked(reduction) == "mean", reduction="none" if reduction == "none" else None)

    def _losses(self, input: Value, target: Value) -> Tensor:
        raise NotImplementedError

    def _slopes(self, input: Value, target: Value) -> Value:
        """The gradient of the sum of `_losses`, in tensors of its own."""
        raise NotImplementedError

    def _count(self, input: Value) -> int:
        """How many losses there are."""
        return int(input.nElement())

    def _forward(self, input: Value, target: Value) -> float | Tensor:
        losses, reduction = self._losses(input, target), self.reduction
        if reduction == "none":
            return losses
        return losses.mean() if reduction == "mean" else losses.sum()

    def _backward(self, input: Value, target: Value) -> Value:
        slopes = self._slopes(input, target)
        if self.reduction != "mean":
            return slopes
        count = self._count(input)
        return map_nested(lambda gradient: gradient.div(count), slopes)

    def _set_weights(self, name: str, weights: Value) -> None:
        """Keep a vector of weights, given as a tensor, a list or an array."""
        if weights is not None and not isinstance(weights, Tensor):
            weights = Tensor(list(items(weights)) if is_table(weights) else weights)
        if weights is not None and weights.dim() != 1:
            raise ValueError(f"{self._label}: {name} must be a vector, got shape {tuple(weights.shape)}")
        self._set(**{name: weights})

    def _class_weights(self, name: str, input: Tensor, classes: int) -> Tensor | None:
        weights: Tensor | None = self._fields.get(name)
        if weights is None:
            return None
        if weights.shape != (classes,):
            raise ValueError(f"expected {name} for {classes} classes, got shape {tuple(weights.shape)}")
        return weights.typeAs(input)


def _checked(reduction: Any) -> Reduction:
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"reduction must be 'none', 'mean' or 'sum', got {reduction!r}")
    checked: Reduction = reduction
    return checked


def matching_target(input: Tensor, target: Value) -> Tensor:
    """`target`, which must have an element for each of `input`. For a single element it may be a number."""
    count = input.nElement()
    if isinstance(target, Real):
        target = input.new([float(target)])
    if not isinstance(target, Tensor):
        raise TypeError(f"expected a tensor as the target, got {describe(target)}")
    if target.nElement() != count:
        raise ValueError(
            f"expected a target of {count} elements, as in {tuple(input.shape)}, got {tuple(target.shape)}"
        )
    return target


class _Combination(Criterion):
    """A weighted sum of criterions."""

    def _terms(self, input: Value, target: Value) -> Iterator[tuple[float, Any, Value, Value]]:
        """The weight, criterion, input and target of each term."""
        raise NotImplementedError

    def _append(self, criterion: Criterion) -> None:
        if not hasattr(criterion, "updateOutput"):
            raise TypeError(f"{self._label}.add needs a criterion, got {describe(criterion)}")
        self._set_items("criterions", [*self._items("criterions"), criterion])

    def _forward(self, input: Value, target: Value) -> Value:
        return sum(weight * criterion.updateOutput(x, y) for weight, criterion, x, y in self._terms(input, target))

    def _gradients(self, input: Value, target: Value) -> list[Value]:
        return [
            _scaled(criterion.updateGradInput(x, y), weight) for weight, criterion, x, y in self._terms(input, target)
        ]


def _scaled(gradient: Value, weight: float) -> Value:
    return map_nested(lambda leaf: t7.mul(leaf, weight), gradient)


@register_class("nn.MultiCriterion")
class MultiCriterion(_Combination):
    """A weighted sum of criterions, all on the same input and target."""

    def __init__(self) -> None:
        super().__init__()
        self._set(criterions=Table(), weights=DoubleStorage())

    def add(self, criterion: Criterion, weight: float = 1) -> Self:
        """Add a term."""
        weights = DoubleStorage([*self._fields["weights"], weight])
        self._append(criterion)
        self._set(weights=weights)
        return self

    def _terms(self, input: Value, target: Value) -> Iterator[tuple[float, Any, Value, Value]]:
        for weight, criterion in zip(self._fields["weights"], self._items("criterions"), strict=True):
            yield weight, criterion, input, target

    def _backward(self, input: Value, target: Value) -> Value:
        return sum_nested(self._gradients(input, target) or [zeros_nested(input)])


@register_class("nn.ParallelCriterion")
class ParallelCriterion(_Combination):
    """A weighted sum of criterions, each on its own item of the input and, unless `repeatTarget`, of the target."""

    def __init__(self, repeatTarget: bool = False) -> None:
        super().__init__()
        self._set(criterions=Table(), weights=Table(), gradInput=Table(), repeatTarget=bool(repeatTarget))

    def add(self, criterion: Criterion, weight: float = 1) -> Self:
        """Add a term, for the next item of the input."""
        self._append(criterion)
        self._set_items("weights", [*self._items("weights"), weight])
        return self

    def _terms(self, input: Value, target: Value) -> Iterator[tuple[float, Any, Value, Value]]:
        criterions = self._items("criterions")
        inputs = entries(input, len(criterions), "inputs")
        repeated = self._get("repeatTarget")
        targets = [target] * len(criterions) if repeated else entries(target, len(criterions), "targets")
        return zip(self._items("weights"), criterions, inputs, targets, strict=True)

    def _backward(self, input: Value, target: Value) -> Value:
        gradients = self._gradients(input, target)
        if isinstance(input, Tensor):
            gradInput = t7.zeros_like(input)
            gradInput.narrow(0, 0, len(gradients)).copy(t7.stack(gradients, 0))
            return gradInput
        return [*gradients, *zeros_nested(items(input)[len(gradients) :])]
