"""Online k-means as a layer."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import torch7rs._engine as t7
from torch7rs._engine import Tensor
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import across
from torch7rs.nn._core.values import Value, wrong_shape

if TYPE_CHECKING:
    from typing_extensions import Self


_COUNT_EPS = 1e-7  # keeps a cluster without samples from dividing by zero


@register_class("nn.Kmeans")
class Kmeans(Module):
    """For each row of `dim` values, the number (from 1) of the nearest of `k` centres.

    `loss` sums the squared distances. The gradient of a centre is how far it is from the mean of its samples.
    """

    _buffers = ("_expandedSamples", "_expandedWeight", "_clusterDistances", "_minScore", "_minIndx")

    def __init__(self, k: int, dim: int, scale: float | None = None) -> None:
        super().__init__()
        self._add_parameter("weight", k, dim)
        self._set(k=k, dim=dim, scale=scale, loss=0, clusterSampleCount=Tensor(k))
        self.reset()

    def reset(self, stdv: float | None = None) -> Self:
        bound = 1 if stdv is None else stdv
        self.weight.uniform(-bound, bound)
        return self

    def _samples(self, input: Value) -> Value:
        if input.dim() != 2 or input.size(1) != self.weight.size(1):
            raise wrong_shape(input, f"(N, {self.weight.size(1)})")
        return input

    def initRandom(self, input: Tensor) -> None:
        """Take random rows of `input` as the centres."""
        for centre in self.weight:
            centre.copy(input[int(t7.random(len(self._samples(input)))) - 1])

    def initKmeansPlus(self, input: Tensor, p: float | None = None) -> None:
        """Take each centre from the share `1 - p` of the rows farthest from those before. `p` starts at 0.95."""
        p = self._fields["p"] = self._get("p", 0.95) if p is None else p
        if not 0 <= p <= 1:
            raise ValueError(f"nn.Kmeans: p must be from 0 to 1, not {p}")
        count = len(self._samples(input))
        distances, chosen = input.new(count).fill(math.inf), int(t7.random(count)) - 1
        for number, centre in enumerate(self.weight, 1):
            centre.copy(input[chosen])
            if number < len(self.weight):
                distances.cmin(_squared_distances(input, centre.unsqueeze(0)))
                chosen = distances.sort(0, True)[1][int(t7.random(max(1, math.ceil((1 - p) * count)))) - 1]

    def _forward(self, input: Tensor) -> Tensor:
        distances, nearest = _squared_distances(self._samples(input), self.weight).min(1)
        self._fields["loss"] = distances.sum()
        return nearest.view(-1).add(1).typeAs(input)

    def lower(self, graph: Builder, input: Value) -> Value:
        distances = graph.norm(self._samples(input).unsqueeze(1) - self.weight, 2, 2, keepdim=False)
        return graph.cast(graph.argmax(-distances, 1, keepdim=False) + 1, input)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return t7.zeros_like(input)

    def accGradParameters(self, input: Tensor, gradOutput: Tensor, scale: float = 1) -> None:
        centres = self.weight
        nearest = _squared_distances(self._samples(input), centres).min(1)[1].view(-1)
        counts = centres.new(len(centres)).indexAdd(0, nearest, centres.new(len(nearest)).fill(1))
        pulls = t7.zeros_like(centres).indexAdd(0, nearest, centres.index(0, nearest).csub(input))
        self._set(clusterSampleCount=counts)
        self._gradient("weight").addcdiv(self._get("scale", scale), pulls, across(t7.add(counts, _COUNT_EPS), pulls))


def _squared_distances(samples: Tensor, centres: Tensor) -> Tensor:
    """A row for each sample, with a column for each centre."""
    return t7.cat([t7.add(samples, -1, centre.unsqueeze(0).expandAs(samples)).pow(2).sum(1) for centre in centres], 1)
