"""Criterions whose targets are class labels. Labels are data, so they count from 1."""

from __future__ import annotations

import torch7rs._engine as t7
from torch7rs._engine import LongTensor, Tensor
from torch7rs._engine import nn as kernels
from torch7rs._serial.objects import register_class
from torch7rs.nn._core.operands import LabelError, across, label_vector, positions, rows, whole, with_labels
from torch7rs.nn._core.values import Value, reshaped, wrong_shape
from torch7rs.nn._criterions.loss import ReducingCriterion, Reduction
from torch7rs.nn._layers.pointwise.activations import LogSoftMax


def _labels(target: Value, count: int) -> Tensor:
    labels = label_vector(target)
    if labels.nElement() != count:
        raise ValueError(f"expected {count} class labels, one for each sample, got {labels.nElement()}")
    return labels


class _Likelihood(ReducingCriterion):
    """Minus the log-probability of each sample's class. The mean divides by the sum of the samples' weights."""

    def __init__(self, weights: Value = None, sizeAverage: bool = True, *, reduction: Reduction | None = None) -> None:
        super().__init__(sizeAverage, reduction=reduction)
        self._set_weights("weights", weights)
        self._set(output_tensor=t7.zeros(1), total_weight_tensor=t7.ones(1), target=LongTensor(1))

    def _batch(self, input: Tensor) -> Tensor:
        """The input with the samples along dimension 0 and the classes along 1."""
        raise NotImplementedError

    def _operands(self, scores: Tensor, target: Value) -> tuple[Tensor, Tensor, int, Reduction, Tensor | None]:
        labels = _labels(target, scores.nElement() // scores.size(1)).view(scores.size(0), *scores.shape[2:])
        weights = self._class_weights("weights", scores, scores.size(1))
        return scores, labels, int(self._get("ignoreIndex", -100)), self.reduction, weights

    def _forward(self, input: Tensor, target: Value) -> Value:
        return with_labels(kernels.class_nll, *self._operands(self._batch(input), target))[0]

    def _backward(self, input: Tensor, target: Value) -> Tensor:
        return with_labels(kernels.class_nll_grad, *self._operands(self._batch(input), target)).view(input.shape)


@register_class("nn.ClassNLLCriterion")
class ClassNLLCriterion(_Likelihood):
    """The negative log-likelihood of class labels, given log-probabilities such as those of `LogSoftMax`.

    `weights` has one weight for each class. Samples labelled `ignoreIndex` do not count.
    """

    def __init__(
        self,
        weights: Value = None,
        sizeAverage: bool = True,
        ignoreIndex: int = -100,
        *,
        reduction: Reduction | None = None,
    ) -> None:
        super().__init__(weights, sizeAverage, reduction=reduction)
        self._set(ignoreIndex=ignoreIndex)

    def _batch(self, input: Tensor) -> Tensor:
        return rows(input)


@register_class("nn.SpatialClassNLLCriterion")
class SpatialClassNLLCriterion(_Likelihood):
    """`ClassNLLCriterion` at each position: the input is `N x C x H x W` and the target `N x H x W`."""

    def _batch(self, input: Tensor) -> Tensor:
        if input.dim() != 4:
            raise wrong_shape(input, "(N, C, H, W)")
        return input

    def _operands(self, scores: Tensor, target: Value) -> tuple[Tensor, Tensor, int, Reduction, Tensor | None]:
        wanted = (scores.size(0), scores.size(2), scores.size(3))
        if not isinstance(target, Tensor) or target.shape != wanted:
            raise wrong_shape(target, str(wanted), "a target")
        return super()._operands(scores, target)


@register_class("nn.CrossEntropyCriterion")
class CrossEntropyCriterion(ReducingCriterion):
    """`LogSoftMax`, then `ClassNLLCriterion`: the loss of raw class scores. The field `nll` holds the weights."""

    def __init__(self, weights: Value = None, sizeAverage: bool = True, *, reduction: Reduction | None = None) -> None:
        super().__init__(sizeAverage, reduction=reduction)
        averages = self._fields["sizeAverage"]
        self._set(lsm=LogSoftMax(), nll=ClassNLLCriterion(weights, averages), oldSizeAverage=averages)

    def _likelihood(self) -> Value:
        """`nll`, brought up to date. Scripts set `sizeAverage` on either criterion, so only a change is passed on."""
        fields = self._fields
        nll, averages, reduction = fields["nll"], fields.get("sizeAverage"), fields.get("reduction")
        if averages != fields.get("oldSizeAverage"):
            nll["sizeAverage"] = fields["oldSizeAverage"] = averages
        if reduction is not None:
            nll["reduction"] = reduction
        elif "reduction" in nll:
            del nll["reduction"]
        return nll

    def _scores(self, input: Tensor) -> Tensor:
        """The input as a matrix. Sizes of 1 are dropped, such as those that a last convolution leaves."""
        if input.dim() <= 2:
            return rows(input)
        sizes = [size for size in input.shape if size != 1]
        if not 1 <= len(sizes) <= 2:
            raise wrong_shape(input, "(C,) or (N, C)")
        return reshaped(input, -1, sizes[-1])

    def _forward(self, input: Tensor, target: Value) -> Value:
        return self._likelihood().updateOutput(self._fields["lsm"].updateOutput(self._scores(input)), target)

    def _backward(self, input: Tensor, target: Value) -> Tensor:
        scores = self._scores(input)
        picked = self._likelihood().updateGradInput(scores, target)
        gradInput = kernels.softmax(scores, 1, False).cmul(picked.sum(1).neg().expandAs(scores)).add(picked)
        return gradInput.view(input.shape)


class _SampleCriterion(ReducingCriterion):
    def _count(self, input: Tensor) -> int:
        return rows(input).size(0)


@register_class("nn.MultiMarginCriterion")
class MultiMarginCriterion(_SampleCriterion):
    """The hinge loss `max(0, margin - x[y] + x[i]) ** p`, summed over the other classes and divided by all classes."""

    def __init__(
        self, p: int = 1, weights: Value = None, margin: float = 1, *, reduction: Reduction | None = None
    ) -> None:
        super().__init__(reduction=reduction)
        if p not in (1, 2):
            raise ValueError(f"nn.MultiMarginCriterion needs p = 1 or p = 2, got {p}")
        self._set(p=p, margin=margin)
        self._set_weights("weights", weights)

    def _violations(self, input: Tensor, target: Value) -> tuple[Tensor, Tensor, Tensor]:
        """How far each class is inside the margin; and as columns, each sample's class and its factor."""
        x = rows(input)
        samples, count = x.shape
        classes = positions(_labels(target, samples), count)
        weights = self._class_weights("weights", x, count)
        factors = (x.new(samples).fill(1) if weights is None else weights.index(0, classes)).div(count)
        classes = classes.view(samples, 1)
        violations = t7.add(x, -1, x.gather(1, classes).expandAs(x)).add(self._get("margin", 1)).cmax(0)
        return violations.scatter(1, classes, 0), classes, factors

    def _losses(self, input: Tensor, target: Value) -> Tensor:
        violations, _, factors = self._violations(input, target)
        return factors.cmul(violations.pow(self._get("p", 1)).sum(1))

    def _slopes(self, input: Tensor, target: Value) -> Tensor:
        violations, classes, factors = self._violations(input, target)
        slopes = (violations.sign() if self._get("p", 1) == 1 else violations.mul(2)).cmul(across(factors, violations))
        return slopes.scatter(1, classes, slopes.sum(1).neg()).view(input.shape)


@register_class("nn.MultiLabelMarginCriterion")
class MultiLabelMarginCriterion(_SampleCriterion):
    """The hinge loss `max(0, 1 - x[y] + x[i])` over a sample's classes `y` and all others `i`, divided by all classes.

    The target has the shape of the input. Each row lists the sample's classes, and a 0 ends the list.
    """

    def __init__(self, sizeAverage: bool = True, *, reduction: Reduction | None = None) -> None:
        super().__init__(sizeAverage, reduction=reduction)
        self._set(isTarget=Tensor())

    def _violations(self, input: Tensor, target: Value) -> tuple[Tensor, Tensor]:
        """The hinge for each sample, listed class and other class; and where the listed ones lie in the flat input."""
        x = rows(input)
        samples, count = x.shape
        if not isinstance(target, Tensor) or rows(target).shape != x.shape:
            raise wrong_shape(target, str(tuple(input.shape)), "a target")
        labels = whole(rows(target))
        if labels.min() < 0 or labels.max() > count:
            raise LabelError(f"class labels must be from 1 to {count}, or 0 to end a list")
        listed = t7.ne(labels, 0).long().cumprod(1)
        longest = max(1, int(listed.sum(1).max()))
        classes = t7.add(labels.narrow(1, 0, longest), -1).cmax(0)
        places = classes.add(across(t7.arange(0, samples * count, count, dtype=LongTensor), classes)).view(-1)
        counts = listed.narrow(1, 0, longest).typeAs(x).clone()
        others = t7.eq(x.new(samples * count).indexAdd(0, places, counts.view(-1)), 0).typeAs(x)

        shape = (samples, longest, count)
        own = reshaped(x, -1).index(0, places).view(samples, longest, 1)
        violations = t7.add(x.unsqueeze(1).expand(*shape), -1, own.expand(*shape)).add(1).cmax(0)
        violations.cmul(counts.unsqueeze(2).expand(*shape)).cmul(others.view(samples, 1, count).expand(*shape))
        return violations, places

    def _losses(self, input: Tensor, target: Value) -> Tensor:
        violations, _ = self._violations(input, target)
        return violations.view(len(violations), -1).sum(1).view(-1).div(input.size(-1))

    def _slopes(self, input: Tensor, target: Value) -> Tensor:
        violations, places = self._violations(input, target)
        active = violations.sign()
        slopes = active.sum(1).view(-1).indexAdd(0, places, active.sum(2).view(-1).neg())
        return slopes.div(input.size(-1)).view(input.shape)
