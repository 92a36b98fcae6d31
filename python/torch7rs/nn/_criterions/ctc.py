"""Connectionist temporal classification (Graves et al., 2006)."""

from __future__ import annotations

import math
import sys

import torch7rs._engine as t7
from torch7rs._engine import DoubleTensor, LongTensor, Tensor
from torch7rs._serial.objects import register_class
from torch7rs.nn._core.operands import LabelError, across, label_vector, positions, whole
from torch7rs.nn._core.values import Value, describe, is_table, items, reshaped, wrong_shape
from torch7rs.nn._criterions.loss import ReducingCriterion, Reduction

_LEAD = 2  # impossible states before the first, so that looking one or two states back needs no special case


def _log_sum(terms: Tensor) -> Tensor:
    """`log(sum(exp(terms)))` along dimension 0, where all of the terms may be -inf."""
    peak = terms.max(0)[0].cmax(-sys.float_info.max)
    return t7.add(terms, -1, peak.expandAs(terms)).exp().sum(0).log().add(peak)


def _shares(terms: Tensor) -> Tensor:
    """The gradient of `_log_sum`."""
    return t7.add(terms, -1, _log_sum(terms).cmax(-sys.float_info.max).expandAs(terms)).exp()


class _Lattice:
    """All alignments of a batch. A sample's states are its labels with a blank before, between and after them."""

    def __init__(self, scores: Tensor, labels: Tensor, frames: Tensor, lengths: Tensor, blank: int) -> None:
        steps, samples, classes = self.shape = scores.shape
        self.states = states = 2 * labels.size(1) + 1
        emitted = LongTensor(samples, states).fill(blank)
        emitted[:, 1::2] = labels
        # A path may jump over a blank, unless it separates equal labels.
        self.jumps = DoubleTensor(samples, states).fill(-math.inf)
        self.jumps[:, 2:].maskedFill(t7.ne(emitted[:, 2:], emitted[:, :-2]), 0)
        sample = t7.arange(samples, dtype=LongTensor)
        self.columns = emitted.add(across(sample * classes, emitted)).view(-1)
        emissions = reshaped(scores, steps, -1).index(1, self.columns).double()

        # reach[t, n, s] is the log-probability of being in state s after t frames.
        self.reach = DoubleTensor(steps + 1, samples, _LEAD + states).fill(-math.inf)
        self.reach[0, :, _LEAD] = 0
        for step in range(steps):
            self.reach[step + 1, :, _LEAD:].copy(_log_sum(self._arrivals(step)).add(emissions[step]))
        last = (frames * samples + sample) * (_LEAD + states) + _LEAD + 2 * lengths
        self.ends = t7.cat([last, last - 1], 0)

    def _arrivals(self, step: int) -> Tensor:
        """The three ways into each state: staying, advancing and jumping."""
        before = self.reach[step]
        return t7.stack([before[:, 2:], before[:, 1:-1], t7.add(before[:, :-2], self.jumps)], 0)

    def _endings(self) -> Tensor:
        return self.reach.view(-1).index(0, self.ends).view(2, -1)

    def log_likelihoods(self) -> Tensor:
        return _log_sum(self._endings()).view(-1)

    def occupancy(self) -> Tensor:
        """The gradient of `log_likelihoods`: the probability that each frame emits each class."""
        steps, samples, classes = self.shape
        visits = t7.zeros_like(self.reach)
        visits.view(-1).indexAdd(0, self.ends, _shares(self._endings()).view(-1))
        for step in reversed(range(steps)):
            for back, share in enumerate(_shares(self._arrivals(step))):
                visits[step].narrow(1, _LEAD - back, self.states).addcmul(share, visits[step + 1, :, _LEAD:])
        by_state = reshaped(visits[1:, :, _LEAD:], steps, -1)
        return DoubleTensor(steps, samples * classes).indexAdd(1, self.columns, by_state).view(self.shape)


def _lengths(given: Value, samples: int, most: int, what: str) -> Tensor:
    lengths = label_vector(given)
    if lengths.nElement() != samples or lengths.min() < 0 or lengths.max() > most:
        raise ValueError(f"expected {samples} {what} from 0 to {most}, got {lengths.tolist()}")
    return lengths


