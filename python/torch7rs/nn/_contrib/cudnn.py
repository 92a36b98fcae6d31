"""The `cudnn` layers whose fields match no class of `nn`. Those in `__all__` can be built."""

from __future__ import annotations

from torch7rs._engine import Tensor
from torch7rs._engine import nn as kernels
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder
from torch7rs.nn._contrib.cudnn_rnn import BGRU, BLSTM, GRU, LSTM, RNN, RNNReLU, RNNTanh
from torch7rs.nn._core.operands import check_gradient, left_by_forward
from torch7rs.nn._core.values import Value, reshaped, wrong_shape
from torch7rs.nn._criterions.classes import SpatialClassNLLCriterion
from torch7rs.nn._criterions.loss import ReducingCriterion, Reduction
from torch7rs.nn._layers.pointwise.activations import SoftMaxFamily, SpatialLogSoftMax
from torch7rs.nn._layers.pointwise.rectifiers import ReLU6
from torch7rs.nn._layers.spatial.convolutions import TemporalConvolution

__all__ = ["BGRU", "BLSTM", "GRU", "LSTM", "RNN", "RNNReLU", "RNNTanh", "SpatialCrossEntropyCriterion"]


@register_class("cudnn.TemporalConvolution")
class PaddedTemporalConvolution(TemporalConvolution):
    """cudnn took a sequence for an image with a frame in each row, so time is `kH`, `dH` and `padH`."""

    _axes = "H"


@register_class("cudnn.ClippedReLU")
class ClippedReLU(ReLU6):
    """`x` limited to the range from 0 to `ceiling`."""

    def _bounds(self) -> tuple[float, float]:
        return 0, self._fields["ceiling"]


@register_class("cudnn.SoftMax")
class SampleSoftMax(SoftMaxFamily):
    """`SoftMax` over all the values of a sample: the whole of a 1-D or 3-D input, or each item of a 2-D or 4-D one."""

    def _rows(self, x: Tensor) -> Tensor:
        return reshaped(x, x.size(0) if self._classes(x) else 1, -1)

    def _forward(self, input: Tensor) -> Tensor:
        return super()._forward(self._rows(input)).view(input.shape)

    def lower(self, graph: Builder, input: Value) -> Value:
        return super().lower(graph, self._rows(input)).view(input.shape)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        check_gradient(gradOutput, input.shape)
        output = reshaped(left_by_forward(self._fields.get("output"), input.nElement()), *input.shape)
        return kernels.softmax_grad(self._rows(output), self._rows(gradOutput), 1, self._log).view(input.shape)


@register_class("cudnn.LogSoftMax")
class SampleLogSoftMax(SampleSoftMax):
    """The logarithm of `cudnn.SoftMax`."""

    _log = True


@register_class("cudnn.VolumetricSoftMax")
class VolumetricSoftMax(SoftMaxFamily):
    """`SoftMax` over the planes of a volume, at each position."""

    def _classes(self, input: Tensor) -> int:
        if input.dim() not in (4, 5):
            raise wrong_shape(input, "(C, T, H, W) or (N, C, T, H, W)")
        return input.dim() - 4


@register_class("cudnn.VolumetricLogSoftMax")
class VolumetricLogSoftMax(VolumetricSoftMax):
    """The logarithm of `VolumetricSoftMax`."""

    _log = True


@register_class("cudnn.SpatialCrossEntropyCriterion")
class SpatialCrossEntropyCriterion(ReducingCriterion):
    """`CrossEntropyCriterion` at each position: `N x C x H x W` scores against `N x H x W` labels."""

    _parts = ("slsm", "nll")

    def __init__(self, weights: Value = None, *, reduction: Reduction | None = None) -> None:
        super().__init__(reduction=reduction)
        self._set(slsm=SpatialLogSoftMax(), nll=SpatialClassNLLCriterion(weights))

    def _likelihood(self) -> Value:
        self._fields["nll"].reduction = self.reduction
        return self._fields["nll"]

    def _forward(self, input: Tensor, target: Value) -> Value:
        return self._likelihood().updateOutput(self._fields["slsm"].updateOutput(input), target)

    def _backward(self, input: Tensor, target: Value) -> Value:
        softmax = self._fields["slsm"]
        return softmax.updateGradInput(input, self._likelihood().updateGradInput(softmax.updateOutput(input), target))
