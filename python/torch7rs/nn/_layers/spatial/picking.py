"""Building a batch of images from chosen rows and columns of another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from torch7rs._engine import LongTensor, Tensor
from torch7rs._engine import nn as kernels
from torch7rs.graph import Builder
from torch7rs.nn._core.values import Value
from torch7rs.nn._layers.spatial.planes import extent


class Picks(NamedTuple):
    """The rows and the columns to take, from 0. Either may repeat."""

    rows: Tensor
    columns: Tensor

    def of(self, x: Tensor) -> Tensor:
        return x.index(2, self.rows).index(3, self.columns)

    def lower(self, graph: Builder, x: Value) -> Value:
        return graph.index_select(graph.index_select(x, 2, self.rows), 3, self.columns)

    def gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        by_row = x.new(*gradient.shape[:3], x.size(3)).indexAdd(3, self.columns, gradient)
        return x.new(x.shape).indexAdd(2, self.rows, by_row)


class Windows:
    """Max pooling over windows of unequal sizes, each a (start, stop) of rows and one of columns.

    The windows are laid side by side, with the last row or column of a small one repeated to the size of the largest.
    """

    def __init__(self, rows: Sequence[tuple[int, int]], columns: Sequence[tuple[int, int]]) -> None:
        self._kernel = [max(stop - start for start, stop in spans) for spans in (rows, columns)]
        self._picks = Picks(
            *(
                LongTensor([min(start + i, stop - 1) for start, stop in spans for i in range(size)])
                for spans, size in zip((rows, columns), self._kernel, strict=True)
            )
        )

    def _pooled(self, picked: Tensor) -> tuple[Tensor, Tensor]:
        return kernels.max_pool(picked, self._kernel, self._kernel, [0, 0], [1, 1], False)

    def maxima(self, x: Tensor) -> Tensor:
        return self._pooled(self._picks.of(x))[0]

    def lower(self, graph: Builder, x: Value) -> Value:
        return graph.max_pool(self._picks.lower(graph, x), self._kernel, self._kernel)[0]

    def gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        picked = self._picks.of(x)
        return self._picks.gradient(x, kernels.unpool(gradient, self._pooled(picked)[1], extent(picked)))
