"""The `cudnn` layers whose fields match no class of `nn`. They come from files, and are not built."""

from __future__ import annotations

from torch7rs._engine import Tensor
from torch7rs._serial.objects import register_class
from torch7rs.nn._core.values import wrong_shape
from torch7rs.nn._layers.pointwise.activations import SoftMaxFamily
from torch7rs.nn._layers.pointwise.rectifiers import ReLU6
from torch7rs.nn._layers.spatial.convolutions import TemporalConvolution


@register_class("cudnn.TemporalConvolution")
class PaddedTemporalConvolution(TemporalConvolution):
    """cudnn took a sequence for an image with a frame in each row, so time is `kH`, `dH` and `padH`."""

    _axes = "H"


@register_class("cudnn.ClippedReLU")
class ClippedReLU(ReLU6):
    """`x` limited to the range from 0 to `ceiling`."""

    def _bounds(self) -> tuple[float, float]:
        return 0, self._fields["ceiling"]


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
