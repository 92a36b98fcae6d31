"""Checking and lining up the operands of layers and criterions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import index
from typing import Any, TypeVar

import torch7rs._engine as t7
from torch7rs._engine import DoubleTensor, LongTensor, Tensor
from torch7rs.nn._core.errors import called_from_lua
from torch7rs.nn._core.values import AnyTensor, Value, describe, is_table, items, reshaped, wrong_shape

_Result = TypeVar("_Result")


class LabelError(IndexError, ValueError):
    """A label is both a value and an index, so either handler catches a bad one."""


def with_labels(kernel: Callable[..., _Result], *arguments: Any) -> _Result:
    """Call a kernel that takes labels, and refuses bad ones."""
    try:
        return kernel(*arguments)
    except IndexError as error:
        raise LabelError(*error.args) from None


def tensors(input: Value, count: int | None = None) -> Sequence[Tensor]:
    """The tensors of a list input: exactly `count` of them, or else at least one."""
    found = items(input) if is_table(input) else ()
    if not found or count not in (None, len(found)) or not all(isinstance(x, AnyTensor) for x in found):
        raise TypeError(f"expected a list of {count or 'one or more'} tensors, got {describe(input)}")
    return found


def rows(x: Tensor, width: int | None = None) -> Tensor:
    """A vector or a batch of vectors, as a matrix."""
    if x.dim() not in (1, 2) or width not in (None, x.size(-1)):
        raise wrong_shape(x, f"({width or 'D'},) or (N, {width or 'D'})")
    return x if x.dim() == 2 else x.unsqueeze(0)


def matching_rows(input: Value, count: int) -> list[Tensor]:
    """A list input of vectors or batches, all of one shape, as matrices."""
    matrices = [rows(x) for x in tensors(input, count)]
    if any(x.shape != matrices[0].shape for x in matrices):
        raise ValueError(f"expected tensors of one shape, got {describe(input)}")
    return matrices


def across(column: Tensor, matrix: Tensor) -> Tensor:
    """One value for each row of `matrix`, repeated along that row."""
    return reshaped(column, matrix.size(0), 1).expandAs(matrix)


def shaped_like(x: Tensor, model: Tensor) -> Tensor:
    """The elements of `x` in the shape of `model`, in a tensor of their own."""
    return model.new(model.shape).copy(x)


def sum_to(x: Tensor, shape: Sequence[int]) -> Tensor:
    """Add up `x` along the dimensions where `shape` is 1: the gradient of `expand`."""
    for dim, size in enumerate(shape):
        if size != x.size(dim):
            x = x.sum(dim)
    return x


def sizes_from(arguments: Sequence[Any]) -> list[int]:
    """Sizes given one by one, or as a single storage, tuple or list."""
    listed = arguments[0] if len(arguments) == 1 and not hasattr(arguments[0], "__index__") else arguments
    if not len(listed):
        raise TypeError("expected at least one size")
    return [index(size) for size in listed]


def whole(labels: Tensor) -> Tensor:
    """Labels or indices of any type as a `LongTensor`. Lua drops a fraction, as Torch7 did, and Python refuses it."""
    truncated = labels.long()
    if not (truncated is labels or called_from_lua.get() or (restored := truncated.typeAs(labels)).equal(labels)):
        raise LabelError(f"labels and indices must be whole numbers, got {labels[restored != labels][0]}")
    return truncated


def label_vector(labels: Value) -> Tensor:
    """A number, a list or a tensor of any type, as a flat `LongTensor`."""
    if labels is None:
        raise TypeError("expected a target, got None")
    if not isinstance(labels, Tensor):
        labels = DoubleTensor([float(label) for label in (items(labels) if is_table(labels) else [labels])])
    return reshaped(whole(labels), -1) if labels.dim() else LongTensor()


def positions(labels: Tensor, count: int, what: str = "class labels") -> Tensor:
    """The Python indices of `labels`, a `LongTensor` of values from 1 to `count`."""
    if not labels.dim():
        raise ValueError(f"expected {what}, got an empty tensor")
    least, greatest = labels.min(), labels.max()
    if least == 0:
        raise LabelError(f"got 0, but {what} count from 1, as in Torch7: add 1 to values that count from 0")
    if least < 0 or greatest > count:
        raise LabelError(f"{what} must be from 1 to {count}, got {least if least < 0 else greatest}")
    return t7.add(labels, -1)


def check_gradient(gradOutput: Value, shape: Sequence[int]) -> None:
    """Refuse a gradient that is not of the output's shape, where reading only a part of it would go unnoticed."""
    if not isinstance(gradOutput, Tensor) or gradOutput.shape != tuple(shape):
        raise wrong_shape(gradOutput, str(tuple(shape)), "a gradOutput")


def left_by_forward(buffer: Tensor | None, count: int) -> Tensor:
    """A tensor of `count` elements that the forward pass should have stored."""
    if buffer is None or buffer.nElement() != count:
        raise ValueError("backward needs a forward pass on the same input first")
    return buffer
