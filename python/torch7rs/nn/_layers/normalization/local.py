"""Normalising each value by its neighbours, across planes or within them."""

from __future__ import annotations

from math import sqrt
from typing import Any

from torch7rs._engine import Tensor, cmul, ones
from torch7rs._engine import nn as kernels
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder
from torch7rs.nn._containers.container import Sequential
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.values import Value, items, reshaped, sum_nested
from torch7rs.nn._layers.pointwise.arithmetic import Sqrt, Square
from torch7rs.nn._layers.pointwise.rectifiers import Threshold
from torch7rs.nn._layers.shape import Replicate
from torch7rs.nn._layers.spatial.convolutions import SpatialConvolution
from torch7rs.nn._layers.spatial.planes import PlaneModule
from torch7rs.nn._layers.spatial.resizing import SpatialZeroPadding
from torch7rs.nn._layers.spatial.sparse_convolutions import SpatialConvolutionMap
from torch7rs.nn._layers.tables.arithmetic import CDivTable, CSubTable
from torch7rs.nn.tables import oneToOne


@register_class("nn.SpatialCrossMapLRN")
@register_class("cudnn.SpatialCrossMapLRN")
class SpatialCrossMapLRN(PlaneModule):
    """`x / (k + alpha / size * s) ** beta`, where `s` sums the squares over `size` neighbouring planes."""

    _buffers = ("scale", "paddedRatio", "accumRatio")

    def __init__(self, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1) -> None:
        super().__init__()
        self._set(size=size, alpha=alpha, beta=beta, k=k)

    def _neighbour_sums(self, x: Tensor, mirrored: bool = False) -> Tensor:
        size = int(self._fields["size"])
        if size < 1:
            raise ValueError(f"size must be at least 1, not {size}")
        reach = [min(planes, x.size(1) - 1) for planes in ((size - 1) // 2, size // 2)]
        before, after = reversed(reach) if mirrored else reach
        # With the planes as the rows of one image, the sum is a pooling.
        rows = kernels.pad(reshaped(x, x.size(0), 1, x.size(1), -1), [before, 0], [after, 0], "zero")
        sums: Tensor = kernels.avg_pool(rows, [before + after + 1, 1], [1, 1], [0, 0], False, "none")
        return sums.view(x.shape)

    def _base(self, x: Tensor) -> Tensor:
        fields = self._fields
        return self._neighbour_sums(cmul(x, x)).mul(fields["alpha"] / fields["size"]).add(fields["k"])

    def _compute(self, x: Tensor) -> Tensor:
        return self._base(x).pow(-self._fields["beta"]).cmul(x)

    def _lower_batch(self, graph: Builder, x: Value) -> Value:
        fields = self._fields
        return graph.lrn(x, int(fields["size"]), fields["alpha"], fields["beta"], fields["k"])

    def _input_gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        fields, base = self._fields, self._base(x)
        direct = base.clone().pow(-fields["beta"]).cmul(gradient)
        through_neighbours = self._neighbour_sums(cmul(direct, x).cdiv(base), mirrored=True)
        return direct.addcmul(-2 * fields["alpha"] * fields["beta"] / fields["size"], x, through_neighbours)


def _checked_kernel(kernel: Tensor | None) -> Tensor:
    """A copy of an averaging kernel in the default type."""
    if kernel is None:
        return ones(9, 9)
    if kernel.dim() not in (1, 2) or not all(side % 2 for side in kernel.shape):
        raise ValueError(f"the kernel must be a vector or matrix of odd sizes, not of shape {tuple(kernel.shape)}")
    return Tensor(kernel.shape).copy(kernel)


def _add_averaging(estimator: Sequential, planes: int, kernel: Tensor) -> Sequential:
    """Append layers that sum a neighbourhood over all planes, weighted by `kernel`, and give the sum to each plane."""
    height, width = kernel.size(0), kernel.size(-1)
    estimator.add(SpatialZeroPadding(width // 2, width // 2, height // 2, height // 2))
    filters: list[Module] = (
        [SpatialConvolution(planes, 1, width, height)]
        if kernel.dim() == 2
        else [SpatialConvolutionMap(oneToOne(planes), width, 1), SpatialConvolution(planes, 1, 1, height)]
    )
    for layer in filters:
        layer["weight"].copy(kernel.view(1, -1).expand(planes, kernel.nElement()))
        layer["bias"].zero()
        estimator.add(layer)
    return estimator.add(Replicate(planes, 1, 3))


class _Local(Module):
    """A layer that is defined by the modules in its fields `_parts`, whose weights are constants."""

    def _coverage(self, input: Tensor) -> Tensor:
        """How much of the kernel lies inside the image at each position. Saved as `coef`."""
        sample = input.select(0, 0) if input.dim() == 4 else input
        coef: Tensor = self._fields["meanestimator"].updateOutput(sample.clone().fill(1))
        if input.dim() == 4:
            coef = coef.unsqueeze(0).expand(input.size(0), *coef.shape)
        # Torch7 keeps `coef` for as long as the input has the size `_inpsz`.
        self._set(coef=coef, _inpsz=None)
        return coef

    def _lower_estimate(self, graph: Builder, estimator: str, input: Value) -> Value:
        """What `estimator` finds in each neighbourhood, over the share of the kernel that lies inside the image."""
        ones = graph.full(input.shape[-3:], 1, input.dtype)
        found, coverage = graph.call(self._fields[estimator], input), graph.call(self._fields["meanestimator"], ones)
        return found.view(input.shape) / coverage.view(ones.shape)

    def _through(self, part: str, input: Value, result: str) -> Any:
        output = self._fields[result] = self._fields[part].updateOutput(input)
        return output

    def _back(self, part: str, input: Value, gradOutput: Value) -> Any:
        return self._fields[part].updateGradInput(input, gradOutput)


@register_class("nn.SpatialSubtractiveNormalization")
class SpatialSubtractiveNormalization(_Local):
    """Subtracts the mean of each neighbourhood, weighted by `kernel`. A vector is a separable kernel."""

    _parts = ("meanestimator", "subtractor", "divider")
    _buffers = ("localsums", "adjustedsums", "ones", "_coef")

    def __init__(self, nInputPlane: int = 1, kernel: Tensor | None = None) -> None:
        super().__init__()
        kernel = _checked_kernel(kernel)
        kernel.div(kernel.sum() * nInputPlane)
        self._set(nInputPlane=nInputPlane, kernel=kernel, coef=Tensor(1, 1, 1))
        self._set(meanestimator=_add_averaging(Sequential(), nInputPlane, kernel))
        self._set(subtractor=CSubTable(), divider=CDivTable())

    def _forward(self, input: Tensor) -> Value:
        coef = self._coverage(input)
        sums = self._through("meanestimator", input, "localsums")
        means = self._through("divider", [sums, coef], "adjustedsums")
        return self._fields["subtractor"].updateOutput([input, means])

    def lower(self, graph: Builder, input: Value) -> Value:
        return input - self._lower_estimate(graph, "meanestimator", input)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Value:
        fields = self._fields
        direct, of_means = items(self._back("subtractor", [input, fields["adjustedsums"]], gradOutput))
        of_sums, _ = items(self._back("divider", [fields["localsums"], fields["coef"]], of_means))
        return sum_nested([direct, self._back("meanestimator", input, of_sums)])


@register_class("nn.SpatialDivisiveNormalization")
class SpatialDivisiveNormalization(_Local):
    """Divides by the root mean square of each neighbourhood, or by `thresval` where that is not above `threshold`."""

    _parts = ("meanestimator", "stdestimator", "normalizer", "divider", "thresholder")
    _buffers = ("localstds", "adjustedstds", "thresholdedstds", "ones", "_coef")

    def __init__(
        self, nInputPlane: int = 1, kernel: Tensor | None = None, threshold: float = 1e-4, thresval: float | None = None
    ) -> None:
        super().__init__()
        kernel = _checked_kernel(kernel)
        kernel.div(kernel.sum() * (nInputPlane if kernel.dim() == 2 else sqrt(nInputPlane)))
        thresval = threshold if thresval is None else thresval
        self._set(nInputPlane=nInputPlane, kernel=kernel, threshold=threshold, thresval=thresval, coef=Tensor(1, 1, 1))
        self._set(meanestimator=_add_averaging(Sequential(), nInputPlane, kernel))
        self._set(stdestimator=_add_averaging(Sequential().add(Square()), nInputPlane, kernel).add(Sqrt()))
        self._set(normalizer=CDivTable(), divider=CDivTable(), thresholder=Threshold(threshold, thresval))

    def _forward(self, input: Tensor) -> Value:
        local = self._through("stdestimator", input, "localstds")
        adjusted = self._through("divider", [local, self._coverage(input)], "adjustedstds")
        divisor = self._through("thresholder", adjusted, "thresholdedstds")
        return self._fields["normalizer"].updateOutput([input, divisor])

    def lower(self, graph: Builder, input: Value) -> Value:
        return input / graph.call(self._fields["thresholder"], self._lower_estimate(graph, "stdestimator", input))

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Value:
        fields = self._fields
        direct, of_divisor = items(self._back("normalizer", [input, fields["thresholdedstds"]], gradOutput))
        of_adjusted = self._back("thresholder", fields["adjustedstds"], of_divisor)
        of_local, _ = items(self._back("divider", [fields["localstds"], fields["coef"]], of_adjusted))
        return sum_nested([direct, self._back("stdestimator", input, of_local)])


@register_class("nn.SpatialContrastiveNormalization")
class SpatialContrastiveNormalization(Module):
    """`SpatialSubtractiveNormalization`, then `SpatialDivisiveNormalization`."""

    _parts = ("normalizer",)

    def __init__(
        self, nInputPlane: int = 1, kernel: Tensor | None = None, threshold: float = 1e-4, thresval: float | None = None
    ) -> None:
        super().__init__()
        subtractive = SpatialSubtractiveNormalization(nInputPlane, kernel)
        divisive = SpatialDivisiveNormalization(nInputPlane, kernel, threshold, thresval)
        self._set(nInputPlane=nInputPlane, kernel=divisive["kernel"], threshold=threshold)
        self._set(thresval=divisive["thresval"], normalizer=Sequential().add(subtractive).add(divisive))

    def _forward(self, input: Tensor) -> Value:
        return self._fields["normalizer"].updateOutput(input)

    def lower(self, graph: Builder, input: Value) -> Value:
        return graph.call(self._fields["normalizer"], input)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Value:
        return self._fields["normalizer"].updateGradInput(input, gradOutput)
