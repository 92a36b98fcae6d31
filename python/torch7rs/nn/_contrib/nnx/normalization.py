"""The forerunner of `SpatialContrastiveNormalization`, with which the first face detectors begin."""

from __future__ import annotations

from collections.abc import Sequence

import torch7rs._engine as t7
from torch7rs._engine import Tensor
from torch7rs._engine import nn as kernels
from torch7rs._serial.objects import List, register_class
from torch7rs.graph import Builder
from torch7rs.nn._containers.container import Sequential
from torch7rs.nn._contrib.nnx.resampling import SpatialPadding
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.values import Value, leaves, wrong_shape
from torch7rs.nn._layers.pointwise.arithmetic import Sqrt, Square
from torch7rs.nn._layers.pointwise.rectifiers import Threshold
from torch7rs.nn._layers.reductions import Sum
from torch7rs.nn._layers.shape import Replicate
from torch7rs.nn._layers.spatial.sparse_convolutions import SpatialConvolutionMap
from torch7rs.nn._layers.tables.arithmetic import CDivTable, CSubTable
from torch7rs.nn.tables import oneToOne

_LEAST_THRESHOLD = 1e-3


@register_class("nn.SpatialNormalization")
class SpatialNormalization(Module):
    """Subtracts the mean of each neighbourhood of one image, weighted by `kernel`, and divides by its deviation.

    `kernel` is a matrix, or two to apply in turn. A deviation is at least `threshold`, by default the mean one.
    """

    _parts = ("convo", "convostd")
    _reads_own_pass = True
    _buffers = ("inConvo", "inMean", "inputZeroMean", "inputZeroMeanSq", "inConvoVar", "inVar", "inStdDev", "thstd")

    def __init__(self, nInputPlane: int, kernel: Tensor | Sequence[Tensor], threshold: float | None = None) -> None:
        super().__init__()
        parts = [Tensor(part.shape).copy(part).div(part.sum()) for part in leaves(kernel)]
        self._set(nfeatures=nInputPlane, kernel=parts[0] if len(parts) == 1 else List(parts), fixedThres=threshold)
        for name in self._parts:
            stages = [_averaging(nInputPlane, part) for part in parts]
            self._fields[name] = stages[0] if len(stages) == 1 else Sequential().add(stages[0]).add(stages[1])
        # Torch7 runs the rest through these.
        self._set(squareMod=Square(), sqrtMod=Sqrt(), subtractMod=CSubTable(), thresMod=Threshold(), coef=Tensor(1, 1))
        self._set(meanDiviseMod=CDivTable(), stdDiviseMod=CDivTable(), diviseMod=CDivTable())

    def _image(self, input: Value) -> Value:
        image, planes = input.unsqueeze(0) if input.dim() == 2 else input, self._fields["nfeatures"]
        if image.dim() != 3 or image.size(0) != planes:
            raise wrong_shape(input, f"({planes}, H, W)")
        return image

    def _stages(self, input: Tensor) -> tuple[Tensor, Tensor, Tensor, float]:
        """The share of the kernel inside the image, the image less its means, their deviations, and the threshold."""
        fields, x = self._fields, self._image(input)
        coverage = fields["convo"].updateOutput(t7.ones_like(x))
        centred = x - fields["convo"].updateOutput(x) / coverage
        deviations = t7.sqrt(fields["convostd"].updateOutput(centred * centred)) / coverage
        return coverage, centred, deviations, self._get("fixedThres") or max(deviations.mean(), _LEAST_THRESHOLD)

    def _forward(self, input: Tensor) -> Tensor:
        _, centred, deviations, threshold = self._stages(input)
        return centred.cdiv(deviations.cmax(threshold))

    def lower(self, graph: Builder, input: Value) -> Value:
        fields, x = self._fields, self._image(input)
        coverage = graph.call(fields["convo"], graph.full(x.shape, 1, x.dtype))
        centred = x - graph.call(fields["convo"], x) / coverage
        deviations = graph.sqrt(graph.call(fields["convostd"], centred * centred)) / coverage
        threshold = self._get("fixedThres") or graph.clamp(graph.mean(deviations, (0, 1, 2)), _LEAST_THRESHOLD)
        return centred / graph.maximum(deviations, threshold)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        """As in Torch7, the threshold counts as a constant."""
        fields, (coverage, centred, deviations, threshold) = self._fields, self._stages(input)
        direct = t7.cdiv(gradOutput, t7.cmax(deviations, threshold)).view(centred.shape)
        of_variances = kernels.step(deviations, threshold, 0, direct * centred / (deviations * coverage) ** 2 / -2)
        of_centred = direct + 2 * centred * fields["convostd"].updateGradInput(centred * centred, of_variances)
        gradInput: Tensor = of_centred - fields["convo"].updateGradInput(self._image(input), of_centred / coverage)
        return gradInput.view(input.shape)


def _averaging(planes: int, kernel: Tensor) -> Sequential:
    """Layers that give every plane the sum over all planes of each neighbourhood, weighted by `kernel`."""
    height, width = kernel.shape
    filters = SpatialConvolutionMap(oneToOne(planes), width, height)
    filters.weight.copy(kernel.unsqueeze(0).expand(planes, height, width))
    filters.bias.zero()
    padding = SpatialPadding(width // 2, (width - 1) // 2, height // 2, (height - 1) // 2)
    return Sequential().add(padding).add(filters).add(Sum(1)).add(Replicate(planes))
