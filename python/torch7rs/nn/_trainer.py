"""Torch7's simplest training loop."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import torch7rs._engine as t7
from torch7rs._serial.objects import Object, register_class
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.values import Value
from torch7rs.nn._criterions.base import Criterion


@register_class("nn.StochasticGradient")
class StochasticGradient(Object):
    """Trains `module` by gradient descent, one example at a time.

    Its settings are the fields `learningRate` (0.01), `learningRateDecay` (0), `maxIteration` (25; 0 never ends),
    `shuffleIndices` and `verbose`. `hookExample(trainer, example)` and `hookIteration(trainer, iteration, error)` are
    called if they are set.
    """

    def __init__(self, module: Module, criterion: Criterion) -> None:
        self._fields.update(module=module, criterion=criterion, learningRate=0.01, learningRateDecay=0)
        self._fields.update(maxIteration=25, shuffleIndices=True, verbose=True)

    def train(self, dataset: Sequence[Sequence[Value]]) -> float:
        """Go `maxIteration` times through a list of (input, target), and return the mean loss of the last time."""
        if not len(dataset):
            raise ValueError("nn.StochasticGradient: the data set is empty")
        shuffled = t7.randperm(len(dataset)).long().tolist()
        order, rate = shuffled if self.shuffleIndices else range(len(dataset)), self.learningRate
        for iteration in itertools.count(1):
            error = sum(self._step(dataset[index], rate) for index in order) / len(dataset)
            if "hookIteration" in self:
                self.hookIteration(self, iteration, error)
            if self.verbose:
                print(f"# current error = {error}")
            if 0 < self.maxIteration <= iteration:
                break
            rate = self.learningRate / (1 + (iteration + 1) * self.learningRateDecay)
        return error

    def _step(self, example: Sequence[Value], rate: float) -> float:
        input, target = self.module._accept(example[0]), example[1]
        output = self.module.forward(input)
        loss = self.criterion.forward(output, target)
        self.module.backwardUpdate(input, self.criterion.backward(output, target), rate)
        if "hookExample" in self:
            self.hookExample(self, example)
        return float(loss)
