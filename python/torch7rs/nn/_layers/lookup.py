"""Layers whose input holds indices. These are data, so they count from 1, and their gradient is zeros."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch7rs._engine as t7
from torch7rs._engine import ByteTensor, FloatTensor, LongTensor, Tensor
from torch7rs._engine import nn as kernels
from torch7rs._serial.objects import List, register_class
from torch7rs.graph import Builder
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import label_vector, positions, tensors, whole, with_labels
from torch7rs.nn._core.storage import layer_type
from torch7rs.nn._core.values import Value, axis, is_table, wrong_shape
from torch7rs.nn._layers.tables.arithmetic import PairModule

if TYPE_CHECKING:
    from typing_extensions import Self


@register_class("nn.LookupTable", version=4)
class LookupTable(Module):
    """An embedding: a learned row of `size` values for each index from 1 to `nIndex`.

    The row `paddingValue` gets no gradient. A row whose `normType`-norm exceeds `maxNorm` is scaled down when read.
    """

    _buffers = ("_count", "_input")

    def __init__(
        self,
        nIndex: int,
        size: int,
        paddingValue: int = 0,
        maxNorm: float | None = None,
        normType: float | None = None,
    ) -> None:
        super().__init__()
        self._set(paddingValue=paddingValue or 0, maxNorm=maxNorm, normType=normType)
        self._add_parameter("weight", nIndex, size)
        self.reset()

    def reset(self, stdv: float | None = None) -> Self:
        self._fields["weight"].normal(0, 1 if stdv is None else stdv)
        return self

    def setPadding(self, paddingValue: int) -> Self:
        """Choose the row that gets no gradient, or none with 0."""
        self._set(paddingValue=paddingValue)
        return self

    def setMaxNorm(self, maxNorm: float | None) -> Self:
        """Set the limit on the norm of a row."""
        self._set(maxNorm=maxNorm)
        return self

    def setNormType(self, normType: float | None) -> Self:
        """Choose the norm that `maxNorm` limits; the default is 2."""
        self._set(normType=normType)
        return self

    def scaleGradByFreq(self) -> Self:
        """Divide each row's gradient by the number of times the input names it."""
        self._set(shouldScaleGradByFreq=True)
        return self

    def accUpdateOnly(self) -> Self:
        """Free `gradWeight`, for training with `backwardUpdate` alone."""
        self._set(gradWeight=None)
        return self

    def _indices(self, input: Tensor) -> Tensor:
        """The rows that the input names, counted from 1."""
        if input.dim() not in (1, 2):
            raise wrong_shape(input, "(T,) or (N, T)")
        return whole(input)

    def _forward(self, input: Tensor) -> Tensor:
        weight: Tensor = self._fields["weight"]
        indices = self._indices(input)
        if (limit := self._fields.get("maxNorm")) is not None:
            rows = positions(label_vector(indices), weight.size(0), "indices")
            weight.indexCopy(0, rows, weight.index(0, rows).renorm(self._get("normType", 2), 0, limit))
        return with_labels(kernels.lookup, weight, indices)

    def lower(self, graph: Builder, input: Value) -> Value:
        if input.dim() not in (1, 2):
            raise wrong_shape(input, "(T,) or (N, T)")
        weight, padding = self._fields["weight"], self._get("paddingValue")
        if (limit := self._fields.get("maxNorm")) is not None:
            weight = t7.renorm(weight, self._get("normType", 2), 0, limit)
        return graph.embedding(graph.cast(input, "int64") - 1, weight, int(padding) - 1 if padding else None)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return t7.zeros_like(input)

    def accGradParameters(self, input: Tensor, gradOutput: Tensor, scale: float = 1) -> None:
        padding, by_frequency = int(self._get("paddingValue", 0)), bool(self._get("shouldScaleGradByFreq"))
        kernels.lookup_accumulate(
            self._gradient("weight"), self._indices(input), gradOutput, scale, padding, by_frequency
        )


@register_class("nn.Index")
class Index(PairModule):
    """For `[x, indices]`, those slices of `x` along `dimension`."""

    def __init__(self, dimension: int) -> None:
        super().__init__()
        self._set(dimension=dimension)

    def _slices(self, x: Tensor, indices: Tensor) -> tuple[int, Tensor]:
        dim = axis(x, self._fields["dimension"])
        return dim, positions(label_vector(indices), x.size(dim), "indices")

    def _forward(self, input: Value) -> Tensor:
        x, indices = tensors(input, 2)
        return x.index(*self._slices(x, indices))

    def lower(self, graph: Builder, input: Value) -> Value:
        x, indices = tensors(input, 2)
        return graph.index_select(x, axis(x, self._fields["dimension"]), graph.cast(indices.view(-1), "int64") - 1)

    def _backward(self, input: Value, gradOutput: Tensor) -> list[Tensor]:
        x, indices = tensors(input, 2)
        return [t7.zeros_like(x).indexAdd(*self._slices(x, indices), gradOutput), x.new(indices.shape)]

    def clearState(self) -> Self:
        # Torch7 expects both gradient tensors to stay.
        empty = super().clearState()._get("output", Tensor())
        self._set(gradInput=List([empty.new(), empty.new()]))
        return self


@register_class("nn.OneHot")
class OneHot(Module):
    """For each index from 1 to `outputSize`, a vector of zeros with a 1 there."""

    _buffers = ("_single", "_input")

    def __init__(self, outputSize: int) -> None:
        super().__init__()
        self._set(outputSize=outputSize)

    def _forward(self, input: Value) -> Tensor:
        count = int(self._fields["outputSize"])
        columns = positions(label_vector(input), count, "indices").view(-1, 1)
        output = layer_type(self.type())(len(columns), count).scatter(1, columns, 1)
        return output.view(*(input.shape if isinstance(input, Tensor) else [-1] * is_table(input)), count)

    def lower(self, graph: Builder, input: Value) -> Value:
        classes = graph.arange(int(self._fields["outputSize"]))
        # Looking the classes up makes an index that is out of range an error.
        chosen = graph.index_select(classes, 0, graph.cast(input, "int64") - 1)
        return graph.cast(graph.equal(chosen.unsqueeze(-1), classes), layer_type(self.type())())

    def _backward(self, input: Value, gradOutput: Tensor) -> Value:
        return gradOutput.new(input.shape) if isinstance(input, Tensor) else 0


@register_class("nn.MaskedSelect")
class MaskedSelect(Module):
    """For `[x, mask]`, the vector of the elements of `x` where the mask is not 0."""

    _buffers = ("_maskIndices", "_maskIndexBuffer", "_maskIndexBufferCPU", "_gradBuffer", "_gradMask")

    def __init__(self) -> None:
        super().__init__()
        self._set(_maskIndices=LongTensor(), _maskIndexBuffer=LongTensor(), _maskIndexBufferCPU=FloatTensor())
        self._set(_gradBuffer=Tensor(), _gradMask=ByteTensor())

    def _forward(self, input: Value) -> Tensor:
        x, mask = tensors(input, 2)
        return x.maskedSelect(t7.ne(mask, 0))

    def lower(self, graph: Builder, input: Value) -> Value:
        return graph.masked_select(*map(graph.constant, tensors(input, 2)))

    def _backward(self, input: Value, gradOutput: Tensor) -> list[Tensor]:
        x, mask = tensors(input, 2)
        gradient = t7.zeros_like(x)
        return [gradient.maskedCopy(t7.ne(mask, 0), gradOutput) if gradOutput.dim() else gradient, mask.new(mask.shape)]