@register_class("nn.CTCCriterion")
class CTCCriterion(ReducingCriterion):
    """The negative log-likelihood of label sequences, over all their alignments with the frames of the input.

    The input holds log-probabilities, `T x N x C` or `T x C`. The target is a tensor of labels, `N x S` or `S`; or,
    where lengths differ, `[labels, input_lengths, target_lengths]`, whose labels are padded rows or all in one vector.
    Labels and `blank` count from 1. The mean divides each loss by its target's length first. A target that cannot
    be aligned has no gradient, and an infinite loss unless `zero_infinity` is set.
    """

    def __init__(self, blank: int = 1, zero_infinity: bool = False, *, reduction: Reduction | None = None) -> None:
        super().__init__(reduction=reduction)
        if blank < 1:
            raise LabelError(f"nn.CTCCriterion got blank={blank}, but class labels count from 1, as in Torch7")
        self._set(blank=blank, zero_infinity=zero_infinity)

    def _lattice(self, input: Tensor, target: Value) -> tuple[_Lattice, Tensor]:
        """The alignments, and the factor of each sample's loss."""
        if input.dim() not in (2, 3):
            raise wrong_shape(input, "(T, N, C) or (T, C)")
        scores = input if input.dim() == 3 else input.unsqueeze(1)
        steps, samples, classes = scores.shape
        if isinstance(target, Tensor):
            target = [target, [steps] * samples, [target.size(-1) if target.dim() else 0] * samples]
        if not is_table(target) or len(items(target)) != 3 or not isinstance(items(target)[0], Tensor):
            raise TypeError(f"expected a tensor or [labels, input_lengths, target_lengths], got {describe(target)}")
        given, frames, lengths = items(target)
        frames = _lengths(frames, samples, steps, "input lengths")
        lengths = _lengths(lengths, samples, given.size(-1) if given.dim() else 0, "target lengths")
        blank = positions(label_vector(self._fields["blank"]), classes, "the blank and class labels").item()
        lattice = _Lattice(scores, _padded(given, lengths, classes, int(blank)), frames, lengths, int(blank))
        return lattice, lengths.double().cmax(1).cinv() if self.reduction == "mean" else DoubleTensor(samples).fill(1)

    def _count(self, input: Tensor) -> int:
        return input.size(1) if input.dim() == 3 else 1

    def _losses(self, input: Tensor, target: Value) -> Tensor:
        lattice, factors = self._lattice(input, target)
        losses = lattice.log_likelihoods().neg().cmul(factors)
        if self._get("zero_infinity"):
            losses.maskedFill(t7.eq(losses, math.inf), 0)
        return losses.typeAs(input)

    def _slopes(self, input: Tensor, target: Value) -> Tensor:
        lattice, factors = self._lattice(input, target)
        occupancy = lattice.occupancy()
        return occupancy.cmul(factors.neg().view(1, -1, 1).expandAs(occupancy)).typeAs(input).view(input.shape)


def _padded(given: Tensor, lengths: Tensor, classes: int, blank: int) -> Tensor:
    """Each sample's labels as a row of Python indices, padded with `blank`."""
    samples, total, longest = len(lengths), int(lengths.sum()), int(lengths.max())
    padded = LongTensor(samples, max(longest, 1)).fill(blank)
    if not total:
        return padded
    used = t7.lt(t7.arange(longest, dtype=LongTensor).view(1, -1).expandAs(padded), across(lengths, padded))
    if given.dim() == 2 and len(given) == samples:
        labels = given.narrow(1, 0, longest).maskedSelect(used)
    elif given.dim() == 1 and (len(given) == total or samples == 1):
        labels = given.narrow(0, 0, total)
    else:
        raise wrong_shape(given, f"({samples}, S) or ({total},)", "labels")
    labels = positions(whole(labels), classes)
    if labels.eq(blank).any():
        raise LabelError(f"the labels must not contain the blank, {blank + 1}")
    return padded.maskedCopy(used, labels)
