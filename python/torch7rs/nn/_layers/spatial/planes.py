"""What the layers on sequences, images and volumes have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from torch7rs._engine import Tensor
from torch7rs.graph import Builder
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.values import Value, wrong_shape


class PlaneModule(Module):
    """A layer on `C x ...` planes or a batch of them. Subclasses see a batch, `N x C x ...`, either way."""

    # The letters that end the names of per-dimension fields (`kH`, `kW`), outermost dimension first.
    _axes: ClassVar[str] = "HW"

    def _compute(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def _lower_batch(self, graph: Builder, x: Value) -> Value:
        """`_compute` as operations of a graph."""
        raise NotImplementedError

    def _input_gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        raise NotImplementedError

    def _planes(self) -> int | None:
        """How many planes the input must have, if that is fixed."""
        return None

    def _forward(self, input: Tensor) -> Tensor:
        return self._unbatch(self._compute(self._batch(input, self._planes())), input)

    def lower(self, graph: Builder, input: Value) -> Value:
        return self._unbatch(self._lower_batch(graph, self._batch(input, self._planes())), input)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor | None:
        if self._skips_gradInput():
            return None
        x, gradient = self._batches(input, gradOutput)
        gradInput = self._input_gradient(x, gradient)
        if not gradInput.isSameSizeAs(x):
            raise ValueError(f"a gradOutput of shape {tuple(gradOutput.shape)} does not fit the output")
        return self._unbatch(gradInput, input)

    def _batches(self, input: Tensor, gradOutput: Tensor) -> tuple[Tensor, Tensor]:
        return self._batch(input, self._planes()), self._batch(gradOutput, None, "a gradOutput")

    def _batch(self, x: Value, planes: int | None = None, what: str = "an input") -> Value:
        dims = len(self._axes) + 2
        batch = x.unsqueeze(0) if x.dim() == dims - 1 else x
        if batch.dim() != dims or planes not in (None, batch.size(1)):
            sample = ", ".join([str(planes or "C"), *self._axes])
            raise wrong_shape(x, f"({sample}) or (N, {sample})", what)
        return batch

    def _unbatch(self, y: Value, input: Value) -> Tensor:
        sample: Tensor = y if input.dim() == y.dim() else y.select(0, 0)
        return sample

    def _sizes(self, prefix: str, default: int | None = None) -> list[int]:
        """The fields `prefix + axis`. Lua scripts computed them as floats, which Torch7 truncated."""
        fields = self._fields
        if default is None:
            return [int(fields[prefix + axis]) for axis in self._axes]
        return [int(fields.get(prefix + axis, default)) for axis in self._axes]

    def _set_sizes(self, prefix: str, *sizes: int) -> None:
        """Write the fields `prefix + axis`, given in the order of Torch7's arguments."""
        least = 0 if prefix in ("pad", "adj") else 1
        for axis, size in zip(self._argument_axes(), sizes, strict=True):
            if size < least:
                raise ValueError(f"{self._label}: {prefix}{axis} must be at least {least}, not {size}")
            self._fields[prefix + axis] = size

    def _argument_axes(self) -> str:
        return self._axes.replace("HW", "WH")

    def _listed(self, sizes: Sequence[int], separator: str = ",") -> str:
        """Sizes as Torch7 prints them."""
        return separator.join(str(sizes[self._axes.index(axis)]) for axis in self._argument_axes())


class FrameModule(PlaneModule):
    """A layer on a sequence of frames, `T x C`, or a batch of them. Subclasses see `N x C x T`."""

    _axes = "W"

    def _batch(self, x: Tensor, planes: int | None = None, what: str = "an input") -> Tensor:
        if x.dim() not in (2, 3) or planes not in (None, x.size(-1)):
            raise wrong_shape(x, f"(T, {planes or 'C'}) or (N, T, {planes or 'C'})", what)
        return (x.unsqueeze(0) if x.dim() == 2 else x).transpose(1, 2)

    def _unbatch(self, y: Tensor, input: Tensor) -> Tensor:
        return super()._unbatch(y.transpose(1, 2).contiguous(), input)


def extent(x: Tensor) -> list[int]:
    """The sizes of the planes of a batch."""
    return list(x.shape[2:])


def given(value: int | None, default: int) -> int:
    """An argument whose default is another argument."""
    return default if value is None else value
