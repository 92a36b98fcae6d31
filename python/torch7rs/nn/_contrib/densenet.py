"""The layer of DenseNet's memory-saving models."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import torch7rs._engine as t7
from torch7rs._engine import Tensor
from torch7rs._serial.objects import Table, register_class
from torch7rs.graph import Builder
from torch7rs.nn._containers.container import Router, Sequential, Step
from torch7rs.nn._core.operands import tensors
from torch7rs.nn._core.values import Value, entries, is_table
from torch7rs.nn._layers.normalization.batch import SpatialBatchNormalization
from torch7rs.nn._layers.pointwise.rectifiers import ReLU
from torch7rs.nn._layers.spatial.convolutions import SpatialConvolution


@register_class("nn.DenseConnectLayerCustom")
class DenseConnectLayerCustom(Router):
    """Takes the list of a block's batches so far, with `nChannels` planes in all, and gives it with one more.

    `opt` has `growthRate`, the number of new planes, and may have `bottleneck`.
    """

    _buffers = ("input_c", "saved_bn_running_mean", "saved_bn_running_var")

    def __init__(self, nChannels: int, opt: Mapping[str, Any]) -> None:
        super().__init__()
        growth, second = opt["growthRate"], Sequential()
        first = Sequential().add(SpatialBatchNormalization(nChannels)).add(ReLU(True))
        if opt.get("bottleneck"):
            second.add(SpatialConvolution(nChannels, 4 * growth, 1, 1))
            second.add(SpatialBatchNormalization(nChannels := 4 * growth)).add(ReLU(True))
        self._set_children([first, second.add(SpatialConvolution(nChannels, growth, 3, 3, 1, 1, 1, 1))])
        self._set(train=True, opt=Table(opt), output=Table(), gradInput=Table())
        self._set(**{name: Tensor() for name in self._buffers})

    def _set_children(self, children: Sequence[Any]) -> None:
        self._fields["net1"], self._fields["net2"] = children
        super()._set_children(children)

    def _features(self, input: Value) -> list[Tensor]:
        return list(tensors(input if is_table(input) else [input]))

    def _forward(self, input: Value) -> list[Tensor]:
        features, (first, second) = self._features(input), self._children()
        return [*features, self._run(1, second, self._run(0, first, t7.cat(features, 1)))]

    def lower(self, graph: Builder, input: Value) -> Value:
        features, (first, second) = self._features(input), self._children()
        return [*features, graph.call(second, graph.call(first, graph.concat(features, 1)))]

    def _propagate(self, input: Value, gradOutput: Value, step: Step) -> Value:
        features, (first, second) = self._features(input), self._children()
        *direct, new = entries(gradOutput, len(features) + 1, "gradients")
        inner = self._step(step, 1, second, first.output, new)
        return direct, self._step(step, 0, first, t7.cat(features, 1), inner)

    def _collect(self, input: Value, propagated: Value) -> Value:
        direct, joined = propagated
        ends = accumulate(gradient.size(1) for gradient in direct)
        totals = [t7.add(g, joined.narrow(1, end - g.size(1), g.size(1))) for g, end in zip(direct, ends, strict=True)]
        return totals if is_table(input) else totals[0]
