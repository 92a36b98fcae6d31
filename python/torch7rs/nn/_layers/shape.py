"""Layers that rearrange elements. Their dimensions and positions count from 1, or from the end when negative.

As in Torch7, some return a view of their input and others a copy, which matters to an in-place layer that follows.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch7rs._engine as t7
from torch7rs._engine import LongStorage, Tensor
from torch7rs._serial.objects import List, register_class
from torch7rs.graph import Builder, example
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import check_gradient, sizes_from
from torch7rs.nn._core.values import Value, axis, example_of, items, reshaped, wrong_shape

if TYPE_CHECKING:
    from typing_extensions import Self


class _Reshaping(Module):
    """A layer whose output is a view of its input in another shape."""

    def _shape_for(self, input: Tensor) -> Sequence[int]:
        raise NotImplementedError

    def _forward(self, input: Tensor) -> Tensor:
        return reshaped(input, *self._shape_for(input))

    def lower(self, graph: Builder, input: Value) -> Value:
        return reshaped(input, *self._shape_for(input))

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return reshaped(gradOutput, *input.shape)


class _BatchAware(Module):
    def setNumInputDims(self, numInputDims: int | None) -> Self:
        """Say how many dimensions one sample has, so that a batch can be told from it."""
        self._set(numInputDims=numInputDims)
        return self

    def _batch_dims(self, input: Tensor) -> int:
        sample_dims: int = self._get("numInputDims", input.dim())
        if sample_dims > input.dim():
            raise ValueError(f"expected an input of at least {sample_dims} dimensions, got shape {tuple(input.shape)}")
        return input.dim() - sample_dims


@register_class("nn.View")
class View(_Reshaping, _BatchAware):
    """Views a sample in the given sizes, of which one may be -1. Further elements make a batch dimension."""

    def __init__(self, *size: Any) -> None:
        super().__init__()
        self.resetSize(*size)

    def resetSize(self, *size: Any) -> Self:
        """Change the sizes."""
        sizes = sizes_from(size)
        if sizes.count(-1) > 1 or any(n < 1 and n != -1 for n in sizes):
            raise ValueError(f"nn.View needs positive sizes, of which one may be -1, got {tuple(sizes)}")
        self._set(size=LongStorage(sizes), numElements=abs(math.prod(sizes)))
        return self

    def _shape_for(self, input: Tensor) -> Sequence[int]:
        sizes = list(self._fields["size"])
        leading = self._batch_dims(input)
        batch, sample = math.prod(input.shape[:leading]), math.prod(input.shape[leading:])
        count = abs(math.prod(sizes))
        if not count or sample % count:
            raise wrong_shape(input, f"{tuple(sizes)}, or another with a multiple of {count} elements")
        if -1 not in sizes:
            batch *= sample // count
        return [batch, *sizes] if leading or batch > 1 else sizes

    def lower(self, graph: Builder, input: Value) -> Value:
        shape, leading = list(self._shape_for(example_of(input))), self._batch_dims(input)
        if len(shape) > len(self._fields["size"]):
            batch = math.prod(input.shape[: leading or 1])
            # Images make one row each. Planes of another size would make more, which is never what was meant.
            shape[0] = batch if example(batch) == shape[0] and (leading or input.dim() > 3) else -1
        return reshaped(input, *shape)

    def __str__(self) -> str:
        return f"{self._label}({', '.join(map(str, self._fields['size']))})"


@register_class("nn.Reshape")
class Reshape(_Reshaping):
    """Gives a sample the given sizes. `batchMode`, which may also come last, says whether the input is a batch.

    Without it, the input is a batch if its element count differs or its first size is 1.
    """

    _buffers = ("_input", "_gradOutput")

    def __init__(self, *size: Any, batchMode: bool | None = None) -> None:
        super().__init__()
        if size and isinstance(size[-1], bool):
            size, batchMode = size[:-1], size[-1]
        sizes = sizes_from(size)
        self._set(size=LongStorage(sizes), batchsize=LongStorage([0, *sizes]))
        self._set(nelement=math.prod(sizes), batchMode=batchMode)

    def _shape_for(self, input: Tensor) -> Sequence[int]:
        sizes = list(self._fields["size"])
        count, batched = math.prod(sizes), self._fields.get("batchMode")
        if batched is None:
            batched = input.nElement() != count or input.size(0) == 1
        shape = [input.size(0), *sizes] if batched else sizes
        if count > 0 and math.prod(shape) != input.nElement():
            raise wrong_shape(input, f"{tuple(sizes)}, or another with {count} elements a sample")
        return shape

    def lower(self, graph: Builder, input: Value) -> Value:
        sizes = list(self._fields["size"])
        batched = len(self._shape_for(example_of(input))) > len(sizes)
        return reshaped(input, *input.shape[:batched], *sizes)

    def __str__(self) -> str:
        return f"{self._label}({'x'.join(map(str, self._fields['size']))})"


@register_class("nn.Squeeze")
class Squeeze(_Reshaping, _BatchAware):
    """Removes dimension `dim` if its size is 1, or by default all such dimensions of a sample."""

    def __init__(self, dim: int | None = None, numInputDims: int | None = None) -> None:
        super().__init__()
        self._set(dim=dim, numInputDims=numInputDims)

    def _shape_for(self, input: Tensor) -> Sequence[int]:
        dim, sample_dims = self._get("dim"), self._get("numInputDims")
        first = int(input.dim() - 1 == sample_dims)
        removable = range(first, input.dim()) if dim is None else [axis(input, dim, sample_dims)]
        return [size for i, size in enumerate(input.shape) if i not in removable or size != 1] or [1]


@register_class("nn.Unsqueeze")
class Unsqueeze(_Reshaping, _BatchAware):
    """Inserts a dimension of size 1, which becomes dimension `pos` of a sample."""

    def __init__(self, pos: int, numInputDims: int | None = None) -> None:
        super().__init__()
        self._set(pos=pos, numInputDims=numInputDims)

    def _forward(self, input: Tensor) -> Tensor:
        return input.unsqueeze(_new_axis(input, self._fields["pos"], self._batch_dims(input)))

    def lower(self, graph: Builder, input: Value) -> Value:
        return self._forward(input)

    def __str__(self) -> str:
        return f"{self._label}(dim {self._fields['pos']})"


def _new_axis(input: Tensor, position: int, batch_dims: int) -> int:
    dim = position - 1 + batch_dims
    if not 0 <= dim <= input.dim():
        raise IndexError(f"cannot insert dimension {position} (counted from 1) into shape {tuple(input.shape)}")
    return dim


@register_class("nn.Replicate")
class Replicate(Module):
    """Repeats its input `nFeatures` times along a new dimension `dim`, as a view. A sample has `ndim` dimensions."""

    def __init__(self, nFeatures: int, dim: int = 1, ndim: int | None = None) -> None:
        super().__init__()
        if dim < 1 or nFeatures < 1:
            raise ValueError(f"nn.Replicate needs a positive count and dimension, got {nFeatures} and {dim}")
        self._set(nfeatures=nFeatures, dim=dim, ndim=ndim)

    def _axis(self, input: Tensor) -> int:
        return _new_axis(input, self._get("dim", 1), input.dim() > self._get("ndim", input.dim()))

    def _forward(self, input: Tensor) -> Tensor:
        dim, shape = self._axis(input), input.shape
        return input.unsqueeze(dim).expand(*shape[:dim], self._fields["nfeatures"], *shape[dim:])

    def lower(self, graph: Builder, input: Value) -> Value:
        return self._forward(input)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return reshaped(gradOutput.sum(self._axis(input)), *input.shape)


@register_class("nn.Transpose")
class Transpose(_BatchAware):
    """Swaps each given pair of dimensions in turn: `Transpose((1, 2), (2, 3))`."""

    def __init__(self, *permutations: Sequence[int]) -> None:
        super().__init__()
        pairs = [List(items(pair)) for pair in permutations]
        if any(len(pair) != 2 for pair in pairs):
            raise ValueError(f"nn.Transpose needs pairs of dimensions, got {permutations}")
        self._set_items("permutations", pairs)

    def _swapped(self, x: Tensor, pairs: Sequence[Any]) -> Tensor:
        leading = self._batch_dims(x)
        for pair in pairs:
            x = x.transpose(*(axis(x, dim + leading if dim > 0 else dim) for dim in items(pair)))
        return x.clone()

    def _forward(self, input: Tensor) -> Tensor:
        return self._swapped(input, self._items("permutations"))

    def lower(self, graph: Builder, input: Value) -> Value:
        return self._forward(input)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return self._swapped(gradOutput, self._items("permutations")[::-1])


class _Cutting(Module):
    """A layer whose output is a copy of a part of its input."""

    def _part(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def _forward(self, input: Tensor) -> Tensor:
        return self._part(input).clone()

    def lower(self, graph: Builder, input: Value) -> Value:
        return self._forward(input)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        gradInput = t7.zeros_like(input)
        self._part(gradInput).copy(gradOutput)
        return gradInput


@register_class("nn.Narrow")
class Narrow(_Cutting):
    """Keeps `length` slices of `dimension`, from `offset` on.

    A negative `length` names the last slice to keep. With a negative `offset`, `length` slices are cut off the end.
    """

    def __init__(self, dimension: int, offset: int, length: int = 1) -> None:
        super().__init__()
        self._set(dimension=dimension, index=offset, length=length)

    def _part(self, x: Tensor) -> Tensor:
        dim = axis(x, self._fields["dimension"])
        offset, length, size = self._fields["index"], self._get("length", 1), x.size(dim)
        count = length if length >= 0 else size + length + 2 - offset
        start, count = (offset - 1, count) if offset >= 0 else (0, size - count)
        if start < 0 or not 0 < example(count) <= example(size) - start:
            raise IndexError(f"offset {offset} (counted from 1) and length {length} do not fit a size of {size}")
        return x.narrow(dim, start, count)


@register_class("nn.Select")
class Select(_Cutting):
    """Keeps slice `index` of `dimension`, and drops that dimension."""

    def __init__(self, dimension: int, index: int) -> None:
        super().__init__()
        self._set(dimension=dimension, index=index)

    def _part(self, x: Tensor) -> Tensor:
        dim, index = axis(x, self._fields["dimension"]), self._fields["index"]
        size = x.size(dim)
        if not 0 < abs(index) <= example(size):
            raise IndexError(f"index {index} (counted from 1) is out of range for a size of {size}")
        return without_dimension(x.narrow(dim, index - 1 if index > 0 else size + index, 1), dim)


def without_dimension(x: Tensor, dim: int) -> Tensor:
    """`x` without its dimension `dim` of size 1, unless that is its only one."""
    return x.select(dim, 0) if x.dim() > 1 else x


@register_class("nn.Padding")
class Padding(Module):
    """Inserts `|pad|` slices of `value` into dimension `dim`: at the start if `pad` is negative, else at the end.

    With `index`, they go `index - 1` slices in from that side. A sample has `nInputDim` dimensions.
    """

    def __init__(self, dim: int, pad: int, nInputDim: int | None = None, value: float = 0, index: int = 1) -> None:
        super().__init__()
        self._set(dim=dim, pad=pad, nInputDim=nInputDim, value=value, index=index, outputSize=LongStorage())

    def _axis(self, input: Tensor) -> int:
        dim = self._fields["dim"]
        return axis(input, dim + (dim > 0 and input.dim() != self._get("nInputDim", input.dim())))

    def _matching_parts(self, plain: Tensor, padded: Tensor) -> list[tuple[Tensor, Tensor]]:
        """The stretches before and after the padding, as views of both tensors."""
        dim, pad, index = self._axis(plain), self._fields["pad"], self._get("index", 1)
        size = plain.size(dim)
        if not 1 <= index <= size + 1:
            raise IndexError(f"index {index} (counted from 1) is out of range for a size of {size}")
        before = size - index + 1 if pad > 0 else index - 1
        stretches = [(0, 0, before), (before, before + abs(pad), size - before)]
        return [(plain.narrow(dim, a, length), padded.narrow(dim, b, length)) for a, b, length in stretches if length]

    def _padded_shape(self, input: Tensor) -> list[int]:
        shape = list(input.shape)
        shape[self._axis(input)] += abs(self._fields["pad"])
        return shape

    def _forward(self, input: Tensor) -> Tensor:
        output = input.new(*self._padded_shape(input)).fill(self._get("value", 0))
        for source, destination in self._matching_parts(input, output):
            destination.copy(source)
        return output

    def lower(self, graph: Builder, input: Value) -> Value:
        dim, pad, value, kept = self._axis(input), self._fields["pad"], self._get("value", 0), self._get("index", 1) - 1
        if not kept or kept == example(input.size(dim)) == input.size(dim):
            margin, none = [abs(pad), *[0] * (input.dim() - dim - 1)], [0] * (input.dim() - dim)
            at_end = (pad > 0) != bool(kept)
            return graph.pad(input, none if at_end else margin, margin if at_end else none, value=value)
        before = input.size(dim) - kept if pad > 0 else kept
        inserted = graph.full(input.resized(dim, abs(pad)), value, input.dtype)
        return graph.concat(
            [input.narrow(dim, 0, before), inserted, input.narrow(dim, before, input.size(dim) - before)], dim
        )

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        check_gradient(gradOutput, self._padded_shape(input))
        gradInput = t7.zeros_like(input)
        for destination, source in self._matching_parts(gradInput, gradOutput):
            destination.copy(source)
        return gradInput


@register_class("nn.PixelShuffle")
class PixelShuffle(Module):
    """Turns each `upscaleFactor ** 2` planes of an image into one that is `upscaleFactor` times as high and wide."""

    _buffers = ("_shuffleIn", "_shuffleOut")

    def __init__(self, upscaleFactor: int) -> None:
        super().__init__()
        if upscaleFactor < 1:
            raise ValueError(f"nn.PixelShuffle needs a positive factor, got {upscaleFactor}")
        self._set(upscaleFactor=upscaleFactor, upscaleFactorSquared=upscaleFactor**2)

    def _forward(self, input: Tensor) -> Tensor:
        factor = self._fields["upscaleFactor"]
        if input.dim() not in (3, 4) or factor < 1 or input.size(-3) % factor**2:
            raise wrong_shape(input, f"({factor**2} * C, H, W) or (N, {factor**2} * C, H, W)")
        *batch, planes, height, width = input.shape
        blocks = reshaped(input, -1, factor, factor, height, width).permute(0, 3, 1, 4, 2)
        return blocks.clone().view(*batch, planes // factor**2, height * factor, width * factor)

    def lower(self, graph: Builder, input: Value) -> Value:
        output = graph.pixel_shuffle(input.unsqueeze(0) if input.dim() == 3 else input, self._fields["upscaleFactor"])
        return output.select(0, 0) if input.dim() == 3 else output

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        factor, (height, width) = self._fields["upscaleFactor"], input.shape[-2:]
        return reshaped(gradOutput, -1, height, factor, width, factor).permute(0, 2, 4, 1, 3).clone().view(input.shape)


@register_class("nn.Collapse")
class Collapse(_Reshaping):
    """Flattens a sample of `nInputDim` dimensions, or each of a batch."""

    _buffers = ("_input",)

    def __init__(self, nInputDim: int) -> None:
        super().__init__()
        self._set(nInputDim=nInputDim)

    def _shape_for(self, input: Tensor) -> Sequence[int]:
        batched = input.dim() > self._fields["nInputDim"]
        return [*input.shape[:batched], math.prod(input.shape[batched:])]
