"""Layers that measure and transfer style: AdaIN's own, and the Gram matrix of fast-neural-style."""

from __future__ import annotations

import math
from typing import Any

import torch7rs._engine as t7
from torch7rs._engine import Tensor
from torch7rs._engine import nn as kernels
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder
from torch7rs.nn._core.operands import tensors
from torch7rs.nn._core.values import Value, describe, reshaped, zeros_nested
from torch7rs.nn._layers.distances import shaped_as_input
from torch7rs.nn._layers.normalization.batch import Statistics, one_sample
from torch7rs.nn._layers.spatial.planes import PlaneModule
from torch7rs.nn._layers.tables.arithmetic import PairModule


@register_class("nn.AdaptiveInstanceNormalization")
class AdaptiveInstanceNormalization(PairModule):
    """For `[content, style]`, each plane of the content with the mean and deviation of the style's. It gives a batch.

    If `disabled`, it passes the content on.
    """

    def __init__(self, nOutput: int, disabled: bool = False, eps: float = 1e-5) -> None:
        super().__init__()
        self._set(nOutput=nOutput, disabled=bool(disabled), eps=eps, batchSize=-1)

    def _batches(self, input: Value) -> tuple[Any, Any]:
        content, style = (x.unsqueeze(0) if x.dim() == 3 else x for x in tensors(input, 2))
        leading = (content.size(0), self._fields["nOutput"])
        if any(x.dim() != 4 or tuple(x.shape[:2]) != leading for x in (content, style)):
            raise ValueError(f"expected equally many images of {leading[1]} planes, got {describe(input)}")
        return content, style

    def _forward(self, input: Value) -> Tensor:
        if self._get("disabled"):
            return tensors(input, 2)[0]
        content, style = self._batches(input)
        planes, (mean, variance) = one_sample(content), kernels.channel_moments(one_sample(style))
        return Statistics.of(planes, self._fields["eps"]).normalize(planes, variance.sqrt(), mean).view(content.shape)

    def lower(self, graph: Builder, input: Value) -> Value:
        if self._get("disabled"):
            return tensors(input, 2)[0]
        content, style = self._batches(input)
        mean = graph.mean(style, (2, 3))
        deviation = graph.sqrt(graph.mean((style - mean) ** 2, (2, 3)))
        return graph.instance_norm(content, eps=self._fields["eps"]) * deviation + mean

    def _backward(self, input: Value, gradOutput: Tensor) -> Value:
        if self._get("disabled"):
            return [gradOutput, zeros_nested(tensors(input, 2)[1])]
        content, style = map(one_sample, self._batches(input))
        gradient, count = reshaped(gradOutput, *content.shape), style.size(2)
        own, wanted = Statistics.of(content, self._fields["eps"]), Statistics.of(style, 0)
        of_content = own.input_gradient(content, gradient, kernels.channel_moments(style)[1].sqrt())
        of_deviation, of_mean = own.weight_gradient(content, gradient), kernels.channel_sum(gradient)
        return shaped_as_input(
            [of_content, wanted.normalize(style, of_deviation.div(count), of_mean.div(count))], input
        )


@register_class("nn.GramMatrix")
class GramMatrix(PlaneModule):
    """The products of all pairs of planes of an image, `C x C`, divided by its number of values if `normalize`."""

    _buffers = ("buffer",)

    def __init__(self, normalize: bool = True) -> None:
        super().__init__()
        self._set(normalize=bool(normalize), buffer=Tensor())

    def _planes_as_rows(self, input: Tensor) -> tuple[Tensor, int]:
        """And what the products are divided by."""
        x = self._batch(input)
        return reshaped(x, x.size(0), x.size(1), -1), math.prod(x.shape[1:]) if self._get("normalize", True) else 1

    def _forward(self, input: Tensor) -> Tensor:
        x, count = self._planes_as_rows(input)
        return t7.bmm(x, x.transpose(1, 2)).div(count).view(*input.shape[:-2], x.size(1))

    def lower(self, graph: Builder, input: Value) -> Value:
        x, count = self._planes_as_rows(input)
        return (graph.matmul(x, x.transpose(1, 2)) / count).view(*input.shape[:-2], x.size(1))

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        x, count = self._planes_as_rows(input)
        gradient = reshaped(gradOutput, len(x), x.size(1), x.size(1))
        return t7.bmm(t7.add(gradient, gradient.transpose(1, 2)), x).div(count).view(input.shape)
