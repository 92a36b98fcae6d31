"""Weights that are views of other weights, such as a decoder's that is the transpose of the encoder's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch7rs.graph import Variable
from torch7rs.graph._constants import span


def tied_views(constants: Sequence[Variable]) -> dict[Variable, tuple[Variable, str]]:
    """For each constant that lies within another: that one, and the method calls that make the view of it."""
    tensors = [(x.value.storage(), x) for x in constants if x.dim()]
    views: dict[Variable, tuple[Variable, str]] = {}
    owners: dict[int, Variable] = {}

    def widest_first(entry: tuple[Any, Variable]) -> tuple[int, int, bool]:
        x = entry[1].value
        return span(x).start, -span(x).stop, not x.isContiguous()

    for storage, x in sorted(tensors, key=widest_first):
        owner = owners.get(id(storage))
        if owner is not None and owner.dtype == x.dtype and span(x.value).stop <= span(owner.value).stop:
            views[x] = owner, _view(owner.value, x.value)
        elif _is_dense(x.value):
            owners[id(storage)] = x
    return views


def _stored_order(x: Any) -> list[int]:
    """The dimensions from the outermost in memory to the innermost."""
    return list(range(x.dim())) if x.isContiguous() else sorted(range(x.dim()), key=lambda dim: -x.stride(dim))


def _is_dense(x: Any) -> bool:
    return bool(x.permute(*_stored_order(x)).isContiguous())


def _permuted(order: Sequence[int]) -> str:
    return "" if list(order) == sorted(order) else ".t()" if len(order) == 2 else f".permute{tuple(order)}"


def _view(owner: Any, x: Any) -> str:
    stored, order = _permuted(_stored_order(owner)), _stored_order(x)
    if span(x) != span(owner) or not _is_dense(x):
        offset = x.storageOffset() - owner.storageOffset()
        return f"{stored}.contiguous().as_strided({tuple(x.shape)}, {tuple(x.stride())}, {offset})"
    shape = tuple(x.permute(*order).shape)
    reshaped = "" if shape == tuple(owner.permute(*_stored_order(owner)).shape) else f".reshape{shape}"
    return stored + reshaped + _permuted([order.index(dim) for dim in range(x.dim())])
